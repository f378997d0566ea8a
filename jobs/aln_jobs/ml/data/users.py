"""A batch of users as the trainer writes them: an embedding, a bias and the most recent edges of each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from aln_schemas.artifacts.arrays import EDGE_DTYPE, EMBEDDING_DTYPE
from aln_schemas.artifacts.embeddings import EMBEDDING_COLUMN

type ArrowRows = pa.RecordBatch | pa.Table


@dataclass(frozen=True)
class UserBatch:
    """Embeddings and edge histories of some users.

    Attributes:
        embeddings: Shape [users, dim].
        bias: Shape [users].
        segment_ids: The user index of each edge, ascending.
        edges: `EDGE_DTYPE` records, newest first within a user. `age` is in days: 1 is the day before the as-of date,
            and 0 denotes a user attribute.
    """

    embeddings: np.ndarray
    bias: np.ndarray
    segment_ids: np.ndarray
    edges: np.ndarray

    @classmethod
    def from_arrow(cls, rows: ArrowRows) -> Self:
        """Decode the columns `vector`, `bias` and `history`."""
        edges, edge_counts = _unpack_records(rows["history"], EDGE_DTYPE)
        return cls(
            embeddings=unpack_embeddings(rows[EMBEDDING_COLUMN]).astype(np.float64),
            bias=np.asarray(rows["bias"], float),
            segment_ids=np.repeat(np.arange(len(edge_counts)), edge_counts),
            edges=edges,
        )

    def __len__(self) -> int:
        return len(self.bias)

    @cached_property
    def is_warm(self) -> np.ndarray:
        """Mask of the users with at least one event."""
        return np.bincount(self.segment_ids[self.edges["age"] > 0], minlength=len(self)) > 0

    def take_rows(self, indices: np.ndarray) -> Self:
        """Return the users at `indices`, in that order."""
        starts = self._edge_offsets[indices]
        edge_counts = self._edge_offsets[indices + 1] - starts
        segment_ids = np.repeat(np.arange(len(indices)), edge_counts)
        edge_indices = np.arange(len(segment_ids)) + (starts + edge_counts - edge_counts.cumsum())[segment_ids]
        return replace(
            self,
            embeddings=self.embeddings[indices],
            bias=self.bias[indices],
            segment_ids=segment_ids,
            edges=self.edges.take(edge_indices),
        )

    def filter_edges(self, mask: np.ndarray) -> Self:
        """Retain only the edges selected by `mask`. The embeddings are unchanged."""
        return replace(self, segment_ids=self.segment_ids[mask], edges=self.edges.compress(mask))

    def drop_items(self, item_nodes: np.ndarray) -> Self:
        """Remove all edges to `item_nodes`."""
        return self.filter_edges(~np.isin(self.edges["node"], item_nodes))

    def rewind_history(self, days: int) -> Self:
        """Retain the edges that existed `days` ago, with their ages on that date."""
        rewound = self.filter_edges((self.edges["age"] > days) | (self.edges["age"] == 0))
        rewound.edges["age"][rewound.edges["age"] > 0] -= min(days, np.iinfo(EDGE_DTYPE["age"]).max)
        return rewound

    @cached_property
    def _edge_offsets(self) -> np.ndarray:
        return np.searchsorted(self.segment_ids, np.arange(len(self) + 1))


def unpack_embeddings(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Decode binary cells of little-endian float32 values to shape [cells, dim]."""
    values, _ = _unpack_records(cells, EMBEDDING_DTYPE)
    return values.reshape(len(cells), -1)


def _unpack_records(cells: pa.Array | pa.ChunkedArray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated records of all binary cells, and the record count of each cell."""
    cells = cells.cast(pa.large_binary()).fill_null(b"")
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    _, offset_buffer, content = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(cells) + 1, 8 * cells.offset)
    return np.frombuffer(content[offsets[0] : offsets[-1]], dtype), np.diff(offsets) // dtype.itemsize
