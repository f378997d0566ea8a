"""Reads the sheets of an xlsx file as rows of strings."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any
from zipfile import BadZipFile, ZipFile

from aln_jobs.ingestion.files.discovery import RawFile
from aln_jobs.ingestion.files.errors import LimitExceededError, RawFileError
from aln_jobs.ingestion.files.text import Row


@contextmanager
def open_sheets(file: RawFile, max_bytes: int) -> Iterator[dict[str, Callable[[], Iterator[Row]]]]:
    """Yield a row reader for each visible sheet, by sheet name. A formula cell yields its cached value.

    Args:
        file: The workbook.
        max_bytes: The limit on its uncompressed size.
    """
    import openpyxl

    try:
        with ZipFile(file.path) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise LimitExceededError(file.name, max_bytes >> 20, "MB uncompressed", "Save it as CSV.")
        with (
            warnings.catch_warnings(action="ignore"),  # openpyxl warns about unsupported styles and extensions
            closing(openpyxl.load_workbook(file.path, read_only=True, data_only=True)) as workbook,
        ):
            yield {
                sheet.title: partial(_read_rows, sheet)
                for sheet in workbook.worksheets
                if sheet.sheet_state == "visible"
            }
    except (BadZipFile, KeyError, OSError, SyntaxError):  # XML parse errors are SyntaxErrors
        raise RawFileError(file.name, "cannot be read as xlsx. Save it again, without a password.") from None


def _read_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some writers record dimensions that are too small
    return ([_format_cell(cell) for cell in row] for row in sheet.iter_rows())


def _format_cell(cell: Any) -> str:
    value = cell.value
    if isinstance(value, int | float) and value == int(value):
        zero_padding = re.fullmatch("0+", cell.number_format or "")  # the format 000 displays 7 as 007
        return str(int(value)).zfill(len(zero_padding[0]) if zero_padding else 0)
    if isinstance(value, float):
        return f"{value:.10f}"  # with 10 decimals, the point cannot be parsed as a thousands separator
    return "" if value is None else str(value).strip()
