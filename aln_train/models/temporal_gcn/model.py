"""The temporal GCN. The score of user u for target t is h_u · x_t + bias_u, where

    h_u = W(activity_u + Σ_c gate_c ⊙ m_c) + b

Each channel c aggregates knowledge queries: from conversions and from other actions, each with a short and a long
half-life, and from demographics. An MLP on the user's activity features gives activity_u, bias_u and the gate offsets.
The user's PKGE embedding is not an input, because it was trained on the labels; so new users get an embedding too.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from aln_schemas.artifacts.half_lives import ACTIVITY_HALF_LIVES, LONG_HALF_LIFE, SHORT_HALF_LIFE
from aln_schemas.artifacts.training import TrainingConfig
from aln_train.nn.knowledge_query_conv import KnowledgeQueryConv, TypedEdgeIndex

_MESSAGE_HALF_LIVES = (SHORT_HALF_LIFE, LONG_HALF_LIFE)
_RECENCY_HALF_LIFE = 1.0
_SHORT_RECENCY_EXPONENT = 6
_MAX_HALF_LIFE_COUNT = 30  # keeps the decay of very old edges above the denormal range, which is slow
_CHANNEL_COUNT = 2 * len(_MESSAGE_HALF_LIVES) + 1
_USER_AMOUNT_COUNT = 3  # the first columns of `amounts` are summed per user, and the last per user and relation
_RECENCY_FEATURE_COUNT = 3
_HIDDEN_DIM = 64
_OUTPUT_INIT_SCALE = 0.1
_MIN_FEATURE_SCALE = 0.1


class HistoryBatch(NamedTuple):
    """The edges of a batch of users. `histories.build_histories` describes the columns."""

    segment_ids: Tensor  # each edge's user
    columns: dict[str, Tensor]
    user_count: int


class TemporalGCN(nn.Module):
    """Embeds users from their histories."""

    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(self, config: TrainingConfig, relation_count: int, horizon_days: int) -> None:
        super().__init__()
        dim = config.dim
        self.horizon_days = horizon_days
        self.layer = KnowledgeQueryConv(dim, config.aggregator, config.knowledge_queries, config.relu)
        # Centering the node embeddings removes PKGE's translations, so the remainder of each is learned from zero.
        self.relations = nn.Parameter(torch.zeros(relation_count, dim))
        self.gates = nn.Parameter(torch.full((_CHANNEL_COUNT, dim), _CHANNEL_COUNT**-0.5))
        feature_count = len(ACTIVITY_HALF_LIVES) * (_USER_AMOUNT_COUNT + relation_count) + _RECENCY_FEATURE_COUNT
        output_layer = nn.Linear(_HIDDEN_DIM, dim + 1 + _CHANNEL_COUNT)
        output_layer.weight.data *= _OUTPUT_INIT_SCALE
        self.network = nn.Sequential(nn.Linear(feature_count, _HIDDEN_DIM), nn.GELU(), output_layer)
        self.register_buffer("feature_mean", torch.zeros(feature_count))
        self.register_buffer("feature_scale", torch.ones(feature_count))

    def forward(self, node_embeddings: Tensor, batch: HistoryBatch, days_ago: int = 0) -> tuple[Tensor, Tensor]:
        """Return the embeddings [users, d] and biases [users] at a cutoff `days_ago` days before the as-of date."""
        features = (self.compute_activity_features(batch, days_ago) - self.feature_mean) / self.feature_scale
        activity, bias, gate_offsets = self.network(features).split(
            [node_embeddings.shape[1], 1, _CHANNEL_COUNT], dim=1
        )
        messages = (
            self._compute_messages(node_embeddings, batch, days_ago) * self.gates * (1 + gate_offsets.unsqueeze(2))
        )
        return self.layer.transform_nodes(activity + messages.sum(1)), bias.squeeze(1)

    def fit_feature_scaling(self, batch: HistoryBatch, days_ago: int) -> None:
        """Set the mean and the scale of the activity features from a representative batch."""
        features = self.compute_activity_features(batch, days_ago)
        self.feature_mean = features.mean(0)
        self.feature_scale = features.std(0, correction=0) + _MIN_FEATURE_SCALE

    def disable_activity_features(self) -> None:
        """Make the output independent of the activity features, for a model that could not be trained."""
        self.network[-1].weight.data.zero_()  # type: ignore[operator]

    def compute_activity_features(self, batch: HistoryBatch, days_ago: int) -> Tensor:
        """Return the decayed counts of new items, active days, spend and each action, then recency and tenure.

        The counts and the recency decay to zero, so a user with no events resembles one who has long been inactive.
        """
        segment_ids, columns, user_count = batch
        relation_count = len(self.relations)
        half_life_count = len(ACTIVITY_HALF_LIVES)
        ages = (columns["age"] - days_ago) / self.horizon_days
        decays = torch.stack([_compute_decay_weights(ages, half_life) for half_life in ACTIVITY_HALF_LIVES], dim=1)
        amounts = columns["amounts"]

        user_amounts = (amounts[:, :_USER_AMOUNT_COUNT, None] * decays.unsqueeze(1)).flatten(1)
        user_totals = ages.new_zeros(user_count, _USER_AMOUNT_COUNT * half_life_count)
        user_totals.index_add_(0, segment_ids, user_amounts)
        relation_keys = segment_ids * relation_count + columns["type"]
        relation_totals = ages.new_zeros(user_count * relation_count, half_life_count)
        relation_totals.index_add_(0, relation_keys, decays * amounts[:, _USER_AMOUNT_COUNT:])
        log_counts = torch.cat([user_totals, relation_totals.view(user_count, -1)], dim=1).log1p()

        recency_weights = _compute_decay_weights(ages, _RECENCY_HALF_LIFE)
        recency = ages.new_zeros(user_count).scatter_reduce_(0, segment_ids, recency_weights, "amax")
        tenure = 1 - torch.exp2(-ages.new_zeros(user_count).scatter_reduce_(0, segment_ids, ages, "amax"))
        return torch.cat([log_counts, torch.stack([recency, recency**_SHORT_RECENCY_EXPONENT, tenure], dim=1)], dim=1)

    def _compute_messages(self, node_embeddings: Tensor, batch: HistoryBatch, days_ago: int) -> Tensor:
        """Return [users, channels, d]: a weighted sum over the edges, divided by √(1 + their total weight)."""
        segment_ids, columns, user_count = batch
        relation_count = len(self.relations)
        edges = TypedEdgeIndex(
            sources=columns["node"].long(),
            types=columns["type"].long() + relation_count,
            targets=segment_ids,
            source_count=len(node_embeddings),
            relation_count=relation_count,
            target_count=user_count,
        )
        ages = (columns["age"] - days_ago) / self.horizon_days
        decays = [_compute_decay_weights(ages, half_life) for half_life in _MESSAGE_HALF_LIVES]
        is_conversion = columns["is_conversion"]
        action_priors = [decay * mask for decay in decays for mask in (is_conversion, ~is_conversion)]
        demographic_prior = (columns["age"] == 0).float()
        messages = []
        for prior in (*action_priors, demographic_prior):
            message = self.layer.aggregate_neighbors(node_embeddings, None, self.relations, edges, prior)
            if self.layer.aggregator != "mean":  # users have no input embedding, so they attend from their mean message
                message = self.layer.aggregate_neighbors(node_embeddings, message, self.relations, edges, prior)
            total_weight = edges.sum_by_target(prior).unsqueeze(1)
            messages.append(message * (total_weight / (1 + total_weight).sqrt()))
        return torch.stack(messages, dim=1)


def _compute_decay_weights(ages: Tensor, half_life: float) -> Tensor:
    """Return the exponential decay of each age, and zero for an edge at or after the cutoff."""
    return torch.exp2(-(ages / half_life).clamp(0, _MAX_HALF_LIFE_COUNT)) * (ages > 0)
