"""Zero-inflated and hurdle models, against pscl and SciPy's distributions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit
from support import assert_agrees, dataset, reference

import glmreport as gr
from glmreport.kinds.zeros.counts import log_chances
from glmreport.model.pooling import pooled

OPTIONS = ("zero_inflation", "hurdle")


@pytest.fixture
def papers():
    return dataset("pscl/bioChemists")


def small_fit(papers, option, family="negative_binomial", **options):
    return gr.glm("art ~ kid5 + ment", papers, family=family, **{option: "~ ment"}, **options)


def distribution(option, data, values):
    """The chances of `small_fit`'s model. The log shape is last."""
    mean = np.exp(values[0] + values[1] * data.kid5 + values[2] * data.ment).to_numpy()
    chance, shape = expit(values[3] + values[4] * data.ment).to_numpy(), np.exp(values[5])

    def chances(y):
        count, zero = (stats.nbinom.pmf(each, shape, shape / (shape + mean)) for each in (y, 0))
        if option == "hurdle":
            return np.where(y == 0, 1 - chance, chance * count / (1 - zero))
        return chance * (y == 0) + (1 - chance) * count

    return chances


def values_of(fit):
    return np.r_[fit.coef, np.log(fit.shape)]


def gradient(function, at, step=1e-5):
    return (
        np.array([function(at + e) - function(at - e) for e in step * np.eye(len(at))]) / 2 / step
    )


@pytest.mark.parametrize("name", reference("zeros"))
def test_agrees_with_pscl(name):
    known = reference("zeros")[name]
    options = {"family": known["family"], known["option"]: known["zero"]}
    fit = gr.glm(known["formula"], dataset(known["data"]), **options)
    assert_agrees(fit.coef, known["coef"])
    assert_agrees(fit.se, known["se"], 1e-5)
    assert_agrees([fit.loglik, fit.aic], [known["loglik"], known["aic"]])
    for scale, key in (("response", "mean"), ("count", "count"), ("p_zero", "p_zero")):
        assert_agrees(fit.predict(type=scale)[:5], known[key])
    assert_agrees(fit.residuals("pearson")[:5], known["pearson"])
    bars = fit.rootogram().table()
    assert_agrees(bars["expected"].iloc[0], known["expected"][0])
    assert_agrees(bars.sum(), [fit.nobs] * 2)
    if bars.index[1] == "1":
        assert_agrees(bars["expected"].iloc[:5], known["expected"])
    if known["shape"]:
        assert_agrees([fit.shape, fit.shape_se], [known["shape"], known["shape_se"]], 1e-5)
    else:
        assert_agrees(fit.update(cov="HC0").se, known["hc0"], 1e-5)


@pytest.mark.parametrize("shape", [0.05, 3.0, 1e4])
def test_log_chances_and_derivatives_up_to_large_counts(shape):
    y = np.array([0.0, 1, 7, 1999, 2001, 50_000])
    eta, at = np.log(1.01 * y + 0.5), np.array([0.0, np.log(shape)])
    value, first, second = log_chances(y, eta, at[1], 2)
    assert_agrees(value, stats.nbinom.logpmf(y, shape, shape / (shape + np.exp(eta))), 1e-9)
    slopes = gradient(lambda v: log_chances(y, eta + v[0], v[1]).value, at, 1e-4)
    np.testing.assert_allclose(first, slopes, 1e-5, 1e-5)
    bends = gradient(lambda v: np.array(log_chances(y, eta + v[0], v[1], 1).first), at, 1e-4)
    for pair, each in second.items():
        np.testing.assert_allclose(each, bends[pair], 1e-5, 1e-5)


@pytest.mark.parametrize("option", OPTIONS)
def test_intervals_allow_for_the_shape(papers, option):
    fit, counts = small_fit(papers, option), np.arange(200)[:, None]
    at, new = values_of(fit), papers.head(40)

    def scores(values):
        return gradient(lambda v: np.log(distribution(option, papers, v)(papers.art)), values)

    def mean(values, data=new):
        return (counts * distribution(option, data, values)(counts)).sum(axis=0)

    covariance = np.linalg.inv(-gradient(lambda v: scores(v).sum(axis=1), at, 1e-4))

    def errors(function):
        slopes = gradient(function, at).reshape(6, -1)
        return np.sqrt(np.einsum("pn,pq,qn->n", slopes, covariance, slopes))

    assert_agrees(fit.predict(new, interval=True)["se"], errors(mean), 1e-4)
    found = fit.predict(new, "p_zero", interval=True)["se"]
    assert_agrees(found, errors(lambda v: distribution(option, new, v)(0)), 1e-4)
    cells = papers.groupby("ment").size().reset_index(name="n")

    def difference(values):
        low, high = (mean(values, cells.assign(kid5=each)) for each in (0, 1))
        return np.average(high - low, weights=cells.n)

    found = fit.contrasts("kid5", (0, 1), measure="difference").table()
    assert_agrees(found[["estimate", "se"]], [[difference(at), *errors(difference)]], 1e-4)
    robust = np.sqrt(np.diag(covariance @ scores(at) @ scores(at).T @ covariance))
    assert_agrees(fit.update(cov="HC0").se, robust[:5], 1e-4)


@pytest.mark.parametrize("option", OPTIONS)
def test_tests_and_profiles_refit_the_shape(papers, option):
    fit = small_fit(papers, option)
    smaller = fit.update(**{option: "~ 1"})
    ratio = smaller.deviance - fit.deviance
    assert_agrees(fit.anova().table().loc["zero: ment", "statistic"], ratio, 1e-5)
    assert_agrees(gr.compare(smaller, fit).table()["statistic"].iloc[1], ratio)
    assert_agrees(fit.null_deviance, smaller.update(". ~ 1").deviance)
    upper = fit.table("profile").loc["kid5", "upper"]
    held = fit.update(f". ~ ment + offset({upper} * kid5)")
    assert_agrees(held.deviance - fit.deviance, 3.841459, 1e-3)


@pytest.mark.parametrize("option", OPTIONS)
def test_log_loss_is_that_of_each_refit(papers, option):
    folds, losses = papers.index % 2, []
    for fold in (0, 1):
        values, test = values_of(small_fit(papers[folds != fold], option)), papers[folds == fold]
        losses += [*-np.log(distribution(option, test, values)(test.art))]
    fit = small_fit(papers, option)
    found = fit.cross_validate(folds).table().loc["log_loss"]
    assert_agrees(found[["apparent", "estimate"]], [-fit.loglik / len(papers), np.mean(losses)])


def test_models_of_zeros_are_compared_with_each_other_and_with_plain_ones(papers):
    inflated, hurdle = (small_fit(papers, option) for option in OPTIONS)
    plain, folds = gr.glm("art ~ kid5 + ment", papers, family="poisson"), papers.index % 2
    for first, measure in ((inflated, "log_loss"), (plain, "rmse")):
        alone = [each.cross_validate(folds).table().estimate[measure] for each in (first, hurdle)]
        for order in (1, -1):
            found = gr.cross_validate(*[first, hurdle][::order], folds=folds)
            assert_agrees([v.table().estimate[measure] for v in found.validations][::order], alone)
    assert gr.compare(inflated, hurdle).table()["p"].isna().all()
    poisson = small_fit(papers, "hurdle", "poisson")
    half = stats.chi2.sf(poisson.deviance - hurdle.deviance, 1) / 2
    assert gr.compare(poisson, hurdle).table()["p"].iloc[1] == pytest.approx(half, abs=0, rel=1e-6)


def test_type_three_tests_never_use_the_wrong_contrasts(papers):
    fit = gr.glm("art ~ ment", papers, family="poisson", hurdle="~ fem * mar")
    with pytest.raises(gr.GlmReportError, match="Use type=2"):
        fit.anova(3)


def test_the_report_says_which_way_each_part_points(papers, tmp_path):
    for option, odds in zip(
        OPTIONS, ("lower odds of an excess zero", "higher odds of a count"), strict=True
    ):
        path = small_fit(papers, option).report(tmp_path / "a.html", sections=["summary", "fit"])
        assert odds in (page := path.read_text(encoding="utf-8"))
        assert "Hanging rootogram" in page


def test_a_hurdle_is_a_logistic_regression_for_crossing_it(papers):
    papers.loc[:20, "phd"], papers.loc[15:30, "ment"] = np.nan, np.nan
    options = {"cluster": papers.index // 5, "sampling_weights": 1 + papers.index % 3}
    fit = gr.glm("art ~ ment", papers, family="poisson", hurdle="~ phd + fem", **options)
    logistic = gr.glm("art > 0 ~ phd + fem", papers.assign(phd=papers.phd[31:]), **options)
    assert_agrees(fit.table()[2:], logistic.table())
    assert_agrees(fit.predict(type="zero"), logistic.fitted)
    assert "(ment: 16, phd: 21)" in fit.notes[0]
    assert any("above 1 means fewer zeros" in note for note in fit.notes)


@pytest.mark.parametrize("option", OPTIONS)
def test_quantile_residuals_lie_in_their_steps(papers, option):
    fit, counts = small_fit(papers, option), np.arange(20)[:, None]
    chances, y = distribution(option, papers, values_of(fit))(counts), papers.art.to_numpy()
    found = stats.norm.cdf(fit.residuals("quantile"))
    assert ((chances * (counts < y)).sum(axis=0) <= found).all()
    assert ((chances * (counts <= y)).sum(axis=0) >= found).all()


@pytest.mark.parametrize("option", OPTIONS)
def test_deviance_residuals_measure_from_each_rows_best_fit(papers, option):
    fit, means = small_fit(papers, option), np.exp(np.linspace(-14, 3, 4000))[:, None]
    (y, at), shape = np.unique(papers.art, return_inverse=True), fit.shape
    count, zero = (stats.nbinom.pmf(each, shape, shape / (shape + means)) for each in (y, 0))
    best = np.where(y > 0, (count / (1 - zero * (option == "hurdle"))).max(axis=0), 1)[at]
    own = distribution(option, papers, values_of(fit))(papers.art)
    np.testing.assert_allclose(fit.residuals() ** 2, 2 * np.log(best / own), atol=1e-4)


def few_zeros(seed, n=400):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "g": np.arange(n) % 2, "y": rng.binomial(4, expit(x / 2 - 0.3))})


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_a_zero_part_that_vanishes_is_said_to(family):
    data = few_zeros(0)
    fit = gr.glm("y ~ x", data, family=family, zero_inflation="~ 1")
    plain = gr.glm("y ~ x", data, family="poisson")
    assert fit.coef["zero: Intercept"] == -np.inf
    assert fit.shape in (None, np.inf)
    assert fit.notes[0].startswith("The zero part vanishes: ")
    assert_agrees(fit.table()[:2], plain.table())
    assert_agrees(fit.predict(interval=True), plain.predict(interval=True))
    assert_agrees(fit.loglik, plain.loglik)


def test_a_zero_part_can_vanish_in_one_group():
    data = few_zeros(1)
    data.loc[(data.g == 0) & (data.index % 3 == 0), "y"] = 0
    fit = gr.glm("y ~ x", data, family="poisson", zero_inflation="~ g")
    assert fit.coef["zero: g"] == -np.inf
    assert fit.notes[0].startswith("The zero part vanishes in 200 rows")

    def loss(values):
        chance, mean = expit(values[2]) * (data.g == 0), np.exp(values[0] + values[1] * data.x)
        return -np.log(
            chance * (data.y == 0) + (1 - chance) * stats.poisson.pmf(data.y, mean)
        ).sum()

    assert_agrees(
        fit.coef[:3], minimize(loss, [0.4, 0.2, -1], method="Nelder-Mead", tol=1e-7).x, 1e-4
    )


def test_an_infinite_shape_gives_the_poisson_model():
    data = few_zeros(2)
    fit, poisson = (
        gr.glm("y ~ x", data, family=f, hurdle="~ .") for f in ("negative_binomial", "poisson")
    )
    assert fit.shape == np.inf
    assert not fit.separated
    assert_agrees(fit.table(), poisson.table())


@pytest.mark.parametrize(("option", "limit"), [("zero_inflation", np.inf), ("hurdle", -np.inf)])
def test_a_group_of_zeros_is_separated(papers, option, limit):
    papers["idle"] = 1 * ((papers.art == 0) & (papers.index % 20 == 0))
    fit = small_fit(papers, option).update(**{option: "~ ment + idle"})
    assert fit.coef["zero: idle"] == limit
    assert_agrees(fit.table()[:5], small_fit(papers[papers.idle == 0], option).table())
    assert (fit.fitted[papers.idle == 1] == 0).all()


def test_a_group_of_ones_and_a_group_of_zeros_past_a_hurdle(papers):
    papers["ones"] = 1 * ((papers.art == 1) & (papers.index % 9 == 0))
    papers["none"] = 1 * ((papers.art == 0) & (papers.index % 9 == 0))
    fit = gr.glm("art ~ ment + ones + none", papers, family="poisson", hurdle="~ 1")
    rest = gr.glm("art ~ ment", papers[papers.ones == 0], family="poisson", hurdle="~ 1")
    assert (fit.coef["ones"], fit.aliased) == (-np.inf, ["none"])
    assert_agrees(fit.table()[:2], rest.table()[:2])


def test_a_shape_of_zero_gives_the_logarithmic_series(papers, tmp_path):
    papers["y"] = papers.art**3
    fit = gr.glm("y ~ kid5", papers, family="negative_binomial", hurdle="~ 1")
    above, share = papers[papers.y > 0], (papers.y > 0).mean()

    def series(values, data):
        return stats.logser(expit(values[0] + values[1] * data.kid5))

    def loss(values):
        return -series(values, above).logpmf(above.y).sum()

    assert (fit.shape, fit.separated) == (0, [])
    assert any("logarithmic series" in note for note in fit.notes)
    at = fit.coef.to_numpy()[:2]
    information = gradient(lambda v: gradient(loss, v, 1e-4), at, 1e-3)
    np.testing.assert_allclose(np.linalg.solve(information, gradient(loss, at)), 0, atol=1e-6)
    assert_agrees(fit.se[:2], np.sqrt(np.diag(np.linalg.inv(information))), 1e-4)
    crossing = stats.bernoulli.logpmf(papers.y > 0, share).sum()
    assert_agrees(fit.loglik, crossing - loss(at))
    assert_agrees(
        fit.cross_validate(papers.index % 2).table().apparent["log_loss"], -fit.loglik / 915
    )
    mean, own = share * series(at, papers).mean(), series(at, papers)
    assert_agrees(fit.predict(), mean)
    spread = np.sqrt(share * (own.var() + own.mean() ** 2) - mean**2)
    assert_agrees(fit.residuals("pearson"), (papers.y - mean) / spread)
    assert_agrees(
        fit.rootogram().table().expected.iloc[-1], share * own.sf(_last_bar(fit) - 1).sum()
    )
    slopes = gradient(lambda v: share * series(v, papers).mean(), at)
    variances = np.vecdot(slopes.T, np.linalg.solve(information, slopes).T)
    se = np.sqrt(variances + mean**2 * (1 - share) / share / 915)
    fit.save(tmp_path / "a.json")
    for model in (fit, gr.load(tmp_path / "a.json")):
        assert_agrees(model.predict(papers), mean)
        assert_agrees(model.predict(papers, interval=True)["se"], se, 1e-4)
    assert "divided by the shape" in fit._model.about.equation_note
    with pytest.raises(gr.GlmReportError, match="own mean is 0"):
        fit.predict(type="count")


def test_a_shape_of_zero_is_not_pooled_with_others(papers):
    fits = [small_fit(papers.assign(art=papers.art**power), "hurdle")._model for power in (1, 3)]
    parameters = pooled([each.parameters for each in fits], 900)
    with pytest.raises(gr.GlmReportError, match="0 in some imputations"):
        replace(fits[0].predictor, parameters=parameters)


def _last_bar(fit):
    return int(fit.rootogram().table().index[-1].removesuffix("+"))


def small_study(seed):
    """Its likelihood often has several maxima."""
    rng = np.random.default_rng(seed)
    n = rng.choice([30, 50, 100, 200, 400, 1000], p=[0.2, 0.3, 0.25, 0.12, 0.08, 0.05])
    (a, b, c), g = rng.normal(size=(3, n)).round(2), rng.integers(2, size=n)
    mean = np.exp(rng.uniform(0, 1.3) + 0.4 * a - 0.3 * g)
    y = rng.poisson(mean * (rng.gamma(2, 0.5, n) if seed % 2 else 1))
    y *= rng.random(n) > expit(rng.uniform(-2, 0) + 0.7 * b)
    return pd.DataFrame({"y": y, "a": a, "b": b, "c": c, "g": g})


def mixture(seed, count, zero):
    family, data = "negative_binomial" if seed % 2 else "poisson", small_study(seed)
    return gr.glm(f"y ~ {count}", data, family=family, zero_inflation=f"~ {zero}")


@pytest.mark.parametrize("name", reference("mixtures"))
def test_among_several_maxima_the_fit_is_that_of_pscl(name):
    known = reference("mixtures")[name]
    rows = dataset(known["data"]).iloc[known["rows"]]
    fit = gr.glm(known["formula"], rows, family="negative_binomial", zero_inflation=known["zero"])
    assert not fit.separated
    assert_agrees(fit.loglik, known["loglik"])
    assert_agrees(fit.coef, known["coef"], 1e-4)


def test_the_steps_of_pscl_reach_a_maximum_that_newtons_miss():
    """The value is that of pscl's `zeroinfl`. Newton's steps end at 240.67."""
    assert mixture(1171, "a + g", "b + g").deviance == pytest.approx(239.066, abs=1e-3)


def test_a_limit_that_cuts_off_a_few_zeros_yields_to_a_finite_maximum():
    """At that limit, the zeros past the last count above zero are excess, and no others are."""
    data, fit = small_study(1038), mixture(1038, "a + c + g", "b")
    rest = gr.glm("y ~ a + c + g", data[data.b >= data.b[data.y > 0].min()], family="poisson")
    y, x = data.y.to_numpy(), data.assign(one=1)[["one", *"acg"]].to_numpy()

    def loss(values):
        chance = expit(values[4] + values[5] * data.b.to_numpy())
        count = stats.poisson.pmf(y, np.exp(x @ values[:4]))
        return -np.log(chance * (y == 0) + (1 - chance) * count).sum()

    assert rest.loglik > fit.loglik
    assert_agrees(fit.coef, minimize(loss, np.zeros(6), tol=1e-8).x, 1e-4)


def test_a_true_threshold_is_a_limit():
    data = few_zeros(3).assign(y=lambda rows: (rows.y + (rows.x > 0)) * (rows.x < 0.5))
    fit = gr.glm("y ~ x", data, family="poisson", zero_inflation="~ x")
    rest = gr.glm("y ~ x", data[data.x <= data.x[data.y > 0].max()], family="poisson")
    assert fit.coef["zero: x"] == np.inf
    assert f"is certain of one in {len(data) - rest.nobs} rows" in fit.notes[0]
    assert_agrees(fit.loglik, rest.loglik)
    assert_agrees(fit.table()[:2], rest.table())


@pytest.mark.parametrize(
    ("seed", "zero", "moved"),
    [
        (1021, "a + b + g", [False, True]),
        (1179, "b + g", [False, True]),
        (1100, "a + b + g", [True, False]),
        (1211, "b + g", [True, False]),
        (1155, "b + g", [False, False]),  # a limit would raise the larger one needlessly
    ],
)
def test_nested_mixtures_start_from_each_other(seed, zero, moved):
    small, big = mixture(seed, "a + g", zero), mixture(seed, "a + c + g", zero)
    found = gr.compare(small, big)
    deviance, statistic = found.table().deviance.to_numpy(), found.table().statistic.iloc[1]
    assert list(deviance < [small.deviance, big.deviance]) == moved
    assert statistic > 0
    assert_agrees(statistic, deviance[0] - deviance[1])
    assert sum("refitted from another model's" in note for note in found.notes) == sum(moved)
    assert not any("to match the others" in note for note in found.notes)
    if not moved[1]:
        assert_agrees(big.anova().table().statistic["c"], statistic, 1e-4)


def test_a_refit_from_near_a_limit_obeys_its_hypothesis():
    fit = mixture(1019, "a + c + g", "a + b + g")
    assert_agrees(fit.null_deviance, mixture(1019, "1", "1").deviance)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("art ~ ment", {"family": "quasipoisson"}, "needs family='poisson'"),
        ("art ~ ment", {"link": "sqrt"}, "with the log link"),
        ("art ~ ment", {"zero_inflation": "~ 1"}, "Give one"),
        ("art ~ ment", {"hurdle": True}, "takes the predictors"),
        ("art ~ ment", {"hurdle": "~ art"}, "both sides"),
        ("art ~ ment", {"hurdle": "~ strata(fem)"}, "cannot have strata"),
        ("art ~ ment", {"cov": "HC3"}, "needs leverages"),
        ("I(art + 1) ~ ment", {}, "no zeros"),
        ("art > 0 ~ ment", {}, "no count above 1"),
    ],
)
def test_refusals(papers, formula, options, message):
    with pytest.raises(gr.GlmReportError, match=message):
        gr.glm(formula, papers, **{"family": "poisson", "hurdle": "~ 1"} | options)


def test_is_refused_on_partitions(papers):
    frames = pytest.importorskip("dask.dataframe")
    unreadable = frames.from_pandas(papers, 2).map_partitions(lambda part: 1 / 0, meta=papers[:0])
    with pytest.raises(gr.GlmReportError, match="partition"):
        small_fit(unreadable, "hurdle")
