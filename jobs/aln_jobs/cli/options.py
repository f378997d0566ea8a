"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from aln_jobs.api import Client
from aln_jobs.cli.output import show_progress

AsOfOption = Annotated[
    str | None, typer.Option("--as-of", metavar="DAY", help="Use the data from before this date. Default: today.")
]
CampaignArgument = Annotated[str, typer.Argument(metavar="CAMPAIGN", help="The campaign's file name, without .yaml.")]
WorkspaceOption = Annotated[
    Path | None,
    typer.Option("--workspace", metavar="DIR", help="The directory with aln.yaml. Default: the current one."),
]


def create_client(context: typer.Context, workspace_directory: Path | None) -> Client:
    """Create a client for `--workspace`, which may precede the command (then it is in `context.obj`) or follow it."""
    return Client(workspace_directory or context.obj or Path(), show_progress=show_progress)
