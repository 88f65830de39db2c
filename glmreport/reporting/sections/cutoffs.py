"""The confusion matrix at a cutoff, and the slider that moves it."""

import math
from collections.abc import Iterator
from dataclasses import replace

from glmreport.accuracy import Cutoff, Roc
from glmreport.accuracy.thresholds.rounding import round_cutoffs
from glmreport.display import numbers
from glmreport.display.numbers import percent
from glmreport.display.table import Table
from glmreport.display.words import spaced
from glmreport.plots import Axes
from glmreport.plots.cutoffs import line_places
from glmreport.plots.panel import SMALL_SQUARE, WIDE
from glmreport.reporting.blocks import Block, Explorer, Figure, Stop
from glmreport.reporting.options import Options
from glmreport.reporting.sections.model.analysis import MANY_ROWS

MOST_STOPS = 100
FEW_STOPS = 24  # where each needs a pass over many weighted or clustered rows


def section(
    curve: Roc, options: Options, default: float | None, origin: str, data: str, other: str = ""
) -> Iterator[Block]:
    """Of a model's risks. `origin` is that of the `default` cutoff, and `other` ends the text."""
    at = curve.at(options.cutoff or default, prevalence=options.prevalence, level=options.level)
    yield spaced(
        f"A case is called positive when {at.condition}.",
        "This cutoff was chosen for the report." if options.cutoff else origin,
        f"At that cutoff, on {data}, {measures_text(at)}. {predictive_text(at)}",
        other,
    )
    yield explorer(curve, at, options)


def explorer(curve: Roc, chosen: Cutoff, options: Options) -> Explorer:
    def plot_curve(ax: Axes) -> None:
        curve.plot(ax, band=False, cutoffs=[], cutoff=chosen.cutoff, label="", scale=options.scale)
        for label in list(ax.texts):
            label.remove()

    rows = curve.sample.design
    most = FEW_STOPS if rows is not None and len(rows) > MANY_ROWS else MOST_STOPS
    cutoffs = sorted({*_cutoffs(curve, most), chosen.cutoff})
    lines = line_places(curve.sign * curve.counts.scores, cutoffs, curve.sign > 0)
    stops = []
    for cutoff, line in zip(cutoffs, lines, strict=True):
        at = curve.at(cutoff, prevalence=options.prevalence, level=chosen.level)
        point = at.false_positive_rate, at.sensitivity
        typed = cutoff if math.isfinite(cutoff) and not curve.source.score_levels else None
        stops.append(Stop(at.condition, _tables(at), point, line, typed, _alike(curve, cutoff)))
    score = curve.source.score
    roc = Figure(
        plot_curve,
        "The cutoff's place on the ROC curve.",
        f"ROC curve with the cutoff marked. At {chosen.condition}, {measures_text(chosen)}.",
        SMALL_SQUARE,
    )
    distributions = Figure(
        lambda ax: curve.plot_distributions(ax, cutoff=chosen.cutoff),
        f"How {score} is spread in each class. The arrow points to the side called positive.",
        f"The distributions of {score} among events and non-events, with a line at the cutoff.",
        WIDE,
    )
    return Explorer(roc, distributions, stops, cutoffs.index(chosen.cutoff))


def _cutoffs(curve: Roc, most: int) -> list[float]:
    """Those that the scores suggest, and the round numbers among them that a reader would try."""
    cutoffs = round_cutoffs(curve.counts, curve.sign, most)
    is_thinned = len(curve.counts) > most
    if len(cutoffs) < 2 or (not is_thinned and all(each % 1 == 0 for each in cutoffs)):
        return cutoffs
    low, high = min(cutoffs), max(cutoffs)
    steps = 50 if is_thinned and most == MOST_STOPS else 8
    digits = -round(math.log10((high - low) / steps))
    multiples = range(math.ceil(low * 10**digits), math.floor(high * 10**digits) + 1)
    return [*cutoffs, *(float(f"{each}e{-digits}") for each in multiples)]


def _alike(curve: Roc, cutoff: float) -> tuple[float, float]:
    """The scores on either side of a cutoff."""
    scores, first = curve.counts.scores, curve.counts.first_positive(curve.sign * cutoff)
    below = scores[first - 1] if first else -math.inf
    above = scores[first] if first < len(scores) else math.inf
    low, high = sorted([float(curve.sign * below), float(curve.sign * above)])
    return low, high


def measures_text(at: Cutoff) -> str:
    return f"sensitivity is {percent(at.sensitivity)} and specificity {percent(at.specificity)}"


def predictive_text(at: Cutoff) -> str:
    """The predictive values, with the event rate that they assume."""
    parts = [
        f"{percent(value)} of {side} results are right"
        for side, value in (("positive", at.ppv), ("negative", at.npv))
        if not math.isnan(value)
    ]
    return f"At an event rate of {numbers.rate(at.prevalence)}, {' and '.join(parts)}."


def _tables(at: Cutoff) -> list[Table]:
    header = ["Result", *(text.replace("= ", "=\xa0") for text in at.source.classes), "Total"]
    assumed = (
        f"Predictive values and accuracy assume an event rate of {numbers.rate(at.prevalence)}."
    )
    return [
        replace(at.matrix_table(), title="Confusion matrix", header=header),
        replace(at.measures_table(), title="Accuracy at the cutoff", footnote=assumed),
    ]
