"""Plots of what predictions are worth: calibration, net benefit and precision."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from glmreport.data.columns import Floats
from glmreport.plots import Axes, style

_SLIGHT_BENEFIT = 0.05  # of the largest
_SMALL: dict[str, Any] = {"fontsize": style.SMALL_SIZE, "color": style.INK}


class Rates(NamedTuple):
    """Observed event rates, with their bounds, at predicted risks."""

    risk: Floats
    observed: Floats
    lower: Floats
    upper: Floats


class RiskHistogram(NamedTuple):
    """How many events and non-events have a predicted risk in each bin."""

    edges: Floats
    events: Floats
    non_events: Floats


def plot_calibration(
    smooth: Rates,
    grouped: Rates,
    spread: RiskHistogram,
    statistics: Sequence[str],
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A curve with a `label` is one of several, so it goes without what would clutter them."""
    earlier = 0 if ax is None else style.series_drawn(ax)
    ax = style.prepare(ax, "Predicted probability", "Observed event rate", style.SQUARE)
    # A rare event's risks would huddle in one corner of the unit square.
    highest = max(smooth.risk.max(), smooth.observed.max(), grouped.upper.max())
    highest = min(highest, 3 * max(grouped.upper.max(), grouped.risk.max()))
    top = 1.0 if highest > 0.6 or highest == 0 else 1.1 * highest
    top = max(top, ax.get_xlim()[1] / 1.015) if earlier else top
    bottom = ax.get_ylim()[0]
    style.square(ax, top)
    if earlier:
        ax.set_ylim(bottom=bottom)  # an earlier plot's spread stays in view
    look = style.series(earlier)
    (line,) = ax.plot(smooth.risk, smooth.observed, **look)
    if not earlier:
        style.legend(ax, [(ax.plot([0, 1], [0, 1], **style.guide())[0], "Ideal")])
    if earlier or label is not None:
        style.legend(ax, [(line, label or "Smoothed")])
        return ax
    ax.fill_between(smooth.risk, smooth.lower, smooth.upper, **style.band())
    ax.vlines(grouped.risk, grouped.lower, grouped.upper, color=style.INK, linewidth=0.7)
    (points,) = ax.plot(
        grouped.risk, grouped.observed, "o", color=style.INK, markersize=3.5, clip_on=False
    )
    _spread(ax, spread, top)
    text = "\n".join(statistics)
    # In the corner that the curve leaves free.
    is_low = np.interp(0.35 * top, smooth.risk, smooth.observed) < 0.65 * top
    x, y, across = (0.03, 0.97, "left") if is_low else (0.97, 0.36, "right")
    ax.text(x, y, text, transform=ax.transAxes, ha=across, va="top", **_SMALL)
    style.legend(ax, [(line, "Smoothed"), (points, "Groups")])
    return ax


def _spread(ax: Axes, spread: RiskHistogram, top: float) -> None:
    """Under the plot: events above a line and non-events below it, each to its own scale."""
    middle, reach = -0.1 * top, 0.07 * top
    classes = ("Events", spread.events, 1), ("Non-events", spread.non_events, -1)
    for name, counts, sign in classes:
        heights = middle + sign * reach * counts / counts.max()
        colour = style.VERMILION if sign > 0 else style.GREY
        ax.stairs(heights, spread.edges, baseline=middle, fill=True, color=colour, linewidth=0)
        ax.text(-0.035 * top, middle + sign * reach / 2, name, ha="right", va="center", **_SMALL)
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= 1.01 * top])
    ax.set_ylim(middle - 1.2 * reach, 1.015 * top)


def plot_decision_curve(
    thresholds: Floats,
    net_benefits: Mapping[str, Floats],
    treat_all: Floats,
    ax: Axes | None = None,
    is_whole: bool = False,
) -> Axes:
    """`is_whole` shows every threshold, as when a user chose them."""
    ax = style.prepare(ax, "Threshold probability", "Net benefit")
    top = max(treat_all.max(), *(values.max() for values in net_benefits.values()), 1e-6)
    if first := style.series_drawn(ax):
        top = max(top, ax.get_ylim()[1] / 1.08)
    earlier_reach = ax.get_xlim()[1] if first else 0.0
    entries = [
        (ax.plot(thresholds, values, **style.series(index))[0], label)
        for index, (label, values) in enumerate(net_benefits.items(), first)
    ]
    (everyone,) = ax.plot(thresholds, treat_all, **{**style.guide(), "linewidth": 1.2})
    nobody = ax.axhline(0, color=style.INK, linewidth=0.8)
    # Treating all plunges without limit; what lies far below zero is of no interest.
    # Nor are the thresholds far beyond the last at which anything does much better than
    # treating none: few people have such risks, so the curves there are noise.
    best = np.max([treat_all, *net_benefits.values()], axis=0)
    last = thresholds[best > _SLIGHT_BENEFIT * top].max(initial=0)
    if is_whole:
        last = thresholds.max()
    reach = max(min(1.01 * thresholds.max(), 1.25 * last or 1.0, 1.0), earlier_reach)
    ax.set(xlim=(0, reach), ylim=(-0.2 * top, 1.08 * top))
    style.legend(ax, [*entries, (everyone, "Treat all"), (nobody, "Treat none")], "upper right")
    return ax


def plot_precision_recall(
    recall: Floats, precision: Floats, prevalence: float, label: str, ax: Axes | None = None
) -> Axes:
    ax = style.prepare(
        ax, "Recall (sensitivity)", "Precision (positive predictive value)", style.SQUARE
    )
    style.square(ax)
    shown = style.thin(recall, precision)
    x, y = np.append(0, recall[shown]), np.append(precision[0], precision[shown])
    (line,) = ax.step(x, y, where="pre", **style.series(style.series_drawn(ax)))
    chance = ax.axhline(prevalence, **style.guide())
    where = "lower left" if precision.mean() > 0.3 else "upper right"
    style.legend(ax, [(line, label), (chance, "Chance")], where)
    return ax
