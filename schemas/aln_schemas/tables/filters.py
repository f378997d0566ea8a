"""Row predicates that both Spark and `deltalake` can evaluate."""

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date
from typing import Self

type Conjunction = Mapping[str, Collection[str | date | None]]
type LiteralFormatter = Callable[[str | date], str]


class RowFilter:
    """Matches the rows that satisfy any conjunction: a mapping from each column to its allowed values.

    A filter may be recorded in the Delta log, so it must never contain a user's identifier.
    """

    def __init__(self, *conjunctions: Conjunction) -> None:
        self.conjunctions = conjunctions

    @classmethod
    def from_days(cls, days: Iterable[date]) -> Self:
        """Match `days` in a table that is partitioned by month."""
        days = set(days)
        return cls({"month": {day.replace(day=1) for day in days}, "day": days})

    @property
    def matches_nothing(self) -> bool:
        return not any(all(conjunction.values()) for conjunction in self.conjunctions)

    def __or__(self, other: "RowFilter") -> "RowFilter":
        return RowFilter(*self.conjunctions, *other.conjunctions)

    def to_sql(self, format_literal: LiteralFormatter) -> str:
        """Return the predicate as SQL. Spark and `deltalake` escape literals differently."""
        terms = (
            " AND ".join(_format_membership(*item, format_literal) for item in conjunction.items()) or "true"
            for conjunction in self.conjunctions
        )
        return " OR ".join(f"({term})" for term in terms) or "false"


def _format_membership(column: str, values: Collection[str | date | None], format_literal: LiteralFormatter) -> str:
    terms = []
    if literals := sorted({format_literal(value) for value in values if value is not None}):
        terms.append(f"{column} IN ({', '.join(literals)})")
    if None in values:
        terms.append(f"{column} IS NULL")
    return f"({' OR '.join(terms) or 'false'})"
