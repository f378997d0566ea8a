"""Detects bots by their event counts."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

_MIN_BOT_EVENT_COUNT = 5000
_REFERENCE_QUANTILE = 0.95
_MIN_RATIO_TO_QUANTILE = 50


def find_bot_entities(actions: DataFrame) -> list[int]:
    """Return the sorted entity ids of users with over 5,000 events and over 50 times the 95th percentile.

    Args:
        actions: Rows of `triples` of kind `action`.
    """
    user_totals = actions.groupBy("head").agg(F.sum("events").alias("events"))
    # Few users are candidates, so one job can collect both them and the histogram of event counts.
    candidate = F.when(F.col("events") > _MIN_BOT_EVENT_COUNT, F.col("head"))
    histogram = sorted(user_totals.groupBy("events").agg(F.count("*"), F.collect_list(candidate)).collect())
    quantile = _compute_quantile([(event_count, user_count) for event_count, user_count, _ in histogram])
    threshold = _MIN_RATIO_TO_QUANTILE * quantile
    return sorted(entity for event_count, _, entities in histogram if event_count > threshold for entity in entities)


def _compute_quantile(histogram: Sequence[tuple[int, int]]) -> int:
    """Return the reference quantile of sorted (event count, user count) pairs, or 0 if there are none."""
    remaining_users = _REFERENCE_QUANTILE * sum(user_count for _, user_count in histogram)
    for event_count, user_count in histogram:
        remaining_users -= user_count
        if remaining_users <= 0:
            return event_count
    return 0
