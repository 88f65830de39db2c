import pickle

import numpy as np
import pandas as pd
import pytest
from support import assert_agrees, dataset, reference

import glmreport as gr
from glmreport.validation import subgroups


@pytest.fixture(scope="module")
def fit():
    return gr.glm("type ~ glu + bmi + ped", dataset("MASS/Pima.tr"))


@pytest.fixture
def new():
    return dataset("MASS/Pima.te")


def test_new_data_agree_with_val_prob(fit, new):
    found, expected = fit.validate(new), reference("validation")["external"]
    assert_agrees(found.table()["estimate"][list(expected)], list(expected.values()))
    assert_agrees(found.predictions[1], fit.predict(new))
    assert_agrees([found.apparent_auc, found.at().tp], [fit.roc().auc, fit.roc(new).at().tp])
    assert_agrees(found.ci(), fit.roc(new).ci())


def test_subgroups_agree_with_proc(fit, new, monkeypatch):
    found, expected = fit.validate(new, by=new["age"] >= 30), reference("validation")["subgroups"]
    assert_agrees([found.subgroups[old].auc for old in (False, True)], expected["auc"])
    assert "Test of equal AUCs" in str(found)
    found.subgroups.pop(True)
    assert list(found.subgroups) == [False, True]
    monkeypatch.setattr(subgroups, "POOLING", 0)  # which leaves DeLong's test
    assert_agrees(
        fit.validate(new, by=new["age"] >= 30).subgroup_test.statistic, expected["z"] ** 2
    )


def simulated(rows, rng, levels=None):
    x = rng.standard_normal(rows) if levels is None else rng.integers(levels, size=rows) / levels
    return pd.DataFrame({"x": x, "y": rng.logistic(size=rows) < 1.7 * x - 1.5})


def test_many_small_subgroups_are_not_found_to_differ_by_chance():
    rng = np.random.default_rng(0)
    fit, labels = gr.glm("y ~ x", simulated(500, rng)), np.arange(500) % 10
    tests = [fit.validate(simulated(500, rng), by=labels).subgroup_test for _ in range(150)]
    assert np.mean([test.p < 0.05 for test in tests]) <= 0.08
    assert np.mean([test.statistic / test.df for test in tests]) == pytest.approx(1, abs=0.12)


def test_the_fitted_rows_are_no_validation(fit, new):
    own = dataset("MASS/Pima.tr")
    found = fit.validate(own[::-1], by=own["age"].to_numpy()[::-1] > 30)
    assert found.grade().sentence() == fit.roc(own).grade().sentence()
    assert found.subgroups[True].grade().kind == "apparent"
    assert "Validated" not in str(found) and "External" not in str(found)
    for rows, note in ((own[1:], "no validation"), (pd.concat([own, new]), "About 38% of these")):
        for result in (fit.validate(rows), fit.roc(rows)):
            assert note in result.notes[0]
    assert not fit.validate(new).notes


@pytest.mark.parametrize("levels", [2, 30, 300, None])
def test_fresh_rows_with_the_same_predictors_raise_no_alarm(levels):
    rng = np.random.default_rng(0)
    for _ in range(30):
        data = simulated(150, rng, levels)
        again = data.assign(y=rng.logistic(size=150) < 1.7 * data["x"] - 1.5)
        for rows in (again, simulated(400, rng, levels)):
            assert "repeat ones" not in " ".join(gr.glm("y ~ x", data).roc(rows).notes)


def test_a_cluster_in_two_subgroups_pairs_them(new):
    first = new.assign(id=np.arange(len(new)), visit=1)
    second = first.assign(visit=2, glu=first["glu"] + 20 * np.sin(first["id"]))
    fit = gr.glm("type ~ glu + bmi", first, cluster="id")
    found = fit.validate(pd.concat([first, second]), by="visit")
    curves = [gr.roc(new["type"], fit.predict(visit)) for visit in (first, second)]
    paired = gr.compare_roc(*curves, paired=True).statistic ** 2
    assert found.subgroup_test.statistic == pytest.approx(paired, rel=0.02)


def test_a_subgroup_of_one_class_is_named(fit, new):
    site = pd.Series(np.resize(["a", "b"], len(new)))
    site[new.index[new["type"] == "No"][:5]], site[new.index[-1]] = "c", None
    found = fit.validate(new, by=site)
    assert np.isnan(found.subgroups["c"].auc) and found.subgroup_test.df == 1
    assert "leaves out 'c'" in str(found) and "1 observation with no" in str(found)
    assert "Brier score" in str(found.subgroups["c"])


def test_incomplete_rows_are_counted(fit, new):
    new.loc[:9, "bmi"] = np.nan
    found = fit.validate(new)
    assert found.predictions.index.equals(new.index[10:]) and "10 rows" in found.notes[0]


def test_unusable_data_are_refused(fit, new):
    with pytest.raises(gr.GlmReportError, match="no events"):
        fit.validate(new[new["type"] == "No"])
    with pytest.raises(gr.GlmReportError, match="from 2 to"):
        fit.validate(new.assign(site=1), by="site")
    with pytest.raises(gr.GlmReportError, match="needs new data"):
        fit.validate(None)


def test_only_the_user_calls_data_external(fit, new):
    assert "xternal" not in str(fit.validate(new))
    assert fit.validate(new, external=True).description.startswith("External validation on 332")
    mixed = pd.concat([dataset("MASS/Pima.tr"), new])
    assert "xternal" not in str(fit.validate(mixed, external=True))
    with pytest.raises(gr.GlmReportError, match="external"):
        fit.validate(new, external="site")


def test_the_slopes_interval_agrees_with_r(fit, new):
    """confint.default(glm(type ~ predict(fit, Pima.te), binomial, Pima.te))"""
    assert_agrees(fit.validate(new).ci(measure="calibration_slope"), (0.767835381, 1.229880533))


ROUNDINGS = {
    "decimals": lambda data: data.round(2),
    "digits": lambda data: data.map(lambda value: float(f"{value:.3g}")),
    "single precision": lambda data: data.astype("float32"),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("family", ["binomial", "gaussian"])
def test_fitted_rows_are_known_when_rounded(rounding, family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(600, 4)) * [1, 30, 1000, 1], columns=[*"abcy"])
    if family == "binomial":
        data["y"] = (data["y"] > 0) * 1.0
    rounded = ROUNDINGS[rounding](data)
    for old, new in ((data, rounded), (rounded, data)):
        fit = gr.glm("y ~ a + b + c", old[:300], family=family)
        assert fit.validate(new[:300][::-1]).kind == fit.validate(new[:250]).kind == "apparent"
        assert "About 50%" in fit.validate(new).notes[0]
        assert not fit.validate(new[300:]).notes


def test_a_table_with_other_counts_is_new():
    table = pd.DataFrame({"g": [*"aabb"], "y": [0, 1, 0, 1], "n": [30, 10, 15, 25]})
    fit = gr.glm("y ~ g", table, freq="n")
    assert fit.validate(table[::-1]).kind == "apparent"
    assert fit.validate(table.assign(n=[28, 12, 17, 23])).kind == "validated"


def factors(rows, rng, levels=3):
    g, h = rng.integers(levels, size=(2, rows))
    y = rng.logistic(size=rows) < g / levels - h / levels
    return pd.DataFrame({"g": g, "h": h, "y": y.astype(int)})


FACTORS = "y ~ factor(g) + factor(h)"


def test_a_subset_of_repeated_patterns_is_known_by_its_labels():
    data = factors(600, rng := np.random.default_rng(0))
    fit = gr.glm(FACTORS, data)
    for rows in (data[:100], data.sample(150, random_state=0)):
        assert fit.validate(rows, external=True).kind == fit.roc(rows).kind == "apparent"
    assert "About 50%" in gr.glm(FACTORS, data[:400]).validate(data[200:]).notes[0]
    assert not gr.glm(FACTORS, data[:400]).validate(data[400:]).notes
    data["id"] = [f"p{each}" for each in rng.permutation(600)]
    fit = gr.glm(FACTORS, data[:400])
    assert "About 50%" in fit.validate(data[200:].reset_index(drop=True)).notes[0]
    assert not fit.validate(data[400:].reset_index(drop=True)).notes


def test_a_subset_is_known_by_columns_that_the_model_does_not_use():
    births = dataset("MASS/birthwt")[["low", "smoke", "ht", "age", "lwt"]]
    fit = gr.glm("low ~ smoke + ht", births)
    fit.validate(births)
    size = len(pickle.dumps(fit))
    assert fit.validate(births.sample(60, random_state=0, ignore_index=True)).kind == "apparent"
    assert len(pickle.dumps(fit)) < size + 500  # it has not gained those columns
    shuffled = births.sample(frac=1, random_state=0)
    mixed = shuffled[80:].sort_values("age", ignore_index=True)
    assert "cannot be told" in fit.update(data=shuffled[:120]).validate(mixed).notes[0]


@pytest.mark.parametrize(("levels", "kept"), [(5, 0.9), (12, 0.6)])
def test_a_large_subset_is_known_by_its_counts(levels, kept):
    data = factors(2000, np.random.default_rng(0), levels)
    rows = data.sample(frac=kept, random_state=0, ignore_index=True)
    assert gr.glm(FACTORS, data).validate(rows).kind == "apparent"
    tables = [each.value_counts().reset_index() for each in (data, rows)]
    assert gr.glm(FACTORS, tables[0], freq="count").validate(tables[1]).kind == "apparent"


def test_rows_that_cannot_be_told_apart_are_not_called_new():
    data = factors(600, np.random.default_rng(0))
    rows = data.sample(100, random_state=0, ignore_index=True)
    found = gr.glm(FACTORS, data).validate(rows, external=True)
    assert "may or may not be new" in found.description and "cannot be told" in found.notes[0]
    assert found.scheme == "new-data" and "xternal" not in str(found)


def test_a_saved_model_does_not_vouch_for_new_data(fit, new, tmp_path):
    fit.save(tmp_path / "model.json")
    found = gr.load(tmp_path / "model.json").validate(new)
    assert "given as new data" in found.description and "cannot check" in found.notes[-1]


@pytest.mark.parametrize("levels", [2, 6])
@pytest.mark.parametrize("order", [[], ["y", "g", "h"], ["g", "h", "y"]])
def test_fresh_rows_of_repeated_patterns_are_never_refused(levels, order):
    rng = np.random.default_rng(0)

    def study(rows):
        data = factors(rows, rng, levels).sort_values(order, ignore_index=True)
        return data.assign(id=range(rows), status=data["y"].map({0: "well", 1: "ill"}))

    fit = gr.glm(FACTORS, study(300))
    for rows in [20, 60, 280, 300] * 5:
        curve = fit.roc(study(rows))
        assert curve.kind == "validated" and "repeat ones" not in " ".join(curve.notes)


@pytest.mark.parametrize("with_identifier", [False, True])
def test_the_first_rows_of_a_file_are_new_to_a_model_of_the_rest(with_identifier):
    data = factors(600, np.random.default_rng(0))
    old, new = data[200:], data[:200]
    if with_identifier:
        old, new = (each.reset_index(names="id") for each in (old, new))
    assert not gr.glm(FACTORS, old).validate(new).notes


def test_counts_that_rule_out_many_copies_need_no_caution():
    rng = np.random.default_rng(0)
    for _ in range(5):
        data = factors(5000, rng, levels=16)
        fit = gr.glm("y ~ g + h", data[:3000])
        assert not fit.roc(data[3000:].reset_index(drop=True)).notes
        for rows in (data[2000:4000], data):
            assert fit.roc(rows.sample(frac=1, random_state=0, ignore_index=True)).notes


def test_small_studies_that_come_out_alike_are_told_apart_by_other_columns():
    table = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1]})
    rows = table.loc[table.index.repeat([12, 6, 4, 9])].reset_index(drop=True)
    rng = np.random.default_rng(0)
    old, new = (rows.assign(age=rng.integers(20, 90, len(rows))) for _ in range(2))
    fit = gr.glm("y ~ x", old)
    assert fit.roc(new).kind == "validated" and fit.roc(old[::-1]).kind == "apparent"


def test_shares_of_trials_are_not_taken_for_rounded_numbers():
    old = pd.DataFrame({"dose": range(6), "dead": [2, 2, 10, 14, 18, 18]})
    new = old.assign(dead=[1, 2, 10, 13, 17, 19])
    fit = gr.glm("cbind(dead, 20 - dead) ~ dose", old)
    assert fit.roc(new).kind == "validated" and fit.roc(old[::-1]).kind == "apparent"


def test_a_column_that_names_the_study_settles_a_doubt():
    rng = np.random.default_rng(0)
    old, new = factors(600, rng, levels=2), factors(200, rng, levels=2)
    assert "cannot be told" in gr.glm(FACTORS, old).validate(new).notes[0]
    assert not gr.glm(FACTORS, old.assign(study="A")).validate(new.assign(study="B")).notes


@pytest.mark.parametrize("levels", [2, 8, 16])
def test_copies_are_not_hidden_by_rows_of_another_population(levels):
    rng = np.random.default_rng(0)
    for _ in range(10):
        old, other = factors(3000, rng, levels), factors(1500, rng, levels)
        other = other.assign(g=other["g"] // 2, y=(rng.random(1500) < 0.9).astype(int))
        new = pd.concat([old[:1500], other]).sample(frac=1, random_state=0, ignore_index=True)
        found = gr.glm("y ~ g + h", old).validate(new, external=True)
        assert "may or may not be new" in found.description


def test_a_model_without_predictors_sees_no_overlap_in_fresh_outcomes():
    rng = np.random.default_rng(0)
    old = pd.DataFrame({"y": rng.permutation(100) < 30})
    fit = gr.glm("y ~ 1", old)
    for rows, events in ((100, 35), (40, 10), (300, 90)):
        curve = fit.roc(pd.DataFrame({"y": rng.permutation(rows) < events}))
        assert "fitted to" not in " ".join(curve.notes)
    alike = fit.roc(pd.DataFrame({"y": rng.permutation(100) < 30}))
    assert alike.kind == "validated" and "cannot be told" in alike.notes[0]
    assert fit.roc(old).kind == fit.roc(old[::-1]).kind == fit.roc(old[:70]).kind == "apparent"


def test_a_model_without_predictors_knows_its_own_measurements():
    data = pd.DataFrame({"y": np.random.default_rng(0).normal(size=200)})
    fit = gr.glm("y ~ 1", data[:100], family="gaussian")
    assert fit.validate(data[:100].sort_values("y", ignore_index=True)).kind == "apparent"
    assert "cannot be told" in fit.validate(data[50:150].reset_index(drop=True)).notes[0]
    assert not fit.validate(data[100:].reset_index(drop=True)).notes
