"""Formatted numbers as a journal sets them: true signs, and columns aligned on the point."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from glmreport.display.table import Row, Table

_NUMBER = r"([<>]?[−+]?(?:\d[\d,]*|∞))((?:\.\d+)?(?:e[−+]\d+)?%?)"
# One number, or two as in `1.2 to 3.4` and `12 (34.5%)`.
_CELL = re.compile(rf"{_NUMBER}(?:( to | \(){_NUMBER}(\)?))?")
# Widths in digits, which tabular figures make equal.
_WIDTHS = {".": 0.5, ",": 0.5, "%": 1.6, ")": 0.6, "−": 1.05, "+": 1.05, "<": 1.05, "∞": 1.3}


class Cell(NamedTuple):
    """`head`, a gap, `tail` and a pad. Gap and pad are in digits, and line the points up."""

    head: str
    gap: float = 0.0
    tail: str = ""
    pad: float = 0.0


def signs(text: str) -> str:
    """Minus and infinity signs, in text that holds nothing but formatted numbers."""
    return re.sub(r"-(?=[\d∞])", "−", re.sub(r"\bInf\b", "∞", text))


def typeset(table: Table) -> list[tuple[Row, list[Cell]]]:
    width = max([len(table.header), *(len(row.cells) for row in table.rows)])
    padded = [[*row.cells, *[""] * (width - len(row.cells))] for row in table.rows]
    columns = [
        [Cell(text) for text in column] if place < table.text_columns else _aligned(column)
        for place, column in enumerate(zip(*padded, strict=True))
    ]
    return list(zip(table.rows, map(list, zip(*columns, strict=True)), strict=True))


def _aligned(column: Sequence[str]) -> list[Cell]:
    """Each number is pushed left until its point is as far from the edge as any other's."""
    matches = [_CELL.fullmatch(signs(text)) for text in column]
    reaches = [_reach(match) for match in matches if match]
    has_pairs = any(match and match[3] for match in matches)
    widest = [max(each) for each in zip(*reaches, strict=True)]
    cells = []
    for text, match in zip(column, matches, strict=True):
        if match is None or (has_pairs and not match[3]):
            cells.append(Cell(match[0] if match else text))
            continue
        between, after = (round(a - b, 2) for a, b in zip(widest, _reach(match), strict=True))
        split = match.end(2)
        cells.append(Cell(match[0][:split], between, match[0][split:], after))
    return cells


def _reach(match: re.Match[str]) -> tuple[float, float]:
    """The widths from the first point to the last, and from the last to the end."""
    if not match[3]:
        return 0.0, _width(match[2])
    return _width(match[2] + match[4]), _width(match[5] + match[6])


def _width(text: str) -> float:
    return sum(_WIDTHS.get(character, 1.0) for character in text)
