"""Checks that an ordinal model's slopes are the same at every threshold.

The tests are score tests, which need no wider fit and so survive empty cells. They use the
expected information: with the observed one, a factor in 100 rows failed in 17% of simulations.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from glmreport.data.columns import Floats, Mask
from glmreport.engine.algebra import inverse_roots
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import Rows
from glmreport.errors import NotOffered
from glmreport.kinds.base.sandwich import Scores
from glmreport.kinds.categories.cumulative import Cumulative, log_between
from glmreport.model import Parameters
from glmreport.model.capabilities import ParallelSlopes
from glmreport.model.levels import MOST_THRESHOLDS, chosen_thresholds

if TYPE_CHECKING:
    from glmreport.kinds.categories.ordinal import OrdinalFit

MOST_PARAMETERS = 1_000
NEGLIGIBLE = 1e-30  # a probability
SINGULAR = 1e-9


@dataclass(frozen=True, eq=False)
class _Wider:
    """The model in which each column has a further slope at every threshold but the first."""

    loglik: Cumulative
    theta: Floats
    columns: Floats  # those of the design, centred, as combinations of the working ones

    @property
    def size(self) -> int:
        return len(self.theta) + len(self.columns) * (len(self.loglik.shares) - 1)

    def row_scores(self, block: Rows) -> Floats:
        """Of the model's own parameters, and then of the added ones."""
        place, z = self.loglik.place(block, self.theta), block.x.times(self.columns)[:, None]
        y, pulls = place[0], self.loglik.pulls(*place, only_first=True)
        cuts = np.arange(2, len(self.loglik.shares) + 1)[:, None]
        added = z * ((y + 1 == cuts) * pulls.above - (y == cuts) * pulls.below)
        own = self.loglik.row_scores(block, self.theta)
        return np.hstack([own, added.reshape(-1, block.nrows).T])

    def sums(self, block: Rows) -> tuple[Floats, Floats]:
        """The score, and its variance over the levels that each row might have had."""
        information = np.zeros((self.size, self.size))
        for level in range(len(self.loglik.shares) + 1):
            other = replace(block, y=np.full(block.nrows, float(level)))
            _, upper, lower, _ = self.loglik.place(other, self.theta)
            chances = np.exp(log_between(self.loglik.link, upper, lower))
            if (possible := chances > NEGLIGIBLE).any():
                scores = Matrix(self.row_scores(other.take(possible)))
                information += scores.gram(block.weigh(chances)[possible])
        return block.weighted_sum(self.row_scores(block).T), information


@dataclass(frozen=True, eq=False)
class OrdinalSlopes(ParallelSlopes):
    model: "OrdinalFit"

    @property
    def is_merged(self) -> bool:
        return len(self.model.outcome.levels) - 1 > MOST_THRESHOLDS

    def _cut_at(self, thresholds: list[int]) -> "OrdinalFit":
        """The fit with the levels between these thresholds merged, which changes no slope."""
        model, levels = self.model, self.model.outcome.levels
        kept = tuple(levels[at] for at in (*thresholds, thresholds[-1] + 1))
        outcome = replace(model.outcome, levels=kept)
        rows = model.summable_in(model.design.with_intercept(shown=True))
        rows = rows.map(partial(_merged, thresholds))
        estimate = model.estimator.estimate(rows, model.design, outcome)
        return replace(model, outcome=outcome, estimate=estimate)

    def by_threshold(self) -> Iterator[tuple[str, Parameters]]:
        for at in chosen_thresholds(self.model.level_counts):
            parameters = self._cut_at([at]).parameters
            yield parameters.labels[-1], parameters

    def score_tests(self, chosen: list[Mask]) -> list[tuple[float, int]]:
        model = self.model
        if self.is_merged:
            model = self._cut_at(chosen_thresholds(model.level_counts))
        fit, wider, is_fitted = model.estimate, _wider(model), ~model.parameters.aliased
        score, whole = fit.summable.total(wider.sums, wider.size // 4 + 1)
        own, added = slice(fit.rank), slice(fit.rank, None)
        root = fit.root @ inverse_roots(fit.root.T @ whole[own, own] @ fit.root)
        overlap, sizes = whole[added, own] @ root, np.sqrt(whole.diagonal()[added])
        information, variance = whole[added, added] - overlap @ overlap.T, None
        if model.recipe.has_sandwich:
            # What the model's own parameters explain of the added scores does not vary.
            efficient = np.hstack([-overlap @ root.T, np.eye(len(overlap))])
            variance = efficient @ _meat(model, wider) @ efficient.T
        slopes, copies = len(model.design.labels), len(model.outcome.levels) - 2
        masks = (mask[:slopes][is_fitted[:slopes]].repeat(copies) & (sizes > 0) for mask in chosen)
        return [_statistic(each, score[added], information, sizes, variance) for each in masks]


def _wider(model: "OrdinalFit") -> _Wider:
    fit, loglik = model.estimate, model.cumulative
    inverse = np.linalg.inv(fit.basis.matrix[~model.parameters.aliased]).astype(float)
    columns = inverse.T[: -len(loglik.shares), : loglik.ncols]
    totals, weight = fit.summable.total(
        lambda block: (block.x.sums(block.weigh(np.ones(block.nrows))), block.weight())
    )
    columns[:, 0] -= columns @ totals / weight
    wider = _Wider(loglik, fit.theta + fit.far, columns)
    if wider.size > MOST_PARAMETERS:
        raise NotOffered(
            f"The test of proportional odds would need more than {MOST_PARAMETERS:,} parameters. "
            "Test a smaller model."
        )
    return wider


def _meat(model: "OrdinalFit", wider: _Wider) -> Floats:
    rows = model.estimate.summable
    scores = Scores.of_rows(rows, wider.row_scores, wider.size, lambda block: wider.sums(block)[1])
    if model.sample.survey:
        return scores.survey_meat(model.sample.survey)
    return scores.meat() if rows.example.cluster is None else scores.cluster_meat()[0]


def _statistic(
    tested: Mask, score: Floats, information: Floats, sizes: Floats, variance: Floats | None
) -> tuple[float, int]:
    """Its df leave out the directions that have no information, as under separation."""
    block, scales = np.ix_(tested, tested), sizes[tested]
    spread, axes = np.linalg.eigh(information[block] / np.outer(scales, scales))
    root = axes[:, spread > SINGULAR] / np.sqrt(spread[spread > SINGULAR]) / scales[:, None]
    whitened, df = score[tested] @ root, root.shape[1]
    if variance is not None and df:
        spread, axes = np.linalg.eigh(root.T @ variance[block] @ root)
        if spread[0] <= SINGULAR * spread[-1]:
            return math.nan, df
        whitened = whitened @ axes / np.sqrt(spread)
    return float(whitened @ whitened), df


def _merged(thresholds: list[int], rows: Rows) -> Rows:
    return replace(rows, y=np.searchsorted(thresholds, rows.y).astype(float))
