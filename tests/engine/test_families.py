from itertools import product

import numpy as np
import pytest
from scipy import stats

from glmreport.engine.links import LINKS
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import Rows
from glmreport.kinds.glm.families import FAMILIES, Binomial, NegativeBinomial

ALL = [kind(name, LINKS[link]) for name, kind in FAMILIES.items() for link in kind.links]
ALL += [NegativeBinomial("negative_binomial", LINKS[link], 1.7) for link in NegativeBinomial.links]
MEANS = np.array([0.05, 0.3, 0.6, 0.9])
Y = np.array([0.2, 1.0, 0.5, 1.0])


def slope(function, eta):
    step = 1e-6 * np.maximum(np.abs(eta), 0.1)
    return (function(eta + step) - function(eta - step)) / (2 * step)


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_link_derivatives(link):
    eta = link.eta(MEANS)
    np.testing.assert_allclose(link.mean(eta), MEANS)
    np.testing.assert_allclose(link.slope(eta), slope(link.mean, eta), rtol=1e-6)
    np.testing.assert_allclose(link.bend(eta) * link.slope(eta), slope(link.slope, eta), rtol=1e-6)


@pytest.mark.parametrize("family", ALL, ids=lambda family: f"{family.name}-{family.link.name}")
def test_score_and_information_are_derivatives_of_the_deviance(family):
    eta = family.link.eta(MEANS)
    score, observed = family.derivatives(eta, Y, observed=True)
    np.testing.assert_allclose(score, slope(lambda e: -family.deviance(e, Y) / 2, eta), rtol=1e-6)
    np.testing.assert_allclose(family.score(eta, Y), score)
    expected = -slope(lambda e: family.score(e, Y), eta)
    np.testing.assert_allclose(observed, expected, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(
        family.derivatives(eta, Y)[1], family.link.slope(eta) ** 2 / family.variance(eta)
    )


@pytest.mark.parametrize(
    ("link", "distribution"),
    [
        ("logit", stats.logistic),
        ("probit", stats.norm),
        ("cloglog", stats.gumbel_l),
        ("cauchit", stats.cauchy),
    ],
)
def test_far_tails_keep_their_digits(link, distribution):
    family, eta = Binomial("binomial", LINKS[link]), np.array([-300.0, -45, 45, 300])
    wrong_side = (eta < 0).astype(float)
    log_tail = np.where(eta < 0, distribution.logcdf(eta), distribution.logsf(eta))
    np.testing.assert_allclose(family.deviance(eta, wrong_side), -2 * log_tail, rtol=1e-12)
    assert np.isfinite(family.derivatives(eta, wrong_side)).all()


def outcomes(y):
    return Rows(Matrix(np.ones((len(y), 1))), np.asarray(y, float))


@pytest.mark.parametrize("observed", [False, True])
@pytest.mark.parametrize(
    ("link", "distribution"), [("logit", stats.logistic), ("probit", stats.norm)]
)
def test_a_sweep_keeps_its_digits_on_both_sides_of_either_outcome(link, distribution, observed):
    family = Binomial("binomial", LINKS[link])
    for at, y in product([-900, -740, -45, -38.2, -9, -0.3, 0, 2, 9, 30, 900], [0, 1]):
        eta, rows = np.array([at if y else -at], float), outcomes([y])
        with np.errstate(all="ignore"):
            deviance, *derivatives = family.evaluate(eta, rows, observed)
            expected = family.derivatives(eta, rows.y, observed)
        assert deviance == pytest.approx(-2 * distribution.logcdf(at), rel=1e-11, abs=1e-300)
        np.testing.assert_allclose(derivatives, expected, rtol=1e-12, atol=1e-300)


def test_the_rough_score_is_near_the_exact_one():
    rng, family = np.random.default_rng(0), Binomial("binomial", LINKS["probit"])
    eta, rows = rng.uniform(-12, 12, 5000), outcomes(rng.integers(2, size=5000))
    signs = 2 * rows.y - 1
    exact = signs * np.exp(stats.norm.logpdf(eta) - stats.norm.logcdf(signs * eta))
    np.testing.assert_allclose(family.rough_score(eta, rows), exact, rtol=0, atol=5e-8)
