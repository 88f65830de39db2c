"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import time, timedelta
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from python_calamine import (
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from glmreport.data.cells.strings import Array, cell_text, narrowed
from glmreport.data.choices import Choices, Parsing
from glmreport.data.files.body import tidy_table
from glmreport.data.files.header import SAMPLE_ROWS, filled, find_header
from glmreport.data.origin import Origin
from glmreport.errors import GlmReportError, quoted


def read_workbook(path: Path, layout: Parsing, choices: Choices) -> tuple[pd.DataFrame, Origin]:
    # From a file object the library goes by content, so a wrong suffix does no harm.
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    notes: list[str] = []
    if layout.sheet is None:
        name, rows, notes = _only_table(book, path.name)
    else:
        name = _named_sheet(book.sheet_names, layout.sheet, path.name)
        rows = _rows(book, name)
    where = f"Sheet {name!r} of {path.name}"
    found = find_header(_as_text(rows[: SAMPLE_ROWS + (layout.header or 0)]), layout.header, where)
    cells = list(zip_longest(*rows[found.body :], fillvalue="")) or [()] * len(found.names)
    found = replace(found, notes=(*notes, *found.notes))
    return tidy_table(found, list(map(_column, cells)), layout, choices, where)


def _rows(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    # With the empty area, row numbers are those that the user sees.
    rows = sheet.to_python(skip_empty_area=False)
    # A cell merged down several rows, such as a site's name, holds for each of them.
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _as_text(rows: list[list[Any]]) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in rows]


def _named_sheet(names: list[str], sheet: str | int, file: str) -> str:
    for name in names:
        if isinstance(sheet, str) and name.strip().casefold() == sheet.strip().casefold():
            return name
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise GlmReportError(
        f"{file} has no sheet {sheet!r}. Use one of {quoted(names, 20)}, or its number from 1."
    )


def _only_table(book: CalamineWorkbook, file: str) -> tuple[str, list[list[Any]], list[str]]:
    """The one visible sheet that holds a table, as opposed to notes or nothing."""
    sheets = {
        sheet.name: _rows(book, sheet.name)
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    }
    used = [name for name, rows in sheets.items() if rows]
    if not used:
        raise GlmReportError(f"{file} is empty. Save or export the data again.")
    tables = [name for name in used if _is_table(sheets[name])] or used
    if len(tables) > 1:
        raise GlmReportError(
            f"{file} has several sheets with data: {quoted(tables)}. "
            f"Name one, as in gr.read(path, sheet={tables[0]!r})."
        )
    notes = [f"The data is sheet {tables[0]!r} of {file}."] if len(used) > 1 else []
    return tables[0], sheets[tables[0]], notes


def _is_table(rows: list[list[Any]]) -> bool:
    return sum(filled(row) > 1 for row in _as_text(rows[:SAMPLE_ROWS])) > 2


def _column(cells: Sequence[Any]) -> Array:
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if timedelta in kinds and kinds <= {timedelta, time}:  # a time is then under 24 hours
        return pa.array(pd.to_timedelta([None if v is None else str(v) for v in values]))
    if kinds <= {float, int}:
        return narrowed(pa.array(values, pa.float64()))  # a workbook has no integers of its own
    return pa.array([cell_text(cell) for cell in cells], pa.large_string())
