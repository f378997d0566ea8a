import json
import os
import subprocess
import sys
import time
from datetime import date

import numpy as np
import pytest
import torch

from aln_train.errors import CorruptSnapshotError, DivergenceError, FormatVersionError, MemoryBudgetError
from aln_train.training.checkpoints import load_weights


def load_pkge(directory):
    return load_weights(directory / "pkge.safetensors")


def test_warm_start_copies_shared_entities(snapshot_factory, run_trainer, tmp_path, device):
    run_trainer("fit", snapshot_factory.write_snapshot(), tmp_path / "parent", "--scorer=pkge")
    later = snapshot_factory.write_snapshot(
        "later", range(100, 900), range(8, 128), date(2026, 3, 8), max_epochs=1, learning_rate=1e-6
    )
    run_trainer("fit", later, tmp_path / "child", "--parent", tmp_path / "parent", "--scorer=pkge", "--device", device)

    parent, _ = load_pkge(tmp_path / "parent")
    child, metadata = load_pkge(tmp_path / "child")
    shared_ids, parent_rows, child_rows = np.intersect1d(parent["ids"], child["ids"], return_indices=True)
    assert 0 < len(shared_ids) < min(len(parent["ids"]), len(child["ids"]))
    torch.testing.assert_close(
        child["entities.vectors"][child_rows], parent["entities.vectors"][parent_rows], atol=1e-3, rtol=0
    )
    assert metadata["parent"] == "parent"


def test_killed_run_resumes_to_identical_model(snapshot_factory, run_trainer, tmp_path):
    snapshot = snapshot_factory.write_snapshot(users=range(3000), negatives=512, negatives_from="uniform", max_epochs=6)
    checkpoint_path = tmp_path / "resumed/checkpoint.safetensors"
    arguments = ["fit", snapshot, tmp_path / "resumed", "--checkpoint-seconds=0", "--scorer=pkge", "--device=cpu"]
    with subprocess.Popen([sys.executable, "-m", "aln_train", *arguments]) as process:
        while process.poll() is None and not checkpoint_path.exists():
            time.sleep(0.002)
        process.kill()
    assert not (tmp_path / "resumed/pkge.safetensors").exists()
    checkpoint_curve = load_weights(checkpoint_path)[1]["curve"]

    run_trainer(*arguments)
    run_trainer("fit", snapshot, tmp_path / "uninterrupted", "--scorer=pkge", "--device=cpu")

    tensors, metadata = load_pkge(tmp_path / "resumed")
    # The curve includes timings, so it has this prefix only if those epochs were not repeated.
    assert metadata["curve"][: len(checkpoint_curve)] == checkpoint_curve
    torch.testing.assert_close(tensors, load_pkge(tmp_path / "uninterrupted")[0], atol=0, rtol=0)


def delete_shard(snapshot):
    (snapshot / "users/part=1/0.parquet").unlink()


def truncate_catalog(snapshot):
    os.truncate(snapshot / "catalogue/0.parquet", 100)


def increment_format_version(snapshot):
    path = snapshot / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))


@pytest.mark.parametrize(
    ("training", "corrupt_snapshot", "options", "expected_error"),
    [
        ({}, delete_shard, [], CorruptSnapshotError),
        ({}, truncate_catalog, [], CorruptSnapshotError),
        ({}, increment_format_version, [], FormatVersionError),
        ({"learning_rate": 1e30}, None, [], DivergenceError),
        ({}, None, ["--memory-gb=0.00001"], MemoryBudgetError),
    ],
)
def test_failure_writes_nothing_and_preserves_parent(
    training, corrupt_snapshot, options, expected_error, snapshot_factory, run_trainer, tmp_path
):
    run_trainer("fit", snapshot_factory.write_snapshot("valid", max_epochs=1), tmp_path / "parent", "--scorer=pkge")
    parent_content = (tmp_path / "parent/pkge.safetensors").read_bytes()
    snapshot = snapshot_factory.write_snapshot(**training)
    if corrupt_snapshot:
        corrupt_snapshot(snapshot)
    with pytest.raises(expected_error):
        run_trainer("fit", snapshot, tmp_path / "child", "--parent", tmp_path / "parent", *options)
    assert (tmp_path / "parent/pkge.safetensors").read_bytes() == parent_content
    assert not list(tmp_path.glob("child/*"))
