"""Batches of triples and their negatives, drawn on the device. A chunk is a group of triples that share negatives."""

from collections.abc import Iterator

import torch
from torch import Tensor

from aln_schemas.artifacts.training import NegativeSource
from aln_train.data.triples import Triples

UNIFORM_CHUNK_SIZE = 32
_BATCHES_PER_DRAW = 16
_STRIDE_CANDIDATE_COUNT = 32

type Sampler = RelationSampler | MixedRelationSampler


class RelationSampler:
    """Draws chunks of one relation each. An epoch samples every triple, in new chunks.

    It steps through a relation's triples with a random stride that is coprime to their count: a shuffle that needs no
    memory. A relation's last chunk wraps around to its first triples.
    """

    def __init__(self, triples: Triples, negative_count: int, negative_source: NegativeSource) -> None:
        self.triples = triples
        self.relation_count = len(triples.counts)
        self.chunk_size = max(2, negative_count) if negative_source == "chunk" else UNIFORM_CHUNK_SIZE
        self.uniform_negative_count = 0 if negative_source == "chunk" else negative_count
        chunk_counts = (triples.counts + self.chunk_size - 1) // self.chunk_size
        self._chunk_relations = torch.repeat_interleave(chunk_counts)
        first_chunks = chunk_counts.cumsum(0) - chunk_counts
        chunk_indices = torch.arange(self.chunk_count, device=first_chunks.device)
        self._chunk_offsets = (chunk_indices - first_chunks[self._chunk_relations]) * self.chunk_size

    @property
    def chunk_count(self) -> int:
        """The number of chunks in an epoch."""
        return len(self._chunk_relations)

    def iterate_batches(self, chunks_per_batch: int, generator: torch.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield one epoch's batches: their entity indices, as `sample_entities` orders them, and relations [C, 1]."""
        full_chunk_count = self.chunk_count // chunks_per_batch * chunks_per_batch
        full_batches, last_batch = self.shuffle_chunks(generator).tensor_split([full_chunk_count], dim=1)
        draws = full_batches.view(3, -1, chunks_per_batch).split(_BATCHES_PER_DRAW, dim=1)
        for chunks in (*draws, last_batch.unsqueeze(1)):
            if chunks.numel():
                yield from zip(self.sample_entities(chunks, generator), chunks[0].unsqueeze(2), strict=True)

    def shuffle_chunks(self, generator: torch.Generator) -> Tensor:
        """Return an epoch's chunks, [3, chunks]: each one's relation, its offset in that relation, and the stride."""
        counts = self.triples.counts.clamp(min=1).unsqueeze(1)
        candidates = _draw_integers(generator, len(counts), _STRIDE_CANDIDATE_COUNT) % counts
        strides = torch.where(candidates.gcd(counts) == 1, candidates, 1)
        strides = strides.gather(1, (strides > 1).int().argmax(1, keepdim=True)).squeeze(1)
        order = torch.randperm(self.chunk_count, generator=generator, device=generator.device)
        relations = self._chunk_relations[order]
        return torch.stack([relations, self._chunk_offsets[order] + candidates[relations, -1], strides[relations]])

    def sample_entities(self, chunks: Tensor, generator: torch.Generator) -> Tensor:
        """Return each batch's heads and tails, then any negative tails and heads: [3, batches, C] → [batches, n]."""
        triples = self.triples
        relations, offsets, strides = chunks.unsqueeze(3)
        indices = (offsets + torch.arange(self.chunk_size, device=chunks.device)).mul_(strides)
        indices = indices.remainder_(triples.counts[relations]).add_(triples.starts[relations])
        # One 64-bit read fetches both the head and the tail.
        pairs = triples.pairs.view(torch.int64).take(indices).view(torch.int32).view(len(relations), -1, 2)
        positives = pairs.mT.long().flatten(1)
        if not self.uniform_negative_count:
            return positives
        draws = _draw_integers(generator, 2, *chunks.shape[1:], self.uniform_negative_count)
        draws = draws.remainder_(triples.candidate_counts[:, relations]).add_(triples.candidate_starts[:, relations])
        return torch.cat([positives, *triples.candidates.take(draws).flatten(2)], dim=1)


class MixedRelationSampler:
    """Draws chunks that mix relations, for a graph in which any entity can be any relation's head or tail.

    Each negative is then scored against queries from the whole graph, so a graph with many relations trains in a
    third of the epochs. `triples` is [3, n]: heads, relations and tails.
    """

    def __init__(self, triples: Tensor, entity_count: int, relation_count: int, negative_count: int) -> None:
        self.triples = triples
        self.entity_count = entity_count
        self.relation_count = relation_count
        self.chunk_size = max(2 * UNIFORM_CHUNK_SIZE, negative_count)
        self.uniform_negative_count = negative_count

    @property
    def chunk_count(self) -> int:
        """The number of chunks in an epoch."""
        return (self.triples.shape[1] + self.chunk_size - 1) // self.chunk_size

    def iterate_batches(self, chunks_per_batch: int, generator: torch.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield one epoch's batches: their heads, tails and negatives, and their relations [C, K]."""
        order = torch.randperm(self.chunk_count * self.chunk_size, generator=generator, device=generator.device)
        for indices in order.remainder_(self.triples.shape[1]).split(chunks_per_batch * self.chunk_size):
            heads, relations, tails = self.triples[:, indices]
            negative_count = 2 * len(indices) // self.chunk_size * self.uniform_negative_count
            negatives = _draw_integers(generator, negative_count).remainder_(self.entity_count)
            yield torch.cat([heads, tails, negatives]), relations.view(-1, self.chunk_size)


def _draw_integers(generator: torch.Generator, *shape: int) -> Tensor:
    return torch.empty(shape, dtype=torch.int64, device=generator.device).random_(2**62, generator=generator)
