"""Fitted curves with their intervals, over the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from glmreport.data.columns import Floats
from glmreport.plots import style
from glmreport.plots.forest import ForestAxis

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

MOST_TICKS = 40
LETTERS_ACROSS = 40  # of tick labels, on a half-width figure
RARE = 0.3  # risks that all lie under this would be lost on an axis from 0 to 1


@dataclass(frozen=True, eq=False)
class FittedCurve:
    label: str
    x: Sequence[Any]  # numbers or dates; the levels, if `is_grouped`
    is_grouped: bool
    estimate: Floats
    se: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Observed:
    """The mean outcome in bins or levels of the variable, and a sample of the rows themselves."""

    x: Sequence[Any]
    means: Floats
    row_x: Sequence[Any]
    row_y: Floats


def plot_fitted(
    ax: "Axes | None",
    curves: Sequence[FittedCurve],
    observed: Observed | None,
    x_label: str,
    y_label: str,
    by_label: str | None = None,
    is_risk: bool = False,
    label: str | None = None,
) -> "Axes":
    ax = style.prepare(ax, x_label, y_label)
    is_grouped = curves[0].is_grouped
    tops = [np.fmax(curve.estimate, curve.upper) for curve in curves]
    top = np.fmax.reduce(np.concatenate([*tops, observed.means if observed else [], [0.0]]))
    if first := style.series_drawn(ax):
        top = max(top, ax.get_ylim()[1] / (1.03 * 1.1))
    is_rare = is_risk and 0 < top < RARE
    entries = []
    for index, curve in enumerate(curves, first):
        dodge = 0.5 * (index - first + 0.5) / len(curves) - 0.25 - 0.08 * first
        artist = _points(ax, curve, index, dodge) if is_grouped else _line(ax, curve, index)
        name = _joined(label, by_label and f"{by_label} = {curve.label}")
        entries.append((artist, name or "Fitted"))
    if observed is not None and not first:
        if len(observed.row_y) and not is_rare:
            marker = "|" if np.isin(observed.row_y, (0, 1)).all() else "."
            ax.plot(
                observed.row_x, observed.row_y, marker, color=style.GREY, alpha=0.45, zorder=1.6
            )
        # Means over all the curves' rows together would be read as belonging to one of them.
        if len(curves) == 1:
            x = np.arange(len(observed.x)) + 0.12 if is_grouped else observed.x
            (means,) = ax.plot(x, observed.means, "o", color=style.INK, mfc="white", markersize=4)
            entries.append((means, "Observed, unadjusted"))
    if is_grouped:
        _level_axis(ax, [str(level) for level in curves[0].x])
    if is_risk:
        ax.set_ylim(*np.array([-0.03, 1.03]) * (1.1 * top if is_rare else 1))
    style.legend(ax, entries)
    return ax


def plot_ratio_curves(
    ax: "Axes | None",
    curves: Sequence[FittedCurve],
    x_label: str,
    y_label: str,
    is_ratio: bool,
    label: str | None = None,
) -> "Axes":
    """Effects against a reference value. Ratios get a log axis."""
    ax = style.prepare(ax, x_label, y_label)
    first = style.series_drawn(ax)
    earlier = [*ax.dataLim.intervaly] if first else []
    ax.axhline(float(is_ratio), **style.guide())
    entries = [
        (_line(ax, curve, index), _joined(label, curve.label))
        for index, curve in enumerate(curves, first)
    ]
    if is_ratio:
        values = np.ravel([[each.estimate, each.lower, each.upper] for each in curves])
        axis = ForestAxis([*values.tolist(), *earlier], is_ratio, decades=3)
        ticks = axis.ticks(gap=0.08)
        ax.set_ylim(*axis.limits)
        ax.set_yscale("log")
        ax.minorticks_off()
        ax.set_yticks(list(ticks), ticks.values())
    if label or len(curves) > 1:
        style.legend(ax, entries)
    return ax


def _joined(*names: str | None) -> str:
    return ": ".join(filter(None, names))


def _line(ax: "Axes", curve: FittedCurve, index: int) -> "Artist":
    look, order = style.series(index), np.argsort(curve.x)
    x = np.array(curve.x)[order]
    ax.fill_between(x, curve.lower[order], curve.upper[order], **style.band(look["color"]))
    return ax.plot(x, curve.estimate[order], **look)[0]


def _points(ax: "Axes", curve: FittedCurve, index: int, dodge: float) -> "Artist":
    look, x = style.points(index), np.arange(len(curve.x)) + dodge
    ax.vlines(x, curve.lower, curve.upper, color=look["color"], linewidth=1.5)
    return ax.plot(x, curve.estimate, **look)[0]


def _level_axis(ax: "Axes", levels: Sequence[str]) -> None:
    every = -(-len(levels) // MOST_TICKS)
    shown = levels[::every]
    letters = LETTERS_ACROSS // len(shown)
    is_slanted = letters < 12 and max(map(len, shown)) > letters
    width, lines = (24, 2) if is_slanted else (max(letters, 12), 4)
    shown = [style.folded(level, width, lines) for level in shown]
    slant: dict[str, Any] = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(0, len(levels), every), shown, **(slant if is_slanted else {}))
    ax.set_xlim(-0.6, len(levels) - 0.4)
    ax.grid(False, axis="x")
