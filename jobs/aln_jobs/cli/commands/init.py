"""`aln init`."""

from pathlib import Path
from typing import Annotated

import typer

from aln_jobs.cli.options import WorkspaceOption, create_client


def generate_config(
    context: typer.Context,
    source_directory: Annotated[Path, typer.Argument(metavar="DIR", help="The directory with your raw files.")],
    workspace_directory: WorkspaceOption = None,
) -> None:
    """Generate aln.yaml from the files in a directory."""
    config = create_client(context, workspace_directory).generate_config(source_directory)
    print(
        f"{config.text}\nWritten to {config.path}. Next: `aln check`, then write campaigns/NAME.yaml, then `aln run`."
    )
