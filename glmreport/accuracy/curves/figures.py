"""A ROC curve's numbers, arranged for its plots."""

import numpy as np

from glmreport.accuracy.curve import EmpiricalCurve
from glmreport.accuracy.curves import bootstrap
from glmreport.accuracy.curves.binormal import binormal
from glmreport.accuracy.grades import ScaleLike, format_auc
from glmreport.accuracy.thresholds.cutoffs import at
from glmreport.accuracy.thresholds.rounding import cutoff_text, positive_side
from glmreport.accuracy.thresholds.rules import CutoffRule
from glmreport.errors import GlmReportError
from glmreport.plots import Axes
from glmreport.plots import cutoffs as plots
from glmreport.plots.roc import RocLine, RocPoint, plot_roc

_MOST_LABELS = 7


def line(
    curve: EmpiricalCurve, label: str, band: bool = False, scale: ScaleLike = "academic"
) -> RocLine:
    """The curve as `plot_roc` takes it, with its AUC after the label."""
    bounds = None
    if band:
        specificity, _, lower, upper = bootstrap.band(curve).to_numpy().T
        bounds = 1 - specificity, lower, upper
    text = ", ".join(filter(None, [label, f"AUC {format_auc(curve.auc, scale)}"]))
    return RocLine(text, *curve.counts.rates(), bounds)


def plot(
    curve: EmpiricalCurve,
    ax: Axes | None = None,
    *,
    band: bool = True,
    smooth: bool = False,
    cutoffs: object = None,
    cutoff: object = None,
    label: str | None = None,
    scale: ScaleLike = "academic",
) -> Axes:
    """The curve. `cutoffs` are labelled (by default a rating's own) and `cutoff` is marked."""
    default = curve.kind.capitalize() if curve.kind else curve.source.name
    lines = [line(curve, default if label is None else label, band, scale)]
    if smooth:
        lines.append(binormal(curve).line(scale))
    if cutoffs is None:
        is_rating = curve.fitted_rate is None and len(curve.counts) <= _MOST_LABELS
        cutoffs = curve.sign * curve.counts.scores[1:] if is_rating else []
    points = [_point(curve, each) for each in np.atleast_1d(np.asarray(cutoffs, dtype=object))]
    marked = None if cutoff is None else _point(curve, cutoff)
    if marked in points:
        marked = marked._replace(label="")
    return plot_roc(lines, points, marked, ax)


def _point(curve: EmpiricalCurve, cutoff: object) -> RocPoint:
    found = at(curve, cutoff)
    return RocPoint(
        positive_side(curve, found.cutoff), found.false_positive_rate, found.sensitivity
    )


def _axis(curve: EmpiricalCurve, log: bool) -> plots.ScoreAxis:
    if log and (curve.sign * curve.counts.scores[[0, -1]] <= 0).any():
        raise GlmReportError("log=True needs scores above 0. Leave it out, or shift the score.")
    source = curve.source
    return plots.ScoreAxis(source.label(source.score), curve.sign > 0, source.score_levels, log)


def plot_cutoffs(
    curve: EmpiricalCurve,
    ax: Axes | None = None,
    *,
    cutoff: object = None,
    log: bool = False,
    label: str | None = None,
) -> Axes:
    """Sensitivity and specificity against the cutoff, with their crossing."""
    cutoffs, false_rates, true_rates = curve.operating_points()
    finite = np.isfinite(cutoffs)
    closest = at(curve, curve.sign * CutoffRule("crossing").cutoff(curve.counts))
    height = (closest.sensitivity + closest.specificity) / 2
    return plots.plot_tradeoff(
        cutoffs[finite],
        true_rates[finite],
        1 - false_rates[finite],
        (f"Closest at {cutoff_text(curve, closest.cutoff)}", closest.cutoff, height),
        _axis(curve, log),
        None if cutoff is None else curve.cutoff_value(cutoff),
        ax,
        label,
    )


def plot_distributions(
    curve: EmpiricalCurve,
    ax: Axes | None = None,
    *,
    cutoff: object = None,
    log: bool = False,
    label: str | None = None,
) -> Axes:
    """The two classes' scores, with `cutoff`: by default the event rate, or else Youden's."""
    counts = curve.counts
    if cutoff is None:
        cutoff = curve.fitted_rate or curve.sign * CutoffRule().cutoff(counts)
    classes = list(zip(curve.source.classes, (counts.events, counts.non_events), strict=True))
    return plots.plot_distributions(
        curve.sign * counts.scores,
        classes,
        _axis(curve, log),
        curve.cutoff_value(cutoff),
        ax,
        label,
    )
