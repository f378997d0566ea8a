"""The temporal GCN's inputs and labels: each user's latest edges, and their first conversion on each target."""

from typing import NamedTuple

import numpy as np
import torch

from aln_train.data.edges import UserEdges, encode_values
from aln_train.data.graph import Graph
from aln_train.data.jagged import JaggedArray
from aln_train.models.node_features import NodeFeatures

_MIN_TARGET_DEGREE = 50  # with fewer users, an item's PKGE embedding would leak its labels


class FirstConversions(NamedTuple):
    """Parallel arrays with one element per user and target, sorted by user."""

    users: np.ndarray
    targets: np.ndarray
    ages: np.ndarray


def build_histories(
    graph: Graph, users: UserEdges, relations: list[str], conversions: list[str], device: torch.device
) -> JaggedArray:
    """Return each user's actions and demographics, for a model with these `relations` and `conversions`.

    The columns are `node`, `type` (an index into `relations`), `age`, `is_conversion`, and `amounts` [edges, 4]:
    is the first conversion on the item, is the first edge of a day, conversion spend, and √(event count).
    """
    types = encode_values(graph.relations, relations)[users.relations]
    is_conversion = np.isin(graph.relations, conversions)[users.relations]
    is_first_conversion = np.zeros(len(types), bool)
    is_first_conversion[_find_oldest_edges(users.heads, users.tails, np.flatnonzero(is_conversion))] = True
    is_new_day = (np.diff(users.heads, prepend=-1) != 0) | (np.diff(users.ages, prepend=-1) != 0)
    amounts = [is_first_conversion, is_new_day, users.spend * is_conversion, np.sqrt(users.event_counts)]
    columns = {
        "node": users.tails,
        "type": types,
        "age": users.ages.astype(np.float32),
        "is_conversion": is_conversion,
        "amounts": np.stack(amounts, 1, dtype=np.float32),
    }
    mask = graph.get_history_mask(users) & (types >= 0)
    retained_columns = {name: column[mask] for name, column in columns.items()}
    return JaggedArray.from_segment_ids(users.heads[mask], len(users.user_ids), device, **retained_columns)


def find_first_conversions(graph: Graph, users: UserEdges, nodes: NodeFeatures) -> FirstConversions:
    """Find each user's first conversion on each attribute, genre and popular item."""
    conversion_edges = np.flatnonzero(graph.is_conversion[users.relations] & users.is_recent)
    first_edges = _find_oldest_edges(users.heads, users.tails, conversion_edges)
    items, attributes = nodes.item_attribute_index.cpu().numpy()
    user_degree = nodes.user_degree.cpu().numpy()
    min_degree: float = _MIN_TARGET_DEGREE
    if len(first_edges) and not len(items):  # with no item attributes and few users, only rare items can be targets
        min_degree = min(min_degree, np.median(user_degree[users.tails[first_edges]]))
    popular_items = np.flatnonzero(user_degree >= min_degree)

    items = np.r_[items, popular_items]
    item_targets = np.r_[attributes, popular_items].astype(np.int32)
    order = np.argsort(items, kind="stable")
    targets_by_item = JaggedArray.from_segment_ids(
        items[order], len(user_degree), torch.device("cpu"), target=item_targets[order]
    )
    segment_ids, columns = targets_by_item.gather_segments(torch.from_numpy(users.tails[first_edges]))
    edges = first_edges[segment_ids.numpy()]
    targets = columns["target"].numpy()
    oldest = _find_oldest_edges(users.heads[edges], targets, np.arange(len(edges)))
    return FirstConversions(users.heads[edges[oldest]], targets[oldest], users.ages[edges[oldest]])


def _find_oldest_edges(heads: np.ndarray, tails: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return, in ascending order, the last of `indices` for each (head, tail). Edges are sorted newest first."""
    user_item_keys = heads[indices].astype(np.int64) << 32 | tails[indices]
    order = np.argsort(user_item_keys, kind="stable")
    return np.sort(indices[order[np.diff(user_item_keys[order], append=-1) != 0]])
