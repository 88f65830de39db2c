"""Put models of one Dask frame on the same rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import itemgetter
from typing import TypeGuard

import numpy as np

from glmreport.errors import GlmReportError
from glmreport.inference.alignment import NO_SHARED_ROW, aligned_with
from glmreport.model import Model
from glmreport.model.nesting import alike, is_nested, same_rows
from glmreport.partitioned.fitting import fit_table
from glmreport.partitioned.lockstep import together
from glmreport.partitioned.record import PartitionedModel, Placed


@aligned_with.register
def _aligned_with(first: PartitionedModel, models: Sequence[Model]) -> list[Model]:
    fits = [model for model in models if _shares_frame(model, first)]
    if len(fits) < len(models):
        raise GlmReportError(
            "Models of partitioned data can be compared only if they were fitted to the same Dask "
            "frame or folder. Fit all of them to one."
        )
    if len({model.recipe.per_row.get("cluster") for model in fits} - {None}) > 1:
        raise GlmReportError("The models have different clusters. Fit all with the same cluster=.")
    if all(together(*(partial(same_rows, first, model) for model in fits[1:]))):
        return list(models)
    shared = reduce(
        lambda ours, theirs: ours.beside(theirs, np.intersect1d),
        (model.placed.map(itemgetter(1)) for model in fits),
    ).map(lambda rows: rows if len(rows) else None)
    if (size := shared.map(len).merged(int.__add__)) is None:
        raise GlmReportError(NO_SHARED_ROW)
    aligned = list(models)
    if any(model.rows.nrows > size for model in fits):
        aligned = [fit_table(model.recipe, replace(model.table, kept=shared)) for model in fits]
    for number, model in enumerate(aligned[1:], 2):
        if not same_rows(aligned[0], model):
            raise GlmReportError(
                f"Models 1 and {number} have different outcomes or weights. Compare models of one "
                "outcome, fitted with the same weights."
            )
    return aligned


def _shares_frame(second: Model, first: PartitionedModel) -> TypeGuard[PartitionedModel]:
    return isinstance(second, PartitionedModel) and first.table.is_same(second.table)


@same_rows.register
def _same_rows(first: PartitionedModel, second: Model) -> bool:
    if not _shares_frame(second, first) or first.rows.nrows != second.rows.nrows:
        return False
    if first.table.kept is not second.table.kept:
        return False
    if first.rows.nrows == first.sample.nrows == second.sample.nrows and _outcome_of(
        first
    ) == _outcome_of(second):
        return True

    def matching(ours: Placed, theirs: Placed) -> int:
        return len(ours[1]) * (np.array_equal(ours[1], theirs[1]) and alike(ours[0], theirs[0]))

    return first.placed.beside(second.placed, matching).merged(int.__add__) == first.rows.nrows


def _outcome_of(model: PartitionedModel) -> tuple[object, ...]:
    """All that decides the rows' outcomes and weights."""
    weights = {key: name for key, name in model.recipe.per_row.items() if key != "cluster"}
    return model.outcome, weights, model.recipe.formula.functions, model.table.choices


@is_nested.register
def _is_nested(small: PartitionedModel, big: Model) -> bool:
    """Most nesting shows in the formulas, which saves the passes that would prove it."""
    if _shares_frame(big, small) and _has_columns_of(big, small):
        return same_rows(small, big)
    return is_nested.dispatch(Model)(small, big)


def _has_columns_of(big: PartitionedModel, small: PartitionedModel) -> bool:
    def traits(model: PartitionedModel) -> tuple[object, ...]:
        formula, family = model.recipe.formula, model.family
        offsets = sorted(node.text for node in formula.offsets)
        return family.name, family.link.name, offsets, formula.functions, model.table.choices

    ours, theirs = small.design, big.design
    return (
        traits(small) == traits(big)
        and set(ours.labels) <= set(theirs.labels)
        and all(theirs.transforms.get(text) == each for text, each in ours.transforms.items())
        and all(
            text in theirs.variables and theirs.variables[text].levels == each.levels
            for text, each in ours.variables.items()
        )
    )
