"""Checks, without a JVM, whether the event sources have delivered the files that a run needs."""

from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.loading import compute_source_checks, find_load_plans, load_daily_summary
from aln_schemas.tables import SOURCE_CHECKS


def find_overdue_sources(context: PipelineContext, parameters: RunParameters) -> list[str]:
    """Return the names of the event sources that are overdue and have no files to load. A new lake has none."""
    if not context.tables.has_table(SOURCE_CHECKS):
        return []
    sources_with_new_files = {load_plan.name for load_plan in find_load_plans(context, ["events"])}
    checks = compute_source_checks(context, load_daily_summary(context, parameters))
    return [check.source for check in checks if check.overdue_day_count and check.source not in sources_with_new_files]
