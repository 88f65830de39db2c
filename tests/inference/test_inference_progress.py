"""Work that refits or averages many times tells a progress bar of each step."""

import sys
from contextlib import contextmanager

import pytest
from support import dataset

import glmreport as gr
from glmreport.display.progress import progress


@pytest.fixture
def bars(monkeypatch):
    """The label, total and steps of each bar, the outermost first."""
    found = []

    @contextmanager
    def recording(total, label, is_open_ended=False):
        found.append((label, total, steps := []))
        yield steps.append

    for name, module in list(sys.modules.items()):
        if name.startswith("glmreport.inference") and vars(module).get("progress") is progress:
            monkeypatch.setattr(module, "progress", recording)
    return found


@pytest.fixture(scope="module")
def fit():
    return gr.glm("low ~ ns(age, 2) + smoke + lwt", dataset("MASS/birthwt"))


@pytest.mark.parametrize(
    ("call", "label", "total"),
    [
        (lambda fit: fit.anova(), "Testing terms", 4),
        (lambda fit: fit.anova(1, "wald"), "Testing terms", 3),
        (lambda fit: fit.variable_tests(), "Testing variables", 2),
        (lambda fit: fit.subgroups("smoke", ["race", "ui"]), "Subgroups", 2),
        (lambda fit: fit.marginal_effects(by="smoke"), "Marginal effects", 4),
        (lambda fit: fit.update(". ~ age + lwt").ratios(crude=True), "Crude ratios", 2),
    ],
)
def test_a_bar_reaches_its_end(fit, bars, call, label, total):
    call(fit)
    shown, expected, steps = bars[0]
    assert (shown, expected, sum(steps)) == (label, total, total)
