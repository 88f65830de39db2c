"""What the tables of one variable's effects share."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np
import pandas as pd

from glmreport.display.result import Result
from glmreport.display.table import Row

MOST_PRINTED = 11  # points of a curve


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Result):
    """A variable's estimated effects, with their intervals."""

    variable: str
    level: float
    _table: pd.DataFrame
    _footnote: str
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """`estimate se lower upper` and more: the class's own help gives the rows and columns."""
        return self._table.copy()


def grouped(lines: Iterable[tuple[str, list[str]]]) -> list[Row]:
    """Rows from each line's group and cells. A group that has a name heads its lines."""
    rows = []
    for group, members in groupby(lines, itemgetter(0)):
        rows += [Row([group], "group")] if group else []
        rows += [Row(cells, "nested" if group else "plain") for _, cells in members]
    return rows


def spaced(points: int) -> list[int]:
    """The places along a curve that are printed."""
    return [round(at) for at in np.linspace(0, points - 1, MOST_PRINTED)]
