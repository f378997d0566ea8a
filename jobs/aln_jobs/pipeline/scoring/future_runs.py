"""Recovers a lake in which an earlier release published audiences for a mistyped, future as-of date."""

from collections.abc import Collection
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from aln_jobs.audiences.status import CampaignRunRow
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_schemas.tables import AUDIENCES, CAMPAIGN_RUNS, EVALUATIONS, EXCLUSIONS, SEEDS
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import ReplaceWhere, TableWrite


def is_future_run(run: CampaignRunRow, today: date, timezone: str) -> bool:
    """Return whether `run` is as of a date after `today` that was already too late to be valid at its publication."""
    publication_date = run["published_at"].astimezone(ZoneInfo(timezone)).date()
    return bool(run["as_of"] > max(today, publication_date + timedelta(1)))


def find_future_runs(context: PipelineContext, parameters: RunParameters) -> list[CampaignRunRow]:
    """Return the rows of `campaign_runs` that are future runs."""
    runs = context.tables.read_rows(CAMPAIGN_RUNS)
    return [run for run in runs if is_future_run(run, parameters.today, context.config.timezone)]


def delete_future_runs(context: PipelineContext, parameters: RunParameters, campaign_names: Collection[str]) -> None:
    """Delete the future runs of `campaign_names`, which must have a valid live run to replace them."""
    days = {run["as_of"] for run in find_future_runs(context, parameters) if run["campaign"] in campaign_names}
    if not days:
        return
    for day in days:
        context.checkpoints.clear_scope(f"audiences/{day}")
        context.models.delete_record(day)
    mode = ReplaceWhere(RowFilter({"as_of": days, "campaign": campaign_names}))
    # `campaign_runs` is first, because it determines which audience is current.
    for table in (CAMPAIGN_RUNS, AUDIENCES, SEEDS, EXCLUSIONS, EVALUATIONS):
        context.tables.commit_unvalidated(TableWrite(table, [], mode))
