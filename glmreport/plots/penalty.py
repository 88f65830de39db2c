"""Pictures of a penalty's path."""

from collections.abc import Sequence

import numpy as np

from glmreport.data.columns import Floats
from glmreport.plots import Axes, style

_NAMED, _MOST_LINES = 6, 200


def plot_path(
    strengths: Floats,
    coefficients: Floats,
    labels: Sequence[str],
    chosen: float,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """The coefficients that are largest at the chosen strength are named, and the rest are grey.

    A path with a `label` is one of several, so all its coefficients have one look.
    """
    ax = _strength_axes(ax, "Standardised coefficient", chosen)
    at_chosen = np.abs(coefficients[np.abs(strengths - chosen).argmin()])
    order = np.lexsort((-np.abs(coefficients).max(axis=0), -at_chosen))[:_MOST_LINES]
    if label and len(order):
        look = style.series(style.series_drawn(ax))
        ax.plot(strengths, coefficients[:, order[1:]], color=look["color"], linewidth=1)
        style.legend(ax, [(ax.plot(strengths, coefficients[:, order[0]], **look)[0], label)])
        return ax
    if len(others := order[_NAMED:]):
        ax.plot(strengths, coefficients[:, others], color=style.GREY, linewidth=0.6, alpha=0.6)
    named = [
        (ax.plot(strengths, coefficients[:, column], **style.series(rank))[0], labels[column])
        for rank, column in enumerate(order[:_NAMED])
    ]
    style.legend(ax, named)
    return ax


def plot_tuning(
    strengths: Floats,
    deviance: Floats,
    se: Floats,
    chosen: float,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    ax = _strength_axes(ax, "Mean held-out deviance", chosen)
    look = style.series(style.series_drawn(ax))
    ax.fill_between(strengths, deviance - se, deviance + se, **style.band(look["color"]))
    style.legend(ax, [(ax.plot(strengths, deviance, **look)[0], label)])
    ax.plot(chosen, deviance[strengths == chosen][0], **style.CUTOFF_MARKER)
    return ax


def _strength_axes(ax: Axes | None, y_label: str, chosen: float) -> Axes:
    ax = style.prepare(ax, "Strength of the penalty", y_label)
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.tick_params(which="minor", color=style.GREY, labelbottom=False)
    ax.axvline(chosen, **style.guide())
    return ax
