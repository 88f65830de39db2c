"""Estimates with their intervals, one to a line."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from glmreport.data.columns import Floats
from glmreport.display.table import Table
from glmreport.display.typesetting import signs
from glmreport.plots import Axes, style

LABEL_WIDTH = 38  # characters to a line
ROW_HEIGHT = 0.28  # inches
PLOT_WIDTH = 2.6  # inches, between a table's columns
LETTER_WIDTH = 5.2  # points
_DODGE = 0.2  # of a line, between plots on the same Axes


class Mark(NamedTuple):
    """An estimate and its interval, cut off at the ends of an axis. NaN is not drawn."""

    centre: float
    left: float
    right: float
    is_open_left: bool
    is_open_right: bool


class ForestAxis:
    """Spans the values and the null. Ratios get a log scale, of at most `decades` on each side."""

    def __init__(self, values: Iterable[float], is_ratio: bool, decades: float) -> None:
        self.is_ratio = is_ratio
        reach = decades if is_ratio else math.inf
        ends = [self._scaled(value) for value in values]
        drawn = [0.0, *(min(max(x, -reach), reach) for x in ends if math.isfinite(x))]
        margin = (0.25 if any(map(math.isinf, ends)) else 0.1) * (max(drawn) - min(drawn) or 2.0)
        self._low, self._high = min(drawn) - margin, max(drawn) + margin

    @property
    def limits(self) -> tuple[float, float]:
        return (10**self._low, 10**self._high) if self.is_ratio else (self._low, self._high)

    def place(self, value: float) -> float:
        """From 0 at the left end to 1 at the right."""
        return (self._scaled(value) - self._low) / (self._high - self._low)

    def mark(self, estimate: float, lower: float, upper: float) -> Mark:
        """The bounds may come in either order. Unless both are known there is only a point."""
        low, high = self.limits
        has_bounds = not (math.isnan(lower) or math.isnan(upper))
        ends = sorted([lower, upper] if has_bounds else [estimate, estimate])
        left, right = np.clip(ends, low, high).tolist()
        centre = estimate if low <= estimate <= high else math.nan
        return Mark(centre, left, right, ends[0] < low, ends[1] > high)

    def ticks(self, gap: float) -> dict[float, str]:
        """Labels by value, at least `gap` of the width apart. The roundest are placed first."""
        kept: list[float] = []
        for value in self._ratio_ticks() if self.is_ratio else _linear_ticks(*self.limits):
            at = round(self.place(value), 3)
            if 0.04 <= at <= 0.96 and all(abs(at - self.place(other)) >= gap for other in kept):
                kept.append(value)
        return {value: signs(f"{value:,.10g}") for value in sorted(kept)}

    def _scaled(self, value: float) -> float:
        if not self.is_ratio or math.isnan(value):
            return value
        return math.log10(value) if value > 0 else -math.inf

    def _ratio_ticks(self) -> list[float]:
        powers = range(math.ceil(self._high), math.floor(self._low), -1)
        values = [10.0**power for power in sorted(powers, key=abs)]
        if self._high - self._low < 2:
            values += [2, 0.5, 5, 0.2]
        if self._high - self._low < 0.7:
            values += [round(1 + step, 10) for step in _linear_ticks(*self.limits)]
        return values


def _linear_ticks(low: float, high: float) -> list[float]:
    """Round distances from the null, nearest first."""
    power = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = next(m * power for m in (1, 2, 5, 10) if m * power >= (high - low) / 4)
    return [step * multiple for multiple in sorted(range(-4, 5), key=abs)]


def forest_size(rows: int) -> tuple[float, float]:
    return style.WIDE[0], min(0.9 + ROW_HEIGHT * rows, 100)


def forest_lines(ax: Axes, labels: Sequence[str], width: int = LABEL_WIDTH) -> Floats:
    """Name the lines, and give their heights. A later plot shares those of the same labels."""
    names = [style.folded(each, width) for each in labels]
    y = np.arange(len(names), dtype=float)
    if earlier := style.series_drawn(ax):
        known = [each.get_text() for each in ax.get_yticklabels()]
        known += [name for name in names if name not in known]
        y, names = np.array([known.index(name) + _DODGE * earlier for name in names]), known
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4 + _DODGE * earlier, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return y


def plot_forest(
    ax: Axes | None,
    labels: Sequence[str],
    estimate: Floats,
    lower: Floats,
    upper: Floats,
    x_label: str,
    is_ratio: bool = True,
    label: str | None = None,
    axis: ForestAxis | None = None,
) -> Axes:
    """Ratios get a log axis. An endless interval ends in an arrow, and NaN leaves a blank."""
    ax = style.prepare(ax, x_label, "", forest_size(len(labels)))
    values = np.array([estimate, lower, upper], dtype=float)
    y, first = forest_lines(ax, labels), style.series_drawn(ax)
    earlier = [*ax.dataLim.intervalx] if first else []
    axis = axis or ForestAxis([*values.ravel().tolist(), *earlier], is_ratio, decades=12)
    marks = np.reshape([axis.mark(*line) for line in values.T.tolist()], (-1, len(Mark._fields)))
    (centre, left, right, *are_open), look = marks.T, style.points(first)
    shown = ~np.isnan(centre)
    ax.axvline(float(is_ratio), **style.guide())
    ax.hlines(y, left, right, color=look["color"], linewidth=1.5)
    (points,) = ax.plot(centre[shown], y[shown], **look)
    for limit, marker, is_open in zip(axis.limits, "<>", are_open, strict=True):
        for row in y[is_open > 0]:
            ax.plot(limit, row, marker, color=look["color"], markersize=5, clip_on=False)
    if is_ratio:
        ax.set_xscale("log")
        ax.minorticks_off()
    ticks = axis.ticks(gap=0.12)
    ax.set_xticks(list(ticks), ticks.values())
    ax.set_xlim(*axis.limits)
    style.legend(ax, [(points, label)])
    return ax


def plot_forest_table(
    ax: Axes | None,
    table: Table,
    left: int,
    values: Floats,
    x_label: str,
    is_ratio: bool,
    label: str | None = None,
) -> Axes:
    """A forest plot of `estimate lower upper`, after the table's first `left` columns.

    One with a `label` goes without the columns, on which another's would be written.
    """
    if label:
        named, heading = {}, ""
        for at, each in enumerate(table.rows):
            if each.style == "group":
                heading = f"{each.cells[0]}: "
            else:
                named[at] = heading + each.cells[0] if each.style == "nested" else each.cells[0]
        estimate, lower, upper = values[:, [*named]]
        return plot_forest(ax, [*named.values()], estimate, lower, upper, x_label, is_ratio, label)
    lines = [table.header, *(row.cells for row in table.rows)]
    lines = [
        [textwrap.shorten(cell, LABEL_WIDTH, placeholder="…") for cell in each] for each in lines
    ]
    styles = ["group", *(row.style for row in table.rows)]
    widths = [LETTER_WIDTH * (max(map(len, column)) + 2) for column in zip(*lines, strict=True)]
    ax = style.prepare(ax, "", "", (sum(widths) / 72 + PLOT_WIDTH, forest_size(len(lines))[1]))
    estimate, lower, upper = np.column_stack([np.full(3, np.nan), values])
    plot_forest(ax, [""] * len(lines), estimate, lower, upper, x_label, is_ratio)
    ax.grid(False)
    for row, (cells, look) in enumerate(zip(lines, styles, strict=True)):
        for column, cell in enumerate(cells):
            if column == 0:
                offset = LETTER_WIDTH * (look == "nested") - sum(widths[:left])
            elif column < left:
                offset = -LETTER_WIDTH - sum(widths[column + 1 : left])
            else:
                offset = sum(widths[left : column + 1])
            ax.annotate(
                style.plain(signs(cell) if column and row else cell),
                (float(column >= left), row),
                (offset, 0),
                xycoords=ax.get_yaxis_transform(),
                textcoords="offset points",
                annotation_clip=False,
                ha="right" if column else "left",
                va="center",
                fontsize=style.SMALL_SIZE,
                fontweight="bold" if look == "group" else "normal",
                color=style.INK,
            )
    return ax
