"""What the steps of model building share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from glmreport.data.columns import Floats, Ints
from glmreport.errors import NotOnPartitions, check_choice
from glmreport.model import Estimator, Fitted, Hypothesis, Recipe, Sample
from glmreport.model.observations import Observations
from glmreport.model.partitions import PartitionedData
from glmreport.model.recipe import Change
from glmreport.procedures.options import SHORTHANDS
from glmreport.validation.splitting.copies import find_copies, join_copies

Model = TypeVar("Model", bound=Fitted)


@dataclass(frozen=True, eq=False)
class Procedure(Estimator):
    """An estimator that wraps another, so that validation repeats it in every split."""

    inner: Estimator
    options: Any  # one of `procedures.options`

    option: ClassVar[str]  # of `glm`, that asks for this step

    @classmethod
    def around(cls, inner: Estimator, given: object) -> Self:
        """`given` is the option's value."""
        shorthands = SHORTHANDS[cls.option]
        if type(given) not in map(type, shorthands.values()):
            check_choice(cls.option, given, shorthands)
        return cls(inner.recipe, inner, shorthands.get(given, given))

    @property
    def arguments(self) -> dict[str, Any]:
        words = {options: word for word, options in SHORTHANDS[self.option].items()}
        return self.inner.arguments | {self.option: words.get(self.options, self.options)}

    def fit_partitions(self, data: PartitionedData) -> Fitted:
        raise NotOnPartitions(f"{self.option}=", "Fit it to a sample of the rows, in memory.")

    def with_formula(self, change: Change, columns: Sequence[str] = ()) -> Self:
        inner = self.inner.with_formula(change, columns)
        return replace(self, recipe=inner.recipe, inner=inner)


def independent_units(
    recipe: Recipe, sample: Sample, used: Ints | None, cells: Observations, predictions: Floats
) -> Ints | None:
    """Codes from 0 for the cells that a step's own resampling must keep together, if any.

    Those are clusters and copies of a row. The bootstrap and a stack of imputations give their
    copies the same `positions`; the user's own are found as validation finds them.
    """
    sample = sample if used is None else sample.take(used)
    if cells.clusters is None:
        distinct, codes = np.unique(sample.positions_of(None), return_inverse=True)
        cells = cells.grouped(cells.of_cells(codes)) if len(distinct) < len(codes) else cells
    predictors = {name: sample.columns[name] for name in recipe.formula.predictor_columns}
    copies = find_copies(cells, predictors, predictions)
    if copies is None or cells.clusters is None:
        return cells.clusters if copies is None else copies
    joined = join_copies(cells.clusters, copies)
    return cells.clusters if joined is None else joined


def forwarding(part: str, *members: str) -> Callable[[type[Model]], type[Model]]:
    """For a class of model that answers for those members as the model in its `part` does."""

    def forward(cls: type[Model]) -> type[Model]:
        for member in members:
            setattr(cls, member, property(attrgetter(f"{part}.{member}")))
        return cls

    return forward


# These make or name models with the whole procedure's estimator, or take wrapped models.
_OWN = {"name", "named", "partitions", "refit", "contains", "comparable_with", "restriction"}


@forwarding("final", *(name for name in dir(Fitted) if name[0] != "_" and name not in _OWN))
class AsFinal(Fitted):
    """Answers as its `final` model does, so that it has whatever that kind of model can do."""

    final: Fitted

    def contains(self, small: Fitted) -> bool:
        return self.final.contains(unwrapped(small))

    def comparable_with(self, models: Sequence[Fitted]) -> Fitted:
        return self.final.comparable_with(models).named(self.name)

    def restriction(self, small: Fitted) -> Hypothesis:
        return self.final.restriction(unwrapped(small))


def unwrapped(model: Fitted) -> Fitted:
    return unwrapped(model.final) if isinstance(model, AsFinal) else model
