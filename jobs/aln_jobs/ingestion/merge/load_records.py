"""Accounts for every raw row of a load, in `loads` and `quarantine`."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.ingestion.load_plan import LoadRow
from aln_jobs.ingestion.merge.events import EventMerge
from aln_jobs.ingestion.parsing.batch import ACCEPTED, ANONYMOUS, SourceBatch
from aln_jobs.ingestion.parsing.erasure_filter import ErasureFilter
from aln_jobs.ingestion.sources.events import EPOCH, EventBatch
from aln_jobs.spark.dataframes import checkpoint_dataframe
from aln_schemas.errors import RunError
from aln_schemas.tables import QUARANTINE
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.loads import OUTCOMES
from aln_schemas.tables.writes import ReplaceWhere, TableWrite

_ERASED_PLACEHOLDER = "(erased)"


class QuarantineLimitError(RunError):
    """Sources have more invalid rows than their `max_quarantined` allows.

    Attributes:
        quarantined_counts: The number of invalid rows by source key, such as `events.log`.
    """

    def __init__(self, messages: Sequence[str], quarantined_counts: Mapping[str, int]) -> None:
        hint = "No rows were loaded. To see the invalid rows: aln sql --private 'select * from quarantine'"
        super().__init__("\n".join([*messages, hint]))
        self.quarantined_counts = dict(quarantined_counts)


def check_quarantine_limits(batches: Sequence[SourceBatch]) -> QuarantineLimitError | None:
    """Return the error for the batches that exceed their `max_quarantined`, or None if none does."""
    messages = []
    quarantined_counts = {}
    for batch in batches:
        if message := batch.check_quarantine_limit():
            messages.append(message)
            quarantined_counts[batch.load_plan.key] = batch.quarantine_counts.total()
    return QuarantineLimitError(messages, quarantined_counts) if messages else None


def count_quarantined_rows(batches: Sequence[SourceBatch]) -> int:
    """Return the total number of invalid rows."""
    return sum(batch.quarantine_counts.total() for batch in batches)


def build_quarantine_write(batches: Sequence[SourceBatch], erasure_filter: ErasureFilter) -> TableWrite[DataFrame]:
    """Return the write that replaces the quarantined rows of the loaded files."""
    rows = reduce(DataFrame.unionByName, (batch.quarantined_rows for batch in batches))
    if erasure_filter.hashes is not None:  # an invalid row may still contain an erased user's data
        rows = checkpoint_dataframe(rows)
        is_erased = F.col("raw").isin(checkpoint_dataframe(erasure_filter.select_erased_texts(rows, "raw")))
        rows = rows.withColumn("raw", F.when(is_erased, _ERASED_PLACEHOLDER).otherwise(F.col("raw")))
    loaded_files = [
        {"section": [load_plan.section], "source": [load_plan.name], "file": [file.name for file in load_plan.files]}
        for load_plan in (batch.load_plan for batch in batches)
    ]
    mode = ReplaceWhere(RowFilter(*loaded_files))
    return TableWrite(QUARANTINE, rows, mode, expected_row_count=count_quarantined_rows(batches))


def build_load_rows(
    batches: Sequence[SourceBatch], event_merge: EventMerge, load_number: int, loaded_at: datetime
) -> list[LoadRow]:
    """Return one row of `loads` per file."""
    return [
        {
            "section": batch.load_plan.section,
            "source": batch.load_plan.name,
            "file": file.name,
            "stamp": file.version,
            "mapping": batch.load_plan.mapping_hash,
            "load": load_number,
            "loaded_at": loaded_at,
            **_summarize_file(batch, file.name, event_merge),
        }
        for batch in batches
        for file in batch.load_plan.files
    ]


def _summarize_file(batch: SourceBatch, file_name: str, event_merge: EventMerge) -> LoadRow:
    """Return the row counts of a file, and the time range of its events."""
    outcome_counts = batch.outcome_counts[file_name]
    summary: LoadRow = {outcome: outcome_counts[outcome] for outcome in OUTCOMES}
    summary["read"] = outcome_counts.total()
    summary["quarantined"] = sum(count for outcome, count in outcome_counts.items() if outcome not in OUTCOMES)
    if isinstance(batch, EventBatch) and file_name in batch.time_ranges:
        added_count = event_merge.added_counts[batch.load_plan.name, file_name]
        unlinked_count = event_merge.unlinked_counts[batch.load_plan.name, file_name]
        start_time, end_time = batch.time_ranges[file_name]
        summary[ACCEPTED] = added_count
        summary[ANONYMOUS] += unlinked_count
        summary["duplicate"] = outcome_counts[ACCEPTED] - added_count - unlinked_count
        summary["first_time"] = EPOCH + timedelta(microseconds=start_time)
        summary["last_time"] = EPOCH + timedelta(microseconds=end_time)
    return summary
