import numpy as np
import pytest

from aln_jobs.ml.data.seeds import SeedSet
from tests.support.users import create_users


def test_weights_are_proportional_to_capped_values():
    values = np.array([1e9, -5, np.nan, *[10] * 50, *[30] * 47])

    outlier, negative, unknown, small, *_, large = SeedSet(create_users([[0.0]] * 100), values=values).compute_weights()

    assert outlier == large == pytest.approx(3 * small)
    assert negative == 0
    assert unknown == small


@pytest.mark.parametrize("value", [np.nan, 0.0, 7.0])
def test_constant_values_give_unit_weights(value):
    assert SeedSet(create_users([[0.0]] * 4), values=np.full(4, value)).compute_weights() == pytest.approx(np.ones(4))
