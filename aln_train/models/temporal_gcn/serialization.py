"""The temporal GCN's weights file."""

from pathlib import Path
from typing import NamedTuple

import torch

from aln_schemas.artifacts.training import TrainingConfig
from aln_schemas.artifacts.weights import CURVE_KEY, TEMPORAL_GCN_WEIGHTS
from aln_train.models.temporal_gcn.model import TemporalGCN
from aln_train.training.checkpoints import load_weights, save_weights
from aln_train.training.scheduler import TrainingCurve

# The keys of the state dict that have another name in the file.
_STORED_NAMES = {"feature_mean": "centre", "feature_scale": "scale"}


class TrainedTemporalGCN(NamedTuple):
    """A model, with the relation names that its indices refer to."""

    model: TemporalGCN
    relations: list[str]
    conversions: list[str]


def save_temporal_gcn(directory: Path, trained: TrainedTemporalGCN, curve: TrainingCurve) -> None:
    """Save the weights file in a model directory."""
    tensors = {_STORED_NAMES.get(name, name): tensor for name, tensor in trained.model.state_dict().items()}
    metadata = {
        "relations": trained.relations,
        "conversions": trained.conversions,
        "horizon_days": trained.model.horizon_days,
        CURVE_KEY: curve,
    }
    save_weights(directory / TEMPORAL_GCN_WEIGHTS.file_name, TEMPORAL_GCN_WEIGHTS, tensors, metadata)


def load_temporal_gcn(directory: Path, config: TrainingConfig, device: torch.device) -> TrainedTemporalGCN:
    """Load the model of a model directory to `device`."""
    tensors, metadata = load_weights(directory / TEMPORAL_GCN_WEIGHTS.file_name)
    model = TemporalGCN(config, len(metadata["relations"]), metadata["horizon_days"]).to(device)
    model.load_state_dict({name: tensors[_STORED_NAMES.get(name, name)] for name in model.state_dict()})
    return TrainedTemporalGCN(model, metadata["relations"], metadata["conversions"])
