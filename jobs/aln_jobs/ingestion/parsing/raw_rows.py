"""Scans raw files into Spark rows of unparsed cells."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, DataType, DoubleType, LongType, StringType, StructType

from aln_jobs.ingestion.files.columns import KeyPath
from aln_jobs.ingestion.files.discovery import RawFile
from aln_jobs.ingestion.files.layout import ColumnSelection, CsvLayout, JsonLayout, Layout, TypedLayout, find_layout
from aln_jobs.ingestion.files.text import MAX_LINE_LENGTH, read_blocks
from aln_jobs.ingestion.parsing.nested import build_string_schema, explode_paths, list_leaf_paths
from aln_jobs.spark.dataframes import escape_glob
from aln_jobs.storage.objects import ObjectStore

FILE_INDEX_COLUMN = "_file"  # a source's `sql` refers to it by this name
STAGING_PREFIX = "staging"
_CORRUPT_RECORD_COLUMN = "_corrupt_record"
_MAX_INSPECTED_EXTRA_CELLS = 8


@dataclass(frozen=True)
class Cell:
    """An unparsed column, with its Spark type."""

    value: Column
    data_type: DataType
    trimmed_text: Column | None = None  # set if the trimmed string has been projected already


@dataclass(frozen=True)
class RawRows:
    """The rows of files that share a layout. Every Column is an expression over `dataframe`.

    Attributes:
        cells: The selected columns, by configured name.
        raw: The row as text, for the quarantine.
        needs_strict_parse: Spark accepted the row, but it may result from an unclosed quote.
        expects_decimal_point: False for CSV with a separator other than a comma, where a decimal comma is as likely.
    """

    dataframe: DataFrame
    cells: dict[str, Cell]
    raw: Column
    is_malformed: Column
    needs_strict_parse: Column
    expects_decimal_point: bool = True

    @property
    def file_index(self) -> Column:
        """The index of the row's file in the list that was scanned."""
        return F.col(FILE_INDEX_COLUMN)

    def get_cell(self, column: str | None) -> Cell:
        """Return the cell of `column`, or a null cell for an option that is not configured."""
        return self.cells[column] if column else Cell(F.lit(None).cast("double"), DoubleType())


def scan_files(
    spark: SparkSession,
    files: Sequence[RawFile],
    selection: ColumnSelection,
    staging_store: ObjectStore,
    inferred_formats: MutableMapping[str, Any],
) -> Iterator[RawRows]:
    """Yield the rows of `files`, in one group per layout.

    The files are staged under `STAGING_PREFIX` in `staging_store`, which the executors can read.
    Newly seen JSON keys are added to `inferred_formats`.
    """
    # CSV layouts compare equal regardless of their preambles, so each file's layout is retained too.
    groups: dict[Layout, dict[int, Layout]] = defaultdict(dict)
    for file_index, file in enumerate(files):
        layout = find_layout(file, selection)
        groups[layout][file_index] = layout
    for layout, file_layouts in groups.items():
        if isinstance(layout, TypedLayout) and layout.table_uri:
            table = spark.read.format("delta").load(layout.table_uri)
            yield build_typed_rows(table.withColumn(FILE_INDEX_COLUMN, F.lit(min(file_layouts))), layout)
            continue
        uri = _stage_files({file_index: files[file_index] for file_index in file_layouts}, staging_store)
        if isinstance(layout, CsvLayout):
            preamble_rows = {
                row for member in file_layouts.values() if isinstance(member, CsvLayout) for row in member.preamble
            }
            yield _scan_csv(spark, uri, layout, preamble_rows)
        elif isinstance(layout, JsonLayout):
            yield _scan_json(spark, uri, layout, inferred_formats)
        else:
            yield build_typed_rows(_add_file_index(spark.read.parquet(uri)), layout)


def build_typed_rows(rows: DataFrame, layout: TypedLayout) -> RawRows:
    """Select the cells of `layout` from rows that have a schema and `FILE_INDEX_COLUMN`."""
    dataframe, cells = _select_cells(rows, dict(layout.paths))
    for (column, cell), arrow_type in zip(list(cells.items()), layout.arrow_types, strict=True):
        if arrow_type.startswith("timestamp") and cell.data_type == LongType():  # Spark reads nanoseconds as long
            time = F.timestamp_micros(F.call_function("div", cell.value, F.lit(1000)))
            time = time if "tz=" in arrow_type else F.to_utc_timestamp(time, F.current_timezone())
            cells[column] = Cell(time, dataframe.select(time).schema[0].dataType)
    texts = (
        cell.value.cast("string") for cell in cells.values() if isinstance(cell.data_type, StringType | BinaryType)
    )
    has_invalid_utf8 = ~F.is_valid_utf8(F.concat_ws(" ", *texts))  # Spark does not validate the bytes of a string
    return RawRows(
        dataframe, cells, raw=_format_json(cells), is_malformed=has_invalid_utf8, needs_strict_parse=F.lit(False)
    )


def _stage_files(files_by_index: Mapping[int, RawFile], staging_store: ObjectStore) -> str:
    """Stage the files in a new directory, and return its URI escaped for Spark.

    Each is named by its index, because Spark skips a name that starts with `_` and expands `[1]` as a glob.
    """
    prefix = f"{STAGING_PREFIX}/{uuid4().hex}"
    directory = staging_store.local_root / prefix
    directory.mkdir(parents=True)
    for file_index, file in files_by_index.items():
        staged_path = _stage_file(file, directory / str(file_index))
        staging_store.upload_file(f"{prefix}/{staged_path.name}")
    return escape_glob(staging_store.get_uri(prefix))


def _stage_file(file: RawFile, path_stem: Path) -> Path:
    """Create a symbolic link to `file`, or a UTF-8 copy if it has another encoding, and return its path."""
    if file.format != "parquet" and file.encoding != "utf-8":
        copy_path = path_stem.with_suffix(".data")
        with copy_path.open("w", encoding="utf-8", newline="") as output:
            output.writelines(read_blocks(file))
        return copy_path
    if file.format != "parquet":
        deque(read_blocks(file), maxlen=0)  # validates the encoding and the line lengths
    link_path = path_stem.with_suffix(".gz" if file.is_gzip else ".data")
    link_path.symlink_to(file.path)
    return link_path


def _add_file_index(rows: DataFrame) -> DataFrame:
    return rows.withColumn(FILE_INDEX_COLUMN, F.substring_index(F.col("_metadata.file_name"), ".", 1).cast("int"))


def _scan_csv(spark: SparkSession, uri: str, layout: CsvLayout, preamble_rows: set[tuple[str, ...]]) -> RawRows:
    names = [f"c{index}" for index in range(layout.column_count)]
    dialect: dict[str, Any] = {"sep": layout.separator, "escape": '"'}
    trim_options: dict[str, Any] = {"ignoreLeadingWhiteSpace": True, "ignoreTrailingWhiteSpace": True}
    reader = spark.read.schema(_format_string_ddl([*names, _CORRUPT_RECORD_COLUMN]))
    rows = reader.option("maxCharsPerColumn", MAX_LINE_LENGTH).csv(
        uri, header=True, multiLine=True, lineSep=layout.line_terminator, **dialect, **trim_options
    )
    content = F.concat_ws("", *names)
    is_data = (content != "") & ~content.isin(sorted({"".join(row[: layout.column_count]) for row in preamble_rows}))
    # Missing or extra empty cells at the end of a row are harmless. Extra non-empty cells make it malformed.
    extra_names = [f"extra{index}" for index in range(_MAX_INSPECTED_EXTRA_CELLS)]
    wide_row = F.from_csv(_CORRUPT_RECORD_COLUMN, _format_string_ddl(names + extra_names), dialect | trim_options)
    has_extra_content = F.concat_ws("", *(wide_row[name] for name in extra_names)) != ""
    return RawRows(
        _add_file_index(rows).where(is_data),
        {column: Cell(F.col(names[index]), StringType()) for column, index in layout.column_indices},
        raw=F.coalesce(_CORRUPT_RECORD_COLUMN, F.to_csv(F.struct(*names), dialect)),
        is_malformed=F.when(F.col(_CORRUPT_RECORD_COLUMN).isNull(), False).otherwise(has_extra_content),
        needs_strict_parse=content.contains(layout.line_terminator),
        expects_decimal_point=layout.separator == ",",
    )


def _scan_json(
    spark: SparkSession, uri: str, layout: JsonLayout, inferred_formats: MutableMapping[str, Any]
) -> RawRows:
    """Read every leaf as a string, which preserves `007` and long ids."""
    paths = dict(layout.paths)
    if not paths:
        # Keys of earlier loads are retained, so that the source's `sql` can use a key that these files lack.
        inferred_schema = spark.read.json(uri, primitivesAsString=True).drop(_CORRUPT_RECORD_COLUMN).schema
        previous_paths = map(tuple, inferred_formats.get("keys", ()))
        inferred_formats["keys"] = sorted({*list_leaf_paths(inferred_schema), *previous_paths})
        paths = {path[0]: path[:1] for path in inferred_formats["keys"]}
    schema = build_string_schema(paths.values() if layout.paths else inferred_formats["keys"])
    assert isinstance(schema, StructType)
    rows = spark.read.schema(schema.add(_CORRUPT_RECORD_COLUMN, StringType())).json(uri)
    dataframe, cells = _select_cells(_add_file_index(rows), paths)
    return RawRows(
        dataframe,
        cells,
        raw=F.coalesce(_CORRUPT_RECORD_COLUMN, _format_json(cells)),
        is_malformed=F.col(_CORRUPT_RECORD_COLUMN).isNotNull(),
        needs_strict_parse=F.lit(False),
    )


def _select_cells(rows: DataFrame, paths: dict[str, KeyPath]) -> tuple[DataFrame, dict[str, Cell]]:
    exploded_rows, values = explode_paths(rows, paths.values())
    data_types = (field.dataType for field in exploded_rows.select(values).schema)
    return exploded_rows, dict(zip(paths, map(Cell, values, data_types), strict=True))


def _format_string_ddl(names: Sequence[str]) -> str:
    return ", ".join(f"{name} string" for name in names)


def _format_json(cells: dict[str, Cell]) -> Column:
    return F.to_json(F.struct(*(cell.value.alias(column) for column, cell in cells.items())))
