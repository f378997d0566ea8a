"""`aln ready`."""

import typer

from aln_jobs.cli.options import AsOfOption, WorkspaceOption, create_client
from aln_schemas.errors import RunError


def check_readiness(
    context: typer.Context, as_of: AsOfOption = None, workspace_directory: WorkspaceOption = None
) -> None:
    """Exit with 0 if every source that is due has delivered, with 1 if one has not, and with 3 if the check fails."""
    if overdue_sources := create_client(context, workspace_directory).find_overdue_sources(as_of=as_of):
        raise RunError(f"No new files yet from: {', '.join(overdue_sources)}.")
    print("The sources are ready.")
