"""Reads raw files into batches, and commits the batches' writes together with `quarantine` and `loads`."""

import logging
from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame

from aln_jobs.ingestion.load_plan import SourceLoadPlan
from aln_jobs.ingestion.merge.events import EventMerge
from aln_jobs.ingestion.merge.load_records import (
    build_load_rows,
    build_quarantine_write,
    check_quarantine_limits,
    count_quarantined_rows,
)
from aln_jobs.ingestion.parsing.batch import SourceBatch
from aln_jobs.ingestion.parsing.erasure_filter import ErasureFilter
from aln_jobs.ingestion.parsing.raw_rows import STAGING_PREFIX
from aln_jobs.ingestion.parsing.reader import SourceReader
from aln_jobs.ingestion.sources.sections import SECTION_PARSERS
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.spark.dataframes import checkpoint_dataframe
from aln_schemas.tables import ERASED, LOADS, QUARANTINE
from aln_schemas.tables.loads import OUTCOMES
from aln_schemas.tables.writes import Append, TableWrite
from aln_schemas.text import format_count

logger = logging.getLogger(__name__)


def load_erasure_filter(context: PipelineContext) -> ErasureFilter:
    """Return the filter that recognizes the users in `erased`."""
    if context.tables.is_empty(ERASED):
        return ErasureFilter()
    hashes = checkpoint_dataframe(context.open_spark_tables().read_table(ERASED).select("hash"))
    return ErasureFilter(hashes, context.state.get_entry("salt")["salt"], context.config.local_id_services)


def read_batches(context: PipelineContext, load_plans: Sequence[SourceLoadPlan[Any]]) -> list[SourceBatch]:
    """Parse the files of each plan.

    Raises:
        QuarantineLimitError: If a source has too many invalid rows. Only `quarantine` is committed then.
    """
    for load_plan in load_plans:
        if load_plan.remapped_files:
            logger.info("  %s: its settings have changed, so its files are reloaded", load_plan.key)
    spark_tables = context.open_spark_tables()
    reader = SourceReader(spark_tables.spark, context.objects, load_erasure_filter(context))
    try:
        batches = [SECTION_PARSERS[load_plan.section](reader, load_plan) for load_plan in load_plans]
    finally:
        context.objects.delete_path(STAGING_PREFIX)
    if error := check_quarantine_limits(batches):
        spark_tables.commit_writes(*_build_quarantine_writes(context, batches))
        raise error
    return batches


def commit_batches(
    context: PipelineContext,
    parameters: RunParameters,
    batches: Sequence[SourceBatch],
    writes: Sequence[TableWrite[DataFrame]],
    event_merge: EventMerge | None = None,
) -> str:
    """Commit `quarantine`, `writes` and `loads`, in that order, and return a summary of the row counts.

    Args:
        event_merge: Provides the row counts of event batches. Its writes must be among `writes`.
    """
    load_number = 1 + max((load["load"] for load in context.tables.read_rows(LOADS)), default=0)
    loads = build_load_rows(batches, event_merge or EventMerge(), load_number, parameters.started_at)
    context.open_spark_tables().commit_writes(*_build_quarantine_writes(context, batches), *writes)
    for batch in batches:
        if batch.load_plan.inferred_formats:
            context.state.put_entry(batch.load_plan.formats_entry_name, batch.load_plan.inferred_formats)
    # `loads` is committed last: until then, the next run reads the same files again.
    context.tables.commit_writes(TableWrite(LOADS, loads, Append()))
    totals = {outcome: sum(load[outcome] for load in loads) for outcome in OUTCOMES}
    outcome_summary = ", ".join(f"{count:,} {outcome}" for outcome, count in totals.items() if count)
    return f"{format_count(len(loads), 'file')}: {outcome_summary or 'no rows'}"


def _build_quarantine_writes(context: PipelineContext, batches: Sequence[SourceBatch]) -> list[TableWrite[DataFrame]]:
    if count_quarantined_rows(batches):
        return [build_quarantine_write(batches, load_erasure_filter(context))]
    if batches and not context.tables.is_empty(QUARANTINE):  # deletes the rows of these files' previous loads
        return [build_quarantine_write(batches, ErasureFilter())]
    return []
