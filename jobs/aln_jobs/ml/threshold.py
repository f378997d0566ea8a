"""Plans top-k selection: score thresholds from a sample, so that only the candidates above them are ranked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_Z_SCORE = 4


@dataclass(frozen=True)
class SelectionPlan:
    """The sizes and thresholds of one scoring pass. Every field has one entry per campaign.

    Attributes:
        requested_sizes: The audience sizes, capped at the eligible counts.
        min_scores: The configured minimum scores, or -inf.
        score_thresholds: Users with at least this score are ranked.
        prefilter_thresholds: The scores that prefilters are fitted to; -inf disables the prefilter.
    """

    requested_sizes: tuple[int, ...]
    min_scores: np.ndarray
    score_thresholds: np.ndarray
    prefilter_thresholds: np.ndarray

    def relax_thresholds(self, member_counts: Sequence[int]) -> Self | None:
        """Return a plan without the estimated thresholds that selected too few users, or None if there are none."""
        is_underfilled = np.less(member_counts, self.requested_sizes)
        score_thresholds = np.where(is_underfilled, self.min_scores, self.score_thresholds)
        if np.array_equal(score_thresholds, self.score_thresholds):
            return None
        prefilter_thresholds = np.minimum(self.prefilter_thresholds, score_thresholds)
        return replace(self, score_thresholds=score_thresholds, prefilter_thresholds=prefilter_thresholds)


def plan_selection(
    sample_scores: np.ndarray,
    requested_sizes: Sequence[int],
    eligible_counts: Sequence[int],
    min_scores: Sequence[float | None],
    *,
    use_prefilter: bool,
) -> SelectionPlan:
    """Estimate the thresholds of all campaigns.

    Args:
        sample_scores: Scores of a uniform user sample, shape [users, campaigns]; NaN for ineligible users.
        requested_sizes: The audience size of each campaign.
        eligible_counts: The number of eligible users of each campaign in the population.
        min_scores: The `min_score` of each campaign, if it has one.
        use_prefilter: False if the sample is the whole population, because a prefilter then saves nothing.
    """
    sizes = tuple(min(size, count) for size, count in zip(requested_sizes, eligible_counts, strict=True))
    lower_bounds = np.array([-math.inf if min_score is None else min_score for min_score in min_scores], float)
    estimated_thresholds = [
        estimate_score_threshold(scores[~np.isnan(scores)], size, count)
        for scores, size, count in zip(sample_scores.T, sizes, eligible_counts, strict=True)
    ]
    score_thresholds = np.maximum(lower_bounds, estimated_thresholds)
    # `min_score` guarantees every user above it, and a prefilter is approximate.
    has_prefilter = [use_prefilter and min_score is None for min_score in min_scores]
    return SelectionPlan(sizes, lower_bounds, score_thresholds, np.where(has_prefilter, score_thresholds, -math.inf))


def estimate_score_threshold(sample_scores: np.ndarray, requested_size: int, eligible_count: int) -> float:
    """Estimate a score that at least `requested_size` eligible users reach with high probability.

    Args:
        sample_scores: Scores of a uniform sample of the eligible users, shape [sample_size].
        requested_size: Number of users that the audience needs.
        eligible_count: Number of eligible users in the population.

    Returns:
        The threshold, or -inf if the sample is too small to exclude any user.
    """
    expected_count = len(sample_scores) * requested_size / max(eligible_count, 1)
    sample_rank = math.ceil(expected_count + _Z_SCORE * math.sqrt(expected_count) + 3 * _Z_SCORE)
    if sample_rank >= len(sample_scores):
        return -math.inf
    return float(np.partition(sample_scores, -sample_rank)[-sample_rank])
