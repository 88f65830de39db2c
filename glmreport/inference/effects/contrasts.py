"""Comparisons of the predictions at some values of one variable."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats, Numbers
from glmreport.display.numbers import confidence, p_value
from glmreport.display.result import Block
from glmreport.display.table import Table
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, check_choice, check_fraction
from glmreport.inference.effects.averages import Averager
from glmreport.inference.effects.covariates import Covariate, covariate, quantiles
from glmreport.inference.effects.measures import EffectMeasure, choose_measure
from glmreport.inference.effects.multiplicity import ADJUSTMENTS, adjusted
from glmreport.inference.effects.results import Effects, grouped
from glmreport.inference.effects.strata import (
    At,
    Grid,
    Names,
    Strata,
    key_text,
    keyed,
    strata,
    value_text,
)
from glmreport.inference.estimates.terms import curved_columns, why_not_estimable
from glmreport.model import Fitted
from glmreport.model.scoring import UNDETERMINED
from glmreport.plots import Axes
from glmreport.plots.forest import plot_forest

COLUMNS = ["estimate", "se", "lower", "upper", "p"]
MOST_CONTRASTS = 5000

Pair = tuple[int, int]  # the earlier value's place and the later one's


@dataclass(frozen=True, eq=False, repr=False)
class Contrasts(Effects):
    """Comparisons between values of one variable: `estimate se lower upper p`.

    A ratio's `se` is its log's; an NNT's, the difference's.
    """

    _measure: EffectMeasure

    @property
    def measure(self) -> str:
        """Such as "odds ratio" or "risk difference"."""
        return self._measure.name

    @property
    def is_marginal(self) -> bool:
        """Whether standardised means are compared, and not linear predictors."""
        return self._measure.is_marginal

    @property
    def labels(self) -> list[str]:
        """Each row's contrast, with its group."""
        return [f"{label} ({group})" if group else label for group, label in self._labels()]

    def blocks(self) -> Sequence[Block]:
        lines = zip(self._labels(), self._table.to_numpy().tolist(), strict=True)
        rows = grouped(
            (group, [label, *self._measure.cells(estimate, lower, upper), p_value(p)])
            for (group, label), (estimate, _, lower, upper, p) in lines
        )
        header = [self.variable, "Estimate", f"{confidence(self.level)} CI", "p"]
        return [Table(self._measure.title, header, rows), self._footnote]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """A forest plot. Numbers needed to treat are drawn as their reciprocals."""
        name, (estimate, lower, upper) = self._measure.drawn(self._table)
        quantity = f"{name} for {self.variable} ({confidence(self.level)} CI)"
        return plot_forest(
            ax, self.labels, estimate, lower, upper, quantity, self._measure.is_ratio, label
        )

    def _labels(self) -> Iterator[tuple[str, str]]:
        index = self._table.index
        for *key, label in index.to_frame().itertuples(index=False):
            yield key_text(index.names[:-1], key), label


@serial_blas
def contrasts(
    model: Fitted,
    variable: str,
    values: object = None,
    *,
    by: Names = None,
    at: At = None,
    pairs: str = "reference",
    measure: str | None = None,
    adjust: str | None = None,
    level: float = 0.95,
) -> Contrasts:
    """Compare a variable's levels, quartiles or `values`, through every term that uses it.

    by, at: the groups to compare within, and the values to give other columns.
    pairs: "reference", "successive" or "all".
    measure: "difference", "ratio", "odds_ratio" or "nnt", of standardised means. By default
        linear predictors are compared, as a ratio where the link gives one.
    adjust: "tukey" (the default for all pairs), "holm", "bonferroni" or "none".
    """
    model.require_rows("A contrast", "Use wald_test(), or predict() on chosen values.")
    check_choice("pairs", pairs, ("reference", "successive", "all"))
    if adjust is None:
        adjust = "tukey" if pairs == "all" else "none"
    check_choice("adjust", adjust, ADJUSTMENTS)
    if adjust == "tukey" and pairs != "all":
        raise GlmReportError("Tukey's method is for pairs='all'. For others use adjust='holm'.")
    formula = model.recipe.formula
    if variable in formula.slope_columns and variable not in formula.predictor_columns:
        raise GlmReportError(f"{variable} has only a random slope. Add it to the fixed effects.")
    chosen = choose_measure(model, measure)
    grid = values_to_compare(model, covariate(model, variable), values)
    within = strata(model, by, at, chosen.is_marginal, [variable])
    return compare_values(model, variable, grid, within, chosen, level, pairs, adjust)


def values_to_compare(model: Fitted, subject: Covariate, values: object = None) -> Grid:
    if values is not None:
        grid = Grid.given(subject.name, values)
        if not 1 < len(set(grid.labels)) == len(grid.labels):
            raise GlmReportError(
                f"values= must list two or more different values of {subject.name}."
            )
        return grid
    if subject.groups is not None:
        grid = Grid.of_levels(subject)
    else:
        ends = quantiles(model, subject, [0.25, 0.75], observed=subject.has_steps)
        if ends[0] == ends[1] or subject.arms:
            ends = np.unique(subject.numbers.extremes())
        grid = Grid.of_numbers(subject, ends)
    if len(grid.labels) < 2:
        raise GlmReportError(
            f"{subject.name} has one value in the fitted rows, so its effect is not estimable."
        )
    return grid


def compare_values(
    model: Fitted,
    variable: str,
    grid: Grid,
    within: Strata,
    measure: EffectMeasure,
    level: float,
    pairs: str = "reference",
    adjust: str = "none",
) -> Contrasts:
    """Each stratum, and each equation or prediction in it, is a family of its own."""
    check_fraction("level", level)
    count, covariance = len(grid.labels), model.parameters.covariance
    if (math.comb(count, 2) if pairs == "all" else count) * len(within.each) > MOST_CONTRASTS:
        raise GlmReportError(
            f"That makes more than {MOST_CONTRASTS:,} contrasts. Give fewer values=."
        )
    paired, texts = _paired(count, pairs), [value_text(label) for label in grid.labels]
    labels = [f"{texts[later]} vs {texts[earlier]}" for earlier, later in paired]
    parts = model.predictor.names if measure.is_marginal else tuple(model.predictor.designs)
    keys: list[tuple[Any, ...]] = []
    tables, notes = [], []
    for stratum in within.each:
        averager = Averager(model, stratum, measure.is_rate)
        found, causes = _differences(averager, variable, grid, paired, measure)
        notes += causes
        for part, answers in zip(parts, found.swapaxes(0, 1), strict=True):
            if not measure.is_marginal and variable not in model.predictor.designs[part].uses:
                continue
            estimate, df = answers[:, 0], covariance.df_of(answers[:, 1:])
            se = np.where(np.isfinite(estimate), averager.se(answers[:, 1:]), np.nan)
            with np.errstate(all="ignore"):
                p, reach = adjusted(estimate / se, df, adjust, count, level)
                estimate, lower, upper = measure.shown(estimate, np.where(se == 0, 0, reach * se))
            tables.append(np.column_stack([estimate, se, lower, upper, p]))
            key = (*stratum.key, part) if len(parts) > 1 else stratum.key
            keys += [(*key, label) for label in labels]
    of_parts = "part" if model.about.effects else model.outcome.name
    names = [*within.names, *([of_parts] if len(parts) > 1 else []), "contrast"]
    table = pd.DataFrame(np.concatenate(tables), keyed(keys, names), COLUMNS)
    footnote = [measure.explanation]
    if measure.is_ratio:
        footnote.append("A ratio's standard error, and so its interval, is that of the log.")
    if within.held:
        footnote.append(f"Every row is given {within.held}.")
    if any(stratum.rows is not None for stratum in within.each):
        footnote.append("Each subgroup averages its own rows.")
    if adjust != "none" and len(paired) > 1:
        footnote.append(f"{ADJUSTMENTS[adjust]}, for {len(paired):,} contrasts at a time.")
    notes += _notes(model, variable, grid, within, measure)
    notes += model.about.caveats
    return Contrasts(variable, level, table, " ".join(footnote), (*dict.fromkeys(notes),), measure)


def _paired(count: int, pairs: str) -> list[Pair]:
    if pairs == "reference":
        return [(0, later) for later in range(1, count)]
    return list(combinations(range(count), 2) if pairs == "all" else pairwise(range(count)))


def _differences(
    averager: Averager, variable: str, grid: Grid, paired: Sequence[Pair], measure: EffectMeasure
) -> tuple[Floats, list[str]]:
    """An answer for each pair, on the scale of its interval; and why any is incomplete."""
    model, settings, causes = averager.model, {variable: grid.column}, []
    parameters, (earlier, later) = model.parameters, np.transpose(paired)
    if not measure.is_marginal or parameters.separation or not parameters.estimable.all():
        designs = averager.mean_designs(settings)
        found = averager.linear(designs[later] - designs[earlier])
        moves = found[..., 1:].reshape(-1, len(parameters))
        if parameters.are_aliased(moves).any() or np.isnan(moves).any():
            why = why_not_estimable(model, moves, [variable])
            causes.append(f"An effect of {variable} is not estimable: {why}.")
        is_separated = parameters.are_separated(moves).reshape(len(paired), -1).any(axis=1)
    if measure.is_marginal:
        with np.errstate(all="ignore"):
            means = measure.scaled(averager.at(settings))
            found = means[later] - means[earlier]
    if parameters.separation:
        if measure.is_marginal:
            # A risk of exactly 0 or 1 has no delta-method error, though it is far from certain.
            found[averager.se(found[..., 1:]) == 0] = np.nan
            found[is_separated, :, 1:] = np.nan
        if is_separated.any():
            causes.append(
                "A contrast that rests on a separated term, as where a group has no events, has "
                "no interval and may not be estimable."
            )
    if not causes and np.isnan(found[..., 0]).any():
        causes.append(f"A contrast is not estimable: {UNDETERMINED}.")
    return found, causes


def _notes(
    model: Fitted, variable: str, grid: Grid, within: Strata, measure: EffectMeasure
) -> Iterator[str]:
    subject = covariate(model, variable)
    if isinstance(subject.column, Numbers) and isinstance(grid.column, Numbers):
        (low, high), asked = subject.column.extremes(), grid.column.values
        if (asked.min() < low or asked.max() > high) and variable in curved_columns(model):
            yield f"Some of those values lie outside the fitted range of {variable}."
    if not measure.is_marginal:
        for name in within.names:
            if name not in subject.partners:
                yield (
                    f"The model has no interaction of {variable} with {name}, so it assumes one "
                    "effect throughout. Add the interaction, or use subgroups()."
                )
    if model.about.intervals == "profile":
        yield (
            "These intervals and tests are Wald's, and may be far off in sparse data. Those of "
            "table() come from the profile."
        )
    if not model.parameters.covariance.exists:
        yield f"This fit by {model.about.name} has no standard errors, and so no intervals."
