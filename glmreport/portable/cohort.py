"""A model from elsewhere on the rows of a new cohort, to be described, validated and reported."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from glmreport.data import Frame, as_frame
from glmreport.display.result import Caution
from glmreport.engine.rows import Rows
from glmreport.errors import GlmReportError, NotOffered
from glmreport.kinds.mixed.groups import clusters_of
from glmreport.model import About, Estimator, Exhibit, Fitted, Predictor, Sample, Scored, Standalone
from glmreport.model.outcome import read_response
from glmreport.model.predictor.extrapolation import far_values
from glmreport.model.recipe import choose_cov
from glmreport.model.scoring import NO_VALIDATION, scored
from glmreport.model.standalone import signature_of
from glmreport.portable.summary import origin


class _Given(Estimator):
    def fit(self, sample: Sample) -> Fitted:
        raise NotOffered("This model was not fitted here. To update it, use recalibrate().")

    @property
    def arguments(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True, eq=False)
class Cohort(Fitted):
    """It has the rows that a fit would, but nothing was estimated from them."""

    model: Standalone
    found: Scored | None = None

    @property
    def is_given(self) -> bool:
        return True

    @property
    def own_rows(self) -> Scored | None:
        return self.found

    @property
    def rows(self) -> Rows:
        assert self.found is not None
        return self.found.rows

    @property
    def predictor(self) -> Predictor:
        return self.model.predictor

    @property
    def development_mean(self) -> float | None:
        return self.model.mean_outcome if self.model.development else None

    @cached_property
    def completed(self) -> Sample:
        filling, sample = self.predictor.filling, self.sample
        return replace(sample, columns=filling.fill(sample.columns)) if filling else sample

    def is_imputed(self, name: str) -> bool:
        return bool(self.predictor.filling and self.used_columns()[name].missing().any())

    @property
    def column_labels(self) -> dict[str, str]:
        return {**self.frame.labels, **self.model.labels}

    @property
    def column_units(self) -> dict[str, str]:
        return dict(self.model.units)

    @cached_property
    def about(self) -> About:
        model = self.model
        methods = f"The coefficients were {origin(model)}."
        if model.development and model.development.is_update:
            methods = " ".join(model.notes)
        family = self.recipe.support.family
        return About(model.name, model.name, "", family, "given", model.ratio, methods=methods)

    def exhibits(self) -> Iterable[Exhibit]:
        from glmreport.portable.updating import Updating, can_update

        development = self.model.development
        if development and (saved := development.performance):
            earlier = replace(saved, description="These figures are not of the present cohort.")
            yield Exhibit("the saved validation", "validation", lambda: earlier)
        if can_update(self.model) and self.found and not self.found.is_apparent:
            yield Exhibit("the tests of updating", "validation", lambda: Updating.of(self))


def cohort_of(model: Standalone, new: object) -> Cohort:
    if new is None:
        raise GlmReportError("This model holds no rows. Give it new data, with their outcomes.")
    frame = as_frame(new)
    if not model.predictor.examples.keys() >= set(model.recipe.formula.response_columns):
        model = _with_outcome_of(model, frame)
    design, *_ = model.predictor.designs.values()
    empty = Cohort(_Given(model.recipe), Sample({}, 0, {}), None, design, model.outcome, model)
    found = scored(empty, frame)
    sample = found.sample
    assert sample is not None
    if model.grouping:
        factors = {":".join(term.groups): term.groups for term in model.recipe.formula.random}
        clusters = clusters_of(factors[model.grouping], sample.take(found.positions).columns)
        found = replace(found, rows=replace(found.rows, cluster=clusters))
    present = {key: name for key, name in model.recipe.per_row.items() if key in sample.per_row}
    recipe = replace(model.recipe, per_row=present, subset=None)
    recipe = replace(recipe, cov=choose_cov(None, present))
    cohort = replace(
        empty, estimator=_Given(recipe), sample=sample, used=found.positions, found=found
    )
    far = far_values(model.predictor, cohort.used_columns())
    found = replace(found, notes=(*found.notes, *map(Caution, far)))
    if _has_own_rows(cohort):
        found = replace(found, overlap=1.0, notes=(*found.notes, NO_VALIDATION))
    return replace(cohort, found=found)


def _with_outcome_of(model: Standalone, frame: Frame) -> Standalone:
    """A paper does not say how new data write its outcome, so they are read as a fit's would be."""
    recipe, predictor = model.recipe, model.predictor
    columns = {name: frame.column(name) for name in recipe.formula.response_columns}
    outcome, sides = model.outcome, recipe.formula.outcome(columns)
    if not outcome.levels:
        known = np.flatnonzero(~np.logical_or.reduce([side.missing() for side in sides]))
        if not len(known):
            raise GlmReportError(f"The new data have no value of {outcome.name!r}. Add some.")
        outcome = read_response(recipe, sides, None, known).outcome
    examples = {**predictor.examples, **Sample(columns, frame.nrows, {}).examples}
    return replace(model, predictor=replace(predictor, outcome=outcome, examples=examples))


def _has_own_rows(cohort: Cohort) -> bool:
    known = cohort.model.development
    if known is None or known.nobs != cohort.nobs:
        return False
    return bool(np.isclose(known.signature, signature_of(cohort, cohort.predictor), 1e-9, 0))
