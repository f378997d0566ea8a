"""Device selection, the memory budget, and seeded random number generators."""

import os
from pathlib import Path

import numpy as np
import torch

from aln_train.errors import TrainingError

_CGROUP_MEMORY_LIMIT_PATH = Path("/sys/fs/cgroup/memory.max")


def select_device(name: str | None = None) -> torch.device:
    """Return the named device, or by default the GPU if there is one."""
    has_gpu = torch.cuda.is_available()
    if name == "cuda" and not has_gpu:
        raise TrainingError("--device=cuda, but PyTorch finds no GPU. Omit --device to train on the CPU.")
    return torch.device(name or ("cuda" if has_gpu else "cpu"))


def get_memory_budget(device: torch.device) -> int:
    """Return the bytes that the graph and its embeddings may use.

    The budget depends on installed memory, not on free memory, so that one machine always produces the same model.
    """
    host_budget = _get_host_memory() // 2
    if device.type != "cuda":
        return host_budget
    return min(host_budget, torch.cuda.mem_get_info(device)[1] * 3 // 4)


def create_generator(device: torch.device, *random_seeds: int) -> torch.Generator:
    """Create a generator that depends only on `random_seeds`, so that a resumed run draws the same numbers."""
    return torch.Generator(device).manual_seed(int(np.random.SeedSequence(random_seeds).generate_state(1)[0]))


def _get_host_memory() -> int:
    installed_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = _CGROUP_MEMORY_LIMIT_PATH.read_text().strip() if _CGROUP_MEMORY_LIMIT_PATH.exists() else "max"
    return min(installed_bytes, int(limit)) if limit.isdigit() else installed_bytes
