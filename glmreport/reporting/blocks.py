"""What a report is made of: plain text, numbers and calls that plot, in no file's format."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from glmreport.data.columns import Floats
from glmreport.display import numbers
from glmreport.display.numbers import numbers_in
from glmreport.display.result import Caution, Result
from glmreport.display.table import Row, Style, Table
from glmreport.display.typesetting import signs
from glmreport.display.words import spaced
from glmreport.errors import GlmReportError, NotOffered, NotOnPartitions
from glmreport.model import Exhibit
from glmreport.plots import Axes
from glmreport.plots.forest import ForestAxis, plot_forest
from glmreport.plots.groups import hide_group_names
from glmreport.plots.panel import SQUARE, WIDE
from glmreport.reporting.options import SECTIONS, Options

T = TypeVar("T")
Plot = Callable[[Axes], object]
KeyFigure = tuple[str, str, str]  # a label, a value and a remark


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Note:
    """Small print: a qualification, or why a part is left out."""

    text: str


@dataclass(frozen=True)
class Formulas:
    lines: Sequence[str]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Figure:
    plot: Plot
    caption: str
    alt: str  # what the picture shows, for those who cannot see it
    size: tuple[int, int] = SQUARE  # of the plotting area, in points


@dataclass(frozen=True)
class Panels:
    """Figures that stand side by side where the page is wide enough."""

    figures: Sequence[Figure]


@dataclass(frozen=True)
class Effect:
    """On the ratio scale if the link has one."""

    label: str  # the level, or levels, that it is for
    estimate: float
    lower: float
    upper: float
    p: float
    is_ratio: bool

    @property
    def null(self) -> float:
        return float(self.is_ratio)

    @property
    def is_clear(self) -> bool:
        return self.lower > self.null or self.upper < self.null

    @property
    def is_infinite(self) -> bool:
        return math.isinf(self.estimate) or (self.is_ratio and self.estimate == 0)

    def cells(self) -> tuple[str, str]:
        """The estimate and its interval."""
        values = self.estimate, self.lower, self.upper
        estimate, lower, upper = numbers.with_bounds(*values, null=self.null)
        return signs(estimate), signs(numbers.interval(lower, upper))

    def row(self, label: str, style: Style = "plain", has_errors: bool = True) -> Row:
        if math.isnan(self.estimate):
            return Row([label, "not estimable"], style)
        estimate, bounds = self.cells()
        errors = [bounds, numbers.p_value(self.p)] if has_errors else []
        return Row([label, estimate, *errors], style)

    def amount(self, ci: str, unit: str = "") -> str:
        """`1.13 (95% CI 1.01 to 1.25)`, or with no `ci` the estimate alone."""
        if math.isnan(self.estimate):
            return "not estimable"
        estimate, bounds = self.cells()
        has_bounds = ci and not (math.isnan(self.lower) and math.isnan(self.upper))
        return spaced(estimate, unit, f"({ci} {bounds})" if has_bounds else "")

    def times(self, factor: float) -> "Effect":
        estimate, lower, upper = (factor * x for x in (self.estimate, self.lower, self.upper))
        return replace(self, estimate=estimate, lower=lower, upper=upper)


@dataclass(frozen=True)
class Forest:
    """A table with a forest plot of the numbers in two of its columns."""

    table: Table
    quantity: str  # for the axis of a picture
    is_ratio: bool
    column: int = 1  # of the estimates, which their intervals follow

    @property
    def marks(self) -> list[Sequence[str]]:
        return [row.cells[self.column : self.column + 2] for row in self.table.rows]

    @property
    def values(self) -> Floats:
        """`estimate lower upper` by row; NaN where it has none."""
        found = ([x for cell in mark for x in numbers_in(cell)] for mark in self.marks)
        return np.array([each if len(each) == 3 else [math.nan] * 3 for each in found])

    @property
    def axis(self) -> ForestAxis:
        """The same in every format, and on every page of a long table."""
        return ForestAxis(self.values.ravel().tolist(), self.is_ratio, decades=3)

    def plot(self, ax: Axes, rows: slice = slice(None)) -> Axes:
        """As a picture, for a format that cannot draw inside a table."""
        estimate, lower, upper = self.values[rows].T
        labels = [row.cells[0] for row in self.table.rows[rows]]
        return plot_forest(
            ax, labels, estimate, lower, upper, self.quantity, self.is_ratio, axis=self.axis
        )


class Stop(NamedTuple):
    """One cutoff of a slider."""

    condition: str
    tables: Sequence[Table]
    point: tuple[float, float]  # on the ROC curve: the false positive rate and the sensitivity
    line: float  # the score at which the distributions show it
    cutoff: float | None  # None for a named rating, which cannot be typed
    alike: tuple[float, float]  # every cutoff strictly between these gives the same tables


@dataclass(frozen=True)
class Explorer:
    """A cutoff that a reader can move. The figures, and a format with no slider, show `start`."""

    roc: Figure
    distributions: Figure
    stops: Sequence[Stop]
    start: int


@dataclass(frozen=True)
class Summary:
    """Page one."""

    headline: str
    paragraphs: Sequence[str]
    key_figures: Sequence[KeyFigure]
    cautions: Sequence[str]
    findings: Sequence[tuple[str, str]]  # a subject, and what was found
    findings_title: str = "Main findings"
    footnote: str = ""
    figure: Figure | None = None


Block = str | Heading | Note | Formulas | Code | Table | Panels | Forest | Explorer | Summary
Writers = dict[str, Callable[[T], Iterable[Block]]]  # by the name of the section


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]


def write_sections(
    writers: Writers[T],
    subject: T,
    options: Options,
    exhibits: Sequence[Exhibit] = (),
    titles: Mapping[str, str] = {},
) -> list[Section]:
    """Only the sections asked for are computed. An empty one is left out unless it was named."""
    sections = []
    for name in options.sections or SECTIONS:
        writer, title = writers.get(name, lambda _: ()), titles.get(name, SECTIONS[name])
        # Page one holds the cautions, so no report goes out without it.
        is_needed = name == "summary"
        blocks = [*writer(subject)] if is_needed else attempt(title.lower(), writer, subject)
        for each in (each for each in exhibits if each.section == name):
            blocks += attempt(each.name, lambda e: shown(e.result(), e.caption), each)
        if blocks or options.sections:
            absent = Note("This section does not apply to the results in this report.")
            sections.append(Section(name, title, blocks or [absent]))
    return sections


def shown(result: Result, caption: str = "", size: tuple[int, int] = WIDE) -> Iterator[Block]:
    """A result as it prints; and with a caption, its plot."""
    yield from (own := result.blocks())
    if caption and hasattr(result, "plot"):
        alt = spaced(caption, *(each for each in own if isinstance(each, str)))
        yield Panels([Figure(overlaid([result.plot, hide_group_names]), caption, alt, size)])
    yield from notes(result.notes)


def attempt(part: str, writer: Callable[[T], Iterable[Block]], subject: T) -> list[Block]:
    """The blocks of a part, or what stands in for them if their statistics are refused."""
    try:
        return list(writer(subject))
    except GlmReportError as refusal:
        return left_out(part, refusal)


def left_out(part: str, refusal: GlmReportError) -> list[Block]:
    """What a kind of model never has goes unsaid. Any other refusal is explained."""
    if isinstance(refusal, NotOffered) and not isinstance(refusal, NotOnPartitions):
        return []
    return [Note(f"The report leaves out {part}. {refusal}")]


def or_reason(call: Callable[[], T], lead: str = "") -> T | str:
    """A result that several sections use, or the reason why there is none."""
    try:
        return call()
    except GlmReportError as refusal:
        return f"{lead} {refusal}".strip()


def overlaid(plots: Sequence[Plot]) -> Plot:
    return lambda ax: [plot(ax) for plot in plots]


def for_page_one(texts: Iterable[str], options: Options) -> list[str]:
    """The notes that are cautions, if the report has a first page to put them on."""
    return [text for text in texts if isinstance(text, Caution) and options.has("summary")]


def notes(texts: Iterable[str], said: Iterable[str] = ()) -> list[Note]:
    """One paragraph of small print, without what is `said` elsewhere."""
    skipped = {*said, ""}
    text = " ".join(each for each in dict.fromkeys(texts) if each not in skipped)
    return [Note(text)] if text else []
