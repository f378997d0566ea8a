"""Storage on a real S3 server. `make cluster` runs the whole pipeline on one."""

import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from aln_jobs.ingestion.files.discovery import list_files
from aln_jobs.storage import locks
from aln_jobs.storage.artifacts import ArtifactStore
from aln_jobs.storage.objects import ObjectStore
from aln_jobs.storage.query import QueryEngine
from aln_schemas.tables import ENTITIES
from aln_schemas.tables.writes import TableWrite
from tests.support.s3_server import run_s3_server
from tests.support.tables import create_table_store


@pytest.fixture(scope="module", autouse=True)
def server(tmp_path_factory):
    with run_s3_server(tmp_path_factory.mktemp("s3")) as variables, patch.dict(os.environ, variables):
        yield


def test_artifact_is_atomic_and_keeps_files_that_were_not_downloaded():
    objects = ObjectStore("s3a://aln/artifacts")
    first, second, third = (ArtifactStore(ObjectStore("s3a://aln/artifacts")) for _ in range(3))
    objects.write_bytes("artifacts/models/m/leftover", b"of a failed upload")
    assert not first.has_artifact("models", "m")
    (first.get_directory("models", "m") / "large").mkdir(parents=True)
    (first.get_directory("models", "m") / "large/weights").write_text("1")
    first.upload_artifact("models", "m")

    directory = second.get_directory("models", "m", exclude=["large/*"])
    assert not (directory / "large").exists()
    directory.mkdir(parents=True)
    (directory / "trees").write_text("2")
    second.upload_artifact("models", "m")

    assert {path.name for path in third.get_directory("models", "m").rglob("*") if path.is_file()} == {
        "weights",
        "trees",
    }
    assert objects.read_bytes("artifacts/models/m/leftover") is None
    third.delete_artifact("models", "m")
    assert not first.has_artifact("models", "m") and not objects.list_objects("artifacts")


def test_clear_downloads_frees_local_disk():
    objects = ObjectStore("s3a://aln/downloads")
    objects.write_bytes("file", b"content")
    path = objects.download_file("file")
    objects.clear_downloads()
    assert not path.exists()
    assert objects.download_file("file").read_bytes() == b"content"


def test_lease_is_exclusive_renewed_and_expires(caplog):
    caplog.set_level(logging.INFO, "aln_jobs")
    ObjectStore("s3a://aln/locked").write_bytes("locks/tables.lock", b'{"holder": "a dead run"}')
    events = []

    def hold_lock(_):
        with locks.acquire_lock(ObjectStore("s3a://aln/locked"), "tables", "test"):
            events.append("acquired")
            time.sleep(6 if len(events) == 1 else 0.2)  # the first owner must renew its lease
            events.append("released")

    with patch.object(locks, "LEASE_SECONDS", 5.0), ThreadPoolExecutor() as pool:
        list(pool.map(hold_lock, range(3)))
    assert events == ["acquired", "released"] * 3
    assert "a dead run" in caplog.text


def test_tables_and_raw_files_are_read(tmp_path):
    tables = create_table_store("s3a://aln/raw/lake")
    rows = [{"entity": 1, "type": "item", "service": "s", "key": "a"}]
    tables.commit_writes(TableWrite(ENTITIES, rows))
    with QueryEngine(tables) as engine:
        assert tables.read_rows(ENTITIES) == engine.fetch_rows("from entities") == rows
    for name in ("logs/a.csv", "logs/2026/b.csv", "logs/.hidden.csv", "logs2/c.csv"):
        ObjectStore("s3a://aln/raw").write_bytes(name, b"text")

    def list_formats(pattern):
        return [(file.name.removeprefix("s3a://aln/raw/"), file.format) for file in list_files(tmp_path, pattern)]

    assert list_formats("s3://aln/raw/logs/") == [("logs/2026/b.csv", "csv"), ("logs/a.csv", "csv")]
    assert list_formats("s3a://aln/raw/*/c.csv") == [("logs2/c.csv", "csv")]
    assert list_formats("s3a://aln/raw/lake/entities") == [("lake/entities", "delta")]
    assert list_files(tmp_path, "s3a://aln/raw/logs/a.csv")[0].path.read_text() == "text"


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("raw/*.csv", ["raw/[1].csv", "raw/a.csv"]),
        ("raw/**/*.csv", ["raw/[1].csv", "raw/a.csv", "raw/archive/2025/older.csv", "raw/archive/old.csv"]),
        ("raw/*/*.csv", ["raw/archive/old.csv"]),
        ("raw/arch*", ["raw/archive/2025/older.csv", "raw/archive/old.csv"]),
        ("raw*/?.csv", ["raw/a.csv", "raw2/b.csv"]),
        ("raw/[1].csv", ["raw/[1].csv"]),
        ("raw/missing", []),
    ],
)
def test_glob_selects_same_files_locally_and_on_s3(pattern, expected, empty_workspace):
    names = ["a.csv", "[1].csv", "~$a.csv", "_temporary/c.csv", "archive/old.csv", "archive/2025/older.csv"]
    for name in [*(f"raw/{name}" for name in names), "raw2/b.csv"]:
        empty_workspace.write_file(name, "text")
        ObjectStore("s3a://aln/globs").write_bytes(name, b"text")
    for prefix in ("", "s3a://aln/globs/"):
        files = list_files(empty_workspace.root, prefix + pattern)
        assert [file.name.removeprefix(prefix) for file in files] == expected


def test_directory_is_listed_without_its_siblings(tmp_path):
    ObjectStore("s3a://aln/listed").write_bytes("a.csv", b"text")
    with patch.object(ObjectStore, "list_objects", autospec=True, side_effect=ObjectStore.list_objects) as list_objects:
        assert len(list_files(tmp_path, "s3://aln/listed/")) == 1
    assert [call.args[1] for call in list_objects.call_args_list] == ["listed"]
