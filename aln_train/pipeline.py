"""Trains the models that a set of scorers needs, and writes their embedding sets."""

import logging
import shutil
from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from aln_schemas.artifacts.files import create_atomically
from aln_schemas.artifacts.model import BACKDATED_DAYS_DIRECTORY, BACKDATED_MODEL_DIRECTORY, RANKER_TRAINING_DIRECTORY
from aln_schemas.artifacts.training import TrainerScorer
from aln_train.data.embedding_writer import EmbeddingWriter
from aln_train.data.graph import Graph
from aln_train.errors import FutureModelError, SnapshotMismatchError
from aln_train.models.context import ModelContext, TrainingOptions
from aln_train.models.registry import BASE_MODEL, EmbeddingModel, select_models

logger = logging.getLogger(__name__)

_RANKER_TRAINING_SHARD_COUNT = 2


def fit_models(context: ModelContext, scorers: Collection[TrainerScorer], options: TrainingOptions) -> None:
    """Train each model that `scorers` need and the model directory lacks.

    Every file is written atomically, so an interrupted run resumes at the first missing one.
    """
    _train_if_missing(BASE_MODEL, context, options)
    trained_snapshot = context.pkge.metadata.snapshot_name
    if trained_snapshot != context.graph.manifest.name:
        raise SnapshotMismatchError(context.directory, trained_snapshot, context.graph.manifest.name)
    for model in select_models(scorers):
        _train_if_missing(model, context, options)

    ranker_training_directory = context.directory / RANKER_TRAINING_DIRECTORY
    if TrainerScorer.RANKER in scorers and not ranker_training_directory.exists():
        horizon_days = context.graph.horizon_days
        fit_backdated_model(
            context,
            ranker_training_directory,
            scorers=[],
            day_offsets={horizon_days, horizon_days // 2, 0},
            shard_count=_RANKER_TRAINING_SHARD_COUNT,
            memory_budget_bytes=options.memory_budget_bytes,
            horizon_days=horizon_days,
        )


def fit_backdated_model(
    context: ModelContext,
    output_directory: Path,
    scorers: Collection[TrainerScorer],
    *,
    day_offsets: Collection[int],
    shard_count: int,
    memory_budget_bytes: int,
    horizon_days: int | None,
) -> None:
    """Train a separate model on a sample of the users as of a past cutoff, and embed them at several dates.

    Args:
        context: Supplies the snapshot and the device.
        output_directory: Receives the model and each date's embedding sets. It is left empty if the history does not
            reach back to the cutoff.
        scorers: The scorers to prepare in addition to `gcn`.
        day_offsets: The dates to embed at, in days before the as-of date. The largest is the cutoff.
        shard_count: The number of user shards in the sample.
        memory_budget_bytes: See `TrainingOptions`.
        horizon_days: The prediction horizon, or None to infer it from the backdated data.
    """
    snapshot = replace(context.graph.snapshot, manifest=replace(context.graph.manifest, horizon_days=horizon_days))
    scorers = {*scorers, TrainerScorer.GCN}
    cutoff_offset = max(day_offsets)
    with create_atomically(output_directory) as temporary_directory:
        temporary_directory.mkdir()
        if cutoff_offset >= context.graph.history_days:
            return
        for day_offset in sorted(day_offsets, reverse=True):
            as_of = snapshot.manifest.as_of - timedelta(day_offset)
            graph = Graph.from_snapshot(snapshot.backdate(as_of, shard_count))
            backdated_context = ModelContext(temporary_directory / BACKDATED_MODEL_DIRECTORY, graph, context.device)
            if day_offset == cutoff_offset:
                logger.info("  Backdated model as of %s, for evaluation on later events:", as_of)
                fit_models(backdated_context, scorers, TrainingOptions(memory_budget_bytes))
            embed_users(backdated_context, scorers, temporary_directory / BACKDATED_DAYS_DIRECTORY / str(as_of))


def embed_users(context: ModelContext, scorers: Collection[TrainerScorer], output_directory: Path) -> None:
    """Write the embedding set of each of `scorers` to a subdirectory of `output_directory`."""
    metadata = context.pkge.metadata
    if metadata.as_of > context.graph.manifest.as_of:
        raise FutureModelError("model", metadata.as_of, context.graph.manifest.as_of)
    for model in select_models(scorers):
        embedding_set_directory = output_directory / model.embedding_set_name
        with create_atomically(embedding_set_directory) as temporary_directory:
            writer = EmbeddingWriter(temporary_directory, context.graph, metadata.horizon_days)
            model.write_embeddings(context, writer)
            nodes = context.node_features
            writer.write_nodes(nodes.embeddings, nodes.user_degree, nodes.decayed_conversion_count)
            shutil.rmtree(embedding_set_directory, ignore_errors=True)


def _train_if_missing(model: EmbeddingModel, context: ModelContext, options: TrainingOptions) -> None:
    if not (context.directory / model.weights.file_name).exists():
        model.train_model(context, options)
