"""Linear hypotheses about the coefficients, and the Wald and score statistics for them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space, solve_triangular

from glmreport.data.columns import Floats, Mask
from glmreport.engine.basis import Basis
from glmreport.engine.families import Family
from glmreport.engine.rows import Rows
from glmreport.engine.sweep import inverse_root, sweep
from glmreport.model import Model

NEGLIGIBLE = 1e-8
# A sandwich's root comes from eigenvalues, so its rounding error is the square root of the usual.
SINGULAR = 1e-6


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """`normals @ theta = values`, in working coefficients. The rows are independent."""

    normals: Floats
    values: Floats

    @property
    def df(self) -> int:
        return len(self.values)


def pinning(model: Model, columns: Mask, value: float = 0.0) -> Hypothesis:
    """That these design columns can be left out; or, given a value, that one has that coefficient.

    Under aliasing the remaining columns stand in for some of those that go, and the hypothesis is
    only about the combinations that they cannot imitate. The value is for the one unaliased column.
    """
    basis = model.estimate.basis
    normals = basis.to_design(np.eye(model.estimate.rank))[columns]
    if basis.aliased.any() and not columns[basis.aliased].all():
        sizes = _sizes(basis)
        _, spread, axes = np.linalg.svd(_unit_rows(basis.null * sizes)[:, columns])
        normals = (axes[np.count_nonzero(spread > NEGLIGIBLE) :] * sizes[columns]) @ normals
    else:
        normals = normals[~basis.aliased[columns]]
    return Hypothesis(normals, np.full(len(normals), value))


def is_estimable(model: Model, combinations: Floats) -> Mask:
    """Which combinations of design coefficients do not depend on how aliasing was settled."""
    null = model.estimate.basis.null
    size = np.abs(combinations) @ np.abs(null).T
    return np.asarray((np.abs(combinations @ null.T) <= NEGLIGIBLE * size).all(axis=1))


def meets_separation(model: Model, normals: Floats) -> Mask:
    """Which combinations of working coefficients change along a separating direction."""
    separation = model.estimate.separation
    if separation is None:
        return np.zeros(len(normals), bool)
    null = separation.cone.null
    size = np.abs(normals) @ np.abs(null).T
    return np.asarray((np.abs(normals @ null.T) > NEGLIGIBLE * size).any(axis=1))


def wald_statistic(model: Model, hypothesis: Hypothesis) -> float:
    """NaN where an estimate is infinite, or the covariance is singular for want of clusters."""
    normals, fit = hypothesis.normals, model.estimate
    if not hypothesis.df:
        return 0.0
    if meets_separation(model, normals).any() or not np.isfinite(model.covariance.root).all():
        return math.nan
    # In units of the model-based standard errors, rank can be judged whatever the columns' scales.
    triangle = np.linalg.qr((normals @ fit.root).T, mode="r")
    gap = solve_triangular(triangle, normals @ fit.theta - hypothesis.values, trans="T")
    root = solve_triangular(triangle, normals @ model.covariance.root, trans="T")
    axes, spread, _ = np.linalg.svd(root, full_matrices=False)
    if spread[-1] <= SINGULAR * spread[0]:
        return math.nan
    return float(np.sum((gap @ axes / spread) ** 2))


def score_statistic(
    rows: Rows, family: Family, theta: Floats, larger: Hypothesis | None = None
) -> float:
    """Rao's statistic at `theta`, against the whole model or the part that obeys `larger`."""
    if not np.isfinite(theta).all():
        return math.nan
    sums = sweep(rows, family, theta)
    root = inverse_root(sums.information)
    if root is None:
        return math.nan
    whitened = sums.score @ root
    if larger is not None and larger.df:
        blocked = np.linalg.qr((larger.normals @ root).T)[0]
        whitened -= blocked @ (whitened @ blocked)
    return float(whitened @ whitened)


def free_directions(root: Floats, hypothesis: Hypothesis) -> Floats:
    """Columns that span the moves which keep the hypothesis true."""
    return np.asarray(root @ null_space(_unit_rows(hypothesis.normals @ root)))


def _sizes(basis: Basis) -> Floats:
    return np.where(basis.sizes > 0, basis.sizes, 1.0)


def _unit_rows(matrix: Floats) -> Floats:
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))
