"""Saves and loads weights as safetensors with JSON metadata, never as pickle. Each write is atomic."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from aln_schemas.artifacts.files import create_atomically
from aln_schemas.artifacts.version import FORMAT_VERSION, FORMAT_VERSION_KEY
from aln_schemas.artifacts.weights import METADATA_KEY, WeightsSpec
from aln_train.errors import FormatVersionError, TrainingError


def save_weights(path: Path, spec: WeightsSpec, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
    """Write a weights file. Every tensor must be declared in `spec`, so that erasure can process it."""
    if undeclared_names := spec.find_undeclared_tensors(tensors):
        raise ValueError(f"The WeightsSpec `{spec.name}` does not declare the tensors {undeclared_names}.")
    header = {FORMAT_VERSION_KEY: str(FORMAT_VERSION), METADATA_KEY: json.dumps(metadata)}
    with create_atomically(path) as temporary_path:
        try:
            host_tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
            save_file(host_tensors, temporary_path, header)
        except SafetensorError as error:
            raise TrainingError(f"{path} cannot be written: {error}") from None
        temporary_path.chmod(temporary_path.parent.stat().st_mode & 0o666)  # safetensors ignores the umask


def load_weights(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return a file's tensors and metadata. The tensors are memory-mapped, so only the accessed rows are read."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if (version := header.get(FORMAT_VERSION_KEY)) != str(FORMAT_VERSION):
                raise FormatVersionError(path, version)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return tensors, json.loads(header[METADATA_KEY])
    except (OSError, SafetensorError) as error:
        raise TrainingError(f"{path} cannot be read ({error}). Delete its directory to retrain the model.") from None
