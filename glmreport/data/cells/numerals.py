"""Numbers as people write them: decimal commas, thousands marks, units, odd minus signs."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmreport.data.cells.strings import (
    Array,
    Texts,
    as_mask,
    examples,
    is_text,
    matching,
    one_chunk,
    replaced,
    trimmed,
)
from glmreport.data.choices import EITHER_MARK, Choices
from glmreport.data.columns import Floats, Mask
from glmreport.errors import GlmReportError


def _numeral(decimal: str, thousands: str) -> str:
    # Groups of two are Indian usage: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}(?:[{decimal}]\d*)?"
    plain = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?"
    return rf"[+-]?(?:{plain}|{grouped})"


WITH_POINT = _numeral(".", ", '") + r"|[+-]?inf(?:inity)?"
WITH_COMMA = _numeral(",", ". '")
NUMERAL = f"{WITH_POINT}|{WITH_COMMA}"
EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
SURELY_DECIMAL = re.compile(r"-?(?:0?\.\d+|\d+\.(?:\d\d?|\d{4,})|[\d.]+[eE][-+]\d+)")
PADDED = re.compile(r"0\d[\d.]*|\d*\.\d+0")  # with a zero that the number does not need
CURRENCY = "[$€£¥₹]"
_MOST_BOXES = 20
_WITH_UNIT = (
    rf"^(?P<sign>-?)(?P<before>{CURRENCY}?) ?(?P<number>[+-]?[\d.,][\d.,' ]*?)"
    rf"(?P<after> ?(?:{CURRENCY}|[%‰°\pL][\pL\d/^²³°.]*)|)$"
)


def plain_decimals(texts: Texts) -> Floats | None:
    """The values of texts that are all as a program writes them: a shortcut for long columns."""
    if not any(map(SURELY_DECIMAL.fullmatch, texts[:100].to_pylist())):
        return None
    try:
        return np.asarray(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def as_numbers(entries: Iterable[str]) -> list[float]:
    """Those of an option's entries that are numbers, with either decimal mark."""
    plain = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?|[+-]?[iI]nf"
    return [
        float(entry.replace(",", "."))
        for entry in entries
        if re.fullmatch(plain, entry) and not ("," in entry and re.fullmatch(EITHER_WAY, entry))
    ]


def loose_numbers(column: Array) -> Floats:
    """Each cell's number at a guess, or NaN: for checks, never for a fit."""
    if not is_text(column.type):
        return np.asarray(column, dtype=float)
    encoded = one_chunk(column.fill_null("").dictionary_encode())
    texts = trimmed(encoded.dictionary)
    values = np.full(len(texts), np.nan)
    if matching(texts, r"\W*\d.*").any():
        texts = replaced(standardised(texts), rf"^{CURRENCY} ?| ?%$| \pL+$", "")
        numeral = matching(texts, NUMERAL)
        mark = "," if decimal_marks(texts) == {","} else "."
        values[numeral] = _values(texts.filter(numeral), mark)
    return values.take(np.asarray(encoded.indices, dtype=np.intp))


def may_be_lists(texts: Texts, *, commas_are_usual: bool = False) -> bool:
    """Whether the texts could be the boxes ticked in a form: 1,2 and 2,3 and 3."""
    is_pair = matching(texts, r"[1-9]\d?,[1-9]\d?")
    if not is_pair.any() or not (is_pair | matching(texts, r"\d\d?|\D*")).all():
        return False
    pairs = [text.split(",") for text in pc.unique(texts.filter(is_pair)).to_pylist()]
    boxes = {box for pair in pairs for box in pair}
    if commas_are_usual:  # then it takes more: no mere halves, and each box also ticked alone
        is_halves = all(second == "5" for _, second in pairs)
        if is_halves or not boxes <= set(texts.to_pylist()):
            return False
    return len(boxes) <= _MOST_BOXES and all(first != second for first, second in pairs)


def standardised(texts: Texts) -> Texts:
    """With ASCII digits and a hyphen for the minus of −5."""
    if not as_mask(pc.string_is_ascii(texts)).all():
        for digit, wide in enumerate("０１２３４５６７８９"):
            texts = pc.replace_substring(texts, wide, str(digit))
        for plain, others in {"-": "[−–－]", ".": "．", "'": "’"}.items():
            texts = replaced(texts, others, plain)
    return texts


def decimal_marks(texts: Texts) -> set[str]:
    """The decimal marks that some value shows beyond doubt."""
    point, comma = matching(texts, WITH_POINT), matching(texts, WITH_COMMA)
    point &= ~matching(texts, r"[+-]?inf.*")
    return {mark for mark, only in {".": point & ~comma, ",": comma & ~point}.items() if only.any()}


def parse_numerals(name: str, texts: Texts, choices: Choices) -> tuple[Floats, list[str]]:
    """The values of texts that all match NUMERAL, and notes on how they were read."""
    if choices.decimal != "," and may_be_lists(texts):
        # Beside decimal points, decimal=',' would make thousands of another column's 1.234.
        advice = "write them with a point" if choices.decimal == "." else "use decimal=','"
        raise GlmReportError(
            f"In column {name!r}, {examples(texts, matching(texts, '.*,.*'))[0]!r} may be a list "
            f"of answers. For levels, use {choices.call('text', name)}; for numbers, {advice}."
        )
    open_to_both = matching(texts, EITHER_WAY)
    mark, notes = ".", []
    if open_to_both.any():
        example = examples(texts, open_to_both)[0]
        mark = _decimal_mark(name, texts, example, choices)
        if mark == "," or "," in example:
            meant = example.replace(",", ".") if mark in example else example[:-4] + example[-3:]
            notes.append(f"In {name}, {example!r} was read as {meant}.")
    return _values(texts, mark), notes


def _values(texts: Texts, mark: str) -> Floats:
    """`mark` is the decimal mark of those texts that could have either."""
    has_comma = ~matching(texts, WITH_POINT)
    if mark == ",":
        has_comma |= matching(texts, EITHER_WAY)
    plain = replaced(texts, "[, ']", "")
    if has_comma.any():
        swapped = pc.replace_substring(replaced(texts, "[. ']", ""), ",", ".")
        plain = pc.if_else(has_comma, swapped, plain)
    return np.asarray(plain.cast(pa.float64()))


def _decimal_mark(name: str, texts: Texts, example: str, choices: Choices) -> str:
    """Settle 1,234 by the column's other values, then by the option or the rest of the file."""
    shown = decimal_marks(texts)
    if len(shown) == 1:
        return shown.pop()
    if choices.decimal in (".", ","):
        return choices.decimal
    if choices.decimal != EITHER_MARK and not matching(texts, ".*,.*").any():
        return "."
    raise GlmReportError(
        f"In column {name!r}, {example!r} may have a decimal mark or a thousands mark. "
        f"Use {choices.call('decimal', ',')} if the decimal mark is a comma, else decimal='.'."
    )


def split_units(texts: Texts) -> tuple[Mask, Texts, list[str]]:
    """Which texts are a number with or without a unit, those numbers, and the units used."""
    parts = pc.extract_regex(texts, _WITH_UNIT)
    sign, before, number, after = parts.flatten()
    nothing = pa.scalar("", number.type)
    numbers = pc.binary_join_element_wise(sign, number, nothing)
    measured = matching(numbers, NUMERAL)
    units = pc.unique(pc.binary_join_element_wise(before, after, nothing).filter(measured))
    return measured, numbers, sorted(unit for unit in units.to_pylist() if unit)
