"""Separated, aliased and degenerate fits, against brute force."""

import warnings

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.optimize import minimize
from support import dataset

import glmreport as gr

RISE = stats.chi2.ppf(0.95, 1)
BIRTHS = dataset("MASS/birthwt").assign(three=lambda d: (d["ptl"] == 3) * 1)
LINE = pd.DataFrame({"x": np.arange(1.0, 11), "y": [0] * 5 + [1] * 5})
ZEROS = pd.DataFrame(
    {"y": [0, 0, 0, 2, 5, 1, 3, 0], "a": [1, 1, 1, 0, 0, 0, 0, 0], "x": [1, 4, 2, 3, 9, 2, 4, 1]}
)


def rise_at(fit, column, value):
    return fit.update(f". ~ . - {column} + offset({value:.17g} * {column})").deviance - fit.deviance


@pytest.mark.parametrize(
    ("formula", "data", "options"),
    [
        ("low ~ age + lwt + three", BIRTHS, {}),
        ("low ~ age + lwt + three", BIRTHS, {"link": "probit"}),
        ("y ~ x", LINE, {}),
        ("y ~ x", LINE.assign(x=LINE["x"] * 1e-4), {"link": "cloglog"}),
        ("y ~ x", LINE.assign(x=LINE["x"] + 2000), {}),
        ("y ~ a + x", ZEROS, {"family": "poisson"}),
    ],
)
def test_under_separation_an_infinite_estimate_has_one_finite_bound(formula, data, options):
    fit = gr.glm(formula, data, **options)
    table, tests = fit.table("profile"), fit.anova().table()
    assert fit.separated
    for column, row in table[1:].iterrows():
        bounds = [bound for bound in row[["lower", "upper"]] if bound != row["estimate"]]
        assert len(bounds) == (1 if column in fit.separated else 2)
        assert [rise_at(fit, column, bound) for bound in bounds] == approx([RISE] * len(bounds))
        assert row["statistic"] == approx(rise_at(fit, column, 0), rel=1e-6)
        assert row["p"] == approx(tests.loc[column, "p"])
    assert np.isfinite(table.loc["Intercept", ["lower", "upper"]]).any()
    assert "profile intervals" in repr(fit)


def test_predictors_that_each_separate_alone_have_no_bounds():
    fit = gr.glm("y ~ x + z", LINE.assign(z=[1, 3, 2, 1, 2, 7, 9, 8, 9, 7]))
    table = fit.table("profile")[1:]
    assert list(table["p"]) == [1, 1]
    assert np.isinf(table[["lower", "upper"]]).all(axis=None)


def test_what_rests_on_an_infinite_estimate_has_no_wald_test():
    fit = gr.glm("low ~ age + three", BIRTHS)
    regular = gr.glm("low ~ age", BIRTHS[BIRTHS["three"] == 0])
    tests = fit.anova(test="wald")
    assert tests.table().loc["age", "p"] == approx(regular.table().loc["age", "p"])
    assert np.isnan(tests.table().loc["three", "p"]) and "separation" in tests.notes[0]
    with pytest.raises(gr.GlmReportError, match="infinite"):
        fit.wald_test("three = age")
    with pytest.warns(gr.GlmReportWarning, match="three"):
        effects = fit.marginal_effects()
    assert effects.loc["three", "estimate"] == approx(-regular.predict(BIRTHS).mean())
    assert np.isnan(effects.loc["three", "se"])
    expected = regular.marginal_effects().loc["age", ["estimate", "se"]] * 188 / 189
    assert list(effects.loc["age", ["estimate", "se"]]) == approx(list(expected))
    influence = fit.influence().table().dropna()
    # As in R, Cook's distance is over the whole model's 3 coefficients, not the 2 finite ones.
    np.testing.assert_allclose(influence, regular.influence().table() * [1, 1, 2 / 3], 1e-6)
    crude = fit.describe().cross_tables["three"]
    assert (crude.odds_ratio, crude.lower) == (0, 0)
    assert crude.upper == approx(39 * 130 / 59, rel=1e-6)  # where the one row's chance is 2.5%


def test_the_score_test_needs_only_the_smaller_fit():
    fit = gr.glm("low ~ three", BIRTHS)
    pearson = stats.chi2_contingency(pd.crosstab(BIRTHS.low, BIRTHS.three), correction=False)
    assert fit.anova(test="score").table()["statistic"].iloc[0] == approx(pearson.statistic)
    assert gr.compare(fit.update(". ~ 1"), fit, test="score").tests[1].p == approx(pearson.pvalue)


@pytest.mark.parametrize("options", [{}, {"method": "firth"}, {"cov": "HC1"}], ids=str)
def test_an_aliased_column_changes_no_other_result(options):
    plain = gr.glm("low ~ age + lwt + smoke", BIRTHS, **options)
    fit = plain.update(". ~ . + I(age - 2 * lwt)")
    np.testing.assert_allclose(fit.table()[:4], plain.table(), 1e-6)
    for test in (None, "wald"):
        tests = fit.anova(test=test).table()
        assert list(tests["df"]) == [0, 0, 1, 0]
        assert tests.loc["smoke", "p"] == approx(plain.anova(test=test).tests["smoke"].p)
        np.testing.assert_allclose(
            fit.anova(1, test).table()[:3], plain.anova(1, test).table(), 1e-6
        )
    np.testing.assert_allclose(fit.marginal_effects()["se"], plain.marginal_effects()["se"], 1e-6)
    assert fit.wald_test("age + I(age - 2 * lwt)").p == approx(plain.wald_test("age").p)
    with pytest.raises(gr.GlmReportError, match="aliased"):
        fit.wald_test("age")
    assert "same model" in gr.compare(plain, fit).notes[0]


def test_effects_that_need_an_empty_cell_are_not_made_up():
    fit = gr.glm("mpg ~ factor(cyl) * factor(gear)", dataset("datasets/mtcars"), family="gaussian")
    with pytest.warns(gr.GlmReportWarning, match="aliased"):
        effects = fit.marginal_effects("cyl")
    assert list(effects["estimate"].isna()) == [False, True]
    assert "empty cells" in fit.anova(3).notes[-1]


@pytest.mark.parametrize("term", ["age + I(age > 25)", "I(age * (age > 25))", "sqrt(age - 14)"])
def test_a_predictor_with_a_jump_or_an_edge_has_no_slope(term):
    fit = gr.glm(f"low ~ {term} + lwt", BIRTHS)
    with pytest.warns(gr.GlmReportWarning, match="no slope"):
        assert list(fit.marginal_effects()["estimate"].isna()) == [True, False]


def test_a_year_and_its_square_keep_their_digits():
    data = dataset("carData/Arrests")
    raw, centred = (
        gr.glm(f"released ~ checks + {x} + I({x}^2)", data) for x in ("year", "I(year - 2000)")
    )
    np.testing.assert_allclose(raw.table("profile").iloc[3], centred.table("profile").iloc[3], 1e-6)
    np.testing.assert_allclose(raw.anova(1).table(), centred.anova(1).table(), 1e-6)
    effects = [fit.marginal_effects()[["estimate", "se"]] for fit in (raw, centred)]
    np.testing.assert_allclose(*effects, 1e-5)


def test_more_restrictions_than_clusters_are_not_tested():
    fit = gr.glm("low ~ factor(pmin(ftv, 3)) + age", BIRTHS, cluster="race")
    tests = fit.anova()
    assert list(tests.table()["p"].isna()) == [True, False] and "singular" in tests.notes[-1]
    assert "cannot be computed" in repr(fit)


@pytest.mark.parametrize(
    ("formula", "data", "options"),
    [
        ("low ~ 1", BIRTHS, {}),
        ("low ~ 1", BIRTHS, {"method": "firth"}),
        ("low ~ 0 + age", BIRTHS, {"method": "firth"}),
        ("low ~ 0 + factor(race)", BIRTHS, {"cluster": "age"}),
        ("low ~ 0 + offset(age / -30)", BIRTHS, {}),
        ("low ~ smoke + age", BIRTHS, {"family": "poisson", "cov": "HC0"}),
        ("low ~ smoke + ht + ui", BIRTHS, {"link": "log"}),
        ("low ~ age * three + I(2 * age)", BIRTHS, {}),
        ("low ~ age + three", BIRTHS, {"cov": "HC0"}),
        ("y ~ x", LINE, {}),
        ("y ~ x", LINE, {"family": "quasibinomial"}),
        ("y ~ x", LINE.iloc[4:6], {"family": "gaussian"}),
        ("I(2 * x) ~ x2", LINE.assign(x2=LINE["x"]), {"family": "gaussian"}),
        ("y ~ a + x", ZEROS, {"family": "negative_binomial"}),
        ("cbind(y, x) ~ factor(a)", ZEROS.iloc[2:4], {}),
        ("y ~ day", ZEROS.assign(day=pd.to_datetime(ZEROS["x"], unit="D")), {"family": "poisson"}),
    ],
)
def test_every_result_of_a_degenerate_fit_prints_or_is_refused(formula, data, options):
    from glmreport.plots.style import detached_axes

    fit = gr.glm(formula, data, **options)
    calls = [getattr(fit, name) for name in CALLS]
    calls += [lambda: fit.table("profile"), lambda: fit.influence().dfbetas]
    calls += [lambda type=type: fit.residuals(type) for type in ("pearson", "quantile")]
    calls += [lambda t=t: fit.anova(*t) for t in ((1, "score"), (1, "wald"), (3, "F"))]
    calls += [lambda: gr.compare(fit.update(". ~ 1"), fit), lambda: fit]
    for name in fit.describe().variables:
        calls += [lambda n=name, o=o: fit.adjusted_predictions(n, others=o) for o in OTHERS]
    for call in calls:
        try:
            with warnings.catch_warnings(action="ignore", category=gr.GlmReportWarning):
                result = call()
                if hasattr(result, "blocks"):
                    assert "nan" not in repr(result).split()
                    if hasattr(result, "plot"):
                        result.plot(detached_axes(4, 3))
        except gr.GlmReportError as refusal:
            assert "\n" not in str(refusal)


OTHERS = ("average", "typical")
CALLS = (
    *("ratios", "anova", "marginal_effects", "standardised", "compare_links", "pseudo_r2"),
    *("describe", "binned_residuals", "influence", "vif", "overdispersion"),
)


def test_a_coefficient_that_makes_the_data_impossible_is_rejected_outright():
    fit = gr.glm("low ~ smoke", BIRTHS, link="log")  # an intercept of 0 is a risk of 1
    assert list(fit.table("profile").loc["Intercept", ["statistic", "p"]]) == [np.inf, 0]


@pytest.mark.parametrize(
    ("formula", "name", "options"),
    [
        ("Hwt ~ Bwt * Sex", "MASS/cats", {"family": "inverse_gaussian"}),
        ("y ~ base + age", "MASS/epil", {"family": "poisson", "link": "sqrt"}),
    ],
)
def test_a_held_intercept_is_fitted_though_no_constant_start_is_left(formula, name, options):
    fit = gr.glm(formula, dataset(name), **options)
    rows, family = fit._model.rows, fit._model.family

    def deviance(rest):
        with np.errstate(all="ignore"):
            return np.nan_to_num(family.deviance(rows.eta(np.r_[0, rest]), rows.y).sum(), nan=1e9)

    start = np.eye(rows.ncols - 1)[0] * 0.01
    least = minimize(deviance, start, method="Nelder-Mead", tol=1e-11, options={"maxfev": 9999}).fun
    expected = (least - fit.deviance) / fit.dispersion
    assert fit.table("profile").loc["Intercept", "statistic"] == approx(expected)


def test_a_profile_that_runs_along_the_boundary_of_the_identity_link():
    y = np.array([1, 0, 1, 0, 1, 0, 0, 1, 0, 1, 1, 0, 0, 1])
    b = np.array([1, 0, 1, 0, 1, 0, 1, 1, 0, 1, 1, 0, 0, 0])
    x = np.array([1.5, 0.4, 0.7, 0.7, 0.1, -1.1, 0.1, 1.1, -0.6, 0.1, 0.6, -0.7, 0.9, -0.7])
    fit = gr.glm("y ~ x + b", {"y": y, "x": x, "b": b}, link="identity")
    upper = fit.table("profile").upper["b"]

    def risks(coef):
        return coef[0] + coef[1] * x + upper * b

    def deviance(coef):
        return -2 * np.log(np.maximum(np.where(y, risks(coef), 1 - risks(coef)), 1e-300)).sum()

    inside = {"type": "ineq", "fun": lambda coef: np.append(risks(coef), 1 - risks(coef))}
    best = minimize(deviance, [(1 - upper) / 2, 0], method="SLSQP", constraints=inside, tol=1e-12)
    assert best.fun - fit.deviance == pytest.approx(3.841459, abs=1e-5)
