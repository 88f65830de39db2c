"""Newton's method, for one likelihood or for a stack of small ones."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.engine.algebra import inverse_root
from glmreport.engine.basis import is_well_conditioned
from glmreport.engine.rows import Summable
from glmreport.errors import GlmReportError

# On the squared length of the last step, in standard errors. That step is still taken.
TOLERANCE = 1e-15
FINAL_GROWTH = 1e9  # of rounding error in the information; past it, standard errors lose digits
STILL = 1e-4  # a move of a linear predictor that counts as none
USUAL_STEPS, MOST_STEPS, MOST_HALVINGS = 20, 200, 60


class NotConverged(GlmReportError):
    def __init__(self, theta: Floats | None = None) -> None:
        super().__init__(
            "The fit did not converge, so there is no result. Look for extreme values in the "
            "outcome and the predictors, or try a simpler model or another link."
        )
        self.theta = theta


class Point(NamedTuple):
    """Where some problems stand. Each array has a row for each of them."""

    deviance: Floats
    rounding: Floats  # the change in deviance that counts as none
    step: Floats  # NaN where the problem is given up
    is_last: Mask
    memory: Any = None  # what the next point needs to know of this one


def climb(
    point_at: Callable[[Floats, Ints, Any], Point], start: Floats, max_steps: int
) -> tuple[Floats, Mask, Point]:
    """Step a stack of problems, halving any step that raises its deviance.

    `point_at(thetas, which, memory)` evaluates the problems numbered `which`. Gives the estimates,
    which of them converged, and the last point.
    """
    thetas, converged = start.copy(), np.zeros(len(start), bool)
    which, theta = np.arange(len(start)), start
    here = point_at(theta, which, None)
    for _ in range(max_steps):
        deviance, rounding, step, is_last, memory = here
        if ended := np.count_nonzero(is_last):
            converged[which] = done = is_last & np.isfinite(np.add.reduce(step, 1))
            thetas[which] = np.where(done[:, None], theta + step, theta)
            if ended == len(which):
                return thetas, converged, here
            going = ~is_last
            which, theta, step = which[going], theta[going], step[going]
            deviance, rounding = deviance[going], rounding[going]
        halvings: Any = 0
        for attempt in range(MOST_HALVINGS):  # noqa: B007
            here = point_at(trial := theta + step, which, memory)
            if np.count_nonzero(is_better := here.deviance <= deviance + rounding) == len(which):
                break
            step, halvings = np.where(is_better[:, None], step, step / 2), halvings + ~is_better
        if attempt > 8:  # a problem that still gains nothing is jammed against its domain's edge
            jammed = (halvings > 8) & ~(here.deviance < deviance - rounding)
            trial[jammed], here.step[jammed], here.is_last[jammed] = theta[jammed], np.nan, True
        theta = trial
    thetas[which] = theta
    return thetas, converged, here


class Sweep(NamedTuple):
    """What one pass over the rows adds up."""

    deviance: float
    score: Floats
    information: Floats
    weight: float
    least: list[float]  # the smallest information that a row has, in each block


@dataclass(frozen=True, eq=False)
class Solution:
    theta: Floats
    root: Floats  # of the inverse information
    deviance: float


@dataclass(frozen=True, eq=False)
class Objective(ABC):
    """A log likelihood that is a sum over rows, in parameters that the rows determine."""

    rows: Summable
    slack: float = field(default=1.0, kw_only=True)  # multiplies the tolerance

    @abstractmethod
    def sweep(self, theta: Floats, observed: bool = False) -> Sweep:
        """Steps try the observed information first. Standard errors come from the other."""

    @abstractmethod
    def is_escaping(self, here: Sweep, theta: Floats, step: Floats) -> bool:
        """Whether a vanishing step hides a row on its way to infinity."""

    def hardly_moves(self, step: Floats) -> bool:
        """Whether a step is too small to change the information, so that it can be the last."""
        return False

    def is_on_boundary(self, theta: Floats, root: Floats) -> bool:
        """Whether steps vanish only because the parameters have reached the end of their range."""
        return False

    @property
    def has_two_informations(self) -> bool:
        return False

    def scales(self, here: Sweep) -> tuple[float, float]:
        """The deviance that one standard error is worth, and the size of the deviance's terms."""
        # Large weights do not raise the first: a row of twelve counts beside a row of millions.
        return min(here.weight / self.rows.nrows, 1.0), here.weight


class _Memory(NamedTuple):
    wants_observed: bool = False
    length: float = math.inf  # of the step, squared, in standard errors
    root: Floats | None = None


def _sweep_and_root(
    objective: Objective, theta: Floats, observed: bool
) -> tuple[Sweep, Floats | None]:
    here = objective.sweep(theta, observed)
    return here, inverse_root(here.information) if math.isfinite(here.deviance) else None


def maximise(
    objective: Objective, start: Floats, max_steps: int, tolerance: float = TOLERANCE
) -> Solution:
    def point_at(thetas: Floats, which: Ints, last: _Memory | None) -> Point:
        theta, (observed, last_length, _) = thetas[0], last or _Memory()
        here, root = _sweep_and_root(objective, theta, observed)
        if root is None and observed and math.isfinite(here.deviance):
            observed = False
            here, root = _sweep_and_root(objective, theta, observed)
        if root is None and not len(theta):  # no step can help, as for an offset alone
            raise GlmReportError(
                "The model gives some rows an infinite or impossible mean. Look for extreme "
                "values in the predictors and any offset."
            )
        if root is None:
            return Point(np.array([here.deviance]), np.zeros(1), thetas * np.nan, np.ones(1, bool))
        whitened = here.score @ root
        step, length = root @ whitened, float(whitened @ whitened)
        unit, size = objective.scales(here)
        size += float(theta**2 @ here.information.diagonal())  # of the sums that rounding blurs
        unit += 1e-13 * size
        is_short = (
            length <= tolerance * objective.slack * unit or last_length <= length <= 1e-11 * unit
        )
        is_last = not observed and (is_short or objective.hardly_moves(step))
        if is_last and (
            not is_well_conditioned(here.information, root, FINAL_GROWTH)
            or objective.is_on_boundary(theta + step, root)
        ):
            step *= np.nan
        elif is_last and is_short and tolerance == TOLERANCE:
            is_last = not objective.is_escaping(here, theta, step)
        is_nearly_done = observed and length <= 1e-7 * unit
        memory = _Memory(objective.has_two_informations and not is_nearly_done, length, root)
        rounding = np.array([1e-11 * here.deviance + 1e-6 * unit + 1e-14 * size])
        return Point(np.array([here.deviance]), rounding, step[None], np.array([is_last]), memory)

    (theta,), converged, last = climb(point_at, start[None], max_steps)
    if not converged[0]:
        raise NotConverged(theta)
    _, length, root = last.memory
    return Solution(theta, root, max(float(last.deviance[0] - length), 0.0))
