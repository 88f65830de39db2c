"""How each column is read, settled once for all partitions from the labels that they hold."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glmreport.data.cells.column_types import MISSING
from glmreport.data.cells.strings import among, is_text, trimmed
from glmreport.data.choices import Choices
from glmreport.data.columns import Column, Factor, Ints, Numbers
from glmreport.data.convert import (
    as_series,
    convert,
    from_text,
    is_inexact,
    rounded_identifiers,
    to_arrow,
)
from glmreport.data.levels import sorted_levels
from glmreport.data.settle import missing_note, without_codes
from glmreport.errors import GlmReportError
from glmreport.formula import kind_of

MOST_LABELS = 100_000

Series = Any  # of pandas, with any type of values


@dataclass(frozen=True, eq=False)
class Census:
    """What some partitions hold in a column whose type does not settle its meaning."""

    name: str
    counts: Counter[Any]  # of each text or category
    declared: tuple[Any, ...] | None = None  # the longest list of categories
    converted: Column | None = None  # no rows, of the kind that values other than text have
    coded_missing: frozenset[Any] = frozenset()  # the numbers that na= named

    def __add__(self, other: "Census") -> "Census":
        counts = Counter(self.counts)
        counts.update(other.counts)
        _check_labels(self.name, len(counts))
        lists = [each.declared for each in (self, other) if each.declared is not None]
        converted = other.converted if self.converted is None else self.converted
        coded = self.coded_missing | other.coded_missing
        return Census(self.name, counts, max(lists, key=len, default=None), converted, coded)


def needs_census(name: str, example: Series, choices: Choices) -> bool:
    if example.dtype.kind not in "fiubMm":
        return True
    return name in choices.text or bool(choices.missing_in(name))


def take_census(name: str, values: Series, choices: Choices) -> Census:
    as_levels = name in choices.text and values.dtype.kind in "fiu"
    if as_levels or isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype("category")
        categories = tuple(values.cat.categories)
        _check_labels(name, len(categories))
        return Census(name, Counter(dict.fromkeys(categories, 1)), categories)
    array = to_arrow(name, values.array)
    if is_text(array.type):
        counted = array.drop_null().value_counts()
        _check_labels(name, len(counted))
        texts, counts = (counted.field(field).to_pylist() for field in ("values", "counts"))
        return Census(name, Counter(dict(zip(texts, counts, strict=True))))
    column = convert(name, array, choices).column
    coded = (
        values[without_codes(values, choices.missing_in(name)).isna()].dropna().unique().tolist()
    )
    converted = None if column.missing().all() else column.take(np.empty(0, np.intp))
    return Census(name, Counter(), None, converted, frozenset(coded))


def _check_labels(name: str, count: int) -> None:
    if count > MOST_LABELS:
        raise GlmReportError(
            f"Column {name!r} has more than {MOST_LABELS:,} different texts or categories, the "
            "limit on partitions. Convert numbers with .astype(float) and dates with "
            "to_datetime(), and leave identifiers out of the formula."
        )


@dataclass(frozen=True, eq=False)
class Reading:
    """Row i of `lookup` is the value of label i, and its last row is missing."""

    name: str
    choices: Choices
    lookup: Column
    labels: "pd.Index[Any] | None" = None  # None where values convert as they stand
    notes: tuple[str, ...] = ()
    of_text: bool = False  # whether the labels are texts, rather than declared categories

    def __call__(self, values: Series) -> Column:
        if self.labels is None:
            return self._converted(values)
        if self.of_text and values.dtype == object:
            # The census knew dates and mixtures of types by their text.
            values = as_series(to_arrow(self.name, values.array).cast(pa.large_string()))
        codes, distinct = pd.factorize(values)
        places = self.labels.get_indexer(pd.Index(distinct, dtype=object))
        if (places < 0).any():
            raise changed_data()
        return self.lookup.take(np.append(places, -1)[codes])

    def _converted(self, values: Series) -> Column:
        values = without_codes(values, self.choices.missing_in(self.name))
        array = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
        column = convert(self.name, array, self.choices).column
        if kind_of(column) == kind_of(self.lookup) != "factor":
            return replace(column, read_with=self.choices)
        if column.missing().all():
            return self.lookup.take(np.full(len(values), -1))
        raise _mixed_types(self.name)


def reading_of(name: str, example: Series, census: Census | None, choices: Choices) -> Reading:
    if census is None or not census.counts:
        plain = convert(name, example.array, choices) if example.dtype.kind in "fiubMm" else None
        column: Column = Numbers(np.empty(0)) if plain is None else plain.column
        notes = () if plain is None else plain.notes
        if census is not None:
            column = column if census.converted is None else census.converted
            notes += missing_note(name, census.coded_missing)
        return Reading(name, choices, _with_missing(column, choices), None, notes)
    if census.converted is not None:
        raise _mixed_types(name)
    if census.declared is None:
        labels = sorted(census.counts)
        freq: Ints = np.array([census.counts[label] for label in labels])
        column, notes = from_text(name, pa.array(labels, pa.large_string()), choices, freq)
    else:
        labels = _in_order(census)
        kept = without_codes(pd.Series(labels), choices.missing_in(name)).notna().to_numpy()
        declared = getattr(example.dtype, "categories", None)  # whose name holds any value codes
        levels = pd.Index(labels, name=getattr(declared, "name", None))[kept]
        codes = np.where(kept, kept.cumsum() - 1, -1)
        is_declared = len(census.declared) == len(census.counts)
        is_ordered = is_declared and bool(getattr(example.dtype, "ordered", False))
        column = convert(name, pd.Categorical.from_codes(codes, levels, is_ordered), choices).column
        notes = missing_note(name, pd.Index(labels)[~kept])
    lookup, of_text = _with_missing(column, choices), census.declared is None
    return Reading(name, choices, lookup, pd.Index(labels, dtype=object), notes, of_text)


def _in_order(census: Census) -> list[Any]:
    """A declared order stands. Categories that each partition found for itself are sorted."""
    if census.declared is not None and len(census.declared) == len(census.counts):
        return list(census.declared)
    labels = list(census.counts)
    are_texts = all(isinstance(label, str) for label in labels)
    return list(sorted_levels(labels) if are_texts else pd.Categorical(labels).categories)


def _with_missing(column: Column, choices: Choices) -> Column:
    column = replace(column, read_with=choices)
    if isinstance(column, Factor):
        return replace(column, codes=np.append(column.codes, -1))
    return replace(column, values=np.append(column.values, np.nan))


def identifiers(name: str, values: Series) -> Factor:
    """Codes that mean the same in every partition, with no list of labels: 63-bit hashes."""
    codes, distinct = pd.factorize(values)
    labels = pd.Index(np.asarray(distinct)).infer_objects()
    missing = np.zeros(len(labels), bool)
    if labels.dtype.kind in "iub":
        keys = labels.to_numpy().astype(np.int64)
    elif labels.dtype.kind == "f":
        # Whole numbers are floats in a partition that has missing values, and only there.
        numbers = labels.to_numpy(np.float64)
        if is_inexact(Numbers(numbers)):
            raise rounded_identifiers(name)
        is_whole = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2.0**63)
        keys = np.where(is_whole, numbers.astype(np.int64), numbers.view(np.int64))
    elif labels.dtype.kind == "M":
        keys = labels.to_numpy("datetime64[us]").view(np.int64)
    else:
        texts = trimmed(to_arrow(name, labels.astype(str).array).cast(pa.large_string()))
        keys, missing = texts.to_numpy(zero_copy_only=False), among(texts, {*MISSING, "NA"})
    hashes = (pd.util.hash_array(keys, categorize=False) >> np.uint64(1)).astype(np.intp)
    return Factor(np.append(np.where(missing, -1, hashes), -1)[codes], ())


def changed_data() -> GlmReportError:
    return GlmReportError(
        "The partitions changed between two passes. Fit again, on files that stay as they are."
    )


def _mixed_types(name: str) -> GlmReportError:
    return GlmReportError(
        f"Column {name!r} has different types in different partitions. Give it one with .astype()."
    )
