"""Hyperparameter search with Optuna. Half of the campaigns select the parameters, and the other half test them."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import optuna

from aln_jobs.ml.evaluation.metrics import Estimate, bootstrap_intervals

logger = logging.getLogger(__name__)

type Hyperparameters = dict[str, float]

# The grid of the paper.
DEFAULT_GRID: dict[str, Sequence[float]] = {
    "dim": (50, 100, 150, 200, 250),
    "learning_rate": (0.001, 0.01, 0.1),
    "margin": (1.0, 5.0, 10.0),
}
_STARTUP_TRIAL_COUNT = 4
_MAX_SUGGESTIONS_PER_TRIAL = 20  # the sampler may repeat parameters; repeats are cached and not counted
_SELECTION_SPLIT = slice(0, None, 2)
_TEST_SPLIT = slice(1, None, 2)


@dataclass(frozen=True)
class TuningResult:
    """The best parameters, and the ratio of their recall to that of the current parameters on the test split."""

    best_parameters: Hyperparameters
    recall_ratio: Estimate


def tune_hyperparameters(
    compute_recalls: Callable[[Hyperparameters], np.ndarray],
    current_parameters: Hyperparameters,
    grid: Mapping[str, Sequence[float]],
    trial_count: int,
) -> TuningResult:
    """Evaluate `current_parameters` and up to `trial_count` other points of `grid`.

    `compute_recalls` trains with the given parameters and returns the recall of each campaign.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    recalls: dict[tuple[float, ...], np.ndarray] = {}

    def evaluate_parameters(parameters: Hyperparameters) -> float:
        key = tuple(parameters[name] for name in grid)
        if key not in recalls:
            recalls[key] = compute_recalls(parameters)
            description = ", ".join(f"{name} {value:g}" for name, value in parameters.items())
            logger.info("%s: recall %.4f", description, recalls[key].mean())
        return float(recalls[key][_SELECTION_SPLIT].mean())

    evaluate_parameters(current_parameters)
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=_STARTUP_TRIAL_COUNT)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for _ in range(_MAX_SUGGESTIONS_PER_TRIAL * trial_count):
        if len(recalls) > trial_count:
            break
        trial = study.ask()
        parameters = {name: trial.suggest_categorical(name, tuple(values)) for name, values in grid.items()}
        study.tell(trial, evaluate_parameters(parameters))

    current_key = next(iter(recalls))
    best_key = max(recalls, key=lambda key: recalls[key][_SELECTION_SPLIT].mean())
    _, (recall_ratio,) = bootstrap_intervals(
        recalls[best_key][_TEST_SPLIT, None], recalls[current_key][_TEST_SPLIT, None]
    )
    return TuningResult(dict(zip(grid, best_key, strict=True)), recall_ratio)
