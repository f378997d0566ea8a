"""The knowledge-query convolution, as a PyTorch Geometric layer with a fused sparse path."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import OptPairTensor, OptTensor

from aln_schemas.artifacts.training import Aggregator
from aln_train.nn.sparse import SparsePattern

NEGATIVE_SLOPE = 0.2  # of the LeakyReLU in `attention2`
_MASKED_SCORE = -1e30
_MIN_TOTAL_WEIGHT = 1e-18


@dataclass(frozen=True)
class TypedEdgeIndex:
    """Typed edges from sources to targets, sorted by target.

    With R relations, type r is relation r, from head to tail, and type R + r is its inverse, −h_r. Users are only
    ever heads, so every message to a user travels along an inverse edge.
    """

    sources: Tensor
    types: Tensor
    targets: Tensor
    source_count: int
    relation_count: int
    target_count: int

    @cached_property
    def edge_index(self) -> EdgeIndex:
        """The edges in PyTorch Geometric's format."""
        size = (self.source_count, self.target_count)
        return EdgeIndex(torch.stack([self.sources, self.targets]), sparse_size=size, sort_order="col")

    @cached_property
    def source_pattern(self) -> SparsePattern:
        """The [targets, sources] sparsity pattern."""
        return SparsePattern(self.targets, self.sources, self.target_count, self.source_count)

    @cached_property
    def type_pattern(self) -> SparsePattern:
        """The [targets, types] sparsity pattern."""
        return SparsePattern(self.targets, self.types, self.target_count, 2 * self.relation_count)

    def sum_by_target(self, values: Tensor) -> Tensor:
        """Sum per-edge values: [edges, ...] → [targets, ...]."""
        return values.new_zeros(self.target_count, *values.shape[1:]).index_add_(0, self.targets, values)


class KnowledgeQueryConv(MessagePassing):
    """An edge (u, r, v) carries the query Q = h_u + h_r, and v aggregates m_v = Σ α·Q. Then

        h_v ← W(h_v + m_v) + b        h_r ← W h_r + b

    α is a softmax over v's edges of 0 (`mean`), Q·h_v (`attention1`) or LeakyReLU(a·[Q ‖ h_v]) (`attention2`).
    Without `knowledge_queries`, Q = h_u. With `relu`, a ReLU follows the update of h_v.
    """

    SUPPORTS_FUSED_EDGE_INDEX = True

    def __init__(
        self, dim: int, aggregator: Aggregator = "mean", knowledge_queries: bool = True, relu: bool = False
    ) -> None:
        super().__init__(aggr="sum")
        self.aggregator = aggregator
        self.knowledge_queries = knowledge_queries
        self.relu = relu
        # W starts as the identity and a at zero, so that the untrained layer is a mean in PKGE's embedding space.
        self.weight = nn.Parameter(torch.eye(dim))
        self.bias = nn.Parameter(torch.zeros(dim))
        self.attention = nn.Parameter(torch.zeros(2, dim)) if aggregator == "attention2" else None

    def forward(
        self, sources: Tensor, targets: Tensor, relations: Tensor, edges: TypedEdgeIndex, prior: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Update the targets and the relations: [sources, d], [targets, d], [R, d] → [targets, d], [R, d]."""
        messages = self.aggregate_neighbors(sources, targets, relations, edges, prior)
        return self.transform_nodes(targets + messages), nn.functional.linear(relations, self.weight, self.bias)

    def transform_nodes(self, embeddings: Tensor) -> Tensor:
        """Apply W, b and the optional ReLU."""
        transformed = nn.functional.linear(embeddings, self.weight, self.bias)
        return transformed.relu() if self.relu else transformed

    def aggregate_neighbors(
        self,
        sources: Tensor,
        targets: Tensor | None,
        relations: Tensor,
        edges: TypedEdgeIndex,
        prior: Tensor | None = None,
    ) -> Tensor:
        """Return m_v [targets, d], which is zero for a node with no edges.

        If `targets` is None, attention is skipped and m_v is the mean. `prior` [edges] multiplies each edge's
        weight before normalization.
        """
        type_embeddings = self._get_type_embeddings(relations)
        attention_weights = self.compute_attention_weights(sources, targets, relations, edges, prior)
        return self.propagate(
            edges.edge_index,
            x=(sources, None),
            type_embeddings=type_embeddings,
            edges=edges,
            attention_weights=attention_weights,
        )

    def compute_attention_weights(
        self,
        sources: Tensor,
        targets: Tensor | None,
        relations: Tensor,
        edges: TypedEdgeIndex,
        prior: Tensor | None = None,
    ) -> Tensor:
        """Return α [edges]."""
        weights = sources.new_ones(len(edges.targets)) if prior is None else prior
        if self.aggregator != "mean" and targets is not None:
            scores = self._compute_attention_scores(sources, targets, self._get_type_embeddings(relations), edges)
            if prior is not None:
                scores = scores.masked_fill(prior == 0, _MASKED_SCORE)
            max_scores = scores.new_zeros(edges.target_count)
            max_scores.scatter_reduce_(0, edges.targets.long(), scores.detach(), "amax", include_self=False)
            weights = weights * (scores - max_scores.index_select(0, edges.targets)).exp()
        return weights / edges.sum_by_target(weights).clamp(min=_MIN_TOTAL_WEIGHT).index_select(0, edges.targets)

    def message_and_aggregate(
        self,
        edge_index: EdgeIndex,
        x: OptPairTensor,
        type_embeddings: OptTensor,
        edges: TypedEdgeIndex,
        attention_weights: Tensor,
    ) -> Tensor:
        """Compute Σ α(h_u + h_r) as two sparse products, A·H + C·R, which never builds an [edges, d] tensor."""
        messages = edges.source_pattern.multiply_dense(attention_weights, x[0])
        if type_embeddings is None:
            return messages
        return messages + edges.type_pattern.multiply_dense(attention_weights, type_embeddings)

    def message(
        self, x_j: Tensor, type_embeddings: OptTensor, edges: TypedEdgeIndex, attention_weights: Tensor
    ) -> Tensor:
        """Compute the same messages per edge, which PyTorch Geometric's explainers need."""
        queries = x_j if type_embeddings is None else x_j + type_embeddings[edges.types]
        return attention_weights.unsqueeze(1) * queries

    def _get_type_embeddings(self, relations: Tensor) -> Tensor | None:
        return torch.cat([relations, -relations]) if self.knowledge_queries else None

    def _compute_attention_scores(
        self, sources: Tensor, targets: Tensor, type_embeddings: Tensor | None, edges: TypedEdgeIndex
    ) -> Tensor:
        if self.attention is None:
            scores = edges.source_pattern.compute_sampled_dots(targets, sources)
            if type_embeddings is not None:
                scores = scores + edges.type_pattern.compute_sampled_dots(targets, type_embeddings)
            return scores
        # a·[Q ‖ h_v] splits into one scalar per source, one per target and one per relation.
        query_attention, target_attention = self.attention
        scores = (sources @ query_attention).index_select(0, edges.sources)
        scores = scores + (targets @ target_attention).index_select(0, edges.targets)
        if type_embeddings is not None:
            scores = scores + (type_embeddings @ query_attention).index_select(0, edges.types)
        return nn.functional.leaky_relu(scores, NEGATIVE_SLOPE)
