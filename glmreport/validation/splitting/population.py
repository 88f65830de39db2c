"""What is split: observations, or the groups, clusters and copies that must stay whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Number

import numpy as np

from glmreport.data.columns import Ints, Level
from glmreport.display.numbers import count, counted
from glmreport.display.result import Caution
from glmreport.errors import GlmReportError
from glmreport.model import Fitted
from glmreport.model.levels import codes_and_labels
from glmreport.model.notes import dropped_rows
from glmreport.model.observations import Observations, observations_of
from glmreport.model.refits import Refits
from glmreport.validation.splitting.copies import find_copies, join_copies

MOST_STRATA = 20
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


def grouping_model(models: Sequence[Fitted]) -> Fitted:
    """The one whose groups decide the splits of them all."""
    return next((model for model in models if model.random_effects), models[0])


def population_of(models: Sequence[Fitted], groups: object) -> Population:
    """Of models of the same rows."""
    population = _grouping(grouping_model(models), groups)
    if models[0].rows.matched is not None:  # a control may well serve in several sets
        require_whole_sets(models[0], population.groups, "groups")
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
            f"The {count(observations.total)} observations repeat too often for chance, and seem "
            f"to be copies of {count(copies.max() + 1)}, as after oversampling or stacking a file. "
            "Copies are left out together, and count once in the validation's intervals. The fit "
            "itself counts every copy, so fit the original data; or, if these are separate "
            "individuals, give groups=False."
        )
        observations = replace(observations.grouped(copies), are_copies=True)
        return Population(observations, copies, "original observation", (note,))
    if may_regroup and (joined := join_copies(population.groups, copies)) is not None:
        note = f"{population.noun.capitalize()}s that share a copied observation are joined."
        return Population(observations.grouped(joined), joined, "group", (*population.notes, note))
    notes = straddling(copies, population.groups, population.noun, "copied observation")
    return replace(population, notes=(*population.notes, *notes))


def _grouping(model: Fitted, groups: object) -> Population:
    observations = observations_of(model, model.rows)
    _check_size(model, observations)
    if groups is not None and groups is not False:
        codes = read_labels(model, observations, "groups", groups)[0]
        notes = straddling(observations.clusters, codes, "group", "cluster")
        population = Population(observations.grouped(codes), codes, "group", notes)
    elif observations.clusters is None:
        return Population(observations, None, "observation", ())
    elif model.rows.cluster is None:
        note = (
            "Each record of counts is kept whole, since its trials are not independent: the family "
            "allows for overdispersion, or the counts are not whole."
        )
        population = Population(observations, observations.clusters, "record", (note,))
    elif groups is False:
        note = "Clusters are split up, so this is performance on new data from the same clusters."
        rows = observations_of(model, replace(model.rows, cluster=None)).clusters
        return Population(observations, rows, "observation", (note,), splits_clusters=True)
    elif random := model.random_effects:
        note = (
            "No prediction uses a group's fitted effects, so this is performance in new groups of "
            f"{random.outermost}. For new data from known groups, give groups=False."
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


def require_whole_sets(model: Fitted, codes: Ints | None, option: str) -> None:
    sets = model.rows.matched
    if sets is not None and (codes is None or straddling(sets, codes, "", "")):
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
    codes, labels = codes_and_labels(column)
    return observations.of_cells(codes), labels


def straddling(clusters: Ints | None, codes: Ints, noun: str, unit: str) -> tuple[str, ...]:
    if clusters is None:
        return ()
    some_code = np.empty(clusters.max() + 1, np.intp)
    some_code[clusters] = codes
    if not (spread := len(np.unique(clusters[some_code[clusters] != codes]))):
        return ()
    return (
        f"{counted(spread, unit)} of the fit lie in more than one {noun}, so they were "
        "tested by models that had seen some of their observations.",
    )
