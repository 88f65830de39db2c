"""Fits that Newton's method does not finish in its usual number of steps."""

from dataclasses import replace
from functools import singledispatch

import numpy as np

from glmreport.data.columns import Floats, Mask
from glmreport.engine import solver
from glmreport.engine.basis import (
    Basis,
    find_basis,
    without_rounding,
)
from glmreport.engine.families import Binomial, Family
from glmreport.engine.rows import Rows
from glmreport.engine.separation import Cone, Separation
from glmreport.engine.solver import NotConverged, Solution
from glmreport.engine.sweep import gram
from glmreport.errors import GlmReportError


class OnBoundary(GlmReportError):
    """The likelihood is greatest where some row's mean is at the end of its range."""


@singledispatch
def hard_case(
    rows: Rows, basis: Basis, family: Family, theta: Floats
) -> tuple[Solution, Separation | None]:
    """A fit that is slow to converge has given cause to look for separation."""
    signs = family.escapes(rows.y)
    if not signs.any():
        return persist(rows, family, theta), None
    sizes = np.sqrt(gram(rows).diagonal() / rows.weight())

    # Rows that are still far from a perfect fit usually have a finite maximum of their own. Then
    # no separating direction moves them, which leaves the programme few rows and few unknowns.
    suspect = (signs != 0) & (np.abs(rows.y - family.link.mean(rows.eta(theta))) < 1e-4)
    try:
        solution, null = limiting_fit(rows.take(~suspect), basis, family, solver.USUAL_STEPS)
    except GlmReportError:
        solution, null, suspect = None, np.eye(rows.ncols), np.ones(rows.nrows, bool)
    found, example = _cone(rows, signs, suspect, null, sizes).separated_rows()
    if not found.any():
        return persist(rows, family, theta), None

    separated = suspect.copy()
    separated[suspect] = found
    if solution is None or not found.all():
        solution, null = limiting_fit(rows.take(~separated), basis, family, solver.MOST_STEPS)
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


def limiting_fit(
    rows: Rows, made_by: Basis, family: Family, max_steps: int
) -> tuple[Solution, Floats]:
    """The fit of rows that need not determine every column, and the directions left open."""
    if not rows.nrows:
        return Solution(np.zeros(rows.ncols), np.zeros((rows.ncols, 0)), 0.0), np.eye(rows.ncols)
    basis = find_basis(rows, made_by.rounding())
    rows = basis.apply(rows)
    try:
        fit = solver.solve(rows, family)
    except NotConverged as stopped:
        if max_steps == solver.USUAL_STEPS or stopped.theta is None:
            raise
        fit = persist(rows, family, stopped.theta)
    return _in_design(basis, fit), basis.null


def persist(rows: Rows, family: Family, theta: Floats) -> Solution:
    """Finish a fit that is known not to be separated."""
    if not family.has_boundary:
        try:
            return solver.newton(rows, family, theta, solver.MOST_STEPS)
        except NotConverged as stopped:
            return _in_reweighted_columns(rows, family, stopped)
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


def _in_reweighted_columns(rows: Rows, family: Family, stopped: NotConverged) -> Solution:
    """Working weights that span many orders of magnitude can spoil columns that were sound."""
    theta = stopped.theta
    assert theta is not None

    def reweigh(block: Rows) -> Rows:
        return replace(block, weights=block.weigh(family.derivatives(block.eta(theta), block.y)[1]))

    basis = find_basis(rows.map(reweigh))
    if basis.kept.all() or basis.aliased.any():
        raise stopped
    start = np.linalg.solve(basis.to_design(np.eye(rows.ncols)), theta).astype(float)
    fit = solver.newton(basis.apply(rows), family, start, solver.USUAL_STEPS)
    return _in_design(basis, fit)


def _in_design(basis: Basis, fit: Solution) -> Solution:
    return Solution(basis.to_design(fit.theta), basis.to_design(fit.root), fit.deviance)
