"""Measures of predicted risks. Arrays stack and broadcast as in `area`; nothing is checked."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from glmreport.accuracy.area import ratio
from glmreport.accuracy.counts import Amounts, both_classes
from glmreport.data.columns import Floats, Ints
from glmreport.engine.links import LARGEST_EXPONENT
from glmreport.engine.newton import MOST_STEPS, Point, climb
from glmreport.engine.rows import STACK_CELLS
from glmreport.engine.threads import slices

QUICK_STEPS = 6


def prevalence_shift(sample_rate: float, prevalence: float) -> float:
    """What a change of the event rate adds to every log odds."""
    return float(logit(prevalence) - logit(sample_rate))


def at_prevalence(risk: Floats, sample_rate: float, prevalence: float) -> Floats:
    """Risks learnt where events make up `sample_rate`, moved to where they make up `prevalence`."""
    return np.asarray(expit(logit(risk) + prevalence_shift(sample_rate, prevalence)))


def restore_ties(risks: Floats) -> Floats:
    """Make risks equal that differ only by rounding.

    A matrix product can give identical rows results that differ in the last bits, according to
    where they stand. That would turn tied pairs into concordant and discordant ones.
    """
    ascending = np.sort(risks)
    gaps, upper = np.diff(ascending), ascending[1:]
    is_close = gaps <= upper * (1e-12 * (1 - upper) + 3e-16)
    if not (nudged := is_close & (gaps > 0)).any():
        return risks
    lowest = ascending[np.concatenate([[True], ~is_close])]
    moved = np.isin(risks, upper[nudged])
    restored = risks.copy()
    restored[moved] = lowest[np.searchsorted(lowest, risks[moved], "right") - 1]
    return restored


def squared_errors(y: Floats | float, risks: Floats) -> Floats:
    """Each row's part in the Brier score."""
    return (y - risks) ** 2


def log_losses(y: Floats | float, log_odds: Floats) -> Floats:
    """Each row's part in the log loss. Infinite if what happened was given no chance at all."""
    against = np.asarray(log_odds * (1 - 2 * y))
    if against.max(initial=0) > LARGEST_EXPONENT:
        return np.asarray(np.logaddexp(0, against))
    return np.asarray(np.log1p(np.exp(against, out=against), out=against))


def brier(risks: Floats, events: Amounts, non_events: Amounts | None = None) -> Floats:
    return _mean_loss(squared_errors, risks, *both_classes(events, non_events))


def log_loss(risks: Floats, events: Amounts, non_events: Amounts | None = None) -> Floats:
    return _mean_loss(log_losses, logit(risks), *both_classes(events, non_events))


def _mean_loss(loss: Callable[[float, Floats], Floats], scores: Floats, *classes: Floats) -> Floats:
    ones, zeros = (
        n * np.where(n > 0, loss(y, scores), 0) for y, n in zip((1, 0), classes, strict=True)
    )
    return ratio((ones + zeros).sum(axis=-1), np.add(*classes).sum(axis=-1))


def calibration_line(
    risks: Floats, events: Amounts, non_events: Amounts | None = None
) -> tuple[Floats, Floats]:
    """Intercept and slope of the logistic regression of the outcome on the logit of the risk.

    Risks of exactly 0 or 1 are left out. Where the risks separate the classes the slope is
    infinite and the intercept NaN; for constant risks or one class both are NaN.
    """
    return line_of_log_odds(logit(risks), *_as_shares(events, non_events))


def calibration_in_the_large(
    risks: Floats, events: Amounts, non_events: Amounts | None = None
) -> Floats:
    """The shift in log odds that makes the mean risk equal the event rate; NaN for one class."""
    return shift_of_log_odds(logit(risks), *_as_shares(events, non_events))


def line_of_log_odds(x: Floats, y: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """`calibration_line`, where `y` is the share of each row's weight that has the event."""
    lines = _regress(x, y, weights, has_slope=True)
    return lines[..., 0], lines[..., 1]


def shift_of_log_odds(x: Floats, y: Floats, weights: Floats | None) -> Floats:
    return _regress(x, y, weights, has_slope=False)[..., 0]


def _as_shares(events: Amounts, non_events: Amounts | None) -> tuple[Floats, Floats]:
    sizes = np.add(*both_classes(events, non_events))
    return events / np.where(sizes > 0, sizes, 1), sizes


def _regress(x: Floats, y: Floats, weights: Floats | None, has_slope: bool) -> Floats:
    """Intercepts and slopes on a last axis. Without `has_slope`, the slope is held at 1.

    Most lines lie a few plain Newton steps from perfect calibration, and steps that settle show
    that there is a maximum. Only the rest are checked for separation, and climbed with care.
    """
    weights = np.ones(x.shape[-1]) if weights is None else weights
    if not (usable := np.isfinite(x)).all():
        x, weights = np.where(usable, x, 0), weights * usable
    lines, total = np.array([0.0, 1.0]), weights.sum(axis=-1)
    for _ in range(QUICK_STEPS):
        step, determinant = _newton_step(lines, x, y, weights, has_slope)
        longest = np.abs(step).max(axis=-1, keepdims=True)
        is_sound = (determinant > (1e-4 * total) ** (1 + has_slope))[..., None] & (longest < 2)
        lines = np.where(is_sound, lines + step, np.nan)
        if not (longest > 1e-4).any():  # Newton's error is about the square of its last step
            break
    if (left := ~(is_sound & (longest <= 1e-4))[..., 0]).any():
        x, y, weights = (each[left] for each in np.broadcast_arrays(x, y, weights))
        lines[left] = _regress_with_care(x, y, weights, has_slope)
    return lines


@np.errstate(all="ignore")
def _newton_step(
    lines: Floats, x: Floats, y: Floats, weights: Floats, has_slope: bool
) -> tuple[Floats, Floats]:
    """The steps, and the determinant of the information. A bootstrap's time goes here."""
    sums: Floats = np.zeros(())
    for span in slices(x.shape[-1], max(STACK_CELLS // 2 * x.shape[-1] // x.size, 4096)):
        z, n = x[..., span], weights[..., span]
        risks = z * -lines[..., 1:]
        risks -= lines[..., :1]
        np.exp(risks, out=risks)
        risks += 1
        np.reciprocal(risks, out=risks)
        residuals, variances = y[..., span] - risks, np.multiply(risks, 1 - risks, out=risks)
        found = [np.vecdot(residuals, n), np.vecdot(variances, n)]
        if has_slope:
            n = n * z
            found += [np.vecdot(residuals, n), np.vecdot(variances, n), np.vecdot(variances * z, n)]
        sums = sums + np.array(np.broadcast_arrays(*found))
    if not has_slope:
        shifts = np.clip(sums[0] / np.maximum(sums[1], 1e-300), -10, 10)
        return np.multiply.outer(shifts, [1, 0]), sums[1]
    r, w, rz, wz, wzz = sums
    determinant = w * wzz - wz**2
    return np.stack([wzz * r - wz * rz, w * rz - wz * r], -1) / determinant[..., None], determinant


def _regress_with_care(x: Floats, y: Floats, weights: Floats, has_slope: bool) -> Floats:
    classes = weights * y > 0, weights * (1 - y) > 0
    lines, exists = np.full((len(x), 2), np.nan), classes[0].any(axis=1) & classes[1].any(axis=1)
    if has_slope:
        lows = np.array([x.min(axis=1, where=held, initial=np.inf) for held in classes])
        highs = np.array([x.max(axis=1, where=held, initial=-np.inf) for held in classes])
        exists &= highs.max(axis=0) - lows.min(axis=0) > 1e-10
        rising, falling = exists & (lows >= highs[::-1])
        lines[rising, 1], lines[falling, 1] = np.inf, -np.inf
        exists &= ~rising & ~falling
    x, y, weights = x[exists], y[exists], weights[exists]
    centre, start = np.zeros(len(x)), np.tile([0.0, 1.0], (len(x), 1))
    if has_slope:  # far from perfect calibration, a flat line is the safer start
        centre, rate = (np.average(each, axis=1, weights=weights) for each in (x, y))
        x, start = x - centre[:, None], np.outer(logit(rate), [1, 0])

    def point_at(lines: Floats, which: Ints, _: None) -> Point:
        z, share, n = x[which], y[which], weights[which]
        step, eta = _newton_step(lines, z, share, n, has_slope)[0], lines[:, :1] + z * lines[:, 1:]
        loss = np.vecdot(n, log_losses(0, eta) - share * eta)
        loss[~np.isfinite(step).all(axis=-1)] = np.nan
        is_last = ~(np.abs(step) > 1e-5 * (1 + np.abs(lines))).any(axis=-1)
        return Point(loss, 1e-11 * np.abs(loss), step, is_last)

    if exists.any():
        found, converged, _ = climb(point_at, start, MOST_STEPS)
        found[:, 0] -= found[:, 1] * centre
        lines[exists] = np.where(converged[:, None], found, np.nan)
    return lines
