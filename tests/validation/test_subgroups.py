"""Subgroups, sites, splitters, and what only the bootstrap shows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn import model_selection as splitters
from support import assert_agrees, dataset, reference

import glmreport as gr
from glmreport.kinds.glm.estimator import Glm
from glmreport.plots.style import detached_axes

FORMULA = "low ~ age + lwt + smoke + ui"


@pytest.fixture(scope="module")
def births():
    return dataset("MASS/birthwt")


@pytest.fixture(scope="module")
def fit(births):
    return gr.glm(FORMULA, births)


def test_sites_and_their_summary_agree_with_metafor():
    data, expected = dataset("carData/Chile"), reference("validation")
    voters = data[data["vote"].isin(["Y", "N"])]
    found = gr.glm("vote ~ sex + age + education", voters, event="Y").cross_validate("region")
    for name, values in expected["sites"].items():
        assert_agrees([site.table()["estimate"][name] for site in found.subgroups.values()], values)
    pooled = found.by_subgroup().random_effects().drop(columns="sites")
    for name, values in expected["pooled"].items():
        assert_agrees(pooled.loc[name], values)
    assert "Random-effects summary" in str(found)
    assert len(found.by_subgroup().plot(detached_axes(4, 4)).get_yticks()) == 7


def test_subgroups_of_folds_by_brute_force(fit, births):
    found = fit.cross_validate(3, repeats=1, by="race", cutoff=0.3)
    rows = births.assign(risk=found.predictions[1], fold=found.folds[1])
    table = found.by_subgroup().table()
    for race, own in rows.groupby("race"):
        y, risk, line = own["low"], own["risk"], table.loc[f"race = {race}"]
        folds = [each for _, each in own.groupby("fold") if each["low"].nunique() == 2]
        areas = [metrics.roc_auc_score(each["low"], each["risk"]) for each in folds]
        pairs = [each["low"].sum() * (1 - each["low"]).sum() for each in folds]
        assert_agrees(line["auc"], np.average(areas, weights=pairs))
        assert_agrees(line[["n", "observed_expected"]], [len(y), y.sum() / risk.sum()])
        assert_agrees(line["net_benefit"], np.mean((risk >= 0.3) * (y - (1 - y) * 0.3 / 0.7)))
        assert_agrees(
            line["calibration_slope"], gr.glm("low ~ log(risk/(1-risk))", own).coef.iloc[1]
        )
        pd.testing.assert_series_equal(
            found.subgroups[race].predictions[1], risk, check_names=False
        )


def test_subgroups_of_the_bootstrap_by_brute_force(fit, births):
    rng, inside = np.random.default_rng(0), (births["smoke"] == 1).to_numpy()
    y, gaps = births["low"].to_numpy(), []
    for _ in range(10):
        drawn = rng.integers(189, size=189)
        errors = (y - gr.glm(FORMULA, births.iloc[drawn]).predict(births).to_numpy()) ** 2
        gaps.append(errors[inside].mean() - errors[drawn[inside[drawn]]].mean())
    found = fit.bootstrap(10, by="smoke").subgroups[1].table()["estimate"]["brier"]
    assert_agrees(found, ((y - fit.fitted)[inside] ** 2).mean() + np.mean(gaps))


SCHEMES = [
    lambda fit, by: fit.cross_validate(
        3, repeats=2, by=by, measures={"mean": lambda y, p: p.mean()}
    ),
    lambda fit, by: fit.cross_validate(leave_out=1, by=by),
    lambda fit, by: fit.holdout(by=by),
    lambda fit, by: fit.bootstrap(10, method=".632+", by=by),
]


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    ("formula", "options"),
    [("low ~ lwt", {}), ("cbind(ftv, 1 + ptl) ~ lwt", {}), ("bwt ~ lwt", {"family": "gaussian"})],
)
def test_any_subgroups_give_a_result(births, scheme, formula, options):
    data = births[::3]
    labels = np.where(data["low"] == 1, "one class", "rest").astype(object)
    labels[:2] = "alone", None
    fit = gr.glm(formula, data, **options)
    found = pickle.loads(pickle.dumps(scheme(fit, labels)))
    assert found.table().equals(scheme(fit, None).table())
    assert "one class" in str(found) and "1 observation with no" in " ".join(found.notes)
    assert (
        found.plot(detached_axes(4, 4))
        and found.by_subgroup().plot(detached_axes(4, 4))
        and str(found.by_subgroup())
    )


def test_a_subgroup_of_one_class_has_no_interval_for_its_ratio(fit):
    table = fit.cross_validate(repeats=1, by="low").by_subgroup().table()
    assert table["observed_expected"].iloc[0] == 0 and table["observed_expected_upper"].isna().all()


def test_new_data_have_the_calibration_in_the_large_of_their_curve(births):
    fit, new = gr.glm(FORMULA, births[::2]), births[1::2]
    table, curve = fit.validate(new).table(), fit.calibration(new)
    columns = ["estimate", "lower", "upper"]
    assert_agrees(
        table.loc["calibration_in_the_large", columns], curve.table().loc["in_the_large", columns]
    )
    assert_agrees(table["estimate"]["observed_expected"], new["low"].sum() / fit.predict(new).sum())


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ ns(x, 3)"])
def test_a_time_series_is_predicted_from_its_past_alone(formula):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200) + np.linspace(0, 1, 200)
    data = pd.DataFrame({"x": x, "y": (x + rng.normal(size=200) > 0.5) * 1.0})
    data.loc[[5, 185], "y"] = np.nan
    complete, splitter = data.dropna(), splitters.TimeSeriesSplit(3)
    found = gr.glm(formula, data).cross_validate(splitter)
    for train, test in splitter.split(complete):
        past, rows = data.loc[: complete.index[train[-1]]], complete.iloc[test]
        assert_agrees(found.predictions[1][rows.index], gr.glm(formula, past).predict(rows))
    assert found.predictions[1].notna().sum() == sum(found.sizes) == 147


def test_splitters_give_scikit_learns_scores(fit, births):
    splitter = splitters.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    found, areas = fit.cross_validate(splitter), []
    for train, test in splitter.split(births, births["low"]):
        risks = gr.glm(FORMULA, births.iloc[train]).predict(births.iloc[test])
        areas.append(metrics.roc_auc_score(births["low"].iloc[test], risks.round(12)))
    assert_agrees(found.scores["auc"], areas)
    assert found.predictions.shape == (189, 2)


def test_splitters_get_the_groups(fit, births):
    found = fit.cross_validate(splitters.GroupKFold(3), groups="age")
    assert (found.folds[1].groupby(births["age"]).nunique() == 1).all() and not found.notes
    assert "divides some groups" in fit.cross_validate(splitters.KFold(3), groups="age").notes[0]
    with pytest.raises(gr.GlmReportError, match="groups"):
        fit.cross_validate(splitters.GroupKFold(3))


def test_instability_by_brute_force(fit, births):
    rng = np.random.default_rng(0)
    samples = (births.iloc[rng.integers(189, size=189)] for _ in range(10))
    risks = np.array([gr.glm(FORMULA, sample).predict(births) for sample in samples])
    found = fit.bootstrap(10).instability()
    assert_agrees(found.table()["mean_change"], np.abs(risks - fit.fitted.to_numpy()).mean(axis=0))
    assert_agrees(found.table()["upper"], np.quantile(risks, 0.975, axis=0))
    assert found.plot(detached_axes(4, 4))


def test_a_prediction_that_overflows_has_an_infinite_upper_bound():
    x = np.linspace(0, 2, 30)
    rows = {"x": [*x, 1e4], "y": [*np.rint(np.exp(1 + x)), 3]}
    found = gr.glm("y ~ x", rows, family="poisson").bootstrap(40).instability()
    table = found.table()
    assert table["upper"].iloc[-1] == np.inf
    assert table["lower"].iloc[-1] == pytest.approx(3, rel=0.05)  # samples that hold it fit it
    assert np.isfinite(table.iloc[:-1]).all(axis=None)
    assert "1 row is sometimes infinite" in str(found)


@pytest.mark.parametrize(("cost", "repeats"), [(1e-3, 50), (0.1, 5), (100, 1)])
def test_default_repeats_shrink_with_the_cost_of_a_fit(fit, monkeypatch, cost, repeats):
    monkeypatch.setattr(Glm, "cost", lambda *_: cost)
    assert fit.cross_validate().predictions.shape[1] == repeats


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_an_outcome_with_levels_has_subgroups_and_sites(births, family):
    fit = gr.glm("race ~ lwt", births, family=family)
    for found in (fit.cross_validate("smoke"), fit.bootstrap(3, by="smoke")):
        assert "smoke = 1" in str(found)
        part = found.subgroups[1].by_level()["3"]
        assert part.sizes[0] == ((births["race"] == 3) & (births["smoke"] == 1)).sum()


def test_bootstrapped_subgroups_of_a_level_share_one_cutoff():
    fit = gr.glm("factor(race) ~ lwt + age", dataset("MASS/birthwt"), family="multinomial")
    found = fit.bootstrap(5, by="smoke")

    def classed_rightly(result):
        return result.by_level()["1"].scores["accuracy"] * sum(result.sizes)

    assert_agrees(sum(map(classed_rightly, found.subgroups.values())), classed_rightly(found))
