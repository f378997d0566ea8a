"""Campaign-independent features of user histories.

As in TF-IDF, a user's history is a document. Its terms are its items and their attribute values.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from math import inf

import numpy as np
from scipy.sparse import csr_array

from aln_jobs.ml.data.nodes import NodeTable
from aln_jobs.ml.data.users import UserBatch
from aln_schemas.artifacts.half_lives import ACTIVITY_HALF_LIVES, LONG_HALF_LIFE, SHORT_HALF_LIFE

_ACTIVITY_WINDOWS = dict(zip(("short", "medium", "long", "all_time"), (*ACTIVITY_HALF_LIVES, inf), strict=True))
_MAX_DECAY_EXPONENT = 30
_POOLING_NORM_OFFSET = 0.1
_POPULARITY_COUNT_OFFSET = 0.5

ACTIVITY_FEATURE_NAMES = (
    *(f"{count}_{window}" for window in _ACTIVITY_WINDOWS for count in ("conversions", "active_days")),
    "converted_item_count",
    "decayed_item_count",
    "non_conversion_events",
    "spend",
    "recency",
    "tenure",
    "mean_item_popularity",
)


@dataclass(frozen=True, eq=False)
class UserFeatures:
    """Features of a user batch, each computed on first use. Sparse matrices have shape [users, nodes]."""

    users: UserBatch
    nodes: NodeTable
    _decay_weights: dict[float, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def take_rows(self, indices: np.ndarray, shared_properties: Iterable[str]) -> "UserFeatures":
        """Return the features of the users at `indices`.

        The `shared_properties` are computed once for the whole batch and sliced, which is faster for repeated calls.
        """
        subset = UserFeatures(self.users.take_rows(indices), self.nodes)
        vars(subset).update({name: getattr(self, name)[indices] for name in shared_properties})
        return subset

    @cached_property
    def items(self) -> csr_array:
        """Items with any event, with time decay."""
        return self._build_matrix(self._is_event, LONG_HALF_LIFE)

    @cached_property
    def items_all_time(self) -> csr_array:
        """Items with any event, without decay."""
        return self._build_matrix(self._is_event, inf)

    @cached_property
    def conversions(self) -> csr_array:
        """Items with a conversion, without decay."""
        return self._build_matrix(self._is_conversion, inf)

    @cached_property
    def non_conversion_events(self) -> csr_array:
        """Items with a non-conversion event, such as a click or an add-to-cart, with time decay."""
        return self._build_matrix(self._is_event & ~self._is_conversion, LONG_HALF_LIFE)

    @cached_property
    def non_conversion_events_recent(self) -> csr_array:
        """`non_conversion_events` with a short half-life."""
        return self._build_matrix(self._is_event & ~self._is_conversion, SHORT_HALF_LIFE)

    @cached_property
    def demographics(self) -> csr_array:
        """User attributes."""
        return self._build_matrix(~self._is_event, inf)

    @cached_property
    def terms(self) -> csr_array:
        """Items and their attributes, normalized by the user's item count."""
        return self._expand_terms(self.items)

    @cached_property
    def terms_recent(self) -> csr_array:
        """`terms` with a short half-life."""
        return self._expand_terms(self._build_matrix(self._is_event, SHORT_HALF_LIFE))

    @cached_property
    def item_attributes(self) -> csr_array:
        """Binary incidence of the attributes of `items_all_time`."""
        return _binarize_matrix(self.items_all_time @ self.nodes.attributes)

    @property
    def incidence_matrix(self) -> csr_array:
        """Binary incidence of items, their attributes, genres and services, and user attributes."""
        return _binarize_matrix(self.items_all_time @ (self.nodes.terms + self.nodes.services) + self.demographics)

    @cached_property
    def services(self) -> csr_array:
        """`items` summed by service."""
        return self.items @ self.nodes.services

    @cached_property
    def service_conversions(self) -> csr_array:
        """`conversions` summed by service."""
        return self.conversions @ self.nodes.services

    @cached_property
    def pooled_item_embedding(self) -> np.ndarray:
        """The normalized sum of item embeddings, shape [users, dim]. Its norm is smaller for short histories."""
        summed = (self.items @ self.nodes.embeddings).astype(np.float64) / np.sqrt(1 + self.decayed_item_count)[:, None]
        return summed / (np.linalg.norm(summed, axis=1, keepdims=True) + _POOLING_NORM_OFFSET)

    @cached_property
    def decayed_item_count(self) -> np.ndarray:
        """Row sums of `items`."""
        return self.items.sum(axis=1)

    @cached_property
    def activity(self) -> np.ndarray:
        """Shape [users, ACTIVITY_FEATURE_NAMES]. All values are zero for a user without events."""
        segment_ids = self.users.segment_ids
        is_segment_start = np.diff(segment_ids, prepend=-1) != 0
        segment_starts = np.flatnonzero(is_segment_start)

        def reduce_by_user(operation: np.ufunc, edge_values: np.ndarray) -> np.ndarray:
            user_values = np.zeros(len(self.users))
            user_values[segment_ids[segment_starts]] = operation.reduceat(edge_values, segment_starts, dtype=float)
            return user_values

        def compute_log_sum(edge_values: np.ndarray) -> np.ndarray:
            return np.log1p(reduce_by_user(np.add, edge_values))

        is_event = self._is_event
        is_conversion = self._is_conversion
        is_new_day = (is_segment_start | (np.diff(self._edge_ages, prepend=0) != 0)) & is_event
        decay = {window: self._compute_decay_weights(half_life) for window, half_life in _ACTIVITY_WINDOWS.items()}
        popularity = np.log1p(self.nodes.user_degree.take(self._edge_nodes) / self.nodes.user_degree.mean())
        event_count = np.expm1(compute_log_sum(is_event))
        popularity_sum = np.expm1(compute_log_sum(popularity * is_event))
        columns = {
            **{f"conversions_{window}": compute_log_sum(weights * is_conversion) for window, weights in decay.items()},
            **{f"active_days_{window}": compute_log_sum(weights * is_new_day) for window, weights in decay.items()},
            "converted_item_count": np.log1p(self.conversions.sum(axis=1)),
            "decayed_item_count": np.log1p(self.decayed_item_count),
            "non_conversion_events": compute_log_sum(decay["medium"] * (is_event & ~is_conversion)),
            "spend": compute_log_sum(decay["medium"] * is_conversion * self.users.edges["spend"].clip(0)),
            "recency": reduce_by_user(np.maximum, decay["long"] * is_event),
            "tenure": np.log1p(reduce_by_user(np.maximum, self._edge_ages) / self.nodes.horizon_days),
            "mean_item_popularity": popularity_sum / (event_count + _POPULARITY_COUNT_OFFSET),
        }
        return np.column_stack([columns[name] for name in ACTIVITY_FEATURE_NAMES])

    def get_activity_feature(self, name: str) -> np.ndarray:
        """Return one column of `activity`."""
        return self.activity[:, ACTIVITY_FEATURE_NAMES.index(name)]

    @cached_property
    def _edge_nodes(self) -> np.ndarray:
        return np.ascontiguousarray(self.users.edges["node"])

    @cached_property
    def _edge_ages(self) -> np.ndarray:
        return np.ascontiguousarray(self.users.edges["age"])

    @cached_property
    def _is_event(self) -> np.ndarray:
        return self._edge_ages > 0

    @cached_property
    def _is_conversion(self) -> np.ndarray:
        return self.nodes.is_conversion.take(self.users.edges["relation"])

    @cached_property
    def _sparsity_pattern(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct (user, node) pairs: each edge's pair index, the CSR column indices and the CSR row offsets."""
        user_node_keys = self.users.segment_ids << 32 | self._edge_nodes
        order = np.argsort(user_node_keys)
        sorted_keys = user_node_keys.take(order)
        is_new_pair = np.diff(sorted_keys, prepend=-1) != 0
        pair_indices = np.empty_like(order)
        pair_indices[order] = is_new_pair.cumsum() - 1
        pair_keys = sorted_keys[is_new_pair]
        row_offsets = np.searchsorted(pair_keys, np.arange(len(self.users) + 1) << 32)
        return pair_indices, pair_keys.astype(np.int32), row_offsets.astype(np.int32)

    def _compute_decay_weights(self, half_life: float) -> np.ndarray:
        if half_life not in self._decay_weights:
            exponents = self._edge_ages / np.float32(half_life * self.nodes.horizon_days)
            self._decay_weights[half_life] = np.exp2(-exponents.clip(max=_MAX_DECAY_EXPONENT))
        return self._decay_weights[half_life]

    def _build_matrix(self, edge_mask: np.ndarray, half_life: float) -> csr_array:
        """Sum the decay weights of the selected edges by (user, node), capped at 1."""
        pair_indices, column_indices, row_offsets = self._sparsity_pattern
        edge_weights = self._compute_decay_weights(half_life) * edge_mask
        sums = np.bincount(pair_indices, edge_weights, len(column_indices)).astype(np.float32)
        shape = (len(self.users), len(self.nodes))
        matrix = csr_array((sums.clip(max=1), column_indices.copy(), row_offsets.copy()), shape)
        matrix.eliminate_zeros()
        return matrix

    def _expand_terms(self, items: csr_array) -> csr_array:
        terms = items @ self.nodes.terms
        terms.data = np.log1p(terms.data) / np.repeat(np.sqrt(1 + items.sum(axis=1)), np.diff(terms.indptr))
        return terms


def _binarize_matrix(matrix: csr_array) -> csr_array:
    """Set every stored entry to 1. `csr_array.sign` would sort every row first."""
    return csr_array((np.ones_like(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
