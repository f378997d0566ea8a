"""Loads raw files into `events`, `items`, `users` and `contacts`, and accounts for every row in `loads`."""

from collections.abc import Sequence
from datetime import date

from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.loading import find_load_plans

_CHECKPOINT_SCOPE = "events"
_IDENTITY_SERVICES_KEY = "linking"  # the service of each `identities` source with which the events were linked
_UNCOMMITTED_DAYS_KEY = "unsettled"  # the days of an unfinished commit; None means all days


def execute_stage(
    context: PipelineContext,
    parameters: RunParameters,
    sections: Sequence[str] = ("events", "items", "users", "identities"),
) -> str | None:
    """Load the new and changed files of the sources in `sections`. Return a summary, or None if there is no work."""
    load_plans = find_load_plans(context, sections)
    dirty_days = _find_dirty_days(context)
    if not load_plans and dirty_days == set():
        return None

    # These modules import PySpark.
    from aln_jobs.pipeline.batch_merge import merge_attribute_batches, merge_event_batches
    from aln_jobs.pipeline.batches import commit_batches, read_batches

    batches = read_batches(context, load_plans)
    event_merge = merge_event_batches(context, parameters, batches, dirty_days)
    # Several tables change for these days. If this run fails between two commits, the next run rewrites the days.
    days = event_merge.rewritten_days
    uncommitted_days = None if days is None else sorted(map(str, days))
    context.checkpoints.record_values(_CHECKPOINT_SCOPE, {_UNCOMMITTED_DAYS_KEY: uncommitted_days})
    writes = [*event_merge.writes, *merge_attribute_batches(context, parameters, batches)]
    summary = commit_batches(context, parameters, batches, writes, event_merge)
    context.checkpoints.record_values(
        _CHECKPOINT_SCOPE, {_IDENTITY_SERVICES_KEY: _get_identity_services(context), _UNCOMMITTED_DAYS_KEY: []}
    )
    return summary


def _get_identity_services(context: PipelineContext) -> dict[str, str]:
    return {name: source.service for name, source in context.config.identities.items()}


def _find_dirty_days(context: PipelineContext) -> set[date] | None:
    """Return the days to rewrite even without new files. None means all days, as when a service gains local ids."""
    checkpoint = context.checkpoints.get_values(_CHECKPOINT_SCOPE)
    uncommitted_days = checkpoint.get(_UNCOMMITTED_DAYS_KEY, [])
    if uncommitted_days is None or checkpoint.get(_IDENTITY_SERVICES_KEY, {}) != _get_identity_services(context):
        return None
    return set(map(date.fromisoformat, uncommitted_days))
