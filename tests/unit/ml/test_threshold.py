import numpy as np
import pytest

from aln_jobs.ml.threshold import estimate_score_threshold, plan_selection

SAMPLE_SCORES = np.tile(np.arange(1000.0)[:, None], 3)


@pytest.mark.parametrize("requested_size", [1, 50, 5000, 40_000])
def test_threshold_retains_requested_size_with_small_excess(requested_size):
    rng = np.random.default_rng(0)
    scores = rng.standard_normal(100_000)
    samples = (rng.choice(scores, 10_000, replace=False) for _ in range(200))
    counts = [(scores >= estimate_score_threshold(sample, requested_size, len(scores))).sum() for sample in samples]
    assert requested_size <= min(counts) <= max(counts) < 1.6 * requested_size + 600


@pytest.mark.parametrize("use_prefilter", [True, False])
def test_plan_caps_sizes_and_applies_min_score(use_prefilter):
    selection_plan = plan_selection(
        SAMPLE_SCORES, [1000, 1000, 50_000], [10_000] * 3, [None, 900, None], use_prefilter=use_prefilter
    )
    assert selection_plan.requested_sizes == (1000, 1000, 10_000)
    assert selection_plan.score_thresholds.tolist() == [848, 900, -np.inf]
    assert selection_plan.prefilter_thresholds.tolist() == [848 if use_prefilter else -np.inf, -np.inf, -np.inf]


def test_relax_thresholds_changes_only_underfilled_campaigns():
    selection_plan = plan_selection(SAMPLE_SCORES, [1000] * 3, [10_000] * 3, [None, None, 10], use_prefilter=True)
    assert selection_plan.relax_thresholds([1000] * 3) is None

    relaxed_plan = selection_plan.relax_thresholds([1000, 999, 999])

    assert relaxed_plan.score_thresholds.tolist() == [848, -np.inf, 10]
    assert relaxed_plan.prefilter_thresholds.tolist() == [848, -np.inf, -np.inf]
    assert relaxed_plan.relax_thresholds([1000, 999, 999]) is None
