import pytest
from pyspark.sql import functions as F

from aln_jobs.ingestion.merge import deduplication
from aln_jobs.spark.dataframes import create_dataframe


@pytest.mark.parametrize("max_broadcast_rows", [0, 10])
def test_broadcast_and_shuffle_paths_remove_duplicates(max_broadcast_rows, spark, monkeypatch):
    monkeypatch.setattr(deduplication, "MAX_BROADCAST_ROWS", max_broadcast_rows)
    pairs = [("ann", "a"), ("bob", "a"), ("ann", "a"), ("bob", "a"), ("ann", "b")]
    rows = [{"user_id": user_id, "item_id": item_id} for user_id, item_id in pairs]
    constant_columns = {
        **dict.fromkeys(("source", "file", "service", "action"), F.lit("x")),
        **dict.fromkeys(("event_id", "order_id"), F.lit(None).cast("string")),
        **dict.fromkeys(("quantity", "value"), F.lit(1.0)),
        **dict.fromkeys(("is_new", "is_derived"), F.lit(False)),
        "time": F.lit("2026-03-01").cast("timestamp"),
    }
    events = create_dataframe(spark, rows, "user_id string, item_id string").withColumns(constant_columns)

    unique_events = deduplication.deduplicate_events(events).collect()

    assert sorted((row.user_id, row.item_id) for row in unique_events) == sorted(set(pairs))
