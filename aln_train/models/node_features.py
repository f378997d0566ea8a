"""The embeddings and statistics of items and attributes. PKGE stays frozen, so they are computed once per graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from aln_schemas.artifacts.half_lives import LONG_HALF_LIFE
from aln_train.data.edges import UserEdges, deduplicate_pairs
from aln_train.data.graph import Graph
from aln_train.models.pkge.model import PKGE
from aln_train.nn.knowledge_query_conv import KnowledgeQueryConv, TypedEdgeIndex
from aln_train.nn.sparse import SparsePattern

# The user degree at which an item's PKGE embedding has a weight of 0.5. PKGE was trained on the labels, and a rare
# item's embedding mostly memorizes its few users.
_SHRINKAGE_DEGREE = 20
_ATTRIBUTE_DEGREE_EXPONENT = -0.25  # an attribute that many items share is less informative
_MIN_CONVERSION_COUNT = 1e-3
_MIN_SCALE = 1e-4
_EPSILON = 1e-9


@dataclass(frozen=True)
class NodeFeatures:
    """The temporal GCN's input, which is also the node table of every embedding set."""

    embeddings: Tensor  # [nodes, d], centered and of unit scale; nonzero for items and demographics
    user_degree: Tensor  # [nodes]: the number of users with an edge to the node
    decayed_conversion_count: Tensor  # [nodes], always positive
    item_attribute_index: Tensor  # [2, n]: items, and their attributes and genres; sorted by item

    @classmethod
    def from_graph(cls, graph: Graph, pkge: PKGE, device: torch.device) -> Self:
        """Compute the features. An item's embedding is a weighted mean of its own and its attributes' queries."""
        statistics = _compute_node_statistics(graph, pkge.metadata.horizon_days)
        user_degree, decayed_conversion_count, is_item = (torch.from_numpy(array).to(device) for array in statistics)
        pretrained, is_known = (tensor.to(device) for tensor in pkge.get_entity_embeddings(graph.node_ids))
        relations = pkge.get_relation_embeddings(graph.relations).to(device)
        catalog = graph.catalog_edges
        is_attribute_edge = graph.get_relation_mask("attribute")[catalog.relations]
        items, types, attributes = (
            torch.from_numpy(column[is_attribute_edge]).long().to(device)
            for column in (catalog.heads, catalog.relations, catalog.tails)
        )

        attribute_degree = torch.zeros_like(user_degree).index_add_(0, attributes, user_degree[items])
        prior = (attribute_degree + 1).pow(_ATTRIBUTE_DEGREE_EXPONENT)[attributes] * is_known[attributes]
        prior /= prior.mean().clamp(min=_EPSILON)
        node_count, dim = pretrained.shape
        edges = TypedEdgeIndex(attributes, types + len(relations), items, node_count, len(relations), node_count)
        layer = KnowledgeQueryConv(dim, knowledge_queries=pkge.metadata.training.knowledge_queries)
        attribute_weight = edges.sum_by_target(prior).unsqueeze(1)
        shrinkage_weight = (user_degree / (user_degree + _SHRINKAGE_DEGREE) * is_known).unsqueeze(1)
        total_weight = shrinkage_weight + attribute_weight
        item_embeddings = (
            shrinkage_weight * pretrained
            + attribute_weight * layer.aggregate_neighbors(pretrained, None, relations, edges, prior)
        ) / (total_weight + _EPSILON)

        confidence = total_weight.clamp(max=1).squeeze(1)
        embeddings = _standardize_embeddings(item_embeddings, user_degree * is_item, confidence)
        embeddings += _standardize_embeddings(pretrained, user_degree * ~is_item, is_known.float())
        return cls(embeddings, user_degree, decayed_conversion_count, torch.stack([items, attributes]))

    def compute_target_embeddings(self) -> Tensor:
        """Return each node's embedding as a campaign target. An attribute gets its items' conversion-weighted mean."""
        items, attributes = self.item_attribute_index
        weights = self.decayed_conversion_count[items]
        totals = torch.zeros_like(self.decayed_conversion_count).index_add_(0, attributes, weights)
        pattern = SparsePattern(items, attributes, len(totals), len(totals))
        return self.embeddings + pattern.multiply_transposed(weights / totals[attributes], self.embeddings)


def _compute_node_statistics(graph: Graph, horizon_days: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each node's user degree, its decayed conversion count, and whether it is an item."""
    node_count = len(graph.node_ids)
    is_history_relation = graph.is_history_relation
    is_conversion = graph.is_conversion

    def summarize_shard(users: UserEdges) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        history_mask = is_history_relation[users.relations]
        conversion_mask = is_conversion[users.relations]
        neighbors = deduplicate_pairs(users.heads[history_mask], users.tails[history_mask])[1]
        # Sorted, so that the sums do not depend on the row order of the files.
        packed_item_ages = np.sort(users.tails[conversion_mask].astype(np.int64) << 32 | users.ages[conversion_mask])
        converted_items, ages = np.divmod(packed_item_ages, 2**32)
        conversion_counts = np.bincount(converted_items, np.exp2(-ages / (LONG_HALF_LIFE * horizon_days)), node_count)
        return np.bincount(neighbors, minlength=node_count), conversion_counts, users.tails[users.ages > 0]

    user_degree = np.zeros(node_count, np.float32)
    decayed_conversion_count = np.zeros(node_count, np.float32)
    is_item = np.zeros(node_count, bool)
    for shard_degree, shard_conversion_count, items in graph.map_shards(summarize_shard, sort_edges=False):
        user_degree += shard_degree
        decayed_conversion_count += shard_conversion_count
        is_item[items] = True
    return user_degree, decayed_conversion_count + _MIN_CONVERSION_COUNT, is_item


def _standardize_embeddings(embeddings: Tensor, weights: Tensor, confidence: Tensor) -> Tensor:
    """Center, shrink by `confidence`, and scale to a weighted mean square of 1. Rows with weight 0 become zero."""
    mean_weights = weights * confidence
    mean = mean_weights @ embeddings / mean_weights.sum().clamp(min=_EPSILON)
    centered = (embeddings - mean).mul_((confidence * (weights > 0)).unsqueeze(1))
    mean_square = weights @ centered.norm(dim=1).square() / weights.sum().clamp(min=_EPSILON)
    return centered.div_(mean_square.sqrt().clamp(min=_MIN_SCALE))
