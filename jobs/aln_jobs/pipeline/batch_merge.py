"""Reads the stored rows that batches are merged into, and calls the merge transforms.

The column `aliases.claims` counts the users linked to an alias; more than one makes the alias ambiguous.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame

from aln_jobs.ingestion.identity.links import update_aliases
from aln_jobs.ingestion.merge.attributes import build_source_filter, merge_attributes
from aln_jobs.ingestion.merge.events import EventMerge, StoredEvents, merge_events
from aln_jobs.ingestion.parsing.batch import SourceBatch
from aln_jobs.ingestion.sources.events import EventBatch
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_schemas.tables import ALIASES, CONTACTS, EVENT_DAYS, EVENTS, ITEMS, LINKS, USERS, WAITING_EVENTS
from aln_schemas.tables.table import Table
from aln_schemas.tables.writes import TableWrite

logger = logging.getLogger(__name__)


def merge_event_batches(
    context: PipelineContext, parameters: RunParameters, batches: Sequence[SourceBatch], dirty_days: set[date] | None
) -> EventMerge:
    """Merge the event and identity batches. The result's writes include those of `links` and `aliases`.

    Args:
        dirty_days: Days to rewrite even if no batch affects them. None means all days.
    """
    config = context.config
    event_batches = [batch for batch in batches if isinstance(batch, EventBatch)]
    may_relink = dirty_days != set() or any(batch.load_plan.section == "identities" for batch in batches)
    if not event_batches and not may_relink:
        return EventMerge()

    timezone = ZoneInfo(config.timezone)
    stored = _load_stored_events(context, dirty_days, has_batches=bool(event_batches))
    may_load_unresolved = any(batch.load_plan.source.alias or batch.load_plan.source.order for batch in event_batches)
    if not (may_relink or may_load_unresolved or config.identities) and context.tables.is_empty(WAITING_EVENTS):
        return merge_events(event_batches, stored, None, parameters.started_at, timezone)

    spark_tables = context.open_spark_tables()
    alias_update = update_aliases(
        batches,
        spark_tables.read_table(LINKS),
        spark_tables.read_table(ALIASES),
        identity_sources=list(config.identities),
        local_id_services=config.local_id_services,
    )
    event_merge = merge_events(event_batches, stored, alias_update, parameters.started_at, timezone)
    if ambiguous_count := alias_update.aliases.where("claims > 1").count():
        logger.info("  %s aliases are claimed by more than one user, and stay unlinked", f"{ambiguous_count:,}")
    # `aliases` is committed after the events: until then, the next run finds the same aliases relinked.
    writes = (alias_update.links_write, *event_merge.writes, TableWrite(ALIASES, alias_update.aliases))
    return replace(event_merge, writes=writes)


def merge_attribute_batches(
    context: PipelineContext, parameters: RunParameters, batches: Sequence[SourceBatch]
) -> list[TableWrite[DataFrame]]:
    """Return the writes that merge the item and user batches into `items`, `users` and `contacts`."""
    item_batches = [batch for batch in batches if batch.load_plan.section == "items"]
    user_batches = [batch for batch in batches if batch.load_plan.section == "users"]
    writes = []
    if item_batches:
        writes.append(_merge_into_table(context, ITEMS, item_batches, parameters.today))
    if user_batches:
        writes.append(_merge_into_table(context, USERS, user_batches, parameters.today))
        has_contacts = any(batch.load_plan.source.email or batch.load_plan.source.phone for batch in user_batches)
        if has_contacts or not context.tables.is_empty(CONTACTS):
            writes.append(_merge_into_table(context, CONTACTS, user_batches, parameters.today))
    return writes


def _load_stored_events(
    context: PipelineContext, dirty_days: set[date] | None, *, has_batches: bool
) -> StoredEvents | None:
    """Return None for a first load."""
    has_unresolved_events = not context.tables.is_empty(WAITING_EVENTS)
    if has_batches and not has_unresolved_events and context.tables.is_empty(EVENTS):
        return None
    spark_tables = context.open_spark_tables()
    return StoredEvents(
        events=spark_tables.read_table(EVENTS),
        unresolved_events=spark_tables.read_table(WAITING_EVENTS) if has_unresolved_events else None,
        dirty_days=None if context.tables.is_empty(EVENT_DAYS) else dirty_days,
    )


def _merge_into_table(
    context: PipelineContext, table: Table, batches: Sequence[SourceBatch], today: date
) -> TableWrite[DataFrame]:
    stored_rows = None
    if not context.tables.is_empty(table):
        stored_rows = context.open_spark_tables().read_table(table, build_source_filter(batches))
    return merge_attributes(table, batches, stored_rows, today)
