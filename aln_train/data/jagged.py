"""Jagged arrays on the device: one variable-length segment per user or node."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class JaggedArray:
    """Named columns that are split into the same segments."""

    starts: Tensor
    lengths: Tensor
    columns: dict[str, Tensor]

    @classmethod
    def from_segment_ids(
        cls, segment_ids: np.ndarray, segment_count: int, device: torch.device, **columns: np.ndarray
    ) -> Self:
        """Copy `columns`, which must be sorted by segment, to `device`."""
        lengths = torch.from_numpy(np.bincount(segment_ids, minlength=segment_count)).to(device)
        tensors = {name: torch.tensor(column, device=device) for name, column in columns.items()}
        return cls(lengths.cumsum(0) - lengths, lengths, tensors)

    def gather_segments(self, indices: Tensor, entry_count: int | None = None) -> tuple[Tensor, dict[str, Tensor]]:
        """Gather the entries of the segments at `indices`.

        Args:
            indices: The segments to gather.
            entry_count: Their total length, if known. It avoids a synchronization with the device.

        Returns:
            Each entry's segment, as an index into `indices`, and the entries' columns.
        """
        segment_ids, entry_indices = expand_ranges(self.starts[indices], self.lengths[indices], entry_count)
        return segment_ids, {name: column.index_select(0, entry_indices) for name, column in self.columns.items()}


def expand_ranges(starts: Tensor, lengths: Tensor, total_length: int | None = None) -> tuple[Tensor, Tensor]:
    """Concatenate the ranges [start, start + length), and return each element's range index and its value."""
    range_indices = torch.repeat_interleave(lengths, output_size=total_length)
    shifts = starts + lengths - lengths.cumsum(0)
    values = torch.arange(len(range_indices), device=range_indices.device) + shifts.index_select(0, range_indices)
    return range_indices, values
