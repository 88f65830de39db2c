"""A model from the numbers in a paper."""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from glmreport.data.columns import Column, Factor, Level, Numbers
from glmreport.errors import GlmReportError, NotOffered, quoted
from glmreport.formula import FormulaLike, as_text, columns_named, declared_design, parse
from glmreport.kinds import stored_family
from glmreport.kinds.glm.about import ratio_of, regression_name
from glmreport.kinds.stored import STORED
from glmreport.model import Covariance, Outcome, OutcomeType, Parameters, Recipe, Standalone
from glmreport.model.levels import read_order
from glmreport.model.parameters import Aliasing
from glmreport.model.predictor import Restoring
from glmreport.portable.schema import Functions


def from_paper(
    text: FormulaLike,
    coefficients: object,
    family: str,
    link: str | None,
    levels: object,
    event: Level | None,
    order: object,
    functions: Functions,
) -> Standalone:
    names = columns_named(as_text(text))
    formula, (support, chosen) = parse(as_text(text), names, functions), stored_family(family, link)
    if support.family == "negative_binomial":
        raise NotOffered("The same means follow from family='poisson'. Use that.")
    if formula.strata:
        raise NotOffered("A model of matched sets gives no risks, so it cannot be validated here.")
    if (order is not None) != support.type.has_levels:
        raise GlmReportError(
            "order= lists the outcome's levels, and goes with family='ordinal' or 'multinomial'."
        )
    factors = _factors(levels, formula.predictor_columns)
    examples = {name: factors.get(name, Numbers(np.empty(0))) for name in formula.predictor_columns}
    design = declared_design(formula, examples)
    ranks = () if order is None else read_order(order)
    kind, designs, labels = "glm", {"": design}, list(design.labels)
    if support.type is OutcomeType.ORDINAL:
        kind, designs = "ordinal", {"": design.with_intercept(shown=False)}
        labels = [*designs[""].labels, *(f"{low}|{high}" for low, high in pairwise(ranks))]
    elif support.type is OutcomeType.NOMINAL:
        kind, designs = "multinomial", dict.fromkeys(map(str, ranks[1:]), design)
        labels = [f"{name}: {label}" for name in designs for label in design.labels]
    values, size = _values(coefficients, labels), len(labels)
    if kind == "ordinal" and (np.diff(values[size - len(ranks) + 1 :]) <= 0).any():
        raise GlmReportError(
            "The thresholds must rise, as in polr's logit P(Y <= level) = threshold - slopes. "
            "Negate intercepts that are for P(Y >= level), as lrm's are."
        )
    aliasing = Aliasing(np.zeros(size, bool), np.empty((0, size)), np.ones(size))
    parameters = Parameters(tuple(labels), values, Covariance.absent(size), aliasing)
    outcome = Outcome(formula.response, support.type, event, levels=ranks)
    common = designs, parameters, outcome, chosen, examples, 0.0
    predictor = STORED[kind].restored(Restoring(*common, support.family))
    return Standalone(
        Recipe(formula, support, event, "model", "drop", {}),
        predictor,
        regression_name(support.family, chosen.name),
        ratio_of(outcome, chosen.name, bool(formula.offsets)),
    )


def _factors(levels: object, columns: Iterable[str]) -> dict[str, Column]:
    example = "as in levels={'sex': ['female', 'male']}"
    if not isinstance(levels, Mapping | None):
        raise GlmReportError(f"levels= lists each factor's levels, {example}.")
    factors: dict[str, Column] = {}
    for name, given in (levels or {}).items():
        if name not in columns:
            raise GlmReportError(
                f"levels= names {name!r}, but the predictors are {quoted(columns, 20)}."
            )
        is_list = isinstance(given, Iterable) and not isinstance(given, str | set)
        listed = [v.item() if isinstance(v, np.generic) else v for v in given] if is_list else []
        is_plain = all(isinstance(each, Level) and each == each for each in listed)
        if not is_plain or len(set(listed)) != len(listed) or len(listed) < 2:
            raise GlmReportError(
                f"The levels of {name!r} must be a list of two or more different values, the "
                f"reference first, {example}."
            )
        factors[name] = Factor(np.empty(0, np.intp), tuple(listed))
    return factors


def _values(coefficients: Any, labels: list[str]) -> Any:
    wanted = f"The formula needs {quoted(labels, 40)}."
    if not hasattr(coefficients, "items"):
        raise GlmReportError(f"Give the coefficients as a dict, by label. {wanted}")
    given = dict(coefficients.items())
    if len(given) < len(coefficients):  # as a Series allows
        raise GlmReportError(f"A label is given twice. Give each coefficient once. {wanted}")
    if "(Intercept)" in given and "Intercept" not in given:  # as R prints it
        given["Intercept"] = given.pop("(Intercept)")
    if unknown := [label for label in given if label not in labels]:
        raise GlmReportError(
            f"The model has no coefficient {quoted(unknown)}. {wanted} A factor's levels go in "
            "levels=, the reference first."
        )
    if missing := [label for label in labels if label not in given]:
        raise GlmReportError(f"No coefficient is given for {quoted(missing)}. {wanted}")
    for label, value in given.items():
        if not isinstance(value, Real) or not math.isfinite(value):
            raise GlmReportError(f"The coefficient {label!r} must be a number, not {value!r}.")
    return np.array([given[label] for label in labels], float)
