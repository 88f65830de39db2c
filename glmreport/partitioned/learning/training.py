"""The formula's view of partitions, from which it learns the design of all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from glmreport.engine.rows import add_sums
from glmreport.formula import Call, InMemoryData, Node, Scan, Scope, Summaries
from glmreport.model.recipe import Recipe
from glmreport.model.sample import Sample
from glmreport.partitioned.learning.pilot import FitPilot, Guess, make_guess
from glmreport.partitioned.learning.scanning import Scanner, ScanTotals
from glmreport.partitioned.learning.summaries import PartitionSummaries
from glmreport.partitioned.passes.lockstep import together
from glmreport.partitioned.passes.parts import Parts
from glmreport.partitioned.reading.frames import PartitionedFrame


@dataclass(eq=False)
class TrainingPartitions:
    """`tally`, `guess` and `sums` are there after the scan."""

    recipe: Recipe
    table: PartitionedFrame
    fit_pilot: FitPilot | None
    tally: ScanTotals = field(init=False)
    guess: Guess | None = None
    sums: tuple[Any, ...] | None = None

    @cached_property
    def scope(self) -> Scope:
        formula = self.recipe.formula
        return Scope(self.table.examples(formula.columns), 0, formula.functions)

    @property
    def has_frequencies(self) -> bool:
        return "freq" in self.recipe.per_row

    @property
    def scanner(self) -> Scanner:
        return Scanner(self.recipe, dict(self.scope.transforms))

    @cached_property
    def samples(self) -> Parts[Sample]:
        return self.table.samples(self.recipe.formula.columns, self.recipe.option_columns)

    def _samples_for(self, node: Node) -> Parts[Sample]:
        freq = {key: name for key, name in self.recipe.option_columns.items() if key == "freq"}
        return self.table.samples(node.columns, freq)

    def summaries(self, node: Node) -> Summaries:
        scanner = self.scanner

        def in_memory(sample: Sample) -> InMemoryData:
            return InMemoryData(scanner.scope(sample), freq=sample.numbers("freq"))

        no_rows = Sample(self.scope.columns, 0, {})
        return PartitionSummaries(node, self._samples_for(node), in_memory, no_rows)

    def check_row_wise(self, call: Call) -> None:
        scanner = self.scanner

        def check(sample: Sample) -> tuple[()]:
            scanner.scope(sample).check_row_wise(call)
            return ()

        if call.columns:
            self._samples_for(call).map(check).total()

    def scan(self, nodes: Sequence[Node]) -> Scan:
        scanner, samples = self.scanner, self.samples
        tally = self.table.partitions([]).beside(samples, scanner.tally)
        self.guess = guess = (
            make_guess(scanner, self.fit_pilot, samples) if self.fit_pilot else None
        )
        self.tally, self.sums = together(
            lambda: tally.total(ScanTotals.__add__),
            lambda: None if guess is None else samples.map(guess.sums).merged(add_sums),
        )
        return scanner.scan(self.tally)
