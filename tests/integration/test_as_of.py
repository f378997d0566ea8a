"""As-of dates in the future."""

import os
from datetime import UTC, date, datetime, timedelta
from unittest.mock import patch

import pytest

from aln_jobs.pipeline.definitions import STAGES
from aln_jobs.pipeline.runner import run_stages
from tests.support.daily_runs import CURRENT_AUDIENCES_QUERY, SATURDAY


@pytest.mark.parametrize("command", [["run"], ["ready"], ["evaluate"], ["lift", "tea"]], ids=lambda command: command[0])
def test_as_of_after_tomorrow_is_usage_error(command, small_workspace):
    day = datetime.now(UTC).date() + timedelta(3)
    modification_times = small_workspace.get_modification_times()

    error = small_workspace.run_command(*command, "--as-of", day, exit_code=2).error

    assert f"--as-of={day}" in str(error)
    assert small_workspace.get_modification_times() == modification_times


def test_lake_with_future_run_recovers_on_next_run(small_workspace, tmp_path):
    workspace = small_workspace.copy_to(tmp_path / "workspace")
    first_start = datetime(2026, 2, 28, 12, tzinfo=UTC)
    second_start = first_start + timedelta(hours=1)
    with patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
        future_parameters = workspace.create_parameters(date(2026, 3, 20), first_start, skip_gates=True)
        with patch("aln_jobs.pipeline.stages.score.delete_future_runs"):  # as in the release that accepted this day
            run_stages(workspace.create_context(first_start), future_parameters, STAGES)
        assert workspace.run_query("select distinct as_of from current_audiences") == [("2026-03-20",)]

        run_stages(workspace.create_context(second_start), workspace.create_parameters(SATURDAY, second_start), STAGES)

    for query in (CURRENT_AUDIENCES_QUERY, "from audiences order by all", "from traits order by all", "from campaigns"):
        assert workspace.run_query(query) == small_workspace.run_query(query)
    assert not (workspace.root / "lake/ledger/models/2026-03-20.json").exists()
