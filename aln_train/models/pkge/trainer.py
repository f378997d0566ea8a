"""TransE's training loop. Within an epoch the host never synchronizes with the device."""

import shutil
import sysconfig
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from aln_train.models.pkge.sampling import RelationSampler, Sampler
from aln_train.models.pkge.transe import MAX_RELATION_LEARNING_RATE, Objective, compute_gradients
from aln_train.nn.rowwise_adagrad import RowwiseAdagradTable
from aln_train.training.device import create_generator

_VALUES_PER_BATCH = {"cpu": 1 << 20, "cuda": 1 << 24}  # on the CPU, what fits in the cache
_MIN_BATCHES_PER_EPOCH = 16
_ROWS_PER_KERNEL_LAUNCH = 1 << 20
_MIN_COMPUTE_CAPABILITY = 8  # for TF32
_MAX_KERNEL_CHUNK_SIZE = 64
_LARGE_SHARED_MEMORY_BYTES = 160_000
_MAX_TILE_SIZE = 4096  # doubled on a GPU with large shared memory


@dataclass(frozen=True)
class TransE:
    """TransE's trainable tables and its objective."""

    entities: RowwiseAdagradTable
    relations: RowwiseAdagradTable
    objective: Objective

    @classmethod
    def initialize_randomly(
        cls, entity_count: int, relation_count: int, dim: int, objective: Objective, generator: torch.Generator
    ) -> Self:
        """Create an untrained model on the generator's device."""
        entities = RowwiseAdagradTable.initialize_randomly(entity_count, dim, generator)
        relations = RowwiseAdagradTable.initialize_randomly(relation_count, dim, generator)
        return cls(entities, relations, objective)


class TransETrainer:
    """Trains a `TransE` in place. With `allow_fused_kernel`, a GPU uses the Triton kernel wherever it applies.

    A model with two rows for each of the sampler's R relations is reciprocal: row r + R is the inverse of r.
    """

    def __init__(self, model: TransE, sampler: Sampler, random_seed: int, *, allow_fused_kernel: bool = True) -> None:
        self.model = model
        self.sampler = sampler
        self._random_seed = random_seed
        self._device = model.entities.embeddings.device
        relation_row_count = len(model.relations.embeddings)
        direction_offsets = torch.arange(0, relation_row_count, sampler.relation_count, device=self._device)
        self._direction_offsets = direction_offsets.view(-1, 1, 1)

        dim = model.entities.embeddings.shape[1]
        rows_per_chunk = 2 * (sampler.chunk_size + sampler.uniform_negative_count)
        is_l2 = model.objective.norm_order == 2
        is_fusable = allow_fused_kernel and is_l2 and isinstance(sampler, RelationSampler)
        if is_fusable and _can_run_kernel(self._device, sampler.chunk_size, dim):
            from aln_train.models.pkge.kernel import run_fused_step

            self._run_step = run_fused_step
            max_chunks = _ROWS_PER_KERNEL_LAUNCH // rows_per_chunk
        else:
            values_per_chunk = rows_per_chunk * max(dim, sampler.chunk_size)
            if not is_l2:  # L1 builds a [K, N, d] tensor
                values_per_chunk *= sampler.chunk_size // 4 + 1
            self._run_step = run_eager_step
            max_chunks = _VALUES_PER_BATCH[self._device.type] // values_per_chunk
        self._chunks_per_batch = max(1, min(max_chunks, sampler.chunk_count // _MIN_BATCHES_PER_EPOCH))

    def train_epoch(self, epoch: int, learning_rate: float) -> Tensor:
        """Train on every triple once, and return the mean loss. `epoch` seeds the sampling."""
        model = self.model
        chunk_size = self.sampler.chunk_size
        generator = create_generator(self._device, self._random_seed, epoch)
        loss = torch.zeros((), dtype=torch.float64, device=self._device)
        for entity_indices, relations in self.sampler.iterate_batches(self._chunks_per_batch, generator):
            loss += self._run_step(
                model, entity_indices, relations + self._direction_offsets, chunk_size, learning_rate
            )
        return loss / (self.sampler.chunk_count * chunk_size)


def run_eager_step(
    model: TransE, entity_indices: Tensor, relation_indices: Tensor, chunk_size: int, learning_rate: float
) -> Tensor:
    """Train on one batch with PyTorch operations, on any device, and return the summed loss.

    The indices are laid out as `compute_gradients` expects the embeddings.
    """
    relations = model.relations.embeddings.index_select(0, relation_indices.flatten()).view(*relation_indices.shape, -1)
    entities = model.entities.embeddings.index_select(0, entity_indices)
    gradients = compute_gradients(entities, relations, chunk_size, model.objective)
    model.entities.apply_gradients(entity_indices, gradients.entities, learning_rate)
    model.relations.apply_summed_gradients(
        relation_indices.flatten(), gradients.relations.flatten(0, 2), min(learning_rate, MAX_RELATION_LEARNING_RATE)
    )
    return gradients.loss


def _can_run_kernel(device: torch.device, chunk_size: int, dim: int) -> bool:
    """The kernel needs TF32, tiles that fit in shared memory, and Triton, which builds its launcher with gcc."""
    if device.type != "cuda" or not find_spec("triton"):
        return False
    gpu = torch.cuda.get_device_properties(device)
    tile_size = (32 if chunk_size <= 32 else 64) * dim
    has_large_shared_memory = gpu.shared_memory_per_multiprocessor > _LARGE_SHARED_MEMORY_BYTES
    max_tile_size = 2 * _MAX_TILE_SIZE if has_large_shared_memory else _MAX_TILE_SIZE
    is_tile_supported = chunk_size <= _MAX_KERNEL_CHUNK_SIZE and tile_size <= max_tile_size
    can_build = shutil.which("gcc") is not None and Path(sysconfig.get_path("include"), "Python.h").exists()
    return gpu.major >= _MIN_COMPUTE_CAPABILITY and is_tile_supported and can_build
