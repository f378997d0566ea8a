"""Draws the study's plots, with one panel per dataset."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from aln_jobs.ml.evaluation.metrics import Estimate

type Panel = Mapping[str, Sequence[Estimate | None]]  # by line label; None leaves a gap


def save_line_plot(path: Path, panels: Mapping[str, Panel], ticks: Sequence[str], x_label: str, y_label: str) -> None:
    """Draw each line with its 95% confidence band."""
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    for axes, (title, panel) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for label, estimates in panel.items():
            values, low, high = np.array([estimate or [np.nan] * 3 for estimate in estimates]).T
            axes.plot(ticks, values, marker="o", markersize=4, label=label)
            axes.fill_between(ticks, low, high, alpha=0.15)
        axes.set(title=title, xlabel=x_label, ylim=(0, 1.1 * axes.get_ylim()[1]))
        axes.tick_params(labelsize=9)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel(y_label)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
