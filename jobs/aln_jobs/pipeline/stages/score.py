"""Scores the campaigns that are out of date, and publishes `audiences` and `current_audiences`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from aln_jobs.audiences.funnel import FunnelCounts
from aln_jobs.audiences.resolution import ResolvedCampaign
from aln_jobs.audiences.status import CampaignRunRow
from aln_jobs.audiences.validation import check_excluded_campaigns
from aln_jobs.ml.scorers.registry import has_scorer_artifacts
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.current_audiences import refresh_current_audiences
from aln_jobs.pipeline.graph_update import plan_graph_update
from aln_jobs.pipeline.loading import load_daily_summary
from aln_jobs.pipeline.models import ActiveArtifacts, load_active_artifacts
from aln_jobs.pipeline.opt_outs import resolve_opt_outs
from aln_jobs.pipeline.scoring.backtests import run_automatic_backtests
from aln_jobs.pipeline.scoring.future_runs import delete_future_runs, find_future_runs
from aln_jobs.pipeline.scoring.inputs import load_audience_inputs, load_campaigns
from aln_jobs.pipeline.scoring.registration import register_campaigns, register_model
from aln_schemas.errors import AlnError, NotReadyError, combine_errors
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.tables import AUDIENCES, CAMPAIGN_RUNS, CONTACTS, ITEMS, OPT_OUTS, USERS
from aln_schemas.text import format_count

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _ScoringResult:
    published_runs: Sequence[CampaignRunRow] = ()
    funnels: Mapping[str, FunnelCounts] = field(default_factory=dict)
    errors: Mapping[str, AlnError] = field(default_factory=dict)


def execute_stage(context: PipelineContext, parameters: RunParameters) -> str | None:
    """Score the active campaigns.

    A campaign that cannot be scored retains its last audience and blocks no other. The stage raises its error after
    it has published the others. A backfill changes neither `current_audiences` nor `campaigns`, and runs no backtest.
    """
    selected_configs = context.campaigns.select_campaigns(parameters.campaign_names)
    campaigns, load_errors = load_campaigns(context, context.get_active_campaigns(parameters))
    errors: dict[str, AlnError] = {**selected_configs.errors, **load_errors}
    for campaign in campaigns:  # topologically ordered, so an error reaches indirect dependents too
        if error := check_excluded_campaigns(campaign, errors):
            errors[campaign.name] = error
    campaigns = [campaign for campaign in campaigns if campaign.name not in errors]

    resolve_opt_outs(context)
    artifacts = load_active_artifacts(context, parameters.as_of)
    result = _score_outdated_campaigns(context, parameters, campaigns, artifacts) if campaigns else _ScoringResult()
    errors.update(result.errors)
    valid_campaigns = [campaign for campaign in campaigns if campaign.name not in errors]

    is_live_run = parameters.backfill is None
    is_refreshed = is_live_run and refresh_current_audiences(context, parameters)
    if is_live_run:
        attempted_names = {*selected_configs.valid_campaigns, *selected_configs.errors}
        register_campaigns(context, parameters, attempted_names, errors, result.funnels)
    register_model(context, artifacts.model_directory)
    if is_live_run and valid_campaigns:
        run_automatic_backtests(context, parameters, valid_campaigns, artifacts.model_version)

    if errors:
        notes = [f"The other campaigns ({len(valid_campaigns)}) are published."] if valid_campaigns else []
        raise combine_errors(list(errors.values()), *notes)
    if result.published_runs:
        member_count = sum(run["members"] for run in result.published_runs)
        return f"{format_count(len(result.published_runs), 'audience')}, {format_count(member_count, 'member')}"
    if not selected_configs.files:
        return "there are no campaigns; add campaigns/NAME.yaml"
    if not campaigns:
        return f"no campaign is active on {parameters.as_of}, according to `start` and `end`"
    return "current_audiences refreshed" if is_refreshed else None


def _score_outdated_campaigns(
    context: PipelineContext,
    parameters: RunParameters,
    campaigns: Sequence[ResolvedCampaign],
    artifacts: ActiveArtifacts,
) -> _ScoringResult:
    _validate_inputs_ready(context, parameters, campaigns, artifacts)
    scope = f"audiences/{parameters.as_of}"
    fingerprints = _compute_input_fingerprints(context, parameters, campaigns, artifacts)
    outdated_names = context.checkpoints.find_stale_keys(scope, fingerprints)
    outdated_names |= {run["campaign"] for run in find_future_runs(context, parameters)}
    outdated_names -= _find_protected_campaigns(context, parameters)
    outdated_campaigns = [campaign for campaign in campaigns if campaign.name in outdated_names]
    if not outdated_campaigns:
        return _ScoringResult()

    from aln_jobs.audiences.builder import build_audiences
    from aln_jobs.pipeline.scoring.publication import publish_audiences

    inputs = load_audience_inputs(context, parameters, outdated_campaigns, artifacts)
    result = build_audiences(outdated_campaigns, inputs)
    if result.audiences is None:
        return _ScoringResult((), result.funnels, result.errors)
    scored_campaigns = [campaign for campaign in outdated_campaigns if campaign.name in result.audiences.member_counts]
    with context.checkpoints.track_update(scope, {name: fingerprints[name] for name in result.audiences.member_counts}):
        runs = publish_audiences(
            context,
            parameters,
            scored_campaigns,
            result.audiences,
            result.funnels,
            artifacts.model_version,
            can_become_live=parameters.backfill is None,
        )
    delete_future_runs(context, parameters, [run["campaign"] for run in runs if run["is_live"]])
    for run in runs:
        if run["members"] < run["wanted"]:
            shortfall = f"{run['members']:,} users qualify, of the {run['wanted']:,} requested"
            logger.warning("  %s: %s", run["campaign"], shortfall)
    return _ScoringResult(runs, result.funnels, result.errors)


def _validate_inputs_ready(
    context: PipelineContext,
    parameters: RunParameters,
    campaigns: Sequence[ResolvedCampaign],
    artifacts: ActiveArtifacts,
) -> None:
    if plan_graph_update(context, parameters) is not None or not all(
        has_scorer_artifacts(campaign.config.scorer, artifacts.embeddings_directory, artifacts.model_directory)
        for campaign in campaigns
    ):
        raise NotReadyError(
            f"The graph or the embeddings as of {parameters.as_of} are not ready. Run the earlier stages first."
        )


def _compute_input_fingerprints(
    context: PipelineContext,
    parameters: RunParameters,
    campaigns: Sequence[ResolvedCampaign],
    artifacts: ActiveArtifacts,
) -> dict[str, str]:
    """Fingerprint all that each campaign's audience depends on, including the audiences that it excludes."""
    tables = context.tables
    shared_inputs = (
        artifacts.embeddings_directory.name,
        load_daily_summary(context, parameters).compute_fingerprint(),
        (tables.get_table_versions(ITEMS, USERS, CONTACTS, OPT_OUTS), tables.get_table_ids(AUDIENCES, CAMPAIGN_RUNS)),
        sorted(context.config.users),
        parameters.backfill is not None,
    )
    fingerprints: dict[str, str] = {}
    for campaign in campaigns:
        dependencies = [fingerprints.get(name) for name in campaign.config.excluded_campaigns]
        fingerprints[campaign.name] = compute_fingerprint(shared_inputs, campaign.input_fingerprint, dependencies)
    return fingerprints


def _find_protected_campaigns(context: PipelineContext, parameters: RunParameters) -> set[str]:
    """Return the campaigns whose published audience of the as-of date a backfill must not replace."""
    if parameters.backfill is None:
        return set()
    runs = context.tables.read_rows(CAMPAIGN_RUNS)
    published_names = {run["campaign"] for run in runs if run["as_of"] == parameters.as_of}
    return published_names.difference(parameters.campaign_names if parameters.backfill.replace_published else ())
