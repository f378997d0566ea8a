"""`aln-train link-prediction` with its defaults, against the published TransE results (LibKGE, after its search)."""

import json
import subprocess
import sys
import time
from pathlib import Path

import typer

from benchmarks.common.measurement import print_row

PUBLISHED_MRR = {"codex-s": 0.354, "codex-m": 0.303, "fb15k-237": 0.313, "wn18rr": 0.228}


def main(data_directory: Path) -> None:
    """Evaluate each dataset. DATA_DIRECTORY has one subdirectory per dataset."""
    print_row("set", "MRR", "of published", "Hits@10", "training", "whole command", is_header=True)
    for name, published_mrr in PUBLISHED_MRR.items():
        start_time = time.perf_counter()
        command = [sys.executable, "-m", "aln_train", "link-prediction", data_directory / name]
        result = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
        command_seconds = time.perf_counter() - start_time
        metrics = f"{result['mrr']:.3f}", f"{result['mrr'] / published_mrr:.1%}", f"{result['hits_at_10']:.3f}"
        print_row(name, *metrics, f"{result['seconds']:.1f} s", f"{command_seconds:.1f} s")


if __name__ == "__main__":
    typer.run(main)
