"""Builds the ranker's training data from past pseudo-campaigns, with embeddings of a model that predates them.

A pseudo-campaign is a generated campaign whose seeds are the users who converted on one brand, genre or item.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aln_jobs.ml.data.embeddings import EmbeddingSet, open_backdated_embeddings
from aln_jobs.ml.evaluation.cases import EvaluationCase
from aln_jobs.ml.evaluation.pseudo_campaigns import PseudoCampaigns
from aln_jobs.ml.features.base import FeatureValues
from aln_jobs.ml.features.cross import CrossFeatureBuilder
from aln_jobs.ml.features.registry import list_user_properties
from aln_jobs.ml.features.user import UserFeatures
from aln_jobs.ml.scorers.classifiers import LogisticScorer
from aln_jobs.ml.scorers.most_active import MostActiveScorer

_CAMPAIGNS_PER_CUTOFF = 200  # each yields one rule group and one list group
_LIST_SIZES = (10, 30, 30, 100, 300)
_MAX_POSITIVE_COUNT = 100
_MAX_NEGATIVE_COUNT = 350
_VALIDATION_MODULUS = 6  # one pseudo-campaign in this many is held out
_POSITIVE_CLASS_WEIGHT = 5
_NEGATIVE_CLASS_WEIGHT = 15
_TOP_QUANTILE_COUNT = 10  # recall is averaged over audiences within the top 1 / 10 of the candidates


@dataclass(frozen=True)
class TrainingGroup:
    """The labeled rows of one pseudo-campaign, positives first.

    Attributes:
        features: The values of each feature, shape [rows].
        positive_count: The number of converters.
        baseline_scores: In a validation group, the scores of each baseline scorer; otherwise empty.
    """

    features: FeatureValues
    positive_count: int
    baseline_scores: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(next(iter(self.features.values())))

    @property
    def is_validation(self) -> bool:
        """Whether the group is held out from training."""
        return bool(self.baseline_scores)

    @property
    def labels(self) -> np.ndarray:
        """Mask of the converters."""
        return np.arange(len(self)) < self.positive_count

    @property
    def weights(self) -> np.ndarray:
        """Row weights with the same class ratio in every group, so that the trees learn to rank within a campaign.

        Groups with more positives have a larger total weight.
        """
        positive_weight = _POSITIVE_CLASS_WEIGHT / self.positive_count
        negative_weight = _NEGATIVE_CLASS_WEIGHT / (len(self) - self.positive_count)
        return np.where(self.labels, positive_weight, negative_weight) * np.sqrt(self.positive_count)

    def compute_recall(self, scores: np.ndarray) -> float:
        """Return the recall averaged over audience sizes up to 10%, which has less variance than at one size."""
        negative_scores = np.sort(scores[self.positive_count :])
        quantiles = np.searchsorted(negative_scores, scores[: self.positive_count]) / len(negative_scores)
        return float((_TOP_QUANTILE_COUNT * quantiles - (_TOP_QUANTILE_COUNT - 1)).clip(0).mean())


def build_training_groups(directory: Path) -> list[TrainingGroup]:
    """Build groups at each date of the backdated model in `directory`. The last date provides only the labels."""
    embedding_sets = open_backdated_embeddings(directory)
    rng = np.random.default_rng(0)
    return [
        group
        for embeddings in embedding_sets[:-1]
        for group in _iter_cutoff_groups(embeddings, embedding_sets[-1], rng)
    ]


def _iter_cutoff_groups(
    cutoff_embeddings: EmbeddingSet, latest_embeddings: EmbeddingSet, rng: np.random.Generator
) -> Iterator[TrainingGroup]:
    campaigns = PseudoCampaigns.from_embeddings(cutoff_embeddings, latest_embeddings)
    if not len(campaigns.usable_nodes):
        return
    nodes = cutoff_embeddings.nodes
    all_users = UserFeatures(cutoff_embeddings.users, nodes)
    feature_builder = CrossFeatureBuilder.from_sample(nodes, cutoff_embeddings.sample)
    logistic_scorer = LogisticScorer.from_sample(nodes, cutoff_embeddings.sample)

    for node in campaigns.sample_nodes(_CAMPAIGNS_PER_CUTOFF, rng):
        # Splitting by entity id puts a campaign in the same split at every cutoff.
        is_validation = nodes.ids[node] % _VALIDATION_MODULUS == 0
        for case in (campaigns.create_rule_case(node), campaigns.create_list_case(node, rng.choice(_LIST_SIZES), rng)):
            positives, negatives = _sample_rows(case, cutoff_embeddings.users.is_warm, rng)
            if not len(positives) or not len(negatives):
                continue
            seeds = case.to_seed_set(cutoff_embeddings)
            users = all_users.take_rows(np.r_[positives, negatives], list_user_properties())
            user_indices = np.arange(len(users.users))
            batch = feature_builder.compute_features(users, [feature_builder.fit_campaign(seeds)])
            baseline_scores = {}
            if is_validation:
                baseline_scores = {
                    "logistic": logistic_scorer.score_features(users, [logistic_scorer.fit_campaign(seeds)])[:, 0],
                    "most_active": MostActiveScorer(nodes).score_users(users.users, [None])[:, 0],
                }
            features = batch.select_pairs(user_indices, np.zeros_like(user_indices))
            yield TrainingGroup(features, len(positives), baseline_scores)


def _sample_rows(case: EvaluationCase, is_warm: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the user indices of sampled converters, and of sampled warm candidates who did not convert."""
    is_negative = is_warm.copy()
    is_negative[case.converter_indices] = False
    converters = case.converter_indices
    non_converters = case.select_candidates(is_negative)
    positives = rng.choice(converters, min(len(converters), _MAX_POSITIVE_COUNT), replace=False)
    negatives = rng.choice(non_converters, min(len(non_converters), _MAX_NEGATIVE_COUNT), replace=False)
    return positives, negatives
