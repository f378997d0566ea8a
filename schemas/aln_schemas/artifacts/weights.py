"""The weights files of a model: their names, their metadata, and which of their tensors have a row per user.

The trainer refuses to save a tensor that is not declared here, and erasure clears the rows of the per-user ones.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from typing import Any, Self

from aln_schemas.artifacts.training import TrainingConfig

WEIGHTS_SUFFIX = ".safetensors"
WEIGHTS_PATTERN = f"*{WEIGHTS_SUFFIX}"
CHECKPOINT_FILE = f"checkpoint{WEIGHTS_SUFFIX}"  # of an unfinished PKGE run
METADATA_KEY = "facts"  # in the safetensors header; the value is a JSON object
CURVE_KEY = "curve"  # in that object: the `loss`, `score` and `seconds` of each epoch
ENTITY_IDS_TENSOR = "ids"  # in the PKGE file: the entity ids of the nodes, then those of the users


@dataclass(frozen=True)
class WeightsSpec:
    """The declaration of one network's weights file.

    Attributes:
        name: The file's stem, and its key in `networks.json`.
        title: The value of `training_curves.network`.
        shared_tensors: Glob patterns of the tensors that have no row per user.
        entity_tensors: The tensors with one row for each element of `ENTITY_IDS_TENSOR`.
        user_tensors: The tensors with one row for each user in `ENTITY_IDS_TENSOR`, and none for the nodes.
    """

    name: str
    title: str
    shared_tensors: tuple[str, ...]
    entity_tensors: tuple[str, ...] = ()
    user_tensors: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        """The file's name in the model directory."""
        return f"{self.name}{WEIGHTS_SUFFIX}"

    def find_undeclared_tensors(self, tensor_names: Iterable[str]) -> list[str]:
        """Return the names that are declared neither as shared nor as per-user."""
        patterns = (*self.shared_tensors, *self.entity_tensors, *self.user_tensors)
        return sorted(name for name in tensor_names if not any(fnmatchcase(name, pattern) for pattern in patterns))


PKGE_WEIGHTS = WeightsSpec(
    name="pkge",
    title="PKGE",
    shared_tensors=("relations.vectors", "relations.squares"),
    entity_tensors=(ENTITY_IDS_TENSOR, "entities.vectors", "entities.squares"),
)
TEMPORAL_GCN_WEIGHTS = WeightsSpec(
    name="forward",
    title="forward GCN",
    shared_tensors=(
        *("relations", "gates", "centre", "scale"),
        *("layer.weight", "layer.bias", "layer.attention", "network.?.weight", "network.?.bias"),
    ),
)
KNOWLEDGE_GCN_WEIGHTS = WeightsSpec(
    name="published",
    title="published GCN",
    shared_tensors=(
        *("nodes", "model.relations"),
        *("model.layers.*.weight", "model.layers.*.bias", "model.layers.*.attention"),
    ),
    user_tensors=("users",),
)
WEIGHTS_SPECS = {spec.name: spec for spec in (PKGE_WEIGHTS, TEMPORAL_GCN_WEIGHTS, KNOWLEDGE_GCN_WEIGHTS)}


@dataclass(frozen=True)
class PKGEMetadata:
    """The metadata of the PKGE file, apart from its curve. It describes the whole model."""

    snapshot_name: str
    as_of: date
    parent: str | None
    training: TrainingConfig
    relations: list[str]
    node_count: int
    shard_count: int  # how many of the snapshot's shards it was trained on
    horizon_days: int

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Parse the stored JSON object."""
        return cls(
            snapshot_name=stored["snapshot"],
            as_of=date.fromisoformat(stored["as_of"]),
            parent=stored["parent"],
            training=TrainingConfig.from_dict(stored["settings"]),
            relations=stored["relations"],
            node_count=stored["nodes"],
            shard_count=stored["parts"],
            horizon_days=stored["horizon_days"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored JSON object."""
        return {
            "snapshot": self.snapshot_name,
            "as_of": str(self.as_of),
            "parent": self.parent,
            "settings": self.training.to_dict(),
            "relations": self.relations,
            "nodes": self.node_count,
            "parts": self.shard_count,
            "horizon_days": self.horizon_days,
        }
