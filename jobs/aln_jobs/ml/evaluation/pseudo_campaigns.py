"""Derives evaluation cases from the item catalog: one pseudo-campaign per brand, genre or item."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csc_array, csr_array

from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.evaluation.cases import EvaluationCase
from aln_jobs.ml.features.user import UserFeatures
from aln_schemas.artifacts.arrays import find_indices

_MIN_SEED_COUNT = 15
_MIN_CONVERTER_COUNT = 5
_MAX_SEED_SHARE = 0.2  # of the warm users
_SEED_WINDOW_HORIZONS = 1.5
_ITEM_STRATUM_WEIGHT = 0.25  # relative to the stratum of an attribute


@dataclass(frozen=True, eq=False)
class PseudoCampaigns:
    """For each node, the seeds before a cutoff and the users who first converted on it afterwards.

    Only users with an event before the cutoff count: any other user may be in the data only because of a later event.
    The matrices are binary, with shape [users, nodes] at the cutoff.

    Attributes:
        cutoff_embeddings: The embedding set that user indices and nodes refer to.
        seeds: Conversions shortly before the cutoff.
        past_customers: Conversions at any time before the cutoff.
        past_interactions: Events of any kind before the cutoff.
        converters: First conversions from the cutoff on.
    """

    cutoff_embeddings: EmbeddingSet
    seeds: csc_array
    past_customers: csc_array
    past_interactions: csc_array
    converters: csc_array

    @classmethod
    def from_embeddings(cls, cutoff_embeddings: EmbeddingSet, latest_embeddings: EmbeddingSet) -> Self:
        """Build the matrices from the user histories at the two dates."""
        nodes = cutoff_embeddings.nodes
        users = cutoff_embeddings.users
        features = UserFeatures(users, nodes)
        recent_users = users.filter_edges(users.edges["age"] <= _SEED_WINDOW_HORIZONS * nodes.horizon_days)

        def expand_to_terms(items: csr_array) -> csc_array:
            return (items @ nodes.terms).sign().tocsc()

        past_customers = expand_to_terms(features.conversions)
        later_customers = expand_to_terms(_find_later_conversions(cutoff_embeddings, latest_embeddings))
        return cls(
            cutoff_embeddings=cutoff_embeddings,
            seeds=expand_to_terms(UserFeatures(recent_users, nodes).conversions),
            past_customers=past_customers,
            past_interactions=expand_to_terms(features.items_all_time),
            converters=csc_array(later_customers > past_customers),
        )

    @cached_property
    def usable_nodes(self) -> np.ndarray:
        """The nodes with enough converters, and with neither too few nor too many seeds."""
        seed_counts = np.diff(self.seeds.indptr)
        has_converters = np.diff(self.converters.indptr) >= _MIN_CONVERTER_COUNT
        max_seed_count = _MAX_SEED_SHARE * self.cutoff_embeddings.users.is_warm.sum()
        return np.flatnonzero((seed_counts >= _MIN_SEED_COUNT) & (seed_counts <= max_seed_count) & has_converters)

    def sample_nodes(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Sample usable nodes without replacement, with equal weight per (service, relation) stratum of any size."""
        nodes = self.cutoff_embeddings.nodes
        usable_nodes = self.usable_nodes
        stratum_keys = nodes.service[usable_nodes].astype(np.int64) << 32 | nodes.relation[usable_nodes] + 1
        _, strata, stratum_sizes = np.unique(stratum_keys, return_inverse=True, return_counts=True)
        weights = np.where(nodes.is_item[usable_nodes], _ITEM_STRATUM_WEIGHT, 1) / stratum_sizes[strata]
        return usable_nodes[np.argsort(rng.exponential(size=len(usable_nodes)) / weights)[:count]]

    def create_rule_case(self, node: int) -> EvaluationCase:
        """Return the case of a seed rule that selects the items of `node`."""
        nodes = self.cutoff_embeddings.nodes
        return EvaluationCase(
            name=str(nodes.ids[node]),
            seed_indices=_get_column_indices(self.seeds, node),
            target_items=np.array([node]) if nodes.is_item[node] else _get_column_indices(self._item_attributes, node),
            excluded_indices=_get_column_indices(self.past_customers, node),
            converter_indices=_get_column_indices(self.converters, node),
        )

    def create_list_case(self, node: int, seed_count: int, rng: np.random.Generator) -> EvaluationCase:
        """Return the case of an external advertiser's list of up to `seed_count` customers of `node`.

        Users with any event on the target items are excluded, because those events would leak the label.
        """
        case = self.create_rule_case(node)
        excluded_indices = _get_column_indices(self.past_interactions, node)
        return replace(
            case,
            seed_indices=rng.permutation(case.seed_indices)[:seed_count],
            excluded_indices=excluded_indices,
            converter_indices=np.setdiff1d(case.converter_indices, excluded_indices),
            is_list=True,
        )

    @cached_property
    def _item_attributes(self) -> csc_array:
        return self.cutoff_embeddings.nodes.attributes.tocsc()


def _find_later_conversions(cutoff: EmbeddingSet, latest: EmbeddingSet) -> csr_array:
    """Count the conversions between the two dates by the warm users and the items of `cutoff`."""
    edges = latest.users.edges
    is_later = latest.nodes.is_conversion[edges["relation"]] & (edges["age"] <= (latest.as_of - cutoff.as_of).days)
    user_indices = find_indices(latest.user_entity_ids, cutoff.user_entity_ids)[latest.users.segment_ids[is_later]]
    item_nodes = find_indices(latest.nodes.ids, cutoff.nodes.ids)[edges["node"][is_later]]
    is_known = (user_indices >= 0) & (item_nodes >= 0) & cutoff.users.is_warm[user_indices]
    coordinates = (user_indices[is_known], item_nodes[is_known])
    return csr_array((np.ones(is_known.sum()), coordinates), (len(cutoff.users), len(cutoff.nodes)))


def _get_column_indices(matrix: csc_array, column: int) -> np.ndarray:
    """Return the sorted row indices of a column's nonzero entries."""
    return np.sort(matrix.indices[matrix.indptr[column] : matrix.indptr[column + 1]])
