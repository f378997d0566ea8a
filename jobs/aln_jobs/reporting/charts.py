"""The report's charts as inline SVG. They are not escaped, so they must contain no user-supplied text.

The column `evaluations.size` is an audience fraction, not a user count.
"""

import io
import math
from collections.abc import Sequence
from typing import Any, cast

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from aln_jobs.reporting.formatting import Row, format_percent

_TEXT_COLOR = "#475467"
_ACCENT_COLOR = "#1d5fd1"
_BASELINE_COLOR = "#c2620a"
_AXIS_COLOR = "#d9dee6"
_LEFT_MARGIN_INCHES = 0.72
_BOTTOM_MARGIN_INCHES = 0.5
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "aln",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _AXIS_COLOR,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#eef1f5",
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), _TEXT_COLOR),
    **dict.fromkeys(("xtick.color", "ytick.color"), _AXIS_COLOR),
}


@matplotlib.rc_context(_STYLE)
def plot_recall(recall_rows: Sequence[Row], audience_fraction: float) -> Markup:
    """Plot recall against audience size, from rows of `evaluations`, with a marker at `audience_fraction`."""
    axes = _create_axes(width=4.6, height=3.1)
    audience_fractions = [row["size"] for row in recall_rows]
    lower_bounds = [row["low"] for row in recall_rows]
    upper_bounds = [row["high"] for row in recall_rows]
    recalls = [row["value"] for row in recall_rows]
    axes.fill_between(audience_fractions, lower_bounds, upper_bounds, color=_ACCENT_COLOR, alpha=0.13, linewidth=0)
    axes.plot(audience_fractions, recalls, color=_ACCENT_COLOR, marker="o", markersize=4, label="this campaign")
    axes.plot(
        audience_fractions,
        list(map(_compute_baseline_recall, recall_rows)),
        color=_BASELINE_COLOR,
        label="most active users",
    )
    axes.plot(
        audience_fractions, audience_fractions, color=_TEXT_COLOR, linestyle=":", linewidth=1, label="random sample"
    )
    if audience_fractions[0] <= audience_fraction <= audience_fractions[-1] * 1.05:
        axes.axvline(audience_fraction, color=_TEXT_COLOR, linewidth=0.8, linestyle="--", label="this audience's size")
    axes.set_xscale("log")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xticks(audience_fractions, [format_percent(fraction) for fraction in audience_fractions])
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel="audience size, as a share of all users", ylabel="recall", ylim=(0, None))
    axes.legend(loc="upper left")
    return _render_svg(axes)


@matplotlib.rc_context(_STYLE)
def plot_training_curve(curve_rows: Sequence[Row]) -> Markup:
    """Plot one network's validation score by epoch, from rows of `training_curves`."""
    axes = _create_axes(width=4.6, height=2.2)
    epochs = [row["round"] for row in curve_rows]
    axes.plot(epochs, [row["score"] for row in curve_rows], color=_ACCENT_COLOR, marker=".")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.set(xlabel="epoch")
    return _render_svg(axes)


def _compute_baseline_recall(row: Row) -> float:
    """Recover the baseline's recall from `ratio`. It is unknown if the scorer's recall is 0."""
    if row["ratio"]:
        return row["value"] / row["ratio"]
    return 0 if row["value"] else math.nan


def _create_axes(width: float, height: float) -> Axes:
    # The margins are fixed because a layout engine would draw everything twice.
    left = _LEFT_MARGIN_INCHES / width
    bottom = _BOTTOM_MARGIN_INCHES / height
    return Figure((width, height)).add_axes((left, bottom, 0.98 - left, 0.97 - bottom))


def _render_svg(axes: Axes) -> Markup:
    buffer = io.StringIO()
    empty_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    cast(Figure, axes.figure).savefig(buffer, format="svg", transparent=True, metadata=empty_metadata)
    document = buffer.getvalue()
    return Markup(document[document.index("<svg") :])
