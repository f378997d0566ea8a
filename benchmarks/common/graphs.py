"""Synthetic graphs: users act on the items of small communities, and popularity has a heavy tail."""

import math
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aln_schemas.artifacts.snapshot import CATALOG_EDGES_DIRECTORY, MANIFEST_FILE, SnapshotManifest, get_shard_directory
from aln_schemas.artifacts.training import TrainingConfig
from aln_train.data.edges import deduplicate_pairs
from aln_train.link_prediction import LinkPredictionDataset

RELATION_COUNT = 4
_ITEMS_PER_COMMUNITY = 40
_IN_COMMUNITY_PROBABILITY = 0.9
_EDGES_PER_SHARD = 2_000_000
_HISTORY_DAYS = 120
_AS_OF = date(2026, 3, 1)


def generate_edges(users: range, item_count: int, edges_per_user: int, rng: np.random.Generator) -> np.ndarray:
    """Return distinct edges, [3, n]: users, relations and items."""
    community_count = item_count // _ITEMS_PER_COMMUNITY
    edge_count = len(users) * edges_per_user
    heads = rng.integers(len(users), size=edge_count)
    user_communities = (community_count * rng.random(len(users)) ** 1.5).astype(np.int64)
    is_in_community = rng.random(edge_count) < _IN_COMMUNITY_PROBABILITY
    communities = np.where(is_in_community, user_communities[heads], rng.integers(community_count, size=edge_count))
    tails = communities * _ITEMS_PER_COMMUNITY + (_ITEMS_PER_COMMUNITY * rng.random(edge_count) ** 2).astype(np.int64)
    heads, tails = deduplicate_pairs(heads, tails)
    return np.stack([heads + users.start, rng.integers(RELATION_COUNT, size=len(heads), dtype=np.int32), tails])


def generate_dataset(
    user_count: int, item_count: int, edges_per_user: int, held_out_count: int = 1000
) -> LinkPredictionDataset:
    """Generate a dataset whose validation and test splits each have `held_out_count` triples."""
    rng = np.random.default_rng(0)
    triples = generate_edges(range(item_count, item_count + user_count), item_count, edges_per_user, rng)
    shuffled_triples = triples[:, rng.permutation(triples.shape[1])]
    test, valid, train = np.split(shuffled_triples, [held_out_count, 2 * held_out_count], axis=1)
    return LinkPredictionDataset(train, valid, test, user_count + item_count, RELATION_COUNT)


def write_snapshot(
    directory: Path, user_count: int, item_count: int, edges_per_user: int, training: TrainingConfig
) -> int:
    """Write a synthetic snapshot, and return its edge count."""
    rng = np.random.default_rng(0)
    actions = [f"action:shop/{index}" for index in range(RELATION_COUNT)]
    shard_count = math.ceil(user_count * edges_per_user / _EDGES_PER_SHARD)
    user_edge_count = 0
    for shard_index, users in enumerate(np.array_split(np.arange(user_count), shard_count)):
        heads, relations, tails = generate_edges(range(users[0], users[-1] + 1), item_count, edges_per_user, rng)
        user_edges = {
            "head": _hash_indices(heads + 2 * item_count),
            "relation": pa.array(actions).take(relations),
            "tail": _hash_indices(tails),
            "day": np.datetime64(_AS_OF) - rng.integers(1, _HISTORY_DAYS, len(heads)),
            "events": np.ones(len(heads), np.int64),
            "spend": rng.lognormal(2, 1, len(heads)),
        }
        _write_edges(directory / get_shard_directory(shard_index), pa.table(user_edges))
        user_edge_count += len(heads)
    items = np.arange(item_count)
    catalog_edges = {
        "head": _hash_indices(items),
        "relation": ["attribute:brand"] * item_count,
        "tail": _hash_indices(item_count + items // _ITEMS_PER_COMMUNITY),
    }
    _write_edges(directory / CATALOG_EDGES_DIRECTORY, pa.table(catalog_edges))
    manifest = SnapshotManifest(
        name="generated",
        as_of=_AS_OF,
        relations=[*actions, "attribute:brand"],
        conversions=actions[:1],
        horizon_days=30,
        training=training,
        shard_count=shard_count,
        user_edge_count=user_edge_count,
        catalog_edge_count=item_count,
    )
    (directory / MANIFEST_FILE).write_bytes(manifest.to_json())
    return user_edge_count + item_count


def _write_edges(directory: Path, edges: pa.Table) -> None:
    directory.mkdir(parents=True)
    pq.write_table(edges, directory / "0.parquet")


def _hash_indices(indices: np.ndarray) -> np.ndarray:
    """Spread indices over 64 bits, as entity ids are."""
    mixed = indices.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(31))).view(np.int64)
