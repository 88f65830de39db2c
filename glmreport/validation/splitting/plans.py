"""The user's options, checked, as the splits to make and the words that describe them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Number

import numpy as np
import pandas as pd

from glmreport.accuracy.grades import Kind
from glmreport.data.columns import Factor, Ints, Level
from glmreport.display.numbers import count, counted, percent
from glmreport.errors import GlmReportError, check_choice, check_count, check_fraction
from glmreport.model import Fitted
from glmreport.validation.options import DEFAULT_FOLDS, FoldOptions, ResamplingOptions
from glmreport.validation.splitting import splits
from glmreport.validation.splitting.population import (
    Population,
    population_of,
    read_labels,
    require_whole_sets,
    straddling,
)
from glmreport.validation.splitting.splits import RandomSplitter, Splits
from glmreport.validation.splitting.splitters import is_splitter, splits_of

REPEATING_SECONDS = 5  # by the estimators' own estimates
MOST_SPLITS = 100_000
MOST_PREDICTIONS = 5 * 10**7


@dataclass(frozen=True)
class Scheme:
    name: str  # k-fold, leave-one-out, leave-out, holdout, optimism, .632+, new-data or external
    description: str  # one sentence, with the seed
    seed: int | None = None  # None if nothing is random
    kind: Kind = "validated"  # "apparent" if the new data were the fitted rows

    @property
    def is_on_new_data(self) -> bool:
        return self.name in ("new-data", "external")


@dataclass(frozen=True, eq=False)
class Plan:
    population: Population
    splits: Splits
    scheme: Scheme
    notes: tuple[str, ...] = ()
    labels: tuple[Level, ...] | None = None  # of the user's own folds
    own_folds: Ints | None = None  # their codes in the model's sample, incomplete rows included
    pairs: Splits | None = None  # for the AUC, where the splits are too small to give one

    @property
    def steps(self) -> int:
        """For the progress bar: each split is refitted, and then scored."""
        return 2 * len(self.splits) + len(self.pairs or ())


def plan_folds(models: Sequence[Fitted], options: FoldOptions) -> Plan:
    folds, repeats, leave_out = options.folds, options.repeats, options.leave_out
    population, is_count = population_of(models, options.groups), isinstance(folds, Number)
    if (leave_out is not None or not is_count) and repeats not in ("auto", 1):
        raise GlmReportError("These splits are not random, so repeats= adds nothing. Leave it out.")
    if leave_out is not None:
        if not (is_count and folds == DEFAULT_FOLDS):
            raise GlmReportError("folds= and leave_out= are two ways to split. Give one of them.")
        plan = _leaving(population, leave_out)
    elif is_count:
        check_count("folds", folds, 2)
        cost = sum(model.estimator.cost(model) for model in models)
        plan = _random(population, int(str(folds)), options, cost)
    elif is_splitter(folds):
        plan = _split_by(models[0], population, folds)
    else:
        plan = _labelled(models[0], population, folds)
    return _with_pairs(plan, options.seed)


def _random(population: Population, folds: int, options: FoldOptions, cost: float) -> Plan:
    repeats, stratify, seed = options.repeats, options.stratify, options.seed
    observations, units = population.observations, counted(population.units, population.noun)
    if folds > max(population.units, DEFAULT_FOLDS):
        raise GlmReportError(f"folds={folds} is more than the {units}. Use fewer, or leave_out=1.")
    if folds >= population.units:
        note = f"There are only {units}, so each is a fold, and repeats would add nothing."
        return replace(_leaving(population, 1), notes=(note,))
    spared = ""
    if isinstance(repeats, str):
        repeats = 50 if observations.total <= 200 else 10 if observations.total <= 10_000 else 1
        if repeats > 1 and repeats * folds * cost > REPEATING_SECONDS:
            spared = f" rather than the usual {repeats}, since each refit is costly"
            repeats = max(int(REPEATING_SECONDS / (folds * cost)), 1)
    held = min(observations.total, len(observations) * folds) * repeats
    if folds * repeats > MOST_SPLITS or (repeats > 1 and held > MOST_PREDICTIONS):
        raise GlmReportError(
            f"{folds:,} folds in {counted(repeats, 'repeat')} are past the limit of "
            f"{MOST_SPLITS:,} splits or {MOST_PREDICTIONS:,} predictions. Use fewer."
        )
    stratify = stratify and population.has_strata
    splitter, rng = (
        RandomSplitter(observations, population.groups, stratify),
        np.random.default_rng(seed),
    )
    made = splits.repeated([splitter.folds(folds, rng) for _ in range(repeats)])
    made = replace(made, is_balanced=stratify and population.groups is None)
    text = f"Stratified {folds}-fold" if stratify else f"{folds}-fold"
    times = f", repeated {counted(repeats, 'time')}{spared}" if repeats > 1 or spared else ""
    text += f" cross-validation{times}{population.kept_whole} (seed {seed})."
    return Plan(population, made, Scheme("k-fold", text, seed))


def _leaving(population: Population, size: int) -> Plan:
    check_count("leave_out", size)
    observations, groups, units = population.observations, population.groups, population.units
    whole = counted(units, population.noun)
    if 2 * size > units:
        raise GlmReportError(f"leave_out={size} is more than half of the {whole}. Use fewer.")
    # Past 40, even the least that this can be is far beyond the limit.
    total = math.comb(units, min(size, 40))
    total = len(observations) if size == 1 and groups is None else total
    if total > MOST_SPLITS:
        shown = f"{total:,}" if total < 10**24 and size <= 40 else _roughly(units, size)
        raise GlmReportError(
            f"leave_out={size} of {whole} makes {shown} splits, past the limit of "
            f"{MOST_SPLITS:,}. Use folds= instead."
        )
    if total * size * len(observations) / units > MOST_PREDICTIONS:
        raise GlmReportError(
            f"leave_out={size} of {whole} makes {total:,} splits, and more than the limit of "
            f"{MOST_PREDICTIONS:,} predictions. Use folds= instead."
        )
    if size == 1:
        made = splits.leaving_one(observations) if groups is None else splits.by_label(groups)
        text = f"Leave-one-out cross-validation of the {whole}."
        return Plan(population, made, Scheme("leave-one-out", text))
    text = f"Cross-validation that leaves out each of the {total:,} sets of {size} of the {whole}."
    return Plan(
        population, splits.leaving_all_sets(observations, groups, size), Scheme("leave-out", text)
    )


def _roughly(units: int, size: int) -> str:
    log = math.lgamma(units + 1) - math.lgamma(size + 1) - math.lgamma(units - size + 1)
    return f"about 10^{log / math.log(10):.0f}"


def _labelled(model: Fitted, population: Population, given: object) -> Plan:
    codes, labels = read_labels(model, population.observations, "folds", given)
    require_whole_sets(model, codes, "folds")
    if not 2 <= len(labels) <= MOST_SPLITS:
        raise GlmReportError(
            f"folds= has {counted(len(labels), 'label')} in the fitted rows. It needs from 2 to "
            f"{MOST_SPLITS:,}."
        )
    named = f"of {given}" if isinstance(given, str) else "given"
    text = f"Cross-validation that leaves out in turn each of the {len(labels):,} folds {named}."
    unit = "copied observation" if population.observations.are_copies else population.noun
    notes = straddling(population.groups, codes, "fold", unit)
    if population.observations.are_copies:  # the user's folds decide who is left out together
        population = replace(population, notes=population.notes[:-1])
    # Should pairs be needed for the AUC, they too must take whole folds out of the training rows.
    population = replace(population, groups=codes, noun="fold")
    column = model.frame.per_row("folds", given)
    own_folds = pd.factorize(column.codes if isinstance(column, Factor) else column.values)[0]
    own_folds = own_folds if model.sample.positions is None else own_folds[model.sample.positions]
    return Plan(
        population, splits.by_label(codes), Scheme("k-fold", text), notes, labels, own_folds
    )


def _split_by(model: Fitted, population: Population, splitter: object) -> Plan:
    observations, groups = population.observations, population.groups
    made, notes = splits_of(splitter, model.rows.y, observations, groups), []
    if groups is not None:
        shares = made.shares(observations, slice(0, len(made)))
        tested = np.split(groups[made.cells], made.starts[1:-1])
        if any(
            np.isin(own, groups[share > 0]).any() for own, share in zip(tested, shares, strict=True)
        ):
            notes.append(
                f"The splitter divides some {population.noun}s, so they were tested by "
                "models that had seen part of them."
            )
            if observations.are_copies:  # so they are not left out together
                population = replace(population, notes=population.notes[:-1])
    own_folds = None
    if made.trained is not None and model.used is not None:
        # An incomplete row goes with the next complete one, lest a later time place the knots.
        own_folds = model.used.searchsorted(np.arange(model.sample.nrows)).clip(0, model.nrows - 1)
    text = f"Cross-validation on the {counted(len(made), 'split')} of {type(splitter).__name__}."
    return Plan(population, made, Scheme("k-fold", text), tuple(notes), own_folds=own_folds)


def _with_pairs(plan: Plan, seed: int) -> Plan:
    """Folds give the AUC if those with both classes hold at least half of the rarer class."""
    observations, made, groups = plan.population.observations, plan.splits, plan.population.groups
    if made.trained is not None:  # other splits would train on all the other rows
        return plan
    if observations.levels:
        return _with_larger_folds(plan, seed)
    if not observations.is_binary:
        return plan
    classes = made.class_totals(observations, made.amounts(observations))
    has_both, rarer = (classes[0] > 0) & (classes[1] > 0), min(classes, key=np.sum)
    # Every set of two or more is left out, so those with both classes cover all the pairs.
    if rarer[has_both].sum() >= rarer.sum() / 2 or (
        plan.scheme.name == "leave-out" and has_both.any()
    ):
        return plan
    pairs = splits.leaving_pairs(observations, groups, np.random.default_rng(seed))
    largest = np.diff(pairs.starts).max()
    if groups is not None and largest == len(observations):  # nothing is left to fit
        if has_both.any():
            return plan
        raise GlmReportError(
            f"The events are in one {plan.population.noun} and the non-events in the other, so "
            "neither can test a model of the other. Validation needs more of them."
        )
    how = f"each pair of one event and one non-event left out together ({len(pairs):,} refits)"
    if groups is not None or largest > 2:
        how = (
            f"all pairs of one event and one non-event, left out together in blocks "
            f"({len(pairs):,} refits, seed {seed})"
        )
    note = (
        "The folds are too small, or too often of one class, to give an AUC, and pooling their "
        f"predictions would bias it downwards. It comes from {how}."
    )
    return replace(plan, pairs=pairs, notes=(*plan.notes, note))


def _with_larger_folds(plan: Plan, seed: int) -> Plan:
    """Levels are ranked within splits, if those that hold several hold half of the rows."""
    population, made = plan.population, plan.splits
    y, starts = population.observations.y[made.cells], made.starts[:-1]
    is_mixed = np.minimum.reduceat(y, starts) < np.maximum.reduceat(y, starts)
    is_every_set = plan.scheme.name == "leave-out" and population.groups is None and is_mixed.any()
    if is_mixed[made.owners].mean() >= 0.5 or is_every_set or population.units < 4:
        return plan
    folds, rng = min(DEFAULT_FOLDS, population.units // 2), np.random.default_rng(seed)
    splitter = RandomSplitter(population.observations, population.groups, population.has_strata)
    larger = splits.repeated([splitter.folds(folds, rng) for _ in range(DEFAULT_FOLDS)])
    note = (
        "The folds are too small, or too often of one level, to rank levels within them, and "
        "pooling their predictions would bias that downwards. Concordance and AUCs come from "
        f"{folds} random folds, repeated {DEFAULT_FOLDS} times (seed {seed})."
    )
    return replace(plan, pairs=larger, notes=(*plan.notes, note))


def plan_holdout(model: Fitted, test: float, stratify: bool, options: ResamplingOptions) -> Plan:
    check_fraction("test", test)
    check_choice("stratify", stratify, (True, False))
    population, seed = population_of([model], options.groups), options.seed
    observations = population.observations
    stratify = stratify and population.has_strata
    made = RandomSplitter(observations, population.groups, stratify).holdout(
        test, np.random.default_rng(seed)
    )
    tested = float((observations.sizes[made.cells] if made.scored is None else made.scored).sum())
    if tested == observations.total:
        raise GlmReportError(f"test={test:g} leaves no rows to fit. Use cross_validate().")
    if observations.is_binary and np.ptp(observations.y[made.cells]) == 0:
        raise GlmReportError(
            "The rows held out are all of one class, so they give no AUC. Use a larger test=, "
            "or cross_validate()."
        )
    kind = "stratified random" if stratify else "random"
    text = (
        f"A {kind} holdout of {count(tested)} of {count(observations.total)} "
        f"({percent(tested / observations.total, 0)}){population.kept_whole} (seed {seed})."
    )
    note = "One split wastes data and depends on the seed. cross_validate() is more precise."
    return Plan(population, made, Scheme("holdout", text, seed), (note,))
