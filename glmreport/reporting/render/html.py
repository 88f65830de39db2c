"""A document as one HTML page."""

import base64
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import count
from types import SimpleNamespace
from typing import NoReturn

import jinja2
from markupsafe import Markup

from glmreport.display.html import environment
from glmreport.display.typesetting import typeset
from glmreport.errors import GlmReportError
from glmreport.reporting.blocks import (
    Block,
    Document,
    Explorer,
    Figure,
    Forest,
    Panels,
    Stop,
    Summary,
    left_out,
)
from glmreport.reporting.options import Options
from glmreport.reporting.render.svg import NOT_TEXT, Drawing, draw

_SHAPED = re.compile("[\u0300-\u036f\u0590-\u1cff\ufb1d-\ufeff]")


def to_html(document: Document, options: Options, is_pdf: bool) -> str:
    templates = environment(options.templates)

    def source(name: str) -> Markup:
        """A style sheet or script as it stands, since its braces are not Jinja's."""
        assert templates.loader is not None
        text = templates.loader.get_source(templates, name)[0]
        return Markup(re.sub(r"</(?=style|script)", r"<\\/", text, flags=re.IGNORECASE))

    def picture(drawing: Drawing, number: int, alt: str = "") -> Markup:
        return _image(drawing, alt) if is_pdf else Markup(drawing.svg(number, drawing.labels))

    sections = [_view(each, blocks=[*_drawn(each.blocks, is_pdf)]) for each in document.sections]
    try:
        html = templates.get_template("report.html").render(
            document=_view(document, sections=sections),
            author=options.author,
            paper=options.paper,
            is_pdf=is_pdf,
            # A house style was made for white paper.
            has_dark_theme=options.templates is None,
            version=version("glmreport"),
            source=source,
            picture=picture,
            kind=lambda block: getattr(block, "kind", type(block).__name__),
            unknown=_unknown,
            next_table=count(1).__next__,
            next_figure=count(1).__next__,
        )
    except (jinja2.TemplateError, UnicodeDecodeError) as error:
        if options.templates is None:
            raise
        where = ""
        if isinstance(error, jinja2.TemplateSyntaxError):
            where = f" ({error.name}, line {error.lineno})"
        cause = f"{type(error).__name__}: {str(error).splitlines()[0]}".rstrip(".")
        raise GlmReportError(
            f"A template in {str(options.templates)!r} failed{where}. {cause}. Correct it."
        ) from None
    return NOT_TEXT.sub("", html)


def _image(drawing: Drawing, alt: str) -> Markup:
    """As an image, a figure is tagged with its description, and is spared the page's styles.

    WeasyPrint sets an image's text letter by letter from the left, so labels in scripts that
    join their letters or run from the right are laid over it as text of the page.
    """
    left, top, width, height = drawing.view
    shaped = [label for label in drawing.labels if _SHAPED.search(label.text)]
    svg = drawing.svg(0, [label for label in drawing.labels if label not in shaped])
    labels = [
        {
            "left": 100 * (label.x - left) / width,
            "top": 100 * (label.y - top) / height,
            "shift": 100 * label.anchor,
            "label": label,
        }
        for label in shaped
    ]
    data = base64.b64encode(NOT_TEXT.sub("", svg).encode()).decode()
    template = environment().get_template("image.html")
    return Markup(template.render(data=data, alt=alt, width=width, labels=labels))


def _unknown(block: object) -> NoReturn:
    raise TypeError(f"The HTML renderer cannot draw a block of type {type(block).__name__}.")


def _view(part: object, **added: object) -> SimpleNamespace:
    """What a template sees of a part: its fields, with those that only a page has."""
    return SimpleNamespace(**vars(part) | added, kind=type(part).__name__)


def _drawn(blocks: Iterable[Block], is_pdf: bool) -> Iterator[object]:
    """A plot computes as it is drawn, so it can be refused only now."""
    gaps: list[Block] = []

    def drawn(figure: Figure) -> SimpleNamespace | None:
        try:
            return _view(figure, svg=draw(figure))
        except GlmReportError as refusal:
            gaps.extend(left_out("a plot", refusal))
            return None

    for block in blocks:
        match block:
            case Panels(figures):
                yield _view(block, figures=[*filter(None, map(drawn, figures))])
            case Summary(figure=Figure() as figure):
                yield _view(block, figure=drawn(figure))
            case Forest():
                yield _forest(block)
            case Explorer(stops=stops, start=start):
                try:
                    yield _explorer(
                        replace(block, stops=[stops[start]], start=0) if is_pdf else block
                    )
                except GlmReportError as refusal:
                    yield from [*stops[start].tables, *left_out("the cutoff's plots", refusal)]
            case _:
                yield block
    yield from gaps


def _forest(block: Forest) -> SimpleNamespace:
    """In percent of a column of the table, so that the plot follows the rows across pages."""
    axis = block.axis

    def place(value: float) -> float:
        return round(100 * axis.place(value), 1) + 0.0  # never -0.0

    def mark(cells: Sequence[str], values: list[float]) -> SimpleNamespace | None:
        found = axis.mark(*values)
        if math.isnan(found.left):
            return None
        return SimpleNamespace(
            label="{}, from {}".format(*cells),
            centre=None if math.isnan(found.centre) else place(found.centre),
            left=place(found.left),
            right=place(found.right),
            is_open_left=found.is_open_left,
            is_open_right=found.is_open_right,
        )

    ticks = [(place(value), text) for value, text in axis.ticks(gap=0.17).items()]
    marks = [*map(mark, block.marks, block.values.tolist())]
    return _view(block, ticks=ticks, marks=marks, null=place(float(block.is_ratio)))


def _explorer(block: Explorer) -> SimpleNamespace:
    """Each stop has its cells, and how far the markers move, so the script computes nothing."""
    roc, spread, start = draw(block.roc), draw(block.distributions), block.stops[block.start]

    def places(stop: Stop) -> list[float]:
        return [*roc.place(*stop.point), spread.place(stop.line)[0]]

    stops = []
    for stop in block.stops:
        x, y, line = (round(a - b, 2) for a, b in zip(places(stop), places(start), strict=True))
        cells = [cell for table in stop.tables for _, row in typeset(table) for cell in row[1:]]
        moves = {"point": [x, y], "line": line}
        alike = [value if math.isfinite(value) else None for value in stop.alike]
        stops.append(
            {"text": stop.condition, "cells": cells, "cutoff": stop.cutoff, "alike": alike, **moves}
        )
    figures = [_view(block.roc, svg=roc), _view(block.distributions, svg=spread)]
    return _view(
        block,
        label=start.condition,
        figures=figures,
        tables=start.tables,
        stops=stops,
        can_type=start.cutoff is not None,
    )
