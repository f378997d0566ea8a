"""Trains PKGE on a snapshot: from a random initialization, from a parent model, or from a checkpoint."""

import logging
import time
from pathlib import Path

import torch
from torch import Tensor

from aln_schemas.artifacts.weights import CHECKPOINT_FILE, CURVE_KEY, ENTITY_IDS_TENSOR, PKGE_WEIGHTS, PKGEMetadata
from aln_train.data.graph import Graph
from aln_train.data.training_graph import TrainingGraph, count_shards_within_budget
from aln_train.errors import DivergenceError, FutureModelError, TrainingError
from aln_train.models.context import ModelContext, TrainingOptions
from aln_train.models.pkge.model import PKGE, get_stored_tensors
from aln_train.models.pkge.ranking import SampledRanking
from aln_train.models.pkge.sampling import RelationSampler
from aln_train.models.pkge.trainer import TransE, TransETrainer
from aln_train.models.pkge.transe import Objective
from aln_train.nn.rowwise_adagrad import RowwiseAdagradTable
from aln_train.training.checkpoints import load_weights, save_weights
from aln_train.training.device import create_generator
from aln_train.training.scheduler import PlateauScheduler, TrainingCurve

logger = logging.getLogger(__name__)

_WARM_START_ACCUMULATOR_FACTOR = 0.5  # below 1, or the step sizes would vanish after many warm starts
_WARM_START_BLOCK_SIZE = 1 << 18


def train_pkge(context: ModelContext, options: TrainingOptions) -> None:
    """Train PKGE, and save it in the model directory."""
    graph = context.graph
    manifest = graph.manifest
    config = manifest.training
    shard_count = count_shards_within_budget(graph, config.dim, options.memory_budget_bytes)
    if shard_count < manifest.shard_count:
        user_percentage = 100 * shard_count / manifest.shard_count
        logger.info("  The users do not all fit in memory, so PKGE trains on %.0f%% of them", user_percentage)
    training_graph = TrainingGraph.from_graph(graph, shard_count, context.device)
    generator = create_generator(context.device, config.seed)
    model = TransE.initialize_randomly(
        len(training_graph.entity_ids), len(graph.relations), config.dim, Objective.from_config(config), generator
    )
    validation = SampledRanking.from_triples(training_graph.validation_triples, training_graph.triples, generator)
    parent_directory = options.parent_directory if config.pkge else None
    parent = PKGE.load(parent_directory) if parent_directory else None
    metadata = PKGEMetadata(
        snapshot_name=manifest.name,
        as_of=manifest.as_of,
        parent=parent_directory.name if parent_directory else None,
        training=config,
        relations=graph.relations,
        node_count=len(graph.node_ids),
        shard_count=shard_count,
        horizon_days=graph.horizon_days,
    )

    checkpoint_path = context.directory / CHECKPOINT_FILE
    scheduler = PlateauScheduler(PKGE_WEIGHTS.title, config.max_epochs)
    if curve := _restore_checkpoint(model, checkpoint_path, metadata):
        scheduler.curve = curve
    elif parent:
        _initialize_from_parent(model, parent, training_graph, graph)

    def save_model(path: Path, extra_tensors: dict[str, Tensor]) -> None:
        tensors = get_stored_tensors(model) | extra_tensors
        save_weights(path, PKGE_WEIGHTS, tensors, metadata.to_dict() | {CURVE_KEY: scheduler.curve})

    if config.pkge:
        sampler = RelationSampler(training_graph.triples, config.negatives, config.negatives_from)
        trainer = TransETrainer(model, sampler, config.seed)
        last_checkpoint_time = time.monotonic()
        for epoch in scheduler.iterate_epochs():
            loss = trainer.train_epoch(epoch, config.learning_rate * scheduler.learning_rate_factor)
            scheduler.record_epoch(loss.item(), validation.compute_mrr(model).item())
            if time.monotonic() - last_checkpoint_time >= options.checkpoint_interval_seconds:
                save_model(checkpoint_path, {})
                last_checkpoint_time = time.monotonic()
    else:  # the GCN starts from noise, at the scale of trained embeddings
        model.entities.embeddings.normal_(std=config.margin / config.dim**0.5, generator=generator)
    if not model.entities.embeddings.sum().isfinite():
        raise DivergenceError("PKGE: an entity embedding")
    save_model(
        context.directory / PKGE_WEIGHTS.file_name, {ENTITY_IDS_TENSOR: torch.from_numpy(training_graph.entity_ids)}
    )
    checkpoint_path.unlink(missing_ok=True)


def _restore_checkpoint(model: TransE, path: Path, expected_metadata: PKGEMetadata) -> TrainingCurve:
    """Load the checkpoint into `model` and return its curve, if it exists and has the expected metadata."""
    if not path.exists():
        return []
    tensors, stored_metadata = load_weights(path)
    curve: TrainingCurve = stored_metadata.pop(CURVE_KEY)
    if stored_metadata != expected_metadata.to_dict():
        return []
    for name, tensor in get_stored_tensors(model).items():
        tensor.copy_(tensors[name])
    logger.info("  PKGE resumes after epoch %d", len(curve))
    return curve


def _initialize_from_parent(model: TransE, parent: PKGE, training_graph: TrainingGraph, graph: Graph) -> None:
    """Copy the rows that the parent has. New rows keep their initial accumulator, and so take larger steps."""
    parent_dim = parent.metadata.training.dim
    dim = graph.manifest.training.dim
    if parent_dim != dim:
        raise TrainingError(f"Cannot warm-start: the parent model has dim={parent_dim}, and training.dim is {dim}.")
    if parent.metadata.as_of > graph.manifest.as_of:
        raise FutureModelError("parent model", parent.metadata.as_of, graph.manifest.as_of)
    _copy_parent_rows(model.entities, parent.entities, parent.find_entity_indices(training_graph.entity_ids))
    _copy_parent_rows(model.relations, parent.relations, parent.find_relation_indices(graph.relations))


def _copy_parent_rows(table: RowwiseAdagradTable, parent_table: RowwiseAdagradTable, parent_indices: Tensor) -> None:
    device = table.embeddings.device
    for rows in (parent_indices >= 0).nonzero().squeeze(1).split(_WARM_START_BLOCK_SIZE):
        parent_rows = parent_indices[rows]
        table.embeddings[rows] = parent_table.embeddings[parent_rows].to(device)
        table.accumulator[rows] = parent_table.accumulator[parent_rows].to(device) * _WARM_START_ACCUMULATOR_FACTOR
