"""The scan of every row: what is missing, which levels occur, and what the outcome is."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmreport.data.codes import check_counts, end_counts
from glmreport.data.columns import Column, Factor, Ints, Numbers
from glmreport.data.event import as_level, too_many_values
from glmreport.errors import NotOnPartitions
from glmreport.formula import Formula, InMemoryData, Name, Scan, Scope, Transform
from glmreport.model.outcome import Outcome, has_two_values, response_of
from glmreport.model.preparation import in_rows, usable_rows
from glmreport.model.recipe import Recipe
from glmreport.model.sample import Sample
from glmreport.partitioned.learning.examples import (
    MOST_VALUES,
    Examples,
    row_of_each_level,
    telling_rows,
)
from glmreport.partitioned.passes.graph import Partition


@dataclass(frozen=True, eq=False)
class CountedSample(Sample):
    """Stands for all the rows: its columns have their kinds and levels, but no values."""

    missing: tuple[dict[str, int], dict[str, int]]
    without_weight: int

    def count_weightless(self, sides: Sequence[Column]) -> int:
        return self.without_weight

    def count_missing(self) -> tuple[dict[str, int], dict[str, int]]:
        return self.missing


@dataclass(frozen=True, eq=False)
class ScanTotals:
    """Of some partitions. Adding the next ones' gives those of both."""

    examples: Examples
    sizes: dict[int, int]
    counts: Counter[Any]
    ends: dict[str, Counter[float]]  # of each column of numbers, as `end_counts` gives them

    def __add__(self, later: "ScanTotals") -> "ScanTotals":
        examples = self.examples + later.examples
        ends = {name: counts + later.ends[name] for name, counts in self.ends.items()}
        return ScanTotals(examples, self.sizes | later.sizes, self.counts + later.counts, ends)

    def check_codes(self, formula: Formula) -> None:
        for name, column in self.examples.sample.columns.items():
            if name in self.ends and name not in formula.only_in_factor:
                check_counts(name, self.ends[name], column.read_with, formula.tested_numbers[name])

    def counted(self, kind: str) -> dict[str, int]:
        return {name: int(count) for (of, name), count in self.counts.items() if of == kind}

    @property
    def complete(self) -> int:
        return int(self.counts["rows", "complete"])

    def sample(self) -> CountedSample:
        empty = self.examples.sample.take(np.empty(0, np.intp))
        columns, options = (
            {name: self.counts[kind, name] for name in names}
            for kind, names in (("column", empty.columns), ("option", empty.per_row))
        )
        weightless = self.counts["rows", "weightless"]
        nrows = self.examples.nrows
        described = dict(empty.columns)
        for name, column in empty.columns.items():
            if isinstance(column, Numbers) and (ends := self.ends.get(name)):
                described[name] = replace(column, span=(min(ends), max(ends)))
        return CountedSample(described, nrows, empty.per_row, (columns, options), weightless)


@dataclass(frozen=True, eq=False)
class Scanner:
    """Looks at rows in memory, under the transforms that were learnt from all of them."""

    recipe: Recipe
    transforms: Mapping[str, Transform]

    def scope(self, sample: Sample) -> Scope:
        functions = self.recipe.formula.functions
        return Scope(sample.columns, sample.nrows, functions, dict(self.transforms))

    def view(self, sample: Sample) -> tuple[InMemoryData, tuple[Column, ...]]:
        """The rows as learning sees them, and the sides of their outcome."""
        formula, scope = self.recipe.formula, self.scope(sample)
        is_plain = isinstance(formula.left, Name)
        sides = formula.outcome(sample.columns) if is_plain else formula.outcome_in(scope)
        return InMemoryData(scope, usable_rows(sides, sample), sample.numbers("freq")), sides

    def tally(self, partition: Partition, sample: Sample) -> ScanTotals:
        ends = {
            name: end_counts(column, column.extremes())
            for name, column in sample.columns.items()
            if isinstance(column, Numbers) and not column.is_date
        }
        view, sides = self.view(sample)
        scan = view.scan(self.recipe.formula.right_nodes)
        # Complete rows can have missing values too, as under is.na(x).
        columns, options = sample.count_missing()
        rows = {"complete": scan.complete, "weightless": sample.count_weightless(sides)}
        kinds = {
            "rows": rows,
            "column": columns,
            "option": options,
            "cause": scan.missing_columns,
            "result": scan.missing_results,
        }
        counts = {(kind, name): n for kind, each in kinds.items() for name, n in each.items()}
        examples = Examples.of(self.choose, sample, self._telling(sample, view, sides))
        return ScanTotals(examples, {partition.number: len(partition.data)}, Counter(counts), ends)

    def choose(self, sample: Sample) -> list[Ints]:
        view, sides = self.view(sample)
        view.scan(self.recipe.formula.right_nodes)
        return self._telling(sample, view, sides)

    def _telling(self, sample: Sample, view: InMemoryData, sides: Sequence[Column]) -> list[Ints]:
        scope, rows = view.scope, view.rows
        nodes = self.recipe.formula.right_nodes
        values = [scope.value(n) if isinstance(n, Name) else scope.kind(n) for n in nodes]
        factors = [value for value in values if isinstance(value, Factor)]
        chosen = [row_of_each_level(factor) for factor in factors]
        outcomes = [*sides, *filter(None, [sample.per_row.get("weights")])]
        if rows is None:
            return chosen + [each for column in outcomes for each in telling_rows(column)]
        if len(rows):
            chosen += [rows[row_of_each_level(factor.take(rows))] for factor in factors]
            chosen += [rows[e] for column in outcomes for e in telling_rows(column.take(rows))]
        return chosen

    def scan(self, found: ScanTotals) -> Scan:
        view, _ = self.view(found.examples.sample)
        return replace(
            view.scan(self.recipe.formula.right_nodes),
            complete=found.complete,
            missing_columns=found.counted("cause"),
            missing_results=found.counted("result"),
        )

    def outcome(self, found: ScanTotals) -> Outcome:
        sample, recipe = found.examples.sample, self.recipe
        view, sides = self.view(sample)
        view.scan(recipe.formula.right_nodes)
        rows = np.arange(sample.nrows) if view.rows is None else view.rows
        sides = tuple(side.take(rows) for side in sides)
        values = np.unique(sides[0].values) if isinstance(sides[0], Numbers) else ()
        if len(values) > MOST_VALUES and recipe.support.type.has_levels:
            what = f"An outcome of more than {MOST_VALUES} numbers"
            raise NotOnPartitions(what, "Write factor() around it, or round it.")
        if len(values) > MOST_VALUES and len(sides) == 1 and has_two_values(recipe, sides[0]):
            levels = [as_level(value) for value in values]
            raise too_many_values(recipe.formula.response, levels, f"more than {MOST_VALUES}")
        weights, positions = in_rows(sample, "weights", rows), found.examples.positions[rows]
        return response_of(recipe, sides, weights, positions).outcome
