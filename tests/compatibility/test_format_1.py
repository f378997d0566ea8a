"""A workspace written by the release with format version 1 (see write_fixture.py) must open in every later release."""

import json
import shutil
import tarfile
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from aln_jobs.pipeline import migrations
from aln_jobs.pipeline.definitions import STAGES
from aln_jobs.pipeline.models import find_parent_model, is_training_day
from aln_jobs.storage import query
from aln_jobs.storage.tables import TableStore
from aln_schemas.tables import AUDIENCES, RUNS, TABLES
from aln_schemas.tables.table import Column

ARCHIVE = Path(__file__).with_name("format_1.tar.xz")
AS_OF = date(2026, 3, 3)
SCORES_QUERY = f"select campaign, user_id, holdout, model_version, score from audiences where as_of = '{AS_OF}'"
ERASED_USER = "u19"


@pytest.fixture
def workspace(empty_workspace):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(empty_workspace.root, filter="data")
    return empty_workspace


def read_scores(workspace):
    return {tuple(key): score for *key, score in workspace.run_query(SCORES_QUERY)}


def read_user_ids(csv_path):
    return {line.split(",")[0] for line in csv_path.read_text().splitlines()[1:]}


def test_fixture_contains_no_local_path(workspace):
    for path in filter(Path.is_file, workspace.root.rglob("*")):
        content = str(pq.ParquetFile(path).read().to_pydict()).encode() if path.suffix == ".parquet" else b""
        content += path.read_bytes()
        assert not any(prefix in content for prefix in (b"/tmp/", b"/home/", b"/root/", b"file:/")), path


def test_every_stage_is_up_to_date(workspace):
    files = workspace.get_modification_times()
    assert workspace.run_command("run", "--as-of", AS_OF).stderr.count("up to date") == len(STAGES)
    assert workspace.get_modification_times() == files


def test_stored_model_reproduces_stored_audiences(workspace):
    expected = read_scores(workspace)
    assert len({campaign for campaign, *_ in expected}) == 9
    for name in ("artifacts/vectors", "ledger/vectors", "ledger/audiences"):
        shutil.rmtree(workspace.root / "lake" / name)

    stderr = workspace.run_command("run", "--as-of", AS_OF).stderr

    assert "9 audiences" in stderr and len(list(workspace.root.glob("lake/artifacts/vectors/*"))) == 1
    assert read_scores(workspace) == pytest.approx(expected, abs=1e-3)  # CPUs differ in rounding


def test_next_day_keeps_model_consent_identity_and_export_history(workspace, monkeypatch):
    monkeypatch.setattr("aln_jobs.storage.spark_tables.MAX_TINY_TABLE_ROWS", 0)  # as for a large lake
    for path in workspace.root.glob("campaigns/*.yaml"):
        if path.stem not in ("rule", "list"):
            path.unlink()
    next_day = AS_OF + timedelta(1)
    models = workspace.run_query("select distinct model_version from audiences")
    experiments = workspace.run_query("select distinct campaign, experiment from campaign_runs order by 1")
    exported = read_user_ids(workspace.root / "exports/csv/members.csv")
    (converter,), *_ = workspace.run_query(
        "select user_id from current_audiences where campaign = 'rule' order by rank"
    )
    orders = [f"u{user},s{user % 120},{AS_OF}T12:00:00Z,9,view" for user in range(100)]
    orders.append(f"{converter},s1,{AS_OF}T12:00:00Z,9,buy")
    workspace.write_file("raw/orders/next.csv", "\n".join(["user,sku,time,price,action", *orders]))
    with (workspace.root / "raw/trips.csv").open("a") as file:
        file.write(f"t3,new-hotel,{AS_OF}T12:00:00Z\n")

    workspace.run_command("run", "--as-of", next_day)
    workspace.run_command("export", "rule", "--out", workspace.root / "next")

    assert workspace.run_query("select distinct as_of from current_audiences") == [(str(next_day),)]
    assert workspace.run_query("select distinct model_version from audiences") == models
    assert workspace.run_query("select distinct campaign, experiment from campaign_runs order by 1") == experiments
    assert workspace.run_query("select user_id from events where item_id = 'new-hotel'") == [("u3",)]
    assert workspace.run_query("select user_id from opt_outs order by 1") == [("u13",), ("u7",)]
    assert not workspace.run_query("from current_audiences where user_id in ('u7', 'u13')")
    assert not workspace.run_query(f"from events where user_id = '{ERASED_USER}'")
    members = {user for (user,) in workspace.run_query("select user_id from current_audiences where campaign = 'rule'")}
    removed = read_user_ids(workspace.root / "next/removed.csv")
    assert converter in removed and removed == exported - members


def test_next_training_day_starts_from_stored_model(workspace):
    monday = AS_OF + timedelta(6)
    ((stored_model,),) = workspace.run_query("select distinct model_version from audiences")
    for path in workspace.root.glob("campaigns/*.yaml"):
        if path.stem != "gcn":
            path.unlink()

    workspace.run_command("run", "--as-of", monday, "--stage=triples", "--stage=snapshot", "--stage=train")

    record = json.loads((workspace.root / f"lake/ledger/models/{monday}.json").read_text())
    assert stored_model == record["parent"] != record["version"]


@pytest.mark.parametrize("is_migrated_first", [False, True])
@pytest.mark.parametrize("genres", ["department: department", "department: department, category: category, x: title"])
def test_changed_genres_invalidate_stored_model(genres, is_migrated_first, workspace):
    if is_migrated_first:
        workspace.run_command("run", "--as-of", AS_OF)
    config = (workspace.root / "aln.yaml").read_text()
    workspace.write_file("aln.yaml", config.replace("department: department, category: category", genres))
    workspace.run_command("run", "--stage=consent")

    context = workspace.create_context()
    parameters = workspace.create_parameters(AS_OF + timedelta(1))
    assert is_training_day(context, parameters) and find_parent_model(context, parameters.as_of) is None


def test_later_release_reads_lake_and_resumes_interrupted_migration(workspace, monkeypatch):
    extended_table = replace(AUDIENCES, columns=(*AUDIENCES.columns, Column("tier", "long", "", is_required=False)))
    tables = [*(extended_table if table is AUDIENCES else table for table in TABLES), replace(RUNS, name="new_table")]
    for module in (migrations, query):
        monkeypatch.setattr(module, "TABLES", tables)
    counts_query = "select count(*), count(tier), (select count(*) from new_table) from audiences"
    expected = [(len(read_scores(workspace)), 0, 0)]
    assert workspace.run_query(counts_query) == expected
    update_schema = TableStore.update_schema

    def fail_on_new_table(store, table):
        if table.name == "new_table":
            raise OSError("No space left on device")
        update_schema(store, table)

    with monkeypatch.context() as patcher:
        patcher.setattr(TableStore, "update_schema", fail_on_new_table)
        workspace.run_command("run", "--stage=consent", exit_code=1)
    assert workspace.run_query(counts_query) == expected
    workspace.run_command("run", "--stage=consent")

    context = workspace.create_context()
    assert not migrations.needs_migration(context) and context.tables.has_table(tables[-1])
    assert context.tables.open_table(AUDIENCES).schema().fields[-1].name == "tier"
    assert workspace.run_query(counts_query) == expected
