"""Training time to reach the same filtered Hits@10, against PyTorch-BigGraph with its best searched settings."""

import math
import sys
import time
from collections.abc import Iterable
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Annotated

import typer
from torch import Tensor

from aln_train.link_prediction import LinkPredictionDataset
from aln_train.models.pkge.ranking import FilteredRanking
from aln_train.models.pkge.trainer import TransE, TransETrainer
from aln_train.models.pkge.transe import Objective
from aln_train.training.device import create_generator
from benchmarks.common.graphs import generate_dataset
from benchmarks.common.measurement import CPU, iterate_core_counts, print_row
from benchmarks.trainer.biggraph import BigGraphConfig, train_biggraph
from benchmarks.trainer.throughput import NEGATIVE_COUNT

type Curve = Iterable[tuple[float, float]]  # after each epoch: the cumulative training seconds, and Hits@10

_TARGET_FRACTION = 0.95  # of the baseline's best Hits@10
_BASELINE_CONFIGS = [
    *(BigGraphConfig(rate, "softmax", 4096, has_dynamic_relations=True) for rate in (0.1, 0.3, 0.6)),
    *(BigGraphConfig(rate, "softmax", 4096) for rate in (0.1, 0.3)),
    BigGraphConfig(0.3, "softmax", 1024, has_dynamic_relations=True),
    BigGraphConfig(0.3, "softmax", 4096, 16, has_dynamic_relations=True),
    BigGraphConfig(0.1, "ranking", 4096, has_dynamic_relations=True),
]
_PKGE_LEARNING_RATES = (0.1, 0.3)


def compute_hits_at_10(ranking: FilteredRanking, entities: Tensor, relations: Tensor) -> float:
    """Return the fraction of answers that rank in the top 10."""
    return (ranking.compute_ranks(entities, relations, norm_order=2) <= 10).float().mean().item()


def measure_baseline_curve(
    dataset: LinkPredictionDataset,
    ranking: FilteredRanking,
    dim: int,
    epoch_count: int,
    worker_count: int,
    config: BigGraphConfig,
) -> Curve:
    """Train PyTorch-BigGraph, and evaluate each epoch's checkpoint."""
    with train_biggraph(
        dataset, config, dim=dim, negative_count=NEGATIVE_COUNT, epoch_count=epoch_count, worker_count=worker_count
    ) as run:
        curve = [
            (seconds, compute_hits_at_10(ranking, *run.load_embeddings(epoch)))
            for epoch, seconds in enumerate(accumulate(run.epoch_seconds), 1)
        ]
    print(f"{config}: Hits@10 {max(hits for _, hits in curve):.3f}, {curve[-1][0]:.1f} s", file=sys.stderr)
    return curve


def iterate_pkge_curve(
    dataset: LinkPredictionDataset, ranking: FilteredRanking, dim: int, epoch_count: int, learning_rate: float
) -> Curve:
    """Train PKGE lazily, one epoch per point."""
    model = TransE.initialize_randomly(
        dataset.entity_count, dataset.relation_count, dim, Objective("l2", "softmax", 0), create_generator(CPU, 0)
    )
    trainer = TransETrainer(model, dataset.create_sampler(NEGATIVE_COUNT, CPU), random_seed=0)
    seconds = 0.0
    for epoch in range(epoch_count):
        start_time = time.perf_counter()
        trainer.train_epoch(epoch, learning_rate)
        seconds += time.perf_counter() - start_time
        yield seconds, compute_hits_at_10(ranking, model.entities.embeddings, model.relations.embeddings)


def estimate_seconds_to_target(target_hits: float, curve: Curve) -> float:
    """Interpolate linearly between epochs, for both systems alike."""
    previous_seconds = 0.0
    previous_hits = 0.0
    for seconds, hits in curve:
        if hits >= target_hits:
            fraction = (target_hits - previous_hits) / (hits - previous_hits)
            return previous_seconds + (seconds - previous_seconds) * fraction
        previous_seconds = seconds
        previous_hits = hits
    return math.inf


def compare_trainers(
    name: str, dataset: LinkPredictionDataset, dim: int, epoch_count: int, core_counts: list[int]
) -> None:
    """Search the baseline's settings on the largest core count, then time the best of them and PKGE on each count."""
    ranking = dataset.create_validation_ranking(CPU)
    measure_baseline = partial(measure_baseline_curve, dataset, ranking, dim, epoch_count)
    for core_count in iterate_core_counts([max(core_counts)]):
        curves = {config: measure_baseline(core_count, config) for config in _BASELINE_CONFIGS}
    target_hits = _TARGET_FRACTION * max(hits for curve in curves.values() for _, hits in curve)
    best_config = min(curves, key=lambda config: estimate_seconds_to_target(target_hits, curves[config]))
    for core_count in iterate_core_counts(core_counts):
        baseline_seconds = estimate_seconds_to_target(target_hits, measure_baseline(core_count, best_config))
        pkge_seconds = min(
            estimate_seconds_to_target(target_hits, iterate_pkge_curve(dataset, ranking, dim, 2 * epoch_count, rate))
            for rate in _PKGE_LEARNING_RATES
        )
        time_cells = f"{pkge_seconds:.1f} s", f"{baseline_seconds:.1f} s", f"{baseline_seconds / pkge_seconds:.1f}x"
        print_row(name, core_count, f"{target_hits:.3f}", *time_cells)
    print(f"{name}: BigGraph's best settings are {best_config}", file=sys.stderr)


def main(
    fb15k_237: Annotated[Path | None, typer.Argument()] = None,
    cores: Annotated[list[int] | None, typer.Option()] = None,
    users: int = 150_000,
) -> None:
    """Compare on fb15k-237, if its directory is passed, and on a generated graph, unless --users is 0."""
    core_counts = cores or [1, 2]
    print_row("graph", "cores", "Hits@10", "PKGE", "BigGraph", "ratio", is_header=True)
    if fb15k_237:
        dataset = LinkPredictionDataset.from_directory(fb15k_237)
        compare_trainers("fb15k-237", dataset, dim=128, epoch_count=10, core_counts=core_counts)
    if users:
        dataset = generate_dataset(users, users // 3, edges_per_user=24, held_out_count=2000)
        name = f"generated, {dataset.train.shape[1]:,} triples"
        compare_trainers(name, dataset, dim=64, epoch_count=3, core_counts=core_counts)


if __name__ == "__main__":
    typer.run(main)
