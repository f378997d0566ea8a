"""Compares a campaign's conversion rate with its holdout's. Each user counts from their first live assignment."""

from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from typing import Any

from aln_jobs.pipeline.campaign_status import load_campaign_status
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.definitions import get_stages
from aln_jobs.pipeline.loading import load_daily_summary
from aln_jobs.pipeline.locking import open_spark_stage
from aln_jobs.pipeline.runner import run_stages
from aln_jobs.pipeline.scoring.inputs import load_selector_inputs
from aln_jobs.storage.query import QueryEngine
from aln_schemas.config.campaign import Campaign, Rule
from aln_schemas.errors import SettingsError
from aln_schemas.tables import ASSIGNMENTS, LIFT
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import ReplaceWhere, TableWrite

# The latest experiment with a holdout. Some users change arms in the next experiment, so counting ends there.
_EXPERIMENT_QUERY = """
    with live_runs as (from campaign_runs where campaign = $campaign and is_live),
    latest as (select arg_max(experiment, as_of) as name from live_runs where holdout_share > 0),
    started as (
        select name, min(as_of) as start_date from assignments, latest
        where campaign = $campaign and experiment = name group by name
    )
    select *, (select min(as_of) from live_runs where as_of > start_date and experiment != name) as end_date
    from started
"""


@dataclass(frozen=True)
class LiftResult:
    """A row of the table `lift`, which documents the fields."""

    campaign: str
    as_of: date
    since: date
    goal: str
    audience: int
    audience_converters: int
    audience_rate: float
    holdout: int
    holdout_converters: int
    holdout_rate: float
    difference: float
    difference_low: float
    difference_high: float
    lift: float | None
    lift_low: float
    lift_high: float | None

    def to_row(self) -> dict[str, Any]:
        """Return the values by column name."""
        return asdict(self)


@dataclass(frozen=True)
class _Experiment:
    name: str
    start_date: date
    end_date: date | None  # the first date of the next experiment


def measure_lift(context: PipelineContext, parameters: RunParameters, campaign_name: str) -> LiftResult:
    """Load new events, count the conversions in both arms, and commit the result to `lift`.

    The analysis is by intention to treat: each user counts in their assigned arm, whether or not they were reached.
    """
    _find_experiment(context, parameters, campaign_name)  # fail before loading anything
    run_stages(context, parameters, get_stages("ingest"))
    last_event_date = max((row.day for row in load_daily_summary(context, parameters).rows), default=parameters.as_of)
    parameters = replace(parameters, as_of=min(parameters.as_of, last_event_date + timedelta(1)))
    run_stages(context, parameters, get_stages("triples"))
    with open_spark_stage(context, parameters, "lift", "Count the conversions"):
        result = _compute_lift(context, parameters, campaign_name)
        row_filter = RowFilter({"campaign": [campaign_name], "as_of": [result.as_of]})
        context.tables.commit_writes(TableWrite(LIFT, [result.to_row()], ReplaceWhere(row_filter)))
    return result


def _compute_lift(context: PipelineContext, parameters: RunParameters, campaign_name: str) -> LiftResult:
    from aln_jobs.audiences.experiment_arms import count_arms
    from aln_jobs.audiences.selectors.rule_matching import RuleClause, match_rules
    from aln_jobs.ml.evaluation.experiment import estimate_difference, estimate_lift

    experiment = _find_experiment(context, parameters, campaign_name)
    goals = _find_goals(context, parameters, campaign_name)
    end_date = min(parameters.as_of, experiment.end_date or date.max)
    if end_date <= experiment.start_date:
        raise SettingsError(
            f"{campaign_name} went live on {experiment.start_date}, and there are no events from then on to count yet."
        )
    clauses = [RuleClause(0, str(goal), goal, experiment.start_date) for goal in goals]
    conversions = match_rules(clauses, load_selector_inputs(context, parameters), end_date).edges
    assignments = context.open_spark_tables().read_table(ASSIGNMENTS, RowFilter({"campaign": [campaign_name]}))
    arms = count_arms(assignments, conversions, experiment.name, end_date)
    if len(arms) < 2:
        raise SettingsError(
            f"All users of {campaign_name} are in one arm. Increase its `size`, or change its `holdout`."
        )
    treatment = arms[False]
    control = arms[True]
    estimate_columns: dict[str, Any] = {
        **estimate_difference(treatment, control).to_columns("difference"),
        **estimate_lift(treatment, control).to_columns("lift"),
    }
    return LiftResult(
        campaign=campaign_name,
        as_of=end_date,
        since=experiment.start_date,
        goal="; ".join(map(str, goals)),
        audience=treatment.user_count,
        audience_converters=treatment.converter_count,
        audience_rate=treatment.conversion_rate.value,
        holdout=control.user_count,
        holdout_converters=control.converter_count,
        holdout_rate=control.conversion_rate.value,
        **estimate_columns,
    )


def _find_experiment(context: PipelineContext, parameters: RunParameters, campaign_name: str) -> _Experiment:
    load_campaign_status(context, parameters).require_latest_run(campaign_name)
    with QueryEngine(context.tables) as engine:
        rows = engine.fetch_rows(_EXPERIMENT_QUERY, campaign=campaign_name)
    if not rows:
        raise SettingsError(
            f"{campaign_name} has had no holdout to compare with. Add `holdout: 10%` to its file, and run `aln run`.",
            key="holdout",
        )
    return _Experiment(**rows[0])


def _find_goals(context: PipelineContext, parameters: RunParameters, campaign_name: str) -> list[Rule]:
    """Return the campaign's `goal`, or else its seed rule, or else a rule for each conversion relation."""
    if campaign_name in context.campaigns.errors:
        raise context.campaigns.errors[campaign_name]
    config = context.campaigns.valid_campaigns.get(campaign_name)
    if config is None:  # its file has been deleted
        latest_run = load_campaign_status(context, parameters).latest_runs[campaign_name]
        config = Campaign.model_validate_json(latest_run["settings"])
    if isinstance(goal := config.goal or config.seeds, Rule):
        return [goal.model_copy(update={"days": None})]
    relations = load_daily_summary(context, parameters).get_conversion_relations()
    pairs = (relation.split("/", 1) for relation in relations)
    return [Rule(service=service, action=[action], days=None) for service, action in pairs]
