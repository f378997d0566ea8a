import pytest

from tests.support.daily_runs import MONDAY, TUESDAY


@pytest.fixture(scope="session")
def daily_runs_workspace(small_workspace, tmp_path_factory):
    """`small_workspace` after two more daily runs, on Monday and Tuesday. A test that writes must use a copy."""
    workspace = small_workspace.copy_to(tmp_path_factory.mktemp("daily_runs") / "workspace")
    for day in (MONDAY, TUESDAY):
        workspace.run_command("run", "--as-of", day)
    return workspace
