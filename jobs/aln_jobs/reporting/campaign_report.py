"""The data of one campaign's section of the report.

The column `evaluations.size` is an audience fraction, not a user count.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from aln_jobs.reporting.assessments import Assessment, summarize_backtest, summarize_holdout, summarize_lift
from aln_jobs.reporting.formatting import Row, is_sensitive_trait
from aln_jobs.reporting.inputs import ReportInputs
from aln_jobs.reporting.status import CampaignStatus
from aln_jobs.storage.query import QueryEngine
from aln_schemas.config.campaign import Campaign

_MAX_TRAIT_COUNT = 12
_MAX_TRAIT_COUNT_BY_TYPE = {"attribute": 5, "genre": 3}  # items fill the remainder
_MAX_OVERLAP_COUNT = 8

# The latest backtest of this seed definition. For one cutoff, `aln evaluate` has more detail than the automatic one.
_BACKTEST_SQL = """
    from evaluations
    where campaign = $campaign and definition = $definition and scorer = $scorer and without is null
        and "against" = 'most_active' and size is not null
    qualify dense_rank() over (order by cutoff desc, made_by = 'evaluate' desc, as_of desc) = 1 order by size
"""
_ABLATIONS_SQL = """
    from evaluations where campaign = $campaign and definition = $definition and without is not null
    qualify as_of = max(as_of) over ()
"""
_TRAITS_SQL = "from traits where campaign = $campaign order by marks_audience desc, name"
_PREVIOUS_DATE_SQL = "select max(as_of) as as_of from campaign_runs where campaign = $campaign and as_of < $as_of"
_MEMBERSHIP_CHANGES_SQL = """
    with membership as (
        select user_id, bool_or(as_of = $as_of) as is_member, bool_or(as_of = $previous_as_of) as was_member
        from audiences where campaign = $campaign and (as_of = $as_of or as_of = $previous_as_of) group by user_id
    )
    select case
            when is_member then if(was_member, 'retained', 'added')
            when user_id in (select user_id from seeds where campaign = $campaign and as_of = $as_of)
                then 'became seeds'
            when user_id in (select user_id from opt_outs) then 'opted out'
            when user_id in (select user_id from exclusions where campaign = $campaign and as_of = $as_of)
                then 'were excluded'
            else 'no longer qualify'
        end as outcome, count(*) as user_count
    from membership group by all order by user_count desc, outcome
"""
_OVERLAPS_SQL = """
    select other, people as user_count from audience_overlaps where campaign = $campaign
    order by user_count desc, other limit $max_count
"""
_LIFT_SQL = "from lift where campaign = $campaign order by since desc, as_of desc limit 1"


@dataclass(frozen=True)
class MembershipChanges:
    """How an audience differs from the campaign's previous one."""

    previous_as_of: date
    retained_count: int
    added_count: int
    removed_counts: dict[str, int]  # by reason, largest first


@dataclass(frozen=True)
class AudienceReport:
    """The figures of a campaign's latest audience."""

    run: Row  # of `campaign_runs`
    config: Campaign  # as it was in that run
    audience_fraction: float  # of the eligible users
    recall_rows: list[Row]  # of `evaluations`, by ascending size
    lift_rows: list[Row]  # likewise
    top_traits: list[Row]  # of `traits`
    service_traits: list[Row]  # of `traits`, by descending share of the audience
    ablations: dict[str, Row]  # rows of `evaluations`, by the omitted service
    overlap_counts: dict[str, int]  # shared users, by other campaign
    membership_changes: MembershipChanges | None
    holdout_assessment: Assessment
    lift_assessment: Assessment | None


@dataclass(frozen=True)
class CampaignReport:
    """A campaign's overall assessment and, once it has an audience, that audience's figures."""

    status: CampaignStatus
    assessment: Assessment
    audience: AudienceReport | None = None


def build_campaign_report(inputs: ReportInputs, engine: QueryEngine, status: CampaignStatus) -> CampaignReport:
    """Query everything that the report shows about one campaign."""
    run = inputs.campaign_status.latest_runs.get(status.name)
    if run is None:
        detail = status.error_message or f"The campaign is {status.state}."
        return CampaignReport(
            status, Assessment("bad" if status.error_message else "inconclusive", "There is no audience yet.", detail)
        )
    audience = _build_audience_report(engine, run, inputs.workspace.config.sensitive_attributes)
    if audience.lift_rows:
        return CampaignReport(status, summarize_backtest(audience.lift_rows, audience.audience_fraction), audience)
    skip_reason = (inputs.checkpoints.get_values("reviews").get(status.name) or {}).get("obstacle")
    detail = skip_reason or "Run `aln evaluate` to create one."
    return CampaignReport(
        status, Assessment("inconclusive", "There is no backtest of this audience.", detail), audience
    )


def select_top_traits(traits: Sequence[Row]) -> list[Row]:
    """Select the most over-represented attributes, genres and items from rows sorted by `marks_audience`."""

    def select_type(trait_type: str, max_count: int) -> list[Row]:
        return [trait for trait in traits if trait["type"] == trait_type and trait["marks_audience"] > 0][:max_count]

    top_traits = [
        trait
        for trait_type, max_count in _MAX_TRAIT_COUNT_BY_TYPE.items()
        for trait in select_type(trait_type, max_count)
    ]
    top_traits += select_type("item", _MAX_TRAIT_COUNT - len(top_traits))
    return sorted(top_traits, key=lambda trait: -trait["marks_audience"])


def _build_audience_report(engine: QueryEngine, run: Row, sensitive_attributes: Sequence[str]) -> AudienceReport:
    campaign_name = run["campaign"]
    config = Campaign.model_validate_json(run["settings"])
    audience_fraction = run["members"] / max(run["eligible"], 1)
    backtest_rows = engine.fetch_rows(
        _BACKTEST_SQL, campaign=campaign_name, definition=run["definition"], scorer=config.scorer
    )
    ablation_rows = engine.fetch_rows(_ABLATIONS_SQL, campaign=campaign_name, definition=run["definition"])
    traits = engine.fetch_rows(_TRAITS_SQL, campaign=campaign_name)
    traits = [trait for trait in traits if not is_sensitive_trait(trait, sensitive_attributes)]
    service_traits = [trait for trait in traits if trait["type"] == "service"]
    overlap_rows = engine.fetch_rows(_OVERLAPS_SQL, campaign=campaign_name, max_count=_MAX_OVERLAP_COUNT)
    # The backtest counts conversions by the seed rule, so it says nothing about a separate `goal`.
    conversion_rate = None if config.goal else _find_conversion_rate(backtest_rows, audience_fraction)
    return AudienceReport(
        run=run,
        config=config,
        audience_fraction=audience_fraction,
        recall_rows=[row for row in backtest_rows if row["measure"] == "recall"],
        lift_rows=[row for row in backtest_rows if row["measure"] == "lift"],
        top_traits=select_top_traits(traits),
        service_traits=sorted(service_traits, key=lambda trait: -trait["audience"]),
        ablations={row["without"]: row for row in ablation_rows},
        overlap_counts={row["other"]: row["user_count"] for row in overlap_rows},
        membership_changes=_query_membership_changes(engine, campaign_name, run["as_of"]),
        holdout_assessment=summarize_holdout(run["members"] - run["held_out"], run["held_out"], conversion_rate),
        lift_assessment=next(map(summarize_lift, engine.fetch_rows(_LIFT_SQL, campaign=campaign_name)), None),
    )


def _find_conversion_rate(backtest_rows: Sequence[Row], audience_fraction: float) -> float | None:
    precision_rows = [row for row in backtest_rows if row["measure"] == "precision" and row["method"] == "forward"]
    return min(precision_rows, key=lambda row: abs(row["size"] - audience_fraction), default={}).get("value")


def _query_membership_changes(engine: QueryEngine, campaign_name: str, as_of: date) -> MembershipChanges | None:
    previous_as_of = engine.fetch_rows(_PREVIOUS_DATE_SQL, campaign=campaign_name, as_of=as_of)[0]["as_of"]
    if previous_as_of is None:
        return None
    rows = engine.fetch_rows(
        _MEMBERSHIP_CHANGES_SQL, campaign=campaign_name, as_of=as_of, previous_as_of=previous_as_of
    )
    user_counts = {row["outcome"]: row["user_count"] for row in rows}
    retained_count = user_counts.pop("retained", 0)
    added_count = user_counts.pop("added", 0)
    return MembershipChanges(previous_as_of, retained_count, added_count, removed_counts=user_counts)
