"""What is refused, and what is compared without a test."""

import numpy as np
import pytest
from pytest import approx
from support import dataset

import glmreport as gr

BIRTHS = dataset("MASS/birthwt")
FIT = gr.glm("low ~ age + lwt + factor(race)", BIRTHS)
CLUSTERED = FIT.update(cluster="age")


def against(**changes):
    return lambda: gr.compare(FIT, FIT.update(**changes))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (against(formula="smoke ~ ."), "different outcomes"),
        (against(event=0), "different events"),
        (against(freq="race"), "different weights"),
        (against(sampling_weights="race"), "different weights"),
        (against(data=BIRTHS[1:]), "different data"),
        (against(data=BIRTHS[::-1]), "different data"),
        (against(data=BIRTHS.assign(age=BIRTHS["age"].to_numpy()[::-1])), "different data"),
        (against(family="gaussian"), "different scales"),
        (lambda: gr.compare(CLUSTERED.update(". ~ age"), FIT), "same cov= and cluster="),
        (lambda: gr.compare(CLUSTERED.update(". ~ age"), CLUSTERED, test="lr"), "would ignore"),
        (lambda: CLUSTERED.table("profile"), "would ignore the clustered covariance"),
        (lambda: CLUSTERED.anova(test="score"), "would ignore"),
        (lambda: FIT.update(sampling_weights="race").anova(test="lr"), "sampling weights"),
        (lambda: FIT.update(method="firth").anova(test="score"), "Firth"),
        (lambda: FIT.update(link="probit").odds_ratios(), "probit link has no odds ratios"),
        (lambda: FIT.update(link="probit").table(exponentiate=True), "no odds ratios"),
        (lambda: FIT.update(family="poisson").odds_ratios(), "risk ratios, not odds ratios"),
        (lambda: FIT.update(family="poisson").standardised(), "no latent scale"),
        (lambda: FIT.update(family="quasibinomial").residuals("quantile"), "no distribution"),
        (lambda: FIT.odds_ratios({"Age": 10}), "Did you mean 'age'"),
        (lambda: FIT.odds_ratios({"age": 0}), "number not 0"),
        (lambda: FIT.odds_ratios(10), "names each coefficient"),
        (lambda: FIT.table(level=95), "between 0 and 1"),
        (lambda: FIT.table(0.9), "not known"),
        (lambda: FIT.anova(4), "not known"),
        (lambda: FIT.anova(test="t"), "not known"),
        (lambda: FIT.residuals("raw"), "not known"),
        (FIT.overdispersion, "cannot show overdispersion"),
        (lambda: FIT.marginal_effects("smoke"), "no predictor column 'smoke'"),
        (lambda: FIT.adjusted_predictions("race", [4]), "not fitted on"),
        (lambda: FIT.adjusted_predictions("age", []), "must list values"),
        (lambda: FIT.adjusted_predictions("age", by="age"), "the variable itself"),
        (FIT.wald_test, "needs an equation"),
        (lambda: FIT.wald_test("age * lwt = 0"), "cannot be read"),
        (lambda: FIT.wald_test("ages = 0"), "cannot be read"),
        (lambda: FIT.wald_test("age = lwt = 0"), "cannot be read"),
        (lambda: FIT.wald_test("age - age"), "involves no coefficient"),
        (lambda: FIT.wald_test("age = 0", "2 * age = 1"), "contradict"),
        (lambda: FIT.wald_test([1, 0]), "rows of 5 numbers"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(gr.GlmReportError, match=message):
        call()


@pytest.mark.parametrize(
    "changes",
    [
        {"formula": ". ~ age + smoke"},
        {"formula": ". ~ . + smoke", "link": "probit"},
        {"formula": ". ~ . + smoke", "method": "firth"},
        {"formula": ". ~ . + smoke + offset(ui)"},
    ],
)
def test_models_that_are_not_nested_get_no_p_value(changes):
    found = against(**changes)()
    assert found.table()["p"].isna().all() and found.table()["aic"].notna().all()
    assert "no test" in found.notes[0]


def test_the_same_rows_in_another_frame_are_the_same_data():
    data = BIRTHS.assign(lwt=BIRTHS["lwt"].where(BIRTHS["age"] != 20))
    big = FIT.update(data=data)
    by_hand = gr.compare(gr.glm("low ~ age", data.dropna()), big)
    refitted = gr.compare(gr.glm("low ~ age", data), big)
    np.testing.assert_allclose(by_hand.table(), refitted.table())
    assert not by_hand.notes and "refitted on the 171 rows" in refitted.notes[0]


@pytest.mark.parametrize(
    "equations",
    [
        ["2*age - lwt/4 = factor(race)[2]"],
        ["-.25 lwt + age*2 == +factor(race)[2] + 0e1"],
        [{"age": 2, "lwt": -0.25, "factor(race)[2]": -1}],
        [[0, 2, -0.25, -1, 0]],
        [[[0, 2, -0.25, -1, 0], [0, 8, -1, -4, 0]]],
    ],
)
def test_ways_to_write_one_hypothesis(equations):
    weights, found = np.array([0, 2, -0.25, -1, 0]), FIT.wald_test(*equations)
    assert found.df == 1
    assert found.statistic == approx((weights @ FIT.coef) ** 2 / (weights @ FIT.vcov @ weights))
