"""Update a model on new data: its intercept, then one slope for all its terms, then each term."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from glmreport import inference
from glmreport.data.columns import Floats, Numbers
from glmreport.display import numbers
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, NotOffered, check_choice
from glmreport.formula import Design, learn, parse
from glmreport.kinds.glm.about import regression_name
from glmreport.kinds.glm.estimator import Glm
from glmreport.kinds.glm.families import choose_family
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.kinds.glm.predictor import GlmPredictor
from glmreport.model import Covariance, Parameters, Standalone
from glmreport.model.notes import aliasing, separation
from glmreport.model.scoring import NO_VALIDATION
from glmreport.model.standalone import Development, signature_of
from glmreport.portable.cohort import Cohort, cohort_of
from glmreport.portable.summary import origin

STEPS = {
    "original": "As it stands",
    "intercept": "New intercept",
    "slope": "New intercept and slope",
    "refit": "Every coefficient anew",
}
_NOTES = {
    "intercept": "The intercept was updated",
    "slope": "The intercept and one slope for all the terms were updated",
    "refit": "Every coefficient was estimated again",
}
# In the linear predictor without its offset, and that offset, as columns that no data have.
_LINEAR, _OFFSET = "(linear predictor)", "(fixed part)"
_FORMULAS = {
    "original": f"0 + offset(`{_LINEAR}`)",
    "intercept": f"1 + offset(`{_LINEAR}`)",
    "slope": f"1 + `{_LINEAR}`",
}


@dataclass(frozen=True, eq=False, repr=False)
class Updating(Result):
    """Each step of updating, tested against the one before."""

    _table: pd.DataFrame
    test: str  # its name
    notes: tuple[str, ...]

    @classmethod
    def of(cls, cohort: Cohort, fits: dict[str, GlmFit] | None = None) -> Self:
        fits = fits or _fits(cohort)
        found = inference.compare(list(fits.values()))
        table = found.table().set_axis(pd.Index(fits, name="step"))
        notes = []
        if fits["refit"].parameters.ancillary:  # deviances at different shapes do not compare
            table["deviance"] = [-2 * fit.loglik for fit in fits.values()]
            notes.append("Each step has its own shape, so its deviance is −2 log L.")
        if any(map(cohort.is_imputed, cohort.predictor.columns)):
            notes.append(
                "Missing predictors were filled by the model's rule and taken as observed, so "
                "these tests and intervals leave out that uncertainty."
            )
        lines = {"original": (0, 1), "intercept": (fits["intercept"].parameters.values[0], 1)}
        lines["slope"] = tuple(fits["slope"].parameters.values)
        line = pd.DataFrame.from_dict(lines, "index", float, ["intercept", "slope"])
        table = table[["deviance", "df", "statistic", "p"]].join(line)
        names = dict.fromkeys(test.method.name for test in found.tests if test and test.df)
        notes += [
            f"In the refit: {n}" for n in (*aliasing(fits["refit"]), *separation(fits["refit"]))
        ]
        return cls(table, " or ".join(names), tuple(notes))

    def table(self) -> pd.DataFrame:
        """A row for each step: `deviance df statistic p intercept slope`."""
        return self._table.copy()

    def blocks(self) -> Sequence[Block]:
        rows = []
        for step, (deviance, df, statistic, p, *line) in self._table.iterrows():
            cells = ["" if math.isnan(each) else numbers.fixed(each, 3) for each in line]
            test = [numbers.count(df), numbers.fixed(statistic), numbers.p_value(p)]
            test = test if df > 0 else [""] * 3
            rows.append(Row([STEPS[str(step)], *cells, numbers.fixed(deviance), *test]))
        header = ("Step", "Intercept", "Slope", "Deviance", "df", "Statistic", "p")
        footnote = (
            f"Each step is tested against the one above it, by the {self.test} test. A small "
            "p-value says that the step improves the fit to these data."
        )
        return [Table("Updating the model on the new data", header, rows, footnote=footnote)]


def can_update(model: Standalone) -> bool:
    predictor = model.predictor
    return type(predictor) is GlmPredictor and predictor.designs[""].has_intercept


@serial_blas
def recalibrate(model: Standalone, new: object, method: str) -> tuple[Standalone, Updating]:
    check_choice("method", method, _NOTES)
    if type(model.predictor) is not GlmPredictor:
        raise NotOffered(
            f"A fit by {model.name} is not recalibrated. Fit it to the new data instead."
        )
    if not can_update(model):
        raise GlmReportError(
            "The model has no intercept to update. Write it with one, as in "
            "gr.published('y ~ lp', {'Intercept': 0, 'lp': 1})."
        )
    if model.parameters.separation:
        raise GlmReportError(
            'Under separation some coefficients are infinite. Fit with method="firth" first.'
        )
    cohort = cohort_of(model, new)
    model, fits = cohort.model, _fits(cohort)
    fit, old = fits[method], model.predictor
    if method == "refit":
        parameters, name = fit.parameters, regression_name(fit.family.name, fit.family.link.name)
        examples = {**old.examples, **_ranges_of(cohort)}
    else:
        parameters, name, examples = _rescaled(cohort, fit), model.name, dict(old.examples)
    assert isinstance(old, GlmPredictor)
    predictor = replace(old, parameters=parameters, examples=examples, shift=0.0, family=fit.family)
    assert cohort.found is not None
    signature = math.nan if parameters.separation else signature_of(cohort, predictor)
    note = f"{_NOTES[method]} on {numbers.counted(cohort.nobs, 'observation')}."
    earlier = f"Before that, the coefficients were {origin(model)}."
    notes = [note] if method == "refit" else [note, earlier]
    development = Development(cohort.nobs, cohort.mean_outcome, signature, None, method != "refit")
    updated = replace(model, recipe=cohort.recipe, predictor=predictor, name=name)
    updated = replace(updated, development=development, notes=tuple(notes))
    steps = Updating.of(cohort, fits)
    remarks = [each for each in cohort.found.notes if each != NO_VALIDATION]
    return updated, replace(steps, notes=(*remarks, *steps.notes))


def _fits(cohort: Cohort) -> dict[str, GlmFit]:
    """The four steps on the cohort's rows. The refit keeps the model's knots, so they nest."""
    rows, recipe, predictor = cohort.rows, cohort.recipe, cohort.predictor
    if rows.y.min() == rows.y.max():
        raise GlmReportError(f"In the new data {cohort.outcome.name!r} does not vary. It must.")
    sample = cohort.completed.take(cohort.positions)
    encoded = cohort.design.encode(sample.columns, sample.nrows)
    own = encoded.matrix.times(predictor.parameters.finite) + predictor.shift
    added = {_LINEAR: Numbers(own)}
    if encoded.offset is not None:
        added[_OFFSET] = Numbers(encoded.offset)
    sample = replace(sample, columns={**sample.columns, **added})
    family = choose_family(recipe.support.family, predictor.link.name)

    def fit(design: Design) -> GlmFit:
        estimator = Glm(replace(recipe, formula=design.formula, missing="drop"), family)
        encoded = design.encode(sample.columns, sample.nrows)
        estimate = estimator.estimate(replace(rows, x=encoded.matrix, offset=encoded.offset))
        return GlmFit(estimator, sample, None, design, cohort.outcome, estimate)

    def design_of(terms: str) -> Design:
        offset = f" + offset(`{_OFFSET}`)" if _OFFSET in added else ""
        text = f"{recipe.formula.left.text} ~ {terms}{offset}"
        formula = parse(text, list(sample.columns), recipe.formula.functions)
        return learn(formula, sample.columns, sample.nrows)[0]

    designs = {step: design_of(terms) for step, terms in _FORMULAS.items()}
    return {step: fit(design) for step, design in (designs | {"refit": cohort.design}).items()}


def _rescaled(cohort: Cohort, fit: GlmFit) -> Parameters:
    """The coefficients that the fitted line gives.

    Their error has a part from the line, and a part from the old coefficients: the line makes up
    for whatever of that lies along the intercept, and with a slope along the linear predictor.
    """
    old, line = cohort.parameters, fit.parameters.values
    if not np.isfinite(line).all():
        raise GlmReportError(
            "The calibration slope has no finite value, since the predictions separate the new "
            "outcomes or do not vary. Use method='intercept'."
        )
    first = np.eye(1, len(old))[0]
    values = old.finite + cohort.predictor.shift * first
    directions = np.array([first, values])[: len(line)].T
    slope = line[1] if len(line) > 1 else 1.0
    updated = replace(
        old, finite=slope * values + line[0] * first, ancillary=fit.parameters.ancillary
    )
    if not old.covariance.exists:
        return updated
    x, rows = cohort.matrices()[0], cohort.rows
    weights = rows.weigh(fit.family.derivatives(fit.linear()[0], rows.y)[1])
    across: Floats = x.sums(weights * x.times(directions.T))
    absorbed = directions @ np.linalg.solve(across @ directions, across @ old.covariance.root)
    own = fit.parameters.covariance
    root = np.hstack([directions @ own.root, slope * (old.covariance.root - absorbed)])
    return replace(updated, covariance=Covariance(root, root, min(own.df, old.covariance.df)))


def _ranges_of(cohort: Cohort) -> dict[str, Numbers]:
    columns, examples = cohort.used_columns(), cohort.predictor.examples
    return {
        name: replace(example, span=column.extremes())
        for name, example in examples.items()
        if isinstance(example, Numbers) and isinstance(column := columns.get(name), Numbers)
    }
