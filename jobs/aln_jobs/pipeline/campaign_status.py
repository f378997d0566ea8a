"""Reads the status of the campaigns from the lake."""

from datetime import date

from aln_jobs.audiences.status import CampaignStatusIndex, find_latest_live_runs
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_schemas.tables import CAMPAIGN_RUNS

_CURRENT_SCOPE = "current"  # written by `current_audiences`


def get_current_as_of(context: PipelineContext, parameters: RunParameters) -> date:
    """Return the date for which `current_audiences` was last published, or else `parameters.as_of`."""
    return date.fromisoformat(context.checkpoints.get_values(_CURRENT_SCOPE).get("as_of", str(parameters.as_of)))


def load_campaign_status(context: PipelineContext, parameters: RunParameters) -> CampaignStatusIndex:
    """Read `campaign_runs` and index it. A backfill does not change the date on which states are evaluated."""
    last_recorded_day = context.checkpoints.get_values(_CURRENT_SCOPE).get("day", str(date.min))
    return CampaignStatusIndex(
        campaigns=context.campaigns,
        latest_runs=find_latest_live_runs(context.tables.read_rows(CAMPAIGN_RUNS)),
        as_of=get_current_as_of(context, parameters) if parameters.backfill else parameters.as_of,
        last_recorded_day=date.fromisoformat(last_recorded_day),
    )
