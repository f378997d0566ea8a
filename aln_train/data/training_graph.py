"""The subset of a snapshot that fits on the device, as distinct triples over one entity index."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from aln_train.data.edges import Edges, deduplicate_pairs
from aln_train.data.graph import Graph
from aln_train.data.triples import Triples
from aln_train.errors import MemoryBudgetError

_BYTES_PER_TRIPLE = 24  # the peak, while the triples are being grouped
_BYTES_PER_FLOAT = 4
_OVERHEAD_BYTES_PER_ENTITY = 16
_EMBEDDINGS_PER_NODE = 3  # PKGE's, and two more in the GCN
_VALIDATION_MODULUS = 100  # one action in this many is held out
_MAX_VALIDATION_TRIPLES = 10_000
_MIN_VALIDATION_TRIPLES = 100


@dataclass(frozen=True)
class TrainingGraph:
    """The training and validation triples of PKGE and of the knowledge GCN."""

    entity_ids: np.ndarray  # the graph's nodes, then the users
    triples: Triples
    validation_triples: torch.Tensor  # [3, n]: heads, relations and tails of held-out actions

    @classmethod
    def from_graph(cls, graph: Graph, shard_count: int, device: torch.device) -> Self:
        """Load the catalog edges and the first `shard_count` shards of users."""
        is_action = graph.get_relation_mask("action")
        pairs_by_relation = [[_select_pairs(graph.catalog_edges, relation)] for relation in range(len(is_action))]
        id_blocks = [graph.node_ids]
        held_out_blocks = []
        for users in graph.iterate_shards(shard_count):
            user_offset = sum(map(len, id_blocks))
            id_blocks.append(users.user_ids)
            for relation in np.unique(users.relations):
                pairs = _select_pairs(users, relation)
                # Selected by entity id, so that a parent model has not trained on them either.
                is_held_out = (users.user_ids[pairs[0]] ^ graph.node_ids[pairs[1]]) % _VALIDATION_MODULUS == 0
                is_held_out &= is_action[relation] and not is_held_out.all()
                pairs[0] += user_offset
                pairs_by_relation[relation].append(pairs[:, ~is_held_out])
                held_out_blocks.append(np.insert(pairs[:, is_held_out], 1, relation, axis=0))

        entity_ids = np.concatenate(id_blocks)
        validation = np.concatenate(held_out_blocks, axis=1)
        if validation.shape[1] < _MIN_VALIDATION_TRIPLES:  # a tiny graph is validated on its training actions
            training_blocks = [
                np.insert(pairs, 1, relation, axis=0)
                for relation in np.flatnonzero(is_action)
                for pairs in pairs_by_relation[relation]
            ]
            validation = np.concatenate(training_blocks, axis=1)
        validation = validation[:, :: math.ceil(validation.shape[1] / _MAX_VALIDATION_TRIPLES)]
        triples = Triples.from_pairs(pairs_by_relation, len(entity_ids), device, is_typed=True)
        return cls(entity_ids, triples, torch.from_numpy(validation.astype(np.int64)).to(device))


def count_shards_within_budget(graph: Graph, dim: int, budget_bytes: int) -> int:
    """Return how many shards' embeddings and edges fit in `budget_bytes`, next to those of the nodes."""
    manifest = graph.manifest
    node_count = len(graph.node_ids)
    entity_bytes = _BYTES_PER_FLOAT * dim + _OVERHEAD_BYTES_PER_ENTITY
    fixed_bytes = _EMBEDDINGS_PER_NODE * node_count * entity_bytes + manifest.catalog_edge_count * _BYTES_PER_TRIPLE
    user_bytes = graph.user_count * entity_bytes + manifest.user_edge_count * _BYTES_PER_TRIPLE
    shard_bytes = user_bytes / manifest.shard_count
    if fixed_bytes + shard_bytes > budget_bytes:
        raise MemoryBudgetError(
            f"The graph does not fit in memory: {node_count:,} items and attributes, with one shard of users, need "
            f"{(fixed_bytes + shard_bytes) / 1e9:.2f} GB, and the budget is {budget_bytes / 1e9:.2f} GB. "
            "Lower training.dim or history_days in aln.yaml, or train on a larger machine."
        )
    return min(manifest.shard_count, int((budget_bytes - fixed_bytes) // shard_bytes))


def _select_pairs(edges: Edges, relation: int) -> np.ndarray:
    mask = edges.relations == relation
    return deduplicate_pairs(edges.heads[mask], edges.tails[mask])
