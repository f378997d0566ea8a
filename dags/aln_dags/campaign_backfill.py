"""The Airflow DAG of `aln backfill`: one task per stage, each covering the whole date range."""

from typing import Any

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Param

from aln_dags.tasks import DEFAULT_TASK_ARGUMENTS, create_stage_tasks
from aln_jobs.pipeline.definitions import BACKFILL_STAGES

PARAMS = {
    "campaign": Param(
        type="string", minLength=1, pattern="^[^-]", description="The campaign's file name, without .yaml."
    ),
    "from": Param(type="string", format="date", description="The first as-of date."),
    "to": Param(type="string", format="date", description="The last as-of date, which is always included."),
    "every": Param(1, type="integer", minimum=1, description="Days between audiences."),
    "replace": Param(False, type="boolean", description="Recompute the days that are already published."),
}
COMMAND_ARGUMENTS = [
    "backfill",
    "{{ params.campaign }}",
    *(f"--{name}={{{{ params['{name}'] }}}}" for name in ("from", "to", "every")),
    "{{ '--replace' if params.replace else '--no-replace' }}",
]


def check_params(params: dict[str, Any]) -> None:
    """Reject a reversed date range, and unknown params, which Airflow itself accepts."""
    if unknown_names := params.keys() - PARAMS.keys():
        raise ValueError(f"Unknown param `{min(unknown_names)}`. Valid params: {', '.join(PARAMS)}.")
    if params["to"] < params["from"]:
        raise ValueError(f"from={params['from']} is after to={params['to']}.")


with DAG(
    "campaign_backfill",
    description="Publish a campaign's audiences as of past dates",
    schedule=None,
    max_active_runs=1,
    default_args=DEFAULT_TASK_ARGUMENTS,
    params=PARAMS,
) as dag:
    check_task = PythonOperator(task_id="check_params", python_callable=check_params, retries=0)
    # `ingest` runs `consent` first. A backfill's duration depends on its date range, so it has no timeout.
    check_task >> create_stage_tasks(BACKFILL_STAGES[1:], COMMAND_ARGUMENTS, execution_timeout=None)["ingest"]
