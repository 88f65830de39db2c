"""Cross-validation and the holdout, for one model."""

from dataclasses import replace
from typing import Any

from glmreport.display.progress import progress
from glmreport.engine.threads import serial_blas
from glmreport.model import Fitted
from glmreport.model.observations import observations_of
from glmreport.model.refits import Tick
from glmreport.validation.assessment import Assessment, assess, fallback_notes, slopes_of
from glmreport.validation.held_out import HeldOut, hold_out
from glmreport.validation.measures import choose_scoring
from glmreport.validation.measures.base import Scoring
from glmreport.validation.options import FoldOptions, ResamplingOptions
from glmreport.validation.results.result import Validation, validation_of
from glmreport.validation.results.tables import HeldOutTables
from glmreport.validation.splitting.plans import Plan, plan_folds, plan_holdout
from glmreport.validation.subgroups import MOST_SUBGROUPS, SubgroupCodes, read_subgroups


@serial_blas
def cross_validate(model: Fitted, **given: Any) -> Validation:
    options = FoldOptions.of(given)
    scoring = choose_scoring(model, options)
    if model.partitions:
        return validation_of(model, model.partitions.assess_folds(model, options, scoring))
    plan, by = plan_folds([model], options), options.by
    if by is None and isinstance(options.folds, str) and len(plan.splits) <= MOST_SUBGROUPS:
        by = options.folds
    by_fold = isinstance(by, str) and by == str(options.folds)
    with progress(plan.steps, "Validating") as tick:
        return _validated(model, plan, scoring, by, tick, by_fold)


@serial_blas
def holdout(model: Fitted, test: float, stratify: bool, **given: Any) -> Validation:
    model.require_rows("A holdout", "Use cross_validate().")
    options = ResamplingOptions.of(given)
    scoring = choose_scoring(model, options)
    with progress(2, "Validating") as tick:  # its one split is refitted, and then scored
        plan = plan_holdout(model, test, stratify, options)
        return _validated(model, plan, scoring, options.by, tick)


def _validated(
    model: Fitted, plan: Plan, scoring: Scoring, by: object, tick: Tick, by_fold: bool = False
) -> Validation:
    subgroups = read_subgroups(by, model.frame, model.positions)
    whole = carry_out(model, plan, scoring, tick)
    source = _within_clusters(model, whole) if _are_clusters(subgroups, whole) else whole
    parts = subgroups.assess(model, source, by_fold)
    return replace(subgroups.result(model, whole, parts), has_sites=by_fold)


def _are_clusters(subgroups: SubgroupCodes, whole: Assessment) -> bool:
    cells = whole.tables.held.observations
    if cells.are_copies or not 0 < cells.cluster_count == len(subgroups.rows):
        return False
    return all(cells.in_rows(rows)[1].cluster_count == 1 for rows in subgroups.rows.values())


def _within_clusters(model: Fitted, whole: Assessment) -> Assessment:
    """For one cluster's own performance, in which its rows are independent."""
    clusters = observations_of(model, replace(model.rows, cluster=None)).clusters

    def parted(held: HeldOut) -> HeldOut:
        return replace(held, observations=replace(held.observations, clusters=clusters))

    tables = whole.tables
    tables = replace(tables, held=parted(tables.held), pairs=tables.pairs and parted(tables.pairs))
    return replace(whole, tables=tables)


def carry_out(model: Fitted, plan: Plan, scoring: Scoring, tick: Tick) -> Assessment:
    refits = plan.population.refits(model, plan.own_folds)
    apparent = scoring.of_all(refits.observations, refits.apparent)
    held, pairs = hold_out(refits, scoring, plan.splits, tick), None
    kept = refits.shares_kept()
    notes = [*plan.population.notes, *plan.notes, *fallback_notes(held.fallbacks, refits.remedy)]
    if plan.pairs is not None:
        pairs = hold_out(refits, replace(scoring, cutoff=0.5), plan.pairs, tick)
        notes += fallback_notes(pairs.fallbacks, refits.remedy, "pair refit")
    tables = HeldOutTables(held, model.frame.index[model.positions], plan.labels, pairs)
    found = assess(plan.scheme, tables, apparent, model.df_effective, slopes_of(model))
    tick(len(plan.splits))
    return replace(found, notes=(*notes, *found.notes), kept=kept)
