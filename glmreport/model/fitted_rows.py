"""The rows that a model was fitted to, wherever they are, and their counts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from glmreport.data.columns import Columns, Floats, Ints
from glmreport.engine.rows import Rows, Summable, in_memory
from glmreport.errors import NotOnPartitions
from glmreport.formula import Design
from glmreport.model.estimator import Estimator
from glmreport.model.outcome import Outcome
from glmreport.model.partitions import PreparedPartitions
from glmreport.model.recipe import Recipe
from glmreport.model.sample import Dataset, Sample


@dataclass(frozen=True, eq=False)
class FittedRows(ABC):
    """The part of `Fitted` that needs no estimates."""

    estimator: Estimator
    sample: Sample
    used: Ints | None  # the sample's rows that were fitted; None for all
    design: Design  # of the first equation
    outcome: Outcome
    partitions: PreparedPartitions | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def rows(self) -> Rows:
        """For their outcomes, weights and clusters. Their columns are the kind's own affair.

        Refused on partitions, so use `summable` or `nrows` wherever those will do.
        """

    @property
    def summable(self) -> Summable:
        """The same rows, wherever they are."""
        return self.partitions.rows if self.partitions else self.rows

    @property
    def nrows(self) -> int:
        return self.summable.nrows

    @property
    def recipe(self) -> Recipe:
        return self.estimator.recipe

    @property
    def is_partitioned(self) -> bool:
        return self.partitions is not None

    def require_rows(self, what: str, *fix: str) -> None:
        """Refuse, before any pass, what needs all the rows at once."""
        if self.is_partitioned:
            raise NotOnPartitions(what, *fix)

    @property
    def frame(self) -> Dataset:
        return self.sample.frame

    @property
    def positions(self) -> Ints:
        """Where the fitted rows stand in the user's data."""
        self.require_rows("A result for each row")
        return self.sample.positions_of(self.used)

    def used_columns(self) -> Columns:
        """The formula's data columns, in the fitted rows."""
        self.require_rows("A result that needs every row at once")
        return (self.sample if self.used is None else self.sample.take(self.used)).columns

    @property
    def completed(self) -> Sample:
        """The sample with one draw of each imputed value. Effects are averaged over it."""
        return self.sample

    def is_imputed(self, name: str) -> bool:
        """Whether any fitted row's value of this data column is."""
        return False

    def completed_columns(self) -> Columns:
        """`used_columns`, of that sample."""
        self.require_rows("A result that needs every row at once")
        return (self.completed if self.used is None else self.completed.take(self.used)).columns

    def design_rows(self, design: Design | None = None) -> Rows:
        return in_memory(self.summable_in(design))

    def summable_in(self, design: Design | None = None) -> Summable:
        """The fitted rows in the design's own columns, or in those of another."""
        if self.partitions:
            return self.partitions.rows_in(design or self.design)
        encoded = (design or self.design).encode(self.completed_columns(), self.nrows)
        return replace(self.rows, x=encoded.matrix)

    @cached_property
    def nobs(self) -> int:
        """The rows used, each counted `freq` times."""
        if "freq" not in self.recipe.per_row:
            return self.nrows
        return int(self.summable.total(lambda block: (block.copies().sum(),))[0])

    @cached_property
    def individuals(self) -> float:
        """`nobs`, with each trial of a grouped outcome counted."""
        return sum(self.outcome_counts) if self.outcome.has_trials else self.nobs

    @cached_property
    def outcome_counts(self) -> tuple[float, float]:
        """Events and non-events of a yes/no outcome, without sampling weights."""

        def sums(block: Rows) -> tuple[float, float]:
            individuals = block.individuals()
            return float(individuals @ block.y), float(individuals @ (1 - block.y))

        events, others = self.summable.total(sums)
        return round(events, 6), round(others, 6)

    @cached_property
    def level_counts(self) -> Floats:
        """Of an ordinal or nominal outcome, without sampling weights."""
        size = len(self.outcome.levels)
        return self.summable.total(
            lambda block: (np.bincount(block.y.astype(np.intp), block.copies(), size),)
        )[0].astype(float)

    @cached_property
    def mean_outcome(self) -> float:
        """The weighted mean of the outcome: for a yes/no outcome, the event rate."""
        total, weight = self.summable.total(
            lambda block: (block.weighted_sum(block.y), block.weight())
        )
        return float(total / weight)
