"""One value far beyond the rest, as a code for a missing one is."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import assert_agrees

import glmreport as gr


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize(("x", "y"), [(999, 1), (-999, 0)])
def test_a_row_that_is_predicted_with_certainty_adds_no_deviance(link, x, y):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=300)})
    data["y"] = (rng.logistic(size=300) < 2 * data.x) * 1
    wild = pd.concat([data, pd.DataFrame({"x": [x], "y": [y]})])
    assert_agrees(*(gr.glm("y ~ x", each, link=link).deviance for each in (wild, data)))


@pytest.mark.parametrize(
    ("family", "link"), [("poisson", "log"), ("binomial", "probit"), ("binomial", "cloglog")]
)
@pytest.mark.parametrize("x", [999, -9999])
def test_a_start_that_a_wild_value_ruins_is_replaced(family, link, x):
    rng, size = np.random.default_rng(0), 34_000
    data = pd.DataFrame({"x": rng.normal(size=size)})
    data["y"] = rng.poisson(np.exp(data.x / 2)).clip(0, 1 if family == "binomial" else None)
    data.loc[20_001] = x, int(x < 0)
    fit = gr.glm("y ~ x", data, family=family, link=link)
    design = np.c_[np.ones(size), data.x]
    eta = design @ fit.coef.to_numpy()
    scores = data.y - np.exp(eta)
    if family == "binomial":
        law = stats.norm if link == "probit" else stats.gumbel_l
        scores = law.pdf(eta) / np.where(data.y, law.cdf(eta), -law.sf(eta))
    assert np.abs(scores @ design * fit.se).max() < 1e-6
