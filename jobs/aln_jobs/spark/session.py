"""The Spark session: one per process, started on first use."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from pyspark import SparkContext
from pyspark.sql import SparkSession

from aln_jobs.spark import config
from aln_jobs.spark.install import build_spark_environment, fetch_spark_jars

_session_lock = Lock()
_session: SparkSession | None = None


def get_spark_session(timezone: str, log_path: Path, *, with_s3: bool = False) -> SparkSession:
    """Return the pipeline's session, set to `timezone`. A JVM that this call starts logs to `log_path`."""
    global _session
    with _session_lock:
        context = SparkContext._active_spark_context
        if _session is None or _session.sparkContext is not context:
            _session = _attach_session(context, with_s3) if context else _start_session(log_path, with_s3)
            context_config = _session.sparkContext.getConf()
            for name, value in config.build_parallelism_config(_session.sparkContext).items():
                if not context_config.contains(name):
                    _session.conf.set(name, value)
        _session.conf.set("spark.sql.session.timeZone", timezone)
        return _session


def _start_session(log_path: Path, with_s3: bool) -> SparkSession:
    options: dict[str, Any] = config.CONTEXT_CONFIG | config.SESSION_CONFIG
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit has already started the JVM
        options |= config.build_spark_submit_config()
    else:
        os.environ.update(build_spark_environment())
        options |= config.build_local_config(with_s3=with_s3)
    if with_s3:
        options |= config.build_s3_config()
    with _redirect_stderr_descriptor(log_path):
        return SparkSession.builder.config(map=options).getOrCreate()


def _attach_session(context: SparkContext, with_s3: bool) -> SparkSession:
    """Create a session with Delta on the caller's SparkContext, separate from the caller's session."""
    jvm: Any = context._jvm
    builder = jvm.org.apache.spark.sql.classic.SparkSession.builder()
    if config.DELTA_EXTENSION not in context.getConf().get("spark.sql.extensions", ""):
        class_loader = jvm.Thread.currentThread().getContextClassLoader()
        for jar in fetch_spark_jars(with_s3=with_s3):
            class_loader.addURL(jvm.java.io.File(str(jar)).toURI().toURL())
            context._jsc.addJar(jar.as_uri())
        builder.withExtensions(class_loader.loadClass(config.DELTA_EXTENSION).newInstance())
    if str(context.master).startswith("local") and "PYSPARK_PYTHON" not in os.environ:
        context.pythonExec = sys.executable  # the default, `python3`, may lack this package
    return SparkSession(context, builder.create(), config.SESSION_CONFIG)


@contextmanager
def _redirect_stderr_descriptor(log_path: Path) -> Iterator[None]:
    """A process started in this block inherits `log_path` as its standard error, and keeps it."""
    log_path.parent.mkdir(parents=True, exist_ok=True)
    sys.stderr.flush()
    original_descriptor = os.dup(2)
    try:
        with log_path.open("a") as log_file:
            os.dup2(log_file.fileno(), 2)
        yield
    finally:
        os.dup2(original_descriptor, 2)
        os.close(original_descriptor)
