"""Mixed models against glmmTMB, lme4 and lmerTest."""

from functools import cache

import numpy as np
import pytest
from support import assert_agrees, dataset, reference

import glmreport as gr

ANSWERS = reference("mixed")
GAUSSIAN = [name for name, answer in ANSWERS.items() if "sigma" in answer]


@cache
def fitted(name):
    answer = ANSWERS[name]
    return gr.glm(answer["formula"], dataset(answer["data"]), **answer["options"])


@pytest.mark.parametrize("name", ANSWERS)
def test_estimates(name):
    fit, answer = fitted(name), ANSWERS[name]
    se = np.array(answer["se"])
    assert np.abs((fit.coef - answer["coef"]) / se).max() < 1e-3
    assert_agrees(fit.se, se, 0.01)
    # R orders the terms in its own way.
    ours = fit._model.random_effects.estimates()
    theirs = [*answer["spreads"], *([answer["sigma"]] if name in GAUSSIAN else [])]
    if name == "epil":  # glmmTMB lists a correlation of 0 for (period || subject)
        theirs.remove(0)
    np.testing.assert_allclose(sorted(ours.values()), sorted(theirs), rtol=1e-4, atol=2e-5)
    if "loglik" in answer:
        assert_agrees(fit.loglik, answer.get("ml_loglik", answer["loglik"]), 1e-8)
        assert_agrees(fit.fitted[:5], answer["fitted"], 1e-4)
    if answer.get("shape"):
        assert_agrees(fit.shape, answer["shape"], 1e-4)


@pytest.mark.parametrize("name", GAUSSIAN)
def test_reml_and_satterthwaite(name):
    fit, answer = fitted(name), ANSWERS[name]
    assert_agrees(fit._model.estimate.restricted_loglik, answer["loglik"], 1e-9)
    df = fit._model.parameters.covariance.df_of(np.eye(len(fit.coef)))
    assert_agrees(df, answer["df"], 2e-3)
    effects = fit.group_effects().table()
    for row in answer["effects"]:
        gaps = effects[["estimate", "se"]] - [row["condval"], row["condsd"]]
        assert gaps.abs().max(axis=1).min() < 1e-3 * max(row["condsd"], 1e-6)


@pytest.mark.parametrize("name", [name for name in GAUSSIAN if ANSWERS[name]["terms"]])
def test_terms_have_their_own_denominators(name):
    tests = fitted(name).anova().tests.values()
    for test, row in zip(tests, ANSWERS[name]["terms"], strict=True):
        assert_agrees([test.statistic, test.method.df_error], [row["F value"], row["DenDF"]], 2e-3)


@pytest.mark.parametrize("random", ["average", "zero", "known"])
def test_predictions_have_the_intervals_of_emmeans(random, tmp_path):
    """emmeans(fit, "Days", at = list(Days = c(0, 4.5, 15)), lmer.df = "satterthwaite")"""
    fit = gr.glm("Reaction ~ Days + (1 | Subject)", dataset("lme4/sleepstudy"), family="gaussian")
    saved = gr.load(fit.save(tmp_path / "model.json", groups=True))
    expected = [[231.2332, 271.5770], [279.4142, 317.6016], [383.6097, 433.2191]]
    for model in (fit, saved):
        found = model.predict({"Days": [0, 4.5, 15], "Subject": 1}, interval=True, random=random)
        np.testing.assert_allclose(found[["lower", "upper"]], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["cake", "bacteria"])
def test_the_prediction_at_the_references_has_the_intercepts_interval(name, tmp_path):
    fit = fitted(name)
    new = {"recipe": "A", "temp": 175, "trt": "drug", "week": 0}
    found = fit.predict(new, "link", interval=True, random="zero")
    assert_agrees(found[["lower", "upper"]].iloc[0], fit.table()[["lower", "upper"]].iloc[0])
    saved = gr.load(fit.save(tmp_path / "model.json", allow_rare=True))
    assert_agrees(saved.table()["lower"], fit.table()["lower"])


def test_a_known_groups_interval_has_no_more_degrees_of_freedom_than_the_groups():
    fit = gr.glm("Reaction ~ Days + (1 | Subject)", dataset("lme4/sleepstudy"), family="gaussian")
    found = fit.predict({"Days": [15], "Subject": 308}, interval=True)
    assert_agrees((found["upper"] - found["estimate"]) / found["se"], [2.109815578])  # qt(.975, 17)
