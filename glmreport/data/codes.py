"""Codes for a missing answer that stand among real numbers: 999 among ages, or 77 = Refused."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from glmreport.data.cells.numerals import as_numbers
from glmreport.data.cells.strings import Texts, among, examples, matching, replaced
from glmreport.data.choices import Choices
from glmreport.data.columns import Numbers, Span
from glmreport.errors import GlmReportError, quoted

_NINES = [10**digits - 1 for digits in range(2, 10)]
_USUAL = {9, 99.9, 99.99, 999.9, 999.99, 9999.9}
_USUAL |= {code for n in _NINES for code in (n, n - 1, n - 2, n // 9 * 8, n // 9 * 7)}
CODES = frozenset(sign * float(code) for code in _USUAL for sign in (1, -1))
_PREVIEW = 1000
_NUMBER = r"-?[\d.]+(?:e[-+]\d+)?"


class FarCodes(GlmReportError):
    """A column has a value such as 999 far outside its other values."""


def end_counts(column: Numbers, span: Span) -> Counter[float]:
    """How often each code at either end occurs, and the outermost values that are no codes.

    The sum of those of several partitions serves for the whole.
    """
    counts: Counter[float] = Counter()
    numbers, (low, high) = column.values, span
    for end, other, is_inside, outermost in (
        (low, high, np.greater, np.min),
        (high, low, np.less, np.max),
    ):
        while end in CODES and end not in counts:
            counts[end] = int(np.count_nonzero(numbers == end))
            end = float(outermost(np.where(is_inside(numbers, end), numbers, other)))
        if not np.isnan(end):
            counts.setdefault(end, 1)
    return counts


def far_codes(values: Collection[float], ranges: float = 1) -> list[float]:
    """The codes that are alone below zero, or beyond the other values by more than their range."""
    if not (rest := [value for value in values if value not in CODES]):
        return []
    low, high = min(rest), max(rest)
    far = []
    for code in sorted(CODES.intersection(values), key=lambda code: max(low - code, code - high)):
        # However narrow that range, 98 is not far from 95 and 96.
        near = max(ranges * (high - low), abs(code) / 4)
        if not low - near <= code <= high + near or code < 0 <= low:
            far.append(code)
        else:
            low, high = min(low, code), max(high, code)
    return sorted(far)


def check_codes(name: str, column: Numbers, expected: Collection[float]) -> None:
    """Refuse a column with a repeated far code. Nearly all are cleared by their span alone."""
    if column.span is None or CODES.isdisjoint(column.span):
        return
    # More rows can only bring the other values nearer.
    first = column.take(slice(_PREVIEW))
    seen = [*column.span, *np.unique(first.values[~first.missing()]).tolist()]
    if far_codes(seen) or CODES.issuperset(seen):
        check_counts(name, end_counts(column, column.span), column.read_with, expected)


def check_counts(
    name: str, counts: Mapping[float, int], choices: Choices | None, expected: Collection[float]
) -> None:
    """`expected` are the numbers, without their signs, that the formula itself tests for."""
    choices = choices or Choices()
    far, kept = far_codes(counts), as_numbers(choices.kept_in(name))
    doubted = [code for code in far if code not in kept and abs(code) not in expected]
    # A column of one value and a code is an indicator, whatever the code means.
    if len(counts) - len(far) > 1 and any(counts[code] > 1 for code in doubted):
        rest = [value for value in counts if value not in far]
        rows = sum(counts[code] for code in doubted)
        cause = f"in {rows:,} rows, far from its other values ({min(rest):g} to {max(rest):g})"
        raise _refusal(f"Column {name!r}", name, doubted, cause, choices)


def check_new_codes(name: str, column: Numbers, fitted: Numbers, choices: Choices) -> None:
    """In new data one far code is enough, since its own prediction would be wrong.

    It must lie further out, since new data may extrapolate.
    """
    unsure = fitted.read_with.unsure if fitted.read_with else ()
    found = [code for code in unsure if code in column.values]
    cause = "that na= named for a column of the fitted data, perhaps this one"
    column.finish(copy=False)
    span = column.span or column.extremes()
    if not (found or fitted.span is None or fitted.is_date or CODES.isdisjoint(span)):
        low, high = fitted.span
        far = far_codes([low, high, *end_counts(column, span)], ranges=2)
        found = [code for code in far if code < low or code > high]
        cause = f"far from the fitted values ({low:g} to {high:g})"
    if found := [code for code in found if code not in as_numbers(choices.kept_in(name))]:
        subject = f"In the new data, {name}"
        raise _refusal(subject, name, found, cause, replace(choices, subject="new"))


def _refusal(subject: str, name: str, codes: list[float], cause: str, choices: Choices) -> FarCodes:
    shown = [f"{code:.15g}" for code in codes]
    entries = [f"{name}={code}" for code in shown]
    return FarCodes(
        f"{subject} has {' and '.join(shown)} {cause}. Use {choices.call('na', entries)} if that "
        f"means missing, or keep={entries!r} if it is a real value."
    )


def without_labels(name: str, texts: Texts, choices: Choices, as_number: bool = False) -> Texts:
    """Settle cells such as `77 = Refused` among bare numbers, by the options or by a refusal."""
    labelled = matching(texts, f"{_NUMBER} = .*")
    if not labelled.any():
        return texts
    codes, labels = replaced(texts, " = .*", ""), replaced(texts, f"^{_NUMBER} = ", "")
    entries = choices.missing_in(name)
    missing = among(codes, entries) | among(labels, entries) | among(texts, entries)
    texts = pc.if_else(labelled & missing, "", texts)
    labelled &= ~missing
    if name in choices.numeric:
        return pc.if_else(labelled, codes, texts)
    if (
        labelled.any()
        and name not in choices.text
        and (as_number or matching(texts, _NUMBER).any())
    ):
        found = sorted(set(examples(texts, labelled, len(texts))))
        call = choices.call("na", [f"{name}={cell.partition(' ')[0]}" for cell in found[:8]])
        raise GlmReportError(
            f"In column {name!r} only some values have labels ({quoted(found)}). Use {call} "
            f"if those mean missing, numeric={name!r} for numbers or text={name!r} for levels."
        )
    return texts
