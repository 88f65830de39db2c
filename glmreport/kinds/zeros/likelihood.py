"""The likelihoods of counts whose zeros have an equation of their own.

A row has up to three linear predictors: the count part's log mean, the log shape if there is one,
and last the zero part's log odds.
"""

from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement
from typing import Self, cast

import numpy as np
from scipy.special import expit

from glmreport.data.columns import Floats, Selection
from glmreport.engine.algebra import inverse_root
from glmreport.engine.matrix import Matrix
from glmreport.engine.newton import Sweep
from glmreport.engine.rows import Rows, Summable
from glmreport.kinds.base.loglik import LogLikelihood, Surface
from glmreport.kinds.zeros.counts import EXTREME, Terms, log_chances

VANISHING = -8.0  # log odds of an excess zero, below which they may be on their way to none
ENDLESS = 10.0  # a log shape, of either sign, that may be on its way to infinity
NO_SHAPE = -EXTREME / 2  # the log of one that is as good as 0
STRIDE = 3.0  # the longest step of a linear predictor that is near 0
UNDETERMINED = 1e4  # the standard error of one, at a plateau


@dataclass(frozen=True, eq=False)
class TwoDesigns(Rows):
    zero: Rows = field(kw_only=True)  # the same rows, for the zero part's columns and offset

    def take(self, rows: Selection) -> "TwoDesigns":
        return TwoDesigns(**vars(super().take(rows)), zero=self.zero.take(rows))


def _softplus(x: Floats) -> Floats:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def inflated(y: Floats, eta: Floats, zeta: Floats, log_shape: float | None, order: int) -> Terms:
    """`zeta` is the log odds of an excess zero."""
    count = log_chances(y, np.minimum(eta, EXTREME), log_shape, order)
    zeros = np.flatnonzero(y == 0)
    of_zero, log_odds = count.value[zeros], zeta[zeros] - count.value[zeros]
    value = count.value - _softplus(zeta)
    value[zeros] = np.logaddexp(-_softplus(-zeta[zeros]), value[zeros])
    if not order:
        return Terms(value, [], {})
    # The chance that a row came from the count part, given its outcome; and that it did not.
    counted, excess = np.ones(eta.shape), np.zeros(eta.shape)
    counted[zeros], excess[zeros] = expit(-log_odds), expit(log_odds)
    chance, rest = expit(zeta), expit(-zeta)
    by_zero = -chance
    by_zero[zeros] = excess[zeros] * rest[zeros] * -np.expm1(of_zero)
    first, second, last = [*(counted * each for each in count.first), by_zero], {}, len(count.first)
    if order > 1:
        for (j, k), each in count.second.items():
            second[j, k] = counted * each + excess * first[j] * count.first[k]
        second |= {(j, last): -excess * first[j] for j in range(last)}
        second[last, last] = excess * counted - chance * rest
    return Terms(value, first, second)


def hurdled(y: Floats, eta: Floats, zeta: Floats, log_shape: float | None, order: int) -> Terms:
    """`zeta` is the log odds of a count above zero."""
    crossed = y > 0
    if log_shape is not None and log_shape < NO_SHAPE:  # only the mean over the shape counts
        eta, log_shape = eta - log_shape + NO_SHAPE, NO_SHAPE
    eta = np.where(crossed, np.clip(eta, -EXTREME, EXTREME), 0.0)
    count, zero = (log_chances(each, eta, log_shape, order) for each in (y, np.zeros(len(y))))
    above, sign = -np.expm1(zero.value), 2.0 * crossed - 1
    value = crossed * (count.value - np.log(above)) - _softplus(-sign * zeta)
    if not order:
        return Terms(value, [], {})
    odds, missed = np.exp(zero.value) / above, expit(-sign * zeta)
    first = [crossed * (a + odds * b) for a, b in zip(count.first, zero.first, strict=True)]
    second = {
        (j, k): crossed
        * (each + odds * (zero.second[j, k] + zero.first[j] * zero.first[k] / above))
        for (j, k), each in count.second.items()
    }
    if order > 1:
        second[len(first), len(first)] = -missed * expit(sign * zeta)
    return Terms(value, [*first, sign * missed], second)


@dataclass(frozen=True, eq=False)
class TwoParts(LogLikelihood):
    """Its blocks are `TwoDesigns`. The parameters are each equation's, and then any log shape."""

    is_hurdle: bool
    widths: tuple[int, int]
    origin: Floats  # to start from
    stalled: Floats | None = None  # parameters that show which limits the fit was heading for

    is_concave = False

    @property
    def has_shape(self) -> bool:
        return len(self.origin) > sum(self.widths)

    @property
    def _spans(self) -> list[slice]:
        """Of the parameters of each linear predictor."""
        count, both = self.widths[0], sum(self.widths)
        shape = [slice(both, None)] if self.has_shape else []
        return [slice(count), *shape, slice(count, both)]

    def _columns(self, block: Rows) -> list[Matrix]:
        shape = [Matrix(np.ones((block.nrows, 1)))] if self.has_shape else []
        return [block.x, *shape, cast(TwoDesigns, block).zero.x]

    def parts(self, block: Rows, theta: Floats) -> tuple[Floats, Floats]:
        """The two equations' linear predictors."""
        count, *_, zero = (theta[span] for span in self._spans)
        return block.eta(count), cast(TwoDesigns, block).zero.eta(zero)

    def _terms(self, block: Rows, theta: Floats, order: int) -> Terms:
        eta, zeta = self.parts(block, theta)
        terms = hurdled if self.is_hurdle else inflated
        return terms(block.y, eta, zeta, theta[-1] if self.has_shape else None, order)

    def _score(self, block: Rows, terms: Terms) -> Floats:
        score = np.empty(len(self.origin))
        for span, x, first in zip(self._spans, self._columns(block), terms.first, strict=True):
            score[span] = x.sums(block.weigh(first))
        return score

    def start(self) -> Floats:
        return self.origin

    def deviance(self, block: Rows, theta: Floats) -> float:
        return -2 * float(block.weighted_sum(self._terms(block, theta, 0).value))

    def score(self, block: Rows, theta: Floats) -> Floats:
        return self._score(block, self._terms(block, theta, 1))

    def derivatives(self, block: Rows, theta: Floats) -> tuple[float, Floats, Floats]:
        terms, spans, x = self._terms(block, theta, 2), self._spans, self._columns(block)
        information = np.zeros((len(theta), len(theta)))
        for j, k in combinations_with_replacement(range(len(x)), 2):
            if (j, k) in terms.second:
                weights = -block.weigh(terms.second[j, k])
                products = x[j].gram(weights) if j == k else _products(x[j], weights, x[k])
                information[spans[j], spans[k]] = products
                information[spans[k], spans[j]] = products.T
        return -2 * float(block.weighted_sum(terms.value)), self._score(block, terms), information

    def row_scores(self, block: Rows, theta: Floats) -> Floats:
        scores, terms = np.empty((block.nrows, len(theta))), self._terms(block, theta, 1)
        for span, x, first in zip(self._spans, self._columns(block), terms.first, strict=True):
            scores[:, span] = x.to_array() * first[:, None]
        return scores

    def linear(self, block: Rows, thetas: Floats) -> Floats:
        pairs = zip(self._spans, self._columns(block), strict=True)
        return np.stack([x.times(thetas[:, span]) for span, x in pairs], axis=1)

    def surface(self, rows: Summable) -> Surface:
        return CautiousSurface(rows, self)

    def near(self, theta: Floats) -> Self:
        return replace(self, stalled=theta)

    def margins(self, block: Rows, thetas: Floats) -> Floats:
        """What must stay finite has a margin of each sign."""
        assert self.stalled is not None
        eta, *shape, zeta = self.linear(block, thetas).swapaxes(0, 1)
        y = block.y
        heading = np.sign(self.stalled[-1]) if shape and abs(self.stalled[-1]) > ENDLESS else 0
        if self.is_hurdle:
            eta = eta - shape[0] if heading < 0 else eta
            margins = [eta * (y > 1), -eta * (y > 0), np.where(y > 0, zeta, -zeta)]
        else:
            is_vanishing = self.linear(block, self.stalled[None])[0, -1] < VANISHING
            margins = [eta * (y > 0), -eta, np.where((y > 0) | is_vanishing, -zeta, zeta)]
        if shape:
            margins += [heading * shape[0]] if heading else [shape[0], -shape[0]]
        return np.stack(margins, axis=1)


class CautiousSurface(Surface):
    """Steps that go uphill where the likelihood is not concave, and stop short of its plateaus.

    Far down the zero part's log odds the likelihood is flat, and often higher than at the start.
    A long step would land there and never return to a better maximum on the way.
    """

    def sweep(self, theta: Floats, observed: bool = False) -> Sweep:
        here = super().sweep(theta)
        information = here.information
        if not np.isfinite(here.deviance + information.sum()):
            return here._replace(deviance=np.nan)
        if (root := inverse_root(information)) is None:
            sizes = np.sqrt(np.fmax(np.abs(information.diagonal()), 1e-200))
            spread, axes = np.linalg.eigh(information / np.outer(sizes, sizes))
            spread = np.fmax(np.abs(spread), 1e-10)
            root = axes / np.sqrt(spread) / sizes[:, None]
            if np.sum((here.score @ root) ** 2) < 1e-11 * self.scales(here)[0]:
                return here  # flat, and no maximum: this must not pass for convergence
            information = (axes * spread) @ axes.T * np.outer(sizes, sizes)
        excess = 2 * self.reach(theta, root @ (here.score @ root), 2 * STRIDE)
        return here._replace(information=information * max(excess, 1.0))

    def is_on_boundary(self, theta: Floats, root: Floats) -> bool:
        """On a plateau, rounding alone can make the score vanish."""
        errors = root.sum(axis=1) * np.sqrt(min(self.rows.weight() / self.rows.nrows, 1.0))
        return self.reach(theta, errors) > UNDETERMINED


def _products(first: Matrix, weights: Floats, second: Matrix) -> Floats:
    """X'WZ. The narrower of the two is written out."""
    if second.ncols > first.ncols:
        return _products(second, weights, first).T
    return first.sums(second.to_array().T * weights).T
