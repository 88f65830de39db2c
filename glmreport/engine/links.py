"""Link functions, each as a small record of functions of the linear predictor `eta`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import special

from glmreport.data.columns import Floats
from glmreport.engine.expressions import Expr, apply, exp, given

Curve = Callable[[Floats], Floats]
Pair = Callable[[Floats], tuple[Floats, Floats]]

# exp() overflows just past this, and a tail this far out already adds nothing to any sum.
LARGEST_EXPONENT = 700.0
TABLE_END, TABLE_CELLS = 12, 1024  # the table's reach either side of 0, and its cells to a unit


@dataclass(frozen=True)
class Tails:
    """What a binomial model needs of a link. No function here takes 1 - p from p."""

    logs: Pair  # log p and log(1 - p)
    hazards: Pair  # p'/p and p'/(1 - p), which stay finite where p underflows
    is_symmetric: bool = False  # whether p at -eta is 1 - p

    def tabulated_hazard(self, eta: Floats) -> Floats:
        """p'/p from a table of straight lines, which takes a quarter of the normal tail's time."""
        intercepts, slopes = self._lines
        cells = ((eta + TABLE_END) * TABLE_CELLS).astype(np.intp)
        return intercepts.take(cells, mode="clip") + slopes.take(cells, mode="clip") * eta

    @cached_property
    def _lines(self) -> tuple[Floats, Floats]:
        knots = np.arange(2 * TABLE_END * TABLE_CELLS + 1) / TABLE_CELLS - TABLE_END
        hazards = self.hazards(knots)[0]
        slopes = np.diff(hazards) * TABLE_CELLS
        return hazards[:-1] - slopes * knots[:-1], slopes


@dataclass(frozen=True)
class Link:
    name: str
    eta: Curve  # of the mean
    mean: Curve
    slope: Curve  # mean'
    bend: Curve  # mean'' / mean'
    written: Callable[[Expr], Expr] = field(kw_only=True)  # `mean`, as an expression
    tails: Tails | None = None
    error_sd: float | None = None  # of the latent variable, where the link is a distribution's
    breaks_at_zero: bool = False  # whether the mean folds or jumps there

    @property
    def is_identity(self) -> bool:
        return self.name == "identity"

    @property
    def is_falling(self) -> bool:
        """Whether a positive coefficient lowers the mean."""
        return bool(self.slope(np.ones(1))[0] < 0)

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return _named, (self.name,)


def _named(name: str) -> Link:
    return LINKS[name]


def _exp(eta: Floats) -> Floats:
    return np.exp(np.minimum(eta, LARGEST_EXPONENT))


def _logit_logs(eta: Floats) -> tuple[Floats, Floats]:
    shared = np.log1p(np.exp(-np.abs(eta)))
    return np.minimum(eta, 0.0) - shared, np.minimum(-eta, 0.0) - shared


def _logit_hazards(eta: Floats) -> tuple[Floats, Floats]:
    odds = _exp(eta)
    complement = 1.0 / (1.0 + odds)
    return complement, odds * complement


def _logistic_density(eta: Floats) -> Floats:
    tail = np.exp(-np.abs(eta))
    return np.asarray(tail / (1 + tail) ** 2)


def _normal_density(eta: Floats) -> Floats:
    return np.asarray(np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi))


def _normal_tails(eta: Floats) -> tuple[Floats, Floats] | None:
    """Both tails from the smaller one, or None if that is about to underflow."""
    distance = np.abs(eta)
    if distance.max(initial=0.0) > 35:
        return None
    small = 0.5 * special.erfc(distance * np.sqrt(0.5))
    return np.abs((eta >= 0) - small), np.abs((eta < 0) - small)


def _probit_logs(eta: Floats) -> tuple[Floats, Floats]:
    if (tails := _normal_tails(eta)) is None:
        return special.log_ndtr(eta), special.log_ndtr(-eta)
    return np.log(tails[0]), np.log(tails[1])


def _probit_hazards(eta: Floats) -> tuple[Floats, Floats]:
    if (tails := _normal_tails(eta)) is None:  # erfcx never underflows, but is three times slower
        scaled = eta * np.sqrt(0.5)
        return np.sqrt(2 / np.pi) / special.erfcx(-scaled), np.sqrt(2 / np.pi) / special.erfcx(
            scaled
        )
    density = _normal_density(eta)
    return density / tails[0], density / tails[1]


def _cloglog_logs(eta: Floats) -> tuple[Floats, Floats]:
    rate = _exp(eta)
    return np.minimum(eta, LARGEST_EXPONENT) + np.log(special.exprel(-rate)), -rate


def _cloglog_hazards(eta: Floats) -> tuple[Floats, Floats]:
    rate = _exp(eta)
    return 1 / special.exprel(rate), rate


def _cauchy_tail(eta: Floats) -> Floats:
    return np.arctan2(1, -eta) / np.pi


def _cauchy_density(eta: Floats) -> Floats:
    return 1 / (np.pi * (1 + eta * eta))


_ALL = [
    Link(
        "logit",
        special.logit,
        special.expit,
        _logistic_density,
        lambda eta: -np.tanh(eta / 2),
        Tails(_logit_logs, _logit_hazards, is_symmetric=True),
        error_sd=math.pi / math.sqrt(3),
        written=lambda eta: 1 / (1 + exp(-eta)),
    ),
    Link(
        "probit",
        special.ndtri,
        special.ndtr,
        _normal_density,
        np.negative,
        Tails(_probit_logs, _probit_hazards, is_symmetric=True),
        error_sd=1.0,
        written=lambda eta: apply("normal", eta),
    ),
    Link(
        "cloglog",
        lambda mean: np.log(-np.log1p(-mean)),
        lambda eta: -np.expm1(-_exp(eta)),
        lambda eta: _exp(eta) * np.exp(-_exp(eta)),
        lambda eta: 1 - _exp(eta),
        Tails(_cloglog_logs, _cloglog_hazards),
        error_sd=math.pi / math.sqrt(6),
        written=lambda eta: 1 - exp(-exp(eta)),
    ),
    Link(
        "cauchit",
        lambda mean: np.tan(np.pi * (mean - 0.5)),
        _cauchy_tail,
        _cauchy_density,
        lambda eta: -2 * eta / (1 + eta * eta),
        Tails(
            lambda eta: (np.log(_cauchy_tail(eta)), np.log(_cauchy_tail(-eta))),
            lambda eta: (
                _cauchy_density(eta) / _cauchy_tail(eta),
                _cauchy_density(eta) / _cauchy_tail(-eta),
            ),
        ),
        written=lambda eta: 0.5 + apply("atan", eta) / math.pi,
    ),
    Link(
        "log",
        np.log,
        np.exp,
        np.exp,
        np.ones_like,
        Tails(
            lambda eta: (eta, np.log(-np.expm1(eta))),
            lambda eta: (np.ones_like(eta), 1 / np.expm1(-eta)),
        ),
        written=exp,
    ),
    Link(
        "identity",
        np.positive,
        np.positive,
        np.ones_like,
        np.zeros_like,
        Tails(lambda eta: (np.log(eta), np.log1p(-eta)), lambda eta: (1 / eta, 1 / (1 - eta))),
        written=lambda eta: eta,
    ),
    Link(
        "sqrt",
        np.sqrt,
        lambda eta: np.where(eta < 0, np.nan, eta * eta),
        lambda eta: 2 * eta,
        np.reciprocal,
        breaks_at_zero=True,
        written=lambda eta: given(apply(">=", eta, 0), eta**2),
    ),
    Link(
        "inverse",
        np.reciprocal,
        np.reciprocal,
        lambda eta: -(eta**-2),
        lambda eta: -2 / eta,
        breaks_at_zero=True,
        written=lambda eta: 1 / eta,
    ),
    Link(
        "1/mu^2",
        lambda mean: mean**-2,
        lambda eta: eta**-0.5,
        lambda eta: -0.5 * eta**-1.5,
        lambda eta: -1.5 / eta,
        breaks_at_zero=True,
        written=lambda eta: 1 / apply("sqrt", eta),
    ),
]
LINKS = {link.name: link for link in _ALL}
