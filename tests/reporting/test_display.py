import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glmreport as gr
from glmreport.display.numbers import rate, with_bounds
from glmreport.display.table import Row, Table
from glmreport.display.typesetting import typeset, unbroken


def column(*texts):
    return [cells[1] for _, cells in typeset(Table("", (), [Row(["", text]) for text in texts]))]


def test_numbers_line_up_on_the_point_and_get_true_signs():
    assert column("-1.5", "10.25", "3", "-Inf", "n-1") == [
        ("−1.5", 0.3, 1),
        ("10.25", 0.3, 0),
        ("3", 1.3, 2.5),
        ("−∞", 0, 2.5),
        ("n-1", 0, 0),
    ]


def test_intervals_line_up_on_their_word():
    assert column("10.50 to 2.00", "1.10 to 12.25") == [
        ("10.50 to 2.00", 0, 1),
        ("1.10 to 12.25", 1, 0),
    ]


def test_a_p_value_stays_on_one_line():
    assert (
        unbroken("group = a, at x ≥ 2 (p < 0.001)") == "group = a, at x\xa0≥\xa02 (p\xa0<\xa00.001)"
    )


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ((1.126, 1.011, 1.255), ["1.13", "1.01", "1.25"]),
        ((1.00012, 1.00005, 1.00019), ["1.00012", "1.00005", "1.00019"]),
        ((0.776, 0.605, 0.996), ["0.776", "0.605", "0.996"]),
        ((0.02, 0.0004, 0.9), ["0.0200", "0.0004", "0.9000"]),
        ((0.02, 0.0078, 0.05), ["0.020", "0.008", "0.050"]),
        ((math.inf, 43.46, math.inf), ["Inf", "43.5", "Inf"]),
    ],
)
def test_ratios_keep_the_digits_that_matter(values, texts):
    assert with_bounds(*values, null=1) == texts


@given(st.floats(-5, 5), st.floats(1e-6, 3))
def test_a_ratio_never_reads_as_its_own_bounds(log_ratio, reach):
    _, lower, upper = with_bounds(*(math.exp(log_ratio + r) for r in (0, -reach, reach)), null=1)
    assert lower != upper


def test_a_notebook_shows_the_reports_tables_with_text_escaped():
    data = gr.datasets.heart().assign(group=["<b>", "a"] * 10)
    html = gr.glm("heart ~ anx + group", data, event=0)._repr_html_()
    assert "<b>" not in html
    assert '<th scope="row">anx</th>' in html
    assert "−0.1" in html


def test_a_rare_rate_keeps_its_digits():
    assert [rate(share) for share in (0.25, 0.0042, 0.00003)] == ["25.0%", "0.42%", "0.0030%"]


def test_wide_characters_line_up_in_a_terminal():
    assert str(Table("", (), [Row(["年齢", "1"]), Row(["age", "2"])])) == "年齢  1\nage   2"


def test_a_notebook_leaves_dollar_signs_as_text(heart):
    assert 'class="glmreport tex2jax_ignore mathjax_ignore"' in heart._repr_html_()
