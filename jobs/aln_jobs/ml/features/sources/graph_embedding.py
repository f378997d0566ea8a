"""Features derived from the embeddings of the temporal GCN."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aln_jobs.ml.features.base import Feature, FeatureScope, FeatureValues
from aln_jobs.ml.features.statistics import PopulationStatistics, SeedStatistics, compute_query_embedding
from aln_jobs.ml.features.user import UserFeatures


@dataclass(frozen=True)
class CampaignEmbeddings:
    """A campaign in the embedding space.

    Attributes:
        target_query: The mean embedding of the target items.
        seed_query: The mean embedding of the items that are typical of the seeds.
        seed_centroid: The seeds' mean pooled item embedding, centered on the reference users.
        whitened_seed_centroid: `seed_centroid` times the whitening matrix.
        seed_cohesion: The squared norm of `seed_centroid`, less its expectation for independent users.
    """

    target_query: np.ndarray
    seed_query: np.ndarray
    seed_centroid: np.ndarray
    whitened_seed_centroid: np.ndarray
    seed_cohesion: float


class GraphEmbeddingSource:
    """Provides the GCN's conversion logit and the user's similarity to the seed centroid."""

    features = (
        Feature("target_affinity", FeatureScope.CROSS, linear_weight=0.5),
        Feature("seed_item_affinity", FeatureScope.CROSS),
        Feature("seed_similarity", FeatureScope.CROSS, is_standardized=True, is_monotone=True, linear_weight=0.2),
        Feature(
            "whitened_seed_similarity", FeatureScope.CROSS, is_standardized=True, is_monotone=True, linear_weight=0.12
        ),
        Feature("seed_cohesion", FeatureScope.CAMPAIGN),
        Feature("user_bias", FeatureScope.USER, linear_weight=1.0),
        Feature("conversion_logit", FeatureScope.CROSS, is_redundant=True),
    )
    user_properties = ("pooled_item_embedding",)
    uses_graph = True

    def fit_campaign(self, population: PopulationStatistics, seeds: SeedStatistics) -> CampaignEmbeddings:
        """Compute the campaign's query embeddings and seed centroid."""
        weights = seeds.normalized_weights
        centered = seeds.features.pooled_item_embedding - population.embedding_mean
        centroid = weights @ centered
        return CampaignEmbeddings(
            target_query=compute_query_embedding(population.nodes, seeds.target_item_weights),
            seed_query=compute_query_embedding(population.nodes, seeds.seed_item_weights),
            seed_centroid=centroid,
            whitened_seed_centroid=population.whitening_matrix @ centroid,
            seed_cohesion=float(centroid @ centroid - weights**2 @ (centered**2).sum(1)),
        )

    def compute_features(self, users: UserFeatures, states: Sequence[CampaignEmbeddings]) -> FeatureValues:
        """Compute the dot products of the user embeddings with each campaign's embeddings."""
        embeddings = users.users.embeddings
        pooled = users.pooled_item_embedding
        user_bias = users.users.bias.astype(np.float32)
        target_affinity = _compute_dots(embeddings, [state.target_query for state in states])
        return {
            "target_affinity": target_affinity,
            "seed_item_affinity": _compute_dots(embeddings, [state.seed_query for state in states]),
            "seed_similarity": _compute_dots(pooled, [state.seed_centroid for state in states]),
            "whitened_seed_similarity": _compute_dots(pooled, [state.whitened_seed_centroid for state in states]),
            "seed_cohesion": np.array([state.seed_cohesion for state in states], np.float32),
            "user_bias": user_bias,
            "conversion_logit": target_affinity + user_bias[:, None],
        }


def _compute_dots(user_embeddings: np.ndarray, campaign_embeddings: Sequence[np.ndarray]) -> np.ndarray:
    return (user_embeddings @ np.vstack(campaign_embeddings).T).astype(np.float32)
