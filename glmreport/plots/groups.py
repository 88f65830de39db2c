"""The caterpillar plot of a mixed model's groups."""

from collections.abc import Sequence

import numpy as np

from glmreport.data.columns import Floats
from glmreport.plots import Axes, style

MOST_NAMED, MOST_DRAWN = 30, 300
LABEL_WIDTH = 14  # characters
_DODGE = 0.25  # of the distance between groups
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
    label: str | None = None,
) -> Axes:
    """The groups come in order of their estimates. In a later plot they keep their places."""
    count = len(labels)
    drawn = np.unique(np.linspace(0, count - 1, MOST_DRAWN).round().astype(int))
    thinned = f" ({len(drawn)} of {count:,} are drawn)" if len(drawn) < count else ""
    ax = style.prepare(ax, f"Groups, from lowest to highest{thinned}", y_label)
    earlier = style.series_drawn(ax)
    if earlier:
        ax.set_xlabel("Groups, in the first plot's order")
    x, known = 1 + style.places(ax, labels)[drawn] + _DODGE * earlier, style.categories(ax)
    is_few = len(known) <= MOST_NAMED
    ax.axhline(0, **style.guide())
    look, width = style.dots(earlier, 4 if is_few else 1.5), 1.2 if is_few else 0.6
    ax.vlines(x, lower[drawn], upper[drawn], look["color"], linewidth=width, alpha=0.6)
    style.legend(ax, [(ax.plot(x, estimate[drawn], **look)[0], label)])
    if is_few:
        names = [style.clipped(name, LABEL_WIDTH) for name in known]
        is_crowded = len(names) * (max(map(len, names)) + 1) > 45
        ax.set_xticks(1 + np.arange(len(names)), names, rotation=90 if is_crowded else 0)
        ax.xaxis.set_gid(_NAMED)
    ax.grid(False, axis="x")
    return ax
