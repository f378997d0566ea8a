"""The dates of `small_workspace` and `daily_runs_workspace`, and queries of their audiences."""

from datetime import date

SATURDAY = date(2026, 2, 28)
SUNDAY = date(2026, 3, 1)
MONDAY = date(2026, 3, 2)
TUESDAY = date(2026, 3, 3)
CURRENT_AUDIENCES_QUERY = "from current_audiences order by all"


def read_audiences(workspace, *days):
    """Return the sorted rows of `audiences` for the as-of dates `days`."""
    return workspace.run_query(f"from audiences where as_of::text in {[*map(str, days)]} order by all")
