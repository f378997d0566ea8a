"""Conversion of the arguments that the API and the CLI accept. It imports nothing heavy."""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from aln_schemas.errors import SettingsError

type DateLike = date | str
type OneOrMany[Value] = Value | Iterable[Value]

_MIN_YEAR = 1971
_MAX_YEAR = 2099


def parse_date(value: DateLike, timezone: str, option: str) -> date:
    """Convert a date, a datetime or the ISO 8601 text of either to a date.

    Args:
        value: If it has a UTC offset, as a scheduler's timestamp does, it means its date in `timezone`.
        timezone: The workspace's time zone.
        option: The option to name in an error.
    """
    try:
        timestamp = datetime.fromisoformat(str(value))
    except ValueError:
        timestamp = None
    if timestamp is None or not _MIN_YEAR <= timestamp.year <= _MAX_YEAR:
        raise SettingsError(
            f"{option}: `{value}` is not a date from {_MIN_YEAR} to {_MAX_YEAR}. Write it as 2026-03-01.", key=option
        )
    return (timestamp.astimezone(ZoneInfo(timezone)) if timestamp.tzinfo else timestamp).date()


def to_tuple(values: OneOrMany[Any]) -> tuple[Any, ...]:
    """Convert one value or an iterable to a tuple. A string is one value, not a sequence of characters."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(values)
    return (values,)
