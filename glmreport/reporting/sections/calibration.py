"""Calibration and net benefit in words and figures, for every report of a yes/no outcome."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glmreport.accuracy import Calibration, DecisionCurve, Grade, Roc
from glmreport.display.numbers import confidence, counted, fixed, rate
from glmreport.plots.panel import BROAD, LARGE
from glmreport.reporting.blocks import Block, Figure, Panels
from glmreport.reporting.options import Options
from glmreport.reporting.sections.model.analysis import measure_figure
from glmreport.validation import Validation

OVERFITTED_SLOPE = 0.8
FEW_EVENTS = 100  # of the rarer outcome, below which a validation on other data is imprecise
THRESHOLDS_IN_RANGE = 51
UPDATE = "Update the model before it is used here."


def decision(source: Validation | Roc, options: Options) -> DecisionCurve:
    """Two thresholds are the ends of a range."""
    thresholds = options.thresholds
    if thresholds and len(thresholds) == 2:
        thresholds = tuple(np.linspace(thresholds[0], thresholds[1], THRESHOLDS_IN_RANGE))
    found = source.decision_curve(thresholds, prevalence=options.prevalence)
    if thresholds is None:
        # Nobody would wait for a risk many times the usual one before acting.
        odds = 10 * found.prevalence / (1 - found.prevalence)
        kept = found.thresholds[found.thresholds <= odds / (1 + odds)]
        found = source.decision_curve(
            kept if len(kept) > 1 else None, prevalence=options.prevalence
        )
    return replace(found, name="Model")


def agreement(validation: Validation, found: Calibration) -> str:
    text = _means(found)
    if math.isfinite(validation.table()["estimate"]["calibration_slope"]):
        _, slope, bounds = measure_figure(validation, "calibration_slope")
        text += f" The calibration slope is {slope} ({bounds}), where 1 is ideal."
    return text


def _means(found: Calibration) -> str:
    return (
        f"The mean prediction is {rate(found.mean_risk)}, against an observed "
        f"{rate(found.event_rate)}."
    )


def bias(validation: Validation, level: float | None = None) -> str:
    """Whether the probabilities are too "low" or too "high", if either."""
    lower, upper = validation.ci(level, "calibration_in_the_large")
    return "low" if lower > 0 else "high" if upper < 0 else ""


def spread(slope: float, lower: float, upper: float) -> str:
    """What a calibration slope shows the predictions to be too much of, if anything."""
    if 0 < slope < OVERFITTED_SLOPE or 0 < upper < 1:
        return "extreme"
    return "close to the average" if 1 < lower < math.inf else ""


def spread_caution(fault: str, slope: float) -> str:
    return (
        f"On cases that the model had not seen, its predictions tended to be too {fault} "
        f"(calibration slope {fixed(slope)}, where 1 is ideal)."
    )


def slope_of(validation: Validation, level: float | None = None) -> tuple[float, float, float]:
    name = "calibration_slope"
    return validation.table()["estimate"][name], *validation.ci(level, name)


def cautions(validation: Validation, grade: Grade) -> Iterator[str]:
    if way := bias(validation):
        yield (
            f"The predicted probabilities are too {way}. "
            f"{_means(validation.calibration())} Recalibrate the model before it is used here."
        )
    slope = slope_of(validation)
    if not grade.includes_chance and (fault := spread(*slope)):
        yield spread_caution(fault, slope[0])
    is_one_sample = validation.is_on_new_data or validation.scheme == "holdout"
    if is_one_sample and (fewest := min(validation.sizes)) < FEW_EVENTS:
        which = "event" if fewest == validation.sizes[0] else "non-event"
        yield (
            f"With {counted(fewest, which)} to validate it on, the figures are imprecise. At "
            f"least {FEW_EVENTS} is the usual advice."
        )


def figure(found: Calibration, size: tuple[int, int] = LARGE) -> Figure:
    caption = (
        f"Calibration: observed against predicted, with {confidence(found.level)} CIs. Below "
        "is the spread of the predictions in each class."
    )
    return Figure(found.plot, caption, f"Calibration plot. {_means(found)}", size)


def section(source: Validation | Roc, options: Options) -> Iterator[Block]:
    benefit = decision(source, options)
    if isinstance(source, Validation):
        found = source.calibration()
        meaning = "A slope under 1 means that the predictions are too extreme."
        yield f"{agreement(source, found)} {meaning}"
    else:
        found = source.calibration(level=options.level)
        yield _means(found)
    yield (
        f"{benefit.sentence()} This assumes an event rate of {rate(benefit.prevalence)}, and takes "
        "no account of sampling error."
    )
    caption = "Net benefit: true positives per case, less false ones at the threshold's odds."
    curve = Figure(benefit.plot, caption, f"Decision curve. {benefit.sentence()}", BROAD)
    yield from (Panels([figure(found)]), Panels([curve]))
    if len(options.thresholds or ()) > 2:
        yield benefit.blocks()[0]
