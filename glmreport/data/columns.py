"""The two kinds of clean column that every later step works on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from glmreport.data.choices import Choices

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]
Level = str | int | float | bool
Selection = Ints | Mask | slice


@dataclass(frozen=True, eq=False)
class Numbers:
    """Numbers, with NaN where missing. The array may be the caller's own: never write to it."""

    values: Floats
    is_date: bool = False  # days since 1970-01-01, as in R
    zone: str | None = None  # of dates that had one; their values are in UTC
    unit: str | None = None  # of numbers that were written with one
    read_with: Choices | None = None  # the options given to `read`, which hold for new data too

    def __len__(self) -> int:
        return len(self.values)

    def missing(self) -> Mask:
        return np.isnan(self.values)

    def take(self, rows: Selection) -> Self:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True, eq=False)
class Factor:
    """Codes into `levels`, with -1 where missing. Some levels may be unused.

    A logical column is the factor whose levels are `(False, True)`.
    """

    codes: Ints
    levels: tuple[Level, ...]
    file_codes: tuple[float, ...] | None = None  # where the levels are a file's value labels
    read_with: Choices | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def missing(self) -> Mask:
        return self.codes < 0

    def take(self, rows: Selection) -> Self:
        return replace(self, codes=self.codes[rows])


Column = Numbers | Factor
Columns = Mapping[str, Column]
