"""A table of formatted cells: the one form that terminal, notebook and report all draw."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal
from unicodedata import combining, east_asian_width

from glmreport.terminal import printable

# Printed text may go to a file in Windows's default encoding, which lacks these.
_OPERATORS = {" ≥ ": " >= ", " ≤ ": " <= ", "−": "-"}
_ASCII_SIGNS = str.maketrans({"–": "-", "²": "2"})
# "group" heads the "nested" rows under it; "marked" is the row that the reader should find.
Style = Literal["plain", "group", "nested", "marked"]


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    style: Style = "plain"


@dataclass(frozen=True)
class Table:
    """Cells are plain text, which whoever draws them escapes. `numbers_in` gives their numbers."""

    title: str
    header: Sequence[str]  # empty for a list of labelled facts
    rows: Sequence[Row]
    text_columns: int = 1  # the leading columns that hold words; the rest align as numbers
    footnote: str = ""

    def with_column(self, heading: str, cells: Iterable[str]) -> "Table":
        """With one more column on the right, which has a cell for each row."""
        pairs = zip(self.rows, cells, strict=True)
        rows = [Row([*row.cells, cell], row.style) for row, cell in pairs]
        return replace(self, header=[*self.header, heading], rows=rows)

    def with_footnote(self, text: str) -> "Table":
        """With a sentence after those that it has."""
        return replace(self, footnote=f"{self.footnote} {text}".strip())

    def __str__(self) -> str:
        lines = [[text.replace("\n", " ") for text in self.header]] if self.header else []
        lines += [
            [("  " if row.style == "nested" else "") + row.cells[0], *row.cells[1:]]
            + (["<--"] if row.style == "marked" else [])
            for row in self.rows
        ]
        lines = [list(map(plain_text, line)) for line in lines]
        widths = [
            max(_width(line[column]) for line in lines if column < len(line))
            for column in range(max(map(len, lines), default=0))
        ]
        body = [
            "  ".join(
                _padded(cell, width, is_text=column < self.text_columns)
                for column, (cell, width) in enumerate(zip(line, widths, strict=False))
            ).rstrip()
            for line in lines
        ]
        return "\n".join(filter(None, [plain_text(self.title), *body, plain_text(self.footnote)]))


def plain_text(text: str) -> str:
    """A cell or a sentence as it is printed."""
    if text.isascii() and text.isprintable():
        return text
    for operator, spelt in _OPERATORS.items():
        text = text.replace(operator, spelt)
    if printable("–²") != "–²":
        text = text.translate(_ASCII_SIGNS)
    return printable(text)


def _width(text: str) -> int:
    """In a terminal, Chinese, Japanese and Korean characters take two places, and accents none."""
    if text.isascii():
        return len(text)
    return sum(1 + (east_asian_width(c) in "WF") - bool(combining(c)) for c in text)


def _padded(text: str, width: int, is_text: bool) -> str:
    space = " " * (width - _width(text))
    return text + space if is_text else space + text


def facts(title: str, pairs: Iterable[tuple[str, str]]) -> Table:
    """A headless table of labels and values."""
    return Table(title, (), [Row(pair) for pair in pairs], text_columns=2)
