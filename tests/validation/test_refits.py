"""Every split's predictions are those of a cold `gr.glm` on its training rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from support import assert_agrees, dataset

import glmreport as gr
from glmreport.kinds.glm.estimator import Glm


def made(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.standard_normal((2, rows))
    eta = -0.4 + 0.8 * x - 0.4 * z
    trials = rng.integers(2, 9, rows)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "twice": 2 * x,
            "year": 2000 + rng.integers(0, 20, rows),
            "g": rng.permutation(np.resize(list("abc"), rows)),
            "many": rng.permutation(np.resize(list("abcdefghijk"), rows)),
            "y": rng.binomial(1, expit(eta)),
            "rare": rng.binomial(1, 0.3 + 0.03 * x.clip(-2, 2), rows),
            "k": rng.negative_binomial(3, 3 / (3 + np.exp(2 + 0.15 * x))),
            "amount": rng.gamma(8, np.exp(1 + 0.1 * x) / 8),
            "hits": (hits := rng.binomial(trials, expit(eta))),
            "misses": trials - hits,
            "t": rng.uniform(1, 2, rows),
            "n": rng.integers(1, 4, rows),
            "fold": rng.permutation(np.arange(rows) % 5),
        },
        index=rng.permutation(rows) + 100,
    )


def cold(formula, data, folds, **options):
    predictions = pd.Series(np.nan, data.index)
    for label in np.unique(folds):
        fit = gr.glm(formula, data[folds != label], **options)
        if fit.separated:
            fit = fit.update(method="firth", link="logit")
        predictions[folds == label] = fit.predict(data[folds == label])
    return predictions


MODELS = [
    ("y ~ x + z + g", {}),
    *(("y ~ x * g", {"link": link}) for link in ("probit", "cloglog", "cauchit")),
    *(("rare ~ x", {"link": link}) for link in ("log", "identity")),
    ("y ~ x + g", {"method": "firth"}),
    ("y ~ ns(x, 3)", {"method": "firth"}),
    ("y ~ x + twice + z", {}),
    ("y ~ year + I(year^2) + x", {}),
    ("y ~ x + many", {}),
    ("y ~ x + offset(z)", {}),
    ("y ~ 0 + offset(x)", {}),
    ("y ~ 1", {}),
    ("y ~ poly(x, 3) + scale(z)", {}),
    ("y ~ ns(x, 4) + g", {}),
    ("y ~ bs(x, df = 5)", {"freq": "n"}),
    ("y ~ I(scale(x)^2)", {}),
    ("y ~ x + z", {"freq": "n"}),
    ("y ~ x + z", {"sampling_weights": "t"}),
    ("y ~ x + z", {"family": "poisson"}),
    ("cbind(hits, misses) ~ x + g", {}),
    ("cbind(hits, misses) ~ ns(x, 3)", {"freq": "n"}),
    ("cbind(hits, misses) ~ x", {"family": "quasibinomial"}),
    ("cbind(hits, misses) ~ x", {"method": "firth"}),
    ("cbind(hits, misses) ~ x", {"method": "firth", "weights": "t"}),
    ("cbind(hits, misses) ~ ns(x, 2)", {"method": "firth", "weights": "t"}),
    ("k ~ x + g + offset(log(t))", {"family": "poisson"}),
    *(("k ~ x", {"family": "poisson", "link": link}) for link in ("identity", "sqrt")),
    ("k ~ x", {"family": "quasipoisson", "weights": "t"}),
    ("k ~ x + g", {"family": "negative_binomial"}),
    ("I(amount * 1e7) ~ x + g", {"family": "gaussian", "weights": "t"}),
    *(("amount ~ x", {"family": "gaussian", "link": link}) for link in ("log", "inverse")),
    *(("amount ~ x", {"family": "gamma", "link": link}) for link in ("inverse", "log", "identity")),
    ("amount ~ x", {"family": "inverse_gaussian"}),
]


@pytest.mark.filterwarnings("ignore::glmreport.GlmReportWarning")
@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_predictions_are_those_of_cold_fits(formula, options):
    data = made()
    found = gr.glm(formula, data, **options).cross_validate("fold")
    assert found.predictions.index.equals(data.index)
    assert_agrees(found.predictions[1], cold(formula, data, data["fold"], **options))
    assert not any(found.scores["rule"])
    assert np.isfinite(found.table().iloc[:3]).all().all()


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("formula", ["y ~ x + z + g", "y ~ x * many"])
def test_many_rows_are_refitted_as_closely(formula, link):
    data = made(30_000)
    found = gr.glm(formula, data, link=link).cross_validate("fold")
    assert_agrees(found.predictions[1], cold(formula, data, data["fold"], link=link))


def test_leave_one_out_of_many_rows():
    data = made(1500)
    found = gr.glm("y ~ x * g + z", data).cross_validate(leave_out=1).predictions[1]
    for row in data["x"].abs().nlargest(10).index:
        expected = gr.glm("y ~ x * g + z", data.drop(row)).predict(data.loc[[row]])
        assert_agrees(found[row], expected.item())


def test_rows_with_missing_values_keep_the_rest_in_order():
    data = dataset("MASS/birthwt").sample(frac=1, random_state=0)
    data.loc[data.index[::7], "lwt"] = np.nan
    found, complete = gr.glm("low ~ lwt + smoke", data).cross_validate(5, repeats=2), data.dropna()
    for repeat in (1, 2):
        expected = cold("low ~ lwt + smoke", complete, found.folds[repeat])
        pd.testing.assert_series_equal(found.predictions[repeat], expected, check_names=False)


@pytest.mark.parametrize("options", [{}, {"freq": "n"}, {"sampling_weights": "w"}])
@pytest.mark.parametrize("formula", ["y ~ cut(year, 3) + z", "y ~ ns(year, 3) + z + g"])
def test_incomplete_rows_help_to_place_knots_as_in_a_cold_fit(formula, options):
    data = made().assign(w=lambda d: d["n"] - 1.0)
    data.loc[data["year"] > 2015, "z"] = np.nan
    data.loc[data.index[:9], ["y", "g"]] = np.nan, "only here"
    data.loc[data.index[:3], ["fold", "n"]] = np.nan
    fit = gr.glm(formula, data, **options)
    for split in ["fold"] + [3] * (
        "freq" not in options
    ):  # random folds would split a row's people
        found = fit.cross_validate(split, repeats=1)
        folds = data["fold"] if split == "fold" else found.folds[1].reindex(data.index)
        for label, risks in found.predictions[1].groupby(folds):
            trained = gr.glm(formula, data[folds != label], **options)
            assert_agrees(risks, trained.predict(data.loc[risks.index]))


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("formula", ["y ~ x + z + g", "y ~ ns(x, 2) + z"])
def test_separated_training_rows_are_refitted_by_firth(formula, link):
    separated = 0
    for seed in range(12):
        data = made(20, seed)
        found = gr.glm(formula, data, link=link).cross_validate("fold")
        assert_agrees(found.predictions[1], cold(formula, data, data["fold"], link=link))
        truly = [bool(gr.glm(formula, data[data["fold"] != k]).separated) for k in range(5)]
        assert list(found.scores["rule"] == "separated") == truly
        assert any(f"In {sum(truly)} of 5 splits" in note for note in found.notes) == any(truly)
        separated += sum(truly)
    assert 0 < separated < 60


@pytest.mark.parametrize("rows", [3000, 25_000])
def test_a_level_that_one_row_keeps_from_separation_among_many_rows(rows):
    data = made(rows)
    data.loc[data.index[:40], ["g", "y"]] = "d", 0
    data.loc[data.index[0], "y"] = 1
    found = gr.glm("y ~ x + g", data).cross_validate("fold")
    assert list(found.scores["rule"]).count("separated") == 1
    assert_agrees(found.predictions[1], cold("y ~ x + g", data, data["fold"]))


@pytest.mark.parametrize("options", [{"method": "firth"}, {"link": "probit"}])
def test_many_rows_that_are_separated_as_a_whole(options):
    data = made(25_000)
    data.loc[data.index[:20], ["g", "y"]] = "d", 0
    found = gr.glm("y ~ x + g", data, **options).cross_validate("fold")
    assert_agrees(found.predictions[1], cold("y ~ x + g", data, data["fold"], **options))


def test_the_penalty_does_not_depend_on_the_scale_of_sampling_weights():
    data = made(20, 3).assign(y=lambda d: d["x"] > 0)
    small, large = (
        gr.glm("y ~ x", data, sampling_weights=data["t"] * scale).cross_validate("fold")
        for scale in (1, 1000)
    )
    assert_agrees(small.predictions, large.predictions)
    assert set(small.scores["rule"]) == {"separated"}


@pytest.mark.parametrize("level", ["0 first", "z last"])
@pytest.mark.parametrize("right", ["x + g", "ns(x, 3) + factor(g)", "x + many"])
def test_a_level_that_training_lacks_gets_the_average_effect(right, level):
    data, name = made(), "many" if "many" in right else "g"
    new = data.index[data["fold"] == 0][:12]
    data.loc[new, name] = level
    found = gr.glm(f"y ~ {right}", data).cross_validate("fold")
    train = data[data["fold"] != 0]
    fit = gr.glm(f"y ~ {right}", train)
    expected = sum(
        share * fit.predict(data.loc[new].assign(**{name: seen}), type="link")
        for seen, share in train[name].value_counts(normalize=True).items()
    )
    assert_agrees(logit(found.predictions.loc[new, 1]), expected)
    assert list(found.scores["rule"]) == ["undetermined", "", "", "", ""]
    assert "In 1 of 5 splits the training data lacked a level" in found.notes[0]


def test_a_column_that_is_aliased_in_training_only():
    data = made()
    odd = data.index[data["fold"] == 2][:8]
    data.loc[odd, "twice"] += 1
    found = gr.glm("y ~ z + x + twice", data).cross_validate("fold")
    train, test = data[data["fold"] != 2], data[data["fold"] == 2].copy()
    test.loc[odd, "x"] = train["x"].mean()
    assert_agrees(found.predictions.loc[test.index, 1], gr.glm("y ~ z + x", train).predict(test))


def test_cut_points_come_from_the_training_rows():
    data = made()
    found = gr.glm("rare ~ cut(t, 3)", data).cross_validate("fold")
    for fold in range(5):
        train, test = data[data["fold"] != fold], data[data["fold"] == fold]
        inside = test.assign(t=test["t"].clip(train["t"].min(), train["t"].max()))
        expected = gr.glm("rare ~ cut(t, 3)", train).predict(inside)
        assert_agrees(found.predictions.loc[test.index, 1], expected)
    assert any("moved to the nearest end" in note for note in found.notes)


def test_a_level_with_no_counts_gets_half_a_count():
    data = made(60)
    data.loc[data["g"] == "a", "k"] = 0
    found = gr.glm("k ~ g", data, family="poisson").cross_validate("fold")
    tested = (data["fold"] == 0) & (data["g"] == "a")
    trained = ((data["fold"] != 0) & (data["g"] == "a")).sum()
    assert_agrees(found.predictions.loc[tested, 1], np.full(tested.sum(), 0.5 / trained))
    assert np.isfinite(found.table()).all().all()


def test_training_rows_of_one_class_predict_their_mean():
    data = made(60).assign(y=lambda d: (d["fold"] == 0) & (d["x"] > 0))
    found = gr.glm("y ~ z", data).cross_validate("fold")
    assert_agrees(found.predictions.loc[data["fold"] == 0, 1], np.full(12, 0.5 / 49))
    assert found.scores["rule"][0] == "no_fit"


def test_a_mean_beyond_the_link_is_moved_into_range():
    data = made()
    far = data.index[0]
    data.loc[far, ["x", "k"]] = -30, 1
    found = gr.glm("k ~ x", data, family="poisson", link="identity").cross_validate("fold")
    train = data[data["fold"] != data.loc[far, "fold"]]
    lowest = gr.glm("k ~ x", train, family="poisson", link="identity").fitted.min()
    assert_agrees(found.predictions.loc[far, 1], lowest)
    assert np.isfinite(found.table()).all().all()


def test_outcomes_held_out_do_not_reach_their_predictions():
    data = made()
    other = data.assign(y=np.where(data["fold"] == 0, 1 - data["y"], data["y"]))
    first, second = (
        gr.glm("y ~ x + g", each).cross_validate("fold", cutoff="youden") for each in (data, other)
    )
    held = data["fold"] == 0
    assert_agrees(first.predictions[held], second.predictions[held])
    assert_agrees(first.scores["cutoff"][0], second.scores["cutoff"][0])


class Unbatched(Glm):
    """A subclass gets the general way, which fits each split's raw rows."""


def unbatched(fit):
    model = fit._model
    return gr.Fit(Unbatched(model.recipe, model.estimator.family).fit(model.sample))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ scale(x) + g", {"freq": "n"}),
        ("y ~ x + z", {"sampling_weights": "t", "cluster": "many"}),
        ("cbind(hits, misses) ~ x + g", {"freq": "n"}),
        ("I(hits / (hits + misses)) ~ x", {"weights": "trials"}),
        ("scale(amount) ~ x + poly(z, 2)", {"family": "gaussian", "weights": "t"}),
    ],
)
def test_batches_give_the_numbers_of_the_general_way(formula, options):
    data = made().assign(trials=lambda d: d["hits"] + d["misses"])
    data.loc[data.index[:5], "x"] = np.nan
    fit = gr.glm(formula, data, **options)
    for scheme in (lambda f: f.cross_validate(3, repeats=2), lambda f: f.bootstrap(5)):
        assert_agrees(scheme(unbatched(fit)).table(), scheme(fit).table())


def test_by_default_a_separated_split_stops_half_an_observation_short():
    data = made(60).assign(y=lambda d: d["x"] > 0)
    found = unbatched(gr.glm("y ~ x", data)).cross_validate("fold")
    assert set(found.scores["rule"]) <= {"separated", "separated, undetermined"}
    assert_agrees(found.predictions[1].agg(["min", "max"]), [0.5 / 49, 48.5 / 49])


@pytest.mark.parametrize("weight", [None, 1e-30])
def test_many_rows_keep_their_digits_in_single_precision(weight):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(30_000, 14))).add_prefix("x")
    data["y"] = rng.logistic(size=len(data)) < data["x0"] - data["x1"] - 2
    data["x2"] = 1e6 + 1e3 * data["x2"]
    formula, folds = "y ~ " + " + ".join(data.columns[:14]), np.arange(len(data)) % 3
    data["w"] = rng.uniform(1, 3, len(data)) * (weight or 1)
    options = {"sampling_weights": "w"} if weight else {}
    found = gr.glm(formula, data, **options).cross_validate(folds)
    assert_agrees(found.predictions[1], cold(formula, data, folds, **options))
    # A column that only one fold determines must not pass as determined.
    data["x3"] *= folds == 0
    assert "aliased" in " ".join(gr.glm(formula, data, **options).cross_validate(folds).notes)
