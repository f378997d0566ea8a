from datetime import date

import pytest

from aln_jobs.reporting.assessments import summarize_backtest, summarize_holdout, summarize_lift


def create_lift_row(audience_fraction, low, ratio_low, ratio_high=4.0):
    row = {"method": "forward", "cutoff": date(2026, 2, 1), "converters": 50, "size": audience_fraction}
    return row | {"value": 2.0, "low": low, "high": 5.0, "ratio": 2.5, "ratio_low": ratio_low, "ratio_high": ratio_high}


@pytest.mark.parametrize(
    ("nearest_bounds", "fallback_bounds", "expected_rating", "expected_size"),
    [
        ((1.5, 1.2), (0.5, 0.5), "good", "5%"),
        ((0.5, 0.5), (1.5, 1.2), "inconclusive", "20%"),
        ((1.5, 0.8), (1.5, 0.8), "inconclusive", "5%"),
        ((1.5, 0.5, 0.9), (1.5, 0.8), "bad", "5%"),
        ((0.9, 1.2), (0.9, 1.2), "bad", "5%"),
    ],
)
def test_summarize_backtest(nearest_bounds, fallback_bounds, expected_rating, expected_size):
    rows = [create_lift_row(0.05, *nearest_bounds), create_lift_row(0.2, *fallback_bounds)]
    assessment = summarize_backtest(rows, audience_fraction=0.04)
    assert assessment.rating == expected_rating
    assert f"top {expected_size}" in assessment.detail


@pytest.mark.parametrize(
    ("holdout_size", "expected_rating"), [(0, "inconclusive"), (20, "inconclusive"), (20_000, "good")]
)
def test_summarize_holdout(holdout_size, expected_rating):
    assert summarize_holdout(100_000, holdout_size, conversion_rate=None).rating == expected_rating


@pytest.mark.parametrize(
    ("low", "high", "expected_rating"), [(0.1, 0.2, "good"), (-0.1, 0.1, "inconclusive"), (-0.2, -0.1, "bad")]
)
def test_summarize_lift(low, high, expected_rating):
    row = {"since": date(2026, 2, 1), "as_of": date(2026, 3, 1), "goal": "buy"}
    row |= {"audience": 100, "audience_converters": 10, "audience_rate": 0.1}
    row |= {"holdout": 20, "holdout_converters": 0, "holdout_rate": 0.0}
    row |= {"difference_low": low, "difference_high": high, "lift": None, "lift_low": low, "lift_high": None}
    assessment = summarize_lift(row)
    assert assessment.rating == expected_rating
    assert "10 of 100 (10.0%)" in assessment.detail
