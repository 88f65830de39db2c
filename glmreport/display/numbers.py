"""Every number that a reader sees is formatted here."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

MISSING = "–"
P = ParamSpec("P")


class Formatted(str):
    """Text that keeps the exact numbers that it shows, for a renderer that wants them."""

    numbers: tuple[float, ...]


def numbers_in(text: str) -> tuple[float, ...]:
    """In the order shown: none for words, one for a number, and two for an interval."""
    return text.numbers if isinstance(text, Formatted) else ()


def showing(text: str, *numbers: float) -> str:
    formatted = Formatted(text)
    formatted.numbers = tuple(map(float, numbers))
    return formatted


def joined(template: str, *parts: str) -> str:
    """`template.format(*parts)`, with the numbers of all the parts."""
    return showing(template.format(*parts), *(x for part in parts for x in numbers_in(part)))


def _keeping_number(
    write: Callable[Concatenate[float, P], str],
) -> Callable[Concatenate[float, P], str]:
    @wraps(write)
    def keeping(value: float, /, *arguments: P.args, **options: P.kwargs) -> str:
        return showing(write(value, *arguments, **options), value)

    return keeping


@_keeping_number
def fixed(value: float, decimals: int = 2) -> str:
    """A set number of decimals, never `nan` or `-0.00`."""
    if not math.isfinite(value):
        return _not_finite(value)
    return f"{value:z,.{decimals}f}"


@_keeping_number
def significant(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, with an exponent only for extreme sizes."""
    if not math.isfinite(value):
        return _not_finite(value)
    if value == 0:
        return "0"
    exponential = f"{value:.{digits - 1}e}"
    magnitude = int(exponential.partition("e")[2])
    if not -5 < magnitude < 9:
        return exponential
    return fixed(value, max(digits - 1 - magnitude, 0))


def count(value: float) -> str:
    """A count; a weighted one keeps a decimal."""
    return fixed(value, 0 if float(value).is_integer() else 1)


@_keeping_number
def percent(share: float, decimals: int = 1) -> str:
    """A share as a percentage that reads 0% or 100% only when it is exactly that."""
    if not math.isfinite(share):
        return _not_finite(share)
    step = 10.0**-decimals
    if 0 < 100 * share < step / 2:
        return f"<{fixed(step, decimals)}%"
    if 0 < 100 * (1 - share) <= step / 2:
        return f">{fixed(100 - step, decimals)}%"
    return f"{fixed(100 * share, decimals)}%"


def rate(share: float) -> str:
    """An event rate as a percentage, with two significant digits however rare it is."""
    return percent(share, 1 - math.floor(math.log10(100 * share)) if 0 < share < 0.01 else 1)


@_keeping_number
def p_value(p: float, decimals: int = 3) -> str:
    """A p-value that is never zero, and never rounded up to 0.05 from below."""
    bound = _shown_as_below(p, decimals)
    return f"<{fixed(bound, decimals)}" if bound else fixed(p, decimals)


def p_phrase(p: float) -> str:
    """`p = 0.174` or `p < 0.001`, for a sentence."""
    bound = _shown_as_below(p, 3)
    return f"p < {fixed(bound, 3)}" if bound else f"p = {fixed(p, 3)}"


def _shown_as_below(p: float, decimals: int) -> float | None:
    if p < 10.0**-decimals:
        return 10.0**-decimals
    return 0.05 if p < 0.05 <= round(p, decimals) else None


def interval(lower: str, upper: str) -> str:
    """Join formatted bounds with a word, since a dash would read as a minus sign."""
    return joined(MISSING if lower == upper == MISSING else "{} to {}", lower, upper)


def with_bounds(estimate: float, lower: float, upper: float, null: float = 0.0) -> list[str]:
    """An estimate and its bounds, to the same decimals, which tell them apart and from `null`."""
    values = estimate, lower, upper
    width = float(upper) - float(lower)  # NumPy would warn of two infinite bounds
    if null == 0:
        size = width if 0 < width < math.inf else abs(estimate)
        decimals = 1 - math.floor(math.log10(size / 2)) if 0 < size < math.inf else 2
        decimals = max(decimals, 0)
    else:
        decimals = max(2, -math.floor(math.log10(width / 4))) if 0 < width < 1 else 2
        least = min((value for value in values if 1e-4 <= value < math.inf), default=1)
        decimals = max(decimals, -math.floor(math.log10(least)))
        if least >= 10 and width >= 1 and not lower < 10:
            decimals = int(least < 100)
    for _ in range(2):
        decimals += any(x != null and round(x, decimals) == null for x in (lower, upper))
    if decimals > 9:
        return [significant(value) for value in values]

    def shown(value: float) -> str:
        if not math.isfinite(value):
            return _not_finite(value)
        if abs(value) >= 1e6 or (null and 0 < value < 10.0**-decimals):
            return significant(value, 2) if abs(value) < 1e6 or not null else f"{value:.1e}"
        if null and (value == 0 or (value >= 1000 and width >= 1)):
            return fixed(value, 0)
        return fixed(value, decimals)

    return [showing(shown(value), value) for value in values]


def confidence(level: float) -> str:
    return f"{100 * level:g}%"


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{count(number)} {noun if number == 1 else plural or noun + 's'}"


def _not_finite(value: float) -> str:
    if math.isnan(value):
        return MISSING
    return "Inf" if value > 0 else "-Inf"
