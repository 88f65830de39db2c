"""Adjusted predictions along one variable."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmreport.accuracy.intervals import critical_values
from glmreport.data.columns import Column, Columns, Floats, Numbers
from glmreport.display import numbers
from glmreport.display.numbers import significant
from glmreport.display.result import Block, Result
from glmreport.display.table import Table
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, check_choice, check_fraction
from glmreport.inference.checks.bins import bin_means, equal_bins
from glmreport.inference.effects.averages import Averager, has_exposure, require_means
from glmreport.inference.effects.covariates import Covariate, covariate
from glmreport.inference.effects.results import grouped, spaced
from glmreport.inference.effects.strata import (
    At,
    Grid,
    Names,
    keyed,
    listed_names,
    shown,
    strata,
    value_text,
)
from glmreport.model import Fitted
from glmreport.model.predictor.encoding import matrices
from glmreport.model.scoring import UNDETERMINED
from glmreport.plots import Axes
from glmreport.plots.fitted import FittedCurve, Observed, plot_fitted
from glmreport.plots.scatter import sample_rows

GRID_POINTS = 51
MOST_PREDICTIONS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class AdjustedPredictions(Result):
    """`curves` has one curve for each value of `by`, or just one."""

    variable: str
    by: str | None
    quantity: str  # what is predicted, as an axis label
    others: str
    level: float
    curves: tuple[FittedCurve, ...]
    observed: Observed | None
    is_risk: bool
    is_rate: bool
    _groups: pd.Index | None  # of the curves
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """`estimate se lower upper`, indexed by any groups and then by the variable."""
        frames = [
            pd.DataFrame(
                {name: getattr(curve, name) for name in ("estimate", "se", "lower", "upper")},
                pd.Index(curve.x, name=self.variable),
            )
            for curve in self.curves
        ]
        if (groups := self._groups) is None:
            return frames[0]
        return pd.concat(frames, keys=list(groups), names=list(groups.names))

    def blocks(self) -> Sequence[Block]:
        rows = grouped(line for curve in self.curves for line in self._lines(curve))
        header = [self.variable, "Estimate", "SE", f"{numbers.confidence(self.level)} CI"]
        return [Table(self.quantity, header, rows, footnote=_OTHERS[self.others])]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The fitted curve over the data."""
        axes = self.variable, self.quantity, self.by
        return plot_fitted(ax, self.curves, self.observed, *axes, self.is_risk, label)

    def _lines(self, curve: FittedCurve) -> Iterator[tuple[str, list[str]]]:
        is_default = len(curve.x) == GRID_POINTS and not curve.is_grouped
        columns = curve.estimate, curve.se, curve.lower, curve.upper
        for at in spaced(GRID_POINTS) if is_default else range(len(curve.x)):
            estimate, se, *bounds = (significant(each[at], 3) for each in columns)
            cells = [_text(curve.x[at]), estimate, se, numbers.interval(*bounds)]
            yield f"{self.by} = {curve.label}" if self.by else "", cells


_OTHERS = {
    "average": "Averaged over the fitted rows, which keep their other values.",
    "typical": "With other numbers at their means and other groups at the most common.",
}


@serial_blas
def adjusted_predictions(
    model: Fitted,
    variable: str | Sequence[str],
    values: Any = None,
    *,
    by: Names = None,
    at: At = None,
    others: str = "average",
    level: float = 0.95,
) -> AdjustedPredictions:
    """Predictions along variables, with `others` at their "average" or "typical" values.

    Of several variables, the first lies along the axis and the rest are taken as `by`.
    """
    model.require_rows("A curve of adjusted predictions", "Use predict() on chosen values.")
    require_means(model)
    check_choice("others", others, _OTHERS)
    check_fraction("level", level)
    variable, *more = listed_names(variable) or [""]
    if isinstance(values, Mapping):
        at = {**(at or {}), **{name: own for name, own in values.items() if name != variable}}
        values = values.get(variable)
    subject = covariate(model, variable)
    grid = _grid(subject, values)
    within = strata(model, [*more, *listed_names(by)], at, False, [variable])
    count, x = len(within.each), list(grid.labels)
    if count * len(x) > MOST_PREDICTIONS:
        raise GlmReportError(
            f"That needs more than {MOST_PREDICTIONS:,} predictions. Give fewer values=."
        )
    # All are set together, since columns that interact only with each other are quick to average.
    stratum, point = np.divmod(np.arange(count * len(x)), len(x))
    settings = {variable: grid.column.take(point)}
    settings |= {name: column.take(stratum) for name, column in within.fixed.items()}
    averager = Averager(model, as_rates=has_exposure(model))
    found = (_averaged if others == "average" else _typical)(averager, settings, level)
    names, keys = list(within.names), [tuple(map(value_text, each.key)) for each in within.each]
    if len(predictions := model.predictor.names) > 1:
        names = [model.outcome.name, *names]
        keys = [(prediction, *key) for prediction in predictions for key in keys]
    found, is_grouped = found.reshape(4, -1), subject.groups is not None
    curves = tuple(
        FittedCurve(", ".join(key), x, is_grouped, *part)
        for key, part in zip(keys, np.split(found, len(keys), axis=1), strict=True)
    )
    notes = [f"Every row is given {within.held}."] if within.held else []
    if np.isnan(found[0]).any():
        notes.append(f"Some predictions are missing: {UNDETERMINED}.")
    if model.parameters.covariance.exists and np.isnan(found[1][~np.isnan(found[0])]).any():
        notes.append("Predictions that rest on a separated term have no interval.")
    is_rate = averager.gives_rates(settings)
    is_observed = len(predictions) == 1 and not (is_grouped and values is not None) and not at
    return AdjustedPredictions(
        variable,
        ", ".join(names) or None,
        _quantity(model, is_rate),
        others,
        level,
        curves,
        _observed(averager, subject, x, is_rate) if is_observed else None,
        (model.outcome.has_events or bool(model.outcome.levels)) and not is_rate,
        is_rate,
        keyed(keys, names) if names else None,
        (*notes, *model.about.caveats),
    )


def _quantity(model: Fitted, is_rate: bool) -> str:
    outcome = model.outcome
    if is_rate:
        return f"Rate of {outcome.name} per unit of exposure"
    if outcome.is_two_valued:
        return f"Probability that {outcome.name} = {outcome.event}"
    if len(model.predictor.names) > 1:
        return "Probability"
    return "Probability of a success" if outcome.has_trials else f"Mean of {outcome.name}"


def _grid(subject: Covariate, values: Any) -> Grid:
    if values is not None:
        return Grid.given(subject.name, values)
    if subject.groups is not None:
        return Grid.of_levels(subject)
    points = np.linspace(*subject.numbers.extremes(), GRID_POINTS)
    return Grid.of_numbers(subject, np.unique(points))


def _text(value: Any) -> str:
    return significant(value) if isinstance(value, float) else value_text(value)


def _averaged(averager: Averager, settings: Columns, level: float) -> Floats:
    """Estimates, errors and bounds, each by prediction and then by setting."""
    found = averager.at(settings).swapaxes(0, 1)
    means, se = found[..., 0], averager.se(found[..., 1:])
    if averager.is_separated(settings):
        se[:] = np.nan
    df = averager.model.parameters.covariance.df_of(found[..., 1:])
    lower, upper = averager.predictor.bounds(means, critical_values(level, df) * se)
    return np.array([means, np.where(np.isnan(lower), np.nan, se), lower, upper])


def _typical(averager: Averager, settings: Columns, level: float) -> Floats:
    predictor, first = averager.predictor, np.zeros(len(next(iter(settings.values()))), np.intp)
    columns = {
        name: _typical_value(averager, covariate(averager.model, name)).take(first)
        for name in predictor.columns
        if name not in settings
    }
    encoding = averager.encode_all(columns, settings, len(first))
    eta, plain = predictor.linear(encoding), replace(averager, is_conditional=True)
    offset = plain.encode_all(columns, settings, len(first))[0].offset
    critical = critical_values(level, predictor.df(matrices(encoding)))
    found = np.array(
        [predictor.means(eta), *predictor.intervals(matrices(encoding), eta, critical)]
    )
    if offset is not None and averager.gives_rates(settings):
        found /= np.exp(offset)
    return found


def _typical_value(averager: Averager, subject: Covariate) -> Column:
    shares = averager.shares
    if (groups := subject.groups) is not None:
        return groups.examples.take(groups.totals([shares]).argmax(axis=0))
    column = subject.numbers
    mean = float(shares @ column.values)
    if subject.has_steps or np.isnan(mean):  # the formula may need a value that occurs
        mean = np.nanquantile(column.values, 0.5, weights=shares, method="inverted_cdf")
    return Numbers(np.array([mean]), column.is_date)


def _observed(
    averager: Averager, subject: Covariate, x: list[Any], is_rate: bool
) -> Observed | None:
    y, shares = averager.model.rows.y, averager.shares
    if is_rate:
        y, shares = y / averager.exposures, shares * averager.exposures
    groups, column = subject.groups, subject.column
    if groups is not None:
        known = groups.codes >= 0
        return Observed(x, bin_means(groups.codes[known], shares[known], y[known])[0], [], y[:0])
    if not isinstance(column, Numbers) or column.missing().any():
        return None
    count = int(np.clip(averager.model.individuals // 15, 4, 12))
    centres, means = bin_means(equal_bins(column.values, shares, count), shares, column.values, y)
    drawn = sample_rows(len(y))[: 0 if is_rate else None]  # a brief exposure's rate can be huge
    at = shown(Numbers(centres, column.is_date))
    return Observed(at, means, shown(column.take(drawn)), y[drawn])
