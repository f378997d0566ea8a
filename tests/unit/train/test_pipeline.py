from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest

from aln_train.errors import FutureModelError, SnapshotMismatchError
from aln_train.training.checkpoints import load_weights

EMBEDDING_SETS = ("gcn", "similarity", "pkge")
ALL_SCORERS = [f"--scorer={name}" for name in EMBEDDING_SETS]
AS_OF = date(2026, 3, 1)


@pytest.mark.parametrize(
    "training",
    [
        {},
        {"aggregator": "attention1", "layers": 1, "loss": "margin", "negatives_from": "uniform"},
        {"aggregator": "attention2", "layers": 3, "norm": "l1"},
        {"knowledge_queries": False, "relu": True},
    ],
    ids=["default", "attention1", "attention2", "ablated"],
)
def test_fit_recovers_communities(training, snapshot_factory, run_trainer, read_embeddings, tmp_path, device):
    snapshot = snapshot_factory.write_snapshot(**training)
    run_trainer("fit", snapshot, tmp_path / "model", "--vectors", tmp_path / "out", *ALL_SCORERS, "--device", device)
    for name in EMBEDDING_SETS:
        assert read_embeddings(tmp_path / "out" / name).compute_community_accuracy() > 0.95, name
    gcn = read_embeddings(tmp_path / "out/gcn")
    assert gcn.compute_community_accuracy(gcn.is_cold) > 0.7


def test_gcns_learn_without_pkge(snapshot_factory, run_trainer, read_embeddings, tmp_path):
    snapshot = snapshot_factory.write_snapshot(pkge=False)
    run_trainer("fit", snapshot, tmp_path / "model", "--vectors", tmp_path / "out", *ALL_SCORERS)
    assert read_embeddings(tmp_path / "out/pkge").compute_community_accuracy() < 0.5
    assert read_embeddings(tmp_path / "out/similarity").compute_community_accuracy() > 0.9
    assert read_embeddings(tmp_path / "out/gcn").compute_community_accuracy() > 0.9


def test_fit_is_invariant_to_row_order(snapshot_factory, run_trainer, read_embeddings, tmp_path):
    embeddings = []
    for seed in (0, 1):
        snapshot = snapshot_factory.write_snapshot(f"snapshot{seed}", shuffle_seed=seed)
        output = tmp_path / f"out{seed}"
        run_trainer("fit", snapshot, tmp_path / f"model{seed}", "--vectors", output, *ALL_SCORERS, "--device=cpu")
        embeddings.append([read_embeddings(output / name).embeddings for name in ("gcn", "similarity")])
    np.testing.assert_array_equal(*embeddings)


def test_fit_stops_early_and_saves_curves(snapshot_factory, run_trainer, tmp_path):
    run_trainer("fit", snapshot_factory.write_snapshot(max_epochs=500), tmp_path / "model", *ALL_SCORERS)
    paths = sorted((tmp_path / "model").iterdir())
    assert [path.name for path in paths] == ["forward.safetensors", "pkge.safetensors", "published.safetensors"]
    for path in paths:
        curve = load_weights(path)[1]["curve"]
        assert 2 < len(curve) < 100
        assert curve[-1]["loss"] < curve[0]["loss"]


def test_fit_samples_users_over_memory_budget(snapshot_factory, run_trainer, read_embeddings, tmp_path):
    snapshot = snapshot_factory.write_snapshot(users=range(2000), shard_count=4)
    run_trainer("fit", snapshot, tmp_path / "model", "--vectors", tmp_path / "out", "--memory-gb=0.0007", *ALL_SCORERS)
    assert 500 < len(load_weights(tmp_path / "model/pkge.safetensors")[0]["ids"]) < 1500
    for name in EMBEDDING_SETS:
        output = read_embeddings(tmp_path / "out" / name)
        assert len(output.users) == 2000
        assert output.compute_community_accuracy() > 0.9


def test_fit_rejects_directory_of_another_snapshot(snapshot_factory, run_trainer, tmp_path):
    run_trainer("fit", snapshot_factory.write_snapshot("first", max_epochs=1), tmp_path / "model", "--scorer=pkge")
    with pytest.raises(SnapshotMismatchError) as raised:
        run_trainer("fit", snapshot_factory.write_snapshot("second"), tmp_path / "model")
    assert raised.value.actual_snapshot == "first"


def test_embed_handles_unseen_users_and_items(snapshot_factory, run_trainer, read_embeddings, tmp_path, device):
    run_trainer("fit", snapshot_factory.write_snapshot(), tmp_path / "model", *ALL_SCORERS, "--device", device)
    later = snapshot_factory.write_snapshot("later", range(400, 1200), range(20, 160), date(2026, 3, 4))
    run_trainer("embed", later, tmp_path / "model", tmp_path / "out", *ALL_SCORERS, "--device", device)
    for name in EMBEDDING_SETS:
        output = read_embeddings(tmp_path / "out" / name)
        assert output.users.tolist() == list(range(400, 1200))
        assert output.compute_community_accuracy((output.users >= 800) & ~output.is_cold) > 0.9


def test_model_later_than_snapshot_is_rejected(snapshot_factory, run_trainer, tmp_path):
    run_trainer("fit", snapshot_factory.write_snapshot(max_epochs=1), tmp_path / "model", "--scorer=pkge")
    earlier = snapshot_factory.write_snapshot("earlier", as_of=date(2026, 2, 1))
    for arguments in (
        ["embed", earlier, tmp_path / "model", tmp_path / "out", "--scorer=pkge"],
        ["fit", earlier, tmp_path / "child", "--parent", tmp_path / "model"],
    ):
        with pytest.raises(FutureModelError) as raised:
            run_trainer(*arguments)
        assert (raised.value.model_as_of, raised.value.snapshot_as_of) == (AS_OF, date(2026, 2, 1))


def test_backdated_model_ignores_events_after_cutoff(snapshot_factory, run_trainer, read_embeddings, tmp_path):
    cutoff = AS_OF - timedelta(14)

    def replace_later_items(edges):
        is_later = edges["day"].to_numpy() >= np.datetime64(cutoff)
        tails = np.where(is_later, 1000 + (edges["tail"].to_numpy() + 1) % 120, edges["tail"])
        return edges.set_column(2, "tail", pa.array(tails))

    original = snapshot_factory.write_snapshot("original", shard_count=1)
    modified = snapshot_factory.write_snapshot("modified", shard_count=1)
    snapshot_factory.rewrite_edges(modified, replace_later_items)
    for snapshot in (original, modified):
        run_trainer("backdate", snapshot, tmp_path / f"{snapshot.name}-out", "--device=cpu")

    def read_output(snapshot, day):
        return read_embeddings(tmp_path / f"{snapshot.name}-out/days/{day}/gcn")

    assert np.array_equal(read_output(original, cutoff).embeddings, read_output(modified, cutoff).embeddings)
    assert not np.allclose(read_output(original, AS_OF).embeddings, read_output(modified, AS_OF).embeddings)
    assert read_output(original, cutoff).compute_community_accuracy() > 0.9
