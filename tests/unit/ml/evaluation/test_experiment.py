import numpy as np
import pytest

from aln_jobs.ml.evaluation.experiment import Arm, compute_detectable_lift, estimate_difference, estimate_lift


def simulate_experiments(control_rate, lift, treatment_size, control_size):
    rng = np.random.default_rng(0)
    treatment_counts = rng.binomial(treatment_size, control_rate * (1 + lift), 4000)
    control_counts = rng.binomial(control_size, control_rate, 4000)
    return [
        (Arm(treatment_size, int(treatment_count)), Arm(control_size, int(control_count)))
        for treatment_count, control_count in zip(treatment_counts, control_counts, strict=True)
    ]


@pytest.mark.parametrize("lift", [0, 0.5])
@pytest.mark.parametrize(
    ("control_rate", "treatment_size", "control_size"), [(0.02, 45_000, 5000), (0.1, 450, 50), (0.01, 2000, 200)]
)
def test_intervals_have_nominal_coverage(control_rate, lift, treatment_size, control_size):
    experiments = simulate_experiments(control_rate, lift, treatment_size, control_size)
    for estimator, true_value in ((estimate_difference, control_rate * lift), (estimate_lift, lift)):
        estimates = [estimator(*arms) for arms in experiments]
        assert 0.938 < np.mean([estimate.low <= true_value <= estimate.high for estimate in estimates]) < 0.975
    assert all((estimate_difference(*arms).low > 0) == (estimate_lift(*arms).low > 0) for arms in experiments)


def test_difference_matches_newcombe_example():
    assert estimate_difference(Arm(70, 56), Arm(80, 48)) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_detectable_lift_has_80_percent_power():
    experiments = simulate_experiments(0.05, compute_detectable_lift(0.05, 18_000, 2000), 18_000, 2000)
    assert np.mean([estimate_difference(*arms).low > 0 for arms in experiments]) == pytest.approx(0.8, abs=0.04)


def test_lift_is_unbounded_without_conversions():
    assert estimate_lift(Arm(100, 0), Arm(10, 0))[1:] == (-1, np.inf)
