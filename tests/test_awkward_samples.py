"""Small random samples of every hard kind give a result or a refusal, from every public call.

For many more of them: SEEDS=100:600 pytest tests/test_awkward_samples.py
"""

import contextlib
import os
import traceback
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from public_calls import Setting, fit_calls, member_calls, public_members
from scipy.special import expit

import glmreport as gr
from glmreport.display.result import Result

pytestmark = pytest.mark.filterwarnings("ignore::glmreport.GlmReportWarning")

SEEDS = {*range(*map(int, os.environ.get("SEEDS", "0:55").split(":")))}
SEEDS |= {107, 108, 127, 337, 511, 925, 964, 976}  # infinite means, exact fits and wild rows
DRAW_EVERY = 6  # plots and reports take most of the time
BINOMIAL_LINKS = ["logit", "probit", "cloglog", "cauchit", "log", "identity"]
COUNT_LINKS = ["log", "identity", "sqrt"]
FAMILIES = [
    ("binomial", ["logit"]),
    ("poisson", COUNT_LINKS),
    ("gaussian", ["identity", "log", "inverse"]),
    ("binomial", BINOMIAL_LINKS),
    ("negative_binomial", COUNT_LINKS),
    ("gamma", ["inverse", "log", "identity"]),
    ("quasibinomial", BINOMIAL_LINKS),
    ("binomial", ["logit"]),
    ("quasipoisson", COUNT_LINKS),
    ("inverse_gaussian", ["1/mu^2", "inverse", "log", "identity"]),
    ("binomial", ["logit"]),
]
TERMS = [
    *("x", "x + z", "x + g", "x * g", "x * z", "x + g + z", "0 + x + g", "x + I(2 * x)"),
    *("x + ns(z, 2)", "x + poly(z, 2)", "x + g + offset(log(w))", "x + constant"),
]


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def draw_rows(rng, family, size):
    """With ties, outliers, rare levels, separation and gaps, each by chance."""
    x = pick(rng, rng.normal(size=size), rng.integers(0, 3, size), rng.standard_cauchy(size))
    g = rng.choice(list("abc"), size, p=pick(rng, None, [0.6, 0.35, 0.05]))
    strength = pick(rng, 0, 1, 1, 100)  # the last separates
    eta = strength * (x - np.median(x)) + pick(rng, 0, 0, -2) - pick(rng, 0, 0, 50) * (g == "c")
    trials = rng.integers(1, 6, size)
    successes = rng.binomial(trials, expit(eta))
    rows = pd.DataFrame(
        {
            "y": draw_outcome(rng, family, eta),
            "successes": successes,
            "failures": trials - successes,
            "x": x * pick(rng, 1.0, 1.0, 1e-6, 1e6) + pick(rng, 0, 0, 2000),
            "z": pick(rng, rng.normal(size=size), rng.normal(size=size).round()),
            "g": g,
            "constant": 1.0,
            "w": rng.lognormal(0, pick(rng, 0.5, 2), size),
            "count": rng.integers(0, 4, size),
            "site": rng.integers(0, pick(rng, 2, 5, size), size),
        }
    )
    if family.endswith(("gaussian", "gamma")):
        rows["y"] *= pick(rng, 1, 1, 1e-9, 1e9)
    for name in pick(rng, [], [], ["x"], ["z"], ["w"]):  # a slip of the decimal point
        rows.loc[rng.integers(size), name] *= 1e4
    for name in pick(rng, [], ["x"], ["y", "z", "g"]):
        rows[name] = rows[name].mask(rng.random(size) < 0.15)
    return rows


def draw_outcome(rng, family, eta):
    mean = np.exp(np.clip(eta, -30, 5))
    if family in ("binomial", "quasibinomial"):
        return rng.binomial(1, expit(eta))
    if family in ("poisson", "quasipoisson", "negative_binomial"):
        return rng.poisson(mean * pick(rng, 1, rng.exponential(size=len(eta))))
    if family == "gaussian":
        return 5 + eta + pick(rng, 0, 1, 1, 1) * rng.normal(size=len(eta))
    return (0.1 + mean) * pick(rng, 1, *rng.gamma(2, size=(3, len(eta))))


def draw_study(seed):
    """A formula, its rows, other rows, and the options of `glm`."""
    rng = np.random.default_rng(seed)
    family, links = FAMILIES[seed % len(FAMILIES)]
    options = {"family": family, "link": pick(rng, links[0], pick(rng, *links))}
    options |= pick(rng, {}, {}, {"freq": "count"}, {"sampling_weights": "w"}, {"weights": "w"})
    options |= pick(rng, {}, {}, {"cluster": "site"}, {"cov": pick(rng, "HC0", "HC3")})
    outcome = "y"
    if family.endswith("binomial") and family != "negative_binomial":
        options.pop("weights", None)
        outcome = pick(rng, "y", "y", "y", "cbind(successes, failures)")
    if options == {"family": "binomial", "link": "logit"}:
        options["method"] = pick(rng, "ml", "firth")
    size = pick(rng, 4, 7, 12, 12, 25, 25, 50)
    rows = draw_rows(rng, family, size + pick(rng, 2, 20))
    return f"{outcome} ~ {pick(rng, *TERMS)}", rows[:size], rows[size:], options


def crashes(calls, draws, path="", depth=2):
    """Make each call, and those of each result. Yield the account of any that is not refused."""
    for name, call in calls.items():
        if not draws and ("plot" in name or "report" in name):
            continue
        try:
            result = call()
            if isinstance(figure := getattr(result, "figure", None), Figure):
                figure.draw_without_rendering()
                pyplot.close(figure)
        except gr.GlmReportError:
            continue
        except Exception:
            yield f"{path}{name}\n{traceback.format_exc(limit=-3)}"
            continue
        if isinstance(result, Result) and not isinstance(result, gr.Fit):
            members = member_calls(result) if depth else {"str": result.__str__}
            # Variants of a call, such as `roc(new)`, have the same plots.
            is_drawn = draws and depth == 2 and "(" not in name
            yield from crashes(members, is_drawn, f"{path}{name}.", depth - 1)


@pytest.mark.parametrize("seed", sorted(SEEDS))
def test_each_call_gives_a_result_or_a_refusal(seed, tmp_path):
    formula, rows, new, options = draw_study(seed)
    calls = {}
    if options["family"] == "binomial":
        design = {key: options[key] for key in options.keys() & {"freq", "cluster"}}
        curves = partial(gr.roc, "y ~ x + z", rows, **design)
        calls["gr.roc"] = partial(gr.roc, "y ~ x", rows, **design)
        calls["gr.roc(several)"] = curves
        calls["gr.roc(by)"] = partial(gr.roc, "y ~ x", rows, by="g", **design)
        calls["gr.report(curves)"] = lambda: gr.report(curves(), to=tmp_path / "curves.html")
    try:
        fit = gr.glm(formula, rows, **options)
    except gr.GlmReportError:
        pass
    else:
        calls |= fit_calls(fit, Setting(new, "x", "g", tmp_path))
    found = list(crashes(calls, draws=seed % DRAW_EVERY == 0))
    assert not found, "\n".join([f"{formula} on {len(rows)} rows, {options}", *found])


def test_most_samples_reach_a_fit_in_every_family():
    fits = []
    for formula, rows, _, options in map(draw_study, range(100)):
        with contextlib.suppress(gr.GlmReportError):
            fits.append(gr.glm(formula, rows, **options))
    assert len(fits) > 60
    assert {fit.family for fit in fits} == {family for family, _ in FAMILIES}
    assert any(fit.separated for fit in fits) and any(fit.aliased for fit in fits)


def test_the_list_of_calls_has_every_member_of_a_fit(tmp_path):
    heart = gr.datasets.heart()
    calls = fit_calls(gr.glm("heart ~ anx", heart), Setting(heart, "anx", "treat", tmp_path))
    assert {name for name, _ in public_members(gr.Fit)} <= calls.keys()


def test_a_perfect_fit_with_a_term_for_each_cluster_prints():
    rows = {"y": [2.0] * 6, "x": [0, 1] * 3, "site": list("aabbcc")}
    fit = gr.glm("y ~ x + site", rows, family="gaussian", cluster="site")
    assert fit.se.tolist() == pytest.approx([0] * 4)
    assert "site[b]" in str(fit)
