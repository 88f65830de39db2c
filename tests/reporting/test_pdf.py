import io
import re

import numpy as np
import pandas as pd
import pypdf
import pytest
import support

import glmreport as gr
from glmreport.display.numbers import fixed
from glmreport.display.table import Row, Table
from glmreport.reporting.blocks import Document, Section
from glmreport.reporting.options import Options
from glmreport.reporting.render.html import to_html
from glmreport.reporting.render.pdf import to_pdf

pytestmark = pytest.mark.skipif(not support.HAS_PDF, reason="PDFs need Pango")


def pages(path):
    return [" ".join(page.extract_text().split()) for page in pypdf.PdfReader(path).pages]


def test_the_heart_report_is_typeset(heart, tmp_path):
    path = heart.report(tmp_path / "heart.pdf", title="Second attack", author="The study team")
    reader, texts = pypdf.PdfReader(path), pages(path)
    for phrase in (
        "observations are too few",
        "Few events",
        "13% higher odds",
        "Sensitivity",
    ):
        assert phrase in texts[0]
    assert all(f"{n} / {len(texts)}" in text for n, text in enumerate(texts, 1))
    for kind in ("Table", "Figure"):
        numbers = sorted(map(int, re.findall(rf"{kind} (\d+)\.", " ".join(texts))))
        assert numbers == list(range(1, len(numbers) + 1)) and len(numbers) > 5
    assert (reader.metadata.title, reader.metadata.author) == ("Second attack", "The study team")
    assert [each.title for each in reader.outline[1]][::11] == ["Summary", "Methods"]
    assert round(reader.pages[0].mediabox.height) == 842
    assert not any(page.images for page in reader.pages)
    fonts = [font.get_object() for font in reader.pages[0]["/Resources"]["/Font"].values()]
    descriptors = [font["/DescendantFonts"][0].get_object()["/FontDescriptor"] for font in fonts]
    assert all({"/FontFile2", "/FontFile3"} & set(each) for each in descriptors)


def test_long_tables_repeat_their_heads_and_stay_on_the_page(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(400, 60)), columns=[f"v{i}" for i in range(60)])
    fit = gr.glm("y ~ .", data.assign(y=rng.integers(0, 2, 400)))
    labels = {"v0": "A very long label " * 12, "v1": "W" * 150, "v2": "Возраст, ηλικία"}
    path = fit.report(
        tmp_path / "wide.pdf", sections=["coefficients"], labels=labels, paper="letter"
    )
    texts, reader = pages(path), pypdf.PdfReader(path)
    assert all("Odds ratio 95% CI" in text for text in texts[:2])
    assert "Возраст, ηλικία" in texts[0]
    assert all(f"v{i}," in " ".join(texts) for i in range(3, 60))
    page, lefts = reader.pages[0], []
    page.extract_text(visitor_text=lambda text, cm, tm, *_: lefts.append(tm[4] * cm[0] + cm[4]))
    assert round(page.mediabox.height) == 792
    assert max(lefts) < page.mediabox.width - 56


def test_a_short_table_does_not_drag_its_section_to_the_next_page(made, tmp_path):
    path = gr.report(gr.roc("y ~ x + z", made), to=tmp_path / "r.pdf")
    assert "Differences in AUC" in pages(path)[0]


def test_the_same_input_gives_the_same_pdf(t4, tmp_path):
    first, second = (
        gr.report(t4, to=tmp_path / n, sections=["summary"]) for n in ("a.pdf", "b.pdf")
    )
    assert pages(first) == pages(second)
    assert "B, good" in pages(first)[0]


def test_a_character_that_no_font_has_gets_a_warning(heart, tmp_path):
    with pytest.warns(gr.GlmReportWarning, match="Install Noto Sans"):
        heart.report(tmp_path / "r.pdf", title="Unassigned \U00050000", sections=["equation"])


def test_rendering_reads_no_file_that_a_style_sheet_names(heart, tmp_path):
    (outside := tmp_path / "outside.css").write_text('h1::after { content: "FETCHED" }')
    (tmp_path / "report.html").write_text(
        f'<link rel="stylesheet" href="{outside.as_uri()}"><h1>{{{{ document.title }}}}</h1>'
    )
    path = heart.report(tmp_path / "r.pdf", templates=tmp_path, sections=["equation"])
    assert pages(path) == ["Logistic regression of heart"]


def test_a_table_of_pages_is_set_without_measuring_and_loses_no_row():
    rows = [Row([f"term {n}", fixed(n * 1.5 - 20), fixed(1 / n, 3)]) for n in range(1, 71)]
    table = Table("Long", ["Term", "Estimate", "p"], rows)
    html = to_html(Document("", "", [Section("fit", "Fit", [table])]), Options(), is_pdf=True)
    assert "<colgroup>" in html
    assert 'style="padding' not in html
    text = " ".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(to_pdf(html))).pages)
    assert re.findall(r"term (\d+)", text) == [str(n) for n in range(1, 71)]
