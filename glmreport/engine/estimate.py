"""From a design to its estimate, whatever the data: aliased, separated or on a boundary."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmreport.data.columns import Floats, Mask
from glmreport.engine import firth, solver
from glmreport.engine.basis import (
    Basis,
    departures,
    find_basis,
    is_well_conditioned,
    without_rounding,
)
from glmreport.engine.families import Binomial, Family, NegativeBinomial
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import Rows
from glmreport.engine.separation import Cone, Separation
from glmreport.engine.shape import best_shape
from glmreport.engine.solver import IllConditioned, NotConverged, Solution
from glmreport.engine.sweep import gram, inverse_root
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError


class OnBoundary(GlmReportError):
    """The likelihood is greatest where some row's mean is at the end of its range."""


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
        solution, separation = _hard_case(rows, basis, family, stopped.theta)
    return Estimate(
        rows, basis, family, solution.theta, solution.root, solution.deviance, separation
    )


@serial_blas
def estimate_with_shape(rows: Rows, family: NegativeBinomial, overwrite: bool = False) -> Estimate:
    """Shape and coefficients in turn. They are orthogonal, so a few rounds settle both."""
    fit, shape = estimate(rows, replace(family, shape=math.inf), overwrite), math.inf
    if fit.separation and fit.separation.is_complete:
        return fit
    for _ in range(solver.MOST_STEPS):
        last = shape
        shape, se = best_shape(fit.regular_rows, family, fit.theta, last)
        if math.isclose(shape, last, rel_tol=1e-8, abs_tol=0 if math.isnan(se) else 1e-8 * se):
            return replace(fit, shape_se=se)
        family = replace(family, shape=shape)
        if fit.separation:
            solution, _ = _limiting_fit(fit.regular_rows, family, solver.MOST_STEPS)
        else:
            solution = _persist(fit.rows, family, fit.theta)
        fit = replace(fit, family=family, **vars(solution))
    raise NotConverged


@serial_blas
def estimate_firth(rows: Rows, family: Family, overwrite: bool = False) -> Estimate:
    products = gram(rows)
    sound = is_well_conditioned(products, inverse_root(products))
    basis = Basis.unchanged(rows.ncols) if sound else find_basis(rows)
    rows = basis.apply(rows, overwrite)
    start = np.zeros(rows.ncols)
    if rows.thinned() is not None:  # among many rows the penalty moves the estimate little
        with suppress(NotConverged):
            start = solver.solve(rows, family).theta
    best = firth.maximise_penalised(rows, family, start)
    shift = firth.intercept_shift(rows, family, best.theta)
    return Estimate(rows, basis, family, shift=shift, **vars(best))


def _hard_case(
    rows: Rows, basis: Basis, family: Family, theta: Floats
) -> tuple[Solution, Separation | None]:
    """A fit that is slow to converge has given cause to look for separation."""
    signs = family.escapes(rows.y)
    if not signs.any():
        return _persist(rows, family, theta), None
    sizes = np.sqrt(gram(rows).diagonal() / rows.weight())

    # Rows that are still far from a perfect fit usually have a finite maximum of their own. Then
    # no separating direction moves them, which leaves the programme few rows and few unknowns.
    with np.errstate(all="ignore"):
        suspect = (signs != 0) & (np.abs(rows.y - family.link.mean(rows.eta(theta))) < 1e-4)
    try:
        solution, null = _limiting_fit(rows.take(~suspect), family, solver.USUAL_STEPS)
    except GlmReportError:
        solution, null, suspect = None, np.eye(rows.ncols), np.ones(rows.nrows, bool)
    found, example = _cone(rows, signs, suspect, null, sizes).separated_rows()
    if not found.any():
        return _persist(rows, family, theta), None

    separated = suspect.copy()
    separated[suspect] = found
    if solution is None or not found.all():
        solution, null = _limiting_fit(rows.take(~separated), family, solver.MOST_STEPS)
    cone = _cone(rows, signs, separated, null, sizes)
    design_sizes = sizes if basis.kept.all() else basis.sizes
    directions = basis.to_design(np.vstack([cone.null, example]).T).T
    directions = without_rounding(directions, design_sizes)
    return solution, Separation(
        signs * separated, cone, directions[:-1], design_sizes, directions[-1]
    )


def _cone(rows: Rows, signs: Floats, chosen: Mask, null: Floats, sizes: Floats) -> Cone:
    x = rows.x if chosen.all() else rows.x.take(chosen)
    return Cone(x, signs[chosen], null / (np.abs(null) * sizes).max(axis=1, keepdims=True))


def _limiting_fit(rows: Rows, family: Family, max_steps: int) -> tuple[Solution, Floats]:
    """The fit of rows that need not determine every column, and the directions left open."""
    if not rows.nrows:
        return Solution(np.zeros(rows.ncols), np.zeros((rows.ncols, 0)), 0.0), np.eye(rows.ncols)
    basis = find_basis(rows)
    rows = basis.apply(rows)
    try:
        fit = solver.solve(rows, family)
    except NotConverged as stopped:
        if max_steps == solver.USUAL_STEPS or stopped.theta is None:
            raise
        fit = _persist(rows, family, stopped.theta)
    return Solution(basis.to_design(fit.theta), basis.to_design(fit.root), fit.deviance), basis.null


def _persist(rows: Rows, family: Family, theta: Floats) -> Solution:
    """Finish a fit that is known not to be separated."""
    if not family.has_boundary:
        return solver.newton(rows, family, theta, solver.MOST_STEPS)
    try:
        return solver.newton(rows, family, solver.from_inside(rows, family), solver.USUAL_STEPS)
    except NotConverged:
        other = (
            'the logit link, or family="poisson" with cov="HC0" for risk ratios'
            if isinstance(family, Binomial)
            else "the log link"
        )
        raise OnBoundary(
            f"Under the {family.link.name} link the maximum of the likelihood lies on the "
            f"boundary: some fitted mean is at the very end of its range, where standard errors "
            f"and tests do not hold. Use {other}."
        ) from None
