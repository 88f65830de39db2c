import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr, ndtri
from support import assert_agrees

import glmreport as gr


def test_only_the_ranks_matter():
    y = np.repeat([0, 1], 60)
    x = np.random.default_rng(0).normal(y, 1 + y)
    fitted = gr.roc(y, x).binormal()
    assert gr.roc(y, np.exp(3 * x)).binormal().table().equals(fitted.table())
    mirrored = gr.roc(y, x, direction="lower").binormal()
    assert_agrees([mirrored.a, mirrored.b, mirrored.se], [-fitted.a, fitted.b, fitted.se])


@pytest.mark.parametrize(("a", "b", "rate"), [(1.2, 0.5, 0.3), (5, 1, 0.5), (0.3, 4, 0.01)])
def test_many_scores_recover_the_true_curve(a, b, rate):
    rng = np.random.default_rng(0)
    y = rng.random(200_000) < rate
    fitted = gr.roc(y, rng.normal(y * a / b, np.where(y, 1 / b, 1))).binormal().table()
    assert (np.abs(fitted.estimate - [a, b, ndtr(a / np.hypot(1, b))]) < 3 * fitted.se).all()


@given(st.lists(st.integers(1, 300), min_size=6, max_size=6))
def test_three_ratings_are_fitted_exactly(counts):
    curve = gr.roc([0, 0, 0, 1, 1, 1], [1, 2, 3] * 2, freq=counts)
    fitted, points = curve.binormal(), curve.table()[:2]
    assert_agrees(ndtr(fitted.a + fitted.b * ndtri(1 - points.specificity)), points.sensitivity)


@pytest.mark.parametrize("order", ["000111", "00100", "01", "110011", "0011100"])
def test_degenerate_data_get_a_message(order):
    with pytest.raises(gr.GlmReportError, match="No binormal curve"):
        gr.roc(list(map(int, order)), range(len(order))).binormal()
