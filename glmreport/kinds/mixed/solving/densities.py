"""Each row's log likelihood given its linear predictor, with the three derivatives that are needed.

Everything is multiplied by the rows' weights. `weight` is minus the second derivative.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import digamma, gammaln

from glmreport.data.columns import Floats
from glmreport.engine.links import LARGEST_EXPONENT
from glmreport.engine.rows import Rows
from glmreport.kinds.glm import families

STIRLING = 1e3  # the shape from which the series is more exact than a difference of log gammas
LARGEST_SHAPE = 1e12


@dataclass(frozen=True, eq=False)
class Density(ABC):
    rows: Rows
    family: families.Family

    ancillary: ClassVar[int] = 0  # parameters

    def at(self, ancillary: Floats) -> Self:
        return self

    @cached_property
    def constant(self) -> float:
        """What the sum of `loglik` lacks."""
        return self.family.loglik(self.rows, 0.0)

    def loglik(self, eta: Floats) -> Floats:
        return self.rows.weigh(self.family.deviance(eta, self.rows.y) / -2)

    def score(self, eta: Floats) -> Floats:
        return self.rows.weigh(self.family.score(eta, self.rows.y))

    def derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        """The score and the weight."""
        score, weight = self.family.derivatives(eta, self.rows.y, observed=True)
        return self.rows.weigh(score), self.rows.weigh(np.maximum(weight, 0))

    @abstractmethod
    def weight_slope(self, eta: Floats, score: Floats, weight: Floats) -> Floats: ...

    def by_ancillary(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """The derivatives of `loglik`, the score and the weight."""
        raise NotImplementedError

    def constant_slope(self) -> float:
        raise NotImplementedError


class BinomialDensity(Density):
    def weight_slope(self, eta: Floats, score: Floats, weight: Floats) -> Floats:
        link, y = self.family.link, self.rows.y
        assert link.tails is not None
        (up, down), bend = link.tails.hazards(eta), link.bend(eta)
        bend_slope = -1 if link.name == "probit" else bend - 1  # of the complementary log-log
        events = up * ((bend - up) * (2 * up - bend) - bend_slope)
        others = down * ((bend + down) * (2 * down + bend) + bend_slope)
        return self.rows.weigh(y * events + (1 - y) * others)


class Logistic(Density):
    """The commonest model, so its arrays are reused."""

    @cached_property
    def constant(self) -> float:
        if self.rows.trials is None:
            return 0.0
        zeros = np.zeros(self.rows.nrows)
        gap = Density.loglik(self, zeros) - self.loglik(zeros)
        return self.family.loglik(self.rows, 0.0) + float(gap.sum())

    @cached_property
    def _failures(self) -> Floats:
        return 1 - self.rows.y

    def loglik(self, eta: Floats) -> Floats:
        terms = _one_plus_odds(eta)
        np.log(terms, out=terms)
        return self.rows.weigh(np.subtract(self.rows.y * eta, terms, out=terms))

    def score(self, eta: Floats) -> Floats:
        return self.rows.weigh(1 / _one_plus_odds(eta) - self._failures)

    def derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        complement = _one_plus_odds(eta)
        np.divide(1, complement, out=complement)
        weight = 1 - complement
        weight *= complement
        complement -= self._failures
        return self.rows.weigh(complement), self.rows.weigh(weight)

    @cached_property
    def _centred(self) -> Floats:
        return 0.5 - self.rows.y

    def weight_slope(self, eta: Floats, score: Floats, weight: Floats) -> Floats:
        slope = self._centred + (score if self.rows.weights is None else score / self.rows.weights)
        slope *= weight
        slope *= 2
        return slope


def _one_plus_odds(eta: Floats) -> Floats:
    odds = np.exp(eta if eta.max() < LARGEST_EXPONENT else np.minimum(eta, LARGEST_EXPONENT))
    odds += 1
    return odds


class PoissonDensity(Density):
    def derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(eta)
        return self.rows.weigh(self.rows.y - mean), self.rows.weigh(mean)

    def weight_slope(self, eta: Floats, score: Floats, weight: Floats) -> Floats:
        return weight.copy()


@dataclass(frozen=True, eq=False)
class NegativeBinomialDensity(Density):
    """Its parameter is shape^-1/2, so that the Poisson limit is an ordinary point: zero."""

    counts: Floats  # the distinct ones, since gamma functions are slow
    times: Floats
    spread: float = 0.0

    ancillary = 1

    def at(self, ancillary: Floats) -> Self:
        return replace(self, spread=float(ancillary[0]))

    @property
    def shape(self) -> float:
        return 1 / max(self.spread**2, 1 / LARGEST_SHAPE)

    @property
    def _shape_slope(self) -> float:
        return -2 * self.spread * self.shape**2

    @cached_property
    def constant(self) -> float:
        y, shape = self.counts, self.shape
        if shape < STIRLING:
            rising = gammaln(y + shape) - gammaln(shape) - y * np.log(shape)
        else:
            rising = (y + shape - 0.5) * np.log1p(y / shape) - y - y / (12 * shape * (y + shape))
        return float(self.times @ (rising - gammaln(y + 1)))

    def constant_slope(self) -> float:
        y, shape = self.counts, self.shape
        if shape < STIRLING:
            slope = digamma(y + shape) - digamma(shape) - y / shape
        else:
            slope = np.log1p(y / shape) - y / shape + y / (2 * shape * (y + shape))
            slope += y * (y + 2 * shape) / (12 * (shape * (y + shape)) ** 2)
        return float(self.times @ slope) * self._shape_slope

    def loglik(self, eta: Floats) -> Floats:
        y, shape = self.rows.y, self.shape
        return self.rows.weigh(y * eta - (y + shape) * np.log1p(np.exp(eta) / shape))

    def score(self, eta: Floats) -> Floats:
        mean = np.exp(eta)
        return self.rows.weigh((self.rows.y - mean) / (1 + mean / self.shape))

    def derivatives(self, eta: Floats) -> tuple[Floats, Floats]:
        y, mean = self.rows.y, np.exp(eta)
        share = 1 / (1 + mean / self.shape)
        weight = (1 + y / self.shape) * mean * share**2
        return self.rows.weigh((y - mean) * share), self.rows.weigh(weight)

    def weight_slope(self, eta: Floats, score: Floats, weight: Floats) -> Floats:
        mean = np.exp(eta)
        return weight * (self.shape - mean) / (self.shape + mean)

    def by_ancillary(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        y, shape, mean = self.rows.y, self.shape, np.exp(eta)
        total = shape + mean
        share, slope = mean / total, self.rows.weigh(np.full(len(y), self._shape_slope))
        return (
            slope * ((1 + y / shape) * share - np.log1p(mean / shape)),
            slope * share * (y - mean) / total,
            slope * share * (y * (mean - shape) + 2 * shape * mean) / total**2,
        )


def density_of(rows: Rows, family: families.Family) -> Density:
    if isinstance(family, families.NegativeBinomial):
        counts, kinds = np.unique(rows.y, return_inverse=True)
        return NegativeBinomialDensity(
            rows, family, counts, np.bincount(kinds, rows.weights).astype(float)
        )
    if isinstance(family, families.Poisson):
        return PoissonDensity(rows, family)
    return (Logistic if family.link.name == "logit" else BinomialDensity)(rows, family)
