"""CSV and its relatives."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np
import pandas as pd

from glmreport.data.cells.strings import PADDING, Array, cell_text
from glmreport.data.choices import Choices, Parsing
from glmreport.data.files.body import blank, tidy_table
from glmreport.data.files.decoding import as_utf8, contains
from glmreport.data.files.header import SAMPLE_ROWS, Header, filled, find_header, is_figure
from glmreport.data.files.splitting import split_lines, split_ragged, split_regular
from glmreport.data.origin import Origin
from glmreport.errors import GlmReportError, quoted

# Rarest first: a file with a semicolon and a comma on every line has decimal commas.
_SEPARATORS = "\t;|,"
_SAMPLE_BYTES = 1 << 20
_SEPARATOR_LINE = re.compile(rb'"?sep=(.)"?[,;\t]*(?=[\r\n])')


def read_delimited(path: Path, layout: Parsing, choices: Choices) -> tuple[pd.DataFrame, Origin]:
    """With plain numbers parsed, and all else as text."""
    data, guessed = as_utf8(path, layout.encoding)
    separator, header, file = layout.separator, layout.header, path.name
    notes = []
    if guessed:
        notes.append(f"{file} was read as {guessed}; if letters look wrong, give encoding=.")
    if declared := _SEPARATOR_LINE.match(data):
        separator, data = separator or declared[1].decode(), data[declared.end() :]
    lines = _first_lines(data, SAMPLE_ROWS + (header or 0))
    separator = separator or _find_separator(lines)
    rows, ends = split_lines(lines, separator)
    if separator == " " and header is None:
        rows = _with_whole_titles(rows)
    if header is None and lines and lines[0].startswith(f'""{separator}"') and all(rows[0][1:]):
        header = 1  # R's, above its row names
    found = find_header(rows, header, file)
    above = lines[: ends[found.body - 1]] if found.body else []
    sample = [row for row in rows[found.body :] if any(row)]
    # R quotes its column names and every label, and leaves NA bare.
    from_r = bool(above) and above[-1].startswith('"') and above[-1].rstrip().endswith('"')
    # With commas, a cell more in every row is as likely to come from decimal commas.
    if above and (from_r or separator in "\t ") and _has_row_names(found, sample):
        notes.append("The header is one name short, so the first column is row names.")
        found = replace(found, names=["", *found.names])
    columns, more = _split(data, above, separator, found, sample, choices.text, file)
    if above:
        _refuse_overflow(columns, max(len(rows[found.body - 1]), found.width), file)
    found = replace(found, notes=(*notes, *more, *found.notes))
    table, origin = tidy_table(found, columns, layout._replace(separator=separator), choices, file)
    if from_r and '"' in "".join(lines[len(above) :]) and not contains(data, '"NA"'):
        origin = replace(origin, choices=replace(origin.choices, na=("NA",)))
    return table, replace(origin, tidying=origin.tidying._replace(guessed_encoding=guessed))


def _first_lines(data: memoryview, count: int) -> list[str]:
    start = io.StringIO(str(data[:_SAMPLE_BYTES], "utf-8", "ignore"), newline="")
    lines = list(islice(start, count))
    may_be_cut = len(data) > _SAMPLE_BYTES and len(lines) > 1
    return lines[:-1] if may_be_cut else lines


def _with_whole_titles(rows: list[list[str]]) -> list[list[str]]:
    """Above a table spaced out with blanks, a line of more words than columns is one cell."""
    width = _commonest(len(row) for row in rows if row)
    start = next((place for place, row in enumerate(rows) if len(row) == width), 0)
    return [[" ".join(row)] if filled(row) > width else row for row in rows[:start]] + rows[start:]


def _split(
    data: memoryview,
    above: list[str],
    separator: str,
    header: Header,
    sample: list[list[str]],
    as_text: Collection[str],
    file: str,
) -> tuple[list[Array], list[str]]:
    start = len("".join(above).encode())
    body = data[start:]
    width = _commonest(map(len, sample))
    # Arrow takes a quote after a space literally.
    spaced = separator == " " or f'{separator} "'.encode() in bytes(body[:_SAMPLE_BYTES])
    # It also skips empty lines, which in a single column are missing values.
    if width >= max(header.width, 2) and not spaced:
        whole = [row for row in sample if len(row) == width]
        samples = [
            [] if name in as_text else [row[place].strip() for row in whole]
            for place, name in enumerate(header.names[:width])
        ]
        if columns := split_regular(body, separator, samples):
            return columns, []
    return split_ragged(body, separator, header.width, len(above), file)


def _commonest(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _find_separator(lines: list[str]) -> str:
    """The separator that splits the most lines alike."""
    lines = [line for line in lines if line.strip(PADDING)]
    lines = list(dropwhile(lambda line: line.startswith("# "), lines)) or lines
    if not lines or (lines[0].strip().isidentifier() and '""' in map(str.strip, lines)):
        return ","  # one column, whose missing values are written as ""
    scores = {}
    for separator in _SEPARATORS:
        widths = [len(row) for row in split_lines(lines, separator)[0]]
        split = [width for width in widths if width > 1]
        scores[separator] = split.count(_commonest(split)), len(split), len(widths)
    best = max(_SEPARATORS, key=lambda separator: scores[separator][0])
    _, split_rows, total = scores[best]
    if split_rows < min(2, total) or 4 * split_rows < total:
        return " " if _is_spaced(lines) else ","
    return next(separator for separator in _SEPARATORS if scores[separator][1] >= split_rows)


def _is_spaced(lines: list[str]) -> bool:
    """Whether spaces divide columns, rather than the words of one column such as `12 kg`."""
    rows, _ = split_lines(map(str.strip, lines), " ")
    width = _commonest(map(len, rows))
    alike = [row for row in rows if len(row) == width]
    if width < 2 or len(alike) < max(2, min(len(rows) - 2, 0.9 * len(rows))):
        return False
    has_names = not any(map(is_figure, alike[0])) and any(map(is_figure, alike[-1]))
    return has_names or len(rows[0]) > 1 or lines[0].startswith('"')


def _has_row_names(header: Header, sample: list[list[str]]) -> bool:
    """R's write.table gives its row names no place in the header."""
    width = header.width + 1
    return (
        all(header.names[: width - 1])
        and all(len(row) == width for row in sample)
        and any(row[-1] for row in sample)
        and len({row[0] for row in sample}) == len(sample)
    )


def _refuse_overflow(columns: list[Array], width: int, file: str) -> None:
    """A cell beyond the header means that a separator inside a value has shifted its row."""
    for column in columns[width:]:
        rows = np.flatnonzero(~blank(column))
        if len(rows):
            cells = [cell_text(other[rows[0]].as_py()) for other in columns]
            raise GlmReportError(
                f"A row of {file} has more cells than the header has names: {quoted(cells)}. "
                "Put quotes round values that hold the separator, and give every column a name. "
                "If the separator or the header was mistaken, give gr.read separator= or header=."
            )
