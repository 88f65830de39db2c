"""A model from elsewhere on new data: published, validated, reported and updated."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from conformance.entries import ENTRIES, study
from numpy.testing import assert_allclose
from scipy.special import expit
from support import assert_agrees, dataset, reference

import glmreport as gr

R = reference("external")
TRAIN, TEST = dataset("MASS/Pima.tr"), dataset("MASS/Pima.te")
pima = cache(lambda: gr.glm("type ~ glu + bmi + ped + ns(age, 3)", TRAIN))
PAPER = {"Intercept": -9, "glu": 0.035, "log(bmi)": 1.2, "I(npreg > 3)[True]": 0.6}
paper = cache(lambda: gr.published("type ~ glu + log(bmi) + I(npreg > 3)", PAPER))


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "pima.json"
    return gr.load(pima().save(path, validation=pima().bootstrap(20)))


def text_of(page):
    html = page.read_text(encoding="utf-8")
    return " ".join(re.sub(r"<(style|script)\b.*?</\1>|<[^>]+>", " ", html, flags=re.S).split())


@pytest.mark.parametrize("name", ["validation", "published"])
def test_validation_matches_val_prob(name, loaded):
    found, expected = (loaded if name == "validation" else paper()).validate(TEST), R[name]
    line = found.calibration()
    ours = [found.auc, line.brier, line.intercept, line.slope, line.e_avg, line.e_90, line.e_max]
    assert_agrees(
        ours,
        [expected[k] for k in ("C (ROC)", "Brier", "Intercept", "Slope", "Eavg", "E90", "Emax")],
        1e-5,
    )
    assert_agrees(line.recalibration.statistic, expected["U:Chi-sq"], 1e-5)
    assert_agrees(line.spiegelhalter.statistic, expected["S:z"], 1e-5)
    assert line.hosmer_lemeshow.df == 10 and found.kind == "validated"
    assert not re.search("[Aa]pparent|optimism|training", f"{found} {found.table()}")


def test_the_report_is_of_the_new_cohort(loaded, tmp_path):
    found, page = loaded.validate(TEST, by=TEST["age"] > 30), tmp_path / "new.html"
    text = text_of(loaded.report(page, validation=found))
    assert "Observations 332" in text and "Events 109" in text and "(n = 223)" in text
    called = loaded.predict(TEST) >= 68 / 200
    (_, false_positives), (_, true_positives) = pd.crosstab(TEST["type"], called).to_numpy()
    assert f"Positive {true_positives} {false_positives} " in text
    assert "Every coefficient anew" in text and "By subgroup" in text
    assert not re.search("[Aa]pparent|optimism|sample's event rate", text.replace("’", "'"))
    assert "Observations 332" in text_of(gr.report(found, to=page, sections=["summary"]))
    with pytest.raises(gr.GlmReportError, match="another model"):
        paper().report(page, validation=found)
    with pytest.raises(gr.GlmReportError, match="new data"):
        loaded.report(page)


def test_a_wrong_unit_and_poor_calibration_are_on_page_one(loaded, tmp_path):
    page = loaded.report(
        tmp_path / "new.html", TEST.assign(glu=TEST["glu"] / 18), sections="summary"
    )
    assert re.search("glu is far outside.*Recalibrate", text_of(page))


def test_a_model_knows_its_own_rows_without_holding_them(loaded):
    assert loaded.validate(TRAIN.sample(frac=1, random_state=0)).kind == "apparent"
    assert loaded.recalibrate(TEST).validate(TEST).kind == "apparent"
    swapped = TRAIN.assign(type=TRAIN["type"].to_numpy()[::-1])
    assert loaded.validate(swapped).kind == "validated"
    with pytest.raises(gr.GlmReportError, match="as a risk"):
        loaded.validate(TEST, cutoff="youden")


def test_an_offset_alone_is_not_called_apparent(tmp_path):
    data = TEST.assign(lp=paper().predict(TEST, "link"))
    fit = gr.glm("type ~ 0 + offset(lp)", data)
    ours, theirs = (m.calibration().hosmer_lemeshow for m in (fit, paper().validate(TEST)))
    assert_allclose([ours.statistic, ours.df], [theirs.statistic, 10])
    assert_allclose(fit.validate().table(), paper().validate(TEST).table())
    texts = [fit.roc(), fit.validate(data[:200]), text_of(fit.report(tmp_path / "lp.html"))]
    assert not re.search("[Aa]pparent|optimism", " ".join(map(str, texts)))
    with pytest.raises(gr.GlmReportError, match="no optimism"):
        fit.bootstrap()


def test_an_offset_alone_has_no_apparent_value_under_any_scheme(tmp_path):
    data = TEST.assign(lp=paper().predict(TEST, "link"))
    fit, other = gr.glm("type ~ 0 + offset(lp)", data), gr.glm("type ~ glu", data)
    for found in (fit.cross_validate(3, repeats=1), fit.holdout()):
        assert list(found.table()) == ["estimate", "lower", "upper"]
        assert np.isnan(found.apparent_auc)
    together = gr.cross_validate(fit, other, folds=3, repeats=1)
    assert_allclose(together.table().loc["auc", "apparent"], [np.nan, other.roc().auc])
    assert "nan" not in str(together).split()
    page = text_of(gr.report(fit, other, to=tmp_path / "both.html", validation=together))
    assert page.count("; apparent AUC") == 1


def cases(name):
    if name == "logistic":
        return pima(), TEST
    if name == "linear":
        cars = dataset("datasets/mtcars")
        fit = gr.glm("mpg ~ wt + hp", cars[cars["am"] == 0], family="gaussian")
        return fit, cars[cars["am"] == 1]
    claims = dataset("MASS/Insurance")
    early = claims["District"] < 3
    fit = gr.glm("Claims ~ Age + offset(log(Holders))", claims[early], family="poisson")
    return fit, claims[~early]


@pytest.mark.parametrize("name", ["logistic", "linear", "poisson"])
def test_updating_matches_glm(name, tmp_path):
    (fit, new), expected = cases(name), R[name]
    for method, fitted in zip(("intercept", "slope", "refit"), expected["fitted"], strict=True):
        updated = fit.recalibrate(new, method)
        assert_agrees(gr.load(updated.save(tmp_path / "new.json")).predict(new[:6]), fitted)
    table = updated.updating.table()
    for column in ("deviance", "df", "p"):
        assert_agrees(table[column], expected[column])
    assert_agrees(table.loc["intercept", "intercept"], expected["intercept"])
    assert_agrees(table.loc["slope", ["intercept", "slope"]], expected["line"])
    assert_agrees([updated.coef, updated.se], [expected["refit"], expected["refit_se"]])


@pytest.mark.parametrize("method", ["intercept", "slope"])
def test_an_updated_models_errors_are_those_of_repeating_both_studies(method):
    def updated(seed):
        return gr.glm("event ~ x + arm", study(seed, 600)).recalibrate(
            study(-seed % 999, 300), method
        )

    models = [updated(seed) for seed in range(1, 101)]
    spread = np.std([each.coef for each in models], axis=0)
    assert_allclose(np.mean([each.se for each in models], axis=0), spread, rtol=0.2)


def test_updating_allows_for_clusters():
    data, new = (study(seed).assign(family=np.arange(90) // 3) for seed in (0, 1))
    fit = gr.glm("event ~ x + arm", data, cluster="family")
    direct = gr.glm("event ~ offset(lp)", new.assign(lp=fit.predict(new, "link")), cluster="family")
    assert_allclose(fit.recalibrate(new).updating.table()["p"]["intercept"], direct.table()["p"])


def test_what_cannot_be_updated_is_refused():
    for model, new, method, message in [
        (ENTRIES["ordinal"].fit(), study(1), "slope", "not recalibrated"),
        (gr.glm("event ~ 0 + x", study(0)), study(1), "slope", "no intercept"),
        (gr.glm("event ~ 1", study(0)), study(1), "slope", "method='intercept'"),
        (pima(), TEST.assign(type="No"), "intercept", "does not vary"),
        (pima(), TEST, "all", "method="),
    ]:
        with pytest.raises(gr.GlmReportError, match=message):
            model.recalibrate(new, method)


def test_a_published_model_is_its_equation(tmp_path):
    coefficients = {
        "Intercept": -4,
        "scale(age, 50, 10)": 0.4,
        "sex[m]": 0.5,
        "factor(stage)[1]": 0,
    }
    coefficients |= {"factor(stage)[2]": -1, "cut(bili, c(0, 1, Inf))[(1,Inf]]": 2}
    model = gr.published(
        "y ~ scale(age, 50, 10) + sex + factor(stage) + cut(bili, c(0, 1, Inf))",
        coefficients,
        levels={"sex": ["f", "m"], "stage": [3, 1, 2]},
    )
    new = {"age": [60, 40], "sex": ["m", "f"], "stage": [2, 3], "bili": [3, 0.5]}
    for each in (model, gr.load(model.save(tmp_path / "paper.json"))):
        assert_allclose(each.predict(new), expit([-4 + 0.4 + 0.5 - 1 + 2, -4.4]))
        assert each.predict(new, interval=True)["lower"].isna().all() and each.nobs is None


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("event ~ arm * rcs(x, c(-1, 0, 1))", {"link": "probit"}),
        ("count ~ ns(x, knots = 0, Boundary.knots = c(-2, 2)) + arm", {"family": "poisson"}),
        ("site ~ x + arm", {"family": "ordinal", "order": [0, 1, 2]}),
        ("site ~ poly(x, 2, raw = TRUE) + arm", {"family": "multinomial", "order": [1, 0, 2]}),
    ],
)
def test_a_fits_coefficients_can_be_published(formula, options):
    fit, new = gr.glm(formula, study(0), **options), study(1)
    model = gr.published(formula, fit.coef, levels={"arm": list("abc")}, **options)
    assert_allclose(model.predict(new), fit.predict(new), 1e-12)
    assert_allclose(*(each.validate(new).table()["estimate"][:2] for each in (model, fit)))


def test_a_published_model_takes_any_coding_of_its_outcome():
    expected = paper().validate(TEST).auc
    assert paper().validate(TEST.assign(type=TEST["type"] == "Yes")).auc == expected
    worded = TEST.assign(type=TEST["type"].map({"Yes": "ill", "No": "well"}))
    assert gr.published(paper().formula, PAPER, event="ill").validate(worded).auc == expected
    with pytest.raises(gr.GlmReportError, match="event="):
        paper().validate(worded)
    grouped = gr.published("cbind(hits, misses) ~ x", {"Intercept": 0, "x": 1}).validate(study(1))
    assert_allclose(grouped.auc, gr.glm("cbind(hits, misses) ~ x", study(1)).roc().auc)
    assert_allclose(paper().recalibrate(TEST).predict(TEST).mean(), 109 / 332)


@pytest.mark.parametrize(
    ("formula", "coefficients", "levels", "message"),
    [
        ("y ~ age", {"age": 1}, None, "No coefficient is given for 'Intercept'"),
        ("y ~ sex", {"Intercept": 0, "sexm": 1}, {"sex": ["f", "m"]}, r"needs .*'sex\[m\]'"),
        ("y ~ age", {"Intercept": 0, "age": np.nan}, None, "must be a number"),
        ("y ~ age", pd.Series([0, 1, 2], ["Intercept", "age", "age"]), None, "given twice"),
        ("y ~ age", [0, 1], None, "as a dict"),
        ("y ~ factor(stage)", {}, None, "levels={'stage'"),
        ("y ~ sex", {}, {"sex": "fm"}, "two or more"),
        ("y ~ sex", {}, {"gender": ["f", "m"]}, "names 'gender'"),
        ("y ~ x + (1 | site)", {"Intercept": 0, "x": 1}, None, "random"),
        *(
            (f"y ~ {term}", {}, None, "would be learnt from data")
            for term in (
                "ns(x, 3)",
                "ns(x, knots = 1)",
                "rcs(x, 4)",
                "scale(x)",
                "poly(x, 2)",
                "cut(x, 3)",
            )
        ),
    ],
)
def test_a_published_model_is_checked(formula, coefficients, levels, message):
    with pytest.raises(gr.GlmReportError, match=message):
        gr.published(formula, coefficients, levels=levels)


def test_added_value_matches_r_and_the_held_out_predictions():
    base, larger = gr.glm("type ~ bmi + age", TEST), gr.glm("type ~ bmi + age + glu", TEST)
    found = gr.added_value(base, larger, thresholds=[0.2], repeats=1)
    assert_agrees([found.test.statistic, found.test.p, found.fraction_new], [*R["added"].values()])
    y, table = (TEST["type"] == "Yes").to_numpy(), found.table()
    treated = [each.predictions.to_numpy()[:, 0] >= 0.2 for each in found.validation.validations]
    gains = np.array(treated) * np.where(y, 1, -0.25)
    assert_allclose(table.loc["net_benefit_0.2", ["base", "larger"]], gains.mean(axis=1))
    _, _, difference, lower, upper = table.loc["net_benefit_0.2"]
    assert 1 < (upper - lower) / 2 / 1.96 / (np.diff(gains, axis=0).std() / 332**0.5) < 1.6
    assert_allclose(difference, np.diff(gains.mean(axis=1)))
    assert table.loc["auc", "lower"] > 0 > table.loc["brier", "upper"] and "is new" in str(found)
    with pytest.raises(gr.GlmReportError, match="base model and then"):
        gr.added_value(larger, base)


def test_penalised_models_have_an_added_value_without_a_test():
    ridge = gr.Penalty(0, 0.1)
    fits = [gr.glm(f"event ~ arm{more}", study(0), penalty=ridge) for more in ("", " + x")]
    found = gr.added_value(*fits, repeats=1)
    assert found.test is None and np.isnan(found.fraction_new)
    assert found.table()["difference"]["auc"] > 0


def test_terms_are_those_of_r_but_for_a_constant():
    terms = pima().predict(TEST[:6], "terms")
    assert_allclose(terms.sum(axis=1), pima().predict(TEST[:6], "link"))
    assert_agrees((terms - pima().predict(type="terms").mean()).iloc[:, 1:], R["terms"])


@pytest.mark.filterwarnings("ignore::glmreport.GlmReportWarning")
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("method", ["intercept", "slope"])
def test_a_new_row_that_is_predicted_with_certainty_adds_nothing_to_an_update(link, method):
    fit = gr.glm("type ~ glu + bmi", TRAIN, link=link)
    certain = TEST[TEST["type"] == "Yes"].head(1).assign(glu=3000)
    plain, more = (fit.recalibrate(rows, method) for rows in (TEST, pd.concat([TEST, certain])))
    assert_agrees(*(each.predict(TEST.head(), interval=True) for each in (more, plain)))
