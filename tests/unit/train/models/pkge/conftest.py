import numpy as np
import pytest


@pytest.fixture
def pairs_by_relation():
    """Two relations over 1,055 entities: 1,000 users to 50 items, and those items to 5 brands."""
    rng = np.random.default_rng(0)
    purchases = np.stack([np.arange(1000), rng.integers(1000, 1050, 1000)]).astype(np.int32)
    brands = np.stack([np.arange(1000, 1050), rng.integers(1050, 1055, 50)]).astype(np.int32)
    return [[purchases], [brands]]
