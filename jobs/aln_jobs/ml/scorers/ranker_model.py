"""The trained, campaign-independent part of the ranker, and its JSON format.

A pseudo-campaign is a generated campaign whose seeds are the users who converted on one brand, genre or item.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import xgboost

from aln_jobs.ml.features.base import FeatureValues
from aln_jobs.ml.features.registry import FEATURES, STORED_FEATURE_NAMES
from aln_schemas.artifacts.files import write_atomically
from aln_schemas.errors import validate_format_version

RANKER_FORMAT_VERSION = 1
_STORED_RECALL_NAMES = {"ensemble": "blend"}


class EnsembleWeights(NamedTuple):
    """The weights of the ranker's three component logits."""

    trees: float
    linear: float
    logistic: float


@dataclass(frozen=True)
class RankerValidation:
    """The size of the training and validation splits, and the validation recall of "ensemble" and each baseline."""

    training_group_count: int
    validation_group_count: int
    recalls: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class RankerModel:
    """Trees trained on pseudo-campaigns. `booster` is None if there were too few pseudo-campaigns."""

    feature_names: tuple[str, ...]
    booster: xgboost.Booster | None
    ensemble_weights: EnsembleWeights
    validation: RankerValidation

    def predict_components(self, features: FeatureValues) -> tuple[np.ndarray, np.ndarray]:
        """Return the logits of the trees and of the fixed linear model, for features of shape [rows]."""
        matrix = np.column_stack([features[name] for name in self.feature_names])
        linear_logits = matrix @ np.array([FEATURES[name].linear_weight for name in self.feature_names])
        if self.booster is None:
            return 0 * linear_logits, linear_logits
        return self.booster.inplace_predict(matrix, predict_type="margin"), linear_logits

    def write_file(self, path: Path) -> None:
        """Write the model atomically as JSON."""
        validation: dict[str, Any] = {
            "learnt": self.validation.training_group_count,
            "held_out": self.validation.validation_group_count,
        }
        if recalls := self.validation.recalls:
            validation["recall"] = {_STORED_RECALL_NAMES.get(name, name): recall for name, recall in recalls.items()}
        weights = self.ensemble_weights
        content = {
            "features": [STORED_FEATURE_NAMES.get(name, name) for name in self.feature_names],
            "booster": None if self.booster is None else self.booster.save_raw("json").decode(),
            "blend": {"trees": weights.trees, "linear": weights.linear, "logistic": weights.logistic},
            "validation": validation,
            "format_version": RANKER_FORMAT_VERSION,
        }
        write_atomically(path, json.dumps(content).encode())

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Read a file that `write_file` wrote, and validate its format version."""
        content = json.loads(path.read_text())
        validate_format_version(path, content["format_version"], RANKER_FORMAT_VERSION)
        feature_names = {stored_name: name for name, stored_name in STORED_FEATURE_NAMES.items()}
        recall_names = {stored_name: name for name, stored_name in _STORED_RECALL_NAMES.items()}
        weights = content["blend"]
        validation = content["validation"]
        recalls = {recall_names.get(name, name): recall for name, recall in validation.get("recall", {}).items()}
        return cls(
            feature_names=tuple(feature_names.get(name, name) for name in content["features"]),
            booster=xgboost.Booster(model_file=bytearray(content["booster"].encode())) if content["booster"] else None,
            ensemble_weights=EnsembleWeights(weights["trees"], weights["linear"], weights["logistic"]),
            validation=RankerValidation(validation["learnt"], validation["held_out"], recalls),
        )
