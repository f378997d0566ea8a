"""The input from which a scorer fits a campaign."""

from dataclasses import dataclass, field

import numpy as np

from aln_jobs.ml.data.users import UserBatch

MAX_SEED_COUNT = 5000  # more seeds would not change a mean noticeably
_VALUE_CAP_QUANTILE = 0.95  # prevents one outlier from dominating the campaign


@dataclass(frozen=True)
class SeedSet:
    """The seeds of one campaign.

    Attributes:
        users: The seed users.
        target_items: The item nodes that the seed rule selects. Empty for a seed list.
        values: The value of each seed, NaN where unknown.
    """

    users: UserBatch
    target_items: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    values: np.ndarray | None = None

    def compute_weights(self, multipliers: np.ndarray | bool = True) -> np.ndarray:
        """Return a weight per seed, proportional to its capped value times `multipliers` (a mask or factors).

        The weights sum to the effective sample size.
        """
        weights = np.ones(len(self.users))
        if self.values is not None and (self.values > 0).any():
            values = np.where(np.isnan(self.values), np.nanmedian(self.values), self.values)
            weights = values.clip(0, np.quantile(self.values[self.values > 0], _VALUE_CAP_QUANTILE))
        weights = weights * multipliers
        return weights * (weights.sum() / (weights @ weights)) if weights.any() else weights
