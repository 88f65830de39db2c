"""A model's estimates with their covariance, and linear hypotheses about them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.linalg import blas, solve_triangular

from glmreport.data.columns import Floats, Mask
from glmreport.engine.basis import departures
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import Rows
from glmreport.engine.separation import Separation
from glmreport.errors import GlmReportError, close_names, quoted

NEGLIGIBLE = 1e-8
# A sandwich's root comes from eigenvalues, so its rounding error is the square root of the usual.
SINGULAR = 1e-6


@dataclass(frozen=True, eq=False)
class Covariance:
    """Each root has a row for each parameter. Sums of squares keep digits that x'Vx would lose."""

    root: Floats  # root @ root.T is the covariance
    model_root: Floats  # of the inverse information, which is never singular as a sandwich can be
    df: float = math.inf  # of the t distribution for tests and intervals
    clusters: int | None = None
    lone: Floats | None = None  # the part of a root that single clusters alone determine
    strata: int | None = None  # of a survey, those that have fitted rows
    ancillary: Floats | None = None  # further rows of `root`, for the logs of ancillary parameters
    exists: bool = True

    df_varies: ClassVar[bool] = False  # whether each estimate and each test has its own

    def with_ancillary(self, count: int) -> "Covariance":
        """With its last parameters set apart."""
        root, lone = self.root, None if self.lone is None else self.lone[:-count]
        own, apart, model_root = root[:-count], root[-count:], self.model_root[:-count]
        return replace(self, root=own, model_root=model_root, lone=lone, ancillary=apart)

    def df_of(self, gradients: Floats) -> Floats:
        """The df of each estimate with such a gradient. Under pooled imputations they differ."""
        return np.full(gradients.shape[:-1], self.df)

    @property
    def df_rule(self) -> Mapping[str, Floats]:
        """What `df_of` needs beyond the root, for a model's file and a calculator."""
        return {}

    def joint_df(self, normals: Floats) -> float:
        """The denominator's, in an F test of these combinations."""
        return self.df

    @property
    def imputations(self) -> int:
        """The fits that were pooled."""
        return 1

    @classmethod
    def absent(cls, size: int) -> "Covariance":
        """Of estimates that have no standard errors, and so no tests or intervals."""
        root = np.full((size, 1), np.nan)
        return cls(root, root, exists=False)


@dataclass(frozen=True, eq=False)
class Aliasing:
    """The parameters whose columns depend on earlier ones."""

    columns: Mask
    null: Floats  # for each, a change of the parameters that changes no fitted value
    sizes: Floats  # the root mean square of every parameter's column


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """`normals @ parameters = values`, in independent equations."""

    normals: Floats
    values: Floats

    @property
    def df(self) -> int:
        return len(self.values)


@dataclass(frozen=True, eq=False)
class Parameters:
    """Each equation's coefficients in turn, and then any that belong to none."""

    labels: tuple[str, ...]
    finite: Floats  # 0 where aliased; under separation, the fit of the rows that are not separated
    covariance: Covariance
    aliasing: Aliasing
    separation: Separation | None = None
    # Estimates that are no coefficients, such as a shape, each with its standard error.
    ancillary: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def aliased(self) -> Mask:
        return self.aliasing.columns

    @property
    def estimable(self) -> Mask:
        """Those whose values would be the same whichever dependent columns were left out."""
        return np.asarray(~self.aliasing.null.any(axis=0))

    @property
    def rank(self) -> int:
        return len(self) - len(self.aliasing.null)

    @cached_property
    def values(self) -> Floats:
        """Infinite where separated, and NaN where the data do not determine them."""
        values = np.where(self.aliased, np.nan, self.finite)
        return values + self.separation.coef_limits if self.separation else values

    @property
    def left_open(self) -> Mask:
        """Those that can take any value, since other columns separate the same rows."""
        return np.isnan(self.values) & ~self.aliased

    def se(self) -> Floats:
        root = self.covariance.root
        lengths = list(map(blas.dnrm2, root)) if root.size else 0.0  # which cannot overflow
        return np.where(np.isfinite(self.values), lengths, np.nan)

    def vcov(self) -> Floats:
        root = np.where(np.isfinite(self.values)[:, None], self.covariance.root, np.nan)
        return root @ root.T if root.size else np.full((len(root), len(root)), np.nan)

    def position(self, label: str) -> int:
        if label in self.labels:
            return self.labels.index(label)
        close = close_names(str(label), self.labels)
        fix = f"Did you mean {quoted(close)}?" if close else f"They are {quoted(self.labels, 12)}."
        raise GlmReportError(f"{label!r} is not one of the model's coefficients. {fix}")

    def times(self, x: Matrix, span: slice, all_or_none: bool = False) -> Floats:
        """`x` times the parameters in `span`: infinite or NaN in a row that needs one that is.

        `all_or_none` saves time for an average: once one row is NaN, others may be too.
        """
        value, aliasing = x.times(self.finite[span]), self.aliasing
        if not (self.separation or len(aliasing.null)):
            return value

        def limits(block: Rows) -> Floats:
            moves = departures(block.x, aliasing.null[:, span], aliasing.sizes[span])
            found = np.where(moves.any(axis=0), np.nan, 0.0)
            if separation := self.separation:
                moves = departures(block.x, separation.null[:, span], separation.sizes[span])
                found += separation.limits(moves.T, all_or_none)
            return found

        return value + Rows(x, value).per_row(limits, stack=16)

    def are_aliased(self, combinations: Floats) -> Mask:
        """Which linear combinations depend on how aliasing was settled."""
        return np.asarray(self.aliased_along(combinations).any(axis=1))

    def aliased_along(self, combinations: Floats) -> Mask:
        """For each linear combination, the rows of `aliasing.null` that change it."""
        return _change_along(combinations, self.aliasing.null)

    def are_separated(self, combinations: Floats) -> Mask:
        """Which linear combinations change along a separating direction."""
        null = self.separation.null if self.separation else np.empty((0, len(self)))
        return np.asarray(_change_along(combinations, null).any(axis=1))

    def pinning(self, chosen: Mask, value: float = 0.0) -> Hypothesis:
        """That these parameters can be left out; or, given a value, that the unaliased one has it.

        Under aliasing the remaining columns stand in for some of those that go, and the hypothesis
        is only about the combinations that they cannot imitate.
        """
        if chosen[self.aliased].all():
            chosen = chosen & ~self.aliased
            mixes = np.eye(int(chosen.sum()))
        else:
            sizes = np.where(self.aliasing.sizes > 0, self.aliasing.sizes, 1.0)
            null = self.aliasing.null * sizes
            null /= np.linalg.norm(null, axis=1, keepdims=True)
            _, spread, axes = np.linalg.svd(null[:, chosen])
            mixes = axes[np.count_nonzero(spread > NEGLIGIBLE) :] * sizes[chosen]
        normals = np.zeros((len(mixes), len(self)))
        normals[:, chosen] = mixes
        return Hypothesis(normals, np.full(len(normals), value))

    def wald_statistic(self, hypothesis: Hypothesis) -> float:
        """NaN where an estimate is infinite, or the covariance is singular for want of clusters."""
        normals, covariance = hypothesis.normals, self.covariance
        if not hypothesis.df:
            return 0.0
        if self.are_separated(normals).any() or not np.isfinite(covariance.root).all():
            return math.nan
        # In units of the model's own errors, rank can be judged whatever the columns' scales.
        triangle = np.linalg.qr((normals @ covariance.model_root).T, mode="r")
        gap = solve_triangular(triangle, normals @ self.finite - hypothesis.values, trans="T")
        root = solve_triangular(triangle, normals @ covariance.root, trans="T")
        axes, spread, _ = np.linalg.svd(root, full_matrices=False)
        if spread[-1] <= SINGULAR * spread[0]:
            return math.nan
        return float(np.sum((gap @ axes / spread) ** 2))


def _change_along(combinations: Floats, directions: Floats) -> Mask:
    size = np.abs(combinations) @ np.abs(directions).T
    return np.asarray(np.abs(combinations @ directions.T) > NEGLIGIBLE * size)
