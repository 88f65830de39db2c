"""The change in a quantity for which its effect is given: a round step, or the user's."""

import math
import re
from typing import NamedTuple

import numpy as np

from glmreport import inference
from glmreport.data.columns import Floats, Numbers
from glmreport.errors import GlmReportError
from glmreport.formula import Variable
from glmreport.reporting.sections.model.analysis import Analysis

_REGULAR_PLURAL = re.compile(r"[a-z]{2,}(?<![suih])(?<![hixs]e)s|months")
_PLAIN_SDS = 0.3, 20  # between these, one unit is a change that a reader can picture
_LOGARITHMS = {"log": math.log, "log2": math.log2, "log10": math.log10}
_FACTORS = 2, 1.1, 1.01, 1.001  # the first that the data span is a logarithm's step
MOST_CODES = 10  # different values of a column that is a code, not a measurement


class Increment(NamedTuple):
    size: float  # in the formula's variable
    per: str  # `per 10 years`
    subject: str  # `Each increase of 10 years`
    factor: float | None = None  # of a logarithm: what its column is multiplied by


def indicator_levels(analysis: Analysis, variable: Variable) -> list[float]:
    """The two values of a column of numbers that has no more."""
    counts = analysis.description.counts.get(variable.text)
    if counts is None or variable.levels is not None or variable.text in analysis.description.dates:
        return []
    return list(counts.index) if len(counts) == 2 else []


def check_per(analysis: Analysis) -> None:
    """Refuse a step that the report would not use."""
    variables = analysis.model.predictor.variables.values()
    for name, step in analysis.options.per.items():
        for each in (each for each in variables if name in each.columns):
            if each.levels is not None or indicator_levels(analysis, each):
                raise GlmReportError(f"per= names {name!r}, which has levels. Leave it out.")
            if is_logarithm(analysis, each) and (isinstance(step, str) or step <= 1):
                raise GlmReportError(
                    f"{name} enters as {each.text}, so per= gives a factor above 1, such as 2 for "
                    "a doubling."
                )


def is_logarithm(analysis: Analysis, variable: Variable) -> bool:
    return analysis.names.calls.get(variable.text) in _LOGARITHMS


def variable_steps(analysis: Analysis) -> dict[str, Increment]:
    """Of each of the formula's quantities that is one number."""
    model, steps, column_sds = analysis.model, {}, None
    alone = {term.variables[0]: term for term in model.terms if len(term.variables) == 1}
    for text, variable in model.predictor.variables.items():
        if variable.levels is not None or variable.numbers > 1:
            continue
        if levels := indicator_levels(analysis, variable):
            steps[text] = Increment(float(levels[1] - levels[0]), "", "")
        elif variable.is_column:
            steps[text] = column_step(analysis, variable.columns[0])
        elif is_logarithm(analysis, variable):
            steps[text] = logarithm_step(analysis, variable)
        elif text in alone:
            column_sds = inference.column_sds(model) if column_sds is None else column_sds
            steps[text] = _worded(analysis, text, _round(column_sds[alone[text].parameters[0]]))
        else:
            steps[text] = _worded(analysis, text, 1.0)
    return steps


def column_step(analysis: Analysis, column: str) -> Increment:
    sd = analysis.description.sds["all"].get(column, math.nan)
    if (given := analysis.options.per.get(column)) == "sd":
        amount = f"SD ({analysis.names.amount(column, float(f'{sd:.3g}'))})"
        return Increment(sd, f"per {amount}", f"Each increase of one {amount}")
    size = _round(sd) if given is None else float(given)
    # A step between a code's values, as 0.1 is for 0, 0.5 and 1, compares nobody.
    if given is None and 1 < len(codes := _codes(analysis, column)) <= MOST_CODES:
        size = max(size, float(f"{np.diff(codes).min():.3g}"))
    return _worded(analysis, column, size)


def logarithm_step(analysis: Analysis, variable: Variable) -> Increment:
    (column,) = variable.columns
    values = _values(analysis, column)
    span = values.max() / values.min() if len(values) else math.inf
    factor = next((each for each in _FACTORS if each <= span), _FACTORS[-1])
    factor = float(analysis.options.per.get(column, factor))
    change = f"{factor:g}-fold increase" if factor > 2 else f"{100 * (factor - 1):.6g}% increase"
    change = "doubling" if factor == 2 else change
    size = _LOGARITHMS[analysis.names.calls[variable.text]](factor)
    return Increment(size, f"per {change}", f"Each {change}", factor)


def _values(analysis: Analysis, name: str) -> Floats:
    """None of rows that stay in partitions."""
    model = analysis.model
    column = None if model.is_partitioned else model.completed.columns[name]
    if not isinstance(column, Numbers):
        return np.empty(0)
    values = column.values if model.used is None else column.values[model.used]
    return np.asarray(values[~np.isnan(values)])


def _codes(analysis: Analysis, name: str) -> Floats:
    values = _values(analysis, name)
    first = np.unique(values[:1000])
    is_code = len(first) <= MOST_CODES and len(values) > 2 * len(first)
    return np.unique(values) if is_code else values[:0]


def _round(sd: float) -> float:
    if not 0 < sd < math.inf or _PLAIN_SDS[0] <= sd < _PLAIN_SDS[1]:
        return 1.0
    return float(10.0 ** math.floor(math.log10(sd)))


def _worded(analysis: Analysis, name: str, size: float) -> Increment:
    unit = "days" if name in analysis.description.dates else analysis.names.units.get(name)
    if size != 1:
        amount = f"{size:,.10g} {unit or 'units'}"
    elif unit and _REGULAR_PLURAL.fullmatch(unit):
        return Increment(size, f"per {unit[:-1]}", f"Each increase of one {unit[:-1]}")
    elif unit and len(unit) < 7 and not unit[0].isdigit():  # a symbol, such as kg
        amount = f"1 {unit}"
    else:
        amount = f"unit ({unit})" if unit else "unit"
        return Increment(size, f"per {amount}", f"Each increase of one {amount}")
    return Increment(size, f"per {amount}", f"Each increase of {amount}")
