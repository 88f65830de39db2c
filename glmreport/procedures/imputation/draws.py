"""One variable drawn from its regression on the others, whose parameters are drawn first.

Regressors are standardised, with the constant first. They are the rows of `x`, and the
observations its columns.
"""

import numpy as np
from numpy.random import Generator
from scipy.linalg import block_diag
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtrs
from scipy.special import softmax

from glmreport.data.columns import Floats, Ints
from glmreport.engine.newton import USUAL_STEPS, Point, climb

DONORS = 5
GRID, BANDWIDTH, NORMAL_SHARE = 80, 0.35, 0.2
PRIOR_SD = 2.5  # of a log odds ratio. It keeps draws finite where a level is predicted perfectly.
LAST_STEP = 4.0  # in the log odds. A longer one may overshoot, and must be checked.


def linear_draw(
    gram: Floats, products: Floats, squares: float, rng: Generator
) -> tuple[Floats, Floats, float]:
    """From x x', x y and y'y: the coefficients, a draw of them, and one of the residual SD."""
    size, count = len(gram), gram[0, 0]
    # Negligible until the regressors are nearly as many as the observations.
    ridge = 1e-5 * count + size * min(size / count, 1.0) ** 2
    factor = dpotrf(gram + ridge * np.diag(np.arange(size) > 0))[0]
    fitted = dpotrs(factor, products)[0]
    residual = max(squares - fitted @ products, 0.0)
    sd = float(np.sqrt(residual / rng.chisquare(max(count - size, count / 2))))
    return fitted, fitted + sd * dtrtrs(factor, rng.standard_normal(size))[0], sd


def matched(observed: Floats, wanted: Floats, rng: Generator) -> Ints:
    """For each wanted prediction, one of the observations whose predictions are nearest."""
    order = np.argsort(observed)
    ranked = observed[order]
    if 2 * np.count_nonzero(ranked[1:] > ranked[:-1]) < len(ranked):
        # With few distinct predictions, a draw of the coefficients seldom changes the match. The
        # uncertainty must then come from the donors, so they are a bootstrap sample.
        kept = np.sort(rng.integers(len(order), size=len(order)))
        order, ranked = order[kept], ranked[kept]
    donors = min(DONORS, len(ranked))
    first = np.searchsorted((ranked[:-donors] + ranked[donors:]) / 2, wanted)
    chosen = first + rng.integers(donors, size=len(wanted))
    if (ranked[1:] == ranked[:-1]).any():  # all that tie with a donor are as near
        low, high = (np.searchsorted(ranked, ranked[chosen], side) for side in ("left", "right"))
        chosen = rng.integers(low, high)
    return np.asarray(order[chosen])


def residual_density(residuals: Floats) -> tuple[Floats, Floats]:
    """A grid, and on it a kernel estimate for standardised residuals, with some of the normal."""
    shrunk = residuals * np.sqrt(1 - BANDWIDTH**2)  # so that smoothing restores their variance
    grid = np.linspace(min(shrunk.min() - 1, -4.5), max(shrunk.max() + 1, 4.5), GRID)
    bins = np.rint((shrunk - grid[0]) / (grid[1] - grid[0])).astype(np.intp)
    kernels = np.exp(-(((grid[:, None] - grid) / BANDWIDTH) ** 2) / 2) / BANDWIDTH
    estimate = kernels @ np.bincount(bins, minlength=GRID) / len(bins)
    return grid, (1 - NORMAL_SHARE) * estimate + NORMAL_SHARE * np.exp(-(grid**2) / 2)


def level_shares(coef: Floats, x: Floats) -> Floats:
    """The probabilities of a multinomial logit, by level. The first has no coefficients."""
    return np.asarray(softmax(np.vstack([np.zeros(x.shape[1]), coef @ x]), axis=0))


@np.errstate(divide="ignore")
def multinomial_draw(
    x: Floats, dummies: Floats, start: Floats, rng: Generator
) -> tuple[Floats, Floats]:
    """The posterior mode of a (multinomial) logistic regression, and a draw around it.

    Among few rows and many levels, this is much faster than the multinomial estimator's sums.
    """
    prior = np.tile(np.where(np.arange(len(x)), PRIOR_SD, 4 * PRIOR_SD) ** -2.0, len(start))
    own = (np.arange(1, len(start) + 1) @ dummies).astype(np.intp), np.arange(x.shape[1])

    def point_at(thetas: Floats, which: Ints, last: object) -> Point:
        shares, pull = level_shares(thetas.reshape(start.shape), x), prior * thetas[0]
        score = ((dummies - shares[1:]) @ x.T).ravel() - pull
        factor = dpotrf(_information(x, shares[1:]) + np.diag(prior))[0]
        step, deviance = dpotrs(factor, score)[0], thetas @ pull - 2 * np.log(shares[own]).sum()
        # A Newton step shorter than a typical draw leaves an error that is far shorter still.
        is_last = (
            step @ score < step.size and np.abs(step.reshape(start.shape) @ x).max() < LAST_STEP
        )
        return Point(deviance, 1e-11 * deviance, step[None], np.array([is_last]), factor)

    (mode,), _, last = climb(point_at, start.reshape(1, -1), USUAL_STEPS)
    drawn = mode + dtrtrs(last.memory, rng.standard_normal(start.size))[0]
    return mode.reshape(start.shape), drawn.reshape(start.shape)


def _information(x: Floats, shares: Floats) -> Floats:
    if len(shares) == 1:
        return np.asarray((x * (shares * (1 - shares))) @ x.T)
    weighted = (shares[:, None] * x).reshape(-1, x.shape[1])
    return np.asarray(block_diag(*np.split(weighted @ x.T, len(shares))) - weighted @ weighted.T)


def choices(weights: Floats, rng: Generator) -> Ints:
    """For each column, a row with a chance in proportion to its weight."""
    reached = weights.cumsum(axis=0)
    return np.asarray((reached[:-1] < rng.random(weights.shape[1]) * reached[-1]).sum(axis=0))
