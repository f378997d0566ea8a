"""`aln lift`."""

import typer

from aln_jobs.cli.options import AsOfOption, CampaignArgument, WorkspaceOption, create_client


def measure_lift(
    context: typer.Context,
    campaign: CampaignArgument,
    as_of: AsOfOption = None,
    workspace_directory: WorkspaceOption = None,
) -> None:
    """Compare the audience's conversions with its holdout's."""
    from aln_jobs.reporting.assessments import summarize_lift  # imports SciPy

    result = create_client(context, workspace_directory).measure_lift(campaign, as_of=as_of)
    assessment = summarize_lift(result.to_row())
    print(f"{assessment.headline}\n{assessment.detail}")
