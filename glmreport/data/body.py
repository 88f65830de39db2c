"""The rows below a header, without what people add round their data."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glmreport.data.choices import Choices
from glmreport.data.columns import Floats, Mask
from glmreport.data.header import Header, filled, is_figure, is_word
from glmreport.data.numerals import NUMERAL, parse_numerals, standardised
from glmreport.data.strings import PADDING, Array, as_mask, cell_text, is_text, matching, trimmed
from glmreport.display.numbers import counted
from glmreport.errors import GlmReportError, quoted

_MOST_FOOTER_ROWS = 20
_FEWEST_FOR_BARE_TOTALS = 10
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal)\W*", re.IGNORECASE
)
_AVERAGE = re.compile(r"(?:mean|average|median|sd|std\.? ?dev)\W*", re.IGNORECASE)


def tidy_table(header: Header, columns: list[Array], file: str) -> tuple[pd.DataFrame, list[str]]:
    """The body without empty rows and columns, repeated headers, totals or footnotes."""
    notes = list(header.notes)
    names = header.names + [""] * (len(columns) - len(header.names))
    named = [
        (name or f"V{place}", column)
        for place, (name, column) in enumerate(zip(names, columns, strict=False), start=1)
        if name or not blank(column).all()
    ]
    table = pa.table([column for _, column in named], names=[name for name, _ in named])
    empty, repeated = blank_rows(table.columns), _repeats_of_header(table)
    if repeated.any():
        notes.append(f"{counted(repeated.sum(), 'repeat')} of the header row left out.")
    if empty.any() or repeated.any():
        table = table.filter(~empty & ~repeated)
    footer: list[str] = []
    while len(table) > 1 and len(footer) < _MOST_FOOTER_ROWS and (label := _footer_label(table)):
        footer.append(label)
        table = table.slice(0, len(table) - 1)
    if footer:
        rows = counted(len(footer), "row")
        notes.append(f"Left out {rows} below the data: {quoted(footer[::-1], 3)}.")
    if len(table) == 0:
        raise GlmReportError(f"{file} has column names but no rows. Export the data again.")
    data = table.rename_columns(list(map(str, range(table.num_columns)))).to_pandas()
    return data.set_axis(table.column_names, axis=1), notes


def blank(column: Array) -> Mask:
    if is_text(column.type):
        return ~as_mask(pc.not_equal(pc.utf8_trim(column, PADDING), ""))
    return as_mask(column.is_null())


def blank_rows(columns: list[Array]) -> Mask:
    rows = np.ones(len(columns[0]), dtype=bool)
    for column in columns:
        if rows.any():
            rows &= blank(column)
    return rows


def _repeats_of_header(table: pa.Table) -> Mask:
    """As where files were joined end to end."""
    rows = np.full(len(table), table.num_columns > 1)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if rows.any():
            rows &= is_text(column.type) and as_mask(pc.equal(column, name))
    return rows


def _footer_label(table: pa.Table) -> str | None:
    """What the last row is called, if it is a footnote or a summary and not an observation."""
    last = [column[-1].as_py() for column in table.columns]
    cells = ["" if cell is None else cell_text(cell).strip(PADDING) for cell in last]
    place, label = next((place, cell) for place, cell in enumerate(cells) if cell)
    if not is_word(label):
        only_figures = filled(cells) > 1 and all(map(is_figure, filter(None, cells)))
        # In a few rows of small counts, the last is the sum of the others by chance.
        large = len(table) > _FEWEST_FOR_BARE_TOTALS
        return "totals" if only_figures and large and all(_sums(table, cells)) else None
    above = table.column(place)[:-1]
    if not is_text(above.type) or pc.index(above, last[place]).as_py() >= 0:
        return None
    among_figures = any(is_figure((cell or "").strip()) for cell in above[:20].to_pylist())
    if filled(cells) == 1 and len(cells) > 1:
        return label if place == 0 and (" " in label or among_figures or label == "```") else None
    # Among labels "Total" can be one more, as in total hip replacement, so its sums must hold.
    if _TOTAL.fullmatch(label):
        return label if among_figures or any(_sums(table, cells)) else None
    return label if among_figures and _AVERAGE.fullmatch(label) else None


def _sums(table: pa.Table, cells: list[str]) -> Iterator[bool]:
    """For each figure in the last row, whether it is the sum of several above it."""
    for column, cell in zip(table.columns, cells, strict=True):
        if is_figure(cell):
            values, total = _loosely_numeric(column[:-1]), _loosely_numeric(column[-1:]).sum()
            yield bool(np.count_nonzero(values) > 1 and np.isclose(values.sum(), total, rtol=1e-4))


def _loosely_numeric(column: Array) -> Floats:
    if is_text(column.type):
        texts = standardised(trimmed(column))
        choices = Choices(decimal=".")
        return parse_numerals("", texts.filter(matching(texts, NUMERAL)), choices)[0]
    return (
        np.asarray(column.drop_null(), dtype=float)
        if pa.types.is_primitive(column.type)
        else np.empty(0)
    )
