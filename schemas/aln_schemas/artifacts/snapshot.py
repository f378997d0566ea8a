"""The snapshot format: the graph as of one date.

    manifest.json
    catalogue/*.parquet      head, relation, tail: the edges that start at an item or a genre
    users/part=N/*.parquet   head, relation, tail, day, events, spend: all edges of one shard of the users

Heads and tails are entity ids. A relation is `kind:name`, such as `action:shop/buy`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

from aln_schemas.artifacts.training import TrainingConfig
from aln_schemas.artifacts.version import FORMAT_VERSION, FORMAT_VERSION_KEY

MANIFEST_FILE = "manifest.json"
CATALOG_EDGES_DIRECTORY = "catalogue"
USER_EDGES_DIRECTORY = "users"
SHARD_COLUMN = "part"
EDGE_COLUMNS = ("head", "relation", "tail")
USER_EDGE_COLUMNS = (*EDGE_COLUMNS, "day", "events", "spend")


def get_shard_directory(shard_index: int) -> str:
    """Return the directory of one shard of user edges, relative to the snapshot."""
    return f"{USER_EDGES_DIRECTORY}/{SHARD_COLUMN}={shard_index}"


def serialize_snapshot_settings(
    as_of: date, conversions: Sequence[str], horizon_days: int | None, training: TrainingConfig
) -> dict[str, Any]:
    """Return the manifest's keys that are known before any edge is written."""
    return {
        FORMAT_VERSION_KEY: FORMAT_VERSION,
        "as_of": str(as_of),
        "conversions": list(conversions),
        "horizon_days": horizon_days,
        "training": training.to_dict(),
    }


@dataclass(frozen=True)
class SnapshotManifest:
    """The content of `manifest.json`."""

    name: str
    as_of: date
    relations: list[str]
    conversions: list[str]
    horizon_days: int | None  # if None, the trainer infers it from the data
    training: TrainingConfig
    shard_count: int
    user_edge_count: int
    catalog_edge_count: int

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Parse the stored JSON object. The caller checks its format version first."""
        return cls(
            name=stored["name"],
            as_of=date.fromisoformat(stored["as_of"]),
            relations=stored["relations"],
            conversions=stored["conversions"],
            horizon_days=stored["horizon_days"],
            training=TrainingConfig.from_dict(stored["training"]),
            shard_count=stored["parts"],
            user_edge_count=stored["user_edges"],
            catalog_edge_count=stored["catalogue_edges"],
        )

    def to_unnamed_dict(self) -> dict[str, Any]:
        """Return the stored JSON object without `name`, which is derived from the other keys."""
        return serialize_snapshot_settings(self.as_of, self.conversions, self.horizon_days, self.training) | {
            "user_edges": self.user_edge_count,
            "catalogue_edges": self.catalog_edge_count,
            "parts": self.shard_count,
            "relations": self.relations,
        }

    def to_json(self) -> bytes:
        """Return the content of the file."""
        return json.dumps(self.to_unnamed_dict() | {"name": self.name}, indent=2).encode()
