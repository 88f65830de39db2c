"""Carry out a plan for one model, and sum it up as evidence."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from glmreport.data.columns import Floats
from glmreport.display.numbers import count, counted
from glmreport.model import Model
from glmreport.validation.awkward import rule_notes
from glmreport.validation.held_out import HeldOut, hold_out
from glmreport.validation.intervals import Evidence
from glmreport.validation.measures import LABELS, Judge, Predicted, Values
from glmreport.validation.people import People
from glmreport.validation.plans import Plan
from glmreport.validation.refits import Refitter, Tick
from glmreport.validation.splits import Splits
from glmreport.validation.variation import Deviations, deviations


@dataclass(frozen=True, eq=False)
class Assessment:
    evidence: Evidence
    held: HeldOut
    deviations: Deviations
    cutoff: float  # of the model of all the rows
    own_scores: Values  # the user's measures by split, kept since the functions are not
    notes: tuple[str, ...]


def refits_in(plan: Plan) -> int:
    return len(plan.splits) + (0 if plan.pairs is None else len(plan.pairs))


def assess(model: Model, plan: Plan, judge: Judge, tick: Tick) -> Assessment:
    people = plan.population.people
    refitter = Refitter(model, people)
    held = hold_out(refitter, judge, plan.splits, tick)
    own_fit = fitted(model, people, judge)
    paired = None if plan.pairs is None else _area_of_pairs(refitter, plan.pairs, tick)
    evidence, moves, notes = sum_up(model, plan, held, all_measures(own_fit, people.mass), paired)
    own = held.by_split(lambda each, weights: each.own(weights, True)) if judge.own else {}
    return Assessment(evidence, held, moves, float(own_fit.cutoff), own, tuple(notes))


def sum_up(
    model: Model,
    plan: Plan,
    held: HeldOut,
    apparent: dict[str, float],
    paired: tuple[float, list[str]] | None = None,
) -> tuple[Evidence, Deviations, list[str]]:
    """`paired` is the AUC, with its notes, where it does not come from the plan's own splits."""
    judge, by_run = held.judge, held.by_run(Predicted.pooled)
    notes = [*plan.population.notes, *plan.notes, *rule_notes(held.rules, model.family)]
    notes += undefined_notes(by_run, "repeat")
    estimate = {name: finite_mean(values) for name, values in by_run.items()}
    if judge.is_yes_no:
        estimate["auc"], remarks = paired or _area_of_folds(held)
        notes += remarks
    averages_folds = judge.is_yes_no and plan.pairs is None and plan.scheme == "k-fold"
    moves = deviations(held, by_run)
    evidence = Evidence(
        apparent=apparent,
        estimate={name: estimate[name] for name in judge.names},
        spreads=moves.spreads(),
        sizes=tested_sizes(held) if plan.scheme == "holdout" else sizes_of(held.people),
        clusters=tested_clusters(held),
        coefficients=model.estimate.rank,
        fold_factor=_fold_factor(held) if averages_folds else 1.0,
    )
    return evidence, moves, notes


def _area_of_folds(held: HeldOut) -> tuple[float, list[str]]:
    areas = held.by_split(Predicted.auc)["auc"]
    lacking = int(np.isnan(areas).sum())
    note = (
        f"{count(lacking)} of {counted(len(areas), 'split')} held out one class only. "
        "They have no AUC, and count in every other measure."
    )
    return finite_mean(areas), [note] if lacking else []


def _area_of_pairs(refitter: Refitter, pairs: Splits, tick: Tick) -> tuple[float, list[str]]:
    family = refitter.model.family
    held = hold_out(refitter, Judge(family, True, 0.5), pairs, tick)
    areas, sizes = held.by_split(Predicted.auc)["auc"], np.multiply(*held.class_totals(held.mass))
    area = min(float(np.average(areas, weights=sizes)), 1.0)
    return area, list(rule_notes(held.rules, family, "pair refit"))


def fitted(model: Model, people: People, judge: Judge) -> Predicted:
    """The model's predictions for its own rows, with its own cutoff."""
    eta = people.of_cells(model.estimate.eta())
    (cutoff,) = judge.cutoffs(people, np.ones((1, len(people))), eta[None])
    return Predicted(judge, people.y, eta, cutoff)


def all_measures(predicted: Predicted, weights: Floats | None) -> dict[str, float]:
    values = predicted.auc(weights) | predicted.pooled(weights)
    return {name: float(values[name]) for name in predicted.judge.names}


def finite_mean(values: Floats) -> float:
    """The mean of the values that exist. Where none does, what they all are, or NaN."""
    finite = np.isfinite(values)
    if finite.any():
        return float(values[finite].mean())
    return float(values[0]) if (values == values[0]).all() else np.nan


def undefined_notes(values: Mapping[str, Floats], noun: str) -> Iterator[str]:
    for name, each in values.items():
        lacking = int((~np.isfinite(each)).sum())
        if not lacking or name == "calibration_intercept":
            continue
        subject, cause = f"The {LABELS[name].lower()}" if name in LABELS else repr(name), ""
        if name == "calibration_slope":
            subject = "The calibration line"
            cause = ", where the risks separate the classes or do not vary"
        elif name == "auc":
            subject, cause = "The AUC", ", which hold one class only"
        if lacking == len(each):
            yield f"{subject} has no finite value here{cause}."
        else:
            where = f"{count(lacking)} of {counted(len(each), noun)}"
            yield f"{subject} has no finite value in {where}{cause}. The mean is of the rest."


def sizes_of(people: People) -> tuple[float, float]:
    return people.class_sizes() if people.is_yes_no else (people.total, 0.0)


def tested_sizes(held: HeldOut) -> tuple[float, float]:
    events, others = (float(total.sum()) for total in held.class_totals(held.amounts))
    return (events, others) if held.people.is_yes_no else (events + others, 0.0)


def tested_clusters(held: HeldOut) -> int:
    clusters = held.people.clusters
    return 0 if clusters is None else len(np.unique(clusters[held.splits.cells]))


def _fold_factor(held: HeldOut) -> float:
    """Small folds compare few of the pairs, and uneven ones weigh people unequally.

    An AUC of m events and n non-events has a variance of about (m + n + 1) / mn, times a constant.
    Random repeats average the excess away.
    """
    events, others = held.class_totals(held.amounts)
    usable, runs = (events > 0) & (others > 0), len(held.splits.runs) - 1
    folds = (events + others + 1)[usable] / (events * others)[usable]
    m, n = held.people.class_sizes()
    one_run = folds.mean() / (usable.sum() / runs) / ((m + n + 1) / (m * n))
    return float(1 + max(one_run - 1, 0) / runs)
