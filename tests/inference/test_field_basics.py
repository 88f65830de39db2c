"""Linear models' effect sizes, checks of counts, and the comparison of named models."""

import numpy as np
import pytest
from scipy import stats
from support import assert_agrees, dataset, reference

import glmreport as gr

R = reference("tables")
CARS, PAPERS = dataset("datasets/mtcars"), dataset("pscl/bioChemists")
COUNTS = {"counts": PAPERS, "few_counts": PAPERS[::12]}


def linear(formula, data=CARS, **options):
    return gr.glm(formula, data, family="gaussian", **options)


def counts(data, **options):
    poisson = gr.glm("art ~ fem + kid5 + ment", data, family="poisson", **options)
    return poisson, poisson.update(family="negative_binomial")


@pytest.mark.parametrize("cov", [None, "HC3"])
@pytest.mark.parametrize(
    ("name", "formula", "weights"),
    [
        ("plain", "mpg ~ wt * factor(cyl) + hp", None),
        ("origin", "mpg ~ 0 + wt + hp", None),
        ("weights", "mpg ~ wt + hp", "carb"),
    ],
)
def test_linear_models_agree_with_r(name, formula, weights, cov):
    fit, expected = linear(formula, weights=weights, cov=cov), R[name]
    assert_agrees([fit.r2, fit.adjusted_r2], [expected["r2"], expected["adjusted_r2"]])
    assert_agrees(fit.partial_eta_squared(), expected["eta"])
    assert_agrees(fit.qq().table().T, [expected["theoretical"], expected["residual"]])


def test_standardised_coefficients_are_those_of_scaled_columns():
    assert_agrees(linear("mpg ~ wt + hp").standardised().standardised, R["betas"])
    counted = linear("mpg ~ wt + hp", freq="carb")
    expanded = linear("mpg ~ wt + hp", CARS.loc[CARS.index.repeat(CARS.carb)])
    assert_agrees(counted.standardised(), expanded.standardised())
    assert_agrees(counted.adjusted_r2, expanded.adjusted_r2)


def test_other_models_have_no_r2():
    fit = linear("mpg ~ wt", link="log")
    assert np.isnan([fit.r2, fit.adjusted_r2]).all()
    with pytest.raises(gr.GlmReportError, match="for linear models"):
        fit.partial_eta_squared()


def test_steps_of_a_linear_model():
    table = gr.compare(*map(linear, ["mpg ~ wt", "mpg ~ wt + hp", "mpg ~ wt + hp + qsec"])).table()
    assert_agrees(table[list(R["steps"])].T, list(R["steps"].values()))
    assert gr.compare(linear("mpg ~ 0 + wt"), linear("mpg ~ wt")).table().r2_change.isna().all()


@pytest.mark.parametrize("name", COUNTS)
def test_counts_agree_with_r(name):
    fits, expected = counts(COUNTS[name]), R[name]
    table = gr.compare(*fits).table()
    assert_agrees(table[["aicc", "weight"]].T, [expected["aicc"], expected["weight"]])
    for found in (table, gr.compare(*fits[::-1]).table()):
        assert_agrees(
            found[["df", "statistic", "p"]][1:], [[1, expected["statistic"], expected["p"]]]
        )
    for fit in fits:
        assert_agrees(fit.excess_zeros().table(), [expected[fit.family]])


def test_the_boundary_test():
    poisson, wider = counts(COUNTS["few_counts"])
    _, test = gr.compare(poisson.update(". ~ . - fem"), wider).tests
    assert test.df == 2
    assert_agrees(test.p, stats.chi2.sf(test.statistic, [1, 2]).mean())
    assert gr.compare(poisson, wider.update(". ~ . - fem + phd")).tests[1] is None
    assert gr.compare(poisson, wider, test="wald").tests[1] is None
    assert gr.compare(*counts(PAPERS, cov="HC0")).tests[1] is None
    even = PAPERS.assign(art=np.arange(len(PAPERS)) % 3)
    assert gr.compare(*counts(even)).tests[1].p == 1


def test_criteria_of_different_methods_get_no_weights():
    fit = gr.glm("am ~ wt", CARS)
    assert gr.compare(fit, fit.update(method="firth")).table().weight.isna().all()


def test_zeros_count_frequencies_and_separated_rows():
    data = PAPERS.assign(n=1 + PAPERS.kid5)
    for ours, theirs in zip(
        counts(data, freq="n"), counts(data.loc[data.index.repeat(data.n)]), strict=True
    ):
        assert_agrees(ours.excess_zeros().table(), theirs.excess_zeros().table())
    data["none"] = (data.art == 0) & (data.index % 9 == 0)
    separated = gr.glm("art ~ ment + none", data, family="poisson").excess_zeros()
    rest = gr.glm("art ~ ment", data[~data.none], family="poisson").excess_zeros()
    assert_agrees([separated.observed, separated.statistic], [275, rest.statistic])


def test_overdispersion_is_a_note_unless_the_errors_allow_for_it():
    poisson, wider = counts(PAPERS)
    (note,) = poisson.notes
    assert f"variance is {poisson.overdispersion().ratio:.1f} times" in note
    for fit in (wider, poisson.update(cov="HC0"), poisson.update(family="quasipoisson")):
        assert not fit.notes
    assert not poisson.update(data=PAPERS.assign(art=np.arange(len(PAPERS)) % 3)).notes


def test_a_dict_names_the_models(tmp_path):
    data = dataset("survival/pbc").assign(dead=lambda d: d.status == 2)
    named = {"Crude": gr.glm("dead ~ age", data), "With <b>": gr.glm("dead ~ age + chol", data)}
    assert gr.compare(named).table().index.tolist() == list(named)
    validated = gr.cross_validate(named, folds=3, repeats=1)
    numbered = gr.cross_validate(*named.values(), folds=3, repeats=1)
    assert validated.table().loc["auc"].index.tolist() == list(validated.grades()) == list(named)
    assert_agrees(validated.table(), numbered.table())
    page = gr.report(named, to=tmp_path / "a.html", validation=numbered).read_text("utf-8")
    assert "With &lt;b&gt;" in page
    assert "odel 1" not in page
    assert "The records kept and left out" in page
    curves = {"Age": gr.roc("dead ~ age", data), "Bilirubin": gr.roc("dead ~ bili", data)}
    assert gr.compare_roc(curves, paired=True).names == tuple(curves)
    assert "Bilirubin" in gr.report(curves, to=tmp_path / "b.html").read_text("utf-8")
    with pytest.raises(gr.GlmReportError, match="is no name"):
        gr.compare(dict(enumerate(named.values())))


def test_reports_have_each_fields_checks(tmp_path):
    def page(fit):
        sections = ["fit", "diagnostics"]
        return fit.report(tmp_path / "a.html", sections=sections).read_text("utf-8")

    assert all(text in page(linear("mpg ~ wt")) for text in ("Adjusted R²", "Q-Q plot"))
    assert "zero in 275 rows, where the model expects" in page(counts(PAPERS)[0])


@pytest.mark.parametrize("family", ["gaussian", "gamma", "inverse_gaussian", "quasipoisson"])
@pytest.mark.parametrize("slope", [0, 0.7])
@pytest.mark.parametrize("noise", [0, 1e-5])
def test_an_exact_fit_says_that_its_tests_measure_rounding(family, slope, noise):
    x, z, error = np.random.default_rng(0).normal(size=(3, 40))
    rows = {"x": x, "z": z, "y": np.exp(0.3 + slope * x + noise * error)}
    fit = gr.glm("y ~ x + z", rows, family=family, link="log")
    assert any("measure only rounding" in note for note in fit.notes) == (not noise)


def test_an_exact_fit_has_a_caution_and_no_quantile_residuals(tmp_path):
    fit = linear("y ~ wt + hp", CARS.assign(y=CARS.wt / 3))
    fit.report(tmp_path / "exact.html", sections=["summary"])
    assert "measure only rounding" in (tmp_path / "exact.html").read_text()
    with pytest.raises(gr.GlmReportError, match="fits every row exactly"):
        fit.residuals("quantile")


def test_a_perfect_fit_has_no_residuals_to_plot():
    with pytest.raises(gr.GlmReportError, match="fits every row exactly"):
        linear("y ~ x", {"x": [1, 2, 3, 4], "y": [2, 4, 6, 8]}).qq()


@pytest.mark.parametrize("values", [[0, 2], [2, 6], [6, 12]], ids=str)
def test_a_variance_equal_to_the_mean_gives_an_infinite_shape(values):
    fit = gr.glm("y ~ 1", {"y": values * 50}, family="negative_binomial")
    assert fit.shape == np.inf
