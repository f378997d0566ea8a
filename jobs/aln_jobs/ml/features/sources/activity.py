"""Features of user activity: frequency, recency and spend."""

from collections.abc import Sequence

import numpy as np

from aln_jobs.ml.features.base import Feature, FeatureScope, FeatureValues
from aln_jobs.ml.features.statistics import PopulationStatistics, SeedStatistics
from aln_jobs.ml.features.user import ACTIVITY_FEATURE_NAMES, UserFeatures


class ActivitySource:
    """Provides the columns of `UserFeatures.activity`."""

    features = tuple(Feature(name, FeatureScope.USER) for name in ACTIVITY_FEATURE_NAMES)
    user_properties = ("activity",)
    uses_graph = False

    def fit_campaign(self, population: PopulationStatistics, seeds: SeedStatistics) -> None:
        """Return no state, because activity does not depend on the campaign."""

    def compute_features(self, users: UserFeatures, states: Sequence[None]) -> FeatureValues:
        """Return each activity column by name."""
        return dict(zip(ACTIVITY_FEATURE_NAMES, users.activity.T.astype(np.float32, order="C"), strict=True))
