"""A trained PKGE. Embeddings are looked up by entity id and relation name, so they apply to later snapshots too."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from aln_schemas.artifacts.arrays import IdIndex
from aln_schemas.artifacts.weights import ENTITY_IDS_TENSOR, PKGE_WEIGHTS, PKGEMetadata
from aln_train.data.edges import encode_values
from aln_train.models.pkge.trainer import TransE
from aln_train.nn.rowwise_adagrad import RowwiseAdagradTable
from aln_train.training.checkpoints import load_weights


@dataclass(frozen=True)
class PKGE:
    """The memory-mapped tables of a weights file. The entity rows are the nodes, then the users."""

    entities: RowwiseAdagradTable
    relations: RowwiseAdagradTable
    metadata: PKGEMetadata
    entity_index: IdIndex

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Load the PKGE of a model directory."""
        tensors, metadata = load_weights(directory / PKGE_WEIGHTS.file_name)
        return cls(
            entities=RowwiseAdagradTable(tensors["entities.vectors"], tensors["entities.squares"]),
            relations=RowwiseAdagradTable(tensors["relations.vectors"], tensors["relations.squares"]),
            metadata=PKGEMetadata.from_dict(metadata),
            entity_index=IdIndex.from_ids(tensors[ENTITY_IDS_TENSOR].numpy()),
        )

    def find_entity_indices(self, entity_ids: np.ndarray) -> Tensor:
        """Return each entity's row, or -1 if the model does not have it."""
        return torch.from_numpy(self.entity_index.find_indices(entity_ids))

    def find_relation_indices(self, names: list[str]) -> Tensor:
        """Return each relation's row, or -1 if the model does not have it."""
        return torch.tensor(encode_values(names, self.metadata.relations), dtype=torch.int64)

    def get_entity_embeddings(self, entity_ids: np.ndarray) -> tuple[Tensor, Tensor]:
        """Return the entities' embeddings, zero for unknown ones, and a mask of the known ones."""
        indices = self.find_entity_indices(entity_ids)
        return _gather_rows_or_zero(self.entities.embeddings, indices), indices >= 0

    def get_relation_embeddings(self, names: list[str]) -> Tensor:
        """Return the relations' embeddings, zero for unknown ones."""
        return _gather_rows_or_zero(self.relations.embeddings, self.find_relation_indices(names))


def get_stored_tensors(model: TransE) -> dict[str, Tensor]:
    """Return a model's tensors by their names in the weights file."""
    return {
        "entities.vectors": model.entities.embeddings,
        "entities.squares": model.entities.accumulator,
        "relations.vectors": model.relations.embeddings,
        "relations.squares": model.relations.accumulator,
    }


def _gather_rows_or_zero(table: Tensor, indices: Tensor) -> Tensor:
    return table[indices].masked_fill_((indices < 0).unsqueeze(1), 0)
