import pickle
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import support

import glmreport as gr
from glmreport.cli import OPTIONS, main
from glmreport.reporting.options import Options
from glmreport.standalone import ReportOptions

TRIAL = Path(__file__).parents[2] / "examples" / "indomethacin.csv"
EFFECT = ["exposure"]


def test_a_trial_leads_with_its_published_effect(write):
    page = write(gr.glm("pancreatitis ~ arm", TRIAL), exposure="arm", subgroups="sex")
    summary = page.section("summary")
    assert "lower odds of “pancreatitis”: odds ratio 0.49, 95% CI 0.30 to 0.81." in summary
    assert "27 of 295 (9.2%) in the “indomethacin” group and 52 of 307 (16.9%) in" in summary
    assert "−7.8 percentage points (95% CI −13.1 to −2.5)" in summary
    assert "one event fewer for every 13" in summary
    assert "Crude 0.54 0.35 to 0.84" in page.section("exposure")
    assert f"female 20/229 43/247 {20 / 209 / (43 / 204):.2f}" in page.section("subgroups")
    assert "control (n = 307) indomethacin (n = 295)" in page.section("data")
    assert not re.search(r"AUC|[Gg]rade|cutoff|[Vv]alidat", page.text)


def test_the_exposure_leads_whatever_its_p_value_and_crude_uses_the_same_rows(made, write):
    fit = gr.glm("y ~ noise + x + gappy", made)
    page = write(fit, exposure="noise", sections=["summary", "exposure", "data"])
    kept = made.dropna()
    odds = pd.crosstab(kept["noise"], kept["y"]).pipe(lambda table: table[1] / table[0])
    assert "After adjustment, noise (1 vs 0) shows no clear association" in page.text
    assert f"Crude {odds[1] / odds[0]:.2f}" in page.section("exposure")
    assert f"Adjusted {np.exp(fit.coef['noise']):.2f}" in page.section("exposure")
    assert "With missing values 48 Analysed 192" in page.section("data")


def test_several_models_give_the_effect_under_each_adjustment(made, write):
    fits = [gr.glm(formula, made) for formula in ("y ~ b + z", "y ~ b + z + x")]
    text = write(*fits, exposure="b", names=["Some", "All"], sections=EFFECT).text
    data = write(fits[0], gr.glm("y ~ b + gappy", made), exposure="b", sections="data").text
    assert re.search(r"in any model 48 .* z, mean .* gappy, mean", data)
    for name, fit in zip(["Some", "All"], fits, strict=True):
        assert f"{name} {np.exp(fit.coef['b']):.2f}" in text
        gap = fit.predict(made.assign(b=1)).mean() - fit.predict(made.assign(b=0)).mean()
        assert f"{name} {100 * gap:.0f} " in text


KINDS = {
    "quantity": ("y ~ x + b", {}, "x", "takes x as a straight line"),
    "curve": ("y ~ rcs(x, 3) + b", {}, "x", "through all its terms"),
    "interaction": ("y ~ b * g", {}, "b", "1 vs 0 at g = c"),
    "factor": ("y ~ g + x", {"link": "probit"}, "g", "c vs a"),
    "firth": ("y ~ sure + x", {"method": "firth"}, "sure", "profile-likelihood intervals"),
    "separated": ("y ~ sure + x", {}, "sure", "separation"),
    "rates": ("count ~ b + x + offset(log(w))", {"family": "poisson"}, "b", "rate difference"),
    "linear": ("size ~ b + x", {"family": "gaussian"}, "b", "mean difference"),
    "survey": ("y ~ b + x", {"sampling_weights": "w"}, "b", "sampling weights"),
    "grouped": ("cbind(hits, misses) ~ b + x", {}, "b", "that they stand for 1,920"),
    "ordinal": ("f ~ b + x", {"family": "ordinal"}, "b", "3: 1 vs 0"),
    "nominal": ("g ~ b + x", {"family": "multinomial"}, "b", "c: 1 vs 0"),
    "hurdle": ("count ~ b + x", {"family": "poisson", "hurdle": "~ ."}, "b", "mean ratio"),
    "inflated": ("count ~ b + x", {"family": "poisson", "zero_inflation": "~ z"}, "b", "Crude"),
    "matched": ("y ~ b + x + strata(clinic)", {}, "b", "Crude"),
    "mixed": ("size ~ b + x + (1 | clinic)", {"family": "gaussian"}, "b", "Crude"),
    "lasso": ("y ~ b + x", {"penalty": gr.Penalty(strength=0.01)}, "b", "has no interval"),
    "selected": ("y ~ b + x + z", {"select": gr.Select(always=["b"])}, "b", "Backward selection"),
    "imputed": ("y ~ b + gappy", {"missing": gr.Impute(3)}, "b", "Analysed 240"),
}


@pytest.mark.parametrize(("formula", "options", "exposure", "phrase"), KINDS.values(), ids=KINDS)
def test_every_kind_of_model_explains(formula, options, exposure, phrase, made, write, monkeypatch):
    monkeypatch.setattr("glmreport.reporting.sections.exposure.summary._figure", lambda _: None)
    sections = ["summary", "exposure", "data", "subgroups", "methods", "appendix"]
    sections += ["diagnostics"] if "straight" in phrase else []
    subgroups = "noise" if exposure == "b" else None
    fit = gr.glm(formula, made, **options)
    page = write(fit, exposure=exposure, subgroups=subgroups, sections=sections)
    assert phrase in page.text
    assert not re.search(r"\b(nan|inf|None)\b|leaves out", page.text)
    assert "SECRET" not in page.html


def test_a_prediction_model_ends_with_a_checklist_of_its_own_sections(made, write):
    fit = gr.glm("y ~ x + b", made)
    sections = ["summary", "size", "subgroups", "checklist"]
    page = write(fit, purpose="predict", subgroups="g", sections=sections)
    auc = round(fit.cross_validate().auc, 2)
    needed = gr.sample_size(parameters=2, prevalence=made["y"].mean(), auc=auc).n
    assert f"criteria ask for {needed} " in page.section("size")
    assert "ROC curves" in page.section("summary") and "Calibration:" in page.section("summary")
    assert "g = c" in page.section("subgroups")
    assert "10 Sample size Sample size How" in page.section("checklist")
    assert "12b Form of the predictors All of it" in page.section("checklist")


def test_a_tests_report_has_stard_and_gives_its_cutoff_in_its_own_values(t4, write):
    bands = {1: "5 or less", 2: "5.1 to 7", 3: "7.1 to 9", 4: "above 9"}
    page = write(t4, labels={"band": "T4"}, units={"band": "µg/dL"}, value_labels={"band": bands})
    assert "T4 of “5.1 to 7” µg/dL or lower, sensitivity is 78.1%" in page.section("summary")
    assert "24 Accuracy and its precision Discrimination; Cutoffs" in page.section("checklist")


def test_a_report_of_new_data_describes_them_and_says_that_risks_are_too_low(made, write):
    old = made[:140].query("y == 0 or f == 1")
    fit, new = gr.glm("y ~ x", old), made[140:]
    found = fit.validate(new)
    page = write(fit, validation=found, sections=["summary", "data", "cutoffs"])
    called = new["y"][fit.predict(new) >= old["y"].mean()]
    assert f"Observations 100 new data; all analysed Events {new['y'].sum()} " in page.section(
        "summary"
    )
    assert "The predicted probabilities are too low" in page.section("summary")
    assert f"With {new['y'].sum()} events to validate it on" in page.section("summary")
    assert "All (n = 100)" in page.section("data")
    assert f"Positive {called.sum()} {(1 - called).sum()} " in page.section("cutoffs")
    assert pickle.loads(pickle.dumps(found)).new_rows is None


def test_a_transformed_variable_in_an_interaction_has_its_own_finding(write):
    dead = [1, 4, 9, 13, 18, 20, 0, 2, 6, 10, 12, 16]
    moths = {"dose": [1, 2, 4, 8, 16, 32] * 2, "sex": list("MMMMMMFFFFFF"), "dead": dead}
    text = write(
        gr.glm("cbind(dead, 20 - dead) ~ sex * log2(dose)", moths), sections="summary"
    ).text
    assert "dose. There is evidence that it is associated with the outcome (p < 0.001)" in text
    # exp(0.906) and exp(0.906 + 0.353), from Venables and Ripley's budworms
    assert re.search(r"per doubling is 2.47 \(.*?\) at sex = F and 3.52 \(.*?\) at sex = M", text)


def test_steps_suit_the_data_or_follow_per(made, write):
    data = made.assign(code=made["f"].where(made["b"] == 1, 2) / 2, narrow=100 + made["z"] / 2)
    fit = gr.glm("y ~ code + log(narrow) + income + x", data)
    text = write(fit, per={"income": 2500, "x": "sd"}, sections=["coefficients"]).text
    assert f"code, per 0.5 units {np.exp(fit.coef['code'] / 2):.2f}" in text
    assert f"narrow, per 10% increase {1.1 ** fit.coef['log(narrow)']:.2f}" in text
    assert f"income, per 2,500 units {np.exp(2500 * fit.coef['income']):.2f}" in text
    assert f") {np.exp(made['x'].std() * fit.coef['x']):.2f}" in text


def test_labels_level_and_profile_reach_every_table(write):
    fit = gr.glm("low ~ smoke + lwt", support.dataset("MASS/birthwt"))
    labels = {"smoke": {0: "never", 1: "smoker"}, "low": {0: "no", 1: "yes"}}
    page = write(
        fit, value_labels=labels, level=0.9, intervals="profile", thresholds=[0.2, 0.3, 0.4]
    )
    ratio = fit.odds_ratios(method="profile", level=0.9).loc["smoke"]
    assert "smoker {estimate:.2f} {lower:.2f} to {upper:.2f}".format(**ratio) in page.text
    assert "The “smoker” group has" in page.text
    assert re.search(r"Treating all 20.0% \S+ \S+ 30.0% \S+ \S+ 40.0%", page.section("calibration"))
    assert not re.search("coded|95% CI", page.text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exposure": "anxx"}, "Did you mean 'anx'"),
        ({"purpose": "explain"}, "needs the column"),
        ({"purpose": "predict", "exposure": "anx"}, "Leave it or purpose= out"),
        ({"subgroups": "treat"}, "needs exposure="),
        ({"exposure": "treat", "subgroups": "ward"}, "ward"),
        ({"exposure": "treat", "cutoff": 0.2}, "no cutoff"),
        ({"per": {"treat": 2}}, "has levels"),
        ({"per": {"anx": -1}}, "positive step"),
        ({"names": ["a", "b"]}, "one for each"),
        ({"value_labels": {"treat": {0: "a", 1: "a"}}}, "label of its own"),
        ({"thresholds": [0.2]}, "two or more"),
        ({"level": 95}, "level"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, message, heart, write):
    with pytest.raises(gr.GlmReportError, match=message):
        write(heart, **options)


def test_every_option_is_typed_and_on_the_command_line(tmp_path):
    names = {each.name for each in fields(Options)}
    assert names == set(OPTIONS["report"]) == set(ReportOptions.__annotations__) - {"validation"}
    page = tmp_path / "trial.html"
    options = ["--exposure", "age", "--per", "age=10", "--value-labels", "arm:control=placebo"]
    assert main(["pancreatitis ~ arm + age", str(TRIAL), "-o", str(page), *options]) == 0
    text = page.read_text(encoding="utf-8")
    assert "per 10 units" in text and "placebo" in text


def test_on_partitions_a_conditional_coefficient_says_where_it_holds(write):
    import dask.dataframe

    parts = dask.dataframe.from_pandas(pd.read_csv(TRIAL), npartitions=2)
    fit = gr.glm("pancreatitis ~ arm * sex", parts)
    assert "arm at sex = female; sex at arm = control" in write(fit, sections="coefficients").text
    text = write(fit, exposure="arm", sections="summary").text
    assert "After adjustment, there is evidence that arm is associated" in text


def test_observed_means_stand_only_beside_an_unadjusted_curve(made, write):
    for formula, is_drawn in {
        "y ~ x": True,
        "y ~ x + b": False,
        "y ~ x + offset(w)": False,
    }.items():
        assert ("Observed" in write(gr.glm(formula, made), sections="curves").html) == is_drawn
