"""A generalised linear model's likelihood for the maximiser, and where to start on it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.algebra import inverse_root
from glmreport.engine.basis import growth_limits, is_well_conditioned
from glmreport.engine.batch import step_together
from glmreport.engine.newton import (
    MOST_STEPS,
    STILL,
    TOLERANCE,
    USUAL_STEPS,
    NotConverged,
    Objective,
    Solution,
    Sweep,
    maximise,
)
from glmreport.engine.rows import NEGLIGIBLE_MOVE, Rows, Summable
from glmreport.errors import GlmReportError
from glmreport.kinds.glm.families import Continuous, Family
from glmreport.kinds.glm.solving.sweep import deviances, rough_score, sweep

AT_EDGE = 1e-6  # a linear predictor's distance from it, both as it is and in standard errors


class IllConditioned(Exception):
    """The design's columns need a better basis."""


@dataclass(frozen=True, eq=False)
class GlmObjective(Objective):
    family: Family

    def sweep(self, theta: Floats, observed: bool = False) -> Sweep:
        return sweep(self.rows, self.family, theta, observed)

    @property
    def has_two_informations(self) -> bool:
        return not self.family.is_canonical

    def scales(self, here: Sweep) -> tuple[float, float]:
        if isinstance(self.family, Continuous):
            return here.deviance / self.rows.nrows, 0.0
        return super().scales(here)

    def hardly_moves(self, step: Floats) -> bool:
        return self.family.is_unitless and self.rows.hardly_moves(step)

    def is_on_boundary(self, theta: Floats, root: Floats) -> bool:
        family = self.family

        def reached(block: Rows) -> tuple[bool]:
            gaps = np.abs(block.eta(theta) - family.link.eta(block.y))
            close = np.isin(block.y, family.range) & (gaps < AT_EDGE)
            errors = np.sqrt(block.x.take(close).squared_lengths(root))
            return (bool((gaps[close] < AT_EDGE * errors).any()),)

        return family.has_boundary and bool(self.rows.total(reached)[0])

    def is_escaping(self, here: Sweep, theta: Floats, step: Floats) -> bool:
        # A step that hardly moves any row corrects every residual without changing its sign and
        # leaves a score of exactly zero, which proves that no direction separates the rows.
        if self.family.link.is_identity:
            return False
        # No row can move by more than the step's length over the root of its own information.
        if step @ here.score < STILL**2 * min(here.least) or self.hardly_moves(step):
            return False

        def moving(block: Rows) -> tuple[bool]:
            moves = np.abs(block.x.times(step)) > STILL * (1 + np.abs(block.eta(theta)))
            return (bool(moves.any()),)

        return bool(self.rows.total(moving)[0])


def newton(
    rows: Summable, family: Family, theta: Floats, max_steps: int, tolerance: float = TOLERANCE
) -> Solution:
    return maximise(GlmObjective(rows, family), theta, max_steps, tolerance)


def solve(
    rows: Summable, family: Family, check_columns: bool = False, max_steps: int = USUAL_STEPS
) -> Solution:
    """The maximum, by default within the number of steps that an ordinary fit needs."""
    start = _start_from_sample(rows, family, check_columns)
    if start is None:
        start = first_step(rows, family, check_columns)
    return newton(rows, family, start, max_steps)


def first_step(rows: Summable, family: Family, check_columns: bool = False) -> Floats:
    """Weighted least squares from a guess at each row's mean, or else a constant mean."""

    def sums(block: Rows) -> tuple[Floats, Floats]:
        eta = family.link.eta(family.first_guess(block))
        score, information = family.derivatives(eta, block.y)
        target = information * (eta if block.offset is None else eta - block.offset) + score
        return block.x.gram(block.weigh(information)), block.x.sums(block.weigh(target))

    information, target = rows.total(sums)
    root = inverse_root(information)
    if check_columns and not is_well_conditioned(information, root, growth_limits(rows)):
        raise IllConditioned
    if root is None or not np.isfinite(target).all():
        return best_start(rows, family, [])
    theta = root @ (target @ root)
    if family.has_boundary or isinstance(family, Continuous):
        return best_start(rows, family, [theta])  # the step may leave the link's domain
    return theta


def best_start(rows: Summable, family: Family, candidates: list[Floats]) -> Floats:
    """The best of the candidates and of a constant mean, shifted to allow for any offset."""

    def sums(block: Rows) -> tuple[Floats, Floats, float, float, list[float]]:
        weights = block.weigh(np.ones(block.nrows))
        offset = np.zeros(1) if block.offset is None else block.offset
        extremes = [offset.min(initial=0.0), offset.max(initial=0.0)]
        y_total = block.weighted_sum(block.y)
        return block.x.gram(weights), block.x.sums(weights), y_total, block.weight(), extremes

    products, totals, y_total, weight, extremes = rows.total(sums)
    if (root := inverse_root(products)) is not None:
        level = family.link.eta(family.softened(np.array([y_total / weight]), 1e-6))
        levels = level - np.array([0, max(extremes), min(extremes)])
        candidates = [*candidates, *np.outer(levels, root @ (totals @ root))]
    if candidates:
        misfit = np.nan_to_num(
            deviances(rows, family, np.array(candidates)), nan=np.inf, posinf=np.inf
        )
        if np.isfinite(misfit.min()):
            return candidates[misfit.argmin()]
    raise GlmReportError(
        f"No coefficients were found that give every row a possible mean under the "
        f"{family.link.name} link. Give the model an intercept, or use another link."
    )


def _start_from_sample(rows: Summable, family: Family, check_columns: bool) -> Floats | None:
    """Fit a sample, then use its information for cheap steps that need only the score."""
    sample = None if family.has_boundary else rows.thinned()
    if sample is None:
        return None
    try:
        # The sample's own error is about one standard error for each coefficient.
        start = first_step(sample, family, check_columns)
        rough = newton(sample, family, start, 12, tolerance=sample.ncols)
    except (IllConditioned, GlmReportError):  # a sample can lack a level that the whole has
        return None
    share = sample.nrows / rows.nrows
    theta, inverse = rough.theta, share * rough.root @ rough.root.T
    if sample.x.coded:
        # A sample knows each of many levels poorly, and their full information is cheap.
        theta = theta + rough_score(rows, family, theta) @ inverse
        here = sweep(rows, family, theta)
        if (root := inverse_root(here.information)) is None:
            return None
        inverse = root @ root.T
        theta = theta + here.score @ inverse
    typical = rough.deviance if isinstance(family, Continuous) else sample.weight()
    tolerance = TOLERANCE * typical / sample.nrows
    if family.is_unitless:  # a row moves by at most the step's length times its standard error
        some = sample.x.take(slice(None, None, sample.nrows // 1000))
        variances = some.squared_lengths(rough.root)
        tolerance = max(tolerance, NEGLIGIBLE_MOVE**2 / (share * variances.max()))
    (theta,), converged = step_together(
        lambda thetas, _: rough_score(rows, family, thetas[0])[None],
        theta[None],
        inverse,
        tolerance=300 * tolerance,  # the last step gains the rest
        min_gain=8,
    )
    return theta if converged[0] or np.isfinite(deviances(rows, family, theta[None])) else None


def from_inside(rows: Summable, family: Family, start: Floats | None = None) -> Floats:
    """Approach the maximum along a path that keeps clear of the boundary.

    Newton steps can jam against the boundary though the maximum lies inside. Moving the outcomes
    a little off their extremes puts a logarithmic barrier there, which is then taken away.
    """

    def soften(amount: float, part: Rows) -> Rows:
        return replace(part, y=family.softened(part.y, amount))

    theta = best_start(rows, family, []) if start is None else start
    for amount in 10.0 ** -np.arange(1, 11):
        softened = rows.map(partial(soften, amount))
        try:
            theta = newton(softened, family, theta, MOST_STEPS, 1e-3 * amount).theta
        except NotConverged:
            break
    return theta
