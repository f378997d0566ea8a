"""Writes an embedding set. `aln_schemas.artifacts.embeddings` declares the format."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor

from aln_schemas.artifacts.arrays import EDGE_DTYPE, EMBEDDING_DTYPE
from aln_schemas.artifacts.embeddings import (
    DECAYED_CONVERSION_COUNT_COLUMN,
    EMBEDDING_COLUMN,
    EMBEDDING_METADATA_FILE,
    ENTITY_COLUMN,
    NODES_FILE,
    ROW_GROUP_SIZE,
    USER_DEGREE_COLUMN,
    USER_EMBEDDINGS_DIRECTORY,
    EmbeddingMetadata,
)
from aln_train.data.edges import UserEdges, deduplicate_pairs
from aln_train.data.graph import Graph
from aln_train.errors import DivergenceError


class EmbeddingWriter:
    """Writes the files of one embedding set to `directory`."""

    def __init__(self, directory: Path, graph: Graph, horizon_days: int) -> None:
        self._directory = directory
        self._graph = graph
        self._horizon_days = horizon_days
        self._user_file_count = 0

    def write_users(self, users: UserEdges, embeddings: Tensor, biases: Tensor | None = None) -> None:
        """Write one shard's embeddings [users, d], biases [users] and packed histories."""
        user_count = len(users.user_ids)
        mask = self._graph.get_history_mask(users)
        edges = np.rec.fromarrays([users.tails, users.relations, users.ages, users.spend], dtype=EDGE_DTYPE)[mask]
        byte_offsets = _compute_offsets(users.heads[mask], user_count) * EDGE_DTYPE.itemsize
        history_buffers = [None, pa.py_buffer(byte_offsets), pa.py_buffer(edges)]
        columns = {
            ENTITY_COLUMN: users.user_ids,
            EMBEDDING_COLUMN: _pack_embeddings(embeddings),
            "bias": (torch.zeros(len(embeddings)) if biases is None else biases).cpu().numpy(),
            "is_cold": np.bincount(users.heads[users.ages > 0], minlength=user_count) == 0,
            "history": pa.Array.from_buffers(pa.binary(), user_count, history_buffers),
        }
        self._write_parquet(f"{USER_EMBEDDINGS_DIRECTORY}/part-{self._user_file_count:05}.parquet", columns)
        self._user_file_count += 1

    def write_nodes(self, embeddings: Tensor, user_degree: Tensor, decayed_conversion_count: Tensor) -> None:
        """Write every node's embedding and statistics, with its service and attributes."""
        graph = self._graph
        edges = graph.catalog_edges
        is_service_edge = graph.get_relation_mask("service")[edges.relations]
        is_attribute_edge = graph.get_relation_mask("attribute")[edges.relations]
        items, attributes = deduplicate_pairs(edges.heads[is_attribute_edge], edges.tails[is_attribute_edge])
        services = np.full(len(graph.node_ids), -1, np.int32)
        services[edges.heads[is_service_edge]] = edges.tails[is_service_edge]
        services[attributes] = services[items]
        relations = np.full(len(graph.node_ids), -1, np.int32)
        relations[edges.tails[is_attribute_edge]] = edges.relations[is_attribute_edge]
        columns = {
            ENTITY_COLUMN: graph.node_ids,
            EMBEDDING_COLUMN: _pack_embeddings(embeddings),
            USER_DEGREE_COLUMN: user_degree.cpu().numpy(),
            DECAYED_CONVERSION_COUNT_COLUMN: decayed_conversion_count.cpu().numpy(),
            "service": services,
            "relation": relations,
            "attributes": pa.ListArray.from_arrays(_compute_offsets(items, len(graph.node_ids)), attributes),
        }
        self._write_parquet(NODES_FILE, columns)

    def write_metadata(self, default_embedding: Tensor, default_bias: Tensor | None = None) -> None:
        """Write the metadata, which includes the embedding and the bias of a user with no edges."""
        manifest = self._graph.manifest
        metadata = EmbeddingMetadata(
            as_of=manifest.as_of,
            relations=manifest.relations,
            conversions=manifest.conversions,
            horizon_days=self._horizon_days,
            default_embedding=default_embedding.flatten().tolist(),
            default_bias=0.0 if default_bias is None else default_bias.item(),
        )
        self._prepare_path(EMBEDDING_METADATA_FILE).write_text(json.dumps(metadata.to_dict()))

    def _write_parquet(self, name: str, columns: dict[str, object]) -> None:
        path = self._prepare_path(name)
        pq.write_table(pa.table(columns), path, row_group_size=ROW_GROUP_SIZE, use_dictionary=False, compression="none")

    def _prepare_path(self, name: str) -> Path:
        (self._directory / USER_EMBEDDINGS_DIRECTORY).mkdir(parents=True, exist_ok=True)
        return self._directory / name


def _compute_offsets(segment_ids: np.ndarray, segment_count: int) -> np.ndarray:
    return np.searchsorted(segment_ids, np.arange(segment_count + 1)).astype(np.int32)


def _pack_embeddings(embeddings: Tensor) -> pa.Array:
    """Pack each row into one binary cell, which Spark transfers several times faster than an array of floats."""
    if not embeddings.sum().isfinite():
        raise DivergenceError("An output embedding")
    packed = embeddings.cpu().numpy().astype(EMBEDDING_DTYPE, order="C", copy=False)
    cell_type = pa.binary(EMBEDDING_DTYPE.itemsize * embeddings.shape[1])
    return pa.Array.from_buffers(cell_type, len(packed), [None, pa.py_buffer(packed)])
