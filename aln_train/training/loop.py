"""The Adam loop that trains the dense weights of both GCNs."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn

from aln_train.training.scheduler import PlateauScheduler

_MIN_EMA_RATE = 0.02  # averages about the last 50 steps
_EMA_WARMUP_STEPS = 4  # the rate starts at 1 and falls, so that the first steps have little weight


def train_model(
    model: nn.Module,
    scheduler: PlateauScheduler,
    learning_rate: float,
    generate_losses: Callable[[], Iterable[Tensor]],
    compute_score: Callable[[], Tensor],
    ema_model: nn.Module | None = None,
    extra_state: Sequence[Tensor] = (),
) -> None:
    """Train `model` with Adam until `scheduler` stops, then restore the weights of its best epoch.

    Args:
        model: The model to train in place.
        scheduler: Supplies the learning rate factor, and records the curve.
        learning_rate: The base learning rate.
        generate_losses: Yields the loss of each step of one epoch.
        compute_score: Returns the validation score, for which higher is better.
        ema_model: A copy of `model` that tracks an exponential moving average of its weights. If set,
            `compute_score` should evaluate it, and its best weights are the ones restored into `model`.
        extra_state: Tensors that `generate_losses` updates in place. They are restored to the same epoch as `model`.
    """
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    best_weights = model.state_dict()
    best_extra_state = extra_state
    step_count = 0
    for _ in scheduler.iterate_epochs():
        optimizer.param_groups[0]["lr"] = learning_rate * scheduler.learning_rate_factor
        epoch_losses = []
        for loss in generate_losses():
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            epoch_losses.append(loss.detach())
            if ema_model:
                _update_ema(ema_model, model, max(_MIN_EMA_RATE, _EMA_WARMUP_STEPS / (_EMA_WARMUP_STEPS + step_count)))
            step_count += 1
        with torch.no_grad():
            scheduler.record_epoch(torch.stack(epoch_losses).mean().item(), compute_score().item())
        if scheduler.is_at_best:
            best_weights = deepcopy((ema_model or model).state_dict())
            best_extra_state = [tensor.to("cpu", copy=True) for tensor in extra_state]
    model.load_state_dict(best_weights)
    for tensor, best_tensor in zip(extra_state, best_extra_state, strict=True):
        tensor.copy_(best_tensor)


@torch.no_grad()
def _update_ema(ema_model: nn.Module, model: nn.Module, ema_rate: float) -> None:
    for average, parameter in zip(ema_model.parameters(), model.parameters(), strict=True):
        average.lerp_(parameter, ema_rate)
