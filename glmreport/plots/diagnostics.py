"""Binned residuals, influence and normal quantiles."""

from typing import Any

import numpy as np

from glmreport.data.columns import Floats
from glmreport.display.numbers import significant
from glmreport.errors import GlmReportError
from glmreport.plots import Axes, style
from glmreport.plots.scatter import largest, sample_rows

MOST_NAMED = 3
EXTREMES = 60  # of each measure, drawn whatever the sample


def plot_binned_residuals(
    ax: Axes | None,
    fitted: Floats,
    residual: Floats,
    bound: Floats,
    x_label: str,
    label: str | None = None,
) -> Axes:
    """Bins with a `label` are among others, so all take one colour, which their bounds share."""
    ax = style.prepare(ax, x_label, "Mean residual (observed − fitted)")
    ax.axhline(0, **style.guide())
    look = style.dots(style.series_drawn(ax), 5)
    band = ax.fill_between(
        fitted, -bound, bound, **style.band(look["color"] if label else style.GREY)
    )
    outside = (np.abs(residual) > bound) & (not label)
    (points,) = ax.plot(fitted[~outside], residual[~outside], **look)
    (marks,) = ax.plot(fitted[outside], residual[outside], "D", color=style.VERMILION, markersize=4)
    entries = [(points, label), (band, "95% bounds"), (marks, "Outside them")]
    style.legend(ax, entries[: 2 + outside.any()])
    return ax


def plot_influence(
    ax: Axes | None,
    leverage: Floats,
    residual: Floats,
    cooks_distance: Floats,
    names: Any = None,
    label: str | None = None,
) -> Axes:
    """A circle's area shows Cook's distance. `names`, by position, label the largest few."""
    ax = style.prepare(ax, "Leverage", "Standardised Pearson residual")
    ax.axhline(0, **style.guide())
    extremes = [largest(each, EXTREMES) for each in (cooks_distance, leverage, np.abs(residual))]
    rows = np.unique(np.concatenate([sample_rows(len(leverage), 400), *extremes]))
    rows = rows[np.isfinite(cooks_distance[rows])]
    top = cooks_distance[rows].max(initial=0.0)
    areas = 4 + 220 * cooks_distance[rows] / (top or 1.0)
    look = style.dots(style.series_drawn(ax), 6)
    circles = ax.scatter(leverage[rows], residual[rows], areas, marker=look["marker"])
    circles.set(color=look["color"], alpha=0.45, linewidth=0)
    (key,) = ax.plot([], [], alpha=0.45, **look)
    if names is not None:
        for row in np.intersect1d(extremes[0][:MOST_NAMED], rows):
            ax.annotate(
                style.plain(names[row]),
                (leverage[row], residual[row]),
                (9, 3),
                textcoords="offset points",
                fontsize=style.SMALL_SIZE,
                color=style.INK,
            )
    ax.margins(0.08)
    ax.set_xlim(left=0, auto=True)
    thinned = "; extreme rows and a sample" if len(leverage) > 400 + 3 * EXTREMES else ""
    area = f"Area shows Cook's distance (largest {significant(top, 2)}){thinned}"
    style.legend(ax, [(key, f"{label}. {area}" if label else area)])
    return ax


def plot_qq(
    ax: Axes | None,
    theoretical: Floats,
    residual: Floats,
    bounds: Floats,
    y_label: str,
    label: str | None = None,
) -> Axes:
    ax = style.prepare(ax, "Normal quantile", y_label)
    band = ax.fill_between(theoretical, bounds[0], bounds[1], **style.band(style.GREY))
    ax.plot(theoretical[[0, -1]], theoretical[[0, -1]], **style.guide())
    (points,) = ax.plot(theoretical, residual, **style.dots(style.series_drawn(ax), 3))
    style.legend(ax, [(points, label), (band, "95% bounds for each point")])
    return ax


def plot_rootogram(
    ax: Axes | None,
    names: list[str],
    observed: Floats,
    expected: Floats,
    outcome: str,
    label: str | None = None,
) -> Axes:
    ax = style.prepare(ax, outcome, "Square root of the frequency")
    earlier = style.series_drawn(ax)
    if earlier and style.categories(ax) != names:
        raise GlmReportError("These rootograms have different bars. Give each its own Axes.")
    places, top = style.places(ax, names), np.sqrt(np.abs(expected))
    length, look = np.sqrt(observed), style.series(earlier)
    bars = ax.bar(
        places, length, 0.8 / (1 + earlier), top - length, color=look["color"], alpha=0.35, lw=0
    )
    (line,) = ax.plot(places, top, marker="o", markersize=3.5, **look)
    ax.axhline(0, color=style.INK, linewidth=0.8)
    every = -(-len(names) * len(max(names, key=len)) // 48)
    ax.set_xticks(places[::every], names[::every])
    ax.use_sticky_edges = False
    keys = {"Observed": bars[0], "Expected": line}
    style.legend(ax, [(each, style.named(label, name)) for name, each in keys.items()])
    return ax
