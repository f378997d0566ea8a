"""Airflow runs in a subprocess on SQLite, because it reconfigures logging and reads its settings on import."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from aln_jobs.spark.install import build_spark_environment, fetch_spark_jars

DAGS_DIRECTORY = Path(__file__).parents[2] / "dags" / "aln_dags"
AUDIENCES_SQL = "select * from current_audiences order by campaign, rank"

# Each script prints its result as one line of JSON after this prefix. Airflow logs to stdout too.
RESULT_PREFIX = "RESULT "
EXECUTION_SCRIPT = """
import json, sys
import pendulum
import campaign_backfill, maintenance, nightly

backfill_params = {"campaign": "tea", "from": "2026-02-28", "to": "2026-02-28"}
states = {}
for dag, params in ((nightly.dag, None), (campaign_backfill.dag, backfill_params), (maintenance.dag, None)):
    for task in dag.tasks:
        task.retries = 0
    states[dag.dag_id] = dag.test(logical_date=pendulum.parse("2026-02-28T02:00:00Z"), run_conf=params).state
print("RESULT", json.dumps(states), file=sys.__stdout__)
"""
INSPECTION_SCRIPT = """
import json, sys
from datetime import datetime
from types import SimpleNamespace
import campaign_backfill, maintenance, nightly

def render_as_of(as_of=None, data_interval_end=None, logical_date=None, run_after=None):
    dag_run = SimpleNamespace(data_interval_end=data_interval_end, logical_date=logical_date, run_after=run_after)
    template = nightly.dag.get_template_env().from_string(nightly.AS_OF_TEMPLATE)
    return template.render(params={"as_of": as_of}, dag_run=dag_run)

def capture_error(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return str(error)

dags = (nightly.dag, campaign_backfill.dag)
scheduled_at = datetime(2026, 3, 3, 2)
rerun_at = datetime(2026, 5, 5)
valid_params = {"campaign": "tea", "from": "2026-03-01", "to": "2026-03-02"}
result = {
    "modules": list(sys.modules),
    "spark_tasks": {
        dag.dag_id: [task.task_id for task in dag.topological_sort() if task.task_type == "SparkSubmitOperator"]
        for dag in dags
    },
    "gpu_tasks": {dag.dag_id: [task.task_id for task in dag.tasks if task.queue == "gpu"] for dag in dags},
    "as_of": {
        "manual": render_as_of(run_after=scheduled_at),
        "scheduled": render_as_of(None, scheduled_at, scheduled_at, scheduled_at),
        "rerun": render_as_of(None, scheduled_at, scheduled_at, rerun_at),
        "param": render_as_of("2026-03-03", run_after=rerun_at),
    },
    "errors": {
        "valid": capture_error(campaign_backfill.check_params, valid_params),
        "misspelled": capture_error(campaign_backfill.check_params, valid_params | {"evrey": 2}),
        "reversed": capture_error(campaign_backfill.check_params, valid_params | {"to": "2026-02-01"}),
        "not_a_date": capture_error(campaign_backfill.dag.params.__setitem__, "from", "$(date)"),
    },
}
print("RESULT", json.dumps(result), file=sys.__stdout__)
"""


def run_in_airflow_environment(directory, workspace_directory, *command):
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "AIRFLOW_HOME": str(directory / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(DAGS_DIRECTORY),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_SPARK_DEFAULT": '{"conn_type": "spark", "host": "local[*]"}',
        "ALN_WORKSPACE": str(workspace_directory),
        "SPARK_CONF_DIR": str(directory),
        "ALN_GPU_QUEUE": "gpu",
        "CUDA_VISIBLE_DEVICES": "",
    }
    process = subprocess.run(command, env=os.environ | environment, cwd=DAGS_DIRECTORY, capture_output=True, text=True)
    assert process.returncode == 0, (process.stdout + process.stderr)[-6000:]
    return process.stdout


def parse_result(stdout):
    (line,) = (line for line in stdout.splitlines() if line.startswith(RESULT_PREFIX))
    return json.loads(line.removeprefix(RESULT_PREFIX))


@pytest.fixture(scope="module")
def inspection(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dags")
    return parse_result(run_in_airflow_environment(directory, directory, sys.executable, "-c", INSPECTION_SCRIPT))


def test_dags_match_commands(small_workspace, tmp_path, monkeypatch):
    workspace = small_workspace.copy_to(tmp_path / "a $(workspace)", with_lake=False)
    (tmp_path / "spark-defaults.conf").write_text(f"spark.jars.ivy {fetch_spark_jars()[0].parents[1]}\n")
    for name, value in build_spark_environment().items():
        monkeypatch.setenv(name, value)
    run_in_airflow_environment(tmp_path, workspace.root, "airflow", "db", "migrate")
    stdout = run_in_airflow_environment(tmp_path, workspace.root, sys.executable, "-c", EXECUTION_SCRIPT)

    assert parse_result(stdout) == dict.fromkeys(("nightly", "campaign_backfill", "maintenance"), "success"), stdout[
        -6000:
    ]
    assert workspace.run_query(AUDIENCES_SQL) == small_workspace.run_query(AUDIENCES_SQL) != []
    assert workspace.run_query("from runs where is_backfill and stage = 'score'") == []  # the day was already published
    assert list(workspace.root.glob("lake/events/_delta_log/*.checkpoint.parquet"))


def test_parsing_imports_no_heavy_library(inspection):
    assert {"pyspark", "torch", "great_expectations"}.isdisjoint(inspection["modules"])


def test_stages_use_spark_submit_or_gpu_queue(inspection):
    spark_stages = ["ingest", "triples", "snapshot", "score"]
    assert inspection["spark_tasks"] == {"nightly": ["consent", *spark_stages], "campaign_backfill": spark_stages}
    assert inspection["gpu_tasks"] == {"nightly": ["train"], "campaign_backfill": ["train"]}


@pytest.mark.parametrize("run_type", ["manual", "scheduled", "rerun", "param"])
def test_as_of_template(inspection, run_type):
    assert inspection["as_of"][run_type].startswith("2026-03-03")


def test_backfill_rejects_invalid_params(inspection):
    errors = inspection["errors"]
    assert errors["valid"] is None
    assert "evrey" in errors["misspelled"]
    assert "to=2026-02-01" in errors["reversed"]
    assert "$(date)" in errors["not_a_date"]
