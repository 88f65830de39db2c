"""Lines of text to columns: by Arrow where the lines are regular, else by the csv module."""

import csv
import io
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import zip_longest

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from glmreport.data.cells.column_types import MOST_CODES
from glmreport.data.cells.numerals import SURELY_DECIMAL
from glmreport.data.cells.strings import Array, among, is_text, one_chunk
from glmreport.data.codes import CODES
from glmreport.data.files.body import blank_rows
from glmreport.data.files.decoding import contains
from glmreport.display.numbers import counted
from glmreport.errors import GlmReportError

_INTEGER = re.compile(r"-?\d{1,15}")
_DECIMAL = re.compile(r"-?\d*\.?\d+(?:[eE][-+]?\d+)?")
_BLANKS = ["", "NA"]
_MEASURED = re.compile(r"-\d*\.0*[1-9]|.*(?:[eE]|\.\d{4})")  # as no classification is written
_LEADING_ZERO = re.compile(r"0\d")
_SPELLINGS = pa.dictionary(pa.int32(), pa.large_string())
_CELL_LIMIT_LOCK = threading.Lock()


def split_lines(
    lines: Iterable[str], separator: str, *, strict: bool = False
) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line on which each ends. With `strict`, up to the first unsound quote."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    rows, ends = [], []
    with _CELL_LIMIT_LOCK:
        limit = csv.field_size_limit(2**31 - 1)  # which the whole process shares
        try:
            for row in reader:
                rows.append(row)
                ends.append(reader.line_num)
        except csv.Error:
            if not strict:
                raise
        finally:
            csv.field_size_limit(limit)
    return rows, ends


def split_regular(body: memoryview, separator: str, samples: list[list[str]]) -> list[Array] | None:
    """The columns, or None for a file that needs a closer look.

    `samples` are each column's first cells, or none of them for a column that must stay text.
    """
    kinds, has_quotes = list(map(_plain_type, samples)), contains(body, '"')
    parsed = [
        _SPELLINGS if not is_text(kind) and _may_be_codes(cells) else kind
        for kind, cells in zip(kinds, samples, strict=True)
    ]
    # Keeping each spelling is slow where values hardly repeat, and needless past MOST_CODES.
    varied = [
        place
        for place, cells in enumerate(samples)
        if parsed[place] == _SPELLINGS and 2 * len(set(cells)) > len(cells)
    ]
    if varied and (first := _first_rows(body, 2 * MOST_CODES)):
        for place, column in enumerate(_arrow_columns(first, separator, kinds, has_quotes) or ()):
            if place in varied and pc.count_distinct(column).as_py() > MOST_CODES:
                parsed[place] = kinds[place]
    if columns := _arrow_columns(body, separator, parsed, has_quotes):
        columns = list(map(_as_numbers, columns, kinds))
    # A row of NA is a case with missing values, and only as text can it be told from an empty row.
    if columns is None or (blank_rows(columns).any() and contains(body, "NA")):
        columns = _arrow_columns(body, separator, [pa.large_string()] * len(kinds), has_quotes)
    # A quote left open swallows the lines after it, and Arrow does not object.
    if columns and has_quotes and any(map(_spans_lines, columns)):
        return None
    return columns


def _plain_type(sample: list[str]) -> pa.DataType:
    """A numeric type, if these cells can be read in one way only."""
    cells = set(sample).difference(_BLANKS)
    if cells and all(map(_INTEGER.fullmatch, cells)):
        return pa.int64()
    is_sure = all(map(_DECIMAL.fullmatch, cells)) and any(map(SURELY_DECIMAL.fullmatch, cells))
    return pa.float64() if is_sure else pa.large_string()


def _first_rows(body: memoryview, count: int) -> bytes:
    """About so many rows, or none if they would be much of the file."""
    start = bytes(body[:100_000])
    size = count * len(start) // (start.count(b"\n") + 1)
    return bytes(body[:size]).rpartition(b"\n")[0] if 4 * size < len(body) else b""


def _may_be_codes(sample: list[str]) -> bool:
    """Codes such as 250.10 may stand beside -99.9 for missing, and 01.0100 is no measurement."""
    cells = set(sample)
    is_measured = any(float(cell) not in CODES for cell in filter(_MEASURED.match, cells))
    return not is_measured or any(map(_LEADING_ZERO.match, cells))


def _as_numbers(column: Array, kind: pa.DataType) -> Array:
    """Text instead if a cell is no such number, or one number has two spellings: 250.1, 250.10."""
    if column.type != _SPELLINGS:
        return column
    column = one_chunk(column)
    texts = pc.ascii_trim_whitespace(column.dictionary)
    with suppress(pa.ArrowInvalid):
        numbers = pc.if_else(among(texts, _BLANKS), pa.scalar(None, texts.type), texts).cast(kind)
        if pc.count_distinct(numbers).as_py() == len(numbers) - numbers.null_count:
            return numbers.take(column.indices)
    return column.cast(pa.large_string())


def _arrow_columns(
    body: memoryview | bytes, separator: str, types: list[pa.DataType], has_quotes: bool
) -> list[Array] | None:
    named = {str(place): kind for place, kind in enumerate(types)}
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            arrow_csv.ReadOptions(column_names=list(named)),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
            arrow_csv.ConvertOptions(column_types=named, null_values=_BLANKS, check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return list(table.columns)


def _spans_lines(column: Array) -> bool:
    return is_text(column.type) and bool(pc.any(pc.match_substring_regex(column, "[\r\n]")).as_py())


def split_ragged(
    body: memoryview, separator: str, width: int, lines_above: int, file: str
) -> tuple[list[Array], list[str]]:
    """At least `width` columns of text from lines of any length, and notes."""
    lines = io.StringIO(str(body, "utf-8"), newline="").readlines()
    rows, _ = split_lines(lines, separator)
    columns = [pa.array(cells, pa.large_string()) for cells in zip_longest(*rows, fillvalue="")]
    if any(map(_spans_lines, columns)) or any(separator in row for row in rows):
        _check_quotes(lines, separator, width, lines_above, file)
    short = sum(1 < len(row) < width and any(row) for row in rows)
    note = f"{counted(short, 'row')} ended early; the cells left out count as missing."
    columns += [pa.nulls(len(rows), pa.large_string())] * (width - len(columns))
    return columns, [note] if short else []


def _check_quotes(lines: list[str], separator: str, width: int, above: int, file: str) -> None:
    """Cells that span lines are accepted only from a file whose quoting is sound."""
    line = 0
    for row, end in zip(*split_lines(lines, separator, strict=True), strict=True):
        if _swallows(row, lines[line:end], separator, width):
            break
        line = end
    if line < len(lines):
        raise GlmReportError(
            f"Line {above + line + 1} of {file} has a quote that is not closed properly. "
            "Close or remove it; if it is a ditto mark, write out the value."
        )


def _swallows(row: list[str], lines: list[str], separator: str, width: int) -> bool:
    """Whether two stray quotes, such as ditto marks, have made one cell of all between them."""
    if len(lines) == 1:
        return len(row) < width and separator in row
    counts = [line.count(separator) + 1 for line in lines if line.strip()]
    edges = (separator, "\r", "\n")
    if any(cell.startswith(edges) and cell.endswith(edges) and separator in cell for cell in row):
        return min(counts) >= width
    return min(width, len(counts)) > 2 and set(counts) == {width}
