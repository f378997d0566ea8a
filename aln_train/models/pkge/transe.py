"""TransE's loss and its analytic gradients, with negatives shared within a chunk.

    f(h, r, t) = ‖e_h + e_r − e_t‖

A batch is C chunks of K triples. A triple is corrupted on both sides, with either

    chunk     the heads and tails of the chunk's other triples. One K × K distance matrix then serves both sides.
              An entity is a negative as often as it is a positive, so the embeddings learn preference, not popularity.
    uniform   N uniformly drawn entities per side. The embeddings also learn popularity, as link prediction needs.

With uniform negatives a chunk may mix relations, and a relation may be *reciprocal*: its translation from tail to head
is learned separately, not tied to −e_r.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from aln_schemas.artifacts.training import Loss, Norm, TrainingConfig

DISTANCE_EPSILON = 1e-6  # under the square root, so that a distance of zero has a gradient
# Many chunks of a batch move the same relation in the same direction, so it oscillates at a higher learning rate.
MAX_RELATION_LEARNING_RATE = 0.1
_MIN_PROBABILITY = 1e-30


@dataclass(frozen=True)
class Objective:
    """The loss function, summed over the triples and over both sides.

    margin:   the mean over the negatives of max(0, γ + f(positive) − f(negative)).
    softmax:  the negative log of the positive's softmax probability under the logits −f.
    """

    norm: Norm
    loss: Loss
    margin: float

    @classmethod
    def from_config(cls, config: TrainingConfig) -> Self:
        """Return the configured objective."""
        return cls(config.norm, config.loss, config.margin)

    @property
    def norm_order(self) -> int:
        """1 or 2."""
        return int(self.norm[1])


class Gradients(NamedTuple):
    """The gradients of one batch, each shaped as its input, and the loss."""

    entities: Tensor
    relations: Tensor
    loss: Tensor


def compute_gradients(entities: Tensor, relations: Tensor, chunk_size: int, objective: Objective) -> Gradients:
    """Compute one batch's loss and gradients.

    Args:
        entities: [n, d]: the heads and the tails (C·K each), then any negative tails and negative heads (C·N each).
            It is overwritten with its gradient: the step is memory-bound, and this keeps it in the cache.
        relations: [directions, C, 1 or K, d]. There are 2 directions if the relations are reciprocal, and otherwise 1.
            The third dimension is K if a chunk mixes relations.
        chunk_size: K.
        objective: The loss function.
    """
    direction_count, chunk_count, _, dim = relations.shape
    positives, negatives = entities.tensor_split([2 * chunk_count * chunk_size])
    positives = positives.view(2, chunk_count, chunk_size, dim)
    if not len(negatives):
        queries = positives[0].add_(relations[0])
        loss = _backpropagate_distances(
            queries, positives[1], objective, lambda distances: _compute_in_chunk_gradients(distances, objective)
        )
        return Gradients(entities, queries.sum(1).view_as(relations), loss)

    # h + r should be near the tail and t − r near the head, so both sides form one batch of queries.
    # With tied relations both sides have the same residual, which is then computed once.
    is_tied = direction_count == 1
    residuals = (positives[:1] - positives[1:] if is_tied else positives - positives.flip(0)).add_(relations)
    positives[0] += relations[0]
    positives[1].add_(relations[-1], alpha=-1 if is_tied else 1)
    if objective.norm_order == 2:
        positive_distance = (_compute_squared_norms(residuals) + DISTANCE_EPSILON).sqrt_()
    else:
        positive_distance = residuals.abs().sum(3)
    positive_gradient = positive_distance.new_empty(2, chunk_count, chunk_size)

    def compute_distance_gradients(distances: Tensor) -> tuple[Tensor, Tensor]:
        negative_distance = distances.view(2, chunk_count, chunk_size, -1)
        negative_gradient, loss = _compute_uniform_gradients(positive_distance, negative_distance, objective)
        torch.sum(negative_gradient, 3, out=positive_gradient)
        return negative_gradient.view_as(distances), loss

    loss = _backpropagate_distances(
        positives.flatten(0, 1), negatives.view(2 * chunk_count, -1, dim), objective, compute_distance_gradients
    )
    summed_gradient = positive_gradient.sum_to_size(positive_distance.shape)
    if objective.norm_order == 2:
        residual_gradients = residuals.mul_((summed_gradient / positive_distance).unsqueeze(3))
    else:
        residual_gradients = residuals.sign_().mul_(summed_gradient.unsqueeze(3))
    positives[:direction_count] += residual_gradients
    relation_gradient = (positives[:1] - positives[1:] if is_tied else positives.clone()).sum_to_size(relations.shape)
    for direction, residual_gradient in enumerate(residual_gradients):
        positives[1 - direction] -= residual_gradient
    return Gradients(entities, relation_gradient, loss)


def _backpropagate_distances(
    queries: Tensor,
    candidates: Tensor,
    objective: Objective,
    compute_distance_gradients: Callable[[Tensor], tuple[Tensor, Tensor]],
) -> Tensor:
    """Overwrite `queries` [B, K, d] and `candidates` [B, N, d] with their gradients, and return the loss.

    `compute_distance_gradients` maps their distances [B, K, N] to −∂loss/∂distance and the loss.
    """
    if objective.norm_order == 1:
        differences = candidates.unsqueeze(1) - queries.unsqueeze(2)
        negative_gradient, loss = compute_distance_gradients(differences.abs().sum(3))
        differences.sign_().mul_(negative_gradient.unsqueeze(3))
        torch.sum(differences, 2, out=queries)
        torch.sum(differences, 1, out=candidates).neg_()
        return loss
    # ‖q − n‖² = ‖q‖² + ‖n‖² − 2 q·n, so matrix products suffice and no [K, N, d] tensor is built.
    query_norms = _compute_squared_norms(queries) + DISTANCE_EPSILON
    squared_norms = query_norms.unsqueeze(2) + _compute_squared_norms(candidates).unsqueeze(1)
    distances = squared_norms.baddbmm_(queries, candidates.mT, alpha=-2).clamp_(min=DISTANCE_EPSILON).sqrt_()
    negative_gradient, loss = compute_distance_gradients(distances)
    weights = negative_gradient.div_(distances)
    weighted_candidates = torch.bmm(weights, candidates)
    candidates.mul_(weights.sum(1).unsqueeze(2)).baddbmm_(weights.mT, queries, beta=-1)
    torch.addcmul(weighted_candidates, queries, weights.sum(2, keepdim=True), value=-1, out=queries)
    return loss


def _compute_in_chunk_gradients(distances: Tensor, objective: Objective) -> tuple[Tensor, Tensor]:
    """Return −∂loss/∂distances and the loss, where distances[c, i, j] = f(head i, r, tail j).

    The diagonal holds the positives. A row corrupts the tail, and a column corrupts the head.
    """
    positive_distance = distances.diagonal(dim1=1, dim2=2)
    negative_count = distances.shape[1] - 1
    if objective.loss == "softmax":
        logits = distances.neg()
        tail_probabilities = logits.softmax(2)
        head_probabilities = logits.softmax(1)
        likelihoods = tail_probabilities.diagonal(dim1=1, dim2=2) * head_probabilities.diagonal(dim1=1, dim2=2)
        loss = -likelihoods.add_(_MIN_PROBABILITY).log_().sum()
        negative_gradient = tail_probabilities.add_(head_probabilities)
        negative_gradient.diagonal(dim1=1, dim2=2).sub_(2)
        return negative_gradient, loss
    thresholds = positive_distance + objective.margin
    tail_violations = (thresholds.unsqueeze(2) - distances).relu_()
    head_violations = (thresholds.unsqueeze(1) - distances).relu_()
    # The diagonal counts as its own negative, once per side, so that contribution is subtracted.
    diagonal_loss = 2 * objective.margin * positive_distance.numel()
    loss = (tail_violations.sum() + head_violations.sum() - diagonal_loss) / negative_count
    positive_gradient = tail_violations.sign_().sum(2) + head_violations.sign_().sum(1)
    negative_gradient = tail_violations.add_(head_violations)
    negative_gradient.diagonal(dim1=1, dim2=2).sub_(positive_gradient)
    return negative_gradient.mul_(1 / negative_count), loss


def _compute_uniform_gradients(
    positive_distance: Tensor, negative_distance: Tensor, objective: Objective
) -> tuple[Tensor, Tensor]:
    """Return −∂loss/∂negative_distance [2, C, K, N] and the loss. `positive_distance` is [1 or 2, C, K].

    The gradient's sum over a triple's negatives is ∂loss/∂positive_distance.
    """
    negative_count = negative_distance.shape[3]
    if objective.loss == "margin":
        violations = ((positive_distance + objective.margin).unsqueeze(3) - negative_distance).relu_()
        loss = violations.sum() / negative_count
        return violations.sign_().mul_(1 / negative_count), loss
    min_distance = torch.minimum(negative_distance.amin(3), positive_distance)
    exponentials = (min_distance.unsqueeze(3) - negative_distance).exp_()
    normalizer = exponentials.sum(3).add_((min_distance - positive_distance).exp_())
    return exponentials.div_(normalizer.unsqueeze(3)), (normalizer.log() + positive_distance - min_distance).sum()


def _compute_squared_norms(embeddings: Tensor) -> Tensor:
    return torch.linalg.vector_norm(embeddings, dim=-1).square_()
