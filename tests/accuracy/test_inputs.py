"""What gr.roc accepts, what it says, and what it refuses."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import dataset

import glmreport as gr

Y, X = [0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6]
DATA = pd.DataFrame({"y": Y, "x": X, "g": list("aaabbb"), "text": list("uvwxyz")})


def test_every_form_gives_one_curve(tmp_path):
    DATA.to_csv(path := tmp_path / "data.csv", index=False)
    curves = [
        gr.roc(Y, X),
        gr.roc(DATA.y, DATA.x.rename("y")),
        gr.roc(outcome=DATA.y == 1, score=DATA.x),
        gr.roc(np.where(Y, "ill", "well"), np.array(X, "float32"), event="ill"),
        gr.roc("y ~ log(x)", data=pl.from_pandas(DATA)),
        gr.roc("y ~ .", DATA[["y", "x"]].assign(n=1), freq="n"),
        gr.roc("y ~ x", path),
    ]
    assert {curve.auc for curve in curves} == {8 / 9}
    source = curves[-1].source
    assert (source.outcome, source.score, source.event, source.rows_read) == ("y", "x", 1, 6)
    assert source.path.name == "data.csv"
    assert list(gr.roc(Y, {"up": X, "down": X[::-1]}).table().auc) == [8 / 9, 1 / 9]


def test_ordered_categories_keep_their_order_and_names():
    t4 = gr.datasets.t4()
    t4["t4"] = pd.Categorical(t4.t4, t4.t4.unique()[::-1], ordered=True)
    curve = gr.roc("hypothyroid ~ t4", t4, freq="patients")
    assert round(curve.auc, 5) == 0.85215
    assert curve.at("5.1 to 7").tp == 25
    assert curve.likelihood_ratios().bands[0] == "5 or less"


def test_a_single_precision_score_at_the_cutoff_is_positive():
    scores = np.array([0.1, 0.1, 0.7, 0.5, 0.7, 0.9], "float32")
    assert gr.roc(Y, scores).at(0.7).tp == 3
    assert gr.roc(Y, scores, direction="lower").at(0.1).fp == 2
    assert gr.roc(Y, scores).at(0.5 + 1e-10).fp == 0


def test_a_confident_mistake_counts_against_calibration():
    heart = gr.datasets.heart()
    fit = gr.glm("heart ~ anx", heart)
    mistaken = fit.calibration(pd.concat([heart, pd.DataFrame({"heart": [0], "anx": [900]})]))
    assert mistaken.slope < 0.1
    assert np.isfinite(mistaken.log_loss)


def test_the_direction_is_never_guessed():
    curve = gr.roc(Y, X[::-1])
    assert curve.auc == 1 / 9
    assert "direction='lower'" in curve.notes[0]


def test_missing_scores_are_dropped_and_infinite_ones_ranked():
    curve = gr.roc([*Y, 1, None], [-np.inf, *X[1:5], np.inf, np.nan, 0])
    assert (curve.auc, curve.source.rows_dropped) == (8 / 9, 2)
    assert "2 rows dropped" in curve.notes[0]
    assert "Infinite" in curve.notes[1]


def test_constant_scores_perfect_scores_and_a_single_event():
    flat = gr.roc(Y, [3] * 6)
    assert (flat.auc, flat.ci()) == (0.5, (0.5, 0.5))
    assert "same score" in flat.notes[0]
    perfect = gr.roc(sorted(Y), X)
    assert perfect.auc == perfect.ci()[1] == 1 > 0.7 > perfect.ci()[0]
    assert perfect.partial_auc_ci((0.9, 1))[0] < 0.09
    single = gr.roc([0, 0, 1, 0], X[:4])
    assert np.isnan(single.se)
    assert single.ci()[0] < 0.5 < single.auc < single.ci()[1]


def test_later_changes_to_the_data_do_not_reach_a_curve():
    data = DATA.astype({"x": float})
    curve = gr.roc("y ~ x", data)
    data.loc[0, "x"] = 99
    assert gr.compare_roc(curve, gr.roc("y ~ x", DATA), paired=True).difference == 0


def test_identical_rows_of_a_fit_stay_tied():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(12, 7))[rng.integers(12, size=1003)]).add_prefix("x")
    fit = gr.glm("y ~ .", data.assign(y=rng.random(1003) < 0.4))
    assert len(fit.roc().counts) == 12


def test_a_fit_on_new_data_and_without_risks():
    fit, new = gr.glm("type ~ glu", dataset("MASS/Pima.tr")), dataset("MASS/Pima.te")
    curve = fit.roc(new)
    assert (curve.grade().kind, curve.auc) == ("validated", gr.roc("type ~ glu", new).auc)
    assert curve.at().cutoff == pytest.approx(68 / 200)
    with pytest.raises(gr.GlmReportError, match="no events"):
        fit.roc(new[new.type == "No"])
    with pytest.raises(gr.GlmReportError, match="yes/no"):
        gr.glm("glu ~ bmi", new, family="gaussian").roc()


@pytest.mark.parametrize("formula", ["heart ~ treat + anx", "heart ~ 1", "heart ~ copy"])
@pytest.mark.filterwarnings("ignore::glmreport.errors.GlmReportWarning")
def test_every_result_prints_and_pickles(formula):
    curve = gr.glm(formula, gr.datasets.heart().assign(copy=lambda d: d.heart)).roc()
    verbs = "grade at best_cutoff likelihood_ratios calibration decision_curve precision_recall"
    several = gr.roc("y ~ x", DATA, by="g")
    for result in (
        curve,
        several,
        *several.comparisons,
        *(getattr(curve, v)() for v in verbs.split()),
    ):
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
        assert "nan" not in repr(result)
        assert "<table" in result._repr_html_()
        assert len(result.table())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gr.roc([1] * 6, X), "only one value"),
        (lambda: gr.roc(X, Y), "not two"),
        (lambda: gr.roc(Y, X[:5]), "one value per row"),
        (lambda: gr.roc(Y, [np.nan] * 6), "No row is complete"),
        (lambda: gr.roc(Y, np.where(Y, np.nan, X)), "no events"),
        (lambda: gr.roc(Y, X, freq=[0] * 6), "both events and non-events"),
        (lambda: gr.roc(Y, X, freq=[0.5] * 6), "sampling_weights="),
        (lambda: gr.roc(Y, X, cluster=[1] * 6), "only one value"),
        (lambda: gr.roc(Y, X, direction="auto"), "'higher', 'lower'"),
        (lambda: gr.roc(Y, X, direction={"z": "lower"}), "The scores are"),
        (lambda: gr.roc(DATA.y, DATA.x[::-1]), "different indexes"),
        (lambda: gr.roc("y ~ x"), "Call gr.roc"),
        (lambda: gr.roc("y ~ z", DATA), "no column"),
        (lambda: gr.roc("y ~ text", DATA), "no order"),
        (lambda: gr.roc("y ~ 1", DATA), "joined by"),
        (lambda: gr.roc("y ~ x * g", DATA), r"gr\.glm"),
        (lambda: gr.roc("y ~ x", DATA, by="text"), "where text = u hold no events"),
        (lambda: gr.roc("y ~ x", DATA, by=[1] * 6), "two or more"),
        (lambda: gr.roc(Y * 10, X * 10, by=range(60)), "limit of 50"),
        (lambda: gr.roc(Y, X).at(), "best_cutoff"),
        (lambda: gr.roc(Y, X).at(np.nan), "value of the score"),
        (lambda: gr.roc(Y, X).at(3, prevalence=5), "between 0 and 1"),
        (lambda: gr.roc(Y, X).ci(95), "between 0 and 1"),
        (lambda: gr.roc(Y, X).partial_auc((90, 100)), "between 0 and 1"),
        (lambda: gr.roc(Y, X).partial_auc(), "one range"),
        (lambda: gr.roc(Y, X).partial_auc_ci((0.9, 1), samples=10**7), "limit"),
        (lambda: gr.roc(Y, X).best_cutoff("cost"), "needs cost="),
        (lambda: gr.roc(Y, X).best_cutoff("youden", cost=2), "one rule"),
        (lambda: gr.roc(Y, X).best_cutoff(sensitivity=90), "up to 1"),
        (lambda: gr.roc(Y, X).calibration(), "needs risks"),
        (lambda: gr.compare_roc(gr.roc(Y, X), 0.8, paired=True), "two single curves"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(gr.GlmReportError, match=message) as refusal:
        call()
    assert "\n" not in str(refusal.value)


def test_at_a_threshold_of_zero_everyone_is_treated():
    curve = gr.roc([0, 0, 1, 0, 1], [0.0, 0.2, 0.3, 0.6, 0.9])
    first = curve.decision_curve([0, 0.5]).table().iloc[0]
    assert first["net_benefit"] == first["treat_all"] == 0.4
    assert np.isnan(first["interventions_avoided"])
    with pytest.raises(gr.GlmReportError, match="Stop at"):
        curve.decision_curve([0.5, 1])


def test_times_of_one_day_are_groups_of_their_own():
    times = ["2020-01-01 08:00:00.0", "2020-01-01 08:00:00.2", "2020-01-01 20:00:00.0", None]
    data = pd.concat([DATA.assign(seen=time) for time in times])
    table = gr.roc("y ~ x", data.assign(seen=pd.to_datetime(data.seen)), by="seen").table()
    assert table.events.to_dict() == {
        "seen = 2020-01-01T08:00:00": 6,
        "seen = 2020-01-01T20:00:00": 3,
    }
