"""`aln explain`."""

from typing import Annotated

import typer

from aln_jobs.cli.options import CampaignArgument, WorkspaceOption, create_client


def explain_user(
    context: typer.Context,
    campaign: CampaignArgument,
    user_id: Annotated[str, typer.Argument(metavar="USER", help="A user id.")],
    workspace_directory: WorkspaceOption = None,
) -> None:
    """Explain why a user is in an audience, or which rule made them ineligible."""
    print(create_client(context, workspace_directory).explain_user(campaign, user_id).text)
