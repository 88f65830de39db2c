"""The maximum of a marginal likelihood: quasi-Newton steps, confirmed by the exact curvature.

The likelihood is even in a standard deviation, so zero needs no constraint. It is always a
stationary point, though, and only the curvature tells a maximum there from a saddle.

The steps are taken by the engine's loop. SciPy's BFGS has no place for the modes that one
evaluation hands to the next, nor for a fresh approximation to the curvature after a long move.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from glmreport.data.columns import Floats, Ints
from glmreport.engine import newton
from glmreport.engine.newton import NotConverged
from glmreport.kinds.mixed.solving.curvature import Curvature

TOLERANCE = 1e-9  # on the last step's squared length in standard errors
MOST_EVALUATIONS, MOST_RESTARTS = 1_000, 8
DIFFERENCE = 1e-4  # standard errors
SADDLE, FLAT = -1e-3, 1e-8  # curvatures, where about 1 is expected
FAR = 0.9  # a change in an SD, on the link's scale
UNSEEN_GAIN = 1e-4  # in the log likelihood, below which slopes are a surer guide than values

Tick = Callable[[int], None] | None


@dataclass(frozen=True, eq=False)
class Evaluation:
    at: Floats  # any coefficients, the parameters of F, and any of the distribution
    value: float
    gradient: Floats
    coef: Floats
    modes: Floats  # of the standardised effects
    eta: Floats
    score: Floats  # of each row
    weights: Floats
    curvature: Curvature
    coef_root: Floats | None = None  # of their covariance, where they are profiled out
    error: float = 0.0  # that rough modes may leave in the value


class MarginalLikelihood(ABC):
    @property
    def leading(self) -> int:
        """The coefficients among the parameters."""
        return 0

    @abstractmethod
    def evaluate(self, at: Floats, near: Evaluation | None, with_value: bool = True) -> Evaluation:
        """Raises NotConverged where it cannot be computed."""

    @abstractmethod
    def rough_root(self, point: Evaluation) -> Floats:
        """Of an approximate inverse information."""


@dataclass(frozen=True, eq=False)
class MarginalMaximum:
    point: Evaluation
    root: Floats  # of the inverse of the observed information
    covariance_slopes: Floats | None  # of whitened profiled coefficients, along the root's columns


@dataclass(frozen=True, eq=False)
class _Bfgs:
    """Where a search stands, and what it has learnt of the curvature since its `anchor`."""

    objective: MarginalLikelihood
    point: Evaluation
    root: Floats  # of the inverse information
    anchor: Floats
    gain: float = 0.0  # since the start

    @property
    def slope(self) -> Floats:
        return self.point.gradient @ self.root

    @property
    def step(self) -> Floats:
        """Shortened, if it would change a spread by more than 1 and more than half."""
        step, spreads = self.root @ self.slope, slice(self.objective.leading, None)
        sizes = np.maximum(np.abs(self.point.at[spreads]) / 2, 1)
        return np.asarray(step / max(1, (np.abs(step[spreads]) / sizes).max()))

    def moved_to(self, at: Floats) -> "_Bfgs":
        objective, root, slope = self.objective, self.root, self.slope
        point, length = objective.evaluate(at, self.point), float(slope @ slope)
        step, change = at - self.point.at, self.point.gradient - point.gradient
        promised, gain = float(step @ self.point.gradient), point.value - self.point.value
        if max(promised, abs(gain) / 10) < UNSEEN_GAIN:
            gain = promised - float(step @ change) / 2
        moved = replace(self, point=point, gain=self.gain + gain)
        if np.abs(at - self.anchor)[objective.leading :].max() > FAR:  # what was learnt is stale
            return replace(moved, root=objective.rough_root(point), anchor=at)
        if (bend := step @ change) > 0:
            update = np.outer(step, slope / math.sqrt(bend * length) - change @ root / bend)
        else:  # convex along the step, as beside a saddle: double the root there
            update = np.outer(root @ slope, slope / length)
        return replace(moved, root=root + update)


def climb(
    objective: MarginalLikelihood,
    start: Evaluation,
    root: Floats | None = None,
    tolerance: float = TOLERANCE,
    tick: Tick = None,
) -> Evaluation:
    """To a stationary point."""
    first = _Bfgs(objective, start, objective.rough_root(start) if root is None else root, start.at)
    evaluations = count()

    def point_at(thetas: Floats, which: Ints, last: _Bfgs | None) -> newton.Point:
        if next(evaluations) > MOST_EVALUATIONS:  # halvings included
            raise NotConverged
        try:
            here = last.moved_to(thetas[0]) if last else first
        except NotConverged:
            return newton.Point(np.full(1, np.inf), np.zeros(1), thetas * np.nan, np.ones(1, bool))
        if tick:
            tick(1)
        loss, rounding = np.array([[-here.gain], [here.point.error]])
        is_last = np.array([here.slope @ here.slope < tolerance])
        return newton.Point(loss, rounding, here.step[None], is_last, here)

    _, converged, last = newton.climb(point_at, start.at[None], MOST_EVALUATIONS)
    if not converged[0]:
        raise NotConverged
    point: Evaluation = last.memory.point
    return point


def maximise(
    objective: MarginalLikelihood, point: Evaluation, tick: Tick = None, with_errors: bool = True
) -> MarginalMaximum:
    """Without errors only the spreads' curvature is exact, since no saddle lies elsewhere."""
    root = None
    for _ in range(MOST_RESTARTS):
        point = climb(objective, point, root, tick=tick)
        if point.error:
            point = objective.evaluate(point.at, point)  # sharpens the modes
        rough, exact = np.hsplit(
            objective.rough_root(point), [0 if with_errors else objective.leading]
        )
        information, slopes = _differences(objective, point, exact)
        curvatures, axes = np.linalg.eigh(information)
        axes = axes / np.sqrt(np.maximum(np.abs(curvatures), FLAT))
        root = np.hstack([exact @ axes, rough])
        if curvatures[0] < SADDLE:
            point = objective.evaluate(point.at + 0.1 * root[:, 0], point)
        elif np.sum((point.gradient @ root) ** 2) < 100 * TOLERANCE:
            return MarginalMaximum(
                point, root, None if slopes is None else np.tensordot(axes.T, slopes, 1)
            )
    raise NotConverged


def _differences(
    objective: MarginalLikelihood, point: Evaluation, basis: Floats
) -> tuple[Floats, Floats | None]:
    """The information and the slopes of the coefficients' covariance, along a basis."""
    changes, covariances = [], []
    for direction in basis.T:
        moved = objective.evaluate(point.at + DIFFERENCE * direction, point, with_value=False)
        changes.append((point.gradient - moved.gradient) @ basis)
        if moved.coef_root is not None and point.coef_root is not None:
            # In whitened coordinates, so that a badly scaled design cancels no digits.
            ratio = np.linalg.solve(point.coef_root, moved.coef_root)
            covariances.append(ratio @ ratio.T - np.eye(len(ratio)))
    information = np.array(changes) / DIFFERENCE
    slopes = np.array(covariances) / DIFFERENCE if covariances else None
    return (information + information.T) / 2, slopes
