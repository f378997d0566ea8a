"""The edges of the graph. Each `build_*_triples` function returns the rows of `triples` of one kind.

The column `until` is the last as-of date on which a row is valid; null if the row is current.
"""

from datetime import date, timedelta

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aln_jobs.graph.entities import (
    Entity,
    build_activity_bucket_entity,
    build_demographic_entity,
    build_item_attribute_entity,
    build_item_entity,
    build_parent_genre_entity,
    build_service_entity,
    build_user_entity,
)
from aln_schemas.tables.attributes import MIN_VALID_FROM
from aln_schemas.tables.events import RETURN

BEHAVIOR_KIND = "behaviour"  # the stored kind of the edges from a user to an activity or spend bucket

_FIXED_POINT_SCALE = 1e4


def build_action_triples(events: DataFrame, shard_count: int) -> DataFrame:
    """Return user → item edges, one per action and day. Each month is shuffled into `shard_count` shards by user."""
    event_edges = events.select(
        build_user_entity().id.alias("head"),
        build_item_entity().id.alias("tail"),
        _build_action_relation().alias("relation"),
        "day",
        "month",
        _compute_units().alias("units"),
        _compute_spend().alias("spend"),
    )
    # Repartition first: few events share an edge, so a partial aggregation before the shuffle would save nothing.
    return (
        event_edges.withColumn("shard", F.pmod("head", F.lit(shard_count)))
        .repartition("month", "shard")
        .groupBy("head", "tail", "relation", "day", "month", "shard")
        .agg(
            F.count("*").alias("events"),
            sum_exactly(F.col("units")).alias("quantity"),
            sum_exactly(F.col("spend")).alias("spend"),
        )
        .drop("shard")
        .withColumns({"kind": F.lit("action"), "until": F.lit(None).cast("date")})
    )


def has_attribute_value() -> Column:
    """Return whether a row of `items` or `users` yields an edge. An empty value does not imply similarity."""
    return F.col("name").isNotNull() & (F.col("value") != "")


def build_demographic_triples(users: DataFrame) -> DataFrame:
    """Return user → attribute edges."""
    rows = users.where(has_attribute_value())
    return _build_dated_triples(rows, "demographic", build_user_entity(), F.col("name"), build_demographic_entity())


def build_item_attribute_triples(items: DataFrame) -> DataFrame:
    """Return item → attribute edges, and item → genre edges for every genre level."""
    rows = items.where(has_attribute_value())
    return _build_dated_triples(rows, "attribute", build_item_entity(), F.col("name"), build_item_attribute_entity())


def build_hierarchy_triples(items: DataFrame) -> DataFrame:
    """Return genre → parent genre edges."""
    subgenres = items.where(has_attribute_value() & (F.col("parent") != ""))
    return _build_dated_triples(
        subgenres, "hierarchy", build_item_attribute_entity(), F.lit("within"), build_parent_genre_entity()
    )


def build_service_triples(entities: DataFrame) -> DataFrame:
    """Return item → service edges for rows of `entities`."""
    items = (
        entities.where(F.col("type") == "item")
        .select("service", F.col("key").alias("item_id"))
        .withColumns({"day": F.lit(MIN_VALID_FROM), "until": F.lit(None).cast("date")})
    )
    return _build_dated_triples(items, "service", build_item_entity(), F.lit("service"), build_service_entity())


def compute_activity_buckets(events: DataFrame, conversion_relations: list[str]) -> DataFrame:
    """Bucket each user's event count and spend per service by powers of two, which assumes no scale or currency.

    Returns:
        `user_id`, `service`, `name` (`activity` or `spend`) and `value` (the lower bound, such as `8+`).
    """
    is_return = F.col("action") == RETURN
    is_conversion = _build_action_relation().isin(conversion_relations)
    net_spend = F.when(is_return, -_compute_spend()).when(is_conversion, _compute_spend())
    totals = (
        events.groupBy("user_id", "service")
        .agg(F.count_if(~is_return).cast("double").alias("activity"), sum_exactly(net_spend).alias("spend"))
        .unpivot(["user_id", "service"], ["activity", "spend"], "name", "total")
        .where("total > 0")
    )
    lower_bound = F.pow(F.lit(2), F.floor(F.log2(F.greatest("total", F.lit(1))))).try_cast("long")
    return totals.select("user_id", "service", "name", F.concat(lower_bound.cast("string"), F.lit("+")).alias("value"))


def build_behavior_triples(activity_buckets: DataFrame, as_of: date) -> DataFrame:
    """Return user → activity bucket edges. They summarize a window that ends at `as_of`, and are valid only then."""
    rows = activity_buckets.withColumns({"day": F.lit(as_of - timedelta(1)), "until": F.lit(as_of)})
    relation = F.concat_ws("/", "service", "name")
    return _build_dated_triples(rows, BEHAVIOR_KIND, build_user_entity(), relation, build_activity_bucket_entity())


def sum_exactly(amount: Column) -> Column:
    """Sum in fixed point with four decimals. Unlike a floating-point sum, it does not depend on the row order."""
    return F.sum(F.rint(amount * _FIXED_POINT_SCALE)) / _FIXED_POINT_SCALE


def _build_dated_triples(rows: DataFrame, kind: str, head: Entity, relation: Column, tail: Entity) -> DataFrame:
    edges = rows.select(head.id.alias("head"), relation.alias("relation"), tail.id.alias("tail"), "day", "until")
    null_amounts = {name: F.lit(None) for name in ("events", "quantity", "spend")}
    return edges.distinct().withColumns({"kind": F.lit(kind), "month": F.trunc("day", "month"), **null_amounts})


def _build_action_relation() -> Column:
    return F.concat_ws("/", "service", "action")


def _compute_units() -> Column:
    return F.abs(F.coalesce("quantity", F.lit(1.0)))


def _compute_spend() -> Column:
    return F.abs("value") * _compute_units()
