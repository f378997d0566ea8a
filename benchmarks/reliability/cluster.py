"""Run one workspace locally, and again with spark-submit on a two-worker standalone cluster with the lake on S3.

All servers listen on loopback. The check fails if the audiences differ, or if an erased user id remains in the lake.
"""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.find_spark_home import _find_spark_home

import aln_jobs
from aln_jobs.onboarding.demo.generator import SyntheticDataset
from aln_jobs.onboarding.demo.workspace import write_workspace
from aln_jobs.spark.install import build_spark_environment, fetch_spark_jars
from aln_jobs.storage.objects import ObjectStore
from tests.support.s3_server import BUCKET, HOST, find_free_ports, run_s3_server, run_server

DATASET = SyntheticDataset(2000, date(2026, 3, 3), random_seed=3)
AUDIENCES_COMMAND = ["sql", "--format=csv", "from audiences order by campaign, rank"]
SPARK_BIN_DIRECTORY = Path(_find_spark_home()) / "bin"
WORKER_COUNT = 2


def start_cluster(stack: ExitStack, root: Path) -> str:
    """Start a master and the workers, each in a separate directory, and return the master's URL."""
    master_port, *ui_ports = find_free_ports(WORKER_COUNT + 2)
    master_url = f"spark://{HOST}:{master_port}"
    master = ["master.Master", "--port", master_port]
    workers = [["worker.Worker", "--cores", 1, "--memory", "2g", "--work-dir", "work", master_url]] * WORKER_COUNT
    for ui_port, (class_name, *options) in zip(ui_ports, (master, *workers), strict=True):
        directory = root / f"{class_name}-{ui_port}"
        directory.mkdir()
        environment = os.environ | {
            "SPARK_LOCAL_DIRS": str(directory),
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        }
        command = [SPARK_BIN_DIRECTORY / "spark-class", f"org.apache.spark.deploy.{class_name}"]
        command += ["--host", HOST, "--webui-port", ui_port, *options]
        # A process is ready once its web UI accepts connections.
        stack.enter_context(run_server(command, directory / "log", ui_port, environment))
    return master_url


def build_submit_command(master_url: str) -> list[str]:
    """Return the spark-submit command line, without the application."""
    class_path = os.pathsep.join(map(str, fetch_spark_jars(with_s3=True)))
    conf = {"driver.host": HOST, "driver.extraClassPath": class_path, "executor.extraClassPath": class_path}
    conf |= {"executor.memory": "2g", "driver.memory": "2g", "log.level": "ERROR"}
    options = [argument for name, value in conf.items() for argument in ("--conf", f"spark.{name}={value}")]
    return [str(SPARK_BIN_DIRECTORY / "spark-submit"), "--master", master_url, *options]


def configure_s3(workspace: Path, bucket: ObjectStore) -> None:
    """Put the lake and one source on S3. The other sources stay on the driver's disk, which executors must not read."""
    bucket.write_bytes("raw/shop/0000.csv", (workspace / "raw/shop/0000.csv").read_bytes())
    config_text = (workspace / "aln.yaml").read_text().replace("raw/shop/", bucket.get_uri("raw/shop/"))
    (workspace / "aln.yaml").write_text(f"lake: {bucket.get_uri('lake')}\n{config_text}")


def run_command(workspace: Path, *arguments: str, launcher: list[str] | None = None) -> str:
    """Run `aln` through `launcher`, by default Python, and return its standard output."""
    command = [*(launcher or [sys.executable, "-P"]), str(Path(aln_jobs.__file__).with_name("__main__.py"))]
    return subprocess.run([*command, *arguments], cwd=workspace, check=True, stdout=subprocess.PIPE, text=True).stdout


def compute_audiences(label: str, workspace: Path, launcher: list[str] | None = None) -> list[str]:
    """Run the pipeline, and return the rows of `audiences` as CSV lines."""
    start_time = time.perf_counter()
    print(run_command(workspace, "run", f"--as-of={DATASET.end_date}", launcher=launcher)[-3000:], end="")
    rows = run_command(workspace, *AUDIENCES_COMMAND).splitlines()[1:]
    print(f"{label}: {len(rows):,} audience rows in {time.perf_counter() - start_time:.0f} s", flush=True)
    return rows


def verify_erasure(bucket: ObjectStore, user_id: str) -> None:
    """Exit with an error if a Parquet file of the lake contains `user_id`."""
    for name in (metadata["path"] for metadata in bucket.list_objects("lake")):
        if name.endswith(".parquet"):
            columns = pq.read_table(pa.BufferReader(bucket.read_bytes(name))).to_pydict()
            if f"'{user_id}'" in str(columns):
                raise SystemExit(f"{name} still contains the erased user_id={user_id}.")


def main() -> None:
    with TemporaryDirectory() as temporary_directory, ExitStack() as stack:
        root = Path(temporary_directory)
        local_workspace = root / "local"
        cluster_workspace = root / "cluster"
        (root / "s3").mkdir()
        os.environ.update(stack.enter_context(run_s3_server(root / "s3")) | build_spark_environment())
        for workspace in (local_workspace, cluster_workspace):
            write_workspace(workspace, DATASET)
        bucket = ObjectStore(f"s3a://{BUCKET}")
        configure_s3(cluster_workspace, bucket)

        submit_command = build_submit_command(start_cluster(stack, root))
        cluster_rows = compute_audiences("cluster", cluster_workspace, submit_command)
        local_rows = compute_audiences("local", local_workspace)
        if cluster_rows != local_rows or not cluster_rows:
            raise SystemExit("The audiences are empty, or differ between the cluster and the local run.")
        executor_count = len(list(root.glob("worker*/work/app-*/*")))
        if executor_count < WORKER_COUNT:
            raise SystemExit(f"Only {executor_count} executors ran; expected at least {WORKER_COUNT}.")

        campaign, _, user_id, *_ = cluster_rows[0].split(",")
        for command in (["report"], ["explain", campaign, user_id], ["export", campaign, "--out=out"], ["maintain"]):
            print(run_command(cluster_workspace, *command).splitlines()[0])
        print(run_command(cluster_workspace, "erase", user_id, launcher=submit_command)[-300:])
        verify_erasure(bucket, user_id)
        print(f"The audiences from {executor_count} executors equal the local ones, and the erasure is complete.")


if __name__ == "__main__":
    main()
