"""Builds `triples` and `entities` from events and attributes. Only the stale days and kinds are rebuilt."""

from collections import Counter
from datetime import date
from typing import TYPE_CHECKING

from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.graph_update import GraphUpdatePlan, plan_graph_update
from aln_jobs.pipeline.loading import load_daily_summary
from aln_schemas.tables import ENTITIES, EVENTS, ITEMS, USERS
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import TableWrite
from aln_schemas.text import format_count

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def execute_stage(context: PipelineContext, parameters: RunParameters) -> str | None:
    """Rebuild the stale partitions of the graph. Return a summary, or None if the graph is up to date."""
    update_plan = plan_graph_update(context, parameters)
    if update_plan is None:
        return None
    writes = _build_writes(context, parameters, update_plan)
    with context.checkpoints.track_update(update_plan.checkpoint_scope, update_plan.expected_fingerprints):
        context.open_spark_tables().commit_writes(*writes)
    partitions = {
        f"{format_count(len(update_plan.stale_days), 'day')} of events": bool(update_plan.stale_days),
        "items": update_plan.has_stale_items,
        "users": update_plan.has_stale_users,
        "activity": update_plan.has_stale_activity_buckets,
    }
    return f"updated in the graph: {', '.join(name for name, is_stale in partitions.items() if is_stale)}"


def _build_writes(
    context: PipelineContext, parameters: RunParameters, update_plan: GraphUpdatePlan
) -> "list[TableWrite[DataFrame]]":
    from aln_jobs.graph import subgraphs  # imports PySpark

    config = context.config
    spark_tables = context.open_spark_tables()
    summary = load_daily_summary(context, parameters)
    rebuilt_subgraphs = []
    if days := update_plan.stale_days:
        daily_event_counts = Counter[date]()
        for row in summary.rows:
            if row.day in days:
                daily_event_counts[row.day] += row.event_count
        core_count = spark_tables.spark.sparkContext.defaultParallelism
        shard_count = subgraphs.compute_shard_count(daily_event_counts, core_count)
        events = spark_tables.read_table(EVENTS, RowFilter.from_days(days))
        rebuilt_subgraphs.append(subgraphs.build_action_subgraph(events, days, shard_count))
    if update_plan.has_stale_items:
        items = spark_tables.read_table(ITEMS, RowFilter({"source": list(config.items)}))
        rebuilt_subgraphs.append(subgraphs.build_item_subgraph(items, config.sensitive_attributes))
    if update_plan.has_stale_users:
        users = spark_tables.read_table(USERS, RowFilter({"source": list(config.users)}))
        rebuilt_subgraphs.append(subgraphs.build_user_subgraph(users, config.sensitive_attributes))
    if update_plan.has_stale_activity_buckets:
        events = spark_tables.read_table(EVENTS)
        relations = summary.get_conversion_relations()
        rebuilt_subgraphs.append(
            subgraphs.build_behavior_subgraph(events, summary.history_start_date, parameters.as_of, relations)
        )
    return subgraphs.build_graph_writes(rebuilt_subgraphs, spark_tables.read_table(ENTITIES))
