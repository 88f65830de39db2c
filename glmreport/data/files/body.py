"""The rows below a header, without what people add round their data."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glmreport.data.cells.numerals import NUMERAL, decimal_marks, may_be_lists
from glmreport.data.cells.strings import (
    PADDING,
    Array,
    as_mask,
    cell_text,
    is_text,
    matching,
    trimmed,
)
from glmreport.data.choices import EITHER_MARK, Choices, Parsing
from glmreport.data.columns import Mask
from glmreport.data.files.header import Header, filled, is_figure, is_word
from glmreport.data.files.totals import without_summaries
from glmreport.data.origin import Origin, Tidying
from glmreport.display.numbers import counted
from glmreport.errors import GlmReportError, quoted

_MOST_FOOTER_ROWS = 20
_DECIMAL_ROWS = 1000


def tidy_table(
    header: Header, columns: list[Array], layout: Parsing, choices: Choices, file: str
) -> tuple[pd.DataFrame, Origin]:
    """The body without empty rows and columns, repeated headers, totals or footnotes."""
    notes = list(header.notes)
    names = header.names + [""] * (len(columns) - len(header.names))
    named = [
        (name or (f"V{place}_" if f"V{place}" in names else f"V{place}"), column)
        for place, (name, column) in enumerate(zip(names, columns, strict=False), start=1)
        if name or not blank(column).all()
    ]
    table = pa.table([column for _, column in named], names=[name for name, _ in named])
    empty, repeated = blank_rows(table.columns), _repeats_of_header(table)
    if table.num_columns == 1:  # an empty cell above the last value is a missing one
        empty = np.logical_and.accumulate(empty[::-1])[::-1]
    filled_rows = header.rows_left_out + int((~empty).sum())
    if repeated.any():
        notes.append(f"{counted(repeated.sum(), 'repeat')} of the header row left out.")
    if empty.any() or repeated.any():
        table = table.filter(~empty & ~repeated)
    footer: list[str] = []
    while len(table) > 1 and len(footer) < _MOST_FOOTER_ROWS and (label := _footnote(table)):
        footer.append(label)
        table = table.slice(0, len(table) - 1)
    if footer:
        rows = counted(len(footer), "row")
        notes.append(f"Left out {rows} below the data: {quoted(footer[::-1], 3)}.")
    if len(table) == 0:
        raise GlmReportError(f"{file} has column names but no rows. Export the data again.")
    table, more = without_summaries(table, layout.summary_rows, file)
    data = table.rename_columns(list(map(str, range(table.num_columns)))).to_pandas()
    return data.set_axis(table.column_names, axis=1), Origin(
        notes=(*notes, *more),
        tidying=Tidying(filled_rows - len(table)),
        unsettled=tuple(table.column_names),
        choices=Choices(decimal=_decimal_mark(table, layout.separator, choices), untyped=True),
    )


def _decimal_mark(table: pa.Table, separator: str | None, given: Choices) -> str | None:
    """The decimal mark that a file's columns agree on; None where a point is merely usual."""
    if given.decimal in (".", ","):
        return given.decimal
    marks = set()
    has_lists = has_fractions = False
    for column in table[:_DECIMAL_ROWS].combine_chunks().columns:
        if pa.types.is_floating(column.type):
            has_fractions |= bool(as_mask(pc.not_equal(column, pc.round(column))).any())
        elif is_text(column.type):
            numerals = matching(texts := trimmed(column), NUMERAL)
            if 2 * numerals.sum() >= matching(texts, ".{3,}").sum() and numerals.any():
                if may_be_lists(texts, commas_are_usual=separator == ";"):
                    has_lists = True
                else:
                    marks |= decimal_marks(texts)
    if has_fractions and (separator or has_lists):  # a workbook's own numbers show no mark
        marks.add(".")
    if len(marks) == 1:
        return marks.pop()
    return EITHER_MARK if marks or separator == ";" else given.decimal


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


def _footnote(table: pa.Table) -> str | None:
    """The last row's text, if that stands alone and is unlike the cells above it."""
    last = [column[-1].as_py() for column in table.columns]
    cells = ["" if cell is None else cell_text(cell).strip(PADDING) for cell in last]
    text = cells[0]
    if len(cells) == 1 or filled(cells) > 1 or not is_word(text):
        return None
    above = [cell_text(cell or "").strip() for cell in table.column(0)[:-1][-200:].to_pylist()]
    is_sentence = " " in text and (":" in text or len(text) > 1.5 * max(map(len, above)))
    is_unlike = is_sentence or text == "```" or 2 * sum(map(is_figure, above)) > filled(above)
    return text if is_unlike and text not in above else None
