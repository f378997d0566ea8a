"""The format of an embedding set: one model's output for one date, in a directory named after the set.

    users/*.parquet    entity, vector, bias, is_cold, history (the latest edges, as packed `EDGE_DTYPE` records)
    nodes.parquet      entity, vector, holders (user degree), demand (decayed conversion count), service, relation,
                       attributes
    facts.json         `EmbeddingMetadata`

A node is identified by its row index in nodes.parquet, and a relation by its index in `EmbeddingMetadata.relations`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

from aln_schemas.artifacts.version import FORMAT_VERSION, FORMAT_VERSION_KEY

USER_EMBEDDINGS_DIRECTORY = "users"
NODES_FILE = "nodes.parquet"
EMBEDDING_METADATA_FILE = "facts.json"
ROW_GROUP_SIZE = 1 << 13

ENTITY_COLUMN = "entity"
EMBEDDING_COLUMN = "vector"
USER_DEGREE_COLUMN = "holders"
DECAYED_CONVERSION_COUNT_COLUMN = "demand"


@dataclass(frozen=True)
class EmbeddingMetadata:
    """The content of `facts.json`."""

    as_of: date
    relations: list[str]
    conversions: list[str]
    horizon_days: int
    default_embedding: list[float]  # of a user with no edges
    default_bias: float

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Parse the stored JSON object. The caller checks its format version first."""
        return cls(
            as_of=date.fromisoformat(stored["as_of"]),
            relations=stored["relations"],
            conversions=stored["conversions"],
            horizon_days=stored["horizon_days"],
            default_embedding=stored["stranger"]["vector"],
            default_bias=stored["stranger"]["bias"],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored JSON object."""
        return {
            FORMAT_VERSION_KEY: FORMAT_VERSION,
            "as_of": str(self.as_of),
            "relations": self.relations,
            "conversions": self.conversions,
            "horizon_days": self.horizon_days,
            "stranger": {"vector": self.default_embedding, "bias": self.default_bias},
        }
