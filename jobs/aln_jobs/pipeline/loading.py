"""Loads the state of ingestion from the lake, without a JVM."""

from collections.abc import Sequence
from typing import Any

from aln_jobs.ingestion.daily_summary import DailyEventCount, DailyEventSummary
from aln_jobs.ingestion.freshness import SourceCheck, check_source_freshness
from aln_jobs.ingestion.load_plan import INFERRED_FORMATS_GROUP, SECTION_TABLES, LoadHistory, SourceLoadPlan, plan_loads
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_schemas.tables import EVENT_DAYS, LOADS, SOURCE_CHECKS


def load_daily_summary(context: PipelineContext, parameters: RunParameters) -> DailyEventSummary:
    """Read `event_days`."""
    return DailyEventSummary(
        rows=[DailyEventCount.from_row(row) for row in context.tables.read_rows(EVENT_DAYS)],
        as_of=parameters.as_of,
        history_start_date=context.config.get_history_start_date(parameters.as_of),
        conversion_actions=context.config.training.conversions or (),
    )


def find_load_plans(
    context: PipelineContext, sections: Sequence[str], source_name: str | None = None
) -> list[SourceLoadPlan[Any]]:
    """Return a plan for each source in `sections` that has files to load, optionally only for `source_name`."""
    history = LoadHistory(
        context.tables.read_rows(LOADS),
        {section: context.tables.get_table_ids(*SECTION_TABLES[section]) for section in sections},
        context.state.list_entries(INFERRED_FORMATS_GROUP),
    )
    return plan_loads(context.workspace, history, sections, source_name)


def compute_source_checks(context: PipelineContext, summary: DailyEventSummary) -> list[SourceCheck]:
    """Check the freshness of every configured event source against the stored checks and loads."""
    tables = context.tables
    return check_source_freshness(
        context.config.events, summary, tables.read_rows(SOURCE_CHECKS), tables.read_rows(LOADS)
    )
