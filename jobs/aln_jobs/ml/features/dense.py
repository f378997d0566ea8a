"""Dense, campaign-independent features for the per-campaign classifiers.

As in TF-IDF, a user's history is a document. Its terms are its items and their attribute values.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.extmath import randomized_svd

from aln_jobs.ml.features.user import UserFeatures

_MAX_TERM_COUNT = 20_000
_MAX_DEMOGRAPHIC_COUNT = 100
_SVD_COMPONENT_COUNT = 48
_ACTIVITY_SCALE_OFFSET = 0.1
# The classifiers use one regularization strength, so these factors set the relative strength per feature group.
_ACTIVITY_FACTOR = 0.5
_DEMOGRAPHIC_FACTOR = 1.5


@dataclass(frozen=True)
class DenseFeatureEncoder:
    """Encodes users as standardized activity, one-hot demographics, and a truncated SVD of their TF-IDF terms."""

    term_column_indices: np.ndarray
    demographic_column_indices: np.ndarray
    idf: np.ndarray
    svd_components: np.ndarray
    activity_mean: np.ndarray
    activity_scale: np.ndarray

    @classmethod
    def from_sample(cls, sample: UserFeatures) -> Self:
        """Fit the encoder to a uniform user sample."""
        term_column_indices = _select_top_columns(sample.terms, _MAX_TERM_COUNT)
        demographic_column_indices = _select_top_columns(sample.demographics, _MAX_DEMOGRAPHIC_COUNT)
        idf = np.log(1 + len(sample.users) / (sample.terms[:, term_column_indices].sign().sum(axis=0) + 1))
        tf_idf = _compute_tf_idf(sample, term_column_indices, idf)
        components = randomized_svd(tf_idf, min(_SVD_COMPONENT_COUNT, *tf_idf.shape), n_iter=3, random_state=0)[2].T
        components /= np.sqrt((tf_idf @ components).var(0).mean()) + 1e-9
        return cls(
            term_column_indices=term_column_indices,
            demographic_column_indices=demographic_column_indices,
            idf=idf,
            svd_components=components,
            activity_mean=sample.activity.mean(0),
            activity_scale=sample.activity.std(0) + _ACTIVITY_SCALE_OFFSET,
        )

    def encode_users(self, users: UserFeatures) -> np.ndarray:
        """Return the dense features, shape [users, features]."""
        activity = (users.activity - self.activity_mean) / self.activity_scale
        demographics = users.demographics[:, self.demographic_column_indices].toarray()
        latent_terms = _compute_tf_idf(users, self.term_column_indices, self.idf) @ self.svd_components
        return np.hstack([_ACTIVITY_FACTOR * activity, _DEMOGRAPHIC_FACTOR * demographics, latent_terms])


def _select_top_columns(matrix: csr_array, max_count: int) -> np.ndarray:
    """Return the indices of the columns with the most nonzero entries, ascending."""
    counts = matrix.sign().sum(axis=0)
    return np.sort(np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts), 1, max_count)])


def _compute_tf_idf(users: UserFeatures, term_column_indices: np.ndarray, idf: np.ndarray) -> csr_array:
    tf_idf = users.terms[:, term_column_indices]
    tf_idf.data = tf_idf.data * idf.take(tf_idf.indices)
    squares = csr_array((tf_idf.data**2, tf_idf.indices, tf_idf.indptr), tf_idf.shape)
    tf_idf.data /= np.repeat(np.sqrt(squares.sum(axis=1)) + 1, np.diff(tf_idf.indptr))
    return tf_idf
