"""The peak memory of `aln-train fit`, including every user's embedding, on a large generated snapshot."""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from aln_schemas.artifacts.training import TrainingConfig
from aln_schemas.config.training import TrainingOptions
from benchmarks.common.graphs import write_snapshot
from benchmarks.common.measurement import measure_peak_memory, print_row


def main(users: int = 4_600_000, items: int = 400_000, per_user: int = 14) -> None:
    """Measure one PKGE epoch and the GCN. More epochs need no more memory."""
    training = TrainingConfig.from_dict(TrainingOptions(max_epochs=1).to_trainer_options())
    with TemporaryDirectory() as directory:
        snapshot, model, embeddings = (Path(directory) / name for name in ("snapshot", "model", "embeddings"))
        # A child's peak includes its parent's memory, so the graph is generated in a separate process.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            triple_count = pool.submit(write_snapshot, snapshot, users, items, per_user, training).result()
        start_time = time.perf_counter()
        peak_bytes = measure_peak_memory(
            [sys.executable, "-m", "aln_train", "fit", snapshot, model, "--vectors", embeddings, "--device=cpu"]
        )
    seconds = time.perf_counter() - start_time
    print_row("triples", "entities", "peak memory", "seconds", is_header=True)
    print_row(f"{triple_count:,}", f"{users + items:,}", f"{peak_bytes / 1e9:.2f} GB", f"{seconds:.0f}")


if __name__ == "__main__":
    typer.run(main)
