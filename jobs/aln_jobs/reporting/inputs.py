"""The read-only inputs of reports."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from aln_jobs.audiences.status import CampaignStatusIndex
from aln_jobs.storage.artifacts import ArtifactStore
from aln_jobs.storage.checkpoints import CheckpointStore
from aln_jobs.storage.objects import ObjectStore
from aln_jobs.storage.query import QueryEngine
from aln_jobs.storage.tables import TableStore
from aln_schemas.config.campaign_configs import CampaignConfigs
from aln_schemas.config.workspace import Workspace


@dataclass(frozen=True)
class ReportInputs:
    """A workspace and its lake. Reports never write through these stores."""

    workspace: Workspace
    campaigns: CampaignConfigs
    campaign_status: CampaignStatusIndex
    tables: TableStore
    objects: ObjectStore
    artifacts: ArtifactStore
    checkpoints: CheckpointStore
    today: date
    # Maps an as-of date to a local directory, which may not exist. It is a function because it may download from S3.
    load_embeddings_directory: Callable[[date], Path]

    def open_query_engine(self) -> QueryEngine:
        """Open a query engine in the workspace's time zone, without the private columns."""
        return QueryEngine(self.tables, timezone=self.workspace.config.timezone)
