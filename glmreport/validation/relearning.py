"""Knots, cut points and whatever else shapes a design, learnt again from the training rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmreport.accuracy.counts import sum_by
from glmreport.data.columns import Column, Columns, Floats, Ints, Numbers
from glmreport.engine.stacked import Shares
from glmreport.formula import Design, Encoded
from glmreport.formula.layout import lay_out
from glmreport.formula.learning import learn_design
from glmreport.formula.learnt import Sway
from glmreport.formula.sample import MemorySample
from glmreport.formula.scope import Scope
from glmreport.model import Model
from glmreport.validation.people import People


@dataclass(frozen=True, eq=False)
class Relearner:
    model: Model
    people: People

    @cached_property
    def _columns(self) -> Columns:
        """The predictors, by the model's rows."""
        columns = self.model.used_columns()
        return {name: columns[name] for name in self.model.recipe.formula.predictor_columns}

    def encode(self, share: Shares) -> tuple[Design, Encoded, bool]:
        """The training rows' design, every cell in it, and whether any was moved into range."""
        copies = self._copies(share)
        trained, formula = np.flatnonzero(copies), self.model.recipe.formula
        taken = {name: column.take(trained) for name, column in self._columns.items()}
        freq = None if (copies[trained] == 1).all() else copies[trained]
        sample = MemorySample(Scope(taken, len(trained), formula.functions), None, freq)
        design = self._with_all_levels(learn_design(formula, sample, lenient=True))
        source, size = self.people.source, len(self.people)
        columns = {n: c if source is None else c.take(source) for n, c in self._columns.items()}
        encoded = design.encode(columns, size, unseen="missing")
        if encoded.rows is None:
            return design, encoded, False
        lost = np.setdiff1d(np.arange(size), encoded.rows)
        cut = {c for v in design.variables.values() if v.levels is not None for c in v.columns}
        columns |= {name: _clipped(columns[name], lost, taken[name]) for name in cut}
        return design, design.encode(columns, size, unseen="missing"), True

    def _copies(self, share: Shares) -> Floats:
        """How often each row counts when knots are placed: by `freq`, but not by its trials."""
        rows, people = self.model.rows, self.people
        if people.source is None:
            return np.asarray(np.rint(share * rows.copies()))
        return np.ceil(sum_by(people.source, share * people.sizes) / rows.trial_counts() - 1e-9)

    def _with_all_levels(self, design: Design) -> Design:
        """A level that the training rows lack gets a column of zeros, as in a fixed design."""
        full, formula = self.model.design, design.formula
        variables, transforms = dict(design.variables), dict(design.transforms)
        for text, variable in full.variables.items():
            if variable.levels is None or variable.levels == variables[text].levels:
                continue
            parts = [node.text for node in formula.nodes[text].walk()]
            learnt = {part: full.transforms[part] for part in parts if part in full.transforms}
            if all(transform.sway is Sway.NONE for transform in learnt.values()):
                variables[text] = variable
                transforms |= learnt
        if variables == design.variables:
            return design
        layout = lay_out(formula.terms, formula.has_intercept, tuple(variables.values()))
        return replace(design, variables=variables, transforms=transforms, layout=layout)


def _clipped(column: Column, cells: Ints, trained: Column) -> Column:
    if not (isinstance(column, Numbers) and isinstance(trained, Numbers)):
        return column
    values = column.values.copy()
    values[cells] = np.clip(values[cells], np.nanmin(trained.values), np.nanmax(trained.values))
    return replace(column, values=values)
