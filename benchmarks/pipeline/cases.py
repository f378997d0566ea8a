"""The commands that are timed in each kind of workspace."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import pyarrow.compute as pc
from deltalake import DeltaTable

from aln_jobs.api import Client
from aln_jobs.onboarding.demo.generator import SyntheticDataset
from benchmarks.pipeline import baselines, scorers
from benchmarks.pipeline.timer import ALN_COMMAND, CommandTimer, print_table_header
from benchmarks.pipeline.workspaces import append_day, generate_workspace, write_campaigns

_POPULAR_ITEMS_SQL = """
    select service, action, item_id from events where action != 'return' group by all
    order by count(distinct user_id) desc, item_id limit 10
"""
_GRAPH_STAGE_OPTIONS = ("--stage=ingest", "--stage=triples")

# Labels of the rows from which ratios are computed.
_SPARK_STARTUP = "Spark: start and count"
_BASELINE_JOB = "Spark: baseline job"
_FIRST_RUN_GRAPH = "first run, ingest and triples"
_FIRST_RUN_REMAINDER = "first run, remaining stages"
_DAILY_RUN = "daily run"
_DAILY_RUN_10_CAMPAIGNS = "daily run, 10 campaigns"
_NO_OP_RUN = "no-op run"


def time_demo(directory: Path) -> None:
    """Time `aln demo` and the read-only commands."""
    directory.mkdir()
    print_table_header("The demo")
    timer = CommandTimer(directory)
    timer.time_command("demo", "demo", "workspace")
    timer.directory = directory / "workspace"
    _time_read_commands(timer)
    _print_ratio("demo / Spark startup", timer.get_seconds("demo") / timer.get_seconds(_SPARK_STARTUP))


def time_first_run(title: str, directory: Path, dataset: SyntheticDataset) -> CommandTimer:
    """Generate a workspace with 100 campaigns, and time the baseline job and the first run."""
    generate_workspace(directory, dataset, campaign_count=100)
    print_table_header(title)
    timer = CommandTimer(directory)
    timer.time_process(_BASELINE_JOB, sys.executable, baselines.__file__, "aggregate")
    timer.time_command(_FIRST_RUN_GRAPH, "run", "--as-of", dataset.end_date, *_GRAPH_STAGE_OPTIONS)
    timer.time_command(_FIRST_RUN_REMAINDER, "run", "--as-of", dataset.end_date)
    return timer


def time_synthetic_workspace(directory: Path, dataset: SyntheticDataset, *, with_operations: bool) -> CommandTimer:
    """Time the first run, daily runs and the other commands; `with_operations` adds the DAGs and slow commands."""
    timer = time_first_run(f"{dataset.user_count:,} users, 100 campaigns", directory, dataset)
    dataset = append_day(directory, dataset)
    timer.time_command(_DAILY_RUN, "run", "--as-of", dataset.end_date)
    timer.time_command(_NO_OP_RUN, "run", "--as-of", dataset.end_date)
    campaign, user_id = _time_read_commands(timer)
    speedup, recall_ratio = scorers.compare_scorers(directory)

    write_campaigns(directory, 10)
    _run_stage(directory, "consent")  # removes the other 90 campaigns from current_audiences
    dataset = append_day(directory, dataset)
    timer.time_command(_DAILY_RUN_10_CAMPAIGNS, "run", "--as-of", dataset.end_date)
    if with_operations:
        dataset = append_day(directory, dataset)
        timer.time_dag(f"{_DAILY_RUN_10_CAMPAIGNS}, DAG", "nightly", json.dumps({"as_of": str(dataset.end_date)}))
    _time_write_commands(timer, campaign, dataset.end_date)
    if with_operations:
        _time_operations(timer, campaign, user_id, dataset.end_date)
    history_ratio = _measure_ingest_scaling(timer, directory.with_name(f"{directory.name}-short"), dataset)

    baseline_seconds = timer.get_seconds(_BASELINE_JOB)
    _print_ratio("ingest and triples / baseline job", timer.get_seconds(_FIRST_RUN_GRAPH) / baseline_seconds)
    _print_ratio("daily run / first run", timer.get_seconds(_DAILY_RUN) / _get_first_run_seconds(timer))
    _print_ratio(
        "daily run, 10 campaigns / baseline job", timer.get_seconds(_DAILY_RUN_10_CAMPAIGNS) / baseline_seconds
    )
    _print_ratio("one-day ingest, full history / 10% of the history", history_ratio)
    _print_ratio("throughput, ranker / xgboost", speedup)
    _print_ratio("ranker recall, with / without the prefilter", recall_ratio)
    _print_ratio("no-op run / Spark startup", timer.get_seconds(_NO_OP_RUN) / timer.get_seconds(_SPARK_STARTUP))
    return timer


def time_external_workspace(directory: Path, source_directory: Path, as_of: date) -> None:
    """Time a copy of a workspace, with a campaign for each of its ten most popular (action, item) pairs."""
    shutil.copytree(source_directory, directory, ignore=shutil.ignore_patterns("lake", "campaigns"))
    print_table_header(source_directory.name)
    timer = CommandTimer(directory)
    timer.time_command(_FIRST_RUN_GRAPH, "run", "--as-of", as_of, *_GRAPH_STAGE_OPTIONS)
    (directory / "campaigns").mkdir()
    for index, row in enumerate(Client(directory).run_query(_POPULAR_ITEMS_SQL).to_pylist()):
        seeds = {"service": row["service"], "action": row["action"], "items": {"id": row["item_id"]}}
        (directory / "campaigns" / f"c{index}.yaml").write_text(json.dumps({"seeds": seeds, "size": "5%"}))
    timer.time_command(_FIRST_RUN_REMAINDER, "run", "--as-of", as_of)
    timer.time_command(_NO_OP_RUN, "run", "--as-of", as_of)
    _time_read_commands(timer)


def print_scaling_ratios(small: CommandTimer, large: CommandTimer) -> None:
    """Print how time and peak memory grow from the smallest workspace to the largest."""

    def get_peak_bytes(timer: CommandTimer, attribute: str) -> int:
        labels = (_FIRST_RUN_GRAPH, _FIRST_RUN_REMAINDER, _DAILY_RUN)
        return max(getattr(timer.measurements[label], attribute) for label in labels)

    _print_ratio("first run, large / small", _get_first_run_seconds(large) / _get_first_run_seconds(small))
    _print_ratio("daily run, large / small", large.get_seconds(_DAILY_RUN) / small.get_seconds(_DAILY_RUN))
    for process_name, attribute in (("Python", "peak_python_bytes"), ("JVM", "peak_jvm_bytes")):
        ratio = get_peak_bytes(large, attribute) / get_peak_bytes(small, attribute)
        _print_ratio(f"driver {process_name} memory, large / small", ratio)


def _get_first_run_seconds(timer: CommandTimer) -> float:
    return timer.get_seconds(_FIRST_RUN_GRAPH) + timer.get_seconds(_FIRST_RUN_REMAINDER)


def _time_read_commands(timer: CommandTimer) -> tuple[str, str]:
    """Return the campaign and the user id of the audience member that the commands were called with."""
    members = DeltaTable(timer.directory / "lake/current_audiences").to_pyarrow_table(columns=["campaign", "user_id"])
    (member,) = members.filter(pc.field("campaign") == pc.min(members["campaign"])).slice(0, 1).to_pylist()
    campaign = member["campaign"]
    timer.time_process(_SPARK_STARTUP, sys.executable, baselines.__file__, "count")
    timer.time_command("status", "status")
    timer.time_command("sql", "sql", f"from current_audiences where campaign = '{campaign}' order by rank limit 10")
    timer.time_command("explain", "explain", campaign, member["user_id"])
    timer.time_command("explain, unknown user", "explain", campaign, "unknown")
    timer.time_command("report C", "report", campaign)
    timer.time_command("report", "report")
    timer.time_command("export", "export", campaign, "--to=csv", "--out=exports/csv")
    return campaign, member["user_id"]


def _time_write_commands(timer: CommandTimer, campaign: str, as_of: date) -> None:
    timer.time_command("export to Google", "export", campaign, "--to=google", "--out=exports/google")
    timer.time_command("lift", "lift", campaign, "--as-of", as_of)
    timer.time_command("data-docs", "data-docs")
    timer.time_command("maintain", "maintain")


def _time_operations(timer: CommandTimer, campaign: str, user_id: str, as_of: date) -> None:
    previous_day = str(as_of - timedelta(1))
    timer.time_command("check", "check")
    date_range = ("--from", previous_day, "--to", previous_day)
    timer.time_command("backfill, one day", "backfill", campaign, *date_range, "--replace")
    params = {"campaign": "c01", "from": previous_day, "to": previous_day, "replace": True}
    timer.time_dag("backfill, one day, DAG", "campaign_backfill", json.dumps(params))
    timer.time_command("evaluate", "evaluate", "--campaign", campaign, "--as-of", as_of)
    timer.time_command("erase", "erase", user_id)


def _measure_ingest_scaling(timer: CommandTimer, short_history_directory: Path, dataset: SyntheticDataset) -> float:
    """Return the time to ingest one more day, relative to a workspace with 10% of the history."""
    generate_workspace(short_history_directory, replace(dataset, day_count=dataset.day_count // 10), campaign_count=1)
    durations = []
    for history, directory in (("full history", timer.directory), ("10% of the history", short_history_directory)):
        timer.directory = directory
        for stage in ("ingest", "consent"):  # so that only the new day is pending
            _run_stage(directory, stage)
        append_day(directory, dataset)
        label = f"one-day ingest, {history}"
        timer.time_command(label, "run", "--stage=ingest")
        durations.append(timer.get_seconds(label))
    return durations[0] / durations[1]


def _run_stage(directory: Path, stage: str) -> None:
    subprocess.run([*ALN_COMMAND, "run", f"--stage={stage}"], cwd=directory, check=True, capture_output=True)


def _print_ratio(label: str, ratio: float) -> None:
    print(f"\n- {label}: {ratio:.4g}", end="", flush=True)
