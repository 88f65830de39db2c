"""Fits that Newton's method does not finish in its usual number of steps."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from glmreport.data.columns import Floats, Mask
from glmreport.engine.algebra import gram, inverse_root
from glmreport.engine.basis import (
    Basis,
    find_basis,
    without_rounding,
)
from glmreport.engine.newton import MOST_STEPS, USUAL_STEPS, NotConverged, Solution
from glmreport.engine.rows import Rows, Summable
from glmreport.engine.separation import Cone, Separation, in_pure_levels
from glmreport.errors import GlmReportError
from glmreport.kinds.glm.families import Binomial, Family
from glmreport.kinds.glm.solving import solver


class OnBoundary(GlmReportError):
    """The likelihood is greatest where some row's mean is at the end of its range."""


def hard_case(
    rows: Rows, basis: Basis, family: Family, theta: Floats
) -> tuple[Solution, Separation | None]:
    """A fit that is slow to converge has given cause to look for separation."""
    signs = family.escapes(rows.y)
    if not signs.any():
        return persist(rows, family, theta), None
    sizes = np.sqrt(gram(rows).diagonal() / rows.weight())
    suspect, solution, null, theta = _suspects(rows, basis, family, theta)
    cone = _cone(rows, signs, suspect, null, sizes)
    drift = theta if solution is None else theta - solution.theta
    found, interior = cone.separated_rows(_coordinates(cone, drift, sizes))
    if not found.any():
        return persist(rows, family, theta), None

    separated = suspect.copy()
    separated[suspect] = found
    if solution is None or not found.all():
        solution, null = limiting_fit(rows.take(~separated), basis, family, MOST_STEPS)
        direction, cone = interior @ cone.null, _cone(rows, signs, separated, null, sizes)
        interior = _coordinates(cone, direction, sizes)
    design_sizes = sizes if basis.kept.all() else basis.sizes
    directions = without_rounding(basis.to_design(cone.null.T).T, design_sizes)
    return solution, Separation(signs * separated, cone, interior, directions, design_sizes)


def _suspects(
    rows: Rows, basis: Basis, family: Family, theta: Floats
) -> tuple[Mask, Solution | None, Floats, Floats]:
    """The rows that may be separated, the `limiting_fit` of the rest, and the latest `theta`.

    Rows that are still far from a perfect fit usually have a finite maximum of their own. Then no
    separating direction moves them, which leaves the programme few rows and few unknowns.
    """
    signs = family.escapes(rows.y)
    for is_last_try in (False, True):
        suspect = (signs != 0) & (np.abs(rows.y - family.link.mean(rows.eta(theta))) < 1e-4)
        suspect |= in_pure_levels(rows.x, signs)
        with suppress(GlmReportError):
            solution, null = limiting_fit(rows.take(~suspect), basis, family, USUAL_STEPS)
            return suspect, solution, null, theta
        if not is_last_try:
            try:
                theta = solver.newton(rows, family, theta, USUAL_STEPS).theta
            except NotConverged as stopped:
                theta = theta if stopped.theta is None else stopped.theta
    return np.ones(rows.nrows, bool), None, np.eye(rows.ncols), theta


def _coordinates(cone: Cone, theta: Floats, sizes: Floats) -> Floats:
    """The direction of the cone's span that is nearest to these working coefficients."""
    return np.asarray(np.linalg.lstsq((cone.null * sizes).T, theta * sizes)[0])


def _cone(rows: Rows, signs: Floats, chosen: Mask, null: Floats, sizes: Floats) -> Cone:
    x = rows.x if chosen.all() else rows.x.take(chosen)
    return Cone(x, signs[chosen], null / (np.abs(null) * sizes).max(axis=1, keepdims=True))


def limiting_fit(
    rows: Rows, made_by: Basis, family: Family, max_steps: int, near: Floats | None = None
) -> tuple[Solution, Floats]:
    """The fit of rows that need not determine every column, and the directions left open.

    `near` is the linear predictor of a similar fit, to start from.
    """
    if not rows.nrows:
        return Solution(np.zeros(rows.ncols), np.zeros((rows.ncols, 0)), 0.0), np.eye(rows.ncols)
    basis = find_basis(rows, made_by.rounding(), any_order=True)
    rows = basis.apply(rows)
    try:
        if near is None:
            fit = solver.solve(rows, family)
        else:
            fit = solver.newton(rows, family, _closest(rows, family, near), USUAL_STEPS)
    except NotConverged as stopped:
        if max_steps == USUAL_STEPS or stopped.theta is None:
            raise
        fit = persist(rows, family, stopped.theta)
    return _in_design(basis, fit), basis.null


def _closest(rows: Rows, family: Family, eta: Floats) -> Floats:
    """The coefficients that come closest to a linear predictor, in the rows where it matters."""
    weights = rows.weigh(family.derivatives(eta, rows.y)[1])
    if (root := inverse_root(rows.x.gram(weights))) is None:
        raise NotConverged
    gaps = eta if rows.offset is None else eta - rows.offset
    return np.asarray(root @ (rows.x.sums(weights * gaps) @ root))


def persist(rows: Summable, family: Family, theta: Floats) -> Solution:
    """Finish a fit that is known not to be separated."""
    if not family.has_boundary:
        # A wild value or weight can throw the first steps too far to come back.
        theta = solver.best_start(rows, family, [theta])
        try:
            return solver.newton(rows, family, theta, MOST_STEPS)
        except NotConverged as stopped:
            return _in_reweighted_columns(rows, family, stopped)
    try:
        return solver.newton(rows, family, solver.from_inside(rows, family), USUAL_STEPS)
    except NotConverged:
        raise OnBoundary(
            f"Under the {family.link.name} link the maximum of the likelihood lies on the "
            f"boundary: some fitted mean is at the very end of its range, where standard errors "
            f"and tests do not hold. {_off_the_boundary(rows, family)}"
        ) from None


def _off_the_boundary(rows: Summable, family: Family) -> str:
    if not isinstance(family, Binomial):
        return 'Use link="log", whose .marginal_effects() are differences in the mean.'
    logit = 'Use link="logit", whose .marginal_effects() are risk differences'
    if family.link.name == "log" and rows.example.trials is None:
        return f'{logit}, or family="poisson" with cov="HC0" for risk ratios.'
    return f"{logit}."


def _in_reweighted_columns(rows: Summable, family: Family, stopped: NotConverged) -> Solution:
    """Working weights that span many orders of magnitude can spoil columns that were sound."""
    theta = stopped.theta
    assert theta is not None

    def reweigh(block: Rows) -> Rows:
        return replace(block, weights=block.weigh(family.derivatives(block.eta(theta), block.y)[1]))

    try:
        basis = find_basis(rows.map(reweigh), any_order=True)
    except GlmReportError:  # the working weights have overflowed
        raise stopped from None
    if basis.kept.all() or basis.aliased.any():
        raise stopped
    start = np.linalg.solve(basis.to_design(np.eye(rows.ncols)), theta).astype(float)
    fit = solver.newton(basis.apply(rows), family, start, USUAL_STEPS)
    return _in_design(basis, fit)


def _in_design(basis: Basis, fit: Solution) -> Solution:
    return Solution(basis.to_design(fit.theta), basis.to_design(fit.root), fit.deviance)
