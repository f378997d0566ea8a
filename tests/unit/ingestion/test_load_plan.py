from datetime import datetime

import pytest
import yaml

from aln_jobs.ingestion.load_plan import LoadHistory, MissingOptOutsError, NoDataFilesError, plan_loads
from aln_schemas.config.workspace import Workspace

CONFIG = {
    "events": {"log": {"service": "s", "path": "events", "user": "u", "item": "i", "time": "t", "action": "buy"}},
    "items": {"all": {"service": "s", "path": "items", "item": "i"}},
    "opt_outs": {"web": {"path": "opt_outs", "user": "u"}},
}


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "aln.yaml").write_text(yaml.safe_dump(CONFIG))
    for section in ("events", "items"):
        (tmp_path / section).mkdir()
        for name in ("a.csv", "b.csv"):
            (tmp_path / section / name).write_text("u,i,t\n")
    return Workspace.open(tmp_path)


def build_loads(workspace, section, duplicate_count=0):
    """Return the rows of `loads` after all files of `section` have been read."""
    [load_plan] = plan_loads(workspace, LoadHistory(), [section])
    return [
        {
            "section": section,
            "source": load_plan.name,
            "file": file.name,
            "stamp": file.version,
            "mapping": load_plan.mapping_hash,
            "load": 1,
            "duplicate": duplicate_count,
            "first_time": datetime(2026, 3, 1),
            "last_time": datetime(2026, 3, 2),
        }
        for file in load_plan.files
    ]


def test_unchanged_files_are_skipped(workspace):
    assert plan_loads(workspace, LoadHistory(build_loads(workspace, "events")), ["events"]) == []


@pytest.mark.parametrize(
    ("section", "duplicate_count", "expected_files"),
    [
        ("events", 0, ["events/a.csv"]),
        ("events", 1, ["events/a.csv", "events/b.csv"]),
        ("items", 0, ["items/a.csv", "items/b.csv"]),
    ],
)
def test_changed_file_reloads_dependent_files(section, duplicate_count, expected_files, workspace):
    history = LoadHistory(build_loads(workspace, section, duplicate_count))
    (workspace.root / section / "a.csv").write_text("u,i,t\n1,2,3\n")
    [load_plan] = plan_loads(workspace, history, [section])
    assert [file.name for file in load_plan.files] == expected_files
    assert load_plan.remapped_files == []


def test_recreated_table_reloads_all_files(workspace):
    history = LoadHistory(build_loads(workspace, "events"), table_ids={"events": ["new-id"]})
    [load_plan] = plan_loads(workspace, history, ["events"])
    assert load_plan.remapped_files == ["events/a.csv", "events/b.csv"]
    assert not load_plan.has_loaded_with_mapping


def test_inferred_formats_are_restored(workspace):
    [first_plan] = plan_loads(workspace, LoadHistory(), ["events"])
    group, name = first_plan.formats_entry_name.split("/")
    [load_plan] = plan_loads(workspace, LoadHistory(inferred_formats={name: {"decimal": ["comma"]}}), ["events"])
    assert group == "habits"
    assert load_plan.inferred_formats == {"decimal": ["comma"]}


def test_missing_opt_outs_are_rejected(workspace):
    with pytest.raises(MissingOptOutsError) as error:
        plan_loads(workspace, LoadHistory(), ["opt_outs"])
    assert error.value.source_key == "opt_outs.web"


def test_missing_files_are_rejected_only_before_first_load(workspace):
    history = LoadHistory(build_loads(workspace, "events"))
    (workspace.root / "events").rename(workspace.root / "archive")
    assert plan_loads(workspace, history, ["events"]) == []
    with pytest.raises(NoDataFilesError) as error:
        plan_loads(workspace, LoadHistory(), ["events"])
    assert error.value.key == "events.log.path"
