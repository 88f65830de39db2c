"""Where to start. In few rows a mixture can have several maxima, so it gets many starts."""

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

SECOND_START_ROWS, SEARCHED_ROWS = 30_000, 2_000
FEWEST_STARTS, MOST_STARTS, SEARCHED_CELLS = 9, 48, 8_000  # the last is of starts by rows
DIRECTIONS = 16  # drawn for each start
# Of the zero part's log odds, for a standard deviation along a direction.
GENTLE, STEEP = (1.0, 3.0, 9.0), 60.0
MOST_TRIALS, MOST_PEAKS = 100, 3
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


def further_starts(loglik: TwoParts, rows: TwoDesigns, bases: Sequence[Basis]) -> list[Floats]:
    """pscl's start; and in few rows, the best places that a search from many more leads to."""
    if loglik.is_hurdle or rows.nrows > SECOND_START_ROWS:
        return []
    start, shape = loglik.origin.copy(), np.eye(int(loglik.has_shape))
    with suppress(GlmReportError):
        zeros = replace(rows.zero, y=1 - np.sign(rows.y))
        fits = estimate(rows, POISSON), estimate(zeros, LOGISTIC)
        start[: sum(loglik.widths)] = np.concatenate([f.basis.to_design(f.theta) for f in fits])
    if rows.nrows > SEARCHED_ROWS:
        return [start]
    thetas = np.vstack([start, _scattered(loglik, rows, np.exp(rows.eta(start[: rows.ncols])))])
    root = block_diag(whitener(rows), 3 * whitener(rows.zero), 3 * shape / np.sqrt(rows.weight()))
    inverses = np.array([root @ root.T] * len(thetas))
    # From its own start, pscl steps in the user's columns. Doing so finds the maxima that it does.
    axes = block_diag(*(basis.to_working for basis in bases), shape)
    inverses[0] = axes @ axes.T
    deviances = _search(loglik, rows, thetas, inverses)
    distinct = np.unique(deviances.round(2), return_index=True)[1]
    return [start, *thetas[distinct[:MOST_PEAKS]]]


def _scattered(loglik: TwoParts, rows: TwoDesigns, means: Floats) -> Floats:
    """Starts that differ in which zeros are the excess ones.

    In each the zero part rises along a random direction, and passes even odds near the last count
    above zero. A third are steep, in the directions that leave the most surprising zeros past that
    count. They are drawn in orthonormal columns, so that order and units play no part.
    """
    size = min(max(SEARCHED_CELLS // rows.nrows, FEWEST_STARTS), MOST_STARTS)
    zero, random = replace(rows.zero, offset=None), np.random.default_rng(0)

    def drawn(part: Rows, count: int) -> Floats:
        """Their linear predictors have a mean square of 1."""
        draws = random.normal(size=(count, part.ncols)) * np.sqrt(rows.weight())
        return np.asarray(draws @ whitener(part).T / np.sqrt(max(part.ncols, 1)))

    directions, one = drawn(zero, DIRECTIONS * size), constant(zero, False)
    eta = zero.eta(directions)
    edges = eta[:, rows.y > 0].max(axis=1, keepdims=True)
    centred = eta - rows.weighted_sum(eta)[:, None] / rows.weight()
    spreads = np.sqrt(rows.weighted_sum(centred**2) / rows.weight())
    directions = (directions - edges * one) / np.fmax(spreads, 1e-3)[:, None]
    gains = rows.weighted_sum((eta > edges) * np.log1p(means)).round(6)
    steep = STEEP * directions[np.unique(-gains, return_index=True)[1][: size // 3]]
    rest = size - len(steep)
    gentle = (directions[:rest] + random.uniform(0, 1.5, (rest, 1)) * one) * np.resize(
        GENTLE, (rest, 1)
    )

    starts = np.tile(loglik.origin, (size, 1))
    starts[:, : rows.ncols] += 0.3 * drawn(rows, size)
    starts[:, rows.ncols : sum(loglik.widths)] = np.vstack([steep, gentle])
    return starts


@np.errstate(all="ignore")
def _search(loglik: TwoParts, rows: TwoDesigns, thetas: Floats, first: Floats) -> Floats:
    """Move a stack of starts by BFGS, each from its `first` inverse information, to new deviances.

    Its bold early steps find maxima that Newton's cautious ones pass by.
    """
    deviances, scores = loglik.descent(rows, thetas)
    inverses, lengths, going = first.copy(), np.ones(len(thetas)), np.arange(len(thetas))
    for _ in range(MOST_TRIALS):
        steps = lengths[going, None] * (inverses[going] @ scores[going, :, None])[..., 0]
        reached, slopes = loglik.descent(rows, thetas[going] + steps)
        promised = np.vecdot(steps, scores[going])
        is_taken = deviances[going] - reached >= 2e-4 * promised
        lengths[going] = np.where(is_taken, 1.0, lengths[going] / 5)
        moved, steps, falls = going[is_taken], steps[is_taken], (scores[going] - slopes)[is_taken]
        thetas[moved] += steps
        deviances[moved], scores[moved] = reached[is_taken], slopes[is_taken]
        curvatures = np.vecdot(steps, falls)[:, None, None]
        shears = np.eye(thetas.shape[1]) - steps[..., None] * falls[:, None] / curvatures
        updated = (
            shears @ inverses[moved] @ shears.mT + steps[..., None] * steps[:, None] / curvatures
        )
        inverses[moved] = np.where(curvatures > 0, updated, first[moved])
        if not len(going := going[promised > 1e-5]):
            break
    return deviances
