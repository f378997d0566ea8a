"""Stops the run if a normally busy source has delivered no events, so that the current audiences stay unchanged."""

import logging

from aln_jobs.ingestion.freshness import OverdueSourcesError
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.loading import compute_source_checks, load_daily_summary
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.tables import CAMPAIGN_RUNS, SOURCE_CHECKS
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import ReplaceWhere, TableWrite

logger = logging.getLogger(__name__)


def execute_stage(context: PipelineContext, parameters: RunParameters) -> str | None:
    """Check the freshness of the event sources. Return a summary, or None if the same events have already passed.

    Raises:
        OverdueSourcesError: If a source is overdue. No row is committed to `source_checks` then.
    """
    as_of = parameters.as_of
    summary = load_daily_summary(context, parameters)
    summary.require_events()
    scope = f"validated/{as_of}"
    expected = {"inputs": compute_fingerprint(summary.compute_fingerprint(), sorted(context.config.events))}
    if context.checkpoints.is_up_to_date(scope, expected):
        return None

    checks = compute_source_checks(context, summary)
    overdue_checks = [check for check in checks if check.overdue_day_count]
    # Before the first audience is published, there is no audience to protect.
    if overdue_checks and not (parameters.skip_gates or context.tables.is_empty(CAMPAIGN_RUNS)):
        raise OverdueSourcesError(overdue_checks)
    rows = [check.allow_missing_days().to_row(as_of, was_skipped=parameters.skip_gates) for check in checks]
    context.tables.commit_writes(TableWrite(SOURCE_CHECKS, rows, ReplaceWhere(RowFilter({"as_of": [as_of]}))))

    warnings = [check.format_missing_days() for check in overdue_checks]
    warnings += [
        f"events.{check.source} had {check.event_count:,} events; {check.expected_count:,} were expected."
        for check in checks
        if check.has_low_volume
    ]
    for warning in warnings:
        logger.warning("  %s", warning)
    context.checkpoints.record_values(scope, expected)
    return f"{len(checks) - len(warnings):,} of {len(checks):,} sources as expected"
