import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtr
from scipy.stats import binomtest
from sklearn import metrics
from statsmodels.stats.contingency_tables import Table2x2
from support import assert_agrees, dataset

import glmreport as gr
from glmreport.accuracy import at_prevalence

ratings = st.lists(st.integers(0, 8), min_size=1, max_size=20)


@pytest.fixture(scope="module")
def glucose():
    return gr.roc("type ~ glu", dataset("MASS/Pima.te"))


def test_intervals_are_wilsons_and_the_log_intervals(glucose):
    at = glucose.at(130, level=0.9)
    shares = {
        "sensitivity": (at.tp, at.fn),
        "specificity": (at.tn, at.fp),
        "false_positive_rate": (at.fp, at.tn),
        "false_negative_rate": (at.fn, at.tp),
        "ppv": (at.tp, at.fp),
        "npv": (at.tn, at.fn),
        "accuracy": (at.tp + at.tn, at.fp + at.fn),
    }
    for name, (hits, misses) in shares.items():
        test = binomtest(hits, hits + misses)
        assert_agrees(at.table().loc[name], [test.statistic, *test.proportion_ci(0.9, "wilson")])
    cells = np.array([[at.tp, at.fn], [at.fp, at.tn]])
    for name, table in {"lr_positive": cells, "lr_negative": cells[:, ::-1]}.items():
        assert_agrees(at.intervals[name], Table2x2(table).riskratio_confint(0.1))
    assert_agrees(at.intervals["diagnostic_odds_ratio"], Table2x2(cells).oddsratio_confint(0.1))


def test_predictive_values_at_a_prevalence_follow_bayes(glucose):
    at = glucose.at(130, prevalence=0.02)
    hits, alarms = 0.02 * at.sensitivity, 0.98 * (1 - at.specificity)
    assert_agrees(at.ppv, hits / (hits + alarms))
    assert_agrees(at.npv, (0.98 - alarms) / (1 - hits - alarms))
    assert_agrees(at.accuracy, hits + 0.98 - alarms)
    assert_agrees(at.intervals["ppv"], expit(np.log(np.array(at.intervals["lr_positive"]) / 49)))
    assert "2.0%" in repr(at)


@given(ratings, ratings, st.sampled_from(["higher", "lower"]), st.sampled_from([None, 0.1]))
def test_every_cutoff_agrees_with_counting(events, others, direction, prevalence):
    curve = gr.roc([1] * len(events) + [0] * len(others), events + others, direction=direction)
    positive = np.greater_equal if direction == "higher" else np.less_equal
    for _, row in curve.table(prevalence).iterrows():
        at = curve.at(row.cutoff, prevalence=prevalence)
        assert (at.tp, at.fp) == (
            positive(events, at.cutoff).sum(),
            positive(others, at.cutoff).sum(),
        )
        assert_agrees([getattr(at, name) for name in row.index], row)
        table = at.table().dropna(how="all")
        assert ((table.lower <= table.estimate) & (table.estimate <= table.upper)).all()
        assert "nan" not in repr(at)


@given(ratings, ratings, st.sampled_from([0.3, 0.8, 1]))
def test_rules_find_the_best_cutoff(events, others, least):
    curve = gr.roc([1] * len(events) + [0] * len(others), events + others)
    every = [curve.at(cutoff) for cutoff in range(10)]
    merits = [
        ({"rule": "crossing"}, lambda at: -abs(at.sensitivity - at.specificity)),
        ({"cost": 2.5}, lambda at: -2.5 * at.fn - at.fp),
        ({"sensitivity": least}, lambda at: at.specificity if at.sensitivity >= least else -1),
        ({"specificity": least}, lambda at: at.sensitivity if at.specificity >= least else -1),
    ]
    for options, merit in merits:
        assert_agrees(merit(curve.best_cutoff(samples=0, **options)), max(map(merit, every)))


def test_an_empty_cell_still_gives_a_bound():
    at = gr.roc([0, 0, 0, 1, 1, 1], [1, 2, 3, 2, 5, 6]).at(5)
    assert at.lr_positive == at.intervals["lr_positive"][1] == np.inf
    assert_agrees(
        at.intervals["lr_positive"][0], Table2x2([[2.5, 1.5], [0.5, 3.5]]).riskratio_confint()[0]
    )


def test_the_correction_removes_most_of_a_chosen_cutoffs_optimism():
    rng, y, gaps = np.random.default_rng(0), np.repeat([1, 0], 30), []
    for _ in range(150):
        best = gr.roc(y, rng.normal(y)).best_cutoff(samples=100)
        truth = ndtr(1 - best.cutoff) + ndtr(best.cutoff)
        honest = best.corrected_sensitivity + best.corrected_specificity
        gaps.append([best.youden + 1 - truth, honest - truth])
    apparent, corrected = np.mean(gaps, axis=0)
    assert apparent > 0.08
    assert abs(corrected) < apparent / 2


def test_the_seed_fixes_the_bootstrap(glucose):
    runs = [glucose.best_cutoff(seed=seed, samples=50).corrected_sensitivity for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


def test_a_binned_bootstrap_gives_delongs_spread():
    rng = np.random.default_rng(0)
    y = rng.random(30_000) < 0.2
    curve = gr.roc(y, rng.normal(y))
    assert curve.partial_auc_ci((0, 1)) == pytest.approx(curve.ci(), abs=0.2 * curve.se)


def test_precision_and_recall(glucose):
    data = dataset("MASS/Pima.te")
    y = data.type == "Yes"
    expected = metrics.average_precision_score(y, data.glu)
    assert_agrees(glucose.precision_recall().average_precision, expected)
    weights = np.where(y, 0.05 / y.mean(), 0.95 / (1 - y.mean()))
    expected = metrics.average_precision_score(y, data.glu, sample_weight=weights)
    assert_agrees(glucose.precision_recall(prevalence=0.05).average_precision, expected)


def test_net_benefit_agrees_with_counting():
    data = dataset("MASS/Pima.te")
    fit, y = gr.glm("type ~ glu + bmi", data), (data.type == "Yes").to_numpy()
    for row in fit.decision_curve(thresholds=[0.1, 0.35, 0.8]).table().itertuples():
        gain = np.where(y, 1, -row.threshold / (1 - row.threshold))
        treated = fit.fitted.to_numpy() >= row.threshold
        assert_agrees([row.net_benefit, row.treat_all], [(gain * treated).mean(), gain.mean()])


def test_prevalence_undoes_case_control_sampling():
    cases_and_controls = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [80, 30, 20, 70]})
    population = cases_and_controls.assign(n=lambda d: d.n * np.where(d.y, 1, 9))
    sampled, whole = (gr.glm("y ~ x", d, freq="n") for d in (cases_and_controls, population))
    assert_agrees(at_prevalence(sampled.fitted.to_numpy(), 0.5, 0.1), whole.fitted)
    grid = [0.02, 0.1, 0.25, 0.5]
    corrected = sampled.decision_curve(thresholds=grid, prevalence=0.1)
    assert_agrees(corrected.table(), whole.decision_curve(thresholds=grid).table())
    assert corrected.useful_range == (0.1, 0.25)


def test_thresholds_follow_a_rare_event():
    curve = gr.roc([1, 0, 1, 0], [0.004, 0.004, 0.001, 0.001], freq=[4, 996, 1, 999])
    lower, upper = curve.decision_curve().useful_range
    assert (lower, upper) == pytest.approx((0.0011, 0.0039))
