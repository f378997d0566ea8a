"""Assembles the ranker's features for (user, campaign) pairs from all registered sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from aln_jobs.ml.data.nodes import NodeTable
from aln_jobs.ml.data.seeds import SeedSet
from aln_jobs.ml.data.users import UserBatch
from aln_jobs.ml.features.base import FeatureScope, FeatureValues
from aln_jobs.ml.features.registry import FEATURE_SOURCES, FEATURES
from aln_jobs.ml.features.statistics import PopulationStatistics, SeedStatistics
from aln_jobs.ml.features.user import UserFeatures


@dataclass(frozen=True)
class CampaignFeatures:
    """The campaign side of the features.

    Attributes:
        source_states: The fitted state of each source in `FEATURE_SOURCES`.
        means: The mean of each standardized feature among the reference users.
        standard_deviations: The standard deviation of each standardized feature among the reference users.
    """

    source_states: tuple[Any, ...]
    means: dict[str, float]
    standard_deviations: dict[str, float]


@dataclass(frozen=True)
class FeatureBatch:
    """The feature values of some users for some campaigns. `values` are not standardized, and shaped by their scope."""

    values: FeatureValues
    campaigns: Sequence[CampaignFeatures]

    def select_pairs(self, user_indices: np.ndarray, campaign_indices: np.ndarray) -> FeatureValues:
        """Return the standardized features of the given (user, campaign) pairs, each of shape [pairs]."""
        indices_by_scope = {
            FeatureScope.CROSS: user_indices * len(self.campaigns) + campaign_indices,
            FeatureScope.USER: user_indices,
            FeatureScope.CAMPAIGN: campaign_indices,
        }
        columns = {}
        for name, values in self.values.items():
            column = values.take(indices_by_scope[FEATURES[name].scope])
            if FEATURES[name].is_standardized:
                means = np.array([campaign.means[name] for campaign in self.campaigns], np.float32)
                scales = np.array([campaign.standard_deviations[name] for campaign in self.campaigns], np.float32)
                column = (column - means.take(campaign_indices)) / scales.take(campaign_indices)
            columns[name] = column
        return columns


@dataclass(frozen=True)
class CrossFeatureBuilder:
    """Fits and evaluates all feature sources."""

    population: PopulationStatistics

    @classmethod
    def from_sample(cls, nodes: NodeTable, sample: UserBatch) -> Self:
        """Estimate the population statistics from a uniform user sample."""
        return cls(PopulationStatistics.from_sample(nodes, sample))

    def fit_campaign(self, seeds: SeedSet) -> CampaignFeatures:
        """Fit every source to `seeds`, and estimate the moments of the standardized features."""
        statistics = SeedStatistics.from_seed_set(self.population.nodes, seeds)
        states = tuple(source.fit_campaign(self.population, statistics) for source in FEATURE_SOURCES)
        reference_values = {
            name: values[:, 0].astype(np.float64)
            for source, state in zip(FEATURE_SOURCES, states, strict=True)
            if any(feature.is_standardized for feature in source.features)
            for name, values in source.compute_features(self.population.reference_users, [state]).items()
            if FEATURES[name].is_standardized
        }
        return CampaignFeatures(
            source_states=states,
            means={name: float(values.mean()) for name, values in reference_values.items()},
            standard_deviations={name: float(values.std() + 1e-9) for name, values in reference_values.items()},
        )

    def compute_features(self, users: UserFeatures, campaigns: Sequence[CampaignFeatures]) -> FeatureBatch:
        """Compute all features of `users` for `campaigns`."""
        values: FeatureValues = {}
        for index, source in enumerate(FEATURE_SOURCES):
            values |= source.compute_features(users, [campaign.source_states[index] for campaign in campaigns])
        return FeatureBatch({name: values[name] for name in FEATURES}, campaigns)
