"""Pictures of a validation."""

from collections.abc import Sequence

import numpy as np

from glmreport.data.columns import Floats
from glmreport.plots import Axes, style
from glmreport.plots.forest import forest_lines, forest_size
from glmreport.plots.roc import RocLine, plot_roc, roc_axes

_POINTS_OF_A_FOLD = 120
_MOST_DOTS, _BAND_POINTS = 4000, 20


def plot_fold_curves(
    folds: Sequence[tuple[Floats, Floats]],
    folds_label: str,
    mean: tuple[Floats, Floats],
    label: str,
    ax: Axes | None = None,
) -> Axes:
    """Faint ROC curves of single folds, under their mean."""
    ax = roc_axes(ax)
    alpha = float(np.clip(4 / max(len(folds), 1), 0.15, 0.5))
    for false, true in folds:
        shown = style.thin(false, true, _POINTS_OF_A_FOLD)
        ax.plot(false[shown], true[shown], color=style.SKY, linewidth=0.7, alpha=alpha)
    if folds:
        from matplotlib.lines import Line2D

        key = Line2D([], [], color=style.SKY, linewidth=0.7)  # too faint to see at their own alpha
        style.legend(ax, [(key, folds_label)], "lower right")
    return plot_roc([RocLine(label, *mean)], ax=ax)


def plot_observed(
    predicted: Floats, observed: Floats, outcome: str, label: str, ax: Axes | None = None
) -> Axes:
    """Groups' mean outcomes against their mean predictions, about the line of equality."""
    ax = style.prepare(ax, "Mean held-out prediction", f"Mean observed {outcome}", style.SQUARE)
    ends = [min(predicted.min(), observed.min()), max(predicted.max(), observed.max())]
    if not ax.lines:
        ax.plot(ends, ends, **style.guide())
    look = style.series(style.series_drawn(ax))
    (line,) = ax.plot(predicted, observed, marker="o", markersize=4, **look)
    style.legend(ax, [(line, label)])
    ax.set_aspect("equal")
    return ax


def plot_sites(
    names: Sequence[str],
    lines: Floats,
    summary: Floats,
    x_label: str,
    guide: float | None,
    ax: Axes | None,
    label: str | None = None,
) -> Axes:
    """Each site's estimate and bounds, above their average and the range for a new site."""
    ax = style.prepare(ax, x_label, "", forest_size(len(names) + 2))
    *y, average, last = forest_lines(ax, [*names, "Average", "Range at a new site"])
    look, (mean, lower, upper, *new) = style.points(style.series_drawn(ax)), summary
    lines = np.where(np.isfinite(lines), lines, np.nan)
    if guide is not None:
        ax.axvline(guide, **style.guide())
    ax.hlines(y, lines[:, 1], lines[:, 2], color=look["color"], linewidth=1.5)
    style.legend(ax, [(ax.plot(lines[:, 0], y, **look)[0], label)])
    colour, diamond = look["color"] if label else style.INK, average + np.array([0, 0.3, 0, -0.3])
    ax.fill([lower, mean, upper, mean], diamond, color=colour, linewidth=0)
    ax.plot(new, [last, last], color=colour, linewidth=1.5)
    return ax


def plot_instability(
    lines: Floats, refits: Floats, noun: str, level: str, ax: Axes | None, label: str | None = None
) -> Axes:
    """The refits' predictions against the model's. `lines` has those, with each row's bounds."""
    ax = style.prepare(ax, f"The model's {noun}", f"Refitted {noun}", style.SQUARE)
    at = np.random.default_rng(0).permutation(refits.size)[:_MOST_DOTS]
    x, y = lines[0][at % refits.shape[1]], refits.ravel()[at]
    look = style.series(style.series_drawn(ax))
    ax.plot(x, y, ".", color=look["color"], markersize=2, alpha=0.3, markeredgewidth=0)
    parts = np.array_split(np.argsort(lines[0]), min(_BAND_POINTS, refits.shape[1]))
    centre, *bounds = np.array([lines[:, part].mean(axis=1) for part in parts]).T
    # One line with a break, since each line counts as a series.
    (band,) = ax.plot(np.r_[centre, np.nan, centre], np.r_[bounds[0], np.nan, bounds[1]], **look)
    ends = [lines[0].min(), lines[0].max()]
    (same,) = ax.plot(ends, ends, **style.guide())
    style.legend(
        ax, [(band, style.named(label, f"{level} of refits")), (same, "No change")], "upper left"
    )
    ax.set_box_aspect(1)
    return ax
