"""Looks up the snapshot, model and embeddings that serve a date."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from aln_jobs.ml.training import model_selection
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_schemas.artifacts.model import BACKDATED_DAYS_PATTERN, ModelRecord
from aln_schemas.artifacts.user_data import USER_EMBEDDING_FILE_PATTERNS
from aln_schemas.artifacts.weights import WEIGHTS_PATTERN
from aln_schemas.errors import NotReadyError

_MISSING_ARTIFACT_NAME = "none"


@dataclass(frozen=True)
class ActiveArtifacts:
    """The artifacts that serve one date. The local directories may lack weights and per-user files."""

    embeddings_directory: Path
    model_directory: Path
    embeddings_uri: str  # for Spark, which reads the per-user files

    @property
    def model_version(self) -> str:
        return self.model_directory.name


def require_snapshot_name(context: PipelineContext, as_of: date) -> str:
    """Return the name of the snapshot that the stage `snapshot` wrote for `as_of`, or raise NotReadyError."""
    name = context.checkpoints.get_values(f"snapshots/{as_of}").get("name")
    if name is None or not context.artifacts.has_artifact("snapshots", name):
        raise NotReadyError(f"There is no snapshot as of {as_of}. Run the stage `snapshot` first.")
    return str(name)


def record_active_artifacts(context: PipelineContext, as_of: date, embeddings_name: str, model_version: str) -> None:
    """Record which embeddings and model serve `as_of`."""
    context.checkpoints.record_values(f"vectors/{as_of}", {"name": embeddings_name, "model": model_version})


def load_active_artifacts(context: PipelineContext, as_of: date) -> ActiveArtifacts:
    """Return the artifacts of `as_of`. Their directories do not exist if the stage `train` has not run for it."""
    values = context.checkpoints.get_values(f"vectors/{as_of}")
    embeddings_name = values.get("name", _MISSING_ARTIFACT_NAME)
    model_version = values.get("model", _MISSING_ARTIFACT_NAME)
    artifacts = context.artifacts
    return ActiveArtifacts(
        embeddings_directory=artifacts.get_directory("vectors", embeddings_name, USER_EMBEDDING_FILE_PATTERNS),
        model_directory=artifacts.get_directory("models", model_version, (WEIGHTS_PATTERN, BACKDATED_DAYS_PATTERN)),
        embeddings_uri=artifacts.get_uri("vectors", embeddings_name),
    )


def load_usable_model_records(context: PipelineContext, as_of: date) -> list[ModelRecord]:
    """Return the records of the existing models that may serve `as_of` under the current config, oldest first."""
    config_hash = model_selection.compute_config_hash(context.config)
    records = model_selection.filter_usable_records(context.models.list_records(), as_of, config_hash)
    return [record for record in records if context.models.has_artifact(record)]


def find_parent_model(context: PipelineContext, as_of: date) -> ModelRecord | None:
    """Return the model from which a model of `as_of` is warm-started."""
    return model_selection.find_parent_record(load_usable_model_records(context, as_of), as_of)


def is_training_day(context: PipelineContext, parameters: RunParameters) -> bool:
    """Return whether `parameters.as_of` has, or is to have, a model of its own."""
    as_of = parameters.as_of
    if parameters.backfill:  # it may write all its snapshots before it trains, so it lists the days in advance
        return as_of in parameters.backfill.training_days or model_selection.has_model_since(
            load_usable_model_records(context, as_of), as_of
        )
    return _find_reusable_model(context, parameters, load_usable_model_records(context, as_of)) is None


def select_serving_model(context: PipelineContext, parameters: RunParameters, snapshot_name: str) -> ModelRecord:
    """Return the model that serves `parameters.as_of`. It may have yet to be trained on `snapshot_name`."""
    records = load_usable_model_records(context, parameters.as_of)
    return _find_reusable_model(context, parameters, records) or model_selection.select_model(
        records,
        parameters.as_of,
        snapshot_name,
        model_selection.compute_config_hash(context.config),
        allow_stale_snapshot=bool(parameters.campaign_names),
    )


def _find_reusable_model(
    context: PipelineContext, parameters: RunParameters, records: list[ModelRecord]
) -> ModelRecord | None:
    # A live run of selected campaigns leaves training to the next full run.
    has_grace_period = bool(parameters.campaign_names) and parameters.backfill is None
    return model_selection.find_reusable_model(
        records, parameters.as_of, context.config.training.every_days, has_grace_period=has_grace_period
    )
