"""Where the steps of model building meet copied rows, random effects and other results."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmreport as gr

pytestmark = pytest.mark.filterwarnings("ignore:The terms were selected")
NOISE = "y ~ " + " + ".join(f"x{i}" for i in range(15))


@pytest.fixture(scope="module")
def noise():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(120, 15))).add_prefix("x")
    return frame.assign(y=rng.integers(0, 2, 120), id=np.arange(120), times=3)


@pytest.fixture(scope="module")
def sites():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["x", "z", "w"])
    frame = frame.assign(site=np.arange(300) // 10, rater=np.arange(300) % 7)
    frame = frame.assign(arm=rng.choice(["a", "b"], 300), sex=rng.choice(["f", "m"], 300))
    eta = 2 * rng.normal(size=30)[frame.site] + 0.7 * rng.normal(size=7)[frame.rater] + frame.x
    return frame.assign(y=(rng.logistic(size=300) < eta).astype(int))


def test_stacking_a_file_changes_no_penalty(noise):
    once, thrice = (gr.glm(NOISE, pd.concat([noise] * k), penalty="lasso") for k in (1, 3))
    assert_allclose(thrice.coef, once.coef, atol=1e-7)


def test_an_oversampled_class_is_tuned_as_if_its_copies_were_clusters(noise):
    frame = pd.concat([noise, noise[noise.y == 1], noise[noise.y == 1]])
    found, told = (gr.glm(NOISE, frame, penalty="lasso", cluster=c) for c in (None, "id"))
    assert found.strength == pytest.approx(told.strength)


def test_shrinkage_draws_copies_whole(noise):
    fits = gr.glm(NOISE, pd.concat([noise] * 3)), gr.glm(NOISE, noise, freq="times")
    expected = gr.glm(NOISE, noise).shrink(30).coef
    for fit in fits:
        assert_allclose(fit.shrink(30).coef, expected, atol=1e-6)


def test_shrinkage_draws_real_counts_as_individuals():
    table = pd.DataFrame({"dose": np.repeat(range(4), 2), "y": [0, 1] * 4})
    table["n"] = [15, 5, 12, 8, 11, 9, 7, 13]
    counted = gr.glm("y ~ dose", table, freq="n")
    expanded = gr.glm("y ~ dose", table.loc[table.index.repeat(table.n)])
    assert_allclose(counted.shrink(30).coef, expanded.shrink(30).coef, atol=1e-6)


@pytest.mark.parametrize("by", ["sex", "z > 0"])
def test_subgroups_after_selection_are_those_of_the_kept_terms_on_the_same_rows(sites, by):
    frame = sites.assign(w=sites.w.mask(sites.index < 20))
    fit = gr.glm("y ~ arm + x + w", frame, select=gr.Select(criterion="bic", always=["arm"]))
    assert fit.selected == ["arm", "x"]
    found, expected = (m.subgroups("arm", by) for m in (fit, gr.glm(fit.formula, frame.dropna())))
    pd.testing.assert_frame_equal(found.table(), expected.table())
    assert "p-values are too small" in " ".join(found.notes)


def test_a_curve_that_was_kept_is_tested_against_its_line(sites):
    fit = gr.glm("y ~ ns(x, 3) + w", sites, select=gr.Select(criterion="bic", always=["x"]))
    gain = gr.glm("y ~ x", sites).deviance - gr.glm("y ~ ns(x, 3)", sites).deviance
    assert fit.variable_tests().table().loc[("x", "nonlinear"), "statistic"] == pytest.approx(gain)


@pytest.mark.parametrize("call", ["table", "odds_ratios", "ratios", "marginal_effects"])
def test_bare_tables_warn_after_selection(sites, call):
    with pytest.warns(gr.GlmReportWarning, match="p-values are too small") as caught:
        getattr(gr.glm("y ~ x + w", sites, select="backward"), call)()
    assert [each.filename for each in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        getattr(gr.glm("y ~ x + w", sites), call)()


def test_a_comparison_names_the_model_that_was_selected(sites):
    full = gr.glm("y ~ x + z + w", sites)
    (note,) = gr.compare({"short": full.update(select="backward"), "full": full}).notes
    assert note.startswith("short: The terms were selected")


def test_a_selected_mixed_model_is_compared_under_one_approximation(sites):
    small = gr.glm("y ~ x + (1 | site)", sites)
    big = gr.glm("y ~ x + w + (1 | site) + (1 | rater)", sites, select="backward")
    gain = 2 * (big.loglik - small.update(quadrature=1).loglik)
    assert gr.compare(small, big).table()["statistic"].iloc[1] == pytest.approx(gain)


@pytest.mark.parametrize("groups", [None, False])
def test_a_mixed_model_validates_alike_alone_and_after_a_plain_one(sites, groups):
    plain, mixed = gr.glm("y ~ x", sites), gr.glm("y ~ x + (1 | site)", sites)
    options = {"folds": 3, "repeats": 1, "groups": groups}
    together = gr.cross_validate(plain, mixed, **options).table().loc["auc", "estimate"]
    plain_alone = plain.cross_validate(**options | {"groups": "site" if groups is None else False})
    assert_allclose(together, [plain_alone.auc, mixed.cross_validate(**options).auc])


def test_a_separated_split_of_a_mixed_model_still_uses_its_predictors(sites):
    frame = sites.assign(rare=sites.index.isin([0, 1, 2, 10, 11, 12]) * 1, fold=sites.site % 3)
    frame.loc[[0, 1, 2, 10, 11, 12], "y"] = [0, 1, 0, 1, 1, 1]
    found = gr.glm("y ~ x + rare + (1 | site)", frame).cross_validate("fold")
    firth = gr.glm("y ~ x + rare", frame[frame.fold != 0], method="firth")
    held = frame[frame.fold == 0]
    assert_allclose(np.ravel(found.predictions.loc[held.index]), firth.predict(held), atol=1e-6)
    assert "In 1 of 3 splits the training data were separated" in " ".join(found.notes)


def test_survey_strata_are_refused_by_name(sites):
    with pytest.raises(gr.GlmReportError, match="survey_strata= does not go with random"):
        gr.glm("y ~ x + (1 | site)", sites, survey_strata="sex")


@pytest.mark.parametrize("outcome", ["y", "cbind(y, 3 - y)"])
def test_sites_that_are_the_clusters_have_their_own_intervals(sites, outcome):
    frame = sites.assign(site=sites.site // 5)
    fits = (gr.glm(f"{outcome} ~ x", frame, cluster=each) for each in ("site", None))
    found, expected = (fit.cross_validate("site").by_subgroup() for fit in fits)
    pd.testing.assert_frame_equal(found.table(), expected.table())


def test_a_mixed_models_sites_are_summarised(sites):
    frame = sites.assign(site=sites.site // 5)
    found = gr.glm("y ~ x + (1 | site)", frame).cross_validate("site")
    own = frame[frame.site == 0]
    assert_allclose(found.subgroups[0].ci(), gr.roc(own.y, own.x).ci())
    assert (found.by_subgroup().random_effects()["sites"] == 6).all()
