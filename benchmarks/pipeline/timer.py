"""Time commands in one workspace, each in a separate process, and print a Markdown table row for each."""

import math
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from threading import Thread

import psutil
from deltalake import DeltaTable

from aln_dags.standalone import build_environment
from aln_schemas.tables import RUNS

ALN_COMMAND = (sys.executable, "-m", "aln_jobs")
FAILED_COMMANDS: list[str] = []  # a failure does not stop the benchmark, which would lose an hour of measurements


@dataclass
class Measurement:
    """The resources that one command used."""

    seconds: float = 0.0
    peak_python_bytes: int = 0  # resident size of the driver's Python process
    peak_jvm_bytes: int = 0  # in local mode, the JVM is also the executor
    read_bytes: int = 0
    stage_seconds: dict[str, float] = field(default_factory=dict)


@dataclass
class CommandTimer:
    """Runs commands in `directory`, and keeps their measurements by row label."""

    directory: Path
    measurements: dict[str, Measurement] = field(default_factory=dict)

    def get_seconds(self, label: str) -> float:
        """Return the wall time of the command that was timed under `label`."""
        return self.measurements[label].seconds

    def time_command(self, label: str, *arguments: object) -> None:
        """Time `aln` with `arguments`."""
        self.time_process(label, *ALN_COMMAND, *arguments)

    def time_dag(self, label: str, dag_id: str, conf: str = "{}") -> None:
        """Time `airflow dags test`, with the DAG's params as JSON in `conf`."""
        environment = build_environment(self.directory)
        if not (self.directory / "airflow" / "airflow.db").exists():
            subprocess.run(["airflow", "db", "migrate"], env=environment, check=True, capture_output=True)
        self.time_process(label, "airflow", "dags", "test", dag_id, "--conf", conf, environment=environment)

    def time_process(self, label: str, *command: object, environment: dict[str, str] | None = None) -> None:
        """Time any command, and print its row."""
        measurement = self.measurements.setdefault(label, Measurement())
        log_path = self.directory / "benchmark.log"
        started_at = datetime.now(UTC)
        start_time = time.perf_counter()
        with log_path.open("w") as log_file:
            process = psutil.Popen(
                list(map(str, command)), cwd=self.directory, env=environment, stdout=log_file, stderr=log_file
            )
        Thread(target=_poll_memory, args=(process, measurement), daemon=True).start()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # its I/O counters are readable until it is reaped
        measurement.seconds = time.perf_counter() - start_time
        measurement.read_bytes = process.io_counters().read_chars
        if process.wait():
            print(f"{label} failed:\n{log_path.read_text()[-3000:]}", file=sys.stderr)
            measurement.seconds = math.nan
            FAILED_COMMANDS.append(label)
        measurement.stage_seconds = _read_stage_seconds(self.directory, started_at)
        _print_row(label, measurement)


def print_table_header(title: str) -> None:
    """Start a Markdown section for the rows that a `CommandTimer` prints."""
    print(f"\n## {title}\n\n| | seconds | Python, MB | JVM, MB | read, MB | stages |\n{'| --- ' * 6}|", flush=True)


def _print_row(label: str, measurement: Measurement) -> None:
    byte_counts = (measurement.peak_python_bytes, measurement.peak_jvm_bytes, measurement.read_bytes)
    megabytes = " | ".join(f"{byte_count / 1e6:,.0f}" for byte_count in byte_counts)
    stages = ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in measurement.stage_seconds.items())
    print(f"| {label} | {measurement.seconds:.1f} | {megabytes} | {stages} |", flush=True)


def _read_stage_seconds(workspace_directory: Path, since: datetime) -> dict[str, float]:
    table_path = str(workspace_directory / "lake" / RUNS.name)
    rows = DeltaTable(table_path).to_pyarrow_table().to_pylist() if DeltaTable.is_deltatable(table_path) else []
    return {row["stage"]: row["seconds"] for row in reversed(rows) if row["started_at"] >= since}


def _poll_memory(process: psutil.Popen, measurement: Measurement) -> None:
    while process.is_running():
        with suppress(psutil.Error):
            measurement.peak_python_bytes = max(measurement.peak_python_bytes, process.memory_info().rss)
            jvm_bytes = sum(child.memory_info().rss for child in process.children() if child.name() == "java")
            measurement.peak_jvm_bytes = max(measurement.peak_jvm_bytes, jvm_bytes)
        time.sleep(0.5)
