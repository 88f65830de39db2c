"""K-fold cross-validation on partitions. The held-out risks are scored as cells of a histogram."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NoReturn, cast

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats
from glmreport.engine.rows import Rows
from glmreport.errors import NotOnPartitions
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.model import Fitted
from glmreport.partitioned.assignment import Assignment, assign, check_folds, lot_of
from glmreport.partitioned.folds import refit
from glmreport.partitioned.losses import sum_losses
from glmreport.partitioned.passes.lockstep import together
from glmreport.partitioned.passes.parts import Parts
from glmreport.partitioned.scores import PartitionScores, fitted_histogram, histogram
from glmreport.validation.assessment import Assessment, assess
from glmreport.validation.held_out import HeldOut
from glmreport.validation.measures.base import Scoring
from glmreport.validation.options import FoldOptions
from glmreport.validation.results.tables import HeldOutTables
from glmreport.validation.splitting.plans import Scheme
from glmreport.validation.splitting.splits import by_label
from glmreport.validation.splitting.splitters import is_splitter


class CellTables(HeldOutTables):
    """Of cells that stand for many rows."""

    def require_rows(self, what: str) -> NoReturn:
        raise NotOnPartitions(what)

    def predictions(self) -> NoReturn:
        raise NotOnPartitions("Each row's held-out prediction", "See .scores for each fold.")

    def folds(self) -> NoReturn:
        raise NotOnPartitions("Each row's fold", "To choose them, name a column in folds=.")


@dataclass(frozen=True, eq=False, kw_only=True)
class LossTables(CellTables):
    """Of an outcome that is not yes/no, where only sums are `held`."""

    by_fold: pd.DataFrame
    means: tuple[Floats, Floats]

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self.by_fold

    def binned_means(self) -> tuple[Floats, Floats]:
        return self.means


def assess_folds(model: Fitted, options: FoldOptions, scoring: Scoring) -> Assessment:
    if not isinstance(model, GlmFit):
        raise NotOnPartitions("Cross-validation of this kind of model")
    refused = {
        "repeats=": options.repeats not in ("auto", 1),
        "leave_out=": options.leave_out is not None,
        "by=": options.by is not None and options.by is not False,
        "a splitter": is_splitter(options.folds),
        "measures=": bool(scoring.custom),
        "a rule in cutoff=": not isinstance(scoring.cutoff, float | None),
        "freq=": "freq" in model.recipe.per_row,
        "successes out of trials": model.outcome.has_trials,
    }
    for option in filter(refused.get, refused):
        raise NotOnPartitions(f"Cross-validation with {option}")
    check_folds(options.folds)
    assigned = assign(model, options.folds, options.groups, options.seed)
    thetas, rates = refit(model, assigned)
    scores, scheme = assigned.parts.map(_scorer(model, thetas)), _scheme(model, options, assigned)
    if model.outcome.is_binary:
        found = _assess_risks(model, scheme, scoring, assigned, scores, rates)
    else:
        evidence, by_fold, means = sum_losses(model, scoring, assigned, scores)
        tables = LossTables(cast(HeldOut, None), pd.Index([]), by_fold=by_fold, means=means)
        remarks = (
            m.notes(np.array([evidence.estimate[m.name]]), "repeat") for m in scoring.measures
        )
        found = Assessment(scheme, scoring, np.nan, evidence, tables, tuple(chain(*remarks)))
    notes = list(found.notes)
    if model.design.depends_on_rows:
        notes.append("Knots, breaks and centres stay as they were learnt from all the rows.")
    if model.parameters.ancillary:
        notes.append("The shape stays at the estimate from all the rows.")
    return replace(found, notes=(*notes, *assigned.notes))


def _scorer(model: GlmFit, thetas: Floats) -> Callable[[Rows], PartitionScores]:
    family = model.family
    may_leave_range = family.link.error_sd is None  # a distribution function never does

    def held_out(block: Rows) -> Floats:
        return np.take_along_axis(block.eta(thetas), lot_of(block)[None] % len(thetas), 0).ravel()

    def score(rows: Rows) -> PartitionScores:
        eta = rows.per_row(held_out, len(thetas))
        if may_leave_range and np.isnan(family.mean(eta)).any():
            raise NotOnPartitions(
                "A held-out prediction outside the outcome's range", "Use the family's usual link."
            )
        return PartitionScores(rows, eta, lot_of(rows))

    return score


def _assess_risks(
    model: GlmFit,
    scheme: Scheme,
    scoring: Scoring,
    assigned: Assignment,
    scores: Parts[PartitionScores],
    rates: Floats,
) -> Assessment:
    overall = scoring.cutoff or model.mean_outcome
    cutoffs = np.full(assigned.folds, scoring.cutoff or rates)
    found, own = together(
        lambda: histogram(scores, assigned.lots, assigned.folds, model.family.link.eta(cutoffs)),
        lambda: fitted_histogram(model, overall),
    )
    cells, lots, eta = found.cells(model.outcome_counts if assigned.by_lots else None)
    splits, log_odds = by_label(lots % assigned.folds), model.predictor.scores
    fallbacks = np.zeros(assigned.folds, np.uint8)
    held = HeldOut(scoring, cells, splits, log_odds(eta[None, splits.cells]), cutoffs, fallbacks)
    fitted, _, eta = own.cells()
    apparent = scoring.kind(scoring, fitted.y, log_odds(eta[None]), fitted.mass, overall)
    assessed = assess(scheme, CellTables(held, pd.Index([]), assigned.labels), apparent, model.rank)
    return replace(assessed, notes=(*assessed.notes, found.note()))


def _scheme(model: GlmFit, options: FoldOptions, assigned: Assignment) -> Scheme:
    if assigned.labels:
        folds = f"{assigned.folds} folds of {options.folds}"
        return Scheme("k-fold", f"Cross-validation that leaves out in turn each of the {folds}.")
    is_clustered = options.groups is None and "cluster" in model.recipe.per_row
    unit = "whole group" if options.groups else "whole cluster" if is_clustered else "row"
    text = f"{assigned.folds}-fold cross-validation, with each {unit} assigned at random"
    return Scheme("k-fold", f"{text} (seed {options.seed}).", options.seed)
