import io

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import glmreport as gr
from glmreport.plots.style import detached_axes, thin


def svg(ax):
    out = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(out, format="svg")
    return out.getvalue()


def axes():
    return detached_axes(3.3, 3.3)


def by_gid(ax, gid):
    (line,) = [line for line in ax.lines if line.get_gid() == gid]
    return line


@pytest.fixture(scope="module")
def t4():
    return gr.roc("hypothyroid ~ band", gr.datasets.t4(), freq="patients", direction="lower")


def test_the_cutoff_can_be_found_and_stands_where_at_says(t4):
    ax = t4.plot(axes(), cutoff=2, smooth=True)
    assert by_gid(ax, "cutoff-point").get_xydata().tolist() == [pytest.approx([18 / 93, 25 / 32])]
    assert {"≤ 1", "≤ 2", "≤ 3"} <= {text.get_text() for text in ax.texts}
    assert 'id="cutoff-point"' in svg(ax)
    line = by_gid(t4.plot_distributions(axes(), cutoff=3), "cutoff-line")
    assert list(line.get_xdata()) == [3.5, 3.5]  # band 3 is positive, so both its bars lie left


def test_users_text_stays_text():
    name = r"_cost in $ or \$ {^"
    curve = gr.roc([0, 1, 0, 1], pd.Series([1, 2, 3, 4], name=name))
    assert f"{name}, AUC 0.75" in svg(curve.plot(axes()))
    assert name in svg(curve.plot_distributions(axes()))


def test_curves_drawn_on_one_axes_differ_in_greyscale(t4):
    ax = gr.roc([0, 1, 0, 1], [1, 2, 3, 4]).plot(t4.plot(axes()))
    assert len({line.get_linestyle() for line in ax.get_legend().legend_handles}) == 2


@pytest.mark.parametrize(
    "risks", [[0.2] * 6, [0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.35, 0.4, 0.7, 0.9]], ids=str
)
def test_every_plot_draws_and_leaves_the_settings_alone(risks):
    settings = mpl.rcParams.copy()
    curve = gr.roc([0, 0, 1, 0, 1, 1], risks)
    results = curve, curve.calibration(), curve.decision_curve(), curve.precision_recall()
    for plot in (
        *(result.plot for result in results),
        curve.plot_cutoffs,
        curve.plot_distributions,
    ):
        ax = axes()
        assert plot(ax) is ax
        assert "<path" in svg(ax)
    assert mpl.rcParams.copy() == settings


def test_infinite_scores_can_be_plotted():
    for scores in ([-np.inf, 1, 2.5, np.inf], [-np.inf, np.inf, -np.inf, np.inf]):
        curve = gr.roc([0, 1, 0, 1], scores)
        for plot in (curve.plot, curve.plot_cutoffs, curve.plot_distributions):
            assert "<path" in svg(plot(axes()))


def test_a_skewed_marker_can_have_a_log_axis():
    y = np.arange(400) % 2
    curve = gr.roc(y, np.exp(3 * np.random.default_rng(0).normal(y)))
    ax = curve.plot_distributions(axes(), log=True)
    heights, edges, _ = ax.patches[0].get_data()
    assert heights.sum() == pytest.approx(1) and heights.max() < 0.25
    assert edges[[0, -1]] == pytest.approx(curve.counts.scores[[0, -1]])
    assert ax.get_xscale() == curve.plot_cutoffs(axes(), log=True).get_xscale() == "log"
    with pytest.raises(gr.GlmReportError, match="above 0"):
        gr.roc(y, y).plot_cutoffs(axes(), log=True)


def test_long_curves_are_thinned_for_drawing_only():
    rng = np.random.default_rng(0)
    y = rng.random(50_000) < 0.01
    curve = gr.roc(y, rng.normal(y))
    x, height = curve.counts.rates()
    shown = thin(x, height)
    assert len(shown) <= 601
    assert -np.trapezoid(height[shown], x[shown]) == pytest.approx(curve.auc, abs=5e-4)
    assert len(svg(curve.plot(axes()))) < 60_000
