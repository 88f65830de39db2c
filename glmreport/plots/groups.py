"""The caterpillar plot of a mixed model's groups."""

from collections.abc import Sequence

import numpy as np

from glmreport.data.columns import Floats
from glmreport.plots import Axes, style

MOST_NAMED, MOST_DRAWN = 30, 300
LABEL_WIDTH = 14  # characters
_NAMED = "named-groups"


def hide_group_names(ax: Axes) -> None:
    """A group is often a patient, whom a report must not name."""
    if ax.xaxis.get_gid() == _NAMED:
        ax.set_xticks([])


def plot_caterpillar(
    ax: Axes | None,
    labels: Sequence[str],
    estimate: Floats,
    lower: Floats,
    upper: Floats,
    y_label: str,
) -> Axes:
    """The groups come in order of their estimates."""
    count = len(labels)
    ranks = np.unique(np.linspace(0, count - 1, MOST_DRAWN).round().astype(int))
    thinned = f" ({len(ranks)} of {count:,} are drawn)" if len(ranks) < count else ""
    ax = style.prepare(ax, f"Groups, from lowest to highest{thinned}", y_label)
    is_few = count <= MOST_NAMED
    ax.axhline(0, **style.guide())
    width = 1.2 if is_few else 0.6
    ax.vlines(ranks + 1, lower[ranks], upper[ranks], style.BLUE, linewidth=width, alpha=0.6)
    ax.plot(ranks + 1, estimate[ranks], "o", color=style.BLUE, markersize=4 if is_few else 1.5)
    if is_few:
        names = [style.clipped(name, LABEL_WIDTH) for name in labels]
        is_crowded = count * (max(map(len, names)) + 1) > 45
        ax.set_xticks(ranks + 1, names, rotation=90 if is_crowded else 0)
        ax.xaxis.set_gid(_NAMED)
    ax.grid(False, axis="x")
    return ax
