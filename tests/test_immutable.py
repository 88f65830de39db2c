"""Nothing that a result hands out can change it."""

import contextlib
import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import glmreport as gr

RESULTS = {
    "binned_residuals": lambda fit: fit.binned_residuals(),
    "binormal": lambda fit: fit.roc().binormal(),
    "calibration": lambda fit: fit.calibration(),
    "compare_links": lambda fit: fit.compare_links(),
    "cross_table": lambda fit: fit.describe().cross_tables["treat"],
    "decision_curve": lambda fit: fit.decision_curve(),
    "describe": lambda fit: fit.describe(),
    "influence": lambda fit: fit.influence(),
    "precision_recall": lambda fit: fit.roc().precision_recall(),
}


@pytest.fixture(scope="module")
def fit():
    return gr.glm("heart ~ treat + anx", gr.datasets.heart())


def overwrite(value):
    if isinstance(value, np.ndarray):
        with contextlib.suppress(ValueError):
            value[...] = 77
    elif isinstance(value, pd.Series | pd.DataFrame):
        value.iloc[:] = 77
    elif isinstance(value, tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            overwrite(each)
        if isinstance(value, dict):
            value.clear()


@pytest.mark.parametrize("name", RESULTS)
def test_writing_to_a_field_or_the_table_leaves_the_result(fit, name):
    made = RESULTS[name](fit)
    for result in (made, pickle.loads(pickle.dumps(made, protocol=4))):
        printed, table = str(result), result.table().copy()
        for field in fields(result):
            if not field.name.startswith("_"):
                overwrite(getattr(result, field.name))
        overwrite(result.table())
        assert str(result) == printed
        pd.testing.assert_frame_equal(result.table(), table)


def test_a_result_does_not_share_the_callers_array(fit):
    thresholds = np.array([0.2, 0.4])
    curve = fit.decision_curve(thresholds=thresholds)
    thresholds[0] = 0.3
    assert curve.thresholds.tolist() == [0.2, 0.4]
