"""Commits one date's audiences, with their seeds, exclusions, traits and funnel counts."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date

from pyspark.sql import functions as F

from aln_jobs.audiences.builder import Audiences
from aln_jobs.audiences.funnel import FunnelCounts
from aln_jobs.audiences.holdout import is_held_out
from aln_jobs.audiences.labels import is_seed
from aln_jobs.audiences.resolution import ResolvedCampaign
from aln_jobs.audiences.run_history import is_latest_live_run, select_experiment, serialize_campaign_config
from aln_jobs.audiences.status import CampaignRunRow, find_latest_live_runs
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.scoring.future_runs import is_future_run
from aln_jobs.storage.entity_names import find_entity_names
from aln_schemas.tables import AUDIENCES, CAMPAIGN_RUNS, EXCLUSIONS, SEEDS, TRAITS
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import ReplaceWhere, TableWrite


def publish_audiences(
    context: PipelineContext,
    parameters: RunParameters,
    campaigns: Sequence[ResolvedCampaign],
    audiences: Audiences,
    funnels: Mapping[str, FunnelCounts],
    model_version: str,
    *,
    can_become_live: bool,
) -> list[CampaignRunRow]:
    """Commit `audiences`, which are those of `campaigns`, and return their rows of `campaign_runs`.

    That table is committed last, because it determines which audience is current.

    Args:
        can_become_live: If false, no date becomes live, and a date that is live stays so.
    """
    as_of = parameters.as_of
    names = [campaign.name for campaign in campaigns]
    row_filter = RowFilter({"as_of": [as_of], "campaign": names})
    _commit_user_rows(context, as_of, campaigns, audiences, funnels, model_version, row_filter)
    has_holdout = any(campaign.config.holdout for campaign in campaigns)
    holdout_counts = _count_holdout_members(context, row_filter) if has_holdout else {}

    stored_runs = context.tables.read_rows(CAMPAIGN_RUNS)
    latest_runs = find_latest_live_runs(
        run for run in stored_runs if not is_future_run(run, parameters.today, context.config.timezone)
    )
    replaced_live_runs = find_latest_live_runs(run for run in stored_runs if run["as_of"] == as_of)
    latest_names = [
        name for name in names if is_latest_live_run(as_of, latest_runs.get(name), can_become_live=can_become_live)
    ]
    if latest_names:
        _commit_traits(context, as_of, audiences, latest_names)

    runs = []
    for campaign in campaigns:
        name = campaign.name
        previous_run = replaced_live_runs.get(name) or latest_runs.get(name)
        runs.append(
            {
                "campaign": name,
                "as_of": as_of,
                "model_version": model_version,
                "published_at": parameters.started_at,
                "is_live": name in latest_names or name in replaced_live_runs,
                "settings": serialize_campaign_config(campaign.config),
                "definition": campaign.definition_hash,
                "experiment": select_experiment(campaign, as_of, previous_run, is_latest=name in latest_names),
                "holdout_share": campaign.config.holdout,
                **funnels[name].to_columns(),
                "wanted": campaign.config.get_requested_size(funnels[name].eligible),
                "members": audiences.member_counts[name],
                "held_out": holdout_counts.get(name, 0),
            }
        )
    context.tables.commit_writes(TableWrite(CAMPAIGN_RUNS, runs, ReplaceWhere(row_filter)))
    return runs


def _commit_user_rows(
    context: PipelineContext,
    as_of: date,
    campaigns: Sequence[ResolvedCampaign],
    audiences: Audiences,
    funnels: Mapping[str, FunnelCounts],
    model_version: str,
    row_filter: RowFilter,
) -> None:
    constant_columns = {"as_of": F.lit(as_of), "model_version": F.lit(model_version)}
    holdout = is_held_out({campaign.campaign_index: campaign.config.holdout for campaign in campaigns})
    members = audiences.members.withColumns(constant_columns | {"holdout": holdout})
    labeled_users = audiences.labeled_users.withColumns(constant_columns)
    scored_funnels = [funnels[campaign.name] for campaign in campaigns]
    seed_count = sum(funnel.seeds for funnel in scored_funnels)
    excluded_count = sum(funnel.past_customers + funnel.excluded for funnel in scored_funnels)
    member_count = sum(audiences.member_counts.values())

    mode = ReplaceWhere(row_filter)
    writes = []
    if excluded_count or not context.tables.is_empty(EXCLUSIONS):
        writes.append(TableWrite(EXCLUSIONS, labeled_users.where(~is_seed()), mode, expected_row_count=excluded_count))
    writes.append(TableWrite(SEEDS, labeled_users.where(is_seed()), mode, expected_row_count=seed_count))
    writes.append(TableWrite(AUDIENCES, members, mode, expected_row_count=member_count))
    context.open_spark_tables().commit_writes(*writes)


def _count_holdout_members(context: PipelineContext, row_filter: RowFilter) -> dict[str, int]:
    members = context.open_spark_tables().read_table(AUDIENCES, row_filter)
    return dict(map(tuple, members.where("holdout").groupBy("campaign").count().collect()))


def _commit_traits(
    context: PipelineContext, as_of: date, audiences: Audiences, campaign_names: Collection[str]
) -> None:
    traits = [row for row in audiences.traits if row["campaign"] in campaign_names]
    entity_names = find_entity_names(context.tables, [row["entity"] for row in traits])
    rows = [row | entity_names[row["entity"]] | {"as_of": as_of} for row in traits]
    context.tables.commit_writes(TableWrite(TRAITS, rows, ReplaceWhere(RowFilter({"campaign": campaign_names}))))
