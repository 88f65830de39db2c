"""Covariances whose degrees of freedom depend on what is tested.

Their `df` is that of the smallest factor, for whatever has none of its own.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from glmreport.data import records
from glmreport.data.columns import Floats, Mask
from glmreport.data.records import Record
from glmreport.engine.matrix import Matrix
from glmreport.kinds.mixed.solving.effects import EffectBlocks, GroupCodes
from glmreport.model import Covariance

FIRST_ROWS = 2_000
MINOR_SHARE = 0.25  # of the largest part of a combination's error, below which a part is ignored


@dataclass(frozen=True, eq=False, kw_only=True)
class Satterthwaite(Covariance):
    """As lmerTest computes them."""

    axes: Floats  # the root of the covariance that whitens the coefficients
    slopes: Floats  # of the whitened coefficients' covariance, for an SE of each variance

    df_varies = True

    @property
    def df_rule(self) -> Mapping[str, Floats]:
        return {"axes": self.axes, "slopes": self.slopes}

    @np.errstate(all="ignore")
    def df_of(self, gradients: Floats) -> Floats:
        whitened = gradients[..., : len(self.root)] @ self.axes
        changes = np.einsum("...i,kij,...j->...k", whitened, self.slopes, whitened, optimize=True)
        found = 2 * np.sum(whitened**2, axis=-1) ** 2 / np.sum(changes**2, axis=-1)
        return np.where(np.isfinite(found), found, self.df)

    def joint_df(self, normals: Floats) -> float:
        """Matches the mean of the F statistic, through independent contrasts."""
        axes = np.linalg.svd(normals @ self.root, full_matrices=False)[0]
        each = self.df_of(axes.T @ normals)
        if len(each) <= 1 or each.min() <= 2:
            return float(min(each, default=self.df))
        mean = np.sum(each / (each - 2))
        return float(2 * mean / (mean - len(each)))


@dataclass(frozen=True, eq=False, kw_only=True)
class BetweenWithin(Covariance):
    """A coefficient that only compares groups has as many as there are groups to spare."""

    each: Floats  # coefficient's

    df_varies = True

    @property
    def df_rule(self) -> Mapping[str, Floats]:
        return {"each": self.each}

    def df_of(self, gradients: Floats) -> Floats:
        parts = np.abs(gradients[..., : len(self.root)]) * np.linalg.norm(self.root, axis=1)
        matters = parts >= MINOR_SHARE * parts.max(axis=-1, keepdims=True, initial=0.0)
        found = np.where(matters, self.each, math.inf).min(axis=-1, initial=math.inf)
        return np.where(np.isfinite(found), found, self.df)

    def joint_df(self, normals: Floats) -> float:
        return float(min(self.df_of(normals), default=self.df))


def with_df_rule(plain: Covariance, rule: Record) -> Covariance:
    """A file's covariance, with the `df_rule` that was saved beside it."""
    size = len(plain.root)
    if "each" in rule:
        return BetweenWithin(**vars(plain), each=records.array(rule["each"], (size,)))
    axes = records.array(rule["axes"], (size, -1))
    slopes = records.array(rule["slopes"], (-1, axes.shape[1], axes.shape[1]))
    return Satterthwaite(**vars(plain), axes=axes, slopes=slopes)


def between_within(x: Matrix, is_estimated: Mask, effects: EffectBlocks, size: float) -> Floats:
    """For each design column. It is between groups if their random columns can imitate it."""
    df, largest = np.full(x.ncols, math.inf), effects.groupings[0].count
    for grouping in dict.fromkeys(effects.groupings):
        own = [at for at, each in enumerate(effects.groupings) if each is grouping]
        # The intercept's columns share its groups, and those of the slopes share theirs.
        intercepts, left = [at for at in own if effects.columns[at] is None], is_estimated
        for chosen, width in ((intercepts, 1), (own, len(own) - len(intercepts))):
            if chosen and width:
                imitated = _imitated(x, left, effects, chosen)
                spare = grouping.count - math.ceil(imitated.sum() / width)
                df[imitated], left = np.minimum(df[imitated], spare), left & ~imitated
    within = max(size - largest - np.sum(is_estimated & np.isinf(df)), largest - is_estimated.sum())
    return np.maximum(np.where(np.isinf(df), within, df), 1)


def _imitated(x: Matrix, candidates: Mask, effects: EffectBlocks, own: list[int]) -> Mask:
    """Which columns of `x` these random columns of one factor can imitate."""
    imitated = candidates.copy()
    for rows in (slice(FIRST_ROWS), slice(None)):  # a few rows rule most columns out
        codes = effects.groupings[own[0]].codes[rows]
        columns = x.keep(imitated).take(effects.order[rows]).to_array().T
        random = [effects.weighted(at, np.ones(x.nrows))[rows] for at in own]
        codes = np.unique(codes, return_inverse=True)[1] if rows.stop else codes
        imitated[imitated] = _is_imitated(columns, random, GroupCodes(codes, codes.max() + 1))
    return imitated


def _is_imitated(columns: Floats, random: list[Floats], grouping: GroupCodes) -> Mask:
    """By Gram-Schmidt within each group."""
    left = np.vstack([*random, columns])
    for _ in random:
        pivot, left = left[0], left[1:]
        squares = grouping.sums(pivot**2)
        slopes = grouping.sums(left * pivot) / np.where(squares > 1e-18, squares, math.inf)
        left -= grouping.expand(slopes) * pivot
    return np.asarray(np.sum(left**2, axis=1) <= 1e-22 * np.sum(columns**2, axis=1))
