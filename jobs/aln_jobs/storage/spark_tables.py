"""The lake's tables in Spark, through delta-spark."""

from typing import Any
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from aln_jobs.spark.dataframes import build_filter, checkpoint_dataframe, format_spark_literal
from aln_jobs.storage.tables import TableStore
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.table import Table
from aln_schemas.tables.writes import Append, ReplaceWhere, TableWrite

MAX_DRIVER_VALIDATION_ROWS = 100_000  # up to this size, pandas validates faster than Spark plans the queries
# delta-spark spends about a second of Spark jobs on each version of a table, whatever its size. Up to this size, the
# rows pass through the driver and `deltalake` instead.
MAX_TINY_TABLE_ROWS = 10_000


class SparkTableStore:
    """Use it under the lake's write lock, which also migrates the tables."""

    def __init__(self, spark: SparkSession, tables: TableStore) -> None:
        self.spark = spark
        self._tables = tables
        self._snapshots: dict[tuple[str, int], DataFrame] = {}  # by table id and version

    def read_table(self, table: Table, where: RowFilter | None = None) -> DataFrame:
        """Return the rows of the latest version. Later commits do not change the result."""
        (version_key,) = self._tables.get_table_versions(table)
        if version_key not in self._snapshots:
            if self._is_tiny(table):
                stored_rows = self._tables.open_dataset(table, table.column_names).to_table()
                self._snapshots[version_key] = self.spark.createDataFrame(stored_rows)
            else:
                reader = self.spark.read.format("delta").option("versionAsOf", version_key[1])
                self._snapshots[version_key] = reader.load(self._tables.get_uri(table))
        rows = self._snapshots[version_key].selectExpr(*(f"`{name}`" for name in table.column_names))
        return rows if where is None else rows.where(build_filter(where))

    def commit_writes(self, *writes: TableWrite[DataFrame]) -> None:
        """Validate every write, and then commit each in order. If one is invalid, nothing is committed."""
        for write in [self._validate_write(write) for write in writes]:
            if write is None:
                continue
            if isinstance(write.rows, DataFrame):
                self._commit_write(write)
            else:
                self._tables.commit_unvalidated(write)

    def delete_rows(self, table: Table, keys: DataFrame) -> None:
        """Delete the rows that equal a row of `keys` in its columns, and rewrite only their files.

        A MERGE records only column names in the Delta log, where a DELETE would record the keys.
        """
        view_name = f"keys_{uuid4().hex}"
        keys.createTempView(view_name)
        path = self._tables.get_uri(table).replace("`", "``")
        condition = " AND ".join(f"target.`{name}` <=> source.`{name}`" for name in keys.columns)
        try:
            self.spark.sql(
                f"MERGE INTO delta.`{path}` target USING {view_name} source ON {condition} WHEN MATCHED THEN DELETE"
            )
        finally:
            self.spark.catalog.dropTempView(view_name)
        self._tables.objects.delete_side_files(table.name)

    def _is_tiny(self, table: Table) -> bool:
        file_actions = pa.table(self._tables.open_table(table).get_add_actions(flatten=True))
        row_counts = file_actions["num_records"].to_pylist() if len(file_actions) else []
        return None not in row_counts and sum(row_counts) <= MAX_TINY_TABLE_ROWS

    def _validate_write(self, write: TableWrite[DataFrame]) -> TableWrite[Any] | None:
        """Return the write with materialized, valid rows, as Arrow for a tiny table; None if it changes nothing."""
        columns = (f"CAST(`{column.name}` AS {column.type}) AS `{column.name}`" for column in write.table.columns)
        rows = checkpoint_dataframe(write.rows.selectExpr(*columns), eager=False)
        row_count = rows.count()
        validated_rows = rows.toArrow() if row_count <= MAX_DRIVER_VALIDATION_ROWS else rows
        self._tables.validator.validate_rows(write, validated_rows)
        has_empty_filter = isinstance(write.mode, ReplaceWhere) and write.mode.row_filter.matches_nothing
        mode = Append() if has_empty_filter or self._tables.is_empty(write.table) else write.mode
        if mode == Append() and not row_count:  # a commit would change the version, and so make later stages stale
            return None
        is_tiny = row_count <= MAX_TINY_TABLE_ROWS and self._is_tiny(write.table)
        return TableWrite(write.table, validated_rows if is_tiny else rows, mode)

    def _commit_write(self, write: TableWrite[DataFrame]) -> None:
        table = write.table
        rows = write.rows.sortWithinPartitions(*table.sort_columns) if table.sort_columns else write.rows
        for column in table.columns:
            if column.type == "timestamp" or column.is_personal:
                # These seldom repeat within a row group, so a dictionary costs time and saves no space.
                # Delta passes on the session's Parquet settings, but not the writer's.
                self.spark.conf.set(f"parquet.enable.dictionary#{column.name}", "false")
        writer = rows.write.format("delta").mode("append" if write.mode == Append() else "overwrite")
        if isinstance(write.mode, ReplaceWhere):
            writer = writer.option("replaceWhere", write.mode.row_filter.to_sql(format_spark_literal))
        writer.save(self._tables.get_uri(table))
        self._tables.objects.delete_side_files(table.name)
