"""The study's measurements. Recalls have one row per campaign, so that methods can be compared pairwise."""

from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.data.seeds import SeedSet
from aln_jobs.ml.evaluation.backtest import Backtest
from aln_jobs.ml.evaluation.cases import EvaluationCase
from aln_jobs.ml.evaluation.metrics import compute_metric_contributions
from aln_jobs.ml.scorers.base import Scorer, compute_scores
from aln_schemas.artifacts.arrays import find_indices
from aln_train.data.graph import Graph
from aln_train.data.snapshot import Snapshot
from aln_train.models.knowledge_gcn.model import load_knowledge_gcn
from aln_train.models.pkge.embed import build_user_edge_index
from aln_train.models.pkge.model import PKGE
from benchmarks.common.measurement import CPU
from benchmarks.quality.baselines.kgat import score_with_kgat
from benchmarks.quality.baselines.kgcn import score_with_kgcn
from benchmarks.quality.baselines.metaheac import score_with_metaheac
from benchmarks.quality.dataset_experiment import RECALL_METRIC, DatasetExperiment, format_cache_key

BASELINES = {"MetaHeac": score_with_metaheac, "KGCN": score_with_kgcn, "KGAT": score_with_kgat}
_DEGREE_BUCKETS = tuple(pairwise((1, 4, 8, 16, 32, 64, np.inf)))
_ACTIVITY_WEIGHTS = (0, 0.25, 0.5, 1, 2, 4)


def load_scores(experiment: DatasetExperiment, scorer: str, **training_overrides: object) -> np.ndarray:
    """Return the cached scores of a scorer or of one of `BASELINES`, shape [users, campaigns]."""

    def score_cases() -> np.ndarray:
        if scorer in BASELINES:
            return BASELINES[scorer](experiment.cutoff_embeddings, experiment.cases).astype(np.float32)
        backtest = _load_backtest(experiment, **training_overrides)
        return backtest.score_cases(scorer, backtest.cutoff_embeddings, experiment.cases).astype(np.float32)

    return experiment.load_or_compute(format_cache_key(scorer, training_overrides), score_cases)


def measure_recalls(experiment: DatasetExperiment, scorer: str, **training_overrides: object) -> np.ndarray:
    """Return the recalls of the rule campaigns."""
    return experiment.compute_recalls(load_scores(experiment, scorer, **training_overrides))


def measure_recalls_with_activity(
    experiment: DatasetExperiment, scorer: str, **training_overrides: object
) -> np.ndarray:
    """Return the recalls after adding the activity score, with the weight that is best on these same campaigns.

    This gives an upper bound for methods that ignore a user's overall conversion propensity.
    """

    def standardize_scores(scores: np.ndarray) -> np.ndarray:
        candidate_scores = scores[experiment.candidate_mask]
        return (scores - candidate_scores.mean(0)) / (candidate_scores.std(0) + 1e-9)

    scores = standardize_scores(load_scores(experiment, scorer, **training_overrides))
    activity = standardize_scores(load_scores(experiment, "most_active"))
    return max((experiment.compute_recalls(scores + weight * activity) for weight in _ACTIVITY_WEIGHTS), key=np.mean)


def measure_list_recalls(
    experiment: DatasetExperiment, scorer: str, seed_count: int, cold_share: float = 0, *, drop_cold: bool = False
) -> np.ndarray:
    """Return the recalls of the campaigns as lists of up to `seed_count` seeds, `cold_share` of them without events."""

    def compute_recalls() -> np.ndarray:
        rng = np.random.default_rng(0)
        loaded_scorer, embeddings = _load_scorer(experiment, scorer)
        cases = [
            experiment.filter_converters(experiment.pseudo_campaigns.create_list_case(node, seed_count, rng))
            for node in experiment.campaign_nodes
        ]
        models = []
        for case in cases:
            seeds = case.to_seed_set(embeddings).users
            warm_count = round(len(seeds) * (1 - cold_share))
            seeds = seeds.filter_edges((seeds.segment_ids < warm_count) | (seeds.edges["age"] == 0))
            if drop_cold:
                seeds = seeds.take_rows(np.arange(warm_count))
            models.append(loaded_scorer.fit_campaign(SeedSet(seeds)))
        candidates = np.flatnonzero(experiment.candidate_mask)
        scores = np.zeros((len(embeddings.users), len(cases)))
        scores[candidates] = compute_scores(loaded_scorer, embeddings.users.take_rows(candidates), models)
        return experiment.compute_recalls(scores, cases)

    return experiment.load_or_compute(f"list-{scorer}-{seed_count}-{cold_share}-{drop_cold}", compute_recalls)


def measure_single_service_recalls(experiment: DatasetExperiment, single_service: DatasetExperiment) -> np.ndarray:
    """Return the ranker's recalls on the campaigns of `experiment`, given only the events of `single_service`."""

    def compute_recalls() -> np.ndarray:
        backtest = single_service.load_or_train_backtest(["ranker"])
        embeddings = backtest.cutoff_embeddings
        user_mapping = find_indices(experiment.cutoff_embeddings.user_entity_ids, embeddings.user_entity_ids)
        node_mapping = find_indices(experiment.cutoff_embeddings.nodes.ids, embeddings.nodes.ids)

        def remap_case(case: EvaluationCase) -> EvaluationCase:
            seeds = user_mapping[case.seed_indices]
            items = node_mapping[case.target_items]
            return replace(case, seed_indices=seeds[seeds >= 0], target_items=items[items >= 0])

        scores = backtest.score_cases("ranker", embeddings, [remap_case(case) for case in experiment.cases])
        return experiment.compute_recalls(np.where(user_mapping[:, None] >= 0, scores[user_mapping], scores.min()))

    return experiment.load_or_compute("one-service", compute_recalls)


def count_hits_by_degree(experiment: DatasetExperiment, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count the converters in the top 5% of their degree bucket, and all converters. Shapes: [campaigns, buckets]."""
    users = experiment.cutoff_embeddings.users
    degrees = np.bincount(users.segment_ids[users.edges["age"] > 0], minlength=len(users))
    hit_counts = np.zeros((len(experiment.cases), len(_DEGREE_BUCKETS)))
    converter_counts = np.zeros_like(hit_counts)
    for case_index, case in enumerate(experiment.cases):
        for bucket_index, (low, high) in enumerate(_DEGREE_BUCKETS):
            candidates = case.select_candidates(experiment.candidate_mask & (degrees >= low) & (degrees < high))
            is_converter = np.isin(candidates, case.converter_indices)
            contributions = compute_metric_contributions(scores[candidates, case_index], is_converter, [RECALL_METRIC])
            hit_counts[case_index, bucket_index] = contributions.sum()
            converter_counts[case_index, bucket_index] = is_converter.sum()
    return hit_counts, converter_counts


def measure_attention_spread(experiment: DatasetExperiment, aggregator: str) -> np.ndarray:
    """Return the perplexity of the first layer's attention divided by the user degree, per degree bucket.

    The mean aggregator has the value 1.
    """

    @torch.no_grad()
    def compute_spread() -> np.ndarray:
        backtest = _load_backtest(experiment, aggregator=aggregator)
        snapshot = Snapshot.open(experiment.snapshot_directory).backdate(backtest.cutoff_embeddings.as_of, 1)
        graph = Graph.from_snapshot(snapshot)
        pkge = PKGE.load(backtest.model_directory)
        gcn = load_knowledge_gcn(backtest.model_directory, pkge.metadata.training, CPU)
        users = next(graph.iterate_shards())
        edges = build_user_edge_index(graph, pkge, users, CPU)
        user_indices = pkge.find_entity_indices(users.user_ids) - pkge.metadata.node_count
        attention_weights = gcn.model.layers[0].compute_attention_weights(
            gcn.node_inputs[0], gcn.user_embeddings[user_indices], gcn.model.relations, edges
        )
        degrees = edges.sum_by_target(torch.ones_like(attention_weights))
        spread = edges.sum_by_target(torch.special.entr(attention_weights)).exp() / degrees
        return np.array([spread[(degrees >= low) & (degrees < high)].mean() for low, high in _DEGREE_BUCKETS])

    return experiment.load_or_compute(f"spread-{aggregator}", compute_spread)


def _load_backtest(experiment: DatasetExperiment, **training_overrides: object) -> Backtest:
    if training_overrides:
        return experiment.load_or_train_backtest(["similarity"], **training_overrides)
    return experiment.default_backtest


@cache
def _load_scorer(experiment: DatasetExperiment, scorer_name: str) -> tuple[Scorer[Any], EmbeddingSet]:
    return experiment.default_backtest.load_scorer(scorer_name, experiment.cutoff_embeddings)
