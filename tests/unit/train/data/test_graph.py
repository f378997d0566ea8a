from datetime import date, timedelta

import pyarrow as pa
import pytest

from aln_train.data.graph import Graph
from aln_train.data.snapshot import Snapshot

AS_OF = date(2026, 3, 1)


@pytest.mark.parametrize(
    ("history_days", "interval_days", "has_outlier", "expected_horizon"),
    [(6, 2, False, 2), (6, 2, True, 2), (300, 3, False, 30), (300, 75, False, 75), (1000, 300, False, 122)],
)
def test_horizon_is_inferred_from_conversion_interval(
    history_days, interval_days, has_outlier, expected_horizon, snapshot_factory
):
    purchases = [
        (user, age) for user in range(1200) for age in range(1 + user % interval_days, history_days + 1, interval_days)
    ]
    if has_outlier:
        purchases.append((0, 900))
    rows = [
        {"head": user, "relation": "action:shop/buy", "tail": 1000, "day": AS_OF - timedelta(age), "events": 1}
        for user, age in purchases
    ]
    directory = snapshot_factory.write_snapshot(users=range(4, 8), shard_count=1)
    snapshot_factory.rewrite_edges(directory, lambda edges: pa.Table.from_pylist(rows, edges.schema), horizon_days=None)
    assert Graph.from_snapshot(Snapshot.open(directory)).horizon_days == expected_horizon
