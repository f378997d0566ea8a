"""`aln check`."""

import typer

from aln_jobs.cli.options import WorkspaceOption, create_client
from aln_jobs.cli.output import print_table
from aln_schemas.errors import combine_errors


def check_sources(context: typer.Context, workspace_directory: WorkspaceOption = None) -> None:
    """Validate the settings, and show how a sample of each source is parsed. Writes nothing."""
    check = create_client(context, workspace_directory).check_sources()
    for source in check.sources:
        print("\n".join(source.format_lines()))
        if source.sample_rows:
            print_table(source.sample_rows)
    if check.id_overlaps:
        print("How the ids join:", *(overlap.format_line() for overlap in check.id_overlaps), sep="\n  ", end="\n\n")
    for campaign in check.campaigns:
        print(campaign.format_line())
    if check.errors:
        raise combine_errors(check.errors)
    print("No errors. Next: `aln run`." if check.campaigns else "The sources are valid. Add campaigns/NAME.yaml.")
