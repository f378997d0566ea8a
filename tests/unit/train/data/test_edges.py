import numpy as np
import pytest

from aln_train.data.edges import compute_row_order


@pytest.mark.parametrize("scale", [1, 2**28], ids=["packed key", "lexsort"])
def test_row_order_is_lexicographic(scale):
    rows = np.random.default_rng(0).permutation(np.indices((5, 5, 5)).reshape(3, -1).T * scale)
    assert rows[compute_row_order(*rows.T)].tolist() == sorted(rows.tolist())
