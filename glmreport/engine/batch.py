"""Many nearby fits stepped together, so that each pass over the rows is one matrix product."""

from collections.abc import Callable, Sequence

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask

Secant = tuple[Floats, Floats]  # a step, and the fall in the score that it brought


def step_together(
    score: Callable[[Floats, Ints], Floats],
    start: Floats,
    inverse: Floats,
    tolerance: float,
    max_steps: int = 20,
    min_gain: float = 0.25,
    looks_ahead: bool = False,
) -> tuple[Floats, Mask]:
    """Drive K scores to zero by quasi-Newton steps. Gives the estimates and which converged.

    `score(thetas, which)` is the exact score of the problems numbered `which`. `inverse` is an
    approximate inverse information, shared (q, q) or one each (K, q, q); a singular one confines
    the steps to its range, which is how a constraint is held. A problem has converged when its
    step's squared length in standard errors is under `tolerance`. One whose step fails to shrink
    by `min_gain` is left at its best point for the ordinary solver. A direction that a problem's
    rows do not determine stays at its start and goes unnoticed: the caller must rule that out.
    With `looks_ahead`, a step ten times too long ends it too, if the next would be far too short.
    """
    answer, converged = start.copy(), np.zeros(len(start), bool)
    active, theta = np.arange(len(start)), start
    history: list[Secant] = []
    previous: Secant | None = None
    best = np.full(len(start), np.inf)
    for _ in range(max_steps):
        gradient = score(theta, active)
        if previous is not None:
            history.append((previous[0], previous[1] - gradient))
        with np.errstate(all="ignore"):
            step = quasi_newton_step(gradient, inverse, history)
            length = np.abs(np.vecdot(step, gradient))
        improved, done = length < best, length <= tolerance
        if looks_ahead and history:
            done |= (length <= 100 * tolerance) & (400 * length**2 <= tolerance * best)
        answer[active[improved]] = theta[improved]
        answer[active[done]] += step[done]
        converged[active[done]] = True
        going = (length * min_gain < best) & ~done
        if not going.any():
            break
        theta, previous, best = theta + step, (step, gradient), np.minimum(best, length)
        if not going.all():
            active, theta, best = active[going], theta[going], best[going]
            previous = (step[going], gradient[going])
            history = [(moved[going], fall[going]) for moved, fall in history]
            inverse = inverse[going] if inverse.ndim == 3 else inverse
    return answer, converged


def quasi_newton_step(gradient: Floats, inverse: Floats, history: Sequence[Secant]) -> Floats:
    """BFGS steps for a stack of problems, by the two-loop recursion."""
    shares = []
    for moved, fall in reversed(history):
        curvature = np.vecdot(moved, fall)
        scale = 1 / np.where(curvature > 0, curvature, np.inf)
        share = scale * np.vecdot(moved, gradient)
        gradient = gradient - share[:, None] * fall
        shares.append((scale, share))
    step = gradient @ inverse if inverse.ndim == 2 else (inverse @ gradient[..., None])[..., 0]
    for (moved, fall), (scale, share) in zip(history, reversed(shares), strict=True):
        step += (share - scale * np.vecdot(fall, step))[:, None] * moved
    return np.asarray(step)


def constrain(
    theta: Floats, root: Floats, normals: Floats, values: Floats
) -> tuple[Floats, Floats]:
    """A start for the fit under `normals @ theta = values`, and the directions that it blocks.

    The start is where the quadratic approximation about `theta` has its constrained maximum.
    `root` is an inverse root of the information, and the constraints must be independent.
    The directions are orthonormal columns, in the coordinates that `root` whitens.
    """
    blocked, triangle = np.linalg.qr((normals @ root).T)
    distances = np.linalg.solve(triangle.T, values - normals @ theta)
    return theta + root @ (blocked @ distances), blocked
