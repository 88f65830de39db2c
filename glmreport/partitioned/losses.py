"""Held-out errors of an outcome that is not yes/no. They are means, so sums give them exactly."""

from typing import cast

import numpy as np
import pandas as pd

from glmreport.accuracy.counts import sum_by
from glmreport.accuracy.sample import small_sample_factor
from glmreport.data.columns import Floats
from glmreport.engine.rows import Rows
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.partitioned.assignment import Assignment, lot_of
from glmreport.partitioned.bins import FIRST_EDGES
from glmreport.partitioned.passes.lockstep import together
from glmreport.partitioned.passes.parts import Parts
from glmreport.partitioned.scores import PartitionScores, count
from glmreport.validation.evidence import Evidence
from glmreport.validation.measures.base import Loss, Predictions, Scoring, Values
from glmreport.validation.variance import SumOfSquares

_FINE_BINS, _PLOTTED = 2000, 10


def sum_losses(
    model: GlmFit, scoring: Scoring, assigned: Assignment, scores: Parts[PartitionScores]
) -> tuple[Evidence, pd.DataFrame, tuple[Floats, Floats]]:
    """The evidence, each fold's measures, and mean predictions beside mean outcomes."""
    measures = cast(tuple[Loss, ...], scoring.measures)
    theta, family = model.estimate.theta, model.family

    def predicted(rows: Rows, eta: Floats) -> Predictions:
        return scoring.kind(scoring, rows.y, family.mean(eta), None)

    def sums(found: PartitionScores) -> tuple[Floats, Floats, Floats]:
        rows, folds = found.rows, lot_of(found.rows) % assigned.folds
        held, own = (
            rows.weigh(np.array([*(each.losses(made) for each in measures), np.ones(rows.nrows)]))
            for made in (predicted(rows, found.eta), predicted(rows, rows.eta(theta)))
        )
        by_fold = np.array([sum_by(folds, each, assigned.folds) for each in held])
        return by_fold, own.sum(axis=1), sum_by(lot_of(rows), np.ones(rows.nrows), assigned.lots)

    def values(totals: Floats) -> Values:
        means = zip(measures, totals[:-1] / totals[-1], strict=True)
        return {each.name: each.of_mean(mean) for each, mean in means}

    def summed() -> tuple[Evidence, pd.DataFrame]:
        by_fold, own, filled = scores.map(sums).total()
        sizes = filled.reshape(-1, assigned.folds).sum(axis=0)
        estimate, weight = values(by_fold.sum(axis=1)), by_fold[-1].sum()

        units = int(np.count_nonzero(filled)) if assigned.by_lots else model.nrows
        scale = np.sqrt(small_sample_factor(units)) / weight

        def deviations(found: PartitionScores) -> Floats:
            made = predicted(found.rows, found.eta)
            moves = np.array([each.influence(made, estimate) for each in measures])
            return np.asarray(found.rows.weigh(moves) * scale)

        def by_lot(found: PartitionScores) -> Floats:
            lots = lot_of(found.rows)
            return np.array([sum_by(lots, each, assigned.lots) for each in deviations(found)])

        if assigned.by_lots:
            squares = _squares(scores.map(by_lot).total(np.add)[:, filled > 0])
        else:
            squares = scores.map(deviations).map(_squares).total()
        evidence = Evidence(
            measures,
            apparent={name: float(value) for name, value in values(own).items()},
            estimate={name: float(value) for name, value in estimate.items()},
            spreads={m.name: each.spread(m) for m, each in zip(measures, squares, strict=True)},
            sizes=(float(model.nrows), 0.0),
            clusters=units if assigned.by_lots else 0,
            coefficients=model.rank,
        )
        folds = {"repeat": 1, "fold": assigned.labels or np.arange(assigned.folds) + 1, "n": sizes}
        return evidence, pd.DataFrame(folds | values(by_fold) | {"rule": ""})

    (evidence, table), means = together(summed, lambda: _binned_means(model, scores))
    return evidence, table, means


def _squares(deviations: Floats) -> tuple[SumOfSquares, ...]:
    return tuple(SumOfSquares.of(each, np.ones(len(each))) for each in deviations)


def _binned_means(model: GlmFit, scores: Parts[PartitionScores]) -> tuple[Floats, Floats]:
    pooled = scores.map(lambda found: found._replace(lots=None))
    bins = count(pooled, 1, FIRST_EDGES)
    shares = bins.amounts[:2].sum(axis=0) / bins.amounts[:2].sum()
    bins = count(pooled, 1, bins.split(np.ceil(_FINE_BINS * shares).astype(np.intp)))
    outcomes, rest, eta = bins.amounts[:, bins.low <= bins.high]
    weights = outcomes + rest
    groups = ((weights.cumsum() - weights / 2) / weights.sum() * _PLOTTED).astype(np.intp)
    groups = np.unique(groups, return_inverse=True)[1]
    predicted, sizes = model.family.mean(eta / weights) * weights, sum_by(groups, weights)
    return sum_by(groups, predicted) / sizes, sum_by(groups, outcomes) / sizes
