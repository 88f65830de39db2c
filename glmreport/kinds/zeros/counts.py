"""The negative binomial's log probabilities, in a form that keeps its digits as far as Poisson's.

Derivatives are by the log of the mean and by the log of the shape, which is None for Poisson's.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from glmreport.data.columns import Floats

TABLED = 2_000  # counts up to this have their gamma functions as running sums
EXTREME = 100.0  # a log past which nothing changes, and short of any overflow


class Terms(NamedTuple):
    """Each row's log likelihood, and its derivatives by some linear predictors."""

    value: Floats
    first: list[Floats]
    second: dict[tuple[int, int], Floats]  # for pairs in order


def log_chances(y: Floats, eta: Floats, log_shape: float | None, order: int = 0) -> Terms:
    """With derivatives up to `order`."""
    mean, first, second = np.exp(eta), [], {}
    if log_shape is None:
        value = y * eta - mean - _log_factorials(y)
        return Terms(value, [y - mean] if order else [], {(0, 0): -mean} if order > 1 else {})
    shape = np.exp(np.clip(log_shape, -EXTREME, EXTREME))
    log_growth, rising = np.log1p(mean / shape), _rising(y, shape, order)
    value = rising[0] + y * eta - (y + shape) * log_growth
    if order:
        rest = shape / (shape + mean)
        by_mean, share = (y - mean) * rest, mean / (shape + mean)
        by_shape = y * share + (mean * rest - shape * log_growth)
        first = [by_mean, rising[1] + by_shape]
    if order > 1:
        curvature = (y + shape) * share * rest
        second = {(0, 0): -curvature, (0, 1): by_mean * share}
        second[1, 1] = rising[2] + by_shape - y * share + (mean - y) * share * rest
    return Terms(value, first, second)


def _log_factorials(y: Floats) -> Floats:
    if (top := int(y.max(initial=0))) > TABLED:
        return np.asarray(special.gammaln(y + 1))
    return np.asarray(special.gammaln(np.arange(top + 1) + 1.0)[y.astype(np.intp)])


def _rising(y: Floats, shape: float, order: int) -> Floats:
    """The log of Γ(y + shape) / (Γ(shape) shape^y y!), and its derivatives by the log shape."""
    top = int(min(y.max(initial=0), TABLED))
    steps = np.arange(top)
    shares = steps / (shape + steps)
    parts = [np.log1p(steps / shape) - np.log1p(steps), -shares, shares * shape / (shape + steps)]
    table = np.zeros((order + 1, top + 1))
    np.cumsum(parts[: order + 1], axis=1, out=table[:, 1:])
    found = table.take(np.minimum(y, top).astype(np.intp), axis=1)
    if top == TABLED:
        beyond = np.flatnonzero(y > top)
        found[:, beyond] += (_tail(y[beyond], shape) - _tail(np.full(1, top), shape))[: order + 1]
    return found


def _tail(y: Floats, shape: float) -> Floats:
    """`_rising` of large counts but for a constant, by Stirling's series."""
    total, growth = y + shape, np.log1p(y / shape)
    share, last = y / total, shape / (12 * total**2)
    value = (total - 0.5) * growth - y + 1 / (12 * total) - special.gammaln(y + 1)
    first = shape * growth - y + share / 2 - last
    second = shape * (growth - share) - share * (1 - share) / 2 - last * (2 * share - 1)
    return np.array([value, first, second])
