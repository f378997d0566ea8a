"""The workflow of `aln run`."""

from collections.abc import Sequence

from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.definitions import Stage, get_stages
from aln_jobs.pipeline.runner import RunResult, run_stages


def run_pipeline(context: PipelineContext, parameters: RunParameters, stages: Sequence[Stage]) -> RunResult:
    """Run `stages`, skipping those that are up to date."""
    campaigns = context.campaigns.select_campaigns(parameters.campaign_names)
    if any(stage.name == "score" for stage in stages) and campaigns.errors and not campaigns.valid_campaigns:
        # One invalid campaign must not block the others. If all are invalid, apply the opt-outs and report the errors.
        stages = get_stages("consent", "score")
    return run_stages(context, parameters, stages)
