"""One GCN layer, forward and backward: the fused path against a conventional per-edge MessagePassing layer."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated, NamedTuple, get_args

import numpy as np
import torch
import typer
from torch import Tensor
from torch.nn.functional import leaky_relu, linear
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax

from aln_schemas.artifacts.training import Aggregator
from aln_train.nn.knowledge_query_conv import NEGATIVE_SLOPE, KnowledgeQueryConv, TypedEdgeIndex
from benchmarks.common.graphs import RELATION_COUNT, generate_edges
from benchmarks.common.measurement import iterate_core_counts, print_row

_DIM = 64
_USERS_PER_ITEM = 4
_EDGES_PER_USER = 15
_MIN_PASS_COUNT = 2
_MIN_TOTAL_SECONDS = 4


class PerEdgeConv(MessagePassing):
    """The baseline: the equations and the weights of `fused_layer`, in the style of PyTorch Geometric's layers."""

    def __init__(self, fused_layer: KnowledgeQueryConv) -> None:
        super().__init__(aggr="mean" if fused_layer.aggregator == "mean" else "sum")
        self.fused_layer = fused_layer

    def forward(self, nodes: Tensor, relations: Tensor, edge_index: Tensor, types: Tensor) -> Tensor:
        translations = torch.cat([relations, -relations]).index_select(0, types)
        targets = None if self.aggr == "mean" else nodes
        messages = self.propagate(edge_index, x=nodes, translations=translations, target=targets)
        return linear(nodes + messages, self.fused_layer.weight, self.fused_layer.bias)

    def message(self, x_j: Tensor, target_i: Tensor, translations: Tensor, index: Tensor, size_i: int) -> Tensor:
        queries = x_j + translations
        if target_i is None:
            return queries
        attention = self.fused_layer.attention
        if attention is None:
            scores = (queries * target_i).sum(1)
        else:
            scores = leaky_relu(queries @ attention[0] + target_i @ attention[1], NEGATIVE_SLOPE)
        return softmax(scores, index, num_nodes=size_i).unsqueeze(1) * queries


class LayerMeasurement(NamedTuple):
    """The cost of a forward and backward pass, and a sample of its outputs and gradients."""

    seconds: float  # of the fastest pass
    peak_bytes: int  # in addition to the inputs
    sample: np.ndarray


def read_memory_status(field: str) -> int:
    """Return a field of /proc/self/status in bytes."""
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def measure_layer(
    aggregator: Aggregator, is_fused: bool, user_count: int, thread_count: int, device: str
) -> LayerMeasurement:
    """Measure one implementation on a generated graph."""
    torch.set_num_threads(thread_count)
    torch.manual_seed(0)
    item_count = user_count // _USERS_PER_ITEM
    node_count = user_count + item_count
    users = range(item_count, node_count)
    heads, types, tails = generate_edges(users, item_count, _EDGES_PER_USER, np.random.default_rng(0))
    columns = np.stack([np.r_[heads, tails], np.r_[types, types + RELATION_COUNT], np.r_[tails, heads]])
    columns = torch.from_numpy(columns[:, np.argsort(columns[2], kind="stable")]).long().contiguous().to(device)
    edge_index = columns[::2].contiguous()
    nodes = (torch.randn(node_count, _DIM, device=device) / 4).requires_grad_()
    relations = (torch.randn(RELATION_COUNT, _DIM, device=device) / 4).requires_grad_()
    layer = KnowledgeQueryConv(_DIM, aggregator).to(device)
    if layer.attention is not None:
        layer.attention.data.normal_(std=0.25)
    edges = TypedEdgeIndex(*columns, node_count, RELATION_COUNT, node_count)
    baseline = PerEdgeConv(layer)

    if device == "cpu":
        Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM
        initial_bytes = read_memory_status("VmRSS")
    else:
        torch.cuda.reset_peak_memory_stats()
        initial_bytes = torch.cuda.memory_allocated()
    seconds = []
    while len(seconds) < _MIN_PASS_COUNT or sum(seconds) < _MIN_TOTAL_SECONDS:
        nodes.grad = None
        start_time = time.perf_counter()
        if is_fused:
            output = layer(nodes, nodes, relations, edges)[0]
        else:
            output = baseline(nodes, relations, edge_index, columns[1])
        output.backward(output.detach())
        sample = torch.cat([output[::100], nodes.grad[::100]]).detach().cpu().numpy()
        seconds.append(time.perf_counter() - start_time)
        del output
    peak_bytes = read_memory_status("VmHWM") if device == "cpu" else torch.cuda.max_memory_allocated()
    return LayerMeasurement(min(seconds), peak_bytes - initial_bytes, sample)


def main(cores: Annotated[list[int] | None, typer.Option()] = None, users: int = 210_000, device: str = "cpu") -> None:
    """Compare the two implementations for each aggregator."""
    item_count = users // _USERS_PER_ITEM
    edge_count = 2 * generate_edges(range(users), item_count, _EDGES_PER_USER, np.random.default_rng(0)).shape[1]
    print(f"{edge_count:,} edges, {users + item_count:,} nodes, d = {_DIM}")
    print_row(
        "cores", "aggregator", "fused", "per edge", "speed", "fused", "per edge", "memory", "difference", is_header=True
    )
    for core_count in iterate_core_counts(cores or [1, 2]):
        for aggregator in get_args(Aggregator):
            # A new process for each, so that neither measurement includes the other's memory.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
                fused = pool.submit(measure_layer, aggregator, True, users, core_count, device).result()
                baseline = pool.submit(measure_layer, aggregator, False, users, core_count, device).result()
            relative_error = np.linalg.norm(fused.sample - baseline.sample) / np.linalg.norm(baseline.sample)
            print_row(
                core_count,
                aggregator,
                f"{fused.seconds:.3g} s",
                f"{baseline.seconds:.3g} s",
                f"{baseline.seconds / fused.seconds:.1f}x",
                f"{fused.peak_bytes / 1e9:.2f} GB",
                f"{baseline.peak_bytes / 1e9:.2f} GB",
                f"1/{baseline.peak_bytes / fused.peak_bytes:.1f}",
                f"{relative_error:.0e}",
            )


if __name__ == "__main__":
    typer.run(main)
