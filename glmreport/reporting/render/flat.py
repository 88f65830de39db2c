"""A document as a run of simple parts, for formats with no slider and no plot inside a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count

from glmreport.display.table import Row, Table
from glmreport.display.typesetting import unbroken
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
    notes,
)
from glmreport.reporting.render.drawing import picture_files

_FOREST_ROWS = 34  # to a picture, which must fit a page
_FOREST_WIDTH, _FOREST_LINE = 240, 17  # points


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = "Normal"  # as Word names it
    lead: str = ""  # set in bold before the text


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


Part = Paragraph | NumberedTable | Picture


def flatten(document: Document, formats: tuple[str, ...]) -> Iterator[Part]:
    """Tables and figures get the numbers that they have on a page."""
    flattener = _Flattener(formats)
    for section in document.sections:
        yield Paragraph(section.title, "Heading 1")
        yield from flattener.parts(*section.blocks)


class _Flattener:
    def __init__(self, formats: tuple[str, ...]) -> None:
        self._formats, self._tables, self._figures = formats, count(1), count(1)

    def parts(self, *blocks: Block | Figure) -> Iterator[Part]:
        for block in blocks:
            match block:
                case str():
                    yield Paragraph(unbroken(block))
                case Heading(text):
                    yield Paragraph(text, "Heading 2")
                case Note(text) | Code(text):
                    yield Paragraph(text, type(block).__name__)
                case Formulas(lines):
                    yield from (Paragraph(line, "Formula") for line in lines)
                case Table():
                    yield NumberedTable(block, next(self._tables))
                case Figure():
                    yield from self._figure(block)
                case Panels(figures):
                    yield from self.parts(*figures)
                case Forest():
                    yield from self._forest(block)
                case Explorer(roc, distributions, stops, start):
                    condition = f"Positive when {stops[start].condition}:"
                    yield from self.parts(roc, distributions, condition, *stops[start].tables)
                case Summary():
                    yield from self._summary(block)
                case _:
                    raise TypeError(f"A block of type {type(block).__name__} has no plain form.")

    def _figure(self, figure: Figure) -> Iterator[Part]:
        try:
            files = picture_files(figure, self._formats)
        except GlmReportError as refusal:
            yield from self.parts(*left_out("a plot", refusal))
        else:
            number = next(self._figures)
            yield Picture(figure, number, f"figure-{number}", files)

    def _forest(self, block: Forest) -> Iterator[Part]:
        number, table = next(self._tables), block.table
        yield NumberedTable(table, number)
        starts = range(0, len(table.rows), _FOREST_ROWS)
        for page, start in enumerate(starts, 1):
            rows = slice(start, start + _FOREST_ROWS)
            is_split = len(starts) > 1
            caption = f"Forest plot of Table {number}" + (f", part {page}." if is_split else ".")
            size = _FOREST_WIDTH, _FOREST_LINE * (len(table.rows[rows]) + 1)
            figure = Figure(partial(block.plot, rows=rows), caption, caption, size)
            stem = f"table-{number}-forest" + (f"-{page}" if is_split else "")
            yield Picture(figure, None, stem, picture_files(figure, self._formats))

    def _summary(self, block: Summary) -> Iterator[Part]:
        yield Paragraph(block.headline, "Headline")
        if block.key_figures:
            yield NumberedTable(Table("", (), [*map(Row, block.key_figures)], text_columns=3), None)
        yield from self.parts(*block.paragraphs)
        lists = {
            "Read with care": [("", text) for text in block.cautions],
            block.findings_title: [(f"{subject}. ", text) for subject, text in block.findings],
        }
        for title in filter(lists.get, lists):
            yield Paragraph(title, "Heading 2")
            yield from (Paragraph(unbroken(text), "List Bullet", b) for b, text in lists[title])
        yield from self.parts(*notes([block.footnote]), *filter(None, [block.figure]))
