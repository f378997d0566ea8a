"""Runs stages in order, for the API, the CLI and Airflow."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from importlib import import_module

from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.definitions import Stage
from aln_jobs.pipeline.locking import acquire_write_lock, open_spark_stage
from aln_jobs.pipeline.migrations import needs_migration
from aln_schemas.errors import AlnError, NotReadyError
from aln_schemas.tables import RUNS
from aln_schemas.tables.writes import Append, TableWrite

logger = logging.getLogger(__name__)

_MAX_ATTEMPTS = 3
_UP_TO_DATE = "up to date"


@dataclass(frozen=True)
class StageResult:
    """The outcome of a successful stage. `summary` is None if it had nothing to do."""

    stage: str
    as_of: date
    summary: str | None
    seconds: float

    @property
    def is_up_to_date(self) -> bool:
        return self.summary is None


@dataclass(frozen=True)
class RunResult:
    """The results of a run's stages, in order."""

    stages: tuple[StageResult, ...]

    @property
    def is_up_to_date(self) -> bool:
        return all(stage.is_up_to_date for stage in self.stages)


def run_stages(context: PipelineContext, parameters: RunParameters, stages: Sequence[Stage]) -> RunResult:
    """Run `stages`, locking the lake for each. If a concurrent run ingests events in between, start again."""
    context.tables.validate_formats()
    retry_count = _MAX_ATTEMPTS - 1 if any(stage.name == "triples" for stage in stages) else 0
    while True:
        try:
            return RunResult(tuple(_run_stage(context, parameters, stage) for stage in stages))
        except NotReadyError:
            if not retry_count:
                raise
            retry_count -= 1
        finally:
            context.objects.clear_downloads()  # a backfill would otherwise accumulate every day's artifacts


def _run_stage(context: PipelineContext, parameters: RunParameters, stage: Stage) -> StageResult:
    start_time = time.monotonic()
    try:
        with _lock_stage(context, parameters, stage):
            summary = import_module(f"aln_jobs.pipeline.stages.{stage.name}").execute_stage(context, parameters)
    except Exception as error:
        # The text of an unexpected exception may contain personal data.
        message = str(error) if isinstance(error, AlnError | OSError) else type(error).__name__
        failure = StageResult(stage.name, parameters.as_of, message, time.monotonic() - start_time)
        with suppress(Exception):  # the cause, such as a full disk, may prevent this too
            _record_result(context, parameters, failure, succeeded=False)
        raise
    result = StageResult(stage.name, parameters.as_of, summary, time.monotonic() - start_time)
    if summary or context.state.get_entry(f"failures/{stage.name}"):
        _record_result(context, parameters, result, succeeded=True)
    logger.info("%-9s%s", stage.name, f"{summary} ({result.seconds:.0f} s)" if summary else _UP_TO_DATE)
    return result


def _lock_stage(context: PipelineContext, parameters: RunParameters, stage: Stage) -> AbstractContextManager[None]:
    match stage.runs_on:
        case "spark":
            return open_spark_stage(context, parameters, stage.name, stage.summary)
        case "python":
            return acquire_write_lock(context, parameters, stage.name)
        case "gpu":
            return _open_training_stage(context, parameters, stage)


@contextmanager
def _open_training_stage(context: PipelineContext, parameters: RunParameters, stage: Stage) -> Iterator[None]:
    """Training writes no table, so it has a separate lock and does not block other writers."""
    if needs_migration(context):
        with acquire_write_lock(context, parameters, stage.name):  # acquiring it migrates the lake
            pass
    with (
        context.acquire_lock(stage.name, f"`{stage.name}` as of {parameters.as_of}"),
        context.show_progress(stage.summary, lambda: (0, 0)),
    ):
        yield


def _record_result(
    context: PipelineContext, parameters: RunParameters, result: StageResult, *, succeeded: bool
) -> None:
    if not parameters.backfill:
        failure = {} if succeeded else {"at": parameters.started_at.isoformat()}
        context.state.put_entry(f"failures/{result.stage}", failure)
    row = {
        "started_at": parameters.started_at,
        "as_of": result.as_of,
        "stage": result.stage,
        "message": result.summary or _UP_TO_DATE,
        "is_backfill": bool(parameters.backfill),
        "succeeded": succeeded,
        "seconds": result.seconds,
    }
    context.tables.commit_unvalidated(TableWrite(RUNS, [row], Append()))
