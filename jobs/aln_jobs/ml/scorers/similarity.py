"""Scorers that use only embeddings. One matrix product scores all campaigns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from aln_jobs.ml.data.nodes import NodeTable
from aln_jobs.ml.data.seeds import SeedSet
from aln_jobs.ml.data.users import UserBatch
from aln_jobs.ml.features.statistics import (
    compute_query_embedding,
    compute_seed_item_weights,
    compute_target_item_weights,
    compute_whitening_matrix,
)
from aln_jobs.ml.features.user import UserFeatures
from aln_jobs.ml.scorers.base import ScorerInputs

_QUERY_WEIGHT = 0.5
_SEED_SIMILARITY_WEIGHT = 0.4
_COLD_SEED_WEIGHT = 0.001  # cold seeds matter only if there are almost no warm seeds
_WHITENING_RIDGE = 1.0


@dataclass(frozen=True)
class GCNScorer:
    """The temporal GCN's logit of a first conversion on the target items, plus similarity to the seed centroid."""

    nodes: NodeTable
    whitening_matrix: np.ndarray
    embedding_mean: np.ndarray
    bias_mean: float

    @classmethod
    def from_sample(cls, nodes: NodeTable, sample: UserBatch) -> Self:
        """Estimate the embedding moments from a uniform user sample."""
        whitening_matrix = compute_whitening_matrix(sample.embeddings, _WHITENING_RIDGE)
        return cls(nodes, whitening_matrix, sample.embeddings.mean(0), sample.bias.mean())

    def fit_campaign(self, seeds: SeedSet) -> np.ndarray:
        """Return the campaign's direction in the embedding space."""
        seed_weights = _compute_seed_weights(seeds)
        if len(seeds.target_items):
            item_weights = compute_target_item_weights(self.nodes, seeds.target_items)
        else:
            seed_counts = seed_weights @ UserFeatures(seeds.users, self.nodes).items_all_time
            item_weights = compute_seed_item_weights(self.nodes, seed_counts)
        query = compute_query_embedding(self.nodes, item_weights)
        centroid = np.average(seeds.users.embeddings - self.embedding_mean, axis=0, weights=seed_weights)
        return _QUERY_WEIGHT * query + _SEED_SIMILARITY_WEIGHT * (self.whitening_matrix @ centroid)

    def score_users(self, users: UserBatch, models: Sequence[np.ndarray]) -> np.ndarray:
        """Return the centered dot products plus the centered user bias."""
        return (users.embeddings - self.embedding_mean) @ np.stack(models).T + (users.bias - self.bias_mean)[:, None]


@dataclass(frozen=True)
class CosineScorer:
    """The paper's scoring rule: cosine similarity to the seeds' mean direction, on mean-centered embeddings."""

    embedding_mean: np.ndarray

    @classmethod
    def from_sample(cls, sample: UserBatch) -> Self:
        """Estimate the mean of the nonzero embeddings from a uniform user sample."""
        return cls(sample.embeddings.sum(0) / max(1, sample.embeddings.any(1).sum()))

    def fit_campaign(self, seeds: SeedSet) -> np.ndarray:
        """Return the seeds' mean direction as a unit vector."""
        return _normalize_vectors(_compute_seed_weights(seeds) @ self._compute_directions(seeds.users))

    def score_users(self, users: UserBatch, models: Sequence[np.ndarray]) -> np.ndarray:
        """Return the cosine similarities. A user with an all-zero embedding scores 0."""
        return self._compute_directions(users) @ np.stack(models).T

    def _compute_directions(self, users: UserBatch) -> np.ndarray:
        has_embedding = users.embeddings.any(1, keepdims=True)
        return _normalize_vectors((users.embeddings - self.embedding_mean) * has_embedding)


def load_gcn_scorer(inputs: ScorerInputs) -> GCNScorer:
    """Load the scorer `gcn`."""
    return GCNScorer.from_sample(inputs.embeddings.nodes, inputs.sample)


def load_cosine_scorer(inputs: ScorerInputs) -> CosineScorer:
    """Load the scorer `similarity` or `pkge`. They differ only in their embedding set."""
    return CosineScorer.from_sample(inputs.sample)


def _compute_seed_weights(seeds: SeedSet) -> np.ndarray:
    return seeds.compute_weights(np.where(seeds.users.is_warm, 1.0, _COLD_SEED_WEIGHT))


def _normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
