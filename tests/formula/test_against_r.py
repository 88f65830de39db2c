"""Formulas on public data give R's model. `reference/formulas.R` holds the R commands."""

import pytest
from support import assert_agrees, dataset, reference

import glmreport as gr

CASES = reference("formulas")


@pytest.mark.filterwarnings("ignore::glmreport.errors.GlmReportWarning")
@pytest.mark.parametrize("case", CASES)
def test_fit_and_predictions_agree_with_r(case):
    name, formula = case.split(": ", 1)
    r, data = CASES[case], dataset(name)
    fit = gr.glm(formula, data.drop(index=r["held"]), family=r["family"], event=r["event"])
    assert fit.df_resid == r["df"]
    assert_agrees(fit.deviance, r["deviance"])
    assert_agrees(fit.predict(data.iloc[r["new"]], type="link"), r["link"])
    if r["coef"] is not None:
        assert_agrees(fit.coef, r["coef"])
        assert_agrees(fit.se, r["se"])
    # One row alone has one level of each factor and no spread, so nothing can be learnt again.
    assert_agrees(fit.predict(data.iloc[r["new"][:1]], type="link"), r["link"][:1])
    assert_agrees(fit.update(". ~ .").deviance, r["deviance"])
