"""What must hold for every kind of model and every procedure."""

import re
import traceback
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from conformance.entries import ENTRIES
from matplotlib import pyplot
from numpy.testing import assert_allclose
from public_calls import Setting, fit_calls

import glmreport as gr
from glmreport.data import as_frame
from glmreport.display.result import Result
from glmreport.errors import NotOffered
from glmreport.model.predictor.encoding import matrices

STEP = 1e-6
fitted = cache(lambda name: ENTRIES[name].fit())


def for_each(check=""):
    return pytest.mark.parametrize("name", [n for n, e in ENTRIES.items() if check not in e.exempt])


def assert_same(name, actual, expected):
    tolerance = ENTRIES[name].tolerance
    assert_allclose(np.asarray(actual), np.asarray(expected), tolerance, atol=tolerance / 10)


def predicted(fit, data=None):
    return fit.predict(data, "link" if fit._model.predictor.is_relative else "response")


def differences(function, at):
    """Central differences by each entry on the first axis of `at`."""
    steps = STEP * np.eye(len(at)).reshape(len(at), len(at), *[1] * (at.ndim - 1))
    return np.array([function(at + step) - function(at - step) for step in steps]) / (2 * STEP)


@for_each("splits")
def test_a_splits_predictions_are_those_of_a_cold_fit(name):
    entry = ENTRIES[name]
    data, found = entry.data(0), fitted(name).cross_validate("site")
    held_out = data["site"] == data["site"].iloc[0]
    cold = pd.DataFrame(predicted(entry.fit(data[~held_out]), data[held_out]))
    predictions = found.predictions.loc[cold.index]
    assert_same(name, predictions, cold.iloc[:, : predictions.shape[1]])


@for_each("freq")
def test_a_frequency_of_two_is_the_row_twice(name):
    entry = ENTRIES[name]
    data = entry.data(0)
    data["copies"] = 1 + np.arange(len(data)) % 2
    counted = entry.fit(data, freq="copies")
    repeated = entry.fit(data.loc[data.index.repeat(data["copies"])].reset_index(drop=True))
    for member in ("coef", "se", "loglik", "nobs"):
        assert_same(name, getattr(counted, member), getattr(repeated, member))


@for_each("row_order")
def test_the_order_of_the_rows_changes_nothing(name):
    entry, fit = ENTRIES[name], fitted(name)
    shuffled = entry.fit(entry.data(0).sample(frac=1, random_state=1))
    assert_same(name, shuffled.table(), fit.table())
    assert_same(name, predicted(shuffled).loc[predicted(fit).index], predicted(fit))


@for_each("units")
def test_a_predictors_units_change_only_its_coefficients(name):
    entry, fit = ENTRIES[name], fitted(name)
    data = entry.data(0)
    rescaled = entry.fit(data.assign(x=1000 * data["x"]))
    factors = [1000 if re.search(r"\bx\b", label) else 1 for label in fit.coef.index]
    assert_same(name, rescaled.coef * factors, fit.coef)
    assert_same(name, rescaled.se * factors, fit.se)
    assert_same(name, predicted(rescaled), predicted(fit))


@for_each("derivatives")
def test_derivatives_match_finite_differences(name):
    predictor, frame = fitted(name)._model.predictor, as_frame(ENTRIES[name].data(1))
    columns, parameters = predictor.read(frame), predictor.parameters
    encoding = predictor.encode(columns, frame.nrows)
    eta, x = predictor.linear(encoding), matrices(encoding)

    def means(values):
        moved = replace(predictor, parameters=replace(parameters, finite=values))
        return moved.means(moved.linear(encoding))

    slopes, jacobian = predictor.slopes(eta), differences(means, parameters.finite)
    assert_allclose(slopes[: len(eta)], differences(predictor.means, eta), 1e-5, 1e-8)
    assert_allclose(predictor.gradients(x, slopes), jacobian.sum(axis=-1).T, 1e-5, 1e-6)
    variances = np.einsum("pkn,pq,qkn->kn", jacobian, parameters.vcov(), jacobian)
    assert_allclose(predictor.intervals(x, eta, 2.0)[0], np.sqrt(variances), 1e-5, 1e-8)


@for_each("marginal_effects")
def test_a_marginal_ratio_is_that_of_the_mean_predictions(name):
    fit, data = fitted(name), ENTRIES[name].data(0)
    weights = fit._model.rows.individuals()
    low, high = (np.average(fit.predict(data.assign(x=x)), 0, weights) for x in (0.0, 1.0))
    assert_same(name, fit.contrasts("x", (0, 1), measure="ratio").table()["estimate"], high / low)


@for_each("curves")
def test_a_curve_is_given_by_its_percentiles(name, tmp_path):
    fit = fitted(name).update(". ~ . + I(x^2)")
    with suppress(NotOffered):
        fit.variable_tests()
    pyplot.close(fit.plot().figure)
    page = fit.report(tmp_path / "report.html", sections=["summary", "coefficients"])
    assert "percentiles against its median" in page.read_text(encoding="utf-8")


@for_each("marginal_effects")
def test_a_marginal_effect_is_the_slope_of_the_mean_prediction(name):
    fit, data = fitted(name), ENTRIES[name].data(0)
    low, high = (fit.predict(data.assign(x=data["x"] + step)) for step in (-STEP, STEP))
    slopes = np.average((high - low) / (2 * STEP), 0, fit._model.rows.individuals())
    assert_allclose(fit.marginal_effects("x")["estimate"], slopes, 1e-4, 1e-7)


@for_each()
def test_a_saved_model_predicts_and_validates_as_the_fit_does(name, tmp_path):
    fit, new = fitted(name), ENTRIES[name].data(1)
    new.loc[new.index[:2], "x"] = np.nan
    if type(fit._model.predictor).__module__.startswith("conformance"):
        with pytest.raises(NotOffered, match="no place"):  # and never saved as another kind
            fit.save(tmp_path / "model.json")
        return
    model = gr.load(fit.save(tmp_path / "model.json", allow_rare=True))
    pd.testing.assert_series_equal(model.coef, fit.coef, check_exact=True)
    assert_allclose(model.vcov, fit.vcov, 1e-10, 1e-14)
    options = {"random": "average"} if fit._model.random_effects else {}
    for scale in ["link"] if fit._model.predictor.is_relative else ["link", "response"]:
        found, expected = (m.predict(new, scale, interval=True, **options) for m in (model, fit))
        pd.testing.assert_frame_equal(found, expected, rtol=1e-12, atol=1e-13)
    found, expected = (each.validate(new).table() for each in (model, fit))
    assert_allclose(found, expected.drop(columns="apparent"), 1e-8, 1e-10)
    page = model.report(tmp_path / "new.html", new).read_text(encoding="utf-8")
    text = re.sub(r"<(style|script)\b.*?</\1>|<[^>]+>", " ", page, flags=re.S)
    assert not re.search(r"[Aa]pparent|optimism|leaves out|\b(nan|None)\b", text)


@for_each("public_calls")
def test_each_public_call_gives_a_result_or_a_refusal(name, tmp_path):
    entry, crashes = ENTRIES[name], []
    calls = fit_calls(fitted(name), Setting(entry.data(1), "x", "site", tmp_path))
    del calls["report"], calls["cross_validate(leave_out)"]  # tested below; a refit for each row
    for label, call in calls.items():
        try:
            with suppress(gr.GlmReportError):
                if isinstance(result := call(), Result):
                    str(result)
        except Exception:
            crashes.append(f"{label}\n{traceback.format_exc(limit=-4)}")
    pyplot.close("all")
    assert not crashes, "\n".join(crashes)


@for_each()
def test_the_report_is_written_whole(name, tmp_path):
    page = fitted(name).report(tmp_path / "report.html").read_text(encoding="utf-8")
    sections = set(re.findall(r'<section id="(\w+)"', page))
    assert sections >= {each.section for each in fitted(name)._model.exhibits()} - {None}
    assert sections >= {"summary", "data", "coefficients", "equation", "validation", "methods"}
    assert not re.search(r"The report leaves out|could not be validated|There is no curve", page)
    assert not re.search(
        r"\b(nan|None)\b", re.sub(r"<(style|script)\b.*?</\1>|<[^>]+>", " ", page, flags=re.S)
    )
