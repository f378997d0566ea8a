"""Reads a manually exported list of user ids or e-mail addresses, as CSV or xlsx."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from aln_jobs.ingestion.files.columns import find_column_name, normalize_column_name
from aln_jobs.ingestion.files.discovery import RawFile
from aln_jobs.ingestion.files.errors import LimitExceededError, MissingColumnError, RawFileError
from aln_jobs.ingestion.files.text import (
    MAX_HEADER_ROWS,
    Row,
    find_csv_header,
    read_blocks,
    read_csv_rows,
    read_leading_rows,
)
from aln_jobs.ingestion.files.user_list_layout import (
    EMAIL_OR_HASH_PATTERN,
    KeyHeaders,
    find_first_key,
    find_header_index,
    find_key_columns,
)
from aln_jobs.ingestion.files.workbook import open_sheets
from aln_schemas.config.campaign import ListFile
from aln_schemas.config.workspace import WorkspaceConfig

MAX_LIST_ROWS = 5_000_000
MAX_LIST_BYTES = 500 * 2**20
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_UNSUPPORTED_SUFFIXES = (".xls", ".ods", ".numbers", ".parquet")
_TOTAL_ROW_LABELS = ("total", "totals", "grandtotal", "sum")


@dataclass(frozen=True)
class UserList:
    """The unparsed cells of a list file.

    Attributes:
        identifiers: The user id or e-mail address of each row that has one.
        values: The weight of each identifier, or an empty list if no value column is configured.
        decimal: The configured decimal mark of `values`.
        may_have_decimal_commas: Whether the file's format makes a decimal comma plausible.
    """

    file: str
    identifiers: list[str]
    values: list[str]
    decimal: str | None
    may_have_decimal_commas: bool

    @property
    def has_emails(self) -> bool:
        """Whether more than half of the identifiers are e-mail addresses or their hashes."""
        return sum(bool(EMAIL_OR_HASH_PATTERN.fullmatch(key)) for key in self.identifiers) > len(self.identifiers) / 2

    def to_fingerprint_input(self) -> dict[str, Any]:
        """Return the input of a campaign's stored hashes. The dictionary keys are part of the lake format."""
        return {
            "file": self.file,
            "keys": self.identifiers,
            "values": self.values,
            "decimal": self.decimal,
            "may_have_decimal_commas": self.may_have_decimal_commas,
        }


@dataclass(frozen=True)
class _Sheet:
    """A sheet of a workbook, or a CSV file as split by one separator."""

    leading_rows: list[Row]
    read_rows: Callable[[], Iterator[Row]]
    may_have_decimal_commas: bool = False


def read_user_list(
    root: Path, list_config: ListFile, config: WorkspaceConfig, *, include_all_keys: bool = False
) -> UserList:
    """Read the keys and values of a list file.

    Args:
        root: The workspace directory.
        list_config: The path and options of the list.
        config: Supplies the column names of the sources, which are recognized as headers.
        include_all_keys: Take both the id and the e-mail address of a row, so that either can match. By default
            the address is taken only if the id is blank.
    """
    path = root / Path(list_config.file).expanduser()
    if not path.is_file():
        raise RawFileError(list_config.file, "does not exist or is not a file.")
    if path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise RawFileError(list_config.file, "has an unsupported format. Save it as CSV or xlsx.")
    if path.stat().st_size > MAX_LIST_BYTES:
        raise LimitExceededError(list_config.file, MAX_LIST_BYTES >> 20, "MB per list")
    file = RawFile(list_config.file, path, "csv", version="", encoding=list_config.encoding)
    key_headers = KeyHeaders.from_config(config)
    if path.suffix.lower() not in _WORKBOOK_SUFFIXES:
        return _parse_sheet(_open_csv(file, list_config, key_headers), list_config, key_headers, include_all_keys)
    with open_sheets(file, MAX_LIST_BYTES) as row_readers:
        sheets = {
            name: _Sheet(list(islice(read_rows(), MAX_HEADER_ROWS)), read_rows)
            for name, read_rows in row_readers.items()
        }
        return _parse_sheet(_select_sheet(sheets, list_config, key_headers), list_config, key_headers, include_all_keys)


def _open_csv(file: RawFile, list_config: ListFile, key_headers: KeyHeaders) -> _Sheet:
    if sum(block.count("\n") for block in read_blocks(file)) > MAX_LIST_ROWS + MAX_HEADER_ROWS:
        raise LimitExceededError(file.name, MAX_LIST_ROWS, "rows per list")
    rows_by_separator = read_leading_rows(file)
    header = find_csv_header(rows_by_separator, lambda rows: find_header_index(rows, list_config, key_headers))
    separator = header[0] if header else next(iter(rows_by_separator))
    return _Sheet(
        rows_by_separator[separator], partial(read_csv_rows, file, separator), may_have_decimal_commas=separator != ","
    )


def _select_sheet(sheets: dict[str, _Sheet], list_config: ListFile, key_headers: KeyHeaders) -> _Sheet:
    if list_config.sheet:
        name = find_column_name(list_config.sheet, sheets)
        candidates = [] if name is None else [sheets[name]]
    else:
        nonempty_sheets = [sheet for sheet in sheets.values() if any(map(any, sheet.leading_rows))]
        sheets_with_header = [
            sheet
            for sheet in nonempty_sheets
            if find_header_index(sheet.leading_rows, list_config, key_headers) is not None
        ]
        candidates = sheets_with_header or nonempty_sheets or list(sheets.values())[:1]
    if len(candidates) != 1:
        raise RawFileError(list_config.file, f"has the sheets {', '.join(sheets)}. Set `sheet` to the one with users.")
    return candidates[0]


def _parse_sheet(sheet: _Sheet, list_config: ListFile, key_headers: KeyHeaders, include_all_keys: bool) -> UserList:
    header_index = find_header_index(sheet.leading_rows, list_config, key_headers)
    value_column = None
    rows: Iterable[Row]
    if header_index is None:
        first_row_index, key_column = find_first_key(sheet.leading_rows, list_config)
        key_columns = [key_column]
        rows = islice(sheet.read_rows(), first_row_index, None)
    else:
        header = sheet.leading_rows[header_index]
        key_columns = find_key_columns(header, list_config, key_headers)
        rows = islice(sheet.read_rows(), header_index + 1, None)
        if list_config.value:
            if not (value_name := find_column_name(list_config.value, header)):
                raise MissingColumnError(list_config.file, list_config.value, header)
            value_column = header.index(value_name)
            rows = _validate_row_widths(rows, len(header), list_config.file)

    max_keys_per_row = 2 if include_all_keys else 1
    entries = list(islice(_iterate_entries(rows, key_columns, value_column, max_keys_per_row), MAX_LIST_ROWS + 1))
    if entries and normalize_column_name(entries[-1][0]) in _TOTAL_ROW_LABELS:
        entries.pop()
    if len(entries) > MAX_LIST_ROWS:
        raise LimitExceededError(list_config.file, MAX_LIST_ROWS, "rows per list")
    return UserList(
        file=list_config.file,
        identifiers=[key for key, _ in entries],
        values=[value for _, value in entries] if list_config.value else [],
        decimal=list_config.decimal,
        may_have_decimal_commas=sheet.may_have_decimal_commas,
    )


def _iterate_entries(
    rows: Iterable[Row], key_columns: list[int], value_column: int | None, max_keys_per_row: int
) -> Iterator[tuple[str, str]]:
    """Yield (key, value) for the non-blank keys of each row."""
    for row in rows:
        identifiers = [key for index in key_columns if (key := _get_cell(row, index))]
        for key in identifiers[:max_keys_per_row]:
            yield key, "" if value_column is None else _get_cell(row, value_column)


def _get_cell(row: Row, index: int) -> str:
    return row[index].strip() if index < len(row) else ""


def _validate_row_widths(rows: Iterable[Row], column_count: int, file_name: str) -> Iterator[Row]:
    """Reject extra cells: an unquoted number with a comma is split in two, and would be read truncated."""
    for row in rows:
        if any(row[column_count:]):
            raise RawFileError(file_name, "has a row with more cells than its header. Quote numbers that have commas.")
        yield row
