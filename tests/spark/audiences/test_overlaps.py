from itertools import permutations

import numpy as np
import pytest

from aln_jobs.audiences.overlaps import compute_overlaps
from aln_jobs.spark.dataframes import create_dataframe


@pytest.mark.parametrize("user_count", [0, 500])
def test_overlaps_count_shared_users(spark, user_count):
    rng = np.random.default_rng(0)
    shares = {"all": 1, "half": 0.5, "none": 0, "few": 0.01, "some": 0.1}
    audiences = {name: set(np.flatnonzero(rng.random(user_count) < share)) for name, share in shares.items()}
    rows = [
        {"campaign_index": index, "user_id": str(user)}
        for index, members in enumerate(audiences.values())
        for user in members
    ]
    members = create_dataframe(spark, rows, "campaign_index int, user_id string").repartition(3)

    overlaps = compute_overlaps(members, list(audiences))

    expected = [(name, other, len(audiences[name] & audiences[other])) for name, other in permutations(audiences, 2)]
    assert sorted(map(tuple, overlaps.collect())) == sorted(row for row in expected if row[2])
