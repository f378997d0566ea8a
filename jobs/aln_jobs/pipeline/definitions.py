"""The list of stages. `aln run` and the DAGs are both built from it, so it imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from aln_schemas.errors import SettingsError


@dataclass(frozen=True)
class Stage:
    """A step of a run, implemented by `execute_stage` in `aln_jobs.pipeline.stages.<name>`."""

    name: str
    summary: str
    reads: tuple[str, ...]  # its main tables and artifacts, for the task's description
    writes: tuple[str, ...]
    runs_on: Literal["spark", "python", "gpu"] = "spark"


STAGES = (
    Stage(
        "consent",
        "Apply opt-outs to the current audiences",
        reads=("opt-out files", "audiences"),
        writes=("consents", "loads", "opt_outs", "current_audiences"),
    ),
    Stage(
        "ingest",
        "Load new and changed raw files",
        reads=("raw files", "loads"),
        writes=("events", "event_days", "items", "users", "contacts", "aliases", "loads", "quarantine"),
    ),
    Stage(
        "validate",
        "Check each source's freshness and volume against its history",
        reads=("event_days",),
        writes=("source_checks",),
        runs_on="python",
    ),
    Stage(
        "triples",
        "Bring the knowledge graph up to date",
        reads=("events", "event_days", "items", "users"),
        writes=("triples", "entities"),
    ),
    Stage("snapshot", "Write the graph as of the day for the trainer", reads=("triples",), writes=("snapshot",)),
    Stage(
        "train",
        "Train a model if one is due, and compute every user's embedding",
        reads=("snapshot",),
        writes=("model", "embeddings"),
        runs_on="gpu",
    ),
    Stage(
        "score",
        "Score the campaigns and publish their audiences",
        reads=("events", "items", "users", "triples", "contacts", "opt_outs", "model", "embeddings"),
        writes=("audiences", "campaign_runs", "seeds", "exclusions", "traits", "assignments", "current_audiences"),
    ),
)


BACKFILL_STAGES = tuple(stage for stage in STAGES if stage.name != "validate")  # freshness does not apply to past days


def get_stages(*names: str) -> list[Stage]:
    """Return the named stages in pipeline order."""
    return [stage for stage in STAGES if stage.name in names]


def select_stages(names: Sequence[str] | None, available_stages: Sequence[Stage]) -> list[Stage]:
    """Validate a user's stage `names` (default: all). `consent` always precedes `ingest` and `score`."""
    available_names = [stage.name for stage in available_stages]
    selected_names = set(names or available_names)
    if unknown_names := selected_names.difference(available_names):
        raise SettingsError(f"There is no stage `{min(unknown_names)}`. The stages are: {', '.join(available_names)}.")
    if selected_names & {"ingest", "score"}:
        selected_names.add("consent")
    return [stage for stage in available_stages if stage.name in selected_names]
