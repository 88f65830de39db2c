"""A text column's type, from its distinct values: numbers, dates, truth values or labels."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmreport.data.cells.dates import look_like_dates, parse_dates
from glmreport.data.cells.numerals import (
    CURRENCY,
    NUMERAL,
    PADDED,
    as_numbers,
    parse_numerals,
    plain_decimals,
    split_units,
    standardised,
)
from glmreport.data.cells.strings import (
    Array,
    Texts,
    among,
    examples,
    folded,
    is_text,
    matching,
    trimmed,
    unquoted,
)
from glmreport.data.choices import Choices
from glmreport.data.codes import without_labels
from glmreport.data.columns import Floats, Mask
from glmreport.data.event import ANSWERS
from glmreport.errors import GlmReportError, quoted

# As Excel writes them in English, German, French, Spanish, Portuguese, Italian and Dutch.
_SPREADSHEET_ERRORS = (
    "#N/A #DIV/0! #VALUE! #NULL! #NUM! #REF! #NAME? #NV #N/V #WERT! #ZAHL! #BEZUG! #VALEUR! "
    "#NOMBRE! #NOM? #N/D #¡DIV/0! #¡VALOR! #¡NUM! #¡REF! #VALOR! #VALORE! #RIF! #N/B #WAARDE!"
)
MISSING = {"", ".", "N/A", "n/a", "N/a", "n/A", "NaN", "nan", "NAN", "NaT", "<NA>", "NULL"}
MISSING |= set(_SPREADSHEET_ERRORS.split())
# Missing among numbers, dates and yes/no answers; among labels each may be a level.
MISSING_OR_LABEL = {"NA", "na", "N.A.", "n.a.", "null", "Null", "?"}
# Not missing even among numbers, where they may stand for zero.
_NOTHING_OR_LABEL = {"None", "-", "--", "–", "—"}
# Up to this many values such as "3+" are the groups of a study, not measurements.
_FEW = 10
_FEW_DOSES = 5  # the same for values in one unit, such as "10 mg"
_MOST_UNITS = 3  # with more, the letters are part of a code such as 1998 Q1
# A digit before any letter, or after a word and a gap, as in Feb 1. P1024 has neither.
_MAY_BE_FIGURE = r"[^\pL]*\pN.*|[a-z]+[-/., ].*\d.*"
_BAND = r"\d+ ?(?:\+|-|(?:[-–]|to) ?\d+|or (?:more|less|fewer))"
_MOST_GRADES = 13  # whole numbers in a run, as in K to 12
MOST_CODES = 20_000  # more than any classification has
# Labels that are groups beside numbers. Any other word may mean that the number is unknown.
_GRADE = (
    r"\d{1,3} ?[a-np-z]|[a-kp-w]|[a-z]\d{1,2}|pre-?k|[pt]k|kg|kindergarten|"
    r"placebo|control|ctrl|vehicle|sham|baseline|[<>≤≥]=? ?\d+"
)
# Measurements that are no plain number, many of which would make a level of each: <0.5, 10:45.
_FIGURE = r"[<>≤≥~]=? ?[\d.,]+|\([\d.,]+\)|(?:\d+ days?,? )?\d+:\d\d(?::\d\d)?(?: ?[ap]m)?"


class StrayLabels(GlmReportError):
    """A column has labels among its numbers, which is no doubt if it is wanted as a factor."""


@dataclass(frozen=True)
class Typed:
    """One value for each text, null where missing."""

    values: Array
    notes: tuple[str, ...] = ()
    merge_case: bool = False
    unit: str | None = None
    is_as_written: bool = False  # labels, of which none was changed


def infer_type(name: str, distinct: Texts, choices: Choices) -> Typed:
    """Interpret a column's distinct texts, or refuse with the option that would settle them."""
    texts = unquoted(trimmed(distinct), MISSING | MISSING_OR_LABEL)
    texts = without_labels(name, texts, choices)
    kept = among(texts, choices.kept_in(name))
    missing = among(texts, {*MISSING, *choices.missing_in(name)}) & ~kept
    maybe_missing = among(texts, MISSING_OR_LABEL) & ~kept & ~missing
    present = ~missing & ~maybe_missing
    typed = None if name in choices.text else _typed(name, texts.filter(present), choices)
    if typed is None:
        doubtful = maybe_missing | (among(texts, _NOTHING_OR_LABEL) & present & ~kept)
        absent, notes = _missing_labels(name, texts, doubtful, present & ~doubtful, choices)
        present = ~missing & ~absent
        labels = texts.filter(present)
        if name not in choices.text:
            notes += _mixture_note(name, labels)
        typed = Typed(labels, notes, _merges_case(name, labels, choices))
    elif choices.na and pa.types.is_floating(typed.values.type):  # 999 is also 999,0
        coded = np.isin(np.asarray(typed.values), as_numbers(choices.missing_in(name)))
        present[np.flatnonzero(present)[coded]] = False
        typed = replace(typed, values=typed.values.filter(~coded))
    markers = sorted(set(texts.filter(~present).to_pylist()) - {""})
    if not is_text(typed.values.type) and markers == ["NA"]:
        markers = []  # among numbers it can mean nothing else
    taken = (f"In {name}, {quoted(markers)} counted as missing.",) if markers else ()
    places = pa.array(np.cumsum(present) - 1, mask=~present)
    return replace(typed, values=typed.values.take(places), notes=typed.notes + taken)


def _typed(name: str, texts: Texts, choices: Choices) -> Typed | None:
    """Numbers, dates or truth values; None for labels."""
    if len(texts) == 0:
        return Typed(pa.array([], pa.float64()))
    if choices.untyped and (values := plain_decimals(texts)) is not None:
        refuse_merged_codes(name, texts, values, choices)
        return Typed(pa.array(values))
    few = set(texts[: _FEW + 1].to_pylist())
    if few == {"T", "F"} or set(map(str.lower, few)) <= {"true", "false"}:
        return Typed(pa.array(matching(texts, "t.*")))
    if name not in choices.numeric and not matching(texts, _MAY_BE_FIGURE).any():
        return None
    standard = standardised(texts)
    numeral = matching(standard, NUMERAL)
    if numeral.all():
        return None if _are_codes(name, texts, choices) else _numbers(name, standard, choices)
    dated = look_like_dates(texts)
    if dated.all():
        moments, notes = parse_dates(name, texts, choices)
        return Typed(pa.array(moments), tuple(notes))
    measured, numbers, units = split_units(standard)
    has_unit = measured.all() and len({unit.strip() for unit in units}) == 1
    if has_unit and (typed := _in_unit(name, numbers, units[0], examples(texts, numeral), choices)):
        return typed
    if name not in choices.numeric and _are_groups(texts, numeral):
        return None
    _refuse_strays(name, texts, dated, "dates", choices)
    _refuse_strays(name, texts, numeral, "numbers", choices)
    figures = measured | matching(texts, _FIGURE)
    if figures.sum() > max(_FEW, len(texts) / 2) and len(units) <= _MOST_UNITS:
        odd = examples(texts, ~figures, 2) + examples(texts, figures)
        raise GlmReportError(
            f"Column {name!r} looks like measurements, with values such as {quoted(odd)}. Write "
            f"them as plain numbers in one unit, or use {choices.call('text', name)} for levels."
        )
    return None


def _are_groups(texts: Texts, numeral: Mask) -> bool:
    """A handful of whole numbers beside bands or labels: 0, 1, 2+, or K, 1, 2, 3."""
    if len(texts) > _MOST_GRADES + _FEW_DOSES or not matching(texts, r"\d{1,4}")[numeral].all():
        return False
    numbers = sorted(map(int, texts.filter(numeral).to_pylist()))
    labels = texts.filter(~numeral & ~matching(texts, _BAND))
    if len(labels) == 0 and len(texts) <= _FEW:
        return True
    if not numbers or len(labels) > _FEW_DOSES or not matching(labels, _GRADE).all():
        return False
    is_run = numbers[-1] - numbers[0] < len(numbers) <= _MOST_GRADES
    # Beside scattered numbers, <2 is a detection limit rather than the lowest group.
    return is_run or (len(numbers) <= _FEW_DOSES and not matching(labels, "[<>≤≥].*").any())


def _mixture_note(name: str, labels: Texts) -> tuple[str, ...]:
    numeral = matching(labels, r"-?\d+[.,]?\d*")
    if not numeral.any() or not (others := ~numeral & ~matching(labels, _BAND)).any():
        return ()
    words = quoted(sorted(set(examples(labels, others, _FEW))), 4)
    return (f"{name} has {words} among its numbers, so it is a factor. If missing, give na=.",)


def _are_codes(name: str, texts: Texts, choices: Choices) -> bool:
    """Digits that would not survive as numbers: very long ones, or a frame's padded ones."""
    if name in choices.numeric or not matching(texts, r"\d+").all():
        return False
    return bool(matching(texts, r"\d{16,}" if choices.untyped else r"\d{16,}|0\d+").any())


def _numbers(name: str, texts: Texts, choices: Choices, *notes: str) -> Typed:
    values, more = parse_numerals(name, texts, choices)
    refuse_merged_codes(name, texts, values, choices)
    if not (choices.untyped or notes or name in choices.numeric):
        more.append(f"{name} is text that was read as numbers; factor({name}) gives levels.")
    return Typed(pa.array(values), (*notes, *more))


def refuse_merged_codes(
    name: str, texts: Texts, values: Floats, choices: Choices, most: int = MOST_CODES
) -> None:
    """As diagnoses, 250.1 and 250.10 differ, and so do 038.9 and 38.9."""
    if name in choices.numeric or len(texts) > most or len(np.unique(values)) == len(values):
        return
    spellings: dict[tuple[float, bool], str] = {}
    for text, value in zip(texts.to_pylist(), values.tolist(), strict=True):
        other = spellings.setdefault((value, "." in text), text)
        if other != text and (PADDED.fullmatch(text) or PADDED.fullmatch(other)):
            raise GlmReportError(
                f"In column {name!r}, {other!r} and {text!r} may be one number or two codes. "
                f"Use {choices.call('numeric', name)} for numbers, or text={name!r} for codes."
            )


def _in_unit(
    name: str, numbers: Texts, suffix: str, bare: list[str], choices: Choices
) -> Typed | None:
    """A bare number may be in another unit, and letters right after digits may be a code's: 12b."""
    unit, is_unit = suffix.strip(), suffix.startswith((" ", "%"))
    if name not in choices.numeric and unit not in CURRENCY:
        if len(numbers) <= _FEW_DOSES or (bare and not is_unit):
            return None
        if bare or not is_unit:
            others = f", but {quoted(bare)} have no unit" if bare else ""
            raise GlmReportError(
                f"Column {name!r} looks like measurements in {unit}{others}. If all are in {unit}, "
                f"use {choices.call('numeric', name)}; for levels, use text={name!r}."
            )
    if suffix in ("$", "£") and not choices.decimal:  # no price is written $1,200 for $1.20
        choices = replace(choices, decimal=".")
    note = f"{name} was read as numbers, in {unit}."
    return replace(_numbers(name, numbers, choices, note), unit=unit)


def _refuse_strays(name: str, texts: Texts, fitting: Mask, kind: str, choices: Choices) -> None:
    fit, strays = int(fitting.sum()), int((~fitting).sum())
    demanded = kind == "numbers" and name in choices.numeric
    fractions = int((fitting & matching(texts, r"[^.,]*[.,]\d+")).sum())
    if not (
        demanded or fit > _FEW or fractions > 1 or (fit > 1 and strays <= max(fit, _FEW_DOSES))
    ):
        return
    shown = sorted(pc.unique(texts.filter(~fitting)).to_pylist())
    advice = f"If they stand for {kind}, replace them."
    # Counting results beyond a detection limit as missing would bias the fit.
    if len(shown) <= _FEW_DOSES and not any(re.match("[<>≤≥]", text) for text in shown):
        advice += f" If they mean missing, use {choices.call('na', {name: shown})}."
    term = name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"
    raise StrayLabels(
        f"Column {name!r} holds {kind}, but also {quoted(shown, 4)}. {advice} If the values are "
        f"labels, use {choices.call('text', name)}, or leave the column out, as in y ~ . - {term}."
    )


def _missing_labels(
    name: str, texts: Texts, doubtful: Mask, sure: Mask, choices: Choices
) -> tuple[Mask, tuple[str, ...]]:
    """Which of the labels such as NA and None are missing, and notes on those that are not."""
    absent: set[str] = set()
    notes = []
    labels = texts.filter(sure)
    for word in sorted(set(texts.filter(doubtful).to_pylist())):
        if word in ("-", "--") and matching(labels, r"\++").any():
            continue
        if _stands_for_missing(word, labels):
            absent.add(word)
        elif choices.untyped:
            raise GlmReportError(
                f"In column {name!r}, {word!r} may be a level or mean missing. "
                f"Use {choices.call('keep', {name: word})} for a level, "
                f"or na={ {name: word} } for missing."
            )
        else:
            notes.append(f"In {name}, {word!r} is a level, not a missing value.")
    return among(texts, absent), tuple(notes)


def _stands_for_missing(word: str, labels: Texts) -> bool:
    if word not in MISSING_OR_LABEL:
        return False
    if among(pc.utf8_lower(labels), ANSWERS).all():
        return True
    if word != "NA":
        return word in ("N.A.", "n.a.")
    # North America, Namibia or noradrenaline, where the other labels are of that kind.
    short_codes = "(?-i:[A-Z]{2}|EMEA|APAC|LATAM)|europe|asia|africa|oceania"
    return not (matching(labels, short_codes).any() or matching(labels, "(?-i:[A-Z]{2,4})").all())


def _merges_case(name: str, labels: Texts, choices: Choices) -> bool:
    """Whether spellings that differ only in case are one level; refuses where that is unknown."""
    if name in choices.ignore_case:
        return True
    if name in choices.text:
        return False
    keys = folded(labels)
    if len(pc.unique(keys)) == len(labels):
        return False
    spellings: dict[str, set[str]] = {}
    for key, label in zip(keys.to_pylist(), labels.to_pylist(), strict=True):
        spellings.setdefault(key, set()).add(label)
    if len(spellings) == 1 and re.fullmatch(r"([a-z])\1", min(spellings)):  # genotypes: AA, Aa, aa
        return False
    clashes = sorted(key for key, group in spellings.items() if len(group) > 1)
    unknown = [key for key in clashes if key not in ANSWERS or len(spellings) > _FEW]
    if unknown:
        alike = quoted(sorted(spellings[unknown[0]]))
        raise GlmReportError(
            f"In column {name!r}, {alike} differ only in case or form. "
            f"Use {choices.call('ignore_case', name)} if they are one level, "
            f"or text={name!r} if they are not."
        )
    return bool(clashes)
