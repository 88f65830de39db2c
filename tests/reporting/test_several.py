import re

import numpy as np
import pytest

import glmreport as gr
from glmreport.plots.cutoffs import line_places


def test_nested_models_side_by_side(heart, write):
    small = heart.update(". ~ . - anx")
    page = write(small, heart)
    assert "2. heart ~ treat + anx 17 18.820 1 7.057 0.008" in page.section("comparison")
    assert "1 vs 0 0.29 (0.04 to 1.82) 0.36 (0.04 to 3.57)" in page.section("coefficients")
    together = gr.cross_validate(small, heart)
    for name, grade in together.grades().items():
        assert f"{name}: {grade.auc_text().split()[0]}" in page.section("roc")
    assert "too few to show how well even the best model predicts" in page.section("summary")


def test_the_headline_claims_only_clear_differences(made, write):
    noise, logit = gr.glm("y ~ z", made), gr.glm("y ~ x + b", made)
    probit = logit.update(link="probit")
    assert "Model 2 discriminates best" in write(noise, logit, sections=["summary"]).text
    page = write(logit, probit, sections=["summary", "coefficients"])
    assert "do not show which model discriminates best" in page.text
    assert "different scales" in page.text


def test_models_are_reported_on_their_shared_rows(made, write):
    fits = [gr.glm(formula, made, family="poisson") for formula in ("count ~ x", "count ~ gappy")]
    page = write(*fits)
    assert "Observations 192 analysed, of 240" in page.section("summary")
    assert "roc" not in page.sections
    assert "SECRET" not in page.html


def test_t4_report_has_the_published_figures(t4, write):
    page = write(t4)
    cutoffs = page.section("cutoffs")
    for row in ("≤ 1 18 1 56.2% 98.9%", "≤ 2 25 18 78.1% 80.6%", "≤ 3 29 54 90.6% 41.9%"):
        assert row in cutoffs
    for row in ("1 18 1 52.31", "2 7 17 1.20", "3 4 36 0.32", "4 3 39 0.22"):
        assert row in cutoffs
    assert "Empirical 0.852" in page.section("roc")
    assert "Binormal (a = 1.20, b = 0.46) 0.863" in page.section("roc")
    assert "Grade B, good" in page.section("summary")
    assert "At an event rate of 25.6%" in page.section("summary")


def test_several_tests_are_compared(made, write):
    curves = gr.roc("y ~ x + z", made)
    page = write(curves, labels={"x": "Marker"})
    assert "The AUC is highest for “Marker”, by more than chance would explain." in page.text
    assert f"Marker − z {curves[0].auc - curves[1].auc:.3f}" in page.section("comparison")


def test_a_test_that_points_the_other_way_is_not_called_the_worse(made, write):
    data = made.assign(weak=made["b"], strong=-made["x"])
    text = write(gr.roc("y ~ weak + strong", data), sections=["summary"]).text
    assert "worse than chance for strong: check the direction" in text
    assert "each on 240 cases" in text


def test_large_scores_print_in_full_and_cutoffs_reproduce_their_rows(made, write):
    text = write(gr.roc("y ~ income", made), sections=["cutoffs"]).section("cutoffs")
    assert "e+0" not in text
    rows = re.findall(r"≥ ([\d.]+) (\d+) (\d+) ", text)
    for cutoff, *counts in rows:
        called = made["y"][made["income"] >= float(cutoff)]
        assert [*map(int, counts)] == [called.sum(), (1 - called).sum()]
    assert {int(tp) + int(fp) for _, tp, fp in rows} >= set(range(24, 240, 24))


@pytest.mark.parametrize(
    ("higher", "places"), [(True, [0.5, 1.5, 2.5, 2.5, 9]), (False, [1.5, 2.5, 2.5, 2.5, 9])]
)
def test_the_cutoffs_line_passes_between_a_ratings_bands(higher, places):
    assert line_places(np.arange(1.0, 5), [1, 2, 2.1, 2.9, 9], higher) == places


def test_populations_are_compared_without_naming_clusters(made, write):
    page = write(gr.roc("y ~ x", made, by="g", cluster="clinic"))
    assert "unpaired" in page.section("comparison")
    assert "SECRET" not in page.html


def test_pairing_is_never_guessed(made, write, tmp_path):
    first, second = gr.roc("y ~ x", made), gr.roc("y ~ z", made)
    only = {"sections": ["comparison"]}
    assert "not tested against each other" in write(first, second, **only).text
    assert "test, unpaired" in write(gr.compare_roc(first, second, paired=False), **only).text
    made.to_csv(file := tmp_path / "made.csv", index=False)
    assert "test, paired" in write(gr.roc("y ~ x", file), gr.roc("y ~ z", file), **only).text


@pytest.mark.parametrize(
    ("formula", "direction", "phrase"),
    [("y ~ x", "lower", "does worse than chance"), ("y ~ b", "higher", "No binormal curve")],
)
def test_awkward_tests(formula, direction, phrase, made, write):
    assert phrase in write(gr.roc(formula, made, direction=direction)).text


def test_a_models_own_curve_is_called_apparent(heart, write):
    assert "apparent performance, which flatters it" in write(heart.roc()).section("summary")


def test_a_grouping_column_is_labelled_whatever_its_name_holds(made, write):
    curves = gr.roc("y ~ x", made.rename(columns={"b": "a = b"}), by="a = b")
    assert "Arm = 1" in write(curves, labels={"a = b": "Arm"}, sections=["data"]).text


def test_signs_are_not_compared_across_an_inverse_link(made, write):
    inverse = gr.glm("size ~ x", made, family="gamma")
    log = inverse.update(link="log")
    assert inverse.coef["x"] < 0 < log.coef["x"]
    assert "reverses the signs" in write(inverse, log, sections=["coefficients"]).text


def test_copied_rows_are_a_caution_said_once(made, write):
    stacked = made.loc[made.index.repeat(2)].reset_index(drop=True)
    fit, said = gr.glm("y ~ x + z", stacked), "seem to be copies"
    for page in (write(fit), write(fit.update(". ~ x"), fit)):
        assert said in page.section("summary")
        assert page.text.count(said) == 1
    assert write(fit, sections=["validation"]).text.count(said) == 1


def test_a_model_with_nothing_estimated_has_no_apparent_curve(made, write):
    page = write(gr.glm("y ~ 0 + offset(x)", made), gr.glm("y ~ z", made), sections="summary,roc")
    assert "Logistic regression on an offset alone" in page.text
    assert re.findall(r"Model \d, AUC", page.section("roc")) == ["Model 2, AUC"]


def test_each_of_several_prediction_models_has_its_size_and_equation(made, write):
    fits = gr.glm("y ~ x", made), gr.glm("y ~ x + b", made)
    page = write(*fits, purpose="predict", sections=["size", "equation"])
    assert re.search("Model 1 .* for 1 candidate .*Riley.* Model 2 .* for 2 cand", page.text)
    for fit in fits:
        assert " ".join(fit.equation().lines[0].split()) in page.section("equation")


def test_of_ordinal_models_the_one_that_ranks_best_leads(made, write):
    data = made.assign(grade=np.digitize(made["hits"], [2, 5]))
    fits = [gr.glm(f"grade ~ {terms}", data, family="ordinal") for terms in ("z", "x + b", "w")]
    page = write(*fits, sections=["summary", "validation"])
    assert "Model 2 discriminates best" in page.text
    assert "Concordance: validated differences" in page.text
