"""Tests of each data column: through all its terms, of its curvature, and of its interactions."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from glmreport.data.columns import Mask
from glmreport.display.progress import progress
from glmreport.display.result import Block
from glmreport.display.table import Row
from glmreport.engine.threads import serial_blas
from glmreport.formula import Call, Formula, Node
from glmreport.inference.effects.covariates import predictor_names
from glmreport.inference.estimates.terms import terms_using
from glmreport.inference.hypotheses.anova import TermTests, notes_on_tests, step_tests
from glmreport.inference.hypotheses.methods import Method, Test, choose_method
from glmreport.model import Fitted, ModelTerm

_LINE_FIRST = ("rcs", "pol", "poly")  # bases whose first column is a straight line
_NO_LINE = ("ns", "bs")


@dataclass(frozen=True, eq=False, repr=False)
class VariableTests(TermTests):
    """Each variable's tests: overall, of its non-linear part and of its interactions."""

    def table(self) -> pd.DataFrame:
        """`df statistic p`, by variable and by "overall", "nonlinear" or "interactions"."""
        index = pd.MultiIndex.from_tuples(list(self.tests), names=["variable", "test"])
        return super().table().set_axis(index)

    def blocks(self) -> Sequence[Block]:
        if not self.tests:
            return ["The model has no variables to test."]
        footnote = "A variable's test takes in all its terms, interactions included."
        return [self._printed(f"Variables, by {self.method.name} tests", footnote, "Variable")]

    def _row(self, key: tuple[str, str], test: Test) -> Row:
        name, part = key
        is_overall = part == "overall"
        return Row(
            [name if is_overall else part, *test.cells()], "plain" if is_overall else "nested"
        )


@serial_blas
def variable_tests(
    model: Fitted, refit: Callable[[Callable[[Formula], str]], Fitted], test: str | None = None
) -> VariableTests:
    """`refit` gives the model after a change to each of its equations."""
    method, names, chosen = choose_method(model, test), predictor_names(model), {}
    for name in names:
        terms = terms_using(model, name)
        crossed = [term for term in terms if len(term.columns) > 1 and len(term.variables) > 1]
        chosen[name, "overall"] = model.predictor.parameters_of(terms)
        chosen[name, "nonlinear"] = _nonlinear(model, name)
        chosen[name, "interactions"] = model.predictor.parameters_of(crossed)
    chosen = {key: mask for key, mask in chosen.items() if mask.any()}
    curved = {name: lines for name in names if (lines := dict(_missing_lines(model, name)))}
    with progress(1 + len(curved), "Testing variables") as tick:
        tests = dict(zip(chosen, _tests(model, list(chosen.values()), method), strict=True))
        tick(1)
        for name, lines in curved.items():
            # The same fit, in columns that hold the straight line, so that the rest can go.
            wider = refit(partial(_with_lines, lines))
            (found,) = _tests(wider, [_nonlinear(wider, name)], method)
            is_same = wider.rank == model.rank
            tests[name, "nonlinear"] = found if is_same else method.test(math.nan, 0)
            tick(1)
    labelled = {" ".join(key): each for key, each in tests.items()}
    return VariableTests(method, tests, tuple(notes_on_tests(model, method, labelled)))


def overall_tests(model: Fitted, names: Sequence[str]) -> dict[str, Test]:
    chosen = [model.predictor.parameters_of(terms_using(model, name)) for name in names]
    return dict(zip(names, _tests(model, chosen, choose_method(model, None)), strict=True))


def _tests(model: Fitted, chosen: Sequence[Mask], method: Method) -> list[Test]:
    none = np.zeros(len(model.parameters), bool)
    return step_tests(model, [(none, mask) for mask in chosen], method)


def _nonlinear(model: Fitted, name: str) -> Mask:
    """The parameters that bend the column's effect."""
    chosen = np.zeros(len(model.parameters), bool)
    for term in terms_using(model, name):
        for place, text in enumerate(term.variables):
            if text in term.design.uses[name].curves:
                has_line = _basis(term, text, _LINE_FIRST) is not None
                bends = [not has_line or cells[place] != 1 for cells in term.cells]
                chosen[list(term.parameters)] |= np.resize(bends, len(term.parameters))
    everything = model.predictor.parameters_of(terms_using(model, name))
    is_all = np.array_equal(chosen, everything) and not any(_missing_lines(model, name))
    return chosen & False if is_all else chosen  # I(x^2) alone has no line to be tested against


def _with_lines(lines: Mapping[frozenset[str], str], formula: Formula) -> str:
    terms = map(frozenset, formula.terms)
    return " + ".join([". ~ .", *(lines[term] for term in terms if term in lines)])


def _missing_lines(model: Fitted, name: str) -> Iterator[tuple[frozenset[str], str]]:
    """Each term whose spline has no straight column, and the same with the line."""
    for term in terms_using(model, name):
        bases = [
            _basis(term, text, _NO_LINE) if text in term.design.uses[name].curves else None
            for text in term.variables
        ]
        if any(bases):
            line = ":".join(
                f"I({_source(basis, name).text})" if basis else term.design.formula.nodes[text].text
                for basis, text in zip(bases, term.variables, strict=True)
            )
            yield frozenset(term.variables), line


def _source(basis: Call, name: str) -> Node:
    """What the spline is of, wherever that stands among its arguments."""
    return next(argument for argument in basis.arguments if name in argument.columns)


def _basis(term: ModelTerm, text: str, functions: Sequence[str]) -> Call | None:
    node = term.design.formula.nodes[text]
    return node if isinstance(node, Call) and node.function in functions else None
