"""The rows dealt into folds, and every fold's model fitted in the same passes."""

from collections.abc import Sized
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from numbers import Integral

import numpy as np
import pandas as pd

from glmreport.data.columns import Factor, Floats, Ints, Level, Numbers
from glmreport.display.numbers import counted
from glmreport.engine import solver
from glmreport.engine.batch import step_together
from glmreport.engine.rows import Rows
from glmreport.engine.stacked import checked_inverses
from glmreport.engine.sweep import sweep
from glmreport.errors import GlmReportError, NotOnPartitions, check_count
from glmreport.formula.values import as_factor, level_positions
from glmreport.inference.restricted import is_concave
from glmreport.model.sample import Sample
from glmreport.partitioned.examples import MOST_VALUES, Examples, telling_rows
from glmreport.partitioned.lockstep import together
from glmreport.partitioned.parts import Parts
from glmreport.partitioned.passes import Partition
from glmreport.partitioned.record import PartitionedModel, Placed
from glmreport.partitioned.rows import PartitionedRows
from glmreport.validation.plans import coded

MOST_FOLDS = 20
TOLERANCE = 1e-10  # on the last step's squared length in standard errors
QUICK_STEPS = 8


@dataclass(frozen=True, eq=False)
class Folds:
    count: int
    parts: Parts[Rows]  # the fitted rows, with each one's fold in place of its cluster
    description: str
    seed: int | None = None
    labels: tuple[Level, ...] | None = None


def fold_of(rows: Rows) -> Ints:
    assert rows.cluster is not None
    return rows.cluster


def deal(model: PartitionedModel, folds: object, seed: int) -> Folds:
    if isinstance(folds, str):
        return _labelled(model, folds)
    if isinstance(folds, Sized):
        raise NotOnPartitions("An array for folds=", "Make it a column, and give its name.")
    check_count("folds", folds, 2, MOST_FOLDS)
    assert isinstance(folds, Integral)
    count, sizes = int(folds), model.table.sizes or {}
    starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    key = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)

    def dealt(partition: Partition, placed: Placed) -> Ints:
        # From the row's place in the whole frame, so that the partitions play no part.
        places = (placed[1] + starts[partition.number]).astype(np.uint64)
        return (pd.util.hash_array(pd.util.hash_array(places) + key) % np.uint64(count)).astype(
            np.intp
        )

    codes = model.table.partitions([]).beside(model.placed, dealt)
    description = f"{count}-fold cross-validation, with each row dealt at random (seed {seed})."
    return Folds(count, model.parts.beside(codes, _with_folds), description, seed)


def _with_folds(rows: Rows, codes: Ints) -> Rows:
    return replace(rows, cluster=codes)


def _labelled(model: PartitionedModel, name: str) -> Folds:
    def fitted(sample: Sample, placed: Placed) -> Sample:
        sample = sample.take(placed[1])
        if sample.columns[name].missing().any():
            raise GlmReportError("folds= has no label for some fitted rows. Label them.")
        return sample

    def choose(sample: Sample) -> list[Ints]:
        return list(telling_rows(sample.columns[name]))

    samples = model.table.reading([name]).samples([name], {}).beside(model.placed, fitted)
    found = samples.map(lambda each: Examples.of(choose, each, choose(each))).total(
        Examples.__add__
    )
    labels = coded(found.sample.columns[name])[1]
    if not 2 <= len(labels) <= MOST_FOLDS:
        number = counted(min(len(labels), MOST_VALUES), "label") + " or more" * (
            len(labels) > MOST_VALUES
        )
        raise GlmReportError(
            f"folds= has {number} in the fitted rows. Give from 2 to {MOST_FOLDS}."
        )

    def codes(sample: Sample) -> Ints:
        column = sample.columns[name]  # as labels, dates are their numbers
        factor = as_factor(column if isinstance(column, Factor) else Numbers(column.values))
        return level_positions(factor.levels, labels)[factor.codes]

    text = f"Cross-validation that leaves out in turn each of the {len(labels)} folds of {name}."
    return Folds(
        len(labels), model.parts.beside(samples.map(codes), _with_folds), text, None, labels
    )


def refit(model: PartitionedModel, folds: Folds) -> tuple[Floats, Floats]:
    """Each fold's coefficients, fitted without it, and the mean outcome of those training rows."""
    fit, family, count = model.estimate, model.family, folds.count
    theta, root = fit.theta, fit.root

    def at_start(block: Rows) -> tuple[Floats, Floats, Floats]:
        parts = [block.take(fold_of(block) == fold) for fold in range(count)]
        sums = [sweep(part, family, theta) for part in parts]
        outcomes = [[part.weighted_sum(part.y), part.weight()] for part in parts]
        scores, information = [each.score for each in sums], [each.information for each in sums]
        return np.array(scores), np.array(information), np.array(outcomes)

    held_out = folds.parts.map(lambda rows: rows.total(at_start)).total()
    if not held_out[2][:, 1].all():
        raise GlmReportError(f"The rows are too few for {count} folds. Use fewer folds.")
    first, information, outcomes = (each.sum(axis=0) - each for each in held_out)
    inverses, is_sound = checked_inverses(root.T @ information @ root)
    if not is_sound.all():
        raise _no_fit()

    def scores(thetas: Floats, which: Ints) -> Floats:
        def sums(block: Rows) -> tuple[Floats]:
            score = block.weigh(family.score(block.eta(thetas), block.y))
            return (block.x.sums(np.where(fold_of(block) == which[:, None], 0.0, score)),)

        if (thetas == theta).all():
            return np.asarray(first[which])
        return folds.parts.map(lambda rows: rows.total(sums, len(which))).total()[0]

    thetas, converged = np.tile(theta, (count, 1)), np.zeros(count, bool)
    if is_concave(family) and not family.has_boundary:
        tolerance = TOLERANCE * model.dispersion
        inverses = root @ inverses @ root.T
        thetas, converged = step_together(scores, thetas, inverses, tolerance, QUICK_STEPS)
    if slow := np.flatnonzero(~converged).tolist():
        thetas[slow] = together(*(partial(_by_newton, model, folds, fold) for fold in slow))
    return thetas, outcomes[:, 0] / outcomes[:, 1]


def _by_newton(model: PartitionedModel, folds: Folds, fold: int) -> Floats:
    parts = folds.parts.map(lambda rows: rows.take(fold_of(rows) != fold))
    rows = PartitionedRows(parts, model.rows.nrows, model.rows.example)
    try:
        with np.errstate(all="ignore"):
            return solver.newton(rows, model.family, model.estimate.theta, solver.USUAL_STEPS).theta
    except solver.NotConverged:
        raise _no_fit() from None


def _no_fit() -> NotOnPartitions:
    return NotOnPartitions(
        "A fold without which the model has no finite, unique fit",
        "It comes of a level with very few rows or events: merge rare levels.",
    )
