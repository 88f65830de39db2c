"""Each term's coefficients as a reader wants them: named, in round units, beside a reference."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from glmreport import inference
from glmreport.display.words import listed
from glmreport.errors import GlmReportError
from glmreport.formula import Cell, Variable
from glmreport.inference.effects.covariates import covariate
from glmreport.inference.effects.measures import conditional_measure
from glmreport.inference.estimates.terms import TermKind, term_kind, terms_using, why_not_estimable
from glmreport.model import ModelTerm
from glmreport.reporting.blocks import Effect
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.reporting.sections.model.contrasts import compared, contrasts, modifiers
from glmreport.reporting.sections.model.steps import (
    Increment,
    indicator_levels,
    is_logarithm,
    variable_steps,
)

MOST_LISTED = 60  # effects of one term


@dataclass(frozen=True)
class TermEffects:
    """Of the kind "curve", contrasts stand in for all the terms that a column has to itself."""

    term: ModelTerm
    name: str
    kind: TermKind
    effects: tuple[Effect, ...]
    p: float  # of the whole term; of contrasts, through all their column's terms
    why_open: str  # why aliasing leaves some of its effects not estimable, if it does
    steps: tuple[Increment, ...] = ()  # of its quantities
    reference: str = ""  # of a factor or an indicator
    holds_at: str = ""  # where its coefficients hold, if an interaction contains it
    column: str = ""  # if it is the effect of just one
    equation: str = ""  # if the model has several
    contrast: str = ""  # that all its effects are of: `1 vs 0`

    @property
    def is_open(self) -> bool:
        """Whether the data determine none of its effects."""
        return all(math.isnan(effect.estimate) for effect in self.effects)

    @property
    def per(self) -> str:
        per = " and ".join(step.per for step in self.steps)
        return f"for {self.contrast}" if self.contrast else per


def term_effects(analysis: Analysis) -> list[TermEffects]:
    model, table = analysis.model, analysis.coefficients
    steps = variable_steps(analysis)
    units = np.ones(len(table))
    for term in model.terms:
        units[list(term.parameters)] = math.prod(
            steps[text].size for text in term.variables if text in steps
        )
    values = inference.effects_per(model, table, units).to_numpy()
    contrasted = dict(_contrasted(analysis))
    found, pending = [], dict(contrasted)
    for term in model.terms:
        columns = term.columns
        found += [pending.pop(name) for name in columns if name in pending]
        if len(columns) == 1 and columns[0] in contrasted:
            continue
        equations = model.predictor.equations_of(term)
        parts = np.split(values[list(term.parameters)], len(equations))
        for equation, part in zip(equations, parts, strict=True):
            each = _of_term(analysis, term, steps, part.tolist())
            name = f"{equation}: {each.name}" if equation else each.name
            found.append(replace(each, name=name, equation=equation))
    return found


def term_name(analysis: Analysis, term: ModelTerm) -> str:
    """After its equation's name, if it is in only one."""
    first, *others = analysis.model.predictor.equations_of(term)
    name = analysis.names.term(term)
    return f"{first}: {name}" if first and not others else name


def _contrasted(analysis: Analysis) -> Iterator[tuple[str, TermEffects]]:
    """The columns that no one coefficient speaks for: curves, and those in interactions."""
    model = analysis.model
    for column, terms in () if model.is_partitioned else model.predictor.terms_by_column.items():
        kinds = {term_kind(model, term) for term in terms}
        variables = [term.design.variables[text] for term in terms for text in term.variables]
        has_own = any(each.columns == (column,) for each in variables)
        is_asked = column in analysis.options.per or column == analysis.options.exposure
        is_plain = kinds == {"simple"} and not (is_asked and _is_transformed(analysis, variables))
        if is_plain or "baseline" in kinds or not (has_own or is_asked):
            continue
        try:
            found = column_effects(analysis, column)
        except GlmReportError:  # its coefficients are shown, with where they hold
            continue
        if len(found.effects) <= MOST_LISTED:
            yield column, found


def _is_transformed(analysis: Analysis, variables: list[Variable]) -> bool:
    return not all(
        each.is_column or is_logarithm(analysis, each) or (each.levels and len(each.columns) == 1)
        for each in variables
    )


def column_effects(analysis: Analysis, column: str) -> TermEffects:
    model, subject = analysis.model, covariate(analysis.model, column)
    values, terms = compared(analysis, subject), terms_using(model, column)
    by, contrast = modifiers(analysis, subject), ""
    if by and not values.step and len(values.labels) == 1:  # say it once, not in every line
        contrast, values = values.labels[0], values._replace(labels=[""])
    effects = tuple(contrasts(analysis, column, values, conditional_measure(model), by))
    is_open = any(math.isnan(each.estimate) for each in effects)
    return TermEffects(
        terms[0],
        analysis.names.label(column),
        "curve",
        effects,
        analysis.column_tests[column],
        _why_open(analysis, terms, [column]) if is_open else "",
        (values.step,) if values.step else (),
        column=column,
        contrast=contrast,
    )


def _why_open(analysis: Analysis, terms: list[ModelTerm], columns: list[str]) -> str:
    model = analysis.model
    own = model.predictor.parameters_of(terms) & ~model.parameters.estimable
    return why_not_estimable(model, np.eye(len(own))[own], columns) if own.any() else ""


def _of_term(
    analysis: Analysis, term: ModelTerm, steps: dict[str, Increment], values: list[list[float]]
) -> TermEffects:
    model, is_ratio = analysis.model, analysis.model.about.ratio is not None
    variables, columns = [model.predictor.variables[v] for v in term.variables], term.columns
    effects = tuple(
        Effect(" × ".join(_levels(analysis, variables, cells)), estimate, lower, upper, p, is_ratio)
        for cells, (estimate, lower, upper, p) in zip(term.cells, values, strict=True)
    )
    kind, name = term_kind(model, term), analysis.names.term(term)
    if kind != "joint":  # the step says that it is a logarithm
        names = analysis.names
        name = " × ".join(
            names.label(v.columns[0]) if is_logarithm(analysis, v) else names.variable(v)
            for v in variables
        )
    if kind == "interaction" and len(effects) == 1 and effects[0].label:
        name, effects = f"{name} ({effects[0].label})", (replace(effects[0], label=""),)
    return TermEffects(
        term,
        name,
        kind,
        effects,
        analysis.p(term),
        _why_open(analysis, [term], columns),
        tuple(steps[text] for text in term.variables if text in steps and steps[text].per),
        _reference(analysis, variables[0]) if len(variables) == 1 else "",
        _holds_at(analysis, term),
        columns[0] if len(columns) == 1 else "",
    )


def _reference(analysis: Analysis, variable: Variable) -> str:
    levels = variable.levels or indicator_levels(analysis, variable)
    return analysis.names.level_of(variable, levels[variable.reference_position]) if levels else ""


def _holds_at(analysis: Analysis, term: ModelTerm) -> str:
    wider = analysis.model.predictor.containing(term)
    texts = dict.fromkeys(v for each in wider for v in each.variables if v not in term.variables)
    places = []
    for variable in (term.design.variables[text] for text in texts):
        if variable.is_dummies(reduced=True):
            places.append(f"{analysis.names.variable(variable)} = {_reference(analysis, variable)}")
        elif variable.is_column and not variable.levels:
            places.append(f"{analysis.names.variable(variable)} = 0")
        else:
            places.append(f"{'every column of ' if variable.width > 1 else ''}{variable.text} = 0")
    return listed(places)


def _levels(
    analysis: Analysis, variables: list[Variable], cells: tuple[Cell, ...]
) -> Iterator[str]:
    for variable, cell in zip(variables, cells, strict=True):
        if cell is not None:
            yield analysis.names.level_of(variable, cell) if variable.levels else str(cell)
        elif levels := indicator_levels(analysis, variable):
            yield analysis.names.level_of(variable, levels[1])
