"""The caller's table, giving clean columns on demand."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glmreport.data.cells.column_types import StrayLabels
from glmreport.data.cells.numerals import as_numbers
from glmreport.data.cells.strings import is_text
from glmreport.data.choices import EITHER_MARK, Choices
from glmreport.data.codes import check_codes, check_new_codes, without_labels
from glmreport.data.columns import Column, Factor, Floats, Level, Numbers, SharedNumbers
from glmreport.data.convert import (
    Converted,
    as_array,
    as_series,
    codes_of_labels,
    convert,
    is_inexact,
    respelled,
    to_arrow,
)
from glmreport.data.history import DECLARED, check_labels, check_spellings, declared_codes
from glmreport.data.origin import IN_MEMORY, Origin, origin_of
from glmreport.data.partitions import is_partitioned
from glmreport.data.reading import read, read_again
from glmreport.data.settle import without_codes
from glmreport.data.sources import Source, source_of
from glmreport.errors import GlmReportError, NotOnPartitions, close_names, quoted

OFFSET_ARRAY = "(offset)"  # the column that an array in offset= becomes
# Options whose values only tell rows apart.
_IDENTIFIERS = {"cluster", "survey_strata", "groups", "folds", "leave_out"}
# Options that belong to a later result, and not to the fit whose frame this is.
_NOT_OF_THE_FIT = {"groups", "folds", "leave_out", "by"}
_COPIED_ROWS = 10_000  # longer columns are shared with the caller


class Frame:
    """A snapshot of a table. A column is converted, or refused, only when it is asked for."""

    def __init__(self, source: Source, origin: Origin, *, is_file: bool = False) -> None:
        self._is_file = is_file  # given as a path, and so read without options
        self._is_pickled = False
        self._source = source
        self._origin = origin
        self._read_again: dict[Choices, Frame] = {}
        self._converted: dict[str, Converted] = {}
        self._used: set[str] = set()
        self.names: tuple[str, ...] = source.names
        self.index: pd.Index[Any] = source.index
        self.nrows: int = len(source.index)
        self.notes: tuple[str, ...] = origin.notes
        self.tidying = origin.tidying
        self.labels: Mapping[str, str] = origin.labels
        self.path: Path | None = origin.path

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle may be passed on, so it holds only the columns that were used."""
        used = self._used
        converted = {name: each for name, each in self._converted.items() if name in used}
        state = {"_converted": converted, "_used": used, "_is_pickled": True, "path": self.path}
        return Frame, (self._source.only(used), self._origin.only(used)), state

    def __copy__(self) -> "Frame":
        """The same snapshot, for a model that has used none of it yet."""
        frame = object.__new__(type(self))
        vars(frame).update(vars(self), _used=set())
        return frame

    def __repr__(self) -> str:
        return f"<Frame of {self.nrows:,} rows: {quoted(self.names)}>"

    def column(self, name: str, expected: Collection[float] = ()) -> Column:
        """`expected` are codes such as 999 that the caller deals with itself."""
        self._used.add(name)
        column = self._convert(name).column
        if isinstance(column, Numbers) and not column.is_date:
            check_codes(name, column, expected)
        return column

    def column_for_factor(self, name: str) -> Column:
        """A column that is wanted as levels, so that 1, 2, 3a and 3b leave no doubt."""
        column = self.column_to_compare(name)
        self._check_labels(name, column)
        return column

    def column_to_compare(self, name: str) -> Column:
        """The same, without reading a file again to see how it spelt its numbers."""
        self._used.add(name)
        column = self._convert_for_factor(name).column
        return self._as_written(name).column if is_inexact(column) else column

    def column_like(self, name: str, fitted: Column) -> Column:
        """A column of new data, read as the model's own was, which a few rows cannot show."""
        self._used.add(name)
        given = fitted.read_with or IN_MEMORY.given
        if self._is_file and self.path and (given.decimal or given.text):
            # These options act while a file is parsed. An entry of na= may match nothing here.
            parsing = replace(given, na=(), unsure=())
            if parsing not in self._read_again:
                self._read_again[parsing] = as_frame(read_again(self.path, parsing))
            return self._read_again[parsing].column_like(name, fitted)
        array = self._array(name)
        own = self._origin.choices_for(name, array)
        choices = given
        if self._origin is not IN_MEMORY or own.untyped:
            choices = replace(given.updated(self._origin.given).updated(own), untyped=own.untyped)
        if given.na:
            array = without_codes(as_series(array), given.missing_in(name)).array
        levels = () if isinstance(fitted, Numbers) else fitted.levels
        texts = tuple(level for level in levels if isinstance(level, str))
        if isinstance(fitted, Factor) and len(texts) == len(levels):
            as_written = replace(choices, text=(name,), keep=texts, untyped=False)
            column = convert(name, array, as_written).column
            self._check_labels(name, column)
            return respelled(name, column, texts, name in choices.ignore_case)
        if isinstance(fitted, Numbers) and not fitted.is_date:
            if not _is_numeric(array) and is_text((cells := to_arrow(name, array)).type):
                array = without_labels(name, cells.cast(pa.large_string()), choices, as_number=True)
            choices = replace(choices, numeric=(name,), text=())
        column = convert(name, array, choices).column
        if self._origin is not IN_MEMORY:
            column = self._described(name, column)
        return _like_numbers(name, column, fitted, choices)

    def column_notes(self, names: Iterable[str]) -> tuple[str, ...]:
        """What a reader must know about how these columns were read."""
        notes: list[str] = []
        for name in dict.fromkeys(names):
            column, own = self._convert_for_factor(name)
            is_converted = name in self._origin.units and not getattr(column, "unit", None)
            notes += () if is_converted else self._origin.column_notes.get(name, ())
            notes += own
        return tuple(dict.fromkeys(notes))

    def per_row(self, option: str, value: Any) -> Column:
        """The value of an option such as `weights=`: a column's name, or one value per row."""
        if isinstance(value, str):
            if option not in _NOT_OF_THE_FIT:
                self._used.add(value)
            if option in _IDENTIFIERS:
                column = self._as_written(value, untyped=False).column
            else:
                column = self.owned(self._convert(value).column)
            if option in _IDENTIFIERS or option == "by":
                self._check_labels(value, column)
            return column
        array = as_array(f"{option}=", value)
        if len(array) != self.nrows:
            raise GlmReportError(
                f"{option}= has {len(array):,} values but the data has {self.nrows:,} rows. "
                "Give one value per row, or the name of a column."
            )
        if isinstance(value, pd.Series) and not value.index.equals(self.index):
            raise GlmReportError(
                f"{option}= is a Series whose index differs from the data's. Use "
                ".reindex(data.index) to match rows by label, or .to_numpy() to match by position."
            )
        choices = Choices(text=(option,) if option in _IDENTIFIERS else ())
        column = convert(option, array, choices).column
        if choices.text and isinstance(value, pd.Series) and isinstance(column, Numbers):
            check_labels(str(value.name), column.values, origin_of(value), self.names)
        return _copied(column)

    def with_offset(self, values: object) -> "Frame":
        """With an array from offset= as one more column."""
        column = values if isinstance(values, Numbers) else self.per_row("offset", values)
        frame = copy(self)
        frame.names = tuple(dict.fromkeys((*self.names, OFFSET_ARRAY)))
        frame._converted = self._converted | {OFFSET_ARRAY: Converted(column, ())}
        return frame

    def owned(self, column: Column) -> Column:
        """For the outcome and weights, whose very arrays a fit keeps and uses unchecked."""
        return _copied(column) if isinstance(column, SharedNumbers) else column

    def _convert(self, name: str) -> Converted:
        if name not in self._converted:
            array = self._array(name)
            column, notes = convert(name, array, self._origin.choices_for(name, array))
            if self._origin is not IN_MEMORY:
                column = self._described(name, column)
            if isinstance(column, Numbers):
                is_shared = column.values is array or not column.values.flags.owndata
                is_long = self.nrows > _COPIED_ROWS
                column.finish(copy=is_shared and not is_long)
                if DECLARED:
                    column = _with_declared_codes(name, column)
                if is_shared and is_long:
                    column = SharedNumbers.of(column)
            self._converted[name] = Converted(column, notes)
        return self._converted[name]

    def _check_labels(self, name: str, column: Column) -> None:
        """As measurements, 250.1 and 250.10 are one number; as labels they may be two."""
        if isinstance(column, Factor) or column.is_date or name not in self._source.names:
            return
        array = self._array(name)
        if not _is_numeric(array) and is_text((cells := to_arrow(name, array)).type):
            distinct = cells.cast(pa.large_string()).drop_null().unique()
            check_spellings(name, column.values, distinct, self._origin.choices_for(name, array))
        else:
            check_labels(name, column.values, self._origin, self.names)

    def _convert_for_factor(self, name: str) -> Converted:
        try:
            return self._convert(name)
        except StrayLabels:
            return self._as_written(name)

    def _as_written(self, name: str, **changes: Any) -> Converted:
        array = self._array(name)
        choices = replace(self._origin.choices_for(name, array), text=(name,), **changes)
        column, notes = convert(name, array, choices)
        return Converted(_copied(column), notes)

    def _described(self, name: str, column: Column) -> Column:
        """With what `read` learnt about it."""
        origin, given = self._origin, self._origin.given
        if not given.decimal and origin.choices.decimal in (",", EITHER_MARK):
            given = replace(given, decimal=EITHER_MARK)  # new data must show their own mark
        if isinstance(column, Numbers):
            former = {name}
            if name not in origin.names:  # it may be any column that has gone, renamed
                former = origin.units.keys() - self.names
                given = replace(given, unsure=_absent_codes(given, column.values))
            for old, unit in origin.units.items():
                if old in former and not column.unit and unit.fits(column.values):
                    column = replace(column, unit=unit.name)
        elif not column.file_codes:
            codes = codes_of_labels(column.levels, origin.file_codes.get(name, {}))
            others: list[tuple[Level, ...]] = [tuple(each) for each in origin.file_codes.values()]
            column = replace(
                column, file_codes=codes, codes_are_lost=not codes and column.levels in others
            )
        return replace(column, read_with=given)

    def _array(self, name: str) -> Any:
        count = self._source.names.count(name)
        if count == 1:
            return self._source.array(self.names.index(name))
        if count:
            raise GlmReportError(
                f"{count} columns are named {name!r}. Rename them, or use "
                f"{self._origin.choices.call('duplicates', 'number')} to get {name}_1, {name}_2."
            )
        if name == OFFSET_ARRAY:
            remedy = "offset= was an array, so add these rows' own offsets under that name."
        elif self._is_pickled:
            remedy = (
                "A pickle keeps only the columns that were used. Give data= again, or an array."
            )
        elif name in self.index.names:
            remedy = "It is the index: use data.reset_index()."
        elif close := close_names(name, self.names):
            remedy = f"Did you mean {' or '.join(map(repr, close))}?"
        else:
            remedy = f"The columns are {quoted(self.names, 12)}." if self.names else "It has none."
        raise GlmReportError(f"The data has no column {name!r}. {remedy}")


def as_frame(data: Any) -> Frame:
    """A pandas, polars or pyarrow table, a dict of columns or a file's path, as a Frame."""
    if isinstance(data, Frame):
        return copy(data)
    if is_partitioned(data):
        raise NotOnPartitions("This call", "Give it a sample of the rows, in memory.")
    if isinstance(data, str | PathLike):
        table = read(data)
        return Frame(source_of(table), origin_of(table), is_file=True)
    return Frame(source_of(data), origin_of(data))


def to_column(values: Any, name: str) -> Column:
    """One array, Series or list on its own."""
    return convert(name, as_array(name, values), IN_MEMORY.choices).column


def _copied(column: Column) -> Column:
    if isinstance(column, Numbers):
        column = column.take(slice(None))
        column.finish(copy=True)
    return column


def _is_numeric(array: Any) -> bool:
    return getattr(getattr(array, "dtype", None), "kind", "O") in "fiu"


def _absent_codes(given: Choices, values: Floats) -> tuple[float, ...]:
    """The numbers that na= named for any one column, and that these values lack."""
    codes = as_numbers(entry.rpartition("=")[2].strip() for entry in given.na if "=" in entry)
    return tuple(code for code in codes if code not in values)


def _with_declared_codes(name: str, column: Numbers) -> Numbers:
    """With those that `na=` named for it before a merge, so that new data may not have them."""
    given = column.read_with or IN_MEMORY.given
    known = {*as_numbers(given.missing_in(name)), *given.unsure}
    if column.is_date or not (lost := declared_codes(name, column) - known):
        return column
    return replace(column, read_with=replace(given, unsure=(*given.unsure, *sorted(lost))))


def _like_numbers(name: str, column: Column, fitted: Column, choices: Choices) -> Column:
    if isinstance(column, Factor) and column.file_codes:  # the model has the codes, not the labels
        codes = np.append(column.file_codes, np.nan)
        codes[np.isin(codes, as_numbers(choices.missing_in(name)))] = np.nan
        column = Numbers(codes[column.codes])
    if isinstance(column, Factor) or isinstance(fitted, Factor):
        return column
    if fitted.is_date and not column.is_date and not column.missing().all():
        raise GlmReportError(
            f"In the new data, {name} holds numbers, but the model was fitted on dates. "
            "Give dates, such as '2020-03-01'."
        )
    if column.unit not in (None, fitted.unit):
        was = f"in {fitted.unit}" if fitted.unit else "without a unit"
        raise GlmReportError(
            f"In the new data, {name} is in {column.unit}, but the model was fitted on numbers "
            f"{was}. Give plain numbers on the model's scale."
        )
    check_new_codes(name, column, fitted, choices)
    return column
