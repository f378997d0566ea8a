"""Scorers that fit a binary classifier per campaign, without graph embeddings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import xgboost
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

from aln_jobs.ml.data.nodes import NodeTable
from aln_jobs.ml.data.seeds import SeedSet
from aln_jobs.ml.data.users import UserBatch
from aln_jobs.ml.features.dense import DenseFeatureEncoder
from aln_jobs.ml.features.user import UserFeatures
from aln_jobs.ml.scorers.base import ScorerInputs
from aln_jobs.ml.scorers.propensity import PropensityModel

_NEGATIVE_COUNT = 4000
_NEGATIVE_WEIGHT_RATIO = 20  # total weight of the negatives relative to the seeds
_MIN_REWOUND_SEED_COUNT = 5
_TARGET_EVENT_FACTOR = 15  # weakens the regularization of this feature
_LOGISTIC_PARAMETERS = {"alpha": 100, "tol": 1e-3, "max_iter": 500}
_XGBOOST_MAX_BIN = 32
_XGBOOST_PARAMETERS = {
    "objective": "binary:logistic",
    "max_depth": 3,
    "eta": 0.06,
    "lambda": 20,
    "colsample_bytree": 0.4,
    "max_bin": _XGBOOST_MAX_BIN,
}
_XGBOOST_ROUNDS = 80
_THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True)
class CampaignClassifier[Estimator]:
    """One campaign's fitted estimator, and the target items that its last feature is computed from."""

    target_items: np.ndarray
    estimator: Estimator


@dataclass(frozen=True)
class NegativeSample:
    """Users sampled in proportion to their expected conversions, and their dense features."""

    users: UserFeatures
    dense_features: np.ndarray


@dataclass(frozen=True)
class ClassifierScorer[Estimator](ABC):
    """Separates the seeds, as they were one horizon ago, from users with the same overall conversion propensity.

    The features are activity, spend, demographics, item history, and non-conversion events on the target items. The
    score is the classifier's logit plus the log of the user's expected conversions, which are fitted on all users.
    """

    nodes: NodeTable
    encoder: DenseFeatureEncoder
    propensity: PropensityModel
    current_negatives: NegativeSample
    rewound_negatives: NegativeSample

    @classmethod
    def from_sample(cls, nodes: NodeTable, sample: UserBatch) -> Self:
        """Fit the campaign-independent components to a uniform user sample."""
        current_users = UserFeatures(sample, nodes)
        rewound_users = UserFeatures(sample.rewind_history(nodes.horizon_days), nodes)
        encoder = DenseFeatureEncoder.from_sample(current_users)
        propensity = PropensityModel.from_histories(rewound_users, current_users)
        return cls(
            nodes=nodes,
            encoder=encoder,
            propensity=propensity,
            current_negatives=_sample_negatives(current_users, encoder, propensity),
            rewound_negatives=_sample_negatives(rewound_users, encoder, propensity),
        )

    def fit_campaign(self, seeds: SeedSet) -> CampaignClassifier[Estimator]:
        """Fit the estimator with the seeds as positives."""
        target_items = seeds.target_items
        seed_users, negatives = self._select_training_users(seeds)
        seed_weights = seeds.compute_weights(seed_users.is_warm)
        if not seed_weights.any():
            seed_weights = seeds.compute_weights()

        is_negative = _sum_target_columns(negatives.users.conversions, [target_items])[:, 0] == 0
        is_negative |= not is_negative.any()
        negative_count = is_negative.sum()
        negative_weights = np.full(negative_count, _NEGATIVE_WEIGHT_RATIO * seed_weights.sum() / negative_count)

        positives = UserFeatures(seed_users, self.nodes)
        positive_rows = [self.encoder.encode_users(positives), _compute_target_events(positives, [target_items])]
        negative_rows = [negatives.dense_features, _compute_target_events(negatives.users, [target_items])]
        features = np.vstack([np.hstack(positive_rows), np.hstack(negative_rows)[is_negative]])
        labels = np.arange(len(features)) < len(seed_users)
        estimator = self._fit_estimator(features, labels, np.r_[seed_weights, negative_weights])
        return CampaignClassifier(target_items, estimator)

    def score_users(self, users: UserBatch, models: Sequence[CampaignClassifier[Estimator]]) -> np.ndarray:
        """Return shape [users, campaigns]."""
        return self.score_features(UserFeatures(users, self.nodes), models)

    def score_features(self, users: UserFeatures, models: Sequence[CampaignClassifier[Estimator]]) -> np.ndarray:
        """Score like `score_users`, reusing the features cached in `users`."""
        target_events = _compute_target_events(users, [model.target_items for model in models])
        estimators = [model.estimator for model in models]
        logits = self._predict_logits(estimators, self.encoder.encode_users(users), target_events)
        return logits + np.log(self.propensity.predict_conversions(users))[:, None]

    def _select_training_users(self, seeds: SeedSet) -> tuple[UserBatch, NegativeSample]:
        """Return the seeds without their target conversions, and negatives of the same date."""
        edges = seeds.users.edges
        is_target_conversion = np.isin(edges["node"], seeds.target_items) & self.nodes.is_conversion[edges["relation"]]
        current_seeds = seeds.users.filter_edges(~is_target_conversion)
        rewound_seeds = current_seeds.rewind_history(self.nodes.horizon_days)
        if self.propensity.is_fitted and seeds.compute_weights(rewound_seeds.is_warm).sum() >= _MIN_REWOUND_SEED_COUNT:
            return rewound_seeds, self.rewound_negatives
        return current_seeds, self.current_negatives

    @abstractmethod
    def _fit_estimator(self, features: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Estimator:
        """Fit one campaign. The last column of `features` is the target event feature."""

    @abstractmethod
    def _predict_logits(
        self, estimators: Sequence[Estimator], dense_features: np.ndarray, target_events: np.ndarray
    ) -> np.ndarray:
        """Return shape [users, campaigns], which is also the shape of `target_events`."""


class LogisticScorer(ClassifierScorer[np.ndarray]):
    """Fits a logistic regression per campaign."""

    def _fit_estimator(self, features: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        with _THREAD_POOLS.limit(limits=1):  # with so few rows, multithreading is four times slower
            return LogisticRegression(**_LOGISTIC_PARAMETERS).fit(features, labels, weights).coef_[0]

    def _predict_logits(
        self, estimators: Sequence[np.ndarray], dense_features: np.ndarray, target_events: np.ndarray
    ) -> np.ndarray:
        coefficients = np.column_stack(estimators)
        return dense_features @ coefficients[:-1] + target_events * coefficients[-1]


class XGBoostScorer(ClassifierScorer[xgboost.Booster]):
    """Fits gradient-boosted trees per campaign."""

    def _fit_estimator(self, features: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> xgboost.Booster:
        matrix = xgboost.QuantileDMatrix(features, labels, weight=weights, max_bin=_XGBOOST_MAX_BIN)
        return xgboost.train(_XGBOOST_PARAMETERS, matrix, _XGBOOST_ROUNDS)

    def _predict_logits(
        self, estimators: Sequence[xgboost.Booster], dense_features: np.ndarray, target_events: np.ndarray
    ) -> np.ndarray:
        features = np.hstack([dense_features, target_events[:, :1]], dtype=np.float32)
        logits = []
        for booster, campaign_events in zip(estimators, target_events.T, strict=True):
            features[:, -1] = campaign_events
            logits.append(booster.inplace_predict(features, predict_type="margin"))
        return np.column_stack(logits)


def load_logistic_scorer(inputs: ScorerInputs) -> LogisticScorer:
    """Load the scorer `logistic`."""
    return LogisticScorer.from_sample(inputs.embeddings.nodes, inputs.sample)


def load_xgboost_scorer(inputs: ScorerInputs) -> XGBoostScorer:
    """Load the scorer `xgboost`."""
    return XGBoostScorer.from_sample(inputs.embeddings.nodes, inputs.sample)


def _sample_negatives(
    sample: UserFeatures, encoder: DenseFeatureEncoder, propensity: PropensityModel
) -> NegativeSample:
    weights = propensity.predict_conversions(sample).astype(np.float64) * (sample.users.is_warm + 1e-9)
    indices = np.random.default_rng(0).choice(len(weights), _NEGATIVE_COUNT, p=weights / weights.sum())
    negatives = UserFeatures(sample.users.take_rows(indices), sample.nodes)
    return NegativeSample(negatives, encoder.encode_users(negatives))


def _compute_target_events(users: UserFeatures, target_items: Sequence[np.ndarray]) -> np.ndarray:
    return _TARGET_EVENT_FACTOR * np.log1p(_sum_target_columns(users.non_conversion_events, target_items))


def _sum_target_columns(matrix: csr_array, target_items: Sequence[np.ndarray]) -> np.ndarray:
    """Sum the columns of each campaign's target items. Returns shape [users, campaigns]."""
    indices = np.concatenate(target_items)
    offsets = np.cumsum([0, *map(len, target_items)])
    is_target = csr_array((np.ones(len(indices), np.float32), indices, offsets), (len(target_items), matrix.shape[1]))
    return (matrix @ is_target.T).toarray()
