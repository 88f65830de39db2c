"""Distributions of the outcome. Each works with any of its links, per unit of weight."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import betaln, gammaln, xlogy

from glmreport.data.columns import Floats
from glmreport.engine.links import LARGEST_EXPONENT, LINKS, Link, Tails
from glmreport.engine.rows import Rows, Summable
from glmreport.errors import GlmReportError, quoted
from glmreport.model import OutcomeType, Support


@dataclass(frozen=True)
class Family(ABC):
    """Functions of `eta` take a vector or a stack, and give NaN outside the link's domain."""

    name: str
    link: Link

    outcome_type: ClassVar[OutcomeType]
    links: ClassVar[tuple[str, ...]]  # the default first
    range: ClassVar[tuple[float, float]] = (0, math.inf)  # of the mean
    extra_parameters: ClassVar[int] = 0  # that AIC counts beside the coefficients

    @property
    def has_likelihood(self) -> bool:
        return not self.name.startswith("quasi")

    @property
    def estimates_dispersion(self) -> bool:
        return not self.has_likelihood

    @property
    def is_canonical(self) -> bool:
        """Whether observed and expected information are the same."""
        return self.link.name == self.links[0]

    @property
    def has_boundary(self) -> bool:
        """Whether a finite `eta` reaches a mean that the outcome itself can take at an extreme."""
        return False

    @property
    def is_concave(self) -> bool:
        """Whether the log likelihood is known to have no peak but its greatest."""
        if self.is_canonical or self.link.name in ("probit", "cloglog"):
            return True
        return self.link.name == "log" and self.name not in ("gaussian", "inverse_gaussian")

    @property
    def is_unitless(self) -> bool:
        """Whether the information changes, in proportion, about as much as `eta` does."""
        is_log = self.link.name == "log" and not self.has_boundary
        return is_log or self.link.name in ("logit", "probit", "cloglog", "cauchit")

    @property
    def support(self) -> Support:
        is_positive = self.outcome_type is OutcomeType.CONTINUOUS and self.range[0] == 0
        return Support(self.name, self.outcome_type, self.has_likelihood, is_positive)

    @abstractmethod
    def variance_of(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def variance_slope(self, mean: Floats) -> Floats:
        """The derivative of the variance, over the variance."""

    @abstractmethod
    def deviance(self, eta: Floats, y: Floats) -> Floats: ...

    @abstractmethod
    def loglik(self, rows: Summable, deviance: float) -> float:
        """The log likelihood, as R defines it, of a fit that has this deviance."""

    def mean(self, eta: Floats) -> Floats:
        """NaN where a link that extrapolates leaves the outcome's range."""
        with np.errstate(all="ignore"):
            mean = self.link.mean(eta)
        if self.link.name in ("logit", "probit"):
            return mean
        low, high = self.range
        return np.where((mean < low) | (mean > high), np.nan, mean)

    def variance(self, eta: Floats) -> Floats:
        return self.variance_of(self.link.mean(eta))

    def score(self, eta: Floats, y: Floats) -> Floats:
        """The derivative of the log likelihood by `eta`."""
        return self.derivatives(eta, y)[0]

    def derivatives(self, eta: Floats, y: Floats, observed: bool = False) -> tuple[Floats, Floats]:
        """The score and the information, expected or observed."""
        mean = self.link.mean(eta)
        slope = mean if self.link.name == "log" else self.link.slope(eta)
        ratio = self._slope_over_variance(slope, mean)
        score, information = (y - mean) * ratio, slope * ratio
        if observed:
            information -= score * (self.link.bend(eta) - slope * self.variance_slope(mean))
        return score, information

    def evaluate(self, eta: Floats, rows: Rows, observed: bool) -> tuple[Any, Floats, Floats]:
        """The rows' total deviance, and their `derivatives`."""
        deviance = rows.weighted_sum(self.deviance(eta, rows.y))
        return deviance, *self.derivatives(eta, rows.y, observed)

    def rough_score(self, eta: Floats, rows: Rows) -> Floats:
        """The score to about seven decimals, for steps that an exact sweep will follow."""
        return self.score(eta, rows.y)

    def _slope_over_variance(self, slope: Floats, mean: Floats) -> Floats:
        return slope / self.variance_of(mean)

    def softened(self, y: Floats, amount: float) -> Floats:
        """The outcome moved off the edge of its range."""
        return y

    def first_guess(self, rows: Rows) -> Floats:
        """A mean for each row, from which the first step is taken."""
        return rows.y

    def escapes(self, y: Floats) -> Floats:
        """For each row, the sign of the infinite `eta` that would fit it exactly, or 0."""
        return np.zeros_like(y)


class Binomial(Family):
    outcome_type = OutcomeType.BINARY
    links = ("logit", "probit", "cloglog", "cauchit", "log", "identity")
    range = (0, 1)

    @property
    def tails(self) -> Tails:
        assert self.link.tails is not None
        return self.link.tails

    @property
    def has_boundary(self) -> bool:
        return self.link.name in ("log", "identity")

    def variance_of(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def variance_slope(self, mean: Floats) -> Floats:
        return (1 - 2 * mean) / self.variance_of(mean)

    def variance(self, eta: Floats) -> Floats:
        return np.asarray(np.exp(np.add(*self.tails.logs(eta))))

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        if self.is_canonical:  # log(1 + exp(eta)) - y eta, whose large parts cancel exactly
            loss = np.maximum(eta, 0.0) - y * eta
            loss += np.log1p(np.exp(np.copysign(eta, -1.0)))
        else:
            log_p, log_q = self.tails.logs(eta)
            loss = (y - 1.0) * log_q - y * log_p
        if np.count_nonzero(y * y != y):
            loss += xlogy(y, y) + xlogy(1.0 - y, 1.0 - y)
        return np.asarray(loss + loss)

    def score(self, eta: Floats, y: Floats) -> Floats:
        if not self.is_canonical:
            return super().score(eta, y)
        # The hottest loop of resampling: y (1 - p) - (1 - y) p, in place.
        odds = np.minimum(eta, LARGEST_EXPONENT)
        np.exp(odds, out=odds)
        score = odds * (y - 1)
        score += y
        odds += 1
        score /= odds
        return score

    def derivatives(self, eta: Floats, y: Floats, observed: bool = False) -> tuple[Floats, Floats]:
        up, down = self.tails.hazards(eta)
        pull_up, pull_down = y * up, (1.0 - y) * down
        if not observed:
            return pull_up - pull_down, up * down
        bend = self.link.bend(eta)
        return pull_up - pull_down, pull_up * (up - bend) + pull_down * (down + bend)

    def evaluate(self, eta: Floats, rows: Rows, observed: bool) -> tuple[Any, Floats, Floats]:
        # A non-event is then an event at -eta, and one call of the link gives all three.
        if self.tails.is_symmetric and (signs := rows.signs) is not None:
            up, down = self.tails.hazards(towards := signs * eta)
            deviance = 2 * rows.weighted_sum(np.log1p(up / down))  # of the odds against the outcome
            if (deviance if eta.ndim == 1 else deviance.sum()) < math.inf:  # they can overflow
                information = up * (up - self.link.bend(towards) if observed else down)
                return deviance, signs * up, information
        return super().evaluate(eta, rows, observed)

    def rough_score(self, eta: Floats, rows: Rows) -> Floats:
        if self.is_canonical or not self.tails.is_symmetric or (signs := rows.signs) is None:
            return self.score(eta, rows.y)
        return signs * self.tails.tabulated_hazard(signs * eta)

    def loglik(self, rows: Summable, deviance: float) -> float:
        def saturated(block: Rows) -> tuple[float]:
            if block.trials is None:
                return (0.0,)
            y, n = block.y, block.trials
            log_choose = -np.log1p(n) - betaln(n * y + 1, n * (1 - y) + 1)
            return (block.weighted_sum(log_choose / n + xlogy(y, y) + xlogy(1 - y, 1 - y)),)

        return float(rows.total(saturated)[0] - deviance / 2)

    def softened(self, y: Floats, amount: float) -> Floats:
        return (y + amount) / (1 + 2 * amount)

    def first_guess(self, rows: Rows) -> Floats:
        trials = 1.0 if rows.trials is None else rows.trials
        return (trials * rows.y + 0.5) / (trials + 1.0)

    def escapes(self, y: Floats) -> Floats:
        rises = (y == 1) & (not self.has_boundary)
        falls = (y == 0) & (self.link.name != "identity")
        return np.asarray(rises.astype(float) - falls)


class Poisson(Family):
    outcome_type = OutcomeType.COUNTS
    links = ("log", "identity", "sqrt")

    @property
    def has_boundary(self) -> bool:
        return self.link.name != "log"

    def variance_of(self, mean: Floats) -> Floats:
        return mean

    def variance_slope(self, mean: Floats) -> Floats:
        return 1 / mean

    def _slope_over_variance(self, slope: Floats, mean: Floats) -> Floats:
        return np.ones_like(mean) if self.link.name == "log" else slope / mean

    def _mean_and_log_ratio(self, eta: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The mean and y log(y / mean), which is 0 at y = 0."""
        mean = self.link.mean(eta)
        log_mean = eta if self.link.name == "log" else np.log(mean)
        return mean, y * (np.log(y + (y == 0)) - log_mean)

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        mean, log_ratio = self._mean_and_log_ratio(eta, y)
        return 2 * (log_ratio - y + mean)

    def _saturated(self, y: Floats) -> Floats:
        return np.asarray(xlogy(y, y) - y - gammaln(y + 1))

    def loglik(self, rows: Summable, deviance: float) -> float:
        (saturated,) = rows.total(lambda block: (block.weighted_sum(self._saturated(block.y)),))
        return float(saturated - deviance / 2)

    def softened(self, y: Floats, amount: float) -> Floats:
        return y + amount

    def first_guess(self, rows: Rows) -> Floats:
        return rows.y + 0.1

    def escapes(self, y: Floats) -> Floats:
        return np.where((y == 0) & (not self.has_boundary), -1.0, 0.0)


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    shape: float = math.inf  # R's theta. At infinity this is the Poisson distribution.

    extra_parameters = 1

    @property
    def is_canonical(self) -> bool:
        return math.isinf(self.shape) and super().is_canonical

    def variance_of(self, mean: Floats) -> Floats:
        return mean * (1 + mean / self.shape)

    def variance_slope(self, mean: Floats) -> Floats:
        return np.asarray(1 / mean + 1 / (self.shape + mean))

    def _slope_over_variance(self, slope: Floats, mean: Floats) -> Floats:
        return super()._slope_over_variance(slope, mean) / (1 + mean / self.shape)

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        if math.isinf(self.shape):
            return super().deviance(eta, y)
        mean, log_ratio = self._mean_and_log_ratio(eta, y)
        gap = np.log1p(y / self.shape) - np.log1p(mean / self.shape)
        return np.asarray(2 * (log_ratio - (y + self.shape) * gap))

    def _saturated(self, y: Floats) -> Floats:
        if math.isinf(self.shape):
            return super()._saturated(y)
        shape = self.shape
        log_choose = -np.log(y + shape) - betaln(y + 1, shape)
        return np.asarray(log_choose + xlogy(y, y / (y + shape)) - shape * np.log1p(y / shape))


class Continuous(Family):
    """Variance is the dispersion times a power of the mean."""

    outcome_type = OutcomeType.CONTINUOUS
    power: ClassVar[int]
    extra_parameters = 1

    @property
    def estimates_dispersion(self) -> bool:
        return True

    def variance_of(self, mean: Floats) -> Floats:
        return mean**self.power

    def variance_slope(self, mean: Floats) -> Floats:
        return self.power / mean if self.power else np.zeros_like(mean)

    def _weight_and_log_y(self, rows: Summable) -> tuple[float, float]:
        return rows.total(lambda block: (block.weight(), block.weighted_sum(np.log(block.y))))


class Gaussian(Continuous):
    links = ("identity", "log", "inverse")
    range = (-math.inf, math.inf)
    power = 0

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        return (y - self.link.mean(eta)) ** 2

    def loglik(self, rows: Summable, deviance: float) -> float:
        def sums(block: Rows) -> tuple[float, float]:
            freq = block.copies()
            return float(freq.sum()), float(freq @ np.log(block.weigh(1 / freq)))

        count, log_weights = rows.total(sums)
        return (log_weights - count * (_log(2 * math.pi * deviance / count) + 1)) / 2


class Gamma(Continuous):
    links = ("inverse", "log", "identity")
    power = 2

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        excess = y / self.link.mean(eta) - 1
        return 2 * (excess - np.log(y / self.link.mean(eta)))

    def loglik(self, rows: Summable, deviance: float) -> float:
        if not 0 < deviance < math.inf:
            return math.inf if deviance <= 0 else -deviance
        weight, log_y = self._weight_and_log_y(rows)
        shape = weight / deviance
        return weight * (shape * (math.log(shape) - 1) - math.lgamma(shape) - 0.5) - log_y


class InverseGaussian(Continuous):
    links = ("1/mu^2", "inverse", "log", "identity")
    power = 3

    def deviance(self, eta: Floats, y: Floats) -> Floats:
        mean = self.link.mean(eta)
        return np.where(mean > 0, (y / mean - 1) ** 2 / y, np.nan)

    def loglik(self, rows: Summable, deviance: float) -> float:
        weight, log_y = self._weight_and_log_y(rows)
        return -(weight * (_log(2 * math.pi * deviance / weight) + 1) + 3 * log_y) / 2


def _log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf


FAMILIES: dict[str, type[Family]] = {
    "binomial": Binomial,
    "quasibinomial": Binomial,
    "poisson": Poisson,
    "quasipoisson": Poisson,
    "negative_binomial": NegativeBinomial,
    "gaussian": Gaussian,
    "gamma": Gamma,
    "inverse_gaussian": InverseGaussian,
}
_FAMILY_SPELLINGS = {"negbin": "negative_binomial", "normal": "gaussian"}


def family_name(family: str) -> str:
    """R's spellings, such as `Gamma` and `inverse.gaussian`, work too."""
    name = family
    if isinstance(family, str):
        name = family.lower().replace(".", "_").replace(" ", "_").replace("-", "_")
        name = _FAMILY_SPELLINGS.get(name, name)
    if name in ("logit", "probit"):
        raise GlmReportError(f"{family!r} is a link, not a family. Use link={name!r}.")
    return name


def choose_link(family: str, link: str | None, links: tuple[str, ...]) -> Link:
    if link is not None and link not in links:
        raise GlmReportError(
            f"link={link!r} does not go with the {family} family. Use one of {quoted(links)}."
        )
    return LINKS[link or links[0]]


def choose_family(name: str, link: str | None) -> Family:
    return FAMILIES[name](name, choose_link(name, link, FAMILIES[name].links))
