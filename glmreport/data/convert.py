"""One array from any library to a clean column."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from glmreport.data.cells.strings import Array, Texts, cell_text, is_text, one_chunk
from glmreport.data.cells.text import clean_text, codes_of
from glmreport.data.choices import Choices
from glmreport.data.columns import EXACT_IN_FLOAT, Column, Factor, Floats, Ints, Level, Numbers
from glmreport.data.event import ANSWERS, as_level
from glmreport.data.levels import level_order
from glmreport.data.partitions import is_dask
from glmreport.errors import GlmReportError, NotOnPartitions, quoted

_SCALARS = (str, Real, Decimal, np.bool_, datetime.date, np.datetime64, datetime.time)
# For each exponent of a float32, the finest power of ten that its precision tells apart.
_DECIMAL_SCALES = 10.0 ** np.clip(np.floor((150 - np.arange(512) % 256) * np.log10(2)), 0, 22)


class Converted(NamedTuple):
    column: Column
    notes: tuple[str, ...] = ()


def convert(name: str, values: Any, choices: Choices) -> Converted:
    """Convert what `as_array` returns. Float64 values are not copied."""
    if isinstance(values, pd.Categorical):
        return Converted(_from_categorical(name, values))
    if isinstance(values, np.ndarray):
        converted = _from_numpy(name, values, choices)
    else:
        converted = _from_arrow(name, to_arrow(name, values), choices)
    if name in choices.text and is_inexact(converted.column):
        array = to_arrow(name, values)
        if pa.types.is_floating(array.type):
            raise rounded_identifiers(name)
        return from_text(name, array.cast(pa.large_string()), choices)
    return converted


def is_inexact(column: Column) -> bool:
    """Whether numbers are so long that, as identifiers, they could run together."""
    if isinstance(column, Factor):
        return False
    return any(EXACT_IN_FLOAT <= abs(end) < 2.0**64 for end in column.extremes())


def rounded_identifiers(name: str) -> GlmReportError:
    return GlmReportError(
        f"Column {name!r} holds identifiers of 16 or more digits as floats, which lose the last "
        "digits. Load it again as text or as integers, as gr.read(path) does."
    )


def as_array(name: str, values: Any) -> Any:
    """A NumPy, pandas or Arrow array that later changes to `values` do not reach."""
    if isinstance(values, pd.Series | pd.Index):
        values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return values.copy()
    if is_polars(values, "Series"):
        return from_polars(values)
    if isinstance(values, Sequence) and not isinstance(values, str | bytes):
        # NumPy would turn a list's NaN into the text "nan".
        objects = pd.Series(values, dtype=object)
        kind = pd.api.types.infer_dtype(objects, skipna=False)
        has_gaps = kind in ("integer-na", "mixed-integer")
        return (objects if has_gaps else objects.infer_objects()).to_numpy()
    if is_dask(values):  # NumPy would compute all of it
        raise NotOnPartitions(f"A Dask array or series for {name}", "Give values in memory.")
    array = np.array(values, subok=np.ma.isMaskedArray(values))
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        shape = f"has the shape {array.shape}" if array.ndim else f"is a {type(values).__name__}"
        raise GlmReportError(f"{name} {shape}. Give a list, array or Series of one value per row.")
    if isinstance(array, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(array), np.array(None), array.data.astype(object))
    return array


def as_series(array: Any) -> "pd.Series[Any]":
    if isinstance(array, pa.Array | pa.ChunkedArray):
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    return pd.Series(array)


def is_polars(value: object, kind: str) -> bool:
    return type(value).__module__.startswith("polars.") and type(value).__name__ == kind


def from_polars(series: Any) -> Any:
    kind = str(series.dtype.base_type())
    if kind == "Object":
        return np.fromiter(series, dtype=object)
    if kind == "Enum":
        return pd.Categorical(series.to_pandas(), categories=series.dtype.categories.to_list())
    return series.cast(int).to_arrow() if kind == "Int128" else series.to_arrow()


def to_arrow(name: str, values: Any) -> Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, pd.arrays.PeriodArray):
        values = values.to_timestamp()
    elif isinstance(values, pd.arrays.IntervalArray):
        return pa.array(pd.Categorical(values).rename_categories(str)).cast(
            pa.dictionary(pa.int32(), pa.large_string(), ordered=True)
        )
    elif isinstance(values, pd.arrays.SparseArray | pd.arrays.NumpyExtensionArray):
        values = np.asarray(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "OUST":
        return _objects_to_arrow(name, values.astype(object, copy=False))
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException:
        raise _unusable(name, values.dtype) from None


def _objects_to_arrow(name: str, values: NDArray[Any]) -> Array:
    kind = pd.api.types.infer_dtype(values, skipna=True)
    # Arrow coerces mixtures without a word (True beside 2.5, a time beside a date).
    if kind in ("string", "floating", "integer", "mixed-integer-float", "boolean", "bytes"):
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            pass
    if kind == "timedelta":
        return pa.array(pd.to_timedelta(values))
    missing = pd.isna(values)
    if kind == "decimal":
        return pa.array(np.where(missing, np.nan, values).astype(float))
    for value in values[~missing]:
        if not isinstance(value, _SCALARS):
            raise _unusable(name, type(value).__name__)
    return pa.array([cell_text(value) for value in values], pa.large_string(), mask=missing)


def widened(values: NDArray[np.float32]) -> Floats:
    """As the decimals that were typed: 5.7, where a plain cast gives 5.6999998."""
    scales = _DECIMAL_SCALES.take(values.view(np.uint32) >> 23)
    decimals = np.rint(values * scales) / scales
    return np.where(decimals.astype(np.float32) == values, decimals, values)


def _from_numpy(name: str, values: NDArray[Any], choices: Choices) -> Converted:
    kind = values.dtype.kind
    if values.dtype == np.float32:
        return Converted(Numbers(widened(values)))
    if kind in "fiu":
        return Converted(Numbers(values.astype(np.float64, copy=False)))
    if kind == "b":
        return Converted(Factor(values.astype(np.intp), (False, True)))
    if kind == "M":
        days = (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
        return Converted(Numbers(days, is_date=True))
    if kind == "m":
        return Converted(Numbers(values / np.timedelta64(1, "D")), (f"{name} is in days.",))
    return _from_arrow(name, to_arrow(name, values), choices)


def _from_arrow(name: str, values: Array, choices: Choices) -> Converted:
    kind, types = values.type, pa.types
    if types.is_binary(kind) or types.is_large_binary(kind):
        try:
            return from_text(name, values.cast(pa.large_string()), choices)
        except pa.ArrowInvalid:
            raise _unusable(name, "bytes") from None
    if is_text(kind):
        return from_text(name, values, choices)
    if types.is_dictionary(kind):
        return Converted(_from_dictionary(values))
    if types.is_boolean(kind):
        codes = pc.fill_null(values.cast(pa.int8()), -1)
        return Converted(Factor(np.asarray(codes).astype(np.intp), (False, True)))
    if types.is_decimal(kind):
        # By way of text, which rounds correctly; the direct cast does not.
        values = values.cast(pa.string()).cast(pa.float64())
    elif types.is_null(kind):
        values = values.cast(pa.float64())
    elif types.is_time(kind) or not (types.is_primitive(kind) or types.is_temporal(kind)):
        raise _unusable(name, kind)
    column, notes = _from_numpy(name, one_chunk(values).to_numpy(zero_copy_only=False), choices)
    if isinstance(column, Numbers) and types.is_timestamp(kind):
        column = replace(column, zone=kind.tz)
    return Converted(column, notes)


def from_text(name: str, texts: Array, choices: Choices, freq: Ints | None = None) -> Converted:
    codes, typed = clean_text(name, texts, choices, freq)
    if is_text(typed.values.type):
        return Converted(text_factor(codes, typed.values), typed.notes)
    values = pa.concat_arrays([typed.values, pa.nulls(1, typed.values.type)])  # for code -1
    column = _from_arrow(name, values, choices).column.take(codes)
    if isinstance(column, Numbers):
        column = replace(column, unit=typed.unit)
    return Converted(column, typed.notes)


def _from_dictionary(values: Array) -> Factor:
    """An unordered dictionary lists its values as the rows met them, which is no order at all."""
    values = one_chunk(values)
    labels = [None if pd.isna(item) else as_level(item) for item in values.dictionary.to_pylist()]
    return factor_of(codes_of(values), labels, is_ordered=values.type.ordered)


def factor_of(codes: Ints, labels: Sequence[Level | None], *, is_ordered: bool = False) -> Factor:
    """The factor whose row i is `labels[codes[i]]`. Unless ordered, its levels are sorted."""
    if not is_ordered and any(isinstance(label, str) for label in labels):
        return text_factor(codes, pa.array(labels, pa.large_string()))
    places, levels = pd.factorize(np.array([*labels, None], dtype=object), sort=not is_ordered)
    return Factor(places[codes], tuple(levels), is_ordered=is_ordered)


def sorted_categorical(codes: Ints, labels: Sequence[Level | None]) -> Any:
    factor = factor_of(codes, labels)
    levels: pd.Index[Any] = pd.Index(factor.levels)
    return pd.Categorical.from_codes(factor.codes, levels)


def text_factor(codes: Ints, labels: Texts) -> Factor:
    """The factor whose row i is `labels[codes[i]]`, with its levels sorted."""
    encoded = labels.dictionary_encode()
    levels = encoded.dictionary
    order = level_order(levels)
    places = np.full(len(order) + 1, -1)
    places[order] = np.arange(len(order))
    lookup = np.append(places[codes_of(encoded)], -1)
    return Factor(lookup[codes], tuple(levels.take(order).to_numpy(zero_copy_only=False)))


def respelled(name: str, column: Column, levels: Sequence[str], any_case: bool) -> Factor:
    """With the number 2 as the level "2", "YES" as the level "yes", and "a" as the level " a"."""
    if isinstance(column, Numbers):
        codes, distinct = pd.factorize(column.values)
        column = Factor(codes, tuple(map(as_level, distinct)))
    spelt = {level.lower(): level for level in levels if any_case or level.lower() in ANSWERS}
    known = set(levels)
    labels = [str(level) for level in column.levels]
    # Text loses the spaces round it as it is read, but the categories of a fit kept theirs.
    if all(label == label.strip() for label in labels):
        labels = _padded(name, labels, levels)
    labels = [label if label in known else spelt.get(label.lower(), label) for label in labels]
    return factor_of(column.codes, labels)


def _padded(name: str, labels: list[str], levels: Sequence[str]) -> list[str]:
    spellings: dict[str, list[str]] = {}
    for level in levels:
        spellings.setdefault(level.strip(), []).append(level)
    found = [spellings.get(label, [label]) for label in labels]
    if alike := next((each for each in found if len(each) > 1), None):
        raise GlmReportError(
            f"The levels {quoted(alike)} of {name!r} differ only in spaces, which text loses. "
            "Merge them and fit again, or give a Categorical with the model's levels."
        )
    return [level for (level,) in found]


def _from_categorical(name: str, values: pd.Categorical) -> Factor:
    categories = values.categories
    if isinstance(categories, pd.DatetimeIndex):
        categories = categories.astype(str)
    elif categories.dtype == np.float32:
        categories = pd.Index(widened(categories.to_numpy()))
    levels = tuple(as_level(category) for category in categories.tolist())
    if categories.dtype == object and len({str(level) for level in levels}) < len(levels):
        raise GlmReportError(
            f"Column {name!r} has categories that print alike, such as 1 and '1'. "
            "Give them one type."
        )
    # `read` names the categories by the file's pairs of label and code, to put them in the dtype.
    known = dict(categories.name) if isinstance(categories.name, frozenset) else {}
    codes, file_codes = values.codes.astype(np.intp), codes_of_labels(levels, known)
    return Factor(codes, levels, file_codes, is_ordered=bool(values.ordered))


def codes_of_labels(
    levels: Sequence[Level], known: Mapping[Any, float]
) -> tuple[float, ...] | None:
    return tuple(known[level] for level in levels) if known.keys() >= set(levels) else None


def _unusable(name: str, kind: object) -> GlmReportError:
    return GlmReportError(
        f"Column {name!r} holds values of type {kind}. "
        "Convert it to numbers, text, dates or booleans."
    )
