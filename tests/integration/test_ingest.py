"""The ingest stage: row accounting, reloaded files, recovery and attribute history."""

from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aln_jobs.ingestion.merge.load_records import QuarantineLimitError
from aln_jobs.pipeline.definitions import get_stages
from aln_jobs.pipeline.runner import run_stages
from aln_jobs.storage.spark_tables import SparkTableStore
from aln_schemas.errors import SettingsError
from aln_schemas.tables.validity import build_validity_predicate

HEADER = "user,item,time\n"


def format_config(options="action: buy", time_column="time"):
    return f"events:\n  log: {{service: shop, path: raw, user: user, item: item, time: {time_column}, {options}}}\n"


def run_ingest(workspace, exit_code=0):
    return workspace.run_command("run", "--stage", "ingest", exit_code=exit_code)


@pytest.fixture
def workspace(empty_workspace):
    empty_workspace.write_file("aln.yaml", format_config())
    return empty_workspace


def test_every_row_has_an_outcome(workspace):
    options = "action: {column: kind, values: {Order: buy}}, quantity: n, max_quarantined: 50%"
    workspace.write_file("aln.yaml", "timezone: Asia/Tokyo\n" + format_config(options))
    valid_rows = [
        "ann,a,2026-03-01T16:00:00Z,order,1",
        "ann,a,2026-03-02 01:00:00,ORDER,1",
        "ann,a,2026-03-03,order,-1",
        ",a,2026-03-01,order,1",
        "bob,a,2026-03-01,view,1",
    ]
    invalid_rows = {
        "an unreadable time": "bob,a,2026-02-30,order,1",
        "no item": "bob,,2026-03-01,order,1",
        "an unreadable quantity": "bob,a,2026-03-01,order,many",
        "a malformed row": "bob,a,2026-03-01,order,1,stray",
    }
    lines = ["user,item,time,kind,n", *valid_rows, *invalid_rows.values()]
    workspace.write_file("raw/it's ${x}.csv", "\n".join(lines))

    run_ingest(workspace)

    assert workspace.run_query("select user_id, action, day from events order by time") == [
        ("ann", "buy", "2026-03-02"),
        ("ann", "return", "2026-03-03"),
    ]
    counts = workspace.run_query("select read, accepted, duplicate, anonymous, unmapped, quarantined from loads")
    assert counts == [(9, 2, 1, 1, 1, 4)]
    quarantined_rows = workspace.run_query("select reason, raw from quarantine where file = 'raw/it''s ${x}.csv'")
    assert dict(quarantined_rows) == invalid_rows
    public_output = workspace.run_command("sql", "select * from quarantine", "--format=csv").stdout
    assert "raw" not in public_output.splitlines()[0]


def test_quarantine_limit_blocks_load_until_file_is_fixed(workspace):
    count_query = "select (select count(*) from events) a, (select count(*) from quarantine) b"
    workspace.write_file("raw/a.csv", HEADER + "ann,a,2026-03-01\nsecret,a,never\n")
    result = run_ingest(workspace, exit_code=1)
    assert isinstance(result.error, QuarantineLimitError)
    assert result.error.quarantined_counts == {"events.log": 1}
    assert "an unreadable time" in result.stderr
    assert "secret" not in result.stderr
    assert workspace.run_query(count_query) == [(0, 1)]

    workspace.write_file("raw/a.csv", HEADER + "ann,a,2026-03-01\nsecret,a,2026-03-02\n")
    run_ingest(workspace)
    assert workspace.run_query(count_query) == [(2, 0)]


def test_changed_added_and_deleted_files_update_events_and_triples(workspace):
    def update_graph():
        workspace.run_command("run", "--stage", "ingest", "--stage", "triples", "--as-of", "2026-04-01")
        events = workspace.run_query("select user_id, day from events order by all")
        edge_query = "select key, day from triples join entities on head = entity where kind = 'action' order by all"
        assert workspace.run_query(edge_query) == events
        return [f"{user_id} {day[5:]}" for user_id, day in events]

    export_rows = "ann,a,2026-02-27\nbob,a,2026-03-01\ncat,a,2026-03-02\ndan,a,2026-03-03\n"
    workspace.write_file("raw/export.csv", HEADER + export_rows)
    workspace.write_file("raw/second.csv", HEADER + "cat,a,2026-03-02\n")
    archived_path = workspace.write_file("raw/old.csv", HEADER + "old,a,2026-01-01\n")
    assert update_graph() == ["ann 02-27", "bob 03-01", "cat 03-02", "dan 03-03", "old 01-01"]

    # Within its new time range, the export drops dan, and cat, whose event another file still has.
    workspace.write_file("raw/export.csv", HEADER + "bob,a,2026-03-01\neve,a,2026-03-04\n")
    workspace.write_file("raw/late.csv", HEADER + "fay,a,2026-02-01\nann,a,2026-02-27\n")
    archived_path.unlink()
    assert update_graph() == ["ann 02-27", "bob 03-01", "cat 03-02", "eve 03-04", "fay 02-01", "old 01-01"]


def test_overwritten_export_keeps_history_despite_late_rows(workspace):
    """The date order of the later files is ambiguous, so it must come from the first file."""

    def load_export(*days, late_row=""):
        rows = "".join(f"u{index},a,{day}/2026 1{index}:00\n" for day in days for index in range(5))
        workspace.write_file("raw/export.csv", HEADER + late_row + rows)
        run_ingest(workspace)
        return [count for (count,) in workspace.run_query("select count(*) from events group by day order by day")]

    assert load_export("27/02", "28/02", "01/03") == [5, 5, 5]
    assert load_export("02/03", late_row="late,a,27/02/2026 23:59\n") == [6, 5, 5, 5]
    for _ in range(2):
        assert load_export("02/03", "03/03", late_row="late,a,01/03/2026 09:00\n") == [6, 5, 6, 5, 5]


def test_invalid_utf8_in_parquet_is_quarantined(workspace):
    workspace.write_file("aln.yaml", format_config("action: buy, max_quarantined: 50%"))
    rows = pa.table({"user": [b"ann", b"\xff\xfe"], "item": ["a", "a"], "time": ["2026-03-01"] * 2})
    pq.write_table(rows, workspace.write_file("raw/a.parquet", ""))

    assert "1 accepted, 1 quarantined" in run_ingest(workspace).stderr


def test_event_id_duplicates_are_removed_after_interrupted_commit(workspace, monkeypatch):
    workspace.write_file("aln.yaml", format_config("action: buy, id: id"))
    header = "id,user,item,time\n"
    workspace.write_file("raw/a.csv", header + "1,ann,a,2026-03-02\n1,ann,b,2026-03-02\n2,ann,b,2026-03-02\n")
    run_ingest(workspace)
    workspace.write_file("raw/b.csv", header + "1,ann,a,2026-02-01\n2,ann,b,2026-04-01\n")
    commit_writes = SparkTableStore.commit_writes

    def fail_before_event_days(store, *writes):
        index = [write.table.name for write in writes].index("event_days")
        commit_writes(store, *writes[:index])
        raise OSError("No space left on device")

    with monkeypatch.context() as patches:
        patches.setattr(SparkTableStore, "commit_writes", fail_before_event_days)
        run_ingest(workspace, exit_code=1)
    run_ingest(workspace)

    daily_counts = workspace.run_query("select day, events from event_days order by 1")
    assert daily_counts == [("2026-02-01", 1), ("2026-03-02", 2)]
    assert workspace.run_query("select event_id, item_id, day from events order by all") == [
        ("1", "a", "2026-02-01"),
        ("1", "b", "2026-03-02"),
        ("2", "b", "2026-03-02"),
    ]


def test_changed_mapping_replaces_only_reloadable_events(workspace):
    workspace.write_file("aln.yaml", format_config(time_column="shipped"))
    workspace.write_file("raw/a.csv", "user,item,time,shipped\nold,a,2026-01-01,2026-01-02\n")
    run_ingest(workspace)
    workspace.write_file("raw/a.csv", "user,item,time,shipped\nann,a,2026-03-01,2026-05-09\n")
    run_ingest(workspace)
    workspace.write_file("aln.yaml", format_config())

    assert "events.log" in run_ingest(workspace).stderr

    for table in ("events", "event_days"):
        assert workspace.run_query(f"select day from {table} order by 1") == [("2026-01-02",), ("2026-03-01",)]


def test_item_change_is_valid_from_its_load_date(workspace):
    workspace.write_file("raw/a.csv", HEADER + "ann,a,2026-03-01\n")

    def load_items(day, attributes, lines):
        source = f"items:\n  all: {{service: shop, path: items.jsonl, item: sku, attributes: {{{attributes}}}}}\n"
        workspace.write_file("aln.yaml", format_config() + source)
        workspace.write_file("items.jsonl", "\n".join(lines))
        started_at = datetime(2026, 3, day, 2, tzinfo=UTC)
        parameters = workspace.create_parameters(started_at.date(), started_at)
        run_stages(workspace.create_context(started_at), parameters, get_stages("ingest"))

    def get_values(as_of):
        predicate = build_validity_predicate(as_of)
        query = f"select item_id || ':' || value from items where {predicate} and name is not null order by 1"
        return [value for (value,) in workspace.run_query(query)]

    load_items(5, "tag: tags", ['{"sku":"a","tags":["x","y"]}', '{"sku":"b","tags":"x"}'])
    changed_items = ['{"sku":"a","tags":["y","z"],"size":"L"}', '{"sku":"c","tags":["x"],"size":""}']
    load_items(9, "tag: tags, size: size", changed_items)

    assert get_values(date(2020, 1, 1)) == get_values(date(2026, 3, 8)) == ["a:L", "a:x", "a:y", "b:x", "c:"]
    assert get_values(date(2026, 3, 9)) == ["a:L", "a:y", "a:z", "b:x", "c:", "c:x"]


@pytest.mark.parametrize(
    ("arguments", "expected_value"),
    [
        (["run"], "events.log.path"),
        (["run", "--as-of", "03/01/2026"], "2026-03-01"),
        (["run", "--stage", "digest"], "consent, ingest"),
        (["run", "--campaign", "tea"], "campaigns/tea.yaml"),
        (["sql", "select 1"], "aln run"),
    ],
)
def test_usage_error_exits_with_2(arguments, expected_value, workspace):
    result = workspace.run_command(*arguments, exit_code=2)

    assert isinstance(result.error, SettingsError)
    assert expected_value in result.stderr
