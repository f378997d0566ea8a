"""The validate stage and the readiness check. They read only small tables, which these tests write directly."""

from datetime import date, timedelta

import pytest

from aln_jobs.ingestion.freshness import OverdueSourcesError
from aln_jobs.pipeline.migrations import migrate_lake
from aln_jobs.pipeline.workflows.readiness import find_overdue_sources
from aln_jobs.storage.validation import TableValidationError
from aln_schemas.tables import CAMPAIGN_RUNS, EVENT_DAYS, LOADS, SOURCE_CHECKS
from aln_schemas.tables.writes import Append, TableWrite

SUNDAY = date(2026, 3, 1)
SOURCE = "{service: shop, path: raw, user: u, item: i, time: t, action: buy}"
MISSING_SATURDAY = {"orders": lambda age: 500 if age > 1 else 0, "clicks": lambda age: 9000}


def write_history(workspace, sources, *, min_age=1, has_audience=True):
    """Write `event_days`. Each source is a function from a day's age (1 is the Saturday) to its event count."""
    workspace.write_file("aln.yaml", "events:\n" + "".join(f"  {name}: {SOURCE}\n" for name in sources))
    context = workspace.create_context()
    migrate_lake(context)
    tables = context.tables
    campaign_runs = [{"campaign": "c", "as_of": date(2026, 1, 1)}] if has_audience else []
    tables.commit_unvalidated(TableWrite(CAMPAIGN_RUNS, campaign_runs))
    constant_columns = {"service": "shop", "action": "buy", "digest": 1}
    rows = [
        {"source": name, "day": SUNDAY - timedelta(age), "events": count_events(age), **constant_columns}
        for name, count_events in sources.items()
        for age in range(min_age, 90)
        if count_events(age)
    ]
    tables.commit_unvalidated(TableWrite(EVENT_DAYS, rows))


def run_validate(workspace, *options, as_of=SUNDAY, exit_code=0):
    return workspace.run_command("run", "--stage=validate", "--as-of", as_of, *options, exit_code=exit_code)


def assert_overdue(workspace, *expected_sources):
    error = run_validate(workspace, exit_code=1).error
    assert isinstance(error, OverdueSourcesError)
    assert error.sources == expected_sources


def test_overdue_source_fails_until_skipped(empty_workspace):
    write_history(empty_workspace, MISSING_SATURDAY)

    assert_overdue(empty_workspace, "orders")
    assert empty_workspace.run_query("from source_checks") == []
    latest_event_date = "2026-02-27"  # named only by the error
    assert latest_event_date in empty_workspace.run_command("status").stdout

    run_validate(empty_workspace, "--skip-gates")
    query = "select source, quiet_days, tolerated_days, was_skipped from source_checks order by 1"
    assert empty_workspace.run_query(query) == [("clicks", 0, 0, True), ("orders", 1, 1, True)]
    assert latest_event_date not in empty_workspace.run_command("status").stdout


def test_lag_of_first_run_is_tolerated_until_it_grows(empty_workspace):
    write_history(empty_workspace, {"slow": lambda age: 500}, min_age=5, has_audience=False)
    assert "events.slow" in run_validate(empty_workspace, as_of=SUNDAY - timedelta(2)).stderr

    write_history(empty_workspace, {"slow": lambda age: 500}, min_age=4)
    run_validate(empty_workspace, as_of=SUNDAY - timedelta(1))
    assert_overdue(empty_workspace, "slow")


def test_constant_lag_across_closed_day_passes(empty_workspace):
    sources = {"slow": lambda age: 0 if age % 7 == 1 else 500}
    for run_age in range(9, -1, -1):
        write_history(empty_workspace, sources, min_age=run_age + 2, has_audience=run_age < 9)
        run_validate(empty_workspace, as_of=SUNDAY - timedelta(run_age))


def test_empty_load_after_partial_day_fails(empty_workspace):
    write_history(empty_workspace, {"orders": lambda age: 500 if age > 1 else 40})
    run_validate(empty_workspace, as_of=SUNDAY - timedelta(1))
    empty_load = {"section": "events", "source": "orders", "load": 1, "read": 0}
    empty_workspace.create_context().tables.commit_unvalidated(TableWrite(LOADS, [empty_load], Append()))

    assert_overdue(empty_workspace, "orders")


def test_overdue_source_is_ready_once_it_has_new_files(empty_workspace):
    write_history(empty_workspace, {"orders": MISSING_SATURDAY["orders"]})
    context = empty_workspace.create_context()
    parameters = empty_workspace.create_parameters(SUNDAY)
    archived_load = {"section": "events", "source": "orders", "file": "raw/old.csv", "load": 1, "read": 500}
    context.tables.commit_unvalidated(TableWrite(LOADS, [archived_load], Append()))
    assert find_overdue_sources(context, parameters) == ["orders"]

    empty_workspace.write_file("raw/new.csv", "u,i,t\nann,a,2026-02-28\n")
    assert find_overdue_sources(context, parameters) == []


def test_data_docs_show_failed_validation(empty_workspace):
    write_history(empty_workspace, MISSING_SATURDAY)
    invalid_row = {"as_of": SUNDAY, "source": "orders", "overdue_days": 1}
    with pytest.raises(TableValidationError):
        empty_workspace.create_context().tables.commit_writes(TableWrite(SOURCE_CHECKS, [invalid_row]))

    empty_workspace.run_command("data-docs")

    (page,) = empty_workspace.root.glob("reports/data-docs/validations/source_checks/**/*.html")
    assert "overdue_days" in page.read_text()
    assert "Failed" in page.read_text()
    assert "source_checks" in (empty_workspace.root / "reports/data-docs/index.html").read_text()
