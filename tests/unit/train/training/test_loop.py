from copy import deepcopy

import torch

from aln_train.training.loop import train_model
from aln_train.training.scheduler import PlateauScheduler


def compute_error_after_noisy_training(use_ema):
    torch.manual_seed(0)
    model = torch.nn.Embedding(1, 200)
    ema_model = deepcopy(model) if use_ema else None
    train_model(
        model,
        PlateauScheduler("test", max_epochs=5, max_epochs_without_improvement=5),
        learning_rate=0.3,
        generate_losses=lambda: ((model.weight - torch.randn(200)).square().sum() for _ in range(40)),
        compute_score=lambda: -(ema_model or model).weight.square().mean(),
        ema_model=ema_model,
    )
    return model.weight.square().mean().item()


def test_ema_weights_are_restored_and_reduce_noise():
    assert compute_error_after_noisy_training(use_ema=True) < compute_error_after_noisy_training(use_ema=False) / 4
