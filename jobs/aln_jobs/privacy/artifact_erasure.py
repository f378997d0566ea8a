"""Erases users from a snapshot, a model or an embedding set, following the declarations in `aln_schemas.artifacts`."""

import json
import secrets
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from safetensors import safe_open
from safetensors.numpy import save

from aln_schemas.artifacts.embeddings import ROW_GROUP_SIZE
from aln_schemas.artifacts.files import TEMPORARY_SUFFIX, delete_path, write_atomically
from aln_schemas.artifacts.snapshot import MANIFEST_FILE, USER_EDGES_DIRECTORY, SnapshotManifest
from aln_schemas.artifacts.user_data import USER_FILE_GLOBS, USER_ID_COLUMNS
from aln_schemas.artifacts.weights import (
    CHECKPOINT_FILE,
    ENTITY_IDS_TENSOR,
    METADATA_KEY,
    PKGE_WEIGHTS,
    WEIGHTS_PATTERN,
    WEIGHTS_SPECS,
    PKGEMetadata,
)
from aln_schemas.errors import RunError

_RANDOM_ID_BITS = 63


class UndeclaredTensorError(RunError):
    """A weights file has tensors that are declared neither as shared nor as per-user, so they cannot be erased."""

    def __init__(self, path: Path, tensor_names: list[str]) -> None:
        super().__init__(
            f"Cannot erase users from {path}: this release does not declare its tensors {', '.join(tensor_names)}. "
            "Use the release that wrote the file, or delete it."
        )
        self.path = path
        self.tensor_names = tensor_names


def erase_from_artifact(directory: Path, entity_ids: np.ndarray) -> None:
    """Erase the users with these int64 entity ids from a local artifact directory, in place. Idempotent."""
    for incomplete_path in [*directory.rglob(f".*{TEMPORARY_SUFFIX}"), *directory.rglob(CHECKPOINT_FILE)]:
        delete_path(incomplete_path)
    for path in [path for pattern in USER_FILE_GLOBS for path in directory.glob(pattern)]:
        _delete_user_rows(path, entity_ids)
    for path in list(directory.rglob(PKGE_WEIGHTS.file_name)):
        _erase_from_model(path.parent, entity_ids)
    if (directory / MANIFEST_FILE).exists():
        _update_user_edge_count(directory)
    for path in directory.rglob(WEIGHTS_PATTERN):
        _validate_tensors_declared(path)


def _delete_user_rows(path: Path, entity_ids: np.ndarray) -> None:
    with pq.ParquetFile(path) as file:
        id_column = next(column for column in USER_ID_COLUMNS if column in file.schema_arrow.names)
        is_erased = pc.is_in(file.read([id_column])[id_column], pa.array(entity_ids))
        if not pc.any(is_erased).as_py():
            return
        output = pa.BufferOutputStream()
        pq.write_table(file.read().filter(pc.invert(is_erased)), output, row_group_size=ROW_GROUP_SIZE)
    path.with_name(f".{path.name}.crc").unlink(missing_ok=True)  # Hadoop's checksum of the old content
    write_atomically(path, output.getvalue().to_pybytes())


def _update_user_edge_count(directory: Path) -> None:
    manifest_path = directory / MANIFEST_FILE
    manifest = SnapshotManifest.from_dict(json.loads(manifest_path.read_text()))
    edge_count = sum(pq.read_metadata(path).num_rows for path in (directory / USER_EDGES_DIRECTORY).rglob("*.parquet"))
    write_atomically(manifest_path, replace(manifest, user_edge_count=edge_count).to_json())


def _erase_from_model(directory: Path, entity_ids: np.ndarray) -> None:
    """Zero the users' rows and randomize their ids. The rows remain, so that the other users' indices stay valid."""
    with safe_open(directory / PKGE_WEIGHTS.file_name, "numpy") as file:
        entity_rows = np.flatnonzero(np.isin(file.get_tensor(ENTITY_IDS_TENSOR), entity_ids))
        node_count = PKGEMetadata.from_dict(json.loads(file.metadata()[METADATA_KEY])).node_count
    if not len(entity_rows):
        return
    # The file with the ids is written last, so that a retry after a crash still finds the rows.
    for spec in sorted(WEIGHTS_SPECS.values(), key=lambda spec: spec is PKGE_WEIGHTS):
        path = directory / spec.file_name
        if not path.exists() or not (spec.entity_tensors or spec.user_tensors):
            continue
        tensors, header = _load_tensors(path)
        for name in spec.entity_tensors:
            tensors[name][entity_rows] = 0
        for name in spec.user_tensors:
            tensors[name][entity_rows - node_count] = 0
        if spec is PKGE_WEIGHTS:
            tensors[ENTITY_IDS_TENSOR][entity_rows] = [secrets.randbits(_RANDOM_ID_BITS) for _ in entity_rows]
        write_atomically(path, save(tensors, header))


def _load_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    with safe_open(path, "numpy") as file:
        return {name: np.array(file.get_tensor(name)) for name in file.keys()}, file.metadata()  # noqa: SIM118


def _validate_tensors_declared(path: Path) -> None:
    with safe_open(path, "numpy") as file:
        tensor_names = sorted(file.keys())
    spec = WEIGHTS_SPECS.get(path.stem)
    if undeclared_names := spec.find_undeclared_tensors(tensor_names) if spec else tensor_names:
        raise UndeclaredTensorError(path, undeclared_names)
