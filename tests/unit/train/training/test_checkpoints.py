import pytest
import torch

from aln_schemas.artifacts.weights import TEMPORAL_GCN_WEIGHTS
from aln_train.training.checkpoints import save_weights


def test_save_rejects_undeclared_tensor(tmp_path):
    tensors = {"gates": torch.zeros(1), "user_bias": torch.zeros(1)}
    with pytest.raises(ValueError, match="user_bias"):
        save_weights(tmp_path / TEMPORAL_GCN_WEIGHTS.file_name, TEMPORAL_GCN_WEIGHTS, tensors, {})
    assert not list(tmp_path.iterdir())
