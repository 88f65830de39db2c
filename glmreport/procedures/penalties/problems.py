"""The penalised objective, for all the rows and for each fold's training rows together.

It is glmnet's: half the weighted mean deviance, plus the strength times the sum over columns of
`mix |b| + (1 - mix) b^2 / 2`, where b is the coefficient of the standardised column.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import Rows
from glmreport.kinds.glm.families import Family
from glmreport.procedures.penalties.quadratic import Curvature, Factored, Gram

CONSTANT = 1e-10  # a column's variance in a fold, as a share of that in all the rows


@dataclass(frozen=True, eq=False)
class Standardised:
    """Dense rows whose columns, after the intercept, have mean 0 and variance 1, or are all 0."""

    rows: Rows
    means: Floats
    scales: Floats

    @classmethod
    def of(cls, rows: Rows) -> Self:
        weights = rows.weigh(np.ones(rows.nrows)) / rows.weight()
        x = rows.x.to_array()
        x = np.subtract(x, first := x[0], order="C")  # a constant column becomes exactly 0
        x -= (means := weights @ x)
        scales = np.sqrt(np.einsum("i,ij,ij->j", weights, x, x))
        scales[scales == 0] = 1.0
        x /= scales
        x[:, 0] = 1.0
        return cls(replace(rows, x=Matrix(x)), first + means, scales)

    def to_design(self, theta: Floats) -> Floats:
        coef = theta / self.scales
        coef[0] -= coef[1:] @ self.means[1:]
        return coef


@dataclass(frozen=True, eq=False)
class Problems:
    """Arrays have a row for each problem. The first has all the rows, and the k-th lacks fold k."""

    rows: Rows  # standardised
    family: Family
    weights: Floats  # each problem's add up to 1
    lasso: Floats  # the two penalties of each coefficient, at a strength of 1
    ridge: Floats
    varies: Mask  # a column that does not is held at 0

    @classmethod
    def of(
        cls, rows: Rows, family: Family, mix: float, is_penalised: Mask, folds: Ints | None = None
    ) -> Self:
        kept = np.ones((1, rows.nrows), bool)
        if folds is not None:
            kept = folds != np.arange(-1, folds.max() + 1)[:, None]
        weights = rows.weigh(kept.astype(float))
        weights /= weights.sum(axis=1, keepdims=True)
        # Each fold standardises for itself, which in shared columns only rescales its penalties.
        x = rows.x.dense
        variances = weights @ x**2 - (weights @ x) ** 2
        varies = variances > CONSTANT
        varies[:, 0] = True
        variances = np.where(varies & is_penalised, variances, 0.0)
        factor = (rows.ncols - 1) / max(is_penalised.sum(), 1)  # glmnet's factors average 1
        ridge = factor * (1 - mix) * variances
        if (family.name, family.link.name) == ("gaussian", "identity"):
            y = rows.y if rows.offset is None else rows.y - rows.offset  # glmnet scales this too
            spreads = np.sqrt(np.vecdot(weights, (y - (weights @ y)[:, None]) ** 2))
            ridge /= np.where(spreads > 0, spreads, 1.0)[:, None]
        return cls(rows, family, weights, factor * mix * np.sqrt(variances), ridge, varies)

    def whole(self) -> Self:
        """The problem of all the rows, alone."""
        arrays = self.weights[:1], self.lasso[:1], self.ridge[:1], self.varies[:1]
        return type(self)(self.rows, self.family, *arrays)

    def scores(self, thetas: Floats) -> Floats:
        def score(block: Rows) -> tuple[Floats]:
            assert block.weights is not None
            return (block.x.sums(self.family.score(block.eta(thetas), block.y) * block.weights.T),)

        # Blocks this short stay in cache between the two products of a pass.
        return replace(self.rows, weights=self.weights.T).total(score, self.rows.ncols)[0]

    def deviances(self, thetas: Floats) -> Floats:
        """Weighted means."""
        deviances = self.family.deviance(self.rows.eta(thetas), self.rows.y)
        return np.asarray(np.vecdot(np.where(self.weights > 0, deviances, 0.0), self.weights))

    def objectives(self, thetas: Floats, strength: float) -> Floats:
        penalties = np.vecdot(self.lasso, np.abs(thetas)) + np.vecdot(self.ridge, thetas**2) / 2
        return np.asarray(self.deviances(thetas) / 2 + strength * penalties)

    def curvature(self, thetas: Floats, is_shared: bool = False) -> Curvature:
        """`is_shared` gives every problem the first one's."""
        rows, family, own = self.rows, self.family, slice(1 if is_shared else None)
        is_observed = family.is_concave and not family.is_canonical
        information = family.derivatives(rows.eta(thetas[own]), rows.y, is_observed)[1]
        information = np.where(self.weights[own] > 0, information * self.weights[own], 0.0)
        information = np.maximum(information, 0.0)
        if rows.ncols > rows.nrows:
            return Factored(rows.x.dense, np.broadcast_to(information, self.weights.shape))
        grams = [
            sum(rows.x.take(span).gram(each[span]) for span in rows.spans()) for each in information
        ]
        return Gram(np.broadcast_to(np.array(grams), (len(thetas), rows.ncols, rows.ncols)))
