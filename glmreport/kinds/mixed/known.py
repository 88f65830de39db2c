"""The effects of known groups, from a fit or from a model's file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np

from glmreport.data import records
from glmreport.data.columns import Column, Columns, Factor, Floats, Ints, Numbers
from glmreport.errors import NotOffered
from glmreport.kinds.mixed.groups import GroupLevels, RandomDesign
from glmreport.kinds.mixed.solving.estimate import MixedEstimate
from glmreport.model.predictor import Restoring


class SavedEffects(NamedTuple):
    """What a file keeps of a `MixedEstimate`."""

    group_effects: Floats
    # Only with one factor, since several make every pair of their groups' effects covary.
    effect_derivatives: Floats = np.empty(0)
    effect_covariances: Floats = np.empty(0)

    def variances_of(self, z: Floats, places: Ints) -> Floats:
        raise NotOffered(
            "With several factors, a saved model has no intervals for known groups. Use "
            "random='average', or the fit itself."
        )


@dataclass(frozen=True, eq=False)
class KnownGroups:
    """Effects stand column by column, each with all its groups."""

    groups: Mapping[str, GroupLevels]
    source: MixedEstimate | SavedEffects

    def find(self, terms: Sequence[RandomDesign], columns: Columns) -> Ints:
        """For each random column, where each row's effect stands; -1 for a new group."""
        levels = {name: groups.find(columns) for name, groups in self.groups.items()}
        factors = [term.group for term in terms for _ in term.design.labels]
        starts = accumulate((len(self.groups[name]) for name in factors), initial=0)
        pairs = zip(factors, starts, strict=False)
        return np.array([np.where(levels[name] < 0, -1, at + levels[name]) for name, at in pairs])

    def errors(self, z: Floats, places: Ints) -> tuple[Floats, Floats]:
        """The derivatives of the effects' part by the coefficients, and its conditional SD."""
        if len(self.groups) == 1:
            variances = np.einsum("an,nab,bn->n", z, self.source.effect_covariances[places[0]], z)
        else:
            variances = self.source.variances_of(z, places)
        derivatives = np.sum(self.source.effect_derivatives[:, places] * z, axis=1)
        return derivatives, np.sqrt(np.maximum(variances, 0))

    def record(self) -> dict[str, Any]:
        groups = {
            factor: {name: _values(column) for name, column in each.columns.items()}
            for factor, each in self.groups.items()
        }
        record: dict[str, Any] = {"groups": groups, "effects": self.source.group_effects}
        if len(groups) == 1:
            record["effect_derivatives"] = self.source.effect_derivatives
            record["effect_covariances"] = self.source.effect_covariances
        return record

    @classmethod
    def restored(cls, stored: Restoring, terms: Sequence[RandomDesign]) -> Self:
        details, width = stored.details, terms[-1].span.stop
        groups = {
            factor: GroupLevels(
                {name: _column(v, stored.examples[name]) for name, v in own.items()}
            )
            for factor, own in details["groups"].items()
        }
        if not all(each.columns for each in groups.values()):
            raise ValueError("a grouping factor has no labels")
        size = sum(len(groups[term.group]) * len(term.design.labels) for term in terms)
        shapes: dict[str, tuple[int, ...]] = {"effects": (size,)}
        if len(groups) == 1:
            shapes["effect_derivatives"] = len(stored.parameters), size
            shapes["effect_covariances"] = size // width, width, width
        arrays = (records.array(details[name], shape) for name, shape in shapes.items())
        return cls(groups, SavedEffects(*arrays))


def _values(column: Column) -> Any:
    if isinstance(column, Numbers):
        return column.values
    return [column.levels[code] for code in column.codes]


def _column(values: Any, like: Column) -> Column:
    if isinstance(like, Numbers):
        return Numbers(np.array(records.numbers(values)), like.is_date)
    labels = records.levels(values)
    codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    return Factor(np.array([codes[label] for label in labels], np.intp), tuple(codes))
