"""`aln ready`, and a run whose event source is overdue."""

from aln_jobs.ingestion.freshness import OverdueSourcesError
from aln_schemas.errors import ReadinessCheckError
from tests.support.daily_runs import CURRENT_AUDIENCES_QUERY


def test_header_only_file_stops_run_but_opt_out_applies(daily_runs_workspace, tmp_path):
    workspace = daily_runs_workspace.copy_to(tmp_path / "workspace")
    ((user_id,),) = workspace.run_query("select min(user_id) from current_audiences")
    assert "shop" in str(workspace.run_command("ready", "--as-of=2026-03-04", exit_code=1).error)
    workspace.write_file("raw/shop/new.csv", "customer_id,sku,at,event,price\n")
    workspace.write_file("raw/unsubscribed.csv", f"customer_id\n{user_id}")
    workspace.run_command("ready", "--as-of=2026-03-04")

    error = workspace.run_command("run", "--as-of=2026-03-04", exit_code=1).error

    assert isinstance(error, OverdueSourcesError)
    assert list(error.sources) == ["shop"]
    expected_rows = [row for row in daily_runs_workspace.run_query(CURRENT_AUDIENCES_QUERY) if user_id not in row]
    assert workspace.run_query(CURRENT_AUDIENCES_QUERY) == expected_rows
    assert "Stale" in workspace.run_command("status").stdout


def test_ready_distinguishes_failure_from_overdue_source(small_workspace, tmp_path):
    workspace = small_workspace.copy_to(tmp_path / "workspace")
    workspace.run_command("ready", "--as-of=2026-03-04", exit_code=1)
    max(workspace.root.glob("lake/event_days/_delta_log/*.json")).write_text("corrupt")

    error = workspace.run_command("ready", "--as-of=2026-03-04", exit_code=3).error

    assert isinstance(error, ReadinessCheckError)
