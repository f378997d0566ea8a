"""The layout of a model directory, and the records that describe a model.

<network>.safetensors    one weights file per network; see `weights`
networks.json            the metadata of each weights file, by network name
comparison.json          `LossComparison`
<ranker>.json            the trees of each ranker
rehearsal/, backtest/    a backdated model in model/, and its embedding sets in days/<date>/
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

WEIGHTS_METADATA_FILE = "networks.json"
LOSS_COMPARISON_FILE = "comparison.json"
RANKER_TRAINING_DIRECTORY = "rehearsal"
BACKTEST_DIRECTORY = "backtest"  # the part of the ranker's training data that is retained
BACKDATED_MODEL_DIRECTORY = "model"
BACKDATED_DAYS_DIRECTORY = "days"
BACKDATED_DAYS_PATTERN = f"*/{BACKDATED_DAYS_DIRECTORY}/*"


def get_ranker_file_name(ranker_name: str) -> str:
    """Return the name of the file that stores a ranker's trees."""
    return f"{ranker_name}.json"


@dataclass(frozen=True)
class ModelRecord:
    """The model that serves one training day; stored in `ledger/models/<day>.json`."""

    training_day: str  # ISO 8601
    version: str
    config_hash: str
    snapshot: str
    parent: str | None
    scorers: list[str]  # the rankers and embedding sets that it has been trained for
    rejected_snapshot: str | None = None  # its model had a higher validation loss than this earlier model
    is_pinned: bool = False  # it serves its day even if that day's snapshot changes

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Parse the stored JSON object."""
        return cls(
            training_day=stored["day"],
            version=stored["version"],
            config_hash=stored["recipe"],
            snapshot=stored["snapshot"],
            parent=stored["parent"],
            scorers=stored["scorers"],
            rejected_snapshot=stored.get("refused_on"),
            is_pinned=stored.get("is_settled", False),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the stored JSON object."""
        return {
            "day": self.training_day,
            "version": self.version,
            "recipe": self.config_hash,
            "snapshot": self.snapshot,
            "parent": self.parent,
            "scorers": self.scorers,
            "refused_on": self.rejected_snapshot,
            "is_settled": self.is_pinned,
        }


@dataclass(frozen=True)
class LossComparison:
    """The content of `comparison.json`: paired losses of a model and its parent on the same held-out batches."""

    model_losses: list[float]
    parent_losses: list[float]

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Parse the stored JSON object."""
        return cls(model_losses=stored["model"], parent_losses=stored["parent"])

    def to_dict(self) -> dict[str, Any]:
        """Return the stored JSON object."""
        return {"model": self.model_losses, "parent": self.parent_losses}
