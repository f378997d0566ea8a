"""KGAT (Wang et al., KDD 2019): attentive propagation over users, items and attributes together.

    π(h, r, t) = softmax over h's edges of (W_r e_t) · tanh(W_r e_h + e_r)
    e ← LeakyReLU(W₁(e + Σ π e_t)) + LeakyReLU(W₂(e ⊙ Σ π e_t))

The layer outputs are concatenated, and a score is a dot product. BPR and TransR are trained jointly, and the attention
is updated once per epoch. As in the paper, the embeddings are initialized by matrix factorization.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, leaky_relu, logsigmoid, normalize
from torch_geometric.utils import softmax

from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.evaluation.cases import EvaluationCase
from aln_train.nn.sparse import SparsePattern
from benchmarks.quality.baselines.recommender import KnowledgeGraph, select_campaign_items, train_recommender

_LAYER_DIMS = (48, 32, 16)
_INIT_SCALE = 0.02
_NEGATIVE_SLOPE = 0.2
_DROPOUT = 0.1
_BATCH_SIZE = 65_536
_TRIPLE_BATCH_SIZE = 16_384
_STEPS_PER_EPOCH = 10
_LEARNING_RATE = 0.005
_L2_WEIGHT = 1e-3
_PRETRAINING_BATCH_SIZE = 16_384
_PRETRAINING_LEARNING_RATE = 0.02
_PRETRAINING_L2_WEIGHT = 5 * _L2_WEIGHT


class MatrixFactorization(nn.Module):
    """Scores a (user, item) pair by the dot product of their embeddings."""

    def __init__(self, entity_count: int) -> None:
        super().__init__()
        initial_embeddings = _INIT_SCALE * torch.randn(entity_count, _LAYER_DIMS[0])
        self.entities = nn.Embedding.from_pretrained(initial_embeddings, freeze=False)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Map users [n] and items [n, k] to scores [n, k]."""
        return (self.entities(users).unsqueeze(1) * self.entities(items)).sum(2)


class KGAT(nn.Module):
    """A two-layer KGAT over the triples of `graph` and their inverses."""

    def __init__(self, graph: KnowledgeGraph, initial_embeddings: Tensor) -> None:
        super().__init__()
        heads, relations, tails = graph.triples
        triples = torch.cat([graph.triples, torch.stack([tails, relations + graph.relation_count, heads])], 1)
        self.triples = triples[:, triples[0].argsort()]
        self.pattern = SparsePattern(self.triples[0], self.triples[2], graph.entity_count, graph.entity_count)
        dim = _LAYER_DIMS[0]
        self.entities = nn.Parameter(initial_embeddings)
        self.relations = nn.Parameter(_INIT_SCALE * torch.randn(2 * graph.relation_count, dim))
        self.projections = nn.Parameter(torch.eye(dim).repeat(2 * graph.relation_count, 1, 1))
        self.sum_layers = nn.ModuleList(nn.Linear(*dims, bias=False) for dims in pairwise(_LAYER_DIMS))
        self.product_layers = nn.ModuleList(nn.Linear(*dims, bias=False) for dims in pairwise(_LAYER_DIMS))
        self.register_buffer("attention", torch.zeros(self.triples.shape[1]))

    @torch.no_grad()
    def update_attention(self) -> None:
        """Recompute π from the current parameters."""
        heads, relations, tails = self.triples
        for relation in relations.unique():
            mask = relations == relation
            projected = self.entities @ self.projections[relation]
            queries = (projected + self.relations[relation]).tanh()
            self.attention[mask] = (projected[tails[mask]] * queries[heads[mask]]).sum(1)
        self.attention.copy_(softmax(self.attention, heads))

    def compute_embeddings(self) -> Tensor:
        """Return the concatenated outputs of all layers for every entity."""
        hidden = self.entities
        outputs = [hidden]
        for sum_layer, product_layer in zip(self.sum_layers, self.product_layers, strict=True):
            aggregated = self.pattern.multiply_dense(self.attention, hidden)
            sum_output = leaky_relu(sum_layer(hidden + aggregated), _NEGATIVE_SLOPE)
            product_output = leaky_relu(product_layer(hidden * aggregated), _NEGATIVE_SLOPE)
            hidden = dropout(sum_output + product_output, _DROPOUT, torch.is_grad_enabled())
            outputs.append(normalize(hidden))
        return torch.cat(outputs, 1)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Map users [n] and items [n, k] to scores [n, k]."""
        indices = torch.cat([users.unsqueeze(1), items], 1)
        embeddings = self.compute_embeddings().index_select(0, indices.flatten()).view(*indices.shape, -1)
        return (embeddings[:, :1] * embeddings[:, 1:]).sum(2)

    def compute_transr_loss(self) -> Tensor:
        """Return the TransR loss of a random batch of triples, each with one negative tail."""
        heads, relations, tails = self.triples[:, torch.randint(self.triples.shape[1], (_TRIPLE_BATCH_SIZE,))]
        relations, order = relations.sort()
        indices = torch.stack([heads[order], tails[order], torch.randint(len(self.entities), (_TRIPLE_BATCH_SIZE,))], 1)
        embeddings = self.entities.index_select(0, indices.flatten()).view(_TRIPLE_BATCH_SIZE, 3, -1)
        groups = embeddings.split(torch.bincount(relations, minlength=len(self.relations)).tolist())
        projected = torch.cat([group @ projection for group, projection in zip(groups, self.projections, strict=True)])
        distances = (projected[:, :1] + self.relations[relations].unsqueeze(1) - projected[:, 1:]).square().sum(2)
        return -logsigmoid(distances[:, 1] - distances[:, 0]).mean()


def score_with_kgat(embeddings: EmbeddingSet, cases: Sequence[EvaluationCase]) -> np.ndarray:
    """Train KGAT on the user histories, and return scores of shape [users, cases]."""
    graph = KnowledgeGraph.from_embeddings(embeddings)
    model = KGAT(graph, _pretrain_embeddings(graph))

    def generate_losses() -> Iterator[Tensor]:
        model.update_attention()
        for _ in range(_STEPS_PER_EPOCH):
            scores = model(*graph.sample_batch(_BATCH_SIZE))
            squared_norm = model.entities.square().sum() / len(model.entities)
            yield _compute_bpr_loss(scores) + model.compute_transr_loss() + _L2_WEIGHT * squared_norm

    train_recommender("KGAT", model, graph, _LEARNING_RATE, generate_losses)
    with torch.no_grad():
        outputs = model.compute_embeddings()
        campaigns = (select_campaign_items(embeddings, case) for case in cases)
        return (
            outputs[graph.users] @ torch.stack([weights @ outputs[items] for items, weights in campaigns]).T
        ).numpy()


def _pretrain_embeddings(graph: KnowledgeGraph) -> Tensor:
    model = MatrixFactorization(graph.entity_count)

    def generate_losses() -> Iterator[Tensor]:
        for _ in range(graph.interactions.shape[1] // _PRETRAINING_BATCH_SIZE + 1):
            users, items = graph.sample_batch(_PRETRAINING_BATCH_SIZE)
            scores = model(users, items)
            squared_norm = model.entities(torch.cat([users, items.flatten()])).square().sum()
            yield _compute_bpr_loss(scores) + _PRETRAINING_L2_WEIGHT * squared_norm / len(users)

    train_recommender("matrix factorization", model, graph, _PRETRAINING_LEARNING_RATE, generate_losses)
    return model.entities.weight.detach()


def _compute_bpr_loss(scores: Tensor) -> Tensor:
    return -logsigmoid(scores[:, 0] - scores[:, 1]).mean()
