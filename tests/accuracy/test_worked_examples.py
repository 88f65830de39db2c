"""Published figures for the thyroxine test and the heart study, and the grade scales."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glmreport as gr
from glmreport.accuracy import format_auc, grade_table


@pytest.fixture(scope="module")
def t4():
    return gr.roc("hypothyroid ~ band", gr.datasets.t4(), freq="patients", direction="lower")


@pytest.mark.parametrize(
    ("band", "cells", "sensitivity", "specificity"),
    [
        (1, (18, 1, 14, 92), 0.56, 0.99),
        (2, (25, 18, 7, 75), 0.78, 0.81),
        (3, (29, 54, 3, 39), 0.91, 0.42),
    ],
)
def test_t4_cutoffs(t4, band, cells, sensitivity, specificity):
    at = t4.at(band)
    assert (at.tp, at.fp, at.fn, at.tn) == cells
    assert (round(at.sensitivity, 2), round(at.specificity, 2)) == (sensitivity, specificity)
    assert tuple(t4.table().iloc[band - 1, :5]) == (band, *cells)


def test_t4_likelihood_ratios(t4):
    ratios = t4.likelihood_ratios().table()["estimate"]
    assert [round(ratios.iloc[0], 1), *ratios.iloc[1:].round(2)] == [52.3, 1.20, 0.32, 0.22]
    assert list(t4.likelihood_ratios([2]).table()["events"].items()) == [
        ("1 to 2", 25),
        ("3 to 4", 7),
    ]


def test_t4_areas(t4):
    assert (round(t4.auc, 5), round(t4.se, 5)) == (0.85215, 0.04485)
    smooth = t4.binormal()
    assert (round(smooth.a, 4), round(smooth.b, 4)) == (1.2044, 0.4627)
    assert (round(smooth.auc, 5), round(smooth.se, 5)) == (0.86282, 0.04938)


def test_heart_curve_is_apparent_and_cuts_at_the_event_rate():
    heart = gr.datasets.heart()
    curve = gr.glm("heart ~ treat + anx", heart).roc()
    assert curve.auc == 0.86
    assert curve.grade().kind == "apparent"
    assert "Apparent AUC 0.86" in repr(curve.grade())
    assert gr.glm("heart ~ anx", heart[2:]).roc().at().cutoff == pytest.approx(8 / 18)


@pytest.mark.parametrize(
    ("auc", "letter", "academic", "descriptive"),
    [
        (1, "A", "excellent", "excellent"),
        (0.9, "A", "excellent", "excellent"),
        (0.8996, "B", "good", "very good"),
        (0.1 + 0.7, "B", "good", "very good"),  # a hair under 0.8
        (0.7, "C", "fair", "good"),
        (0.6, "D", "poor", "average"),
        (0.5, "F", "fail", "poor"),
        (0.499, None, "worse than chance", "worse than chance"),
    ],
)
def test_grade_scales(auc, letter, academic, descriptive):
    assert (gr.grade(auc).letter, gr.grade(auc).label) == (letter, academic)
    assert gr.grade(auc, "descriptive").label == descriptive
    assert "descriptive scale" in repr(gr.grade(auc, "descriptive"))


@pytest.mark.parametrize("scale", [{"useful": 0.75, "weak": 0.6}, {0.6: "weak", 0.75: "useful"}])
def test_a_scale_of_ones_own(scale):
    labels = [gr.grade(auc, scale).label for auc in (0.75, 0.7, 0.55, 0.4)]
    assert labels == ["useful", "weak", "below weak", "worse than chance"]
    assert format_auc(0.7496, scale) == "0.7496"


def test_a_grade_carries_the_span_of_its_interval(t4):
    assert t4.grade().span == ("fair", "excellent")
    assert "cannot tell" in gr.grade(0.6, interval=(0.45, 0.7)).notes[0]


@given(st.sampled_from([0.5, 0.6, 0.7, 0.8, 0.9, 1.0]), st.floats(-0.01, 0), st.integers(1, 4))
def test_a_printed_auc_never_contradicts_its_grade(edge, gap, decimals):
    printed = format_auc(edge + gap, decimals=decimals)
    assert gr.grade(float(printed)).label == gr.grade(edge + gap).label


def test_grade_table_marks_each_result():
    table = grade_table({"small": gr.grade(0.65), "big": gr.grade(0.8996)})
    marked = [tuple(row.cells[1:]) for row in table.rows if row.style == "marked"]
    assert marked == [("B, good", "big: 0.8996"), ("D, poor", "small: 0.65")]


@pytest.mark.parametrize(
    "arguments", [(86,), (float("nan"),), ("0.8",), (0.8, "school"), (0.8, {}), (0.8, {"a": 2})]
)
def test_bad_grades_are_refused(arguments):
    with pytest.raises(gr.GlmReportError):
        gr.grade(*arguments)
