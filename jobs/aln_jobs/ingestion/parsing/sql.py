"""Applies a source's `sql`, or its preset's, to its raw rows."""

import re
from dataclasses import replace

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from aln_jobs.ingestion.files.layout import ColumnSelection, build_typed_layout
from aln_jobs.ingestion.parsing.raw_rows import FILE_INDEX_COLUMN, RawRows, build_typed_rows
from aln_schemas.config.sources import Source
from aln_schemas.errors import SettingsError
from aln_schemas.presets import PRESETS, find_input_columns

_FIRST_SELECT_PATTERN = re.compile(r"\A((?:\s|--.*\n)*select(?:\s+distinct)?)\b", re.IGNORECASE)
_MALFORMED_ROW_COLUMN = "_aln_malformed"


class SourceSqlError(SettingsError):
    """A source's `sql` is invalid."""

    def __init__(self, source_key: str, problem: str) -> None:
        super().__init__(f"aln.yaml: {source_key}.sql: {problem}", file="aln.yaml", key=f"{source_key}.sql")
        self.source_key = source_key


def select_input_columns(source: Source) -> ColumnSelection:
    """Return the columns to read from the files of `source`."""
    if source.preset and source.sql:
        return ColumnSelection(PRESETS[source.preset].required_columns, find_input_columns(source.sql))
    return ColumnSelection() if source.sql else ColumnSelection(source.columns)


def apply_source_sql(rows: RawRows, source: Source, source_key: str) -> RawRows:
    """Run `source.sql`, if any, on the well-formed rows, and append the malformed rows so that they are counted."""
    if not source.sql:
        return rows
    columns = {name: cell.value for name, cell in rows.cells.items()}
    if source.preset:
        columns = {name: columns.get(name, F.lit(None)).cast("string") for name in find_input_columns(source.sql)}
    valid_rows = rows.dataframe.where(~rows.is_malformed)
    input_rows = valid_rows.select(FILE_INDEX_COLUMN, *(value.alias(name) for name, value in columns.items()))
    input_rows.createOrReplaceTempView("raw")
    result = _run_query(input_rows.sparkSession, source.sql, source_key)
    layout = build_typed_layout(
        f"The result of {source_key}.sql",
        to_arrow_schema(result.schema, timezone="UTC"),
        ColumnSelection(source.columns),
    )
    malformed_rows = rows.dataframe.where(rows.is_malformed).select(
        FILE_INDEX_COLUMN, rows.raw.alias(_MALFORMED_ROW_COLUMN)
    )
    output_rows = build_typed_rows(result.unionByName(malformed_rows, allowMissingColumns=True), layout)
    malformed_text = F.col(_MALFORMED_ROW_COLUMN)
    return replace(
        output_rows,
        raw=F.coalesce(malformed_text, output_rows.raw),
        is_malformed=malformed_text.isNotNull(),
        expects_decimal_point=rows.expects_decimal_point,
    )


def _run_query(spark: SparkSession, sql: str, source_key: str) -> DataFrame:
    """Run `sql`, adding `FILE_INDEX_COLUMN` to its first select list if the result lacks it."""

    def run_subquery(query: str) -> DataFrame:
        # A subquery cannot write. The result stays bound to the current `raw` view, even after that is replaced.
        return spark.sql(f"select * from ({query.strip().rstrip(';')}\n)")

    try:
        result = run_subquery(sql)
    except AnalysisException as error:
        cause = re.sub(r"^\[.*?\] | SQLSTATE.*", "", str(error).strip().splitlines()[0])
        raise SourceSqlError(source_key, f"{cause}\nIt must be one select, from `raw`.") from None
    try:
        if FILE_INDEX_COLUMN not in result.columns:
            result = run_subquery(_FIRST_SELECT_PATTERN.sub(rf"\1 {FILE_INDEX_COLUMN}, ", sql))
        result.select(FILE_INDEX_COLUMN)
    except AnalysisException:
        raise SourceSqlError(
            source_key,
            f"each row must keep the column `{FILE_INDEX_COLUMN}` of `raw`, which identifies its input file. "
            "Add it to every select and `group by`.",
        ) from None
    return result
