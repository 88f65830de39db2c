"""Dunn and Smyth's residuals, which are normal if the model is right."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from glmreport.data.columns import Floats
from glmreport.engine.rows import Rows
from glmreport.errors import GlmReportError
from glmreport.kinds.glm.families import Binomial, Family, Gamma, Gaussian, Poisson


def quantile_residuals(
    family: Family, rows: Rows, eta: Floats, dispersion: Floats | float, seed: int
) -> Floats:
    if not family.has_likelihood:
        raise GlmReportError(
            f"The {family.name} family has no distribution, so it has no quantile residuals. "
            "Use type='deviance' or 'pearson'."
        )
    mean = family.link.mean(eta)
    if isinstance(family, Gaussian):
        return np.asarray((rows.y - mean) / np.sqrt(dispersion))
    if isinstance(family, Binomial):
        counts = np.rint(rows.y * rows.trial_counts())
        return of_counts(partial(_binomial_tails, family, rows, eta), counts, seed)
    if isinstance(family, Poisson):
        shape = getattr(family, "shape", math.inf)
        return of_counts(partial(count_tails, mean=mean, shape=shape), np.rint(rows.y), seed)
    if isinstance(family, Gamma):
        shape, scaled = 1 / dispersion, rows.y / (mean * dispersion)
        below, above = special.gammainc(shape, scaled), special.gammaincc(shape, scaled)
    else:
        ratio, scale = rows.y / mean, np.sqrt(dispersion * rows.y)
        mirror = np.exp(2 / (dispersion * mean) + special.log_ndtr(-(ratio + 1) / scale))
        below = special.ndtr((ratio - 1) / scale) + mirror
        above = special.ndtr((1 - ratio) / scale) - mirror
    return _normal(below, above)


def of_counts(tails: Callable[[Floats], Floats], counts: Floats, seed: int) -> Floats:
    """Each step is filled at random. `tails` gives the chances at or below a count, and above."""
    share = np.random.default_rng(seed).random(len(counts))
    before = np.where(counts > 0, tails(np.maximum(counts - 1, 0)), [[0.0], [1.0]])
    return _normal(*(share * tails(counts) + (1 - share) * before))


def _normal(below: Any, above: Any) -> Floats:
    """Neither tail's chance is taken from the other's, which would lose its digits."""
    return np.asarray(np.where(below < above, special.ndtri(below), -special.ndtri(above)))


def count_tails(y: Floats, mean: Floats, shape: float) -> Floats:
    """Of the negative binomial, or at an infinite shape of Poisson's distribution."""
    if math.isinf(shape):
        return np.array([special.gammaincc(y + 1, mean), special.gammainc(y + 1, mean)])
    below = special.betainc(shape, y + 1, shape / (shape + mean))
    return np.array([below, special.betainc(y + 1, shape, mean / (shape + mean))])


def _binomial_tails(family: Binomial, rows: Rows, eta: Floats, counts: Floats) -> Floats:
    mean, trials = family.link.mean(eta), rows.trial_counts()
    rest = np.where(np.isinf(eta), 1 - mean, np.exp(family.tails.logs(eta)[1]))
    both: Any = rest, mean
    if rows.trials is not None:
        at, others = counts + 1, trials - counts
        both = special.betainc(others, at, rest), special.betainc(at, others, mean)
    return np.where(counts < trials, both, [[1.0], [0.0]])
