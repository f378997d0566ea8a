"""One Triton kernel for a whole L2 training step on the GPU: gather, gradients and Adagrad, in on-chip memory.

It computes the same update as `transe.compute_gradients` and `RowwiseAdagradTable.apply_gradients`. Each program
processes one chunk and adds its updates atomically, so a launch of any size acts as a stream of small batches.

As in `transe`, K is the chunk size and N is the number of uniform negatives per side.
"""

# Triton interprets annotations as its own types, so only the compile-time constants have them.
# mypy: allow-untyped-defs

from typing import TYPE_CHECKING

import torch
import triton
import triton.language as tl
from torch import Tensor

from aln_train.models.pkge import transe
from aln_train.nn import rowwise_adagrad

if TYPE_CHECKING:
    from aln_train.models.pkge.trainer import TransE

_DISTANCE_EPSILON = tl.constexpr(transe.DISTANCE_EPSILON)
_ADAGRAD_EPSILON = tl.constexpr(rowwise_adagrad.EPSILON)
_NEGATIVE_BLOCK_SIZE = tl.constexpr(32)
_PADDING_DISTANCE = tl.constexpr(1e9)
_MIN_TILE_LENGTH = 16  # required by tl.dot
_MIN_WARP_COUNT = 4
_VALUES_PER_WARP = 1024


def run_fused_step(
    model: "TransE", entity_indices: Tensor, relation_indices: Tensor, chunk_size: int, learning_rate: float
) -> Tensor:
    """Train on one batch, as `run_eager_step` does. `relation_indices` must be [1 or 2, C, 1]."""
    chunk_count = relation_indices.shape[1]
    dim = model.entities.embeddings.shape[1]
    tile_height = max(_MIN_TILE_LENGTH, triton.next_power_of_2(chunk_size))
    tile_width = max(_MIN_TILE_LENGTH, triton.next_power_of_2(dim))
    losses = torch.empty(chunk_count, device=entity_indices.device)
    _train_chunks[(chunk_count,)](
        *(model.entities.embeddings, model.entities.accumulator),
        *(model.relations.embeddings, model.relations.accumulator),
        *(entity_indices, relation_indices.contiguous(), losses, chunk_count),
        *(learning_rate, min(learning_rate, transe.MAX_RELATION_LEARNING_RATE), model.objective.margin),
        DIM=dim,
        WIDTH=tile_width,
        K=chunk_size,
        HEIGHT=tile_height,
        N=len(entity_indices) // (2 * chunk_count) - chunk_size,
        RECIPROCAL=len(relation_indices) == 2,
        SOFTMAX=model.objective.loss == "softmax",
        num_warps=max(_MIN_WARP_COUNT, tile_height * tile_width // _VALUES_PER_WARP),
        num_stages=1,
    )
    return losses.sum()


@triton.jit
def _train_chunks(
    embeddings, accumulator, relation_embeddings, relation_accumulator,
    entity_indices, relation_indices, losses, chunk_count,
    learning_rate, relation_learning_rate, margin,
    DIM: tl.constexpr, WIDTH: tl.constexpr, K: tl.constexpr, HEIGHT: tl.constexpr, N: tl.constexpr,
    RECIPROCAL: tl.constexpr, SOFTMAX: tl.constexpr,
):  # fmt: skip
    """Train on one chunk. Tiles are HEIGHT × WIDTH, both powers of two, and a padding slot has the index −1."""
    chunk = tl.program_id(0)
    slots = tl.arange(0, HEIGHT)
    head_indices = tl.load(entity_indices + chunk * K + slots, mask=slots < K, other=-1)
    tail_indices = tl.load(entity_indices + (chunk_count + chunk) * K + slots, mask=slots < K, other=-1)
    relation_index = tl.load(relation_indices + chunk + tl.arange(0, 1))
    relation = _gather_rows(relation_embeddings, relation_index, DIM, WIDTH)
    queries = _gather_rows(embeddings, head_indices, DIM, WIDTH) + relation
    tails = _gather_rows(embeddings, tail_indices, DIM, WIDTH)
    if N == 0:
        head_gradient, tail_gradient, loss = _compute_in_chunk_gradients(queries, tails, slots, margin, K, SOFTMAX)
        relation_gradient = tl.sum(head_gradient, 0)
    else:
        inverse = -relation
        negative_indices = entity_indices + 2 * chunk_count * K + chunk * N
        if RECIPROCAL:
            inverse_index = tl.load(relation_indices + chunk_count + chunk + tl.arange(0, 1))
            inverse = _gather_rows(relation_embeddings, inverse_index, DIM, WIDTH)
        head_gradient, residual_gradient, tail_loss = _train_side(
            embeddings, accumulator, negative_indices, queries, tails, learning_rate, margin, DIM, WIDTH, N, SOFTMAX
        )
        tail_gradient, inverse_residual_gradient, head_loss = _train_side(
            embeddings, accumulator, negative_indices + chunk_count * N, tails + inverse, queries - relation,
            learning_rate, margin, DIM, WIDTH, N, SOFTMAX,
        )  # fmt: skip
        relation_gradient = tl.sum(head_gradient, 0)
        inverse_gradient = tl.sum(tail_gradient, 0)
        loss = tail_loss + head_loss
        if RECIPROCAL:
            _update_rows(
                relation_embeddings, relation_accumulator, inverse_index, inverse_gradient[None, :],
                relation_learning_rate, DIM, WIDTH,
            )  # fmt: skip
        else:
            relation_gradient -= inverse_gradient
        head_gradient -= inverse_residual_gradient
        tail_gradient -= residual_gradient
    _update_rows(
        relation_embeddings, relation_accumulator, relation_index, relation_gradient[None, :],
        relation_learning_rate, DIM, WIDTH,
    )  # fmt: skip
    _update_rows(embeddings, accumulator, head_indices, head_gradient, learning_rate, DIM, WIDTH)
    _update_rows(embeddings, accumulator, tail_indices, tail_gradient, learning_rate, DIM, WIDTH)
    tl.store(losses + chunk, tl.sum(loss))


@triton.jit
def _compute_in_chunk_gradients(queries, tails, slots, margin, K: tl.constexpr, SOFTMAX: tl.constexpr):
    """Return the head gradients, the tail gradients and the losses, with the chunk's other triples as negatives."""
    is_valid = (slots < K)[:, None] & (slots < K)[None, :]
    is_positive = is_valid & (slots[:, None] == slots[None, :])
    distances = tl.where(is_valid, _compute_distances(queries, tails), _PADDING_DISTANCE)
    positive_distance = tl.sum(tl.where(is_positive, distances, 0.0), 1)
    if SOFTMAX:
        min_tail_distance = tl.min(distances, 1)
        min_head_distance = tl.min(distances, 0)
        tail_terms = tl.exp(min_tail_distance[:, None] - distances)
        head_terms = tl.exp(min_head_distance[None, :] - distances)
        tail_normalizer = tl.sum(tail_terms, 1)
        head_normalizer = tl.sum(head_terms, 0)
        loss = tl.log(tail_normalizer * head_normalizer) + 2 * positive_distance - min_tail_distance - min_head_distance
        probabilities = tail_terms / tail_normalizer[:, None] + head_terms / head_normalizer[None, :]
        negative_gradient = probabilities - tl.where(is_positive, 2.0, 0.0)
    else:
        tail_violations = tl.where(is_positive, 0.0, tl.maximum(margin + positive_distance[:, None] - distances, 0.0))
        head_violations = tl.where(is_positive, 0.0, tl.maximum(margin + positive_distance[None, :] - distances, 0.0))
        loss = (tl.sum(tail_violations, 1) + tl.sum(head_violations, 0)) / (K - 1)
        tail_terms = (tail_violations > 0).to(tl.float32)
        head_terms = (head_violations > 0).to(tl.float32)
        positive_gradient = tl.sum(tail_terms, 1) + tl.sum(head_terms, 0)
        negative_gradient = (tail_terms + head_terms - tl.where(is_positive, positive_gradient[:, None], 0.0)) / (K - 1)
    weights = tl.where(is_valid, negative_gradient / distances, 0.0)
    head_gradient, tail_gradient = _backpropagate_distances(queries, tails, weights)
    return head_gradient, tail_gradient, tl.where(slots < K, loss, 0.0)


@triton.jit
def _train_side(
    embeddings, accumulator, negative_indices, queries, answers, learning_rate, margin,
    DIM: tl.constexpr, WIDTH: tl.constexpr, N: tl.constexpr, SOFTMAX: tl.constexpr,
):  # fmt: skip
    """Update one side's negatives, and return the query gradients, the residual gradients and the losses."""
    residual = queries - answers
    positive_distance = tl.sqrt(tl.sum(residual * residual, 1) + _DISTANCE_EPSILON)
    positive_gradient = tl.zeros_like(positive_distance)
    loss = tl.zeros_like(positive_distance)
    min_distance = positive_distance
    normalizer = positive_gradient + 1
    if SOFTMAX:  # the normalizer needs a separate pass
        for start in range(0, N, _NEGATIVE_BLOCK_SIZE):
            _, _, negative_distance = _load_negatives(embeddings, negative_indices, start, queries, DIM, WIDTH, N)
            new_min_distance = tl.minimum(min_distance, tl.min(negative_distance, 1))
            rescaled_normalizer = normalizer * tl.exp(new_min_distance - min_distance)
            normalizer = rescaled_normalizer + tl.sum(tl.exp(new_min_distance[:, None] - negative_distance), 1)
            min_distance = new_min_distance
        loss = tl.log(normalizer) + positive_distance - min_distance
    query_gradient = tl.zeros_like(queries)
    for start in range(0, N, _NEGATIVE_BLOCK_SIZE):
        indices, negatives, negative_distance = _load_negatives(
            embeddings, negative_indices, start, queries, DIM, WIDTH, N
        )
        if SOFTMAX:  # capped, because another program may have updated a row between the passes
            negative_gradient = tl.minimum(tl.exp(min_distance[:, None] - negative_distance) / normalizer[:, None], 1.0)
        else:
            violations = tl.maximum(margin + positive_distance[:, None] - negative_distance, 0.0)
            loss += tl.sum(violations, 1) / N
            negative_gradient = (violations > 0).to(tl.float32) / N
        positive_gradient += tl.sum(negative_gradient, 1)
        block_query_gradient, candidate_gradient = _backpropagate_distances(
            queries, negatives, negative_gradient / negative_distance
        )
        query_gradient += block_query_gradient
        _update_rows(embeddings, accumulator, indices, candidate_gradient, learning_rate, DIM, WIDTH)
    residual_gradient = residual * (positive_gradient / positive_distance)[:, None]
    return query_gradient + residual_gradient, residual_gradient, loss


@triton.jit
def _load_negatives(
    embeddings, negative_indices, start, queries, DIM: tl.constexpr, WIDTH: tl.constexpr, N: tl.constexpr
):
    """Return one block of negatives: their indices, their embeddings, and their distances from `queries`."""
    slots = start + tl.arange(0, _NEGATIVE_BLOCK_SIZE)
    indices = tl.load(negative_indices + slots, mask=slots < N, other=-1)
    negatives = _gather_rows(embeddings, indices, DIM, WIDTH)
    distances = tl.where((indices >= 0)[None, :], _compute_distances(queries, negatives), _PADDING_DISTANCE)
    return indices, negatives, distances


@triton.jit
def _compute_distances(queries, candidates):
    query_norms = tl.sum(queries * queries, 1)[:, None]
    squared_norms = query_norms + tl.sum(candidates * candidates, 1)[None, :]
    squared_distances = squared_norms - 2 * tl.dot(queries, tl.trans(candidates))
    # TF32 products have a relative error of 1e-3, so a smaller distance is noise and must not be used as a divisor.
    return tl.sqrt(tl.maximum(squared_distances, 1e-3 * query_norms) + _DISTANCE_EPSILON)


@triton.jit
def _backpropagate_distances(queries, candidates, weights):
    """Return the gradients of `queries` and `candidates`. `weights` is −∂loss/∂distance, divided by the distance."""
    query_gradient = tl.dot(weights, candidates, -tl.sum(weights, 1)[:, None] * queries)
    return query_gradient, tl.dot(tl.trans(weights), queries, -tl.sum(weights, 0)[:, None] * candidates)


@triton.jit
def _gather_rows(embeddings, indices, DIM: tl.constexpr, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)[None, :]
    is_valid = (indices >= 0)[:, None] & (columns < DIM)
    # Bypasses the L1 cache, which does not see other programs' updates.
    return tl.load(embeddings + indices[:, None] * DIM + columns, mask=is_valid, other=0.0, cache_modifier=".cg")


@triton.jit
def _update_rows(embeddings, accumulator, indices, gradients, learning_rate, DIM: tl.constexpr, WIDTH: tl.constexpr):
    mean_square = tl.sum(gradients * gradients, 1) / DIM
    has_update = (indices >= 0) & (mean_square > 0)
    previous_sum = tl.atomic_add(accumulator + indices, mean_square, mask=has_update, sem="relaxed")
    accumulated_sum = tl.where(has_update, previous_sum, 0.0) + mean_square
    columns = tl.arange(0, WIDTH)[None, :]
    updates = gradients * (-learning_rate * tl.rsqrt(accumulated_sum + _ADAGRAD_EPSILON))[:, None]
    pointers = embeddings + indices[:, None] * DIM + columns
    tl.atomic_add(pointers, updates, mask=has_update[:, None] & (columns < DIM), sem="relaxed")
