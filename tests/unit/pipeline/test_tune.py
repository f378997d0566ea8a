from datetime import date

import pytest

from aln_jobs.ml.evaluation import tuning
from aln_jobs.ml.evaluation.metrics import Estimate
from aln_jobs.pipeline.workflows import tune
from aln_jobs.pipeline.workflows.evaluation_request import create_evaluation_request


@pytest.mark.parametrize(
    ("ratio_low", "expected"), [(1.01, {"dim": 8, "learning_rate": 0.1}), (0.99, {"dim": 64, "learning_rate": 0.3})]
)
def test_best_values_are_recommended_only_if_significant(ratio_low, expected, empty_workspace, monkeypatch):
    empty_workspace.write_file("aln.yaml", "events: {a: {path: a, service: s, user: u, item: i, time: t, action: buy}}")
    result = tuning.TuningResult({"dim": 8, "learning_rate": 0.1}, Estimate(1.1, ratio_low, 1.2))
    monkeypatch.setattr(tune, "prepare_snapshot", lambda *_, **__: None)
    monkeypatch.setattr(tuning, "tune_hyperparameters", lambda *_: result)
    parameters = empty_workspace.create_parameters(date(2026, 3, 3))

    report = tune.tune_training(empty_workspace.create_context(), parameters, create_evaluation_request())

    assert report.training == expected
    assert report.is_improvement is (ratio_low > 1)


def test_sizes_accept_percentages_and_fractions():
    request = create_evaluation_request(audience_fractions=["10%", 0.01, "5%", 0.1])
    assert (request.audience_fractions, request.median_audience_fraction) == ((0.01, 0.05, 0.1), 0.05)
