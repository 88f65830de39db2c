"""A document as a Word file. Its look is all in named styles, which a journal's can replace."""

import io
from collections.abc import Sequence
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Emu, Mm, Pt, RGBColor
from docx.table import _Cell

from glmreport.display.table import Table
from glmreport.display.typesetting import column_shares, lines, typeset
from glmreport.reporting.blocks import Document
from glmreport.reporting.options import Options
from glmreport.reporting.render.flat import NumberedTable, Paragraph, Part, Picture
from glmreport.reporting.render.svg import NOT_TEXT

_PAPERS = {"A4": (Mm(210), Mm(297)), "Letter": (Mm(215.9), Mm(279.4))}
_MARGIN = Mm(22)
_SERIF, _SANS, _MONO = "Times New Roman", "Arial", "Courier New"
_INK, _MUTED, _ACCENT = "1D2329", "56606A", "0B5A8A"
_STYLES = {  # face, size, colour, and the space before and after, in points
    "Normal": (_SERIF, 11, _INK, 0, 7),
    "Title": (_SANS, 20, _INK, 0, 6),
    "Subtitle": (_SANS, 10, _MUTED, 0, 4),
    "Heading 1": (_SANS, 13, _ACCENT, 18, 6),
    "Heading 2": (_SANS, 10.5, _INK, 12, 4),
    "Headline": (_SERIF, 15, _INK, 0, 10),
    "Caption": (_SANS, 9, _INK, 10, 5),
    "Figure": (_SERIF, 11, _INK, 10, 0),
    "Note": (_SANS, 8, _MUTED, 4, 9),
    "Table Text": (_SANS, 8.5, _INK, 1.5, 1.5),
    "Formula": (_SERIF, 11, _INK, 2, 5),
    "Code": (_MONO, 8.5, _INK, 4, 9),
    "Footer": (_SANS, 8, _MUTED, 0, 0),
}
_WHOLE_TABLE = 20  # lines, up to which a table stays on one page
_MOST_PROPERTY = 255  # characters
_LETTER = Pt(4.9)  # the width of a letter in a table


def to_word(document: Document, parts: Sequence[Part], options: Options) -> bytes:
    word = _blank(options.paper)
    about = word.core_properties
    about.title, about.author = (
        NOT_TEXT.sub("", text)[:_MOST_PROPERTY] for text in (document.title, options.author or "")
    )
    about.comments = ""
    _paragraph(word, document.title, "Title")
    for text in filter(None, (document.subtitle, options.author)):
        _paragraph(word, text, "Subtitle")
    for place, part in enumerate(parts):
        _add(word, part, _is_introduction(parts[place : place + 3]))
    if document.sections[1:] and document.sections[0].name == "summary":
        titles = [each for each in word.paragraphs if each.style.name == "Heading 1"]
        titles[1].paragraph_format.page_break_before = True
    file = io.BytesIO()
    word.save(file)
    return file.getvalue()


def _blank(paper: str) -> Any:
    word: Any = docx.Document()
    page = word.sections[0]
    page.page_width, page.page_height = _PAPERS[paper]
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = _MARGIN
    for name, (face, size, colour, before, after) in _STYLES.items():
        if name not in word.styles:
            word.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = word.styles["Normal"]
        style = word.styles[name]
        style.element.get_or_add_rPr().clear()  # a theme's font would outrank ours
        font, spacing = style.font, style.paragraph_format
        font.name, font.size, font.color.rgb = face, Pt(size), RGBColor.from_string(colour)
        font.bold, font.italic = name.startswith(("Heading", "Title")), False
        spacing.space_before, spacing.space_after = Pt(before), Pt(after)
        spacing.line_spacing, spacing.widow_control = 1.05, True
    word.styles["Figure"].paragraph_format.keep_with_next = True
    word.styles["Formula"].paragraph_format.left_indent = Pt(18)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    _field(footer, "PAGE", "1")
    return word


def _is_introduction(parts: Sequence[Part]) -> bool:
    """Whether these start with the paragraphs that lead to a table or figure."""
    styles = [part.style if isinstance(part, Paragraph) else "Figure" for part in parts]
    led_to = next((style for style in styles if style != "Normal"), None)
    return styles[0] == "Normal" and led_to in ("Figure", "Formula", "Code")


def _add(word: Any, part: Part, is_lead: bool) -> None:
    match part:
        case Paragraph(text, style, lead):
            paragraph = _paragraph(word, "", style)
            if lead:
                _run(paragraph, lead).bold = True
            _run(paragraph, text)
            setting = paragraph.paragraph_format
            setting.keep_with_next = setting.keep_together = is_lead or None
        case NumberedTable(table, number):
            if number:
                _caption(word, "Table", number, table.title).paragraph_format.keep_with_next = True
            _table(word, table)
            # Even an empty note is needed: Word joins tables that have nothing between them.
            _paragraph(word, table.footnote, "Note")
        case Picture(figure, number, _, files):
            shape = _paragraph(word, "", "Figure").add_run().add_picture(io.BytesIO(files["png"]))
            shrink = min(_text_width(word) / shape.width, 1)
            shape.width, shape.height = int(shrink * shape.width), int(shrink * shape.height)
            shape._inline.docPr.set("descr", NOT_TEXT.sub("", figure.alt))
            _caption(word, "Figure", number, figure.caption)


def _paragraph(word: Any, text: str, style: str = "Normal") -> Any:
    return word.add_paragraph(NOT_TEXT.sub("", text), style)


def _run(paragraph: Any, text: str) -> Any:
    return paragraph.add_run(NOT_TEXT.sub("", text))


def _caption(word: Any, noun: str, number: int | None, text: str) -> Any:
    """Its number is a field, so that Word renumbers it in a manuscript."""
    paragraph = _paragraph(word, "", "Caption")
    if number:
        _run(paragraph, f"{noun} ").bold = True
        _field(paragraph, f"SEQ {noun} \\* ARABIC", str(number), is_bold=True)
        _run(paragraph, ". ").bold = True
    _run(paragraph, text)
    return paragraph


def _field(paragraph: Any, code: str, shown: str, is_bold: bool = False) -> None:
    begin, instruction, separate, result, end = runs = [paragraph.add_run() for _ in range(5)]
    for run, kind in ((begin, "begin"), (separate, "separate"), (end, "end")):
        _child(run.element, "fldChar", fldCharType=kind)
    _child(instruction.element, "instrText").text, result.text = code, shown
    for run in runs:
        run.bold = is_bold


def _table(word: Any, table: Table) -> None:
    body = [(row.style, [cell.text for cell in cells]) for row, cells in typeset(table)]
    rows = [("header", list(table.header)), *body] if table.header else body
    total = _text_width(word)
    widths = [Emu(int(total * share)) for share in column_shares(table, total / _LETTER)]
    made = word.add_table(0, len(widths))
    made.autofit = False
    for column, width in zip(made.columns, widths, strict=True):
        column.width = width
    is_whole, style = lines(table) <= _WHOLE_TABLE, word.styles["Table Text"].style_id
    for place, (look, texts) in enumerate(rows):
        row = made.add_row()._tr
        _child(row.get_or_add_trPr(), "cantSplit")
        if look == "header":
            _child(row.trPr, "tblHeader")
        is_last = place == len(rows) - 1
        is_kept = is_whole or look == "group" or not 2 < place < len(rows) - 3
        rules = {"top": place == 0, "bottom": is_last or look == "header"}
        for column, (element, text) in enumerate(zip(row.tc_lst, texts, strict=False)):
            if any(rules.values()):
                borders = _child(element.get_or_add_tcPr(), "tcBorders")
                for side in filter(rules.get, rules):
                    _child(borders, side, val="single", sz="6", color=_INK)
            if look == "header":
                _child(element.get_or_add_tcPr(), "vAlign", val="bottom")
            paragraph = _Cell(element, made).paragraphs[0]
            paragraph._p.style = style  # by its id, since finding it by name is slow
            if is_kept and (not is_last or table.footnote):
                paragraph.paragraph_format.keep_with_next = True
            if column >= table.text_columns:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            elif look == "nested" and column == 0:
                paragraph.paragraph_format.left_indent = Pt(10)
            run = _run(paragraph, text)
            if look in ("header", "marked"):
                run.bold = True
            elif look == "group" and column == 0:
                run.italic = True


def _text_width(word: Any) -> int:
    return int(word.sections[0].page_width - 2 * _MARGIN)


def _child(parent: Any, tag: str, **attributes: str) -> Any:
    """For what python-docx has no name for."""
    child = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): text for name, text in attributes.items()})
    parent.append(child)
    return child
