"""`glm()` and `Fit`: fitting a model, its estimates, and fitting it again."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from glmreport import inference
from glmreport.data import as_frame
from glmreport.data.columns import Level
from glmreport.data.frame import OFFSET_ARRAY
from glmreport.data.partitions import is_partitioned
from glmreport.display.hints import check_options, with_hints
from glmreport.display.result import Block, Result
from glmreport.errors import GlmReportError, NotOnPartitions
from glmreport.fit_inference import InferenceMethods, JediNames
from glmreport.fit_validation import ValidationMethods
from glmreport.formula import Formula, FormulaLike, as_text, update
from glmreport.kinds import choose_estimator
from glmreport.model import Estimator, Fitted, Standalone, model_notes
from glmreport.model.recipe import choose_cov
from glmreport.model.sample import in_subset, read_sample
from glmreport.procedures import Impute, Penalty, Select, Shrink, shrunk, stack_steps
from glmreport.procedures.imputation.record import are_frames, as_incomplete
from glmreport.standalone import ReportOptions, partitioned, with_report_options, write_report

if TYPE_CHECKING:
    from formulaic import ModelMatrix


@with_hints
def glm(
    formula: FormulaLike,
    data: object,
    *,
    family: str = "binomial",
    link: str | None = None,
    event: Level | None = None,
    order: object = None,
    zero_inflation: str | None = None,
    hurdle: str | None = None,
    weights: object = None,
    freq: object = None,
    sampling_weights: object = None,
    offset: object = None,
    subset: str | None = None,
    method: str = "ml",
    quadrature: int | str = "auto",
    cov: str | None = None,
    cluster: object = None,
    survey_strata: object = None,
    missing: str | Impute = "drop",
    penalty: str | Penalty | None = None,
    select: str | Select | None = None,
    shrink: bool | Shrink = False,
    functions: Mapping[str, Callable[..., Any]] | None = None,
) -> "Fit":
    """Fit a generalised linear model from an R formula and a frame or a file's path.

    data: also a list of completed frames, whose fits are then pooled.
    family: binomial, quasibinomial, poisson, quasipoisson, negative_binomial, gaussian, gamma,
        inverse_gaussian, ordinal or multinomial. `link` is by default the family's usual one.
    event: the outcome value to model, where that is not 1, True or a form of yes.
    order: an ordinal outcome's levels from the lowest; or a multinomial one's, reference first.
    zero_inflation, hurdle: for counts, the predictors of the zeros, such as "~ age" or "~ .".
    weights, freq, sampling_weights: R's prior weights, counts of identical rows, and survey or
        inverse-probability weights. These and `cluster` take a column's name or an array.
    survey_strata: the strata within which a survey drew its clusters, or its rows.
    offset: a column, an expression such as "log(years)", or an array.
    subset: a condition, such as "age >= 65 & sex == 'f'", that picks the rows to fit.
    method: "ml", or "firth" for the penalised likelihood.
    quadrature: the nodes for a mixed model's one scalar random effect; 1 is Laplace's method.
    cov: "model" or "HC0" to "HC3". Clusters and sampling weights imply a sandwich.
    missing: "drop" incomplete rows, "raise", or "impute" their predictors, also by an `Impute`.
    penalty: "lasso", "ridge", "elastic_net" or a `Penalty`.
    select: "backward", by AIC, or a `Select`.
    shrink: True or a `Shrink`, for what `Fit.shrink` gives.
    functions: further functions that the formula may call, by name.
    """
    given = {"weights": weights, "freq": freq, "sampling_weights": sampling_weights}
    given |= {"cluster": cluster, "survey_strata": survey_strata}
    per_row = {option: value for option, value in given.items() if value is not None}
    is_array = not isinstance(offset, str | None)
    choose_kind = partial(
        choose_estimator,
        as_text(formula),
        family=family,
        link=link,
        method=method,
        quadrature=quadrature,
        event=event,
        order=order,
        zero_inflation=zero_inflation,
        hurdle=hurdle,
        cov=cov,
        missing="impute" if isinstance(missing, Impute) else missing,
        functions=functions,
        per_row=per_row,
        offset=OFFSET_ARRAY if is_array else offset,
        subset=subset,
    )

    def choose(columns: Sequence[str]) -> Estimator:
        return stack_steps(
            choose_kind(columns),
            missing=missing,
            is_completed=are_frames(data),
            penalty=penalty,
            select=select,
            shrink=shrink,
        )

    if is_partitioned(data):
        if is_array:
            raise NotOnPartitions("An array for offset=", "Make it a column, and give its name.")
        if survey_strata is not None:
            raise NotOnPartitions("survey_strata=", "Load the columns that the model needs.")
        if subset is not None:
            raise NotOnPartitions("subset=", "Filter the Dask frame first, as in d[d.age > 50].")
        model = partitioned().fit_partitions(choose, data)
    else:
        frames = [*map(as_frame, data if are_frames(data) else [data])]
        frames = [frame.with_offset(offset) if is_array else frame for frame in frames]
        estimator = choose(frames[0].names)
        recipe = estimator.recipe
        samples = [
            in_subset(read_sample(frame, recipe.formula.read(frame), per_row), recipe)
            for frame in frames
        ]
        model = estimator.fit(as_incomplete(samples, recipe) if are_frames(data) else samples[0])
    if model.recipe.has_sandwich:
        _ = model.parameters  # a sandwich that cannot be had is refused now, not when printed
    return Fit(model)


def _updated_call(
    model: Fitted, change: str | None, data: object, options: dict[str, Any]
) -> dict[str, Any]:
    """The arguments of `glm` that fit the model again with its formula, data or options changed."""
    recipe = model.estimator.recipe
    check_options("update()", options, signature(glm).parameters)
    kept = model.estimator.arguments | {
        "event": recipe.event,
        "cov": None if recipe.cov == choose_cov(None, recipe.per_row) else recipe.cov,
        "missing": model.estimator.arguments.get("missing", recipe.missing),
        "functions": recipe.formula.functions,
        "offset": recipe.offset,
        "subset": recipe.subset,
    }
    whole = model.sample.subset.whole if model.sample.subset else model.sample
    if recipe.offset == OFFSET_ARRAY and "offset" not in options:
        if data is not None:
            raise GlmReportError("offset= was an array for the old data. Give it again.")
        kept["offset"] = whole.columns[OFFSET_ARRAY]
    if options.keys() & {"zero_inflation", "hurdle"}:  # either takes the other's place
        kept |= {"zero_inflation": None, "hurdle": None}
    if "family" in options:
        kept["link"] = None
        if options["family"] not in ("ordinal", "multinomial"):
            kept.pop("order", None)
    for option, name in recipe.per_row.items():
        if name is None and data is not None and option not in options:
            raise GlmReportError(f"{option}= was an array for the old data. Give it again.")
        kept[option] = whole.per_row[option] if name is None else name
    formula = recipe.written.expanded if change is None else update(recipe.written, change)
    if data is None:
        data = [each.frame for each in model.sample.completions] or model.frame
    return {"formula": formula, "data": data} | kept | options


@dataclass(frozen=True, eq=False, repr=False)
class Fit(JediNames, InferenceMethods, ValidationMethods):
    """A fitted model. Make one with `glm`."""

    _model: Fitted

    @property
    def deviance(self) -> float:
        """The residual deviance."""
        return self._model.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance of the intercept and offset alone."""
        return self._model.null_deviance

    @property
    def loglik(self) -> float:
        """The log likelihood; NaN where the model has none."""
        return self._model.loglik

    @property
    def aic(self) -> float:
        """Akaike's information criterion; NaN without a likelihood."""
        return self._model.aic

    @property
    def bic(self) -> float:
        """The Bayesian information criterion; NaN without a likelihood."""
        return self._model.bic

    @property
    def nobs(self) -> int:
        """The rows used, each counted `freq` times."""
        return self._model.nobs

    @property
    def df_resid(self) -> int:
        """The residual degrees of freedom."""
        return self._model.df_resid

    @property
    def dispersion(self) -> float:
        """Its estimate, or 1 where the family fixes it."""
        return self._model.residual_dispersion

    @property
    def strength(self) -> float | None:
        """A penalty's, on glmnet's scale; otherwise None."""
        return self._model.strength

    @property
    def selected(self) -> list[str]:
        """The terms that a selection or a lasso kept; otherwise all of them."""
        return list(self._model.selected)

    @property
    def steps(self) -> dict[str, Result]:
        """What each step of model building did: "selection", "penalty", "tuning", "shrinkage";
        and of an imputation "missing", "convergence" and "pooling".
        """
        return dict(self._model.steps)

    @property
    def shape(self) -> float | None:
        """The negative binomial's shape (R's theta); otherwise None."""
        return self._model.parameters.ancillary.get("shape", (None,))[0]

    @property
    def shape_se(self) -> float:
        """The standard error of `shape`."""
        return self._model.parameters.ancillary.get("shape", (None, math.nan))[1]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader must know."""
        return model_notes(self._model)

    @property
    def fitted(self) -> Any:
        """The fitted means of the rows used, under their own index."""
        fitted = self.predict()
        return fitted.rename("fitted") if fitted.ndim == 1 else fitted

    @property
    def aliased(self) -> list[str]:
        """The coefficients whose columns depend on earlier ones."""
        return list(self._labels[self._model.parameters.aliased])

    @property
    def separated(self) -> list[str]:
        """The coefficients that separation makes infinite, and those whose columns cause it."""
        return list(self._labels[self._model.separated])

    def blocks(self) -> Sequence[Block]:
        return inference.summary_blocks(self._model)

    def update(self, formula: str | None = None, *, data: object = None, **options: Any) -> "Fit":
        """Fit again with a changed formula, such as `". ~ . - anx"`, data or options of `glm`."""
        return glm(**_updated_call(self._model, formula, data, options))

    def shrink(self, samples: int = 200, *, seed: int = 0) -> "Fit":
        """The slopes times the bootstrap's calibration slope, and a new intercept."""
        return Fit(shrunk(self._model, Shrink(samples, seed)))

    def model_matrix(self, new: object = None) -> "ModelMatrix[pd.DataFrame]":
        """formulaic's matrix of the fitted rows or of new ones, with the columns of `coef`."""
        model, design = self._model, self._model.design
        if new is None:
            return design.model_matrix(model.used_columns(), model.frame.index[model.positions])
        frame = as_frame(new)
        columns = model.predictor.read(frame)
        return design.model_matrix(columns, frame.index)

    def variable_tests(self, test: str | None = None) -> inference.VariableTests:
        """Each variable's overall test, and those of its non-linear part and its interactions."""
        return inference.variable_tests(self._model, self._refit, test)

    @with_report_options
    def report(self, path: str | PathLike[str], **options: Unpack[ReportOptions]) -> Path:
        """Write the report. The suffix picks HTML, PDF or Word; for the options, see `report`."""
        return write_report([self._model], path, **options)

    @cached_property
    def _standalone(self) -> Standalone:
        return Standalone.of(self._model)

    def _refit(self, change: Callable[[Formula], str]) -> Fitted:
        if self._model.is_partitioned:
            return self.update(change(self._model.recipe.written))._model
        return self._model.with_formula(change)
