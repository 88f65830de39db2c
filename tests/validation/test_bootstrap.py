from unittest.mock import patch

import numpy as np
import pytest
from sklearn import metrics
from support import assert_agrees, dataset, reference

import glmreport as gr
from glmreport.validation.schemes import bootstrap
from glmreport.validation.schemes.samples import drawer
from glmreport.validation.splitting.population import population_of

FORMULA = "low ~ age + lwt + smoke + ui"


def on_the_samples_of_r(formula, method):
    data = dataset("MASS/birthwt")
    drawn = np.array([list(sample) for sample in reference("validation")["drawn"]], np.uint8)
    with patch.object(bootstrap, "drawer", lambda *_: lambda _: (drawn, drawn == 0)):
        return data, drawn, gr.glm(formula, data).bootstrap(len(drawn), method=method)


def test_optimism_agrees_with_rms():
    expected = reference("validation")["optimism"]
    estimates = on_the_samples_of_r(FORMULA, "optimism")[2].table()["estimate"]
    assert_agrees(estimates[list(expected)], list(expected.values()))


@pytest.mark.parametrize("formula", [FORMULA, "low ~ ns(lwt, 3) + smoke"])
def test_632_plus_by_brute_force(formula):
    data, drawn, found = on_the_samples_of_r(formula, ".632+")
    y, own = data["low"].to_numpy(), gr.glm(formula, data).fitted.to_numpy()
    risks = np.array([gr.glm(formula, data.loc[data.index.repeat(n)]).predict(data) for n in drawn])
    own, risks = own.round(12), risks.round(12)  # equal rows must tie
    losses = {
        "brier": (metrics.brier_score_loss, np.mean((y[:, None] - own) ** 2)),
        "auc": (metrics.roc_auc_score, 0.5),
    }
    for name, (loss, chance) in losses.items():
        missed = np.mean([loss(y[n == 0], p[n == 0]) for n, p in zip(drawn, risks, strict=True)])
        apparent = loss(y, own)
        weight = 0.632 / (1 - 0.368 * (missed - apparent) / (chance - apparent))
        assert_agrees(found.table()["estimate"][name], (1 - weight) * apparent + weight * missed)
    assert_agrees(found.predictions["out_of_bag"], np.average(risks, 0, drawn == 0))


def test_clusters_are_drawn_whole():
    data = dataset("MASS/birthwt")
    population = population_of([gr.glm(FORMULA, data, cluster="age")._model], None)
    for sample in drawer(population, np.random.default_rng(0))(5)[0]:
        times = data.assign(times=sample).groupby("age")["times"]
        assert (times.nunique() == 1).all() and times.first().sum() == data["age"].nunique()


@pytest.mark.parametrize("method", ["optimism", ".632+"])
def test_counts_are_drawn_as_individuals(method):
    table = gr.datasets.t4()
    people = table.loc[table.index.repeat(table["patients"])]
    fits = (
        gr.glm("hypothyroid ~ band", table, freq="patients"),
        gr.glm("hypothyroid ~ band", people),
    )
    counted, expanded = (fit.bootstrap(100, method=method).table() for fit in fits)
    assert_agrees(counted, expanded)


def test_a_separated_fit_is_not_validated_as_perfect():
    data = gr.datasets.heart().assign(heart=lambda d: d["anx"] > 57)
    table = gr.glm("heart ~ treat + anx", data).bootstrap(200).table()
    assert table.loc["log_loss", "apparent"] == 0 and table.loc["log_loss", "estimate"] > 0.05
    assert np.isfinite(table[["estimate", "lower", "upper"]]).all().all()


@pytest.mark.parametrize("options", [{"samples": 1}, {"samples": 10**6}, {"method": "632"}])
def test_bad_options_are_refused(options):
    with pytest.raises(gr.GlmReportError, match=next(iter(options))):
        gr.glm("heart ~ anx", gr.datasets.heart()).bootstrap(**options)


def test_the_corrected_calibration_curve_agrees_with_rms():
    found, expected = on_the_samples_of_r(FORMULA, "optimism")[2], reference("validation")["curve"]
    calibration = found.calibration()
    assert_agrees(calibration.curve()["risk"], expected["risk"])
    assert_agrees(calibration.curve()["observed"], expected["observed"])
    assert calibration.slope == found.table()["estimate"]["calibration_slope"]
