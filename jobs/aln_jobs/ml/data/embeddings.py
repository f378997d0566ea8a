"""Reads an embedding set: the trainer's output for one model and one as-of date."""

import json
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow.parquet as pq
from scipy.sparse import csr_array

from aln_jobs.ml.data.nodes import NodeTable
from aln_jobs.ml.data.users import UserBatch, unpack_embeddings
from aln_schemas.artifacts.embeddings import (
    DECAYED_CONVERSION_COUNT_COLUMN,
    EMBEDDING_COLUMN,
    EMBEDDING_METADATA_FILE,
    ENTITY_COLUMN,
    NODES_FILE,
    USER_DEGREE_COLUMN,
    USER_EMBEDDINGS_DIRECTORY,
    EmbeddingMetadata,
)
from aln_schemas.artifacts.model import BACKDATED_DAYS_DIRECTORY
from aln_schemas.artifacts.version import FORMAT_VERSION, FORMAT_VERSION_KEY
from aln_schemas.errors import validate_format_version
from aln_schemas.scorers import DEFAULT_EMBEDDING_SET

SAMPLE_SIZE = 20_000  # users from which a scorer estimates population statistics


@dataclass(frozen=True, eq=False)
class EmbeddingSet:
    """A directory of node and user embeddings. Its Parquet files are read on first use."""

    directory: Path
    metadata: EmbeddingMetadata

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        """Read the metadata in `directory` and validate its format version."""
        stored = json.loads((directory / EMBEDDING_METADATA_FILE).read_text())
        validate_format_version(directory, stored[FORMAT_VERSION_KEY], FORMAT_VERSION)
        return cls(directory, EmbeddingMetadata.from_dict(stored))

    @property
    def as_of(self) -> date:
        """The as-of date. The embeddings use only earlier events."""
        return self.metadata.as_of

    @cached_property
    def nodes(self) -> NodeTable:
        """All non-user entities."""
        rows = pq.read_table(self.directory / NODES_FILE)
        attribute_lists = rows["attributes"].combine_chunks()
        attribute_nodes = attribute_lists.values.to_numpy()
        adjacency = (np.ones(len(attribute_nodes), np.float32), attribute_nodes, attribute_lists.offsets.to_numpy())
        return NodeTable(
            ids=rows[ENTITY_COLUMN].to_numpy(),
            embeddings=unpack_embeddings(rows[EMBEDDING_COLUMN]),
            user_degree=rows[USER_DEGREE_COLUMN].to_numpy(),
            decayed_conversion_count=rows[DECAYED_CONVERSION_COUNT_COLUMN].to_numpy(),
            service=rows["service"].to_numpy(),
            relation=rows["relation"].to_numpy(),
            attributes=csr_array(adjacency, (len(rows), len(rows)), copy=True),
            is_conversion=np.isin(self.metadata.relations, self.metadata.conversions),
            horizon_days=self.metadata.horizon_days,
        )

    @cached_property
    def user_entity_ids(self) -> np.ndarray:
        """The entity ids of `users`, ascending."""
        rows = pq.read_table(self.directory / USER_EMBEDDINGS_DIRECTORY, columns=[ENTITY_COLUMN])
        return np.sort(rows[ENTITY_COLUMN].to_numpy())

    @cached_property
    def users(self) -> UserBatch:
        """All users, in memory. Use this only for the sampled embedding sets of backtests."""
        return UserBatch.from_arrow(pq.read_table(self.directory / USER_EMBEDDINGS_DIRECTORY).sort_by(ENTITY_COLUMN))

    @cached_property
    def sample(self) -> UserBatch:
        """The first `SAMPLE_SIZE` users. Entity ids are hashes, so this is a uniform sample."""
        return self.users.take_rows(np.arange(min(SAMPLE_SIZE, len(self.users))))

    def drop_service(self, service_entity_id: int) -> Self:
        """Return a copy whose users have no events in the given service."""
        is_service_node = np.isin(self.nodes.service, self.nodes.find_nodes(np.array([service_entity_id])))
        users = self.users.filter_edges(~is_service_node[self.users.edges["node"]])
        ablated = replace(self)
        vars(ablated).update(nodes=self.nodes, users=users)  # fills the cached properties
        return ablated


def open_backdated_embeddings(directory: Path) -> list[EmbeddingSet]:
    """Open the default embedding set of each date of a backdated model, oldest first."""
    paths = sorted(directory.glob(f"{BACKDATED_DAYS_DIRECTORY}/*/{DEFAULT_EMBEDDING_SET}"))
    return [EmbeddingSet.from_directory(path) for path in paths]
