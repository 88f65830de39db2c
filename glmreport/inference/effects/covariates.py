"""The data columns behind a model's terms, each read as a quantity or as groups."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from glmreport.accuracy import counts
from glmreport.data.columns import Column, Columns, Factor, Floats, Ints, Level, Numbers
from glmreport.errors import GlmReportError, close_names, quoted
from glmreport.formula import Call, Name, Variable, as_factor, evaluate, level_positions
from glmreport.inference.estimates.terms import terms_using
from glmreport.model import Fitted

# The functions that make a level of each value that they are given.
AS_LEVELS = ("factor", "as.factor", "as.character", "C", "relevel", "interaction", "addNA")


@dataclass(frozen=True, eq=False)
class Groups:
    """The reference comes first."""

    text: str  # the variable that makes them, such as `factor(race)`, or else the column
    levels: tuple[Level, ...]
    codes: Ints  # of the fitted rows
    examples: Column  # a value of the data column for each level

    def totals(self, weights: Iterable[Floats]) -> Floats:
        """Of each of several weights, by level."""
        # A formula can give a missing value a meaning, as is.na() does, so code -1 may occur.
        places, size = self.codes + 1, len(self.levels) + 1
        return np.array([np.bincount(places, each, size)[1:] for each in weights], dtype=float).T


@dataclass(frozen=True, eq=False)
class Covariate:
    name: str
    column: Column  # in the fitted rows
    readers: tuple[Variable, ...]  # the formula's variables that use it
    groups: Groups | None
    partners: tuple[str, ...]  # the other columns that its terms read

    @property
    def has_steps(self) -> bool:
        return any(variable.levels is not None for variable in self.readers)

    @property
    def numbers(self) -> Numbers:
        """The column of a quantity, which is any that has no `groups`."""
        assert isinstance(self.column, Numbers)
        return self.column

    @property
    def arms(self) -> Groups | None:
        """Its groups, or else the values of a quantity that has just two."""
        return self.groups or two_values(self.name, self.numbers)


def predictor_names(model: Fitted) -> list[str]:
    """In the formula's order. A column that is only in an offset is no predictor."""
    return list(model.predictor.terms_by_column)


def covariate(model: Fitted, name: str, examples: Columns | None = None) -> Covariate:
    """`examples` stand in for rows that stay in partitions."""
    columns = examples or model.completed.columns
    designs = model.predictor.designs.values()
    if not any(name in design.uses for design in designs):
        known = model.predictor.columns
        close = close_names(str(name), known)
        fix = f"Did you mean {quoted(close)}?" if close else f"It uses {quoted(known) or 'none'}."
        raise GlmReportError(f"The model has no predictor column {name!r}. {fix}")
    column = in_fitted_rows(model, columns[name])
    readers = tuple(each for each in model.predictor.variables.values() if name in each.columns)
    read = dict.fromkeys(each for term in terms_using(model, name) for each in term.columns)
    partners = tuple(each for each in read if each != name)
    return Covariate(
        name, column, readers, _groups(model, columns, name, column, readers), partners
    )


def quantiles(
    model: Fitted, subject: Covariate, shares: Sequence[float], observed: bool = False
) -> Floats:
    """R's, of the population that the rows stand for; or values that are `observed` in it."""
    values, weights = subject.numbers.values, model.recipe.population_weights(model.rows)
    if not (known := ~np.isnan(values)).all():
        values, weights = values[known], weights[known]
    if observed or model.recipe.is_sampled:
        return np.quantile(values, shares, weights=weights, method="inverted_cdf")
    if (weights == 1).all():
        return np.quantile(values, shares)
    order = np.argsort(values)
    return counts.quantiles(values[order], weights[order], np.array(shares))


def _groups(
    model: Fitted, columns: Columns, name: str, column: Column, readers: tuple[Variable, ...]
) -> Groups | None:
    # The True of `I(!smokes)` must not pass for the column's own.
    is_alone = len(readers) == 1 and not (is_logical(column) and readers[0].levels == (False, True))
    if is_alone and (variable := readers[0]).levels and variable.columns == (name,):
        made = column
        if not variable.is_column:
            whole = evaluate(model.recipe.formula, variable.text, columns)
            made = in_fitted_rows(model, whole)
        first = variable.reference_position
        levels = (variable.levels[first], *variable.levels[:first], *variable.levels[first + 1 :])
        factor = as_factor(made)
        codes = level_positions(factor.levels, levels)[factor.codes]
        if codes.min() >= 0:
            return _with_examples(variable.text, levels, codes, column)
    if isinstance(column, Factor):
        return _with_examples(name, column.levels, column.codes, column)
    if _is_read_as_levels(model, name):
        factor = as_factor(column)
        return _with_examples(name, factor.levels, factor.codes, column)
    return two_values(name, column) if column.values.min() == 0 == column.values.max() - 1 else None


def is_logical(column: Column) -> bool:
    return isinstance(column, Factor) and all(isinstance(each, bool) for each in column.levels)


def _is_read_as_levels(model: Fitted, name: str) -> bool:
    """If so, as in `interaction(race, smoke)`, the model knows only the values that it has met."""
    return any(
        isinstance(node, Call)
        and node.function in AS_LEVELS
        and Name(name).text in (each.text for each in node.arguments)
        for term in terms_using(model, name)
        for text in term.variables
        for node in term.design.formula.nodes[text].walk()
    )


def two_values(name: str, column: Numbers) -> Groups | None:
    """The groups of a column of numbers that has just two."""
    values = column.values
    if len(np.unique(values[:20])) > 2:
        return None
    ends = np.array([values.min(), values.max()])
    is_high = values == ends[1]
    if not (ends[0] < ends[1] and (is_high | (values == ends[0])).all()):
        return None
    examples = Numbers(ends, column.is_date)
    return Groups(name, as_factor(examples).levels, is_high.astype(np.intp), examples)


def _with_examples(text: str, levels: tuple[Level, ...], codes: Ints, column: Column) -> Groups:
    """Levels that no fitted row has are left out."""
    row = np.full(len(levels) + 1, -1)
    row[codes] = np.arange(len(codes))
    used = np.flatnonzero(row[:-1] >= 0)
    if len(used) < len(levels):
        codes = np.where(codes < 0, -1, np.searchsorted(used, codes))
    return Groups(text, tuple(levels[index] for index in used), codes, column.take(row[used]))


def in_fitted_rows(model: Fitted, column: Column) -> Column:
    return column if model.used is None else column.take(model.used)
