import pytest
import torch

from aln_train.models.pkge.trainer import TransE, run_eager_step
from aln_train.models.pkge.transe import Objective
from aln_train.nn.rowwise_adagrad import RowwiseAdagradTable

CHUNK_COUNT = 6


@pytest.mark.parametrize("loss", ["margin", "softmax"])
@pytest.mark.parametrize(
    ("dim", "chunk_size", "negative_count", "direction_count"),
    [(64, 32, 0, 1), (100, 50, 0, 1), (50, 32, 7, 1), (200, 32, 80, 2)],
)
def test_fused_step_matches_eager_step(loss, dim, chunk_size, negative_count, direction_count):
    pytest.importorskip("triton")
    from aln_train.models.pkge.kernel import run_fused_step

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    entity_count = 2 * CHUNK_COUNT * (chunk_size + negative_count)
    relation_count = CHUNK_COUNT * direction_count
    entity_indices = torch.randperm(entity_count).to(device)
    relation_indices = torch.randperm(relation_count).view(direction_count, CHUNK_COUNT, 1).to(device)
    initial_embeddings = [torch.randn(count, dim).to(device) * 0.2 for count in (entity_count, relation_count)]
    results = []
    for run_step in (run_eager_step, run_fused_step):
        tables = [
            RowwiseAdagradTable(embeddings.clone(), torch.full((len(embeddings),), 0.01).to(device))
            for embeddings in initial_embeddings
        ]
        model = TransE(*tables, Objective("l2", loss, margin=2.0))
        step_loss = run_step(model, entity_indices, relation_indices, chunk_size, 0.3)
        updates = [table.embeddings - initial for table, initial in zip(tables, initial_embeddings, strict=True)]
        results.append([step_loss, *updates, *(table.accumulator for table in tables)])
    for expected, actual in zip(*results, strict=True):
        assert (expected - actual).norm() < 0.01 * expected.norm()
