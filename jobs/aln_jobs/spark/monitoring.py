"""Progress, cleanup and errors of a stage that may use Spark. A stage with nothing to do never imports PySpark."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from aln_schemas.errors import RunError

_DISK_FULL_MESSAGE = "No space left on device"  # usually not in the first line of the stack trace


def count_active_tasks() -> tuple[int, int]:
    """Return the completed and total task counts of Spark's running stages."""
    if not (context := _find_spark_context()):
        return 0, 0
    tracker = context.statusTracker()
    stages = [info for stage_id in tracker.getActiveStageIds() if (info := tracker.getStageInfo(stage_id))]
    return sum(stage.numCompletedTasks for stage in stages), sum(stage.numTasks for stage in stages)


@contextmanager
def release_new_checkpoints() -> Iterator[None]:
    """Delete the checkpoints that the block creates, to free the disk for the trainer and later stages."""
    existing_ids = set(_get_persistent_rdds())
    yield
    for rdd_id, rdd in _get_persistent_rdds().items():
        if rdd_id not in existing_ids and rdd.isCheckpointed():
            rdd.unpersist(False)


@contextmanager
def restore_active_session() -> Iterator[None]:
    """Make the caller's Spark session, if it has one, the default and active session again after the block."""
    session_class: Any = getattr(sys.modules.get("pyspark.sql"), "SparkSession", None)
    session = session_class and session_class._instantiatedSession
    try:
        yield
    finally:
        if session and _find_spark_context():
            session_class._instantiatedSession = session_class._activeSession = session
            session._jvm.SparkSession.setDefaultSession(session._jsparkSession)
            session._jvm.SparkSession.setActiveSession(session._jsparkSession)


@contextmanager
def translate_spark_errors(operation: str, log_path: Path) -> Iterator[None]:
    """Append a Spark exception's stack trace to `log_path`, and raise a RunError with its first line."""
    try:
        yield
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in ("pyspark", "py4j"):
            raise
        with suppress(OSError), log_path.open("a") as log_file:
            traceback.print_exception(error, file=log_file)
        if _DISK_FULL_MESSAGE in str(error):
            cause = _DISK_FULL_MESSAGE
        else:
            cause = str(getattr(error, "java_exception", error)).strip().splitlines()[0]
        raise RunError(f"Spark failed in `{operation}`: {cause}\nThe stack trace is in {log_path}.") from error


def _find_spark_context() -> Any:
    """Return the SparkContext, or None unless it has finished starting."""
    context_class = getattr(sys.modules.get("pyspark"), "SparkContext", None)
    context = context_class and context_class._active_spark_context
    return context if getattr(context, "_jsc", None) else None


def _get_persistent_rdds() -> dict[int, Any]:
    context = _find_spark_context()
    return dict(context._jsc.getPersistentRDDs()) if context else {}
