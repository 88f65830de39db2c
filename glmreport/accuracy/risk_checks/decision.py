"""Decision curves: whether acting on the risks does more good than treating all or none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from glmreport.accuracy.area import ratio
from glmreport.accuracy.counts import ScoreCounts
from glmreport.accuracy.curve import EmpiricalCurve
from glmreport.accuracy.options import share_list
from glmreport.accuracy.risks import at_prevalence
from glmreport.data.columns import Floats
from glmreport.display import numbers
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.errors import GlmReportError
from glmreport.immutable import immutable
from glmreport.plots import Axes
from glmreport.plots.risks import plot_decision_curve

_MOST_ROWS_SHOWN = 10


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class DecisionCurve(Result):
    """Net benefit counts true positives per subject, less false ones at the threshold's odds."""

    thresholds: Floats
    net_benefit: Floats
    treat_all: Floats
    prevalence: float
    name: str
    notes: tuple[str, ...]
    has_chosen_thresholds: bool = False

    def table(self) -> pd.DataFrame:
        """At each threshold, the net benefit beside that of treating all and none."""
        gain = self.net_benefit - self.treat_all
        columns = {
            "threshold": self.thresholds,
            "net_benefit": self.net_benefit,
            "treat_all": self.treat_all,
            "treat_none": 0.0,
            "interventions_avoided": ratio(gain * (1 - self.thresholds), self.thresholds),
        }
        return pd.DataFrame(columns)

    @property
    def useful_range(self) -> tuple[float, float] | None:
        """The longest run of thresholds at which the risks beat treating all and treating none."""
        beats = self.net_benefit > np.maximum(self.treat_all, 0) + 1e-12
        starts, stops = np.flatnonzero(np.diff(beats, prepend=False, append=False)).reshape(-1, 2).T
        if not len(starts):
            return None
        longest = np.argmax(stops - starts)
        return float(self.thresholds[starts[longest]]), float(self.thresholds[stops[longest] - 1])

    def sentence(self) -> str:
        """The thresholds at which the risks are useful, in words."""
        if self.useful_range is None:
            return "At no threshold do the predictions beat both treating all and none."
        reach = " to ".join(dict.fromkeys(map(numbers.percent, self.useful_range)))
        return f"The predictions beat treating all and treating none at thresholds of {reach}."

    def blocks(self) -> Sequence[Block]:
        step = -(-len(self.thresholds) // _MOST_ROWS_SHOWN)
        lines = np.column_stack([self.thresholds, self.net_benefit, self.treat_all])
        rows = [
            Row((numbers.percent(threshold), numbers.fixed(own, 3), numbers.fixed(everyone, 3)))
            for threshold, own, everyone in lines[step - 1 :: step]
        ]
        footnote = f"Treating none gives 0. The event rate is {numbers.percent(self.prevalence)}."
        header = ("Threshold", "Acting on the predictions", "Treating all")
        return [Table("Net benefit", header, rows, footnote=footnote), self.sentence()]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Net benefit against the threshold."""
        curves = {label or self.name: self.net_benefit}
        return plot_decision_curve(
            self.thresholds, curves, self.treat_all, ax, self.has_chosen_thresholds
        )


def decision_curve(
    curve: EmpiricalCurve, thresholds: object = None, *, prevalence: float | None = None
) -> DecisionCurve:
    """Of treating everyone whose risk reaches a threshold. `prevalence` moves a model's risks."""
    curve.require_risks("A decision curve")
    counts, rate, notes = curve.counts, curve.event_rate(prevalence), curve.shared_notes
    if prevalence is not None and curve.fitted_rate is not None:
        counts = replace(counts, scores=at_prevalence(counts.scores, curve.fitted_rate, prevalence))
        notes += (f"Predictions are corrected to a prevalence of {numbers.percent(prevalence)}.",)
    is_chosen = thresholds is not None
    if not is_chosen:
        thresholds = _default_thresholds(counts, rate)
    thresholds = np.unique(share_list("thresholds", thresholds))
    if thresholds[-1] == 1:
        raise GlmReportError(
            "thresholds= holds 1, a risk of 100%, at which net benefit is undefined. Stop at 0.99."
        )
    first_treated = np.searchsorted(counts.scores, thresholds)
    false_rates, true_rates = (rates[first_treated] for rates in counts.rates())
    harm = (1 - rate) * thresholds / (1 - thresholds)
    net_benefit = rate * true_rates - harm * false_rates
    return DecisionCurve(
        thresholds, net_benefit, rate - harm, rate, curve.source.name, notes, is_chosen
    )


def _default_thresholds(counts: ScoreCounts, rate: float) -> Floats:
    """1% to 99%; or steps ten, a hundred... times finer where a rare event's risks are all low."""
    high = counts.scores[np.searchsorted(np.cumsum(counts.events), 0.9 * counts.total_events)]
    finer = np.floor(-np.log10(max(high, 2 * rate)))
    return np.arange(1, 100) / 10.0 ** (2 + max(int(finer), 0))
