"""`aln maintain`."""

import os
import shutil

from deltalake import DeltaTable

from aln_jobs.pipeline.definitions import STAGES
from tests.support.daily_runs import MONDAY, SATURDAY, TUESDAY, read_audiences

AUDIENCES_QUERY = "from audiences order by all"


def test_maintenance_applies_retention_and_keeps_checkpoints(daily_runs_workspace, tmp_path):
    workspace = daily_runs_workspace.copy_to(tmp_path / "workspace")
    config_text = (workspace.root / "aln.yaml").read_text()
    artifacts_directory = workspace.root / "lake/artifacts"
    workspace.write_file("aln.yaml", config_text + "\nretention: {artifact_days: 1}")
    shutil.copytree(min(artifacts_directory.glob("models/*")), artifacts_directory / "models/2026-01-05-unused")
    orphan_path = workspace.write_file("lake/events/month=2026-01-01/orphan.parquet", "left by a crashed run")
    os.utime(orphan_path, (0, 0))

    workspace.run_command("maintain")

    days_by_kind = {
        directory.name: sorted(path.name[:10] for path in directory.iterdir())
        for directory in artifacts_directory.iterdir()
    }
    recent_days = [str(MONDAY), str(TUESDAY)]
    assert days_by_kind == {"models": [str(SATURDAY), str(MONDAY)], "snapshots": recent_days, "vectors": recent_days}
    assert not orphan_path.exists()
    assert len(DeltaTable(workspace.root / "lake/assignments").file_uris()) == 1
    assert workspace.run_query(AUDIENCES_QUERY) == daily_runs_workspace.run_query(AUDIENCES_QUERY)
    # Every generated user id starts with four zeros, and compaction must not write one to the file statistics.
    assert not any('"0000' in path.read_text() for path in workspace.root.glob("lake/*/_delta_log/*.json"))
    assert workspace.run_command("run", "--as-of", TUESDAY).stderr.count("up to date") == len(STAGES)

    workspace.write_file("aln.yaml", config_text + "\nretention: {audience_days: 2}")
    workspace.run_command("maintain")
    assert workspace.run_query(AUDIENCES_QUERY) == read_audiences(daily_runs_workspace, MONDAY, TUESDAY)
