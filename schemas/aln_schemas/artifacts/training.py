"""The trainer's hyperparameters, and the values of its `--scorer` option."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Literal, Self

# Plain aliases, because Typer does not resolve `type` statements.
Aggregator = Literal["mean", "attention1", "attention2"]
Norm = Literal["l1", "l2"]
NegativeSource = Literal["chunk", "uniform"]
Loss = Literal["margin", "softmax"]


class TrainerScorer(StrEnum):
    """A value of `aln-train --scorer`. Each value except RANKER is also the directory name of an embedding set."""

    RANKER = "ranker"  # the `gcn` embedding set, plus the backdated data that the ranker trains on
    GCN = "gcn"
    SIMILARITY = "similarity"
    PKGE = "pkge"


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters from `training:` in aln.yaml. The field names are the YAML keys and the stored keys."""

    dim: int
    learning_rate: float
    margin: float
    negatives: int
    negatives_from: NegativeSource
    norm: Norm
    loss: Loss
    max_epochs: int
    aggregator: Aggregator
    layers: int
    pkge: bool
    knowledge_queries: bool
    relu: bool
    seed: int  # the random seed, unrelated to the seeds of a campaign

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Parse the stored JSON object. Raises TypeError for a missing or unknown key."""
        return cls(**stored)

    def to_dict(self) -> dict[str, Any]:
        """Return the stored JSON object."""
        return asdict(self)
