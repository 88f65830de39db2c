"""Predictions of the mean, of each part and of a zero."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import expit, logit

from glmreport.data.columns import Floats
from glmreport.data.records import Record
from glmreport.engine.expressions import Expr, apply, case, estimate, exp, log, named
from glmreport.engine.links import LINKS
from glmreport.engine.matrix import Matrix
from glmreport.errors import GlmReportError, NotOffered, check_choice
from glmreport.kinds.glm.quantile_residuals import count_tails
from glmreport.kinds.zeros.counts import EXTREME, log_chances
from glmreport.kinds.zeros.likelihood import NO_SHAPE, hurdled, inflated
from glmreport.model import Predictor
from glmreport.model.predictor import Restoring, UnitDeviance, Written

SCALES = ("response", "count", "zero", "p_zero")


@dataclass(frozen=True, eq=False)
class ZerosPredictor(Predictor):
    is_hurdle: bool = field(kw_only=True)
    scale: str = field(default="response", kw_only=True)  # what `means` gives

    compares_means = True

    def __post_init__(self) -> None:
        # Pooling drops the shape's covariance if any imputation has it at a limit.
        covariance = self.parameters.covariance
        if covariance.imputations > 1 and covariance.ancillary is None and 0 < self.shape < 1:
            raise GlmReportError(
                "The shape is 0 in some imputations and not in others, so their intercepts cannot "
                "be pooled. Use family='negative_binomial' without hurdle=."
            )

    def particulars(self) -> tuple[Record, Floats | None]:
        zeros = "hurdle" if self.is_hurdle else "inflated"
        return {"zeros": zeros}, self.parameters.covariance.ancillary

    @classmethod
    def restored(cls, stored: Restoring) -> Self:
        covariance = replace(stored.parameters.covariance, ancillary=stored.further)
        stored = replace(stored, parameters=replace(stored.parameters, covariance=covariance))
        is_hurdle = {"hurdle": True, "inflated": False}[stored.details["zeros"]]
        return cls(*stored.common, is_hurdle=is_hurdle)

    @property
    def shape(self) -> float:
        return self.parameters.ancillary.get("shape", (math.inf,))[0]

    @property
    def _log_shape(self) -> float | None:
        if math.isinf(self.shape):
            return None
        return math.log(self.shape) if self.shape else NO_SHAPE

    @property
    def _working_shape(self) -> float:
        return self.shape or math.exp(NO_SHAPE)

    def _log_means(self, eta: Floats) -> Floats:
        """Of the count part. At a shape of 0, its equation is for the mean over the shape."""
        return np.asarray(eta[0] if self.shape else eta[0] + NO_SHAPE)

    @property
    def names(self) -> tuple[str, ...]:
        return super().names if self.scale == "response" else (self.scale,)

    def on_scale(self, scale: str) -> Predictor:
        check_choice("type", scale, (*SCALES, "link"))
        if scale == "count" and not self.shape:
            raise NotOffered("At a shape of 0 the count part's own mean is 0. Use type='response'.")
        return self if scale == "link" else replace(self, scale=scale)

    def means(self, eta: Floats) -> Floats:
        return self._predicted(eta)[0][None]

    def written(self, eta: Sequence[Expr]) -> Written:
        mean, chance = exp(eta[0]), LINKS["logit"].written(eta[1])
        rest, zero = 1 / (1 + exp(eta[1])), exp(-mean)
        if 0 < self.shape < math.inf:
            shape = named("shape", estimate(self.shape, {len(self.parameters): self.shape}))
            zero = (1 + mean / shape) ** -shape
        if self.scale == "zero":
            return Written.of_chances([chance])
        if self.scale == "p_zero":
            return Written.of_chances([rest if self.is_hurdle else chance + rest * zero])
        if self.scale == "response" and self.is_hurdle:
            # For a tiny mean, 1 - zero has no digits left, and the truncated mean is 1.
            truncated = mean / (1 - zero if self.shape else log(1 + mean))
            mean = chance * apply(
                "shown", truncated, case([(apply("<", mean, 1e-8), 1)], truncated)
            )
        elif self.scale == "response":
            mean = mean / (1 + exp(eta[1]))
        return Written([mean], LINKS["log"], [log(mean)], (0.0, math.inf))

    def slopes(self, eta: Floats) -> Floats:
        count = len(eta) + len(self.root) - len(self.parameters)
        return np.array(self._predicted(eta)[1 : 1 + count])[:, None]

    @np.errstate(all="ignore")
    def _predicted(self, eta: Floats) -> Sequence[Floats]:
        """The prediction, and its slopes in the two linear predictors and the log shape."""
        log_mean = self._log_means(eta)
        mean, chance, rest = np.exp(log_mean), expit(eta[1]), expit(-eta[1])
        none, turn = np.zeros(mean.shape), chance * rest
        if self.scale == "count":
            return mean, mean, none, none
        if self.scale == "zero":
            return chance, none, turn, none
        if self.is_hurdle and self.scale == "p_zero":
            return rest, none, -turn, none
        if self.scale == "response" and not self.is_hurdle:
            expected = np.where(rest == 0, 0.0, rest * mean)
            return expected, expected, -chance * expected, none
        inside = np.clip(log_mean, -EXTREME, EXTREME)
        log_zero, (by_mean, *by_shape), _ = log_chances(none, inside, self._log_shape, 1)
        zero, above, shape = np.exp(log_zero), -np.expm1(log_zero), sum(by_shape, none)
        if self.scale == "p_zero":
            return chance + rest * zero, rest * zero * by_mean, turn * above, rest * zero * shape
        expected = np.where(chance == 0, 0.0, chance * np.fmax(mean, np.exp(inside)) / above)
        lift = expected * zero / above
        return expected, expected + lift * by_mean, expected * rest, lift * shape

    @np.errstate(all="ignore")
    def bounds(self, means: Floats, margins: Floats) -> tuple[Floats, Floats]:
        """Symmetric in the log of a mean, or in the log odds of a chance."""
        if self.scale in ("zero", "p_zero"):
            reach = margins / (means * (1 - means))
            return expit(logit(means) - reach), expit(logit(means) + reach)
        return means * np.exp(-margins / means), means * np.exp(margins / means)

    def intervals(
        self, x: Sequence[Matrix], eta: Floats, critical: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Where a part is at a limit, these come from the other part, if that has any say."""
        se = super().intervals(x, np.clip(eta, -5 * EXTREME, 5 * EXTREME), critical)[0]
        se[(se < math.exp(-EXTREME / 2)) & np.isinf(eta).any(axis=0)] = np.nan
        return se, *self.bounds(self.means(eta), critical * se)

    def scores(self, eta: Floats) -> Floats:
        """The mean, and then all that `log_losses` needs."""
        log_shapes = np.full(eta.shape[1:], math.log(self._working_shape))
        return np.array([self.means(eta)[0], self._log_means(eta), eta[1], log_shapes])

    def stand_in(self, mean: float) -> Floats:
        """Poisson's distribution."""
        zeta = mean + math.log(-math.expm1(-mean)) if self.is_hurdle else -EXTREME
        return np.array([[mean], [math.log(mean)], [zeta], [math.inf]])

    @property
    def log_losses(self) -> UnitDeviance:
        return partial(_log_losses, self.is_hurdle)

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        return -self.log_losses(y, self.scores(eta))

    def least_losses(self, y: Floats) -> Floats:
        """Of the saturated model, in which each row has two parts of its own, at this shape."""
        counts, places = np.unique(np.maximum(y, 1), return_inverse=True)
        eta = np.log(counts)
        if self.is_hurdle:  # bisect for the mean that truncation raises to the count
            certain, step = np.full(len(eta), EXTREME), EXTREME
            for _ in range(40):
                step /= 2
                eta += step * np.sign(hurdled(counts, eta, certain, self._log_shape, 1).first[0])
            best = hurdled(counts, eta, certain, self._log_shape, 0).value
        else:
            best = log_chances(counts, eta, self._log_shape).value
        return np.where(y > 0, -best[places], 0.0)

    @np.errstate(all="ignore")
    def variances(self, eta: Floats) -> Floats:
        """Either model scales the count part's chances above zero by one factor."""
        mean, own = self.means(eta)[0], np.exp(self._log_means(eta))
        return np.asarray(mean * (1 + own * (1 + 1 / self._working_shape) - mean))

    @np.errstate(all="ignore")
    def tails(self, y: Floats, eta: Floats) -> Floats:
        """The chances of a count at or below `y`, and above it."""
        mean, chance = np.exp(np.clip(self._log_means(eta), -EXTREME, EXTREME)), expit(eta[1])
        below, above = count_tails(y, mean, self._working_shape)
        if self.is_hurdle:
            zero, crossing = count_tails(np.zeros(1), mean, self._working_shape)
            between = np.where(zero < 0.5, below - zero, crossing - above) / crossing
            found = expit(-eta[1]) + chance * between, chance * above / crossing
        else:
            found = chance + expit(-eta[1]) * below, expit(-eta[1]) * above
        return np.array(found)


@np.errstate(all="ignore")
def _log_losses(is_hurdle: bool, y: Floats, scores: Floats) -> Floats:
    """Each refit has its own shape, so the rows are taken in runs of one shape."""
    stacked = np.broadcast_arrays(y, *scores[1:])
    y, eta, zeta, log_shapes = (each.ravel() for each in stacked)
    eta, losses = np.maximum(eta, -5 * EXTREME), np.empty(len(y))
    order = np.argsort(log_shapes, kind="stable")
    ordered = log_shapes[order]
    for rows in np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1):
        log_shape = None if np.isinf(log_shapes[rows[0]]) else log_shapes[rows[0]]
        terms = hurdled if is_hurdle else inflated
        losses[rows] = -terms(y[rows], eta[rows], zeta[rows], log_shape, 0).value
    return losses.reshape(stacked[0].shape)
