"""Edges as arrays of dense indices, with functions to encode, sort and concatenate them."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MAX_EDGES_PER_USER = 2000  # the newest are retained, which bounds the cost and the influence of a bot


@dataclass(frozen=True)
class Edges:
    """Parallel arrays of head, relation and tail indices."""

    heads: np.ndarray
    relations: np.ndarray
    tails: np.ndarray


@dataclass(frozen=True)
class UserEdges(Edges):
    """The edges of some users, sorted by user and then newest first. `heads` are indices into `user_ids`."""

    user_ids: np.ndarray
    ages: np.ndarray  # in days: 1 is the day before the as-of date, and an attribute has 0
    event_counts: np.ndarray
    spend: np.ndarray

    @property
    def is_recent(self) -> np.ndarray:
        """Per edge, whether it is among its user's `MAX_EDGES_PER_USER` newest."""
        counts = np.bincount(self.heads)
        return np.arange(len(self.heads)) - (np.cumsum(counts) - counts)[self.heads] < MAX_EDGES_PER_USER


def concatenate_shards(shards: list[UserEdges]) -> UserEdges:
    """Concatenate shards, and renumber their heads."""
    offsets = np.cumsum([0] + [len(shard.user_ids) for shard in shards[:-1]], dtype=np.int32)
    renumbered = [replace(shard, heads=shard.heads + offset) for shard, offset in zip(shards, offsets, strict=True)]
    return UserEdges(*map(np.concatenate, zip(*(vars(shard).values() for shard in renumbered), strict=True)))


def encode_values(values: pa.ChunkedArray | list[str], vocabulary: np.ndarray | list[str]) -> np.ndarray:
    """Return the index of each value in `vocabulary` as int32, or -1 where it is absent."""
    column = values if isinstance(values, pa.ChunkedArray) else pa.array(values)
    return pc.index_in(column, pa.array(vocabulary, column.type)).fill_null(-1).to_numpy()


def deduplicate_pairs(first_column: np.ndarray, second_column: np.ndarray) -> np.ndarray:
    """Return the distinct pairs of two index columns, sorted, as [2, n]."""
    packed_pairs = np.sort(first_column.astype(np.int64) << 32 | second_column)
    packed_pairs = packed_pairs[np.diff(packed_pairs, prepend=-1) != 0]
    return np.stack([packed_pairs >> 32, packed_pairs & 0xFFFFFFFF]).astype(np.int32)


def compute_row_order(*columns: np.ndarray) -> np.ndarray:
    """Return the permutation that sorts distinct rows lexicographically."""
    sizes = [int(column.max(initial=0)) + 1 for column in columns]
    if math.prod(sizes) < 2**63:  # one packed key sorts several times faster
        return np.argsort(np.ravel_multi_index(columns, sizes))
    return np.lexsort(columns[::-1])
