"""Imputation recovers the truth, and keeps outcomes out of predictions."""

import json
import runpy
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conformance.entries import with_gaps
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import log_softmax

import glmreport as gr
from glmreport.cli import main
from glmreport.procedures.imputation.draws import multinomial_draw

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/imputation_coverage.py"))
QUICK = gr.Impute(3, iterations=2)


@pytest.mark.parametrize("name", sorted(SIMULATION["SETTINGS"].keys() - {"tail"}))
def test_a_large_sample_gives_the_truth(name):
    setting = SIMULATION["SETTINGS"][name]
    data, truth = SIMULATION["simulate"](setting, seed=0, rows=4000)
    fit = gr.glm(f"y ~ {setting.terms}", data, family=setting.family, missing=gr.Impute(4))
    assert (np.abs(fit.coef - truth) < 3 * fit.se).all()
    if name in ("linear", "interaction"):  # so the gaps do matter
        dropped = fit.update(missing="drop")
        assert (np.abs(dropped.coef - truth) > 5 * dropped.se).any()


def test_intervals_cover():
    found = SIMULATION["study"]("linear", 60, gr.Impute(4, iterations=3), rows=200)
    assert found["coverage"].mean() >= 0.93
    assert found["in_sds"].abs().max() < 3 / np.sqrt(60)


def test_noise_validates_at_chance():
    """With outcomes in the test rows' imputations, this much missing would give far more."""
    aucs = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(150, 6)), columns=list("abcdef"))
        data = data.mask(rng.random(data.shape) < 0.5).assign(y=np.arange(150) % 2)
        fit = gr.glm("y ~ .", data, missing=gr.Impute(2, iterations=3), method="firth")
        aucs.append(fit.cross_validate(3, repeats=1).table().estimate["auc"])
    assert abs(np.mean(aucs) - 0.5) < 0.04


@pytest.mark.parametrize("options", [{}, {"select": "backward"}, {"penalty": "lasso"}], ids=str)
def test_a_held_out_rows_outcome_does_not_reach_its_prediction(options):
    data = with_gaps(0)
    held_out = data["site"] == 0
    flipped = data.assign(event=data["event"].where(~held_out, 1 - data["event"]))
    fits = (gr.glm("event ~ x + w + arm", d, missing=QUICK, **options) for d in (data, flipped))
    first, second = (fit.cross_validate("site").predictions[held_out] for fit in fits)
    assert_array_equal(first, second)


def test_a_gap_is_filled_by_regression_on_the_rows_other_predictors():
    rng = np.random.default_rng(0)
    a = rng.normal(size=5000)
    data = pd.DataFrame({"a": a, "b": 3 + 2 * a + rng.normal(size=5000), "y": rng.normal(a)})
    data.loc[a > 0.5, "b"] = np.nan
    fit = gr.glm("y ~ a + b", data, family="gaussian", missing=QUICK)
    line = np.polyfit(*data.dropna()[["a", "b"]].to_numpy().T, 1)
    new = pd.DataFrame({"a": [-1.0, 0.2, 1.0], "b": np.nan})
    filled = (fit.predict(new) - fit.coef["Intercept"] - fit.coef["a"] * new["a"]) / fit.coef["b"]
    assert_allclose(filled, np.polyval(line, new["a"]), atol=0.03)


def test_the_same_row_always_gets_the_same_prediction():
    data = with_gaps(0)
    fit = gr.glm("event ~ x + w + arm", data, missing=QUICK)
    assert fit.fitted.notna().all()
    assert_allclose(fit.predict(data.drop(columns="event")), fit.fitted)
    for row in data.index[data.isna().any(axis=1)][:8]:
        assert_allclose(fit.predict(data.loc[[row]]), fit.fitted[[row]])
    with pytest.raises(gr.GlmReportError, match="not fitted on"):
        fit.predict(data.assign(arm="new"))
    rule = asdict(fit._model.predictor.filling)
    assert len(json.dumps(rule, default=np.ndarray.tolist)) < 1500


def test_a_saved_model_fills_gaps_alike(tmp_path):
    fit, new = gr.glm("event ~ x + w + arm", with_gaps(0), missing=QUICK), with_gaps(1)
    fit.save(tmp_path / "model.json")
    loaded = gr.load(tmp_path / "model.json")
    assert_allclose(loaded.predict(new, interval=True), fit.predict(new, interval=True), 1e-10)


def test_a_penalty_is_fitted_to_the_stacked_imputations():
    data, penalty = with_gaps(0), gr.Penalty(strength=0.02)
    fit = gr.glm("event ~ x + w", data, missing=QUICK, penalty=penalty)
    draws = [each.columns["w"].values for each in fit._model.imputations.samples]
    stack = pd.concat([data.assign(w=w) for w in draws], ignore_index=True)
    assert_allclose(fit.coef, gr.glm("event ~ x + w", stack, penalty=penalty).coef)
    assert fit.nobs == len(data)


def test_copies_of_a_row_share_an_inner_fold():
    """Otherwise each copy would vouch for the others, and the lasso would keep all the noise."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(100, 20))).add_prefix("x").assign(y=np.arange(100) % 2)
    data.loc[:9, "x0"] = np.nan
    assert len(gr.glm("y ~ .", data, missing=gr.Impute(8), penalty="lasso").selected) < 8


def test_selection_goes_by_the_pooled_tests_of_the_same_imputations():
    data = with_gaps(0)
    full = gr.glm("event ~ x + w + time + site", data, missing=QUICK)
    chosen = full.update(select=gr.Select(criterion=0.01))
    tests, removed = full.anova().table(), chosen.steps["selection"].table()
    assert removed.index[0] == tests["p"].idxmax()
    assert_allclose(removed["p"].iloc[0], tests["p"].max())
    assert chosen.predict(data[chosen.selected]).notna().all()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("grade ~ ns(w, 2) + x", {"family": "multinomial"}),
        ("count ~ x + w", {"family": "negative_binomial", "hurdle": "~ ns(w, 2)"}),
        ("cbind(hits, misses) ~ w * arm", {}),
        ("size ~ poly(w, 2)", {"family": "gamma", "link": "log", "sampling_weights": "time"}),
    ],
)
def test_other_kinds_share_their_knots_and_are_pooled(formula, options):
    missing = gr.Impute(3, ["x", "site"], 2)
    fit = gr.glm(formula, with_gaps(0), missing=missing, **options)
    fits = fit._model.fits
    for name, design in fits[0].predictor.designs.items():
        assert all(each.predictor.designs[name].transforms == design.transforms for each in fits)
    estimates = np.array([each.parameters.values for each in fits])
    within = np.mean([each.parameters.vcov() for each in fits], axis=0)
    assert_allclose(fit.coef, estimates.mean(axis=0))
    assert_allclose(fit.vcov, within + 4 / 3 * np.cov(estimates.T), atol=1e-12)
    assert np.isfinite(fit.predict(with_gaps(1), interval=True)).all(axis=None)


def test_an_auxiliary_restores_information():
    data = with_gaps(0).assign(twin=lambda d: d["x"] + 0.01 * np.sin(d.index))
    data.loc[::2, "x"] = np.nan
    fits = (
        gr.glm("size ~ x", data, family="gaussian", missing=gr.Impute(auxiliary=names))
        for names in ((), "twin")
    )
    without, helped = (fit.steps["pooling"].table()["fmi"]["x"] for fit in fits)
    assert helped < without / 2


def test_defaults_and_rows_without_an_outcome():
    data = with_gaps(0)
    data["event"] = data["event"].mask(data.index < 10)
    fit = gr.glm("event ~ x + w + arm", data, missing="impute")
    share = data[10:][["w", "arm"]].isna().any(axis=1).mean()
    assert fit.nobs == 80
    assert f"pooled over {max(20, int(np.ceil(100 * share)))} imputations" in str(fit)
    assert "dropped for missing values (event: 10)" in " ".join(fit.notes)
    assert_allclose(fit.steps["pooling"].table()["complete"], fit.update(missing="drop").coef)
    assert fit.steps["missing"].table().index.to_numpy().sum() == 80


def test_complete_data_give_the_plain_fit_which_can_still_fill_new_rows():
    data = with_gaps(0)
    fit, plain = (gr.glm("event ~ x + w", data.dropna(), missing=m) for m in ("impute", "drop"))
    assert_array_equal(fit.anova().table(), plain.anova().table())
    assert fit.predict(data).notna().all()
    assert gr.compare(fit.update(". ~ x"), fit).tests[1].p == pytest.approx(
        plain.anova().tests["w"].p
    )


@pytest.fixture(scope="module")
def long_tail():
    """A lognormal x in an interaction of 0.3. Nearly all of its largest values are missing."""
    return SIMULATION["simulate"](SIMULATION["SETTINGS"]["tail"], seed=1, rows=5000)[0]


def test_few_imputations_get_past_a_slow_drift(long_tail):
    fit = gr.glm("y ~ x * z", long_tail, family="gaussian", missing=gr.Impute(2))
    assert fit.coef["x:z"] == pytest.approx(0.3, abs=0.04)
    assert not fit.steps["convergence"].notes


def test_too_few_iterations_are_reported(long_tail):
    fit = gr.glm("y ~ x * z", long_tail, family="gaussian", missing=gr.Impute(5, iterations=2))
    assert fit.coef["x:z"] < 0.25
    assert "had not settled" in " ".join(fit.notes)


@pytest.mark.parametrize("formula", ["event ~ x + w + arm", "event ~ x * w"])
def test_their_number_changes_no_imputation(formula):
    few, more = (gr.glm(formula, with_gaps(0), missing=gr.Impute(m))._model.fits for m in (2, 4))
    for ours, theirs in zip(few, more[:2], strict=True):
        assert_array_equal(ours.parameters.values, theirs.parameters.values)


def test_imputations_of_near_twins_are_further_apart():
    rng = np.random.default_rng(0)
    a = rng.normal(size=300)
    data = pd.DataFrame({"a": a, "b": a + 0.05 * rng.normal(size=300), "y": rng.normal(a, 0.3)})
    data.loc[:149, ["a", "b"]] = np.nan
    fit = gr.glm("y ~ a + b", data, family="gaussian", missing="impute")
    trace, table = fit._model.imputations.trace, fit.steps["convergence"].table()
    assert trace.spacing > 10
    series = pd.Series(trace.values[trace.burn_in // 2 :, 0])
    assert table["autocorrelation"]["a: mean"] == pytest.approx(series.autocorr(), abs=0.01)


def test_a_factors_draws_centre_on_the_posterior_mode():
    rng = np.random.default_rng(0)
    x = np.vstack([np.ones(60), rng.normal(size=60)])
    codes = np.where(x[1] > 1, 2, rng.integers(2, size=60))  # the last level is separated

    def minus_log_posterior(flat):
        eta = np.vstack([np.zeros(60), flat.reshape(2, 2) @ x])
        prior = ((flat / [10, 2.5, 10, 2.5]) ** 2).sum() / 2
        return prior - log_softmax(eta, axis=0)[codes, np.arange(60)].sum()

    mode = np.zeros((2, 2))
    for _ in range(12):  # as along the chain, each starts from the last
        mode, _ = multinomial_draw(x, 1.0 * (codes == [[1], [2]]), mode, rng)
    assert_allclose(mode.ravel(), minimize(minus_log_posterior, np.zeros(4)).x, atol=1e-4)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("event ~ w", {"cluster": "site"}, "within groups"),
        ("event ~ w + strata(site)", {}, "within groups"),
        ("event ~ w + (1 | site)", {}, "random effects"),
        ("event ~ w", {"freq": "hits"}, "Repeat the rows"),
        ("event ~ addNA(arm)", {}, "one or the other"),
        ("event ~ w + empty", {}, "no value in any row"),
        ("event ~ w", {"missing": gr.Impute(auxiliary="id")}, "a level for each row"),
        ("event ~ w", {"shrink": True}, "penalty='ridge'"),
        ("event ~ w", {"missing": gr.Impute(auxiliary="absent")}, "absent"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(gr.GlmReportError, match=message):
        gr.glm(
            formula,
            with_gaps(0).assign(empty=np.nan, id=lambda d: "p" + d.index.astype(str)),
            **{"missing": QUICK} | options,
        )


def test_partitions_are_refused():
    dask = pytest.importorskip("dask.dataframe")
    with pytest.raises(gr.GlmReportError, match="missing= is not offered on partitioned"):
        gr.glm("event ~ w", dask.from_pandas(with_gaps(0), 2), missing="impute")


def test_the_command_line(tmp_path, capsys):
    data, (path, first, second) = with_gaps(0), (str(tmp_path / f"{n}.csv") for n in "abc")
    data.to_csv(path, index=False)
    flags = "--missing impute --imputations 3 --auxiliary x --iterations 2 --imputation-seed 4"
    assert main(["event ~ w", path, *flags.split()]) == 0
    fit = gr.glm("event ~ w", path, missing=gr.Impute(3, "x", 2, 4))
    assert capsys.readouterr().out.strip() == str(fit)
    data.fillna({"w": 0}).to_csv(first, index=False)
    data.fillna({"w": 1}).to_csv(second, index=False)
    assert main(["event ~ w", first, "--completed", second]) == 0
    assert "pooled over 2 imputations" in capsys.readouterr().out
    assert main(["event ~ w", path, "--imputations", "3"]) == 2
