"""The definition of "valid as of a date" for tables with validity periods: `triples`, `items`, `users`, `contacts`.

The column `until` is the last as-of date on which a row is valid; null if the row is current.
"""

from datetime import date


def build_validity_predicate(as_of: date) -> str:
    """Return the SQL predicate `day < as_of <= until`, in which a null `until` is unbounded.

    Both Spark and DuckDB accept it.
    """
    literal = f"DATE '{as_of.isoformat()}'"
    return f"(day < {literal} AND (until IS NULL OR until >= {literal}))"
