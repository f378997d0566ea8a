import numpy as np
import pytest
from sklearn.metrics import average_precision_score, precision_score, recall_score

from aln_jobs.ml.evaluation.metrics import (
    Estimate,
    Metric,
    bootstrap_intervals,
    compute_metric_contributions,
    list_metrics,
)


@pytest.mark.parametrize("random_seed", range(10))
def test_metrics_match_scikit_learn(random_seed):
    rng = np.random.default_rng(random_seed)
    scores = rng.standard_normal(400)
    is_converter = rng.random(400) < 0.1 * np.exp(scores / 2)
    is_selected = scores >= np.sort(scores)[-40]
    precision = precision_score(is_converter, is_selected)
    recall = recall_score(is_converter, is_selected)

    values = compute_metric_contributions(scores, is_converter, list_metrics([0.1])).mean(0)

    expected = [precision, recall, precision / is_converter.mean(), average_precision_score(is_converter, scores)]
    assert values == pytest.approx(expected)
    tied_scores = scores.round()
    pr_auc = compute_metric_contributions(tied_scores, is_converter, [Metric("pr_auc")]).mean()
    assert pr_auc == pytest.approx(average_precision_score(is_converter, tied_scores))


def test_constant_scores_have_unit_lift():
    contributions = compute_metric_contributions(np.zeros(200), np.arange(200) < 7, [Metric("lift", 0.05)])
    assert contributions.mean() == pytest.approx(1)


@pytest.mark.parametrize("observation_count", [200, 20_000])
def test_interval_width_matches_standard_error(observation_count):
    values = np.random.default_rng(0).standard_normal((observation_count, 1)) + 5
    (mean,), _ = bootstrap_intervals(values, values)
    assert mean.value == pytest.approx(values.mean())
    assert mean.high - mean.low == pytest.approx(2 * 1.96 * values.std() / observation_count**0.5, rel=0.1)


def test_paired_bootstrap_detects_small_gain():
    rng = np.random.default_rng(0)
    baseline = rng.lognormal(0, 1, (40, 1))
    _, (ratio,) = bootstrap_intervals(baseline * rng.normal(1.03, 0.01, (40, 1)), baseline)
    assert 1.01 < ratio.low < ratio.value < ratio.high < 1.05


def test_to_columns_maps_non_finite_values_to_none():
    assert Estimate(np.nan, -1.0, np.inf).to_columns("lift") == {"lift": None, "lift_low": -1.0, "lift_high": None}
