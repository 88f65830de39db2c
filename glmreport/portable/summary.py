"""What a model without its data prints."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from glmreport.display import numbers
from glmreport.display.result import Block
from glmreport.display.table import Row, Table, facts
from glmreport.errors import check_fraction
from glmreport.inference.hypotheses.methods import wald_columns
from glmreport.model import Standalone

MOST_ROWS = 60


def coefficients(model: Standalone, level: float) -> pd.DataFrame:
    check_fraction("level", level)
    parameters = model.parameters
    df = parameters.covariance.df_of(np.eye(len(parameters)))
    columns = wald_columns(parameters.values, parameters.se(), df, level)
    return pd.DataFrame(columns, pd.Index(parameters.labels)).drop(columns=["statistic", "p"])


def origin(model: Standalone) -> str:
    """As it reads after "the coefficients were"."""
    if model.development is None:
        return "given as published"
    verb = "updated on" if model.development.is_update else "estimated from"
    return f"{verb} {numbers.counted(model.development.nobs, 'observation')}"


def blocks(model: Standalone) -> Iterator[Block]:
    outcome = model.outcome
    lines = [("Formula", model.recipe.formula.text), ("Coefficients", origin(model))]
    if model.recipe.formula.random:
        groups = "a known group, or else " if model.with_groups else ""
        lines.append(("Predicts for", f"{groups}the average over new groups"))
    if outcome.event is not None:
        lines.insert(1, ("Event", f"{outcome.name} = {outcome.event}"))
    yield facts(model.name[:1].upper() + model.name[1:], lines)
    yield coefficients_table(model)


def coefficients_table(model: Standalone) -> Table:
    parameters, ratio = model.parameters, model.ratio
    predictor, has_errors = model.predictor, parameters.covariance.exists
    # The ratio of one column of a spline's basis means nothing.
    curved = [
        t for t in predictor.terms if any(t.design.variables[v].numbers > 1 for v in t.variables)
    ]
    has_ratio = ~(predictor.baselines | predictor.parameters_of(curved))
    header = ["Term", "Estimate", *(["SE"] if has_errors else [])]
    if ratio:
        header += [ratio.capitalize(), *(["95% CI"] if has_errors else [])]
    rows = []
    for at, (value, se, *ends) in enumerate(coefficients(model, 0.95).to_numpy()[:MOST_ROWS]):
        cells = [parameters.labels[at], numbers.significant(value)]
        cells += [numbers.significant(se)] if has_errors else []
        if ratio and has_ratio[at]:
            with np.errstate(over="ignore"):
                size, low, high = np.exp([value, *ends]).tolist()
            estimate, lower, upper = numbers.with_bounds(size, low, high, null=1.0)
            cells += [estimate, numbers.interval(lower, upper)]
        rows.append(Row([*cells, "", ""][: len(header)]))
    more = len(parameters) - len(rows)
    footnote = f"table() has the other {numbers.count(more)}." if more else ""
    return Table("Coefficients", header, rows, footnote=footnote)
