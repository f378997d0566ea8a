import numpy as np
import pytest

from aln_jobs.ml.evaluation.tuning import DEFAULT_GRID, tune_hyperparameters


@pytest.mark.parametrize("true_gain", [0.0, 0.1])
def test_tuning_separates_true_gain_from_noise(true_gain):
    rng = np.random.default_rng(0)
    evaluated_points = []

    def compute_recalls(parameters):
        evaluated_points.append(tuple(parameters.values()))
        return 0.3 + true_gain * (parameters["learning_rate"] == 0.01) + rng.normal(0, 0.02, 60)

    current_parameters = {"dim": 64, "learning_rate": 0.3, "margin": 3.0}
    result = tune_hyperparameters(compute_recalls, current_parameters, DEFAULT_GRID, trial_count=12)

    assert len(set(evaluated_points)) == len(evaluated_points) == 13
    assert (result.recall_ratio.low > 1) == bool(true_gain)
    assert not true_gain or result.best_parameters["learning_rate"] == 0.01
