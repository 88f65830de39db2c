"""The plots show the tables' numbers, and users' text as text."""

import io

import numpy as np
import pandas as pd
import pytest
from support import dataset

import glmreport as gr
from glmreport.plots.style import detached_axes

BIRTHS = dataset("MASS/birthwt")


def drawn(result, **options):
    ax = result.plot(detached_axes(5, 4), **options)
    ax.figure.savefig(io.BytesIO(), format="svg")
    return ax


def test_the_forest_plot_draws_the_odds_ratios_on_a_log_axis():
    fit = gr.glm("low ~ age + smoke + factor(race)", BIRTHS)
    ax, table = drawn(fit, per={"age": 10}), fit.odds_ratios({"age": 10})
    segments = np.array(ax.collections[0].get_segments())
    np.testing.assert_allclose(segments[:, :, 0], table[["lower", "upper"]])
    assert ax.get_xscale() == "log" and ax.get_yticklabels()[0].get_text() == "age (per 10)"
    assert drawn(fit.update(link="probit")).get_xscale() == "linear"


def test_an_endless_interval_runs_to_the_edge():
    ax = drawn(gr.glm("low ~ age + factor(ptl)", BIRTHS))
    assert ax.collections[0].get_segments()[-1][0, 0] == ax.get_xlim()[0] > 0


def test_the_fitted_curve_is_the_tables():
    found = gr.glm("low ~ age + lwt", BIRTHS).adjusted_predictions("lwt")
    np.testing.assert_allclose(
        drawn(found).lines[0].get_xydata(), found.table().reset_index().iloc[:, :2]
    )


def test_dollar_signs_are_not_read_as_mathematics():
    odd = r"$\nope$"
    data = BIRTHS.assign(g=np.where(BIRTHS["smoke"], odd, "_a")).rename(columns={"age": "$a^$"})
    fit = gr.glm("low ~ g + `$a^$`", data.set_axis([odd] * len(data)))
    curves = fit.adjusted_predictions("$a^$", by="g")
    for result in (fit, fit.adjusted_predictions("g"), fit.influence(), fit.binned_residuals()):
        drawn(result)
    assert len(drawn(curves).get_legend().get_texts()) == 2


def test_large_data_are_thinned_but_keep_their_most_influential_row():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=20_000), "y": rng.integers(2, size=20_000)})
    fit = gr.glm("y ~ x", data)
    influence = fit.influence()
    points = drawn(influence).collections[0].get_offsets()
    assert len(points) < 600 and influence.leverage[influence.cooks_distance.idxmax()] in points
    assert max(len(line.get_xdata()) for line in drawn(fit.adjusted_predictions("x")).lines) <= 600


def test_rare_risks_fill_their_axis():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=5000), "y": rng.random(5000) < 0.01})
    found = gr.glm("y ~ x", data).adjusted_predictions("x")
    assert found.table()["upper"].max() < drawn(found).get_ylim()[1] < 0.1


@pytest.mark.parametrize(
    "result",
    [gr.Fit.binned_residuals, gr.Fit.qq, gr.Fit.influence, lambda f: f.subgroups("smoke", "race")],
)
def test_two_labelled_plots_share_an_axes(result):
    ax = detached_axes(5, 4)
    for label, formula in ("Small", "low ~ smoke + age"), ("Large", "low ~ smoke + age + lwt"):
        result(gr.glm(formula, BIRTHS)).plot(ax, label=label)
    legend = ax.get_legend()
    colours = {
        text.get_text()[:5]: handle
        for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True)
    }
    assert colours["Small"].get_color() != colours["Large"].get_color()
