"""The Airflow DAG of the daily run: one task per stage of `aln run`."""

import os
import subprocess
from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import DAG, Asset, Param, TriggerRule

from aln_dags.tasks import ALN_COMMAND, DEFAULT_TASK_ARGUMENTS, create_stage_tasks
from aln_jobs.pipeline.definitions import STAGES

# A timestamp, which `aln` converts to a date in the workspace's time zone. A manual run may have only `run_after`.
AS_OF_TEMPLATE = (
    "{{ params.as_of or (dag_run.data_interval_end or dag_run.logical_date or dag_run.run_after).isoformat() }}"
)
COMMAND_ARGUMENTS = ["run", "--as-of", AS_OF_TEMPLATE]
CURRENT_AUDIENCES = Asset(name="aln_current_audiences")
SOURCE_OVERDUE_EXIT_CODE = 1


def are_sources_ready(as_of: str) -> bool:
    """Return False only if a source is overdue. The next task reports invalid settings and a failed check."""
    process = subprocess.run([*ALN_COMMAND, "ready", "--as-of", as_of], check=False)
    return process.returncode != SOURCE_OVERDUE_EXIT_CODE


with DAG(
    "nightly",
    description="From raw logs to published audiences",
    schedule=os.environ.get("ALN_SCHEDULE", "0 2 * * *"),
    catchup=False,
    max_active_runs=1,
    default_args=DEFAULT_TASK_ARGUMENTS,
    params={"as_of": Param(None, type=["null", "string"], format="date", description="Default: the DAG run's date.")},
) as dag:
    # Opt-outs are applied before the sensor, so a late source cannot delay them.
    (consent_task,) = create_stage_tasks(STAGES[:1], COMMAND_ARGUMENTS).values()
    source_sensor = PythonSensor(
        task_id="wait_for_sources",
        python_callable=are_sources_ready,
        op_kwargs={"as_of": AS_OF_TEMPLATE},
        mode="reschedule",
        poke_interval=timedelta(minutes=5),
        timeout=timedelta(hours=float(os.environ.get("ALN_WAIT_HOURS", "4"))),
        soft_fail=True,
    )
    tasks = create_stage_tasks(STAGES[1:], COMMAND_ARGUMENTS)
    # Continue after a sensor timeout too: `validate` then names the overdue source.
    tasks["ingest"].trigger_rule = TriggerRule.NONE_FAILED
    tasks["validate"].retries = 0  # its result changes only after another ingest
    consent_task >> source_sensor >> tasks["ingest"]

    # Even a failed run has applied the opt-outs, and may have published some campaigns.
    announce_task = EmptyOperator(task_id="announce", outlets=[CURRENT_AUDIENCES], trigger_rule=TriggerRule.ALL_DONE)
    tasks["score"] >> [announce_task, EmptyOperator(task_id="succeeded")]
