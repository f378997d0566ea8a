"""Loads opt-outs and opt-ins, and applies them to `current_audiences` before anything else can stop the run."""

from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.current_audiences import refresh_current_audiences
from aln_jobs.pipeline.erasure_checkpoint import is_erasure_unfinished
from aln_jobs.pipeline.loading import find_load_plans
from aln_schemas.errors import AlnError, combine_errors
from aln_schemas.tables import CONSENTS


def execute_stage(context: PipelineContext, parameters: RunParameters) -> str | None:
    """Finish an interrupted erasure, load new consent files, and refresh `current_audiences`.

    Every export runs this stage, so PySpark is imported only if there is work to do.
    """
    summaries = []
    if is_erasure_unfinished(context):
        from aln_jobs.pipeline.erasure import finish_erasure

        finish_erasure(context)
        summaries.append("finished an interrupted erasure")
    errors = []
    for source_name in dict.fromkeys([*context.config.opt_outs, *context.config.opt_ins]):
        try:  # an unreadable source must not block the others
            if summary := _load_source(context, parameters, source_name):
                summaries.append(summary)
        except AlnError as error:
            errors.append(error)
    if refresh_current_audiences(context, parameters) and not summaries:
        summaries.append("current_audiences refreshed")
    if errors:
        raise combine_errors(errors)
    return "; ".join(summaries) or None


def _load_source(context: PipelineContext, parameters: RunParameters, source_name: str) -> str | None:
    load_plans = find_load_plans(context, ("opt_outs", "opt_ins"), source_name)
    if not load_plans:
        return None

    from aln_jobs.pipeline.batches import commit_batches, read_batches
    from aln_jobs.privacy.consent import build_source_filter, merge_consents

    batches = read_batches(context, load_plans)
    stored_consents = context.open_spark_tables().read_table(CONSENTS, build_source_filter(batches))
    write = merge_consents(stored_consents, batches, parameters.started_at)
    return f"{source_name}, {commit_batches(context, parameters, batches, [write])}"
