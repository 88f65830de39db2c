"""Exact Newton steps for many reweighted fits of a small design, separated ones among them.

In a small study hundreds of refits can be far from the full fit, or need Firth's penalty. One at a
time each would cost milliseconds of overhead; here every step is a few matrix products for all.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.engine.algebra import inverse_roots
from glmreport.engine.matrix import Matrix
from glmreport.engine.newton import Point, climb
from glmreport.engine.rows import Rows, Sums
from glmreport.kinds.glm.families import Family
from glmreport.kinds.glm.solving.penalised import climb_penalised

MOST_CELLS = 2**21
MOST_COLUMNS = 40  # past this, inverting costs more than the overhead that a stack saves
WEAKEST = 1e-4  # of a refit's information in any direction, relative to that of all the rows
LONGEST_MOVE = 5.0  # of a linear predictor in one step
SETTLED = 1e-10
MOST_STEPS = 30
PAIRED_STACK = 96  # gives blocks whose products stay in cache


def fits_in_stack(rows: Rows) -> bool:
    return rows.ncols <= MOST_COLUMNS and rows.nrows * rows.ncols**2 <= 2 * MOST_CELLS


class _Stack(Rows):
    """Rows whose `weights` have a row for each refit."""

    def total(self, work: Callable[[Rows], Sums], stack: int = 1) -> Sums:
        return work(self)

    def weighted_sum(self, per_row: Floats) -> Any:
        return self.weigh(per_row).sum(axis=-1)


@cache
def _triangle(size: int) -> tuple[Ints, Ints, Ints]:
    """The pairs of columns, and which pair stands at each place of a square matrix."""
    first, second = np.triu_indices(size)
    place = np.empty((size, size), np.intp)
    place[first, second] = place[second, first] = np.arange(len(first))
    return first, second, place


@dataclass(frozen=True, eq=False)
class PairwiseProducts(Matrix):
    """Dense columns with the products of every two, so that a stack's X'WX is one product."""

    @cached_property
    def _products(self) -> Floats:
        columns, place = np.ascontiguousarray(self.dense.T), _triangle(self.ncols)[2]
        products = np.empty((self.ncols * (self.ncols + 1) // 2, self.nrows))
        for index, at in enumerate(place.diagonal()):
            np.multiply(columns[index], columns[index:], out=products[at : at + self.ncols - index])
        return products

    def gram(self, weights: Floats) -> Floats:
        return np.asarray((weights @ self._products.T)[:, _triangle(self.ncols)[2]])

    def squared_lengths(self, root: Floats) -> Floats:
        return self.quadratic_forms(root @ root.mT)

    def quadratic_forms(self, matrices: Floats) -> Floats:
        first, second, _ = _triangle(self.ncols)
        return np.asarray((matrices[:, first, second] * (1 + (first != second))) @ self._products)


class PairedRows(Rows):
    """Any number of rows for a stack of coefficients. Columns are paired a block at a time."""

    def total(self, work: Callable[[Rows], Sums], stack: int = 1) -> Sums:
        def paired(block: Rows) -> Sums:
            return work(
                Rows(PairwiseProducts(block.x.to_array()), block.y, block.weights, block.offset)
            )

        return super().total(paired, PAIRED_STACK)


@dataclass(frozen=True, eq=False)
class Whitened(PairwiseProducts):
    """Dense columns that are orthonormal under some weights. Every product takes a stack."""

    rows: Rows = field(kw_only=True)

    @classmethod
    def of(cls, rows: Rows, root: Floats) -> Self:
        return cls(rows.x.times(root.T).T, rows=rows)

    def _under(self, weights: Floats | None) -> Rows:
        return _Stack(self, self.rows.y, weights, self.rows.offset)

    def maximise(self, family: Family, weights: Floats) -> tuple[Floats, Mask, Mask]:
        """Linear predictors, which refits converged, and which are shown to be separated.

        The link must allow any linear predictor. A refit that is neither is left undecided.
        """
        rows, escapes = self._under(None), family.escapes(self.rows.y)
        separated = np.zeros(len(weights), bool)

        def point_at(thetas: Floats, which: Ints, _: None) -> Point:
            eta, own = rows.eta(thetas), weights[which]
            score, information = family.derivatives(eta, rows.y, not family.is_canonical)
            roots = inverse_roots(self.gram(own * information))
            steps = (self.sums(own * score)[:, None] @ roots @ roots.mT)[:, 0]
            moves = self.times(steps) * (own > 0)
            longest = np.abs(moves).max(axis=1)
            # A step that moves no row against its outcome is itself a separating direction.
            against = np.where(escapes == 0, np.abs(moves), -escapes * moves).max(axis=1)
            separated[which] = (longest > 1e-2) & (against <= 1e-9 * longest)
            if rows.offset is None:  # and so are coefficients that class every row rightly
                separated[which] |= ((escapes * eta > 1e-6) | (own == 0)).all(axis=1)
            steps *= np.minimum(1, LONGEST_MOVE / longest)[:, None]
            unjudged = np.zeros(len(which))  # short steps cost less than deviances would
            return Point(unjudged, unjudged, steps, separated[which] | ~(longest >= SETTLED))

        guess = family.link.eta(family.first_guess(self.rows)) - rows.eta(np.zeros(self.ncols))
        start = np.tile(self.sums(self.rows.weigh(guess)), (len(weights), 1))
        thetas, converged, _ = climb(point_at, start, MOST_STEPS)
        return rows.eta(thetas), converged & ~separated, separated

    def maximise_firth(self, family: Family, weights: Floats) -> tuple[Floats, Mask]:
        """Linear predictors under Firth's penalty, and which refits converged."""
        start = np.zeros((len(weights), self.ncols))
        thetas, least, _ = climb_penalised(
            lambda which: self._under(weights[which]), family, start, tolerance=SETTLED**2
        )
        return self._under(None).eta(thetas), ~np.isnan(least)


def checked_inverses(grams: Floats, weakest: float = WEAKEST) -> tuple[Floats, Mask]:
    """Inverses of whitened matrices, and which of those are far from singular."""
    roots = inverse_roots(grams)
    return roots @ roots.mT, np.asarray(((roots**2).sum(axis=2) < 1 / weakest).all(axis=1))
