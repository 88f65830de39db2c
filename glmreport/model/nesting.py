"""Whether models share their rows, and whether one is a special case of another."""

from functools import singledispatch

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.rows import Rows
from glmreport.engine.sweep import gram, inverse_root
from glmreport.engine.threads import serial_blas
from glmreport.model.record import Model

PROBES = 2
TOLERANCE = 1e-6  # on a probe's residual, relative to its length


@singledispatch
def same_rows(first: Model, second: Model) -> bool:
    """Whether the same rows were fitted, with the same outcomes and weights."""
    return np.array_equal(first.positions, second.positions) and alike(first.rows, second.rows)


def alike(first: Rows, second: Rows) -> bool:
    """Whether rows in memory have the same outcomes and weights."""
    weights = [rows.weigh(np.ones(rows.nrows)) for rows in (first, second)]
    return np.array_equal(first.y, second.y) and np.array_equal(weights[0], weights[1])


@singledispatch
@serial_blas
def is_nested(small: Model, big: Model) -> bool:
    """Whether `big` can give every linear predictor that `small` can, on the same rows.

    Names play no part. A random combination of the small model's columns lies in the span of
    the big one's only if all of them do, so a couple of such probes settle it.
    """
    if small.family.link != big.family.link or small.estimate.rank > big.estimate.rank:
        return False
    if small.family.name != big.family.name or not same_rows(small, big):
        return False
    mixes = np.random.default_rng(0).standard_normal((PROBES, small.estimate.rank))
    mixes = mixes @ _whitener(small.rows).T

    def probes(outer: Rows, inner: Rows) -> Floats:
        first, second = (0.0 if rows.offset is None else rows.offset for rows in (inner, outer))
        gap = np.zeros(outer.nrows) + first - second
        return np.vstack([inner.x.times(mixes), gap * (np.abs(gap).max(initial=0) > 1e-12)])

    def products(outer: Rows, inner: Rows) -> tuple[Floats, Floats]:
        weights = outer.weigh(np.ones(outer.nrows))
        return outer.x.gram(weights), outer.x.sums(weights * probes(outer, inner))

    within, across = big.rows.total_beside(small.rows, products)
    root = inverse_root(within)
    assert root is not None
    coef = across @ root @ root.T

    def squares(outer: Rows, inner: Rows) -> tuple[Floats, Floats]:
        values = probes(outer, inner)
        residuals = values - outer.x.times(coef)
        return outer.weighted_sum(residuals**2), outer.weighted_sum(values**2)

    left, whole = big.rows.total_beside(small.rows, squares)
    return bool((left <= TOLERANCE**2 * whole).all())


def _whitener(rows: Rows) -> Floats:
    root = inverse_root(gram(rows))
    assert root is not None  # working columns are independent
    return root
