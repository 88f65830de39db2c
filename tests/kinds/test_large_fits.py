"""Shortcuts that many rows allow change no answer."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from support import assert_agrees

import glmreport as gr


@pytest.mark.parametrize("copies", [200, 600, 5_000])
def test_a_steady_penalty_gives_the_exact_profile(copies, monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(400, 6))).add_prefix("x").assign(rare=np.arange(400) < 30)
    data = data.assign(y=rng.logistic(size=400) < data.x0 - 1, n=copies)
    quick = gr.glm("y ~ . - n", data, method="firth", freq="n").table()
    monkeypatch.setattr("glmreport.kinds.glm.firth.STEADY", 0.0)
    exact = gr.glm("y ~ . - n", data, method="firth", freq="n").table()
    assert_agrees(quick.statistic, exact.statistic)
    for bound in ("lower", "upper"):
        assert_agrees(quick[bound] - quick.estimate, exact[bound] - exact.estimate)


def test_a_large_multinomial_fit_has_no_score_and_the_exact_information():
    rng = np.random.default_rng(0)
    x = np.c_[np.ones(60_000), rng.normal(size=(60_000, 9))]
    y = (x @ rng.normal(0, 0.3, (10, 3)) + rng.gumbel(size=(60_000, 3))).argmax(axis=1)
    fit = gr.glm("y ~ .", pd.DataFrame(x[:, 1:]).add_prefix("x").assign(y=y), family="multinomial")
    p = softmax(np.c_[np.zeros(len(y)), x @ fit.coef.to_numpy().reshape(2, 10).T], axis=1).T
    blocks = [[(x.T * p[j] * ((j == k) - p[k])) @ x for k in (1, 2)] for j in (1, 2)]
    covariance = np.linalg.inv(np.block(blocks))
    score = np.concatenate([((y == j) - p[j]) @ x for j in (1, 2)])
    assert score @ covariance @ score < 1e-14
    assert_agrees(fit.se, np.sqrt(covariance.diagonal()))
