"""Snapshots that are written without Spark or pydantic, so that these tests also run on a bare GPU host."""

import json
import os
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from typer.testing import CliRunner

from aln_train.cli import app

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # runs the kernel on the CPU; Triton reads this when it is imported

DEFAULT_TRAINING = {
    "dim": 16,
    "learning_rate": 0.3,
    "margin": 3.0,
    "negatives": 16,
    "negatives_from": "chunk",
    "norm": "l2",
    "loss": "softmax",
    "max_epochs": 12,
    "aggregator": "mean",
    "layers": 2,
    "pkge": True,
    "knowledge_queries": True,
    "relu": False,
    "seed": 0,
}
COMMUNITY_COUNT = 4
FIRST_USER_ID = 1_000_000
FIRST_ITEM_ID = 1000
EVENTS_PER_USER = 20


class SyntheticSnapshotFactory:
    """Writes snapshots in which user u and item i belong to the communities u mod 4 and i mod 4.

    The stored names are literals here, so that these tests fail if the format declaration changes.
    """

    def __init__(self, root):
        self.root = root

    def write_snapshot(
        self,
        name="snapshot",
        users=range(800),
        items=range(120),
        as_of=date(2026, 3, 1),
        shard_count=2,
        shuffle_seed=0,
        **training,
    ):
        items = np.array(items)
        rows = [row for user in users for row in generate_user_edges(user, items, as_of)]
        edges = pa.table(list(zip(*rows, strict=True)), names=["head", "relation", "tail", "day", "events", "spend"])
        edges = edges.take(np.random.default_rng(shuffle_seed).permutation(len(edges)))
        directory = self.root / name
        shard_indices = edges["head"].to_numpy() // COMMUNITY_COUNT % shard_count
        for shard_index in range(shard_count):
            shard_directory = directory / f"users/part={shard_index}"
            shard_directory.mkdir(parents=True)
            pq.write_table(edges.filter(shard_indices == shard_index), shard_directory / "0.parquet")
        catalog = {"head": FIRST_ITEM_ID + items, "relation": ["attribute:brand"] * len(items), "tail": items % 12}
        (directory / "catalogue").mkdir()
        pq.write_table(pa.table(catalog), directory / "catalogue/0.parquet")
        manifest = {
            "format_version": 1,
            "name": name,
            "as_of": str(as_of),
            "relations": ["action:shop/buy", "action:shop/click", "attribute:brand", "demographic:club"],
            "conversions": ["action:shop/buy"],
            "horizon_days": 14,
            "training": DEFAULT_TRAINING | training,
            "parts": shard_count,
            "user_edges": len(edges),
            "catalogue_edges": len(items),
        }
        (directory / "manifest.json").write_text(json.dumps(manifest))
        return directory

    @staticmethod
    def rewrite_edges(directory, transform, **manifest_overrides):
        """Apply `transform` to the user edges of a snapshot that has one shard."""
        edges_path = directory / "users/part=0/0.parquet"
        edges = transform(pq.read_table(edges_path))
        pq.write_table(edges, edges_path)
        manifest = json.loads((directory / "manifest.json").read_text()) | {"user_edges": len(edges)}
        (directory / "manifest.json").write_text(json.dumps(manifest | manifest_overrides))


class UserEmbeddings:
    """The users of an embedding set of a synthetic snapshot, sorted by user number."""

    def __init__(self, table):
        self.users = table["entity"].to_numpy() - FIRST_USER_ID
        self.embeddings = np.stack([np.frombuffer(cell, "<f4") for cell in table["vector"].to_pylist()])
        self.is_cold = table["is_cold"].to_numpy()

    def compute_community_accuracy(self, mask=None):
        """Return the nearest-centroid accuracy on the masked users, by default the warm ones. Chance is 0.25."""
        centered = self.embeddings - self.embeddings.mean(0)
        communities = self.users % COMMUNITY_COUNT
        centroids = np.stack([centered[communities == community].mean(0) for community in range(COMMUNITY_COUNT)])
        is_correct = (centered @ centroids.T).argmax(1) == communities
        return is_correct[~self.is_cold if mask is None else mask].mean()


def generate_user_edges(user, items, as_of):
    yield FIRST_USER_ID + user, "demographic:club", 20 + user % COMMUNITY_COUNT, None, None, None
    if user % 50 < COMMUNITY_COUNT:  # a cold user
        return
    rng = np.random.default_rng(user)
    community_items = items[items % COMMUNITY_COUNT == user % COMMUNITY_COUNT]
    is_in_community = rng.random(EVENTS_PER_USER) < 0.85
    event_items = np.where(
        is_in_community, rng.choice(community_items, EVENTS_PER_USER), rng.choice(items, EVENTS_PER_USER)
    )
    events = zip(event_items, rng.integers(1, 60, EVENTS_PER_USER), rng.random(EVENTS_PER_USER) < 0.6, strict=True)
    for item, age, is_purchase in sorted(set(events)):
        relation = "action:shop/buy" if is_purchase else "action:shop/click"
        yield FIRST_USER_ID + user, relation, FIRST_ITEM_ID + item, as_of - timedelta(int(age)), 1, 5.0


@pytest.fixture
def snapshot_factory(tmp_path):
    return SyntheticSnapshotFactory(tmp_path)


@pytest.fixture
def read_embeddings():
    return lambda directory: UserEmbeddings(pq.read_table(directory / "users").sort_by("entity"))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return torch.device(request.param)


@pytest.fixture
def run_trainer():
    """Run `aln-train` in this process, and return its output. A TrainingError propagates."""

    def run_command(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run_command


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
