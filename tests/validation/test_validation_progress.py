from contextlib import contextmanager

import pytest
from support import dataset

import glmreport as gr


@pytest.mark.parametrize(
    ("module", "call"),
    [
        ("validation.schemes.external", lambda fit: fit.validate(dataset("MASS/Pima.te"))),
        ("validation.schemes.cross_validation", lambda fit: fit.holdout()),
        ("accuracy.sample", lambda fit: fit.roc().best_cutoff()),
    ],
)
def test_long_calls_advance_a_bar(monkeypatch, module, call):
    totals, steps = [], []

    @contextmanager
    def progress(total, label):
        totals.append(total)
        yield steps.append

    monkeypatch.setattr(f"glmreport.{module}.progress", progress)
    call(gr.glm("type ~ glu", dataset("MASS/Pima.tr")))
    assert len(totals) == 1 and totals[0] / 2 < sum(steps) <= totals[0]
