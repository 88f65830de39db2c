"""The dose at which a given share responds, such as the LD50."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmreport.accuracy.intervals import critical_value
from glmreport.data.columns import Floats, Numbers
from glmreport.display.numbers import confidence, interval, significant
from glmreport.display.result import Block
from glmreport.display.table import Row, Table
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, check_fraction, quoted
from glmreport.inference.effects.averages import Averager, require_means
from glmreport.inference.effects.covariates import covariate, predictor_names
from glmreport.inference.effects.results import Effects
from glmreport.inference.effects.strata import At, Names, key_text, keyed, strata
from glmreport.model import Fitted, OutcomeType

GRID_POINTS = 21  # within the data, between which a crossing is looked for
DOUBLINGS = 30  # of the steps outside them


@dataclass(frozen=True, eq=False, repr=False)
class Doses(Effects):
    """The values of a variable at which the risk reaches each `probability`, in its own units."""

    def blocks(self) -> Sequence[Block]:
        index, rows = self._table.index, []
        for key, values in zip(index.to_frame().to_numpy(), self._table.to_numpy(), strict=True):
            dose, se, lower, upper = map(significant, values.tolist())
            dose = "not estimable" if math.isnan(values[0]) else dose
            rows.append(Row([key_text(index.names, list(key)), dose, se, interval(lower, upper)]))
        header = ["", self.variable, "SE", f"{confidence(self.level)} CI"]
        return [Table("Effective doses", header, rows), self._footnote]


@serial_blas
def dose(
    model: Fitted,
    variable: str,
    p: float | Sequence[float] = 0.5,
    *,
    by: Names = None,
    at: At = None,
    level: float = 0.95,
) -> Doses:
    """The value of a variable at which the risk is `p`: by default the LD50."""
    model.require_rows("An effective dose")
    require_means(model)
    shares = np.ravel(p).tolist() or [p]
    for option, value in [("level", level), *(("p", share) for share in shares)]:
        check_fraction(option, value)
    if model.recipe.support.type is not OutcomeType.BINARY:
        raise GlmReportError("dose() needs a model of risks. Fit one with family='binomial'.")
    subject = covariate(model, variable)
    if not isinstance(subject.column, Numbers) or subject.column.is_date or subject.has_steps:
        raise GlmReportError(f"dose() needs a quantity. Fit {variable} as a number, not as levels.")
    ends = subject.column.extremes()
    within, keys, rows = strata(model, by, at, False, [variable]), [], []
    notes: list[str] = []
    for stratum in within.each:
        line = _DoseLine.of(Averager(model, stratum), variable, *ends)
        notes += line.notes(level)
        for share in shares:
            keys.append((*stratum.key, share))
            rows.append(line.solve(float(model.predictor.link.eta(np.array([share]))[0]), level))
    index = keyed(keys, [*within.names, "probability"])
    table = pd.DataFrame(rows, index, ["estimate", "se", "lower", "upper"])
    if table["estimate"].isna().any():
        notes.append(
            "A dose is not estimable: the fitted curve reaches that probability never or more than "
            "once, or rests on aliased or separated terms."
        )
    if ((table["estimate"] < ends[0]) | (table["estimate"] > ends[1])).any():
        notes.append(f"A dose lies outside the fitted range of {variable}, so it is extrapolated.")
    footnote = "Wald intervals, on the scale on which the dose enters the model."
    if model.random_effects:
        footnote += " The doses are those of a group whose random effects are zero."
    if within.held:
        footnote += f" Every row is given {within.held}."
    if others := [n for n in predictor_names(model) if n not in (variable, *within.fixed)]:
        footnote += (
            f" The linear predictor is averaged over {quoted(others)}; by= or at= sets that."
        )
    return Doses(variable, level, table, footnote, (*dict.fromkeys(notes), *model.about.caveats))


@dataclass(frozen=True, eq=False)
class _DoseLine:
    """The mean linear predictor as a function of the dose."""

    averager: Averager
    at: Callable[[float], Floats]  # its value and gradient; NaN where the formula has no value
    doses: Floats  # across the data

    @classmethod
    def of(cls, averager: Averager, variable: str, low: float, high: float) -> "_DoseLine":
        def design(dose: float, whole: bool = False) -> Floats:
            return np.asarray(
                averager.mean_designs({variable: Numbers(np.array([dose]))}, whole)[0]
            )

        rest = design(low, whole=True) - design(low)
        rest[0, 0] += averager.predictor.shift

        def at(dose: float) -> Floats:
            try:
                return np.asarray(averager.linear(rest + design(dose))[0])
            except GlmReportError:
                return np.asarray(rest[0] * np.nan)

        return cls(averager, at, np.linspace(low, high, GRID_POINTS))

    def solve(self, target: float, level: float) -> list[float]:
        """`estimate se lower upper`. The bounds are the same whichever way doses are recorded."""
        if math.isnan(found := self._root(target, self.doses)):
            return [math.nan] * 4
        gradient, spread = self.at(found)[1:], np.ptp(self.doses)
        step = 1e-5 * (min(found, spread) if found > 0 and self.doses[0] > 0 else spread)
        slope = (self.at(found + step)[0] - self.at(found - step)[0]) / (2 * step)
        se = float(self.averager.se(gradient))
        margin = math.copysign(self._critical(gradient, level) * se, slope)
        sides = (-margin, self.doses < found), (margin, self.doses > found)
        bounds = [
            self._root(target + shift, np.unique([found, *self.doses[side]]))
            for shift, side in sides
        ]
        return [found, se / abs(slope), *bounds]

    def notes(self, level: float) -> Iterator[str]:
        with np.errstate(invalid="ignore"):  # an infinite line has no dose to qualify
            rise = self.at(self.doses[-1]) - self.at(self.doses[0])
        if abs(rise[0]) < self._critical(rise[1:], level) * self.averager.se(rise[1:]):
            yield (
                "The response does not clearly change with the dose, so the data are compatible "
                "with doses far beyond this interval."
            )

    def _critical(self, gradient: Floats, level: float) -> float:
        df = self.averager.model.parameters.covariance.df_of(gradient[None])[0]
        return critical_value(level, float(df))

    def _root(self, target: float, doses: Floats) -> float:
        """The only crossing among these doses, or else the first that is met further out."""
        from scipy.optimize import brentq

        def gap(dose: float) -> float:
            value = float(self.at(dose)[0] - target)
            return value if math.isfinite(value) else math.nan

        gaps, spread = np.array([gap(each) for each in doses]), np.ptp(self.doses)
        if np.isnan(gaps).any():
            return math.nan
        brackets = [(doses[at], doses[at + 1]) for at in np.flatnonzero(np.diff(gaps > 0))]
        for edge, sign, way in ((doses[0], gaps[0], -1), (doses[-1], gaps[-1], 1)):
            step = way * spread / 4
            for _ in range(0 if brackets else DOUBLINGS):
                if math.isnan(further := gap(edge + step)):  # past the edge of a logarithm
                    step = -0.9 * edge
                elif (further > 0) != (sign > 0):
                    brackets.append((edge, edge + step))
                    break
                else:
                    edge, step = edge + step, 2 * step
        return float(brentq(gap, *brackets[0], xtol=1e-300)) if len(brackets) == 1 else math.nan
