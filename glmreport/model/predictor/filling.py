"""The rule that fills a row's missing predictors from its others, and never from its outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from glmreport.data.columns import Column, Columns, Factor, Floats, Ints, Level, Mask, Numbers
from glmreport.formula import as_factor, level_positions

_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Regressors:
    """A data column as regressors: a standardised quantity, or dummies for all levels but one."""

    name: str
    levels: tuple[Level, ...] = ()  # none for a quantity
    centre: float = 0.0
    scale: float = 1.0
    low: float = 0.0  # a quantity's range, within which it is filled
    high: float = 0.0

    @property
    def width(self) -> int:
        return len(self.levels) - 1 if self.levels else 1

    def values(self, column: Column) -> Floats:
        """The quantity, or the level's position. NaN where missing, or not of this coding."""
        if not self.levels:
            if isinstance(column, Factor):
                return np.full(len(column), np.nan)
            return np.where(np.isinf(column.values), np.nan, column.values)
        factor = as_factor(column)
        positions = level_positions(factor.levels, self.levels)
        return np.where(positions < 0, np.nan, positions)[factor.codes]

    def regressors(self, values: Floats) -> Floats:
        """Regressors by rows."""
        if not self.levels:
            return np.asarray((values - self.centre) / self.scale)[None]
        dummies = values == np.arange(1, len(self.levels))[:, None]
        return np.where(np.isnan(values), np.nan, dummies)

    def quantity(self, regressor: Floats) -> Floats:
        return self.centre + self.scale * regressor

    def nearest(self, regressors: Floats) -> Floats:
        """The values that such expected regressors suggest."""
        if not self.levels:
            return self.quantity(regressors[0]).clip(self.low, self.high)
        return np.asarray(np.vstack([1 - regressors.sum(axis=0), regressors]).argmax(axis=0), float)

    def written(self, column: Column, rows: Ints, values: Floats) -> Column:
        """A copy of the column, with those values in those rows."""
        if isinstance(column, Numbers):
            if any(isinstance(level, str) for level in self.levels):
                return self.written(as_factor(column), rows, values)
            numbers = column.values.copy()
            numbers[rows] = np.take(self.levels, values.astype(np.intp)) if self.levels else values
            return replace(column.take(slice(0)), values=numbers)
        if not self.levels:
            return column  # text in place of a quantity, which the design refuses or converts
        positions = level_positions(self.levels, column.levels)[:-1]
        lacking = [level for level, at in zip(self.levels, positions, strict=True) if at < 0]
        positions[positions < 0] = len(column.levels) + np.arange(len(lacking))
        codes = column.codes.copy()
        codes[rows] = positions[values.astype(np.intp)]
        return replace(column, codes=codes, levels=(*column.levels, *lacking))


@dataclass(frozen=True, eq=False)
class Filling:
    """Each missing value becomes its best linear prediction, or the likeliest level."""

    codings: tuple[Regressors, ...]
    means: Floats  # of the regressors
    precision: Floats  # the inverse of their covariance

    @cached_property
    def spans(self) -> list[slice]:
        return spans_of(self.codings)

    def fill(self, columns: Columns) -> Columns:
        """A column that is absent stays so."""
        gaps = {c.name: columns[c.name].missing() for c in self.codings if c.name in columns}
        if not any(gap.any() for gap in gaps.values()):
            return columns
        rows = np.flatnonzero(np.logical_or.reduce(list(gaps.values())))
        x = np.full((len(self.means), len(rows)), np.nan)
        for coding, span in zip(self.codings, self.spans, strict=True):
            if coding.name in gaps:
                x[span] = coding.regressors(coding.values(columns[coding.name].take(rows)))
        x, filled = self.expected(x.T)[0].T, dict(columns)
        for coding, span in zip(self.codings, self.spans, strict=True):
            if coding.name in gaps and (own := gaps[coding.name][rows]).any():
                values = coding.nearest(x[span, own])
                filled[coding.name] = coding.written(columns[coding.name], rows[own], values)
        return filled

    def expected(self, x: Floats) -> tuple[Floats, Floats]:
        """Rows with each NaN at its conditional mean, and their summed conditional covariance."""
        gaps = np.isnan(x)
        centred, spread = np.where(gaps, 0.0, x - self.means), np.zeros_like(self.precision)
        pull = centred @ self.precision
        for rows, at in _by_number_missing(gaps):
            pairs = at[:, :, None], at[:, None, :]
            covariances = np.linalg.inv(self.precision[pairs])
            centred[rows, at] = -np.vecdot(covariances, pull[rows, at][:, None])
            np.add.at(spread, pairs, covariances)
        return centred + self.means, spread


def spans_of(codings: Sequence[Regressors]) -> list[slice]:
    return [slice(*pair) for pair in pairwise(accumulate((c.width for c in codings), initial=0))]


def _by_number_missing(gaps: Mask) -> Iterator[tuple[Ints, Ints]]:
    """Rows that lack equally many regressors, as a column, and which those are."""
    counts = gaps.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, -(-len(alike) // max(_BLOCK_CELLS // count**2, 1))):
            yield rows[:, None], np.nonzero(gaps[rows])[1].reshape(-1, count)
