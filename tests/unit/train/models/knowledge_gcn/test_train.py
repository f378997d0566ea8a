import torch

from aln_train.models.knowledge_gcn import train
from aln_train.training.checkpoints import load_weights
from aln_train.training.scheduler import PlateauScheduler


def test_saves_embeddings_and_layers_of_same_epoch(snapshot_factory, run_trainer, tmp_path, monkeypatch):
    """If the first epoch is the best, then further epochs must not change any saved tensor."""
    record_epoch = PlateauScheduler.record_epoch
    monkeypatch.setattr(
        PlateauScheduler, "record_epoch", lambda self, loss, score: record_epoch(self, loss, -len(self.curve))
    )
    snapshot = snapshot_factory.write_snapshot()
    tensors = []
    for epoch_count in (1, 3):
        monkeypatch.setattr(train, "_MAX_EPOCHS", epoch_count)
        run_trainer("fit", snapshot, tmp_path / str(epoch_count), "--scorer=similarity", "--device=cpu")
        tensors.append(load_weights(tmp_path / str(epoch_count) / "published.safetensors")[0])
    torch.testing.assert_close(*tensors)  # not exact: the order of the sampled neighbors changes the rounding
