"""Reads CSV and JSON Lines files on the driver, and enforces their size limits."""

import csv
import gzip
import io
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any, TextIO

from aln_jobs.ingestion.files.discovery import RawFile
from aln_jobs.ingestion.files.errors import LimitExceededError, RawFileError

SEPARATORS = ",;\t|"
MAX_HEADER_ROWS = 100  # the header must be among this many leading rows
MAX_LINE_LENGTH = 8_000_000  # characters
MAX_COLUMN_COUNT = 10_000
MAX_NESTING_DEPTH = 50
_BLOCK_LENGTH = 1 << 20  # characters

type Row = list[str]

csv.field_size_limit(MAX_LINE_LENGTH)


@contextmanager
def open_text(file: RawFile) -> Iterator[TextIO]:
    """Open a plain or gzip file as text, and translate decoding and I/O errors to `RawFileError`."""
    encoding = "utf-8-sig" if file.encoding == "utf-8" else file.encoding
    try:
        with (gzip.open if file.is_gzip else open)(file.path, "rt", encoding=encoding, newline="") as stream:
            yield stream
    except UnicodeError:
        raise RawFileError(
            file.name,
            f"is not {file.encoding.upper()} text. Save it as UTF-8, or set `encoding` next to its path, "
            "for example to cp1252, cp932 or utf-16.",
        ) from None
    except (OSError, EOFError) as error:
        raise RawFileError(file.name, f"cannot be read: {error}") from None


def read_blocks(file: RawFile) -> Iterator[str]:
    """Yield the text in blocks of whole lines, validating the encoding and the line length.

    Spark validates neither: it replaces undecodable bytes, and buffers a line of any length.
    """
    with open_text(file) as stream:
        while block := stream.read(_BLOCK_LENGTH):
            partial_line_length = len(block) - 1 - max(block.rfind("\n"), block.rfind("\r"))
            yield block + _read_line(stream, file, partial_line_length)


def detect_line_terminator(file: RawFile) -> str:
    """Return CR if the first line ends with a bare CR, else LF."""
    return "\r" if next(_read_lines(file), "").endswith("\r") else "\n"


def read_csv_rows(file: RawFile, separator: str) -> Iterator[Row]:
    """Yield every row, and raise at an unclosed quote."""
    reader = csv.reader(_read_lines(file), delimiter=separator, skipinitialspace=separator != "\t", strict=True)
    line_number = 1
    try:
        for row in reader:
            yield _validate_column_count(row, file)
            line_number = reader.line_num + 1
    except csv.Error:
        raise RawFileError(file.name, f"has an unclosed quote in the row at line {line_number}.") from None


def read_leading_rows(file: RawFile) -> dict[str, list[Row]]:
    """Return the first `MAX_HEADER_ROWS` rows as split by each separator, the most probable separator first."""
    first_block = next(read_blocks(file), "")
    rows_by_separator = {}
    for separator in SEPARATORS:
        stream = io.StringIO(first_block, newline="")
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=separator != "\t")
        try:
            rows_by_separator[separator] = [
                [cell.strip() for cell in _validate_column_count(row, file)] for row in islice(reader, MAX_HEADER_ROWS)
            ]
        except csv.Error:  # a wrong separator can produce an unterminated cell
            rows_by_separator[separator] = []
    return dict(sorted(rows_by_separator.items(), key=lambda item: _measure_regularity(item[1]), reverse=True))


def find_csv_header(
    rows_by_separator: Mapping[str, list[Row]], find_header_index: Callable[[list[Row]], int | None]
) -> tuple[str, int] | None:
    """Return the separator that yields the widest header, and the row index of that header.

    Ties follow the order of `SEPARATORS`, so under a single-column header `a|b` is one value.

    Args:
        rows_by_separator: The result of `read_leading_rows`.
        find_header_index: Returns the index of the header among one separator's rows, or None.
    """
    headers = [
        (separator, index)
        for separator in SEPARATORS
        if (index := find_header_index(rows_by_separator[separator])) is not None
    ]
    return max(headers, key=lambda header: len(rows_by_separator[header[0]][header[1]]), default=None)


def read_json_records(file: RawFile, max_line_count: int | None) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects among the first `max_line_count` lines, skipping any other line."""
    for line in islice(_read_lines(file), max_line_count):
        try:
            record = json.loads(line)
            _validate_depth(record, MAX_NESTING_DEPTH)
        except ValueError:
            continue
        except RecursionError:
            raise LimitExceededError(file.name, MAX_NESTING_DEPTH, "nesting levels") from None
        if isinstance(record, dict):
            yield record


def _read_line(stream: TextIO, file: RawFile, consumed_length: int = 0) -> str:
    line = stream.readline(MAX_LINE_LENGTH + len("\r\n"))
    if consumed_length + len(line.rstrip("\r\n")) > MAX_LINE_LENGTH:
        hint = "JSON Lines requires one object per line." if file.format == "json" else ""
        raise LimitExceededError(file.name, MAX_LINE_LENGTH, "characters per line", hint)
    return line


def _read_lines(file: RawFile) -> Iterator[str]:
    with open_text(file) as stream:
        while line := _read_line(stream, file):
            yield line


def _measure_regularity(rows: list[Row]) -> tuple[int, int]:
    """Return the frequency of the most frequent row width above 1, and that width."""
    widths = [len(row) for row in rows if len(row) > 1]
    return max(((widths.count(width), width) for width in widths), default=(0, 0))


def _validate_column_count(row: Row, file: RawFile) -> Row:
    if len(row) > MAX_COLUMN_COUNT:
        raise LimitExceededError(file.name, MAX_COLUMN_COUNT, "columns per row")
    return row


def _validate_depth(value: Any, remaining_depth: int) -> None:
    if isinstance(value, dict | list):
        if not remaining_depth:
            raise RecursionError
        for child in value.values() if isinstance(value, dict) else value:
            _validate_depth(child, remaining_depth - 1)
