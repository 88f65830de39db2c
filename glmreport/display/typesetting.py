"""Formatted numbers as a journal sets them: true signs, and columns aligned on the point."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from glmreport.display.numbers import numbers_in, showing
from glmreport.display.table import Row, Table

# A number's fraction, and whatever follows it, as in `1.2 to 3.4` and `12 (34.5%)`.
_CELL = re.compile(
    r"[<>]?[−+]?(?:\d[\d,]*|∞)((?:\.\d+)?(?:e[−+]\d+)?%?)((?: to | \()(?:[\d.,%()<>−+–∞e]| to )+)?"
)
# Widths in digits, which tabular figures make equal.
_WIDTHS = dict.fromkeys(" .,t", 0.5) | dict.fromkeys("()", 0.6) | {"%": 1.6, "∞": 1.3}
_LINE_LETTERS = 45
_MARGINS = 3.3  # letters: of a cell, with something over for wide ones
_TIES = re.compile(r"\bp [=<] |% CI | [≥≤] |\bcoded (?=\d)")


class PaddedCell(NamedTuple):
    """The padding, in digits, makes a column's numbers one block to centre under its heading."""

    text: str
    left: float = 0.0
    right: float = 0.0

    @property
    def padding_name(self) -> str:
        return f"p{100 * self.left:.0f}-{100 * self.right:.0f}"


def signs(text: str) -> str:
    """Minus and infinity signs, in text that holds nothing but formatted numbers."""
    return showing(re.sub(r"-(?=[\d∞])", "−", re.sub(r"\bInf\b", "∞", text)), *numbers_in(text))


def unbroken(text: str) -> str:
    """Prose in which `p < 0.001`, `95% CI` and `≥ 48` stay on one line."""
    return _TIES.sub(lambda match: match[0].replace(" ", "\xa0"), text)


def lines(table: Table) -> int:
    """Roughly how many lines its rows take."""
    return sum(1 + max(map(len, row.cells)) // _LINE_LETTERS for row in table.rows)


def typeset(table: Table) -> list[tuple[Row, list[PaddedCell]]]:
    width = max([len(table.header), *(len(row.cells) for row in table.rows)])
    padded = [[*row.cells, *[""] * (width - len(row.cells))] for row in table.rows]
    columns = [
        [PaddedCell(text) for text in column] if place < table.text_columns else _aligned(column)
        for place, column in enumerate(zip(*padded, strict=True))
    ]
    return list(zip(table.rows, map(list, zip(*columns, strict=True)), strict=True))


def column_shares(table: Table, letters: float) -> list[float]:
    """Of a width of so many letters, for a renderer that cannot measure the text, or is slow to.

    No word or number is broken, and the width that is left goes to the texts that would wrap.
    """
    least, most = [], []
    columns = zip_longest(table.header, *(row.cells for row in table.rows), fillvalue="")
    for place, (heading, *cells) in enumerate(columns):
        pieces = " ".join(cells).split() if place < table.text_columns else cells
        least.append(min(max(map(len, [*heading.split(), *pieces]), default=0), 24) + _MARGINS)
        most.append(max(least[-1], min(max(map(len, [heading, *cells])), 60) + _MARGINS))
    spare, wanted = letters - sum(least), sum(most) - sum(least)
    granted = min(max(spare / wanted, 0), 1) if wanted else 0
    widths = [low + granted * (high - low) for low, high in zip(least, most, strict=True)]
    return [each / sum(widths) for each in widths]


def _aligned(column: Sequence[str]) -> list[PaddedCell]:
    """Single numbers line up on their points, and pairs on the word or bracket between them."""
    matches = [_CELL.fullmatch(signs(text)) for text in column]
    part = 2 if any(match and match[2] for match in matches) else 1
    tails = [_width(match[part] or "") if match else 0 for match in matches]
    heads = [_width(m[0]) - tail if m else 0 for m, tail in zip(matches, tails, strict=True)]
    left, right = max(heads), max(tails)
    return [
        PaddedCell(match[0], round(left - head, 2), round(right - tail, 2))
        if match
        else PaddedCell(text)
        for text, match, head, tail in zip(column, matches, heads, tails, strict=True)
    ]


def _width(text: str) -> float:
    return sum(_WIDTHS.get(character, 1.0) for character in text)
