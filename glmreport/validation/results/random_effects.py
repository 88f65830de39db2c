"""A random-effects summary of one measure over sites."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from glmreport.accuracy.intervals import critical_value
from glmreport.data.columns import Floats
from glmreport.engine.links import LINKS
from glmreport.validation.evidence import Evidence
from glmreport.validation.measures.base import Measure


class PooledMeasure(NamedTuple):
    sites: int  # that have an estimate and a standard error
    estimate: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    new_lower: float = math.nan  # the prediction interval for a new site
    new_upper: float = math.nan
    tau: float = math.nan  # the SD between sites, on the scale of the pooling


@np.errstate(all="ignore")
def summarise(measure: Measure, sites: Iterable[Evidence], level: float) -> PooledMeasure:
    """REML, with Knapp and Hartung's interval where that is the wider."""
    link, name = LINKS[measure.link or "identity"], measure.name
    found = [(site.estimate[name], *site.spreads[name]) for site in sites]
    estimates, variances, _, inflations = np.array(found).T
    y = link.eta(estimates)
    variances = variances * inflations / link.slope(y) ** 2
    usable = np.isfinite(y) & np.isfinite(variances) & (variances > 0)
    y, variances, size = y[usable], variances[usable], int(usable.sum())
    if size < 2:
        return PooledMeasure(size)
    between = _between(y, variances)
    weights = 1 / (variances + between)
    mean = np.average(y, weights=weights)
    variance = max(weights @ (y - mean) ** 2 / (size - 1), 1) / weights.sum()
    reach = critical_value(level, size - 1) * math.sqrt(variance)
    wide = critical_value(level, size - 2) * math.sqrt(variance + between) if size > 2 else math.nan
    values = link.mean(mean + np.array([0, -reach, reach, -wide, wide]))
    return PooledMeasure(size, *values.tolist(), tau=math.sqrt(between))  # type: ignore[misc]


def _between(y: Floats, variances: Floats) -> float:
    def score(between: float) -> float:
        weights = 1 / (variances + between)
        squares = (y - np.average(y, weights=weights)) ** 2
        return float(weights**2 @ (squares + 1 / weights.sum()) - weights.sum())

    from scipy.optimize import brentq  # slow to import

    most = 4 * (np.ptp(y) ** 2 + variances.max())
    return float(brentq(score, 0, most, xtol=1e-12 * variances.min())) if score(0) > 0 else 0.0
