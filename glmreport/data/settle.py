"""Give each column of a table its proper type, leaving those in doubt as they were."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glmreport.data.cells.column_types import Typed
from glmreport.data.cells.numerals import as_numbers, loose_numbers
from glmreport.data.cells.strings import Texts, among, is_text, narrowed, replaced, trimmed
from glmreport.data.cells.text import clean_text
from glmreport.data.choices import Choices
from glmreport.data.columns import EXACT_IN_FLOAT, Ints, Mask
from glmreport.data.convert import sorted_categorical, to_arrow, widened
from glmreport.data.event import as_level
from glmreport.data.origin import UNSETTLED, Origin, Unit
from glmreport.errors import GlmReportError, quoted
from glmreport.immutable import snapshot


def settle(data: pd.DataFrame, origin: Origin, choices: Choices) -> pd.DataFrame:
    """A column in doubt is refused only when a model uses it, so here it just stays text."""
    data, names = snapshot(data), tuple(map(str, data.columns))
    notes = {name: list(known) for name, known in origin.column_notes.items()}
    unsettled, units = [], dict(origin.units)
    for place, name in enumerate(names):
        column = data.iloc[:, place]
        own = origin.choices_for(name, column.array).updated(choices)
        try:
            values, more, unit = _settled(name, column, own)
        except GlmReportError:
            unsettled.append(name)
            # These go now, since a merge would lose the option before the doubt is settled.
            if (named := named_cells(column, own.missing_in(name), own.kept_in(name))).any():
                notes.setdefault(name, []).extend(missing_note(name, column[named].unique()))
                data.isetitem(place, (column := column.mask(named)).array)
            if own.untyped:
                data.isetitem(place, column.astype(UNSETTLED).array)
            continue
        if values is not column:
            data.isetitem(place, values)
        if unit:
            units[name] = Unit.of(unit, np.asarray(values, dtype=float))
        if more:
            notes.setdefault(name, []).extend(more)
    replace(
        origin,
        names=origin.names or names,
        column_notes=notes,
        units=units,
        given=origin.given.updated(choices),
        unsettled=tuple(unsettled),
        choices=origin.choices.updated(choices),
    ).attach_to(data)
    return data


def numbered(names: list[str]) -> list[str]:
    """With x, x as x_1, x_2."""
    uses, numbers = Counter(names), {name: count(1) for name in names}

    def next_free(name: str) -> str:
        return next(new for number in numbers[name] if (new := f"{name}_{number}") not in uses)

    return [next_free(name) if uses[name] > 1 else name for name in names]


def without_codes(column: "pd.Series[Any]", missing: list[str]) -> "pd.Series[Any]":
    """With the values named in `na=` made missing. No code stands for True or False."""
    if column.dtype.kind == "b":
        return column
    codes: list[Any] = as_numbers(missing)
    if str(column.dtype).lower() in ("float32", "float[pyarrow]"):
        codes = np.array(codes, np.float32).tolist()
    if not pd.api.types.is_numeric_dtype(column):
        codes += missing
    if not codes:
        return column
    found = column.isin(codes)
    if not found.any():
        return column
    if column.dtype.kind in "iu" and column.abs().max() >= EXACT_IN_FLOAT:
        column = column.convert_dtypes()  # with a gap, plain integers would become floats
    return column.mask(found)


def named_cells(column: "pd.Series[Any]", entries: list[str], kept: Collection[str] = ()) -> Mask:
    """Which cells these entries name, as text or as numbers."""
    if not entries:
        return np.zeros(len(column), bool)
    codes, distinct = pd.factorize(column.astype(str).mask(column.isna()))
    texts = trimmed(pa.array(distinct, pa.large_string()))
    # A cell such as 77 = Refused goes by its code and by its label too.
    code, label = replaced(texts, " = .*", ""), replaced(texts, "^.*? = ", "")
    found = among(texts, entries) | among(code, entries) | among(label, entries)
    if numbers := as_numbers(entries):
        found |= np.isin(loose_numbers(code), numbers)
    return np.append(found & ~among(texts, kept), False)[codes]


def missing_note(name: str, codes: Iterable[object]) -> tuple[str, ...]:
    shown = sorted(map(as_level, codes), key=str)
    return (f"In {name}, {quoted(shown)} counted as missing.",) if shown else ()


def _settled(
    name: str, column: "pd.Series[Any]", choices: Choices
) -> tuple[Any, tuple[str, ...], str | None]:
    """The values, the notes on them and their unit."""
    if pd.api.types.is_string_dtype(column.dtype):
        array = to_arrow(name, column.array)
        if is_text(array.type):
            rows, typed = clean_text(name, array, choices)
            return _as_pandas(name, array, rows, typed, choices), typed.notes, typed.unit
    values = without_codes(column, choices.missing_in(name))
    coded = () if values is column else column[values.isna()].dropna().unique()
    notes = missing_note(name, coded)
    if name not in choices.text or column.dtype.kind == "b":
        return values, notes, None
    levels = widened(values.to_numpy()) if values.dtype == np.float32 else values
    return pd.Categorical(levels), notes, None


def _as_pandas(name: str, texts: Texts, codes: Ints, typed: Typed, choices: Choices) -> Any:
    values = narrowed(typed.values)
    if is_text(values.type) and (
        name in choices.text or among(values, choices.kept_in(name)).any()
    ):
        # As a Categorical, what the user has settled is never questioned again.
        return sorted_categorical(codes, values.to_pylist())
    rows = texts if typed.is_as_written else values.take(pa.array(codes, mask=codes < 0))
    if is_text(values.type):
        return rows.cast(values.type).to_pandas().array
    if pa.types.is_boolean(values.type) and rows.null_count:
        return pd.array(rows.to_pylist(), dtype="boolean")
    return rows.to_numpy(zero_copy_only=False, writable=True)
