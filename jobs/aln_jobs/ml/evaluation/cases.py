"""A campaign with known converters, on which scorers are evaluated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.data.seeds import MAX_SEED_COUNT, SeedSet

_FOLD_COUNT = 4


@dataclass(frozen=True)
class EvaluationCase:
    """One backtest case. Its indices refer to the users of one embedding set.

    Attributes:
        name: The campaign name. Cases with the same name are pooled.
        seed_indices: The seeds.
        target_items: The item nodes of the campaign.
        excluded_indices: Users who are not candidates, including the seeds.
        converter_indices: The positives. None of them is excluded.
        seed_values: The value of each seed.
        is_list: Whether the target items are hidden from the scorer, and removed from the seeds' histories.
    """

    name: str
    seed_indices: np.ndarray
    target_items: np.ndarray
    excluded_indices: np.ndarray
    converter_indices: np.ndarray
    seed_values: np.ndarray | None = None
    is_list: bool = False

    def limit_seeds(self, max_count: int) -> Self:
        """Return a copy with only the first `max_count` seeds."""
        seed_values = None if self.seed_values is None else self.seed_values[:max_count]
        return replace(self, seed_indices=self.seed_indices[:max_count], seed_values=seed_values)

    def to_seed_set(self, embeddings: EmbeddingSet) -> SeedSet:
        """Return the scorer's input for this case."""
        case = self.limit_seeds(MAX_SEED_COUNT)
        users = embeddings.users.take_rows(case.seed_indices)
        if self.is_list:
            return SeedSet(users.drop_items(self.target_items), values=case.seed_values)
        return SeedSet(users, self.target_items, case.seed_values)

    def select_candidates(self, candidate_mask: np.ndarray) -> np.ndarray:
        """Return the indices of the users in `candidate_mask` who are not excluded."""
        is_candidate = candidate_mask.copy()
        is_candidate[self.excluded_indices] = False
        return np.flatnonzero(is_candidate)


def cross_validate_seeds(
    name: str, seed_indices: np.ndarray, seed_values: np.ndarray | None
) -> Iterator[EvaluationCase]:
    """Yield one case per fold of a seed list. A list has no later conversions, so held-out seeds are the positives."""
    folds = np.random.default_rng(0).permutation(len(seed_indices)) % _FOLD_COUNT
    for fold in range(_FOLD_COUNT):
        is_training = folds != fold
        yield EvaluationCase(
            name=name,
            seed_indices=seed_indices[is_training],
            target_items=np.empty(0, int),
            excluded_indices=seed_indices[is_training],
            converter_indices=seed_indices[~is_training],
            seed_values=None if seed_values is None else seed_values[is_training],
        )
