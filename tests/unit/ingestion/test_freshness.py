from datetime import date, timedelta

import pytest

from aln_jobs.ingestion.daily_summary import DailyEventCount, DailyEventSummary
from aln_jobs.ingestion.freshness import check_source_freshness
from aln_schemas.config.sources import EventSource
from aln_schemas.tables import SOURCE_CHECKS

SUNDAY = date(2026, 3, 1)
SOURCE = EventSource.model_validate(
    {"service": "shop", "path": "raw", "user": "u", "item": "i", "time": "t", "action": "buy"}
)


def check_sources(sources, min_age=1, stored_checks=()):
    """Each source is a function from a day's age (1 is the Saturday) to its event count."""
    rows = [
        DailyEventCount(name, "shop", "buy", SUNDAY - timedelta(age), count_events(age), digest=1)
        for name, count_events in sources.items()
        for age in range(min_age, 90)
        if count_events(age)
    ]
    summary = DailyEventSummary(rows, SUNDAY, history_start_date=date.min)
    return check_source_freshness(dict.fromkeys(sources, SOURCE), summary, stored_checks, loads=[])


def count_except_saturdays(age):
    return 0 if age % 7 == 1 else 500


@pytest.mark.parametrize(
    "sources",
    [
        {"closed": count_except_saturdays},
        {"holiday": lambda age: 30 if age == 1 else 500},
        {"sparse": lambda age: 3 if age > 5 else 0},
        {"new": lambda age: 500 if 2 < age < 6 else 0},
        {"retired": lambda age: 500 if age > 40 else 0, "other": lambda age: 9},
        {"moved": lambda age: 500 if age > 3 else 0, "new": lambda age: 500 if age <= 3 else 0},
    ],
    ids=lambda sources: next(iter(sources)),
)
def test_expected_gap_is_not_missing(sources):
    assert {check.source: check.missing_day_count for check in check_sources(sources)} == dict.fromkeys(sources, 0)


def test_resumed_source_has_no_missing_days():
    (check,) = check_sources({"orders": lambda age: 0 if age == 1 else 500}, min_age=-3)

    assert check.missing_day_count == 0


@pytest.mark.parametrize(
    ("count_orders", "expected_day_count"),
    [
        pytest.param(lambda age: 500 if age > 1 else 0, 1, id="previous_day"),
        pytest.param(lambda age: 500 if age > 1 else 2, 1, id="only_late_events"),
        pytest.param(lambda age: count_except_saturdays(age) if age > 2 else 0, 1, id="before_closed_day"),
        pytest.param(lambda age: 500 if age > 20 else 0, 20, id="three_weeks"),
    ],
)
def test_busy_source_without_delivery_is_overdue(count_orders, expected_day_count):
    checks = check_sources({"orders": count_orders, "clicks": lambda age: 9600 if age < 21 else 9000})

    assert [check.overdue_day_count for check in checks] == [expected_day_count, 0]


@pytest.mark.parametrize(("was_skipped", "expected_day_count"), [(False, 0), (True, 2)])
def test_previous_lag_is_tolerated_unless_skipped(was_skipped, expected_day_count):
    stored_check = {"as_of": SUNDAY - timedelta(1), "source": "slow", "quiet_days": 2, "was_skipped": was_skipped}

    (check,) = check_sources({"slow": lambda age: 500}, min_age=3, stored_checks=[stored_check])

    assert check.overdue_day_count == expected_day_count


def test_low_volume_check_converts_to_table_row():
    (check,) = check_sources({"holiday": lambda age: 30 if age == 1 else 500})
    row = check.to_row(SUNDAY, was_skipped=False)

    assert check.has_low_volume
    assert row.keys() == set(SOURCE_CHECKS.column_names)
    assert (row["events"], row["usual"], row["newest_event"]) == (30, 500, date(2026, 2, 28))
