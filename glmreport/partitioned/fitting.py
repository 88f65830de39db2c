"""What a model sees of partitions, before and after its design and outcome are learnt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from glmreport.data.columns import Columns, Floats, Ints
from glmreport.data.partitions import as_partitions
from glmreport.engine.basis import Basis
from glmreport.engine.rows import Rows
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, NotOnPartitions
from glmreport.formula import Design, learn_design
from glmreport.inference.hypotheses.alignment import NO_SHARED_ROW
from glmreport.model import Estimator, Fitted, Recipe, Sample
from glmreport.model.partitions import Value
from glmreport.model.preparation import refuse_missing
from glmreport.model.scoring import encode_rows
from glmreport.partitioned.curves import apparent_roc
from glmreport.partitioned.learning.examples import gather, telling_rows
from glmreport.partitioned.learning.pilot import FitPilot
from glmreport.partitioned.learning.scanning import Scanner
from glmreport.partitioned.learning.training import TrainingPartitions
from glmreport.partitioned.passes.lockstep import together
from glmreport.partitioned.reading.frames import PartitionedFrame
from glmreport.partitioned.rows import PartitionedRows, Placed, Placement, place_rows, placement
from glmreport.partitioned.validation import assess_folds


@serial_blas
def fit_partitions(choose: Callable[[Sequence[str]], Estimator], data: object) -> Fitted:
    table = PartitionedFrame.of(as_partitions(data))
    return choose(table.names).fit_partitions(Unprepared(table))


@dataclass(frozen=True, eq=False)
class Unprepared:
    """A `PartitionedData`."""

    table: PartitionedFrame

    def prepare(self, recipe: Recipe, fit_pilot: FitPilot | None = None) -> tuple["Prepared", Any]:
        table, formula = self.table, recipe.formula
        for option, name in recipe.per_row.items():
            if name is None:
                raise NotOnPartitions(
                    f"An array for {option}=", "Make it a column, and give its name."
                )
            table.example(name)
        weights = [name for option, name in recipe.option_columns.items() if option != "cluster"]
        table = table.reading([*formula.columns, *weights], formula.only_in_factor)
        training = TrainingPartitions(recipe, table, fit_pilot)
        design = learn_design(formula, training)
        tally, guess = training.tally, training.guess
        if table.kept is None:  # decided on all the rows, never in a split
            tally.check_codes(formula)
        table = replace(table, sizes=table.sizes or tally.sizes)
        vars(table.frame)["nrows"] = table.nrows
        sample = replace(tally.sample(), frame=table)
        if recipe.missing == "raise":
            refuse_missing(recipe, sample, (), tally.complete)
        outcome = training.scanner.outcome(tally)
        placed = place_rows(recipe, design, outcome, table)
        example = encode_rows(recipe, design, outcome, tally.examples.sample)[0].take(np.arange(0))
        rows = PartitionedRows(placed.map(lambda each: each.rows), tally.complete, example)
        found = Prepared(sample, design, outcome, rows, recipe, table, placed)
        if (
            guess
            and training.sums
            and (guess.design.labels, guess.outcome) == (design.labels, outcome)
        ):
            return found, (guess.pilot, training.sums)
        return found, None


@dataclass(frozen=True, eq=False)
class Prepared(Placement):
    together = staticmethod(together)
    roc = staticmethod(apparent_roc)
    assess_folds = staticmethod(assess_folds)

    def rows_in(self, design: Design) -> PartitionedRows:
        example = replace(self.rows.example, x=design.encode(self.sample.columns, 0).matrix)
        placed = place_rows(self.recipe, design, self.outcome, self.table)
        return PartitionedRows(placed.map(lambda each: each.rows), self.rows.nrows, example)

    def working_rows(self, basis: Basis, extents: Floats | None) -> PartitionedRows:
        return replace(basis.apply(self.rows), extents=extents)

    def examples(self, names: Sequence[str]) -> Columns:
        scanner = Scanner(self.recipe, self.design.transforms)

        def choose(sample: Sample) -> Sequence[Ints]:
            own = (rows for name in names for rows in telling_rows(sample.columns[name]))
            return [*scanner.choose(sample), *own]

        return gather(self.placed.map(Placed.complete), choose).columns

    def total(
        self, work: Callable[[Rows, Columns], Value], merge: Callable[[Value, Value], Value]
    ) -> Value:
        return self.placed.map(lambda each: work(each.rows, each.complete().columns)).total(merge)

    def shares_rows(self, other: Fitted) -> bool:
        theirs, nrows = other.partitions, self.rows.nrows
        if not (isinstance(theirs, Prepared) and self.table.is_same(theirs.table)):
            return False
        if nrows != other.nrows or self.table.kept is not theirs.table.kept:
            return False
        are_complete = nrows == self.sample.nrows == other.sample.nrows
        if are_complete and self._response() == theirs._response():
            return True

        def matching(first: Placed, second: Placed) -> int:
            is_same = np.array_equal(first.positions, second.positions)
            return first.rows.nrows if is_same and first.rows.is_like(second.rows) else 0

        return self.placed.beside(theirs.placed, matching).merged(add) == nrows

    def _response(self) -> tuple[object, ...]:
        """All that decides the rows' outcomes and weights."""
        weights = {key: name for key, name in self.recipe.per_row.items() if key != "cluster"}
        return self.outcome, weights, self.recipe.formula.functions, self.table.choices

    @serial_blas
    def aligned(self, models: Sequence[Fitted]) -> list[Fitted]:
        if not all(m.partitions and self.table.is_same(placement(m).table) for m in models):
            raise GlmReportError(
                "Models of partitioned data can be compared only if they were fitted to the same "
                "Dask frame or folder. Fit all of them to one."
            )
        if len({model.recipe.per_row.get("cluster") for model in models} - {None}) > 1:
            raise GlmReportError(
                "The models have different clusters. Fit all with the same cluster=."
            )
        aligned = list(models)
        if all(together(*(partial(self.shares_rows, model) for model in models[1:]))):
            return aligned
        shared = reduce(
            lambda ours, theirs: ours.beside(theirs, np.intersect1d),
            (placement(model).placed.map(lambda each: each.positions) for model in models),
        ).map(lambda rows: rows if len(rows) else None)
        if (size := shared.map(len).merged(add)) is None:
            raise GlmReportError(NO_SHARED_ROW)
        if any(model.nrows > size for model in models):
            aligned = [
                model.estimator.fit_partitions(
                    Unprepared(replace(placement(model).table, kept=shared))
                )
                for model in models
            ]
        for number, model in enumerate(aligned[1:], 2):
            if not aligned[0].shares_rows(model):
                raise GlmReportError(
                    f"Models 1 and {number} have different outcomes or weights. Compare models of "
                    "one outcome, fitted with the same weights."
                )
        return aligned
