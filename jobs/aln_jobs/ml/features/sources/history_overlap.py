"""Cross features that weight a user's sparse history by a campaign's weight for each node.

As in TF-IDF, a user's history is a document. Its terms are its items and their attribute values.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, vstack

from aln_jobs.ml.features.base import Feature, FeatureScope, FeatureValues
from aln_jobs.ml.features.statistics import (
    SMOOTHING_USER_COUNT,
    PopulationStatistics,
    SeedStatistics,
    normalize_weights,
)
from aln_jobs.ml.features.user import UserFeatures

type NodeWeights = dict[str, csr_array]  # by feature name, each of shape [1, nodes]

_SEED_COUNT_DISCOUNT = 0.8  # an item of a single seed is weak evidence
_BROAD_ATTRIBUTE_PENALTY = 300  # relative to the user degree of the most frequent node
_MIN_DENSE_FILL_RATIO = 0.05  # from this share of nonzero weights, a dense product is faster
_MAX_PRUNED_COLUMN_RATIO = 0.5  # below this share of used columns, dropping the others is faster

# Each feature, and the `UserFeatures` matrix that is multiplied by its node weights.
_USER_MATRICES = {
    Feature("item_overlap", FeatureScope.CROSS, is_standardized=True): "terms",
    Feature("attribute_overlap", FeatureScope.CROSS, is_standardized=True, linear_weight=0.1): "terms",
    Feature("term_overlap_recent", FeatureScope.CROSS, is_standardized=True): "terms_recent",
    Feature("demographic_log_ratio", FeatureScope.CROSS, is_monotone=True, linear_weight=0.5): "demographics",
    Feature("service_activity", FeatureScope.CROSS): "services",
    Feature("service_conversions", FeatureScope.CROSS): "service_conversions",
    Feature("target_events", FeatureScope.CROSS, is_monotone=True, linear_weight=1.0): "non_conversion_events",
    Feature("target_events_recent", FeatureScope.CROSS, is_monotone=True): "non_conversion_events_recent",
    Feature("target_attribute_overlap", FeatureScope.CROSS): "item_attributes",
}


class HistoryOverlapSource:
    """Provides the overlap of a user's items, attributes and services with the seeds and the target items."""

    features = tuple(_USER_MATRICES)
    user_properties = tuple(_USER_MATRICES.values())
    uses_graph = False

    def fit_campaign(self, population: PopulationStatistics, seeds: SeedStatistics) -> NodeWeights:
        """Compute the campaign's node weights for each feature."""
        nodes = population.nodes
        counts = seeds.node_counts
        smoothed_degree = population.user_degree + SMOOTHING_USER_COUNT
        term_weights = counts / np.sqrt(smoothed_degree)

        is_target = np.zeros(len(nodes))
        is_target[seeds.seed_set.target_items] = 1
        if seeds.has_target_items:
            service_weights = seeds.target_item_weights @ nodes.services
        else:
            service_weights = normalize_weights(seeds.warm_weights @ seeds.features.services)
        attribute_penalty = population.user_degree / population.user_degree.max() * _BROAD_ATTRIBUTE_PENALTY + 1

        seed_weights = seeds.seed_set.compute_weights()
        observed_counts = seed_weights @ seeds.features.demographics + SMOOTHING_USER_COUNT
        expected_counts = population.demographic_shares * seed_weights.sum() + SMOOTHING_USER_COUNT

        weights = {
            "item_overlap": counts * (counts - _SEED_COUNT_DISCOUNT).clip(0) / smoothed_degree * nodes.is_item,
            "attribute_overlap": term_weights * ~nodes.is_item,
            "term_overlap_recent": term_weights,
            "demographic_log_ratio": np.log(observed_counts / expected_counts),
            "service_activity": service_weights,
            "service_conversions": service_weights,
            "target_events": is_target,
            "target_events_recent": is_target,
            "target_attribute_overlap": (seeds.target_item_weights * is_target) @ nodes.attributes / attribute_penalty,
        }
        return {name: _to_sparse_row(row) for name, row in weights.items()}

    def compute_features(self, users: UserFeatures, states: Sequence[NodeWeights]) -> FeatureValues:
        """Multiply each user matrix by the campaigns' node weights."""
        values = {}
        for feature, matrix_name in _USER_MATRICES.items():
            overlaps = compute_overlaps(getattr(users, matrix_name), [state[feature.name] for state in states])
            # The standardized overlaps are long-tailed.
            values[feature.name] = np.sqrt(overlaps, out=overlaps) if feature.is_standardized else overlaps
        return values


def compute_overlaps(user_matrix: csr_array, weight_rows: Sequence[csr_array]) -> np.ndarray:
    """Return the dense product of shape [users, weight_rows].

    Every branch adds the same values in the same order, so a campaign's result does not depend on the other campaigns.
    """
    if len(weight_rows) == 1:
        return user_matrix @ weight_rows[0].toarray().T
    weights = vstack(weight_rows)
    is_used = np.zeros(user_matrix.shape[1], bool)
    is_used[weights.indices] = True
    if weights.nnz < _MIN_DENSE_FILL_RATIO * is_used.sum() * len(weight_rows):
        return (user_matrix @ weights.T).toarray()
    if is_used.mean() < _MAX_PRUNED_COLUMN_RATIO:
        user_matrix = user_matrix[:, is_used]
        weights = weights[:, is_used]
    return user_matrix @ weights.toarray(order="F").T


def _to_sparse_row(row: np.ndarray) -> csr_array:
    indices = np.flatnonzero(row != 0).astype(np.int32)
    return csr_array((row[indices].astype(np.float32), indices, np.array([0, len(indices)], np.int32)), (1, len(row)))
