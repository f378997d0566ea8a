import pytest

from aln_train.errors import DivergenceError
from aln_train.training.scheduler import PlateauScheduler


def collect_learning_rate_factors(scores, **options):
    scheduler = PlateauScheduler("test", **options)
    factors = []
    for epoch in scheduler.iterate_epochs():
        factors.append(scheduler.learning_rate_factor)
        scheduler.record_epoch(1.0, scores[epoch])
    return factors


def test_first_plateau_decays_and_second_stops():
    scores = [0.1, 0.2, 0.2, 0.2, 0.3, 0.3, 0.3001, 0.9]
    factors = collect_learning_rate_factors(scores, max_epochs=99, max_epochs_without_improvement=2, max_decay_count=1)
    assert factors == [1, 1, 1, 1, 0.3, 0.3, 0.3]


def test_improving_negative_scores_run_to_max_epochs():
    factors = collect_learning_rate_factors([-5, -4, -3, -2, -1], max_epochs=4, max_epochs_without_improvement=1)
    assert factors == [1] * 4


def test_nan_loss_raises():
    with pytest.raises(DivergenceError, match=r"training\.learning_rate"):
        PlateauScheduler("test", 5).record_epoch(float("nan"), 0.5)
