"""The graph, training loop and campaign representation that KGCN and KGAT share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.evaluation.cases import EvaluationCase
from aln_train.training.loop import train_model
from aln_train.training.scheduler import PlateauScheduler

_VALIDATION_PAIR_COUNT = 3000
_VALIDATION_NEGATIVE_COUNT = 50
_ITEMS_PER_CAMPAIGN = 12
_MAX_EPOCHS = 25


@dataclass(frozen=True)
class KnowledgeGraph:
    """Users, items and attributes as triples. Entity indices are the nodes, followed by the users.

    Attributes:
        entity_count: The number of nodes and users.
        relation_count: The number of relations.
        users: The entity index of each user.
        items: The items with any event.
        interactions: Training (user, item) pairs, shape [2, n].
        triples: The training interactions, user attributes and item attributes, shape [3, n].
        item_attribute_triples: Only the item attributes, shape [3, n].
        validation_rows: A user, a held-out item and negative items per row.
    """

    entity_count: int
    relation_count: int
    users: Tensor
    items: Tensor
    interactions: Tensor
    triples: Tensor
    item_attribute_triples: Tensor
    validation_rows: Tensor

    @classmethod
    def from_embeddings(cls, embeddings: EmbeddingSet) -> Self:
        """Build the graph from the user histories. This also seeds PyTorch's random number generator."""
        torch.manual_seed(0)
        nodes = embeddings.nodes
        users = embeddings.users
        node_count = len(nodes)
        user_edges = np.stack([users.segment_ids + node_count, users.edges["relation"], users.edges["node"]])
        user_triples = torch.from_numpy(user_edges).long().unique(dim=1)
        is_interaction = torch.from_numpy(nodes.is_item)[user_triples[2]]
        items = user_triples[2, is_interaction].unique()

        pair_keys = user_triples[0] * node_count + user_triples[2]
        distinct_keys = pair_keys[is_interaction].unique()
        validation_keys = distinct_keys[torch.randperm(len(distinct_keys))[:_VALIDATION_PAIR_COUNT]]
        validation_pairs = torch.stack([validation_keys // node_count, validation_keys % node_count], 1)
        negatives = items[torch.randint(len(items), (len(validation_keys), _VALIDATION_NEGATIVE_COUNT))]
        is_training = ~torch.isin(pair_keys, validation_keys)

        adjacency = nodes.attributes.tocoo()
        attribute_edges = np.stack([adjacency.row, nodes.relation[adjacency.col], adjacency.col])
        item_attribute_triples = torch.from_numpy(attribute_edges).long()
        return cls(
            entity_count=node_count + len(users),
            relation_count=len(nodes.is_conversion),
            users=torch.arange(len(users)) + node_count,
            items=items,
            interactions=user_triples[::2, is_interaction & is_training],
            triples=torch.cat([user_triples[:, is_training], item_attribute_triples], 1),
            item_attribute_triples=item_attribute_triples,
            validation_rows=torch.cat([validation_pairs, negatives], 1),
        )

    def sample_batch(self, size: int) -> tuple[Tensor, Tensor]:
        """Return users of shape [size], and a positive and a negative item for each, shape [size, 2]."""
        users, positives = self.interactions[:, torch.randint(self.interactions.shape[1], (size,))]
        negatives = self.items[torch.randint(len(self.items), (size,))]
        return users, torch.stack([positives, negatives], 1)


def train_recommender(
    title: str,
    model: nn.Module,
    graph: KnowledgeGraph,
    learning_rate: float,
    generate_losses: Callable[[], Iterable[Tensor]],
) -> None:
    """Train until the validation MRR plateaus. `model` maps users [n] and items [n, k] to scores [n, k]."""

    def compute_mrr() -> Tensor:
        scores = model(graph.validation_rows[:, 0], graph.validation_rows[:, 1:])
        return (scores >= scores[:, :1]).sum(1).reciprocal().mean()

    scheduler = PlateauScheduler(title, max_epochs=_MAX_EPOCHS, max_epochs_without_improvement=1, max_decay_count=1)
    train_model(model, scheduler, learning_rate, generate_losses, compute_mrr)


def select_campaign_items(embeddings: EmbeddingSet, case: EvaluationCase) -> tuple[Tensor, Tensor]:
    """Return the target items with the most recent conversions, and their shares of those conversions."""
    counts = embeddings.nodes.decayed_conversion_count
    items = case.target_items[np.argsort(-counts[case.target_items])[:_ITEMS_PER_CAMPAIGN]]
    return torch.from_numpy(items).long(), torch.from_numpy(counts[items] / counts[items].sum())
