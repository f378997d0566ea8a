"""CPU affinity, peak memory and Markdown output for the benchmarks."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

CPU = torch.device("cpu")


def iterate_core_counts(core_counts: Sequence[int]) -> Iterator[int]:
    """Yield each core count, after restricting this process and its future children to that many cores."""
    available_cores = sorted(os.sched_getaffinity(0))
    for core_count in core_counts:
        for thread in Path("/proc/self/task").iterdir():
            os.sched_setaffinity(int(thread.name), available_cores[:core_count])
        torch.set_num_threads(core_count)
        yield core_count


def measure_peak_memory(command: Sequence[object]) -> int:
    """Run a command, and return its peak resident set size in bytes."""
    process = subprocess.Popen(list(map(str, command)))
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed with wait status {status}")
    return usage.ru_maxrss * 1024


def print_row(*cells: object, is_header: bool = False) -> None:
    """Print and flush one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if is_header:
        print_row(*["---"] * len(cells))
