"""A quantity's effect against a reference value: at two percentiles, or along its whole range."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import pandas as pd

from glmreport.data.columns import Numbers
from glmreport.display.numbers import confidence
from glmreport.display.result import Block
from glmreport.display.table import Table
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError
from glmreport.inference.effects.contrasts import Contrasts, compare_values
from glmreport.inference.effects.covariates import covariate, quantiles
from glmreport.inference.effects.measures import EffectMeasure, choose_measure, conditional_measure
from glmreport.inference.effects.results import Effects, grouped, spaced
from glmreport.inference.effects.strata import At, Grid, Names, key_text, keyed, strata, value_text
from glmreport.inference.estimates.terms import curved_columns
from glmreport.model import Fitted
from glmreport.plots import Axes
from glmreport.plots.fitted import FittedCurve, plot_ratio_curves

GRID_POINTS = 101
MOST_GROUPS = 6  # for which a curve's percentiles are given separately


def percentile_contrasts(
    model: Fitted, variable: str, level: float = 0.95, step: float | None = None
) -> Contrasts:
    """The 10th and 90th percentiles against the median; or else one `step` on from the median.

    A curve that interacts with a few groups is compared within each.
    """
    subject = covariate(model, variable)
    median, *others = quantiles(model, subject, [0.5, 0.1, 0.9], subject.has_steps).tolist()
    others = [value for value in others if value != median]
    if step is not None:
        others = [median + step]
    elif not others:
        ends = quantiles(model, subject, [0, 1], observed=True).tolist()
        others = [value for value in ends if value != median] or [median + 1]
    by, cells = [], 1
    for name in subject.partners:
        if (groups := covariate(model, name).groups) and cells * len(groups.levels) <= MOST_GROUPS:
            by.append(name)
            cells *= len(groups.levels)
    grid, within = Grid.of_numbers(subject, [median, *others]), strata(model, by, None, False)
    return compare_values(model, variable, grid, within, conditional_measure(model), level)


def contrasts_at_medians(
    model: Fitted, variable: str, level: float = 0.95, step: float | None = None
) -> Contrasts:
    """For a column that interacts with curves, whose own coefficient holds where a basis is 0."""
    subject = covariate(model, variable)
    curves = [covariate(model, name) for name in curved_columns(model) if name in subject.partners]
    at = {
        each.name: Grid.of_numbers(each, quantiles(model, each, [0.5], each.has_steps)).labels
        for each in curves
    }
    if subject.groups is None:
        (median,) = quantiles(model, subject, [0.5])
        grid = Grid.of_numbers(subject, [median, median + (step or 1)])
    else:
        grid = Grid.of_levels(subject)
    within = strata(model, None, at, False)
    return compare_values(model, variable, grid, within, conditional_measure(model), level)


@dataclass(frozen=True, eq=False, repr=False)
class RatioCurve(Effects):
    """A quantity's effect against a reference value, by any groups and then along its range."""

    reference: float | pd.Timestamp
    _measure: EffectMeasure

    def blocks(self) -> Sequence[Block]:
        cells = self._measure.cells
        rows = grouped(
            (c.label, [value_text(c.x[at]), *cells(c.estimate[at], c.lower[at], c.upper[at])])
            for c in self._curves()
            for at in spaced(len(c.x))
        )
        header = [self.variable, "Estimate", f"{confidence(self.level)} CI"]
        return [Table(self._title, header, rows), self._footnote]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The curve with its pointwise band."""
        is_ratio = self._measure.is_ratio
        return plot_ratio_curves(ax, self._curves(), self.variable, self._title, is_ratio, label)

    @property
    def _title(self) -> str:
        return f"{self._measure.title} against {self.variable} = {value_text(self.reference)}"

    def _curves(self) -> list[FittedCurve]:
        index, curves = self._table.index, []
        keys = [key_text(index.names[:-1], key[:-1]) for key in index.to_frame().to_numpy()]
        for label, part in self._table.groupby(np.array(keys), sort=False):
            x = list(part.index.get_level_values(-1))
            curves.append(FittedCurve(str(label), x, False, *part.to_numpy().T))
        return curves


@serial_blas
def ratio_curve(
    model: Fitted,
    variable: str,
    reference: object = None,
    *,
    by: Names = None,
    at: At = None,
    level: float = 0.95,
) -> RatioCurve:
    """A quantity's effect along its range, against a reference value or else its median."""
    model.require_rows("A curve of ratios", "Use predict() on chosen values.")
    subject, measure = covariate(model, variable), choose_measure(model, None)
    if subject.groups is not None:
        raise GlmReportError(f"{variable} has levels, not a curve. Use contrasts({variable!r}).")
    low, origin, high = quantiles(model, subject, [0, 0.5, 1])
    if reference is not None:
        given = Grid.given(variable, reference, "reference").column
        if not isinstance(given, Numbers) or len(given) != 1:
            raise GlmReportError(f"reference= must be one value of {variable}, and not text.")
        origin = given.values[0]
    points = np.unique([*np.linspace(low, high, GRID_POINTS), origin])
    grid = Grid.of_numbers(subject, [origin, *points])
    within = strata(model, by, at, measure.is_marginal, [variable])
    found = compare_values(model, variable, grid, within, measure, level)
    table = found.table().drop(columns="p")
    groups = table.index.to_frame().itertuples(index=False)
    keys = [(*key[:-1], x) for key, x in zip(groups, cycle(grid.labels[1:]))]
    table.index = keyed(keys, [*map(str, table.index.names[:-1]), variable])
    return RatioCurve(
        variable, level, table, measure.explanation, found.notes, grid.labels[0], measure
    )
