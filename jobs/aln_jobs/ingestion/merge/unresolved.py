"""Unresolved events: those that have only an alias, and refunds that have only an order id.

They stay in `waiting_events` permanently, and their rows in `events` are derived again whenever their day is rewritten.
So a late, changed or ambiguous link loses no data, and the result does not depend on the order of arrival.
"""

from datetime import date

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from aln_jobs.ingestion.identity.links import ALIAS_COLUMNS, AliasUpdate
from aln_schemas.tables.events import RETURN

_ORDER_KEY = ["service", "order_id"]
_ORDER_LINE_KEY = [*_ORDER_KEY, "item_id"]
_PURCHASE_COLUMNS = ["user_id", "user_key", "is_anonymous", "item_id", "value", "quantity"]  # copied to the return


def link_events(unresolved_events: DataFrame, alias_update: AliasUpdate) -> DataFrame:
    """Return the events that have an item, with the `user_id` that their `user_key` resolves to, or null."""
    aliases = alias_update.aliases.select(*ALIAS_COLUMNS, F.col("user_id").alias("linked_user_id"))
    user_id = F.when(alias_update.is_alias, F.col("linked_user_id")).otherwise(F.col("user_key"))
    return (
        unresolved_events.where("item_id IS NOT NULL")
        .join(aliases, on=ALIAS_COLUMNS, how="left")
        .withColumns({"user_id": user_id, "is_derived": F.lit(True)})
        .select(unresolved_events.columns)
    )


def expand_order_refunds(unresolved_events: DataFrame, events: DataFrame) -> DataFrame:
    """For the first refund of each order, derive one return per item for the units not returned by that time."""
    refunds = _select_refunds(unresolved_events)
    order_events = events.join(refunds, on=_ORDER_KEY, how="left_semi").withColumn("quantity", F.abs("quantity"))
    purchases = order_events.where(F.col("action") != RETURN).select(*_ORDER_KEY, *_PURCHASE_COLUMNS).distinct()
    units = F.coalesce("quantity", F.lit(1.0))
    item_returns = (
        order_events.where(F.col("action") == RETURN)
        .groupBy(_ORDER_LINE_KEY)
        .agg(F.collect_set(F.struct("time", units.alias("units"))).alias("item_returns"))
    )
    is_first = F.col("time") == F.min("time").over(Window.partitionBy(_ORDER_KEY))
    first_refunds = refunds.withColumn("is_first", is_first).where("is_first").drop(*_PURCHASE_COLUMNS)
    returned_units = F.aggregate("item_returns", F.lit(0.0), _add_returned_units)
    remaining_units = units - F.coalesce(returned_units, F.lit(0.0))
    return (
        first_refunds.join(purchases, on=_ORDER_KEY, how="inner")
        .join(item_returns, on=_ORDER_LINE_KEY, how="left")
        .where(remaining_units > 0)
        .withColumns({"is_derived": F.lit(True), "is_new": F.lit(False), "quantity": -remaining_units})
        .select(unresolved_events.columns)
    )


def find_relinked_days(unresolved_events: DataFrame, alias_update: AliasUpdate) -> set[date]:
    """Return the days of the events whose alias now resolves to a different user."""
    return collect_distinct_days(
        unresolved_events.join(alias_update.relinked_aliases, on=ALIAS_COLUMNS, how="left_semi")
    )


def find_refund_days(unresolved_events: DataFrame, changed_events: DataFrame) -> set[date]:
    """Return the days of the refunds whose orders occur in `changed_events`."""
    refunds = _select_refunds(unresolved_events)
    return collect_distinct_days(refunds.join(changed_events, on=_ORDER_KEY, how="left_semi"))


def collect_distinct_days(rows: DataFrame) -> set[date]:
    """Return the values of the `day` column."""
    return {row.day for row in rows.select("day").distinct().collect()}


def _select_refunds(unresolved_events: DataFrame) -> DataFrame:
    return unresolved_events.where("item_id IS NULL")


def _add_returned_units(total: Column, item_return: Column) -> Column:
    return total + F.when(item_return["time"] <= F.col("time"), item_return["units"]).otherwise(0)
