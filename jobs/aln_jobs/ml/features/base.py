"""The interface of a source of ranker features."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

import numpy as np

from aln_jobs.ml.features.statistics import PopulationStatistics, SeedStatistics
from aln_jobs.ml.features.user import UserFeatures

type FeatureValues = dict[str, np.ndarray]  # by feature name


class FeatureScope(Enum):
    """What a feature depends on, which determines the shape of its values."""

    CROSS = auto()  # [users, campaigns]
    USER = auto()  # [users]
    CAMPAIGN = auto()  # [campaigns]


@dataclass(frozen=True)
class Feature:
    """Declares one ranker feature.

    Attributes:
        name: Unique among all sources.
        scope: Determines the shape of the values.
        is_standardized: Whether a cross feature is scaled per campaign to mean 0 and standard deviation 1 among active
            users, which makes campaigns comparable.
        is_monotone: Whether the trees are constrained to be non-decreasing in the feature.
        linear_weight: Its coefficient in the fixed linear logit, which needs no training data.
        is_redundant: Whether it is a linear combination of other features. The linear prefilter omits those.
    """

    name: str
    scope: FeatureScope
    is_standardized: bool = False
    is_monotone: bool = False
    linear_weight: float = 0.0
    is_redundant: bool = False


class FeatureSource[State](Protocol):
    """Computes a group of ranker features. Register an instance in `features.registry.FEATURE_SOURCES`."""

    @property
    def features(self) -> Sequence[Feature]:
        """The features that `compute_features` returns."""

    @property
    def user_properties(self) -> Sequence[str]:
        """The cached properties of `UserFeatures` that it reads. Ranker training computes them once per cutoff."""

    @property
    def uses_graph(self) -> bool:
        """Whether the features derive from graph embeddings."""

    def fit_campaign(self, population: PopulationStatistics, seeds: SeedStatistics) -> State:
        """Summarize a campaign's seeds. The state is broadcast, so it must be small."""

    def compute_features(self, users: UserFeatures, states: Sequence[State]) -> FeatureValues:
        """Return float32 values for `users` and the campaigns with these `states`, before standardization."""
