"""Penalised fits: their optimum, their folds, and what they refuse to show."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit
from support import dataset

import glmreport as gr
from glmreport.plots import style
from glmreport.procedures.penalties import estimator

BIRTHS = "low ~ age + lwt + factor(race) + smoke + ptl + ht + ui + ftv"


def noisy(seed, n=120, p=8):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))
    y = rng.binomial(1, expit(x[:, 0] - x[:, 1]))
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def assert_optimal(fit, residuals, mix):
    """Karush, Kuhn and Tucker's conditions, from each row's score."""
    x = np.asarray(fit.model_matrix())[:, 1:]
    scale = x.std(axis=0)
    coef = fit.coef.to_numpy()[1:] * scale
    pull = residuals @ x / len(x) / scale / fit.strength - (1 - mix) * coef
    assert abs(residuals.mean()) < 1e-7
    assert_allclose(pull[coef != 0], mix * np.sign(coef[coef != 0]), atol=1e-5)
    assert (np.abs(pull[coef == 0]) <= mix + 1e-5).all()


@pytest.mark.parametrize("mix", [0, 0.4, 1])
@pytest.mark.parametrize("shape", [(120, 8), (30, 70), (1700, 30)])
def test_a_tuned_fit_is_the_optimum_at_its_strength(shape, mix):
    data = noisy(1, *shape).assign(twin=lambda d: d.x0)
    fit = gr.glm("y ~ .", data, penalty=gr.Penalty(mix))
    assert_optimal(fit, (data.y - fit.fitted).to_numpy(), mix)
    assert fit.strength == fit.steps["tuning"].table()["deviance"].idxmin()


def test_separated_rows_and_a_constant_column_have_finite_estimates():
    data = noisy(2).assign(y=lambda d: (d.x0 > 0) * 1, same=0.1)
    fit = gr.glm("y ~ .", data, penalty="lasso")
    assert np.isfinite(fit.coef).all() and fit.coef["same"] == 0 and "x0" in fit.selected


def test_a_negative_binomials_shape_is_the_best_for_its_means():
    data = dataset("MASS/quine")
    fit = gr.glm("Days ~ .", data, family="negative_binomial", penalty="elastic_net")
    y, mean = data.Days.to_numpy(), fit.fitted.to_numpy()
    assert_optimal(fit, (y - mean) / (1 + mean / fit.shape), 0.5)
    best = optimize.minimize_scalar(
        lambda shape: -stats.nbinom.logpmf(y, shape, shape / (shape + mean)).sum(), bounds=(0.1, 9)
    )
    assert fit.shape == pytest.approx(best.x, rel=1e-4)


def test_ridges_effective_df_is_the_trace_of_the_hat_matrix():
    data = noisy(3)
    fit = gr.glm("y ~ .", data, penalty=gr.Penalty(0, 0.1))
    x, risk = np.asarray(fit.model_matrix()), fit.fitted.to_numpy()
    information = x.T * risk * (1 - risk) @ x / len(x)
    hat = np.linalg.solve(information + 0.1 * np.diag(x.var(axis=0)), information)
    assert fit._model.df_effective == pytest.approx(np.trace(hat))


@pytest.fixture
def dealt(monkeypatch):
    """The first predictor and the inner fold of each row, for every tuning."""
    seen, inner_folds = [], estimator.inner_folds

    def record(rows, *arguments):
        folds = inner_folds(rows, *arguments)
        seen.append(pd.DataFrame({"x": rows.x.dense[:, 1], "fold": folds}))
        return folds

    monkeypatch.setattr(estimator, "inner_folds", record)
    return seen


def test_a_bootstraps_copies_share_an_inner_fold(dealt):
    gr.glm("y ~ .", noisy(4), penalty="lasso").bootstrap(3)
    assert len(dealt) == 4 and dealt[-1].x.duplicated().any()
    assert all(each.groupby("x").fold.nunique().max() == 1 for each in dealt)


def test_a_cluster_shares_an_inner_fold(dealt):
    clusters = np.arange(120) // 4
    gr.glm("y ~ .", noisy(4), penalty="lasso", cluster=clusters)
    assert dealt[0].groupby(clusters).fold.nunique().max() == 1 and dealt[0].fold.nunique() == 10


def test_a_table_of_counts_keeps_each_patterns_outcomes_together(dealt):
    table = pd.concat([noisy(5, 20, 2).assign(y=y, n=5 + y) for y in (0, 1)])
    gr.glm("y ~ x0 + x1", table, freq="n", penalty="lasso")
    assert dealt[0].groupby("x").fold.nunique().max() == 1


def test_stacked_copies_give_the_fit_of_the_rows_themselves():
    model = gr.glm("y ~ .", noisy(6), penalty="lasso")._model
    stacked = model.refit(np.tile(np.arange(model.nrows), 3))
    assert stacked.strength == pytest.approx(model.strength)
    assert_allclose(stacked.parameters.values, model.parameters.values, atol=1e-7)


def test_no_p_value_or_interval_is_shown(tmp_path):
    fit = gr.glm(BIRTHS, dataset("MASS/birthwt"), penalty=gr.Penalty(strength=0.03, always="age"))
    columns = ["se", "p", "lower", "upper"]
    tables = fit.table(), fit.marginal_effects(), fit.contrasts("smoke").table(), fit.odds_ratios()
    assert all(table.filter(columns).isna().all(axis=None) for table in tables)
    assert fit.predict(interval=True).filter(columns).isna().all(axis=None)
    for refused in (fit.anova, fit.variable_tests, lambda: fit.wald_test("age = 0")):
        with pytest.raises(gr.GlmReportError):
            refused()
    sections = ["summary", "building", "coefficients", "curves", "fit", "methods"]
    validation = fit.cross_validate(3, repeats=1)
    page = fit.report(tmp_path / "r.html", sections=sections, validation=validation).read_text()
    assert not re.search(r"\bp\s*(=|<|&lt;)\s*0|>p<|Wald", page + str(fit))
    assert "gr.Penalty(strength=0.03, always=(" in page and "Standardised coefficient" in page
    assert "ftv" not in fit.selected and "age" in fit.selected
    assert pickle.loads(pickle.dumps(fit)).coef.equals(fit.update().coef)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (BIRTHS, {"penalty": "l1"}, "not known"),
        (BIRTHS, {"select": "backward"}, "selects by itself"),
        (BIRTHS, {"shrink": True}, "shrinks already"),
        (BIRTHS, {"method": "firth"}, "Firth"),
        (BIRTHS, {"link": "log"}, "default link"),
        (BIRTHS, {"cov": "HC1"}, "no standard errors"),
        (BIRTHS, {"cluster": "race"}, "at least 5"),
        (BIRTHS, {"penalty": gr.Penalty(always="bwt")}, "not a term"),
        ("low ~ 0 + age", {}, "intercept"),
        ("low ~ age", {"penalty": gr.Penalty(always="age")}, "every term"),
        ("low ~ age + bwt", {"penalty": gr.Penalty(always="bwt")}, "separate"),
        ("race ~ age", {"family": "multinomial"}, "one equation"),
    ],
)
def test_what_has_no_sound_meaning_is_refused(formula, options, message):
    with pytest.raises(gr.GlmReportError, match=message):
        gr.glm(formula, dataset("MASS/birthwt"), **{"penalty": "lasso"} | options)


@pytest.mark.parametrize(
    "given",
    [{"mix": 2}, {"strength": 0}, {"strength": 1, "rule": "1se"}, {"folds": 1}, {"always": 3}],
)
def test_bad_details_are_refused(given):
    with pytest.raises(gr.GlmReportError, match=next(iter(given))):
        gr.Penalty(**given)


@pytest.mark.parametrize("step", ["penalty", "tuning"])
def test_two_penalties_share_a_plot(step):
    ax = style.detached_axes(4, 4)
    for name in ("lasso", "ridge"):
        fit = gr.glm("heart ~ treat + anx", gr.datasets.heart(), penalty=name)
        fit.steps[step].plot(ax, label=name)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["lasso", "ridge"]


@pytest.mark.parametrize("penalty", ["lasso", "ridge"])
@pytest.mark.parametrize(("family", "usual"), [("binomial", 0), ("binomial", 1), ("poisson", 0)])
def test_a_single_event_cannot_tune_a_penalty_but_can_be_given_one(penalty, family, usual):
    rows = noisy(0, 25, 3).assign(y=[1 - usual] + [usual] * 24)
    with pytest.raises(gr.GlmReportError, match=r"events to tune a penalty.*Give the strength"):
        gr.glm("y ~ .", rows, family=family, penalty=penalty)
    fit = gr.glm("y ~ .", rows, family=family, penalty=gr.Penalty(strength=0.01))
    assert_optimal(fit, rows["y"].to_numpy() - fit.fitted.to_numpy(), 1)
