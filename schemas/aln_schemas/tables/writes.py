"""A pending write to a table. Transforms return these, and the pipeline commits them."""

from dataclasses import dataclass, field

from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.table import Table


@dataclass(frozen=True)
class Append:
    """Keep every stored row."""


@dataclass(frozen=True)
class Overwrite:
    """Replace every stored row."""


@dataclass(frozen=True)
class ReplaceWhere:
    """Replace the stored rows that match `row_filter`. Every new row must match it too."""

    row_filter: RowFilter


type WriteMode = Append | Overwrite | ReplaceWhere


@dataclass(frozen=True)
class TableWrite[Rows]:
    """New rows for a table. Validation compares their number with the two row counts."""

    table: Table
    rows: Rows
    mode: WriteMode = field(default_factory=Overwrite)
    expected_row_count: int | None = None  # from an independent computation, where there is one
    min_row_count: int = 0
