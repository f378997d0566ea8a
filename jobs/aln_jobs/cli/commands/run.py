"""`aln run`."""

from typing import Annotated

import typer

from aln_jobs.cli.options import AsOfOption, WorkspaceOption, create_client
from aln_jobs.pipeline.definitions import STAGES

_STAGE_NAMES = ", ".join(stage.name for stage in STAGES)


def run_pipeline(
    context: typer.Context,
    as_of: AsOfOption = None,
    campaigns: Annotated[
        list[str] | None, typer.Option("--campaign", metavar="NAME", help="Score only these campaigns.")
    ] = None,
    stages: Annotated[
        list[str] | None, typer.Option("--stage", metavar="NAME", help=f"Run only these of: {_STAGE_NAMES}.")
    ] = None,
    skip_gates: Annotated[bool, typer.Option("--skip-gates", help="Continue although a source is overdue.")] = False,
    workspace_directory: WorkspaceOption = None,
) -> None:
    """Run every stage that is out of date, from the raw files to the published audiences."""
    client = create_client(context, workspace_directory)
    client.run_pipeline(as_of=as_of, campaigns=campaigns or (), stages=stages or (), skip_gates=skip_gates)
