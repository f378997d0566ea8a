"""Training triples on the device, grouped by relation."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Triples:
    """Triples grouped by relation, with the candidate negatives for each relation's tail and head."""

    pairs: Tensor  # [triples, 2]: head, tail
    starts: Tensor  # [relations]
    counts: Tensor  # [relations]
    candidates: Tensor
    candidate_starts: Tensor  # [2, relations]: for negative tails, for negative heads
    candidate_counts: Tensor  # [2, relations]

    @classmethod
    def from_pairs(
        cls, pairs_by_relation: list[list[np.ndarray]], entity_count: int, device: torch.device, *, is_typed: bool
    ) -> Self:
        """Concatenate head-tail pairs, and copy them to `device`.

        Args:
            pairs_by_relation: For each relation, a list of [2, n] arrays.
            entity_count: The number of entities.
            device: The training device.
            is_typed: If true, a relation's negative heads (tails) are limited to its observed heads (tails).
        """
        counts = np.array([sum(block.shape[1] for block in blocks) for blocks in pairs_by_relation])
        starts = np.cumsum(counts) - counts
        pairs = np.empty((counts.sum(), 2), np.int32)
        np.concatenate([block.T for blocks in pairs_by_relation for block in blocks], out=pairs)
        if is_typed:
            groups = np.split(pairs, starts[1:])
            pools = [_find_distinct_entities(group[:, column], entity_count) for column in (1, 0) for group in groups]
            candidates = np.concatenate(pools)
            candidate_counts = np.array([len(pool) for pool in pools])
            candidate_starts = np.cumsum(candidate_counts) - candidate_counts
        else:
            candidates = np.arange(entity_count, dtype=np.int32)
            candidate_counts = np.full(2 * len(counts), entity_count)
            candidate_starts = np.zeros_like(candidate_counts)
        arrays = pairs, starts, counts, candidates, candidate_starts.reshape(2, -1), candidate_counts.reshape(2, -1)
        return cls(*(torch.from_numpy(array).to(device) for array in arrays))

    def __len__(self) -> int:
        return len(self.pairs)


def _find_distinct_entities(entities: np.ndarray, entity_count: int) -> np.ndarray:
    is_present = np.zeros(entity_count, bool)
    is_present[entities] = True
    return np.flatnonzero(is_present).astype(np.int32)
