"""Validation on new data, as a whole and by subgroup."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from glmreport.accuracy.grades import Kind
from glmreport.data.columns import Floats, Ints
from glmreport.display.numbers import count, counted
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, check_choice
from glmreport.model import Fitted, Scored, scored
from glmreport.model.observations import Observations, observations_of
from glmreport.validation.assessment import Assessment, assess
from glmreport.validation.dichotomies import cut_apparent, cut_observations
from glmreport.validation.held_out import all_at_once
from glmreport.validation.measures import choose_scoring
from glmreport.validation.measures.base import Predictions
from glmreport.validation.options import Options
from glmreport.validation.results.result import Validation
from glmreport.validation.results.tables import HeldOutTables
from glmreport.validation.splitting.plans import Scheme
from glmreport.validation.subgroups import read_subgroups

KEEPS_NO_ROWS = (
    "A saved model keeps none of the data that it was fitted to, so it cannot check that these "
    "observations are new. They are taken to be."
)


@serial_blas
def validate(model: Fitted, new: object, external: bool, **given: Any) -> Validation:
    model.require_rows("validate()", "Use roc(new) and calibration(new).")
    if new is None and not model.is_given:
        raise GlmReportError("validate() needs new data. Without any, use cross_validate().")
    check_choice("external", external, (True, False))
    options = Options.of(given)
    if model.is_given:
        options = replace(options, cutoff=_given_cutoff(model, options.cutoff))
    scoring, found = choose_scoring(model, options), scored(model, new)
    if model.outcome.is_binary and found.rows.y.min() == found.rows.y.max() in (0, 1):
        raise GlmReportError(
            f"The new data hold no {'non-events' if found.rows.y[0] else 'events'} of "
            f"{model.outcome.name!r}. Use data with both events and non-events."
        )
    own = observations_of(model, model.rows)
    if model.is_given:  # so these only supply the cutoffs
        own_scores = own.of_cells(model.predictor.scores_in(model.linear(), model.rows))
    else:
        refits = model.estimator.refits(model, own)
        own, own_scores = refits.observations, refits.apparent
    apparent = scoring.of_all(own, own_scores)

    def assess_rows(rows: Ints) -> Assessment:
        taken = found.rows if len(rows) == found.rows.nrows else found.rows.take(rows)
        observations = observations_of(model, taken)
        scores = observations.of_cells(model.predictor.scores_in(found.eta[:, rows], taken))
        assessed = partial(
            _assess, found, rows, external and not (found.overlap or found.may_be_fitted)
        )
        parts = (
            assessed(
                cut_observations(observations, cut),
                cut.log_odds(scores),
                cut_apparent(apparent, own, cut),
            )
            for cut in scoring.dichotomies
        )
        return replace(assessed(observations, scores, apparent), parts=tuple(parts))

    whole = assess_rows(np.arange(found.rows.nrows))
    subgroups = read_subgroups(options.by, found.frame, found.positions)
    parts = {label: assess_rows(rows) for label, rows in subgroups.rows.items()}
    notes = *found.notes, *whole.notes
    if model.is_given and model.development_mean is not None and not found.is_apparent:
        notes += (KEEPS_NO_ROWS,)
    return subgroups.result(model, replace(whole, notes=notes), parts)


def _given_cutoff(model: Fitted, cutoff: object) -> object:
    if not model.outcome.is_binary or isinstance(cutoff, Real):
        return cutoff
    if cutoff is not None:
        raise GlmReportError(
            "A cutoff that is chosen on the data that test it flatters the model. Give cutoff= as "
            "a risk, such as 0.2."
        )
    return model.development_mean or model.mean_outcome


def _assess(
    found: Scored,
    rows: Ints,
    external: bool,
    observations: Observations,
    scores: Floats,
    apparent: Predictions,
) -> Assessment:
    held = all_at_once(observations, scores, apparent)
    size = counted(observations.total, "observation")
    name = "External validation" if external else "Validation"
    text = f"{name} on {size} of new data"
    if found.may_be_fitted:
        text = f"Performance on {size} that may or may not be new to the model"
    if found.is_apparent:
        text = f"Apparent performance on {size} that the model was fitted to"
    if observations.is_binary:
        text += f", {count(observations.class_sizes()[0])} with the event"
    kind: Kind = "apparent" if found.is_apparent else "validated"
    scheme = Scheme("external" if external else "new-data", f"{text}.", kind=kind)
    tables = HeldOutTables(held, found.frame.index[found.positions[rows]])
    return assess(scheme, tables, apparent, 0)
