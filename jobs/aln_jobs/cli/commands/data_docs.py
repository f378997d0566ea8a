"""`aln data-docs`."""

from typing import Annotated

import typer

from aln_jobs.cli.options import WorkspaceOption, create_client


def build_data_docs(
    context: typer.Context,
    run_count: Annotated[int, typer.Option("--runs", min=1, help="The number of latest runs to include.")] = 7,
    workspace_directory: WorkspaceOption = None,
) -> None:
    """Build Great Expectations' Data Docs from the stored validation results, and print their path."""
    print(create_client(context, workspace_directory).build_data_docs(run_count=run_count))
