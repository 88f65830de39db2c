"""The random effects' design Z, which is never formed, and the parameters of their covariance.

A row has K random columns. The effects are one vector, with a run of levels for each column. They
are b = F u for standard normal u, where the K x K `factor` F has a triangular block for each term.
Arrays have rows or effects on their last axis, and may be stacks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from glmreport.data.columns import Floats, Ints

Value = TypeVar("Value", bound=np.generic)


@dataclass(frozen=True, eq=False)
class GroupCodes:
    codes: Ints  # from 0, with no level unused
    count: int

    @cached_property
    def _runs(self) -> "tuple[Ints, Ints, GroupCodes | None] | None":
        """The starts and lengths of runs of one level, and their levels unless those are in order.

        Rows are sorted by the largest factor, so it and any factor around it have few runs.
        """
        starts = np.flatnonzero(np.diff(self.codes, prepend=-1))
        levels, lengths = self.codes[starts], np.diff(starts, append=len(self.codes))
        if np.array_equal(levels, np.arange(self.count)):
            return starts, lengths, None
        is_few = 2 * len(starts) < len(self.codes)
        return (starts, lengths, GroupCodes(levels, self.count)) if is_few else None

    def sums(self, per_row: Floats) -> Floats:
        if self._runs:
            starts, _, levels = self._runs
            sums = np.add.reduceat(per_row, starts, axis=-1)
            return levels.sums(sums) if levels else sums
        flat = per_row.reshape(-1, len(self.codes))
        sums = np.array([np.bincount(self.codes, each, self.count) for each in flat], float)
        return sums.reshape(*per_row.shape[:-1], self.count)

    def expand(self, per_level: NDArray[Value]) -> NDArray[Value]:
        if self._runs:
            _, lengths, levels = self._runs
            return np.repeat(levels.expand(per_level) if levels else per_level, lengths, axis=-1)
        return per_level.take(self.codes, axis=-1)

    def of_levels(self, per_row: NDArray[Value]) -> NDArray[Value]:
        """One row's value for each level."""
        values = np.empty(self.count, per_row.dtype)
        values[self.codes] = per_row
        return values

    def is_constant(self, per_row: NDArray[Value]) -> bool:
        """Within each level."""
        return np.array_equal(self.of_levels(per_row)[self.codes], per_row)


@dataclass(frozen=True, eq=False)
class Block:
    """A term's correlated effects. Terms of one factor share its `GroupCodes`."""

    grouping: GroupCodes
    columns: Floats  # by rows


class EffectBlocks:
    """Blocks come by factor, from the largest to the smallest. Rows are sorted by the largest."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        given = list(dict.fromkeys(block.grouping for block in blocks))
        self.is_nested = all(inner.is_constant(outer.codes) for inner, outer in pairwise(given))
        keys = given[0].codes.astype(np.min_scalar_type(given[0].count))  # which sort faster
        self.order = np.argsort(keys, kind="stable")
        groupings = {each: GroupCodes(each.codes[self.order], each.count) for each in given}
        self.groupings = [groupings[b.grouping] for b in blocks for _ in b.columns]  # by column

        # Orthonormal columns make the fit the same whatever a slope's units and origin.
        triangles = [_triangle(block.columns) for block in blocks]
        self.to_design = np.linalg.inv(block_diag(*triangles))  # of working effects
        self.columns: list[Floats | None] = []  # None for a column of ones
        for block, triangle in zip(blocks, triangles, strict=True):
            for column in np.linalg.inv(triangle).T @ block.columns:
                is_ones = column.min() == column.max() == 1
                self.columns.append(None if is_ones else column[self.order])
        self.free = np.nonzero(block_diag(*(np.tri(len(each)) for each in triangles)))
        ends = accumulate((each.count for each in self.groupings), initial=0)
        self.spans = [slice(*pair) for pair in pairwise(ends)]
        self.width, self.size = len(self.columns), self.spans[-1].stop

    def factor(self, theta: Floats) -> Floats:
        factor = np.zeros((self.width, self.width))
        factor[self.free] = theta
        return factor

    @property
    def is_diagonal(self) -> Floats:
        """Of each parameter, as 0 or 1."""
        return np.eye(self.width)[self.free]

    def weighted(self, column: int, per_row: Floats) -> Floats:
        values = self.columns[column]
        return per_row if values is None else per_row * values

    def column_times(self, column: int, per_level: Floats) -> Floats:
        return self.weighted(column, self.groupings[column].expand(per_level))

    def times(self, effects: Floats) -> Floats:
        """Z b."""
        product = self.column_times(0, effects[..., self.spans[0]])
        for column in range(1, self.width):
            product += self.column_times(column, effects[..., self.spans[column]])
        return product

    def sums(self, per_row: Floats) -> Floats:
        """Z'r."""
        parts = [each.sums(self.weighted(at, per_row)) for at, each in enumerate(self.groupings)]
        return np.concatenate(parts, axis=-1)

    def mix(self, factor: Floats, effects: Floats) -> Floats:
        """A block-diagonal K x K matrix times each level's effects."""
        mixed = np.zeros_like(effects)
        for row, column in zip(*np.nonzero(factor), strict=True):
            mixed[..., self.spans[row]] += factor[row, column] * effects[..., self.spans[column]]
        return mixed

    def outer(self, left: Floats, right: Floats) -> Floats:
        """The derivatives of left' F right by the parameters of F, summed over any stack."""
        pairs = zip(*self.free, strict=True)
        return np.array(
            [np.vdot(left[..., self.spans[a]], right[..., self.spans[b]]) for a, b in pairs]
        )

    def variance_columns(self, sums: Floats, factor: Floats) -> Floats:
        """For each parameter, the derivative of Z F F' Z' times a vector whose Z'r is `sums`."""
        columns = []
        for unit in np.eye(len(self.free[0])):
            change = self.factor(unit) @ factor.T
            columns.append(self.times(self.mix(change + change.T, sums)))
        return np.array(columns)


def _triangle(columns: Floats) -> Floats:
    """The R of a QR decomposition whose Q has columns with a mean square of 1."""
    if len(columns) == 1:
        return np.full((1, 1), np.sqrt(np.mean(columns**2)))
    triangle = np.linalg.qr(columns.T, mode="r") / np.sqrt(columns.shape[1])
    triangle *= np.sign(triangle.diagonal())[:, None]
    triangle[0, 0] = np.sqrt(np.mean(columns[0] ** 2))  # exactly 1 for an intercept
    return np.asarray(triangle)
