"""Which design columns belong to which terms."""

from collections.abc import Iterable

import numpy as np

from glmreport.data.columns import Mask
from glmreport.formula import Term
from glmreport.model import Model


def columns_of(model: Model, terms: Iterable[Term]) -> Mask:
    columns = np.zeros(len(model.design.labels), bool)
    for term in terms:
        columns[term.span] = True
    return columns


def containing(model: Model, term: Term) -> list[Term]:
    """The interactions that include all of a term."""
    return [other for other in model.design.terms if set(term.variables) < set(other.variables)]


def baseline_columns(model: Model) -> Mask:
    """The columns whose coefficients are levels, not differences.

    That is the intercept or, without one, the first factor, which then has a column for each level.
    """
    design = model.design
    if design.has_intercept:
        return np.arange(len(design.labels)) < 1
    of_factors = [
        term
        for term in design.terms
        if all(design.variables[text].levels is not None for text in term.variables)
    ]
    return columns_of(model, of_factors[:1])
