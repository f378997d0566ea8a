"""Merges attributes and contacts as slowly changing dimensions (SCD type 2).

A change is valid from the day on which it is loaded. The first load is valid for all earlier days too.

The column `until` is the last as-of date on which a row is valid; null if the row is current.
"""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.ingestion.parsing.batch import SourceBatch
from aln_jobs.ingestion.sources.attributes import (
    compute_attribute_mapping_hashes,
    compute_contact_mapping_hash,
    select_attribute_rows,
    select_contact_rows,
)
from aln_jobs.spark.dataframes import anti_join, build_filter
from aln_schemas.tables import CONTACTS, ITEMS
from aln_schemas.tables.attributes import MIN_VALID_FROM
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.table import Table
from aln_schemas.tables.writes import Append, ReplaceWhere, TableWrite

_CONTACT_KEY = ["source", "user_id"]


def build_source_filter(batches: Sequence[SourceBatch]) -> RowFilter:
    """Return the filter for the stored rows that come from the sources of `batches`."""
    return RowFilter({"source": [batch.load_plan.name for batch in batches]})


def merge_attributes(
    table: Table, batches: Sequence[SourceBatch], stored_rows: DataFrame | None, today: date
) -> TableWrite[DataFrame]:
    """Return the write that merges `batches` into `table`.

    Args:
        table: `ITEMS`, `USERS` or `CONTACTS`.
        stored_rows: The table's rows that match `build_source_filter(batches)`, or None if the table is empty.
    """
    select_rows = select_contact_rows if table is CONTACTS else select_attribute_rows
    loaded_rows = reduce(DataFrame.unionByName, map(select_rows, batches))
    if stored_rows is None:
        validity = {"day": F.lit(MIN_VALID_FROM), "until": F.lit(None).cast("date")}
        return TableWrite(table, loaded_rows.withColumns(validity), Append())

    # Rows that were read with another mapping are not earlier versions of the loaded rows, so they are deleted.
    stored_rows = stored_rows.where(F.col("mapping").isin(_list_mapping_hashes(table, batches)))
    id_column = "item_id" if table is ITEMS else "user_id"
    # An event log reports only some values each time. The values that it omits stay valid.
    if preset_sources := [batch.load_plan.name for batch in batches if batch.load_plan.is_from_preset]:
        is_from_preset = build_filter(RowFilter({"source": preset_sources}))
        current_rows = stored_rows.where("until IS NULL").where(is_from_preset).select(loaded_rows.columns)
        if table is CONTACTS:
            loaded_rows = _fill_omitted_contacts(loaded_rows, current_rows)
        else:
            loaded_rows = _fill_omitted_attributes(loaded_rows, current_rows, id_column)
    merged_rows = merge_scd2(stored_rows, loaded_rows, id_column, today)
    return TableWrite(table, merged_rows, ReplaceWhere(build_source_filter(batches)))


def merge_scd2(stored_rows: DataFrame, loaded_rows: DataFrame, id_column: str, today: date) -> DataFrame:
    """Close the stored rows that `loaded_rows` replace, and add the new ones. An id that was not loaded is unchanged.

    Args:
        stored_rows: The columns of `loaded_rows`, and `day` and `until`.
        loaded_rows: `source`, `mapping`, `id_column` and the value columns.
    """
    columns = loaded_rows.columns
    yesterday = F.lit(today - timedelta(1))
    current_rows = stored_rows.where(F.col("until").isNull())
    known_mappings = stored_rows.select("source", "mapping").distinct().withColumn("is_known", F.lit(True))
    added_rows = (
        anti_join(loaded_rows, current_rows, columns)
        .join(F.broadcast(known_mappings), on=["source", "mapping"], how="left")
        .withColumn("day", F.when(F.col("is_known"), yesterday).otherwise(F.lit(MIN_VALID_FROM)))
        .withColumn("until", F.lit(None).cast("date"))
    )
    reloaded_rows = current_rows.join(loaded_rows, on=["source", id_column], how="left_semi")
    replaced_rows = anti_join(reloaded_rows, loaded_rows, columns)
    return (
        stored_rows.where(F.col("until").isNotNull())
        .unionByName(replaced_rows.withColumn("until", yesterday))
        .unionByName(anti_join(current_rows, replaced_rows, columns))
        .unionByName(added_rows.select(stored_rows.columns))
    )


def _list_mapping_hashes(table: Table, batches: Sequence[SourceBatch]) -> list[str]:
    sources = [batch.load_plan.source for batch in batches]
    if table is CONTACTS:
        return [compute_contact_mapping_hash(source) for source in sources]
    return [mapping_hash for source in sources for mapping_hash in compute_attribute_mapping_hashes(source).values()]


def _fill_omitted_attributes(loaded_rows: DataFrame, current_rows: DataFrame, id_column: str) -> DataFrame:
    key = ["source", id_column, "name"]
    rows_with_value = loaded_rows.where("value IS NOT NULL")
    omitted_rows = anti_join(current_rows, rows_with_value, key)
    rows_without_value = anti_join(loaded_rows.where("value IS NULL"), omitted_rows, key)
    return rows_with_value.unionByName(omitted_rows).unionByName(rows_without_value)


def _fill_omitted_contacts(loaded_rows: DataFrame, current_rows: DataFrame) -> DataFrame:
    joined_rows = loaded_rows.alias("loaded").join(current_rows.alias("stored"), on=_CONTACT_KEY, how="left")
    value_columns = (name for name in loaded_rows.columns if name not in _CONTACT_KEY)
    return joined_rows.select(
        *_CONTACT_KEY, *(F.coalesce(f"loaded.{name}", f"stored.{name}").alias(name) for name in value_columns)
    )
