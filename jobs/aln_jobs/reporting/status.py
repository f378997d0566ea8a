"""The freshness of the sources, the model and the campaigns, and the unresolved stage failures."""

from dataclasses import dataclass, replace
from datetime import date, datetime

from aln_jobs.reporting.inputs import ReportInputs
from aln_jobs.storage.query import QueryEngine
from aln_schemas.config.workspace import SECTIONS

# Each query's column aliases are the fields of the dataclass that receives its rows.
_SOURCES_SQL = """
    with latest_loads as (from loads qualify load = max(load) over (partition by section, source, file)),
    latest_events as (select 'events' as section, source, max(day) as event_date from event_days group by all)
    select section, source as name, count(*) as file_count, max(loaded_at) as loaded_at,
        any_value(event_date) as latest_event_date, sum(read)::bigint as read_count,
        sum(accepted)::bigint as accepted_count, sum(quarantined)::bigint as quarantined_count
    from latest_loads left join latest_events using (section, source) group by all
"""
_CAMPAIGNS_SQL = """
    select campaign as name, state, problem as error_message, campaigns.as_of, campaigns.seeds as seed_count,
        wanted as requested_size, members as member_count, held_out as holdout_count
    from campaigns left join campaign_runs using (campaign, as_of)
"""
_MODEL_SQL = """
    with active as (select model_version from campaign_runs order by as_of desc, published_at desc limit 1)
    select model_version as version, as_of, horizon_days
    from models order by model_version in (from active) desc, as_of desc, model_version limit 1
"""
_FAILURES_SQL = """
    select stage, started_at, as_of, message from runs where not is_backfill
    qualify started_at = max(started_at) over (partition by stage) and not succeeded order by started_at desc
"""


@dataclass(frozen=True)
class SourceStatus:
    """Totals over the latest load of each file of a source. They are None if it has never been loaded."""

    section: str
    name: str
    loaded_at: datetime | None = None
    latest_event_date: date | None = None
    file_count: int | None = None
    read_count: int | None = None
    accepted_count: int | None = None
    quarantined_count: int | None = None


@dataclass(frozen=True)
class CampaignStatus:
    """A campaign's `campaigns.state`, and the date and counts of its latest audience, if it has one."""

    name: str
    state: str
    error_message: str | None = None
    as_of: date | None = None
    seed_count: int | None = None
    requested_size: int | None = None
    member_count: int | None = None
    holdout_count: int | None = None


@dataclass(frozen=True)
class ModelStatus:
    """The model that scored the latest audience."""

    version: str
    as_of: date
    horizon_days: int


@dataclass(frozen=True)
class StageFailure:
    """The latest attempt at a stage that has not succeeded since."""

    stage: str
    started_at: datetime
    as_of: date
    message: str


@dataclass(frozen=True)
class WorkspaceStatus:
    """The state of a workspace on the date `today`. `failures` are ordered latest first."""

    today: date
    has_tables: bool = True
    sources: tuple[SourceStatus, ...] = ()
    model: ModelStatus | None = None
    campaigns: tuple[CampaignStatus, ...] = ()
    failures: tuple[StageFailure, ...] = ()

    @property
    def stale_campaigns(self) -> list[str]:
        """The names of the running campaigns whose latest audience is from before today."""
        return [
            campaign.name
            for campaign in self.campaigns
            if campaign.state in ("live", "failing") and campaign.as_of is not None and campaign.as_of < self.today
        ]


def fetch_status(inputs: ReportInputs) -> WorkspaceStatus:
    """Return the workspace's status, which is empty before the first run."""
    if not inputs.tables.has_tables:
        return WorkspaceStatus(inputs.today, has_tables=False)
    with inputs.open_query_engine() as engine:
        return query_status(inputs, engine)


def query_status(inputs: ReportInputs, engine: QueryEngine) -> WorkspaceStatus:
    """Return the workspace's status from the table versions that `engine` has pinned."""
    return WorkspaceStatus(
        today=inputs.today,
        sources=_query_sources(inputs, engine),
        model=next((ModelStatus(**row) for row in engine.fetch_rows(_MODEL_SQL)), None),
        campaigns=_query_campaigns(inputs, engine),
        failures=tuple(StageFailure(**row) for row in engine.fetch_rows(_FAILURES_SQL)),
    )


def _query_sources(inputs: ReportInputs, engine: QueryEngine) -> tuple[SourceStatus, ...]:
    loaded_sources = {(row["section"], row["name"]): SourceStatus(**row) for row in engine.fetch_rows(_SOURCES_SQL)}
    return tuple(
        loaded_sources.get((section, name), SourceStatus(section, name))
        for section in SECTIONS
        for name in getattr(inputs.workspace.config, section)
    )


def _query_campaigns(inputs: ReportInputs, engine: QueryEngine) -> tuple[CampaignStatus, ...]:
    campaigns = {row["name"]: CampaignStatus(**row) for row in engine.fetch_rows(_CAMPAIGNS_SQL)}
    for name in inputs.campaigns.files.keys() - campaigns.keys():
        campaigns[name] = CampaignStatus(name, "waiting")
    for name, error in inputs.campaigns.errors.items():
        campaigns[name] = replace(campaigns[name], state="failing", error_message=str(error))
    return tuple(campaigns[name] for name in sorted(campaigns))
