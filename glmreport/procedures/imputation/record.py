"""The completed samples, and how they came about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from glmreport.data import Frame
from glmreport.data.columns import Column, Factor, Floats, Ints
from glmreport.errors import GlmReportError
from glmreport.formula import Formula, level_positions
from glmreport.model import Fitted, Recipe, Sample
from glmreport.model.outcome import Response, read_like
from glmreport.model.predictor.encoding import with_gaps
from glmreport.model.predictor.filling import Regressors
from glmreport.model.preparation import in_rows
from glmreport.model.sample import Parent
from glmreport.procedures.imputation.variables import DataVariable, right_columns

DIFFERENT_ROWS = (
    "The completed frames must have the same rows, in the same order, and differ only where "
    "values were imputed."
)


class Trace(NamedTuple):
    """What was watched along the chain."""

    series: tuple[str, ...]
    values: Floats  # by iteration and series
    burn_in: int  # iterations before the first imputation
    spacing: int  # and between two


def autocorrelations(values: Floats) -> Floats:
    """Of each column with its next value, and 0 for one that is constant."""
    centred = values - values[0]  # exactly 0 in such a column
    centred -= centred.mean(axis=0)
    squares = (centred**2).sum(axis=0)
    return np.asarray((centred[1:] * centred[:-1]).sum(axis=0) / np.where(squares > 0, squares, 1))


@dataclass(frozen=True, eq=False)
class Imputations:
    predictors: Sequence[DataVariable]
    samples: Sequence[Sample]  # one alone if nothing is missing
    reference: Sample  # a completed one, from which knots are learnt
    seed: int | None = None  # None if they were not made here
    imputed: tuple[Regressors, ...] = ()  # here, auxiliaries among them
    auxiliary: tuple[str, ...] = ()
    trace: Trace | None = None
    is_compatible: bool = False

    def read_by(self, formula: Formula) -> list[DataVariable]:
        """A model that has lost a term must not need its column."""
        names = right_columns(formula)
        return [each for each in self.predictors if each.name in names]

    def stacked(self) -> Sample:
        """One after another. Copies of a row keep its `positions`."""
        first = self.samples[0]
        stack = first.take(np.tile(np.arange(first.nrows), len(self.samples)))
        return replace(stack, columns={name: self._joined(name) for name in first.columns})

    def interleaved(self) -> Sample:
        """The imputations take turns, row by row, so that no one draw of parameters prevails."""
        first, rows = self.samples[0], np.arange(self.samples[0].nrows)
        chosen = rows % len(self.samples) * first.nrows + rows
        return replace(
            first, columns={name: self._joined(name).take(chosen) for name in first.columns}
        )

    def _joined(self, name: str) -> Column:
        values = np.concatenate([_raw(each.columns[name]) for each in self.samples])
        return _with_raw(self.samples[0].columns[name], values)


def fit_like(reference: Fitted, sample: Sample) -> Fitted:
    """With the reference's knots, levels and outcome. `sample` has other values in its gaps."""
    if sample.parent:
        response = sample.parent.response
    else:
        used, sides = reference.used, reference.design.outcome(sample.columns)
        weights = in_rows(sample, "weights", used)
        found = read_like(reference.outcome, reference.recipe, sides, weights, used)
        trials = None if found.trials is None else with_gaps(found.trials, used, sample.nrows)
        y = with_gaps(found.y, used, sample.nrows)
        response = Response(found.outcome, y, trials, found.weights_are_trials)
    design = reference.design.with_intercept(shown=True)
    parent = Parent(design, response, False, reference.predictor.designs)
    return reference.estimator.fit(replace(sample, parent=parent))


def fitted_rows(model: Fitted) -> Ints:
    return np.arange(model.sample.nrows) if model.used is None else model.used


def only(sample: Sample, rows: Ints) -> Sample:
    """The other rows are not fitted, but still place knots."""
    return replace(sample, eligible=np.isin(np.arange(sample.nrows), rows))


def _with_raw(column: Column, values: NDArray[Any]) -> Column:
    if isinstance(column, Factor):
        return replace(column, codes=values)
    return replace(column.take(slice(0)), values=values)


def _raw(column: Column) -> NDArray[Any]:
    return column.codes if isinstance(column, Factor) else column.values


def as_incomplete(samples: Sequence[Sample], recipe: Recipe) -> Sample:
    """Frames completed elsewhere as one sample, with gaps where their predictors differ."""
    first, predictors = samples[0], right_columns(recipe.formula)
    if len(samples) < 2:
        raise GlmReportError(
            "Pooling needs at least two completed frames. Give one without a list."
        )
    if not all(
        np.array_equal(each.positions_of(None), first.positions_of(None)) for each in samples
    ):
        raise GlmReportError(f"{DIFFERENT_ROWS} Nor may subset= depend on an imputed value.")
    alike = [
        replace(each, columns={n: _like(n, first.columns[n], c) for n, c in each.columns.items()})
        for each in samples
    ]
    columns, is_same = dict(first.columns), np.ones((len(first.columns), first.nrows), bool)
    for same, (name, column) in zip(is_same, first.columns.items(), strict=True):
        for each in alike:
            same &= (_raw(each.columns[name]) == _raw(column)) | column.missing()
        if name in predictors:
            gap = -1 if isinstance(column, Factor) else np.nan
            columns[name] = _with_raw(column, np.where(same, _raw(column), gap))
    # Rows in another order agree only by chance, while imputed ones were mostly observed.
    if first.nrows > 2 and not (is_same.any(axis=1).all() and is_same.mean() > 0.5):
        raise GlmReportError(f"{DIFFERENT_ROWS} But most of their values differ.")
    return replace(first, columns=columns, completions=tuple(alike))


def _like(name: str, first: Column, column: Column) -> Column:
    """With the first frame's codes."""
    if type(first) is not type(column) and Factor in (type(first), type(column)):
        raise GlmReportError(f"{name} holds numbers in one frame and text in another. Use one.")
    if isinstance(first, Factor) and isinstance(column, Factor):
        column = replace(first, codes=level_positions(column.levels, first.levels)[column.codes])
    if not np.array_equal(first.missing(), column.missing()):
        raise GlmReportError(
            f"{name} is missing in different rows of the completed frames, or has a level in one "
            "that the first lacks. Give frames that are complete, without the incomplete original."
        )
    return column


def are_frames(data: object) -> TypeGuard[Sequence[object]]:
    """Whether the data are a list of frames or of files, rather than of records."""
    return (
        isinstance(data, list | tuple)
        and len(data) > 0
        and all(
            isinstance(each, Frame | str | PathLike) or hasattr(each, "columns") for each in data
        )
    )
