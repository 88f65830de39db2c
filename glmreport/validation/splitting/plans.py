"""The user's options, checked, as the splits to make and the words that describe them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Number

import numpy as np
import pandas as pd

from glmreport.accuracy.grades import Kind
from glmreport.data.columns import Column, Factor, Ints, Level, Numbers
from glmreport.display.numbers import count, counted, percent
from glmreport.display.result import Caution
from glmreport.errors import GlmReportError, check_choice, check_count, check_fraction
from glmreport.formula import as_factor
from glmreport.model import Fitted
from glmreport.model.notes import dropped_rows
from glmreport.model.observations import Observations, observations_of
from glmreport.model.refits import Refits
from glmreport.validation.options import DEFAULT_FOLDS, FoldOptions, ResamplingOptions
from glmreport.validation.splitting import splits
from glmreport.validation.splitting.copies import find_copies, join_copies
from glmreport.validation.splitting.splits import Dealer, Splits
from glmreport.validation.splitting.splitters import is_splitter, splits_of

MOST_STRATA = 20
REPEATING_SECONDS = 5  # by the estimators' own estimates
MOST_SPLITS = 100_000
MOST_PREDICTIONS = 5 * 10**7
MOST_OBSERVATIONS = 10**9 - 1  # NumPy's limit for a hypergeometric draw


@dataclass(frozen=True, eq=False)
class Population:
    """The observations to split, and the groups that must stay whole."""

    observations: Observations
    groups: Ints | None
    noun: str  # for a unit that is left out
    notes: tuple[str, ...]
    splits_clusters: bool = False

    def refits(self, model: Fitted, own_folds: Ints | None = None) -> Refits:
        refits = model.estimator.refits(model, self.observations, own_folds)
        return replace(refits, within_groups=True) if self.splits_clusters else refits

    @property
    def has_strata(self) -> bool:
        """Whether splits can be given an even share of each outcome."""
        has_few_levels = 0 < self.observations.levels <= MOST_STRATA and self.groups is None
        return self.observations.is_binary or has_few_levels

    @property
    def units(self) -> int:
        return round(self.observations.total) if self.groups is None else int(self.groups.max()) + 1

    @property
    def kept_whole(self) -> str:
        if self.groups is None:
            return ""
        return f", keeping each of the {counted(self.units, self.noun)} whole"


@dataclass(frozen=True)
class Scheme:
    name: str  # k-fold, leave-one-out, leave-out, holdout, optimism, .632+, new-data or external
    description: str  # one sentence, with the seed
    seed: int | None = None  # None if nothing is random
    kind: Kind = "validated"  # "apparent" if the new data were the fitted rows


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


def grouping_model(models: Sequence[Fitted]) -> Fitted:
    """The one whose groups decide the splits of them all."""
    return next((model for model in models if model.random_effects), models[0])


def population_of(models: Sequence[Fitted], groups: object) -> Population:
    """Of models of the same rows."""
    population = _grouping(grouping_model(models), groups)
    if models[0].rows.matched is not None:  # a control may well serve in several sets
        _require_whole_sets(models[0], population.groups, "groups")
    elif groups is not False:
        population = _with_copies(population, models, may_regroup=groups is None)
    return replace(population, notes=(*dropped_rows(models[0]), *population.notes))


def _with_copies(population: Population, models: Sequence[Fitted], may_regroup: bool) -> Population:
    """A row that is tested while its copy is fitted flatters the model, so they stay together."""
    observations, found = population.observations, []
    for model in (each.candidates for each in models):
        columns = model.used_columns()
        predictors = {name: columns[name] for name in model.recipe.formula.predictor_columns}
        if (codes := find_copies(observations, predictors, model.means()[0])) is not None:
            found.append(codes)
    if not found:
        return population
    copies = max(found, key=np.max)
    if population.groups is None:
        note: str = Caution(
            f"The {count(observations.total)} rows repeat too often for chance, and seem to be "
            f"copies of {count(copies.max() + 1)}, as after oversampling or stacking a file. "
            "Copies are left out together, and count once in the validation's intervals. The fit "
            "itself counts every copy, so fit the original rows; or, if these are separate "
            "individuals, give groups=False."
        )
        observations = replace(observations.grouped(copies), are_copies=True)
        return Population(observations, copies, "original row", (note,))
    if may_regroup and (joined := join_copies(population.groups, copies)) is not None:
        note = f"Some rows are copies of others, so {population.noun}s that share one are joined."
        return Population(observations.grouped(joined), joined, "group", (*population.notes, note))
    notes = _straddling(copies, population.groups, population.noun, "copied row")
    return replace(population, notes=(*population.notes, *notes))


def _grouping(model: Fitted, groups: object) -> Population:
    observations = observations_of(model, model.rows)
    _check_size(model, observations)
    if groups is not None and groups is not False:
        codes = read_labels(model, observations, "groups", groups)[0]
        notes = _straddling(observations.clusters, codes, "group", "cluster")
        population = Population(observations.grouped(codes), codes, "group", notes)
    elif observations.clusters is None:
        return Population(
            observations, None, "row" if observations.counts is None else "individual", ()
        )
    elif model.rows.cluster is None:
        note = (
            "Each row of counts is kept whole, since its trials are not independent: the family "
            "allows for overdispersion, or the counts are not whole."
        )
        population = Population(observations, observations.clusters, "row", (note,))
    elif groups is False:
        note = "Clusters are split up, so this is performance on new rows of the same clusters."
        rows = observations_of(model, replace(model.rows, cluster=None)).clusters
        return Population(observations, rows, "row", (note,), splits_clusters=True)
    elif random := model.random_effects:
        note = (
            "No prediction uses a group's fitted effects, so this is performance in new groups of "
            f"{random.outermost}. For new rows of known groups, give groups=False."
        )
        population = Population(observations, observations.clusters, "group", (note,))
    else:
        is_set = model.rows.matched is not None and "cluster" not in model.recipe.per_row
        noun = "matched set" if is_set else "cluster"
        population = Population(observations, observations.clusters, noun, ())
    if population.units < 2:
        raise GlmReportError(
            f"All the rows are in one {population.noun}, so none can be left out. For performance "
            f"on new rows of that same {population.noun}, give groups=False."
        )
    return population


def _require_whole_sets(model: Fitted, codes: Ints | None, option: str) -> None:
    sets = model.rows.matched
    if sets is not None and (codes is None or _straddling(sets, codes, "", "")):
        raise GlmReportError(
            f"{option}= splits matched sets, whose members can only be judged together. Leave it "
            "out, or give all the rows of a set one label."
        )


def _check_size(model: Fitted, observations: Observations) -> None:
    if observations.is_binary and min(observations.class_sizes()) < 2:
        raise GlmReportError(
            f"Validation needs at least two events and two non-events of {model.outcome.name!r}: "
            "one to fit and one to test. Collect more data."
        )
    if not 3 <= observations.total <= MOST_OBSERVATIONS:
        raise GlmReportError(
            f"Validation takes from 3 to {MOST_OBSERVATIONS:,} individuals, and the rows stand for "
            f"{count(observations.total)}."
        )


def read_labels(
    model: Fitted, observations: Observations, option: str, given: object
) -> tuple[Ints, tuple[Level, ...]]:
    """Each cell's code, and the labels that occur."""
    if isinstance(given, Number):
        raise GlmReportError(f"{option}= takes a column's name or one label for each row.")
    column = model.frame.per_row(option, given).take(model.positions)
    if missing := int(column.missing().sum()):
        raise GlmReportError(
            f"{option}= has no label for {counted(missing, 'fitted row')}. Label them, or fit "
            "without them."
        )
    codes, labels = coded(column)
    return observations.of_cells(codes), labels


def coded(column: Column) -> tuple[Ints, tuple[Level, ...]]:
    """Codes from 0 for the values that occur, and those values."""
    values = column.codes if isinstance(column, Factor) else column.values
    distinct, codes = np.unique(values, return_inverse=True)
    if isinstance(column, Factor):
        labels = tuple(column.levels[code] for code in distinct)
    elif column.is_date:  # one at a time, since there can be more than a factor may have
        labels = tuple(as_factor(Numbers(day, True)).levels[0] for day in distinct[:, None])
    else:
        labels = tuple(int(v) if v.is_integer() else v for v in distinct.tolist())
    return codes, labels


def _straddling(clusters: Ints | None, codes: Ints, noun: str, unit: str) -> tuple[str, ...]:
    if clusters is None:
        return ()
    some_code = np.empty(clusters.max() + 1, np.intp)
    some_code[clusters] = codes
    if not (spread := len(np.unique(clusters[some_code[clusters] != codes]))):
        return ()
    return (
        f"{counted(spread, unit)} of the fit lie in more than one {noun}, so they were "
        "tested by models that had seen some of their rows.",
    )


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
        plan = _random(
            population,
            int(str(folds)),
            options,
            sum(model.estimator.cost(model) for model in models),
        )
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
    dealer, rng = Dealer(observations, population.groups, stratify), np.random.default_rng(seed)
    made = splits.repeated([dealer.folds(folds, rng) for _ in range(repeats)])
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
    _require_whole_sets(model, codes, "folds")
    if not 2 <= len(labels) <= MOST_SPLITS:
        raise GlmReportError(
            f"folds= has {counted(len(labels), 'label')} in the fitted rows. It needs from 2 to "
            f"{MOST_SPLITS:,}."
        )
    named = f"of {given}" if isinstance(given, str) else "given"
    text = f"Cross-validation that leaves out in turn each of the {len(labels):,} folds {named}."
    unit = "copied row" if population.observations.are_copies else population.noun
    notes = _straddling(population.groups, codes, "fold", unit)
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
                f"The splitter parts the rows of some {population.noun}s, so they were tested by "
                "models that had seen others of their rows."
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
    if groups is not None and np.diff(pairs.starts).max() == len(
        observations
    ):  # nothing left to fit
        if has_both.any():
            return plan
        raise GlmReportError(
            f"The events are in one {plan.population.noun} and the non-events in the other, so "
            "neither can test a model of the other. Validation needs more of them."
        )
    how = f"each pair of one event and one non-event left out together ({len(pairs):,} refits)"
    if groups is not None or np.diff(pairs.starts).max() > 2:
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
    dealer = Dealer(population.observations, population.groups, population.has_strata)
    larger = splits.repeated([dealer.folds(folds, rng) for _ in range(DEFAULT_FOLDS)])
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
    made = Dealer(observations, population.groups, stratify).holdout(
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
