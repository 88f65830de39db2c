"""Marginal log likelihoods with their exact gradients.

The modes have a loop of their own. The engine's halves a step that lowers the likelihood, which it
must compute each time. Here a step is shortened so that it is sure to gain, and none is computed.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import roots_hermitenorm

from glmreport.data.columns import Floats
from glmreport.engine.algebra import inverse_root
from glmreport.engine.newton import NotConverged
from glmreport.engine.rows import Rows
from glmreport.engine.threads import slices
from glmreport.kinds.mixed.solving.curvature import Curvature, Pattern
from glmreport.kinds.mixed.solving.densities import Density
from glmreport.kinds.mixed.solving.search import Evaluation, MarginalLikelihood

# On the last change in any linear predictor. Results allow for that step to first order, and each
# search for the modes starts from the last, so the error vanishes as the outer steps shrink.
MODE_TOLERANCE = 1e-3
MOST_MODE_STEPS = 200
NODE_CELLS = 2**15  # rows times the nodes that are taken at once
LEAST_LOG_SD = -20  # of the residuals, relative to those without random effects


class _Averages(NamedTuple):
    """Over the effects' conditional distribution. Laplace's method takes them at the mode."""

    value: float  # of the integrals, without their determinant
    score: Floats  # of each row
    by_factor: Floats
    by_ancillary: float
    by_modes: Floats | float = 0.0  # the value's slope as the nodes move with the modes
    by_width: Floats | None = None  # and as they spread with the log of their scale


@dataclass(frozen=True, eq=False)
class Integrated(MarginalLikelihood):
    """Laplace's approximation; or, with more nodes, adaptive quadrature over one scalar effect."""

    pattern: Pattern
    x: Floats  # columns by rows
    offset: Floats
    density: Density
    nodes: int = 1
    is_automatic: bool = False  # whether nodes are added as they are needed

    @property
    def leading(self) -> int:
        return len(self.x)

    def evaluate(self, at: Floats, near: Evaluation | None, with_value: bool = True) -> Evaluation:
        effects, end = self.pattern.effects, len(at) - self.density.ancillary
        coef, factor = at[: self.leading], effects.factor(at[self.leading : end])
        density, fixed = self.density.at(at[end:]), coef @ self.x
        fixed += self.offset
        modes = np.zeros(effects.size) if near is None else self._guess(fixed, factor, near)
        eta = effects.times(effects.mix(factor, modes))
        eta += fixed
        for _ in range(MOST_MODE_STEPS):
            score, weights = density.derivatives(eta)
            curvature = self.pattern.curvature(factor, self.pattern.products(weights))
            pull = effects.mix(factor.T, effects.sums(score)) - modes
            step = curvature.solve(pull)
            move = effects.times(effects.mix(factor, step))
            size = max(move.max(), -move.min())
            if not size > MODE_TOLERANCE:
                break
            # A weight grows at most as exp(move), so a step shortened like this always gains.
            share = 1.0 if size < 1 else math.log1p(size) / size
            modes = modes + share * step
            eta += move if size < 1 else share * move
        if not size <= MODE_TOLERANCE:
            raise NotConverged

        slope = density.weight_slope(eta, score, weights)
        value = math.nan
        if with_value and self.nodes == 1:
            value = float(density.loglik(eta).sum() + (pull @ step - modes @ modes) / 2)
        variances = curvature.row_variances()
        slope *= variances  # of the log determinant, by each row's linear predictor
        modes = modes + step
        eta += move
        score -= weights * move
        sums = effects.sums(score)

        by_ancillary = density.by_ancillary(eta) if density.ancillary else None
        if self.nodes == 1:
            direct = by_ancillary[0].sum() if by_ancillary else 0.0
            mean = _Averages(value, score, effects.outer(sums, modes), direct)
        else:
            mean = self._quadrature(density, eta, modes, curvature)
        if mean.by_width is not None:
            widths = self.pattern.first.expand(mean.by_width)
            slope, variances = slope * widths, variances * widths
        log_determinant = curvature.log_determinant + float(slope @ move)

        # The modes move with the parameters. One more solve carries that into every derivative.
        adjoint = curvature.solve(mean.by_modes - effects.mix(factor.T, effects.sums(slope)) / 2)
        shift = effects.times(effects.mix(factor, adjoint))
        indirect = np.multiply(weights, shift, out=move)
        slope /= 2
        indirect += slope
        by_factor = mean.by_factor + effects.outer(sums, adjoint)
        by_factor -= effects.outer(effects.sums(indirect), modes)
        by_factor -= curvature.determinant_slopes(1.0 if mean.by_width is None else mean.by_width)
        parts = [self.x @ np.subtract(mean.score, indirect, out=indirect), by_factor]
        if by_ancillary:
            through_modes = by_ancillary[1] @ shift - by_ancillary[2] @ variances / 2
            parts.append(np.array([mean.by_ancillary + density.constant_slope() + through_modes]))
        gradient = np.concatenate(parts)
        value = mean.value + density.constant - log_determinant / 2
        if not np.isfinite(gradient).all() or (with_value and not math.isfinite(value)):
            raise NotConverged
        error = effects.size * size**2
        return Evaluation(
            at, value, gradient, coef, modes, eta, score, weights, curvature, error=error
        )

    def _guess(self, fixed: Floats, factor: Floats, near: Evaluation) -> Floats:
        """The modes under a nearby point's quadratic approximation."""
        effects, curvature = self.pattern.effects, near.curvature
        if not np.array_equal(factor, curvature.factor):
            curvature = self.pattern.curvature(factor, curvature.products)
        working = near.eta - fixed
        working *= near.weights
        working += near.score
        return curvature.solve(effects.mix(factor.T, effects.sums(working)))

    def _quadrature(
        self, density: Density, eta: Floats, modes: Floats, curvature: Curvature
    ) -> _Averages:
        effects, groups = self.pattern.effects, self.pattern.first
        sd, widths = curvature.factor[0, 0], np.sqrt(curvature.inverse[0, 0])
        unit = effects.times(sd * widths)
        peak = groups.sums(density.loglik(eta)) - modes**2 / 2
        score, totals = np.zeros(len(eta)), np.zeros((5, groups.count))
        rule = _hermite(self.nodes)
        for span in slices(self.nodes, max(NODE_CELLS // len(eta), 1)):
            node, log_weight = rule[:, span, None]
            effect, moved = modes + node * widths, node * unit
            moved += eta
            height = groups.sums(density.loglik(moved)) - effect**2 / 2
            mass, own = np.exp(height - peak + log_weight), density.score(moved)
            if not mass.all():  # so far out, a score can overflow
                own[groups.expand(mass == 0)] = 0.0
            sums = effects.sums(own)
            pull = sd * sums - effect
            parts = np.array([np.ones_like(pull), sums * effect, pull, pull * node])
            totals[:4] += np.einsum("akg,kg->ag", parts, mass)
            if density.ancillary:
                totals[4] += np.sum(mass * groups.sums(density.by_ancillary(moved)[0]), axis=0)
            score += np.einsum("kn,kn->n", own, groups.expand(mass))
        by_sd, by_modes, by_width, by_ancillary = totals[1:] / totals[0]
        return _Averages(
            float(np.sum(peak + np.log(totals[0]))),
            score / groups.expand(totals[0]),
            by_sd.sum(keepdims=True),
            by_ancillary.sum(),
            by_modes,
            1 + widths * by_width,
        )

    def rough_root(self, point: Evaluation) -> Floats:
        end = len(point.at) - self.density.ancillary
        roots = [
            _root(point.curvature.information(self.x, point.weights)),
            _variance_root(point, slice(self.leading, end)),
        ]
        if self.density.ancillary:
            spread, mean = point.at[-1], np.exp(point.eta)
            excess = self.density.rows.weighted_sum((mean / (1 + spread**2 * mean)) ** 2)
            least = _least_information(spread, point.gradient[-1], 1 / mean.mean())
            roots.append(_root(np.full((1, 1), 2 * spread**2 * excess + least)))
        return np.asarray(block_diag(*roots))


@cache
def _hermite(count: int) -> Floats:
    """Nodes, and log weights that undo the normal density."""
    nodes, weights = roots_hermitenorm(count)
    return np.array([nodes, np.log(weights / math.sqrt(2 * math.pi)) + nodes**2 / 2])


@dataclass(frozen=True, eq=False)
class Normal(MarginalLikelihood):
    """ML or REML, with the coefficients profiled out. The last parameter is the residual log SD."""

    pattern: Pattern
    columns: Floats  # those of X and then the outcome, by rows
    rows: Rows  # for their weights
    is_restricted: bool

    @property
    def x(self) -> Floats:
        return self.columns[:-1]

    def evaluate(self, at: Floats, near: Evaluation | None, with_value: bool = True) -> Evaluation:
        effects, rows = self.pattern.effects, self.rows
        if at[-1] < LEAST_LOG_SD:
            raise NotConverged
        weights = rows.weigh(np.full(rows.nrows, math.exp(-2 * at[-1])))
        factor = effects.factor(at[:-1])
        curvature = self.pattern.curvature(factor, self.pattern.products(weights))
        left, fits = curvature.residuals(self.columns, weights)
        weighted = left * weights
        products = weighted @ left.T + fits @ fits.T
        root = _root(products[:-1, :-1])
        coef = root @ (products[-1, :-1] @ root)
        mix = np.append(-coef, 1)
        residuals, modes, sums = mix @ left, mix @ fits, effects.sums(weighted)
        score = residuals * weights
        squares, count = score @ residuals + modes @ modes, float(rows.copies().sum())

        value = -(squares + curvature.log_determinant) / 2 - count * at[-1]
        by_factor = effects.outer(mix @ sums, modes) - curvature.determinant_slopes()
        if self.is_restricted:
            count -= len(coef)
            value += np.linalg.slogdet(root)[1]
            by_factor += effects.outer(root.T @ sums[:-1], root.T @ fits[:-1])
        # Scaling every SD at once has a known derivative, which leaves that of the residuals'.
        gradient = np.append(by_factor, squares - count - by_factor @ at[:-1])
        value -= count * math.log(2 * math.pi) / 2
        if rows.weights is not None:
            value += rows.copies() @ np.log(rows.weights / rows.copies()) / 2
        if not np.isfinite(gradient).all():
            raise NotConverged
        eta = self.columns[-1] - residuals
        return Evaluation(at, value, gradient, coef, modes, eta, score, weights, curvature, root)

    def rough_root(self, point: Evaluation) -> Floats:
        return _variance_root(point, slice(-1), 2 * point.score / point.weights)


def _variance_root(point: Evaluation, span: slice, by_log_sd: Floats | None = None) -> Floats:
    """From the average of the observed and expected information, which needs no traces."""
    curvature, effects = point.curvature, point.curvature.effects
    columns = effects.variance_columns(effects.sums(point.score), curvature.factor)
    totals = curvature.products.sum(axis=-1).diagonal()
    noise = np.array([each.count for each in effects.groupings]) / totals  # of one level's effect
    least = _least_information(point.at[span], point.gradient[span], noise[effects.free[0]])
    if by_log_sd is not None:
        columns, least = np.vstack([columns, by_log_sd]), np.append(least, 1)
    return _root(curvature.information(columns, point.weights) / 2 + np.diag(least))


def _least_information(spread: Floats, slope: Floats, noise: Floats) -> Floats:
    """The average information vanishes at a spread of zero, which the true one does not.

    It also leaves out that a variance is the spread's square, so steps towards zero overshoot.
    """
    return (0.2 + np.maximum(-slope * spread, 0)) / (spread**2 + noise)


def _root(information: Floats) -> Floats:
    if (root := inverse_root(information)) is None:
        raise NotConverged
    return root
