"""Layers of the knowledge-query convolution over the whole graph, with inverse edges, and their weights file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from aln_schemas.artifacts.training import TrainingConfig
from aln_schemas.artifacts.weights import CURVE_KEY, KNOWLEDGE_GCN_WEIGHTS
from aln_train.data.jagged import JaggedArray
from aln_train.data.triples import Triples
from aln_train.nn.knowledge_query_conv import KnowledgeQueryConv, TypedEdgeIndex
from aln_train.training.checkpoints import load_weights, save_weights
from aln_train.training.scheduler import TrainingCurve

_RECEPTIVE_FIELD_SIZE = 36  # about how many nodes one node reads in training, for any number of layers
_MAX_INFERENCE_NEIGHBORS = 256
_INFERENCE_BATCH_SIZE = 1 << 12
_PARAMETER_PREFIX = "model."

type Hop = tuple[TypedEdgeIndex, Tensor]  # one layer's sampled edges, and a mask that is 0 for padding


@dataclass(frozen=True)
class Adjacency:
    """Every entity's neighbors, along edges in both directions."""

    neighbors: JaggedArray  # columns: source, type
    relation_count: int

    @classmethod
    def from_triples(cls, triples: Triples, entity_count: int) -> Self:
        """Build the adjacency lists on the triples' device."""
        pairs = triples.pairs.cpu().numpy().T
        counts = triples.counts.cpu().numpy()
        types = np.repeat(np.arange(2 * len(counts), dtype=np.int16), np.tile(counts, 2))
        targets = pairs[::-1].ravel()
        order = np.argsort(targets, kind="stable")
        neighbors = JaggedArray.from_segment_ids(
            targets, entity_count, triples.pairs.device, source=pairs.ravel()[order], type=types[order]
        )
        return cls(neighbors, len(counts))

    def sample_neighbors(self, nodes: Tensor, fanout: int, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Sample evenly spaced neighbors, and return their sources, types and validity mask, each [nodes, fanout].

        A node with fewer than `fanout` neighbors gets each of them once, and then padding.
        """
        columns = self.neighbors.columns
        degrees = self.neighbors.lengths[nodes].unsqueeze(1)
        slots = torch.arange(fanout, device=nodes.device)
        shifts = torch.randint(2**40, (len(nodes), 1), generator=generator, device=nodes.device)
        offsets = (slots * degrees.clamp(min=fanout) // fanout + shifts) % degrees.clamp(min=1)
        indices = (self.neighbors.starts[nodes].unsqueeze(1) + offsets).clamp(max=len(columns["source"]) - 1)
        return columns["source"][indices].long(), columns["type"][indices].long(), slots < degrees


class KnowledgeGCN(nn.Module):
    """A stack of `KnowledgeQueryConv` layers, with trainable relation embeddings."""

    def __init__(self, config: TrainingConfig, relation_embeddings: Tensor) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            KnowledgeQueryConv(config.dim, config.aggregator, config.knowledge_queries, config.relu)
            for _ in range(config.layers)
        )
        self.relations = nn.Parameter(relation_embeddings.clone())
        self.fanout = max(2, round(_RECEPTIVE_FIELD_SIZE ** (1 / config.layers)) - 1)

    def sample_subgraph(
        self, nodes: Tensor, adjacency: Adjacency, generator: torch.Generator
    ) -> tuple[Tensor, list[Hop]]:
        """Return the entities that `nodes` read through all layers, and each layer's edges. The shapes are static."""
        hops: list[Hop] = []
        for _ in self.layers:
            sources, types, is_valid = adjacency.sample_neighbors(nodes, self.fanout, generator)
            edge_indices = torch.arange(sources.numel(), device=nodes.device)
            edges = TypedEdgeIndex(
                sources=edge_indices,
                types=types.flatten(),
                targets=edge_indices // self.fanout,
                source_count=len(edge_indices),
                relation_count=adjacency.relation_count,
                target_count=len(nodes),
            )
            hops.insert(0, (edges, is_valid.flatten().float()))
            nodes = torch.cat([nodes, sources.flatten()])
        return nodes, hops

    def forward(self, embeddings: Tensor, hops: list[Hop]) -> tuple[Tensor, Tensor]:
        """Map the embeddings of a sampled subgraph to the output embeddings of its root nodes and of the relations."""
        relations: Tensor = self.relations
        for layer, (edges, is_valid) in zip(self.layers, hops, strict=True):
            targets, sources = embeddings.split([edges.target_count, edges.source_count])
            embeddings, relations = layer(sources, targets, relations, edges, is_valid)
        return embeddings, relations

    @torch.no_grad()
    def iterate_layer_inputs(
        self, embeddings: Tensor, adjacency: Adjacency, generator: torch.Generator
    ) -> Iterator[Tensor]:
        """Yield each layer's input for all entities, by layer-wise inference in batches of nodes."""
        relations: Tensor = self.relations
        yield embeddings
        for layer in list(self.layers)[:-1]:
            outputs = torch.empty_like(embeddings)
            for nodes in torch.arange(len(embeddings), device=embeddings.device).split(_INFERENCE_BATCH_SIZE):
                sources, types, is_valid = adjacency.sample_neighbors(nodes, _MAX_INFERENCE_NEIGHBORS, generator)
                edges = TypedEdgeIndex(
                    sources=sources[is_valid],
                    types=types[is_valid],
                    targets=is_valid.nonzero()[:, 0].contiguous(),
                    source_count=len(embeddings),
                    relation_count=adjacency.relation_count,
                    target_count=len(nodes),
                )
                outputs[nodes], output_relations = layer(embeddings, embeddings[nodes], relations, edges)
            embeddings = outputs
            relations = output_relations
            yield embeddings


class TrainedKnowledgeGCN(NamedTuple):
    """The content of the weights file. The rows are numbered as in the model's PKGE."""

    model: KnowledgeGCN
    node_inputs: Tensor  # [layers, nodes, d]: each layer's input
    user_embeddings: Tensor  # [users, d]: the first layer's input


def save_knowledge_gcn(directory: Path, trained: TrainedKnowledgeGCN, curve: TrainingCurve) -> None:
    """Save the weights file in a model directory."""
    tensors = {f"{_PARAMETER_PREFIX}{name}": tensor for name, tensor in trained.model.state_dict().items()}
    tensors |= {"nodes": trained.node_inputs, "users": trained.user_embeddings}
    save_weights(directory / KNOWLEDGE_GCN_WEIGHTS.file_name, KNOWLEDGE_GCN_WEIGHTS, tensors, {CURVE_KEY: curve})


def load_knowledge_gcn(directory: Path, config: TrainingConfig, device: torch.device) -> TrainedKnowledgeGCN:
    """Load the model to `device`. The node inputs and the user embeddings stay memory-mapped on the host."""
    tensors, _ = load_weights(directory / KNOWLEDGE_GCN_WEIGHTS.file_name)
    parameters = {
        name.removeprefix(_PARAMETER_PREFIX): tensor
        for name, tensor in tensors.items()
        if name.startswith(_PARAMETER_PREFIX)
    }
    model = KnowledgeGCN(config, parameters["relations"]).to(device)
    model.load_state_dict(parameters)
    return TrainedKnowledgeGCN(model, tensors["nodes"], tensors["users"])
