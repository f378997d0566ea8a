"""Tracks which version of `erased` has been applied to the lake. Imports no PySpark."""

from aln_jobs.pipeline.context import PipelineContext
from aln_schemas.tables import ERASED

_CHECKPOINT_SCOPE = "erasure"


def is_erasure_unfinished(context: PipelineContext) -> bool:
    """Return whether `erased` has hashes of users whose data may still be stored."""
    if context.tables.is_empty(ERASED):
        return False
    return not context.checkpoints.is_up_to_date(_CHECKPOINT_SCOPE, _build_checkpoint(context))


def record_erasure_finished(context: PipelineContext) -> None:
    """Record that the current version of `erased` has been applied."""
    context.checkpoints.record_values(_CHECKPOINT_SCOPE, _build_checkpoint(context))


def _build_checkpoint(context: PipelineContext) -> dict[str, object]:
    return {"done": context.tables.get_table_versions(ERASED)}
