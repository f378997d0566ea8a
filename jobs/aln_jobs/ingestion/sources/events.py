"""Parses event sources."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aln_jobs.ingestion.load_plan import SourceLoadPlan
from aln_jobs.ingestion.parsing.batch import ACCEPTED, ANONYMOUS, ERASED, MALFORMED, SourceBatch
from aln_jobs.ingestion.parsing.erasure_filter import ErasureFilter
from aln_jobs.ingestion.parsing.raw_rows import RawRows
from aln_jobs.ingestion.parsing.reader import SourceReader
from aln_jobs.ingestion.parsing.values import has_number, is_plausible_time, parse_id, parse_number, parse_timestamp
from aln_jobs.spark.dataframes import map_values
from aln_schemas.config.sources import ActionColumn, EventSource
from aln_schemas.tables.events import CANCEL, RETURN

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
CANCELLED = "cancelled"  # a column of `loads`
_NUMBER_COLUMNS = ("value", "quantity")


@dataclass(frozen=True)
class EventBatch(SourceBatch):
    """The parsed rows of an event source.

    Attributes:
        rows: `outcome`, `service`, `user_id`, `item_id`, `action`, `time`, `value`, `quantity`, `event_id`,
            `order_id`, `user_key`, `is_anonymous`, `alias`, `day`, `file` and `raw`.
        days: The days of `retained_rows`.
        time_ranges: The first and last accepted event time by file name, in microseconds since `EPOCH`.
    """

    days: set[date]
    time_ranges: dict[str, tuple[int, int]]

    @property
    def retained_rows(self) -> DataFrame:
        """The accepted rows and the order cancellations, with `source` and `is_new`.

        A cancellation is retained as a return of the order's items, which may come from another file.
        """
        rows = self.rows.where(F.col("outcome").isin(ACCEPTED, CANCELLED))
        return rows.withColumns({"source": F.lit(self.load_plan.name), "is_new": F.col("outcome") == ACCEPTED})


def parse_events(reader: SourceReader, load_plan: SourceLoadPlan[EventSource]) -> EventBatch:
    """Parse an event source, and collect each file's outcome counts and time range."""
    parsed_rows = reader.parse_source(
        load_plan,
        partial(_build_columns, load_plan.source),
        time_columns=["time"],
        number_columns=_NUMBER_COLUMNS,
        may_be_invalid=_build_quarantine_prefilter(),
    )
    rows = _classify_events(parsed_rows, load_plan.source.service, reader.erasure_filter)
    microseconds = F.unix_micros("time")
    # Aggregate by day first, because `collect_set` disables Spark's whole-stage code generation.
    statistics = (
        rows.groupBy("file", "outcome", "day")
        .agg(F.count("*"), F.min(microseconds), F.max(microseconds))
        .toDF("file", "outcome", "day", "row_count", "first_time", "last_time")
        .groupBy("file", "outcome")
        .agg(F.sum("row_count"), F.min("first_time"), F.max("last_time"), F.collect_set("day"))
    )
    batch = EventBatch(load_plan, rows, outcome_counts=defaultdict(Counter), days=set(), time_ranges={})
    for file, outcome, row_count, first_time, last_time, days in statistics.collect():
        batch.outcome_counts[file][outcome] = row_count
        if outcome == ACCEPTED:
            batch.time_ranges[file] = (first_time, last_time)
        if outcome in (ACCEPTED, CANCELLED):
            batch.days.update(days)
    return batch


def _build_columns(source: EventSource, rows: RawRows) -> dict[str, Column]:
    id_columns = {
        "user": source.user,
        "alias": source.alias,
        "item_id": source.item,
        "event_id": source.id,
        "order_id": source.order,
    }
    columns = {name: parse_id(rows.get_cell(column)) for name, column in id_columns.items()}
    columns["action"] = _parse_action(source, rows)
    columns["has_line_break"] = F.concat_ws("", columns["user"], columns["alias"], columns["item_id"]).contains("\n")
    columns |= parse_timestamp(rows.get_cell(source.time)).to_columns("time", "timestamp")
    for name, column in zip(_NUMBER_COLUMNS, (source.value, source.quantity), strict=True):
        cell = rows.get_cell(column)
        columns |= {f"has_{name}": has_number(cell), **parse_number(cell).to_columns(name, "double")}
    return columns


def _parse_action(source: EventSource, rows: RawRows) -> Column:
    if not isinstance(source.action, ActionColumn):
        return F.lit(source.action)
    raw_action = F.lower(parse_id(rows.cells[source.action.column]))
    if source.action.values is None:
        return raw_action
    return map_values(source.action.values, "string", raw_action)


def _build_quarantine_prefilter() -> Column:
    """Match the rows that may be quarantined once their formats are resolved. Only those retain `raw`."""
    may_be_invalid = F.expr("is_malformed OR has_line_break OR item_id IS NULL")
    may_be_invalid |= ~is_plausible_time(F.col("time_unambiguous"))
    for name in _NUMBER_COLUMNS:
        may_be_invalid |= F.col(f"has_{name}") & F.coalesce(f"{name}_unambiguous", f"{name}_first").isNull()
    return may_be_invalid


def _classify_events(parsed_rows: DataFrame, service: str, erasure_filter: ErasureFilter) -> DataFrame:
    """Assign each row its outcome, and select the columns of `EventBatch.rows`."""
    action = F.col("action")
    user_key = F.coalesce("user", "alias")
    is_anonymous = F.col("user").isNull() & user_key.isNotNull()
    has_valid_time = is_plausible_time(F.col("time"))
    has_erased_alias = erasure_filter.is_erased_key(F.lit(service), F.lit(True), F.col("alias"))
    reverses_order = action.isin(RETURN, CANCEL) & F.col("item_id").isNull() & F.col("order_id").isNotNull()
    # The literals are stored: "unmapped" is a column of `loads`, and the others are values of `quarantine.reason`.
    outcome = (
        F.when(F.col("is_malformed"), MALFORMED)
        .when(erasure_filter.is_erased_key(F.lit(service), is_anonymous, user_key), ERASED)
        .when(~has_valid_time, "an unreadable time")
        .when(action.isNull(), "unmapped")
        .when(reverses_order, F.when(action == CANCEL, CANCELLED).otherwise(ACCEPTED))
        .when(user_key.isNull(), ANONYMOUS)
        .when(F.col("item_id").isNull(), "no item")
        .when(F.col("has_line_break"), "a line break in an id")
        .when(F.col("has_value") & F.col("value").isNull(), "an unreadable value")
        .when(F.col("has_quantity") & F.col("quantity").isNull(), "an unreadable quantity")
        .otherwise(ACCEPTED)
    )
    return parsed_rows.select(
        outcome.alias("outcome"),
        F.lit(service).alias("service"),
        F.col("user").alias("user_id"),
        "item_id",
        F.when(reverses_order | (F.col("quantity") < 0), RETURN).otherwise(action).alias("action"),
        "time",
        "value",
        "quantity",
        "event_id",
        "order_id",
        user_key.alias("user_key"),
        is_anonymous.alias("is_anonymous"),
        F.when(~has_erased_alias, F.col("alias")).alias("alias"),
        F.when(has_valid_time, F.to_date("time")).alias("day"),
        "file",
        "raw",
    )
