"""The record of a backward selection."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from glmreport.display.numbers import count, fixed, p_value
from glmreport.display.table import Row, Table
from glmreport.inference.hypotheses.methods import Test
from glmreport.procedures.steps import Step


class Removal(NamedTuple):
    term: str
    test: Test
    worth: float


def selection(
    title: str, criterion: str | float, removals: Sequence[Removal], kept: Sequence[str]
) -> Step:
    """A row for each term removed, in order: `df statistic p`, and the criterion's `change`."""
    values = [(t.df, t.statistic, t.p, worth if t.df else math.nan) for _, t, worth in removals]
    index = pd.Index([each.term for each in removals], name="term")
    found = pd.DataFrame(values, index, ["df", "statistic", "p", "change"])
    if not removals:
        return Step("the selection", found, [f"{title}, removed no term."])
    rows = [
        Row([term, count(step), count(test.df), fixed(test.statistic), p_value(test.p)])
        for step, (term, test, _) in enumerate(removals, 1)
    ]
    header = ["Term removed", "Step", "df", removals[0].test.method.symbol, "p"]
    table = Table(title, header, rows, footnote=f"Kept: {', '.join(kept) or 'no term'}.")
    if isinstance(criterion, str):
        table = table.with_column(f"Change in {criterion.upper()}", map(fixed, found["change"]))
    else:
        found["change"] = math.nan
    return Step("the selection", found, [table])
