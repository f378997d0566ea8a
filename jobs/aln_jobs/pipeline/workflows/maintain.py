"""Applies retention, and compacts and vacuums the tables. Needs no JVM."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path

from aln_jobs.pipeline.campaign_status import load_campaign_status
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.locking import acquire_write_lock
from aln_jobs.storage.objects import ObjectStore
from aln_jobs.storage.tables import TableStore
from aln_schemas import tables
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import ReplaceWhere, TableWrite

# The other tables are overwritten whole, and a new version of some of them would invalidate a checkpoint.
_COMPACTED_TABLES = (
    tables.EVENTS,
    tables.WAITING_EVENTS,
    tables.EVENT_DAYS,
    tables.LINKS,
    tables.LOADS,
    tables.TRIPLES,
    tables.ENTITIES,
    tables.ASSIGNMENTS,
    tables.CAMPAIGN_RUNS,
    tables.EVALUATIONS,
    tables.EXPORTS,
    tables.SOURCE_CHECKS,
    tables.RUNS,
)
_VACUUM_RETENTION_HOURS = 7 * 24  # longer than any reader runs
_TARGET_FILE_BYTES = 128 * 2**20


@dataclass(frozen=True)
class MaintenanceResult:
    """The numbers of things that maintenance removed."""

    audience_day_count: int
    artifact_count: int  # snapshots, embeddings and models
    validation_run_count: int  # runs whose validation results expired
    compacted_file_count: int  # small data files that were merged into larger ones
    vacuumed_file_count: int  # data files that no table version refers to


def maintain_lake(context: PipelineContext, parameters: RunParameters) -> MaintenanceResult:
    """Delete the audiences, artifacts and logs that are older than `retention`, then compact and vacuum the tables."""
    context.tables.validate_formats()
    retention = context.config.retention
    with acquire_write_lock(context, parameters, "maintain"), context.acquire_lock("train", "`maintain`"):
        latest_run_days = {row["as_of"] for row in load_campaign_status(context, parameters).latest_runs.values()}
        # Retention counts back from the latest audience, so that an idle lake loses nothing.
        reference_date = min(parameters.today, max(latest_run_days, default=parameters.today))
        audience_day_count = 0
        if retention.audience_days:
            audience_cutoff = reference_date - timedelta(retention.audience_days)
            audience_day_count = _delete_audiences(context, audience_cutoff, latest_run_days)
        artifact_cutoff = reference_date - timedelta(retention.artifact_days)
        artifact_count = _delete_artifacts(context, artifact_cutoff, latest_run_days)
        log_cutoff = parameters.today - timedelta(retention.log_days)
        validation_run_count = _delete_validation_results(context.objects, log_cutoff)
        _rotate_log(context.spark_log_path, parameters.started_at, log_cutoff)
        compacted_file_count = _compact_tables(context.tables)
        vacuumed_file_count = _vacuum_tables(context.tables)
    return MaintenanceResult(
        audience_day_count, artifact_count, validation_run_count, compacted_file_count, vacuumed_file_count
    )


def _delete_audiences(context: PipelineContext, cutoff: date, latest_run_days: set[date]) -> int:
    published_days = {row["as_of"] for row in context.tables.read_rows(tables.CAMPAIGN_RUNS)}
    expired_days = sorted(day for day in published_days - latest_run_days if day < cutoff)
    if not expired_days:
        return 0
    for day in expired_days:
        context.checkpoints.clear_scope(f"audiences/{day}")
    for table in (tables.EXCLUSIONS, tables.SEEDS, tables.AUDIENCES, tables.CAMPAIGN_RUNS):
        context.tables.commit_unvalidated(TableWrite(table, [], ReplaceWhere(RowFilter({"as_of": expired_days}))))
    return len(expired_days)


def _delete_artifacts(context: PipelineContext, cutoff: date, latest_run_days: set[date]) -> int:
    """Delete the artifacts from before `cutoff`, except those that the audiences and the latest model need."""
    records = context.models.list_records()
    retained_records = [record for record in records[:-1] if str(record.training_day) >= str(cutoff)] + records[-1:]
    retained_names = {row["model_version"] for row in context.tables.read_rows(tables.CAMPAIGN_RUNS)}
    retained_names |= {name for record in retained_records for name in (record.version, record.snapshot)}
    retained_names |= {context.checkpoints.get_values(f"vectors/{day}").get("name") for day in latest_run_days}
    expired_artifacts = [
        (kind, name)
        for kind in ("vectors", "snapshots", "models")
        for name in context.artifacts.list_artifacts(kind)
        if _is_dated_before(name, cutoff) and name not in retained_names
    ]
    for kind, name in expired_artifacts:
        context.artifacts.delete_artifact(kind, name)
    return len(expired_artifacts)


def _delete_validation_results(objects: ObjectStore, cutoff: date) -> int:
    expired_names = [name for name in objects.list_names("checks") if _is_dated_before(name, cutoff)]
    for name in expired_names:
        objects.delete_path(f"checks/{name}")
    return len(expired_names)


def _rotate_log(log_path: Path, started_at: datetime, cutoff: date) -> None:
    """Append `started_at` to the log's file name, and delete the logs that were rotated before `cutoff`."""
    if log_path.exists() and log_path.stat().st_size:
        log_path.replace(log_path.with_name(f"{log_path.name}.{started_at:%Y-%m-%dT%H%M%S}"))
    for rotated_path in log_path.parent.glob(f"{log_path.name}.*"):
        if _is_dated_before(rotated_path.suffix.removeprefix("."), cutoff):
            rotated_path.unlink()


def _is_dated_before(name: str, cutoff: date) -> bool:
    """Compare a `name` that starts with an ISO date. A temporary name starts with a dot, so it is always earlier."""
    return name < cutoff.isoformat()


def _compact_tables(table_store: TableStore) -> int:
    return sum(
        table_store.open_table(table).optimize.compact(target_size=_TARGET_FILE_BYTES)["numFilesRemoved"]
        for table in _COMPACTED_TABLES
    )


def _vacuum_tables(table_store: TableStore) -> int:
    file_count = 0
    for delta_table in map(table_store.open_table, tables.TABLES):
        file_count += len(delta_table.vacuum(_VACUUM_RETENTION_HOURS, dry_run=False, full=True))
        delta_table.create_checkpoint()
        delta_table.cleanup_metadata()
    return file_count
