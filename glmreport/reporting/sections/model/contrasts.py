"""A column's effect through all its terms, at values that the report names."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from glmreport.data.columns import Numbers
from glmreport.display.words import spaced
from glmreport.inference.effects.contrasts import compare_values, values_to_compare
from glmreport.inference.effects.covariates import Covariate, covariate, quantiles
from glmreport.inference.effects.measures import EffectMeasure
from glmreport.inference.effects.strata import Grid, strata
from glmreport.reporting.blocks import Effect
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.reporting.sections.model.steps import (
    Increment,
    column_step,
    indicator_levels,
    is_logarithm,
    logarithm_step,
)

MOST_CELLS = 6  # combinations of other variables, at each of which an effect is given
QUARTILES = 3


class Compared(NamedTuple):
    grid: Grid  # the reference first
    labels: list[str]  # of the other values against it
    step: Increment | None  # of a straight line, whose effect is the same wherever it is taken


def compared(analysis: Analysis, subject: Covariate) -> Compared:
    """Levels; or a step up from the median; or a curve's 10th and 90th percentiles against it."""
    model, names, name, step = analysis.model, analysis.names, subject.name, None
    first, *others = subject.readers
    if subject.groups or indicator_levels(analysis, first):
        grid = values_to_compare(model, subject)
        reference, *texts = (names.level(name, each) for each in grid.labels)
        return Compared(grid, [f"{text} vs {reference}" for text in texts], None)
    median, *ends = quantiles(model, subject, [0.5, 0.1, 0.9], subject.has_steps).tolist()
    if not others and (first.is_column or is_logarithm(analysis, first)):
        step = column_step(analysis, name) if first.is_column else logarithm_step(analysis, first)
        ends = [median * step.factor if step.factor else median + step.size]
    elif name in analysis.options.per:
        ends = [median + column_step(analysis, name).size]
    elif set(ends) == {median}:
        ends = quantiles(model, subject, [0, 1], observed=True).tolist()
    ends = [value for value in ends if value != median] or [median + 1]
    grid = Grid.of_numbers(subject, [median, *ends])
    middle, *rest = (_brief(subject, each) for each in grid.labels)
    labels = [f"{names.level(name, each)} vs {names.amount(name, middle)}" for each in rest]
    return Compared(grid, labels, step)


def _brief(subject: Covariate, value: object) -> object:
    """A percentile, without the digits below about a ten-thousandth of its column's range."""
    column = subject.column
    if subject.groups or not isinstance(column, Numbers) or column.is_date:
        return value
    spread = float(np.nanmax(column.values) - np.nanmin(column.values))
    number = float(str(value))
    decimals = max(4 - math.ceil(math.log10(spread or 1)), 0)
    # A skewed column's low percentiles keep three figures.
    decimals = max(decimals, 2 - math.floor(math.log10(abs(number) or 1)))
    return value if round(number, decimals) == number else round(number, decimals)


def modifiers(analysis: Analysis, subject: Covariate) -> list[str]:
    """The columns that it interacts with, as far as their levels or quartiles fit a table."""
    chosen, cells = [], 1
    for name in subject.partners:
        groups = covariate(analysis.model, name).groups
        if cells * (size := len(groups.levels) if groups else QUARTILES) <= MOST_CELLS:
            chosen.append(name)
            cells *= size
    return chosen


def contrasts(
    analysis: Analysis,
    column: str,
    values: Compared,
    measure: EffectMeasure,
    by: Sequence[str] = (),
) -> list[Effect]:
    """Each is labelled with what it compares, where, and in which equation or level."""
    model, names = analysis.model, analysis.names
    within = strata(model, by, None, False, [column])
    found = compare_values(model, column, values.grid, within, measure, analysis.options.level)
    table, effects = found.table(), []
    keys = table.index.to_frame().itertuples(index=False)
    lines = table[["estimate", "lower", "upper", "p"]].to_numpy().tolist()
    held = [covariate(model, name) for name in by]
    is_slope = values.step is not None and not measure.is_marginal
    for (*key, _), label, (estimate, lower, upper, p) in zip(keys, cycle(values.labels), lines):
        places = [
            f"{names.label(each.name)} = {names.amount(each.name, _brief(each, value))}"
            for each, value in zip(held, key, strict=False)
        ]
        where = f"at {' and '.join(places)}" if places else ""
        text = spaced("" if is_slope else label, where)
        parts = [names.level(model.outcome.name, part) for part in key[len(by) :]]
        if model.outcome.levels:
            parts = [analysis.at_level(part) for part in parts]
        text = ": ".join(filter(None, [*parts, text]))
        effects.append(Effect(text, estimate, lower, upper, p, measure.is_ratio))
    return effects
