"""Blocks are in no file's format: a renderer that knows nothing of HTML can draw them all."""

import pickle
import re
from contextlib import contextmanager
from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose

import glmreport as gr
from glmreport.display.numbers import numbers_in
from glmreport.display.table import Row, Table
from glmreport.plots.style import detached_axes
from glmreport.reporting import blocks, writing
from glmreport.reporting.calculator import Calculator
from glmreport.reporting.options import Options
from glmreport.reporting.render.flat import Picture, flatten
from glmreport.reporting.render.html import to_html


def picture(plot):
    plot(ax := detached_axes(4, 3))
    assert ax.has_data()
    return f"[{ax.get_xlabel()} against {ax.get_ylabel()}]"


def as_text(part):
    match part:
        case str() | Table():
            return str(part)
        case blocks.Heading(text) | blocks.Note(text) | blocks.Code(text):
            return text
        case blocks.Formulas(parts) | blocks.Panels(parts):
            pass
        case blocks.Figure(plot, caption):
            parts = [picture(plot), caption]
        case blocks.Forest(table):
            parts = [table, picture(part.plot)]
        case blocks.Explorer(roc, distributions, stops, start):
            parts = [roc, distributions, stops[start].condition, *stops[start].tables]
        case blocks.Summary():
            pairs = map(" ".join, [*part.key_figures, *part.findings])
            parts = [part.headline, *part.paragraphs, *pairs, *part.cautions, part.figure or ""]
        case _:
            raise TypeError(part)
    return "\n".join(map(as_text, parts))


def test_a_plain_text_renderer_draws_every_block(heart, t4, made, monkeypatch, tmp_path):
    seen = set()

    def render(document, *_):
        parts = [block for section in document.sections for block in section.blocks]
        seen.update(map(type, parts))
        return "\n".join(map(as_text, parts))

    monkeypatch.setattr(writing, "to_html", render)
    reports = {
        "[1 − specificity against Sensitivity]": [heart],
        "band ≤ 2": [t4],
        "Differences in AUC": [gr.roc("y ~ x + z", made)],
        "Analysis of deviance": [heart.update(". ~ treat"), heart, heart.update(link="probit")],
        "Rate ratios, with a forest plot": [gr.glm("count ~ x * b + g", made, family="poisson")],
    }
    for phrase, results in reports.items():
        text = gr.report(*results, to=tmp_path / "r.html").read_text(encoding="utf-8")
        assert phrase in text
        assert "<svg" not in text
    assert seen == {*get_args(blocks.Block), Calculator}


def test_a_block_that_the_renderer_does_not_know_is_an_error():
    class Nomogram:
        pass

    document = blocks.Document("", "", [blocks.Section("fit", "Fit", [Nomogram()])])
    with pytest.raises(TypeError, match="cannot draw a block of type Nomogram"):
        to_html(document, Options(), is_pdf=False)


def test_templates_reach_the_drawings_through_the_blocks(heart, write, tmp_path):
    (tmp_path / "blocks.html").write_text(
        """{% macro show(block) %}{% set name = kind(block) %}
        {% if name == "Summary" %}{{ picture(block.figure.svg, 1) }}
        {% elif name == "Forest" %}{{ block.marks|length }} marks, {{ block.ticks[0][1] }} first
        {% elif name == "Explorer" %}{{ block.label }} in {{ block.tables|length }} tables
        {% endif %}{% endmacro %}"""
    )
    page = write(heart, templates=tmp_path, sections=["summary", "coefficients", "cutoffs"])
    assert "1 − specificity" in page.section("summary")
    assert "4 marks, 0.1 first" in page.section("coefficients")
    assert "≥ 0.5 in 2 tables" in page.section("cutoffs")


def test_cells_keep_the_exact_numbers_that_they_show(heart, monkeypatch, tmp_path):
    found = []
    monkeypatch.setattr(writing, "to_html", lambda document, *_: found.append(document) or "")
    heart.report(tmp_path / "r.html", sections=["coefficients"])
    forest, _, raw = (b for b in found[0].sections[0].blocks if not isinstance(b, blocks.Note))
    shown = [[x for cell in row.cells for x in numbers_in(cell)] for row in raw.rows]
    assert_allclose(shown, heart.table().iloc[:, :4], rtol=1e-12)
    expected = np.exp(heart.table().loc["anx", ["estimate", "lower", "upper"]].to_numpy(float))
    assert_allclose(forest.values[-1], expected, rtol=1e-9)
    assert numbers_in(pickle.loads(pickle.dumps(raw)).rows[0].cells[1]) == (shown[0][0],)


def test_a_slow_report_shows_progress(heart, monkeypatch, tmp_path):
    steps = []

    @contextmanager
    def progress(total, label):
        yield steps.append
        assert 0 < sum(steps) < total

    monkeypatch.setattr(writing, "progress", progress)
    heart.report(tmp_path / "r.docx", sections=["fit"])
    assert steps == [1, 1]


def test_the_forest_of_subgroups_draws_their_estimates(made, monkeypatch, tmp_path):
    fit, found = gr.glm("y ~ b + x", made), []
    monkeypatch.setattr(writing, "to_html", lambda document, *_: found.append(document) or "")
    fit.report(tmp_path / "r.html", exposure="b", subgroups="g", sections=["subgroups"])
    values = found[0].sections[0].blocks[1].values
    expected = fit.subgroups("b", "g").table()[["estimate", "lower", "upper"]]
    assert_allclose(values[~np.isnan(values[:, 0])], expected)


def test_a_page_and_pictures_draw_a_long_forest_on_one_axis():
    lines = [(1e5, 10, 1e9), (0.1, 0.01, 1), *[(1, 0.5, 2)] * 38]
    rows = [Row(["x", *blocks.Effect("", *line, 0.5, True).cells()]) for line in lines]
    forest = blocks.Forest(Table("", ["", "Ratio", "CI"], rows), "Ratio", is_ratio=True)
    document = blocks.Document("", "", [blocks.Section("coefficients", "", [forest])])
    # From 10^-2 to the limit of 10^3, and a tenth of that span on each side.
    first, second = (
        p.figure.plot(detached_axes(4, 3)) for p in flatten(document, ()) if isinstance(p, Picture)
    )
    assert_allclose(np.log10([first.get_xlim(), second.get_xlim()]), [[-2.5, 3.5]] * 2)
    bars = np.log10([segment[:, 0] for segment in first.collections[0].get_segments()[:2]])
    assert_allclose(bars, [[1, 3.5], [-2, 0]], atol=1e-12)
    assert [line.get_marker() for line in first.lines].count(">") == 1
    page = to_html(document, Options(), is_pdf=False)
    shown = re.findall(r'"bar" style="left:([\d.]+)%;width:([\d.]+)%', page)[:2]
    assert_allclose(np.array(shown, float).cumsum(axis=1), (bars + 2.5) / 6 * 100, atol=0.05)
    assert (page.count('"arrow right"'), page.count('class="point"')) == (1, 39)
