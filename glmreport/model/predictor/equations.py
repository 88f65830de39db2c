"""Which of a model's parameters belong to each equation, term and data column."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from glmreport.data.columns import Mask
from glmreport.formula import Design, Term, Variable
from glmreport.model.parameters import Parameters


@dataclass(frozen=True)
class ModelTerm(Term):
    """A term with its parameters in every equation that shares its design."""

    design: Design
    parameters: tuple[int, ...]

    @property
    def columns(self) -> list[str]:
        """The data columns that it reads."""
        variables = (self.design.variables[text] for text in self.variables)
        return list(dict.fromkeys(name for variable in variables for name in variable.columns))


@dataclass(frozen=True, eq=False)
class Equations:
    designs: Mapping[str, Design]  # by the name of the equation, which the only one does not need
    parameters: Parameters

    @cached_property
    def spans(self) -> list[slice]:
        """Each equation's parameters."""
        ends = accumulate((len(design.labels) for design in self.designs.values()), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    @cached_property
    def terms(self) -> tuple[ModelTerm, ...]:
        starts: dict[Design, dict[str, int]] = {}
        for (name, design), span in zip(self.designs.items(), self.spans, strict=True):
            starts.setdefault(design, {})[name] = span.start
        terms: list[ModelTerm] = []
        for number, (design, own) in enumerate(starts.items()):
            for term in design.terms:
                columns = range(term.span.start, term.span.stop)
                label = f"{next(iter(own))}: {term.label}" if number else term.label
                parameters = tuple(start + column for start in own.values() for column in columns)
                fields: dict[str, Any] = vars(term) | {"label": label}
                terms.append(ModelTerm(**fields, design=design, parameters=parameters))
        return tuple(terms)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """Of every equation, by their text."""
        return {k: v for design in self.designs.values() for k, v in design.variables.items()}

    @cached_property
    def terms_by_column(self) -> dict[str, list[ModelTerm]]:
        """The terms that read each data column, both in the formula's order."""
        found: dict[str, list[ModelTerm]] = {}
        for term in self.terms:
            for name in term.columns:
                found.setdefault(name, []).append(term)
        return found

    def equations_of(self, term: ModelTerm) -> list[str]:
        """In the order of the term's parameters."""
        return [name for name, design in self.designs.items() if design is term.design]

    def parameters_of(self, terms: Iterable[ModelTerm]) -> Mask:
        chosen = np.zeros(len(self.parameters), bool)
        chosen[[position for term in terms for position in term.parameters]] = True
        return chosen

    def containing(self, term: ModelTerm) -> list[ModelTerm]:
        """The interactions that include all of a term."""
        candidates = self.terms_by_column[term.columns[0]] if term.columns else self.terms
        return [
            other
            for other in candidates
            if other.design is term.design and set(term.variables) < set(other.variables)
        ]

    @cached_property
    def baselines(self) -> Mask:
        """The parameters that are levels, not differences.

        Those are the intercepts; or, without one, the first factor's, which has one for each level.
        """
        effects = list(self.terms)
        for design in dict.fromkeys(self.designs.values()):
            of_factors = [
                term
                for term in effects
                if term.design is design
                and all(design.variables[text].levels is not None for text in term.variables)
            ]
            if of_factors and not design.has_intercept:
                effects.remove(of_factors[0])
        return ~self.parameters_of(effects)

    @property
    def columns(self) -> tuple[str, ...]:
        """The data columns that a prediction needs."""
        formulas = (design.formula for design in self.designs.values())
        return tuple(dict.fromkeys(name for each in formulas for name in each.predictor_columns))
