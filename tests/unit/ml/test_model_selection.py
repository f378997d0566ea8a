from dataclasses import replace
from datetime import date

import pytest

from aln_jobs.ml.training.model_selection import (
    filter_usable_records,
    find_reusable_model,
    get_period_start,
    is_worse_than_parent,
    select_model,
)
from aln_schemas.artifacts.model import LossComparison, ModelRecord

TUESDAY = date(2026, 3, 3)
RECORD = ModelRecord(str(TUESDAY), "v1", "hash", "snapshot", None, ["gcn"])


def test_week_starts_on_monday():
    assert get_period_start(date(2026, 3, 8), 7) == date(2026, 3, 2)


def test_later_and_differently_configured_models_are_unusable():
    records = [RECORD, replace(RECORD, config_hash="other"), replace(RECORD, training_day="2026-03-04")]
    assert filter_usable_records(records, TUESDAY, "hash") == [RECORD]


@pytest.mark.parametrize(
    ("day", "has_grace_period", "expected"),
    [(3, False, None), (8, False, RECORD), (9, False, None), (9, True, RECORD), (16, True, None)],
)
def test_find_reusable_model(day, has_grace_period, expected):
    assert find_reusable_model([RECORD], date(2026, 3, day), 7, has_grace_period=has_grace_period) == expected


def test_changed_snapshot_requires_new_model_unless_pinned_or_rejected():
    assert select_model([RECORD], TUESDAY, "new", "hash", allow_stale_snapshot=False).scorers == []
    assert select_model([RECORD], TUESDAY, "new", "hash", allow_stale_snapshot=True) == RECORD
    for record in (replace(RECORD, is_pinned=True), replace(RECORD, rejected_snapshot="new")):
        assert select_model([record], TUESDAY, "new", "hash", allow_stale_snapshot=False) == record


def test_new_model_has_latest_earlier_model_as_parent():
    assert select_model([RECORD], date(2026, 3, 9), "new", "hash", allow_stale_snapshot=False).parent == "v1"


def test_only_significant_loss_increase_is_worse():
    assert is_worse_than_parent(LossComparison([1.1, 1.11, 1.09], [1.0, 1.0, 1.0]))
    assert not is_worse_than_parent(LossComparison([1.6, 0.6, 1.1], [1.0, 1.0, 1.0]))
