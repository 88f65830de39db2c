"""Effects of models with several equations, a survey's design or selected terms."""

import numpy as np
import pytest
from support import assert_agrees, dataset, reference

import glmreport as gr


@pytest.fixture(scope="module")
def voters():
    return dataset("carData/BEPS").rename(columns={"economic.cond.national": "economy"})


@pytest.fixture(scope="module")
def visits():
    return dataset("AER/NMES1988").iloc[::8]


def assert_as_in_r(name, table, is_ratio=False):
    known = reference("kinds_effects")[name]
    estimate = np.log(table.estimate) if is_ratio else table.estimate
    assert_agrees(estimate, known["estimate"], 1e-4)
    assert_agrees(table.se, known["se"], 2e-3)  # R's come from two numerical derivatives


def test_ordinal_effects_agree_with_r(voters):
    fit = gr.glm("economy ~ gender * age + vote", voters, family="ordinal")
    assert_as_in_r("ordinal_pairs", fit.contrasts("vote", pairs="all").table(), is_ratio=True)
    assert_as_in_r("ordinal_differences", fit.contrasts("gender", measure="difference").table())
    assert_as_in_r("ordinal_slopes", fit.marginal_effects("age"))
    assert "a higher level of economy" in " ".join(str(fit.contrasts("vote")).split())


def test_multinomial_effects_agree_with_r_and_name_the_reference(voters):
    fit = gr.glm("vote ~ gender * age + Europe", voters, family="multinomial")
    assert_as_in_r("nominal_odds", fit.contrasts("gender").table(), is_ratio=True)
    assert_as_in_r("nominal_ratios", fit.contrasts("gender", measure="ratio").table(), True)
    assert_as_in_r("nominal_slopes", fit.marginal_effects("age"))
    for result in fit.contrasts("gender"), fit.ratio_curve("age"):
        assert "against vote = Conservative" in " ".join(str(result).split())
    with pytest.raises(gr.GlmReportError, match="same order="):
        gr.compare(fit, fit.update(". ~ . - Europe", order="Labour"))


@pytest.mark.parametrize(("name", "subset"), [("survey", None), ("domain", "urban == 'rural'")])
def test_a_real_survey_agrees_with_svyglm(name, subset):
    design = {"sampling_weights": "weight", "survey_strata": "province", "subset": subset}
    fit = gr.glm("abortion ~ gender + importance", dataset("carData/CES11"), **design)
    assert_agrees(fit.coef, reference("kinds_effects")[name]["estimate"])
    assert_agrees(fit.se, reference("kinds_effects")[name]["se"])


def test_a_small_mixture_is_as_likely_as_pscl_finds_it():
    known = reference("kinds_effects")["inflated"]
    for first, loglik in zip(known["first"], known["loglik"], strict=True):
        rows = dataset("AER/DoctorVisits").iloc[first::60]
        fit = gr.glm("visits ~ gender + illness + age", rows, family="poisson", zero_inflation="~.")
        assert fit.loglik > loglik - 1e-6


def test_a_small_mixture_is_tested_against_the_best_smaller_fit():
    rows = dataset("pscl/bioChemists").iloc[3::12]
    fit = gr.glm("art ~ kid5 + phd + ment", rows, family="poisson", zero_inflation="~ .")
    gain = 2 * (fit.loglik - fit.update(zero_inflation="~ phd + ment").loglik)
    assert_agrees(fit.anova().table().statistic["zero: kid5"], gain, 1e-5)


def hurdle(data, count, zero):
    return gr.glm(f"visits ~ {count}", data, family="poisson", hurdle=f"~ {zero}")


@pytest.mark.parametrize("count", ["ns(age, 3)", "chronic"])
def test_a_spline_is_tested_against_a_line_in_each_part(visits, count):
    fit = hurdle(visits, count, "ns(age, 3)")
    straight = hurdle(visits, count.replace("ns(age, 3)", "age"), "age")
    found = fit.variable_tests().table().loc["age", "nonlinear"]
    assert found.df == len(fit.coef) - len(straight.coef)
    assert_agrees(found.statistic, 2 * (fit.loglik - straight.loglik))


def test_a_crude_ratio_has_no_other_predictor_in_either_part(visits):
    found = hurdle(visits, "chronic + ns(age, 3)", ". + gender").ratios(crude=True)
    for count, zero in (("chronic", "."), ("ns(age, 3)", "."), ("1", "gender")):
        alone = hurdle(visits, count, zero).ratios()
        assert_agrees(found.crude[alone.index], alone.estimate)


@pytest.mark.parametrize("count", ["gender", "1"])
def test_subgroups_differ_in_each_part_that_has_the_treatment(visits, count):
    found = hurdle(visits, count, "gender").subgroups("gender", "married").table().loc["married"]
    crossed, added = (
        hurdle(visits, count.replace("gender", terms), terms)
        for terms in ("gender * married", "gender + married")
    )
    assert_agrees(found.estimate, crossed.contrasts("gender", by="married").table().estimate)
    assert_agrees(found.p_interaction, gr.compare(added, crossed).table().p.iloc[1], 1e-5)


def test_no_term_is_selected_again(visits):
    data = visits.assign(noise=np.resize([1, np.nan, 0], len(visits)))
    fit = gr.glm(
        "visits > 4 ~ insurance + ns(chronic, 2) + noise",
        data,
        select=gr.Select(always=["insurance"]),
    )
    assert fit.selected == ["insurance", "ns(chronic, 2)"]
    plain = gr.glm("visits > 4 ~ insurance + ns(chronic, 2)", data.dropna())
    assert_agrees(fit.variable_tests().table(), plain.variable_tests().table())
    assert_agrees(*(each.subgroups("insurance", "gender").table() for each in (fit, plain)))


def test_counts_with_and_without_a_zero_part_share_akaike_weights(visits):
    plain = gr.glm("visits ~ chronic", visits, family="negative_binomial")
    fits = plain, plain.update(zero_inflation="~ chronic"), plain.update(hurdle="~ 1")
    found = gr.compare(*fits).table()
    support = np.exp((found.aicc.min() - found.aicc) / 2)
    assert_agrees(found.weight, support / support.sum())
    assert found.p.isna().all()


def test_a_separated_level_has_no_interval_of_no_width(visits):
    data = visits.head(60).assign(grade=lambda d: np.digitize(d.visits, [1, 4, 9]))
    data["is_top"] = data.grade == 3
    fit = gr.glm("grade ~ is_top + gender", data, family="ordinal")
    table = fit.contrasts("gender", measure="ratio").table()
    assert (table.lower < table.upper).tolist() == [True, True, True, False]
    assert table.iloc[3].isna().all()


def test_contrasts_say_what_they_are(visits):
    fit = gr.glm("visits > 4 ~ health", visits, method="firth")
    assert "Wald's" in " ".join(fit.contrasts("health").notes)
    assert "that of the log" in " ".join(str(fit.contrasts("health")).split())
    with pytest.raises(
        gr.GlmReportError, match=r"not fitted on health = 'bad'\. It knows 'average'"
    ):
        fit.contrasts("health", ["poor", "bad"])


def test_akaike_weights_need_likelihoods_that_were_maximised():
    ticks = dataset("lme4/grouseticks").iloc[::3].assign(any=lambda d: d.TICKS > 0)
    mixed = gr.glm("TICKS ~ cHEIGHT + (1 | LOCATION)", ticks, family="poisson")
    inflated = gr.glm("TICKS ~ cHEIGHT", ticks, family="negative_binomial", zero_inflation="~ 1")
    table = gr.compare(inflated, mixed).table()
    support = np.exp((table.aicc.min() - table.aicc) / 2)
    assert_agrees(table.weight, support / support.sum())
    assert table.p.isna().all()

    plain = gr.glm("any ~ cHEIGHT", ticks)
    unlike = gr.compare(plain, plain.update(method="firth"))
    assert unlike.table().weight.isna().all()
    assert "estimated by different methods" in unlike.notes[0]
