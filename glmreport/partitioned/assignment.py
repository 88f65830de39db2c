"""Rows assigned to folds, and to the lots between which variation is measured.

Bins of risks cannot keep millions of clusters apart. Random lots of whole clusters are independent
units too, so a few of them give a valid variance, on few degrees of freedom.
"""

from collections.abc import Sized
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
import pandas as pd

from glmreport.data.columns import Column, Ints, Level
from glmreport.display.numbers import counted
from glmreport.engine.rows import Rows
from glmreport.errors import GlmReportError, NotOnPartitions, check_count
from glmreport.formula import as_factor, level_positions
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.model import Fitted
from glmreport.model.levels import codes_and_labels
from glmreport.model.sample import Sample, cluster_codes
from glmreport.partitioned.learning.examples import gather, telling_rows
from glmreport.partitioned.passes.graph import Partition
from glmreport.partitioned.passes.parts import Parts
from glmreport.partitioned.rows import Placed, placement, working_parts

MOST_FOLDS = 20
LOTS = 20


@dataclass(frozen=True, eq=False)
class Assignment:
    """Lot i lies in fold `i % folds`. Unless `by_lots`, the lots are just the folds."""

    parts: Parts[Rows]  # the fitted rows, with each one's lot in place of its cluster
    folds: int
    lots: int
    by_lots: bool
    labels: tuple[Level, ...] | None = None  # of the user's own folds

    @property
    def notes(self) -> list[str]:
        note = (
            f"Intervals allow for the clusters, groups or weights through {self.lots} random lots "
            "of the data, which they count as the clusters."
        )
        return [note] if self.by_lots else []


def lot_of(rows: Rows) -> Ints:
    assert rows.cluster is not None
    return rows.cluster


def has_design(model: Fitted) -> bool:
    """Whether the observations have clusters, or weights other than their own numbers."""
    recipe = model.recipe
    is_weighted = "weights" in recipe.per_row and len(recipe.formula.outcome_nodes) == 2
    return "cluster" in recipe.per_row or recipe.is_sampled or is_weighted


def assign(model: GlmFit, folds: object, groups: object, seed: int) -> Assignment:
    """`folds` is a number or a column. `groups` is a column, None for any clusters, or False."""
    for option, given in (("folds", folds), ("groups", groups)):
        if isinstance(given, Sized) and not isinstance(given, str):
            raise NotOnPartitions(f"An array for {option}=", "Make it a column, and give its name.")
    if not (groups is None or groups is False or isinstance(groups, str)):
        raise GlmReportError("groups= takes a column's name, or False.")
    codes, labels = _labelled(model, folds) if isinstance(folds, str) else (None, None)
    count = len(labels) if labels else int(str(folds))
    by_lots = has_design(model) or isinstance(groups, str)
    lots = count * -(-LOTS // count) if by_lots else count
    salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)

    def at_random(keys: Ints) -> Ints:
        mixed = pd.util.hash_array(pd.util.hash_array(keys.astype(np.uint64)) + salt)
        return (mixed % np.uint64(lots)).astype(np.intp)

    assigned = _units(model, groups).map(at_random)
    if codes is not None:
        assigned = assigned.beside(codes, lambda lot, fold: lot - lot % count + fold)
    parts = working_parts(model).beside(assigned, lambda rows, lot: replace(rows, cluster=lot))
    return Assignment(parts, count, lots, by_lots, labels)


def check_folds(folds: object) -> None:
    if not isinstance(folds, Sized):
        check_count("folds", folds, 2, MOST_FOLDS)


def _units(model: GlmFit, groups: object) -> Parts[Ints]:
    """A number for each row that is the same for rows that stay together."""
    if isinstance(groups, str):
        placement(model).table.example(groups)
        samples = _fitted(model, placement(model).table.samples([], {"cluster": groups}), "groups")
        return samples.map(lambda sample: cluster_codes(sample.per_row["cluster"]))
    if groups is None and "cluster" in model.recipe.per_row:
        return working_parts(model).map(lot_of)
    sizes = placement(model).table.sizes or {}
    starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))

    def places(partition: Partition, placed: Placed) -> Ints:
        """In the whole frame, so that the partitions play no part."""
        return placed.positions + starts[partition.number]

    return placement(model).table.partitions([]).beside(placement(model).placed, places)


def _fitted(model: GlmFit, samples: Parts[Sample], option: str) -> Parts[Sample]:
    def fitted(sample: Sample, placed: Placed) -> Sample:
        sample = sample.take(placed.positions)
        if any(column.missing().any() for column in {**sample.columns, **sample.per_row}.values()):
            raise GlmReportError(
                f"{option}= has no label for some fitted rows. Label them, or fit without them."
            )
        return sample

    return samples.beside(placement(model).placed, fitted)


def _labelled(model: GlmFit, name: str) -> tuple[Parts[Ints], tuple[Level, ...]]:
    samples = _fitted(
        model, placement(model).table.reading([name], [name]).samples([name], {}), "folds"
    )
    found = gather(samples, lambda sample: list(telling_rows(sample.columns[name])))
    labels = codes_and_labels(found.columns[name])[1]
    if not 2 <= len(labels) <= MOST_FOLDS:
        number = f"more than {MOST_FOLDS} labels" if labels[1:] else counted(1, "label")
        raise GlmReportError(f"folds= has {number} in the fitted rows. Give 2 to {MOST_FOLDS}.")

    def codes(column: Column) -> Ints:
        factor = as_factor(column)
        return level_positions(factor.levels, labels)[factor.codes]

    return samples.map(lambda sample: codes(sample.columns[name])), labels
