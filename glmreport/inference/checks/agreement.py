"""Calibration of predicted means: how they agree with outcomes that the model has not seen."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from glmreport.data.columns import Floats
from glmreport.engine.rows import Rows

MOST_STEPS = 50


class MeanAgreement(NamedTuple):
    predicted: float
    observed: float
    gap: Floats  # observed less predicted: the estimate and its bounds
    slope: Floats  # the same; NaN if the predictions do not vary


@np.errstate(all="ignore")
def mean_agreement(rows: Rows, means: Floats, is_log: bool, level: float) -> MeanAgreement:
    """The slope is that of the outcome on the means; if `is_log`, Poisson's on their logarithms.

    Sandwich errors make no use of the model's own variance, which may be as wrong as its means.
    """
    y, weights = rows.y, rows.weigh(np.ones(rows.nrows))
    weights = weights / weights.sum()
    predicted, observed = float(weights @ means), float(weights @ y)
    gap = _with_bounds(
        observed - predicted, weights * (y - means - observed + predicted), rows, level
    )
    x = np.log(means) if is_log else means
    slope = np.full(3, math.nan)
    if np.isfinite(x).all() and np.ptp(x) > 1e-10 * np.abs(x).max():
        slope = _with_bounds(*_slope(x, y, weights, is_log), rows, level)
    return MeanAgreement(predicted, observed, gap, slope)


def _slope(x: Floats, y: Floats, weights: Floats, is_log: bool) -> tuple[float, Floats]:
    """With each row's influence on it. The intercept is whatever makes the two means equal."""
    slope, mean, reach = 0.0, weights @ y, 3 / np.ptp(x)
    for _ in range(MOST_STEPS):
        if is_log:
            fitted = np.exp(slope * (x - x.max() if slope > 0 else x - x.min()))
            fitted *= mean / (weights @ fitted)
        else:
            fitted = mean + slope * (x - weights @ x)
        working = weights * fitted if is_log else weights
        centred = x - working @ x / working.sum()
        moves = weights * (y - fitted) * centred / (working @ centred**2)
        if abs(step := float(moves.sum())) < 1e-10:
            return slope, moves
        slope += float(np.clip(step, -reach, reach)) if is_log else step
    return math.nan, moves


def _with_bounds(estimate: float, moves: Floats, rows: Rows, level: float) -> Floats:
    if rows.cluster is None:
        units, squares = rows.copies().sum(), moves @ (moves / rows.copies())
    else:
        units, squares = len(np.unique(rows.cluster)), (np.bincount(rows.cluster, moves) ** 2).sum()
    reach = stdtrit(units - 1, (1 + level) / 2) * np.sqrt(squares * units / (units - 1))
    return np.array([estimate, estimate - reach, estimate + reach])
