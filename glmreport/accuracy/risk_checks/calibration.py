"""Whether predicted risks are the rates at which the event happens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from glmreport.accuracy import risks
from glmreport.accuracy.area import ratio
from glmreport.accuracy.counts import ScoreCounts, quantiles
from glmreport.accuracy.curve import EmpiricalCurve
from glmreport.accuracy.intervals import TestResult, critical_value, t_ratio, wilson
from glmreport.accuracy.risk_checks.goodness import (
    hosmer_lemeshow,
    recalibration,
    risk_groups,
    spiegelhalter,
)
from glmreport.accuracy.risk_checks.smoothing import lowess
from glmreport.accuracy.sample import ScoreSample
from glmreport.data.columns import Floats
from glmreport.display import numbers
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.display.typesetting import signs
from glmreport.engine.threads import serial_blas
from glmreport.errors import check_count
from glmreport.immutable import immutable
from glmreport.plots import Axes
from glmreport.plots.risks import Rates, RiskHistogram, plot_calibration

_SPREAD_BINS = 60
_MEASURES = {
    "in_the_large": ("Calibration-in-the-large", "0"),
    "intercept": ("Intercept fitted with the slope", "0"),
    "slope": ("Slope", "1"),
    "brier": ("Brier score", "0"),
    "log_loss": ("Log loss", "0"),
    "r2": ("Nagelkerke's R²", "1"),
    "e_avg": ("Mean error of the prediction", "0"),
    "e_90": ("90th percentile of the error", "0"),
    "e_max": ("Largest error", "0"),
}


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Result):
    """How well predicted risks match observed ones."""

    in_the_large: float  # the intercept when the slope is held at 1
    intercept: float  # fitted together with the slope
    slope: float
    se: dict[str, float]  # of those three
    brier: float
    log_loss: float
    r2: float  # of the risks as they stand, so poor calibration can make it negative
    e_avg: float  # of the distances between each risk and the smooth curve
    e_90: float
    e_max: float
    event_rate: float
    mean_risk: float
    hosmer_lemeshow: TestResult | None
    spiegelhalter: TestResult | None
    recalibration: TestResult | None  # that the intercept is 0 and the slope 1
    smooth: Rates
    grouped: Rates
    group_sizes: Floats
    spread: RiskHistogram
    level: float
    df: float
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """`estimate se lower upper` for each measure."""
        table = pd.DataFrame({"estimate": {name: getattr(self, name) for name in _MEASURES}})
        table["se"] = pd.Series(self.se)
        reach = critical_value(self.level, self.df) * table["se"]
        return table.assign(lower=table["estimate"] - reach, upper=table["estimate"] + reach)

    def groups(self) -> pd.DataFrame:
        """Mean risk and observed rate in groups of about equal size."""
        return pd.DataFrame({"n": self.group_sizes, **self.grouped._asdict()})

    def curve(self) -> pd.DataFrame:
        """The smooth curve and its pointwise band."""
        return pd.DataFrame(self.smooth._asdict())

    def blocks(self) -> Sequence[Block]:
        rows = []
        for (label, ideal), line in zip(_MEASURES.values(), self.table().to_numpy(), strict=True):
            estimate, _, lower, upper = (numbers.fixed(value, 3) for value in line)
            rows.append(Row((label, estimate, numbers.interval(lower, upper), ideal)))
        header = ("Measure", "Estimate", f"{numbers.confidence(self.level)} CI", "Ideal")
        text = (
            f"The mean prediction is {numbers.percent(self.mean_risk)} and the event rate "
            f"{numbers.percent(self.event_rate)}."
        )
        tests = {
            "Hosmer-Lemeshow test": self.hosmer_lemeshow,
            "Spiegelhalter's test": self.spiegelhalter,
            "Test of intercept 0 and slope 1": self.recalibration,
        }
        text += "".join(f" {name}: {test.text()}." for name, test in tests.items() if test)
        return [Table("Calibration", header, rows), text]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """With a `label`, only the smooth curve is drawn, to set beside others."""
        statistics = [
            f"{_MEASURES[name][0]} {signs(numbers.fixed(value, digits))}"
            for name, digits in (("slope", 2), ("in_the_large", 2), ("brier", 3))
            if math.isfinite(value := getattr(self, name))
        ]
        return plot_calibration(self.smooth, self.grouped, self.spread, statistics, label, ax)


@serial_blas
def calibration(
    curve: EmpiricalCurve, *, groups: int | None = None, level: float = 0.95
) -> Calibration:
    """For scores that are predicted risks."""
    curve.require_risks("Calibration")
    sample, is_apparent = curve.sample, curve.kind == "apparent"
    counts, size = sample.counts, sum(sample.sizes)
    if groups is not None:
        check_count("groups", groups, 2, 1000)
    arrays = counts.scores, counts.events, counts.non_events
    in_the_large = float(risks.calibration_in_the_large(*arrays))
    intercept, slope = map(float, risks.calibration_line(*arrays))
    log_loss = float(risks.log_loss(*arrays))
    se_intercept, se_slope = standard_errors(sample, intercept, slope)

    worth = 1 / (_design_effect(sample) * t_ratio(sample.df, level) ** 2)
    anchors, rates, sizes = lowess(counts, size)
    e_avg, e_90, e_max = _errors(counts, size, np.interp(counts.scores, anchors, rates))
    # The test keeps its customary ten groups, but points drawn from two subjects each show nothing.
    drawn = groups or int(np.clip(size // 10, 3, 10))
    held, expected, observed = risk_groups(counts, size, drawn)
    is_simple = sample.design is None
    is_testable = is_simple and not is_apparent
    return Calibration(
        in_the_large=in_the_large,
        intercept=intercept,
        slope=slope,
        se={
            "in_the_large": standard_errors(sample, in_the_large)[0],
            "intercept": se_intercept,
            "slope": se_slope,
        },
        brier=float(risks.brier(*arrays)),
        log_loss=log_loss,
        r2=_nagelkerke(log_loss, counts.event_rate),
        e_avg=e_avg,
        e_90=e_90,
        e_max=e_max,
        event_rate=counts.event_rate,
        mean_risk=float(expected.sum() / held.sum()),
        hosmer_lemeshow=hosmer_lemeshow(counts, groups or 10, is_apparent) if is_simple else None,
        spiegelhalter=spiegelhalter(counts) if is_testable else None,
        recalibration=recalibration(counts, intercept, slope) if is_testable else None,
        smooth=_rates(anchors, rates, sizes * worth * counts.total / size, level),
        grouped=_rates(expected / held, observed / held, held * worth, level),
        group_sizes=held,
        spread=_spread(counts),
        level=level,
        df=sample.df,
        notes=(*curve.shared_notes, *_notes(sample, slope, is_apparent)),
    )


def less_optimism(
    found: Calibration,
    sample: ScoreSample,
    risk: Floats,
    optimism: Floats,
    brier: float,
    log_loss: float,
) -> Calibration:
    """Apparent calibration, with its curve lowered by `optimism` at `risk`, and these losses."""
    note = "The curve, the groups and the figures are corrected for optimism by the bootstrap."

    def lowered(rates: Rates, at: Floats) -> Rates:
        lines = [np.interp(at, rates.risk, line) for line in rates[1:]]
        return Rates(at, *np.clip(lines - np.interp(at, risk, optimism), 0, 1))

    counts, smooth = sample.counts, found.smooth
    e_avg, e_90, e_max = _errors(counts, sum(sample.sizes), lowered(smooth, counts.scores).observed)
    return replace(
        found,
        smooth=lowered(smooth, risk),
        grouped=lowered(found.grouped, found.grouped.risk),
        brier=brier,
        log_loss=log_loss,
        r2=_nagelkerke(log_loss, counts.event_rate),
        e_avg=e_avg,
        e_90=e_90,
        e_max=e_max,
        notes=(note,),
    )


def _nagelkerke(log_loss: float, rate: float) -> float:
    null_loss = -(rate * math.log(rate) + (1 - rate) * math.log1p(-rate))
    with np.errstate(over="ignore"):
        return float(np.expm1(2 * (log_loss - null_loss)) / np.expm1(-2 * null_loss))


def _spread(counts: ScoreCounts) -> RiskHistogram:
    edges = np.linspace(0, counts.scores[-1] or 1.0, _SPREAD_BINS + 1)
    # The scores are sorted, so each bin is a run of them.
    ends = np.append(np.searchsorted(counts.scores, edges[:-1]), len(counts.scores))
    events, non_events = (
        np.array([each[start:stop].sum() for start, stop in pairwise(ends)])
        for each in (counts.events, counts.non_events)
    )
    return RiskHistogram(edges, events, non_events)


def _rates(risk: Floats, observed: Floats, sizes: Floats, level: float) -> Rates:
    observed = np.clip(observed, 0, 1)
    return Rates(risk, observed, *wilson(observed, sizes, level))


def standard_errors(
    sample: ScoreSample, intercept: float, slope: float | None = None
) -> list[float]:
    """Of the recalibration's coefficients; without `slope`, of the intercept alone."""
    counts, size = sample.counts, 1 if slope is None else 2
    if math.isnan(intercept):
        return [math.nan] * size
    x = logit(counts.scores)
    usable = np.isfinite(x)
    columns = np.array([usable, np.where(usable, x, 0)])
    fitted = expit(intercept + (1 if slope is None else slope) * columns[1])
    columns = columns[:size]
    weights = (counts.events + counts.non_events) * fitted * (1 - fitted)
    covariance = np.linalg.pinv((columns * weights) @ columns.T, rcond=0)
    if sample.design is not None:
        meat = sample.covariance(columns * (1 - fitted), columns * -fitted)
        covariance = covariance @ meat @ covariance
    return list(map(float, np.sqrt(np.abs(np.diag(covariance)))))


def _design_effect(sample: ScoreSample) -> float:
    """The variance of the total residual, over that of so many independent subjects."""
    counts, risk = sample.counts, sample.counts.scores
    if sample.design is None:
        return 1.0
    simple = counts.events @ (1 - risk) ** 2 + counts.non_events @ risk**2
    designed = sample.covariance((1 - risk)[None], -risk[None])[0, 0]
    return float(np.fmax(ratio(designed, simple), counts.total / sum(sample.sizes)))


def _errors(counts: ScoreCounts, size: float, smoothed: Floats) -> tuple[float, float, float]:
    errors = np.abs(counts.scores - smoothed)
    held = (counts.events + counts.non_events) * (size / counts.total)
    order = np.argsort(errors)
    ninetieth = quantiles(errors[order], held[order], np.array(0.9))
    return float(errors @ held / size), float(ninetieth), float(errors.max())


def _notes(sample: ScoreSample, slope: float, is_apparent: bool) -> list[str]:
    ends = sample.counts.scores[[0, -1]]
    notes = {
        "A logistic model has intercept 0 and slope 1 on its own data, whatever its merit.": (
            is_apparent and abs(slope - 1) < 1e-4
        ),
        "Predictions of exactly 0 or 1 are left out of the intercepts and the slope.": (
            ends[0] == 0 or ends[1] == 1
        ),
        "The predictions separate the classes, so the slope is infinite.": math.isinf(slope),
        "The predictions vary too little to give a slope.": math.isnan(slope),
        "The tests of calibration are left out, since they do not hold with "
        "sampling weights or clusters.": sample.design is not None,
    }
    return [note for note, applies in notes.items() if applies]
