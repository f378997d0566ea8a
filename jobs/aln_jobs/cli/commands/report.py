"""`aln report`."""

from pathlib import Path
from typing import Annotated

import typer

from aln_jobs.cli.options import WorkspaceOption, create_client


def write_report(
    context: typer.Context,
    campaign: Annotated[str | None, typer.Argument(metavar="[CAMPAIGN]", help="Default: all campaigns.")] = None,
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", dir_okay=False, help="Default: in reports/.")
    ] = None,
    workspace_directory: WorkspaceOption = None,
) -> None:
    """Write a self-contained HTML report, and print its path."""
    print(create_client(context, workspace_directory).write_report(campaign, output_path=output_path))
