"""A document as a run of simple parts, for formats with no slider and no plot inside a table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

from glmreport.display.table import Row, Table
from glmreport.errors import GlmReportError
from glmreport.reporting.blocks import (
    Block,
    Code,
    Document,
    Explorer,
    Figure,
    Forest,
    Formulas,
    Heading,
    Note,
    Panels,
    Summary,
    left_out,
)
from glmreport.reporting.render.drawing import picture_files

_FOREST_ROWS = 34  # to a picture, which must fit a page
_FOREST_WIDTH, _FOREST_LINE = 240, 17  # points


@dataclass(frozen=True)
class SectionTitle:
    text: str


@dataclass(frozen=True)
class Headline:
    text: str


@dataclass(frozen=True)
class Bullet:
    subject: str
    text: str


@dataclass(frozen=True)
class NumberedTable:
    table: Table
    number: int | None


@dataclass(frozen=True)
class Picture:
    figure: Figure
    number: int | None  # a table's forest plot has none, as in the other formats
    stem: str  # of its file's name
    files: dict[str, bytes]  # by format


Part = (
    str
    | SectionTitle
    | Headline
    | Heading
    | Note
    | Bullet
    | Formulas
    | Code
    | NumberedTable
    | Picture
)


def flatten(document: Document, formats: tuple[str, ...]) -> list[Part]:
    """Tables and figures get the numbers that they have on a page."""
    flattener = _Flattener(formats)
    parts: list[Part] = []
    for section in document.sections:
        parts.append(SectionTitle(section.title))
        parts += (part for block in section.blocks for part in flattener.parts(block))
    return parts


class _Flattener:
    def __init__(self, formats: tuple[str, ...]) -> None:
        self._formats, self._tables, self._figures = formats, count(1), count(1)

    def parts(self, block: Block | Figure) -> Iterator[Part]:
        match block:
            case str() | Heading() | Note() | Formulas() | Code():
                yield block
            case Table():
                yield NumberedTable(block, next(self._tables))
            case Figure():
                yield from self._figure(block)
            case Panels(figures):
                yield from self._all(*figures)
            case Forest():
                yield from self._forest(block)
            case Explorer(roc, distributions, stops, start):
                condition = f"Positive when {stops[start].condition}:"
                yield from self._all(roc, distributions, condition, *stops[start].tables)
            case Summary():
                yield from self._summary(block)
            case _:
                raise TypeError(
                    f"There is no plain form of a block of type {type(block).__name__}."
                )

    def _all(self, *blocks: Block | Figure) -> Iterator[Part]:
        for block in blocks:
            yield from self.parts(block)

    def _figure(self, figure: Figure) -> Iterator[Part]:
        try:
            files = picture_files(figure, self._formats)
        except GlmReportError as refusal:
            yield from self._all(*left_out("a plot", refusal))
        else:
            number = next(self._figures)
            yield Picture(figure, number, f"figure-{number}", files)

    def _forest(self, block: Forest) -> Iterator[Part]:
        number, table = next(self._tables), block.table
        yield NumberedTable(table, number)
        starts = range(0, len(table.rows), _FOREST_ROWS)
        for page, start in enumerate(starts, 1):
            rows = table.rows[start : start + _FOREST_ROWS]
            piece = replace(block, table=replace(table, rows=rows))
            is_split = len(starts) > 1
            caption = f"Forest plot of Table {number}" + (f", part {page}." if is_split else ".")
            size = _FOREST_WIDTH, _FOREST_LINE * (len(rows) + 1)
            figure = Figure(piece.plot, caption, caption, size)
            stem = f"table-{number}-forest" + (f"-{page}" if is_split else "")
            yield Picture(figure, None, stem, picture_files(figure, self._formats))

    def _summary(self, block: Summary) -> Iterator[Part]:
        yield Headline(block.headline)
        if block.key_figures:
            yield NumberedTable(Table("", (), [*map(Row, block.key_figures)], text_columns=3), None)
        yield from block.paragraphs
        if block.cautions:
            yield Heading("Read with care")
            yield from (Bullet("", text) for text in block.cautions)
        if block.findings:
            yield Heading(block.findings_title)
            yield from (Bullet(f"{subject}. ", text) for subject, text in block.findings)
        if block.footnote:
            yield Note(block.footnote)
        if block.figure:
            yield from self._figure(block.figure)
