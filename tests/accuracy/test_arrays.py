"""The array-level measures, against counting pairs and against other libraries."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics
from support import assert_agrees

import glmreport as gr
from glmreport.accuracy import Roc, area, risks
from glmreport.accuracy.counts import ScoreCounts, count_scores
from glmreport.accuracy.intervals import auc_interval

values = st.sampled_from([-np.inf, -2.0, -0.0, 0.0, 1.0, 1 + 2e-16, np.inf]) | st.floats(-3, 3)
classes = st.lists(values, min_size=2, max_size=15)


def simulated(rows, seed=0):
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-0.5, 1, rows))
    return (rng.random(rows) < risk).astype(float), risk


def auc_and_se(scores, y):
    """DeLong's, from each row's placement, which the curve itself does not use."""
    of_events, of_others = area.placements(scores, y)
    placed = of_events[y == 1], of_others[y == 0]
    return placed[0].mean(), np.sqrt(sum(each.var(ddof=1) / len(each) for each in placed))


@given(classes, classes)
def test_the_curve_agrees_with_counting_pairs(events, others):
    above, tied = np.greater.outer(events, others), np.equal.outer(events, others)
    wins = above + tied / 2
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    y, scores = np.repeat([1, 0], wins.shape), np.array(events + others)
    curve = gr.roc(y, scores)
    assert curve.pairs == (above.sum(), (~above & ~tied).sum(), tied.sum())
    assert_agrees([curve.auc, curve.se**2], [wins.mean(), variance], 1e-12)
    assert_agrees(auc_and_se(scores, y), [curve.auc, curve.se], 1e-12)
    assert_agrees(curve.partial_auc((0, 0.3)) + curve.partial_auc((0.3, 1)), curve.auc)
    assert_agrees(curve.partial_auc(sensitivity=(0, 1)), curve.auc)
    assert_agrees(gr.roc(y, scores, direction="lower").auc, 1 - curve.auc)
    lower, upper = curve.ci()
    assert 0 <= lower <= curve.auc <= upper <= 1
    assert lower < upper or tied.all()


@pytest.mark.parametrize("flip", [False, True])
def test_many_rows_cross_blocks_and_threads_unchanged(flip):
    y, risk = simulated(250_000)
    y, risk = np.abs(flip - y), risk.round(6)
    curve = gr.roc(y, risk)
    assert_agrees(curve.auc, metrics.roc_auc_score(y, risk), 1e-12)
    assert_agrees(curve.se, auc_and_se(risk, y)[1], 1e-10)


def test_stacks_with_weights_match_one_at_a_time():
    y, risk = simulated(80)
    rng = np.random.default_rng(1)
    stack = expit(logit(risk) + rng.normal(size=(4, 80))).round(2).clip(0.01, 0.99)
    weights = rng.poisson(1, stack.shape).astype(float)
    arrays = stack, weights * y, weights * (1 - y)
    found = [f(*arrays) for f in (area.auc, risks.brier, risks.log_loss)]
    found += [*risks.calibration_line(*arrays), risks.calibration_in_the_large(*arrays)]
    for ours, p, w in zip(np.transpose(found), stack, weights, strict=True):
        scorers = metrics.roc_auc_score, metrics.brier_score_loss, metrics.log_loss
        options = {"family": sm.families.Binomial(), "freq_weights": w}
        line = sm.GLM(y, sm.add_constant(logit(p)), **options).fit().params
        large = sm.GLM(y, np.ones(80), offset=logit(p), **options).fit().params
        assert_agrees(ours, [*(f(y, p, sample_weight=w) for f in scorers), *line, *large])
    shared = [metrics.roc_auc_score(y, risk, sample_weight=w) for w in weights]
    assert_agrees(area.auc(risk, *arrays[1:]), shared)


@pytest.mark.parametrize(("shift", "scale"), [(0, 8), (-25, 1), (3, 0.001), (0, -2)])
def test_calibration_line_recovers_from_wild_risks(shift, scale):
    y, risk = simulated(300)
    intercept, slope = risks.calibration_line(risk, y)
    wild = expit(shift + scale * logit(risk))
    expected = [intercept - slope * shift / scale, slope / scale]
    assert_agrees(risks.calibration_line(wild, y), expected)
    moved = expit(logit(wild) + risks.calibration_in_the_large(wild, y))
    assert_agrees(moved.mean(), y.mean())


def test_calibration_line_where_none_exists():
    stack = np.array([[0.1, 0.2, 0.3, 0.4], [0.4, 0.3, 0.2, 0.1], [0.3] * 4, [0, 0, 1, 1]])
    intercept, slope = risks.calibration_line(stack, np.array([0, 0, 1, 1]))
    assert np.isnan(intercept).all()
    np.testing.assert_equal(slope, [np.inf, -np.inf, np.nan, np.nan])
    assert np.isnan(area.auc(stack[0], np.ones(4)))


def test_ties_broken_by_rounding_are_restored():
    nudged = np.array([0.3, 0.1 + 0.2, 1e-30, 2e-30, np.nextafter(0.1 + 0.2, 1), 0.3 + 1e-9])
    assert risks.restore_ties(nudged).tolist() == [0.3, 0.3, 1e-30, 2e-30, 0.3, 0.3 + 1e-9]


def test_score_interval_solves_newcombes_equation():
    lower, upper = auc_interval(1.0, 0.0, 10, 20)
    variance = lower * (1 - lower) * (1 + 14 * ((1 - lower) / (2 - lower) + lower / (1 + lower)))
    assert upper == 1
    assert_agrees((1 - lower) / np.sqrt(variance / 200), 1.959964)


def test_counts_alone_give_every_result():
    y, risk = simulated(300)
    rows, counts = gr.roc(y, risk), Roc.of(count_scores(risk, y, 1 - y))
    for verb in ("best_cutoff", "binormal", "calibration", "decision_curve", "precision_recall"):
        assert getattr(counts, verb)().table().equals(getattr(rows, verb)().table())
    with pytest.raises(gr.GlmReportError, match="only counts"):
        gr.compare_roc(rows, counts, paired=True)


def test_bins_keep_a_rare_class_apart():
    events = np.zeros(50_000)
    events[[7, 30_000, 30_001, 49_999]] = 1
    starts = ScoreCounts(np.arange(50_000.0), events, 1 - events).bin_starts()
    assert len(starts) <= 2000
    assert {7, 30_000, 30_001, 49_999} <= set(starts)
