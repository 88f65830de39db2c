"""The one look of every plot. It is set on each Axes, so the user's rcParams stay as they were."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from glmreport.data.columns import Floats, Ints
from glmreport.terminal import visible

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

# Okabe and Ito's colour-blind-safe hues. Each has its own dashes, to read in greyscale too.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
)
INK, GREY, GRID = "#222222", "#767676", "#E8E8E8"
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)), (0, (2, 2)))

LABEL_SIZE, SMALL_SIZE = 9, 8  # points, for a figure shown at its own size
BAND_ALPHA = 0.16
SQUARE, WIDE = (4.2, 4.2), (5.4, 3.6)  # inches
MOST_POINTS = 600
CUTOFF_MARKER: dict[str, Any] = {
    "marker": "o",
    "linestyle": "none",
    "color": INK,
    "markeredgecolor": "white",
    "markersize": 7.5,
    "clip_on": False,
    "zorder": 4,
}
_SERIES_WIDTH = 1.7
_LEGEND_LETTERS = 34
_CATEGORIES: "WeakKeyDictionary[Axes, list[str]]" = WeakKeyDictionary()


def series(index: int) -> dict[str, Any]:
    """Line properties of the `index`th curve of a plot."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[index % len(DASHES)],
        "linewidth": _SERIES_WIDTH,
    }


def points(index: int) -> dict[str, Any]:
    """The same for estimates that no line joins."""
    return series(index) | {"linestyle": "none", "marker": "sD^v"[index % 4], "markersize": 4.5}


def dots(index: int, size: float) -> dict[str, Any]:
    """The same for a cloud of many."""
    return points(index) | {"marker": "os^v"[index % 4], "markersize": size, "markeredgewidth": 0}


def series_drawn(ax: "Axes") -> int:
    """How many curves `ax` holds, so that one drawn over them takes the next look."""
    return sum(map(_is_series, ax.lines))


def _is_series(artist: Any) -> bool:
    return bool(np.array_equal(artist.get_linewidth(), _SERIES_WIDTH))


def places(ax: "Axes", names: Sequence[str]) -> Ints:
    """Where each name stands along an axis. A later plot shares the places of the same names."""
    known = categories(ax) if ax.has_data() else []
    _CATEGORIES[ax] = known = list(dict.fromkeys([*known, *names]))
    place = {name: at for at, name in enumerate(known)}
    return np.array([place[name] for name in names])


def categories(ax: "Axes") -> list[str]:
    """The names that have `places`. Ticks would not do, since they are thinned and clipped."""
    return _CATEGORIES.get(ax, [])


def guide() -> dict[str, Any]:
    """Line properties of a reference, such as the diagonal or zero."""
    return {"color": GREY, "linestyle": (0, (3, 3)), "linewidth": 0.8, "zorder": 1.5}


def band(colour: str = BLUE) -> dict[str, Any]:
    """Fill properties of a confidence band."""
    return {"color": colour, "alpha": BAND_ALPHA, "linewidth": 0}


def plain(text: object) -> str:
    """Users' text, not read as mathematics. matplotlib's warnings would echo its controls."""
    return "\n".join(map(visible, str(text).split("\n"))).replace("$", r"\$")


def folded(text: str, width: int, lines: int = 2) -> str:
    """Users' text as a tick's label, cut short after so many lines."""
    return plain(textwrap.fill(text, width, max_lines=lines, placeholder="…"))


def clipped(text: str, width: int) -> str:
    """The same on one line, cut even inside a word."""
    return plain(text if len(text) <= width else f"{text[: width - 1]}…")


def named(label: str | None, name: str) -> str:
    """The key of one part of a plot, which the user's `label` tells from another plot's."""
    return f"{label}: {name}" if label else name


def titled(ax: "Axes", label: str | None) -> "Axes":
    """For a chart that fills its Axes, and so has no legend to hold a `label`."""
    if label:
        ax.set_title(plain(label), fontsize=LABEL_SIZE, color=INK)
    return ax


def detached_axes(width: float, height: float) -> "Axes":
    """Axes of a figure, in inches, that pyplot never sees: no window opens and none is kept."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained").add_subplot()


def prepare(
    ax: "Axes | None", x_label: str, y_label: str, size: tuple[float, float] = WIDE
) -> "Axes":
    """Style and label `ax`, or the Axes of a new pyplot figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    for side in ("left", "bottom"):
        ax.spines[side].set(color=GREY, linewidth=0.7)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize=SMALL_SIZE, length=3, width=0.7)
    ax.grid(color=GRID, linewidth=0.6)
    ax.set_axisbelow(True)
    ax.set_xlabel(plain(x_label), fontsize=LABEL_SIZE, color=INK, wrap=True)
    ax.set_ylabel(plain(y_label), fontsize=LABEL_SIZE, color=INK, wrap=True)
    return ax


def square(ax: "Axes", top: float = 1.0) -> None:
    """Run both axes from 0 to `top` on one scale, with a margin for a line along an edge."""
    limits = (-0.015 * top, 1.015 * top)
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])


def legend(
    ax: "Axes", entries: Sequence[tuple["Artist", str | None]], where: str = "above"
) -> None:
    """Key the artists that have labels, keeping the entries of earlier plots on these Axes.

    `where` is a matplotlib location, or "above" for a row over the plot. Labels are handed over
    explicitly, since matplotlib would otherwise hide one that starts with an underscore.
    """
    handles: list[Any] = [artist for artist, label in entries if label]
    labels = [plain(_key_text(label)) for _, label in entries if label]
    if not labels:
        return
    if (earlier := ax.get_legend()) is not None:
        handles = [*earlier.legend_handles, *handles]
        labels = [*(text.get_text() for text in earlier.get_texts()), *labels]
    unique: dict[str, Any] = {}
    for label, handle in zip(labels, handles, strict=True):
        # Guides come again with each plot, but each series needs a key of its own.
        is_namesake = label in unique and _is_series(handle)
        number = sum(map(_is_series, unique.values())) + 1
        unique[f"{label} ({number})" if is_namesake else label] = handle
    place: dict[str, Any] = {"loc": where}
    if where == "above":
        letters = sum(map(len, unique))  # so that the row fits a half-width figure
        columns = 3 if letters <= 25 else 2 if letters <= 40 else 1
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": columns}
    ax.legend(
        list(unique.values()),
        list(unique),
        fontsize=SMALL_SIZE,
        labelcolor=INK,
        facecolor="white",
        edgecolor="none",
        framealpha=0.85,
        borderaxespad=0.3,
        columnspacing=1.0,
        handlelength=1.8,
        handletextpad=0.5,
        **place,
    )


def _key_text(label: str) -> str:
    """At most two lines. A longer label loses its middle, since its end often holds a figure."""
    if len(label) > 2 * _LEGEND_LETTERS - 10:
        label = f"{label[:_LEGEND_LETTERS]}…{label[-(_LEGEND_LETTERS - 11) :]}"
    return textwrap.fill(label, _LEGEND_LETTERS)


def thin(x: Floats, y: Floats, most: int = MOST_POINTS) -> Ints:
    """Which points of a curve to draw: about `most`, evenly spaced along its length."""
    if len(x) <= most:
        return np.arange(len(x))
    steps = sum(np.abs(np.diff(values)) / (np.ptp(values) or 1.0) for values in (x, y))
    length = np.concatenate([[0.0], np.cumsum(steps)])
    reached = np.searchsorted(length, np.linspace(0, length[-1], most // 2))
    # Both ends of each step are kept, so that a long straight stretch keeps its corners.
    return np.unique(np.concatenate([reached, np.maximum(reached - 1, 0), [len(x) - 1]]))
