"""Checks of a model as a whole: collinearity and the supply of events."""

import math

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from glmreport.data.columns import Floats, Mask
from glmreport.engine.threads import serial_blas
from glmreport.model import Fitted


@serial_blas
def vif(model: Fitted) -> pd.DataFrame:
    """Fox and Monette's generalised variance inflation factors: `gvif df se_factor` by term.

    A term's GVIF is the determinant of its block of the estimates' correlations times that of its
    block of their inverse. Aliased and separated columns are left out.
    """
    terms = model.terms
    kept = model.predictor.parameters_of(terms) & np.isfinite(model.parameters.values)
    root = model.diagnostics.information_root()[kept]
    triangle = _triangle((root / np.linalg.norm(root, axis=1, keepdims=True)).T)
    rows = []
    for term in terms:
        own = model.predictor.parameters_of([term])[kept]
        df = int(own.sum())
        log_gvif = _log_gvif(triangle, own) if df else math.nan
        with np.errstate(over="ignore"):
            rows.append((np.exp(log_gvif), df, np.exp(log_gvif / (2 * max(df, 1)))))
    index = pd.Index([term.label for term in terms], name="term")
    return pd.DataFrame(rows, index, ["gvif", "df", "se_factor"])


def _log_gvif(triangle: Floats, own: Mask) -> float:
    """Some columns have the same GVIF as all the rest, so the smaller set serves."""
    chosen = np.flatnonzero(own if 2 * own.sum() <= len(own) else ~own)
    if not len(chosen):
        return 0.0
    units = np.equal.outer(np.arange(len(own)), chosen).astype(float)
    inverse = solve_triangular(triangle, units, trans="T", check_finite=False)
    return _log_volume(triangle[:, chosen]) + _log_volume(inverse)


def _triangle(columns: Floats) -> Floats:
    return np.asarray(np.linalg.qr(columns, mode="r"))


def _log_volume(columns: Floats) -> float:
    """The log determinant of the columns' cross-products."""
    return 2 * float(np.log(np.abs(_triangle(columns).diagonal())).sum())


def events_per_parameter(model: Fitted) -> float:
    if not model.outcome.has_events:
        return math.nan
    parameters = model.candidates.df_model
    return min(model.outcome_counts) / parameters if parameters else math.inf
