"""Ranking metrics. Each is a mean over the converters, so that it can be bootstrapped."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_RESAMPLE_COUNT = 1000
_MAX_RESAMPLE_SIZE = 5000
_INTERVAL_QUANTILES = (0.025, 0.975)


class Metric(NamedTuple):
    """`name` is precision, recall, lift or pr_auc. `audience_fraction` is of the candidates; None for pr_auc."""

    name: str
    audience_fraction: float | None = None


class Estimate(NamedTuple):
    """A point estimate with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def to_columns(self, name: str) -> dict[str, float | None]:
        """Return the table columns `<name>`, `<name>_low` and `<name>_high`, with None for non-finite values."""
        return {
            name: to_finite_or_none(self.value),
            f"{name}_low": to_finite_or_none(self.low),
            f"{name}_high": to_finite_or_none(self.high),
        }


def to_finite_or_none(value: float) -> float | None:
    """Return `value`, or None if it is infinite or NaN."""
    return value if math.isfinite(value) else None


def list_metrics(audience_fractions: Sequence[float]) -> list[Metric]:
    """Return precision, recall and lift at each audience fraction, followed by pr_auc."""
    return [
        *(Metric(name, fraction) for fraction in audience_fractions for name in ("precision", "recall", "lift")),
        Metric("pr_auc"),
    ]


def compute_metric_contributions(scores: np.ndarray, is_converter: np.ndarray, metrics: Sequence[Metric]) -> np.ndarray:
    """Return shape [converters, metrics]; the column means are the metric values.

    Users who are tied at the audience boundary count as fractionally selected.
    """
    negated_converter_scores = -scores[is_converter]
    sorted_negated_scores = np.sort(-scores)
    higher_counts = np.searchsorted(sorted_negated_scores, negated_converter_scores, "left")
    higher_or_tied_counts = np.searchsorted(sorted_negated_scores, negated_converter_scores, "right")

    def compute_contribution(metric: Metric) -> np.ndarray:
        if metric.audience_fraction is None:
            return (
                np.searchsorted(np.sort(negated_converter_scores), negated_converter_scores, "right")
                / higher_or_tied_counts
            )
        audience_size = max(1, round(metric.audience_fraction * len(scores)))
        selected_fractions = ((audience_size - higher_counts) / (higher_or_tied_counts - higher_counts)).clip(0, 1)
        factors = {
            "recall": 1,
            "precision": len(negated_converter_scores) / audience_size,
            "lift": len(scores) / audience_size,
        }
        return selected_fractions * factors[metric.name]

    return np.column_stack([compute_contribution(metric) for metric in metrics])


def bootstrap_intervals(
    contributions: np.ndarray, baseline_contributions: np.ndarray
) -> tuple[list[Estimate], list[Estimate]]:
    """Run a paired bootstrap over the rows of two arrays of shape [observations, metrics].

    An observation is a converter or a campaign.

    Returns:
        Per metric, the mean of `contributions`; and per metric, its ratio to the mean of `baseline_contributions`.
    """
    rng = np.random.default_rng(0)
    paired_values = np.hstack([contributions, baseline_contributions])
    means = paired_values.mean(0)
    observation_count = len(contributions)
    sample_size = min(observation_count, _MAX_RESAMPLE_SIZE)
    subsample = paired_values[rng.permutation(observation_count)[:sample_size]]

    row_offsets = sample_size * np.arange(_RESAMPLE_COUNT)[:, None]
    flat_indices = rng.integers(sample_size, size=(_RESAMPLE_COUNT, sample_size)) + row_offsets
    weights = np.bincount(flat_indices.ravel(), minlength=flat_indices.size).reshape(flat_indices.shape) / sample_size
    resampled_means = weights @ subsample
    if sample_size < observation_count:  # rescale the deviations to the standard error of all rows
        resampled_means = means + np.sqrt(sample_size / observation_count) * (resampled_means - subsample.mean(0))

    scorer_means, baseline_means = np.hsplit(np.vstack([means, resampled_means]), 2)
    undefined_ratios = np.where(scorer_means > 0, np.inf, 1.0)
    ratios = np.divide(scorer_means, baseline_means, out=undefined_ratios, where=baseline_means > 0)
    return _compute_intervals(scorer_means), _compute_intervals(ratios)


def _compute_intervals(values: np.ndarray) -> list[Estimate]:
    """Return percentile intervals. The first row of `values` is the point estimate; the others are resamples."""
    low, high = np.quantile(values[1:], _INTERVAL_QUANTILES, axis=0, method="nearest")
    return [Estimate(*map(float, row)) for row in zip(values[0], low, high, strict=True)]
