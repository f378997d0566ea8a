"""The scorer interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.data.seeds import SeedSet
from aln_jobs.ml.data.users import UserBatch

_USER_BATCH_SIZE = 10_000
_SCORE_DECIMALS = 6


@dataclass(frozen=True)
class ScorerInputs:
    """The argument of a `ScorerSpec.loader` function.

    Attributes:
        scorer_name: The name of the scorer to load.
        embeddings: The embedding set that its spec names.
        sample: A uniform sample of the population.
        model_directory: The directory of the model that produced `embeddings`.
    """

    scorer_name: str
    embeddings: EmbeddingSet
    sample: UserBatch
    model_directory: Path


class Scorer[CampaignModel](Protocol):
    """Fits a model per campaign, and scores users for many campaigns in one pass. It must be picklable."""

    def fit_campaign(self, seeds: SeedSet) -> CampaignModel:
        """Return the parameters that score one campaign. Their size must not grow with the seed count."""

    def score_users(self, users: UserBatch, models: Sequence[CampaignModel]) -> np.ndarray:
        """Return shape [users, campaigns]. A user's score must not depend on the other users in the batch."""


@runtime_checkable
class SupportsPrefilter[CampaignModel](Protocol):
    """A scorer that can skip users with a cheap first stage."""

    def fit_prefilters(
        self, sample: UserBatch, models: Sequence[CampaignModel], sample_scores: np.ndarray, thresholds: np.ndarray
    ) -> list[CampaignModel]:
        """Return models that may score NaN, almost only for users whose score would be below `thresholds`."""


def compute_scores[CampaignModel](
    scorer: Scorer[CampaignModel], users: UserBatch, models: Sequence[CampaignModel]
) -> np.ndarray:
    """Score `users` in batches. Returns shape [users, campaigns].

    Scores are rounded, because the last bits of a matrix product vary with its shape and would break ties at random.
    """
    batch_count = -(-len(users) // _USER_BATCH_SIZE)
    batches = np.array_split(np.arange(len(users)), batch_count)
    scores = [scorer.score_users(users.take_rows(indices), models) for indices in batches]
    return np.concatenate(scores, dtype=float).round(_SCORE_DECIMALS)
