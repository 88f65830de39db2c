"""Plots along the scale of the score."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from glmreport.data.columns import Floats, Mask
from glmreport.plots import Axes, style

_MOST_BARS = 12


class ScoreAxis(NamedTuple):
    name: str
    higher_is_positive: bool = True
    levels: Sequence[object] = ()  # the names of the scores 1, 2, 3...
    log: bool = False


def plot_tradeoff(
    cutoffs: Floats,
    sensitivity: Floats,
    specificity: Floats,
    crossing: tuple[str, float, float],
    axis: ScoreAxis,
    cutoff: float | None = None,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """Both measures at finite `cutoffs`, strictest first. `crossing` is a label and a place."""
    ax = style.prepare(ax, f"Cutoff: {axis.name}", "Share classed correctly")
    entries, first = [], style.series_drawn(ax)
    for index, (name, values) in enumerate(
        {"Sensitivity": sensitivity, "Specificity": specificity}.items()
    ):
        shown = style.thin(np.log(cutoffs) if axis.log else cutoffs, values)
        # Nobody changes class until the cutoff reaches the next score.
        (line,) = ax.step(
            cutoffs[shown], values[shown], where="post", **style.series(first + index)
        )
        if len(cutoffs) <= _MOST_BARS:
            line.set(marker="os"[index], markersize=4)
        entries.append((line, style.named(label, name)))
    name, *place = crossing
    (marker,) = ax.plot(*place, **{**style.CUTOFF_MARKER, "marker": "D", "markersize": 6})
    ax.set_ylim(-0.02, 1.02)
    _score_axis(ax, cutoffs, axis, cutoff)
    style.legend(ax, [*entries, (marker, style.named(label, name))])
    return ax


def plot_distributions(
    scores: Floats,
    classes: Sequence[tuple[str, Floats]],
    axis: ScoreAxis,
    cutoff: float | None = None,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """How each class, a label and its counts at each score, is spread over the scores."""
    from matplotlib.patches import StepPatch
    from matplotlib.ticker import PercentFormatter

    if axis.log:
        scores = np.log(scores)
    shown = _bulk(scores, [counts for _, counts in classes])
    name = axis.name if shown.all() else f"{axis.name} (extremes not shown)"
    ax = style.prepare(ax, name, "Share of the class")
    values = scores[shown]
    gap = None if axis.log else _even_gap(values)
    edges = _edges(values, min(counts.sum() for _, counts in classes))
    entries, first = [], len(ax.containers) + sum(isinstance(p, StepPatch) for p in ax.patches)
    for index, (group, counts) in enumerate(classes):
        key = style.named(label, group)
        shares = counts[shown] / counts.sum()
        look = {**style.series(first + index), "linewidth": 1.2}
        colour = look.pop("color")
        look |= {"edgecolor": colour, "facecolor": (colour, 0.12 if index else 0.4)}
        if gap is None:
            heights = np.histogram(values, edges, weights=shares)[0]
            places = np.exp(edges) if axis.log else edges
            entries.append((ax.stairs(heights, places, fill=True, **look), key))
        else:
            bars = ax.bar(values + (index - 0.5) * 0.38 * gap, shares, 0.36 * gap, **look)
            entries.append((bars[0], key))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.locator_params(axis="y", steps=[1, 2, 5, 10])
    if gap is not None:
        ax.set_xlim(values.min() - 0.65 * gap, values.max() + 0.65 * gap)
    if cutoff is not None and not axis.log:
        (cutoff,) = line_places(scores, [cutoff], axis.higher_is_positive)
    _score_axis(ax, values, axis, cutoff)
    style.legend(ax, entries)
    return ax


def line_places(scores: Floats, cutoffs: Sequence[float], higher_is_positive: bool) -> list[float]:
    """Where the distributions show each cutoff: beside a rating's bars, and not through them."""
    values = scores[np.isfinite(scores)]
    gap = _even_gap(values) or (1.0 if len(values) and not (values % 1).any() else None)
    if gap is None:
        return list(cutoffs)
    places, sign = [], 1 if higher_is_positive else -1
    for cutoff in cutoffs:
        nearest = float(values[np.abs(values - cutoff).argmin()])
        side = -sign if sign * nearest >= sign * cutoff else sign
        places.append(nearest + side * gap / 2 if abs(nearest - cutoff) < gap / 2 else cutoff)
    return places


def _bulk(scores: Floats, classes: Sequence[Floats]) -> Mask:
    """The finite scores, less each class's outer 1% where those would squash the rest."""
    finite = np.isfinite(scores)
    inner = np.zeros(len(scores), dtype=bool)
    for counts in classes:
        passed = np.cumsum(counts)
        inner |= (passed > 0.01 * passed[-1]) & (passed - counts < 0.99 * passed[-1])
    inner &= finite
    if inner.sum() <= _MOST_BARS or np.ptp(scores[finite]) < 3 * np.ptp(scores[inner]):
        return finite
    return np.asarray((scores >= scores[inner].min()) & (scores <= scores[inner].max()))


def _even_gap(values: Floats) -> float | None:
    """The spacing of a few ratings, which get bars of their own; None for a measurement."""
    if not 0 < len(values) <= _MOST_BARS:
        return None
    gap = float(np.abs(np.diff(values)).min()) if len(values) > 1 else 1.0
    return gap if np.ptp(values) <= 2 * _MOST_BARS * gap else None


def _edges(values: Floats, smaller_class: float) -> Floats:
    """Bin edges. Whole numbers get bins of equally many of them, which avoids a comb."""
    bins = int(np.clip(1.5 * np.sqrt(smaller_class), 8, 40))
    edges = np.histogram_bin_edges(values, bins)
    if len(values) <= 2 or (values % 1).any() or np.abs(edges).max() > 1e12:
        return np.asarray(edges)
    width = np.ceil((np.ptp(values) + 1) / bins)
    return np.asarray(np.arange(edges[0] - 0.5, edges[-1] + width, width))


def _score_axis(ax: Axes, values: Floats, axis: ScoreAxis, cutoff: float | None) -> None:
    if axis.log:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.locator_params(axis="x", numticks=5)
    elif levels := axis.levels:
        ax.set_xticks(range(1, len(levels) + 1), [style.plain(level) for level in levels])
    elif len(values) <= _MOST_BARS and not (values % 1).any():
        ax.locator_params(axis="x", integer=True)
    if cutoff is not None and np.isfinite(cutoff):
        # The arrowhead points to the side that is called positive.
        arrow: dict[str, Any] = {
            "marker": 9 if axis.higher_is_positive else 8,
            "markevery": [1],
            "markersize": 6,
        }
        ax.axvline(cutoff, 0, 0.96, gid="cutoff-line", color=style.INK, linewidth=1.2, **arrow)
