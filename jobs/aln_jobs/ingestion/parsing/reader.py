"""Reads a source in two steps: parse each cell under every candidate format, then select one format per file."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from aln_jobs.ingestion.files.discovery import RawFile
from aln_jobs.ingestion.files.layout import ColumnSelection, CsvLayout, find_layout, validate_json_keys
from aln_jobs.ingestion.files.text import read_csv_rows
from aln_jobs.ingestion.load_plan import SourceLoadPlan
from aln_jobs.ingestion.parsing.erasure_filter import ErasureFilter
from aln_jobs.ingestion.parsing.formats import DATE_ORDER, DECIMAL_MARK, FormatOption, ParseCounts
from aln_jobs.ingestion.parsing.raw_rows import RawRows, scan_files
from aln_jobs.ingestion.parsing.sql import apply_source_sql, select_input_columns
from aln_jobs.ingestion.parsing.values import count_parses, trim_cells
from aln_jobs.spark.dataframes import checkpoint_dataframe
from aln_jobs.storage.objects import ObjectStore


@dataclass(frozen=True)
class SourceReader:
    """Reads raw files into typed rows.

    Attributes:
        staging_store: Where files are staged for the executors. The caller deletes `STAGING_PREFIX` afterwards.
        max_row_count: The number of rows to read per layout, for a sample.
    """

    spark: SparkSession
    staging_store: ObjectStore
    erasure_filter: ErasureFilter = field(default_factory=ErasureFilter)
    max_row_count: int | None = None

    def parse_source(
        self,
        load_plan: SourceLoadPlan[Any],
        build_columns: Callable[[RawRows], dict[str, Column]],
        *,
        time_columns: Sequence[str] = (),
        number_columns: Sequence[str] = (),
        may_be_invalid: Column | None = None,
    ) -> DataFrame:
        """Parse the files of `load_plan` in one Spark scan.

        Args:
            load_plan: The source and its files.
            build_columns: Returns the output columns, by name, for the rows of one layout.
            time_columns: Columns that `build_columns` returns as `ParseCandidates`, to resolve by date order.
            number_columns: Likewise, to resolve by decimal mark.
            may_be_invalid: A predicate on the output columns. If set, `raw` is null where it does not hold.

        Returns:
            The output columns, the resolved columns, `file` (the file name), `is_malformed` and `raw`.
        """
        selection = select_input_columns(load_plan.source)
        # Opt-outs are validated on every load: after a key is renamed, they would otherwise match no user.
        is_required = load_plan.section == "opt_outs" and not load_plan.is_from_preset
        if (is_required or not load_plan.has_loaded_with_mapping) and all(
            file.format == "json" for file in load_plan.files
        ):
            validate_json_keys(load_plan.files, selection.required)

        def parse_candidates(rows: RawRows) -> DataFrame:
            if self.max_row_count:
                rows = replace(rows, dataframe=rows.dataframe.limit(self.max_row_count))
            rows = apply_source_sql(rows, load_plan.source, load_plan.key)
            if load_plan.is_from_preset:  # the event source already counts the malformed rows
                rows = replace(rows, dataframe=rows.dataframe.where(~rows.is_malformed))
            rows = trim_cells(rows)
            columns = {
                "file": rows.file_index,
                "expects_decimal_point": F.lit(rows.expects_decimal_point),
                "raw": rows.raw,
                "is_malformed": rows.is_malformed,
                "needs_strict_parse": rows.needs_strict_parse,
                **build_columns(rows),
            }
            parsed_rows = rows.dataframe.select(*(value.alias(name) for name, value in columns.items()))
            if may_be_invalid is None:
                return parsed_rows
            return parsed_rows.withColumn("raw", F.when(may_be_invalid, F.col("raw")))

        try:
            groups = scan_files(self.spark, load_plan.files, selection, self.staging_store, load_plan.inferred_formats)
            candidates = checkpoint_dataframe(reduce(DataFrame.unionByName, map(parse_candidates, groups)))
        except (Py4JError, PySparkException):
            # Spark's error names only the staged link. A strict parse names the original file.
            _validate_csv_quoting(load_plan.files, selection)
            raise
        return _resolve_formats(candidates, load_plan, selection, time_columns, number_columns)


def _resolve_formats(
    rows: DataFrame,
    load_plan: SourceLoadPlan[Any],
    selection: ColumnSelection,
    time_columns: Sequence[str],
    number_columns: Sequence[str],
) -> DataFrame:
    """Add each time and number column in its file's format, and replace the index in `file` by the name."""
    files = load_plan.files
    may_be_ambiguous = dict.fromkeys(time_columns, F.lit(True))
    may_be_ambiguous |= dict.fromkeys(number_columns, ~F.col("expects_decimal_point"))
    parse_counts = (
        count_parses(F.col(f"{name}_first"), F.col(f"{name}_second"), condition).alias(name)
        for name, condition in may_be_ambiguous.items()
    )
    file_statistics = (
        rows.groupBy("file").agg(F.bool_or("needs_strict_parse").alias("needs_strict_parse"), *parse_counts).collect()
    )
    flagged_files = [files[statistics.file] for statistics in file_statistics if statistics.needs_strict_parse]
    _validate_csv_quoting(files if load_plan.source.sql else flagged_files, selection)

    # A number that parses under only the other decimal mark is still unambiguous. Such a date stays null, because it
    # contradicts the order inferred for the file's other dates.
    numbers = {
        name: F.coalesce(value, f"{name}_first", f"{name}_second")
        for name, value in _resolve_option(DECIMAL_MARK, number_columns, load_plan, file_statistics).items()
    }
    times = _resolve_option(DATE_ORDER, time_columns, load_plan, file_statistics)
    file_name = F.split(F.lit("\0".join(file.name for file in files)), "\0")[F.col("file")]
    return rows.withColumn("file", file_name).withColumns(times | numbers)


def _resolve_option(
    option: FormatOption, columns: Sequence[str], load_plan: SourceLoadPlan[Any], file_statistics: Sequence[Row]
) -> dict[str, Column]:
    """Return, for each of `columns`, the candidate that matches the file's choice of `option`."""
    if not columns:
        return {}
    counts_by_file = {
        load_plan.files[statistics.file].name: ParseCounts(
            *map(sum, zip(*(statistics[name] for name in columns), strict=True))
        )
        for statistics in file_statistics
    }
    second_choice_files = option.select_second_choice_files(
        counts_by_file, getattr(load_plan.source, option.name), load_plan.key, load_plan.inferred_formats
    )
    uses_second = F.col("file").isin(sorted(second_choice_files))
    return {
        name: F.coalesce(
            f"{name}_unambiguous", F.when(uses_second, F.col(f"{name}_second")).otherwise(F.col(f"{name}_first"))
        )
        for name in columns
    }


def _validate_csv_quoting(files: Iterable[RawFile], selection: ColumnSelection) -> None:
    """Parse the CSV files strictly, because Spark merges the rows after an unclosed quote into one cell."""
    for file in files:
        if file.format == "csv" and isinstance(layout := find_layout(file, selection), CsvLayout):
            deque(read_csv_rows(file, layout.separator), maxlen=0)
