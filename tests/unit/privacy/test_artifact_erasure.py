import json
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file, save_file

from aln_jobs.privacy.artifact_erasure import UndeclaredTensorError, erase_from_artifact
from aln_schemas.artifacts.snapshot import SnapshotManifest
from aln_schemas.artifacts.training import TrainingConfig
from aln_schemas.artifacts.weights import WEIGHTS_SPECS, PKGEMetadata, WeightsSpec

AS_OF = date(2026, 3, 1)
TRAINING = TrainingConfig(2, 0.3, 3.0, 2, "chunk", "l2", "softmax", 1, "mean", 1, True, True, False, 0)
NODE_IDS = [1, 2]
USER_IDS = [10, 11, 12]
ERASED_IDS = np.array([11])


def write_parquet(path, **columns):
    path.parent.mkdir(parents=True)
    pq.write_table(pa.table(columns), path)


def write_model(directory):
    directory.mkdir(parents=True, exist_ok=True)
    metadata = PKGEMetadata("snapshot", AS_OF, None, TRAINING, ["action:shop/buy"], len(NODE_IDS), 1, 30)
    header = {"facts": json.dumps(metadata.to_dict())}
    pkge = {"ids": np.array(NODE_IDS + USER_IDS), "entities.vectors": np.ones((5, 2)), "entities.squares": np.ones(5)}
    save_file(pkge, directory / "pkge.safetensors", header)
    save_file({"users": np.ones((3, 2)), "nodes": np.ones((1, 2, 2))}, directory / "published.safetensors", header)


def test_snapshot_rows_are_deleted_and_recounted(tmp_path):
    write_parquet(tmp_path / "users/part=0/0.parquet", head=[10, 11, 11], tail=[1, 1, 2])
    manifest = SnapshotManifest("snapshot", AS_OF, [], [], None, TRAINING, 1, 3, 0)
    (tmp_path / "manifest.json").write_bytes(manifest.to_json())
    erase_from_artifact(tmp_path, ERASED_IDS)
    assert pq.read_table(tmp_path / "users/part=0/0.parquet")["head"].to_pylist() == [10]
    assert json.loads((tmp_path / "manifest.json").read_text()) == json.loads(manifest.to_json()) | {"user_edges": 1}


def test_nested_embedding_rows_are_deleted(tmp_path):
    path = tmp_path / "backtest/days/2026-03-01/gcn/users/part-00000.parquet"
    write_parquet(path, entity=USER_IDS)
    erase_from_artifact(tmp_path, ERASED_IDS)
    assert pq.read_table(path)["entity"].to_pylist() == [10, 12]


@pytest.mark.parametrize("subdirectory", [".", "rehearsal/model"])
def test_model_rows_are_zeroed_and_ids_replaced(tmp_path, subdirectory):
    write_model(tmp_path / subdirectory)
    erase_from_artifact(tmp_path, ERASED_IDS)
    pkge = load_file(tmp_path / subdirectory / "pkge.safetensors")
    assert (pkge["ids"] == NODE_IDS + USER_IDS).tolist() == [True, True, True, False, True]
    assert pkge["entities.vectors"].sum(1).tolist() == [2, 2, 2, 0, 2]
    assert pkge["entities.squares"].tolist() == [1, 1, 1, 0, 1]
    knowledge_gcn = load_file(tmp_path / subdirectory / "published.safetensors")
    assert knowledge_gcn["users"].sum(1).tolist() == [2, 0, 2]
    assert knowledge_gcn["nodes"].all()


def test_newly_declared_model_is_erased(tmp_path, monkeypatch):
    monkeypatch.setitem(WEIGHTS_SPECS, "sequence", WeightsSpec("sequence", "sequence", (), user_tensors=("states",)))
    write_model(tmp_path)
    save_file({"states": np.ones(3)}, tmp_path / "sequence.safetensors")
    erase_from_artifact(tmp_path, ERASED_IDS)
    assert load_file(tmp_path / "sequence.safetensors")["states"].tolist() == [1, 0, 1]


@pytest.mark.parametrize("file_name", ["sequence.safetensors", "forward.safetensors"])
def test_undeclared_tensor_raises(tmp_path, file_name):
    write_model(tmp_path)
    save_file({"states": np.ones(3)}, tmp_path / file_name)
    with pytest.raises(UndeclaredTensorError) as raised:
        erase_from_artifact(tmp_path, ERASED_IDS)
    assert (raised.value.path.name, raised.value.tensor_names) == (file_name, ["states"])


def test_incomplete_files_are_deleted(tmp_path):
    (tmp_path / "checkpoint.safetensors").write_bytes(b"partial")
    write_parquet(tmp_path / ".gcn.draft/gcn/users/0.parquet", entity=USER_IDS)
    erase_from_artifact(tmp_path, ERASED_IDS)
    assert not list(tmp_path.iterdir())
