"""Removes duplicate events."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from aln_jobs.spark.dataframes import MAX_BROADCAST_ROWS, checkpoint_dataframe
from aln_schemas.tables.events import RETURN

EVENT_ID_COLUMNS = ["service", "event_id", "item_id"]
CONTENT_COLUMNS = ("user_id", "action", "time", "quantity", "value")


def deduplicate_events(events: DataFrame) -> DataFrame:
    """Keep one event per service, item and `event_id`, or per service, item and content if `event_id` is null.

    Few events have a duplicate, so only key hashes are shuffled to find those that do. `events` is evaluated several
    times. It has the columns of the `events` table, and `is_new`.
    """
    hashed_events = events.withColumn("key_hash", F.xxhash64(*_build_event_key()))
    duplicate_hashes = checkpoint_dataframe(
        hashed_events.groupBy("key_hash").count().where("count > 1").select("key_hash")
    )
    duplicate_count = duplicate_hashes.count()
    if not duplicate_count:
        return events
    if duplicate_count > MAX_BROADCAST_ROWS:
        return checkpoint_dataframe(_select_first_duplicates(hashed_events).select(events.columns))
    unique_events = hashed_events.join(F.broadcast(duplicate_hashes), on="key_hash", how="left_anti")
    duplicates = hashed_events.join(F.broadcast(duplicate_hashes), on="key_hash", how="left_semi")
    first_duplicates = checkpoint_dataframe(_select_first_duplicates(duplicates).select(events.columns))
    return unique_events.select(events.columns).union(first_duplicates)


def _build_event_key() -> list[Column]:
    return [
        *map(F.col, EVENT_ID_COLUMNS),
        F.col("action") == RETURN,  # a return may have the `event_id` of its purchase
        F.when(F.col("item_id").isNull(), F.col("order_id")),
        *(F.when(F.col("event_id").isNull(), F.col(name)) for name in CONTENT_COLUMNS),
    ]


def _select_first_duplicates(hashed_events: DataFrame) -> DataFrame:
    """Keep the earliest event per key. An event that has its own user id takes precedence over a derived one."""
    # `key_hash` comes first so that the sort compares numbers and seldom strings.
    window = Window.partitionBy("key_hash", *_build_event_key()).orderBy(
        "is_derived", "time", "is_new", "source", "file", *CONTENT_COLUMNS, "order_id"
    )
    return hashed_events.withColumn("duplicate_rank", F.row_number().over(window)).where("duplicate_rank = 1")
