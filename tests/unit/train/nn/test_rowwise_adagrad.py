import pytest
import torch

from aln_train.nn.rowwise_adagrad import RowwiseAdagradTable


def test_step_size_depends_on_row_accumulator():
    table = RowwiseAdagradTable(torch.zeros(3, 2), torch.tensor([0.0, 7.0, 0.0]))
    gradients = torch.tensor([[3.0, 3.0], [3.0, -3.0], [4.0, 4.0]])
    table.apply_gradients(torch.tensor([0, 1, 0]), gradients, learning_rate=1.0)
    assert table.accumulator.tolist() == pytest.approx([25, 16, 0])
    torch.testing.assert_close(table.embeddings, torch.tensor([[-1.4, -1.4], [-0.75, 0.75], [0, 0]]))
