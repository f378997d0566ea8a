"""Merges loaded events into the stored ones, without duplicates, and rewrites only the affected days.

The table `waiting_events` stores the unresolved events: those that need an alias or an order to be resolved. The column
`is_derived` flags the rows of `events` that were resolved from them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import reduce
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.ingestion.identity.links import AliasUpdate
from aln_jobs.ingestion.merge.deduplication import CONTENT_COLUMNS, EVENT_ID_COLUMNS, deduplicate_events
from aln_jobs.ingestion.merge.superseded import find_superseded_ranges
from aln_jobs.ingestion.merge.unresolved import (
    collect_distinct_days,
    expand_order_refunds,
    find_refund_days,
    find_relinked_days,
    link_events,
)
from aln_jobs.ingestion.sources.events import EventBatch
from aln_jobs.spark.config import MAX_OPEN_FILES
from aln_jobs.spark.dataframes import build_filter, checkpoint_dataframe
from aln_schemas.tables import EVENT_DAYS, EVENTS, WAITING_EVENTS
from aln_schemas.tables.events import RETURN
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import Overwrite, ReplaceWhere, TableWrite

_MERGE_COLUMNS = [*EVENTS.column_names, "is_new"]


@dataclass(frozen=True)
class StoredEvents:
    """The events in the lake before a merge.

    Attributes:
        events: Rows of `events`.
        unresolved_events: Rows of `waiting_events`, or None if that table is empty.
        dirty_days: Days to rewrite even if no batch affects them. None means all days.
    """

    events: DataFrame
    unresolved_events: DataFrame | None
    dirty_days: set[date] | None


@dataclass(frozen=True)
class EventMerge:
    """The result of a merge. The default changes nothing.

    Attributes:
        writes: In commit order.
        added_counts: By source and file, the loaded events that are stored.
        unlinked_counts: By source and file, the loaded events whose alias resolves to no user.
        rewritten_days: None means all days.
    """

    writes: tuple[TableWrite[DataFrame], ...] = ()
    added_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    unlinked_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    rewritten_days: set[date] | None = field(default_factory=set)


class _Resolution(NamedTuple):
    events: DataFrame  # the complete events, and those derived from unresolved ones
    unresolved_events: DataFrame
    refund_counts: Counter[tuple[str, str]]  # loaded order refunds, by source and file
    unlinked_counts: Counter[tuple[str, str]]


def merge_events(
    batches: Sequence[EventBatch],
    stored: StoredEvents | None,
    alias_update: AliasUpdate | None,
    loaded_at: datetime,
    timezone: ZoneInfo,
) -> EventMerge:
    """Return the writes that merge `batches` into `waiting_events`, `events` and `event_days`.

    Args:
        stored: None for the first load, which needs at least one batch.
        alias_update: None if no event can be unresolved.
    """
    constant_columns = {"loaded_at": F.lit(loaded_at), "month": F.trunc("day", "month"), "is_derived": F.lit(False)}
    batch_events = [batch.retained_rows.withColumns(constant_columns).select(_MERGE_COLUMNS) for batch in batches]
    days = None
    other_day_events = None
    if stored is None:
        rows = reduce(DataFrame.union, batch_events)
    else:
        stored_events = stored.events.withColumn("is_new", F.lit(False))
        loaded_events = reduce(DataFrame.unionByName, batch_events or [stored_events.limit(0)])
        retained_events, days = _select_retained_events(stored, batches, loaded_events, alias_update, timezone)
        rows = loaded_events.unionByName(retained_events)
        if days is not None:
            other_day_events = stored_events.where(~build_filter(RowFilter.from_days(days)))

    # Every row is on one of `days`, as `ReplaceWhere` requires: a derived event has the day of its unresolved event.
    mode = Overwrite() if days is None else ReplaceWhere(RowFilter.from_days(days))
    writes = []
    added_counts = Counter[tuple[str, str]]()
    unlinked_counts = Counter[tuple[str, str]]()
    if alias_update:
        resolution = _resolve_events(rows, alias_update, other_day_events)
        rows = resolution.events
        added_counts.update(resolution.refund_counts)
        unlinked_counts.update(resolution.unlinked_counts)
        writes.append(TableWrite(WAITING_EVENTS, resolution.unresolved_events, mode))

    events = deduplicate_events(rows)
    file_summaries = checkpoint_dataframe(_summarize_by_file(events))
    monthly_counts = (
        file_summaries.groupBy("source", "loaded_file", F.trunc("day", "month").alias("month"))
        .agg(F.sum("events").alias("event_count"))
        .collect()
    )
    for row in monthly_counts:
        if row.loaded_file:
            added_counts[row.source, row.loaded_file] += row.event_count
    if len({row.month for row in monthly_counts}) > MAX_OPEN_FILES:  # or each task writes a small file per month
        events = events.hint("rebalance", "month")
    summary_mode = Overwrite() if days is None else ReplaceWhere(RowFilter({"day": days}))
    writes += [
        TableWrite(EVENTS, events, mode, expected_row_count=sum(row.event_count for row in monthly_counts)),
        TableWrite(EVENT_DAYS, _aggregate_by_day(file_summaries), summary_mode),
    ]
    return EventMerge(tuple(writes), added_counts, unlinked_counts, days)


def summarize_event_days(events: DataFrame) -> DataFrame:
    """Return the rows of `event_days` for rows of `events`."""
    return _aggregate_by_day(_summarize_by_file(events.withColumn("is_new", F.lit(False))))


def _select_retained_events(
    stored: StoredEvents,
    batches: Sequence[EventBatch],
    loaded_events: DataFrame,
    alias_update: AliasUpdate | None,
    timezone: ZoneInfo,
) -> tuple[DataFrame, set[date] | None]:
    """Return the stored events that are written again with `loaded_events`, and the days to rewrite (None for all).

    Derived events are omitted. In the result, `is_derived` flags the unresolved events from which they are derived.
    """
    retained_events = stored.events.withColumn("is_new", F.lit(False)).where("NOT is_derived")
    unresolved_events = None
    if stored.unresolved_events is not None:
        missing_columns = {"user_id": F.lit(None).cast("string"), "is_derived": F.lit(True), "is_new": F.lit(False)}
        unresolved_events = stored.unresolved_events.withColumns(missing_columns).select(_MERGE_COLUMNS)
        retained_events = retained_events.unionByName(unresolved_events)

    superseded_ranges = [find_superseded_ranges(batch, retained_events, timezone) for batch in batches]
    if stored.dirty_days is None or any(batch.load_plan.remapped_files for batch in batches):
        days = None
        retained_events = retained_events.withColumn("day", F.to_date("time"))
        retained_events = retained_events.withColumn("month", F.trunc("day", "month"))
    else:
        days = stored.dirty_days.union(
            *(batch.days for batch in batches), *(ranges.days for ranges in superseded_ranges)
        )
        if any(batch.load_plan.source.id for batch in batches):  # a duplicate of an event with an id may be on any day
            days |= collect_distinct_days(retained_events.join(loaded_events, on=EVENT_ID_COLUMNS, how="left_semi"))
        if alias_update and unresolved_events is not None:
            days |= find_relinked_days(unresolved_events, alias_update)
            changed_events = loaded_events.unionByName(retained_events.where(build_filter(RowFilter.from_days(days))))
            days |= find_refund_days(unresolved_events, changed_events)
        retained_events = retained_events.where(build_filter(RowFilter.from_days(days)))
    for ranges in superseded_ranges:
        retained_events = retained_events.where(~ranges.is_superseded)
    return retained_events, days


def _resolve_events(rows: DataFrame, alias_update: AliasUpdate, other_day_events: DataFrame | None) -> _Resolution:
    """Replace the unresolved events in `rows` with the events that are derived from them.

    Args:
        other_day_events: The stored events of the days that are not rewritten, or None if all days are rewritten.
    """
    is_unresolved = F.col("is_derived") | alias_update.is_alias | F.col("item_id").isNull()
    # Before linking, only events with the same user key can be recognized as duplicates.
    placeholder_columns = {"user_id": F.concat_ws(" ", "is_anonymous", "user_key"), "is_derived": F.lit(True)}
    unresolved_events = checkpoint_dataframe(
        deduplicate_events(rows.where(is_unresolved).withColumns(placeholder_columns))
    )
    linked_events = checkpoint_dataframe(link_events(unresolved_events, alias_update))
    derived_events = linked_events.where("user_id IS NOT NULL")
    complete_events = rows.where(~is_unresolved)
    refundable_events = complete_events.unionByName(derived_events)
    if other_day_events is not None:
        is_return = (F.col("action") == RETURN).alias("is_return")
        stored_event_ids = other_day_events.where("event_id IS NOT NULL").select(*EVENT_ID_COLUMNS, is_return)
        derived_events = (
            derived_events.select("*", is_return)
            .join(stored_event_ids, on=[*EVENT_ID_COLUMNS, "is_return"], how="left_anti")
            .select(_MERGE_COLUMNS)
        )
        refundable_events = refundable_events.unionByName(other_day_events)

    # Order refunds and unlinked events do not reach `events`, so they are counted here.
    counts = (
        unresolved_events.where("item_id IS NULL")
        .unionByName(linked_events.where("user_id IS NULL"))
        .where("is_new")
        .groupBy("source", "file", F.isnull("item_id"))
        .count()
        .collect()
    )
    refund_counts = Counter({(source, file): count for source, file, is_refund, count in counts if is_refund})
    unlinked_counts = Counter({(source, file): count for source, file, is_refund, count in counts if not is_refund})
    derived_events = derived_events.unionByName(expand_order_refunds(unresolved_events, refundable_events))
    events = complete_events.unionByName(checkpoint_dataframe(derived_events))
    return _Resolution(events, unresolved_events, refund_counts, unlinked_counts)


def _summarize_by_file(events: DataFrame) -> DataFrame:
    """Return the columns of `event_days`, split by `loaded_file`, which is null for previously stored events."""
    loaded_file = F.when(F.col("is_new"), F.col("file")).alias("loaded_file")
    # `xxhash64` skips nulls, so without the null flag it would not distinguish a quantity from a value.
    digest = F.xxhash64("item_id", "event_id", F.col("value").isNull(), *CONTENT_COLUMNS)
    return events.groupBy(*EVENT_DAYS.unique_columns, loaded_file).agg(
        F.count("*").alias("events"), F.bit_xor(digest).alias("digest")
    )


def _aggregate_by_day(file_summaries: DataFrame) -> DataFrame:
    return file_summaries.groupBy(*EVENT_DAYS.unique_columns).agg(
        F.sum("events").alias("events"), F.bit_xor("digest").alias("digest")
    )
