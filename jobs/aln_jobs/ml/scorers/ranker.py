"""The default scorer: an ensemble of trees shared by all campaigns, a fixed linear model and a logistic regression."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aln_jobs.ml.data.nodes import NodeTable
from aln_jobs.ml.data.seeds import SeedSet
from aln_jobs.ml.data.users import UserBatch
from aln_jobs.ml.features.cross import CampaignFeatures, CrossFeatureBuilder, FeatureBatch
from aln_jobs.ml.features.user import UserFeatures
from aln_jobs.ml.scorers.base import ScorerInputs
from aln_jobs.ml.scorers.classifiers import CampaignClassifier, LogisticScorer
from aln_jobs.ml.scorers.prefilter import Prefilter, apply_prefilters, fit_prefilter
from aln_jobs.ml.scorers.ranker_model import RankerModel
from aln_jobs.ml.scorers.registry import get_ranker_path

_CAMPAIGN_BATCH_SIZE = 128
_PAIR_BATCH_SIZE = 8192


@dataclass(frozen=True)
class RankerCampaignModel:
    """The ranker's parameters for one campaign."""

    features: CampaignFeatures
    classifier: CampaignClassifier[np.ndarray]
    prefilter: Prefilter | None = None


@dataclass(frozen=True)
class RankerScorer:
    """Scores (user, campaign) pairs with a `RankerModel`, optionally after a linear prefilter."""

    nodes: NodeTable
    ranker_model: RankerModel
    feature_builder: CrossFeatureBuilder
    logistic_scorer: LogisticScorer

    def fit_campaign(self, seeds: SeedSet) -> RankerCampaignModel:
        """Fit the feature sources and the logistic regression. The trees are not refitted."""
        return RankerCampaignModel(self.feature_builder.fit_campaign(seeds), self.logistic_scorer.fit_campaign(seeds))

    def score_users(self, users: UserBatch, models: Sequence[RankerCampaignModel]) -> np.ndarray:
        """Return shape [users, campaigns], with NaN where a campaign's prefilter rejects the user."""
        weights = self.ranker_model.ensemble_weights
        scores = np.full((len(users), len(models)), np.nan)
        for columns, features, logistic_scores in self._iter_campaign_batches(users, models):
            prefilters = [model.prefilter for model in models[columns]]
            flat_indices = np.flatnonzero(apply_prefilters(prefilters, features, logistic_scores))
            for start in range(0, len(flat_indices), _PAIR_BATCH_SIZE):
                pairs = np.divmod(flat_indices[start : start + _PAIR_BATCH_SIZE], len(prefilters))
                tree_logits, linear_logits = self.ranker_model.predict_components(features.select_pairs(*pairs))
                scores[:, columns][pairs] = (
                    weights.logistic * logistic_scores[pairs]
                    + weights.trees * tree_logits
                    + weights.linear * linear_logits
                )
        return scores

    def fit_prefilters(
        self,
        sample: UserBatch,
        models: Sequence[RankerCampaignModel],
        sample_scores: np.ndarray,
        thresholds: np.ndarray,
    ) -> list[RankerCampaignModel]:
        """Return `models` with a prefilter for each campaign whose threshold is finite."""
        prefilters = [
            fit_prefilter(features, index, logistic_scores[:, index], scores, threshold)
            if np.isfinite(threshold)
            else None
            for columns, features, logistic_scores in self._iter_campaign_batches(sample, models)
            for index, (scores, threshold) in enumerate(zip(sample_scores.T[columns], thresholds[columns], strict=True))
        ]
        return [replace(model, prefilter=prefilter) for model, prefilter in zip(models, prefilters, strict=True)]

    def _iter_campaign_batches(
        self, users: UserBatch, models: Sequence[RankerCampaignModel]
    ) -> Iterator[tuple[slice, FeatureBatch, np.ndarray]]:
        """Yield a slice of the campaigns, their features and their logistic scores."""
        user_features = UserFeatures(users, self.nodes)
        logistic_scores = self.logistic_scorer.score_features(user_features, [model.classifier for model in models])
        for start in range(0, len(models), _CAMPAIGN_BATCH_SIZE):
            columns = slice(start, start + _CAMPAIGN_BATCH_SIZE)
            campaigns = [model.features for model in models[columns]]
            yield columns, self.feature_builder.compute_features(user_features, campaigns), logistic_scores[:, columns]


def load_ranker_scorer(inputs: ScorerInputs) -> RankerScorer:
    """Load the scorer `ranker` or `ranker_no_graph`. They differ only in their model file."""
    nodes = inputs.embeddings.nodes
    return RankerScorer(
        nodes=nodes,
        ranker_model=RankerModel.from_file(get_ranker_path(inputs.model_directory, inputs.scorer_name)),
        feature_builder=CrossFeatureBuilder.from_sample(nodes, inputs.sample),
        logistic_scorer=LogisticScorer.from_sample(nodes, inputs.sample),
    )
