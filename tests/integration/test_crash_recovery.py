"""Runs that crash, and runs that overlap."""

import os
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

from aln_jobs.ml.training.launcher import TrainerError
from aln_jobs.pipeline.definitions import STAGES
from aln_jobs.pipeline.runner import run_stages
from aln_jobs.pipeline.workflows.backfill import backfill_campaign
from aln_jobs.storage.spark_tables import SparkTableStore
from aln_jobs.storage.tables import TableStore
from aln_schemas.tables import RUNS
from tests.support.daily_runs import CURRENT_AUDIENCES_QUERY, MONDAY, SATURDAY, SUNDAY, read_audiences

MAX_ATTEMPTS = 40
CRITICAL_TABLES = {"opt_outs", "events", "loads", "triples", "audiences", "assignments", "current_audiences"}
DETERMINISTIC_TABLES = (
    "event_days",
    "triples",
    "quarantine",
    "seeds",
    "exclusions",
    "audiences",
    "current_audiences",
    "campaigns",
)
TIMESTAMP_COLUMNS = {"events": "loaded_at", "assignments": "assigned_at", "campaign_runs": "published_at"}


class SimulatedCrash(BaseException):
    """Like SIGKILL, it bypasses every `except Exception` handler."""


def test_run_converges_after_crash_at_every_commit(small_workspace, tmp_path):
    reference_workspace = small_workspace.copy_to(tmp_path / "reference")
    interrupted_workspace = small_workspace.copy_to(tmp_path / "interrupted")
    ((opted_out_user,),) = small_workspace.run_query("select min(user_id) from current_audiences")
    for workspace in (reference_workspace, interrupted_workspace):
        workspace.write_file("raw/unsubscribed.csv", f"customer_id\n{opted_out_user}")
        workspace.write_file(
            "raw/shop/new.csv",
            "customer_id,sku,at,event,price\nnew,S8,2026-02-28,order,1\nbad,S8,?,order,1"
            + "\n,S8,2026-02-28,view,1" * 200,
        )
    reference_workspace.run_command("run", "--as-of", SUNDAY)
    initial_rows = small_workspace.run_query(CURRENT_AUDIENCES_QUERY)
    consistent_states = [
        initial_rows,
        [row for row in initial_rows if opted_out_user not in row],
        reference_workspace.run_query(CURRENT_AUDIENCES_QUERY),
    ]
    crash_points = set()  # (number of finished stages, table name)

    def inject_crash(commit_write):
        def commit_and_crash(store, write):
            commit_write(store, write)
            if write.table is RUNS:
                return
            stages = interrupted_workspace.run_query(f"select distinct stage from runs where as_of = '{SUNDAY}'")
            crash_point = (len(stages), write.table.name)
            if crash_point not in crash_points:
                crash_points.add(crash_point)
                raise SimulatedCrash

        return commit_and_crash

    with (
        patch.object(SparkTableStore, "_commit_write", inject_crash(SparkTableStore._commit_write)),
        patch.object(TableStore, "commit_unvalidated", inject_crash(TableStore.commit_unvalidated)),
    ):
        for _ in range(MAX_ATTEMPTS):
            try:
                parameters = interrupted_workspace.create_parameters(SUNDAY)
                run_stages(interrupted_workspace.create_context(), parameters, STAGES)
                break
            except SimulatedCrash:
                assert interrupted_workspace.run_query(CURRENT_AUDIENCES_QUERY) in consistent_states

    assert {table_name for _, table_name in crash_points} > CRITICAL_TABLES
    queries = [f"from {table_name} order by all" for table_name in DETERMINISTIC_TABLES]
    queries += [f"select * exclude ({column}) from {name} order by all" for name, column in TIMESTAMP_COLUMNS.items()]
    for query in queries:
        assert interrupted_workspace.run_query(query) == reference_workspace.run_query(query), query


def test_trainer_crash_keeps_audiences_and_rerun_converges(small_workspace, daily_runs_workspace, tmp_path):
    workspace = small_workspace.copy_to(tmp_path / "workspace")
    crashing_executable = workspace.write_file("python", "#!/bin/sh\nkill -9 $$")
    crashing_executable.chmod(0o755)

    with patch("aln_jobs.ml.training.launcher.sys") as mock_sys:
        mock_sys.executable = str(crashing_executable)
        error = workspace.run_command("run", "--as-of", MONDAY, exit_code=1).error

    assert isinstance(error, TrainerError)
    assert error.return_code == -9
    assert workspace.run_query(CURRENT_AUDIENCES_QUERY) == small_workspace.run_query(CURRENT_AUDIENCES_QUERY)
    workspace.run_command("run", "--as-of", MONDAY)
    assert read_audiences(workspace, MONDAY) == read_audiences(daily_runs_workspace, MONDAY)


def test_concurrent_runs_and_backfill_on_empty_lake(small_workspace, tmp_path):
    workspace = small_workspace.copy_to(tmp_path / "workspace", with_lake=False)
    run_parameters = workspace.create_parameters(SATURDAY)
    backfill_parameters = workspace.create_parameters(SATURDAY, campaign_names=("tea",))

    with ThreadPoolExecutor() as pool, patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
        futures = [
            pool.submit(run_stages, workspace.create_context(), run_parameters, STAGES),
            pool.submit(run_stages, workspace.create_context(), run_parameters, STAGES),
            pool.submit(backfill_campaign, workspace.create_context(), backfill_parameters, SATURDAY, SATURDAY),
        ]
        assert [future.exception() for future in futures] == [None, None, None]

    for query in (
        CURRENT_AUDIENCES_QUERY,
        "from audiences order by all",
        "from triples order by all",
        "select count(*) from events",
    ):
        assert workspace.run_query(query) == small_workspace.run_query(query)
    assert workspace.run_query("select count(*), count(distinct user_id) from assignments") == [(60, 60)]
