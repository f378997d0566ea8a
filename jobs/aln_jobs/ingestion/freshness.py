"""Checks whether each event source has delivered the volume that its history predicts for each weekday."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from statistics import median_low
from typing import Any, NamedTuple, Self

from aln_jobs.ingestion.daily_summary import DailyEventSummary
from aln_schemas.config.sources import EventSource
from aln_schemas.errors import RunError
from aln_schemas.text import format_count

type _Rows = Sequence[Mapping[str, Any]]

_HISTORY_WEEKS = 8
_MIN_BUSY_DAY_COUNT = 20  # with fewer expected events, a day without any may be chance
_MAX_LATE_EVENT_RATIO = 0.01  # up to this share of the expected count is a few late events, not a delivery
_RETIREMENT_DAYS = 28  # a source without a delivery for so long counts as retired
_LOW_VOLUME_RATIO = 0.25
_RECENT_CHECK_COUNT = 7


@dataclass(frozen=True)
class SourceCheck:
    """The freshness of one source.

    Attributes:
        event_count: Events on the day before the as-of date.
        expected_count: The median for that weekday.
        latest_event_date: The last day with an event before the as-of date.
        missing_day_count: Normally busy days since the last delivery.
        tolerated_day_count: How many of those are allowed.
    """

    source: str
    event_count: int
    expected_count: int
    latest_event_date: date | None
    missing_day_count: int
    tolerated_day_count: int

    @property
    def overdue_day_count(self) -> int:
        """The missing days in excess of the tolerated ones."""
        return max(0, self.missing_day_count - self.tolerated_day_count)

    @property
    def has_low_volume(self) -> bool:
        """Whether the source has delivered, but far fewer events than expected."""
        return not self.missing_day_count and self.event_count < _LOW_VOLUME_RATIO * self.expected_count

    def allow_missing_days(self) -> Self:
        """Return a copy that is not overdue."""
        return replace(self, tolerated_day_count=max(self.tolerated_day_count, self.missing_day_count))

    def format_missing_days(self) -> str:
        """Return the message for a source with missing days."""
        return (
            f"events.{self.source} has delivered no events for "
            f"{format_count(self.missing_day_count, 'normally busy day')}. "
            f"Its latest event is on {self.latest_event_date}."
        )

    def to_row(self, as_of: date, *, was_skipped: bool) -> dict[str, Any]:
        """Convert to a row of `source_checks`."""
        return {
            "as_of": as_of,
            "source": self.source,
            "events": self.event_count,
            "usual": self.expected_count,
            "newest_event": self.latest_event_date,
            "quiet_days": self.missing_day_count,
            "tolerated_days": self.tolerated_day_count,
            "was_skipped": was_skipped,
            "overdue_days": self.overdue_day_count,
        }


class OverdueSourcesError(RunError):
    """Event sources have more missing days than are tolerated.

    Attributes:
        sources: Their names.
    """

    def __init__(self, overdue_checks: Sequence[SourceCheck]) -> None:
        hint = (
            "The current audiences are unchanged. Run again when the files have arrived. If the source really had no "
            "events, pass --skip-gates once, or set its max_quiet_days."
        )
        super().__init__("\n".join([*(check.format_missing_days() for check in overdue_checks), hint]))
        self.sources = tuple(check.source for check in overdue_checks)


class _WeekdayCounts(NamedTuple):
    lower_quartile: int
    median: int


def check_source_freshness(
    sources: Mapping[str, EventSource], summary: DailyEventSummary, stored_checks: _Rows, loads: _Rows
) -> list[SourceCheck]:
    """Check each of `sources` as of `summary.as_of`.

    Args:
        stored_checks: Rows of `source_checks`.
        loads: Rows of `loads`.
    """
    as_of = summary.as_of
    previous_day = as_of - timedelta(1)
    previous_checks = sorted(
        (row for row in stored_checks if row["as_of"] < as_of and not row["was_skipped"]), key=lambda row: row["as_of"]
    )
    checks = []
    for name, source in sources.items():
        daily_counts, other_source_counts = _count_daily_events(summary, name, source.service)
        missing_days = _find_missing_days(daily_counts, as_of, is_latest_load_empty=_is_latest_load_empty(loads, name))
        if missing_days and (
            _has_resumed(daily_counts, missing_days, as_of)
            or _has_moved(daily_counts, other_source_counts, missing_days)
        ):
            missing_days = []
        # A source is not overdue if it has recently lagged by as many days.
        recent_lags = [row["quiet_days"] for row in previous_checks if row["source"] == name][-_RECENT_CHECK_COUNT:]
        weekday_counts = _compute_weekday_counts(daily_counts, previous_day, min([previous_day, *missing_days]))
        checks.append(
            SourceCheck(
                source=name,
                event_count=daily_counts[previous_day],
                expected_count=weekday_counts.median,
                latest_event_date=max((day for day in daily_counts if day < as_of), default=None),
                missing_day_count=len(missing_days),
                tolerated_day_count=max([source.max_quiet_days, *recent_lags]),
            )
        )
    return checks


def _count_daily_events(
    summary: DailyEventSummary, source_name: str, service: str
) -> tuple[Counter[date], Counter[date]]:
    """Return the daily counts of a source, and those of all other sources for the same service and actions."""
    actions = {row.action for row in summary.rows if row.source == source_name}
    daily_counts = Counter[date]()
    other_source_counts = Counter[date]()
    for row in summary.rows:
        if row.service == service and row.action in actions:
            counts = daily_counts if row.source == source_name else other_source_counts
            counts[row.day] += row.event_count
    return daily_counts, other_source_counts


def _compute_weekday_counts(daily_counts: Counter[date], day: date, end_date: date) -> _WeekdayCounts:
    """Return the statistics of the weekday of `day` in the weeks before `end_date`, which is exclusive."""
    first_day = min(daily_counts, default=date.max)
    latest_day = end_date - timedelta((end_date - day).days % 7 or 7)
    sample_days = (latest_day - timedelta(weeks=week) for week in range(_HISTORY_WEEKS))
    counts = sorted(daily_counts[sample_day] for sample_day in sample_days if sample_day >= first_day) or [0]
    return _WeekdayCounts(counts[len(counts) // 4], median_low(counts))


def _find_missing_days(daily_counts: Counter[date], as_of: date, *, is_latest_load_empty: bool) -> list[date]:
    """Return the normally busy days since the last delivery, latest first. A retired source has none."""
    days = [as_of - timedelta(offset) for offset in range(1, _RETIREMENT_DAYS + 1)]
    if last_delivery := next((day for day in days if _has_delivered(daily_counts, day)), None):
        end_date = last_delivery + timedelta(1)
        if missing_days := [day for day in days if day > last_delivery and _is_busy(daily_counts, day, end_date)]:
            return missing_days
    # An export that is not cut at midnight delivered the previous day's first hours one load earlier.
    previous_day = days[0]
    expected_count = _compute_weekday_counts(daily_counts, previous_day, previous_day).median
    is_incomplete = daily_counts[previous_day] < expected_count / 2
    if is_latest_load_empty and is_incomplete and _is_busy(daily_counts, previous_day, previous_day):
        return [previous_day]
    return []


def _has_delivered(daily_counts: Counter[date], day: date) -> bool:
    return daily_counts[day] > _MAX_LATE_EVENT_RATIO * _compute_weekday_counts(daily_counts, day, day).median


def _is_busy(daily_counts: Counter[date], day: date, end_date: date) -> bool:
    return _compute_weekday_counts(daily_counts, day, end_date).lower_quartile >= _MIN_BUSY_DAY_COUNT


def _has_resumed(daily_counts: Counter[date], missing_days: Sequence[date], as_of: date) -> bool:
    """Return whether the source has delivered half a normal day's events on or after `as_of`."""
    expected_count = _compute_weekday_counts(daily_counts, missing_days[0], missing_days[-1]).median
    return sum(count for day, count in daily_counts.items() if day >= as_of) >= expected_count / 2


def _has_moved(daily_counts: Counter[date], other_source_counts: Counter[date], missing_days: Sequence[date]) -> bool:
    """Return whether other sources have gained at least half of the missing events on every missing day."""
    for day in missing_days:
        expected_count = _compute_weekday_counts(daily_counts, day, missing_days[-1]).median
        other_expected_count = _compute_weekday_counts(other_source_counts, day, missing_days[-1]).median
        # Without the first bound, the normal variation of a larger source would count as a move.
        if not other_expected_count <= expected_count <= 2 * (other_source_counts[day] - other_expected_count):
            return False
    return True


def _is_latest_load_empty(loads: _Rows, source_name: str) -> bool:
    row_counts = Counter[int]()
    for load in loads:
        if load["section"] == "events" and load["source"] == source_name:
            row_counts[load["load"]] += load["read"]
    return bool(row_counts) and not row_counts[max(row_counts)]
