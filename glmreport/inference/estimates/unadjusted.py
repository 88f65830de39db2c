"""Each predictor's ratio in a model of its own, beside the adjusted one."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from glmreport.display.progress import progress
from glmreport.errors import GlmReportError, NotOffered, quoted, warn
from glmreport.formula import Formula
from glmreport.inference.estimates.terms import Units
from glmreport.model import Fitted

COLUMNS = {"estimate": "crude", "p": "crude_p", "lower": "crude_lower", "upper": "crude_upper"}


def with_crude(
    model: Fitted, ratios: Callable[[Fitted, Units | None], pd.DataFrame], per: Units | None
) -> pd.DataFrame:
    """The table that `ratios` gives, with `crude crude_p crude_lower crude_upper`."""
    model.require_rows("crude=True", "Fit each predictor with update().")
    adjusted = ratios(model, per)
    crude = pd.DataFrame(index=adjusted.index, columns=list(COLUMNS), dtype=float)
    single = (term for term in model.terms if len(term.variables) == 1)
    predictors = dict.fromkeys(frozenset(term.columns) for term in single)
    with progress(len(predictors), "Crude ratios") as tick:
        for columns in predictors:
            try:
                alone = model.with_formula(partial(leaving, columns))
            except NotOffered:
                raise
            except GlmReportError as refusal:
                message = f"There is no crude ratio for {quoted(sorted(columns))}. {refusal}"
                warn(message)
            else:
                known = {*alone.parameters.labels, *alone.predictor.variables, *columns}
                crude.update(ratios(alone, {k: v for k, v in (per or {}).items() if k in known}))
            tick(1)
    return adjusted.join(crude.rename(columns=COLUMNS))


def leaving(columns: frozenset[str], formula: Formula) -> str:
    """The change that leaves only the terms of these columns, such as `age + I(age^2)`.

    Terms are removed, not listed, so that offsets and whatever else the formula holds remain.
    """
    removed = [
        ":".join(f"({formula.nodes[text].text})" for text in term)
        for term in formula.terms
        if {name for text in term for name in formula.nodes[text].columns} != columns
    ]
    return " - ".join([". ~ . + 1", *removed])
