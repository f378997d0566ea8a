"""Parses cells as ids, attribute values, timestamps and numbers. An unparsable cell becomes null."""

from dataclasses import replace
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import (
    ArrayType,
    DateType,
    FractionalType,
    NumericType,
    StringType,
    TimestampNTZType,
    TimestampType,
)

from aln_jobs.ingestion.parsing.raw_rows import Cell, RawRows
from aln_schemas.tables.events import MAX_AMOUNT

_WHITESPACE = " \t\r\n\u00a0\u3000"
_NULL_MARKERS = ["na", "n/a", "nan", "null", "none", "\\n", "-"]
_TIME_FORMATS = ("[ H:mm[:ss[.SSSSSSSSS]][XXX]]", " h:mm[:ss][ ]a")
_MONTH_NAME_FORMATS = ("d MMM yyyy", "d MMM yy", "MMM d yyyy")
_SECONDS_PER_DAY = 86_400

# The magnitude of a numeric timestamp determines its encoding.
_SPREADSHEET_UNIX_EPOCH = 25_569  # the serial day number of 1970-01-01
_SPREADSHEET_DAY_RANGE = (32_874, 54_789)  # 1990 to 2050
_MAX_COMPACT_DATE = 1e8  # yyyyMMdd
_COMPACT_DATETIME_RANGE = (1.9e13, 2.2e13)  # yyyyMMddHHmmss
_MAX_EPOCH_SECONDS = 1e11
_MAX_EPOCH_MILLISECONDS = 1e14
_MAX_EPOCH_MICROSECONDS = 1e17


class ParseCandidates(NamedTuple):
    """A cell's value if it is independent of a `FormatOption`, and otherwise its value under each of the choices."""

    unambiguous: Column
    first: Column
    second: Column

    def to_columns(self, prefix: str, data_type: str) -> dict[str, Column]:
        """Return the candidates cast to `data_type`, each named `<prefix>_<field>`."""
        return {f"{prefix}_{field}": value.cast(data_type) for field, value in self._asdict().items()}


def count_parses(first: Column, second: Column, may_be_ambiguous: Column) -> Column:
    """Aggregate two candidates into an array with the fields of `ParseCounts`."""
    is_first_only = first.isNotNull() & second.isNull()
    is_second_only = first.isNull() & second.isNotNull()
    is_ambiguous = (first != second) & may_be_ambiguous
    return F.array(*map(F.count_if, (is_first_only, is_second_only, is_ambiguous)))


def trim_cells(rows: RawRows) -> RawRows:
    """Project each string cell's trimmed text once. Spark would otherwise trim it in every branch that reads it."""
    trimmed_names = {
        column: f"_aln_text{index}"
        for index, (column, cell) in enumerate(rows.cells.items())
        if cell.data_type == StringType()
    }
    dataframe = rows.dataframe.withColumns(
        {name: _trim_text(rows.cells[column]) for column, name in trimmed_names.items()}
    )
    cells = {column: replace(rows.cells[column], trimmed_text=F.col(name)) for column, name in trimmed_names.items()}
    return replace(rows, dataframe=dataframe, cells=rows.cells | cells)


def parse_id(cell: Cell) -> Column:
    """Return the trimmed text, without the `.0` of an integer that was stored as a float."""
    text = _trim_text(cell)
    if isinstance(cell.data_type, FractionalType):
        integer = cell.value.try_cast("decimal(38,0)")
        return F.when(integer == cell.value, integer.cast("string")).when(~F.isnan(cell.value), text)
    return F.when(text.endswith(".0"), F.regexp_replace(text, r"^(-?\d+)\.0$", "$1")).otherwise(text)


def parse_attribute_value(cell: Cell) -> Column:
    """Parse one attribute value. As in SQL, the empty string is a value that a rule can match, and null is not."""
    return F.coalesce(
        F.translate(parse_id(cell), "\u00a0", " "), F.when(_trim_text(cell).isNull() & cell.value.isNotNull(), "")
    )


def parse_attribute_values(cell: Cell) -> Column:
    """Parse an array, a JSON array in a string, or a scalar into an array of attribute values."""
    if isinstance(cell.data_type, ArrayType):
        element_type = cell.data_type.elementType
        return F.transform(cell.value, lambda value: parse_attribute_value(Cell(value, element_type)))
    text = parse_attribute_value(cell)
    json_array = F.when(text.startswith("["), F.from_json(text, "array<string>"))
    json_values = F.transform(json_array, lambda value: parse_attribute_value(Cell(value, StringType())))
    return F.coalesce(json_values, F.array(text))


def parse_timestamp(cell: Cell) -> ParseCandidates:
    """Parse a timestamp, day first and month first. A value without a time zone is in the session's time zone."""
    if isinstance(cell.data_type, TimestampType | TimestampNTZType | DateType):
        return _wrap_unambiguous(cell.value.cast("timestamp"))
    if isinstance(cell.data_type, NumericType):
        return _wrap_unambiguous(_parse_numeric_timestamp(cell.value.try_cast("decimal(25,6)")))
    text = _trim_text(cell)
    # Unguarded, Spark's cast would also read `10:00:00` as today and `202603` as a year.
    is_iso = text.like("____-__-__%")
    year_first_text = F.regexp_replace(text, r"^(\d+).(\d+).", "$1-$2-")
    month_name_text = F.regexp_replace(text, r"(?<=[A-Za-z]{3})[a-z]*\.?[ -]|(?<=^\d{1,2})-|,? ", " ")
    unambiguous = (
        F.when(is_iso, F.coalesce(text.try_cast("timestamp"), _parse_with_formats(text, "y-M-d")))
        .when(text.rlike(r"^\d+(\.\d+)?$"), _parse_numeric_timestamp(text.try_cast("decimal(25,6)")))
        .when(text.rlike(r"^\d{4}[-/.]"), _parse_with_formats(year_first_text, "y-M-d"))
        .when(text.rlike(r"^\d\d?\.\d\d?\."), _parse_with_formats(text, "d.M.yyyy", "d.M.yy"))
        .when(text.rlike(r"^(\d\d?[ -])?[A-Za-z]{3}"), _parse_with_formats(month_name_text, *_MONTH_NAME_FORMATS))
    )
    depends_on_order = ~is_iso & text.rlike(r"^\d\d?[/-]\d\d?[/-]")
    slash_text = F.regexp_replace(text, r"^(\d+).(\d+).", "$1/$2/")
    day_first = F.when(depends_on_order, _parse_with_formats(slash_text, "d/M/yyyy", "d/M/yy"))
    month_first = F.when(depends_on_order, _parse_with_formats(slash_text, "M/d/yyyy", "M/d/yy"))
    return ParseCandidates(unambiguous, day_first, month_first)


def is_plausible_time(time: Column) -> Column:
    """Match the years 1971 to 2099. Other timestamps are placeholders, such as zero, or misparsed numbers."""
    return F.coalesce((time >= F.expr("timestamp '1971'")) & (time < F.expr("timestamp '2100'")), F.lit(False))


def has_number(cell: Cell) -> Column:
    """Match a cell that is neither blank nor a null marker such as `N/A`, whether or not it parses."""
    if isinstance(cell.data_type, NumericType):
        return cell.value.isNotNull() & ~F.isnan(cell.value)
    return F.coalesce(~F.lower(_trim_text(cell)).isin(_NULL_MARKERS), F.lit(False))


def parse_number(cell: Cell) -> ParseCandidates:
    """Parse a number, with a decimal point and with a decimal comma."""
    if isinstance(cell.data_type, NumericType):
        return _wrap_unambiguous(_mask_out_of_range(cell.value.cast("double")))
    ascii_text = F.translate(cell.value, "\u2212０１２３４５６７８９．，", "-0123456789.,")
    stripped_text = F.regexp_replace(ascii_text, r"[\p{Sc}\h'\u2019]", "")  # currency symbols, spaces and apostrophes
    signed_text = F.regexp_replace(stripped_text, r"^\((.*)\)$|^(.*)-$", "-$1$2")

    def parse_with_separators(decimal: str, grouping: str) -> Column:
        pattern = (
            rf"^[-+]?(\d*|[1-9]\d{{0,2}}([{grouping}]\d{{2,3}})*[{grouping}]\d{{3}})([{decimal}]\d*)?([eE][-+]?\d+)?$"
        )
        return F.when(signed_text.rlike(pattern), F.translate(signed_text, decimal + grouping, ".").try_cast("double"))

    # Fast path: a value that casts directly and cannot end in a thousands group skips the regular expressions.
    cast_value = cell.value.try_cast("double")
    ends_in_digit = F.substring(cell.value, -1, 1).between("0", "9")  # Java would parse `4d` as 4
    is_simple = ends_in_digit & ~cell.value.like("%.___") & cast_value.isNotNull()
    has_point = cell.value.contains(".")
    return ParseCandidates(
        _mask_out_of_range(F.when(is_simple & ~has_point, cast_value)),
        _mask_out_of_range(F.when(~is_simple, parse_with_separators(".", ",")).when(has_point, cast_value)),
        _mask_out_of_range(F.when(~is_simple, parse_with_separators(",", "."))),
    )


def _wrap_unambiguous(value: Column) -> ParseCandidates:
    return ParseCandidates(value, F.lit(None), F.lit(None))


def _trim_text(cell: Cell) -> Column:
    """Return the cell as a trimmed string, or null if it is blank."""
    if cell.trimmed_text is not None:
        return cell.trimmed_text
    text = cell.value.cast("string")
    # Fast path: `btrim` is slow, and few values need it.
    is_trimmed = text.between("!", "~") & F.substring(text, -1, 1).between("!", "~")
    return F.when(is_trimmed, text).otherwise(F.nullif(F.btrim(text, F.lit(_WHITESPACE)), F.lit("")))


def _mask_out_of_range(number: Column) -> Column:
    return F.when(F.abs(number) <= MAX_AMOUNT, number)


def _parse_with_formats(text: Column, *date_formats: str) -> Column:
    formats = (date_format + time_format for date_format in date_formats for time_format in _TIME_FORMATS)
    return F.coalesce(*(F.try_to_timestamp(text, F.lit(pattern)) for pattern in formats))


def _parse_numeric_timestamp(number: Column) -> Column:
    """Parse 20260301, 20260301090000, a spreadsheet serial day, or Unix time in seconds to nanoseconds."""
    digits = number.try_cast("long").cast("string")
    spreadsheet_seconds = F.round((number - _SPREADSHEET_UNIX_EPOCH) * _SECONDS_PER_DAY).try_cast("long")
    spreadsheet_time = F.to_utc_timestamp(F.timestamp_seconds(spreadsheet_seconds), F.current_timezone())
    microseconds = (
        F.when(number < _MAX_EPOCH_SECONDS, number * 1_000_000)
        .when(number < _MAX_EPOCH_MILLISECONDS, number * 1000)
        .when(number < _MAX_EPOCH_MICROSECONDS, number)
        .otherwise(number / 1000)
    )
    return (
        F.when(number.between(*_SPREADSHEET_DAY_RANGE), spreadsheet_time)
        .when(number < _MAX_COMPACT_DATE, F.try_to_timestamp(digits, F.lit("yyyyMMdd")))
        .when(number.between(*_COMPACT_DATETIME_RANGE), F.try_to_timestamp(digits, F.lit("yyyyMMddHHmmss")))
        .otherwise(F.timestamp_micros(microseconds.try_cast("long")))
    )
