"""Exact detection of rows that some direction fits perfectly, by linear programming.

A direction d separates if it moves each row's linear predictor only the way that its outcome
pulls, and some row's strictly. The likelihood then rises for ever along d. Such directions form a
cone, and a quantity has an infinite limit only if the whole cone agrees on its sign.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.display.numbers import counted
from glmreport.engine.matrix import Matrix
from glmreport.engine.newton import NotConverged
from glmreport.errors import GlmReportError, quoted

# Margins are on columns of unit size and directions within the unit box.
VIOLATED = 1e-10
STRICT = 1e-8
ROWS_PER_ROUND = 200
MOST_WITNESSES = 50
MOST_IDLE_PROOFS = 5  # in a row that settle no other vector, before proofs are no longer shared


class Separated(GlmReportError):
    """Of rows in partitions, whose limiting fit cannot be had from sums."""

    def __init__(self, rows: int, columns: Sequence[int]) -> None:
        super().__init__(rows, columns)

    @classmethod
    def along(cls, rows: int, direction: Floats) -> "Separated":
        """`direction` is in units of each column's size."""
        shares = np.abs(direction)
        return cls(rows, np.flatnonzero(shares > 1e-3 * shares.max()).tolist())

    def __str__(self) -> str:
        return self.explained()

    def explained(self, labels: Sequence[str] = ()) -> str:
        rows, columns = self.args
        named = quoted(labels[column] for column in columns) if labels else "some terms"
        return (
            f"Separation: the outcome is predicted perfectly in {counted(rows, 'row')}, so the "
            f"estimate is infinite for {named}. Such a fit is not offered on partitioned data. "
            "Merge rare levels, leave those rows out, or drop the term."
        )


@dataclass(frozen=True, eq=False)
class Cone:
    """The directions `d @ null` that move no row of `x` against its sign."""

    x: Matrix
    signs: Floats  # 0 for a row that may not move at all
    null: Floats

    def margins(self, direction: Floats) -> Floats:
        moved = self.x.times(direction @ self.null)
        return np.where(self.signs == 0, -np.abs(moved), self.signs * moved)

    def walls(self, rows: Ints) -> Floats:
        """The rows' constraints, as `walls @ d >= 0`."""
        walls, signs = self.x.take(rows).times(self.null).T, self.signs[rows, None]
        walls[np.abs(walls) < 1e-12] = 0.0
        return np.vstack([walls * np.where(signs == 0, 1, signs), -walls[signs[:, 0] == 0]])

    def most_violated(self, direction: Floats, known: Ints) -> Ints:
        margins = self.margins(direction)
        margins[known] = 0.0
        rows = np.flatnonzero(margins < -VIOLATED)
        if len(rows) > ROWS_PER_ROUND:
            rows = rows[np.argpartition(margins[rows], ROWS_PER_ROUND)[:ROWS_PER_ROUND]]
        return rows

    def separated_rows(self, guess: Floats) -> tuple[Mask, Floats]:
        """Every row that some direction moves, and one direction that moves them all."""
        guess = guess / (np.abs(guess).max(initial=0.0) or 1.0)
        if (self.margins(guess) > STRICT).all():
            return np.ones(self.x.nrows, bool), guess
        separated, interior = np.zeros(self.x.nrows, bool), np.zeros(len(self.null))
        known = np.arange(0, self.x.nrows, self.x.nrows // ROWS_PER_ROUND + 1)
        while len(self.null) and not separated.all():
            pull = self.null @ self.x.sums(np.where(separated, 0.0, self.signs))
            direction, known = self._furthest(pull, known)
            moved = (self.margins(direction) > STRICT) & ~separated
            if not moved.any():
                break
            interior += direction
            separated |= moved
        return separated, interior

    def _furthest(self, pull: Floats, known: Ints) -> tuple[Floats, Ints]:
        """Maximise `pull @ d`. Few rows bind, so the programme holds only those found to."""
        from scipy.optimize import linprog

        while True:
            walls = self.walls(known)
            answer = linprog(
                -pull / (np.abs(pull).max() or 1.0),
                A_ub=-walls,
                b_ub=np.zeros(len(walls)),
                bounds=(-1, 1),
                method="highs-ds",
                options={"primal_feasibility_tolerance": VIOLATED},
            )
            if answer.x is None:
                raise NotConverged
            violated = self.most_violated(answer.x, known)
            if not len(violated):
                return answer.x, known
            known = np.concatenate([known, violated])

    def descent(self, unit: Floats, known: Ints, walls: Floats) -> tuple[Floats | None, Ints]:
        """A direction along which `unit @ d` falls; or None, and the rows that rule that out.

        By Farkas's lemma there is none exactly when `unit` is a non-negative combination of
        walls. The search starts from `walls`, which are those of the `known` rows.
        """
        from scipy.optimize import nnls

        with suppress(RuntimeError):  # out of iterations
            while True:  # each round adds rows
                shares = nnls(walls.T, unit, maxiter=10 * len(walls))[0]
                # SciPy 1.15 can misreport the residual and stop early, so both are checked here.
                residual = shares @ walls - unit
                if (distance := np.linalg.norm(residual)) < STRICT and shares.min() >= 0:
                    return None, known[shares > 0]
                direction = residual / distance
                if not ((walls @ direction).min() > -STRICT and unit @ direction < 0):
                    break
                violated = self.most_violated(direction, known)
                if not len(violated):
                    return direction, known
                known = np.concatenate([known, violated])
                walls = np.vstack([walls, self.walls(violated)])
        direction, known = self._furthest(-unit, known)
        return (direction, known) if unit @ direction < -STRICT else (None, known[:0])


@dataclass(frozen=True, eq=False)
class Separation:
    signs: Floats  # for each row: the sign of its infinite linear predictor, or 0
    cone: Cone  # of the separated rows, in working columns
    interior: Floats  # a direction of the cone that moves all those rows
    null: Floats  # the cone's directions as design coefficients
    sizes: Floats  # of the design's columns
    # Directions of the cone that left one vector open, and so are likely to leave others.
    _witnesses: list[Floats] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        return bool(self.signs.all())

    @cached_property
    def coef_limits(self) -> Floats:
        """What each design coefficient gains in the limit: 0, ±inf, or NaN if it is left open."""
        return self.limits(self.null.T)

    @cached_property
    def _nearest(self) -> tuple[Ints, Floats]:
        """The rows that are likeliest to bound the cone, and their walls."""
        rows = np.argsort(self.cone.margins(self.interior))[: ROWS_PER_ROUND + 2 * len(self.null)]
        return rows, self.cone.walls(rows)

    def limits(self, vectors: Floats, all_or_none: bool = False) -> Floats:
        """For each row v: the limit of `v @ d` far out in the cone: 0, ±inf, or else NaN.

        `all_or_none` stops at the first NaN, for a caller to whom the rest are then of no use.
        """
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        moving = np.flatnonzero(lengths)
        units = vectors[moving] / lengths[moving]
        # Only the sign that a vector has inside the cone can hold throughout it.
        inside = units @ self.interior
        signs = np.where(inside < 0, -1.0, 1.0)
        units *= signs[:, None]
        limits = np.zeros(len(vectors))
        limits[moving] = np.nan
        pending, idle = np.argsort(np.abs(inside)), 0  # the most doubtful first
        if self._witnesses:
            is_open = (units @ np.array(self._witnesses[:]).T < -STRICT).any(axis=1)
            if all_or_none and is_open.any():
                return limits
            pending = pending[~is_open[pending]]
        while len(pending):
            unit, first, pending = units[pending[0]], pending[0], pending[1:]
            direction, proof = self.cone.descent(unit, *self._nearest)
            if direction is not None:
                if len(self._witnesses) < MOST_WITNESSES:
                    self._witnesses.append(direction)
                if all_or_none:
                    break
                pending = pending[units[pending] @ direction > -STRICT]
                continue
            limits[moving[first]] = signs[first] * np.inf
            if idle < MOST_IDLE_PROOFS and len(pending):
                walls = self.cone.walls(proof) if len(proof) else unit[None]
                proved = _are_combinations(units[pending], walls)
                limits[moving[pending[proved]]] = signs[pending[proved]] * np.inf
                pending, idle = pending[~proved], 0 if proved.any() else idle + 1
        return limits


def _are_combinations(units: Floats, walls: Floats) -> Mask:
    """Which vectors are non-negative combinations of a few independent walls."""
    shares = np.maximum(units @ np.linalg.pinv(walls), 0.0)
    return np.asarray(np.linalg.norm(shares @ walls - units, axis=1) < STRICT)


def lone_separators(x: Matrix, escapes: Floats, candidates: Mask) -> Mask:
    """The candidate columns on which a threshold parts the rows as their outcomes pull."""
    x = x.keep(candidates)
    falling_low, falling_high = _ranges(x.take(escapes <= 0))
    rising_low, rising_high = _ranges(x.take(escapes >= 0))
    found = candidates.copy()
    # Exactly one of these holds for a separator. Both do for a constant.
    found[candidates] = (falling_high <= rising_low) != (rising_high <= falling_low)
    return found


def _ranges(x: Matrix) -> tuple[Floats, Floats]:
    """Each column's least and greatest entry."""
    low, high = np.full(x.ncols, np.inf), np.full(x.ncols, -np.inf)
    low[x.is_dense] = x.dense.min(axis=0, initial=np.inf)
    high[x.is_dense] = x.dense.max(axis=0, initial=-np.inf)
    for part in x.coded:
        counts = np.bincount(part.codes, minlength=part.width + 2)
        has_zero = counts[: part.width] + counts[-1] < x.nrows
        entries = part.scaled(np.where(part.codes > part.width, part.shared, 1.0))
        for ends, extreme, start in ((low, np.minimum, np.inf), (high, np.maximum, -np.inf)):
            found = np.full(len(counts), start)
            extreme.at(found, part.codes, entries)
            ends[part.span] = extreme(
                extreme(found[:-2], found[-1]), np.where(has_zero, 0.0, start)
            )
    return low, high


def in_pure_levels(x: Matrix, escapes: Floats) -> Mask:
    """The rows of each coded level that is separated by its own column."""
    found = np.zeros(x.nrows, bool)
    for part in x.coded:
        if part.shared:  # no level has a column of its own
            continue
        pulls = np.sign(part.scaled(escapes))
        totals = np.bincount(part.codes, pulls, part.width + 1)
        is_pure = np.abs(totals) == np.bincount(part.codes, minlength=part.width + 1)
        is_pure[-1] &= part.values is None  # rows with no column are a factor's reference level
        if is_pure.any():
            found |= is_pure[part.codes]
    return found
