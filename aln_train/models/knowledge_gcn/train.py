"""Trains the knowledge GCN from PKGE's embeddings, with the loss max(0, γ + f(u, r, item) − f(u, r, negative))."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from aln_schemas.artifacts.weights import KNOWLEDGE_GCN_WEIGHTS
from aln_train.data.training_graph import TrainingGraph
from aln_train.models.context import ModelContext, TrainingOptions
from aln_train.models.knowledge_gcn.model import Adjacency, KnowledgeGCN, TrainedKnowledgeGCN, save_knowledge_gcn
from aln_train.models.pkge.sampling import UNIFORM_CHUNK_SIZE, RelationSampler
from aln_train.models.pkge.transe import Objective
from aln_train.nn.rowwise_adagrad import RowwiseAdagradTable
from aln_train.training.device import create_generator
from aln_train.training.loop import train_model
from aln_train.training.scheduler import PlateauScheduler

_CHUNKS_PER_STEP = {"cpu": 8, "cuda": 128}
_STEPS_PER_EPOCH = 40
_MAX_EPOCHS = 30
_LEARNING_RATE = 0.002  # of the dense weights
_MAX_VALIDATION_TRIPLES = 2048


def train_knowledge_gcn(context: ModelContext, options: TrainingOptions) -> None:
    """Train the knowledge GCN on the same users as PKGE, and save it in the model directory."""
    graph = context.graph
    pkge = context.pkge
    device = context.device
    config = graph.manifest.training
    training_graph = TrainingGraph.from_graph(graph, pkge.metadata.shard_count, device)
    adjacency = Adjacency.from_triples(training_graph.triples, len(training_graph.entity_ids))
    generator = create_generator(device, config.seed)
    entities = RowwiseAdagradTable(
        pkge.entities.embeddings.to(device, copy=True), pkge.entities.accumulator.to(device, copy=True)
    )
    model = KnowledgeGCN(config, pkge.relations.embeddings).to(device)
    norm_order = Objective.from_config(config).norm_order
    scheduler = PlateauScheduler(KNOWLEDGE_GCN_WEIGHTS.title, _MAX_EPOCHS)
    sampler = RelationSampler(training_graph.triples, config.negatives, "uniform")
    is_action = torch.from_numpy(graph.get_relation_mask("action")).to(device)
    chunk_count = _CHUNKS_PER_STEP[device.type]
    triple_count = chunk_count * UNIFORM_CHUNK_SIZE

    def generate_losses() -> Iterator[Tensor]:
        chunks = sampler.shuffle_chunks(generator)
        chunks = chunks[:, is_action[chunks[0]]]
        chunk_indices = torch.arange(_STEPS_PER_EPOCH * chunk_count, device=device) % chunks.shape[1]
        chunks = chunks[:, chunk_indices].view(3, _STEPS_PER_EPOCH, chunk_count)
        for batch_entities, relations in zip(sampler.sample_entities(chunks, generator), chunks[0], strict=True):
            roots = batch_entities[: -chunk_count * config.negatives]  # without the negative users
            subgraph_entities, hops = model.sample_subgraph(roots, adjacency, generator)
            inputs = entities.embeddings.index_select(0, subgraph_entities).requires_grad_()
            outputs, relation_embeddings = model(inputs, hops)
            users, items, negatives = (
                block.view(chunk_count, -1, config.dim)
                for block in outputs.tensor_split([triple_count, 2 * triple_count])
            )
            queries = users + relation_embeddings[relations].unsqueeze(1)
            positive_distance = (queries - items).norm(norm_order, dim=2, keepdim=True)
            violations = config.margin + positive_distance - torch.cdist(queries, negatives, norm_order)
            yield violations.relu().mean(2).sum()
            if inputs.grad is not None:  # `train_model` has run the backward pass by now
                learning_rate = config.learning_rate * scheduler.learning_rate_factor
                entities.apply_gradients(subgraph_entities, inputs.grad, learning_rate)

    def compute_validation_mrr() -> Tensor:
        """Rank each held-out item among the items of the other held-out triples."""
        triples = training_graph.validation_triples
        users, relations, items = triples[:, :: math.ceil(triples.shape[1] / _MAX_VALIDATION_TRIPLES)]
        validation_generator = create_generator(device, config.seed)
        subgraph_entities, hops = model.sample_subgraph(torch.cat([users, items]), adjacency, validation_generator)
        outputs, relation_embeddings = model(entities.embeddings[subgraph_entities], hops)
        queries = outputs[: len(users)] + relation_embeddings[relations]
        distances = torch.cdist(queries, outputs[len(users) :], norm_order)
        is_closer = (distances <= distances.diagonal().unsqueeze(1)) & (items != items.unsqueeze(1))
        return (1 + is_closer.sum(1)).reciprocal().mean()

    train_model(
        model, scheduler, _LEARNING_RATE, generate_losses, compute_validation_mrr, extra_state=[entities.embeddings]
    )
    node_count = len(graph.node_ids)
    node_inputs = [
        inputs[:node_count].clone() for inputs in model.iterate_layer_inputs(entities.embeddings, adjacency, generator)
    ]
    trained = TrainedKnowledgeGCN(model, torch.stack(node_inputs), entities.embeddings[node_count:])
    save_knowledge_gcn(context.directory, trained, scheduler.curve)
