"""K-fold cross-validation on partitions. The held-out risks are judged as cells of a histogram."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, cast

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats, Ints
from glmreport.engine.rows import Rows
from glmreport.engine.threads import serial_blas
from glmreport.errors import NotOnPartitions, check_choice, check_count
from glmreport.partitioned.folds import Folds, deal, fold_of, refit
from glmreport.partitioned.lockstep import together
from glmreport.partitioned.losses import judge_losses
from glmreport.partitioned.parts import Parts
from glmreport.partitioned.record import PartitionedModel
from glmreport.partitioned.scores import Histogram, Scores, histogram
from glmreport.validation import Validation, cross_validate
from glmreport.validation.assessment import all_measures, sum_up
from glmreport.validation.held_out import HeldOut
from glmreport.validation.intervals import Evidence
from glmreport.validation.measures import Judge, Predicted
from glmreport.validation.people import People
from glmreport.validation.plans import Plan, Population
from glmreport.validation.result import Subject
from glmreport.validation.schemes import judge_for
from glmreport.validation.splits import by_label
from glmreport.validation.views import Views


@dataclass(frozen=True, eq=False)
class CellViews(Views):
    """Of cells that stand for many rows. Outcomes other than yes/no bring `means` instead."""

    means: tuple[Floats, Floats] | None = None

    @property
    def predictions(self) -> NoReturn:
        raise NotOnPartitions("Each row's held-out prediction", "See .scores for each fold.")

    def folds(self) -> NoReturn:
        raise NotOnPartitions("Each row's fold", "To choose them, name a column in folds=.")

    def binned_means(self) -> tuple[Floats, Floats]:
        assert self.means is not None
        return self.means


@cross_validate.register
@serial_blas
def _cross_validate(
    model: PartitionedModel,
    folds: object = 10,
    *,
    repeats: int | str = "auto",
    stratify: bool = True,
    groups: object = None,
    leave_out: int | None = None,
    cutoff: object = None,
    measures: Any = None,
    level: float = 0.95,
    seed: int = 0,
) -> Validation:
    judge = judge_for(model, cutoff, measures, level)
    check_choice("stratify", stratify, (True, False))
    check_count("seed", seed, 0)
    refused = {
        "repeats=": repeats not in ("auto", 1),
        "groups=": groups is not None and groups is not False,
        "leave_out=": leave_out is not None,
        "measures=": bool(judge.own),
        "a rule in cutoff=": not isinstance(judge.cutoff, float | None),
        "cluster=": "cluster" in model.recipe.per_row,
        "freq=": "freq" in model.recipe.per_row,
        "sampling weights": model.recipe.is_sampled,
        "successes out of trials": model.outcome.kind == "grouped",
    }
    for option in filter(refused.get, refused):
        raise NotOnPartitions(f"Cross-validation with {option}")
    dealt = deal(model, folds, seed)
    thetas, rates = refit(model, dealt)
    scores = dealt.parts.map(_scorer(model, thetas))
    if judge.is_yes_no:
        overall = model.mean_outcome if judge.cutoff is None else cast(float, judge.cutoff)
        cutoffs = rates if judge.cutoff is None else np.full(dealt.count, overall)
        evidence, views, notes = _judge_risks(model, judge, dealt, scores, cutoffs, overall)
    else:
        overall, notes = np.nan, []
        evidence, table, means = judge_losses(model, judge, dealt, scores)
        views = CellViews(cast(HeldOut, None), pd.Index([]), {}, ready_scores=table, means=means)
    if model.design.depends_on_rows:
        notes.append("Knots, breaks and centres stay as they were learnt from all the rows.")
    if model.shape is not None:
        notes.append("The shape stays at the estimate from all the rows.")
    return Validation(
        scheme="k-fold",
        description=dealt.description,
        seed=dealt.seed,
        level=level,
        cutoff=overall,
        cutoff_text=judge.describe_cutoff(overall),
        notes=tuple(notes),
        _evidence=evidence,
        _subject=Subject.of(model),
        _views=views,
    )


def _scorer(model: PartitionedModel, thetas: Floats) -> Callable[[Rows], Scores]:
    family = model.family

    def held_out(block: Rows) -> Floats:
        return np.take_along_axis(block.eta(thetas), fold_of(block)[None], axis=0).ravel()

    def score(rows: Rows) -> Scores:
        eta = rows.per_row(held_out, len(thetas))
        if family.link.name not in ("logit", "probit") and np.isnan(family.mean(eta)).any():
            raise NotOnPartitions(
                "A held-out prediction outside the outcome's range", "Use the family's usual link."
            )
        return Scores(rows, eta, fold_of(rows))

    return score


def _judge_risks(
    model: PartitionedModel,
    judge: Judge,
    dealt: Folds,
    scores: Parts[Scores],
    cutoffs: Floats,
    overall: float,
) -> tuple[Evidence, Views, list[str]]:
    found, own = together(
        lambda: histogram(scores, dealt.count, model.family.link.eta(cutoffs)),
        lambda: model.histogram if judge.cutoff is None else model.binned_at(overall),
    )
    people, folds, eta = _cells(found)
    splits = by_label(folds)
    held = HeldOut(
        judge, people, splits, eta[splits.cells], cutoffs, np.zeros(dealt.count, np.uint8)
    )
    plan = Plan(
        Population(people, None, "row", ()), splits, "k-fold", dealt.description, dealt.seed
    )
    everyone, _, own_eta = _cells(own)
    apparent = all_measures(Predicted(judge, everyone.y, own_eta, overall), everyone.mass)
    evidence, _, notes = sum_up(model, plan, held, apparent)
    return evidence, CellViews(held, pd.Index([]), {}, dealt.labels), [*notes, found.note()]


def _cells(found: Histogram) -> tuple[People, Ints, Floats]:
    """A cell of identical people for each fold, bin and outcome; its fold; and its score."""
    counts = np.stack([found.non_events, found.events], axis=-1)
    folds, bins, y = np.nonzero(counts)
    people = People(y.astype(float), counts[folds, bins, y], None, None, None, True)
    return people, folds, found.eta[bins]
