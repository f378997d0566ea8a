"""Interrupt daily runs with SIGKILL at random times, and compare the lake with that of uninterrupted runs."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import duckdb
import pyarrow as pa
import typer
from deltalake import DeltaTable

from aln_jobs.onboarding.demo.generator import SyntheticDataset
from aln_jobs.onboarding.demo.workspace import write_workspace

DATASET = SyntheticDataset(1000, date(2026, 3, 10), random_seed=5)
RUN_DATES = [date(2026, 3, 7) + timedelta(offset) for offset in range(3)]  # the last is a Monday, so it retrains
KILL_TIME_RANGE = (0.1, 0.45)  # as a fraction of the uninterrupted run's duration
COMPARED_COLUMNS = {
    "events": "* exclude (loaded_at)",
    "assignments": "* exclude (assigned_at)",
    "campaign_runs": "* exclude (published_at)",
    "opt_outs": "user_id",
    **dict.fromkeys(("event_days", "triples", "entities", "seeds", "audiences", "current_audiences"), "*"),
}


def read_sorted_rows(workspace: Path, table_name: str) -> list[dict]:
    """Return the compared columns of a table, or no rows if it does not exist."""
    table_path = str(workspace / "lake" / table_name)
    if not DeltaTable.is_deltatable(table_path):
        return []
    relation = duckdb.from_arrow(pa.table(DeltaTable(table_path).scan()))
    return (
        relation.query("t", f"select {COMPARED_COLUMNS[table_name]} from t order by all").to_arrow_table().to_pylist()
    )


def run_pipeline(workspace: Path, as_of: date, timeout_seconds: float | None = None) -> bool:
    """Return whether the run finished. On timeout, kill either the driver or its process group, at random."""
    command = [sys.executable, "-m", "aln_jobs", "run", f"--as-of={as_of}"]
    log_path = workspace / "output"
    with log_path.open("a") as log_file:
        process = subprocess.Popen(command, cwd=workspace, stdout=log_file, stderr=log_file, start_new_session=True)
    try:
        if process.wait(timeout_seconds):
            raise SystemExit(f"The run as of {as_of} failed:\n{log_path.read_text()[-3000:]}")
        return True
    except subprocess.TimeoutExpired:
        random.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
        process.wait()
        return False


def write_daily_files(workspace: Path, as_of: date, shop_lines: list[str], opted_out_user_id: str) -> None:
    """Overwrite the shop's export with its last three days (at first, all days), and add an opt-out."""
    header, *event_lines = shop_lines
    start_date = str(as_of - timedelta(3)) if as_of > RUN_DATES[0] else ""
    lines = (line for line in event_lines if start_date <= line.split(",")[2] < str(as_of))
    (workspace / "raw/shop/0000.csv").write_text("\n".join([header, *lines]))
    (workspace / "raw/unsubscribed.csv").write_text(f"customer_id\n{opted_out_user_id}\n")


def main(total_kill_count: Annotated[int, typer.Option("--kills")] = 30, seed: int = 0) -> None:
    random.seed(seed)
    with TemporaryDirectory() as temporary_directory:
        reference_workspace = Path(temporary_directory, "reference")
        write_workspace(reference_workspace, DATASET)
        interrupted_workspace = shutil.copytree(reference_workspace, Path(temporary_directory, "interrupted"))
        shop_lines = (reference_workspace / "raw/shop/0000.csv").read_text().splitlines()
        kill_count = 0
        previous_members: list[dict] = []
        for run_index, as_of in enumerate(RUN_DATES):
            opted_out_user_id = f"{as_of.day:08}"
            for workspace in (reference_workspace, interrupted_workspace):
                write_daily_files(workspace, as_of, shop_lines, opted_out_user_id)
            start_time = time.perf_counter()
            run_pipeline(reference_workspace, as_of)
            duration = time.perf_counter() - start_time

            members = read_sorted_rows(reference_workspace, "current_audiences")
            members_after_opt_out = [row for row in previous_members if row["user_id"] != opted_out_user_id]
            valid_states = [previous_members, members_after_opt_out, members]
            max_kill_count = kill_count + (total_kill_count - kill_count) // (len(RUN_DATES) - run_index)
            while kill_count < max_kill_count:
                if run_pipeline(interrupted_workspace, as_of, random.uniform(*KILL_TIME_RANGE) * duration):
                    break
                kill_count += 1
                if read_sorted_rows(interrupted_workspace, "current_audiences") not in valid_states:
                    raise SystemExit(
                        f"After kill {kill_count}, current_audiences is neither the old nor the new state."
                    )
            run_pipeline(interrupted_workspace, as_of)
            if differing_tables := [
                name
                for name in COMPARED_COLUMNS
                if read_sorted_rows(interrupted_workspace, name) != read_sorted_rows(reference_workspace, name)
            ]:
                raise SystemExit(f"As of {as_of}, these tables differ: {', '.join(differing_tables)}.")
            print(f"{as_of}: all {len(COMPARED_COLUMNS)} tables are equal after {kill_count} kills", flush=True)
            previous_members = members


if __name__ == "__main__":
    typer.run(main)
