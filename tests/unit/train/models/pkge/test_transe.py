import pytest
import torch

from aln_train.models.pkge.transe import Objective, compute_gradients


def compute_reference_loss(entities, relations, chunk_size, objective):
    _, chunk_count, _, dim = relations.shape
    translations, inverse_translations = torch.cat([relations, -relations])[:2, :, :, None]
    positives = entities[: 2 * chunk_count * chunk_size].view(2, chunk_count, chunk_size, 1, dim)
    negatives = entities[2 * chunk_count * chunk_size :]
    heads, tails = positives
    if len(negatives):
        negative_tails, negative_heads = negatives.view(2, chunk_count, 1, -1, dim)
    else:
        off_diagonal = torch.tensor([[j for j in range(chunk_size) if j != i] for i in range(chunk_size)])
        negative_heads, negative_tails = positives.squeeze(3)[:, :, off_diagonal]

    loss = 0
    for queries, answers, candidates in (
        (heads + translations, tails, negative_tails),
        (tails + inverse_translations, heads, negative_heads),
    ):
        positive_distance = (queries - answers).norm(objective.norm_order, dim=3)
        negative_distance = (queries - candidates).norm(objective.norm_order, dim=3)
        if objective.loss == "margin":
            loss += (objective.margin + positive_distance - negative_distance).relu().mean(2).sum()
        else:
            loss -= torch.cat([-positive_distance, -negative_distance], dim=2).log_softmax(2)[..., 0].sum()
    return loss


@pytest.mark.parametrize("norm", ["l1", "l2"])
@pytest.mark.parametrize("loss", ["margin", "softmax"])
@pytest.mark.parametrize(
    ("negative_count", "direction_count", "relations_per_chunk"),
    [(0, 1, 1), (7, 1, 1), (7, 2, 1), (7, 1, 5), (7, 2, 5)],
    ids=["chunk", "uniform", "reciprocal", "mixed", "mixed reciprocal"],
)
def test_gradients_match_autograd(norm, loss, negative_count, direction_count, relations_per_chunk, device):
    torch.manual_seed(0)
    chunk_count = 3
    chunk_size = 5
    objective = Objective(norm, loss, margin=0.5)
    tensor_options = {"dtype": torch.float64, "device": device, "requires_grad": True}
    entities = torch.randn(2 * chunk_count * (chunk_size + negative_count), 6, **tensor_options)
    relations = torch.randn(direction_count, chunk_count, relations_per_chunk, 6, **tensor_options)
    expected_loss = compute_reference_loss(entities, relations, chunk_size, objective)
    expected_loss.backward()

    gradients = compute_gradients(entities.detach().clone(), relations.detach(), chunk_size, objective)

    expected = (entities.grad, relations.grad, expected_loss.detach())
    torch.testing.assert_close(tuple(gradients), expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("loss", ["margin", "softmax"])
@pytest.mark.parametrize("row_count", [8, 16])
def test_gradients_are_finite_at_zero_distance(loss, row_count):
    gradients = compute_gradients(torch.ones(row_count, 4), torch.zeros(1, 2, 1, 4), 2, Objective("l2", loss, 1.0))
    assert all(tensor.isfinite().all() for tensor in gradients)
