import pytest
import torch

from aln_train.data.triples import Triples
from aln_train.models.pkge.sampling import RelationSampler
from aln_train.models.pkge.trainer import TransE, TransETrainer
from aln_train.models.pkge.transe import Objective
from aln_train.training.device import create_generator


@pytest.mark.gpu
@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_epoch_does_not_synchronize_with_gpu(norm, pairs_by_relation):
    device = torch.device("cuda")
    model = TransE.initialize_randomly(1055, 2, 64, Objective(norm, "margin", 1.0), create_generator(device, 0))
    triples = Triples.from_pairs(pairs_by_relation, 1055, device, is_typed=True)
    trainer = TransETrainer(model, RelationSampler(triples, 32, "uniform"), random_seed=0)
    first_loss = trainer.train_epoch(0, 0.1)
    torch.cuda.set_sync_debug_mode("error")
    try:
        later_losses = [trainer.train_epoch(epoch, 0.1) for epoch in range(1, 6)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert later_losses[-1] < first_loss
