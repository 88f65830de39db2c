"""Profile-likelihood intervals for any smooth function of the variances.

A fit under a stiff penalty on the function's distance from a target lies exactly on the profile,
at whatever value it reaches, and gives the slope there. So no function needs its own parameters.
The search for a coefficient's bound does not serve: it takes secants between values that it can
hold exactly, and knows no end to their range.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.newton import NotConverged
from glmreport.engine.threads import serial_blas
from glmreport.kinds.mixed.solving.estimate import FEW_ROWS, MixedEstimate
from glmreport.kinds.mixed.solving.search import Evaluation, MarginalLikelihood, climb

STIFFNESS = 10.0  # of the penalty, against the curvature of the profile
MOST_TRIALS = 40
NEAR_END = 0.05  # in standard errors
TOLERANCE = 0.01  # on the root of the statistic, before a last Newton step
LARGE_SAMPLE = 0.025  # the relative error of an SD, below which its log is as good as normal
FEW_GROUPS = 15  # of a factor; among so few, a profile can have several ridges


@dataclass(frozen=True)
class ProfiledQuantity:
    of: Callable[[Floats], float]  # the objective's parameters
    low: float = 0.0
    high: float = math.inf
    needs: tuple[str, ...] = ()  # the SDs without which it has no meaning

    def gradient(self, at: Floats, leading: int) -> Floats:
        gradient = np.zeros(len(at))
        for place in range(leading, len(at)):
            step = np.zeros(len(at))
            step[place] = 1e-6 * max(abs(at[place]), 1e-3)
            gradient[place] = (self.of(at + step) - self.of(at - step)) / (2 * step[place])
        return gradient


@dataclass(frozen=True, eq=False)
class _Penalised(MarginalLikelihood):
    inner: MarginalLikelihood
    quantity: ProfiledQuantity
    target: float
    scale: float

    @property
    def leading(self) -> int:
        return self.inner.leading

    def gap(self, at: Floats) -> float:
        return (self.quantity.of(at) - self.target) / self.scale

    def evaluate(self, at: Floats, near: Evaluation | None, with_value: bool = True) -> Evaluation:
        point, gap = self.inner.evaluate(at, near), self.gap(at)
        if math.isnan(gap):
            raise NotConverged
        gradient = point.gradient - gap * self.quantity.gradient(at, self.leading) / self.scale
        return replace(point, value=point.value - gap**2 / 2, gradient=gradient)

    def rough_root(self, point: Evaluation) -> Floats:
        return self.stiffened(self.inner.rough_root(point), point.at)

    def stiffened(self, root: Floats, at: Floats) -> Floats:
        normal = self.quantity.gradient(at, self.leading) @ root / self.scale
        stretch = math.sqrt(1 + normal @ normal)
        return np.asarray(root - np.outer(root @ normal, normal) / (stretch * (1 + stretch)))


@serial_blas
@np.errstate(all="ignore")
def interval(
    estimate: MixedEstimate, quantity: ProfiledQuantity, critical: float
) -> tuple[float, float]:
    value, start = quantity.of(estimate.point.at), estimate.off_zero(estimate.point.at)
    if math.isnan(value):
        return math.nan, math.nan
    slopes = quantity.gradient(start, estimate.objective.leading) @ estimate.maximum.root
    se, low, high = float(np.linalg.norm(slopes)), quantity.low, quantity.high
    if se < LARGE_SAMPLE * min(value - low, high - value):
        # On the log scale, or between two ends the logit's.
        above, share = value - low, (value - low) / (high - low)
        ratios = np.exp(np.array([-1, 1]) * critical * se / (above * (1 - share)))
        lower, upper = low + above * ratios / (1 - share + share * ratios)
        return float(lower), float(upper)
    se = max(se, 1e-3 * (high - low)) if math.isfinite(high) else se
    lower, upper = (_bound(estimate, quantity, end, se, critical) for end in (low, high))
    return lower, upper


def _bound(
    estimate: MixedEstimate, quantity: ProfiledQuantity, end: float, se: float, critical: float
) -> float:
    """Towards one end of the range, which is the answer unless the likelihood rules it out.

    The ridge that leads away from the maximum need not stay the highest: a large share of variance
    can be put down to either of two factors, or to a correlation of either sign.
    """
    bound = _follow(estimate, estimate.point, quantity, end, se, critical)
    lowest = estimate.point.value - (critical - TOLERANCE) ** 2 / 2
    for start in _other_starts(estimate):
        if bound == end:
            break
        scale = min(se, abs(end - bound)) / STIFFNESS
        objective = _Penalised(estimate.objective, quantity, bound, scale)
        with suppress(NotConverged):
            found = climb(objective, objective.evaluate(start, None), tolerance=1e-3)
            is_beyond = (quantity.of(found.at) - bound) * (end - bound) > -scale
            if is_beyond and found.value > lowest:
                further = _follow(estimate, found, quantity, end, se, critical)
                bound = max(bound, further) if end > bound else min(bound, further)
    return bound


def _other_starts(estimate: MixedEstimate) -> Iterator[Floats]:
    """In a small sample, each effect with nearly all the variance, and each pair as one."""
    effects = estimate.effects
    fewest = min(each.count for each in effects.groupings)
    if effects.width == 1 or fewest > FEW_GROUPS or len(estimate.point.eta) > FEW_ROWS:
        return
    for row, column in zip(*effects.free, strict=True):
        for sign in (1,) if row == column else (1, -1):
            start, factor = estimate.point.at.copy(), np.eye(effects.width) / 10
            factor[column, column], factor[row, column] = 1, sign
            start[estimate.theta_span] = factor[effects.free]
            yield start


def _follow(
    estimate: MixedEstimate,
    near: Evaluation,
    quantity: ProfiledQuantity,
    end: float,
    se: float,
    critical: float,
) -> float:
    """The ridge through `near`, until it has fallen too far or the range ends."""
    top, inside, outside = estimate.point, quantity.of(near.at), end
    sign = math.copysign(1, end - inside)
    if abs(end - inside) < NEAR_END * se:
        return end
    aim, pull = inside + sign * critical * se, 0.0  # the slope of half the statistic
    is_open = True  # until a value is ruled out
    for _ in range(MOST_TRIALS):
        if not sign * inside < sign * aim < sign * outside:
            aim = end if is_open else (inside + outside) / 2
        if aim == end:  # where the penalty is smooth, though an SD is not
            target, scale = end, abs(end - inside) / STIFFNESS**2
        else:
            scale = min(se, abs(end - aim)) / STIFFNESS
            # The likelihood pulls the fit back from the target by a distance that can be foreseen.
            target = aim + pull * scale**2
        objective = _Penalised(estimate.objective, quantity, target, scale)
        try:
            start = objective.evaluate(estimate.off_zero(near.at), near)
            root = objective.stiffened(estimate.maximum.root, start.at)
            found = climb(objective, start, root, tolerance=1e-6)
        except NotConverged:
            return outside
        reached, gap = quantity.of(found.at), objective.gap(found.at)
        height = math.sqrt(max(2 * (top.value - found.value) - gap**2, 1e-12))
        pull = -gap / scale
        aim = reached + (critical - height) * height / pull if sign * pull > 0 else math.nan
        if abs(height - critical) < TOLERANCE and sign * aim < sign * end:
            return aim
        if height > critical:
            outside, is_open = reached, False
        elif target == end and gap**2 < TOLERANCE:
            return end
        else:
            inside, near = reached, found
        if abs(outside - inside) < 1e-3 * se:
            return outside
        if math.isinf(outside):  # a flat profile is followed in steps that grow
            furthest = inside + 2 * max(se, inside)
            aim, se = aim if aim < furthest else furthest, max(se, inside / 4)
            if inside > 100 * (quantity.of(top.at) + estimate.unit):
                return end
    return outside
