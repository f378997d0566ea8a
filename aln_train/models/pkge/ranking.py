"""Ranking metrics of TransE on held-out triples."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from aln_train.data.jagged import expand_ranges
from aln_train.data.triples import Triples
from aln_train.models.pkge.trainer import TransE

_SAMPLED_NEGATIVE_COUNT = 1000
_SCORES_PER_BLOCK = {"cpu": 1 << 22, "cuda": 1 << 28}


@dataclass(frozen=True)
class SampledRanking:
    """Ranks each held-out tail among the tails of sampled training triples, so that popularity gives no advantage."""

    groups: list[tuple[Tensor, Tensor]]  # per relation: its held-out triples [3, n], and its negative tails

    @classmethod
    def from_triples(cls, held_out: Tensor, training_triples: Triples, generator: torch.Generator) -> Self:
        """Draw the negatives for `held_out` [3, n]: heads, relations and tails."""
        groups = []
        for relation in held_out[1].unique().tolist():
            triple_count = int(training_triples.counts[relation])
            offsets = torch.randint(
                triple_count, (_SAMPLED_NEGATIVE_COUNT,), generator=generator, device=generator.device
            )
            negatives = training_triples.pairs[training_triples.starts[relation] + offsets, 1]
            groups.append((held_out[:, held_out[1] == relation], negatives))
        return cls(groups)

    def compute_mrr(self, model: TransE) -> Tensor:
        """Return the mean reciprocal rank."""
        embeddings = model.entities.embeddings
        norm_order = model.objective.norm_order
        ranks = []
        for (heads, relations, tails), negatives in self.groups:
            queries = embeddings[heads] + model.relations.embeddings[relations]
            positive_distance = (queries - embeddings[tails]).norm(norm_order, dim=1, keepdim=True)
            is_closer = torch.cdist(queries, embeddings[negatives], norm_order) <= positive_distance
            ranks.append(1 + (is_closer & (negatives != tails.unsqueeze(1))).sum(1))
        return torch.cat(ranks).reciprocal().mean()


class _QueryBlock(NamedTuple):
    anchors: Tensor
    types: Tensor
    answers: Tensor
    # The coordinates of all known answers in the block's [queries, entities] distance matrix.
    filtered_rows: Tensor
    filtered_columns: Tensor


@dataclass(frozen=True)
class FilteredRanking:
    """Ranks each tail and each head among all entities, except the other known answers to the same query."""

    blocks: list[_QueryBlock]
    relation_count: int

    @classmethod
    def from_triples(cls, triples: Tensor, known_triples: Tensor, entity_count: int, relation_count: int) -> Self:
        """Prepare the queries of `triples`. Both tensors are [3, n]: heads, relations and tails."""
        anchors, types, answers = _add_inverse_triples(triples, relation_count)
        known_anchors, known_types, known_answers = _add_inverse_triples(known_triples, relation_count)
        known_keys, order = (known_anchors * 2 * relation_count + known_types).sort()
        query_keys = anchors * 2 * relation_count + types
        starts = torch.searchsorted(known_keys, query_keys, side="left")
        lengths = torch.searchsorted(known_keys, query_keys, side="right") - starts
        block_size = max(1, _SCORES_PER_BLOCK[triples.device.type] // entity_count)
        blocks = []
        for indices in torch.arange(len(query_keys), device=triples.device).split(block_size):
            rows, sorted_indices = expand_ranges(starts[indices], lengths[indices])
            columns = known_answers[order[sorted_indices]]
            blocks.append(_QueryBlock(anchors[indices], types[indices], answers[indices], rows, columns))
        return cls(blocks, relation_count)

    def compute_ranks(self, entities: Tensor, relations: Tensor, norm_order: int) -> Tensor:
        """Return the ranks of the tails, then those of the heads. A tie counts as half a rank.

        Args:
            entities: The entity embeddings, [entities, d].
            relations: The relation embeddings, [R, d], or [2R, d] if the model is reciprocal.
            norm_order: 1 or 2.
        """
        type_embeddings = torch.cat([relations, -relations])[: 2 * self.relation_count]
        half_squared_norms = entities.square().sum(1) / 2
        ranks = []
        for block in self.blocks:
            queries = entities[block.anchors] + type_embeddings[block.types]
            if norm_order == 2:  # monotonic in the distance, and needs only one matrix product
                distances = torch.addmm(half_squared_norms, queries, entities.T, alpha=-1)
            else:
                distances = torch.cdist(queries, entities, norm_order)
            positive_distance = distances.gather(1, block.answers.unsqueeze(1))
            distances[block.filtered_rows, block.filtered_columns] = torch.inf
            # The signs sum to the count of farther entities minus closer ones. The answer itself now counts as farther.
            ranks.append(1 + (len(entities) - distances.sub_(positive_distance).sign_().sum(1)) / 2)
        return torch.cat(ranks)


def _add_inverse_triples(triples: Tensor, relation_count: int) -> tuple[Tensor, Tensor, Tensor]:
    heads, types, tails = triples
    return torch.cat([heads, tails]), torch.cat([types, types + relation_count]), torch.cat([tails, heads])
