"""Whether models share their rows, and whether one is a special case of another."""

from dataclasses import replace

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.rows import Rows
from glmreport.engine.sweep import gram, inverse_root
from glmreport.engine.threads import serial_blas
from glmreport.model.record import Model

PROBES = 2
TOLERANCE = 1e-6  # on a probe's residual, relative to its length


def same_rows(first: Model, second: Model) -> bool:
    """Whether the same rows were fitted, with the same outcomes and weights."""
    weights = [rows.weigh(np.ones(rows.nrows)) for rows in (first.rows, second.rows)]
    return (
        np.array_equal(first.positions, second.positions)
        and np.array_equal(first.rows.y, second.rows.y)
        and np.array_equal(weights[0], weights[1])
    )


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
    probes = [*small.rows.x.times(mixes @ _whitener(small.rows).T)]
    first, second = (0.0 if m.rows.offset is None else m.rows.offset for m in (small, big))
    if np.any(gap := np.subtract(first, second)) and np.abs(gap).max() > 1e-12:
        probes.append(gap)
    root = _whitener(big.rows)
    return all(_in_span(replace(big.rows, y=probe), root) for probe in probes)


def _whitener(rows: Rows) -> Floats:
    root = inverse_root(gram(rows))
    assert root is not None  # working columns are independent
    return root


def _in_span(rows: Rows, root: Floats) -> bool:
    coef = root @ (rows.x.sums(rows.weigh(rows.y)) @ root)
    residual = rows.y - rows.x.times(coef)
    return bool(rows.weighted_sum(residual**2) <= TOLERANCE**2 * rows.weighted_sum(rows.y**2))
