"""`aln erase`."""

from typing import Annotated

import typer

from aln_jobs.cli.options import WorkspaceOption, create_client


def erase_users(
    context: typer.Context,
    identifiers: Annotated[
        list[str], typer.Argument(metavar="USER...", help="User ids, local ids or e-mail addresses.")
    ],
    user_ids_only: Annotated[bool, typer.Option("--user-id", help="The identifiers are user ids.")] = False,
    service: Annotated[
        str | None, typer.Option("--service", metavar="NAME", help="The identifiers are this service's local ids.")
    ] = None,
    workspace_directory: WorkspaceOption = None,
) -> None:
    """Permanently remove users from everything that the product stores."""
    client = create_client(context, workspace_directory)
    result = client.erase_users(identifiers, user_ids_only=user_ids_only, service=service)
    print(f"Erased: {result.matched_count:,} of the {result.identifier_count:,} identifiers matched a user.")
