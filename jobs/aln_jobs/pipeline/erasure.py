"""Erases users from everything that is stored.

Their hashes are committed to `erased` first, and every later step derives from that table, so the next run can finish
an interrupted erasure.
"""

import secrets

import numpy as np
from pyspark.sql import functions as F

from aln_jobs.ingestion.merge.events import summarize_event_days
from aln_jobs.ingestion.merge.unresolved import collect_distinct_days
from aln_jobs.ingestion.parsing.raw_rows import STAGING_PREFIX
from aln_jobs.pipeline.batches import load_erasure_filter
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.erasure_checkpoint import is_erasure_unfinished, record_erasure_finished
from aln_jobs.pipeline.identity import load_identity_tables
from aln_jobs.privacy.artifact_erasure import erase_from_artifact
from aln_jobs.privacy.erased_rows import PERSONAL_TABLES, ErasedRowFinder, select_erased_entities
from aln_jobs.privacy.erasure_hashes import compute_erasure_hashes
from aln_jobs.privacy.erasure_request import ErasureRequest, validate_matches
from aln_jobs.privacy.identifier_matching import IdentifierTables, find_matches, normalize_identifiers
from aln_jobs.privacy.opt_outs import get_consent_services
from aln_jobs.spark.dataframes import MAX_BROADCAST_ROWS, anti_join, semi_join
from aln_jobs.storage.artifacts import ARTIFACT_KINDS, ArtifactStore
from aln_jobs.storage.state import StateStore
from aln_schemas.artifacts.files import TEMPORARY_SUFFIX
from aln_schemas.tables import CONTACTS, ENTITIES, ERASED, EVENT_DAYS, EVENTS, LINKS, WAITING_EVENTS
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.table import Table
from aln_schemas.tables.writes import Append, ReplaceWhere, TableWrite

_SALT_BYTES = 32
_LEGACY_STAGING_PREFIX = "drafts"  # uncommitted data files that a crashed run of an earlier release may have left


def record_erasure(context: PipelineContext, parameters: RunParameters, request: ErasureRequest) -> int:
    """Commit the hashes of the requested users, and return how many identifiers matched a stored or erased user.

    An unknown identifier is recorded too, so that it is never ingested.
    """
    if is_erasure_unfinished(context):  # otherwise a partly erased user would match both as stored and as erased
        finish_erasure(context)
    salt = _ensure_salt(context.state)
    spark_tables = context.open_spark_tables()
    identifier_tables = IdentifierTables(
        identity=load_identity_tables(context),
        all_contacts=spark_tables.read_table(CONTACTS),
        links=spark_tables.read_table(LINKS),
        events=spark_tables.read_table(EVENTS),
        unresolved_events=spark_tables.read_table(WAITING_EVENTS),
    )
    identifier_rows = normalize_identifiers(spark_tables.spark, request.identifiers)
    matches = find_matches(identifier_rows, request, identifier_tables, load_erasure_filter(context), context.config)
    validate_matches(matches)
    hashes = compute_erasure_hashes(
        identifier_rows, matches, request, identifier_tables, context.config.local_id_services, salt
    )
    new_hashes = hashes.subtract(spark_tables.read_table(ERASED).select("hash"))
    spark_tables.commit_writes(TableWrite(ERASED, new_hashes.withColumn("day", F.lit(parameters.today)), Append()))
    return len({match.key for match in matches})


def finish_erasure(context: PipelineContext) -> None:
    """Delete the users in `erased` from all tables, old data files, artifacts and logs."""
    erasure_filter = load_erasure_filter(context)
    entities = select_erased_entities(context.open_spark_tables().read_table(ENTITIES), erasure_filter)
    finder = ErasedRowFinder(erasure_filter, entities, get_consent_services(context.config))
    for table in PERSONAL_TABLES:
        if table is not ENTITIES:
            _erase_from_table(context, table, finder)
    with context.acquire_lock("train", "`erase`"):
        entity_ids = np.array(sorted({row.entity for row in entities.collect()}), np.int64)
        _erase_from_artifacts(context.artifacts, entity_ids)
        context.models.pin_models()
    _erase_from_table(context, ENTITIES, finder)  # last, because only this table maps the users to their entity ids

    for table in PERSONAL_TABLES:
        delta_table = context.tables.open_table(table)
        delta_table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=True)
        context.objects.delete_side_files(table.name)
    temporary_names = [name for name in context.objects.list_names("") if name.endswith(TEMPORARY_SUFFIX)]
    for name in (STAGING_PREFIX, _LEGACY_STAGING_PREFIX, *temporary_names):
        context.objects.delete_path(name)
    for log_path in context.spark_log_path.parent.glob(f"{context.spark_log_path.name}*"):
        log_path.write_text("")
    record_erasure_finished(context)


def _ensure_salt(state: StateStore) -> str:
    if not state.get_entry("salt"):
        state.put_entry("salt", {"salt": secrets.token_hex(_SALT_BYTES)})
    return str(state.get_entry("salt")["salt"])


def _erase_from_table(context: PipelineContext, table: Table, finder: ErasedRowFinder) -> None:
    if context.tables.is_empty(table):
        return
    spark_tables = context.open_spark_tables()
    rows = spark_tables.read_table(table)
    erased_keys = finder.select_erased_keys(table, rows)
    key_count = erased_keys.count()
    if not key_count:
        return
    if key_count <= MAX_BROADCAST_ROWS:
        erased_keys = F.broadcast(erased_keys)
    if table is EVENTS:
        # `event_days` is committed first: once the events are deleted, the affected days cannot be found again.
        days = collect_distinct_days(semi_join(rows, erased_keys, erased_keys.columns))
        affected_events = spark_tables.read_table(EVENTS, RowFilter.from_days(days))
        summaries = summarize_event_days(anti_join(affected_events, erased_keys, erased_keys.columns))
        spark_tables.commit_writes(TableWrite(EVENT_DAYS, summaries, ReplaceWhere(RowFilter({"day": days}))))
    spark_tables.delete_rows(table, erased_keys)


def _erase_from_artifacts(artifacts: ArtifactStore, entity_ids: np.ndarray) -> None:
    for kind in ARTIFACT_KINDS:
        for name in artifacts.list_artifacts(kind):
            if name.startswith(".") or not artifacts.has_artifact(kind, name):
                artifacts.delete_artifact(kind, name)  # left incomplete by a crashed run
            elif len(entity_ids):
                erase_from_artifact(artifacts.get_directory(kind, name), entity_ids)
                artifacts.upload_artifact(kind, name)
