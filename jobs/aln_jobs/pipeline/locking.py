"""The lake's write lock, which admits one writer at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from deltalake.exceptions import DeltaError
from rich.text import Text

from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.migrations import migrate_lake
from aln_jobs.spark.monitoring import count_active_tasks, release_new_checkpoints, translate_spark_errors
from aln_schemas.errors import RunError


@contextmanager
def acquire_write_lock(context: PipelineContext, parameters: RunParameters, operation: str) -> Iterator[None]:
    """Hold the write lock, on a lake that is created or migrated first."""
    with context.acquire_lock("tables", f"`{operation}` as of {parameters.as_of}"):
        try:
            migrate_lake(context)
            yield
        except DeltaError as error:
            cause = " ".join(Text.from_ansi(str(error)).plain.split())
            raise RunError(f"A table could not be read or written in `{operation}`: {cause}") from error


@contextmanager
def open_spark_stage(
    context: PipelineContext, parameters: RunParameters, operation: str, summary: str
) -> Iterator[None]:
    """Hold the write lock, show Spark's progress under the title `summary`, and shorten Spark's errors."""
    with (
        acquire_write_lock(context, parameters, operation),
        translate_spark_errors(operation, context.spark_log_path),
        release_new_checkpoints(),
        context.show_progress(summary, count_active_tasks),
    ):
        yield
