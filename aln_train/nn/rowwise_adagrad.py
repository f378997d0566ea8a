"""Adagrad with one accumulator per row, so that a step touches only the rows in its batch."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

EPSILON = 1e-10
# With an accumulator of zero, a row's first gradient would move it a full step, however small that gradient was.
_INITIAL_ACCUMULATOR = 0.1
_INITIAL_RANGE = 0.02


@dataclass(frozen=True)
class RowwiseAdagradTable:
    """An embedding table and its optimizer state."""

    embeddings: Tensor  # [n, d]
    accumulator: Tensor  # [n]: the running sum of each row's mean squared gradient

    @classmethod
    def initialize_randomly(cls, row_count: int, dim: int, generator: torch.Generator) -> Self:
        """Create a table of small uniform values on the generator's device."""
        embeddings = torch.empty(row_count, dim, device=generator.device)
        embeddings.uniform_(-_INITIAL_RANGE, _INITIAL_RANGE, generator=generator)
        return cls(embeddings, torch.full((row_count,), _INITIAL_ACCUMULATOR, device=generator.device))

    def apply_gradients(self, indices: Tensor, gradients: Tensor, learning_rate: float) -> None:
        """Update the rows at `indices`, which may repeat. Overwrites `gradients`."""
        mean_squares = torch.linalg.vector_norm(gradients, dim=1).square_().div_(gradients.shape[1])
        self.accumulator.index_add_(0, indices, mean_squares)
        step_sizes = self.accumulator.index_select(0, indices).add_(EPSILON).rsqrt_().mul_(-learning_rate)
        self.embeddings.index_add_(0, indices, gradients.mul_(step_sizes.unsqueeze(1)))

    def apply_summed_gradients(self, indices: Tensor, gradients: Tensor, learning_rate: float) -> None:
        """Update each row once, with the sum of its gradients. For a small table whose rows recur in a batch."""
        summed_gradients = torch.zeros_like(self.embeddings).index_add_(0, indices, gradients)
        all_indices = torch.arange(len(summed_gradients), device=indices.device)
        self.apply_gradients(all_indices, summed_gradients, learning_rate)
