"""DataFrame functions: checkpoints, null-safe joins, and driver values as literals."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, cast

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from aln_schemas.tables.filters import RowFilter

MAX_BROADCAST_ROWS = 1_000_000  # assumes narrow rows


def escape_glob(path: str) -> str:
    """Escape `path` for Spark's file readers, which treat a name such as `{old}` as a glob."""
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", path)


def checkpoint_dataframe(rows: DataFrame, *, eager: bool = True) -> DataFrame:
    """Store `rows` on the executors' disks, now or on first use. Unlike caching, this truncates the query plan."""
    return rows.localCheckpoint(eager, storageLevel=StorageLevel.DISK_ONLY)


def semi_join(rows: DataFrame, others: DataFrame, columns: Sequence[str]) -> DataFrame:
    """Select the `rows` that equal a row of `others` in `columns`. Null equals null."""
    return _join_null_safe(rows, others, columns, "left_semi")


def anti_join(rows: DataFrame, others: DataFrame, columns: Sequence[str]) -> DataFrame:
    """Select the `rows` that equal no row of `others` in `columns`. Null equals null."""
    return _join_null_safe(rows, others, columns, "left_anti")


def _join_null_safe(rows: DataFrame, others: DataFrame, columns: Sequence[str], join_type: str) -> DataFrame:
    conditions = [F.col(f"rows.{name}").eqNullSafe(F.col(f"others.{name}")) for name in columns]
    return rows.alias("rows").join(others.alias("others"), on=conditions, how=join_type)


def create_dataframe(spark: SparkSession, rows: Sequence[Mapping[str, Any]], schema: str) -> DataFrame:
    """Create a DataFrame with the DDL `schema` through Arrow; a plain list would start Python workers."""
    fields = cast(StructType, StructType.fromDDL(schema))
    return spark.createDataFrame(pa.Table.from_pylist(list(rows), to_arrow_schema(fields, timezone="UTC")), fields)


def map_values(mapping: Mapping[Any, Any], value_type: str, key: Column) -> Column:
    """Return `mapping[key]`, or null. One JSON literal avoids a JVM call for each entry."""
    if mapping and all(isinstance(index, int) for index in mapping):  # Spark searches a map linearly
        values = [mapping.get(index) for index in range(max(mapping) + 1)]
        return F.get(F.from_json(F.lit(json.dumps(values)), f"array<{value_type}>"), key)
    return F.from_json(F.lit(json.dumps(mapping)), f"map<string,{value_type}>")[key.cast("string")]


def build_filter(row_filter: RowFilter) -> Column:
    """Convert `row_filter` to a boolean column."""
    return F.expr(row_filter.to_sql(format_spark_literal))


def format_spark_literal(value: str | date) -> str:
    """Escape `value` as a literal of Spark SQL."""
    if isinstance(value, date):
        return f"DATE '{value}'"
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
