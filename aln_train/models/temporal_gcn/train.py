"""Trains the temporal GCN at several past cutoffs, to rank the users who convert next on a target."""

import json
import logging
from copy import deepcopy
from itertools import compress, islice
from pathlib import Path

import numpy as np
import torch

from aln_schemas.artifacts.files import create_atomically
from aln_schemas.artifacts.model import LOSS_COMPARISON_FILE, LossComparison
from aln_schemas.artifacts.weights import TEMPORAL_GCN_WEIGHTS
from aln_train.data.edges import concatenate_shards
from aln_train.models.context import ModelContext, TrainingOptions
from aln_train.models.temporal_gcn.dataset import TemporalDataset, TrainingBatch
from aln_train.models.temporal_gcn.model import TemporalGCN
from aln_train.models.temporal_gcn.serialization import TrainedTemporalGCN, load_temporal_gcn, save_temporal_gcn
from aln_train.training.loop import train_model
from aln_train.training.scheduler import PlateauScheduler

logger = logging.getLogger(__name__)

_SHARD_COUNT = 2  # the model has few weights, so a sample of a few million edges is enough
_STEPS_PER_EPOCH = 36
_VALIDATION_BATCH_COUNT = 12
_VALIDATION_MODULUS = 8  # one user in this many is held out
_LEARNING_RATE = 0.01
_MAX_EPOCHS = 20
_MIN_RELATIVE_IMPROVEMENT = 0.0005


def train_temporal_gcn(context: ModelContext, options: TrainingOptions) -> None:
    """Train the temporal GCN, compare it with its parent's if there is one, and save it in the model directory."""
    graph = context.graph
    nodes = context.node_features
    config = graph.manifest.training
    relations = list(compress(graph.relations, graph.is_history_relation))
    torch.manual_seed(config.seed)
    model = TemporalGCN(config, len(relations), graph.horizon_days).to(context.device)
    users = concatenate_shards(list(graph.iterate_shards(_SHARD_COUNT)))
    dataset = TemporalDataset.from_users(graph, users, nodes, relations)
    scheduler = PlateauScheduler(
        TEMPORAL_GCN_WEIGHTS.title,
        _MAX_EPOCHS,
        max_epochs_without_improvement=1,
        max_decay_count=0,
        min_relative_improvement=_MIN_RELATIVE_IMPROVEMENT,
    )

    if training_cutoffs := dataset.select_cutoffs(~_get_validation_mask(dataset)):
        validation_batches = _sample_validation_batches(dataset)
        model.fit_feature_scaling(dataset.gather_histories(validation_batches[0]), validation_batches[0].days_ago)
        batches = dataset.iterate_batches(training_cutoffs, np.random.default_rng(config.seed))
        ema_model = deepcopy(model)
        train_model(
            model,
            scheduler,
            _LEARNING_RATE,
            generate_losses=lambda: (
                dataset.compute_loss(model, batch) for batch in list(islice(batches, _STEPS_PER_EPOCH))
            ),
            compute_score=lambda: (
                -torch.stack([dataset.compute_loss(ema_model, batch) for batch in validation_batches]).mean()
            ),
            ema_model=ema_model,
        )
        parent_directory = options.parent_directory
        if parent_directory and (parent_directory / TEMPORAL_GCN_WEIGHTS.file_name).exists():
            _write_parent_comparison(context, model, dataset, parent_directory)
    else:
        logger.info("  The history is too short to predict conversions, so users are scored by similarity only")
        model.disable_activity_features()
    trained = TrainedTemporalGCN(model, relations, graph.manifest.conversions)
    save_temporal_gcn(context.directory, trained, scheduler.curve)


def _get_validation_mask(dataset: TemporalDataset) -> np.ndarray:
    """Select users by entity id, so that a parent model has not trained on them either."""
    return dataset.users.user_ids % _VALIDATION_MODULUS == 0


def _sample_validation_batches(dataset: TemporalDataset) -> list[TrainingBatch]:
    is_validation_user = _get_validation_mask(dataset)
    cutoffs = dataset.select_cutoffs(is_validation_user) or dataset.select_cutoffs(~is_validation_user)
    return list(islice(dataset.iterate_batches(cutoffs, np.random.default_rng(0)), _VALIDATION_BATCH_COUNT))


def _compute_validation_losses(model: TemporalGCN, dataset: TemporalDataset) -> list[float]:
    return [dataset.compute_loss(model, batch).item() for batch in _sample_validation_batches(dataset)]


@torch.no_grad()
def _write_parent_comparison(
    context: ModelContext, model: TemporalGCN, dataset: TemporalDataset, parent_directory: Path
) -> None:
    """Write the losses of `model` and of its parent on the same held-out users and targets."""
    parent_context = ModelContext(parent_directory, context.graph, context.device)
    parent = load_temporal_gcn(parent_directory, parent_context.pkge.metadata.training, context.device)
    parent_dataset = TemporalDataset.from_users(
        context.graph, dataset.users, parent_context.node_features, parent.relations
    )
    comparison = LossComparison(
        model_losses=_compute_validation_losses(model, dataset),
        parent_losses=_compute_validation_losses(parent.model, parent_dataset),
    )
    with create_atomically(context.directory / LOSS_COMPARISON_FILE) as temporary_path:
        temporary_path.write_text(json.dumps(comparison.to_dict()))
