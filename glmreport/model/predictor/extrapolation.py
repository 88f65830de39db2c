"""New values so far from the fitted ones that their unit is in doubt."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from glmreport.data.columns import Columns, Numbers, Span
from glmreport.display.numbers import counted
from glmreport.model.predictor import Predictor


def far_values(predictor: Predictor, columns: Columns) -> Iterator[str]:
    """A note on each quantity that has any. An exposure in an offset may take any value."""
    variables = predictor.variables.values()
    for name in dict.fromkeys(n for each in variables if each.levels is None for n in each.columns):
        fitted, column = predictor.examples[name], columns[name]
        if not (isinstance(fitted, Numbers) and isinstance(column, Numbers) and fitted.span):
            continue
        (lowest, highest), (low, high) = column.span or column.extremes(), _tolerated(fitted.span)
        if lowest < low or highest > high:
            rows = int(np.count_nonzero((column.values < low) | (column.values > high)))
            if not rows:  # the span is of the whole column, from which these rows were taken
                continue
            values = (lowest if lowest < low else highest, *fitted.span)
            example, first, last = (_shown(value, fitted.is_date) for value in values)
            yield (
                f"In {counted(rows, 'row')} {name} is far outside the fitted range of {first} to "
                f"{last}, as far as {example}. Check its unit: these predictions extrapolate."
            )


def _tolerated(span: Span) -> Span:
    """One width of the range on either side.

    A positive quantity in too large a unit falls towards 0, which may be nearer than that.
    """
    low, high = span
    width = high - low
    return max(low - width, min(low / 2, low - width / 10) if low > 0 else -np.inf), high + width


def _shown(value: float, is_date: bool) -> str:
    return str(np.datetime64(int(value), "D")) if is_date else f"{value:.6g}"


def round_range(span: Span) -> Span:
    """Out to round numbers, since the exact lowest and highest are two observations' own values."""
    low, high = span
    if not 0 < high - low < math.inf:
        return span
    power = math.floor(math.log10(high - low)) - 1

    def rounded(value: float, towards: Callable[[float], int]) -> float:
        step, digits = (5 if high - low >= 30 * 10.0**power else 2) * 10.0**power, -power
        if value and not towards(round(value / step, 9)):  # it keeps its sign, as a logarithm needs
            digits = -math.floor(math.log10(abs(value)))
            step = 10.0**-digits
        return float(round(towards(round(value / step, 9)) * step, digits))

    return rounded(low, math.floor), rounded(high, math.ceil)
