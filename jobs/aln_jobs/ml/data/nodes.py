"""The non-user entities of an embedding set: items, attributes, genres and services."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array


@dataclass(frozen=True)
class NodeTable:
    """Embeddings and statistics of all non-user entities. A node is a row index of this table.

    Attributes:
        ids: Entity ids.
        embeddings: Shape [nodes, dim].
        user_degree: Number of distinct users with an edge to the node.
        decayed_conversion_count: Time-decayed number of conversions on the node.
        service: For an item or an item attribute, the node of its service; otherwise -1.
        relation: For an item attribute or genre, the relation that leads to it; otherwise -1.
        attributes: Adjacency from items to their attributes, shape [nodes, nodes].
        is_conversion: Mask over relations.
        horizon_days: The prediction horizon of the model.
    """

    ids: np.ndarray
    embeddings: np.ndarray
    user_degree: np.ndarray
    decayed_conversion_count: np.ndarray
    service: np.ndarray
    relation: np.ndarray
    attributes: csr_array
    is_conversion: np.ndarray
    horizon_days: int

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def is_item(self) -> np.ndarray:
        """Mask of the item nodes."""
        return (self.service >= 0) & (self.relation < 0)

    @cached_property
    def is_service(self) -> np.ndarray:
        """Mask of the service nodes."""
        return np.isin(np.arange(len(self)), self.service)

    @cached_property
    def services(self) -> csr_array:
        """Adjacency from items to their services, shape [nodes, nodes]."""
        items = np.flatnonzero(self.is_item).astype(np.int32)
        return csr_array((np.ones(len(items), np.float32), (items, self.service[items])), (len(self), len(self)))

    @cached_property
    def terms(self) -> csr_array:
        """Adjacency from each node to its TF-IDF terms (itself and its attributes), shape [nodes, nodes]."""
        return csr_array(self.attributes + eye_array(len(self), dtype=np.float32))

    def find_nodes(self, entity_ids: np.ndarray) -> np.ndarray:
        """Return the nodes of `entity_ids` in ascending order. Unknown ids are ignored."""
        return np.flatnonzero(np.isin(self.ids, entity_ids))
