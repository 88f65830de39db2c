"""One progress bar at a time, with a true clock, and none where nobody watches."""

import io
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from conformance.entries import with_gaps

import glmreport as gr
from glmreport.display import progress as bars
from glmreport.display.progress import progress


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.drawn = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        written = super().write(text)
        if "%" in text:
            self.drawn.set()
        return written


@pytest.fixture
def watch(monkeypatch):
    """Call it in the test itself, since pytest replaces stderr after the fixtures."""

    def watch():
        monkeypatch.setattr(bars, "PATIENCE", 0.001)
        monkeypatch.setattr(sys, "stderr", Terminal())
        return sys.stderr

    return watch


def threads_inside(label):
    with progress(3, label) as tick:
        tick(3)
        return set(threading.enumerate())


def test_inner_calls_draw_nothing_and_start_no_thread(watch):
    screen = watch()
    with ThreadPoolExecutor(1) as pool, progress(2, "Outer"):
        assert screen.drawn.wait(30)
        pool.submit(int).result()
        before = set(threading.enumerate())
        assert threads_inside("Inner") == before
        assert pool.submit(threads_inside, "Inner").result() == before
    assert "Outer:   0%" in screen.getvalue()
    assert "Inner" not in screen.getvalue()


def test_no_thread_starts_where_nobody_watches():
    assert threads_inside("Fitting") == set(threading.enumerate())


def test_a_notebook_gets_the_bar_on_stdout(watch, monkeypatch):
    errors, cell = watch(), type("OutStream", (Terminal,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr(sys, "stdout", cell)
    with progress(2, "Fitting"):
        assert cell.drawn.wait(30)
    assert not errors.getvalue()


def test_the_first_frame_counts_the_time_before_it(watch, monkeypatch):
    screen = watch()
    monkeypatch.setattr(bars, "time", SimpleNamespace(monotonic=iter([0, *[62] * 999]).__next__))
    with progress(2, "Fitting"):
        assert screen.drawn.wait(30)
    _, first, *_, last, _ = screen.getvalue().split("\r")
    assert first.endswith("01:02")
    assert last.isspace()


@pytest.mark.parametrize("total", [0, 5])
def test_an_error_frees_the_screen_for_the_next_bar(watch, total):
    screen = watch()
    with pytest.raises(KeyboardInterrupt), progress(1, "First"):
        raise KeyboardInterrupt
    screen.drawn.clear()
    with progress(total, "Second"):
        assert screen.drawn.wait(30)
    assert "Second" in screen.getvalue()


@pytest.mark.parametrize(
    ("module", "options"),
    [
        ("penalties.estimator", {"penalty": "lasso"}),
        ("selection.estimator", {"select": gr.Select(1e-9)}),
        ("shrinkage", {"shrink": gr.Shrink(5)}),
        ("imputation.estimator", {"missing": gr.Impute(2, iterations=2)}),
        ("imputation.fitted", {"missing": gr.Impute(2, iterations=2)}),
    ],
)
def test_each_step_of_model_building_moves_a_bar(monkeypatch, module, options):
    ticks = []

    @contextmanager
    def recorded(*_, **__):
        yield ticks.append

    monkeypatch.setattr(f"glmreport.procedures.{module}.progress", recorded)
    gr.glm("event ~ x + w + time", with_gaps(0), **options)
    assert sum(ticks) > 1
