"""MetaHeac (Zhu et al., KDD 2021): a classifier that is meta-learned over campaigns, then fine-tuned on each one.

Gates conditioned on the campaign and the user mix the representations of several experts, and the scores of several
critics. The meta-gradient is first-order. User features are as of one horizon before the conversions used as labels.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, embedding_bag

from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.evaluation.cases import EvaluationCase
from aln_jobs.ml.features.user import UserFeatures
from aln_train.training.loop import train_model
from aln_train.training.scheduler import PlateauScheduler

_TERM_COUNT = 3000
_DIM = 24
_HIDDEN_DIM = 48
_EXPERT_COUNT = 8
_CRITIC_COUNT = 5
_SPARSE_FIELD_COUNT = 3
_POSITIVES_PER_BATCH = 96
_NEGATIVES_PER_BATCH = 192
_LEARNING_RATE = 0.005
_INNER_LEARNING_RATE = 0.05
_TASKS_PER_STEP = 3
_STEPS_PER_EPOCH = 50
_FINE_TUNING_STEPS = 40
_MAX_TASK_COUNT = 800
_MIN_TASK_SEED_COUNT = 20
_MAX_TASK_SEED_SHARE = 0.2
_VALIDATION_TASK_SHARE = 0.125


@dataclass(frozen=True)
class UserFields:
    """The network's inputs: sparse fields (all events, non-conversion events, demographics) and dense activity."""

    sparse_fields: list[csr_array]
    activity: Tensor

    @classmethod
    def from_features(cls, features: UserFeatures, term_column_indices: np.ndarray) -> Self:
        """Restrict the sparse fields to the columns `term_column_indices`."""
        matrices = (features.terms, features.non_conversion_events @ features.nodes.attributes, features.demographics)
        return cls(
            [csr_array(matrix[:, term_column_indices]) for matrix in matrices],
            torch.from_numpy(features.activity).float(),
        )


@dataclass(frozen=True)
class CampaignTask:
    """One meta-learning task: the campaign's term weights, shape [1, terms], and the indices of its seeds."""

    term_weights: csr_array
    seed_indices: np.ndarray


class MetaHeac(nn.Module):
    """The network of hybrid experts and critics."""

    def __init__(self, term_count: int, activity: Tensor) -> None:
        super().__init__()
        self.activity_mean = activity.mean(0)
        self.activity_scale = activity.std(0) + 0.1
        self.terms = nn.Parameter(0.1 * torch.randn(term_count, _DIM))
        self.activity = nn.Linear(activity.shape[1], _DIM)
        input_dim = (2 * _SPARSE_FIELD_COUNT + 2) * _DIM
        self.experts = nn.Sequential(nn.Linear(input_dim, _EXPERT_COUNT * _HIDDEN_DIM), nn.ReLU())
        self.critics = nn.Sequential(
            nn.Linear(_HIDDEN_DIM, _HIDDEN_DIM), nn.ReLU(), nn.Linear(_HIDDEN_DIM, _CRITIC_COUNT)
        )
        self.gates = nn.Sequential(
            nn.Linear(2 * _DIM, _HIDDEN_DIM), nn.ReLU(), nn.Linear(_HIDDEN_DIM, _EXPERT_COUNT + _CRITIC_COUNT)
        )

    def forward(self, users: UserFields, user_indices: np.ndarray, term_weights: csr_array) -> Tensor:
        """Return the logit of each of `user_indices` for the campaign with `term_weights`."""
        activity = self.activity((users.activity[user_indices] - self.activity_mean) / self.activity_scale)
        fields = torch.stack([*(self._embed_terms(field[user_indices]) for field in users.sparse_fields), activity], 1)
        campaign = self._embed_terms(term_weights).expand(len(fields), -1)
        gate_logits = self.gates(torch.cat([campaign, fields.mean(1)], 1))
        expert_logits, critic_logits = gate_logits.split([_EXPERT_COUNT, _CRITIC_COUNT], 1)
        inputs = [fields.flatten(1), (fields[:, :_SPARSE_FIELD_COUNT] * campaign.unsqueeze(1)).flatten(1), campaign]
        expert_outputs = self.experts(torch.cat(inputs, 1)).view(-1, _EXPERT_COUNT, _HIDDEN_DIM)
        hidden = (expert_outputs * expert_logits.softmax(1).unsqueeze(2)).sum(1)
        return (self.critics(hidden) * critic_logits.softmax(1)).sum(1)

    def _embed_terms(self, rows: csr_array) -> Tensor:
        indices = torch.from_numpy(rows.indices).long()
        offsets = torch.from_numpy(rows.indptr[:-1]).long()
        weights = torch.from_numpy(rows.data).float()
        return embedding_bag(indices, self.terms, offsets, mode="sum", per_sample_weights=weights)


@dataclass(frozen=True)
class MetaLearner:
    """First-order MAML. `task_model` is overwritten with the parameters of `meta_model` for each task."""

    meta_model: MetaHeac
    task_model: MetaHeac
    users: UserFields
    warm_indices: np.ndarray

    def train_tasks(self, tasks: Sequence[CampaignTask], rng: np.random.Generator) -> None:
        """Train `meta_model`. The first tasks are the validation split."""
        validation_count = int(len(tasks) * _VALIDATION_TASK_SHARE)

        def generate_losses() -> Iterator[Tensor]:
            for _ in range(_STEPS_PER_EPOCH):
                indices = rng.integers(validation_count, len(tasks), _TASKS_PER_STEP)
                yield sum(self._compute_query_loss(tasks[index], rng) for index in indices) / _TASKS_PER_STEP

        def compute_score() -> Tensor:
            fixed_rng = np.random.default_rng(0)
            return -torch.stack([self._compute_query_loss(task, fixed_rng) for task in tasks[:validation_count]]).mean()

        scheduler = PlateauScheduler("MetaHeac", max_epochs=30, min_relative_improvement=0.002)
        train_model(self.meta_model, scheduler, _LEARNING_RATE, generate_losses, compute_score)

    def adapt_model(self, task: CampaignTask, step_count: int, rng: np.random.Generator) -> None:
        """Reset `task_model`, and fine-tune it on `task`."""
        self.task_model.load_state_dict(self.meta_model.state_dict())
        optimizer = torch.optim.SGD(self.task_model.parameters(), _INNER_LEARNING_RATE)
        for _ in range(step_count):
            optimizer.zero_grad()
            self._compute_task_loss(task, rng).backward()
            optimizer.step()

    def _compute_task_loss(self, task: CampaignTask, rng: np.random.Generator) -> Tensor:
        positives = rng.choice(task.seed_indices, _POSITIVES_PER_BATCH)
        negatives = rng.choice(self.warm_indices, _NEGATIVES_PER_BATCH)
        logits = self.task_model(self.users, np.r_[positives, negatives], task.term_weights)
        return binary_cross_entropy_with_logits(logits, (torch.arange(len(logits)) < len(positives)).float())

    def _compute_query_loss(self, task: CampaignTask, rng: np.random.Generator) -> Tensor:
        """Return the loss on half of the seeds after one step on the other half, with its gradient on `meta_model`."""
        support_indices, query_indices = np.array_split(rng.permutation(task.seed_indices), 2)
        with torch.enable_grad():
            self.adapt_model(CampaignTask(task.term_weights, support_indices), 1, rng)
            loss = self._compute_task_loss(CampaignTask(task.term_weights, query_indices), rng)
            gradients = torch.autograd.grad(loss, list(self.task_model.parameters()))
        pairs = zip(self.meta_model.parameters(), gradients, strict=True)
        surrogate = sum((parameter * gradient).sum() for parameter, gradient in pairs)
        return loss.detach() + surrogate - surrogate.detach()


def score_with_metaheac(embeddings: EmbeddingSet, cases: Sequence[EvaluationCase]) -> np.ndarray:
    """Meta-train on item attributes as tasks, fine-tune on each case, and return scores of shape [users, cases]."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    nodes = embeddings.nodes
    current = UserFeatures(embeddings.users, nodes)
    rewound = UserFeatures(embeddings.users.rewind_history(nodes.horizon_days), nodes)
    term_column_indices = np.argsort(-(current.item_attributes + current.demographics).sum(axis=0))[:_TERM_COUNT]
    rewound_fields = UserFields.from_features(rewound, term_column_indices)
    current_fields = UserFields.from_features(current, term_column_indices)
    warm_indices = np.flatnonzero(rewound.users.is_warm)

    def create_task(items: np.ndarray, seed_indices: np.ndarray) -> CampaignTask:
        counts = nodes.decayed_conversion_count[items]
        return CampaignTask(
            csr_array(((counts @ nodes.attributes[items])[term_column_indices] / counts.sum())[None]), seed_indices
        )

    past_customers = (rewound.conversions @ nodes.attributes).sign()[warm_indices]
    new_customers = csc_array((current.conversions @ nodes.attributes).sign()[warm_indices] > past_customers)
    seed_counts = np.diff(new_customers.indptr)
    is_usable = (seed_counts >= _MIN_TASK_SEED_COUNT) & (seed_counts <= _MAX_TASK_SEED_SHARE * len(warm_indices))
    item_attributes = nodes.attributes.tocsc()
    tasks = [
        create_task(item_attributes[:, [node]].indices, warm_indices[new_customers[:, [node]].indices])
        for node in rng.permutation(np.flatnonzero(is_usable))[:_MAX_TASK_COUNT]
    ]
    model = MetaHeac(len(term_column_indices), rewound_fields.activity[warm_indices])
    learner = MetaLearner(model, deepcopy(model), rewound_fields, warm_indices)
    learner.train_tasks(tasks, rng)

    scores = []
    for case in cases:
        is_new_customer = rewound.conversions[case.seed_indices][:, case.target_items].sum(axis=1) == 0
        task = create_task(case.target_items, np.intersect1d(case.seed_indices[is_new_customer], warm_indices))
        learner.adapt_model(task, _FINE_TUNING_STEPS if len(task.seed_indices) else 0, rng)
        with torch.no_grad():
            scores.append(learner.task_model(current_fields, np.arange(len(embeddings.users)), task.term_weights))
    return np.column_stack(scores)
