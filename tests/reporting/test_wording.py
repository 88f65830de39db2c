"""What a journal's reviewer would query: one part of a report must agree with another."""

import re

import numpy as np
import pytest

import glmreport as gr
from glmreport.plots.style import detached_axes

SHORT = {"sections": ["summary"]}


def test_a_headline_starts_with_a_capital_and_keeps_names_as_typed(made, write):
    fit = gr.glm("cbind(hits, misses) ~ x + b", made, family="binomial")
    text = write(fit, **SHORT).text
    assert "The predictors x and b are associated with the outcome," in text
    assert "estimates the probability of “hits” from x and b" in text
    page = write(gr.glm("y ~ x", made), labels={"x": "Age", "y": "Early relapse"}, **SHORT)
    assert "Summary Age is associated with “Early relapse”," in page.text


def test_new_data_and_development_data_are_told_apart(made, write):
    fit = gr.glm("y ~ x", made[:120])
    sections = ["summary", "diagnostics", "methods"]
    page = write(fit, validation=fit.validate(made[120:]), sections=sections)
    assert "These checks are of the development data." in page.text
    assert re.search(r"Apparent AUC \S+ development data", page.text)
    assert "predictive values and net benefit are at the event rate of the new data" in page.text


def test_a_rate_model_says_that_its_curves_are_rates(made, write):
    fit = gr.glm("count ~ x + offset(log(w))", made, family="poisson")
    text = write(fit, sections=["summary", "curves"]).text
    assert "Each plot shows the rate of count per unit of exposure" in text
    decimals = re.search(r"error is \d+\.(\d+) \(95% CI \d+\.(\d+) to \d+\.(\d+)\)", text).groups()
    assert len(set(map(len, decimals))) == 1


def test_a_variable_in_an_interaction_has_one_p_value_to_quote(made, write):
    text = write(gr.glm("y ~ x * g", made), sections=["coefficients"]).text
    assert "or of the whole variable if marked ¶" in text
    assert "For a variable marked ¶, quote the p-value beside its name" in text


def test_an_exposure_names_its_codes_and_says_that_its_figure_is_adjusted(made, write):
    page = write(gr.glm("y ~ b + x", made), exposure="b")
    assert "Fitted probability by b, adjusted for the covariates." in page.section("summary")
    assert re.search(r"b = 0 .*b = 1 .*SMD", page.section("data"))


@pytest.fixture(scope="module")
def predicting(made, write):
    labels = {"b": {0: "unexposed", 1: "exposed"}, "g": {"a": "Avon", "b": "Bute", "c": "Cork"}}
    return write(gr.glm("y ~ x + b + g + gappy", made), purpose="predict", value_labels=labels)


def test_value_labels_reach_the_calculator_and_the_nomogram(predicting):
    options = re.findall(r"<option value='([^']+)'( selected)?>(\w+)<", predicting.html)
    assert [text for *_, text in options] == ["unexposed", "exposed", "Avon", "Bute", "Cork"]
    assert np.array([value for value, *_ in options[:2]], float).tolist() == [0, 1]
    assert sum(bool(selected) for _, selected, _ in options) == 2
    nomogram = predicting.section("equation").rpartition("intervals.")[2]
    assert "unexposed" in nomogram
    assert "Bute" in nomogram


def test_an_outcome_that_may_be_welcome_has_no_risk(predicting):
    for section in ("summary", "cutoffs", "calibration"):
        assert not re.search(r"\brisks?\b", predicting.section(section))


def test_the_validation_does_not_count_the_incomplete_records_again(predicting):
    assert "With missing values 48" in predicting.section("data")
    assert "dropped" not in predicting.section("validation")


def test_percentiles_are_named_without_needless_digits(made, write):
    text = write(gr.glm("y ~ ns(z, 2) * b", made), sections=["coefficients"]).text
    low, median = made["z"].quantile([0.1, 0.5]).round(2)
    quartile = round(np.quantile(made["z"], 0.25, method="inverted_cdf"), 2)
    assert f"{low:g} vs {median:g} at b = 0" in text
    assert f"at z = {quartile:g} " in text


LABELS = {"y": "Early relapse", "x": "Trait anxiety", "b": "Arm", "g": "Study site"}


@pytest.mark.parametrize(
    ("formulas", "options"),
    [
        (["y ~ x * b + g"], {"sections": ["summary", "curves", "methods"]}),
        (["y ~ b + x + g"], {"exposure": "b", "subgroups": "g"}),
        (["y ~ b", "y ~ b + x + g"], {"sections": ["summary", "methods"]}),
    ],
)
def test_a_capitalised_label_is_quoted_inside_a_sentence(formulas, options, made, write):
    page = write(*(gr.glm(formula, made) for formula in formulas), labels=LABELS, **options)
    prose = re.findall(r"<(?:p|li|h1|h3|caption|figcaption)\b[^>]*>(.*)", page.html)
    assert "“Trait anxiety”" in page.text
    assert not re.findall(rf"[a-z,] (?:{'|'.join(LABELS.values())})(?! =)", "\n".join(prose))


@pytest.mark.parametrize(("share", "words"), [(0.082, "an 8.2%"), (0.18, "an 18%"), (0.3, "a 30%")])
def test_the_article_suits_the_number(share, words, write):
    data = {"arm": [0, 1] * 10, "count": [1000, round(1000 * (1 + share))] * 10}
    text = write(gr.glm("count ~ arm", data, family="poisson"), **SHORT).text
    assert f"has {words} higher rate" in text


def test_table_one_of_an_exposure_has_its_covariates_but_not_the_outcome(made, write):
    fit = gr.glm("I(size - z) ~ b + z", made, family="gaussian")
    table = write(fit, exposure="b", sections=["data"]).text.partition("Characteristics by")[2]
    assert "z, mean" in table
    assert "size" not in table


def test_the_level_reaches_the_calculator(heart, write):
    page = write(heart, level=0.8, sections=["equation"])
    typical = {"treat": [0], "anx": [float(re.search(r"anx = (\d+)", page.text)[1])]}
    eta, row = heart.predict(typical, "link")[0], np.array([1, 0, typical["anx"][0]])
    reach = 1.2815516 * np.sqrt(row @ heart.vcov.to_numpy() @ row)
    lower, upper = 100 / (1 + np.exp(-eta + np.array([reach, -reach])))
    assert f"({lower:.1f}% to {upper:.1f}%)" in page.text
    assert re.search(r'"critical": \[?1\.28155', page.html)
    assert "95%" not in page.text


def test_the_level_reaches_the_band_of_a_roc_curve(t4, write):
    narrow, wide = (write(t4, level=level, **SHORT) for level in (0.5, 0.99))
    assert "with its 50% band" in narrow.text

    def area(page):
        outline = re.search(r'<path d="([^"]+)" fill="#0072b2" fill-opacity', page.html)[1]
        x, y = np.array(re.findall(r"-?[\d.]+", outline), float).reshape(-1, 2).T
        return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1))

    assert 2.5 < area(wide) / area(narrow) < 5  # the normal quantiles are as 3.8 to 1


def test_a_mixed_model_says_what_its_ratios_hold_fixed_and_what_table_one_counts(made, write):
    fit = gr.glm("y ~ b + x + (1 | clinic)", made)
    for options in {}, {"exposure": "b"}:
        page = write(fit, sections=["summary", "data"], **options)
        assert "hold the random effects of clinic fixed, and so" in page.section("summary")
        assert f"not the {made.clinic.nunique()} groups by clinic" in page.section("data")


def test_counts_that_cannot_be_zero_do_not_pass_the_check_of_zeros(made, write):
    stays = made.assign(days=made["count"] + 1)
    text = write(
        gr.glm("days ~ x", stays, family="poisson"), sections=["summary", "diagnostics"]
    ).text
    assert "There are too few zeros" in text
    assert "With no offset, a rate is the mean of days." in text


def test_equal_predictions_make_one_point(made):
    found = gr.glm("size ~ b", made[:120], family="gaussian").validate(made[120:])
    observed = found.plot(detached_axes(4, 4)).lines[-1].get_ydata()
    np.testing.assert_allclose(sorted(observed), sorted(made[120:].groupby("b")["size"].mean()))
