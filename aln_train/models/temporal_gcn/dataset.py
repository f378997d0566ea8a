"""The temporal GCN's training data: past cutoffs, the users sampled at each, and the loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Self

import numpy as np
import torch
from torch import Tensor

from aln_train.data.edges import UserEdges
from aln_train.data.graph import Graph
from aln_train.data.jagged import JaggedArray
from aln_train.models.node_features import NodeFeatures
from aln_train.models.temporal_gcn.histories import FirstConversions, build_histories, find_first_conversions
from aln_train.models.temporal_gcn.model import HistoryBatch, TemporalGCN

_MAX_CUTOFF_COUNT = 6
_USERS_PER_BATCH = 1024
_TARGETS_PER_BATCH = 512
_MIN_SAMPLING_NOISE = 1e-9
_MASKED_LOGIT = -1e4


@dataclass(frozen=True)
class Cutoff:
    """The users who had events before one past date."""

    days_ago: int
    converters: np.ndarray  # those with a first conversion within the horizon after it
    non_converters: np.ndarray


@dataclass(frozen=True)
class TrainingBatch:
    """A sample of the users at one cutoff."""

    days_ago: int
    users: Tensor
    log_weights: Tensor  # the log of each user's inverse sampling probability
    sampling_noise: Tensor  # Exp(1) per target, for weighted sampling without replacement
    edge_count: int
    label_count: int


@dataclass(frozen=True)
class TemporalDataset:
    """The histories and the first conversions of a sample of users."""

    users: UserEdges
    horizon_days: int
    node_embeddings: Tensor
    target_embeddings: Tensor  # of the targets that any user converted on
    first_conversions: FirstConversions
    histories: JaggedArray
    labels: JaggedArray  # columns: target (a row of `target_embeddings`), age
    # Host copies of the segment lengths, so that sampling a batch does not synchronize with the device.
    history_lengths: np.ndarray
    label_lengths: np.ndarray

    @classmethod
    def from_users(cls, graph: Graph, users: UserEdges, nodes: NodeFeatures, relations: list[str]) -> Self:
        """Build the dataset on the device of `nodes`, for a model with these `relations`."""
        device = nodes.embeddings.device
        histories = build_histories(graph, users, relations, graph.manifest.conversions, device)
        conversions = find_first_conversions(graph, users, nodes)
        target_nodes, targets = np.unique(conversions.targets, return_inverse=True)
        labels = JaggedArray.from_segment_ids(
            conversions.users, len(users.user_ids), device, target=targets, age=conversions.ages
        )
        return cls(
            users=users,
            horizon_days=graph.horizon_days,
            node_embeddings=nodes.embeddings,
            target_embeddings=nodes.compute_target_embeddings()[torch.from_numpy(target_nodes).to(device)],
            first_conversions=conversions,
            histories=histories,
            labels=labels,
            history_lengths=histories.lengths.cpu().numpy(),
            label_lengths=labels.lengths.cpu().numpy(),
        )

    @property
    def device(self) -> torch.device:
        """The device of the tensors."""
        return self.node_embeddings.device

    def select_cutoffs(self, user_mask: np.ndarray) -> list[Cutoff]:
        """Return cutoffs half a horizon apart that have half a horizon of earlier history, and a masked converter."""
        max_ages = np.zeros(len(self.users.user_ids), np.int32)
        np.maximum.at(max_ages, self.users.heads, self.users.ages)
        history_days = int(max_ages.max())
        day_offsets = sorted({round(self.horizon_days * (1 + index / 2)) for index in range(_MAX_CUTOFF_COUNT)})
        day_offsets = [days_ago for days_ago in day_offsets if days_ago <= history_days - self.horizon_days / 2]
        conversions = self.first_conversions
        cutoffs = []
        for days_ago in day_offsets or [history_days // 2]:
            is_converter = np.zeros(len(max_ages), bool)
            is_converter[conversions.users[self._is_in_label_window(conversions.ages, days_ago)]] = True
            # A user who first appears after the cutoff is in the data only because they acted, which is a leak.
            is_eligible = user_mask & (max_ages > days_ago)
            converters = np.flatnonzero(is_eligible & is_converter)
            if len(converters):
                cutoffs.append(Cutoff(days_ago, converters, np.flatnonzero(is_eligible & ~is_converter)))
        return cutoffs

    def iterate_batches(self, cutoffs: list[Cutoff], rng: np.random.Generator) -> Iterator[TrainingBatch]:
        """Yield batches indefinitely. Half of a batch are converters; importance weights keep the bias calibrated."""
        for cutoff in cycle(cutoffs):
            strata = [stratum for stratum in (cutoff.converters, cutoff.non_converters) if len(stratum)]
            samples = [
                rng.choice(stratum, min(len(stratum), _USERS_PER_BATCH // 2), replace=False) for stratum in strata
            ]
            users = np.concatenate(samples)
            weights = np.concatenate(
                [
                    np.full(len(sample), len(stratum) / len(sample))
                    for sample, stratum in zip(samples, strata, strict=True)
                ]
            )
            sampling_noise = rng.standard_exponential(len(self.target_embeddings), np.float32) + _MIN_SAMPLING_NOISE
            yield TrainingBatch(
                days_ago=cutoff.days_ago,
                users=self._copy_to_device(users),
                log_weights=self._copy_to_device(np.log(weights, dtype=np.float32)),
                sampling_noise=self._copy_to_device(sampling_noise),
                edge_count=int(self.history_lengths[users].sum()),
                label_count=int(self.label_lengths[users].sum()),
            )

    def gather_histories(self, batch: TrainingBatch) -> HistoryBatch:
        """Return the model's input for the batch's users."""
        return HistoryBatch(*self.histories.gather_segments(batch.users, batch.edge_count), len(batch.users))

    def compute_loss(self, model: TemporalGCN, batch: TrainingBatch) -> Tensor:
        """Return the cross-entropy of a softmax, per target, over the users who have not converted on it yet.

        Targets are sampled, and weighted, by the square root of their label counts. Ranking users and not items makes
        the scores of different users comparable.
        """
        segment_ids, labels = self.labels.gather_segments(batch.users, batch.label_count)
        is_positive = self._is_in_label_window(labels["age"], batch.days_ago).float()
        positive_counts = torch.zeros_like(batch.sampling_noise).index_add_(0, labels["target"], is_positive)
        target_count = min(_TARGETS_PER_BATCH, len(positive_counts))
        targets = (positive_counts.sqrt() / batch.sampling_noise).topk(target_count).indices
        # The targets that were not sampled map to an extra row, which is then dropped.
        target_rows = torch.full_like(positive_counts, target_count, dtype=torch.int64)
        target_rows[targets] = torch.arange(target_count, device=self.device)
        ages = labels["age"].new_zeros(target_count + 1, len(batch.users))
        ages = ages.index_put_((target_rows[labels["target"]], segment_ids), labels["age"])[:-1]

        embeddings, biases = model(self.node_embeddings, self.gather_histories(batch), batch.days_ago)
        logits = torch.addmm(biases + batch.log_weights, self.target_embeddings[targets], embeddings.T)
        log_probabilities = logits.masked_fill(ages > batch.days_ago, _MASKED_LOGIT).log_softmax(1)
        negative_log_likelihood = -(log_probabilities * self._is_in_label_window(ages, batch.days_ago)).sum(1)
        weights = positive_counts[targets].sqrt()
        return (negative_log_likelihood / weights.clamp(min=1)).sum() / weights.sum()

    def _copy_to_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def _is_in_label_window[Ages: (np.ndarray, Tensor)](self, ages: Ages, days_ago: int) -> Ages:
        return (ages <= days_ago) & (ages > max(0, days_ago - self.horizon_days))
