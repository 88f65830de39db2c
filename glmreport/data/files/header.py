"""Finding the column names in a text file or a sheet, below any title."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa

from glmreport.data.cells.column_types import MISSING, MISSING_OR_LABEL
from glmreport.data.cells.strings import PADDING, trimmed, unquoted
from glmreport.errors import GlmReportError, quoted

Row = Sequence[str]

SAMPLE_ROWS = 200
_FIGURE = re.compile(r"[-+−(<>≤≥$€£]? ?[.,]?\d[\d.,:/'\s-]*(?:(?:[eET]|days?, )[-+\d:.Z]+)?[)%]?")
_YEAR = re.compile(r"(?:1[89]|20)\d\d")
_UNIT = re.compile(
    r"[(\[{].*|[-=]+|%|°?[CF]|[µμumcdk]?(?:g|l|m|s|mol|i?u)(?:/.+|[23²³])?|mm ?hg|bpm|yes/no|"
    r"(?:year|yr|month|week|day|hour|minute|min|count|point|unit)s?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    names: list[str]  # empty where a column has none
    body: int  # the position of the first row of data
    notes: tuple[str, ...] = ()
    rows_left_out: int = 0  # between the names and the data

    @property
    def width(self) -> int:
        """The number of columns up to the last that has a name."""
        return max((place for place, name in enumerate(self.names, start=1) if name), default=1)


def find_header(sample: Sequence[Row], header: int | None, file: str) -> Header:
    """The header among a file's first rows. `header` is its row number, or 0 for none."""
    width = max(map(len, sample), default=0)
    rows = [[cell.strip(PADDING) for cell in row] + [""] * (width - len(row)) for row in sample]
    if not any(map(any, rows)):
        raise GlmReportError(f"{file} is empty. Save or export the data again.")
    if header == 0:
        return Header([""] * width, 0)
    if header is not None and (header > len(rows) or not any(rows[header - 1])):
        raise GlmReportError(f"header={header} is an empty row of {file}. Count rows from 1.")
    figures = _figure_columns(rows)
    place = _header_position(rows, figures, file) if header is None else header - 1
    notes = []
    if header is None and any(map(any, rows[:place])):
        notes.append(f"The column names were taken from row {place + 1}, below a title.")
    body, subheaders = place + 1, 0
    for at in [at for at in range(body, len(rows)) if any(rows[at])][:2]:
        if not _is_subheader(rows[at], rows[at + 1 :], figures):
            break
        shown = quoted(filter(None, rows[at]), 3)
        notes.append(f"Row {at + 1} ({shown}) describes the columns and was left out.")
        body, subheaders = at + 1, subheaders + 1
    names = rows[place]
    if place and filled(rows[place - 1]) > 1:  # a name merged over two header rows
        names = [name or above for name, above in zip(names, rows[place - 1], strict=True)]
    return Header(
        [" ".join(name.split()) for name in unquoted(trimmed(pa.array(names)), [""]).to_pylist()],
        body,
        tuple(notes),
        subheaders,
    )


def is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell not in MISSING and cell not in MISSING_OR_LABEL and not is_figure(cell)


def filled(row: Row) -> int:
    return sum(map(bool, row))


def _figure_columns(rows: list[list[str]]) -> list[int]:
    """The columns of numbers and dates, judged on rows that cannot be title or header."""
    wide = [row for row in rows if filled(row) > 1] or [row for row in rows if any(row)]
    lower = wide[len(wide) // 2 :][-20:] if len(wide) > 1 else []
    return [
        place
        for place, cells in enumerate(zip(*lower, strict=True))
        if sum(map(is_figure, cells)) > sum(map(is_word, cells))
    ]


def _recurring(row: Row, others: Sequence[Row]) -> int:
    """How many of the cells come again in their column, as a value does and a name does not."""
    columns = zip(*(other for other in others if other != row), strict=True)
    return sum(bool(cell) and cell in column for cell, column in zip(row, columns, strict=False))


def _header_position(rows: list[list[str]], figures: list[int], file: str) -> int:
    """The fullest row of names above the first row of data; of equals, the first."""
    widths = sorted(filter(None, map(filled, rows)))
    width = widths[len(widths) // 2]
    # The first column, of row labels, often has no name.
    first = min(next(at for at, cell in enumerate(row) if cell) for row in rows if any(row))
    named: dict[int, int] = {}
    for place, row in enumerate(rows):
        if not any(row) or (filled(row) == 2 and row[first].endswith(":")):  # Exported by:, Lab 2
            continue
        is_first = not any(named.values())
        if _holds_names(row, rows[place + 1 :], figures, is_first=is_first):
            named[place] = len(set(row[first + 1 :]) - {""})
            is_apart = place > 0 and not any(rows[place - 1]) and width == filled(row) == 2
            if figures and is_apart and not _is_subheader(row, rows[place + 1 :], figures):
                return place  # the rows above, though as wide, are export details
        elif filled(row) >= min(width, 3) or (filled(row) > 1 and is_figure(row[first])):
            break
    if not named or (width > 1 and not any(named.values())):
        raise GlmReportError(
            f"{file} seems to have no column names above its data. Use gr.read(path, header=0) to "
            "name the columns V1, V2..., or give header= the number of their row, from 1."
        )
    if not figures:  # in a table of words, only a far narrower row is surely not the header
        return next(place for place in named if 2 * named[place] >= max(named.values()))
    return max(named, key=named.__getitem__)


def _holds_names(row: Row, below: Sequence[Row], figures: list[int], *, is_first: bool) -> bool:
    """In the first wide row, names may also be doses or years, and a few may recur."""
    cells, recurring = [row[column] for column in figures], _recurring(row, below)
    if recurring > (filled(row) / 2 if is_first else 0):
        return False
    words = sum(map(is_word, cells))
    if not any(cells) or words > sum(map(is_figure, cells)):
        return True
    if _are_years(cells):
        return is_first and not any(_are_years([o[c] for c in figures]) for o in below if o != row)
    return is_first and words > 0 and not recurring


def _are_years(cells: Row) -> bool:
    if len(cells) < 2 or not all(map(_YEAR.fullmatch, cells)):
        return False
    return all(0 < int(later) - int(year) <= 20 for year, later in pairwise(cells))


def _is_subheader(row: Row, below: Sequence[Row], figures: list[int]) -> bool:
    """Whether a row of words is surely units or a second header, and no case with results of ND."""
    words = [row[column] for column in figures if row[column]]
    if not all(map(is_word, words)) or _recurring(row, below):
        return False
    if words and 2 * sum(_UNIT.fullmatch(word) is not None for word in words) >= len(words):
        return True
    identifiers = [other[0] for other in below if any(other)]
    if not row[0] and all(identifiers) and len(set(identifiers)) == len(identifiers):
        cells = list(filter(None, row))  # as survey tools write: Response, Response
        return len(cells) > 1 and (bool(words) or len(set(cells)) < len(cells))
    return 0 in figures and len(set(words)) == len(figures) > 2
