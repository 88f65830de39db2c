"""From a design to its estimate, whatever the data: aliased, separated or on a boundary."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine import firth, solver
from glmreport.engine.basis import (
    Basis,
    departures,
    find_basis,
)
from glmreport.engine.families import Family, NegativeBinomial
from glmreport.engine.hard_cases import hard_case, limiting_fit, persist
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import Rows, Sums
from glmreport.engine.separation import Separation
from glmreport.engine.shape import best_shape
from glmreport.engine.solver import IllConditioned, NotConverged
from glmreport.engine.threads import serial_blas


@dataclass(frozen=True, eq=False)
class Estimate:
    """`rows`, `theta` and `root` are in working columns; `basis` leads back to the design's.

    Under separation `theta` and `root` belong to the limiting fit, that of `regular_rows`.
    """

    rows: Rows
    basis: Basis
    family: Family  # with the negative binomial's shape
    theta: Floats
    root: Floats  # root @ root.T is the covariance at a dispersion of 1
    deviance: float
    separation: Separation | None = None
    shape_se: float = math.nan
    penalised_deviance: float | None = None  # Firth's
    shift: float = 0.0  # added to the linear predictor of Firth's risks

    @property
    def rank(self) -> int:
        return len(self.theta)

    @cached_property
    def regular_rows(self) -> Rows:
        """The rows that are not fitted perfectly: the ones that carry information."""
        return self.rows.take(self.separation.signs == 0) if self.separation else self.rows

    @cached_property
    def coef(self) -> Floats:
        """The design's coefficients: infinite where separated, NaN where undetermined."""
        coef = np.where(self.basis.aliased, np.nan, self.basis.to_design(self.theta))
        if separation := self.separation:
            limits = separation.cone.limits(separation.null.T)
            if not np.isinf(limits[1:]).any():
                # Several terms can each separate alone, so that none has to. Show one way.
                example = separation.example
                shown = np.isnan(limits) & (example != 0)
                limits[shown] = np.copysign(np.inf, example[shown])
            coef += limits
        return coef

    def eta(self) -> Floats:
        """The fitted rows' linear predictor."""
        eta = self.rows.per_row(lambda block: block.eta(self.theta) + self.shift)
        if self.separation:
            signs = self.separation.signs
            return np.where(signs == 0, eta, np.copysign(np.inf, signs))
        return eta

    def total(self, work: Callable[[Rows, Floats], Sums]) -> Sums:
        """`Rows.total`, for work that also takes the block's fitted linear predictor."""
        if self.separation:
            return work(self.rows, self.eta())
        return self.rows.total(lambda block: work(block, block.eta(self.theta) + self.shift))

    def linear(self, x: Matrix) -> Floats:
        """`x @ coef` for rows of design columns: NaN where the data do not determine it."""
        value = x.times(self.basis.to_design(self.theta))
        if not (self.separation or self.basis.aliased.any()):
            return value
        return value + Rows(x, value).per_row(lambda block: self._limits(block.x), stack=16)

    def _limits(self, x: Matrix) -> Floats:
        limits = np.where(self.basis.off_span(x), np.nan, 0.0)
        if separation := self.separation:
            limits += separation.cone.limits(departures(x, separation.null, separation.sizes).T)
        return limits


@serial_blas
@np.errstate(all="ignore")
def estimate(rows: Rows, family: Family, overwrite: bool = False) -> Estimate:
    """Maximum likelihood. `overwrite` lets working columns take the place of the design's."""
    basis, separation = Basis.unchanged(rows.ncols), None
    try:
        try:
            solution = solver.solve(rows, family, check_columns=True)
        except IllConditioned:
            basis = find_basis(rows)
            rows = basis.apply(rows, overwrite)
            solution = solver.solve(rows, family)
    except NotConverged as stopped:
        assert stopped.theta is not None
        solution, separation = hard_case(rows, basis, family, stopped.theta)
    return Estimate(
        rows, basis, family, solution.theta, solution.root, solution.deviance, separation
    )


@serial_blas
@np.errstate(all="ignore")
def estimate_with_shape(rows: Rows, family: NegativeBinomial, overwrite: bool = False) -> Estimate:
    """Shape and coefficients in turn. They are orthogonal, so a few rounds settle both."""
    fit, shape = estimate(rows, replace(family, shape=math.inf), overwrite), math.inf
    if fit.separation and fit.separation.is_complete:
        return fit
    for _ in range(solver.MOST_STEPS):
        last = shape
        shape, se = best_shape(fit.regular_rows, family, fit.theta, last)
        if math.isclose(shape, last, rel_tol=1e-8, abs_tol=0 if math.isnan(se) else 1e-7 * se):
            return replace(fit, shape_se=se)
        family = replace(family, shape=shape)
        if fit.separation:
            solution, _ = limiting_fit(fit.regular_rows, fit.basis, family, solver.MOST_STEPS)
        else:
            solution = persist(fit.rows, family, fit.theta)
        fit = replace(fit, family=family, **vars(solution))
    raise NotConverged


@serial_blas
@np.errstate(all="ignore")
def estimate_firth(rows: Rows, family: Family, overwrite: bool = False) -> Estimate:
    basis = find_basis(rows)
    rows = basis.apply(rows, overwrite)
    start = np.zeros(rows.ncols)
    if rows.thinned() is not None:  # among many rows the penalty moves the estimate little
        with suppress(NotConverged):
            start = solver.solve(rows, family).theta
    best = firth.maximise_penalised(rows, family, start)
    shift = firth.intercept_shift(rows, family, best.theta)
    return Estimate(rows, basis, family, shift=shift, **vars(best))
