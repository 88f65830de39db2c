"""Pictures of missing values and of their imputation."""

from collections.abc import Sequence

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.display.numbers import count
from glmreport.errors import GlmReportError
from glmreport.plots import Axes, style

_LONGEST_NAME = 18


def plot_pattern(
    names: Sequence[str], gaps: Mask, counts: Ints, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """A column for each pattern, with a filled mark for each variable that it lacks."""
    ax = style.prepare(ax, "Rows with the pattern", "")
    if ax.has_data():
        raise GlmReportError("A pattern of missing values fills its Axes. Give it its own.")
    ax.grid(False)
    patterns, variables = np.mgrid[: len(counts), : len(names)]
    size = min(70, 900 / max(len(names), 1))
    observed = ax.scatter(patterns[~gaps], variables[~gaps], size, style.GRID, marker="s")
    missing = ax.scatter(patterns[gaps], variables[gaps], size, style.VERMILION, marker="s")
    ax.set_xticks(range(len(counts)), [*map(count, counts.tolist())], rotation=90)
    ax.set_yticks(range(len(names)), [style.clipped(name, _LONGEST_NAME) for name in names])
    ax.set(xlim=(-0.6, len(counts) - 0.4), ylim=(len(names) - 0.4, -0.6))
    style.legend(ax, [(observed, "Observed"), (missing, style.named(label, "Missing"))])
    return ax


def plot_traces(
    names: Sequence[str], traces: Floats, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """A band for each variable. `traces` are by chain, iteration and variable."""
    ax = style.prepare(ax, "Iteration", "")
    steps = np.arange(1, traces.shape[1] + 1)
    look, means = style.series(style.series_drawn(ax)), []
    for place, own in zip(style.places(ax, names), np.moveaxis(traces, -1, 0), strict=True):
        scaled = place - 0.85 * (own - (own.min() + own.max()) / 2) / (np.ptp(own) or 1.0)
        ax.plot(steps, scaled.T, color=look["color"], linewidth=0.5, alpha=0.3)
        means += [*scaled.mean(axis=0), np.nan]
    (line,) = ax.plot(np.tile([*steps, np.nan], len(names)), means, **look)
    style.legend(ax, [(line, label)])
    names = style.categories(ax)
    ax.set_yticks(range(len(names)), [style.clipped(name, _LONGEST_NAME) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.locator_params(axis="x", integer=True)
    ax.grid(False, axis="y")
    return ax
