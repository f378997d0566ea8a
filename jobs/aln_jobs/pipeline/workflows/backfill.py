"""Publishes the audiences that a campaign would have had on past dates."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from aln_jobs.ml.training.model_selection import get_period_start, has_model_since
from aln_jobs.pipeline.context import BackfillOptions, PipelineContext, RunParameters
from aln_jobs.pipeline.definitions import BACKFILL_STAGES, select_stages
from aln_jobs.pipeline.models import load_usable_model_records
from aln_jobs.pipeline.runner import RunResult, run_stages
from aln_schemas.errors import CampaignError, RunError, SettingsError, combine_errors
from aln_schemas.tables import CAMPAIGN_RUNS

logger = logging.getLogger(__name__)

MAX_BACKFILL_DAYS = 3660
_INITIAL_STAGE_NAMES = ("consent", "ingest")  # these run once, not for each date


def validate_backfill_range(start_date: date, end_date: date, today: date) -> None:
    """Raise SettingsError unless the range is ordered, not in the future, and at most `MAX_BACKFILL_DAYS` long."""
    if start_date > end_date:
        raise SettingsError(f"--from={start_date} is after --to={end_date}.", key="--from")
    if end_date > today:
        raise SettingsError(f"--to={end_date} is after today, {today}.", key="--to")
    if (day_count := (end_date - start_date).days) > MAX_BACKFILL_DAYS:
        raise SettingsError(
            f"--from and --to are {day_count:,} days apart; the maximum is {MAX_BACKFILL_DAYS:,}.", key="--from"
        )


def list_backfill_days(start_date: date, end_date: date, every_days: int) -> list[date]:
    """Return every `every_days`-th date from `start_date`, and always `end_date`."""
    if every_days < 1:
        raise SettingsError(f"--every={every_days} must be at least 1.", key="--every")
    offsets = range(0, (end_date - start_date).days, every_days)
    return [*(start_date + timedelta(offset) for offset in offsets), end_date]


def backfill_campaign(
    context: PipelineContext,
    parameters: RunParameters,
    start_date: date,
    end_date: date,
    *,
    every_days: int = 1,
    replace_published: bool = False,
    stage_names: Sequence[str] = (),
) -> RunResult:
    """Backfill the one campaign in `parameters.campaign_names`.

    Published dates are skipped unless `replace_published` is set, so an interrupted backfill resumes. A date on which
    the campaign cannot be scored blocks no other; its error is raised at the end.
    """
    (name,) = parameters.campaign_names
    stages = select_stages(list(stage_names), BACKFILL_STAGES)
    validate_backfill_range(start_date, end_date, parameters.today)
    days = _select_active_days(context, name, list_backfill_days(start_date, end_date, every_days))
    # The opt-outs in force now apply, so `consent` runs as of today even in a backfill.
    initial_stages = [stage for stage in stages if stage.name in _INITIAL_STAGE_NAMES]
    initial_parameters = replace(parameters, backfill=BackfillOptions(replace_published))
    stage_results = list(run_stages(context, initial_parameters, initial_stages).stages)

    published_days = {run["as_of"] for run in context.tables.read_rows(CAMPAIGN_RUNS) if run["campaign"] == name}
    scoring_days = {day for day in days if replace_published or day not in published_days}
    options = BackfillOptions(replace_published, _find_training_days(context, scoring_days, days[0]))
    daily_stages = [stage for stage in stages if stage.name not in _INITIAL_STAGE_NAMES]
    errors = []
    for day in sorted(scoring_days | options.training_days) if daily_stages else ():
        logger.info("As of %s:", day)
        due_stages = [stage for stage in daily_stages if stage.name != "score" or day in scoring_days]
        try:
            stage_results += run_stages(context, replace(parameters, as_of=day, backfill=options), due_stages).stages
        except CampaignError as error:
            errors.append(RunError(f"As of {day}: {error}"))
    if skipped_count := len(days) - len(scoring_days):
        logger.info(
            "%s of the %s days were published already, and are kept. --replace recomputes them.",
            f"{skipped_count:,}",
            f"{len(days):,}",
        )
    if errors:
        raise combine_errors(errors)
    return RunResult(tuple(stage_results))


def _select_active_days(context: PipelineContext, name: str, days: Sequence[date]) -> list[date]:
    configs = context.campaigns.select_campaigns([name])
    if name in configs.errors:
        raise configs.errors[name]
    if active_days := [day for day in days if configs.valid_campaigns[name].is_active_on(day)]:
        return active_days
    raise SettingsError(
        f"{name} is active on none of the days from {days[0]} to {days[-1]}, according to its `start` and `end`."
    )


def _find_training_days(context: PipelineContext, scoring_days: set[date], first_day: date) -> frozenset[date]:
    """Daily runs would have trained on each period's first date, whether or not it is one of `scoring_days`."""
    period_starts = {day: get_period_start(day, context.config.training.every_days) for day in scoring_days}
    return frozenset(
        max(period_start, first_day)
        for day, period_start in period_starts.items()
        if not has_model_since(load_usable_model_records(context, day), period_start)
    )
