"""Rubin's rules: one set of estimates from a model's fits to several imputations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from glmreport.data.columns import Floats
from glmreport.model.parameters import Covariance, Hypothesis, Parameters


@dataclass(frozen=True, eq=False)
class PooledCovariance(Covariance):
    """`root` is of the total covariance, and `df` is what complete data would have."""

    within: Floats = field(kw_only=True)  # a root of the mean of the fits' covariances
    between: Floats = field(kw_only=True)  # of (1 + 1/m) times their estimates'; it has m columns

    @property
    def imputations(self) -> int:
        return int(self.between.shape[1])

    def df_of(self, gradients: Floats) -> Floats:
        return self.barnard_rubin(self._share_between(gradients))

    def missing_information(self, gradients: Floats) -> Floats:
        """The fraction of it in each estimate with such a gradient."""
        share = self._share_between(gradients)
        return share + (1 - share) * 2 / (self.barnard_rubin(share) + 3)

    def _share_between(self, gradients: Floats) -> Floats:
        gradients = gradients[..., : len(self.root)]  # without those by any ancillary parameter
        between, total = (np.linalg.norm(gradients @ r, axis=-1) for r in (self.between, self.root))
        return np.asarray((between / np.where(total > 0, total, 1)) ** 2)

    @np.errstate(divide="ignore")
    def barnard_rubin(self, share: Floats) -> Floats:
        return np.asarray(1 / (share**2 / (self.imputations - 1) + 1 / self._observed_df(share)))

    def _observed_df(self, share: Floats | float) -> Floats:
        return np.asarray((1 - share) * self.df * (1 - 2 / (self.df + 3)))

    def d1(
        self, estimates: Floats, hypothesis: Hypothesis, given: Hypothesis | None = None
    ) -> tuple[float, float]:
        """Li, Raghunathan and Rubin's statistic times its df, and the denominator's df.

        It tests what `hypothesis` adds to a weaker one that is taken as `given`.
        """
        normals, values, known = hypothesis.normals, hypothesis.values, given.df if given else 0
        # In these coordinates the covariance within imputations is the identity.
        axes, triangle = np.linalg.qr((normals @ self.within).T)
        moves = np.column_stack([normals @ estimates - values, normals @ self.between])
        moves = axes @ solve_triangular(triangle, moves, trans="T")
        if given and known:
            settled = np.linalg.qr((given.normals @ self.within).T)[0]
            moves -= settled @ (settled.T @ moves)
        count = hypothesis.df - known
        increase = float(np.sum(moves[:, 1:] ** 2)) / count
        return float(np.sum(moves[:, 0] ** 2)) / (1 + increase), self._d1_df(increase, count)

    def _d1_df(self, increase: float, count: int) -> float:
        """Reiter's for a small sample, wherever its expansion holds."""
        t, complete = count * (self.imputations - 1), float(self._observed_df(0.0))
        a = increase * t / max(t - 2, 1)
        c1, c2 = complete - 2 * (1 + a), complete - 4 * (1 + a)
        if t > 4 and 0 < c2 < math.inf:
            terms = (
                c1 / ((1 + a) ** 2 * c2)
                + (8 * c1 / c2 + 4) / ((1 + a) * c2)
                + 4 / (c1 * c2)
                + 16 * c1 / c2**3
                + 8 / c2**2
            )
            return 4 + 1 / (1 / c2 + a**2 * terms / (t - 4))
        if not increase:
            return complete
        large = t * (1 + 1 / count) * (1 + 1 / increase) ** 2 / 2
        if t > 4:
            large = 4 + (t - 4) * (1 + (1 - 2 / t) / increase) ** 2
        return 1 / (1 / large + (1 + increase) / complete)


def pooled(fits: Sequence[Parameters], df_resid: int) -> Parameters:
    """The fits have the same labels and aliasing. Under separation in any, so is the mean."""
    m, first = len(fits), next((each for each in fits if each.separation), fits[0])
    mean, own = np.mean([each.finite for each in fits], axis=0), first.covariance
    if not own.exists:
        return replace(first, finite=mean)
    estimates, roots = [each.finite for each in fits], [each.covariance.root for each in fits]
    apart = [rows for each in fits if (rows := each.covariance.ancillary) is not None]
    if len(apart) == m:
        roots = [*map(np.vstack, zip(roots, apart, strict=True))]
        logs = [np.log([value for value, _ in each.ancillary.values()]) for each in fits]
        estimates = [*np.hstack([estimates, logs])]
    between = (estimates - np.mean(estimates, axis=0)).T * math.sqrt((1 + 1 / m) / (m - 1))
    within = _narrowed(np.hstack(roots)) / math.sqrt(m)
    total, size = _narrowed(np.hstack([within, between])), len(mean)
    fields: dict[str, Any] = vars(own) | {
        "root": total[:size],
        "df": min(df_resid, *(each.covariance.df for each in fits)),
        "ancillary": total[size:] if len(apart) == m else None,
    }
    ancillary = {name: _shape([fit.ancillary[name] for fit in fits]) for name in first.ancillary}
    covariance = PooledCovariance(**fields, within=within[:size], between=between[:size])
    return replace(first, finite=mean, covariance=covariance, ancillary=ancillary)


def _narrowed(root: Floats) -> Floats:
    """A root of the same matrix, with no more columns than rows."""
    return np.asarray(np.linalg.qr(root.T, mode="r")).T


@np.errstate(all="ignore")
def _shape(found: Sequence[tuple[float, float]]) -> tuple[float, float]:
    values, errors = np.array(found).T
    if np.isinf(values).any():  # its inverse, a variance, is then 0
        return float(1 / np.mean(1 / values)), math.nan
    variance = np.mean(errors**2) + (1 + 1 / len(values)) * values.var(ddof=1)
    return float(values.mean()), float(np.sqrt(variance))
