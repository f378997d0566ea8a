import numpy as np

from aln_jobs.ml.features.statistics import compute_whitening_matrix


def test_whitening_discounts_high_variance_direction():
    embeddings = np.random.default_rng(0).standard_normal((5000, 2)) * [10, 1]
    high_variance_weight, low_variance_weight = compute_whitening_matrix(embeddings, ridge=1.0) @ [1.0, 1.0]
    assert low_variance_weight > 2 * high_variance_weight > 0
