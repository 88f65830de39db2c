"""Newton's method on the sweep, for columns that are independent."""

import math
from dataclasses import dataclass, replace

import numpy as np

from glmreport.data.columns import Floats, Mask
from glmreport.engine.basis import is_well_conditioned
from glmreport.engine.batch import step_together
from glmreport.engine.families import Continuous, Family
from glmreport.engine.rows import Rows
from glmreport.engine.sweep import Sweep, deviances, inverse_root, scores, sweep
from glmreport.errors import GlmReportError

# On the squared length of the last step, in standard errors. That step is still taken.
TOLERANCE = 1e-15
USUAL_STEPS = 20
MOST_STEPS = 200
MOST_HALVINGS = 60


class IllConditioned(Exception):
    """The design's columns need a better basis."""


class NotConverged(GlmReportError):
    def __init__(self, theta: Floats | None = None) -> None:
        super().__init__(
            "The fit did not converge, so there is no result. Look for extreme values in the "
            "outcome and the predictors, or try a simpler model or the family's default link."
        )
        self.theta = theta


@dataclass(frozen=True, eq=False)
class Solution:
    theta: Floats
    root: Floats  # of the inverse expected information
    deviance: float


def solve(rows: Rows, family: Family, check_columns: bool = False) -> Solution:
    """The maximum, within the number of steps that an ordinary fit needs."""
    start = _start_from_sample(rows, family, check_columns)
    if start is None:
        start = first_step(rows, family, check_columns)
    return newton(rows, family, start, USUAL_STEPS)


def newton(
    rows: Rows, family: Family, theta: Floats, max_steps: int, tolerance: float = TOLERANCE
) -> Solution:
    """Steps use the observed information, for speed; the last pass takes the expected one."""
    observed, last_length = False, math.inf
    here = sweep(rows, family, theta)
    for _ in range(max_steps):
        root = inverse_root(here.information)
        if root is None and observed:
            observed, here = False, sweep(rows, family, theta)
            root = inverse_root(here.information)
        if root is None or not math.isfinite(here.deviance):
            break
        whitened = here.score @ root
        step, length = root @ whitened, float(whitened @ whitened)
        unit = _unit(rows, family, here, theta)
        nearly = length <= 1e-7 * unit
        at_rounding_error = length <= 1e-11 * unit and length >= last_length
        if not observed and (length <= tolerance * unit or at_rounding_error):
            if here.vanishing and _still_moving(rows, family, step):
                break
            return Solution(theta + step, root, max(here.deviance - length, 0.0))
        observed = not family.is_canonical and not (observed and nearly)
        last_length = length
        for _ in range(MOST_HALVINGS):
            there = sweep(rows, family, theta + step, observed)
            if there.deviance <= here.deviance + rounding_error(here.deviance, unit):
                break
            step = step / 2
        else:
            break
        theta, here = theta + step, there
    raise NotConverged(theta)


def rounding_error(deviance: float, unit: float) -> float:
    """How far a deviance may rise before that means a worse fit."""
    return 1e-11 * abs(deviance) + 1e-6 * unit


def _unit(rows: Rows, family: Family, here: Sweep, theta: Floats) -> float:
    """The deviance that one standard error is worth, and never less than rounding can resolve."""
    typical = here.deviance if isinstance(family, Continuous) else here.weight
    return typical / rows.nrows + 1e-13 * float(theta**2 @ here.information.diagonal())


def _still_moving(rows: Rows, family: Family, step: Floats) -> bool:
    """Whether a row is on its way to infinity, where it no longer shows in the deviance.

    If no row that could escape moves, the step corrects every residual without changing its sign
    and leaves a score of exactly zero, which proves that no direction separates the rows.
    """

    def moved(block: Rows) -> tuple[int]:
        return (np.count_nonzero(family.escapes(block.y) * block.x.times(step) > 1e-3),)

    return rows.total(moved)[0] > 0


def first_step(rows: Rows, family: Family, check_columns: bool = False) -> Floats:
    """Weighted least squares from a guess at each row's mean, or else a constant mean."""

    def sums(block: Rows) -> tuple[Floats, Floats]:
        eta = family.link.eta(family.first_guess(block))
        score, information = family.derivatives(eta, block.y)
        target = information * (eta if block.offset is None else eta - block.offset) + score
        return block.x.gram(block.weigh(information)), block.x.sums(block.weigh(target))

    information, target = rows.total(sums)
    root = inverse_root(information)
    if check_columns and not is_well_conditioned(information, root):
        raise IllConditioned
    if root is not None and np.isfinite(target).all():
        theta = root @ (target @ root)
        unbounded = family.link.name not in ("identity", "sqrt", "inverse", "1/mu^2")
        if (unbounded and not family.has_boundary) or _are_valid(rows, family, theta[None])[0]:
            return theta
    return _constant_start(rows, family)


def _are_valid(rows: Rows, family: Family, thetas: Floats) -> Mask:
    return np.isfinite(deviances(rows, family, thetas))


def _constant_start(rows: Rows, family: Family) -> Floats:
    def sums(block: Rows) -> tuple[Floats, Floats, float, float, list[float]]:
        weights = block.weigh(np.ones(block.nrows))
        offset = np.zeros(1) if block.offset is None else block.offset
        extremes = [offset.min(initial=0.0), offset.max(initial=0.0)]
        x = block.x
        return x.gram(weights), x.sums(weights), weights @ block.y, block.weight(), extremes

    products, totals, y_total, weight, extremes = rows.total(sums)
    if (root := inverse_root(products)) is not None:
        with np.errstate(all="ignore"):
            level = family.link.eta(np.array([y_total / weight]))
        levels = level - np.array([0, max(extremes), min(extremes)])
        candidates = np.outer(levels, root @ (totals @ root))
        if (valid := _are_valid(rows, family, candidates)).any():
            return np.asarray(candidates[valid.argmax()])
    raise GlmReportError(
        f"No coefficients were found that give every row a possible mean under the "
        f"{family.link.name} link. Give the model an intercept, or use another link."
    )


def _start_from_sample(rows: Rows, family: Family, check_columns: bool) -> Floats | None:
    """Fit a sample, then use its information for cheap steps that need only the score."""
    sample = None if family.has_boundary else rows.thinned()
    if sample is None:
        return None
    try:
        rough = newton(sample, family, first_step(sample, family, check_columns), 12, 0.1)
    except (IllConditioned, GlmReportError):  # a sample can lack a level that the whole has
        return None
    share = sample.nrows / rows.nrows
    typical = rough.deviance if isinstance(family, Continuous) else sample.weight()
    (theta,), converged = step_together(
        lambda thetas, _: scores(rows, family, thetas),
        rough.theta[None],
        share * rough.root @ rough.root.T,
        tolerance=30 * TOLERANCE * typical / sample.nrows,
        min_gain=8,
    )
    return theta if converged[0] or _are_valid(rows, family, theta[None])[0] else None


def from_inside(rows: Rows, family: Family) -> Floats:
    """Approach the maximum along a path that keeps clear of the boundary.

    Newton steps can jam against the boundary though the maximum lies inside. Moving the outcomes
    a little off their extremes puts a logarithmic barrier there, which is then taken away.
    """
    theta = _constant_start(rows, family)
    for amount in 10.0 ** -np.arange(1, 11):
        softened = replace(rows, y=family.softened(rows.y, amount))
        try:
            theta = newton(softened, family, theta, MOST_STEPS, 1e-3 * amount).theta
        except NotConverged:
            break
    return theta
