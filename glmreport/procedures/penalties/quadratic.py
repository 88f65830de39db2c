"""One Newton step under an elastic net, for a stack of problems: an exact active-set method."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from glmreport.data.columns import Floats, Ints, Mask

# Of the intercept's information. It makes dependent columns solvable, and since it only shortens
# steps, it does not move the point that they converge to.
DAMPING = 1e-9
STACKED = 24  # columns, up to which one call for all the problems beats a Cholesky factor of each
SLACK = 1 + 1e-9  # so that rounding cannot bring in the duplicate of an active column


@dataclass(frozen=True, eq=False)
class Gram:
    """Each problem's information, as a matrix of columns by columns."""

    matrices: Floats

    @property
    def damping(self) -> Floats:
        return DAMPING * self.matrices[:, :1, 0]

    def times(self, steps: Floats) -> Floats:
        return np.asarray((self.matrices @ steps[..., None])[..., 0])

    def solve(self, which: Ints, active: Mask, diagonal: Floats, pull: Floats) -> Floats:
        """With `diagonal` added, in the `active` columns of the problems numbered `which`."""
        size = active.shape[1]
        if size <= STACKED:
            matrices = self.matrices[which] * (active[:, None] & active[..., None])
            matrices.reshape(len(which), -1)[:, :: size + 1] += diagonal
            with suppress(np.linalg.LinAlgError):  # below, a singular one gets NaN
                return np.asarray(np.linalg.solve(matrices, (pull * active)[..., None])[..., 0])
        steps = np.zeros(active.shape)
        for row, problem in enumerate(which):
            at = active[row].nonzero()[0]
            matrix = self.matrices[problem].take(at, 0).take(at, 1)
            steps[row, at] = _solve(matrix, diagonal[row, at], pull[row, at])
        return steps


@dataclass(frozen=True, eq=False)
class Factored:
    """The same as X'WX, never multiplied out: for more columns than rows."""

    x: Floats
    information: Floats  # problems by rows

    @property
    def damping(self) -> Floats:
        return np.asarray(DAMPING * self.information.sum(axis=1, keepdims=True))

    def times(self, steps: Floats) -> Floats:
        return (steps @ self.x.T * self.information) @ self.x

    def solve(self, which: Ints, active: Mask, diagonal: Floats, pull: Floats) -> Floats:
        steps = np.zeros(active.shape)
        for row, problem in enumerate(which):
            at = active[row].nonzero()[0]
            root = self.x.T[at] * np.sqrt(self.information[problem])
            if len(at) <= len(self.x):
                steps[row, at] = _solve(root @ root.T, diagonal[row, at], pull[row, at])
                continue
            scale = diagonal[row, at] ** -0.5  # Woodbury's identity, in rows by rows
            root *= scale[:, None]
            scaled = scale * pull[row, at]
            steps[row, at] = scale * (scaled - root @ _solve(root.T @ root, 1.0, scaled @ root))
        return steps


Curvature = Gram | Factored


def _solve(matrix: Floats, diagonal: Floats | float, right: Floats) -> Floats:
    matrix.ravel()[:: len(matrix) + 1] += diagonal
    _, answer, failed = lapack.dposv(matrix.T, right, lower=True, overwrite_a=True)
    return right * np.nan if failed else np.asarray(answer)


def penalised_step(
    curvature: Curvature, start: Floats, score: Floats, l1: Floats, l2: Floats, varies: Mask
) -> tuple[Floats, Floats]:
    """The minimum of the quadratic model about `start` plus the penalties, and the score there.

    With the signs held, the minimum solves a linear system. A coefficient that would change sign on
    the way stops the move and leaves; after a whole move, those that the score pulls harder than
    the penalty enter. The objective falls at each move, so no set of signs comes twice.
    """
    free, damping = varies & (l1 == 0), curvature.damping
    gate = np.where(varies & ~free, l1 * SLACK, np.inf)
    theta, signs, pull = start.copy(), np.sign(start) * ~free, score - l2 * start
    diagonal, reached = l2 + damping, score
    has_arrived = np.ones((len(start), 1), bool)
    for move in range(20 + 4 * start.shape[1]):
        entering = has_arrived & (signs == 0) & (np.abs(pull) > gate)
        which = (entering.any(axis=1) | ~has_arrived[:, 0] | (move == 0)).nonzero()[0]
        if not len(which):
            break
        np.copyto(signs, np.sign(pull), where=entering)
        active, step = free | (signs != 0), np.zeros(start.shape)
        step[which] = curvature.solve(
            which, active[which], diagonal[which], (pull - l1 * signs)[which]
        )
        crossing = signs * (theta + step) < 0
        has_arrived = ~crossing.any(axis=1, keepdims=True)
        if has_arrived.all():
            theta += step
        else:
            shares = np.where(crossing, -theta / step, 1.0)
            share = shares.min(axis=1, keepdims=True)
            theta += share * step
            leaving = crossing & (shares == share)
            theta[leaving] = signs[leaving] = 0.0
        reached = score - curvature.times(theta - start)
        pull = reached - l2 * theta - damping * (theta - start)
    return theta, reached
