"""What this process has read, for two checks that a column's own values cannot support.

A merge drops a frame's `attrs`, so they cannot hold this. A column is recognised by its name and
values, which is no proof. So what is found here leads to a refusal, and never changes a number.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from glmreport.data.cells.column_types import refuse_merged_codes
from glmreport.data.cells.numerals import as_numbers, loose_numbers
from glmreport.data.cells.strings import Texts, replaced, trimmed
from glmreport.data.choices import Choices
from glmreport.data.codes import far_codes
from glmreport.data.columns import Floats, Numbers
from glmreport.data.origin import Origin, origin_of
from glmreport.errors import GlmReportError

_MOST_FILES = 4  # that are read again for a column whose own file is unknown


@dataclass(frozen=True)
class _File:
    parse: Callable[[Choices], tuple[pd.DataFrame, Origin]]
    choices: Choices
    floats: frozenset[str]  # the columns that may have lost a trailing zero
    _cells: dict[str, Texts] = field(default_factory=dict, init=False)

    def cells(self, names: Collection[str]) -> list[Texts]:
        """The distinct cells of these columns, or none if the file can no longer be read."""
        if unread := tuple(name for name in names if name not in self._cells):
            with suppress(GlmReportError):
                data, _ = self.parse(replace(self.choices, text=self.choices.text + unread))
                for name, column in data.items():
                    if name in unread:
                        distinct = column.dropna().drop_duplicates().astype(str)
                        self._cells[str(name)] = pa.array(distinct, pa.large_string())
        return [self._cells[name] for name in names if name in self._cells]


_FILES: dict[Path, _File] = {}  # the latest last
DECLARED: dict[tuple[str, float, float], set[float]] = {}  # by a column's name and span


def remember_file(
    data: pd.DataFrame, parse: Callable[[Choices], tuple[pd.DataFrame, Origin]], choices: Choices
) -> None:
    origin = origin_of(data)
    if origin.path and origin.choices.untyped and origin.path.is_file():  # and so no pipe
        floats = {str(name) for name, kind in data.dtypes.items() if kind.kind == "f"}
        _FILES.pop(origin.path, None)
        _FILES[origin.path] = _File(parse, choices, frozenset(floats.difference(choices.numeric)))


def remember_codes(data: pd.DataFrame, choices: Choices) -> None:
    """Those of `na=` that lie among real values. The others are refused in any new data."""
    for place, name in enumerate(map(str, data.columns) if choices.na else ()):
        codes, column = as_numbers(choices.missing_in(name)), data.iloc[:, place]
        if codes and column.dtype.kind in "fiu" and column.notna().any():
            span = float(column.min()), float(column.max())
            if near := {code for code in codes if code not in far_codes([*span, code], ranges=2)}:
                DECLARED.setdefault((name, *span), set()).update(near)


def declared_codes(name: str, column: Numbers) -> set[float]:
    """The codes of any column that this may be: some of its rows, or all under another name."""
    assert column.span is not None
    (low, high), names = column.span, (name, name.removesuffix("_x"), name.removesuffix("_y"))
    found = [
        codes
        for (own, lowest, highest), codes in list(DECLARED.items())
        if (lowest, highest) == (low, high) or (own in names and lowest <= low <= high <= highest)
    ]
    return {code for code in set().union(*found) if code not in column.values}


def check_labels(name: str, values: Floats, origin: Origin, present: Collection[str]) -> None:
    """Refuse numbers that are to serve as labels, if their file spelt one in two ways.

    Measurements are parsed without keeping their spellings, so the file is read again.
    """
    if not _FILES or name in origin.given.numeric or not (np.floor(values) < values).any():
        return
    files = [(file, {name}) for file in list(_FILES.values()) if name in file.floats]
    if origin.path and (own := _FILES.get(origin.path)):
        if name in origin.names:
            files = [(own, {name} & own.floats)]
        else:  # it may be any column that has gone, renamed
            files.append((own, set(own.floats).difference(present)))
    for file, names in files[-_MOST_FILES:]:
        for cells in file.cells(sorted(names)):
            check_spellings(name, values, cells, file.choices)


def check_spellings(name: str, values: Floats, cells: Texts, choices: Choices) -> None:
    """As `check_labels`, from the distinct cells that the values may have been read from."""
    numbers = loose_numbers(cells)
    if np.isin(values[~np.isnan(values)], numbers).all():
        used = np.isin(numbers, values)
        texts = replaced(trimmed(cells.filter(used)), ",", ".")
        refuse_merged_codes(name, texts, numbers[used], choices, most=len(texts))
