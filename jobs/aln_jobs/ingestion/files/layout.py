"""Detects the layout of a raw file: its dialect or schema, and the position of each selected column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from aln_jobs.ingestion.files.columns import (
    KeyPath,
    build_type_tree,
    find_column_name,
    find_column_path,
    get_leaf,
    list_leaf_columns,
    split_column_path,
)
from aln_jobs.ingestion.files.discovery import RawFile
from aln_jobs.ingestion.files.errors import MissingColumnError, RawFileError
from aln_jobs.ingestion.files.text import (
    Row,
    detect_line_terminator,
    find_csv_header,
    read_json_records,
    read_leading_rows,
)

_JSON_SAMPLE_LINE_COUNT = 200


class ColumnSelection(NamedTuple):
    """The columns to read. An empty selection reads all columns."""

    required: Sequence[str] = ()
    optional: Sequence[str] = ()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.required, *self.optional]))


@dataclass(frozen=True)
class CsvLayout:
    """The layout of a CSV file."""

    separator: str
    line_terminator: str
    column_count: int
    column_indices: tuple[tuple[str, int], ...]  # of the selected columns that the file has
    preamble: tuple[tuple[str, ...], ...] = field(compare=False)  # any title rows, then the header


@dataclass(frozen=True)
class JsonLayout:
    """The layout of a JSON Lines file."""

    paths: tuple[tuple[str, KeyPath], ...]


@dataclass(frozen=True)
class TypedLayout:
    """The layout of data with a schema: a Parquet file, a Delta table or a query result."""

    paths: tuple[tuple[str, KeyPath], ...]
    arrow_types: tuple[str, ...]  # one per path
    table_uri: str | None = None  # set for a Delta table, so that it shares its layout with no other input


type Layout = CsvLayout | JsonLayout | TypedLayout


def find_layout(file: RawFile, selection: ColumnSelection) -> Layout:
    """Return the layout of `file`. Files with equal layouts can be read in one scan."""
    if file.format == "csv":
        return _find_csv_layout(file, selection)
    if file.format == "json":
        return _find_json_layout(file, selection)
    table_uri = str(file.location) if file.format == "delta" else None
    return build_typed_layout(file.name, read_schema(file), selection, table_uri)


def read_schema(file: RawFile) -> pa.Schema:
    """Read the schema of a Parquet file or a Delta table."""
    if file.format == "delta":
        return pa.schema(DeltaTable(file.location).schema().to_arrow())
    try:
        return pq.read_schema(file.path)
    except (pa.ArrowException, OSError):
        raise RawFileError(file.name, "is not a complete Parquet file. If it is still being copied, rerun.") from None


def build_typed_layout(
    container: str, schema: pa.Schema, selection: ColumnSelection, table_uri: str | None = None
) -> TypedLayout:
    """Resolve `selection` against `schema`. `container` names the data in error messages."""
    tree = build_type_tree(schema)
    paths: dict[str, KeyPath] = {} if selection.columns else {name: (name,) for name in tree}
    for column in selection.columns:
        if (path := find_column_path(column, tree)) and not isinstance(get_leaf(tree, path), dict):
            paths[column] = path
        elif column in selection.required:
            raise MissingColumnError(container, column, list_leaf_columns(tree))
    return TypedLayout(tuple(paths.items()), tuple(str(get_leaf(tree, path)) for path in paths.values()), table_uri)


def infer_header(file: RawFile) -> tuple[str, list[Row]]:
    """Return the separator of a CSV file, and its rows up to and including the header.

    The header is the first row with at least the modal number of non-empty cells.
    """
    separator, rows = next(iter(read_leading_rows(file).items()))
    cell_counts = [sum(map(bool, row)) for row in rows]
    if not any(cell_counts):
        return separator, []
    [(modal_count, _)] = Counter(filter(None, cell_counts)).most_common(1)
    header_index = next(index for index, cell_count in enumerate(cell_counts) if cell_count >= modal_count)
    return separator, rows[: header_index + 1]


def validate_json_keys(files: Sequence[RawFile], columns: Sequence[str]) -> None:
    """Raise if one of `columns` occurs in no record of the JSON Lines `files`."""
    missing_columns = list(columns)
    available_columns: list[str] = []
    for record in (record for file in files for record in read_json_records(file, None)):
        missing_columns = [column for column in missing_columns if not find_column_path(column, record)]
        if not missing_columns:
            return
        available_columns = available_columns or list_leaf_columns(record)
    if not available_columns:
        raise RawFileError(files[0].name, "is not JSON Lines: it requires one JSON object per line.")
    raise MissingColumnError(files[0].name, missing_columns[0], available_columns)


def _find_header(file: RawFile, columns: Sequence[str]) -> tuple[str, list[Row]]:
    """Return the separator, and the rows up to and including the first that contains all `columns`."""

    def find_header_index(rows: list[Row]) -> int | None:
        indices = (index for index, row in enumerate(rows) if all(find_column_name(name, row) for name in columns))
        return next(indices, None)

    def count_matches(row: Row) -> int:
        return sum(bool(find_column_name(column, row)) for column in columns)

    rows_by_separator = read_leading_rows(file)
    if header := find_csv_header(rows_by_separator, find_header_index):
        separator, header_index = header
        return separator, rows_by_separator[separator][: header_index + 1]
    closest_row = max((row for rows in rows_by_separator.values() for row in rows), key=count_matches, default=[])
    missing_column = next(column for column in columns if not find_column_name(column, closest_row))
    # A row that matches no column may be personal data, so the message omits it.
    raise MissingColumnError(file.name, missing_column, closest_row if count_matches(closest_row) else [])


def _find_csv_layout(file: RawFile, selection: ColumnSelection) -> CsvLayout:
    separator, preamble = _find_header(file, selection.required) if selection.required else infer_header(file)
    header = preamble[-1] if preamble else [""]
    header_names = {column: find_column_name(column, header) for column in selection.columns or filter(None, header)}
    column_indices = tuple((column, header.index(name)) for column, name in header_names.items() if name)
    return CsvLayout(separator, detect_line_terminator(file), len(header), column_indices, tuple(map(tuple, preamble)))


def _find_json_layout(file: RawFile, selection: ColumnSelection) -> JsonLayout:
    # One record of each shape is sufficient, and much faster to search.
    records_by_shape = {
        tuple(list_leaf_columns(record)): record for record in read_json_records(file, _JSON_SAMPLE_LINE_COUNT)
    }

    def resolve_path(column: str) -> KeyPath:
        # JSON writers omit empty fields, so a key that the sample lacks keeps its configured spelling.
        paths = (find_column_path(column, record) for record in records_by_shape.values())
        return next(filter(None, paths), split_column_path(column))

    return JsonLayout(tuple((column, resolve_path(column)) for column in selection.columns))
