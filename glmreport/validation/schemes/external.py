"""Validation on new data, as a whole and by subgroup."""

from dataclasses import replace
from numbers import Real
from typing import Any

from glmreport.accuracy.grades import Kind
from glmreport.display.numbers import count, counted
from glmreport.display.progress import progress
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, check_choice
from glmreport.model import Fitted, Scored, scored
from glmreport.model.observations import Observations, observations_of
from glmreport.model.refits import Refits
from glmreport.validation.assessment import Assessment, assess
from glmreport.validation.held_out import all_at_once
from glmreport.validation.measures import choose_scoring
from glmreport.validation.measures.base import Scoring
from glmreport.validation.options import ValidationOptions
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
    options = ValidationOptions.of(given)
    if model.is_given:
        options = replace(options, cutoff=_given_cutoff(model, options.cutoff))
    scoring = choose_scoring(model, options)
    with progress(4, "Validating") as tick:
        found = scored(model, new)
        if model.outcome.is_binary and found.rows.y.min() == found.rows.y.max() in (0, 1):
            raise GlmReportError(
                f"The new data hold no {'non-events' if found.rows.y[0] else 'events'} of "
                f"{model.outcome.name!r}. Use data with both events and non-events."
            )
        subgroups = read_subgroups(options.by, found.frame, found.positions)
        tick(2)
        whole = _assess(model, found, scoring, external)
        tick(1)
        return subgroups.result(model, whole, subgroups.assess(model, whole))


def _given_cutoff(model: Fitted, cutoff: object) -> object:
    if not model.outcome.is_binary or isinstance(cutoff, Real):
        return cutoff
    if cutoff is not None:
        raise GlmReportError(
            "A cutoff that is chosen on the data that test it flatters the model. Give cutoff= as "
            "a risk, such as 0.2."
        )
    return model.development_mean or model.mean_outcome


def _assess(model: Fitted, found: Scored, scoring: Scoring, external: bool) -> Assessment:
    # A model that was not fitted here gets only its cutoffs from these.
    make = Refits if model.is_given else model.estimator.refits
    refits = make(model, observations_of(model, model.rows))
    apparent = scoring.of_all(refits.observations, refits.apparent)
    observations = observations_of(model, found.rows)
    scores = observations.of_cells(model.predictor.scores_in(found.eta, found.rows))
    held = all_at_once(observations, scores, apparent)
    tables = HeldOutTables(held, found.frame.index[found.positions])
    is_saved = model.is_given and model.development_mean is not None
    whole = assess(_scheme(found, observations, external, is_saved), tables, apparent, 0)
    unchecked = [KEEPS_NO_ROWS] if is_saved and not found.is_apparent else []
    return replace(whole, notes=(*found.notes, *whole.notes, *unchecked))


def _scheme(found: Scored, observations: Observations, external: bool, is_saved: bool) -> Scheme:
    external = external and not (found.overlap or found.may_be_fitted)
    size = counted(observations.total, "observation")
    name = "External validation" if external else "Validation"
    text = f"{name} on {size} {'given as' if is_saved else 'of'} new data"
    if found.may_be_fitted:
        text = f"Performance on {size} that may or may not be new to the model"
    if found.is_apparent:
        text = f"Apparent performance on {size} that the model was fitted to"
    if observations.is_binary:
        text += f", {count(observations.class_sizes()[0])} with the event"
    kind: Kind = "apparent" if found.is_apparent else "validated"
    return Scheme("external" if external else "new-data", f"{text}.", kind=kind)
