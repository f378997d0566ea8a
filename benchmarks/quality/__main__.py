"""Computes the results that are not cached, prints the study's tables, and draws its plots."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from aln_jobs.ml.evaluation.metrics import Estimate, bootstrap_intervals
from benchmarks.common.measurement import print_row
from benchmarks.quality.dataset_experiment import DatasetExperiment
from benchmarks.quality.datasets import AMAZON, TAFENG, TAOBAO
from benchmarks.quality.experiments import (
    BASELINES,
    count_hits_by_degree,
    load_scores,
    measure_attention_spread,
    measure_list_recalls,
    measure_recalls,
    measure_recalls_with_activity,
    measure_single_service_recalls,
)
from benchmarks.quality.plots import Panel, save_line_plot

type Measurement = Callable[[DatasetExperiment], np.ndarray]

ATTENTION_AGGREGATORS = ("attention1", "attention2")
METHODS = {
    "ranker": {"scorer": "ranker"},
    "gcn": {"scorer": "gcn"},
    "published, mean": {"scorer": "similarity"},
    **{f"published, {name}": {"scorer": "similarity", "aggregator": name} for name in ATTENTION_AGGREGATORS},
    "PKGE alone": {"scorer": "pkge"},
    "XGBoost TP": {"scorer": "xgboost"},
    "LRLM": {"scorer": "logistic"},
    **{name: {"scorer": name} for name in BASELINES},
    "most active": {"scorer": "most_active"},
}
ABLATIONS = {"no PKGE": {"pkge": False}, "no knowledge queries": {"knowledge_queries": False}, "ReLU": {"relu": True}}
LIST_SCORERS = ("ranker", "logistic")
LIST_SIZES = (10, 30, 100, 5000)
COLD_SHARES = (0, 0.3, 0.6)
COLD_LIST_SIZE = 50
DEGREE_LABELS = ("1-3", "4-7", "8-15", "16-31", "32-63", "64+")
MIN_BUCKET_CONVERTERS = 50


def estimate_mean(values: np.ndarray) -> Estimate:
    """Return the mean of `values` with its bootstrap interval."""
    (mean,), _ = bootstrap_intervals(values[:, None], values[:, None])
    return mean


def format_comparison(candidate: np.ndarray, baseline: np.ndarray) -> str:
    """Format the mean recall of `candidate`, and its paired ratio to `baseline`."""
    _, (ratio,) = bootstrap_intervals(candidate[:, None], baseline[:, None])
    return f"{candidate.mean():.3f}, {ratio.value:.2f} [{ratio.low:.2f}, {ratio.high:.2f}]"


def print_table(
    title: str, experiments: Sequence[DatasetExperiment], rows: dict[str, tuple[Measurement, Measurement]]
) -> None:
    """Print a Markdown table with one column per dataset. Each row has a candidate and a baseline measurement."""
    print()
    print_row(title, *(experiment.dataset.name for experiment in experiments), is_header=True)
    for label, (candidate, baseline) in rows.items():
        print_row(
            label, *(format_comparison(candidate(experiment), baseline(experiment)) for experiment in experiments)
        )


def print_tables(experiments: Sequence[DatasetExperiment]) -> None:
    """Print all tables of the study."""
    ranker = partial(measure_recalls, scorer="ranker")
    method_rows = {label: (partial(measure_recalls, **options), ranker) for label, options in METHODS.items()}
    print_table("ratio to the ranker", experiments, method_rows)

    activity_rows = {
        label: (partial(measure_recalls_with_activity, **options), ranker)
        for label, options in METHODS.items()
        if options["scorer"] in ("similarity", "pkge", *BASELINES)
    }
    print_table("with activity", experiments, activity_rows)

    ablation_rows = {
        f"`{scorer}`, {label}": (
            partial(measure_recalls, scorer=scorer, **overrides),
            partial(measure_recalls, scorer=scorer),
        )
        for scorer in ("similarity", "gcn")
        for label, overrides in ABLATIONS.items()
    }
    ablation_rows["`ranker`, no graph features"] = (partial(measure_recalls, scorer="ranker_no_graph"), ranker)
    print_table("ratio to the full model", experiments, ablation_rows)

    for experiment in experiments:
        if experiment.dataset == AMAZON:
            single_service = replace(experiment, dataset=replace(AMAZON, only_service="beauty"))
            beauty_only = partial(measure_single_service_recalls, single_service=single_service)
            print_table("ratio to all services", [experiment], {"beauty only": (beauty_only, ranker)})

    mixed_seeds = partial(measure_list_recalls, scorer="ranker", seed_count=COLD_LIST_SIZE, cold_share=0.6)
    warm_seeds = partial(mixed_seeds, drop_cold=True)
    print_table("ratio to the warm 40% only", experiments, {"60% cold": (mixed_seeds, warm_seeds)})


def build_list_size_panel(experiment: DatasetExperiment) -> Panel:
    """Return the recall by number of seeds."""
    return {
        scorer: [estimate_mean(measure_list_recalls(experiment, scorer, size)) for size in LIST_SIZES]
        for scorer in LIST_SCORERS
    }


def build_cold_share_panel(experiment: DatasetExperiment) -> Panel:
    """Return the recall by share of cold seeds."""
    return {
        scorer: [
            estimate_mean(measure_list_recalls(experiment, scorer, COLD_LIST_SIZE, share)) for share in COLD_SHARES
        ]
        for scorer in LIST_SCORERS
    }


def build_degree_panel(experiment: DatasetExperiment) -> Panel:
    """Return the recall by user degree."""
    panel = {}
    for label in ("ranker", "published, mean", *(f"published, {name}" for name in ATTENTION_AGGREGATORS)):
        hit_counts, converter_counts = count_hits_by_degree(experiment, load_scores(experiment, **METHODS[label]))
        _, recalls = bootstrap_intervals(hit_counts, converter_counts)
        panel[label] = [
            recall if count >= MIN_BUCKET_CONVERTERS else None
            for recall, count in zip(recalls, converter_counts.sum(0), strict=True)
        ]
    return panel


def build_attention_panel(experiment: DatasetExperiment) -> Panel:
    """Return the attention spread by user degree."""
    return {
        aggregator: [Estimate(value, value, value) for value in measure_attention_spread(experiment, aggregator)]
        for aggregator in ATTENTION_AGGREGATORS
    }


# File name, panel builder, ticks, x label, y label.
PLOTS = (
    ("seeds.png", build_list_size_panel, ("10", "30", "100", "all"), "seeds in the list", "recall at 5%"),
    ("cold.png", build_cold_share_panel, ("0%", "30%", "60%"), "cold seeds, of 50", "recall at 5%"),
    ("degree.png", build_degree_panel, DEGREE_LABELS, "user degree", "recall at 5% of the bucket"),
    ("attention.png", build_attention_panel, DEGREE_LABELS, "user degree", "share of edges attended to"),
)


def main(
    data_root: Annotated[Path, typer.Argument(metavar="DATA")],
    cache_root: Annotated[Path, typer.Argument(metavar="CACHE")],
    figure_directory: Annotated[Path, typer.Option("--figures")] = Path("docs/figures"),
    dataset_name: Annotated[str | None, typer.Option("--only")] = None,
) -> None:
    """DATA has one workspace per dataset. --only fills the cache for one dataset, to allow parallel runs."""
    datasets = [dataset for dataset in (TAFENG, AMAZON, TAOBAO) if dataset_name in (None, dataset.name)]
    experiments = [DatasetExperiment(dataset, data_root, cache_root) for dataset in datasets]
    print_tables(experiments)
    for file_name, build_panel, ticks, x_label, y_label in PLOTS:
        panels = {experiment.dataset.name: build_panel(experiment) for experiment in experiments}
        if not dataset_name:
            save_line_plot(figure_directory / file_name, panels, ticks, x_label, y_label)


if __name__ == "__main__":
    typer.run(main)
