"""Where to start. A mixture can have several maxima, so it gets pscl's start as well."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag
from scipy.special import logit

from glmreport.data.columns import Floats
from glmreport.engine.algebra import whitener
from glmreport.engine.basis import Basis
from glmreport.engine.rows import Rows
from glmreport.errors import GlmReportError
from glmreport.kinds.glm.families import choose_family
from glmreport.kinds.glm.solving.estimate import estimate
from glmreport.kinds.zeros.likelihood import TwoDesigns, TwoParts

SECOND_START_ROWS, FEW_ROWS = 30_000, 500
MOST_STEPS = 300
POISSON, LOGISTIC = choose_family("poisson", None), choose_family("binomial", None)


def nearest(rows: Rows, eta: Floats) -> Floats:
    """The coefficients whose linear predictor is closest to `eta`."""
    gap = eta - rows.eta(np.zeros(rows.ncols))
    root = whitener(rows)
    return np.asarray(root @ (rows.x.sums(rows.weigh(gap)) @ root))


def constant(rows: Rows, has_intercept: bool) -> Floats:
    """The coefficients that add 1 to the linear predictor, or come closest to it."""
    if has_intercept:
        return np.eye(1, rows.ncols).ravel()
    return nearest(replace(rows, offset=None), np.ones(rows.nrows))


def null_start(rows: TwoDesigns, constants: Sequence[Floats], is_hurdle: bool) -> Floats:
    """Without the shape."""
    above, offset = rows.weigh(np.sign(rows.y)), rows.zero.offset
    exposure = above.sum() if rows.offset is None else above @ np.exp(rows.offset)
    share = above.sum() / rows.weight()
    zeta = logit(share if is_hurdle else 0.75 * (1 - share))
    zeta -= 0.0 if offset is None else offset.mean()
    return np.append(constants[0] * np.log(above @ rows.y / exposure), constants[1] * zeta)


def starts(loglik: TwoParts, rows: TwoDesigns, bases: Sequence[Basis]) -> list[Floats]:
    """pscl's start, or in few rows where its steps lead from it; and the fit without predictors.

    More starts would find higher maxima, but nearly all of those only cut off a few outlying zeros.
    """
    if loglik.is_hurdle or rows.nrows > SECOND_START_ROWS:
        return [loglik.origin]
    start = loglik.origin.copy()
    with suppress(GlmReportError):
        zeros = replace(rows.zero, y=1 - np.sign(rows.y))
        fits = estimate(rows, POISSON), estimate(zeros, LOGISTIC)
        start[: sum(loglik.widths)] = np.concatenate([f.basis.to_design(f.theta) for f in fits])
    if rows.nrows <= FEW_ROWS:
        axes = block_diag(*(basis.to_working for basis in bases), np.eye(int(loglik.has_shape)))
        start = _quasi_newton(loglik, rows, start, axes @ axes.T)
    return [start, loglik.origin]


@np.errstate(all="ignore")
def _quasi_newton(loglik: TwoParts, rows: TwoDesigns, theta: Floats, first: Floats) -> Floats:
    """BFGS with backtracking, from a `first` inverse information: 1 in the user's own columns.

    Its bold early steps find maxima that Newton's cautious ones pass by, and that R's users see.
    SciPy's line search is more careful, and misses some of them.
    """
    size, restarted, inverse = len(theta), 0, first
    loss, score = loglik.deviance(rows, theta) / 2, loglik.score(rows, theta)
    for number in range(MOST_STEPS):
        for length in 0.2 ** np.arange(22):
            step = length * inverse @ score
            if (fall := loss - loglik.deviance(rows, theta + step) / 2) >= 1e-4 * step @ score:
                break
        if not fall > 1e-9 * loss:
            break
        theta, loss, before = theta + step, loss - fall, score
        score = loglik.score(rows, theta)
        if (curvature := step @ (before - score)) > 0 and number - restarted < 2 * size:
            shear = np.eye(size) - np.outer(step, before - score) / curvature
            inverse = shear @ inverse @ shear.T + np.outer(step, step) / curvature
        else:
            inverse, restarted = first, number
    return theta
