"""Array layouts and id lookup that the trainer and the scorers share."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# One record of a user's packed history. `age` is in days: 1 is the day before the as-of date, and an attribute has 0.
EDGE_DTYPE = np.dtype([("node", "<i4"), ("relation", "<u2"), ("age", "<u2"), ("spend", "<f4")])
EMBEDDING_DTYPE = np.dtype("<f4")


@dataclass(frozen=True)
class IdIndex:
    """A sorted index over distinct ids, for repeated lookups."""

    sorted_ids: np.ndarray
    sort_order: np.ndarray

    @classmethod
    def from_ids(cls, ids: np.ndarray) -> Self:
        """Index an array of distinct ids."""
        sort_order = np.argsort(ids)
        return cls(ids[sort_order], sort_order)

    def find_indices(self, ids: np.ndarray) -> np.ndarray:
        """Return the index of each of `ids` in the indexed array, or -1 where it is absent."""
        if not len(self.sorted_ids):
            return np.full(len(ids), -1)
        ranks = np.searchsorted(self.sorted_ids, ids).clip(max=len(self.sorted_ids) - 1)
        return np.where(self.sorted_ids[ranks] == ids, self.sort_order[ranks], -1)


def find_indices(ids: np.ndarray, known_ids: np.ndarray) -> np.ndarray:
    """Return the index of each of `ids` in the distinct `known_ids`, or -1 where it is absent."""
    return IdIndex.from_ids(known_ids).find_indices(ids)
