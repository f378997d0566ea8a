"""Summaries of a backtest, a holdout and a measured lift, written for a campaign manager.

The column `evaluations.size` is an audience fraction, not a user count.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from aln_jobs.ml.evaluation.experiment import compute_detectable_lift
from aln_jobs.reporting.formatting import Row, format_percent

_FALLBACK_AUDIENCE_FRACTION = 0.2  # an audience size at which even a few converters show a signal
_MIN_AUDIENCE_FRACTION = 1e-6  # keeps the logarithm finite for an empty audience
_MODEST_LIFT = 0.3
_DEFAULT_CONVERSION_RATE = 0.05


@dataclass(frozen=True)
class Assessment:
    """A conclusion and the figures that support it. `rating` is also a CSS class."""

    rating: Literal["good", "inconclusive", "bad"]
    headline: str
    detail: str


def summarize_backtest(lift_rows: Sequence[Row], audience_fraction: float) -> Assessment:
    """Assess a backtest at the evaluated size that is nearest to the audience's.

    Args:
        lift_rows: The campaign's rows of `evaluations` with `measure = 'lift'`, one per size. `value` is the lift over
            a random sample and `ratio` that over the most active users; a null ratio is infinite.
        audience_fraction: The audience size as a fraction of the eligible users.
    """
    nearest_row = _find_nearest_row(lift_rows, max(audience_fraction, _MIN_AUDIENCE_FRACTION))
    fallback_row = _find_nearest_row(lift_rows, _FALLBACK_AUDIENCE_FRACTION)
    positives = format_positives(nearest_row["method"])
    method = _describe_method(nearest_row)
    if not any(row["low"] > 1 for row in (nearest_row, fallback_row)):
        detail = (
            f"The top {format_percent(nearest_row['size'])} contained {nearest_row['value']:.1f} times as many "
            f"{positives} as a random sample ({_format_interval(nearest_row['low'], nearest_row['high'])}). {method}"
        )
        return Assessment("bad", "The seeds carry no signal that the backtest can detect.", detail)

    significant_row = next(filter(_is_significantly_better, (nearest_row, fallback_row)), None)
    row = significant_row or nearest_row
    percentage = format_percent(row["size"])
    comparison = (
        f"{positives} missed by" if row["ratio"] is None else f"{row['ratio']:.1f} times as many {positives} as"
    )
    detail = (
        f"The top {percentage} contained {comparison} the most active {percentage} "
        f"({_format_interval(row['ratio_low'], row['ratio_high'])}), "
        f"and {row['value']:.1f} times as many as a random sample. {method}"
    )
    if significant_row is None:
        if row["ratio_high"] is not None and row["ratio_high"] < 1:
            return Assessment("bad", "Worse than targeting the most active users.", detail)
        return Assessment("inconclusive", "Not clearly better than targeting the most active users.", detail)
    if significant_row is nearest_row:
        improvement = "Far better" if row["ratio"] is None else f"{row['ratio']:.1f} times better"
        return Assessment("good", f"{improvement} than targeting the most active users.", detail)
    return Assessment("inconclusive", "The seeds carry a signal, but the backtest cannot show it at this size.", detail)


def summarize_holdout(treatment_size: int, holdout_size: int, conversion_rate: float | None) -> Assessment:
    """Assess the holdout's statistical power.

    Args:
        treatment_size: Number of audience members who are contacted.
        holdout_size: Number of audience members who are not.
        conversion_rate: The audience's conversion rate without a campaign, if a backtest has estimated it.
    """
    if not treatment_size or not holdout_size:
        return Assessment(
            "inconclusive", "There is no holdout.", "Without one, the campaign's lift cannot be measured."
        )
    control_rate = conversion_rate or _DEFAULT_CONVERSION_RATE
    min_lift = compute_detectable_lift(control_rate, treatment_size, holdout_size)
    rate_source = "as in the backtest" if conversion_rate else "which is an assumption"
    if math.isinf(min_lift):
        power = "no lift could be detected"
    else:
        power = f"a lift of {min_lift:.0%} or more would be detected with 80% probability"
    detail = (
        f"{holdout_size:,} users are in the holdout and {treatment_size:,} are contacted. "
        f"If {format_percent(control_rate)} convert without the campaign, {rate_source}, {power}."
    )
    if min_lift <= _MODEST_LIFT:
        return Assessment("good", "The holdout is large enough to detect a modest lift.", detail)
    return Assessment("inconclusive", "The holdout is too small to detect a modest lift.", detail)


def summarize_lift(row: Row) -> Assessment:
    """Assess a row of the table `lift`."""
    upper_bound = "or more" if row["lift_high"] is None else f"to {row['lift_high']:+.0%}"
    interval = f"{row['lift_low']:+.0%} {upper_bound}"
    estimate = "a lift" if row["lift"] is None else f"a lift of {row['lift']:+.0%}"
    detail = (
        f"{_format_arm(row, 'audience')} converted in the audience, and {_format_arm(row, 'holdout')} in the holdout, "
        f"from {row['since']} until {row['as_of']}. A conversion is: {row['goal']}."
    )
    if row["difference_low"] > 0:
        return Assessment("good", f"The campaign worked: {estimate} (95% interval: {interval}).", detail)
    if row["difference_high"] < 0:
        headline = f"The audience converted less than the holdout: {estimate} (95% interval: {interval})."
        return Assessment("bad", headline, detail)
    return Assessment("inconclusive", f"No clear effect: the lift's 95% interval is {interval}.", detail)


def format_positives(method: str) -> str:
    """Name the users that a backtest with this `evaluations.method` tries to retrieve."""
    return "later customers" if method == "forward" else "held-out seeds"


def _find_nearest_row(rows: Sequence[Row], audience_fraction: float) -> Row:
    return min(rows, key=lambda row: abs(math.log(row["size"] / audience_fraction)))


def _describe_method(row: Row) -> str:
    if row["method"] == "forward":
        return f"Backtest: seeds from before {row['cutoff']}, and {row['converters']:,} new customers since then."
    return (
        f"Cross-validation: each quarter of the {row['converters']:,} seeds was held out and predicted from the rest. "
        "That shows whether the seeds are similar, not whether lookalikes will convert."
    )


def _is_significantly_better(row: Row) -> bool:
    return bool(row["low"] > 1 and (row["ratio_low"] is None or row["ratio_low"] > 1))


def _format_interval(low: float | None, high: float | None) -> str:
    if low is None:
        return "which contained none"
    return f"95% interval: {low:.1f} " + ("or more" if high is None else f"to {high:.1f}")


def _format_arm(row: Row, arm: str) -> str:
    return f"{row[f'{arm}_converters']:,} of {row[arm]:,} ({row[f'{arm}_rate']:.1%})"
