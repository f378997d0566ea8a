import numpy as np
import pytest

from aln_jobs.ml.features.cross import FeatureBatch
from aln_jobs.ml.scorers.prefilter import apply_prefilters, fit_prefilter


@pytest.mark.parametrize("constant", [0.0, 0.137, 0.7311, -1.9])
def test_constant_feature_does_not_reduce_selectivity(constant):
    informative, noise, tenure = np.random.default_rng(0).standard_normal((3, 20_000, 1), np.float32)
    values = {"target_affinity": informative, "item_overlap": np.full_like(noise, constant), "tenure": tenure[:, 0]}
    features = FeatureBatch(values, campaigns=[])
    scores = (informative + 0.1 * noise)[:, 0].astype(float)
    logistic_scores = np.zeros(informative.shape)
    threshold = np.quantile(scores, 0.94)

    prefilter = fit_prefilter(features, 0, logistic_scores[:, 0], scores, threshold)

    is_retained = apply_prefilters([prefilter], features, logistic_scores)[:, 0]
    assert is_retained.mean() < 0.12
    assert is_retained[scores >= threshold].mean() > 0.99
