"""P-values and intervals that hold for a family of contrasts together."""

import math

import numpy as np
from scipy import special

from glmreport.accuracy.intervals import critical_values, holm
from glmreport.data.columns import Floats

ADJUSTMENTS = {
    "none": "",
    "tukey": "Intervals and p-values are adjusted by Tukey's method",
    "holm": "P-values are adjusted by Holm's method, and intervals by Bonferroni's",
    "bonferroni": "Intervals and p-values are adjusted by Bonferroni's method",
}


def adjusted(t: Floats, df: Floats, method: str, means: int, level: float) -> tuple[Floats, Floats]:
    """Each p-value, and the standard errors that each interval reaches, among so many `means`."""
    known = ~np.isnan(t)
    if method == "tukey" and means > 2:
        from scipy.stats import studentized_range

        p, reach = np.full((2, len(t)), np.nan)
        p[known] = studentized_range.sf(np.abs(t[known]) * math.sqrt(2), means, df[known])
        for each in np.unique(df[known]):
            reach[df == each] = studentized_range.ppf(level, means, each) / math.sqrt(2)
        # Far out, the integral is rounding error and Bonferroni's bound is sharp.
        return np.minimum(p, means * (means - 1) * special.stdtr(df, -np.abs(t))), reach
    tests = 1 if method == "none" else max(int(known.sum()), 1)
    p = np.asarray(2 * special.stdtr(df, -np.abs(t)), float)
    p = holm(p, tests) if method == "holm" else np.minimum(p * tests, 1.0)
    return p, critical_values(1 - (1 - level) / tests, df)
