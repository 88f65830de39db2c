"""How a test does at one cutoff, and at every cutoff."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from glmreport.accuracy.area import ratio
from glmreport.accuracy.counts import sum_from_top
from glmreport.accuracy.curve import EmpiricalCurve
from glmreport.accuracy.risks import at_prevalence
from glmreport.accuracy.sample import check_resampling
from glmreport.accuracy.source import CurveSource
from glmreport.accuracy.thresholds.confusion import Confusion, IntervalEstimate, predictive_value
from glmreport.accuracy.thresholds.rounding import positive_side
from glmreport.accuracy.thresholds.rules import cutoff_rule
from glmreport.display import numbers
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table

MEASURES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "false_positive_rate": "False positive rate",
    "false_negative_rate": "False negative rate",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "accuracy": "Accuracy",
    "lr_positive": "Positive likelihood ratio",
    "lr_negative": "Negative likelihood ratio",
    "diagnostic_odds_ratio": "Diagnostic odds ratio",
}
RATIOS = ("lr_positive", "lr_negative", "diagnostic_odds_ratio")


def estimate_cells(estimate: Sequence[float], is_ratio: bool = False) -> tuple[str, str]:
    """An estimate and its interval, as a ratio or as percentages."""
    value, lower, upper = estimate
    shown = [*map(numbers.percent, estimate)]
    if is_ratio:
        shown = numbers.with_bounds(value, lower, upper, null=1)
    return shown[0], numbers.interval(shown[1], shown[2])


@dataclass(frozen=True, eq=False, repr=False)
class Cutoff(Result):
    """The confusion matrix at one cutoff, and its measures."""

    cutoff: float
    tp: float
    fp: float
    fn: float
    tn: float
    sensitivity: float
    specificity: float
    false_positive_rate: float
    false_negative_rate: float
    ppv: float
    npv: float
    accuracy: float
    lr_positive: float
    lr_negative: float
    diagnostic_odds_ratio: float
    intervals: Mapping[str, tuple[float, float]]  # by the name of the measure
    level: float
    prevalence: float  # the event rate that the predictive values and the accuracy assume
    condition: str  # "band ≤ 2"
    source: CurveSource
    notes: tuple[str, ...] = ()
    corrected_sensitivity: float | None = None  # for a cutoff that a rule chose on these data
    corrected_specificity: float | None = None

    @property
    def youden(self) -> float:
        """Sensitivity plus specificity, less 1."""
        return self.sensitivity + self.specificity - 1

    def table(self) -> pd.DataFrame:
        """Each measure with its interval, and any value corrected for the cutoff's choice."""
        rows = {name: (getattr(self, name), *self.intervals[name]) for name in MEASURES}
        table = pd.DataFrame(rows, index=list(IntervalEstimate._fields)).T
        if self.corrected_sensitivity is not None:
            table["corrected"] = pd.Series(self._corrections())
        return table

    def _corrections(self) -> dict[str, float]:
        both = {
            "sensitivity": self.corrected_sensitivity,
            "specificity": self.corrected_specificity,
        }
        return {name: value for name, value in both.items() if value is not None}

    def matrix_table(self) -> Table:
        """The confusion matrix, as printed."""
        lines = {
            "Positive": (self.tp, self.fp),
            "Negative": (self.fn, self.tn),
            "Total": (self.tp + self.fn, self.fp + self.tn),
        }
        rows = [Row((name, *map(numbers.count, (*n, sum(n))))) for name, n in lines.items()]
        return Table(f"Positive when {self.condition}", ("", *self.source.classes, "Total"), rows)

    def measures_table(self) -> Table:
        """The measures, as printed."""
        header = ["Measure", "Estimate", f"{numbers.confidence(self.level)} CI"]
        rows = []
        for name, label in MEASURES.items():
            cells = estimate_cells((getattr(self, name), *self.intervals[name]), name in RATIOS)
            rows.append(Row([label, *cells]))
        rate = numbers.percent(self.prevalence)
        footnote = f"Predictive values and accuracy assume an event rate of {rate}."
        table = Table("", header, rows, footnote=footnote)
        if corrected := {name: numbers.percent(x) for name, x in self._corrections().items()}:
            return table.with_column("Corrected", (corrected.get(name, "") for name in MEASURES))
        return table

    def blocks(self) -> Sequence[Block]:
        return [self.matrix_table(), self.measures_table()]


def at(
    curve: EmpiricalCurve,
    cutoff: object = None,
    *,
    prevalence: float | None = None,
    level: float = 0.95,
) -> Cutoff:
    """Positive means score >= cutoff (<= for "lower"). A model's default is its event rate."""
    counts, rate, notes = curve.counts, curve.event_rate(prevalence), curve.shared_notes
    if cutoff is None and curve.fitted_rate is not None:
        cutoff = curve.fitted_rate
        notes += ("The cutoff is the event rate of the data that the model was fitted to.",)
    cutoff = curve.cutoff_value(cutoff)
    if prevalence is not None and curve.fitted_rate is not None and 0 < cutoff < 1:
        moved = at_prevalence(np.array(cutoff), curve.fitted_rate, prevalence)
        notes += (
            "The cutoff is on the predictions as fitted. On those corrected to this prevalence "
            f"it is {numbers.significant(float(moved))}.",
        )
    positive = slice(counts.first_positive(curve.sign * cutoff), len(counts))
    confusion = Confusion.of(curve.sample, positive, level)
    measures = confusion.measures(prevalence)
    tp, fp, fn, tn = (int(n) if n.is_integer() else n for n in confusion.cells.tolist())
    if tp + fp == 0 or tn + fn == 0:
        side = "positive" if tp + fp == 0 else "negative"
        notes = (*notes, f"Nobody is {side} at this cutoff, so some measures do not exist.")
    return Cutoff(
        cutoff=cutoff,
        tp=tp,
        fp=fp,
        fn=fn,
        tn=tn,
        **{name: each.estimate for name, each in measures.items()},
        intervals={name: (each.lower, each.upper) for name, each in measures.items()},
        level=level,
        prevalence=rate,
        condition=f"{curve.source.score} {positive_side(curve, cutoff)}",
        source=curve.source,
        notes=notes,
    )


def best_cutoff(
    curve: EmpiricalCurve,
    rule: str | None = None,
    *,
    sensitivity: float | None = None,
    specificity: float | None = None,
    cost: float | None = None,
    prevalence: float | None = None,
    level: float = 0.95,
    samples: int = 1000,
    seed: int = 0,
) -> Cutoff:
    """Choose a cutoff, and correct its sensitivity and specificity for having been chosen.

    `rule` is "youden" (the default), "crossing" or "corner"; or give the least `sensitivity`
    or `specificity` to accept, or the `cost` of a false negative in false positives.
    `samples=0` skips the correction.
    """
    chooser = cutoff_rule(
        rule, sensitivity=sensitivity, specificity=specificity, cost=cost, prevalence=prevalence
    )
    check_resampling(samples, seed, least=0)
    best = at(curve, curve.sign * chooser.cutoff(curve.counts), prevalence=prevalence, level=level)
    notes = (*best.notes, f"The cutoff gives {chooser.describe()}.")
    if not samples:
        return replace(best, notes=notes)
    optimism = chooser.optimism(curve.sample, samples, seed)
    caught, cleared = np.clip([best.sensitivity, best.specificity] - optimism, 0, 1).tolist()
    notes += (
        "A cutoff chosen on the data flatters itself. The corrected values allow for that "
        f"choice, by {numbers.counted(samples, 'bootstrap sample')}.",
    )
    return replace(best, corrected_sensitivity=caught, corrected_specificity=cleared, notes=notes)


def table(curve: EmpiricalCurve, prevalence: float | None = None) -> pd.DataFrame:
    """A row for each distinct score as the cutoff, from the strictest to the most lenient."""
    counts, rate = curve.counts, curve.event_rate(prevalence)
    tp, fp = (sum_from_top(n)[-2::-1] for n in (counts.events, counts.non_events))
    fn, tn = tp[-1] - tp, fp[-1] - fp
    sensitivity, specificity = tp / tp[-1], tn / fp[-1]
    false_positive, false_negative = fp / fp[-1], fn / tp[-1]
    columns = {
        "cutoff": curve.sign * counts.scores[::-1] + 0.0,
        **{"tp": tp, "fp": fp, "fn": fn, "tn": tn},
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": predictive_value(sensitivity, false_positive, rate),
        "npv": predictive_value(specificity, false_negative, 1 - rate),
        "accuracy": rate * sensitivity + (1 - rate) * specificity,
        "lr_positive": ratio(sensitivity, false_positive),
        "lr_negative": ratio(false_negative, specificity),
        "youden": sensitivity - false_positive,
    }
    return pd.DataFrame(columns, copy=False)
