"""From a few numbers about each measure to its standard error. No rows come this far.

An interval is for the performance, on new data, of the model fitted to all the rows. Its variance
has two parts. One comes from which rows happened to be tested. The other comes from their also
being the training rows of the other splits: each of q coefficients adds about 1/q of the optimism,
with an error of its own size. `benchmarks/interval_coverage.py` checks the result.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from glmreport.accuracy.intervals import Interval, normal_quantile, t_ratio
from glmreport.data.columns import Floats
from glmreport.validation.measures.base import Measure


class SamplingVariance(NamedTuple):
    """The variance that comes from which rows were tested."""

    variance: float
    df: float = math.inf
    inflation: float = 1.0  # see Measure.inflation


@dataclass(frozen=True, eq=False)
class Evidence:
    measures: tuple[Measure, ...]
    apparent: dict[str, float]
    estimate: dict[str, float]
    spreads: dict[str, SamplingVariance]
    sizes: tuple[float, float]  # events and non-events tested; of another outcome, all and 0
    clusters: int  # tested; 0 for independent observations
    coefficients: float  # the effective number; 0 on new data, which trained nothing
    bias: float = 0.0  # the share of the optimism that the method may have left in

    def optimism(self, measure: Measure) -> float:
        return measure.optimism(self.apparent[measure.name], self.estimate[measure.name])

    def se(self, of: Measure, level: float, drift: float = 0.0, least: float = math.nan) -> float:
        """Stretched for the normal quantile. `drift` is a further error that comes of training."""
        variance, df, inflation = self.spreads[of.name]
        errors = [math.sqrt(np.fmax(variance * inflation, least))]
        if self.coefficients:  # not squared here, since that of a huge loss can overflow
            errors += [self.optimism(of) * math.sqrt(1 / self.coefficients + self.bias**2), drift]
        return math.hypot(*errors) * self._stretch(df, level)

    def interval(self, measure: Measure, level: float) -> Interval:
        if not math.isfinite(estimate := self.estimate[measure.name]):
            return math.nan, math.nan
        return measure.interval(estimate, self, level)

    def line(self, measure: Measure, level: float) -> Floats:
        """The apparent value, the estimate and its bounds."""
        values = self.apparent[measure.name], self.estimate[measure.name]
        return np.array([*values, *self.interval(measure, level)])

    def table(self, level: float) -> pd.DataFrame:
        rows = [self.line(each, level) for each in self.measures]
        index = pd.Index([each.name for each in self.measures], name="measure")
        return pd.DataFrame(rows, index, ["apparent", "estimate", "lower", "upper"])

    def difference(
        self,
        first: "Evidence",
        measure: Measure,
        paired: SamplingVariance,
        unshared: int,
        level: float,
    ) -> tuple[float, float, float]:
        """This less `first`. `unshared` counts the coefficients that only one of them has."""
        difference = self.estimate[measure.name] - first.estimate[measure.name]
        optimisms, root = (first.optimism(measure), self.optimism(measure)), math.sqrt(unshared)
        each = sum(optimisms) / max(first.coefficients + self.coefficients, 1)
        training = max(each * root, abs(optimisms[1] - optimisms[0]) / max(root, 1))
        se = math.hypot(math.sqrt(paired.variance), training) * first._stretch(paired.df, level)
        reach, widest = normal_quantile(level) * se, measure.bounds[1] - measure.bounds[0]
        return difference, max(difference - reach, -widest), min(difference + reach, widest)

    def _stretch(self, df: float, level: float) -> float:
        """Student's quantile over the normal one."""
        return t_ratio(min(df, max(self.clusters - 1, 1)) if self.clusters else df, level)
