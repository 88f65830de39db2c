"""Splines and polynomials as sums of powers."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from glmreport.data.columns import Floats, Numbers
from glmreport.engine.expressions import Expr, apply, estimate
from glmreport.formula.functions.polynomials import Orthogonal, Powers
from glmreport.formula.functions.restricted import RestrictedCubic
from glmreport.formula.functions.splines import Spline

Curve = Powers | Orthogonal | Spline | RestrictedCubic


@dataclass(frozen=True, eq=False)
class WrittenBasis:
    """A variable's columns as mixtures of simple expressions, among which None is the constant."""

    parts: list[Expr | None]
    mixtures: Floats  # parts by columns
    source: Expr


def basis_of(curve: Curve, x: Expr, in_pieces: bool) -> WrittenBasis:
    """Truncated powers are short, but cancel far from close knots. Pieces keep every digit."""
    if isinstance(curve, Powers):
        return WrittenBasis(
            [x**power for power in range(1, curve.degree + 1)], np.eye(curve.degree), x
        )
    if isinstance(curve, Orthogonal):
        return _orthogonal(curve, x)
    if isinstance(curve, Spline):
        knots = np.sort([*curve.boundary, *curve.interior])
        spline: Any = curve.curves()
        degree, is_natural = curve.degree, curve.natural
    else:
        from scipy.interpolate import CubicSpline

        knots, degree, is_natural = np.array(curve.knots), 3, True
        spline = CubicSpline(knots, curve(Numbers(knots)).expand(knots), bc_type="natural")
    knots, ties = np.unique(knots, return_counts=True)

    def taylor(at: float, power: int) -> Floats:
        return np.asarray(spline(at, power) / math.factorial(power))

    def jump(at: float, power: int) -> Floats:
        return taylor(at, power) - taylor(np.nextafter(at, -np.inf), power)

    low, high, powers = knots[0], knots[-1], range(1, degree + 1)
    parts: list[tuple[Expr | None, Floats]] = [(None, taylor(low, 0))]
    if in_pieces:
        if is_natural:
            parts.append((apply("positive", estimate(low) - x), -taylor(low, 1)))
            parts.append((apply("positive", _past(x, high)), taylor(high, 1)))
        for start, end in pairwise(knots):
            inside = _past(x, start)
            if is_natural or start > low:
                inside = apply("positive", inside)
            if is_natural or end < high:
                inside = apply("min", inside, estimate(end - start))
            parts += [(inside**power, taylor(start, power)) for power in powers]
        # So many tied knots break the curve.
        parts += [(_truncated(x, knot, 0), jump(knot, 0)) for knot in knots[ties > degree]]
    else:
        parts = [(None, taylor(low, 0) - low * taylor(low, 1)), (x, taylor(low, 1))]
        if is_natural:
            parts.append((_truncated(x, low, 3), taylor(low, 3)))
        else:
            parts += [(_past(x, low) ** power, taylor(low, power)) for power in powers[1:]]
        for knot, count in zip(knots[1:-1], ties[1:-1], strict=True):
            for power in range(max(degree + 1 - count, 0), degree + 1):
                parts.append((_truncated(x, knot, power), jump(knot, power)))
        if is_natural:
            parts.append((_truncated(x, high, 3), -taylor(high, 3)))
    return WrittenBasis([part for part, _ in parts], np.array([mixture for _, mixture in parts]), x)


def _past(x: Expr, point: float) -> Expr:
    return x - estimate(point) if point else x


def _truncated(x: Expr, knot: float, power: int) -> Expr:
    if not power:
        return apply("indicator", apply(">=", x, knot))
    return apply("positive", _past(x, knot)) ** power


def _orthogonal(curve: Orthogonal, x: Expr) -> WrittenBasis:
    """In powers about the mean, by the curve's own recurrence."""
    centre, degree = curve.shifts[0], len(curve.shifts)
    columns = [np.zeros(degree + 1), np.eye(degree + 1)[0]]
    for shift, norm, last in zip(curve.shifts, curve.norms, (0.0, *curve.norms), strict=False):
        before, current = columns[-2:]
        columns.append((np.roll(current, 1) + (centre - shift) * current - last * before) / norm)
    parts = [None, *(_past(x, centre) ** power for power in range(1, degree + 1))]
    return WrittenBasis(parts, np.transpose(columns[2:]) / math.sqrt(curve.count), x)
