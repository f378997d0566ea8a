"""The Airflow DAG of `aln maintain`."""

import os

from airflow.sdk import DAG

from aln_dags.tasks import DEFAULT_TASK_ARGUMENTS, create_python_task

with DAG(
    "maintenance",
    description="Apply retention, compact and vacuum",
    schedule=os.environ.get("ALN_MAINTENANCE_SCHEDULE", "0 14 * * 0"),
    catchup=False,
    max_active_runs=1,
    default_args=DEFAULT_TASK_ARGUMENTS,
) as dag:
    create_python_task(["maintain"], task_id="maintain")
