"""Confidence intervals that stay inside the range of what they estimate."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc, expit, logit, ndtri, stdtrit

from glmreport.data.columns import Floats
from glmreport.display import numbers
from glmreport.errors import check_fraction

Interval = tuple[float, float]

# DeLong's SE of the logit nears this when a single pair is in the wrong order.
LARGEST_LOGIT_SE = math.sqrt(2)


class TestResult(NamedTuple):
    statistic: float
    df: int | None  # None for a normal deviate
    p: float

    @classmethod
    def chi_square(cls, statistic: float, df: int) -> Self:
        return cls(statistic, df, float(chdtrc(df, statistic)))

    def text(self) -> str:
        value, p = numbers.fixed(self.statistic), numbers.p_phrase(self.p)
        return f"z = {value}, {p}" if self.df is None else f"chi-square {value}, {self.df} df, {p}"


def critical_values(level: float, df: Floats | float) -> Floats:
    """The standard errors that two-sided intervals reach: Student's, or the normal's."""
    tail = (1 - level) / 2
    return np.asarray(-np.where(np.isinf(df), ndtri(tail), stdtrit(df, tail)))


def critical_value(level: float, df: float) -> float:
    return float(critical_values(level, df))


def holm(p: Floats, tests: int) -> Floats:
    """Holm's adjusted p-values. NaN stays so."""
    order, adjusted = np.argsort(p)[:tests], p.copy()
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(tests, 0, -1))
    return np.minimum(adjusted, 1.0)


def normal_quantile(level: float) -> float:
    check_fraction("level", level)
    return critical_value(level, math.inf)


def t_ratio(df: float, level: float) -> float:
    """How much wider a t interval is than the normal one."""
    z = normal_quantile(level)
    return critical_value(level, df) / z


def auc_interval(
    auc: float, se: float, events: float, non_events: float, level: float = 0.95
) -> Interval:
    """The logit interval; or, where the data give no SE, a score interval from the class sizes."""
    z = normal_quantile(level)
    sizes = max(events, 1.0), max(non_events, 1.0)
    if not (se > 1e-14 and 1e-14 < auc < 1 - 1e-14):
        return _score_bound(auc, 0.0, z, *sizes), _score_bound(auc, 1.0, z, *sizes)
    # The logit magnifies without limit an SE that is larger than the distance to 0 or 1.
    reach = z * min(se / (auc * (1 - auc)), LARGEST_LOGIT_SE)
    lower, upper = (float(expit(logit(auc) + each)) for each in (-reach, reach))
    if reach == z * LARGEST_LOGIT_SE:
        lower, upper = min(lower, max(auc - z * se, 0.0)), max(upper, min(auc + z * se, 1.0))
    # A few pairs in the wrong order give a tiny SE, but must not promise more than none would.
    if_perfect = _score_bound(1.0, 0.0, z, *sizes)
    return min(lower, if_perfect), max(upper, 1 - if_perfect)


def _score_bound(auc: float, outside: float, z: float, events: float, non_events: float) -> float:
    """Newcombe's (2006) bound: the true area from which `auc` lies z of its own SEs away."""
    inside = auc
    for _ in range(60):
        area = (inside + outside) / 2
        shape = (1 - area) / (2 - area) + area / (1 + area)
        variance = area * (1 - area) * (1 + ((events + non_events) / 2 - 1) * shape)
        if abs(area - auc) <= z * math.sqrt(variance / (events * non_events)):
            inside = area
        else:
            outside = area
    return inside


def wilson(share: Floats | float, size: Floats | float, level: float) -> tuple[Floats, Floats]:
    """Wilson's score interval for a share of so many subjects."""
    pull = normal_quantile(level) ** 2 / np.asarray(size)
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)
