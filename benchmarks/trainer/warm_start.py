"""PKGE after a week of new data: the time that a warm start needs to reach the cold start's final validation score."""

import math
import subprocess
import sys
from datetime import date, datetime, timedelta
from pathlib import Path
from shutil import copytree, ignore_patterns
from tempfile import TemporaryDirectory

import typer

from aln_schemas.artifacts.weights import CURVE_KEY, PKGE_WEIGHTS
from aln_train.training.checkpoints import load_weights
from aln_train.training.scheduler import TrainingCurve
from benchmarks.common.measurement import iterate_core_counts, print_row


def create_snapshot(workspace: Path, as_of: date) -> Path:
    """Run the pipeline through the stage `snapshot`, and return the snapshot's directory."""
    stages = [f"--stage={name}" for name in ("ingest", "triples", "snapshot")]
    subprocess.run([sys.executable, "-m", "aln_jobs", "run", f"--as-of={as_of}", *stages], cwd=workspace, check=True)
    return next(workspace.glob(f"lake/artifacts/snapshots/{as_of}-*"))


def train_pkge(snapshot: Path, model_directory: Path, *options: str | Path) -> TrainingCurve:
    """Run `aln-train fit`, and return PKGE's training curve."""
    command = [sys.executable, "-m", "aln_train", "fit", snapshot, model_directory, "--scorer=pkge", *options]
    subprocess.run(command, check=True)
    _, metadata = load_weights(model_directory / PKGE_WEIGHTS.file_name)
    return metadata[CURVE_KEY]


def main(workspace: Path, as_of: datetime) -> None:
    """Compare a cold and a warm start on a copy of WORKSPACE."""
    with TemporaryDirectory() as directory:
        workspace_copy = copytree(workspace, Path(directory) / "workspace", ignore=ignore_patterns("lake"))
        workspace_copy.chmod(0o700)
        previous_snapshot = create_snapshot(workspace_copy, as_of.date() - timedelta(7))
        snapshot = create_snapshot(workspace_copy, as_of.date())
        parent_directory = workspace_copy / "parent"
        train_pkge(previous_snapshot, parent_directory)
        print_row("cores", "cold start's score", "cold", "warm", "share", "warm, until it stops", is_header=True)
        for core_count in iterate_core_counts([1, 2]):
            cold_result = train_pkge(snapshot, workspace_copy / f"cold-{core_count}")[-1]
            warm_curve = train_pkge(snapshot, workspace_copy / f"warm-{core_count}", "--parent", parent_directory)
            warm_seconds = next(
                (point["seconds"] for point in warm_curve if point["score"] >= cold_result["score"]), math.inf
            )
            print_row(
                core_count,
                f"{cold_result['score']:.4f}",
                f"{cold_result['seconds']:.1f} s",
                f"{warm_seconds:.1f} s",
                f"{warm_seconds / cold_result['seconds']:.0%}",
                f"{warm_curve[-1]['seconds']:.1f} s, {warm_curve[-1]['score']:.4f}",
            )


if __name__ == "__main__":
    typer.run(main)
