"""An ordinal model's slopes, estimated at each threshold alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glmreport.data.columns import Floats
from glmreport.plots import Axes, style
from glmreport.plots.forest import forest_lines

MARKERS = "osD^v"
BAND = 0.7  # of the distance between coefficients


def plot_slopes_by_threshold(
    ax: Axes | None,
    labels: Sequence[str],
    thresholds: Sequence[str],
    slopes: Floats,
    common: Floats,
) -> Axes:
    """`slopes` is by coefficient and threshold: the estimate and bounds. Infinity is omitted."""
    size = style.WIDE[0], max(2.6, 1 + 0.1 * len(labels) * (len(thresholds) + 2))
    ax = style.prepare(ax, "Coefficient per standard deviation", "", size)
    earlier = [each.get_text() for each in ax.get_yticklabels()] if ax.has_data() else []
    rows = forest_lines(ax, [*earlier, *labels], 24)[len(earlier) :]
    offsets = np.linspace(-BAND / 2, BAND / 2, len(thresholds) + 2)
    slopes = np.where(np.isfinite(slopes), slopes, np.nan)
    ax.axvline(0, **style.guide())
    for at, threshold in enumerate(thresholds):
        (estimate, lower, upper), y = slopes[:, at].T, rows + offsets[at + 1]
        colour, marker = style.COLOURS[at % len(style.COLOURS)], MARKERS[at % len(MARKERS)]
        ax.hlines(y, lower, upper, color=colour, linewidth=1)
        ax.plot(estimate, y, marker, color=colour, markersize=3.5, label=style.plain(threshold))
    shown = np.where(np.isfinite(common), common, np.nan)
    ax.vlines(shown, rows - BAND / 2, rows + BAND / 2, color=style.INK, label="In the model")
    handles, texts = ax.get_legend_handles_labels()
    keys = dict(zip(texts, handles, strict=True))  # a second fit has the same thresholds
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    ax.legend(keys.values(), keys, frameon=False, fontsize=style.SMALL_SIZE, **place)
    return ax
