"""Twelve public data sets, against pROC, rms::val.prob and ordinal::clm."""

import numpy as np
import pytest
from support import assert_agrees, dataset, reference

import glmreport as gr

CASES = reference("accuracy")
pytestmark = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def curve(case, score="a", **options):
    return gr.roc(
        f"{case['outcome']} ~ {case[score]}",
        dataset(case["data"]),
        event=case["event"],
        direction=case[f"{score}_direction"],
        **options,
    )


def test_area_and_delong_interval(case):
    roc = curve(case)
    assert_agrees([roc.auc, roc.se], [case["auc"], case["se"]], 1e-10)
    assert_agrees(roc.ci(method="wald"), case["wald"], 1e-10)


def test_partial_areas(case):
    areas = [
        curve(case).partial_auc(**{axis: (0.8, 1)}, standardised=standardised)
        for axis in ("specificity", "sensitivity")
        for standardised in (False, True)
    ]
    assert_agrees(areas, case["partial"], 1e-10)


def test_bootstrap_intervals_agree_within_their_random_error(case):
    roc = curve(case)
    found = roc.partial_auc_ci((0.8, 1), samples=4000)
    assert found == pytest.approx(case["partial_ci"], abs=0.06 * np.ptp(case["partial_ci"]))
    _, sensitivity, *bounds = roc.band(0.7, samples=4000).iloc[0]
    assert_agrees(sensitivity, case["sensitivity_at_70"], 1e-9)
    assert bounds == pytest.approx(case["band"], abs=0.1 * np.ptp(case["band"]))


def test_measures_at_a_cutoff(case):
    at = curve(case).at(case["middle"])
    assert_agrees([getattr(at, name) for name in case["at_middle"]], [*case["at_middle"].values()])


@pytest.mark.parametrize("rule", ["youden", "corner", "cost"])
def test_best_cutoff(case, rule):
    options = {"cost": 3, "prevalence": 0.2} if rule == "cost" else {}
    best = curve(case).best_cutoff(rule, samples=0, **options)
    equally_good = zip(case[rule]["sensitivity"], case[rule]["specificity"], strict=True)
    assert pytest.approx((best.sensitivity, best.specificity)) in list(equally_good)


def test_paired_test(case):
    test, expected = gr.compare_roc(curve(case), curve(case, "b"), paired=True), case["paired"]
    assert_agrees([test.statistic, test.p], [expected["statistic"], expected["p"]], 1e-9)
    assert_agrees(test.ci(), expected["ci"], 1e-9)


def test_unpaired_test(case):
    (test,) = curve(case, by=dataset(case["data"]).eval(case["split"], engine="python")).comparisons
    expected = case["unpaired"]
    assert_agrees([test.statistic, test.p], [expected["statistic"], expected["p"]], 1e-9)


def test_binormal_fit(case):
    fitted = curve(case).binormal()
    assert_agrees([fitted.a, fitted.b], [case["binormal"]["a"], case["binormal"]["b"]])


def test_calibration_on_new_rows(case):
    data, expected = dataset(case["data"]), case["calibration"]
    formula = f"{case['outcome']} ~ {case['a']} + {case['b']}"
    found = gr.glm(formula, data[::2], event=case["event"]).calibration(data[1::2])
    assert_agrees([found.intercept, found.slope], expected["line"])
    assert_agrees([found.se["intercept"], found.se["slope"]], expected["line_se"])
    assert_agrees([found.in_the_large, found.se["in_the_large"]], expected["large"])
    ours = [found.brier, found.e_avg, found.e_90, found.e_max, *found.spiegelhalter[::2]]
    theirs = [expected[name] for name in ("Brier", "Eavg", "E90", "Emax", "S:z", "S:p")]
    assert_agrees(ours, theirs)
    assert_agrees(found.hosmer_lemeshow.statistic, expected["hosmer_lemeshow"])
    assert_agrees(found.r2, expected["R2"])
    assert_agrees(found.recalibration[::2], [expected["U:Chi-sq"], expected["U:p"]])
    # val.prob stops its own regression early.
    assert [found.intercept, found.slope] == pytest.approx(
        [expected["Intercept"], expected["Slope"]], abs=1e-4
    )
