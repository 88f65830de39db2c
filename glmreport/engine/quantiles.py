"""R's default quantiles (type 7), wherever the numbers are held."""

from collections.abc import Callable

import numpy as np

from glmreport.data.columns import Floats, Ints


def quantiles_by_rank(count: float, shares: Floats, at_ranks: Callable[[Ints], Floats]) -> Floats:
    """The quantiles of `count` numbers, given a way to find those of any rank from 0."""
    # A place that is whole but for rounding could leave a knot a hair from the boundary.
    place = np.round(max(count - 1, 0) * shares, 9)
    below, above = at_ranks(np.stack([np.floor(place), np.ceil(place)]).astype(np.intp))
    return np.asarray(below + (place % 1) * (above - below))


def holding(ranks: Ints, reached: Floats) -> Ints:
    """Which of some ascending values has each rank, from the running total of their counts."""
    return np.searchsorted(reached[:-1], ranks + 1e-9, side="right")
