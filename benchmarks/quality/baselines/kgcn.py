"""KGCN (Wang et al., WWW 2019): an item aggregates its neighbors, weighted by the user's affinity to each relation.

    v = tanh(W(e_v + Σ softmax(u·r) e) + b)        score = u·v

One layer with the sum aggregator, a fixed neighbor sample, and cross-entropy against random items.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.evaluation.cases import EvaluationCase
from benchmarks.quality.baselines.recommender import KnowledgeGraph, select_campaign_items, train_recommender

_DIM = 32
_INIT_SCALE = 0.05
_NEIGHBOR_COUNT = 4
_BATCH_SIZE = 8192
_LEARNING_RATE = 0.01
_L2_WEIGHT = 1e-2


class KGCN(nn.Module):
    """A one-layer KGCN."""

    def __init__(self, graph: KnowledgeGraph) -> None:
        super().__init__()
        self.entities = nn.Embedding.from_pretrained(_INIT_SCALE * torch.randn(graph.entity_count, _DIM), freeze=False)
        self.relations = nn.Parameter(_INIT_SCALE * torch.randn(graph.relation_count, _DIM))
        self.linear = nn.Linear(_DIM, _DIM)
        heads, relations, tails = graph.item_attribute_triples
        degrees = torch.bincount(heads, minlength=graph.entity_count).unsqueeze(1)
        offsets = (torch.rand(graph.entity_count, _NEIGHBOR_COUNT) * degrees).long()
        edge_indices = (degrees.cumsum(0) - degrees + offsets).clamp(max=len(heads) - 1)
        self.neighbor_relations = relations[edge_indices]
        self.neighbors = torch.where(degrees > 0, tails[edge_indices], torch.arange(graph.entity_count).unsqueeze(1))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Map users [n] and items [n or 1, k] to scores [n, k]."""
        user_embeddings = self.entities(users)
        relations = self.neighbor_relations[items].expand(len(users), -1, -1)
        weights = (user_embeddings @ self.relations.T).gather(1, relations.flatten(1)).view_as(relations).softmax(2)
        aggregated = torch.einsum("nkj,nkjd->nkd", weights, self.entities(self.neighbors[items]))
        return (self.linear(self.entities(items) + aggregated).tanh() * user_embeddings.unsqueeze(1)).sum(2)


def score_with_kgcn(embeddings: EmbeddingSet, cases: Sequence[EvaluationCase]) -> np.ndarray:
    """Train KGCN on the user histories, and return scores of shape [users, cases]."""
    graph = KnowledgeGraph.from_embeddings(embeddings)
    model = KGCN(graph)
    labels = torch.tensor([1.0, 0.0]).expand(_BATCH_SIZE, 2)

    def generate_losses() -> Iterator[Tensor]:
        for _ in range(graph.interactions.shape[1] // _BATCH_SIZE + 1):
            users, items = graph.sample_batch(_BATCH_SIZE)
            squared_norm = model.entities(torch.cat([users, items.flatten()])).square().sum() / _BATCH_SIZE
            yield binary_cross_entropy_with_logits(model(users, items), labels) + _L2_WEIGHT * squared_norm

    train_recommender("KGCN", model, graph, _LEARNING_RATE, generate_losses)
    with torch.no_grad():
        campaigns = (select_campaign_items(embeddings, case) for case in cases)
        return np.column_stack([model(graph.users, items.unsqueeze(0)) @ weights for items, weights in campaigns])
