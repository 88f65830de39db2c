"""A test of each term: in sequence (type I), after its peers (II), or after all others (III)."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmreport.data.columns import Mask
from glmreport.display.progress import progress
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.engine.threads import serial_blas
from glmreport.errors import check_choice, quoted
from glmreport.inference.hypotheses.methods import (
    Method,
    Test,
    choose_method,
    df_text,
    method_notes,
    why_untested,
)
from glmreport.model import Fitted, Likelihood
from glmreport.model.capabilities import Pin

_TYPES = {1: "I", 2: "II", 3: "III"}
_TESTING = "Testing terms"
_MEANINGS = {
    1: "Each term is tested after the terms above it.",
    2: "Each term is tested after all others, except the interactions that contain it.",
    3: "Each term is tested after all others, with the effects of factors summing to zero.",
}

# The columns that are out of both models, and those that are out of the smaller.
Step = tuple[Mask, Mask]


@dataclass(frozen=True, eq=False, repr=False)
class TermTests(Result):
    """Tests by one method, of terms or of variables."""

    method: Method
    tests: Mapping[Any, Test]
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """A row per term: `df statistic p`."""
        rows = [(test.df, test.statistic, test.p) for test in self.tests.values()]
        index = pd.Index(self.tests, name="term", tupleize_cols=False)
        return pd.DataFrame(rows, index, ["df", "statistic", "p"])

    def _printed(self, title: str, footnote: str, heading: str = "Term") -> Table:
        """It says what an F test's denominator is: once, unless the tests differ."""
        rows = [self._row(key, test) for key, test in self.tests.items()]
        table = Table(title, [heading, "df", self.method.symbol, "p"], rows, footnote=footnote)
        each = [df_text(test.method.df_error) for test in self.tests.values() if test.method.is_f]
        if len(set(each)) > 1:
            return table.with_column("Denominator df", each)
        return table.with_footnote(f"The denominator has {each[0]} df.") if each else table

    def _row(self, key: Any, test: Test) -> Row:
        return Row([key, *test.cells()])


@dataclass(frozen=True, eq=False, repr=False)
class Anova(TermTests):
    """A test of each term."""

    type: int

    def blocks(self) -> Sequence[Block]:
        if not self.tests:
            return ["The model has no terms to test."]
        title = f"Type {_TYPES[self.type]} {self.method.name} tests"
        return [self._printed(title, _MEANINGS[self.type])]


@serial_blas
def anova(model: Fitted, type: int | str = 2, test: str | None = None) -> Anova:
    """A test of each term, of type 1, 2 or 3. `test` is "lr", "wald", "score" or "F"."""
    check_choice("type", type, (*_TYPES, *_TYPES.values()))
    number = next(number for number, name in _TYPES.items() if type in (number, name))
    method = choose_method(model, test)
    coded = _sum_coded(model) if number == 3 else model
    if number == 1 and method.source == "wald":
        found = list(_sequential_wald(model, method))
    else:
        found = step_tests(coded, list(_steps(coded, number)), method)
    tests = {term.label: each for term, each in zip(model.terms, found, strict=True)}
    return Anova(method, tests, tuple(_notes(model, number, method, tests)), number)


def step_tests(model: Fitted, steps: Sequence[Step], method: Method) -> list[Test]:
    pinning = model.parameters.pinning
    if method.source == "wald" or not (likelihood := model.likelihood):
        return [method.wald(model, pinning(small), pinning(big)) for big, small in steps]
    statistics = _from_refits(model, likelihood, steps, method)
    return [
        method.test(statistic, pinning(small).df - pinning(big).df)
        for statistic, (big, small) in zip(statistics, steps, strict=True)
    ]


def _steps(model: Fitted, type: int) -> Iterator[Step]:
    predictor = model.predictor
    for index, term in enumerate(model.terms):
        others = {1: model.terms[index + 1 :], 2: predictor.containing(term), 3: ()}[type]
        yield predictor.parameters_of(others), predictor.parameters_of([term, *others])


def _sum_coded(model: Fitted) -> Fitted:
    """The same fit, in columns that make a main effect the average over the other factors."""
    own = model.design.variables
    crossed = _crossed(model) if model.design.has_intercept else list(own)
    if not any(model.predictor.variables[text].levels for text in crossed):
        return model
    design = model.design.with_sum_contrasts()
    # Other factors' coding changes no test, and as dummies their many levels cost little.
    variables = {**own, **{text: design.variables[text] for text in crossed if text in own}}
    design = design.with_variables(variables)
    return model.with_design(design)


def _crossed(model: Fitted) -> list[str]:
    """The variables that are in an interaction."""
    terms = (term.variables for term in model.terms if len(term.variables) > 1)
    return list(dict.fromkeys(text for texts in terms for text in texts))


def _sequential_wald(model: Fitted, method: Method) -> Iterator[Test]:
    """Each term's estimate and covariance must be those of the model that ends with it."""
    with progress(len(model.terms), _TESTING) as tick:
        for count in range(1, len(model.terms) + 1):
            is_whole = count == len(model.terms)
            ending = model if is_whole else model.with_design(model.design.first_terms(count))
            last = ending.predictor.parameters_of(ending.terms[-1:])
            yield method.wald(ending, ending.parameters.pinning(last))
            tick(1)


def _from_refits(
    model: Fitted, likelihood: Likelihood, steps: Sequence[Step], method: Method
) -> list[float]:
    needed = {mask.tobytes(): Pin(mask) for step in steps for mask in step}
    with progress(len(needed), _TESTING) as tick:
        if method.source == "score":
            larger = [model.parameters.pinning(big) for big, _ in steps]
            return likelihood.score_statistics([Pin(small) for _, small in steps], larger)
        fits = dict(zip(needed, likelihood.in_batches([*needed.values()], tick), strict=True))
    return [fits[small.tobytes()].deviance - fits[big.tobytes()].deviance for big, small in steps]


def notes_on_tests(model: Fitted, method: Method, tests: Mapping[str, Test]) -> Iterator[str]:
    yield from method_notes(model, method)
    if model.likelihood and method.source != "wald":
        for name in model.likelihood.held:
            yield f"The {name} stays at the whole model's estimate; compare() estimates it afresh."
    if empty := [term for term, test in tests.items() if not test.df]:
        yield f"Other terms make up all of {quoted(empty)}, which leaves nothing to test."
    if failed := [term for term, test in tests.items() if test.df and math.isnan(test.p)]:
        yield f"There is no test of {quoted(failed)}: {why_untested(model, method)}."


def _notes(model: Fitted, type: int, method: Method, tests: Mapping[str, Test]) -> Iterator[str]:
    yield from notes_on_tests(model, method, tests)
    if type != 3:
        return
    if numeric := [text for text in _crossed(model) if model.design.variables[text].levels is None]:
        yield (
            f"Terms that interact with {quoted(numeric)} are tested where that is 0. Centre it if "
            "0 is not a value of interest."
        )
    interactions = [term for term in model.terms if len(term.variables) > 1]
    if np.any(model.parameters.aliased & model.predictor.parameters_of(interactions)):
        yield "With empty cells, type III tests cover only part of a main effect. Prefer type 2."
