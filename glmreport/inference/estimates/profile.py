"""Profile-likelihood intervals, and the likelihood-ratio tests that agree with them."""

import math
from collections.abc import Generator, Iterator

import numpy as np

from glmreport.accuracy.intervals import critical_value
from glmreport.data.columns import Floats
from glmreport.display.progress import progress
from glmreport.model import Fitted, Likelihood, Parameters
from glmreport.model.capabilities import Constrained, Pin

# A search yields values of a coefficient, is sent the root of the likelihood-ratio statistic at
# each, and returns the bound.
Search = Generator[float, float, float]

MOST_TRIALS = 120
MOST_JUMPS = 2
GROWTH = 3.0
USUAL_FITS = 6  # for each coefficient


def profile(model: Fitted, likelihood: Likelihood, level: float) -> dict[str, Floats]:
    """`statistic lower upper`. The first is the chi-square for a coefficient of 0.

    As in R, aliased columns stay out, and a dispersion stays at its estimate.
    """
    parameters, size = model.parameters, len(model.parameters)
    columns = np.flatnonzero(~parameters.aliased).tolist()
    statistic, bounds = np.full(size, np.nan), np.repeat([[-np.inf], [np.inf]], size, axis=1)
    bounds[:, parameters.aliased] = np.nan

    def pin(column: int, value: float, near: Floats | None = None) -> Pin:
        return Pin(parameters.aliased | (np.arange(size) == column), column, value, near)

    def chi_square(fit: Constrained) -> float:
        return max(fit.deviance - likelihood.deviance, 0.0) / model.dispersion

    with progress(USUAL_FITS * len(columns), "Profiling", is_open_ended=True) as tick:
        at_zero = likelihood.in_batches([pin(column, 0.0) for column in columns], tick)
        statistic[columns] = list(map(chi_square, at_zero))
        searches = dict(_searches(parameters, statistic, critical_value(level, math.inf)))
        # All the searches advance together, so that their fits share each pass over the rows.
        pins = {key: pin(key[1], next(search)) for key, search in searches.items()}
        while pins:
            fits = dict(zip(pins, likelihood.in_batches([*pins.values()], tick), strict=True))
            pins = {}
            for key, fit in fits.items():
                try:
                    value = searches[key].send(math.sqrt(chi_square(fit)))
                except StopIteration as finished:
                    bounds[key] = finished.value
                else:
                    pins[key] = pin(key[1], value, fit.start)
    return {"statistic": statistic, "lower": bounds[0], "upper": bounds[1]}


def _searches(
    parameters: Parameters, at_zero: Floats, target: float
) -> Iterator[tuple[tuple[int, int], Search]]:
    """By side and column, for each bound that separation does not make infinite."""
    separation, se = parameters.separation, parameters.se()
    for column in np.flatnonzero(~parameters.aliased).tolist():
        limit = separation.coef_limits[column] if separation else 0.0
        for side, sign in enumerate((-1, 1)):
            if limit == 0:
                step = sign * target * se[column]
                yield (side, column), _outward(parameters.values[column], 0.0, step, target)
            elif separation and limit == -sign * math.inf:
                step = sign / separation.sizes[column]
                yield (side, column), _from_infinity(math.sqrt(at_zero[column]), step, target)


def _outward(start: float, height: float, step: float, target: float) -> Search:
    """From a value inside the interval. The root is nearly linear, which suits the secant method.

    Distances are in units of `step`. A fit that fails counts as too far.
    """
    inside, outside, distance = 0.0, math.inf, 1.0
    last, last_miss, jumps = 0.0, height - target, 0
    for trial in range(MOST_TRIALS):
        miss = (yield start + distance * step) - target
        inside, outside = (distance, outside) if miss < 0 else (inside, distance)
        slope = (miss - last_miss) / (distance - last)
        guess = distance - miss / slope if 0 < slope < math.inf else math.nan
        # The secant's error is proportional to the product of its two points' errors.
        if abs(miss) < 1e-3 and abs(miss * last_miss) < 1e-7 and not math.isnan(guess):
            return start + guess * step
        last, last_miss = distance, miss
        if inside > 1e9:
            return math.copysign(math.inf, step)
        if outside - inside < 1e-7 * inside:
            if (yield start + 1.00001 * inside * step) == math.inf:
                return start + inside * step  # the edge of the link's domain
            # A jump: the fit outside found a lesser peak, or none. Go on from this closer start.
            if (jumps := jumps + 1) > MOST_JUMPS:
                break
            outside, distance = math.inf, 1.05 * inside
        elif math.isinf(outside):
            distance = guess if inside < guess < GROWTH * inside else GROWTH * inside
        else:
            trusted = inside < guess < outside and (trial < 8 or trial % 2)
            distance = guess if trusted else (inside + outside) / 2
    return math.nan


def _from_infinity(height: float, step: float, target: float) -> Search:
    """The finite bound of an infinite estimate, given the root at 0. `step` leads away from it."""
    value, reach = 0.0, step
    for _ in range(MOST_TRIALS):
        if height < target:
            return (yield from _outward(value, height, reach / 2, target))
        value -= reach
        reach *= 2
        height = yield value
    return math.nan
