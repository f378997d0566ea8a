"""Merges opt-outs and opt-ins into `consents`, where they stay even after they are deleted from their files.

The column `keys` of a parsed row is an array of the user's identifiers: the id and all e-mail addresses.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.ingestion.parsing.batch import SourceBatch
from aln_jobs.spark.dataframes import build_filter
from aln_schemas.tables import CONSENTS
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import ReplaceWhere, TableWrite

_KEY_COLUMNS = ["section", "source", "key"]


def build_source_filter(batches: Sequence[SourceBatch]) -> RowFilter:
    """Match the rows of `consents` from the sources of `batches`."""
    return RowFilter(*({"section": [batch.load_plan.section], "source": [batch.load_plan.name]} for batch in batches))


def merge_consents(
    stored_consents: DataFrame, batches: Sequence[SourceBatch], loaded_at: datetime
) -> TableWrite[DataFrame]:
    """Return the write that merges `batches` into `consents`.

    Args:
        stored_consents: The rows of `consents` that match `build_source_filter(batches)`.
        batches: Parsed consent files, whose accepted rows have `source`, `keys` and a nullable `time`.
        loaded_at: The time from which a new row without a `time` counts.
    """
    parsed_rows = (batch.accepted_rows.withColumn("section", F.lit(batch.load_plan.section)) for batch in batches)
    incoming_consents = (
        reduce(DataFrame.unionByName, parsed_rows)
        .select("section", "source", F.explode("keys").alias("key"), "time")
        .groupBy(_KEY_COLUMNS)
        .agg(F.max("time").alias("incoming_time"), F.count_if(F.col("time").isNull()).alias("incoming_undated"))
    )
    load_time = F.lit(loaded_at)
    incoming_time = F.col("incoming_time")
    # A future time is capped at the load time: a mistyped year must not override every later consent.
    dated_time = F.when(
        incoming_time.isNotNull() & ~incoming_time.eqNullSafe(F.col("given")), F.least(incoming_time, load_time)
    )
    # An additional row without a time is a new opt-out, which an earlier opt-in does not revoke.
    undated_time = F.when(F.col("incoming_undated") > F.coalesce("undated", F.lit(0)), load_time)

    # Opt-ins that were loaded with an outdated mapping are discarded; opt-outs never are.
    remapped_sources = [batch.load_plan.name for batch in batches if batch.load_plan.remapped_files]
    is_remapped_opt_in = build_filter(RowFilter({"section": ["opt_ins"], "source": remapped_sources}))
    merged_consents = (
        stored_consents.where(~is_remapped_opt_in)
        .join(incoming_consents, on=_KEY_COLUMNS, how="full")
        .withColumns(
            {
                "time": F.greatest("time", dated_time, undated_time),
                "given": F.coalesce(incoming_time, "given"),
                "undated": F.coalesce("incoming_undated", F.lit(0)),
            }
        )
    )
    return TableWrite(CONSENTS, merged_consents, ReplaceWhere(build_source_filter(batches)))
