"""Exports the graph as of the run's date, as Parquet files and a manifest that the trainer reads without Spark."""

from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.graph_update import plan_graph_update
from aln_jobs.pipeline.loading import load_daily_summary
from aln_jobs.pipeline.models import is_training_day
from aln_schemas.artifacts.snapshot import serialize_snapshot_settings
from aln_schemas.artifacts.training import TrainingConfig
from aln_schemas.errors import NotReadyError
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.tables import ITEMS, USERS


def execute_stage(context: PipelineContext, parameters: RunParameters) -> str | None:
    """Write the snapshot of the as-of date. Return a summary, or None if one exists for the same inputs."""
    config = context.config
    summary = load_daily_summary(context, parameters)
    summary.require_events()
    conversions = [f"action:{relation}" for relation in summary.get_conversion_relations()]
    training = TrainingConfig.from_dict(config.training.to_trainer_options())
    include_activity_buckets = is_training_day(context, parameters)
    scope = f"snapshots/{parameters.as_of}"
    expected = {
        "inputs": compute_fingerprint(
            serialize_snapshot_settings(parameters.as_of, conversions, config.training.horizon_days, training),
            summary.compute_fingerprint(summary.history_start_date),
            context.tables.get_table_versions(ITEMS, USERS),
            (sorted(config.items), sorted(config.users), config.sensitive_attributes),
            include_activity_buckets,
        )
    }
    if context.checkpoints.is_up_to_date(scope, expected) and context.artifacts.has_artifact(
        "snapshots", context.checkpoints.get_values(scope)["name"]
    ):
        return None
    if plan_graph_update(context, parameters):
        raise NotReadyError("The graph is older than the events. Run the stage `triples` first.")

    from aln_jobs.pipeline.snapshot_writer import write_snapshot  # imports PySpark

    manifest = write_snapshot(
        context, summary, conversions, training, include_activity_buckets=include_activity_buckets
    )
    context.checkpoints.record_values(scope, expected | {"name": manifest.name})
    return f"{manifest.user_edge_count + manifest.catalog_edge_count:,} edges"
