"""The workflows of `aln init`, `aln check` and `aln demo`. Each imports only the libraries that it needs."""

import logging
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from aln_schemas.config.workspace import CONFIG_FILE, SECTIONS, Workspace
from aln_schemas.errors import AlnError, RunError, SettingsError

if TYPE_CHECKING:
    import pyarrow as pa

    from aln_jobs.onboarding.id_overlaps import IdOverlap
    from aln_jobs.onboarding.source_inspection import SourceInspection
    from aln_jobs.pipeline.context import PipelineContext

logger = logging.getLogger(__name__)

_OVERVIEW_QUERY = """
    select campaign, seeds, eligible, members, string_agg(user_id, ', ' order by rank) as best
    from campaign_runs join current_audiences using (campaign, as_of)
    where rank <= 3 group by all order by campaign
"""


@dataclass(frozen=True)
class GeneratedConfig:
    """A generated aln.yaml."""

    path: Path
    text: str


@dataclass(frozen=True)
class CampaignSummary:
    """A valid campaign. `seed_row_count` is the row count of its seed list, or None for a seed rule."""

    file: str
    size: str
    seed_description: str
    seed_row_count: int | None

    def format_line(self) -> str:
        """Format the summary as one line of text."""
        rows = "" if self.seed_row_count is None else f", {self.seed_row_count:,} rows"
        return f"{self.file}: size {self.size}; seeds: {self.seed_description}{rows}"


@dataclass(frozen=True)
class WorkspaceCheck:
    """The result of `check_workspace`. The workspace passes if `errors` is empty."""

    sources: tuple["SourceInspection", ...]
    id_overlaps: tuple["IdOverlap", ...]
    campaigns: tuple[CampaignSummary, ...]
    errors: tuple[AlnError, ...]


def generate_config_file(workspace_directory: Path, source_directory: Path) -> GeneratedConfig:
    """Write an aln.yaml inferred from the files in `source_directory`, and create `campaigns/`.

    Args:
        workspace_directory: Created if it is missing. It must not contain an aln.yaml.
        source_directory: Relative to the workspace if it exists there, or else to the working directory.
    """
    from aln_jobs.onboarding.config_generator import generate_config

    root = workspace_directory.resolve()
    config_path = root / CONFIG_FILE
    existing_directory = next(filter(Path.exists, (root / source_directory, source_directory)), None)
    if existing_directory is None:
        raise SettingsError(f"The directory {source_directory} does not exist.")
    if config_path.exists():
        raise SettingsError(f"{config_path} already exists. Move it to generate a new one.", file=CONFIG_FILE)
    root.mkdir(parents=True, exist_ok=True)
    text = generate_config(root, existing_directory.resolve())
    config_path.write_text(text, encoding="utf-8")
    (root / "campaigns").mkdir(exist_ok=True)
    return GeneratedConfig(config_path, text)


def check_workspace(context: "PipelineContext") -> WorkspaceCheck:
    """Parse a sample of each source and load each campaign, without writing to the workspace or the lake.

    Unparsable sources and invalid campaigns are returned in `errors`. A source without files raises an error.
    """
    from aln_jobs.audiences.resolution import resolve_campaigns

    with TemporaryDirectory() as temporary_directory:
        sources, id_overlaps, source_errors = _inspect_sources(context.workspace, Path(temporary_directory))
    configs = context.campaigns
    campaigns, list_errors = resolve_campaigns(context.workspace, configs.valid_campaigns, configs.files)
    summaries = (
        CampaignSummary(campaign.file, campaign.config.size, str(campaign.config.seeds), campaign.seeds.row_count)
        for campaign in campaigns
    )
    errors = (*source_errors, *configs.errors.values(), *list_errors.values())
    return WorkspaceCheck(tuple(sources), tuple(id_overlaps), tuple(summaries), errors)


def create_demo_workspace(directory: Path, *, user_count: int, random_seed: int, today: date) -> date:
    """Write a workspace of synthetic logs that end before `today`, or reuse an earlier one. Return its as-of date."""
    from aln_jobs.onboarding.demo.generator import SyntheticDataset
    from aln_jobs.onboarding.demo.workspace import ensure_demo_workspace

    as_of = ensure_demo_workspace(directory, SyntheticDataset(user_count, today, random_seed)).end_date
    logger.info(f"Synthetic logs of {user_count:,} users, up to {as_of}, are in {directory}")
    return as_of


def fetch_audience_overview(context: "PipelineContext") -> "pa.Table":
    """Return `campaign`, `seeds`, `eligible`, `members` and `best` (the top user ids) of each current audience."""
    from aln_jobs.storage.query import QueryEngine

    with QueryEngine(context.tables) as engine:
        return engine.fetch_arrow(_OVERVIEW_QUERY)


def _inspect_sources(
    workspace: Workspace, temporary_directory: Path
) -> tuple[list["SourceInspection"], list["IdOverlap"], list[AlnError]]:
    from aln_jobs.ingestion.load_plan import LoadHistory, iterate_sources
    from aln_jobs.ingestion.parsing.reader import SourceReader
    from aln_jobs.onboarding.id_overlaps import compute_id_overlaps, select_source_ids
    from aln_jobs.onboarding.source_inspection import MAX_SAMPLED_ROWS, inspect_batch, parse_sampled_files
    from aln_jobs.spark.monitoring import translate_spark_errors
    from aln_jobs.spark.session import get_spark_session
    from aln_jobs.storage.objects import ObjectStore

    config = workspace.config
    load_plans = list(iterate_sources(workspace, LoadHistory(), SECTIONS))
    log_path = temporary_directory / "spark.log"
    spark = get_spark_session(config.timezone, log_path, with_s3=config.uses_s3)
    reader = SourceReader(spark, ObjectStore(temporary_directory), max_row_count=MAX_SAMPLED_ROWS)
    inspections = []
    batches = []
    errors: list[AlnError] = []
    for load_plan in load_plans:
        try:
            with translate_spark_errors(load_plan.key, log_path):
                batch = parse_sampled_files(reader, load_plan)
                inspections.append(inspect_batch(batch, len(load_plan.files)))
        except AlnError as error:
            errors.append(error)
            continue
        batches.append(batch)
        if message := batch.check_quarantine_limit():
            errors.append(RunError(message))
    source_ids = select_source_ids(batches, config.local_id_services)
    return inspections, [] if source_ids is None else compute_id_overlaps(source_ids), errors
