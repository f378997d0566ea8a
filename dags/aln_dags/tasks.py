"""Airflow operators that call `aln`. No argument is parsed by a shell, so none can inject a command."""

import os
import shlex
import sys
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import BaseOperator

import aln_jobs
from aln_jobs.pipeline.definitions import Stage
from aln_jobs.spark.dependencies import EXCLUDED_PACKAGES, JAVA_OPTIONS, list_spark_packages

WORKSPACE_ARGUMENTS = ["--workspace", os.environ["ALN_WORKSPACE"]]
ALN_COMMAND = [sys.executable, "-P", "-m", "aln_jobs", *WORKSPACE_ARGUMENTS]
TASK_TIMEOUT = timedelta(hours=float(os.environ.get("ALN_TASK_HOURS", "6")))
DEFAULT_TASK_ARGUMENTS = {"retries": 2, "retry_delay": timedelta(minutes=5), "execution_timeout": TASK_TIMEOUT}


def create_stage_tasks(stages: Sequence[Stage], arguments: Sequence[str], **options: Any) -> dict[str, BaseOperator]:
    """Create a chain of tasks, one per stage. Training runs on the GPU queue, whose workers need no Java.

    Args:
        stages: The stages, in execution order.
        arguments: The arguments of `aln`, to which `--stage NAME` is appended.
        options: Keyword arguments for every operator.

    Returns:
        The tasks by stage name.
    """
    tasks = {}
    for stage in stages:
        description = f"{stage.summary}. It reads {', '.join(stage.reads)}; it writes {', '.join(stage.writes)}."
        task_options: dict[str, Any] = options | {"task_id": stage.name, "doc": description}
        if stage.runs_on == "gpu":
            task_options["queue"] = os.environ.get("ALN_GPU_QUEUE", "default")
        create_task = _create_spark_task if stage.runs_on == "spark" else create_python_task
        tasks[stage.name] = create_task([*arguments, "--stage", stage.name], **task_options)
    for upstream, downstream in pairwise(tasks.values()):
        upstream.set_downstream(downstream)
    return tasks


def create_python_task(arguments: Sequence[str], **options: Any) -> BaseOperator:
    """Create a task that runs `aln` without spark-submit, passing `arguments` through environment variables."""
    variables = {f"ALN_ARGUMENT_{index}": argument for index, argument in enumerate(arguments)}
    command = " ".join([shlex.join(ALN_COMMAND), *(f'"${name}"' for name in variables)])
    return BashOperator(bash_command=command, env=variables, append_env=True, **options)


def _create_spark_task(arguments: Sequence[str], **options: Any) -> BaseOperator:
    packages = list_spark_packages(with_s3="AWS_REGION" in os.environ)
    return SparkSubmitOperator(
        name=f"aln-{options['task_id']}",
        conn_id=os.environ.get("ALN_SPARK_CONNECTION", "spark_default"),
        application=str(Path(aln_jobs.__file__).with_name("__main__.py")),
        application_args=[*WORKSPACE_ARGUMENTS, *arguments],
        # ALN_SPARK_PACKAGES is empty where the jars are preinstalled, as in the Docker images.
        packages=os.environ.get("ALN_SPARK_PACKAGES", ",".join(packages)) or None,
        exclude_packages=",".join(EXCLUDED_PACKAGES),
        driver_memory=os.environ.get("SPARK_DRIVER_MEMORY", "4g"),
        conf={"spark.pyspark.python": sys.executable, "spark.driver.extraJavaOptions": JAVA_OPTIONS},
        **options,
    )
