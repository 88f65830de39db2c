"""The marginal likelihood against dense algebra and brute-force integration."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats
from support import dataset

import glmreport as gr
from glmreport.engine.links import LINKS
from glmreport.kinds.mixed.averaging import averaged
from glmreport.kinds.mixed.solving import curvature, objectives, profile
from glmreport.kinds.mixed.solving.search import maximise


def study(seed=0, n=240):
    rng = np.random.default_rng(seed)
    ward, item, x = rng.integers(24, size=n), rng.integers(9, size=n), rng.normal(size=n)
    site = ward % 6
    eta = 0.5 * x + rng.normal(0, 0.7, 24)[ward] + rng.normal(0, 0.5, 9)[item]
    eta += x * rng.normal(0, 0.5, 24)[ward] + rng.normal(0, 0.6, 6)[site]
    outcomes = {
        "binomial": rng.binomial(1, special.expit(eta)),
        "poisson": rng.poisson(np.exp(eta)),
        "negative_binomial": rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, n)),
        "gaussian": eta + rng.normal(size=n),
    }
    return pd.DataFrame({"x": x, "ward": ward, "site": site, "item": item, **outcomes})


STRUCTURES = ["(1 | ward)", "(x | ward) + (x || site)", "(x | ward) + (x | item) + (1 | site)"]
FAMILIES = [
    ("binomial", "logit"),
    ("binomial", "probit"),
    ("binomial", "cloglog"),
    ("poisson", "log"),
    ("negative_binomial", "log"),
    ("gaussian", "identity"),
]


def estimate_of(random, family, link=None, **options):
    fit = gr.glm(f"{family} ~ x + {random}", study(), family=family, link=link, **options)
    return fit._model.estimate


@pytest.mark.parametrize("random", STRUCTURES)
@pytest.mark.parametrize(("family", "link"), FAMILIES)
def test_gradients_are_exact(random, family, link):
    found = estimate_of(random, family, link, quadrature=3 if random == "(1 | ward)" else 1)
    at = found.point.at + np.random.default_rng(1).normal(0, 0.1, len(found.point.at))

    def evaluate(at):
        return found.objective.evaluate(at, found.objective.evaluate(at, None))

    steps = 1e-5 * np.eye(len(at))
    differences = [(evaluate(at + h).value - evaluate(at - h).value) / 2e-5 for h in steps]
    assert_allclose(evaluate(at).gradient, differences, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("dense_share", [0, 10])
@pytest.mark.parametrize("random", STRUCTURES)
def test_elimination_agrees_with_dense_algebra(random, dense_share, monkeypatch):
    monkeypatch.setattr(curvature, "DENSE_SHARE", dense_share)
    monkeypatch.setattr(curvature, "BLOCK_CELLS", 100)
    found = estimate_of(random, "poisson", quadrature=1)
    effects, factored = found.effects, found.point.curvature
    a = effects.times(effects.mix(factored.factor, np.eye(effects.size)))
    whole = np.eye(effects.size) + a * found.point.weights @ a.T
    assert_allclose(factored.log_determinant, np.linalg.slogdet(whole)[1])
    assert_allclose(factored.solve(whole), np.eye(effects.size), atol=1e-10)
    assert_allclose(factored.row_variances(), np.sum(a * np.linalg.solve(whole, a), axis=0))


@pytest.mark.parametrize("weights", [None, "weight"])
@pytest.mark.parametrize("random", ["(1 | ward) + (x || item)", "(0 + x | ward) + (1 | item)"])
def test_kept_products_give_the_same_gaussian_fit(random, weights, monkeypatch):
    data, fits = study().assign(weight=lambda d: 1 + d.x**2), []
    monkeypatch.setattr(curvature, "DENSE_SHARE", 10)
    for most in (0, np.inf):
        monkeypatch.setattr(curvature, "MOST_PAIRS", most)
        fits.append(gr.glm(f"gaussian ~ x + {random}", data, family="gaussian", weights=weights))
    general, kept = fits
    assert kept._model.estimate.objective.pattern.kind is curvature._CrossedScalars
    assert_allclose(kept.table(), general.table(), rtol=1e-6)
    assert_allclose(kept.variances(), general.variances(), atol=1e-6)
    assert_allclose(kept.group_effects().table(), general.group_effects().table(), atol=1e-8)


@pytest.mark.parametrize(("family", "link"), FAMILIES[:-1])
def test_quadrature_agrees_with_brute_force(family, link):
    data = study().assign(pair=lambda d: d.ward * 3 + d.item % 3)
    fit = gr.glm(f"{family} ~ x + (1 | pair)", data, family=family, link=link)
    sd, grid = fit._model.estimate.factor()[0, 0], np.linspace(-9, 9, 1201)
    mean = LINKS[link].mean(fit.predict(type="link", random="zero").to_numpy() + sd * grid[:, None])
    y = data[family].to_numpy()
    if family == "binomial":
        chances = np.where(y == 1, mean, 1 - mean)
    elif family == "poisson":
        chances = stats.poisson.pmf(y, mean)
    else:
        chances = stats.nbinom.pmf(y, fit.shape, fit.shape / (fit.shape + mean))
    by_group = pd.DataFrame(chances.T).groupby(data.pair).prod() * stats.norm.pdf(grid)
    assert fit.loglik == pytest.approx(np.log(integrate.simpson(by_group, x=grid)).sum(), abs=2e-4)


def test_large_variance_in_pairs_needs_and_gets_many_nodes():
    rng = np.random.default_rng(2)
    pair, x = np.repeat(np.arange(300), 2), np.tile([0, 1], 300)
    y = rng.binomial(1, special.expit(x + rng.normal(0, 4, 300)[pair]))
    data = pd.DataFrame({"y": y, "x": x, "pair": pair})
    auto, many, laplace = (
        gr.glm("y ~ x + (1 | pair)", data, quadrature=nodes) for nodes in ("auto", 200, 1)
    )
    assert_allclose(auto.coef, many.coef, atol=1e-4)
    assert auto.loglik == pytest.approx(many.loglik, abs=2e-4)
    assert abs(laplace.loglik - many.loglik) > 1


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "log"])
@pytest.mark.parametrize("sd", [0.0, 0.3, 3.0])
def test_averaged_means_agree_with_integration(link, sd):
    link, eta, grid = LINKS[link], np.array([-12, -2, 0.5]), np.linspace(-14, 14, 4001)
    means = link.mean(eta[:, None] + sd * grid) @ stats.norm.pdf(grid) * (grid[1] - grid[0])
    variance = np.full(3, sd**2)
    value, by_eta, by_variance = averaged(link, eta, variance)
    assert_allclose(link.mean(value), means, rtol=1e-8)
    assert_allclose(by_eta, (averaged(link, eta + 1e-6, variance)[0] - value) / 1e-6, rtol=1e-4)
    rise = (averaged(link, eta, variance + 1e-6)[0] - value) / 1e-6
    assert_allclose(by_variance, rise, rtol=1e-4, atol=1e-6)


def test_many_rows_are_averaged_as_few_are():
    eta, variance = np.linspace(-6, 6, 9001), np.full(9001, 2.0)
    many, few = (averaged(LINKS["logit"], eta[::step], variance[::step]) for step in (1, 999))
    assert_allclose(many[:, ::999], few, atol=1e-9)


def test_intervals_of_spreads_are_those_of_the_dense_profile():
    data = dataset("lme4/sleepstudy").query("Subject < 340")
    table = gr.glm("Reaction ~ Days + (Days | Subject)", data, family="gaussian").variances()
    x, y = np.column_stack([np.ones(10), np.arange(10)]), data.Reaction.to_numpy().reshape(-1, 10)

    def criterion(spreads):
        first, second, correlation, residual = spreads
        between = np.outer([first, second], [first, second]) * [[1, correlation], [correlation, 1]]
        inverse = np.linalg.inv(x @ between @ x.T + residual**2 * np.eye(10))
        information = x.T @ inverse @ x
        left = y - x @ np.linalg.solve(information, x.T @ inverse @ y.mean(axis=0))
        logs = np.linalg.slogdet(information)[1] - len(y) * np.linalg.slogdet(inverse)[1]
        return logs + np.sum(left @ inverse * left)

    best, ranges = table.estimate.to_numpy(), [(0, None), (0, None), (-1, 1), (1, None)]
    for place, ends in enumerate(table[["lower", "upper"]].to_numpy()):
        for end in ends:
            held = [(end, end) if at == place else each for at, each in enumerate(ranges)]
            found = optimize.minimize(criterion, best, bounds=held, tol=1e-12).fun - criterion(best)
            if end in ranges[place]:
                assert found < 3.85
            else:
                assert found == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)


@pytest.mark.parametrize("seed", [0, 1, 4, 18, 37])
def test_a_profile_with_two_ridges_follows_the_higher(seed):
    """A large share of variance can be put down to either factor."""
    rng, size = np.random.default_rng(seed), 20
    g, h, y = np.arange(size) % 6, rng.integers(3, size=size), rng.normal(size=size)
    fit = gr.glm("y ~ (1 | g) + (1 | h)", pd.DataFrame({"y": y, "g": g, "h": h}), family="gaussian")

    def criterion(share, split):
        between = split * np.equal.outer(g, g) + (1 - split) * np.equal.outer(h, h)
        inverse = np.linalg.inv(share * between + (1 - share) * np.eye(size))
        left = y - inverse.sum(axis=0) @ y / inverse.sum()
        logs = np.log(inverse.sum()) - np.linalg.slogdet(inverse)[1]
        return logs + (size - 1) * np.log(left @ inverse @ left)

    estimate, _, upper = fit.intraclass().loc["All factors: icc"]
    top, end = (min(criterion(at, s) for s in np.linspace(0, 1, 201)) for at in (estimate, upper))
    assert end - top == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)


def test_a_profile_that_is_level_at_zero_ends_there_in_few_steps(monkeypatch):
    rng, ward = np.random.default_rng(0), np.arange(120) % 12
    x, z, noise = rng.normal(size=(3, 120))
    y = x + rng.normal(size=12)[ward] + noise / 100
    data = pd.DataFrame({"y": y, "x": x, "z": z, "ward": ward})
    fit, calls = gr.glm("y ~ x + z + (x + z | ward)", data, family="gaussian"), []
    evaluate = objectives.Normal.evaluate
    monkeypatch.setattr(profile, "FEW_GROUPS", 0)  # counts the steps along one ridge
    monkeypatch.setattr(objectives.Normal, "evaluate", lambda *a: calls.append(1) or evaluate(*a))
    table = fit.variances()
    assert table.lower[["ward: sd(x)", "ward: sd(z)"]].tolist() == [0, 0]
    assert len(calls) < 1000


def test_a_search_that_starts_on_a_saddle_leaves_it():
    found = estimate_of("(1 | ward)", "poisson", quadrature=1)
    start = found.objective.evaluate(np.zeros(3), None)
    assert maximise(found.objective, start).point.value == pytest.approx(found.point.value)


@pytest.mark.parametrize("family", ["binomial", "gaussian"])
def test_units_and_origins_cause_no_trouble(family):
    data = study()
    plain = gr.glm(f"{family} ~ x + (x | ward)", data, family=family)
    wild = data.assign(x=1e5 * data.x + 3e9, gaussian=1e-7 * data.gaussian + 1)
    scaled = gr.glm(f"{family} ~ x + (x | ward)", wild, family=family)
    assert_allclose(scaled.table().loc["x", "p"], plain.table().loc["x", "p"], rtol=2e-3)
    assert_allclose(scaled.pseudo_r2(), plain.pseudo_r2(), rtol=1e-4)
