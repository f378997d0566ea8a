import numpy as np
import pytest
from scipy.sparse import csr_array

from aln_jobs.ml.features.sources.history_overlap import compute_overlaps


@pytest.mark.parametrize(
    ("campaign_count", "density", "used_column_share"), [(1, 0.5, 1), (60, 0.01, 1), (60, 0.5, 0.3), (60, 0.5, 1)]
)
def test_overlaps_are_bit_identical_for_any_campaign_batch(campaign_count, density, used_column_share):
    rng = np.random.default_rng(0)
    histories = rng.random((50, 400), np.float32)
    weights = rng.random((campaign_count, 400), np.float32)
    histories *= rng.random(histories.shape) < 0.2
    weights *= (rng.random(weights.shape) < density) & (rng.random(400) < used_column_share)
    user_matrix = csr_array(histories)
    weight_rows = [csr_array(row[None]) for row in weights]

    overlaps = compute_overlaps(user_matrix, weight_rows)

    assert overlaps == pytest.approx(histories @ weights.T, rel=1e-5)
    assert (overlaps == np.hstack([compute_overlaps(user_matrix, [row]) for row in weight_rows])).all()
