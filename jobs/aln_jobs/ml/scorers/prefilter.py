"""The first stage of the ranker's cascade: a linear estimate of the score, so that the trees skip most users."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aln_jobs.ml.features.base import FeatureScope
from aln_jobs.ml.features.cross import FeatureBatch
from aln_jobs.ml.features.registry import FEATURES

MIN_TOP_CANDIDATES = 1000  # the sample has few members of a small audience, so it needs a wide margin
_MAX_MISS_RATE = 0.005  # among the sample's top candidates
_FIT_COUNT_MULTIPLIER = 2  # the fit emphasizes this multiple of the top candidate count
_LOW_SCORE_WEIGHT = 0.01  # sample weight of all other users
_SCALE_OFFSET = 1e-4  # otherwise a near-constant column gets a huge weight, and float32 sums lose precision
_THRESHOLD_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Prefilter:
    """Passes users whose linear estimate reaches `threshold`.

    The `weights` apply to the cross features, the user features and the logistic score, in that order.
    """

    weights: np.ndarray
    threshold: float


def fit_prefilter(
    features: FeatureBatch, campaign_index: int, logistic_scores: np.ndarray, scores: np.ndarray, score_threshold: float
) -> Prefilter:
    """Fit a ridge regression to one campaign's sample scores. A poor fit only passes more users.

    Args:
        features: The features of the sample.
        campaign_index: The campaign's column in `features`.
        logistic_scores: The logistic component of the scores, shape [users].
        scores: The ranker's scores, shape [users]; NaN for ineligible users.
        score_threshold: Users with at least this score are the top candidates, which should pass.
    """
    cross_columns = [values[:, campaign_index] for values in _select_features(features, FeatureScope.CROSS)]
    inputs = np.column_stack([*cross_columns, *_select_features(features, FeatureScope.USER), logistic_scores])
    descending_indices = np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
    inputs = inputs[descending_indices]
    scores = scores[descending_indices]

    top_count = max(int((scores >= score_threshold).sum()), MIN_TOP_CANDIDATES)
    sample_weights = np.where(np.arange(len(scores)) < _FIT_COUNT_MULTIPLIER * top_count, 1, _LOW_SCORE_WEIGHT)
    scale = inputs.std(0) + _SCALE_OFFSET
    centered = (inputs - np.average(inputs, 0, sample_weights)) / scale
    weighted = centered.T * sample_weights
    weights = np.linalg.solve(weighted @ centered + np.eye(len(scale)), weighted @ scores) / scale
    estimates = inputs[:top_count] @ weights
    return Prefilter(weights, float(np.quantile(estimates, _MAX_MISS_RATE, method="lower")) - _THRESHOLD_TOLERANCE)


def apply_prefilters(
    prefilters: Sequence[Prefilter | None], features: FeatureBatch, logistic_scores: np.ndarray
) -> np.ndarray:
    """Return the mask of the pairs that pass, shape [users, campaigns]. Without a prefilter, all users pass."""
    if not any(prefilters):
        return np.ones(logistic_scores.shape, bool)
    cross_features = _select_features(features, FeatureScope.CROSS)
    user_features = np.column_stack(_select_features(features, FeatureScope.USER))
    cross_count = len(cross_features)
    pass_all = Prefilter(np.zeros(cross_count + user_features.shape[1] + 1), -np.inf)
    weights = np.column_stack([(prefilter or pass_all).weights for prefilter in prefilters])
    estimates = (user_features @ weights[cross_count:-1] + logistic_scores * weights[-1]).astype(np.float32)
    for values, feature_weights in zip(cross_features, weights[:cross_count].astype(np.float32), strict=True):
        estimates += values * feature_weights
    return estimates >= [(prefilter or pass_all).threshold for prefilter in prefilters]


def _select_features(features: FeatureBatch, scope: FeatureScope) -> list[np.ndarray]:
    return [
        values
        for name, values in features.values.items()
        if FEATURES[name].scope is scope and not FEATURES[name].is_redundant
    ]
