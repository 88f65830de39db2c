import numpy as np
import pandas as pd
import pytest
from support import assert_agrees, dataset, reference

import glmreport as gr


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


def test_subgroups_agree_with_proc(fit, new):
    found, expected = fit.validate(new, by=new["age"] >= 30), reference("validation")["subgroups"]
    assert_agrees([found.subgroups[old].auc for old in (False, True)], expected["auc"])
    assert_agrees(found.subgroup_test.statistic, expected["z"] ** 2)
    assert "Test of equal AUCs" in str(found)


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
    assert "leaves out 'c'" in str(found) and "1 row with no value" in str(found)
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
