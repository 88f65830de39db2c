"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import reduce
from itertools import islice, zip_longest
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from glmreport.data.body import blank, tidy_table
from glmreport.data.header import SAMPLE_ROWS, Header, find_header
from glmreport.data.strings import PADDING, Array, cell_text, is_text
from glmreport.display.numbers import counted
from glmreport.errors import GlmReportError, quoted

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# Rarest first: a file with a semicolon and a comma on every line has decimal commas.
_SEPARATORS = "\t;|,"
_SAMPLE_BYTES = 1 << 20
_SEPARATOR_LINE = re.compile(rb'"?sep=(.)"?[,;\t]*(?=[\r\n])')
_INTEGER = re.compile(r"-?\d{1,15}")
_DECIMAL = re.compile(r"-?\d*\.?\d+(?:[eE][-+]?\d+)?")
_SURELY_DECIMAL = re.compile(r"-?(?:0?\.\d+|\d+\.(?:\d\d?|\d{4,})|.*[eE].*)")


def read_delimited(
    path: Path,
    encoding: str | None,
    separator: str | None,
    header: int | None,
    as_text: Collection[str],
) -> tuple[pd.DataFrame, list[str], str]:
    """The table, with plain numbers parsed and all else as text; notes; and the separator."""
    data, notes = _as_utf8(path, encoding)
    if declared := _SEPARATOR_LINE.match(data):
        separator, data = separator or declared[1].decode(), data[declared.end() :]
    start = data[:_SAMPLE_BYTES].decode(errors="ignore")
    lines = list(islice(io.StringIO(start, newline=""), SAMPLE_ROWS + (header or 0) + 1))
    if len(data) > _SAMPLE_BYTES and len(lines) > 1:
        lines.pop()  # it may be cut short
    separator = separator or _find_separator(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    numbered = [(row, reader.line_num) for row in reader]
    sample = [row for row, _ in numbered]
    found = find_header(sample, header, path.name)
    skipped = lines[: numbered[found.body - 1][1]] if found.body else []
    body = memoryview(data)[len("".join(skipped).encode()) :]
    sample = [row for row in sample[found.body :] if any(row)]
    width = _commonest(map(len, sample))
    columns = None
    # Arrow takes a quote after a space literally.
    if separator != " " and f'{separator} "' not in start and width >= _last_named(found):
        types = _plain_types(found, sample, width, as_text)
        columns = _read_regular(body, separator, types, has_quotes=b'"' in data)
    if columns is None:
        columns = _read_ragged(body, separator, len(skipped), path.name, found, notes)
    if found.body and skipped[-1].rstrip().endswith('"') and _has_row_names(found, sample):
        found = Header(["", *found.names], found.body, found.notes)
    elif found.body:
        _refuse_overflow(columns, len(numbered[found.body - 1][0]), found, path.name)
    table, more = tidy_table(found, columns, path.name)
    return table, notes + more, separator


def _as_utf8(path: Path, encoding: str | None) -> tuple[bytes, list[str]]:
    with pa.input_stream(path, compression=COMPRESSIONS.get(path.suffix.lower())) as stream:
        data: bytes = stream.read()
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff").encode(), []
        except (LookupError, UnicodeError) as error:
            raise GlmReportError(
                f"{path.name} cannot be read with encoding={encoding!r} ({error}). Name another."
            ) from None
    if data.isascii() and b"\0" not in data[:4]:  # nothing to decode, and large files mostly are
        return data, []
    # Left to choose among all encodings, the library garbles most Windows files.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "utf_16_le", "cp1252"], threshold=10
    ).best()
    if match is None:
        raise GlmReportError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. If it is text, "
            "name its encoding, as in gr.read(path, encoding='shift_jis')."
        )
    guessed = f"{path.name} was read as Windows-1252; if letters look wrong, give encoding=."
    return str(match).removeprefix("\ufeff").encode(), [guessed] * (match.encoding == "cp1252")


def _commonest(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _find_separator(lines: list[str]) -> str:
    """The separator that splits the most lines alike."""
    lines = [line for line in lines if line.strip(PADDING) and not line.startswith("#")] or lines
    scores = {}
    for separator in _SEPARATORS + " ":
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = [len(row) for row in rows]
        split = [width for width in widths if width > 1]
        scores[separator] = split.count(_commonest(split)), len(split), len(widths)
    best = max(_SEPARATORS, key=lambda separator: scores[separator][0])
    _, split_lines, total = scores[best]
    if split_lines < min(2, total) or 4 * split_lines < total:
        return " " if scores[" "][0] > max(1, 0.9 * total) else ","
    return next(separator for separator in _SEPARATORS if scores[separator][1] >= split_lines)


def _last_named(header: Header) -> int:
    return max((place for place, name in enumerate(header.names, start=1) if name), default=1)


def _plain_types(
    header: Header, sample: list[list[str]], width: int, as_text: Collection[str]
) -> list[pa.DataType]:
    """A numeric type for each column whose first rows can be read in one way only."""
    types = []
    columns = list(zip(*(row for row in sample if len(row) == width), strict=True))
    for name, column in zip(header.names, columns, strict=False):
        cells = {cell.strip() for cell in column} - {"", "NA"}
        if name in as_text or not cells or not all(map(_DECIMAL.fullmatch, cells)):
            types.append(pa.large_string())
        elif all(map(_INTEGER.fullmatch, cells)):
            types.append(pa.int64())
        else:
            sure = any(map(_SURELY_DECIMAL.fullmatch, cells))
            types.append(pa.float64() if sure else pa.large_string())
    return types


def _read_regular(
    body: memoryview, separator: str, types: list[pa.DataType], *, has_quotes: bool
) -> list[Array] | None:
    """The columns by Arrow's fast reader, or None for a file that needs a closer look."""
    names = [str(place) for place in range(len(types))]
    for attempt in (types, [pa.large_string()] * len(types)):
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(body)),
                arrow_csv.ReadOptions(column_names=names),
                arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
                arrow_csv.ConvertOptions(
                    column_types=dict(zip(names, attempt, strict=True)), null_values=["", "NA"]
                ),
            )
        except pa.ArrowInvalid:
            continue
        texts = [column for column in table.columns if is_text(column.type)]
        # A quote left open swallows the lines after it, and Arrow does not object.
        if has_quotes and any(pc.any(pc.match_substring(text, "\n")).as_py() for text in texts):
            return None
        # A row of NA is a case with missing values, to be told from an empty row.
        numbers = [column for column in table.columns if not is_text(column.type)]
        if numbers and all(column.null_count for column in numbers):
            if pc.any(reduce(pc.and_, (column.is_null() for column in numbers))).as_py():
                continue
        return list(table.columns)
    return None


def _read_ragged(
    body: memoryview, separator: str, offset: int, file: str, header: Header, notes: list[str]
) -> list[Array]:
    text = str(body, "utf-8")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = []
    line = 0
    for row in reader:
        if reader.line_num > line + 1 or (row[-1:] and row[-1].endswith(("\n", "\r"))):
            _check_quotes(text, separator, offset, file)
            rows += [row, *reader]
            break
        rows.append(row)
        line = reader.line_num
    width = _last_named(header)
    short = sum(1 < len(row) < width and any(row) for row in rows)
    if short:
        notes.append(f"{counted(short, 'row')} ended early; the cells left out count as missing.")
    columns = [pa.array(cells, pa.large_string()) for cells in zip_longest(*rows, fillvalue="")]
    return columns + [pa.nulls(len(rows), pa.large_string())] * (width - len(columns))


def _check_quotes(text: str, separator: str, offset: int, file: str) -> None:
    """Cells that span lines are accepted only from a file whose quoting is sound."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error:
        raise GlmReportError(
            f"Line {offset + line + 1} of {file} has a quote that is not closed properly. "
            "Close or remove it."
        ) from None


def _has_row_names(header: Header, sample: list[list[str]]) -> bool:
    """R's write.table gives its row names no place in the header."""
    width = _last_named(header) + 1
    return (
        all(header.names[: width - 1])
        and all(len(row) == width for row in sample)
        and any(row[-1] for row in sample)
        and len({row[0] for row in sample}) == len(sample)
    )


def _refuse_overflow(columns: list[Array], width: int, header: Header, file: str) -> None:
    """A cell beyond the header means that a separator inside a value has shifted its row."""
    for column in columns[max(width, _last_named(header)) :]:
        rows = np.flatnonzero(~blank(column))
        if len(rows):
            cells = [cell_text(other[rows[0]].as_py()) for other in columns]
            raise GlmReportError(
                f"A row of {file} has more cells than the header has names: {quoted(cells)}. "
                "Put quotes round values that hold the separator, or use "
                "gr.read(path, separator=...) or header=... if either was mistaken."
            )
