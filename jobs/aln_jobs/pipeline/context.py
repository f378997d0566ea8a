"""The two inputs of every stage: the services of a workspace, and the parameters of a run."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self
from zoneinfo import ZoneInfo

from aln_jobs.storage.artifacts import ArtifactStore
from aln_jobs.storage.checkpoints import CheckpointStore
from aln_jobs.storage.locks import acquire_lock
from aln_jobs.storage.model_registry import ModelRegistry
from aln_jobs.storage.objects import ObjectStore
from aln_jobs.storage.state import StateStore
from aln_jobs.storage.tables import TableStore
from aln_jobs.storage.validation import TableValidator, import_great_expectations
from aln_schemas.config.campaign import Campaign
from aln_schemas.config.campaign_configs import CampaignConfigs
from aln_schemas.config.workspace import Workspace, WorkspaceConfig
from aln_schemas.errors import SettingsError

if TYPE_CHECKING:
    from aln_jobs.storage.spark_tables import SparkTableStore

# Takes a title, and a function that returns the completed and total task counts.
type ProgressDisplay = Callable[[str, Callable[[], tuple[int, int]]], AbstractContextManager[None]]


@dataclass(frozen=True)
class BackfillOptions:
    """Marks a run as part of a backfill."""

    replace_published: bool
    training_days: frozenset[date] = frozenset()


@dataclass(frozen=True)
class RunParameters:
    """What a run is asked to do. `started_at` is in the workspace's time zone."""

    as_of: date
    started_at: datetime
    campaign_names: tuple[str, ...] = ()  # empty selects all
    skip_gates: bool = False
    backfill: BackfillOptions | None = None

    @property
    def today(self) -> date:
        return self.started_at.date()


@dataclass(frozen=True)
class PipelineContext:
    """The configuration and stores of one workspace, for the duration of one command."""

    workspace: Workspace
    objects: ObjectStore
    tables: TableStore
    artifacts: ArtifactStore
    state: StateStore
    checkpoints: CheckpointStore
    models: ModelRegistry
    show_progress: ProgressDisplay

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.objects.clear_downloads()

    @property
    def config(self) -> WorkspaceConfig:
        return self.workspace.config

    @property
    def spark_log_path(self) -> Path:
        return self.workspace.root / "logs" / "spark.log"

    @cached_property
    def campaigns(self) -> CampaignConfigs:
        return CampaignConfigs.from_workspace(self.workspace)

    def get_active_campaigns(self, parameters: RunParameters) -> dict[str, Campaign]:
        """Return the valid campaigns that are active on the as-of day, among the requested and their dependencies."""
        campaigns = self.campaigns.select_campaigns(parameters.campaign_names).valid_campaigns
        return {name: campaign for name, campaign in campaigns.items() if campaign.is_active_on(parameters.as_of)}

    def acquire_lock(self, name: str, purpose: str) -> AbstractContextManager[None]:
        """Hold the lake's lock `name`."""
        return acquire_lock(self.objects, name, purpose)

    def open_spark_tables(self) -> "SparkTableStore":
        """Start Spark if necessary. A stage calls this only after it has found work to do."""
        return self._spark_tables

    @cached_property
    def _spark_tables(self) -> "SparkTableStore":
        from aln_jobs.spark.session import get_spark_session
        from aln_jobs.storage.spark_tables import SparkTableStore

        with ThreadPoolExecutor() as pool:
            pool.submit(import_great_expectations)  # Python is idle while the JVM starts
            spark = get_spark_session(self.config.timezone, self.spark_log_path, with_s3=self.config.uses_s3)
        return SparkTableStore(spark, self.tables)


def create_context(
    workspace: Workspace, started_at: datetime, show_progress: ProgressDisplay | None = None
) -> PipelineContext:
    """Build the stores of `workspace`. This performs no I/O."""
    objects = ObjectStore(workspace.lake_location)
    artifacts = ArtifactStore(objects)
    state = StateStore(objects)
    return PipelineContext(
        workspace=workspace,
        objects=objects,
        tables=TableStore(objects, TableValidator(objects, started_at)),
        artifacts=artifacts,
        state=state,
        checkpoints=CheckpointStore(state),
        models=ModelRegistry(state, artifacts),
        show_progress=show_progress or (lambda *_: nullcontext()),
    )


def create_parameters(
    config: WorkspaceConfig,
    started_at: datetime,
    as_of: date | datetime | None = None,
    campaign_names: Sequence[str] = (),
    skip_gates: bool = False,
) -> RunParameters:
    """Validate the parameters of a run.

    Args:
        as_of: By default today. An aware datetime, as a scheduler passes it, means its day in the workspace's zone.

    Raises:
        SettingsError: If `as_of` is after tomorrow. Its audiences would stay current until that day.
    """
    timezone = ZoneInfo(config.timezone)
    started_at = started_at.astimezone(timezone)
    as_of = as_of or started_at
    if isinstance(as_of, datetime):
        as_of = (as_of.astimezone(timezone) if as_of.tzinfo else as_of).date()
    if as_of > (tomorrow := started_at.date() + timedelta(1)):
        raise SettingsError(f"--as-of={as_of} is after tomorrow, {tomorrow}. The format is YEAR-MONTH-DAY.")
    return RunParameters(as_of, started_at, tuple(campaign_names), skip_gates)
