"""The options of a backtest. They are validated without a workspace.

A pseudo-campaign is a generated campaign whose seeds are the users who converted on one brand, genre or item.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from aln_schemas.config.campaign import parse_percentage
from aln_schemas.errors import SettingsError
from aln_schemas.scorers import SCORER_NAMES

_DEFAULT_AUDIENCE_FRACTIONS = ("1%", "2%", "5%", "10%", "20%")


@dataclass(frozen=True)
class EvaluationRequest:
    """What to backtest; see `create_evaluation_request`."""

    scorers: tuple[str, ...]
    baseline: str
    audience_fractions: tuple[float, ...]  # ascending
    backtest_days: int | None
    pseudo_campaign_count: int | None

    @property
    def median_audience_fraction(self) -> float:
        return self.audience_fractions[len(self.audience_fractions) // 2]


def create_evaluation_request(
    *,
    scorers: Sequence[str] = (),
    baseline: str = "most_active",
    audience_fractions: Sequence[str | float] = (),
    backtest_days: int | None = None,
    pseudo_campaign_count: int | None = None,
) -> EvaluationRequest:
    """Validate the options of a backtest.

    Args:
        scorers: By default, the campaigns' scorers and the baseline scorers.
        baseline: The scorer that ratios are relative to.
        audience_fractions: Audience sizes as shares of the candidates, such as "5%" or 0.05.
        backtest_days: The number of days from the cutoff to the as-of date; by default the horizon.
        pseudo_campaign_count: Evaluate this many pseudo-campaigns instead of the workspace's campaigns.
    """
    if unknown_names := {*scorers, baseline}.difference(SCORER_NAMES):
        raise SettingsError(
            f"There is no scorer `{min(unknown_names)}`. The scorers are: {', '.join(SCORER_NAMES)}.",
            key="--against" if min(unknown_names) == baseline else "--scorer",
        )
    if backtest_days is not None and backtest_days < 1:
        raise SettingsError(f"--days={backtest_days} must be at least 1.", key="--days")
    fractions = sorted(
        {
            _parse_audience_fraction(audience_fraction)
            for audience_fraction in audience_fractions or _DEFAULT_AUDIENCE_FRACTIONS
        }
    )
    return EvaluationRequest(tuple(scorers), baseline, tuple(fractions), backtest_days, pseudo_campaign_count)


def _parse_audience_fraction(audience_fraction: str | float) -> float:
    fraction = parse_percentage(audience_fraction) if isinstance(audience_fraction, str) else audience_fraction
    if fraction is None or not 0 < fraction <= 1:
        raise SettingsError(
            f"--size={audience_fraction} is invalid; give a share of up to 100%, such as 5%.", key="--size"
        )
    return float(fraction)
