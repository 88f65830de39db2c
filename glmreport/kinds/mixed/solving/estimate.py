"""From the fit without random effects to the mixed model's estimate."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import null_space

from glmreport.data.columns import Floats, Ints
from glmreport.engine.algebra import whitener
from glmreport.engine.matrix import Matrix
from glmreport.engine.newton import NotConverged
from glmreport.engine.threads import serial_blas, slices
from glmreport.errors import GlmReportError, NotOffered
from glmreport.kinds.glm.families import Family, Gaussian, NegativeBinomial
from glmreport.kinds.glm.solving.estimate import Estimate
from glmreport.kinds.mixed.solving.curvature import Pattern
from glmreport.kinds.mixed.solving.densities import density_of
from glmreport.kinds.mixed.solving.effects import EffectBlocks, Value
from glmreport.kinds.mixed.solving.objectives import Integrated, Normal
from glmreport.kinds.mixed.solving.search import Evaluation, MarginalMaximum, Tick, climb, maximise

NODES = (7, 11, 17, 25, 41, 65, 101, 161, 251)
# What further nodes may still change: the log likelihood, and estimates in standard errors.
NODE_TOLERANCE = 1e-4
ROUGH = 1.0  # the tolerance of a fit that serves as a start
FOR_DEVIANCE = 1e-7
AT_ZERO = 1e-5  # a squared distance in standard errors
FEW_ROWS, ROWS_PER_PARAMETER = 2_000, 20
OTHER_STARTS = ((1.5, 0.1), (0.1, 1.0))  # SDs, and a negative binomial's spread
MOST_WORK = 1e9  # rows times effects, for the errors of known groups of several factors


@dataclass(frozen=True, eq=False)
class MixedEstimate:
    """The objective's coefficients are changes to those of `fixed`, and its rows are sorted."""

    fixed: Estimate  # without random effects
    family: Family
    objective: Integrated | Normal
    maximum: MarginalMaximum
    unit: float = 1.0  # of a Gaussian outcome in the objective

    @property
    def effects(self) -> EffectBlocks:
        return self.objective.pattern.effects

    @property
    def point(self) -> Evaluation:
        return self.maximum.point

    @property
    def nodes(self) -> int:
        return self.objective.nodes if isinstance(self.objective, Integrated) else 1

    @property
    def coef(self) -> Floats:
        """In the working columns of `fixed`."""
        return self.fixed.theta + self.unit * self.point.coef

    @cached_property
    def root(self) -> Floats:
        """Of the covariance of `coef` and then the other parameters."""
        root, own = self.maximum.root, self.point.coef_root
        if own is None:
            return root
        return np.block(
            [
                [self.unit * own, np.zeros((len(own), len(root)))],
                [np.zeros((len(root), len(own))), root],
            ]
        )

    @property
    def theta_span(self) -> slice:
        """Where the parameters of the effects' covariance stand among the objective's."""
        return slice(self.objective.leading, self.objective.leading + len(self.effects.free[0]))

    def factor(self, at: Floats | None = None) -> Floats:
        """A root of the effects' covariance, in the design's own columns."""
        theta = (self.point.at if at is None else at)[self.theta_span]
        return self.unit * self.effects.to_design @ self.effects.factor(theta)

    @cached_property
    def group_effects(self) -> Floats:
        """Their conditional modes, in the design's own columns."""
        return self.effects.mix(self.factor(), self.point.modes)

    @cached_property
    def effect_derivatives(self) -> Floats:
        """Of `group_effects`, by each of the design's coefficients."""
        fits = self.point.curvature.residuals(self.objective.x, self.point.weights)[1]
        return -self.effects.mix(self.factor(), self.fixed.basis.to_working.T @ fits / self.unit)

    @cached_property
    def effect_covariances(self) -> Floats:
        """Of `group_effects` given the coefficients, with the cells on the first axis."""
        return self.point.curvature.covariances(self.factor()).transpose(2, 0, 1)

    def effect_variances(self, column: int) -> Floats:
        variances, grouping = (
            self.effect_covariances[:, column, column],
            self.effects.groupings[column],
        )
        if self.effects.is_nested:
            variances = self.objective.pattern.first.expand(variances)
        return grouping.of_levels(variances)

    def variances_of(self, z: Floats, places: Ints) -> Floats:
        """Of each row's sum of the effects at these places, wherever in the data they stand."""
        size, loads = self.effects.size, self.factor().T @ z
        if z.shape[1] * size > MOST_WORK:
            raise NotOffered(
                "With several factors and so many groups, intervals for known groups are too slow "
                "for this many rows. Give fewer rows, or use random='average'."
            )
        variances = np.empty(z.shape[1])
        for span in slices(len(variances), max(2**19 // size, 1)):
            vectors = np.zeros((len(variances[span]), size))
            for column, own in zip(loads[:, span], places[:, span], strict=True):
                vectors[np.arange(len(own)), own] += column
            variances[span] = np.sum(vectors * self.point.curvature.solve(vectors), axis=1)
        return variances

    def residual_sd(self, at: Floats | None = None) -> float:
        """Of a Gaussian row of average weight."""
        return self.unit * math.exp((self.point.at if at is None else at)[-1])

    def shape(self) -> tuple[float, float]:
        """The negative binomial's, with its standard error."""
        if not (spread := abs(float(self.point.at[-1]))):
            return math.inf, math.nan
        return spread**-2, 2 * float(np.linalg.norm(self.maximum.root[-1])) / spread**3

    def loglik(self, point: Evaluation) -> float:
        """In the outcome's own units; restricted, at a point of the restricted likelihood."""
        if not isinstance(self.objective, Normal):
            return point.value
        return point.value - float(self.objective.rows.copies().sum()) * math.log(self.unit)

    @property
    def restricted_loglik(self) -> float:
        return self.loglik(self.point) + len(self.coef) * math.log(self.unit)

    @cached_property
    def likeliest(self) -> Evaluation:
        """The maximum of the whole likelihood, which REML's is not."""
        if not isinstance(self.objective, Normal):
            return self.point
        objective = replace(self.objective, is_restricted=False)
        with serial_blas, np.errstate(all="ignore"):
            return climb(objective, objective.evaluate(self.off_zero(self.point.at), None))

    def off_zero(self, at: Floats) -> Floats:
        """A start from which a search can tell whether a spread should leave zero."""
        is_spread = np.zeros(len(at), bool)
        is_spread[self.theta_span] = self.effects.is_diagonal
        is_spread[self.theta_span.stop :] = isinstance(self.family, NegativeBinomial)
        least = np.minimum(np.linalg.norm(self.maximum.root, axis=1), 1) / 2
        return np.where(is_spread & (np.abs(at) < least), least, at)

    @serial_blas
    @np.errstate(all="ignore")
    def constrained(
        self, normals: Floats, values: Floats, near: Floats | None
    ) -> tuple[float, Floats]:
        """The greatest log likelihood where `normals @ coef = values`, and a start for another."""
        objective, size = self.objective, len(self.coef)
        # In units of the standard errors, the nearest coefficients that obey are a good start.
        whitener = np.asarray(np.linalg.qr(self.root[:size].T, mode="r")).T
        last = np.append(self.coef, self.point.at[objective.leading :]) if near is None else near
        gap = np.linalg.lstsq(normals @ whitener, values - normals @ last[:size])[0]
        coef, free = last[:size] + whitener @ gap, whitener @ null_space(normals @ whitener)
        at = self.off_zero(np.append(np.zeros(objective.leading), last[size:]))
        change = (coef - self.fixed.theta) / self.unit
        smaller: Integrated | Normal
        if isinstance(objective, Normal):
            x, y = objective.x, objective.columns[-1]
            columns = np.vstack([free.T @ x / self.unit, y - change @ x])
            smaller = replace(objective, columns=columns, is_restricted=False)
        else:
            offset = objective.offset + change @ objective.x
            smaller = replace(objective, x=free.T @ objective.x, offset=offset)
            at = at[len(values) :]
        try:
            start = smaller.evaluate(at, self.point)
        except NotConverged:  # too far for the modes to be foreseen
            start = smaller.evaluate(at, None)
        point = climb(smaller, start, tolerance=FOR_DEVIANCE)
        if isinstance(smaller, Integrated) and smaller.is_automatic:
            while more := _more_nodes(smaller, point, smaller.rough_root(point)):
                smaller = more
                point = climb(more, more.evaluate(point.at, point), tolerance=FOR_DEVIANCE)
        return self.loglik(point), np.append(coef + free @ point.coef, point.at[smaller.leading :])

    def in_given_order(self, per_row: NDArray[Value]) -> NDArray[Value]:
        unsorted = np.empty_like(per_row)
        unsorted[..., self.effects.order] = per_row
        return unsorted


@serial_blas
@np.errstate(all="ignore")
def estimate_mixed(
    fixed: Estimate,
    family: Family,
    effects: EffectBlocks,
    nodes: int | None,
    with_errors: bool,
    tick: Tick,
) -> MixedEstimate:
    """Without `nodes`, there are as many as one scalar effect needs, and otherwise one."""
    rows = fixed.rows.take(effects.order)
    x, eta = np.ascontiguousarray(rows.x.to_array().T), rows.eta(fixed.theta)
    rows, unit = replace(rows, x=Matrix(np.empty((rows.nrows, 0)))), 1.0
    objective: Integrated | Normal
    if isinstance(family, Gaussian):
        unit = math.sqrt(fixed.deviance / rows.weight())
        if rows.weights is not None:
            rows = replace(rows, weights=rows.weights * rows.copies().sum() / rows.weight())
        y = (rows.y - eta) / unit
        weights = rows.weigh(np.ones(rows.nrows))
        objective = Normal(Pattern(effects, weights), np.vstack([x, y]), rows, is_restricted=True)
        theta = _first_theta(effects, rows.weigh(y), weights, 0.9)
        start = np.append(theta, math.log(max(1 - float(theta @ theta), 0.1)) / 2)
    else:
        density = density_of(rows, family)
        objective = Integrated(Pattern(effects), x, eta, density)
        theta = _first_theta(effects, *density.derivatives(eta), 1.5)
        start = np.concatenate([np.zeros(len(x)), theta, np.full(density.ancillary, 0.5)])
    point = objective.evaluate(start, None)
    if isinstance(objective, Integrated) and effects.width == 1 and nodes != 1:
        point = climb(objective, point, tolerance=ROUGH, tick=tick)
        objective = replace(objective, nodes=nodes or NODES[0], is_automatic=nodes is None)
        point = objective.evaluate(point.at, point)
        while objective.is_automatic:
            root = objective.rough_root(point)
            point = climb(objective, point, root, tick=tick)
            if not (more := _more_nodes(objective, point, root)):
                break
            objective, point = more, more.evaluate(point.at, point)
    maximum = _on_boundary(objective, maximise(objective, point, tick, with_errors))
    found = MixedEstimate(fixed, family, objective, maximum, unit)
    return _highest_peak(found, with_errors) if rows.nrows <= FEW_ROWS else found


def _highest_peak(found: MixedEstimate, with_errors: bool) -> MixedEstimate:
    """In a small sample a maximum can hide a higher one, above all if it is on the boundary."""
    objective, at, span = found.objective, found.point.at, found.theta_span
    is_tiny = len(found.point.eta) < ROWS_PER_PARAMETER * (len(at) - objective.leading - 1)
    if at[objective.leading :].all() and not is_tiny:
        return found
    for spread, ancillary in OTHER_STARTS:
        start = at.copy()
        start[span] = spread * (found.effects.is_diagonal + 1) / 2
        if isinstance(found.family, NegativeBinomial):
            start[-1] = ancillary
        with suppress(NotConverged):
            point = climb(objective, objective.evaluate(start, None), tolerance=1e-4)
            if point.value > found.point.value + 1e-3:
                maximum = maximise(objective, point, with_errors=with_errors)
                found = replace(found, maximum=_on_boundary(objective, maximum))
    return found


def _first_theta(effects: EffectBlocks, score: Floats, weights: Floats, most: float) -> Floats:
    """By moments, from how far each level's score exceeds what chance allows."""
    sums, sds = effects.sums(score), []
    for column, (grouping, span) in enumerate(zip(effects.groupings, effects.spans, strict=True)):
        information = grouping.sums(effects.weighted(column, effects.weighted(column, weights)))
        excess = float(np.sum(sums[span] ** 2 - information) / (information @ information))
        least = min(0.04, 1 / information.mean())  # zero is a stationary point
        sds.append(math.sqrt(min(max(excess, least), most**2)))
    return np.asarray(np.diag(sds)[effects.free])


def _more_nodes(objective: Integrated, point: Evaluation, root: Floats) -> Integrated | None:
    """The first finer rule that a still finer one confirms; None if this one is enough."""
    enough = None
    for nodes in NODES[NODES.index(objective.nodes) + 1 :]:
        finer = replace(objective, nodes=nodes)
        found = finer.evaluate(point.at, point)
        shift = float(np.linalg.norm((found.gradient - point.gradient) @ root))
        if max(abs(found.value - point.value), shift) < NODE_TOLERANCE:
            return enough
        enough, point = finer, found
    if objective.nodes < NODES[-3]:  # the estimate may yet move to where fewer will do
        return replace(objective, nodes=NODES[-3])
    raise GlmReportError(
        f"The groups differ so much that {NODES[-1]} quadrature nodes do not settle the "
        "likelihood, as when the outcome hardly varies within groups. Fit one row for each group."
    )


def _on_boundary(objective: Integrated | Normal, maximum: MarginalMaximum) -> MarginalMaximum:
    """Set to zero the spreads that the search has brought as near to it as it can tell."""
    at = maximum.point.at
    information = np.sum(np.linalg.inv(maximum.root) ** 2, axis=0)
    is_zero = (at**2 * information < AT_ZERO) & (np.abs(at) < 0.02)
    is_zero[: objective.leading] = False
    is_zero[-1] &= not isinstance(objective, Normal)
    if not is_zero.any():
        return maximum
    return replace(maximum, point=objective.evaluate(np.where(is_zero, 0.0, at), maximum.point))


def undetermined_columns(fixed: Estimate, effects: EffectBlocks, has_residual: bool) -> list[int]:
    """The random columns whose variances the design cannot tell apart, or from the coefficients.

    Each variance adds a known matrix to that of the rows. They are independent if what they make
    of one random vector is, after the fixed effects are taken out. -1 stands for the residuals.
    """
    rows, order = fixed.rows, effects.order
    root = whitener(rows)

    def residuals(vectors: Floats) -> Floats:
        return vectors - rows.x.times(rows.x.sums(rows.weigh(vectors)) @ root @ root.T)

    probe = rows.weigh(residuals(np.random.default_rng(0).random(rows.nrows) - 0.5))
    columns = np.empty((len(effects.free[0]), rows.nrows))
    columns[:, order] = effects.variance_columns(effects.sums(probe[order]), np.eye(effects.width))
    owners = effects.free[0].tolist()
    if has_residual:
        columns, owners = np.vstack([columns, probe]), [*owners, -1]
    left = residuals(columns / np.linalg.norm(probe))
    left /= np.maximum(np.linalg.norm(columns, axis=1, keepdims=True) / np.linalg.norm(probe), 1e-4)
    sizes, axes = np.linalg.eigh(left @ left.T)
    is_involved = (np.abs(axes[:, sizes < 1e-13]) > 1e-3).any(axis=1)
    return list(compress(owners, is_involved))
