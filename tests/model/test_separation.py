"""What separation leaves infinite or open, against one linear programme for each answer."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from pytest import approx
from scipy import stats
from support import assert_agrees, dataset

import glmreport as gr
from glmreport.engine import algebra
from glmreport.kinds.glm.solving import hard_cases


def limit_of(vector, walls):
    lowest, highest = (
        scipy.optimize.linprog(
            sign * vector, A_ub=-walls, b_ub=np.zeros(len(walls)), bounds=(-1, 1)
        ).fun
        for sign in (1, -1)
    )
    falls, rises = lowest < -1e-7, highest < -1e-7
    return np.nan if falls and rises else -np.inf if falls else np.inf if rises else 0.0


def parted(seed, rows=40, columns=4):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return data.assign(y=(data.x0 - data.x1 > 0.2) * 1)


@pytest.mark.parametrize("nnls", ["sound", "wrong residual", "stops early"])
@pytest.mark.parametrize(("seed", "rows", "columns"), [(0, 40, 2), (1, 30, 8), (2, 400, 4)])
def test_limits_of_coefficients_and_predictions(seed, rows, columns, nnls, monkeypatch):
    sound = scipy.optimize.nnls
    faulty = {
        "wrong residual": lambda a, b, **options: (sound(a, b, **options)[0], 0.0),
        "stops early": lambda a, b, **options: (sound(a, b, **options)[0] / 2, 0.0),
    }
    monkeypatch.setattr(scipy.optimize, "nnls", faulty.get(nnls, sound))
    data, new = parted(seed, rows, columns), parted(99, 25, columns).drop(columns="y")
    walls = np.column_stack([np.ones(rows), data[new.columns]]) * (2 * data[["y"]].to_numpy() - 1)
    fit = gr.glm("y ~ .", data)
    expected = [limit_of(unit, walls) for unit in np.eye(columns + 1)]
    np.testing.assert_array_equal(fit.coef, expected)
    with warnings.catch_warnings(action="ignore", category=gr.GlmReportWarning):
        predicted = fit.predict(new, type="link")
    expected = [limit_of(np.append(1, row), walls) for row in new.to_numpy()]
    np.testing.assert_array_equal(predicted, expected)


def test_columns_that_give_the_outcome_away_are_named_and_noise_is_not(tmp_path):
    births = dataset("MASS/birthwt").sort_values("bwt").assign(id=np.arange(189))
    fit = gr.glm("low ~ age + lwt + bwt + id", births)
    assert fit.coef[["age", "lwt"]].isna().all()
    assert fit.separated == ["bwt", "id"]
    assert "Each of bwt, id separates on its own" in fit.notes[0]
    page = fit.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("Each of bwt, id separates on its own") == 2
    assert np.isfinite(fit.update(". ~ . - bwt - id").se).all()


def test_a_combination_that_separates_blames_no_single_column():
    fit = gr.glm("y ~ .", parted(0, 200))
    assert list(fit.coef[["x0", "x1"]]) == [np.inf, -np.inf]
    assert "No one column does this alone" in fit.notes[0]
    assert np.isfinite(fit.update(method="firth").coef).all()


@pytest.mark.parametrize("options", [{"family": "quasibinomial"}, {"cov": "HC1"}], ids=str)
def test_firth_is_advised_only_where_it_can_be_used(options):
    fit = gr.glm("low ~ age + factor(ptl)", dataset("MASS/birthwt"), **options)
    assert "merge rare levels" in fit.notes[0] and "firth" not in fit.notes[0]
    assert np.isfinite(fit.update(". ~ age + factor(pmin(ptl, 2))").se).all()


def test_a_profile_looks_for_separation_once_for_each_infinite_estimate(monkeypatch):
    data, searches, suspects = parted(3, 120, 6), [], hard_cases._suspects
    fit = gr.glm("y ~ .", data)
    monkeypatch.setattr(hard_cases, "_suspects", lambda *of: searches.append(1) or suspects(*of))
    table = fit.table("profile")
    assert len(searches) <= np.isinf(fit.coef).sum()
    for column, bound in [("x0", table.lower["x0"]), ("x1", table.upper["x1"])]:
        held = fit.update(f". ~ . - {column} + offset({bound:.17g} * {column})")
        assert held.deviance == approx(stats.chi2.ppf(0.95, 1))
    for column in fit.coef.index[1:][fit.coef[1:].isna()]:
        assert fit.update(f". ~ . - {column}").deviance == table.statistic[column] == 0


def sites(empty):
    rng, site = np.random.default_rng(0), np.repeat(np.arange(320), 8)
    x = rng.normal(size=len(site))
    y = rng.poisson(np.exp(1 + x / 3)) * ~np.isin(site, empty)
    return pd.DataFrame({"y": y, "x": x, "site": np.char.mod("s%03d", site)})


@pytest.mark.parametrize("empty", [[], [7, 200], [0, 7]], ids=str)
@pytest.mark.parametrize("formula", ["y ~ x + site", "y ~ site + x + I(2 * x)"])
def test_eliminating_a_large_factor_changes_no_result(formula, empty, monkeypatch):
    data = sites(empty)
    fit = gr.glm(formula, data, family="poisson")
    assert "Wald tests" in str(fit)
    assert (fit.fitted == 0).sum() == 8 * len(empty)
    monkeypatch.setattr(algebra, "WIDE", 10**6)
    plain = gr.glm(formula, data, family="poisson")
    np.testing.assert_allclose(fit.table(), plain.table(), rtol=1e-6, atol=1e-9)
    assert (fit.aliased, fit.separated) == (plain.aliased, plain.separated)
    rest = gr.glm("y ~ x + site", data[fit.fitted > 0], family="poisson")
    assert_agrees(fit.table().loc["x"], rest.table().loc["x"])


@pytest.mark.parametrize(
    ("limit", "seconds", "said"),
    [
        (
            "validation.splitting.plans.REPEATING_SECONDS",
            0.03,
            "repeated 2 times rather than the usual 50, since each refit is costly",
        ),
        ("reporting.sections.model.analysis.LONGEST_REFIT", 0.001, "does not validate it"),
    ],
)
def test_the_report_of_a_wide_separated_fit_says_what_it_spared(
    limit, seconds, said, tmp_path, monkeypatch
):
    monkeypatch.setattr(f"glmreport.{limit}", seconds)  # so that a small fit passes it
    fit = gr.glm("y ~ .", parted(0, 70, 45))
    page = fit.report(tmp_path / "report.html", sections=["summary"]).read_text(encoding="utf-8")
    assert said in page


def test_firth_of_a_table_with_huge_counts_adds_a_half_to_each_cell():
    table = {"y": [0, 1, 0, 1], "x": [0, 0, 1, 1], "n": [100_000, 50, 100_000, 80]}
    fit = gr.glm("y ~ x", table, freq="n", method="firth")
    assert_agrees(fit.coef["x"], np.log(80.5 / 50.5))
