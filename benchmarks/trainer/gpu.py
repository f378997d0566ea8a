"""Positive triples per second on the GPU, with 32 negatives per side: the fused kernel, eager PyTorch and PyG."""

import torch
import typer

from benchmarks.common.graphs import generate_dataset
from benchmarks.common.measurement import print_row
from benchmarks.trainer.throughput import measure_pkge, measure_pyg


def main(users: int = 4_000_000) -> None:
    """Compare the three implementations on a generated graph."""
    gpu = torch.device("cuda")
    dataset = generate_dataset(users, users // 4, edges_per_user=15)
    triple_count = dataset.train.shape[1]
    print(f"{torch.cuda.get_device_name()}: {triple_count:,} generated triples over {dataset.entity_count:,} entities")
    print_row("d", "negatives from", "PKGE", "without the kernel", "PyG", "ratio", is_header=True)
    for dim in (64, 128):
        pyg = max(measure_pyg(dataset, dim, batch_size, gpu) for batch_size in (8192, 32768))
        for source in ("chunk", "uniform"):
            fused = measure_pkge(dataset, dim, source, gpu)
            eager = measure_pkge(dataset, dim, source, gpu, allow_fused_kernel=False)
            print_row(dim, source, f"{fused:,.0f}", f"{eager:,.0f}", f"{pyg:,.0f}", f"{fused / pyg:.0f}x")


if __name__ == "__main__":
    typer.run(main)
