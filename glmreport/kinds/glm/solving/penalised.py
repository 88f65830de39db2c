"""Firth's penalised logistic likelihood: the log likelihood plus half the log of det X'WX."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.engine.algebra import inverse_roots
from glmreport.engine.batch import Secant, quasi_newton_step
from glmreport.engine.matrix import Matrix
from glmreport.engine.newton import MOST_STEPS, TOLERANCE, NotConverged, Point, Solution, climb
from glmreport.engine.rows import Rows
from glmreport.kinds.glm.families import Family
from glmreport.kinds.glm.solving.solver import newton
from glmreport.kinds.glm.solving.sweep import sweep

LONGEST_STEP = 3.0  # in standard errors; far out the penalised likelihood can have lesser peaks


@dataclass(frozen=True, eq=False)
class Penalised(Solution):
    """`root` is that of the rows with their pseudo-observations."""

    penalised_deviance: float  # up to a constant of the working columns


class _Secants(NamedTuple):
    which: Ints
    thetas: Floats
    score: Floats
    secants: list[Secant]
    is_near: Mask  # far from the peak, earlier curvature misleads
    root: Floats
    deviance: Any

    def secants_to(self, which: Ints, thetas: Floats, score: Floats) -> list[Secant]:
        if len(which) == len(self.which) == np.count_nonzero(self.is_near):
            return [*self.secants[-7:], (thetas - self.thetas, self.score - score)]
        at = np.searchsorted(self.which, which)
        if not (near := self.is_near[at, None]).any():
            return []
        earlier = [(moved[at] * near, fall[at]) for moved, fall in self.secants[-7:]]
        return [*earlier, ((thetas - self.thetas[at]) * near, self.score[at] - score)]


def maximise_penalised(
    rows: Rows,
    family: Family,
    start: Floats,
    free: Floats | None = None,
    tolerance: float = TOLERANCE,
) -> Penalised:
    """The maximum over `start + free @ z`. The penalty is always the whole model's."""
    (theta,), (least,), last = climb_penalised(lambda _: rows, family, start, free, tolerance)
    if math.isnan(least):
        raise NotConverged
    return Penalised(theta, last.memory.root, float(last.memory.deviance), float(least))


def climb_penalised(
    rows_of: Callable[[Ints], Rows],
    family: Family,
    start: Floats,
    free: Floats | None = None,
    tolerance: float = TOLERANCE,
) -> tuple[Floats, Floats, Point]:
    """One fit; or a stack, if `start` and any `free` are stacks and `rows_of` takes them.

    Gives the estimates, their penalised deviances (NaN for a failure), and the last point.
    """
    starts = np.atleast_2d(start)
    least = np.empty(len(starts))

    def point_at(thetas: Floats, which: Ints, last: _Secants | None) -> Point:
        rows, theta = rows_of(which), thetas if start.ndim == 2 else thetas[0]
        deviance, penalty, score, root = _sweep(rows, family, theta)
        score, open_root = score.reshape(thetas.shape), root
        if free is not None:
            regular = np.where(np.isfinite(penalty)[..., None, None], root, np.eye(rows.ncols))
            own = free[which] if start.ndim == 2 else free
            open_root = root @ np.linalg.qr(np.linalg.solve(regular, own))[0]
        # The information leaves out some of the penalty's curvature, which the secants supply.
        secants = last.secants_to(which, thetas, score) if last else []
        step = quasi_newton_step(score, open_root @ open_root.mT, secants)
        length = np.vecdot(step, score)
        size = rows.weigh(np.ones(rows.nrows)).sum(axis=-1).max()
        longest = LONGEST_STEP * max(1, math.sqrt(size) / 10)
        step *= longest / np.sqrt(np.maximum(length, longest**2))[:, None]
        memory = _Secants(which, thetas, score, secants, length <= 1, root, deviance)
        penalised, rounding = np.array([deviance + penalty, 1e-11 * (10 + deviance)]).reshape(2, -1)
        least[which] = penalised - np.vecdot(step, score)
        return Point(penalised, rounding, step, ~(length > tolerance), memory)

    thetas, converged, last = climb(point_at, starts, MOST_STEPS)
    return thetas, np.where(converged, least, np.nan), last


def _sweep(rows: Rows, family: Family, theta: Floats) -> tuple[Any, Any, Floats, Floats]:
    """The deviance, the penalty, the penalised score and a root; NaN without any information."""
    plain = sweep(rows, family, theta)
    root = inverse_roots(plain.information)

    def pseudo_observations(block: Rows) -> tuple[Floats, Floats]:
        # The penalty's score is that of half an event and half a non-event per unit of leverage.
        score, information = family.derivatives(block.eta(theta), np.full(block.nrows, 0.5))
        leverage = block.weigh(information) * block.x.squared_lengths(root)
        return block.x.sums(leverage * score), block.x.gram(leverage * information)

    score, information = rows.total(pseudo_observations)
    penalty = 2 * np.log(root.diagonal(0, -2, -1)).sum(axis=-1)
    augmented = inverse_roots(plain.information + information)
    return plain.deviance, penalty, plain.score + score, augmented


def intercept_shift(rows: Rows, family: Family, theta: Floats) -> float:
    """What to add to the linear predictor so that the risks average to the event rate (FLIC)."""
    constant = replace(rows, x=Matrix(np.ones((rows.nrows, 1))), offset=rows.eta(theta))
    return float(newton(constant, family, np.zeros(1), MOST_STEPS).theta[0])
