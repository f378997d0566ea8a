"""Writes CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    import pyarrow as pa

# A sign before a single word, as in `-x7_a`, `+4479` or `@ann`, cannot call a function, and real ids have that form.
_FORMULA_PATTERN = re.compile(r"\s*(=|[-+@](?![\w.@-]*\Z))|[\t\r]")
_ROW_BATCH_SIZE = 1 << 16


def write_csv(table: "pa.Table", file: TextIO) -> int:
    """Write `table` with a header, and return the number of cells that were escaped.

    Text that a spreadsheet would evaluate as a formula is escaped with a leading `'`.
    """
    escaped_count = 0

    def escape_formula(cell: object) -> object:
        nonlocal escaped_count
        if isinstance(cell, str) and _FORMULA_PATTERN.match(cell):
            escaped_count += 1
            return f"'{cell}"
        return cell

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(escape_formula, table.column_names))
    writer.writerows(map(escape_formula, row) for row in iterate_rows(table))
    return escaped_count


def iterate_rows(table: "pa.Table") -> Iterator[tuple[object, ...]]:
    """Yield the rows of `table` as tuples, converting one batch at a time."""
    for batch in table.to_batches(max_chunksize=_ROW_BATCH_SIZE):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
