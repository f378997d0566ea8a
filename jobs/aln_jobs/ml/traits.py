"""Finds the items and attributes that are more frequent in a group of users than its activity level explains."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import rel_entr

from aln_jobs.ml.data.nodes import NodeTable
from aln_jobs.ml.data.users import UserBatch
from aln_jobs.ml.features.user import UserFeatures

# These limits apply separately to items and to all other nodes.
_MAX_AUDIENCE_TRAITS = 30
_MAX_SEED_TRAITS = 200
_MIN_USER_COUNT = 3
_MIN_LOG_LIKELIHOOD_RATIO = 3.3  # corresponds to p = 0.005


@dataclass(frozen=True)
class TraitAnalyzer:
    """Compares the prevalence of each node in a group with its prevalence in a population sample."""

    nodes: NodeTable
    population_prevalence: np.ndarray
    sample_size: int

    @classmethod
    def from_sample(cls, nodes: NodeTable, sample: UserBatch) -> Self:
        """Estimate the population prevalence from a uniform user sample."""
        return cls(nodes, _compute_prevalence(nodes, sample), len(sample))

    def compute_traits(self, audience: UserBatch, seeds: UserBatch) -> dict[str, np.ndarray]:
        """Return the numeric columns of the table `traits`, for all services and the top traits of either group."""
        audience_prevalence = _compute_prevalence(self.nodes, audience)
        seed_prevalence = _compute_prevalence(self.nodes, seeds)
        audience_divergence = self._compute_divergence(audience_prevalence, len(audience))
        seed_divergence = self._compute_divergence(seed_prevalence, len(seeds))
        is_retained = (
            self.nodes.is_service
            | self._select_top_traits(audience_divergence, _MAX_AUDIENCE_TRAITS)
            | self._select_top_traits(seed_divergence, _MAX_SEED_TRAITS)
        )
        columns = {
            "entity": self.nodes.ids,
            "everyone": self.population_prevalence,
            "audience": audience_prevalence,
            "marks_audience": audience_divergence,
            "seeds": seed_prevalence,
            "marks_seeds": seed_divergence,
        }
        return {name: column[is_retained] for name, column in columns.items()}

    def _select_top_traits(self, divergence: np.ndarray, max_count: int) -> np.ndarray:
        is_selected = np.zeros(len(self.nodes), bool)
        for values in (divergence * self.nodes.is_item, divergence * ~self.nodes.is_item):
            top_nodes = np.argsort(-values, kind="stable")[:max_count]
            is_selected[top_nodes[values[top_nodes] > 0]] = True
        return is_selected

    def _compute_divergence(self, prevalence: np.ndarray, user_count: int) -> np.ndarray:
        """Return the KL divergence from the expected prevalence, or 0 where the excess is not significant.

        A group with twice the activity has twice as many chances to interact with any item or item attribute.
        """
        is_item = self.nodes.is_item
        activity_ratio = (prevalence[is_item].sum() + 1e-9) / (self.population_prevalence[is_item].sum() + 1e-9)
        exposure = np.where(self.nodes.service >= 0, max(activity_ratio, 1), 1)
        base_rate = (self.population_prevalence * self.sample_size + 1) / (self.sample_size + 2)
        expected = (1 - (1 - base_rate) ** exposure).clip(max=1 - 1e-9)
        divergence = rel_entr(prevalence, expected) + rel_entr(1 - prevalence, 1 - expected)
        is_significant = (
            (prevalence > expected)
            & (prevalence * user_count >= _MIN_USER_COUNT)
            & (divergence * user_count >= _MIN_LOG_LIKELIHOOD_RATIO)
        )
        return np.where(is_significant & ~self.nodes.is_service, divergence, 0)


def _compute_prevalence(nodes: NodeTable, users: UserBatch) -> np.ndarray:
    return UserFeatures(users, nodes).incidence_matrix.sum(axis=0).astype(np.float64) / max(len(users), 1)
