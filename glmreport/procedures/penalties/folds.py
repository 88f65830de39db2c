"""The folds in which a strength is tuned."""

import numpy as np

from glmreport.data.columns import Floats, Ints
from glmreport.engine.rows import Rows
from glmreport.errors import GlmReportError

FEWEST_UNITS = 5
_REMEDY = "Give the strength, as in penalty=gr.Penalty(strength=0.01)."


def inner_folds(rows: Rows, units: Ints, count: int, seed: int, stratify: bool) -> Ints:
    """Each standardised row's fold. The order of the rows plays no part."""
    rng = np.random.default_rng(seed)
    # One number that tells covariate patterns apart. Unlike BLAS, this rounds every row alike.
    patterns = np.einsum("ij,j->i", rows.x.dense, rng.normal(size=rows.ncols))
    if rows.freq is not None and rows.cluster is None:
        # In a table of counts, a pattern's events and non-events must go together too: either,
        # held out alone, would be predicted from the other.
        units = np.unique(np.bincount(units, patterns)[units], return_inverse=True)[1]
    sizes = np.bincount(units)
    if len(sizes) < FEWEST_UNITS:
        raise GlmReportError(
            f"Tuning a penalty needs at least {FEWEST_UNITS} independent rows, clusters or (with "
            f"freq=) patterns of predictors, and there are {len(sizes)}. {_REMEDY}"
        )
    outcomes = np.bincount(units, rows.y) / sizes
    order = np.lexsort((outcomes, np.bincount(units, patterns)))[rng.permutation(len(sizes))]
    if stratify:
        order = order[np.argsort(outcomes[order], kind="stable")]
    return np.asarray((np.argsort(order) % count)[units])


def check_training_outcomes(folds: Ints, escapes: Floats) -> None:
    """Refuse if a fold's training rows would have an infinite intercept, which no penalty holds."""
    for sign in (-1, 1):
        if len(np.unique(folds[escapes != sign])) == 1:
            raise GlmReportError(
                f"There are too few {'events' if sign < 0 else 'non-events'} to tune a penalty: "
                f"one fold holds them all. {_REMEDY}"
            )
