"""Estimates with their intervals, one to a line."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from glmreport.data.columns import Floats
from glmreport.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LABEL_WIDTH = 38  # characters to a line
ROW_HEIGHT = 0.28  # inches


def forest_size(rows: int) -> tuple[float, float]:
    return style.WIDE[0], min(0.9 + ROW_HEIGHT * rows, 100)


def plot_forest(
    ax: "Axes | None",
    labels: Sequence[str],
    estimate: Floats,
    lower: Floats,
    upper: Floats,
    x_label: str,
    is_ratio: bool = True,
) -> "Axes":
    """Ratios get a log axis. An endless interval ends in an arrow, and NaN leaves a blank."""
    ax = style.prepare(ax, x_label, "", forest_size(len(labels)))
    values = np.array([estimate, np.fmin(lower, upper), np.fmax(lower, upper)], dtype=float)
    with np.errstate(divide="ignore"):
        scaled = np.log10(values) if is_ratio else values
    # An axis cannot span more than the floats do, and a reader needs far less.
    drawn = np.isfinite(scaled) & (np.abs(scaled) < (12 if is_ratio else np.inf))
    low, high = scaled[drawn].min(initial=0.0), scaled[drawn].max(initial=0.0)
    margin = (0.05 if drawn[~np.isnan(scaled)].all() else 0.2) * (high - low or 1.0)
    limits = np.array([low - margin, high + margin])
    limits = 10**limits if is_ratio else limits
    centre, left, right = np.clip(values, *limits)

    y = np.arange(len(labels))
    ax.axvline(float(is_ratio), **style.guide())
    ax.hlines(y, left, right, color=style.BLUE, linewidth=1.5)
    ax.plot(centre[drawn[0]], y[drawn[0]], "s", color=style.BLUE, markersize=4.5)
    for limit, marker, beyond in zip(limits, "<>", (scaled < 0, scaled > 0), strict=True):
        for row in y[(beyond & ~drawn).any(axis=0)]:
            ax.plot(limit, row, marker, color=style.BLUE, markersize=5, clip_on=False)
    if is_ratio:
        _ratio_axis(ax, high - low + 2 * margin)
    lines = (textwrap.fill(label, LABEL_WIDTH, max_lines=2, placeholder="…") for label in labels)
    ax.set_yticks(y, [style.plain(line) for line in lines])
    ax.set(xlim=tuple(limits), ylim=(len(labels) - 0.4, -0.6))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return ax


def _ratio_axis(ax: "Axes", decades: float) -> None:
    """Round numbers as ticks, written in full."""
    from matplotlib import ticker

    ax.set_xscale("log")
    locator: ticker.Locator = ticker.MaxNLocator(6, steps=[1, 2, 5, 10])
    if decades > 0.9:
        locator = ticker.LogLocator(subs=(1, 2, 5) if decades < 3 else (1,), numticks=7)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.xaxis.set_major_formatter("{x:,.10g}")
