"""Trains a model when one is due, and computes every user's embedding for the as-of date."""

import json
import logging
from dataclasses import replace
from pathlib import Path

from aln_jobs.ml.training.launcher import run_trainer
from aln_jobs.ml.training.model_selection import is_worse_than_parent
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.models import (
    find_parent_model,
    record_active_artifacts,
    require_snapshot_name,
    select_serving_model,
)
from aln_schemas.artifacts.files import write_atomically
from aln_schemas.artifacts.model import LOSS_COMPARISON_FILE, WEIGHTS_METADATA_FILE, LossComparison, ModelRecord
from aln_schemas.artifacts.user_data import USER_EMBEDDING_FILE_PATTERNS
from aln_schemas.artifacts.weights import METADATA_KEY, WEIGHTS_PATTERN
from aln_schemas.errors import SettingsError
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.scorers import DEFAULT_SCORER, RANKER_NAMES, build_trainer_options, get_embedding_set_name

logger = logging.getLogger(__name__)

_NAME_HASH_LENGTH = 10


def execute_stage(context: PipelineContext, parameters: RunParameters) -> str | None:
    """Prepare the model and the embeddings that the scorers of the active campaigns need."""
    snapshot_name = require_snapshot_name(context, parameters.as_of)
    scorers = {campaign.scorer for campaign in context.get_active_campaigns(parameters).values()} or {DEFAULT_SCORER}
    # A scorer without a ranker needs only its embedding set, which is named after a scorer.
    required_rankers_and_sets = {name if name in RANKER_NAMES else get_embedding_set_name(name) for name in scorers}

    model = select_serving_model(context, parameters, snapshot_name)
    summary = None
    while untrained_names := required_rankers_and_sets.difference(model.scorers):
        model = _train_model(context, parameters, model, snapshot_name, untrained_names)
        context.models.put_record(model)
        summary = (
            f"model {model.version} {'reused (the new model was rejected)' if model.rejected_snapshot else 'trained'}"
        )

    # The directory is named after its inputs, and each embedding set appears in it atomically.
    embeddings_directory = _get_embeddings_directory(context, parameters, snapshot_name, model)
    required_sets = map(get_embedding_set_name, scorers)
    if missing_sets := {name for name in required_sets if not (embeddings_directory / name).is_dir()}:
        run_trainer(
            "embed",
            context.artifacts.get_directory("snapshots", snapshot_name),
            _get_model_directory(context, model),
            embeddings_directory,
            *build_trainer_options(missing_sets),
        )
        summary = summary or f"new embeddings from model {model.version}"
    if summary:
        context.artifacts.upload_artifact("vectors", embeddings_directory.name)
    record_active_artifacts(context, parameters.as_of, embeddings_directory.name, model.version)
    return summary


def _train_model(
    context: PipelineContext, parameters: RunParameters, model: ModelRecord, snapshot_name: str, scorers: set[str]
) -> ModelRecord:
    """Train `model` for `scorers`, the names of rankers and embedding sets, and return its updated record.

    Return the parent's record instead if the parent's validation loss is significantly lower.
    """
    artifacts = context.artifacts
    model_directory = _get_model_directory(context, model)
    if not artifacts.has_artifact("snapshots", model.snapshot):
        raise SettingsError(
            f"The model of {model.training_day} cannot be trained for the scorer `{min(scorers)}`, because its "
            f"snapshot {model.snapshot} has been deleted. It serves: {', '.join(model.scorers)}."
        )
    parent = None if model.scorers else find_parent_model(context, parameters.as_of)
    options: list[object] = []
    if parent:
        options += ["--parent", _get_model_directory(context, parent)]
    if model.snapshot == snapshot_name:
        options += ["--vectors", _get_embeddings_directory(context, parameters, snapshot_name, model)]
    snapshot_directory = artifacts.get_directory("snapshots", model.snapshot)
    run_trainer("fit", snapshot_directory, model_directory, *options, *build_trainer_options(scorers))

    if parent and _has_failed_validation(model_directory):
        logger.warning(
            "  The new model has a significantly higher validation loss than %s, which continues to serve",
            parent.version,
        )
        artifacts.delete_artifact("vectors", _get_embeddings_directory(context, parameters, snapshot_name, model).name)
        artifacts.delete_artifact("models", model.version)
        return replace(parent, training_day=model.training_day, rejected_snapshot=snapshot_name)
    if ranker_names := scorers.intersection(RANKER_NAMES):
        from aln_jobs.ml.training.ranker_training import train_rankers

        train_rankers(model_directory, ranker_names)
    _write_weights_metadata(model_directory)
    artifacts.upload_artifact("models", model.version)
    return replace(model, scorers=sorted({*model.scorers, *scorers, *map(get_embedding_set_name, scorers)}))


def _has_failed_validation(model_directory: Path) -> bool:
    path = model_directory / LOSS_COMPARISON_FILE
    return path.exists() and is_worse_than_parent(LossComparison.from_dict(json.loads(path.read_text())))


def _write_weights_metadata(model_directory: Path) -> None:
    """Copy the metadata of the weights files, so that its readers need not download the weights."""
    from safetensors import safe_open

    metadata_by_network = {}
    for weights_path in sorted(model_directory.glob(WEIGHTS_PATTERN)):
        with safe_open(weights_path, "numpy") as weights_file:
            metadata_by_network[weights_path.stem] = json.loads(weights_file.metadata()[METADATA_KEY])
    write_atomically(model_directory / WEIGHTS_METADATA_FILE, json.dumps(metadata_by_network).encode())


def _get_model_directory(context: PipelineContext, model: ModelRecord) -> Path:
    return context.artifacts.get_directory("models", model.version, USER_EMBEDDING_FILE_PATTERNS)


def _get_embeddings_directory(
    context: PipelineContext, parameters: RunParameters, snapshot_name: str, model: ModelRecord
) -> Path:
    name = f"{parameters.as_of}-{compute_fingerprint(snapshot_name, model.version)[:_NAME_HASH_LENGTH]}"
    return context.artifacts.get_directory("vectors", name, USER_EMBEDDING_FILE_PATTERNS)
