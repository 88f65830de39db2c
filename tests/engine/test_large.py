"""The paths that only many rows take: blocks, threads and the start from a sample."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from support import assert_agrees
from threadpoolctl import threadpool_info, threadpool_limits

import glmreport as gr


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 80_000
    frame = pd.DataFrame({"x": rng.normal(size=n), "year": rng.integers(2000, 2020, n)})
    frame["g"] = rng.choice(list("abcdefghijkl"), n)
    eta = 0.5 * frame.x + 0.003 * (frame.year - 2010) ** 2 + 0.4 * (frame.g < "d") - 1
    frame["y"] = (rng.logistic(size=n) < eta).astype(int)
    frame["k"] = rng.poisson(np.exp(eta))
    frame["rare"] = 0
    frame.loc[[*frame.index[frame.y == 1][:2], *frame.index[frame.y == 0][:3]], "rare"] = 1
    return frame


@pytest.mark.parametrize(
    ("formula", "options", "family"),
    [
        ("y ~ x + g", {}, sm.families.Binomial()),
        ("y ~ x + rare", {}, sm.families.Binomial()),
        ("y ~ x + g", {"link": "probit"}, sm.families.Binomial(sm.families.links.Probit())),
        ("k ~ x + g", {"family": "poisson"}, sm.families.Poisson()),
        ("x ~ k + g", {"family": "gaussian"}, sm.families.Gaussian()),
    ],
)
def test_agrees_with_statsmodels_on_rows_sorted_by_outcome(data, formula, options, family):
    fit = gr.glm(formula, data.sort_values("y"), **options)
    peer = sm.GLM.from_formula(formula, data, family=family).fit(tol=1e-10)
    assert_agrees(fit.deviance, peer.deviance)
    assert_agrees(np.sort(fit.coef), np.sort(peer.params))
    assert_agrees(np.sort(fit.se), np.sort(peer.bse))


@pytest.mark.parametrize("raw", ["{0} + I({0}^2) + I({0}^3)", "g * ({0} + I({0}^2))"])
def test_raw_years_fit_as_centred_ones_do(data, raw):
    data = data.assign(t=data.year - 2010)
    years, centred = (gr.glm(f"y ~ {raw.format(name)}", data) for name in ("year", "t"))
    assert not years.aliased
    assert_agrees(years.fitted, centred.fitted)
    assert_agrees(years.coef.iloc[-1], centred.coef.iloc[-1])
    assert_agrees(years.se.iloc[-1], centred.se.iloc[-1])
    assert_agrees(*(fit.predict(data[:5], interval=True) for fit in (years, centred)))


def test_threads_change_no_digit_and_blas_is_left_as_found(data):
    before = threadpool_info()
    threaded = gr.glm("y ~ x * g", data, cov="HC3")
    assert [pool["num_threads"] for pool in threadpool_info()] == [
        pool["num_threads"] for pool in before
    ]
    with threadpool_limits(1):
        serial = gr.glm("y ~ x * g", data, cov="HC3")
    assert threaded.coef.equals(serial.coef)
    assert threaded.vcov.equals(serial.vcov)


def test_one_separated_level_among_many_rows(data):
    data = data.assign(y=data.y.where(data.g != "k", 0))
    fit, rest = gr.glm("y ~ x + g", data), gr.glm("y ~ x + g", data[data.g != "k"])
    assert fit.separated == ["g[k]"]
    assert_agrees(fit.coef.drop("g[k]"), rest.coef)


@pytest.mark.parametrize("right", ["{} + x", "{} * x", "{} * odd", "odd * {}", "{} * year"])
@pytest.mark.parametrize("pure", ["", "c", "l"])
def test_sum_contrasts_of_many_levels_fit_as_their_columns_do(data, right, pure):
    data = data[:1500].assign(y=data.y.where(data.g != pure, 0), odd=data.year % 2 == 1)
    fit = gr.glm("y ~ " + right.format("C(g, sum)"), data)
    columns = fit.model_matrix()
    assert (columns["C(g, sum)[b]"] == 1 * (data.g == "b") - (data.g == "l")).all()
    plain = pd.DataFrame(columns.to_numpy()[:, 1:]).add_prefix("c")
    dense = gr.glm("y ~ .", plain.assign(y=data.y))
    assert_agrees(fit.deviance, dense.deviance)
    assert_agrees(fit.coef.to_numpy(), dense.coef.to_numpy())
    assert_agrees(fit.se.to_numpy(), dense.se.to_numpy())


def test_firth_profile_of_many_rows_is_that_of_one_fit_at_a_time(data, monkeypatch):
    data = data[:1500].assign(y=data.y.where(data.g != "k", 0), n=data.k + 1)
    together = gr.glm("y ~ x + g + offset(x / 4)", data, method="firth", freq="n").table()
    monkeypatch.setattr("glmreport.kinds.glm.firth.MANY_ROWS", 10**9)
    alone = gr.glm("y ~ x + g + offset(x / 4)", data, method="firth", freq="n").table()
    assert_agrees(together, alone)


def test_a_plain_fit_loads_no_other_kind():
    unneeded = ("glmreport.kinds.mixed", "glmreport.reporting", "scipy.optimize", "jinja2")
    program = (
        "import sys, glmreport as gr; gr.glm('y ~ x', {'y': [0, 1, 0, 1], 'x': [1, 2, 3, 4]});"
        f"assert sys.modules.keys().isdisjoint({unneeded})"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("tails", [np.inf, 3])
def test_the_last_step_spares_a_sweep_and_loses_no_digits(link, tails):
    rng, n = np.random.default_rng(1), 100_000
    x = rng.normal(size=(n, 4)) if np.isinf(tails) else rng.standard_t(tails, size=(n, 4))
    x[:, 3] = rng.random(n) < 0.002
    y = (rng.logistic(size=n) < x @ [0.1, -0.2, 0.05, 1.0] - 1).astype(int)
    fit = gr.glm("y ~ a + b + c + d", dict(zip("abcd", x.T, strict=True), y=y), link=link)
    family = sm.families.Binomial(getattr(sm.families.links, link.title())())
    peer = sm.GLM(y, sm.add_constant(x), family).fit(tol=1e-13, tol_criterion="params")
    np.testing.assert_allclose(fit.coef, peer.params, rtol=0, atol=1e-9)
    np.testing.assert_allclose(fit.se, peer.bse, rtol=5e-7)
    np.testing.assert_allclose(fit.deviance, peer.deviance, rtol=1e-12)
