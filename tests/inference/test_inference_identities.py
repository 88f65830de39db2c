"""Results that must agree when the same information is written in another way."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import dataset
from threadpoolctl import threadpool_limits

import glmreport as gr

FORMULA = "y ~ x * g + z + b"


def made(seed, rows=120, family="binomial", levels=3):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows)})
    data["g"] = pd.Categorical(rng.integers(levels, size=rows))
    data["b"], data["n"] = rng.integers(2, size=rows), rng.integers(1, 4, size=rows)
    data["id"] = rng.integers(25, size=rows)
    eta = 0.6 * data["x"] - 0.4 * data["b"] + 0.3 * np.cos(data["g"].astype(int))
    data["y"] = {
        "binomial": rng.binomial(1, special.expit(eta)),
        "poisson": rng.poisson(np.exp(eta)),
        "quasipoisson": rng.poisson(np.exp(eta)),
        "negative_binomial": rng.negative_binomial(2, 2 / (2 + 3 * np.exp(eta))),
        "gaussian": rng.normal(eta),
        "gamma": rng.gamma(4, np.exp(eta) / 4),
        "inverse_gaussian": rng.wald(np.exp(eta), 6),
    }[family]
    return data


def everything(fit, likelihood=True):
    """The results that do not depend on how the rows are written."""
    description, small = fit.describe(), fit.update(". ~ x + b")
    found = {
        "table": fit.table(),
        "types": pd.concat([fit.anova(type).table() for type in (1, 2, 3)]),
        "wald": fit.anova(1, "wald").table(),
        "linear": fit.wald_test("x = z").table(),
        "compare": gr.compare(small, fit).table()[["statistic", "p"]],
        "effects": fit.marginal_effects()[["estimate", "se", "p"]],
        "average": fit.adjusted_predictions("z", by="x").table(),
        "typical": fit.adjusted_predictions("g", others="typical").table(),
        "vif": fit.vif(),
        "r2": fit.pseudo_r2().drop("deviance"),
        "described": description.table(),
        "correlations": description.correlations,
        "counts": description.counts["g"],
        "binned": fit.binned_residuals(7).table(),
        "events": fit.events_per_parameter,
    }
    if likelihood:
        found["profile"] = fit.table("profile")
    if fit.family == "binomial":
        crude = description.cross_tables["b"]
        found |= {"latent": fit.standardised(), "crude": [crude.lower, crude.upper, *crude.risks]}
    return found


def assert_same(first, second, tolerance=1e-6):
    if not isinstance(first, dict):
        first, second = {"": first}, {"": second}
    for key in first:
        ours, theirs = (np.asarray(each[key], float) for each in (first, second))
        np.testing.assert_allclose(ours, theirs, tolerance, 1e-8, err_msg=key)


KINDS = [
    {},
    {"link": "probit"},
    {"method": "firth"},
    {"cov": "HC3"},
    {"cluster": "id"},
    {"family": "quasipoisson"},
    {"family": "negative_binomial"},
    {"family": "gaussian"},
    {"family": "gamma", "link": "log"},
]


def has_likelihood(options):
    return not options.keys() & {"cov", "cluster"}


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_a_frequency_is_the_row_repeated(options):
    data = made(1, family=options.get("family", "binomial"))
    counted = gr.glm(FORMULA, data, freq="n", **options)
    repeated = gr.glm(FORMULA, data.loc[data.index.repeat(data["n"])], **options)
    assert_same(*(everything(fit, has_likelihood(options)) for fit in (counted, repeated)))
    first = ~repeated.fitted.index.duplicated()
    assert_same(counted.influence().table(), repeated.influence().table()[first])
    assert_same(counted.influence().dfbetas, repeated.influence().dfbetas[first])
    assert_same(counted.residuals(), repeated.residuals()[first])


@pytest.mark.parametrize("options", [{}, {"method": "firth"}], ids=str)
def test_grouped_outcomes_are_their_trials_written_out(options):
    data = made(2).assign(s=lambda d: np.random.default_rng(0).binomial(d["n"], 0.3 + 0.3 * d["y"]))
    long = data.loc[data.index.repeat(data["n"])]
    long = long.assign(y=(long.groupby(level=0).cumcount() < long["s"]).astype(int))
    grouped = gr.glm(FORMULA.replace("y", "cbind(s, n - s)"), data, **options)
    assert_same(everything(grouped), everything(gr.glm(FORMULA, long, **options)))


@pytest.mark.parametrize(("family", "link"), [("binomial", "logit"), ("gamma", "log")])
def test_the_scale_of_sampling_weights_changes_nothing(family, link):
    data = made(3, family=family)
    fits = [
        gr.glm(FORMULA, data, family=family, link=link, sampling_weights=data["n"] * scale)
        for scale in (1, 1000)
    ]
    assert_same(*(everything(fit, likelihood=False) for fit in fits))
    assert_same(*(fit.influence().table() for fit in fits))
    assert_same(*(fit.residuals("quantile") for fit in fits))


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_rescaling_and_recoding_change_no_test(options):
    data = made(4, family=options.get("family", "binomial"))
    other = data.assign(x=data["x"] * 1e5, z=data["z"] * 1e-3 + 2000)
    other["g"] = other["g"].cat.reorder_categories([2, 0, 1])
    fits = [gr.glm(FORMULA, data, **options), gr.glm(FORMULA, other, **options)]
    fits.append(gr.glm("y ~ x * C(g, helmert) + z + b", data, **options))
    for type in (1, 2, 3):
        for test in (None, "wald"):
            for fit in fits[1:]:
                assert_same(fits[0].anova(type, test).table(), fit.anova(type, test).table())
    assert_same(*(fit.marginal_effects(["x", "z", "b"])["p"] for fit in fits[:2]))
    assert_same(*(fit.vif().loc["z"] for fit in fits[:2]))
    if has_likelihood(options):
        first, second = (fit.table("profile").loc["z", ["lower", "upper"]] for fit in fits[:2])
        assert_same(first, second * 1e-3)


@pytest.mark.parametrize("options", KINDS[:5], ids=str)
def test_swapping_the_event_flips_the_signs(options):
    fit = gr.glm(FORMULA, made(5), **options)
    swapped, method = fit.update(event=0), "profile" if has_likelihood(options) else "wald"
    assert_same(fit.table(method)[["lower", "upper"]], -swapped.table(method)[["upper", "lower"]])
    assert_same(fit.anova().table(), swapped.anova().table())
    assert_same(fit.marginal_effects()["estimate"], -swapped.marginal_effects()["estimate"])
    assert_same(fit.pseudo_r2(), swapped.pseudo_r2())


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_a_term_of_one_column_has_the_p_value_of_its_coefficient(options):
    fit = gr.glm(FORMULA, made(6, family=options.get("family", "binomial")), **options)
    assert_same(fit.wald_test("z").p, fit.table("wald").loc["z", "p"])
    method, test = ("profile", "lr") if has_likelihood(options) else ("wald", None)
    p = fit.table(method).loc["z", "p"]
    assert_same(fit.anova(test=test).table().loc["z", "p"], p)
    if fit.shape is None:
        assert_same(gr.compare(fit.update(". ~ . - z"), fit, test=test).table()["p"].iloc[1], p)
    # At the level where the p-value is the tail, the interval just reaches zero.
    assert np.abs(fit.table(method, level=1 - p).loc["z", ["lower", "upper"]]).min() < 1e-7


@pytest.mark.parametrize("test", ["lr", "score", "wald"])
def test_an_offset_is_a_hypothesis_about_a_coefficient(test):
    data = made(7)
    small = gr.glm("y ~ z + offset(0.2 * x)", data)
    found = gr.compare(small, gr.glm("y ~ z + x", data), test=test).table()["statistic"].iloc[1]
    moved = gr.glm("y ~ z + x + offset(0.2 * x)", data).anova(test=test)
    assert_same(found, moved.table().loc["x", "statistic"])


@pytest.mark.parametrize("link", ["logit", "probit", "cauchit"])
def test_effects_among_many_levels_are_averages_of_predictions(link):
    data = made(8, rows=3000, levels=60)
    fit = gr.glm("y ~ g + ns(x, 3) + z", data, link=link)
    effects, curve = fit.marginal_effects("g"), fit.adjusted_predictions("x").table()
    for level in (1, 59):
        risks = [fit.predict(data.assign(g=value)).mean() for value in (0, level)]
        assert_same(effects.loc[f"g[{level}]", "estimate"], risks[1] - risks[0], 1e-8)
    for x in curve.index[::10]:
        assert_same(curve.loc[x, "estimate"], fit.predict(data.assign(x=x)).mean(), 1e-8)
        assert_same(curve.loc[[x]], fit.adjusted_predictions("x", [x]).table())


def test_typical_predictions_are_those_of_the_typical_row():
    data = dataset("MASS/birthwt")
    fit = gr.glm("low ~ age * smoke + log(lwt) + factor(race)", data)
    row = pd.DataFrame({"age": [20, 30], "smoke": 0, "lwt": data["lwt"].mean(), "race": 1})
    found = fit.adjusted_predictions("age", [20, 30], others="typical")
    assert_same(found.table(), fit.predict(row, interval=True))


def test_bands_of_a_quantity_are_contrasted_as_a_factor_is():
    data = dataset("MASS/birthwt").assign(older=lambda d: d["age"] > 25)
    banded, made_before = (gr.glm(f"low ~ {x} + lwt", data) for x in ("I(age > 25)", "older"))
    assert_same(*(fit.marginal_effects()[["estimate", "se"]] for fit in (banded, made_before)))
    assert "age" not in banded.describe().counts


def test_many_blocks_and_threads_give_the_cold_refits_numbers():
    fit = gr.glm("y ~ x + z + g", made(9, rows=70_000, levels=12))
    tests, effects = fit.anova().table(), fit.marginal_effects()
    for term in ("x", "z", "g"):
        rise = fit.update(f". ~ . - {term}").deviance - fit.deviance
        assert_same(tests.loc[term, "statistic"], rise)
    bound = fit.table("profile").loc["x", "upper"]
    held = fit.update(f". ~ . - x + offset({bound:.17g} * x)")
    assert_same(held.deviance - fit.deviance, stats.chi2.ppf(0.95, 1))
    with threadpool_limits(1):
        assert fit.anova().table().equals(tests) and fit.marginal_effects().equals(effects)


@pytest.mark.parametrize(
    "family", ["binomial", "poisson", "negative_binomial", "gaussian", "gamma", "inverse_gaussian"]
)
def test_quantile_residuals_of_a_true_model_are_normal(family):
    link = None if family in ("binomial", "gaussian") else "log"
    fit = gr.glm("y ~ x + b + g", made(10, 4000, family), family=family, link=link)
    found = fit.residuals("quantile", seed=1)
    assert stats.kstest(found, "norm").pvalue > 0.01
    assert found.equals(fit.residuals("quantile", seed=1))


def test_quantile_residuals_lie_in_their_counts_step():
    data = dataset("MASS/menarche")
    fit = gr.glm("cbind(Menarche, Total - Menarche) ~ Age", data)
    reached = stats.norm.cdf(fit.residuals("quantile"))
    low, high = (stats.binom.cdf(data["Menarche"] - k, data["Total"], fit.fitted) for k in (1, 0))
    assert ((low < reached) & (reached < high)).all()


def test_description_against_pandas():
    data = dataset("MASS/birthwt")
    found = gr.glm("low ~ age + log(lwt) + smoke + factor(race)", data).describe()
    columns = ["low", "age", "lwt", "smoke"]
    by_outcome = data.groupby("low")[columns[1:]]
    assert_same(found.means.loc[columns[1:], ["non_events", "events"]].T, by_outcome.mean())
    assert_same(found.sds.loc[columns[1:], ["non_events", "events"]].T, by_outcome.std())
    assert_same(found.correlations, data[columns].corr())
    assert_same(found.counts["race"][["non_events", "events"]], pd.crosstab(data.race, data.low))


@pytest.mark.parametrize("options", [{}, {"cluster": "id"}, {"sampling_weights": "n"}], ids=str)
def test_the_crude_odds_ratio_is_that_of_the_predictor_alone(options):
    fit = gr.glm(FORMULA, made(11), **options)
    crude, alone = fit.describe().cross_tables["b"], fit.update(". ~ b").odds_ratios()
    expected = alone.loc["b", ["estimate", "lower", "upper"]]
    assert_same([crude.odds_ratio, crude.lower, crude.upper], expected)


def test_pseudo_r2_and_the_latent_scale_by_their_definitions():
    data = made(12)
    fit = gr.glm("y ~ x + z", data)
    null, eta, r2 = fit.update(". ~ 1"), fit.predict(type="link"), fit.pseudo_r2()
    total = eta.var(ddof=0) + np.pi**2 / 3
    assert_same(r2["mcfadden"], 1 - fit.loglik / null.loglik)
    assert_same(r2["cox_snell"], 1 - np.exp(2 * (null.loglik - fit.loglik) / len(data)))
    assert_same(r2["tjur"], fit.fitted.groupby(data["y"]).mean().diff().iloc[1])
    assert_same(r2["mckelvey_zavoina"], eta.var(ddof=0) / total)
    assert_same(fit.standardised()["latent"], fit.coef[1:] / np.sqrt(total))
    links, probit = fit.compare_links().table(), fit.update(link="probit")
    assert_same(links["ratio"], fit.coef / probit.coef)
    assert_same(links["latent_probit"][1:], probit.standardised()["latent"])
    counts = gr.glm("y ~ x", made(12, family="negative_binomial"), family="negative_binomial")
    assert_same(counts.pseudo_r2()["mcfadden"], 1 - counts.loglik / counts.update(". ~ 1").loglik)


def test_ratios_per_unit_are_those_of_the_rescaled_predictor():
    data = made(13, family="poisson")
    fit = gr.glm("y ~ x + z", data, family="poisson")
    scaled = fit.update(data=data.assign(x=data["x"] / -10, z=data["z"] / data["z"].std()))
    for method in ("wald", "profile"):
        found = fit.ratios({"x": -10, "z": "sd"}, method).drop(columns="per")
        assert_same(found, scaled.table(method, exponentiate=True)[found.columns][1:])


def test_overdispersion_is_the_quasi_familys_dispersion():
    fit = gr.glm("breaks ~ wool + tension", dataset("datasets/warpbreaks"), family="poisson")
    found = fit.overdispersion()
    assert_same(found.ratio, fit.update(family="quasipoisson").dispersion)
    assert_same(found.p, stats.chi2.sf((fit.residuals("pearson") ** 2).sum(), 50))
    assert "quasipoisson" in repr(found)


def test_type_3_without_an_intercept_does_not_depend_on_the_reference():
    data = made(14)
    tables = [
        gr.glm(f"y ~ 0 + g + relevel(factor(b), '{level}') + x", data).anova(3).table()
        for level in (0, 1)
    ]
    assert_same(*tables)


def test_a_marginal_effect_does_not_depend_on_how_the_curve_is_written():
    fits = [gr.glm(f"y ~ {x}", made(15)) for x in ("poly(x, 2) + z", "x + I(x^2) + I(3 * z)")]
    assert_same(*(fit.marginal_effects()[["estimate", "se"]] for fit in fits))
