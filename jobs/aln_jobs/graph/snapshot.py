"""Selects the edges of a training snapshot from `triples`."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.graph.as_of import is_valid_as_of, select_actions_before
from aln_jobs.graph.triples import BEHAVIOR_KIND
from aln_jobs.spark.config import MAX_OPEN_FILES
from aln_schemas.artifacts.snapshot import EDGE_COLUMNS, SHARD_COLUMN, USER_EDGE_COLUMNS

_SHARD_SHIFT_BITS = 32  # shards use the high bits of an entity id, since the trainer holds users out by the low bits


class SnapshotTriples(NamedTuple):
    """The rows of `triples` that are valid in a snapshot, with `relation` prefixed by `kind:`."""

    actions: DataFrame
    attributes: DataFrame  # all other kinds


def select_window_actions(triples: DataFrame, history_start_date: date, as_of: date) -> DataFrame:
    """Select all action edges in the history window, including returns."""
    is_in_window = F.col("day").between(history_start_date, as_of - timedelta(1))
    return triples.where((F.col("kind") == "action") & is_in_window)


def select_snapshot_triples(
    triples: DataFrame,
    history_start_date: date,
    as_of: date,
    returnable_relation_groups: list[list[str]],
    bot_entities: Sequence[int],
) -> SnapshotTriples:
    """Select the edges that are valid on `as_of`. Bots lose their actions and activity buckets, so they are cold."""
    actions = select_actions_before(
        triples.where(F.col("day") >= history_start_date), as_of, returnable_relation_groups
    )
    attributes = triples.where((F.col("kind") != "action") & is_valid_as_of(as_of))
    if bot_entities:
        is_bot = F.col("head").isin(list(bot_entities))
        actions = actions.where(~is_bot)
        attributes = attributes.where(~is_bot | (F.col("kind") != BEHAVIOR_KIND))
    relation = F.concat_ws(":", "kind", "relation")
    return SnapshotTriples(actions.withColumn("relation", relation), attributes.withColumn("relation", relation))


def select_user_edges(triples: SnapshotTriples, shard_count: int, *, include_activity_buckets: bool) -> DataFrame:
    """Select the edges that start at users. All edges of a user are in one shard, so shards load independently.

    Returns:
        `USER_EDGE_COLUMNS`, in which `day`, `events` and `spend` are null except for actions, and `SHARD_COLUMN`.
    """
    kinds = ["demographic", BEHAVIOR_KIND] if include_activity_buckets else ["demographic"]
    attribute_edges = triples.attributes.where(F.col("kind").isin(kinds)).select(*EDGE_COLUMNS).distinct()
    edges = (
        triples.actions.select(*USER_EDGE_COLUMNS)
        .unionByName(attribute_edges, allowMissingColumns=True)
        .withColumn(SHARD_COLUMN, F.pmod(F.shiftright("head", _SHARD_SHIFT_BITS), F.lit(shard_count)))
    )
    return edges.hint("rebalance", SHARD_COLUMN) if shard_count > MAX_OPEN_FILES else edges


def select_item_catalog_edges(triples: SnapshotTriples, user_edge_summary: DataFrame) -> DataFrame:
    """Select `head`, `relation` and `tail` of the genre hierarchy and of the attributes of items with an action.

    Args:
        user_edge_summary: `summarize_edges` of the user edges.
    """
    active_items = user_edge_summary.where(F.col("relation").startswith("action:")).select(F.col("tail").alias("head"))
    item_edges = triples.attributes.where(F.col("kind").isin("attribute", "service")).join(
        active_items, on="head", how="left_semi"
    )
    hierarchy_edges = triples.attributes.where(F.col("kind") == "hierarchy")
    return item_edges.select(*EDGE_COLUMNS).union(hierarchy_edges.select(*EDGE_COLUMNS)).distinct()


def summarize_edges(edges: DataFrame) -> DataFrame:
    """Return, per `relation` and `tail`, the `edge_count` and a `digest` that does not depend on the row order."""
    digest = F.bit_xor(F.xxhash64(*edges.columns))
    return edges.groupBy("relation", "tail").agg(F.count("*").alias("edge_count"), digest.alias("digest"))


def collect_relation_totals(edge_summary: DataFrame) -> dict[str, tuple[int, int]]:
    """Aggregate the result of `summarize_edges` to the edge count and the digest of each relation."""
    totals = edge_summary.groupBy("relation").agg(F.sum("edge_count"), F.bit_xor("digest"))
    return {relation: (edge_count, digest) for relation, edge_count, digest in totals.collect()}
