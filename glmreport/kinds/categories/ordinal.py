"""Ordinal regression: P(level j or lower) = F(threshold j - linear predictor)."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri

from glmreport.data.columns import Floats
from glmreport.engine.basis import find_basis
from glmreport.engine.expressions import Expr, estimate, named
from glmreport.engine.links import LARGEST_EXPONENT, LINKS
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import Summable
from glmreport.errors import GlmReportError, NotOffered, check_choice
from glmreport.formula import Design
from glmreport.kinds.base.loglik import Surface
from glmreport.kinds.base.maximum import Maximum, find_maximum
from glmreport.kinds.categories.common import (
    LevelsDiagnostics,
    LevelsEstimator,
    LevelsFit,
    LevelsPredictor,
)
from glmreport.kinds.categories.cumulative import Cumulative, log_between
from glmreport.kinds.categories.parallel import OrdinalSlopes
from glmreport.model import About, Diagnostics, Fitted, Outcome, Predictor, Ratio
from glmreport.model.outcome import level_weights
from glmreport.model.predictor import Written

MOST_LEVELS_AVERAGED = 60  # each level's probability has a slope in every threshold


class OrdinalPredictor(LevelsPredictor):
    @property
    def thresholds(self) -> Floats:
        return self.far_values[self.spans[0].stop :]

    def _gaps(self, eta: Floats) -> Floats:
        """Each threshold less the linear predictor."""
        return np.asarray(np.subtract.outer(self.thresholds, eta[0]))

    def _tails(self, eta: Floats) -> Floats:
        """The probabilities at or below each threshold, and above it."""
        assert self.link.tails is not None
        gaps = np.clip(self._gaps(eta), -LARGEST_EXPONENT, LARGEST_EXPONENT)
        with np.errstate(all="ignore"):
            return np.minimum(np.exp(self.link.tails.logs(gaps)), 1.0)

    def means(self, eta: Floats) -> Floats:
        under, over = self._tails(eta)
        middle = np.where(under[:-1] < 0.5, under[1:] - under[:-1], over[:-1] - over[1:])
        return np.concatenate([under[:1], np.maximum(middle, 0), over[-1:]])

    def written(self, eta: Sequence[Expr]) -> Written:
        under = self._written_cumulative(eta[0])
        return Written.of_chances([under[0], *(b - a for a, b in pairwise(under)), 1 - under[-1]])

    def _written_cumulative(self, eta: Expr) -> list[Expr]:
        rows = enumerate(self.thresholds, self.spans[0].stop)
        under = (self.link.written(estimate(value, {row: 1}) - eta) for row, value in rows)
        pairs = zip(self.outcome.levels, under, strict=False)
        return [named(f"P(≤ {level})", each) for level, each in pairs]

    def _of_cumulative(self, changes: Floats) -> Floats:
        """The changes in the predictions, from those in the probabilities below each threshold."""
        return np.diff(changes, axis=0, prepend=0, append=0)

    def slopes(self, eta: Floats) -> Floats:
        if len(self.outcome.levels) > MOST_LEVELS_AVERAGED:
            raise NotOffered(
                f"Effects on each level's probability are offered for up to {MOST_LEVELS_AVERAGED} "
                "levels. Use the coefficients, or predict() at chosen values."
            )
        densities = self.link.slope(self._gaps(eta))
        own = np.einsum("jk,k...->jk...", self._of_cumulative(np.eye(len(densities))), densities)
        return np.concatenate([-own.sum(axis=1)[None], own.swapaxes(0, 1)])

    def intervals(
        self, x: Sequence[Matrix], eta: Floats, critical: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """A level has two thresholds, so the cost is linear in their number."""
        root, span = self.parameters.covariance.root, self.spans[0]
        own, densities = root[span.stop :], self.link.slope(self._gaps(eta))
        with_eta, of_eta = x[0].times(own @ root[span].T), x[0].squared_lengths(root[span])
        variances = (own**2).sum(axis=1)[:, None] - 2 * with_eta + of_eta
        adjacent = np.vecdot(own[:-1], own[1:])[:, None] - with_eta[:-1] - with_eta[1:] + of_eta
        squares = self._variances(
            densities**2 * variances, densities[:-1] * densities[1:] * adjacent
        )
        se = np.sqrt(np.maximum(squares, 0))
        return se, *self.bounds(self.means(eta), critical * se)

    def _variances(self, cumulative: Floats, adjacent: Floats) -> Floats:
        middle = cumulative[:-1] + cumulative[1:] - 2 * adjacent
        return np.concatenate([cumulative[:1], middle, cumulative[-1:]])

    def _open_differences(self, eta: Floats, moves: Floats, others: Floats) -> Floats:
        return others[..., None] - moves

    def _breaks_aliasing(self, x: Matrix) -> Any:
        # Every threshold has the same part in a dependency: that of an intercept.
        aliasing, span = self.parameters.aliasing, self.spans[0]
        moves = x.times(aliasing.null[:, span]) - aliasing.null[:, -1:]
        size = x.absolute().times(np.abs(aliasing.null[:, span]))
        size += (np.abs(aliasing.null[:, span]) @ aliasing.sizes[span])[:, None]
        return (np.abs(moves) > 1e-10 * size).any(axis=0)

    def on_scale(self, scale: str) -> Predictor:
        check_choice("type", scale, ("response", "link", "exceedance"))
        if scale != "exceedance":
            return self
        return Exceedance(**{each.name: getattr(self, each.name) for each in fields(self)})


class Exceedance(OrdinalPredictor):
    """The probability of each level but the lowest, or of any higher one."""

    @property
    def names(self) -> tuple[str, ...]:
        return super().names[1:]

    def means(self, eta: Floats) -> Floats:
        return np.asarray(self._tails(eta)[1])

    def written(self, eta: Sequence[Expr]) -> Written:
        return Written.of_chances([1 - each for each in self._written_cumulative(eta[0])])

    def _of_cumulative(self, changes: Floats) -> Floats:
        return -changes

    def _variances(self, cumulative: Floats, adjacent: Floats) -> Floats:
        return cumulative


class OrdinalDiagnostics(LevelsDiagnostics):
    model: "OrdinalFit"

    def residuals(self, type: str, seed: int) -> Floats:
        """The "response" residual is P(a lower level than the row's) - P(a higher one)."""
        check_choice("type", type, ("deviance", "response", "quantile"))
        fit, link = self.model.estimate, self.model.estimator.link
        y, upper, lower, _ = self.model.cumulative.place(self.model.rows, fit.theta + fit.far)
        log_p, under = log_between(link, upper, lower), link.mean(lower)
        if type == "quantile":
            return np.asarray(
                ndtri(under + np.exp(log_p) * np.random.default_rng(seed).random(len(y)))
            )
        gap = under - (1 - link.mean(upper))
        return gap if type == "response" else np.copysign(np.sqrt(np.abs(2 * log_p)), gap)


class OrdinalFit(LevelsFit):
    @cached_property
    def predictor(self) -> OrdinalPredictor:
        link, examples = self.estimator.link, self.sample.examples
        return OrdinalPredictor({"": self.design}, self.parameters, self.outcome, link, examples)

    @cached_property
    def about(self) -> About:
        link = self.estimator.link.name
        words = {"logit": "logistic", "cloglog": "complementary log-log"}.get(link, link)
        return About(
            title=f"Ordinal model, cumulative {link} link",
            name=f"ordinal {words} regression",
            fitted_by=self.fitted_by,
            family="ordinal",
            method="ML",
            # Under cloglog the exponential is the inverse of a hazard ratio.
            ratio=Ratio.ODDS if link == "logit" else None,
            methods="Each predictor is taken to have the same effect at every threshold between "
            "levels, and a positive coefficient makes higher levels more likely.",
        )

    @property
    def diagnostics(self) -> Diagnostics:
        return OrdinalDiagnostics(self)

    @property
    def cumulative(self) -> Cumulative:
        assert isinstance(self.estimate.loglik, Cumulative)
        return self.estimate.loglik

    @property
    def parallel_slopes(self) -> OrdinalSlopes:
        return OrdinalSlopes(self)

    def with_link(self, link: str) -> Fitted:
        check_choice("link", link, Ordinal.links)
        other = replace(self, estimator=replace(self.estimator, link=LINKS[link]))
        return other.with_design(self.design)


class Ordinal(LevelsEstimator):
    links = ("logit", "probit", "cloglog")
    fitted_type = OrdinalFit

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.recipe.formula.has_intercept:
            raise GlmReportError(
                "An ordinal model's thresholds are its intercepts, so it cannot do without one. "
                "Leave 0 or -1 out of the formula."
            )

    def labels(self, design: Design, outcome: Outcome) -> tuple[str, ...]:
        return (*design.labels, *(f"{low}|{high}" for low, high in pairwise(outcome.levels)))

    def _reported(self, design: Design) -> Design:
        return design.with_intercept(shown=False)

    def cost(self, model: Fitted) -> float:
        by_row = (3e-7 if self.link.name == "logit" else 1e-6) + 1e-9 * len(
            model.design.labels
        ) ** 2
        return 2e-3 + by_row * model.nrows + 1e-10 * model.rank**3

    def estimate(self, rows: Summable, design: Design, outcome: Outcome) -> Maximum:
        basis, weights, offset = find_basis(rows), level_weights(rows, outcome), 0.0
        rows = basis.apply(rows, overwrite=True)
        if rows.example.offset is not None:
            (offset,) = rows.total(lambda block: (block.weighted_sum(np.asarray(block.offset)),))
        shares = weights.cumsum()[:-1] / weights.sum()
        loglik = Cumulative(self.link, rows.ncols, shares, offset / weights.sum())
        return find_maximum(Surface(rows, loglik), loglik.coordinates(basis))
