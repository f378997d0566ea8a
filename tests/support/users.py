"""Builds small user batches for tests of `aln_jobs.ml`."""

import numpy as np
import pyarrow as pa

from aln_jobs.ml.data.users import UserBatch
from aln_schemas.artifacts.arrays import EDGE_DTYPE, EMBEDDING_DTYPE


def encode_embeddings(embeddings):
    """Return each embedding as a binary cell."""
    return [np.array(embedding, EMBEDDING_DTYPE).tobytes() for embedding in embeddings]


def create_users(embeddings, histories=None, bias=None):
    """Each history is None or a list of (node, relation, age, spend). By default every user has one event."""
    histories = histories or [[(0, 0, 1, 0)]] * len(embeddings)
    columns = {
        "vector": encode_embeddings(embeddings),
        "bias": np.zeros(len(embeddings)) if bias is None else bias,
        "history": [history and np.array(history, EDGE_DTYPE).tobytes() for history in histories],
    }
    return UserBatch.from_arrow(pa.table(columns))
