"""The engine's rows, in partitions: the same sums, from a pass in place of a loop."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from glmreport.data.columns import Floats, Ints
from glmreport.engine.rows import Rows, Sums
from glmreport.formula import Design
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.model import Fitted, Outcome, Recipe, Sample
from glmreport.model.partitions import PreparedPartitions
from glmreport.model.scoring import encode_rows
from glmreport.partitioned.clusters import cluster_products
from glmreport.partitioned.passes.parts import Parts
from glmreport.partitioned.passes.pickling import packed
from glmreport.partitioned.reading.frames import PartitionedFrame

# A step that moves no linear predictor further changes no standard error by more than half this.
NEGLIGIBLE_MOVE = 2e-7


@dataclass(frozen=True, eq=False)
class PartitionedRows:
    """A `Summable`."""

    parts: Parts[Rows]
    nrows: int
    example: Rows
    extents: Floats | None = None  # the largest size in each column, if the link has no unit
    _known: dict[bytes, Any] = field(default_factory=dict, init=False)

    @property
    def ncols(self) -> int:
        return self.example.ncols

    def weight(self) -> float:
        if self.example.weights is None:
            return float(self.nrows)
        return self.total(lambda block: (block.weight(),))[0]

    def map(self, change: Callable[[Rows], Rows]) -> "PartitionedRows":
        return PartitionedRows(self.parts.map(change), self.nrows, change(self.example))

    def total(self, work: Callable[[Rows], Sums], stack: int = 1) -> Sums:
        """Sums that are plain numbers are kept, since results ask for the same ones again."""
        key = hashlib.sha256(packed(work)).digest()
        sums: Sums = self._known.get(key) or self.parts.map(lambda r: r.total(work, stack)).total()
        if all(isinstance(value, Number) for value in sums):
            self._known[key] = sums
        return sums

    def total_beside(
        self, other: "PartitionedRows", work: Callable[[Rows, Rows], Sums], stack: int = 1
    ) -> Sums:
        return self.parts.beside(other.parts, lambda a, b: a.total_beside(b, work, stack)).total()

    def cluster_products(self, work: Callable[[Rows], Floats]) -> tuple[Floats, int]:
        return cluster_products(self.parts, self.ncols, work)

    def hardly_moves(self, step: Floats) -> bool:
        return self.extents is not None and bool(np.abs(step) @ self.extents <= NEGLIGIBLE_MOVE)

    def thinned(self) -> None:
        return None


class Placed(NamedTuple):
    """A partition's complete rows, and where they stand in its sample."""

    rows: Rows
    positions: Ints
    sample: Sample

    def complete(self) -> Sample:
        return self.sample.take(self.positions)


def place_rows(
    recipe: Recipe, design: Design, outcome: Outcome, table: PartitionedFrame
) -> Parts[Placed]:
    def encode(sample: Sample) -> Placed | None:
        rows, encoded = encode_rows(recipe, design, outcome, sample)
        positions = np.arange(sample.nrows) if encoded.rows is None else encoded.rows
        return Placed(rows, positions, sample) if rows.nrows else None

    return table.samples(recipe.formula.columns, recipe.option_columns).map(encode)


@dataclass(frozen=True, eq=False)
class Placement(PreparedPartitions):
    """Where a model's rows are, for the results that this package computes."""

    rows: PartitionedRows
    recipe: Recipe
    table: PartitionedFrame
    placed: Parts[Placed]
    histograms: dict[bytes, Any] = field(default_factory=dict, init=False)  # kept for reuse


def placement(model: Fitted) -> Placement:
    assert isinstance(model.partitions, Placement)
    return model.partitions


def working_parts(model: GlmFit) -> Parts[Rows]:
    """The fitted rows, in the columns of the estimate."""
    assert isinstance(model.estimate.summable, PartitionedRows)
    return model.estimate.summable.parts
