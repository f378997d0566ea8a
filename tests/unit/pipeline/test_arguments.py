from datetime import UTC, date, datetime

import pytest

from aln_jobs.pipeline.arguments import parse_date, to_tuple
from aln_schemas.errors import SettingsError


@pytest.mark.parametrize(
    "value",
    [date(2026, 3, 2), "2026-03-02", "2026-03-02T23:00", "2026-03-01T16:00Z", datetime(2026, 3, 1, 16, tzinfo=UTC)],
)
def test_parse_date_uses_workspace_timezone(value):
    assert parse_date(value, "Asia/Tokyo", "--as-of") == date(2026, 3, 2)


@pytest.mark.parametrize("value", ["yesterday", "02/03/2026", "0026-03-02", date.max])
def test_parse_date_rejects_invalid_value(value):
    with pytest.raises(SettingsError, match=str(value)) as raised:
        parse_date(value, "UTC", "--to")
    assert raised.value.key == "--to"


@pytest.mark.parametrize(
    ("values", "expected"), [("tea", ("tea",)), (["a", "b"], ("a", "b")), (0.05, (0.05,)), ((), ())]
)
def test_to_tuple(values, expected):
    assert to_tuple(values) == expected
