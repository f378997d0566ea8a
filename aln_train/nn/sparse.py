"""SpMM and SDDMM for graph convolutions. Neither builds an [edges, d] tensor, in the forward or the backward pass."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

_VALUES_PER_BLOCK = {"cpu": 1 << 18, "cuda": 1 << 25}


@dataclass(frozen=True)
class SparsePattern:
    """The coordinates of a sparse [row_count, column_count] matrix, sorted by row. A coordinate may repeat."""

    rows: Tensor
    columns: Tensor
    row_count: int
    column_count: int

    def multiply_dense(self, values: Tensor, dense: Tensor) -> Tensor:
        """Multiply the matrix with these `values` by `dense`: [entries], [column_count, d] → [row_count, d]."""
        if self._is_cheaper_as_dense:
            matrix = values.new_zeros(self.row_count * self.column_count).index_add_(0, self._flat_indices, values)
            return matrix.view(self.row_count, self.column_count) @ dense
        return _SparseDenseProduct.apply(self, values, dense)

    def compute_sampled_dots(self, left: Tensor, right: Tensor) -> Tensor:
        """Return left[row] · right[column] for each entry: [row_count, d], [column_count, d] → [entries]."""
        if self._is_cheaper_as_dense:
            return (left @ right.T).flatten().index_select(0, self._flat_indices)
        return _SampledDots.apply(self, left, right)

    def multiply_transposed(self, values: Tensor, dense: Tensor) -> Tensor:
        """Multiply the transpose by `dense`, without autograd: [entries], [row_count, d] → [column_count, d]."""
        transposed, order = self._transposed
        return transposed._run_spmm(values.index_select(0, order), dense)

    @property
    def _is_cheaper_as_dense(self) -> bool:
        """Usually true of a nodes × relations matrix."""
        return self.row_count * self.column_count <= 2 * len(self.rows)

    @cached_property
    def _flat_indices(self) -> Tensor:
        return self.rows.long() * self.column_count + self.columns

    @cached_property
    def _row_offsets(self) -> Tensor:
        all_rows = torch.arange(self.row_count, device=self.rows.device, dtype=self.rows.dtype)
        return torch.searchsorted(self.rows, all_rows, out_int32=self.columns.dtype == torch.int32)

    @cached_property
    def _transposed(self) -> tuple["SparsePattern", Tensor]:
        columns, order = self.columns.int().sort(stable=True)
        return SparsePattern(columns, self.rows.int()[order], self.column_count, self.row_count), order.int()

    def _run_spmm(self, values: Tensor, dense: Tensor) -> Tensor:
        return embedding_bag(
            self.columns, dense.detach().contiguous(), self._row_offsets, mode="sum", per_sample_weights=values.detach()
        )

    def _run_sddmm(self, left: Tensor, right: Tensor) -> Tensor:
        dots = left.new_empty(len(self.rows))
        block_size = max(1, _VALUES_PER_BLOCK[left.device.type] // left.shape[1])
        for rows, columns, block_dots in zip(
            self.rows.split(block_size), self.columns.split(block_size), dots.split(block_size), strict=True
        ):
            torch.sum(left.index_select(0, rows).mul_(right.index_select(0, columns)), dim=1, out=block_dots)
        return dots


class _SparseDenseProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, pattern: SparsePattern, values: Tensor, dense: Tensor) -> Tensor:
        context.pattern = pattern
        context.save_for_backward(values, dense)
        return pattern._run_spmm(values, dense)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        values, dense = context.saved_tensors
        _, needs_values_gradient, needs_dense_gradient = context.needs_input_grad
        return (
            None,
            context.pattern._run_sddmm(gradient, dense) if needs_values_gradient else None,
            context.pattern.multiply_transposed(values, gradient) if needs_dense_gradient else None,
        )


class _SampledDots(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, pattern: SparsePattern, left: Tensor, right: Tensor) -> Tensor:
        context.pattern = pattern
        context.save_for_backward(left, right)
        return pattern._run_sddmm(left, right)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        left, right = context.saved_tensors
        _, needs_left_gradient, needs_right_gradient = context.needs_input_grad
        return (
            None,
            context.pattern._run_spmm(gradient.contiguous(), right) if needs_left_gradient else None,
            context.pattern.multiply_transposed(gradient, left) if needs_right_gradient else None,
        )
