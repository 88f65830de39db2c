"""The maximum of a marginal likelihood: quasi-Newton steps, confirmed by the exact curvature.

The likelihood is even in a standard deviation, so zero needs no constraint. It is always a
stationary point, though, and only the curvature tells a maximum there from a saddle.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.newton import NotConverged
from glmreport.kinds.mixed.solving.curvature import Curvature

TOLERANCE = 1e-9  # on the last step's squared length in standard errors
MOST_STEPS, MOST_HALVINGS, MOST_RESTARTS = 300, 30, 8
DIFFERENCE = 1e-4  # standard errors
SADDLE, FLAT = -1e-3, 1e-8  # curvatures, where about 1 is expected
FAR = 0.9  # a change in an SD, on the link's scale
UNSEEN_GAIN = 1e-4  # in the log likelihood, below which slopes are a surer guide than values


@dataclass(frozen=True, eq=False)
class Point:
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


class Objective(ABC):
    @property
    def leading(self) -> int:
        """The coefficients among the parameters."""
        return 0

    @abstractmethod
    def evaluate(self, at: Floats, near: Point | None, with_value: bool = True) -> Point:
        """Raises NotConverged where it cannot be computed."""

    @abstractmethod
    def rough_root(self, point: Point) -> Floats:
        """Of an approximate inverse information."""


@dataclass(frozen=True, eq=False)
class Maximum:
    point: Point
    root: Floats  # of the inverse of the observed information
    covariance_slopes: Floats | None  # of whitened profiled coefficients, along the root's columns


def climb(
    objective: Objective,
    point: Point,
    root: Floats | None = None,
    tolerance: float = TOLERANCE,
    tick: Callable[[int], None] | None = None,
) -> Point:
    """BFGS to a stationary point."""
    root = objective.rough_root(point) if root is None else root
    inverse, slope = np.eye(root.shape[1]), point.gradient @ root
    anchor = point.at
    for _ in range(MOST_STEPS):
        step = inverse @ slope
        if step @ slope < tolerance:
            return point
        point, share = _advance(objective, point, root @ step)
        if tick:
            tick(1)
        has_moved = np.abs(point.at - anchor)[objective.leading :].max() > FAR
        if has_moved or (share < 0.3 and step @ slope > 10):  # what was learnt is out of date
            root, anchor = objective.rough_root(point), point.at
            inverse, slope = np.eye(root.shape[1]), point.gradient @ root
            continue
        step, last, slope = share * step, slope, point.gradient @ root
        if (bend := step @ (last - slope)) > 0:
            left = np.eye(len(step)) - np.outer(step, last - slope) / bend
            inverse = left @ inverse @ left.T + np.outer(step, step) / bend
        else:  # convex along the step, as beside a saddle: lengthen the next
            inverse = inverse + 3 * np.outer(step, step) / (share * step @ last)
    raise NotConverged


def _advance(objective: Objective, point: Point, step: Floats) -> tuple[Point, float]:
    """A higher point along the step, and the share of the step that led there."""
    sizes = np.maximum(np.abs(point.at[objective.leading :]) / 2, 1)
    share = 1 / max(1, (np.abs(step[objective.leading :]) / sizes).max())
    for halvings in range(MOST_HALVINGS):
        promised = share * float(point.gradient @ step)
        is_small = promised < UNSEEN_GAIN
        try:
            trial = objective.evaluate(point.at + share * step, point)
            gain = trial.value - point.value
            if is_small and abs(gain) < 10 * UNSEEN_GAIN:
                gain = (promised + share * float(trial.gradient @ step)) / 2
            if gain > 1e-4 * promised:
                return trial, share
            share *= max(0.1, promised / (2 * (promised - gain)))
        except NotConverged:
            share /= 4
        if halvings == 1:  # the modes at the start may have been too rough to compare with
            point = objective.evaluate(point.at, point)
            if point.gradient @ step <= 0:
                return point, share
    raise NotConverged


def maximise(
    objective: Objective, point: Point, tick: Callable[[int], None] | None = None
) -> Maximum:
    root = None
    for _ in range(MOST_RESTARTS):
        point = climb(objective, point, root, tick=tick)
        point = objective.evaluate(point.at, point)  # sharpens the modes
        basis = objective.rough_root(point)
        information, slopes = _differences(objective, point, basis)
        curvatures, axes = np.linalg.eigh(information)
        axes = axes / np.sqrt(np.maximum(np.abs(curvatures), FLAT))
        root = basis @ axes
        if curvatures[0] < SADDLE:
            point = objective.evaluate(point.at + 0.1 * root[:, 0], point)
        elif np.sum((point.gradient @ root) ** 2) < 100 * TOLERANCE:
            return Maximum(point, root, None if slopes is None else np.tensordot(axes.T, slopes, 1))
    raise NotConverged


def _differences(objective: Objective, point: Point, basis: Floats) -> tuple[Floats, Floats | None]:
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
