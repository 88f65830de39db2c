"""Two plots on one Axes can be told apart."""

import inspect

import numpy as np
import pytest
from public_calls import public_members, public_objects
from support import dataset

import glmreport as gr
from glmreport.display.table import Row, Table
from glmreport.plots import diagnostics, missing, penalty, style
from glmreport.plots.forest import plot_forest_table
from glmreport.plots.validation import plot_sites

PLOTS = {
    "forest": lambda fit: fit,
    "roc": lambda fit: fit.roc(),
    "calibration": lambda fit: fit.roc().calibration(),
    "decision": lambda fit: fit.roc().decision_curve(),
    "precision": lambda fit: fit.roc().precision_recall(),
    "validation": lambda fit: fit.cross_validate(repeats=1),
    "instability": lambda fit: fit.bootstrap(20).instability(),
}


@pytest.fixture(scope="module")
def fits():
    return [gr.glm(f"heart ~ {terms}", gr.datasets.heart()) for terms in ("anx", "treat + anx")]


@pytest.mark.parametrize("name", PLOTS)
def test_each_label_has_a_key_in_its_own_colour(name, fits):
    ax = style.detached_axes(4, 4)
    for fit, label in zip(fits, ("Small", "Large"), strict=True):
        PLOTS[name](fit).plot(ax, label=label)
    assert_keyed(ax)


def assert_keyed(ax):
    legend = ax.get_legend()
    keys = {
        text.get_text()[:5]: handle.get_color()
        for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True)
        if hasattr(handle, "get_color")
    }
    assert (keys["Small"], keys["Large"]) == (style.BLUE, style.VERMILION)


def test_curves_of_one_name_keep_a_key_each(fits):
    ax = style.detached_axes(4, 4)
    for fit in fits:
        fit.roc().decision_curve().plot(ax)
    assert len(ax.get_legend().get_texts()) == 4


def test_forest_plots_share_the_lines_of_the_same_terms(fits):
    ax = fits[1].plot(fits[0].plot(style.detached_axes(4, 4)))
    assert [each.get_text() for each in ax.get_yticklabels()] == ["anx", "treat"]
    rows = [line.get_ydata().round().tolist() for line in ax.lines if line.get_marker() in "sD"]
    assert rows == [[0], [1, 0]]


def test_the_calibration_plot_has_the_spread_of_risks_and_its_statistics(fits):
    found, data = fits[1].roc().calibration(), gr.datasets.heart()
    risks = np.asarray(fits[1].predict())
    edges = found.spread.edges + np.linspace(0, 1e-9, len(found.spread.edges))
    for counts, outcome in ((found.spread.events, 1), (found.spread.non_events, 0)):
        assert counts.tolist() == np.histogram(risks[data["heart"] == outcome], edges)[0].tolist()
    texts = [each.get_text() for each in found.plot(style.detached_axes(4, 4)).texts]
    assert "Slope 1.00\nCalibration-in-the-large 0.00\nBrier score 0.157" in texts


X = np.linspace(0.1, 1, 10)
LEVELS = Table("", ["", "n"], [Row(["sex", ""], "group"), *(Row([x, "1"], "nested") for x in "fm")])
DRAWINGS = {
    "residuals": lambda ax, label: diagnostics.plot_binned_residuals(ax, X, X, X / 2, "", label),
    "influence": lambda ax, label: diagnostics.plot_influence(ax, X, X, X, None, label),
    "quantiles": lambda ax, label: diagnostics.plot_qq(ax, X, X, np.array([X, X]), "", label),
    "path": lambda ax, label: penalty.plot_path(X, np.outer(X, X[:3]), "abc", 1, ax, label),
    "tuning": lambda ax, label: penalty.plot_tuning(X, X, X, 1, ax, label),
    "rootogram": lambda ax, label: diagnostics.plot_rootogram(ax, [*"ab"], X[:2], X[:2], "", label),
    "traces": lambda ax, label: missing.plot_traces("ab", np.ones((3, 4, 2)), ax, label),
    "sites": lambda ax, label: plot_sites("ab", np.ones((2, 3)), X[:5], "", 0.5, ax, label),
    "subgroups": lambda ax, label: plot_forest_table(ax, LEVELS, 1, np.ones((3, 3)), "", 1, label),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_checks_subgroups_and_penalties_share_axes_too(name):
    ax = style.detached_axes(4, 4)
    for label in ("Small", "Large"):
        DRAWINGS[name](ax, label)
    assert_keyed(ax)


def test_every_plot_takes_a_label():
    plots = [
        member
        for each in filter(inspect.isclass, public_objects())
        for name, member in public_members(each)
        if name.startswith("plot") and name != "plot_mean" and inspect.isfunction(member)
    ]
    assert len(plots) > 20
    assert [each for each in plots if "label" not in inspect.signature(each).parameters] == []


SEVERAL = {
    "curves": lambda fit: gr.roc("heart ~ treat + anx", gr.datasets.heart()).plot,
    "validations": lambda fit: gr.cross_validate(fit.update(". ~ treat"), fit, repeats=1).plot,
    "cutoffs": lambda fit: fit.roc().plot_cutoffs,
    "distributions": lambda fit: fit.roc().plot_distributions,
}


@pytest.mark.parametrize("name", SEVERAL)
def test_a_label_joins_the_name_of_each_part(name, fits):
    ax = style.detached_axes(4, 4)
    for fit, label in zip(fits, ("Small", "Large"), strict=True):
        SEVERAL[name](fit)(ax, label=label)
    legend, colours = ax.get_legend(), {"Small": set(), "Large": set()}
    for text, key in zip(legend.get_texts(), legend.legend_handles, strict=True):
        colour = key.get_color() if hasattr(key, "get_color") else key.get_edgecolor()
        colours.get(text.get_text()[:5], set()).add(colour)
    small, large = (each - {style.INK} for each in colours.values())
    assert len(small) == len(large) == 2
    assert not small & large


def test_a_group_keeps_its_place_in_a_second_caterpillar():
    sleep, ax = dataset("lme4/sleepstudy"), style.detached_axes(4, 4)
    for label, days in {"Small": "Days < 3", "Large": "Days > 5"}.items():
        fit = gr.glm("Reaction ~ (1 | Subject)", sleep, family="gaussian", subset=days)
        fit.group_effects().plot(ax, label=label)
    assert_keyed(ax)
    names = [each.get_text() for each in ax.get_xticklabels()]
    drawn = [names[round(x) - 1] for x in ax.lines[-1].get_xdata()]
    means = sleep.query(days).groupby("Subject").Reaction.mean()
    assert drawn == [*map(str, means.sort_values().index)] != names


def test_rootograms_with_other_bars_are_not_overlaid():
    ax = diagnostics.plot_rootogram(style.detached_axes(4, 4), ["0", "1+"], X[:2], X[:2], "")
    with pytest.raises(gr.GlmReportError, match="different bars"):
        diagnostics.plot_rootogram(ax, ["0", "1", "2+"], X[:3], X[:3], "")
