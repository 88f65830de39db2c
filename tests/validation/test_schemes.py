"""Who is left out, and the measures that come of it."""

import math
import pickle
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from support import assert_agrees, dataset
from threadpoolctl import threadpool_limits

import glmreport as gr
from glmreport.model.observations import Observations
from glmreport.validation.splitting import splits

BIRTHS = "low ~ age + lwt + smoke"


@pytest.fixture(scope="module")
def heart():
    return gr.glm("heart ~ treat + anx", gr.datasets.heart())


@pytest.fixture
def births():
    return dataset("MASS/birthwt")


def noise(rows, columns, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.standard_normal((rows, columns))).add_prefix("x")
    return data.assign(y=rng.permutation(rows) < 0.4 * rows)


def test_the_heart_study(heart):
    repeated = [heart.cross_validate(seed=seed) for seed in range(10)]
    assert all(0.785 <= each.auc <= 0.836 for each in repeated)
    once = [heart.cross_validate(repeats=1, seed=seed).auc for seed in range(60)]
    assert 0.6 <= min(once) <= 0.7 and 0.9 <= max(once) <= 1
    assert heart.cross_validate(leave_out=1).auc == pytest.approx(0.81)
    found = repeated[0]
    assert found.apparent_auc == pytest.approx(0.86)
    assert (len(found.scores), found.predictions.shape) == (500, (20, 50))
    assert (found.grade().label, found.grade().kind) == ("good", "validated")
    assert found.ci()[1] - found.ci()[0] > 0.4
    assert found.description == "Stratified 10-fold cross-validation, repeated 50 times (seed 0)."
    assert np.isfinite(found.table()).all().all()


@pytest.mark.parametrize(("rows", "repeats"), [(200, 50), (201, 10), (10_000, 10), (10_001, 1)])
def test_small_data_are_repeated_more(rows, repeats):
    assert gr.glm("y ~ .", noise(rows, 1, 0)).cross_validate().predictions.shape == (rows, repeats)


def test_folds_agree_with_scikit_learn(births):
    found = gr.glm(BIRTHS, births).cross_validate(repeats=1)
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    x, folds = births[["age", "lwt", "smoke"]], PredefinedSplit(found.folds[1])
    scorings = {"auc": "roc_auc", "brier": "neg_brier_score", "log_loss": "neg_log_loss"}
    for name, scoring in scorings.items():
        expected = np.abs(cross_val_score(peer, x, births["low"], cv=folds, scoring=scoring))
        assert_agrees(found.scores[name], expected)
    assert_agrees(found.auc, found.scores["auc"].mean())


@pytest.mark.parametrize("weighted", [False, True])
def test_other_measures_pool_each_repeat(births, weighted):
    weights = births["ftv"] + 0.5 if weighted else pd.Series(1.0, births.index)
    fit = gr.glm(BIRTHS, births, sampling_weights=weights if weighted else None)
    found, y, lines = fit.cross_validate(4, repeats=3), births["low"], []
    pairs = []
    for repeat, risk in found.predictions.items():
        fold = found.folds[repeat]
        rates = {k: np.average(y[fold != k], weights=weights[fold != k]) for k in set(fold)}
        positive, options = risk >= fold.map(rates), {"sample_weight": weights}
        line = gr.glm("y ~ log(p / (1 - p))", {"y": y, "p": risk}, sampling_weights=weights).coef
        shift = gr.glm(
            "y ~ offset(log(p / (1 - p)))", {"y": y, "p": risk}, sampling_weights=weights
        )
        areas = [
            metrics.roc_auc_score(y[fold == k], risk[fold == k], sample_weight=weights[fold == k])
            for k in rates
        ]
        sums = weights.groupby([fold, y]).sum().unstack().prod(axis=1)
        pairs.append(sums.sum() if weighted else 1)
        lines.append(
            [
                np.average(areas, weights=sums[list(rates)] if weighted else None),
                metrics.brier_score_loss(y, risk, **options),
                metrics.log_loss(y, risk, **options),
                *line,
                shift.coef.item(),
                weights @ y / (weights @ risk),
                metrics.accuracy_score(y, positive, **options),
                metrics.recall_score(y, positive, **options),
                metrics.recall_score(y, positive, pos_label=0, **options),
            ]
        )
    table = found.table()
    assert_agrees(table["estimate"][1:], np.mean(lines, axis=0)[1:])
    assert_agrees(found.auc, np.average(np.array(lines)[:, 0], weights=pairs))
    own, matrix = fit.roc(), found.at()
    assert_agrees(table["apparent"][["auc", "accuracy"]], [own.auc, own.at().accuracy])
    for name in ("accuracy", "sensitivity", "specificity"):
        if not weighted or name != "accuracy":
            assert_agrees([getattr(matrix, name), *matrix.intervals[name]], table.loc[name][1:])
    assert_agrees(matrix.tp + matrix.fn, (weights * y).sum())
    calibration = found.calibration()
    assert_agrees([calibration.brier, calibration.slope], table["estimate"].iloc[[1, 4]])
    treated = found.predictions.to_numpy() >= 0.2
    benefit = np.average(treated.mean(axis=1) * np.where(y, 1, -0.25), weights=weights)
    assert_agrees(found.decision_curve([0.2]).net_benefit, [benefit])


def test_informative_weights_do_not_cancel_inside_small_folds():
    data = noise(100, 1, 0).assign(w=np.repeat([1, 10], [70, 30]), y=np.arange(100) % 10 == 0)
    data["x0"] += data["y"] * np.where(data["w"] == 1, 2.5, 0.4)
    fit = gr.glm("y ~ x0", data, sampling_weights="w")
    found, plus = fit.cross_validate(), fit.bootstrap(method=".632+")
    expected = metrics.roc_auc_score(data["y"], data["x0"], sample_weight=data["w"])
    assert found.auc == pytest.approx(expected, abs=0.02)
    assert plus.auc < expected
    assert found.scores["auc"].mean() > expected + 0.15


def test_tiny_sites_count_by_their_pairs():
    data = noise(600, 1, 0).assign(site=np.arange(600) // 200)
    data["x0"] += data["y"]
    tiny = pd.DataFrame({"x0": [0, 0.1, 0.2, 0.3], "y": [True, False] * 2, "site": [3, 3, 4, 4]})
    both = pd.concat([data, tiny], ignore_index=True)
    pairs = both[both["y"]].merge(both[~both["y"]], on="site")
    fit, large = gr.glm("y ~ x0", both), gr.glm("y ~ x0", data).cross_validate("site")
    for found in (fit.cross_validate("site"), fit.cross_validate(groups="site", leave_out=1)):
        assert_agrees(found.auc, (pairs["x0_x"] > pairs["x0_y"]).mean())
    np.testing.assert_allclose(fit.cross_validate("site").ci(), large.ci(), atol=0.002)


def test_intervals_hold_when_whole_levels_cross_the_cutoff():
    rng, risks, held = np.random.default_rng(5), np.array([0.4, 0.475, 0.55]), []
    for _ in range(250):
        level = rng.integers(3, size=100)
        y = rng.random(100) < risks[level]
        found = gr.glm("y ~ factor(g)", {"y": y, "g": level}).cross_validate(repeats=5)
        positive = np.bincount(level, y) / np.bincount(level) >= y.mean() - 1e-9
        true = np.average(positive, weights=risks), np.average(~positive, weights=1 - risks)
        lower, upper = found.table()[["lower", "upper"]].to_numpy()[-2:].T
        held.append((lower <= true) & (true <= upper))
    assert np.mean(held, axis=0).min() >= 0.92


@pytest.mark.parametrize("formula", ["low ~ factor(race) * smoke + ui", "low ~ ns(age, 3) + smoke"])
def test_identical_rows_stay_tied_within_a_fold(births, formula):
    own = {"distinct": lambda y, p: len(set(p))}
    found = gr.glm(formula, births).cross_validate(3, repeats=5, measures=own)
    columns = [births[name] for name in ("race", "smoke", "ui", "age") if name in formula]
    for repeat, risk in found.predictions.items():
        folds, scores = found.folds[repeat], found.scores.query(f"repeat == {repeat}")
        assert (risk.groupby([folds, *columns]).nunique() == 1).all()
        assert list(scores["distinct"]) == list(risk.groupby(folds).nunique())
        areas = [
            metrics.roc_auc_score(births["low"][folds == k], risk[folds == k]) for k in (1, 2, 3)
        ]
        assert_agrees(scores["auc"], areas)


def test_other_families_are_judged_by_deviance_and_errors():
    data = dataset("datasets/warpbreaks")
    fit = gr.glm("breaks ~ wool + tension", data, family="poisson")
    found, y = fit.cross_validate(repeats=1), data["breaks"]
    peers = (
        metrics.mean_poisson_deviance,
        metrics.root_mean_squared_error,
        metrics.mean_absolute_error,
    )
    assert list(found.table().index) == ["deviance", "rmse", "mae"]
    assert_agrees(found.table()["estimate"], [peer(y, found.predictions[1]) for peer in peers])
    assert_agrees(found.table()["apparent"], [peer(y, fit.fitted) for peer in peers])
    with pytest.raises(gr.GlmReportError, match="yes/no outcome"):
        found.grade()


@pytest.mark.parametrize(
    ("cutoff", "options"), [("youden", {}), ({"sensitivity": 0.9}, {"sensitivity": 0.9})]
)
def test_a_rule_chooses_its_cutoff_in_the_training_rows(births, cutoff, options):
    found = gr.glm(BIRTHS, births).cross_validate(3, repeats=1, cutoff=cutoff)
    trained = [gr.glm(BIRTHS, births[found.folds[1] != k]).roc() for k in (1, 2, 3)]
    expected = [curve.best_cutoff(samples=0, **options).cutoff for curve in trained]
    assert_agrees(found.scores["cutoff"], expected)


def test_a_fixed_cutoff(births):
    found = gr.glm(BIRTHS, births).cross_validate(repeats=1, cutoff=0.4)
    right = (found.predictions[1] >= 0.4) == births["low"]
    assert_agrees([found.table().loc["accuracy", "estimate"], found.at(0.4).accuracy], right.mean())


@pytest.mark.parametrize(
    "options", [{}, {"freq": "n"}, {"sampling_weights": "w"}, {"cluster": "age"}]
)
def test_a_measure_of_ones_own(births, options):
    fit = gr.glm(BIRTHS, births.assign(n=births["ftv"] + 1, w=births["lwt"] / 99), **options)
    own = {"own": lambda y, p, sample_weight=None: np.average((y - p) ** 2, weights=sample_weight)}
    for found in (fit.cross_validate(repeats=2, measures=own), fit.bootstrap(20, measures=own)):
        table = pickle.loads(pickle.dumps(found)).table()
        assert_agrees(table.loc["own"][:2], table.loc["brier"][:2])
        assert_agrees(found.scores["own"], found.scores["brier"])
        widths = table["upper"] - table["lower"]
        assert 0.7 < widths["own"] / widths["brier"] < 1.4


def test_noise_averages_a_half():
    fits = [gr.glm("y ~ .", noise(100, 15, seed)) for seed in range(120)]
    found = [fit.cross_validate(repeats=2) for fit in fits]
    assert np.mean([each.auc for each in found]) == pytest.approx(0.5, abs=0.02)
    assert np.mean([each.apparent_auc for each in found]) > 0.7
    assert np.mean([each.grade().includes_chance for each in found]) >= 0.9


def test_repeats_do_not_narrow_an_interval(births):
    few, many = (gr.glm(BIRTHS, births).cross_validate(repeats=n).table() for n in (5, 200))
    np.testing.assert_allclose(many["upper"] - many["lower"], few["upper"] - few["lower"], rtol=0.1)


def test_a_model_with_no_predictors_tells_nobody_apart(births):
    fit = gr.glm("low ~ 1", births)
    for found in (fit.cross_validate(), fit.cross_validate(leave_out=1), fit.bootstrap(20)):
        assert found.table()["estimate"][["auc", "sensitivity"]].tolist() == [0.5, 1]
        assert np.isnan([found.table()["estimate"]["calibration_slope"]]).all()
        assert "calibration line has no finite value here" in " ".join(found.notes)


def test_a_separated_fit_keeps_its_validated_calibration_line():
    data = noise(20, 2, 0).assign(y=lambda d: d["x0"] + d["x1"] > 0)
    slope = gr.glm("y ~ x0 + x1", data).cross_validate().table().loc["calibration_slope"]
    assert np.isnan(slope["apparent"]) and np.isfinite(slope[1:]).all()


def pair_area(formula, data, outcome, left_with):
    wins = []
    for pair in product(data.index[data[outcome] == 1], data.index[data[outcome] == 0]):
        fit = gr.glm(formula, data[~left_with.isin(left_with[list(pair)])])
        event, other = fit.predict(data.loc[list(pair)])
        wins.append(0.5 if math.isclose(event, other, rel_tol=1e-9) else event > other)
    return np.mean(wins)


def test_leave_one_out_takes_its_auc_from_pairs(births):
    data = births.iloc[::6]
    found = gr.glm("low ~ race + smoke", data).cross_validate(leave_out=1)
    assert_agrees(found.auc, pair_area("low ~ race + smoke", data, "low", data.index.to_series()))
    assert "one event and one non-event" in found.notes[0]


def test_pairs_take_their_clusters_with_them():
    data = noise(36, 1, 1).assign(id=np.arange(36) // 3, y=np.arange(36) // 3 % 2)
    data.loc[0, "y"] = 1
    found = gr.glm("y ~ x0", data, cluster="id").cross_validate(leave_out=1)
    assert len(found.scores) == 12
    assert_agrees(found.auc, pair_area("y ~ x0", data, "y", data["id"]))


@pytest.mark.parametrize("counted", [False, True])
def test_blocks_leave_out_every_pair_once(counted):
    y = (np.arange(300) % 3 == 0) * 1.0
    counts = np.arange(300) % 4 + 1.0 if counted else None
    people = Observations(y, counts, None, None, None, True)
    made, met = splits.leaving_pairs(people, None, np.random.default_rng(0)), np.zeros((300, 300))
    for share in made.shares(people, slice(0, len(made))):
        left = (1 - share) * people.sizes
        met += np.outer(left * y, left * (1 - y))
    assert_agrees(met, np.outer(people.sizes * y, people.sizes * (1 - y)))


def test_leaving_out_every_set():
    data = noise(9, 1, 0).rename(columns={"y": "flag"}).assign(y=np.arange(9.0) ** 2)
    found = gr.glm("y ~ x0", data, family="gaussian").cross_validate(leave_out=3)
    errors = [
        gr.glm("y ~ x0", data.drop(rows), family="gaussian").predict(data.loc[rows])
        - data["y"][rows]
        for rows in map(list, combinations(range(9), 3))
    ]
    assert_agrees(found.scores["mae"], np.abs(errors).mean(axis=1))


@pytest.mark.parametrize("leave_out", [1, 2])
def test_grouped_rows_are_the_individuals_that_they_stand_for(leave_out):
    table = pd.DataFrame({"dose": [0, 1, 2, 3], "dead": [1, 3, 4, 7], "alive": [7, 4, 3, 2]})
    long = table.melt("dose", var_name="state", value_name="n").assign(
        y=lambda d: d.state == "dead"
    )
    fits = (
        gr.glm("y ~ dose", long.loc[long.index.repeat(long["n"])]),
        gr.glm("y ~ dose", long, freq="n"),
        gr.glm("cbind(dead, alive) ~ dose", table),
    )
    expected, *others = (fit.cross_validate(leave_out=leave_out).table() for fit in fits)
    for found in others:
        assert_agrees(found, expected)
    expected, *others = (fit.cross_validate(5, repeats=400) for fit in fits)
    for found in others:
        assert set(found.scores["events"]) == {3} and set(found.scores["n"]) == {6, 7}
        np.testing.assert_allclose(found.table(), expected.table(), atol=0.05)


def test_a_table_of_millions_is_not_expanded():
    table = {"x": [0, 1, 2], "yes": [1e7, 2e7, 3e7], "no": [3e7, 2e7, 1e7]}
    fit = gr.glm("cbind(yes, no) ~ x", table)
    for found in (
        fit.cross_validate(),
        fit.holdout(),
        fit.bootstrap(10),
        fit.cross_validate(leave_out=1),
    ):
        assert found.auc == pytest.approx(13 / 18, abs=1e-3)
        assert found.ci()[1] - found.ci()[0] < 2e-3


@given(st.integers(12, 90), st.integers(2, 9), st.integers(2, 10), st.integers(0, 99))
def test_folds_are_even_in_size_and_in_events(rows, events, folds, seed):
    data = noise(rows, 1, seed).assign(y=np.arange(rows) < events)
    found = gr.glm("y ~ x0", data).cross_validate(folds, repeats=2, seed=seed)
    assert np.ptp(found.scores["n"]) <= 1 and np.ptp(found.scores["events"]) <= 1
    assert found.predictions.notna().all().all()
    table = found.table().drop(["calibration_intercept", "calibration_slope"])
    assert ((table["lower"] <= table["estimate"]) & (table["estimate"] <= table["upper"])).all()


def test_fewer_events_than_folds():
    data = noise(60, 1, 0).assign(y=np.arange(60) < 4)
    found = gr.glm("y ~ x0", data).cross_validate()
    assert "300 of 500 splits held out one class only" in " ".join(found.notes)
    assert_agrees(found.auc, found.scores["auc"].dropna().mean())


def test_clusters_stay_whole(births):
    clustered, plain = gr.glm(BIRTHS, births, cluster="age"), gr.glm(BIRTHS, births)
    for found in (
        clustered.cross_validate(),
        plain.cross_validate(groups="age"),
        clustered.holdout(),
    ):
        assert (found.folds.groupby(births["age"]).nunique() == 1).all().all()
        assert "whole" in found.description
    split = clustered.cross_validate(groups=False)
    assert split.folds.equals(plain.cross_validate().folds)
    assert "lie in more than one fold" in clustered.cross_validate("race").notes[0]


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}])
def test_overdispersed_rows_stay_whole(options):
    table = noise(30, 1, 0).assign(yes=np.arange(30) % 5 + 0.5, no=3, site=np.arange(30) // 3)
    fit = gr.glm("cbind(yes, no) ~ x0", table, family="quasibinomial", **options)
    found = fit.cross_validate(repeats=1, groups=False)
    assert_agrees(found.scores["events"], table["yes"].groupby(found.folds[1]).sum())


def test_copies_of_a_row_in_its_cluster_add_no_precision(births):
    copies = births.loc[births.index.repeat(5)].reset_index()
    fits = gr.glm(BIRTHS, births), gr.glm(BIRTHS, copies, cluster="index")
    for run in (lambda fit: fit.cross_validate(), lambda fit: fit.bootstrap(200)):
        once, five = (run(fit).table() for fit in fits)
        np.testing.assert_allclose(
            five["upper"] - five["lower"], once["upper"] - once["lower"], rtol=0.2
        )


def test_own_folds_keep_their_labels(births):
    sites = births["race"].map({1: "north", 2: "east", 3: "west"})
    found = gr.glm(BIRTHS, births).cross_validate(sites)
    assert dict(zip(found.scores["fold"], found.scores["n"], strict=True)) == dict(
        sites.value_counts()
    )
    assert found.seed is None


def test_dates_label_folds_and_subgroups(births):
    births["day"] = pd.to_datetime("2020-01-01") + pd.to_timedelta(births["race"], "D")
    fit, days = gr.glm(BIRTHS, births), ["2020-01-02", "2020-01-03", "2020-01-04"]
    assert list(fit.cross_validate("day").scores["fold"]) == days
    assert list(fit.validate(births, by="day").subgroups) == days


def test_a_holdout(births):
    found = gr.glm(BIRTHS, births).holdout()
    held = found.predictions[1].notna()
    curve = gr.glm(BIRTHS, births[~held]).roc(births[held])
    assert (held.sum(), births["low"][held].sum()) == (63, 20)
    assert_agrees([found.auc, found.at().tp], [curve.auc, curve.at().tp])


def test_the_seed_decides_and_threads_do_not():
    fit = gr.glm("y ~ .", noise(40_000, 6, 0))
    runs = (
        lambda seed: fit.cross_validate(repeats=4, seed=seed),
        lambda s: fit.bootstrap(9, seed=s),
    )
    for run in runs:
        with threadpool_limits(1):
            alone = run(1).table()
        assert run(1).table().equals(alone) and not run(2).table().equals(alone)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "2 or more"),
        ({"folds": 2.5}, "whole number"),
        ({"folds": 21}, "more than the 20 observations"),
        ({"folds": "site"}, "no column 'site'"),
        ({"folds": [1, 2]}, "2 values but the data has 20"),
        ({"folds": [1] * 20}, "1 label"),
        ({"folds": [1, None] * 10}, "no label for 10"),
        ({"folds": None}, "folds="),
        ({"folds": "treat", "repeats": 3}, "not random"),
        ({"folds": 5, "leave_out": 1}, "Give one"),
        ({"leave_out": 0}, "1 or more"),
        ({"leave_out": 11}, "more than half"),
        ({"leave_out": 10}, "184,756 splits"),
        ({"repeats": 0}, "1 or more"),
        ({"repeats": "many"}, "whole number"),
        ({"repeats": 10**9}, "past the limit"),
        ({"groups": ["a"] * 20}, "one group"),
        ({"groups": 3}, "one label for each row"),
        ({"seed": -1}, "0 or more"),
        ({"stratify": "no"}, "not known"),
        ({"level": 95}, "between 0 and 1"),
        ({"cutoff": 50}, "between 0 and 1"),
        ({"cutoff": "best"}, "not known"),
        ({"cutoff": np.array([0.2, 0.3])}, "not known"),
        ({"measures": ["f1"]}, "functions"),
        ({"measures": {"auc": max}}, "Choose another"),
        ({"measures": {"errors": lambda y, p: y - p}}, "one number"),
        ({"measures": {"f1": metrics.f1_score}}, "measure 'f1' failed .ValueError"),
    ],
)
def test_bad_options_are_refused(heart, options, message):
    with pytest.raises(gr.GlmReportError, match=message):
        heart.cross_validate(**options)


def test_weights_cannot_round_a_perfect_area_past_one():
    for seed in range(10):
        data = noise(20, 2, seed).assign(y=lambda d: d["x0"] > 0, w=lambda d: np.exp(d["x1"]))
        fit = gr.glm("y ~ x0", data, sampling_weights="w")
        assert fit.holdout().grade().auc == pytest.approx(1)


def test_too_little_data_is_refused():
    with pytest.raises(gr.GlmReportError, match="at least two events"):
        gr.glm("y ~ x0", noise(30, 1, 0).assign(y=np.arange(30) == 4)).cross_validate()
    with pytest.raises(gr.GlmReportError, match=r"about 10\^600 splits"):
        gr.glm("y ~ x0", noise(2000, 1, 0)).cross_validate(leave_out=1000)
