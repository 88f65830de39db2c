"""What a term's coefficients mean."""

from collections.abc import Collection, Mapping
from itertools import combinations
from typing import Literal

import numpy as np

from glmreport.data.columns import Floats
from glmreport.formula import Call, Variable
from glmreport.model import Fitted, ModelTerm

# "simple": each coefficient is an effect. "interaction": each is a change in one. "joint": they
# mean something only together, as a spline's do. "baseline": each is a level, not a difference.
# "curve": contrasts of percentiles stand in for them.
TermKind = Literal["simple", "interaction", "joint", "baseline", "curve"]

Units = Mapping[str, float | str]  # by coefficient or column: a step, or "sd"

MOST_NAMED = 5


def term_kind(model: Fitted, term: ModelTerm) -> TermKind:
    design = term.design
    if model.predictor.baselines[list(term.parameters)].any():
        return "baseline"
    if any(is_joint(model, design.variables[text]) for text in term.variables):
        return "joint"
    if len(term.variables) == 1:
        return "simple"
    related = (each for each in terms_using(model, *term.columns) if each.design is design)
    present = {frozenset(each.variables) for each in related}
    margins = combinations(term.variables, len(term.variables) - 1)
    return "interaction" if all(frozenset(each) in present for each in margins) else "joint"


def is_joint(model: Fitted, variable: Variable) -> bool:
    """Whether one of its coefficients cannot be read as a change in it alone."""
    related = terms_using(model, *variable.columns)
    in_terms = {text for term in related for text in term.variables} - {variable.text}
    others = {name for text in in_terms for name in model.predictor.variables[text].columns}
    is_recoded = variable.levels is not None and not (
        variable.is_dummies(reduced=True) and variable.width == len(variable.levels) - 1
    )
    nodes = (design.formula.nodes.get(variable.text) for design in model.predictor.designs.values())
    is_poly = any(isinstance(node, Call) and node.function == "poly" for node in nodes)
    return is_recoded or variable.numbers > 1 or is_poly or not others.isdisjoint(variable.columns)


def terms_using(model: Fitted, *names: str) -> list[ModelTerm]:
    """In the formula's order."""
    using = model.predictor.terms_by_column
    found = {term.label: term for name in names for term in using.get(name, ())}
    return sorted(found.values(), key=lambda term: term.parameters)


def curved_columns(model: Fitted) -> list[str]:
    """The data columns that enter as a spline or a polynomial of their own."""
    found = (
        name
        for term in model.terms
        for name in term.columns
        for text in term.design.uses[name].curves
        if text in term.variables and term.design.variables[text].columns == (name,)
    )
    return list(dict.fromkeys(found))


def why_not_estimable(model: Fitted, effects: Floats, names: Collection[str]) -> str:
    """Why the data leave open some combinations of parameters, the effects of these columns."""
    parameters, own = model.parameters, terms_using(model, *names)
    directions = parameters.aliasing.null[parameters.aliased_along(effects).any(axis=0)]
    moved = np.asarray(directions.any(axis=0))
    tied = [term for term in model.terms if moved[list(term.parameters)].any()]
    crossed = [term for term in tied if term in own and len(term.columns) > 1]
    within = {name for term in crossed for name in term.columns}.union(names)
    if others := [term.label for term in tied if not within.issuperset(term.columns)]:
        return f"the data cannot tell it apart from {', '.join(others[:MOST_NAMED])}"
    if crossed or np.isnan(effects).any():
        crossed = crossed or [term for term in own if len(term.columns) > 1] or own
        return f"the data lack some combinations of values in {crossed[-1].label}"
    if model.predictor.is_relative:
        return "it does not vary enough within the matched sets"
    return "it does not take enough different values in the fitted rows"
