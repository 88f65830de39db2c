"""The Wald test of linear combinations of coefficients, written as equations or as numbers."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats
from glmreport.display import numbers
from glmreport.display.numbers import fixed, p_value, significant
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, check_choice, check_fraction, quoted
from glmreport.inference.hypotheses.methods import (
    Test,
    method_notes,
    wald_columns,
    wald_method,
    why_untested,
)
from glmreport.model import Fitted, Hypothesis
from glmreport.model.parameters import NEGLIGIBLE

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True, eq=False, repr=False)
class WaldTest(Result):
    """`statistic`, `df` and `p` are of all the equations together."""

    test: Test
    level: float
    _table: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def statistic(self) -> float:
        """The statistic of all the equations together."""
        return self.test.statistic

    @property
    def df(self) -> int:
        """The test's degrees of freedom; of an F test, the numerator's."""
        return self.test.df

    @property
    def p(self) -> float:
        """The p-value of all the equations together."""
        return self.test.p

    def table(self) -> pd.DataFrame:
        """Each equation's left side less its right: `estimate se statistic p lower upper`."""
        return self._table.copy()

    def blocks(self) -> Sequence[Block]:
        rows = []
        for label, estimate, se, statistic, p, *bounds in self._table.itertuples():
            cells = significant(estimate), significant(se), fixed(statistic), p_value(p)
            rows.append(Row([label, *cells, numbers.interval(*map(significant, bounds))]))
        symbol = "t" if self.test.method.is_f else "z"
        header = ["", "Difference", "SE", symbol, "p", f"{numbers.confidence(self.level)} CI"]
        return [Table("Hypothesis", header, rows), f"Wald test: {self.test}."]


@serial_blas
def wald_test(
    model: Fitted, *equations: object, test: str | None = None, level: float = 0.95
) -> WaldTest:
    """Test equations such as `"race[black] = race[other]"`, dicts of weights, or a matrix."""
    check_fraction("level", level)
    if test is not None:
        check_choice("test", test, ("wald", "F"))
    read = [row for equation in equations for row in _read(model, equation)]
    if not read:
        raise GlmReportError("wald_test() needs an equation, as in wald_test('a = b').")
    labels, sides = [label for label, _ in read], np.array([side for _, side in read])
    parameters, normals, values = model.parameters, sides[:, :-1], -sides[:, -1]
    remedy = "Test its term with anova()"
    if not model.likelihood:
        remedy = "Merge rare levels, or leave out the column that separates"
    for wrong, cause in (
        (~normals.any(axis=1), "involves no coefficient. Name one"),
        (parameters.are_aliased(normals), "depends on an aliased column. Take that term out"),
        (parameters.are_separated(normals), f"is infinite or undetermined. {remedy}"),
    ):
        if wrong.any():
            raise GlmReportError(f"The hypothesis {labels[wrong.argmax()]!r} {cause}.")

    method, hypothesis = wald_method(model, test), _independent(model, normals, values)
    joint = method.wald(model, hypothesis)
    se = np.linalg.norm(normals @ model.parameters.covariance.root, axis=1)
    is_shared = test and not (method.pooled or (method.is_f and parameters.covariance.df_varies))
    df = method.df_error if is_shared else parameters.covariance.df_of(normals)
    columns = wald_columns(normals @ parameters.finite - values, se, df, level)
    notes = method_notes(model, method) if model.recipe.has_sandwich else model.about.caveats
    if math.isnan(joint.p):
        notes += (f"There is no joint test: {why_untested(model, method)}.",)
    return WaldTest(joint, level, pd.DataFrame(columns, labels), notes)


def _independent(model: Fitted, normals: Floats, values: Floats) -> Hypothesis:
    """Without the equations that follow from the others."""
    whitened = normals @ model.parameters.covariance.model_root
    lengths = np.linalg.norm(whitened, axis=1)
    axes, spread, _ = np.linalg.svd(whitened / lengths[:, None])
    rank = np.count_nonzero(spread > 1e-12)
    mixes = axes.T / lengths
    if (np.abs(mixes[rank:] @ values) > NEGLIGIBLE * np.abs(values / lengths).sum()).any():
        raise GlmReportError("The equations contradict each other. Leave one out.")
    return Hypothesis(mixes[:rank] @ normals, mixes[:rank] @ values)


def _read(model: Fitted, given: Any) -> Iterator[tuple[str, Floats]]:
    """Each equation's label, and its weights with the constant last, which sum to zero."""
    labels = model.parameters.labels
    if isinstance(given, str):
        yield given, _parse(labels, given)
    elif isinstance(given, Mapping | pd.Series):
        weights: list[Any] = [0.0] * len(labels)
        for label, weight in given.items():
            weights[model.parameters.position(str(label))] = weight
        yield from _from_numbers(labels, weights)
    elif isinstance(given, pd.DataFrame):
        for _, row in given.iterrows():
            yield from _read(model, row)
    elif isinstance(given, list | tuple) and any(isinstance(one, str | Mapping) for one in given):
        for equation in given:
            yield from _read(model, equation)
    else:
        yield from _from_numbers(labels, given)


def _from_numbers(labels: Sequence[str], given: Any) -> Iterator[tuple[str, Floats]]:
    try:
        matrix = np.atleast_2d(np.asarray(given, dtype=float))
    except (TypeError, ValueError):
        matrix = np.full((1, 1), np.nan)
    if matrix.shape[1:] != (len(labels),) or not np.isfinite(matrix).all():
        raise GlmReportError(
            "A hypothesis is an equation such as 'a = b', a dict of numbers by coefficient, or "
            f"rows of {len(labels)} numbers, one for each coefficient."
        )
    for row in matrix:
        parts = [
            ("- " if weight < 0 else "+ ")
            + (label if abs(weight) == 1 else f"{abs(weight):g}*{label}")
            for weight, label in zip(row, labels, strict=True)
            if weight
        ]
        yield f"{' '.join(parts).removeprefix('+ ') or 0} = 0", np.append(row, 0.0)


def _parse(labels: Sequence[str], text: str) -> Floats:
    # Labels may hold any character, so they are matched whole, the longest first.
    names = "|".join(map(re.escape, sorted(labels, key=len, reverse=True))) or "(?!)"
    term = re.compile(
        rf"\s*(?P<equals>==?)?\s*(?P<sign>[-+])?\s*"
        rf"(?:(?:(?P<before>{_NUMBER})\s*\*?\s*)??(?P<name>{names})|(?P<constant>{_NUMBER}))"
        rf"(?:\s*(?P<operator>[*/])\s*(?P<after>{_NUMBER}))?\s*(?=[-+=]|$)"
    )
    weights, side, at = np.zeros(len(labels) + 1), 1, 0
    while at < len(text):
        found = term.match(text, at)
        if (
            found is None
            or (found["equals"] and (side < 0 or not at))
            or (found["operator"] == "/" and not float(found["after"]))
        ):
            raise GlmReportError(
                f"The hypothesis {text!r} cannot be read from {text[at:].strip()!r} on. Write a "
                f"linear equation, such as '2*a - b = 0', in {quoted(labels, 12)}."
            )
        side = -1 if found["equals"] else side
        size = float(found["before"] or found["constant"] or 1)
        size *= float(found["after"] or 1) ** (-1 if found["operator"] == "/" else 1)
        column = labels.index(found["name"]) if found["name"] else -1
        weights[column] += side * (-size if found["sign"] == "-" else size)
        at = found.end()
    return weights
