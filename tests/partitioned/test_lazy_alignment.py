"""A lazy prediction meets its own row, or is refused."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import glmreport as gr

USES = {
    "assign": lambda frame, fit, new: frame.assign(risk=fit.predict(new)),
    "arithmetic": lambda frame, fit, new: frame.assign(risk=1 - (1 - fit.predict(new))),
    "interval": lambda frame, fit, new: frame.assign(risk=fit.predict(new, interval=True).estimate),
    "fitted": lambda frame, fit, new: frame.assign(risk=fit.fitted),
    "columns": lambda frame, fit, new: frame.assign(risk=fit.predict(new))[["x", "risk"]],
}


@pytest.fixture
def fit(tmp_path, monkeypatch):
    """Of six files, each of which counts its rows from 0."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows").mkdir()
    rng = np.random.default_rng(5)
    for number in range(6):
        x = rng.normal(size=40)
        rows = pd.DataFrame({"x": x, "y": rng.random(40) < expit(x), "z": 1.0})
        rows.to_parquet(f"rows/{number}.parquet", index=False)
    return gr.glm("y ~ x", "rows")


def assert_own_rows(scored, fit):
    scored = scored.compute()
    assert len(scored) == 240
    assert_allclose(scored.risk, expit(fit.coef["Intercept"] + fit.coef["x"] * scored.x))


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_only_a_frame_that_dask_can_match_takes_predictions(fit, use):
    frame = dd.read_parquet("rows")
    assert_own_rows(use(frame, fit, "rows"), fit)
    for other in (dd.read_parquet("./rows/"), frame.repartition(npartitions=2), frame.persist()):
        with pytest.raises(gr.GlmReportError, match="very frame"):
            use(other, fit, "rows").compute()
        assert_own_rows(other.assign(risk=fit.predict(other)), fit)


LATER = {
    "persist": lambda risk: risk.persist(),
    "dask.persist": lambda risk: dask.persist(risk.optimize())[0],
    "repartition": lambda risk: risk.repartition(npartitions=3),
    "both": lambda risk: risk.repartition(npartitions=3).persist(),
    "arithmetic, persist": lambda risk: (1 - (1 - risk)).persist(),
    "persist, arithmetic": lambda risk: 1 * risk.persist(),
}


@pytest.mark.parametrize("step", LATER)
def test_predictions_stay_guarded_when_persisted_or_repartitioned(fit, step):
    frame = dd.read_parquet("rows")
    risk = LATER[step](fit.predict(frame, interval=step == "both"))
    risk = risk.estimate if step == "both" else risk
    assert type(risk.compute()) is pd.Series
    assert_allclose(risk.compute(), fit.predict(frame.compute()))
    with pytest.raises(gr.GlmReportError, match="very frame"):
        frame.assign(risk=risk).compute()


def test_predictions_may_be_persisted_beside_their_rows(fit):
    frame = dd.read_parquet("rows")
    assert_own_rows(frame.assign(risk=fit.predict(frame)).repartition(npartitions=3).persist(), fit)


def test_nothing_is_written_for_a_frame_that_does_not_match(fit, tmp_path):
    with pytest.raises(gr.GlmReportError, match="very frame"):
        dd.read_parquet("rows/").assign(risk=fit.predict("rows")).to_parquet("scored")
    assert not list(tmp_path.glob("scored/*"))


def test_frames_with_known_divisions_are_matched_by_their_index(fit):
    rows = pd.read_parquet("rows").reset_index(drop=True)
    risk = fit.predict(dd.from_pandas(rows, npartitions=3))
    assert_own_rows(dd.from_pandas(rows, npartitions=5).assign(risk=risk), fit)
