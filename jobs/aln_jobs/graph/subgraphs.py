"""The subgraphs that are rebuilt independently, and the writes that replace them in `triples` and `entities`."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.graph import entities, triples
from aln_jobs.spark.dataframes import checkpoint_dataframe
from aln_schemas.tables import ENTITIES, TRIPLES
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import Append, ReplaceWhere, TableWrite

_SHARDS_PER_CORE = 32
_MIN_EVENTS_PER_SHARD = 10_000


@dataclass(frozen=True)
class Subgraph:
    """A rebuilt part of the graph.

    Attributes:
        triples: Rows of `triples`, all of which match `replaced_rows`.
        entities: Rows of `entities`, with duplicates.
        replaced_rows: The stored triples that it replaces.
    """

    triples: DataFrame
    entities: DataFrame
    replaced_rows: RowFilter


def compute_shard_count(daily_event_counts: Mapping[date, int], core_count: int) -> int:
    """Return the shards per month: enough for the largest month to use every core, and no more, as each is a file."""
    monthly_counts = Counter[date]()
    for day, event_count in daily_event_counts.items():
        monthly_counts[day.replace(day=1)] += event_count
    events_per_shard = max(monthly_counts.total() / (_SHARDS_PER_CORE * core_count), _MIN_EVENTS_PER_SHARD)
    return math.ceil(max(monthly_counts.values(), default=1) / events_per_shard)


def build_action_subgraph(events: DataFrame, days: Collection[date], shard_count: int) -> Subgraph:
    """Build the action edges of `days`. `events` must be exactly the events of those days."""
    user_entities = _select_entities(events.select("user_id").distinct(), entities.build_user_entity())
    item_entities = _select_entities(
        events.select("service", "item_id").distinct(), entities.build_item_entity(), entities.build_service_entity()
    )
    return Subgraph(
        triples.build_action_triples(events, shard_count),
        user_entities.union(item_entities),
        _build_daily_filter("action", days),
    )


def build_item_subgraph(items: DataFrame, sensitive_attributes: list[str]) -> Subgraph:
    """Build the item attribute edges and the genre hierarchy from rows of `items`."""
    items = _exclude_attributes(items, sensitive_attributes)
    return Subgraph(
        triples.build_item_attribute_triples(items).unionByName(triples.build_hierarchy_triples(items)),
        _select_entities(
            items.where(triples.has_attribute_value()),
            entities.build_item_entity(),
            entities.build_item_attribute_entity(),
            entities.build_service_entity(),
        ),
        RowFilter({"kind": ["attribute", "hierarchy"]}),
    )


def build_user_subgraph(users: DataFrame, sensitive_attributes: list[str]) -> Subgraph:
    """Build the demographic edges from rows of `users`."""
    users = _exclude_attributes(users, sensitive_attributes)
    return Subgraph(
        triples.build_demographic_triples(users),
        _select_entities(
            users.where(triples.has_attribute_value()),
            entities.build_user_entity(),
            entities.build_demographic_entity(),
        ),
        RowFilter({"kind": ["demographic"]}),
    )


def build_behavior_subgraph(
    events: DataFrame, history_start_date: date, as_of: date, conversion_relations: list[str]
) -> Subgraph:
    """Build the activity bucket edges that are valid on `as_of`, from the events in the history window."""
    previous_day = as_of - timedelta(1)
    window_events = events.where(F.col("day").between(history_start_date, previous_day))
    activity_buckets = checkpoint_dataframe(triples.compute_activity_buckets(window_events, conversion_relations))
    return Subgraph(
        triples.build_behavior_triples(activity_buckets, as_of),
        _select_entities(activity_buckets, entities.build_activity_bucket_entity()),
        _build_daily_filter(triples.BEHAVIOR_KIND, [previous_day]),
    )


def build_graph_writes(subgraphs: Sequence[Subgraph], stored_entities: DataFrame) -> list[TableWrite[DataFrame]]:
    """Return the writes that add the new entities, and replace `subgraphs` and the service edges."""
    new_entities = checkpoint_dataframe(
        reduce(DataFrame.union, (subgraph.entities for subgraph in subgraphs))
        .distinct()
        .join(stored_entities, on=ENTITIES.column_names, how="left_anti")
    )
    # A stored entity whose id collides with a new one is appended too, so that the uniqueness check fails.
    colliding_entities = stored_entities.join(new_entities, on="entity", how="left_semi")
    service_triples = triples.build_service_triples(stored_entities.union(new_entities))
    new_triples = reduce(DataFrame.unionByName, [*(subgraph.triples for subgraph in subgraphs), service_triples])
    replaced_rows = RowFilter({"kind": ["service"]})
    for subgraph in subgraphs:
        replaced_rows |= subgraph.replaced_rows
    return [
        TableWrite(ENTITIES, new_entities.union(colliding_entities), Append()),
        TableWrite(TRIPLES, new_triples, ReplaceWhere(replaced_rows), min_row_count=1),
    ]


def _build_daily_filter(kind: str, days: Collection[date]) -> RowFilter:
    return RowFilter({"kind": [kind], "month": {day.replace(day=1) for day in days}, "day": days})


def _exclude_attributes(rows: DataFrame, names: list[str]) -> DataFrame:
    return rows.where(~F.col("name").isin(names))


def _select_entities(rows: DataFrame, *row_entities: entities.Entity) -> DataFrame:
    return rows.select(F.inline(F.array(*(F.struct(*entity.columns) for entity in row_entities))))
