import pytest

from aln_jobs.audiences.funnel import FunnelCounts
from aln_schemas.tables import CAMPAIGN_RUNS


@pytest.mark.parametrize(
    ("distinct_count", "known_count", "expected"),
    [(9, 9, False), (10, 10, True), (10, 6, True), (10, 5, False), (16, 8, False), (1000, 10, True)],
)
def test_has_enough_seeds(distinct_count, known_count, expected):
    assert FunnelCounts(distinct_seeds=distinct_count, seeds=known_count).has_enough_seeds is expected


def test_funnel_columns_exist_in_campaign_runs():
    assert set(FunnelCounts().to_columns()) <= set(CAMPAIGN_RUNS.column_names)
