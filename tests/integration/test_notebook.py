"""The API in a process that has started Spark itself, without Delta."""

import os
import subprocess
import sys

from aln_jobs.spark.install import find_java_home

NOTEBOOK = """
import sys
from pyspark.sql import SparkSession
from aln_jobs.api import Client

spark = SparkSession.builder.master("local[1]").config("spark.sql.session.timeZone", "Asia/Tokyo")
spark = spark.config("spark.ui.enabled", "false").config("spark.sql.ansi.enabled", "false").getOrCreate()
rows = spark.range(3).localCheckpoint()
settings = spark.conf.getAll
client = Client(sys.argv[1])
client.run_pipeline(as_of="2026-02-28")
print(client.get_audience("tea").num_rows, spark.conf.getAll == settings, rows.count())
print(SparkSession.builder.getOrCreate() is spark, SparkSession.getActiveSession().conf.getAll == settings)
"""


def test_client_shares_spark_context_and_leaves_session_unchanged(small_workspace, tmp_path):
    workspace = small_workspace.copy_to(tmp_path / "w")
    workspace.write_file("campaigns/tea.yaml", "seeds: {action: buy, items: {brand: tea-1}}\nsize: 7\nscorer: gcn")
    environment = os.environ | {"JAVA_HOME": str(find_java_home()), "SPARK_LOCAL_IP": "127.0.0.1"}
    environment.pop("PYSPARK_PYTHON", None)
    command = [sys.executable, "-c", NOTEBOOK, workspace.root]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, cwd=tmp_path)
    assert process.stdout.split() == ["7", "True", "3", "True", "True"], process.stderr[-5000:]
