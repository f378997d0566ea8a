from datetime import date

import pytest

from aln_jobs.pipeline.workflows.backfill import list_backfill_days, validate_backfill_range
from aln_schemas.errors import SettingsError

TODAY = date(2026, 3, 3)


@pytest.mark.parametrize(
    ("start_date", "end_date", "expected_text"),
    [
        (TODAY, date(2026, 3, 2), "--from=2026-03-03"),
        (TODAY, date(2099, 1, 1), "--to=2099-01-01"),
        (date(2000, 1, 1), TODAY, "3,660"),
    ],
)
def test_invalid_range(start_date, end_date, expected_text):
    with pytest.raises(SettingsError, match=expected_text):
        validate_backfill_range(start_date, end_date, TODAY)


@pytest.mark.parametrize(("end_day", "expected_days"), [(1, [1]), (7, [1, 4, 7]), (8, [1, 4, 7, 8])])
def test_days_always_include_end_date(end_day, expected_days):
    assert [day.day for day in list_backfill_days(date(2026, 3, 1), date(2026, 3, end_day), 3)] == expected_days
