"""Positive triples per second, with 32 negatives per side: PKGE, PyTorch-BigGraph and PyG's TransE."""

import time
from collections.abc import Callable
from typing import Annotated

import torch
import typer
from torch_geometric.nn import TransE as PygTransE

from aln_schemas.artifacts.training import NegativeSource
from aln_train.link_prediction import LinkPredictionDataset
from aln_train.models.pkge.sampling import RelationSampler
from aln_train.models.pkge.trainer import TransE, TransETrainer
from aln_train.models.pkge.transe import Objective
from aln_train.training.device import create_generator
from benchmarks.common.graphs import generate_dataset
from benchmarks.common.measurement import CPU, iterate_core_counts, print_row

NEGATIVE_COUNT = 32  # per side
_PKGE_EPOCH_COUNT = 3
_PYG_STEP_COUNT = 8


def measure_throughput(run_training: Callable[[], float], triple_count: int, repeat_count: int) -> float:
    """Return the best of several runs. `run_training` returns a value from the device, which synchronizes it."""
    seconds = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        run_training()
        seconds.append(time.perf_counter() - start_time)
    return triple_count / min(seconds)


def measure_pkge(
    dataset: LinkPredictionDataset,
    dim: int,
    negative_source: NegativeSource,
    device: torch.device = CPU,
    *,
    allow_fused_kernel: bool = True,
) -> float:
    """Measure PKGE as the pipeline trains it, with one relation per chunk."""
    model = TransE.initialize_randomly(
        dataset.entity_count, dataset.relation_count, dim, Objective("l2", "softmax", 3.0), create_generator(device, 0)
    )
    sampler = RelationSampler(dataset.to_training_triples(device), NEGATIVE_COUNT, negative_source)
    trainer = TransETrainer(model, sampler, random_seed=0, allow_fused_kernel=allow_fused_kernel)
    epochs = iter(range(_PKGE_EPOCH_COUNT))
    return measure_throughput(
        lambda: trainer.train_epoch(next(epochs), 0.3).item(), len(sampler.triples), _PKGE_EPOCH_COUNT
    )


def measure_pyg(dataset: LinkPredictionDataset, dim: int, batch_size: int, device: torch.device = CPU) -> float:
    """Measure PyG with Adagrad, and sparse gradients on the CPU. Each positive is scored once, against 64 negatives."""
    model = PygTransE(dataset.entity_count, dataset.relation_count, dim, p_norm=2, sparse=device == CPU).to(device)
    optimizer = torch.optim.Adagrad(model.parameters(), lr=0.1)
    triples = torch.from_numpy(dataset.train[:, : _PYG_STEP_COUNT * batch_size]).long().to(device)

    def run_training() -> float:
        for positives in triples.split(batch_size, dim=1):
            negatives = model.random_sample(*positives.repeat(1, 2 * NEGATIVE_COUNT))
            negative_scores = model(*negatives).view(2 * NEGATIVE_COUNT, -1)
            loss = (1 + negative_scores - model(*positives)).relu().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return loss.item()

    with torch.sparse.check_sparse_tensor_invariants(False):
        return measure_throughput(run_training, triples.shape[1], repeat_count=2)


def measure_biggraph(
    dataset: LinkPredictionDataset, dim: int, negative_source: NegativeSource, batch_size: int, worker_count: int
) -> float:
    """Measure the faster of two PyTorch-BigGraph epochs."""
    from benchmarks.trainer.biggraph import BigGraphConfig, train_biggraph  # h5py is not installed on a GPU host

    batch_negative_count = NEGATIVE_COUNT if negative_source == "chunk" else 0
    config = BigGraphConfig(batch_size=batch_size, batch_negative_count=batch_negative_count)
    with train_biggraph(
        dataset, config, dim=dim, negative_count=NEGATIVE_COUNT, epoch_count=2, worker_count=worker_count
    ) as run:
        return dataset.train.shape[1] / min(run.epoch_seconds)


def main(cores: Annotated[list[int] | None, typer.Option()] = None, users: int = 150_000) -> None:
    """Compare the three trainers on a generated graph."""
    dataset = generate_dataset(users, users // 3, edges_per_user=12)
    print(f"{dataset.train.shape[1]:,} generated triples over {dataset.entity_count:,} entities")
    print_row("cores", "d", "negatives from", "PKGE", "BigGraph", "ratio", "PyG", "ratio", is_header=True)
    for core_count in iterate_core_counts(cores or [1, 2]):
        for dim in (64, 128):
            pyg = max(measure_pyg(dataset, dim, batch_size) for batch_size in (128, 512))
            for source in ("chunk", "uniform"):
                pkge = measure_pkge(dataset, dim, source)
                biggraph = max(measure_biggraph(dataset, dim, source, size, core_count) for size in (1024, 4096))
                baseline_cells = f"{biggraph:,.0f}", f"{pkge / biggraph:.1f}x", f"{pyg:,.0f}", f"{pkge / pyg:.0f}x"
                print_row(core_count, dim, source, f"{pkge:,.0f}", *baseline_cells)


if __name__ == "__main__":
    typer.run(main)
