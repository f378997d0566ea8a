"""The feature sources of the ranker. To add features, write a `FeatureSource` and list it in `FEATURE_SOURCES`."""

from typing import Any

from aln_jobs.ml.features.base import Feature, FeatureSource
from aln_jobs.ml.features.sources.activity import ActivitySource
from aln_jobs.ml.features.sources.campaign_context import CampaignContextSource
from aln_jobs.ml.features.sources.graph_embedding import GraphEmbeddingSource
from aln_jobs.ml.features.sources.history_overlap import HistoryOverlapSource

FEATURE_SOURCES: tuple[FeatureSource[Any], ...] = (
    GraphEmbeddingSource(),
    HistoryOverlapSource(),
    CampaignContextSource(),
    ActivitySource(),
)

# The name of each feature in ranker.json, in column order. Column sampling makes training depend on this order.
# A feature that is not listed is stored under its Python name, after these.
STORED_FEATURE_NAMES = {
    "target_affinity": "query",
    "seed_item_affinity": "seed_query",
    "seed_similarity": "likeness",
    "whitened_seed_similarity": "whitened_likeness",
    "item_overlap": "shared_items",
    "attribute_overlap": "shared_attributes",
    "term_overlap_recent": "shared_lately",
    "demographic_log_ratio": "demographics",
    "service_activity": "service",
    "service_conversions": "service_ever",
    "target_events": "interest",
    "target_events_recent": "interest_lately",
    "target_attribute_overlap": "kinship",
    "log_seed_count": "seeds",
    "has_target_items": "names_items",
    "seed_cohesion": "coherence",
    "seed_activity_ratio": "heaviness",
    "conversions_short": "conversions 0.125",
    "active_days_short": "days 0.125",
    "conversions_medium": "conversions 0.5",
    "active_days_medium": "days 0.5",
    "conversions_long": "conversions 2.0",
    "active_days_long": "days 2.0",
    "conversions_all_time": "conversions inf",
    "active_days_all_time": "days inf",
    "converted_item_count": "converted items",
    "decayed_item_count": "items",
    "non_conversion_events": "looks",
    "spend": "spend",
    "recency": "recency",
    "tenure": "tenure",
    "mean_item_popularity": "mainstream",
    "user_bias": "bias",
    "conversion_logit": "next",
}

_DECLARED_FEATURES = {feature.name: feature for source in FEATURE_SOURCES for feature in source.features}
FEATURES: dict[str, Feature] = {name: _DECLARED_FEATURES[name] for name in STORED_FEATURE_NAMES} | _DECLARED_FEATURES


def list_feature_names(*, use_graph_features: bool = True) -> tuple[str, ...]:
    """Return the feature names in column order."""
    graph_features = {feature for source in FEATURE_SOURCES if source.uses_graph for feature in source.features}
    return tuple(name for name, feature in FEATURES.items() if use_graph_features or feature not in graph_features)


def list_user_properties() -> set[str]:
    """Return the cached properties of `UserFeatures` that any source reads."""
    return {name for source in FEATURE_SOURCES for name in source.user_properties}
