"""A nomogram: rulers under a scale of points."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from glmreport.plots import Axes
from glmreport.plots.style import BLUE, GRID, INK, LABEL_SIZE, SMALL_SIZE, folded, plain, prepare

CONTINUED = "(continued)"
_LETTER = 1.25  # a label's letter, in points of the scale
_ROW = 0.46  # inches


class Ruler(NamedTuple):
    name: str
    ends: tuple[float, float]
    marks: Sequence[tuple[float, str]]
    are_levels: bool = False


class _Line(NamedTuple):
    name: str
    ends: tuple[float, float]
    labels: Sequence[tuple[float, str, int]]  # each with its side: -1 is above
    colour: str


def plot_nomogram(
    ax: Axes | None, predictors: Sequence[Ruler], predictions: Sequence[Ruler], most: float
) -> Axes:
    """`most` is the highest total, which takes the same width as 100 points."""
    from matplotlib.ticker import MaxNLocator

    def scale(name: str, top: float) -> Ruler:
        ticks = MaxNLocator(12, steps=[1, 2, 5, 10]).tick_values(0, top)
        return Ruler(name, (0, top), [(x, f"{x:g}") for x in ticks if 0 <= x <= top])

    most = most or 100.0
    lines = [*_lines([scale("Points", 100)], 1, INK), *_lines(predictors, 1, BLUE)]
    guides = len(lines) - 0.7
    lines += _lines([scale("Total points", most)], 100 / most, INK)
    lines += _lines(predictions, 100 / most, BLUE)
    ax = prepare(ax, "", "", (8.5, _ROW * len(lines) + 0.3))
    ax.vlines(np.arange(0, 101, 10), 0, guides, color=GRID, linewidth=0.6, zorder=0)
    for row, line in enumerate(lines):
        ax.plot(line.ends, [row, row], color=line.colour, linewidth=1.1)
        for x, text, side in line.labels:
            ax.plot([x, x], [row, row + 0.1 * side], color=line.colour, linewidth=0.8)
            place = {"ha": "center", "va": "bottom" if side < 0 else "top"}
            ax.text(x, row + 0.13 * side, plain(text), place, size=SMALL_SIZE, color=INK)
    names = [folded(line.name, 34) for line in lines]
    ax.set_yticks(range(len(lines)), names, fontsize=LABEL_SIZE)
    ax.tick_params(length=0, pad=10)
    ax.set(xlim=(-4, 104), ylim=(len(lines) - 0.4, -0.6), xticks=[])
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return ax


def _lines(rulers: Sequence[Ruler], stretch: float, colour: str) -> Iterator[_Line]:
    """A label goes above or below. With no room, a number is left out and a level moves down."""
    for name, (low, high), marks, are_levels in rulers:
        waiting = [(x * stretch, text) for x, text in (*marks[-1:], *marks[:-1])]  # ends first
        while waiting:
            placed: list[tuple[float, str, int]] = []
            crowded = []
            for x, text in waiting:
                near = (
                    s
                    for y, other, s in placed
                    if abs(x - y) < _LETTER * (len(text + other) + 1) / 2
                )
                if free := {-1, 1} - set(near):
                    placed.append((x, text, min(free)))
                elif are_levels:
                    crowded.append((x, text))
            yield _Line(name, (low * stretch, high * stretch), placed, colour)
            name, waiting = CONTINUED, crowded
