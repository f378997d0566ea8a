"""`aln export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from aln_jobs.cli.options import CampaignArgument, WorkspaceOption, create_client
from aln_jobs.delivery.destinations.registry import DEFAULT_DESTINATION, DESTINATION_NAMES

DestinationName = StrEnum("DestinationName", DESTINATION_NAMES)  # type: ignore[misc]
_DEFAULT_DESTINATION_NAME = DestinationName(DEFAULT_DESTINATION)


def export_audience(
    context: typer.Context,
    campaign: CampaignArgument,
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", file_okay=False, help="The output directory.")
    ],
    destination: Annotated[
        DestinationName, typer.Option("--to", help="User ids (csv), or a platform's hashed contact details.")
    ] = _DEFAULT_DESTINATION_NAME,
    workspace_directory: WorkspaceOption = None,
) -> None:
    """Write members.csv, and added.csv and removed.csv relative to the last export to that destination."""
    client = create_client(context, workspace_directory)
    result = client.export_audience(campaign, output_directory, destination=destination.value)
    state = f"as of {result.as_of}" if result.campaign_state == "live" else f"({result.campaign_state})"
    counts = f"{result.member_count:,} members, {result.added_count:,} added, {result.removed_count:,} removed"
    print(f"{campaign} {state}: {counts}, in {output_directory}")
