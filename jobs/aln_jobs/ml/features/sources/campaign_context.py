"""Features of the campaign alone, which let the shared trees adapt to the type of campaign."""

from collections.abc import Sequence

import numpy as np

from aln_jobs.ml.features.base import Feature, FeatureScope, FeatureValues
from aln_jobs.ml.features.statistics import PopulationStatistics, SeedStatistics
from aln_jobs.ml.features.user import UserFeatures


class CampaignContextSource:
    """Provides the seed count, the seed type, and the seeds' activity relative to the reference users."""

    features = (
        Feature("log_seed_count", FeatureScope.CAMPAIGN),
        Feature("has_target_items", FeatureScope.CAMPAIGN),
        Feature("seed_activity_ratio", FeatureScope.CAMPAIGN),
    )
    user_properties = ()
    uses_graph = False

    def fit_campaign(self, population: PopulationStatistics, seeds: SeedStatistics) -> dict[str, float]:
        """Return the campaign's value of each feature."""
        reference_activity = np.log1p(population.reference_users.decayed_item_count).mean()
        activity_log_ratios = np.log1p(seeds.features.decayed_item_count) - reference_activity
        return {
            "log_seed_count": float(np.log(seeds.effective_count)),
            "has_target_items": float(seeds.has_target_items),
            "seed_activity_ratio": float(seeds.normalized_weights @ activity_log_ratios),
        }

    def compute_features(self, users: UserFeatures, states: Sequence[dict[str, float]]) -> FeatureValues:
        """Stack the values of the campaigns."""
        return {
            feature.name: np.array([state[feature.name] for state in states], np.float32) for feature in self.features
        }
