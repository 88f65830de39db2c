"""The record of a fit whose rows stay in their partitions."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import NoReturn, cast

import numpy as np

from glmreport.data.columns import Ints
from glmreport.engine.rows import Rows
from glmreport.errors import NotOnPartitions
from glmreport.formula import Design
from glmreport.model import Model
from glmreport.model.outcome import Outcome
from glmreport.model.recipe import Recipe
from glmreport.model.sample import Sample
from glmreport.model.scoring import encode_rows
from glmreport.partitioned.parts import Parts
from glmreport.partitioned.rows import EVERY_ROW, PartitionedRows
from glmreport.partitioned.scores import Histogram, Scores, histogram
from glmreport.partitioned.table import Table

# A partition's complete rows, and where they stand in its sample.
Placed = tuple[Rows, Ints]


@dataclass(frozen=True, eq=False)
class PartitionedModel(Model):
    """`frame` is a `Table`, and `sample` has counts in place of values."""

    placed: Parts[Placed]  # in the design's own columns

    is_partitioned = True

    @property
    def table(self) -> Table:
        return cast(Table, self.frame)

    @property
    def parts(self) -> Parts[Rows]:
        """The fitted rows, in working columns."""
        return cast(PartitionedRows, self.rows).parts

    @cached_property
    def histogram(self) -> Histogram:
        """The fitted rows' linear predictors, with an edge at the event rate."""
        return self.binned_at(self.mean_outcome)

    def binned_at(self, cutoff: float) -> Histogram:
        theta = self.estimate.theta
        scores = self.parts.map(lambda rows: Scores(rows, rows.eta(theta)))
        return histogram(scores, cuts=self.family.link.eta(np.array([cutoff])))

    @property
    def positions(self) -> NoReturn:
        raise NotOnPartitions(EVERY_ROW)

    def used_columns(self) -> NoReturn:
        raise NotOnPartitions(EVERY_ROW)

    def design_rows(self, design: Design | None = None) -> Rows:
        if design is None and self.estimate.basis.kept.all():
            return self.rows
        design = design or self.design
        example = replace(self.rows.example, x=design.encode(self.sample.columns, 0).matrix)
        placed = place_rows(self.recipe, design, self.outcome, self.table)
        return PartitionedRows(placed.map(itemgetter(0)), self.rows.nrows, example)


def place_rows(recipe: Recipe, design: Design, outcome: Outcome, table: Table) -> Parts[Placed]:
    def encode(sample: Sample) -> Placed | None:
        rows, encoded = encode_rows(recipe, design, outcome, sample)
        positions = np.arange(sample.nrows) if encoded.rows is None else encoded.rows
        return (rows, positions) if rows.nrows else None

    return table.samples(recipe.formula.columns, recipe.option_columns).map(encode)
