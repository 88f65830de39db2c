"""Which of many rows to draw."""

import numpy as np

from glmreport.data.columns import Floats, Ints
from glmreport.plots.style import MOST_POINTS


def sample_rows(count: int, most: int = MOST_POINTS) -> Ints:
    """All the rows, or a fixed random sample of them, which no order in the data can bias."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def largest(values: Floats, count: int) -> Ints:
    """The rows of the largest values, the largest first. NaN counts as the smallest."""
    count = min(count, len(values))
    rows = np.argpartition(-values, count - 1)[:count] if count else np.arange(0)
    return rows[np.argsort(-values[rows], kind="stable")]
