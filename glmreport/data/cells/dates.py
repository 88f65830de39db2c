"""Dates as people write them. Day and month are never guessed."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from glmreport.data.cells.strings import Texts, examples, matching, replaced
from glmreport.data.choices import Choices
from glmreport.data.columns import Floats, Mask
from glmreport.errors import GlmReportError

Moments = NDArray[np.datetime64]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    "sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_GAP = "(?:[-/., ] ?|\\., )"
DATE = (
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<first>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?{_GAP}"
    rf"(?P<second>\d\d?|{_MONTH})(?:st|nd|rd|th)?{_GAP}(?P<third>\d{{4}}|\d\d?)"
    r"(?:(?:[t :]|, )(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[+-]\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)


def spaced(texts: Texts) -> Texts:
    """In lower case, with Stata's and SAS's 31jan2024 taken apart."""
    return replaced(pc.utf8_lower(texts), rf"^(\d\d?)({_MONTH})(\d\d)", r"\1 \2 \3")


def look_like_dates(texts: Texts) -> Mask:
    # Without a year of two or four digits, 1.2.3 is a code.
    return matching(spaced(texts), DATE) & ~matching(texts, r"\d\d?\D\d\d?\D\d")


def parse_dates(name: str, texts: Texts, choices: Choices) -> tuple[Moments, list[str]]:
    """The moments (UTC) of texts that all look like dates, and notes on how they were read."""
    try:
        return np.asarray(texts.cast(pa.timestamp("us"))), []
    except pa.ArrowInvalid:
        pass  # not plain ISO 8601
    found = pc.extract_regex(spaced(texts), f"^{DATE}$")
    parts = {field.name: part for field, part in zip(found.type, found.flatten(), strict=True)}
    orders = [choices.dates] if choices.dates else ["dmy", "mdy"]
    readings = {order: _days(parts, order) for order in orders}
    order = min(readings, key=lambda order: np.isnat(readings[order]).sum())
    days = readings[order]
    if np.isnat(days).any():
        raise GlmReportError(
            f"Column {name!r} holds dates, but {examples(texts, np.isnat(days))[0]!r} is not one "
            f"when the rest are. Correct it. If the order is the cause, use "
            f"{choices.call('dates', 'dmy')}, 'mdy' or 'ymd'; for labels, use text={name!r}."
        )
    for other in readings.values():
        if not np.isnat(other).any() and (other != days).any():
            raise GlmReportError(
                f"In column {name!r}, day and month could be swapped, as in "
                f"{examples(texts, other != days)[0]!r}. Use {choices.call('dates', 'dmy')} "
                "for the day first, or dates='mdy'."
            )
    if not choices.dates and _may_start_with_year(texts, days, parts):
        raise GlmReportError(
            f"In column {name!r}, the year could come first or last, as in {texts[0].as_py()!r}. "
            f"Use {choices.call('dates', 'ymd')} for the year first, or dates={order!r}."
        )
    notes = []
    if _figures(parts["zone"]).any():
        notes.append(f"In {name}, times were converted to UTC.")
    short_year = ~matching(parts["first"], r"\d{4}") & ~matching(parts["third"], r"\d{4}")
    if short_year.any():
        notes.append(
            f"In {name}, two-digit years were read as the century up to {_latest_year()}: "
            f"{examples(texts, short_year)[0]!r} is {days[short_year][0].astype('M8[D]')}."
        )
    return days + np.round(_seconds(parts) * 1e6).astype("m8[us]"), notes


def _may_start_with_year(texts: Texts, days: Moments, parts: dict[str, Texts]) -> bool:
    """Days of the month taken for years scatter over decades, so the true reading is the closer."""
    if not matching(texts, r"\d\d\D\d\d\D\d\d(?:\D.*)?").all():
        return False
    other = _days(parts, "ymd")
    if np.isnat(other).any() or (other == days).all():
        return False
    spans = [dates.max() - dates.min() for dates in (other, days)]
    return bool(spans[0] < spans[1] or (spans[0] == spans[1] and "-" in texts[0].as_py()))


def _latest_year() -> int:
    # Study data lie in the past: the usual pivot would put a birth in '65 a century late.
    return datetime.date.today().year + 1


def _figures(part: Texts) -> Floats:
    """A part of a date as a number: 0 where absent, and a month's name as 1 to 12."""
    encoded = part.dictionary_encode()
    values = [
        _MONTHS.index(text[:3]) + 1 if text[:3] in _MONTHS else float(text or 0)
        for text in encoded.dictionary.to_pylist()
    ]
    return np.take(np.array(values, dtype=float), np.asarray(encoded.indices, dtype=np.intp))


def _days(parts: dict[str, Texts], order: str) -> Moments:
    """Each date in `order`, unless its own form settles the order. NaT where it cannot be."""
    first, second, third = (_figures(parts[part]) for part in ("first", "second", "third"))
    named_first, named_second = (matching(parts[part], "[a-z]+") for part in ("first", "second"))
    year_first = (first > 999) | ((order == "ymd") & (third < 100) & ~named_first)
    month_first = ~year_first & (named_first | ((order == "mdy") & ~named_second))
    year = np.where(year_first, first, third)
    year = np.where(year < 100, _latest_year() - (_latest_year() - year) % 100, year)
    month = np.where(month_first, first, second)
    day = np.where(year_first, third, np.where(month_first, second, first))
    fields = pd.DataFrame({"year": year, "month": month, "day": day})
    days = pd.to_datetime(fields, errors="coerce").to_numpy("M8[us]", copy=True)
    if order == "ymd":  # which says nothing about 01/02/2024
        days[~year_first & ~named_first & ~named_second] = np.datetime64("NaT", "us")
    return days


def _seconds(parts: dict[str, Texts]) -> Floats:
    hour = _figures(parts["hour"])
    twelve_hour = hour % 12 + 12 * matching(parts["half"], "pm")
    hour = np.where(matching(parts["half"], "[ap]m"), twelve_hour, hour)
    zone = _figures(parts["zone"])
    ahead = 60 * zone + np.copysign(_figures(parts["zone_minutes"]), zone)
    return 60 * (60 * hour + _figures(parts["minute"]) - ahead) + _figures(parts["seconds"])
