"""Time every stage and command on the demo, on synthetic workspaces and on others, against plain Spark."""

import os
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from aln_jobs.onboarding.demo.generator import SyntheticDataset
from benchmarks.pipeline import cases
from benchmarks.pipeline.timer import FAILED_COMMANDS

_CASE_NAMES = ("demo", "generated", "skew")
_END_DATE = date(2026, 6, 2)  # a Tuesday, so the following daily runs do not train


def main(
    user_counts: Annotated[list[int] | None, typer.Option("--users", help="Default: 100,000 and 1,000,000.")] = None,
    workspaces: Annotated[
        list[str] | None, typer.Option("--workspace", metavar="DIR=DAY", help="Also time this workspace, as of DAY.")
    ] = None,
    skipped_cases: Annotated[
        list[str] | None, typer.Option("--skip", help=f"Any of: {', '.join(_CASE_NAMES)}.")
    ] = None,
    max_operations_users: Annotated[
        int, typer.Option(help="Above this user count, skip the DAGs, check, backfill, evaluate and erase.")
    ] = 10**9,
) -> None:
    os.environ.setdefault("SPARK_DRIVER_MEMORY", "3g")  # the JVM's heap grows to its limit
    datasets = [
        SyntheticDataset(user_count, _END_DATE, random_seed=7) for user_count in user_counts or (100_000, 1_000_000)
    ]
    skipped_cases = skipped_cases or []
    if unknown_cases := set(skipped_cases).difference(_CASE_NAMES):
        raise typer.BadParameter(f"--skip={min(unknown_cases)} is not one of: {', '.join(_CASE_NAMES)}.")
    with TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        if "demo" not in skipped_cases:
            cases.time_demo(root / "demo")
        if "generated" not in skipped_cases:
            timers = [
                cases.time_synthetic_workspace(
                    root / str(dataset.user_count), dataset, with_operations=dataset.user_count <= max_operations_users
                )
                for dataset in datasets
            ]
            if len(timers) > 1:
                cases.print_scaling_ratios(timers[0], timers[-1])
        if "skew" not in skipped_cases:
            title = f"{datasets[0].user_count:,} users, 100 campaigns, and one item in a fifth of each service's events"
            cases.time_first_run(title, root / "skew", replace(datasets[0], top_item_share=0.2))
        for index, workspace in enumerate(workspaces or ()):
            directory, _, as_of = workspace.rpartition("=")
            cases.time_external_workspace(root / f"external{index}", Path(directory), date.fromisoformat(as_of))
        print()
    if FAILED_COMMANDS:
        raise SystemExit(f"Failed: {'; '.join(FAILED_COMMANDS)}")


typer.run(main)
