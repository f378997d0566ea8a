"""Statistics of the population and of a campaign's seeds, shared by the feature sources."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from aln_jobs.ml.data.nodes import NodeTable
from aln_jobs.ml.data.seeds import SeedSet
from aln_jobs.ml.data.users import UserBatch
from aln_jobs.ml.features.user import UserFeatures

SMOOTHING_USER_COUNT = 10  # additive smoothing of user counts
_REFERENCE_USER_COUNT = 1500
_WHITENING_RIDGE = 0.5


@dataclass(frozen=True)
class PopulationStatistics:
    """Campaign-independent statistics, estimated from a uniform user sample.

    Attributes:
        nodes: The node table.
        user_degree: Users per node. For item attributes, it is extrapolated from the sample.
        demographic_shares: The share of users with each user attribute, shape [nodes].
        reference_users: Users sampled in proportion to their activity, because seeds are active users too.
        embedding_mean: The mean pooled item embedding of `reference_users`.
        whitening_matrix: The regularized inverse covariance of those embeddings.
    """

    nodes: NodeTable
    user_degree: np.ndarray
    demographic_shares: np.ndarray
    reference_users: UserFeatures
    embedding_mean: np.ndarray
    whitening_matrix: np.ndarray

    @classmethod
    def from_sample(cls, nodes: NodeTable, sample: UserBatch) -> Self:
        """Estimate the statistics from `sample`."""
        features = UserFeatures(sample, nodes)
        sampling_rate = (features.items_all_time.sum() + 1) / (nodes.user_degree[nodes.is_item].sum() + 1)
        weights = np.expm1(features.get_activity_feature("active_days_long")) + 1e-9
        indices = np.random.default_rng(0).choice(len(sample), _REFERENCE_USER_COUNT, p=weights / weights.sum())
        reference_users = UserFeatures(sample.take_rows(indices), nodes)
        return cls(
            nodes=nodes,
            user_degree=nodes.user_degree + features.item_attributes.sum(axis=0) / sampling_rate,
            demographic_shares=features.demographics.sum(axis=0) / len(sample),
            reference_users=reference_users,
            embedding_mean=reference_users.pooled_item_embedding.mean(0),
            whitening_matrix=compute_whitening_matrix(reference_users.pooled_item_embedding, _WHITENING_RIDGE),
        )


@dataclass(frozen=True)
class SeedStatistics:
    """Statistics of one campaign's seeds.

    Attributes:
        seed_set: The seeds.
        features: Their features, without edges to the target items.
        warm_weights: The weight of each seed, zero for cold seeds.
        node_counts: The weighted number of warm seeds with each item and item attribute, shape [nodes].
        seed_item_weights: A distribution over the items that are typical of the seeds, shape [nodes].
        target_item_weights: A distribution over the target items. For a seed list, it is `seed_item_weights`.
    """

    seed_set: SeedSet
    features: UserFeatures
    warm_weights: np.ndarray
    node_counts: np.ndarray
    seed_item_weights: np.ndarray
    target_item_weights: np.ndarray

    @classmethod
    def from_seed_set(cls, nodes: NodeTable, seeds: SeedSet) -> Self:
        """Compute the statistics of `seeds`."""
        # Every seed of a rule has a target item and no candidate does, so those edges say nothing about similarity.
        features = UserFeatures(seeds.users.drop_items(seeds.target_items), nodes)
        warm_weights = seeds.compute_weights(features.users.is_warm)
        node_counts = warm_weights @ features.items_all_time + warm_weights @ features.item_attributes
        seed_item_weights = compute_seed_item_weights(nodes, node_counts)
        target_item_weights = (
            compute_target_item_weights(nodes, seeds.target_items) if len(seeds.target_items) else seed_item_weights
        )
        return cls(seeds, features, warm_weights, node_counts, seed_item_weights, target_item_weights)

    @property
    def has_target_items(self) -> bool:
        """Whether the seeds come from a rule that selects items."""
        return len(self.seed_set.target_items) > 0

    @property
    def effective_count(self) -> float:
        """The effective number of warm seeds, at least 1."""
        return float(max(self.warm_weights.sum(), 1))

    @property
    def normalized_weights(self) -> np.ndarray:
        """`warm_weights` divided by `effective_count`."""
        return self.warm_weights / self.effective_count


def compute_target_item_weights(nodes: NodeTable, target_items: np.ndarray) -> np.ndarray:
    """Weight each target item by its share of their recent conversions. Returns shape [nodes]."""
    conversion_counts = np.zeros(len(nodes))
    conversion_counts[target_items] = nodes.decayed_conversion_count[target_items]
    return normalize_weights(conversion_counts)


def compute_seed_item_weights(nodes: NodeTable, seed_counts: np.ndarray) -> np.ndarray:
    """Weight each item by `seed_counts`² / (its smoothed user degree). Returns shape [nodes]."""
    return normalize_weights(seed_counts**2 / (nodes.user_degree + SMOOTHING_USER_COUNT) * nodes.is_item)


def compute_query_embedding(nodes: NodeTable, item_weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean item embedding, against which the temporal GCN scores users."""
    items = np.flatnonzero(item_weights)
    return item_weights[items] @ nodes.embeddings[items]


def compute_whitening_matrix(embeddings: np.ndarray, ridge: float) -> np.ndarray:
    """Return the regularized inverse covariance, which discounts high-variance directions as in LDA.

    Args:
        embeddings: Shape [users, dim].
        ridge: Regularization as a multiple of the mean variance. A few seeds are unreliable in low-variance directions.
    """
    covariance = np.atleast_2d(np.cov(embeddings, rowvar=False, ddof=0))
    return np.linalg.inv(covariance + (ridge * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance)))


def normalize_weights(weights: np.ndarray) -> np.ndarray:
    """Scale `weights` to sum to 1. All-zero weights stay zero."""
    return weights / max(weights.sum(), 1e-12)
