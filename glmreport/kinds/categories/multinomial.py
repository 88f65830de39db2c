"""Multinomial regression: an equation for each level's log odds against the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.basis import find_basis
from glmreport.engine.expressions import Expr, exp, total
from glmreport.engine.rows import Rows, Summable
from glmreport.errors import GlmReportError
from glmreport.formula import Design
from glmreport.kinds.base.coordinates import Coordinates
from glmreport.kinds.base.loglik import LogLikelihood, Surface
from glmreport.kinds.base.maximum import Maximum, find_maximum
from glmreport.kinds.categories.common import (
    LevelsEstimator,
    LevelsFit,
    LevelsPredictor,
)
from glmreport.model import About, Fitted, Outcome, Ratio
from glmreport.model.outcome import level_weights
from glmreport.model.predictor import Written

MOST_COEFFICIENTS = 2_000
SAFE = 300.0  # log odds whose exponentials can be summed without overflow


def _with_reference(eta: Floats) -> Floats:
    return np.concatenate([np.zeros((1, *eta.shape[1:])), eta])


def _softmax(eta: Floats) -> tuple[Floats, Floats]:
    """Every level's probability, and the log of the sum of their odds against the reference."""
    odds, largest = _with_reference(eta), 0.0
    if not eta.max(initial=0) < SAFE:
        odds -= (largest := odds.max(axis=0))
    np.exp(odds, out=odds)
    odds /= (total := odds.sum(axis=0))
    return odds, largest + np.log(total)


@dataclass(frozen=True, eq=False)
class Softmax(LogLikelihood):
    coef: Floats  # to start from: equations by columns

    def start(self) -> Floats:
        return self.coef.ravel()

    def _eta(self, block: Rows, theta: Floats) -> Floats:
        return block.x.times(theta.reshape(self.coef.shape))

    def _hits(self, block: Rows) -> Floats:
        return np.asarray(block.y == np.arange(1, len(self.coef) + 1)[:, None])

    def _residuals(self, block: Rows, theta: Floats) -> Floats:
        eta = self._eta(block, theta)
        if not eta.max(initial=0) < SAFE:
            return self._hits(block) - _softmax(eta)[0][1:]
        odds = np.exp(eta, out=eta)  # most passes need no more than this
        odds /= 1 + odds.sum(axis=0)
        return np.subtract(self._hits(block), odds, out=odds)

    def _deviance(self, block: Rows, eta: Floats, log_total: Floats) -> float:
        return 2 * float(block.weighted_sum(log_total - (eta * self._hits(block)).sum(axis=0)))

    def deviance(self, block: Rows, theta: Floats) -> float:
        eta = self._eta(block, theta)
        return self._deviance(block, eta, _softmax(eta)[1])

    def score(self, block: Rows, theta: Floats) -> Floats:
        return block.x.sums(block.weigh(self._residuals(block, theta))).ravel()

    def derivatives(self, block: Rows, theta: Floats) -> tuple[float, Floats, Floats]:
        eta, (count, width) = self._eta(block, theta), self.coef.shape
        shares, log_total = _softmax(eta)
        shares, information = shares[1:], np.empty((count, width, count, width))
        first, second = np.triu_indices(count)
        # Positive weights halve the work of a wide product.
        grams = np.empty((len(first), width, width))
        for gram, j, k in zip(grams, first, second, strict=True):
            gram[:] = block.x.gram(
                block.weigh(shares[j] * (1 - shares[k] if j == k else shares[k]))
            )
        grams[first != second] *= -1
        information[first, :, second] = information[second, :, first] = grams
        score = block.x.sums(block.weigh(self._hits(block) - shares)).ravel()
        square = information.reshape(len(theta), len(theta))
        return self._deviance(block, eta, log_total), score, square

    def row_scores(self, block: Rows, theta: Floats) -> Floats:
        scores = self._residuals(block, theta)[:, None] * block.x.to_array().T
        return scores.reshape(len(theta), block.nrows).T

    def linear(self, block: Rows, thetas: Floats) -> Floats:
        count, width = self.coef.shape
        eta = block.x.times(thetas.reshape(len(thetas) * count, width))
        return eta.reshape(len(thetas), count, block.nrows)

    def margins(self, block: Rows, thetas: Floats) -> Floats:
        eta = _with_reference(self.linear(block, thetas).swapaxes(0, 1))
        own = np.take_along_axis(eta, block.y.astype(np.intp)[None, None], axis=0)
        return (own - eta).swapaxes(0, 1)


class MultinomialPredictor(LevelsPredictor):
    def means(self, eta: Floats) -> Floats:
        return _softmax(eta)[0]

    def written(self, eta: Sequence[Expr]) -> Written:
        # As differences, since an overflow in both parts of a ratio would leave no answer.
        shares = [1 / total([1, *map(exp, eta)])]
        for own in eta:
            others = (exp(other - own) for other in eta if other is not own)
            shares.append(1 / total([1, exp(-own), *others]))
        return Written.of_chances(shares)

    def slopes(self, eta: Floats) -> Floats:
        shares = self.means(eta)
        slopes, own = -shares[1:, None] * shares, np.arange(len(eta))
        slopes[own, own + 1] += shares[1:]
        return slopes

    def _open_differences(self, eta: Floats, moves: Floats, others: Floats) -> Floats:
        """Of the likeliest level from each other."""
        likeliest = np.nan_to_num(_with_reference(eta)).argmax(axis=0)
        moves = _with_reference(moves.swapaxes(0, 1))
        return (np.take_along_axis(moves, likeliest[None, None], axis=0) - moves).swapaxes(0, 1)


class MultinomialFit(LevelsFit):
    @cached_property
    def predictor(self) -> MultinomialPredictor:
        designs = dict.fromkeys(map(str, self.outcome.levels[1:]), self.design)
        link, examples = self.estimator.link, self.sample.examples
        return MultinomialPredictor(designs, self.parameters, self.outcome, link, examples)

    @cached_property
    def about(self) -> About:
        reference = f"{self.outcome.name} = {self.outcome.levels[0]}"
        return About(
            title="Multinomial model, logit link",
            name="multinomial logistic regression",
            fitted_by=self.fitted_by,
            family="multinomial",
            method="ML",
            ratio=Ratio.ODDS,
            methods=f"Each level has an equation for its odds against the reference, {reference}.",
            equation_note=f"Each sum is the log odds of its level against {reference}.",
        )


class Multinomial(LevelsEstimator):
    links = ("logit",)
    fitted_type = MultinomialFit

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.recipe.formula.offsets:
            raise GlmReportError(
                "A multinomial model has an equation for each level, so one offset has no meaning "
                "in it. Make that column a predictor."
            )

    def labels(self, design: Design, outcome: Outcome) -> tuple[str, ...]:
        return tuple(f"{level}: {label}" for level in outcome.levels[1:] for label in design.labels)

    def cost(self, model: Fitted) -> float:
        return 1.5e-3 + model.nrows * (1.2e-7 + 3e-10 * model.rank**2)

    def estimate(self, rows: Summable, design: Design, outcome: Outcome) -> Maximum:
        count = len(outcome.levels) - 1
        if count * rows.ncols > MOST_COEFFICIENTS:
            raise GlmReportError(
                f"{count} equations of {rows.ncols:,} columns make {count * rows.ncols:,} "
                f"coefficients, past the limit of {MOST_COEFFICIENTS:,}. Merge some levels."
            )
        basis = find_basis(rows)
        rows = basis.apply(rows, overwrite=True)
        coef = np.zeros((count, rows.ncols))
        if design.has_intercept:
            weights = level_weights(rows, outcome)
            coef[:, 0] = np.log(weights[1:] / weights[0])
        return find_maximum(Surface(rows, Softmax(coef)), Coordinates.of([basis] * count))
