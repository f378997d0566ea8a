"""Writes the files of a snapshot, and publishes them under a name that is derived from their content."""

import logging
import math
from dataclasses import replace

from pyspark.sql import DataFrame

from aln_jobs.graph.bots import find_bot_entities
from aln_jobs.graph.snapshot import (
    collect_relation_totals,
    select_item_catalog_edges,
    select_snapshot_triples,
    select_user_edges,
    select_window_actions,
    summarize_edges,
)
from aln_jobs.ingestion.daily_summary import DailyEventSummary
from aln_jobs.pipeline.context import PipelineContext
from aln_jobs.spark.dataframes import checkpoint_dataframe, escape_glob
from aln_schemas.artifacts.files import TEMPORARY_SUFFIX
from aln_schemas.artifacts.snapshot import (
    CATALOG_EDGES_DIRECTORY,
    MANIFEST_FILE,
    SHARD_COLUMN,
    USER_EDGES_DIRECTORY,
    SnapshotManifest,
)
from aln_schemas.artifacts.training import TrainingConfig
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.tables import TRIPLES

logger = logging.getLogger(__name__)

_ARTIFACT_KIND = "snapshots"
_TEMPORARY_NAME = TEMPORARY_SUFFIX
_EVENTS_PER_SHARD = 2_000_000
_NAME_HASH_LENGTH = 10


def write_snapshot(
    context: PipelineContext,
    summary: DailyEventSummary,
    conversions: list[str],
    training: TrainingConfig,
    *,
    include_activity_buckets: bool,
) -> SnapshotManifest:
    """Write the snapshot as of `summary.as_of`. An existing snapshot with the same content is kept.

    Args:
        conversions: The relations to predict, as `action:service/action`.
    """
    as_of = summary.as_of
    triples = context.open_spark_tables().read_table(TRIPLES)
    bot_entities = find_bot_entities(select_window_actions(triples, summary.history_start_date, as_of))
    if bot_entities:
        logger.info("  %s users are classified as bots by event count, and count as cold", f"{len(bot_entities):,}")
    snapshot_triples = select_snapshot_triples(
        triples, summary.history_start_date, as_of, summary.get_returnable_relation_groups(), bot_entities
    )
    shard_count = math.ceil(sum(row.event_count for row in summary.in_window) / _EVENTS_PER_SHARD)

    context.artifacts.delete_artifact(_ARTIFACT_KIND, _TEMPORARY_NAME)
    uri = context.artifacts.get_uri(_ARTIFACT_KIND, _TEMPORARY_NAME)
    user_edges = select_user_edges(snapshot_triples, shard_count, include_activity_buckets=include_activity_buckets)
    user_edge_summary = _write_edges(user_edges, f"{uri}/{USER_EDGES_DIRECTORY}", SHARD_COLUMN)
    catalog_edges = select_item_catalog_edges(snapshot_triples, user_edge_summary)
    catalog_edge_summary = _write_edges(catalog_edges, f"{uri}/{CATALOG_EDGES_DIRECTORY}")
    user_totals = collect_relation_totals(user_edge_summary)
    catalog_totals = collect_relation_totals(catalog_edge_summary)

    manifest = SnapshotManifest(
        name="",
        as_of=as_of,
        relations=sorted(user_totals | catalog_totals),
        conversions=conversions,
        horizon_days=context.config.training.horizon_days,
        training=training,
        shard_count=shard_count,
        user_edge_count=sum(edge_count for edge_count, _ in user_totals.values()),
        catalog_edge_count=sum(edge_count for edge_count, _ in catalog_totals.values()),
    )
    content_hash = compute_fingerprint(manifest.to_unnamed_dict(), [user_totals, catalog_totals])
    manifest = replace(manifest, name=f"{as_of}-{content_hash[:_NAME_HASH_LENGTH]}")
    _publish_snapshot(context, manifest)
    return manifest


def _write_edges(edges: DataFrame, uri: str, *partition_columns: str) -> DataFrame:
    """Write `edges` as Parquet, and return `summarize_edges` of the written files."""
    # Dictionary encoding of the ids would take a quarter of the write time.
    writer = edges.write.options(**{f"parquet.enable.dictionary#{column}": False for column in ("head", "tail")})
    writer.parquet(uri, partitionBy=list(partition_columns))
    written_edges = edges.sparkSession.read.schema(edges.schema).parquet(escape_glob(uri))
    return checkpoint_dataframe(summarize_edges(written_edges.select(edges.columns)))


def _publish_snapshot(context: PipelineContext, manifest: SnapshotManifest) -> None:
    artifacts = context.artifacts
    prefix = artifacts.get_prefix(_ARTIFACT_KIND, _TEMPORARY_NAME)
    context.objects.write_bytes(f"{prefix}/{MANIFEST_FILE}", manifest.to_json())
    if not artifacts.has_artifact(_ARTIFACT_KIND, manifest.name):
        artifacts.rename_artifact(_ARTIFACT_KIND, _TEMPORARY_NAME, manifest.name)
    artifacts.delete_artifact(_ARTIFACT_KIND, _TEMPORARY_NAME)
