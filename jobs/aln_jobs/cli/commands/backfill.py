"""`aln backfill`."""

from typing import Annotated

import typer

from aln_jobs.cli.options import CampaignArgument, WorkspaceOption, create_client


def backfill_campaign(
    context: typer.Context,
    campaign: CampaignArgument,
    start_date: Annotated[str, typer.Option("--from", metavar="DAY", help="The first as-of date.")],
    end_date: Annotated[
        str, typer.Option("--to", metavar="DAY", help="The last as-of date, which is always included.")
    ],
    every_days: Annotated[int, typer.Option("--every", min=1, metavar="DAYS", help="Days between audiences.")] = 1,
    replace: Annotated[
        bool, typer.Option("--replace/--no-replace", help="Recompute the days that are already published.")
    ] = False,
    stages: Annotated[
        list[str] | None, typer.Option("--stage", metavar="NAME", help="Run only these stages, for every day.")
    ] = None,
    workspace_directory: WorkspaceOption = None,
) -> None:
    """Publish the audiences that a campaign would have had on past days."""
    client = create_client(context, workspace_directory)
    client.backfill_campaign(
        campaign, start_date, end_date, every_days=every_days, replace=replace, stages=stages or ()
    )
