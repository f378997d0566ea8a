"""The baseline that ranks users by recent activity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aln_jobs.ml.data.nodes import NodeTable
from aln_jobs.ml.data.seeds import SeedSet
from aln_jobs.ml.data.users import UserBatch
from aln_jobs.ml.features.user import UserFeatures
from aln_jobs.ml.scorers.base import ScorerInputs

_FEATURE_NAMES = ("conversions_medium", "active_days_medium", "non_conversion_events")


@dataclass(frozen=True)
class MostActiveScorer:
    """Scores a user by the sum of three activity features, for every campaign alike."""

    nodes: NodeTable

    def fit_campaign(self, seeds: SeedSet) -> None:
        """Ignore the seeds."""

    def score_users(self, users: UserBatch, models: Sequence[None]) -> np.ndarray:
        """Return the same activity score in each campaign's column."""
        features = UserFeatures(users, self.nodes)
        scores = np.sum([features.get_activity_feature(name) for name in _FEATURE_NAMES], axis=0)
        return np.repeat(scores[:, None], len(models), axis=1)


def load_most_active_scorer(inputs: ScorerInputs) -> MostActiveScorer:
    """Load the scorer `most_active`."""
    return MostActiveScorer(inputs.embeddings.nodes)
