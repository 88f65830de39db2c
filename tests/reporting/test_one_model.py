import re

import numpy as np
import pandas as pd
import pytest
import support

import glmreport as gr

WORDS = ["summary", "coefficients"]


def test_heart_report_has_the_published_figures(heart_page):
    data, estimates, fit = map(heart_page.section, ("data", "coefficients", "fit"))
    assert "Of 20 records read, all were analysed" in data
    assert "57.25 (13.42)" in data
    assert "0.59 −0.23" in heart_page.section("appendix")
    assert "1 3 6 33.3% 0.50 0.29 0.04 to 1.82" in data
    assert "Intercept −6.363 3.214" in estimates
    assert "anx 0.1190 0.05498" in estimates
    assert "−2 log L 27.726 18.820" in fit
    assert "treat 1 1.848 0.174 anx 1 7.057 0.008" in heart_page.section("appendix")
    assert "= −6.3635 − 1.0241 × treat + 0.11904 × anx" in heart_page.section("equation")


def test_the_grade_rests_on_the_validated_auc(heart, heart_page):
    validation = heart.cross_validate()
    summary = heart_page.section("summary")
    assert validation.ci()[0] < 0.5
    assert summary.startswith(
        "Summary The predictor anx is associated with heart, "
        "but 20 observations are too few to show how well "
        "the model predicts."
    )
    assert "Grade Uncertain from chance to “excellent”" in summary
    assert f"Apparent AUC 0.86 before validation Validated AUC {validation.auc:.2f}" in summary
    assert "Few events: 10 for 2 coefficients" in summary
    assert "B, good This model, validated" in heart_page.section("roc")
    assert not re.search(r'class="marked">.*B, good', heart_page.html)
    assert "chosen beforehand" in heart_page.section("methods")


def test_a_large_p_value_is_not_read_as_no_effect(heart_page):
    summary = heart_page.section("summary")
    assert "treat. The direction is uncertain" in summary
    assert "associated with 13% higher odds (odds ratio 1.13, 95% CI 1.01 to 1.25)" in summary
    assert not re.search(r"no effect|\bcauses? (a|the)\b|significant", heart_page.text)


def test_noise_earns_no_claim(made, write):
    page = write(gr.glm("noise ~ x + z + g + income", made), sections=["summary"])
    assert "no clear association of the predictors, taken together, with noise" in page.text
    assert "predicts little or no better than chance" in page.text


def test_a_main_effect_in_an_interaction_is_not_the_whole_effect(write):
    data = support.dataset("MASS/birthwt")
    fit = gr.glm("low ~ age * smoke + factor(race)", data)
    page, b = write(fit, sections=WORDS), fit.coef
    assert "age × smoke. The data leave open whether the association with age varies" in page.text
    smoking = np.exp(b["smoke"] + 23 * b["age:smoke"])
    assert f"at age = 23 {smoking:.2f}" in page.section("coefficients")
    assert f"at smoke = 1 {np.exp(b['age'] + b['age:smoke']):.2f}" in page.section("coefficients")
    assert "†" not in page.text


def test_effects_come_in_round_units_and_doublings(made, write):
    fit = gr.glm("y ~ income + log(w)", made)
    text = write(fit, sections=["coefficients"], units={"income": "dollars"}).text
    assert f"income, per 10,000 dollars {np.exp(1e4 * fit.coef['income']):.2f}" in text
    assert f"w, per doubling {2 ** fit.coef['log(w)']:.2f}" in text


def test_two_values_are_compared_whatever_their_gap(made, write):
    fit = gr.glm("y ~ dose", made.assign(dose=10 + 40 * made["b"]))
    odds = pd.crosstab(made["b"], made["y"]).pipe(lambda table: table[1] / table[0])
    assert f"10 reference 50 {odds[1] / odds[0]:.2f}" in write(fit, sections=["coefficients"]).text


FITS = {
    "probit": ("y ~ x + g", {"link": "probit"}, "percentage points"),
    "cloglog": ("y ~ x", {"link": "cloglog"}, "hazard ratio"),
    "log-binomial": ("y ~ b + g", {"link": "log"}, "risk ratio"),
    "firth": ("y ~ x + sure", {"method": "firth"}, "penalised profile-likelihood"),
    "separated": ("y ~ x + sure", {}, "so there is no equation"),
    "aliased": ("y ~ x + twice + gappy", {}, "incomplete and left out: 48 of 240"),
    "offset": ("count ~ x + offset(log(w))", {"family": "poisson"}, "intervals are too narrow"),
    "negative binomial": ("count ~ x * g", {"family": "negative_binomial"}, "Shape"),
    "grouped": ("cbind(hits, misses) ~ x", {}, "in 1,920 trials"),
    "frequencies": ("y ~ x", {"freq": "f"}, "that stand for"),
    "sampled": ("y ~ x + b", {"sampling_weights": "w"}, "after weighting"),
    "clustered": ("y ~ x + g", {"cluster": "clinic"}, "With only 20 clusters"),
    "curves": ("y ~ ns(x, 3) + z + I(z^2)", {}, "The odds ratio is"),
    "no predictors": ("y ~ 1", {}, "The model has no predictors"),
    "no intercept": ("y ~ 0 + g + x", {}, "its own baseline"),
    "gaussian": ("size ~ x + g", {"family": "gaussian"}, "mean difference"),
    "gamma": ("size ~ x", {"family": "gamma"}, "μ = 1 / η"),
}


@pytest.mark.parametrize(("formula", "options", "phrase"), FITS.values(), ids=FITS)
def test_every_kind_of_fit_gets_a_clean_report(formula, options, phrase, made, write):
    page = write(fit := gr.glm(formula, made, **options))
    assert phrase in page.text
    assert ("roc" in page.sections) == (fit.family == "binomial")
    assert not re.search(r"\b(nan|inf|None)\b|[-−]0\.0+\b(?!\.)|p = 0\.000|leaves out", page.text)
    assert "SECRET" not in page.html
    assert "misses" not in page.html or "misses" in formula


def test_a_part_that_cannot_be_computed_says_why(write):
    page = write(gr.glm("y ~ x", {"y": [0, 1, 0, 0], "x": [1, 2, 3, 4]}))
    assert "has no grade" in page.section("summary")
    assert "at least two events" in page.section("validation")


def test_the_methods_reproduce_the_fit(made, write):
    fit = gr.glm("y ~ x + g", made, link="probit", event=0, cluster="clinic")
    text = write(fit, sections=["methods"], seed=7, cutoff=0.4).text
    fitting, reporting = re.search(r"(fit = .*) (fit\.report\(.*\)) Run with", text).groups()
    scope = {"gr": gr, "data": made}
    exec(fitting, scope)
    pd.testing.assert_frame_equal(scope["fit"].table(), fit.table())
    assert reporting == 'fit.report("report.pdf", cutoff=0.4, seed=7)'
    assert "(seed 7)" in text


def test_options_reach_the_numbers(heart, write):
    at = heart.roc().at(0.3, prevalence=0.1)
    page = write(heart, cutoff=0.3, prevalence=0.1, scale="descriptive", sections="roc, cutoffs")
    assert page.sections == ["roc", "cutoffs"]
    assert "to “excellent” on the descriptive scale" in page.text
    assert f"At an event rate of 10.0%, {at.ppv:.1%} of positive results are right" in page.text
    assert f"Positive {at.tp} {at.fp}" in page.text


@pytest.mark.parametrize("scheme", ["bootstrap", "holdout", "validate"])
def test_a_validation_already_run_is_the_one_reported(scheme, made, write):
    fit = gr.glm("y ~ x + b", made[:160])
    found = getattr(fit, scheme)(*{"bootstrap": [40], "validate": [made[160:]]}.get(scheme, []))
    sections = ["summary", "cutoffs", "calibration", "validation", "methods"]
    page = write(fit, validation=found, sections=sections)
    assert found.description in page.section("validation")
    assert found.grade().auc_text().split()[0] in page.section("summary")
    assert "leaves out" not in page.text
    assert found.description in write(fit, found, sections=["validation"]).text


@pytest.mark.parametrize(("outcome", "family"), [("y", "binomial"), ("count", "poisson")])
def test_the_fitted_rows_do_not_pass_for_new_data(outcome, family, made, write):
    fit = gr.glm(f"{outcome} ~ x + z + g", made, family=family)
    only = {"sections": ["summary", "validation", "methods"]}
    page, default = write(fit, validation=fit.validate(made[::-1]), **only), write(fit, **only)
    assert "used the rows that the model was fitted to" in page.section("summary")
    assert page.section("validation").endswith(default.section("validation")[len("Validation") :])
    assert page.section("methods") == default.section("methods")


def test_page_one_warns_of_new_data_that_include_fitted_rows(made, write):
    fit = gr.glm("y ~ x + z", made[:160])
    page = write(fit, validation=fit.validate(made), sections=["summary"])
    assert "repeat ones that the model was fitted to" in page.text
    assert "Validated figures come from validation on 240 observations" in page.text


def test_page_one_says_that_a_case_control_samples_risks_are_too_high(heart, write):
    page = write(heart, prevalence=0.02, sections=["summary", "data"])
    assert "2.0% in the population, where the fitted probabilities would be too high" in page.text
    assert "Shares and odds are the sample's" in page.section("data")


def test_each_level_is_given_its_own_ratio(made, write):
    fit = gr.glm("y ~ g", made)
    odds = pd.crosstab(made["g"], made["y"]).pipe(lambda table: table[1] / table[0])
    b, c = (f"{odds[level] / odds['a']:.2f} \\(95% CI [^)]+\\) for “{level}”" for level in "bc")
    text = write(fit, sections=["summary"]).text
    assert re.search(f"Compared with the “a” group, the odds ratio is {b} and {c}", text)


def test_rows_that_the_reader_left_out_are_counted_and_not_quoted(write, tmp_path):
    data = gr.datasets.heart()
    lines = [f"Zoë {n},{row.heart},{row.anx}" for n, row in enumerate(data.itertuples())]
    total = f"Total SECRET,{data['heart'].sum()},{data['anx'].sum()}"
    text = "\n".join(["name,heart,anx", *lines[:9], "name,heart,anx", *lines[9:], total])
    (path := tmp_path / "ward.csv").write_text(text, encoding="cp1252")
    fit = gr.glm("heart ~ anx", path)
    for results in ([fit], [fit.update(". ~ 1"), fit], [gr.roc("heart ~ anx", path)]):
        page = write(*results, sections=["data"])
        assert "leaves out 2 rows of the file" in page.text
        assert "Windows-1252" in page.text
        assert "SECRET" not in page.html


def test_labels_come_from_a_stata_file(write, tmp_path):
    path = tmp_path / "heart.dta"
    gr.datasets.heart().to_stata(path, variable_labels={"anx": "Trait anxiety", "treat": "Unused"})
    page = write(gr.glm("heart ~ anx", path), sections=["data", "coefficients"])
    assert "Trait anxiety, per unit" in page.text
    assert "Unused" not in page.html
    assert str(tmp_path) not in page.html


def test_many_rows_and_levels_stay_small_and_run_no_bootstrap(write):
    rng, n = np.random.default_rng(0), 30_000
    data = pd.DataFrame({"x": rng.normal(size=n), "site": rng.integers(0, 200, n).astype(str)})
    data["site"] = "s" + data["site"]
    data["y"] = (rng.random(n) < 1 / (1 + np.exp(-data["x"]))).astype(int)
    page = write(gr.glm("y ~ x + site", data))
    assert "Above 10,000 rows the report runs no bootstrap" in page.text
    assert "site (200 levels)" in page.text
    assert len(page.html) < 600_000


def test_the_same_input_gives_the_same_page(heart, heart_page, write):
    import matplotlib.style

    with matplotlib.style.context("dark_background"):
        assert write(heart).html == heart_page.html


@pytest.mark.parametrize(
    ("formula", "options", "sentence"),
    [
        ("size ~ log(u)", {"family": "gamma"}, "Each doubling is associated with a higher mean"),
        ("size ~ x", {"family": "gamma"}, "one unit is associated with a higher mean"),
        (
            "y ~ I(-x)",
            {"link": "probit"},
            "one unit is associated with a lower probability (coefficient",
        ),
        (
            "y ~ dose",
            {"link": "probit"},
            "group at 50 has a higher probability than the group at 10",
        ),
        ("y ~ x", {"event": 0}, "% lower odds"),
        ("y ~ x", {"event": 0}, "the probability of y being 0 from x"),
        ("y ~ x", {}, "the probability of “y” (coded 1) from x"),
        ("y ~ I(x > 0)", {}, "times the odds of the “other” group"),
        ("noise ~ b", {}, "coded 1 may have lower or higher odds than the group coded 0"),
        ("y ~ x", {"sampling_weights": "w"}, "The estimates use sampling weights."),
        ("size ~ 0 + g", {"family": "gaussian"}, "The model has no intercept"),
    ],
)
def test_sentences_point_the_way_that_the_data_do(formula, options, sentence, made, write):
    data = made.assign(u=np.exp(made["x"]), dose=10 + 40 * (made["x"] > 0))
    assert sentence in write(gr.glm(formula, data, **options), sections=["summary"]).text


def test_collinearity_and_misfit_are_cautions(made, write):
    data = made.assign(
        near=made["x"] + made["z"] / 100, bent=made["x"] ** 2 + made["x"] + made["w"] / 9
    )
    only = {"sections": ["summary"]}
    assert "same information (x and near)" in write(gr.glm("y ~ x + near", data), **only).text
    assert "misses a pattern" in write(gr.glm("bent ~ x", data, family="gaussian"), **only).text
    assert "Read with care" not in write(gr.glm("y ~ x + z + I(z^2)", data), **only).text


def test_partitioned_rows_give_the_same_estimates_and_say_what_is_missing(made, write):
    import dask.dataframe

    data = made[["y", "x", "b", "g"]].reset_index(drop=True)
    parts = write(gr.glm("y ~ x + b + g", dask.dataframe.from_pandas(data, npartitions=2)))
    whole = write(gr.glm("y ~ x + b + g", data), sections=["data", "coefficients"])
    first, second = (re.sub(r"Table \d+", "", p.section("coefficients")) for p in (parts, whole))
    assert first == second
    assert "leaves out the plots of residuals" in parts.section("diagnostics")


def test_tables_of_counts_get_no_false_cautions(write):
    titanic = gr.glm("Survived ~ Class + Sex", support.dataset("datasets/Titanic"), freq="Freq")
    claims = support.dataset("MASS/Insurance")
    rates = gr.glm(
        "Claims ~ Group + Age + factor(District) + offset(log(Holders))", claims, family="poisson"
    )
    for fits in ([titanic], [titanic.update(". ~ Sex"), titanic], [rates]):
        assert not re.search("Many records|Few ", write(*fits, sections=["summary"]).text)


def test_a_level_is_named_whole_whatever_words_it_holds(made, write):
    data = made.assign(arm=made["b"].map({0: "A vs B", 1: "C"}))
    text = write(gr.glm("y ~ arm", data, link="probit"), sections=WORDS).text
    risks = data.groupby("arm")["y"].mean()
    difference = 100 * (risks["C"] - risks["A vs B"])
    assert f"arm, for the “C” group against “A vs B” {difference:.0f} " in text
