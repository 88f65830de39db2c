import numpy as np
import pytest
from support import assert_agrees, dataset, reference

import glmreport as gr

CASES = reference("models")


def test_the_reference_is_wide():
    assert len(CASES) >= 100
    assert len({case["data"] for case in CASES.values()}) >= 20


@pytest.mark.parametrize("name", CASES)
def test_fit_agrees_with_r(name):
    case = CASES[name]
    fit = gr.glm(case["formula"], dataset(case["data"]), **case["options"])
    for statistic in sorted(case.keys() - {"data", "formula", "options", "fitted"}):
        assert_agrees(getattr(fit, statistic), case[statistic])
    if "fitted" in case and "freq" not in case["options"]:
        assert_agrees(fit.fitted[:6], case["fitted"])


def test_longley_matches_the_certified_values_to_nine_digits():
    # R's copy is rescaled. These are NIST's units and its certified (StRD) values.
    scales = {"GNP": 1000, "Unemployed": 10, "Armed.Forces": 10, "Population": 1000}
    data = dataset("datasets/longley")
    for name, scale in {**scales, "Employed": 1000}.items():
        data[name] = (data[name] * scale).round()
    fit = gr.glm("Employed ~ .", data, family="gaussian")
    coef = [
        -3482258.63459582,
        15.0618722713733,
        -0.358191792925910e-1,
        -2.02022980381683,
        -1.03322686717359,
        -0.511041056535807e-1,
        1829.15146461355,
    ]
    se = [
        890420.383607373,
        84.9149257747669,
        0.334910077722432e-1,
        0.488399681651699,
        0.214274163161675,
        0.226073200069370,
        455.478499142212,
    ]
    np.testing.assert_allclose(fit.coef, coef, rtol=1e-10)
    np.testing.assert_allclose(fit.se, se, rtol=1e-9)
