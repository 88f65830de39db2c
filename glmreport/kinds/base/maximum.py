"""The maximum of a log likelihood, or its limit where the rows are separated.

The limit is found as an ordinary maximum, after a move along the separating directions that is so
long that the margins which it raises no longer count.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from glmreport.data.columns import Floats, Mask
from glmreport.engine.algebra import inverse_root
from glmreport.engine.matrix import Matrix
from glmreport.engine.newton import MOST_STEPS, USUAL_STEPS, NotConverged, Solution, maximise
from glmreport.engine.rows import Rows, Summable, in_memory
from glmreport.engine.separation import Cone, Separated, Separation
from glmreport.engine.threads import serial_blas, slices
from glmreport.kinds.base.coordinates import Coordinates
from glmreport.kinds.base.loglik import LogLikelihood, Surface, cheap_start

FAR = 500.0  # the least of the separated margins
SUSPECT = 2.5  # after the usual steps, a margin on its way to infinity is past this under any link
DISTANT = 12.0  # and few finite ones are past this
FLAT = 1e-11  # a direction's squared margins, relative to those of its parts
MOVED = 1e-3  # of a margin, in one step of a fit that should have settled
# Among many rows, a last step of 1e-5 standard errors leaves the information as it is.
MANY_ROWS, SLACK = 50_000, 1e5
WALL_CELLS = 2**19
SAME = 1e-9  # the relative difference of two deviances at one maximum


@dataclass(frozen=True, eq=False)
class Maximum:
    """In working parameters. Under separation `theta` is the finite part of `theta + far`."""

    summable: Summable
    loglik: LogLikelihood
    basis: Coordinates
    theta: Floats
    root: Floats  # of the inverse information
    deviance: float
    far: Floats | float = 0.0
    separation: Separation | None = None

    @property
    def rank(self) -> int:
        return len(self.theta)

    @property
    def near_limit(self) -> Floats:
        """The estimate; or a point on the way to it, from which steps can still return."""
        return self.theta + self.far * DISTANT / FAR


@serial_blas
@np.errstate(all="ignore")
def find_maximum(surface: Surface, basis: Coordinates, start: Floats | None = None) -> Maximum:
    """From the likelihood's own start by default; or, given `free` directions, from the origin."""
    if surface.free is None:
        if surface.rows.nrows >= MANY_ROWS:
            surface = replace(surface, slack=SLACK)
        start = cheap_start(surface, surface.loglik.start() if start is None else start)
    else:
        start = np.zeros(surface.free.shape[1])
    try:
        return _as_maximum(surface, basis, maximise(surface, start, USUAL_STEPS))
    except NotConverged as stopped:
        assert stopped.theta is not None
        z = stopped.theta
    if not surface.loglik.is_concave:
        return _supremum(surface, basis, z)
    if not isinstance(surface.rows, Rows):
        _refuse_separation(surface, basis, z)
    with suppress(NotConverged):
        if limit := _limit(surface, basis, z, SUSPECT):
            return limit
        return _as_maximum(surface, basis, maximise(surface, z, MOST_STEPS))
    if limit := _limit(surface, basis, z, -np.inf):
        return limit
    raise NotConverged


def maxima(fit_from: Callable[[Floats], Maximum], starts: Iterable[Floats]) -> list[Maximum]:
    """From those starts that lead to one."""
    found = []
    for start in starts:
        with suppress(NotConverged, Separated):
            found.append(fit_from(start))
    if not found:
        raise NotConverged
    return found


def highest(found: list[Maximum]) -> Maximum:
    """Among equal maxima it is the first."""
    least = min(each.deviance for each in found)
    return next(each for each in found if each.deviance <= least * (1 + SAME))


def _supremum(surface: Surface, basis: Coordinates, z: Floats) -> Maximum:
    """Without concavity, a limit counts only if it is as good as the point that steps reach."""
    try:
        return _as_maximum(surface, basis, maximise(surface, z, 2 * USUAL_STEPS))
    except NotConverged as stopped:
        assert stopped.theta is not None
        z = stopped.theta
    (reached,) = surface.loglik.deviances(surface.rows, surface.at(z)[None])
    near = replace(surface, loglik=surface.loglik.near(surface.at(z)))
    for least in (DISTANT, SUSPECT, -np.inf):
        with suppress(NotConverged):
            limit = _limit(near, basis, z, least)
            if limit and limit.deviance <= reached * (1 + 1e-10):
                return limit
    raise NotConverged(surface.at(z))


def _as_maximum(surface: Surface, basis: Coordinates, found: Solution) -> Maximum:
    theta, root = surface.at(found.theta), surface.moved(found.root)
    return Maximum(surface.rows, surface.loglik, basis, theta, root, found.deviance)


def _limit(surface: Surface, basis: Coordinates, z: Floats, least: float) -> Maximum | None:
    """The limiting fit, if some direction separates margins that are above `least` at `z`."""
    if not isinstance(rows := surface.rows, Rows) or not len(z):
        return None
    suspect = least < surface.loglik.margins(rows, surface.at(z)[None])[0].T  # rows by margins
    sizes = np.sqrt(_gram(surface, np.ones_like(suspect), len(z)).diagonal())
    sizes[sizes == 0] = 1.0
    null, _ = _split(surface, ~suspect, sizes)
    if not len(null):
        return None
    found, interior = _cone(surface, suspect, null).separated_rows(null @ (z * sizes**2))
    if not found.any():
        return None

    separated = suspect.copy()
    separated[suspect] = found
    direction = interior @ null
    null, rest = _split(surface, ~separated, sizes)
    cone, interior = _cone(surface, separated, null), null @ (direction * sizes**2)
    interior *= FAR / cone.margins(interior).min()
    far = surface.moved(interior @ null)
    beyond = replace(surface, origin=surface.origin + far, free=surface.moved(rest.T))
    solution = maximise(beyond, rest @ (z * sizes**2), MOST_STEPS)

    directions, signs = basis.directions(surface.moved(null.T)), separated.any(axis=1).astype(float)
    separation = Separation(signs, cone, interior, directions, basis.aliasing.sizes)
    finite = _as_maximum(replace(beyond, origin=surface.origin), basis, solution)
    return replace(finite, far=far, separation=separation)


def _walls(surface: Surface, chosen: Mask, directions: Floats) -> Iterator[Floats]:
    """How the chosen margins change along each direction, a few rows at a time."""
    rows, thetas = in_memory(surface.rows), surface.moved(directions.T).T
    size = max(WALL_CELLS // (len(thetas) * chosen.shape[1]), 16)
    for span in slices(rows.nrows, size):
        yield surface.loglik.margins(rows.take(span), thetas).T[chosen[span]]


def _gram(surface: Surface, chosen: Mask, size: int) -> Floats:
    """The mean products of the margins, of which those not chosen count as 0."""
    products = (walls.T @ walls for walls in _walls(surface, chosen, np.eye(size)))
    return np.asarray(sum(products) / chosen.size)


def _split(surface: Surface, kept: Mask, sizes: Floats) -> tuple[Floats, Floats]:
    """The directions that move no `kept` margin, and the rest; orthonormal under `sizes`."""
    spread, axes = np.linalg.eigh(_gram(surface, kept, len(sizes)) / np.outer(sizes, sizes))
    return axes.T[spread < FLAT] / sizes, axes.T[spread >= FLAT] / sizes


def _cone(surface: Surface, chosen: Mask, null: Floats) -> Cone:
    walls = np.concatenate(list(_walls(surface, chosen, null)))
    return Cone(Matrix(walls), np.ones(len(walls)), np.eye(len(null)))


def _refuse_separation(surface: Surface, basis: Coordinates, z: Floats) -> None:
    """By sums alone: after many steps, the next is a separating direction if there is one."""
    here = surface.sweep(z)
    root, loglik = inverse_root(here.information), surface.loglik
    # With no information left, the parameters themselves have grown along that direction.
    step = surface.moved(z if root is None else root @ (here.score @ root))

    def moves(block: Rows) -> tuple[int, int]:
        (moved,) = loglik.margins(block, step[None])
        return int((moved > MOVED).any(axis=0).sum()), int((moved < -MOVED).sum())

    drawn, against = surface.rows.total(moves)
    if drawn and not against:
        raise Separated.along(drawn, basis.to_design(step) * basis.aliasing.sizes)
