"""Exact detection of rows that some direction fits perfectly, by linear programming.

A direction d separates if it moves each row's linear predictor only the way that its outcome
pulls, and some row's strictly. The likelihood then rises for ever along d. Such directions form a
cone, and a quantity has an infinite limit only if the whole cone agrees on its sign.
"""

from dataclasses import dataclass

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.engine.matrix import Matrix
from glmreport.engine.solver import NotConverged

# Margins are on columns of unit size and directions within the unit box.
VIOLATED = 1e-10
STRICT = 1e-8
ROWS_PER_ROUND = 200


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

    def separated_rows(self) -> tuple[Mask, Floats]:
        """Every row that some direction moves, and the first such direction found."""
        separated, first = np.zeros(self.x.nrows, bool), np.zeros(len(self.null))
        known = np.arange(0, self.x.nrows, self.x.nrows // ROWS_PER_ROUND + 1)
        while len(self.null) and not separated.all():
            pull = self.null @ self.x.sums(np.where(separated, 0.0, self.signs))
            direction, known = self._furthest(pull, known)
            moved = (self.margins(direction) > STRICT) & ~separated
            if not moved.any():
                break
            first = first if separated.any() else direction
            separated |= moved
        return separated, first @ self.null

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

    def limits(self, vectors: Floats) -> Floats:
        """For each row v: the limit of `v @ d` far out in the cone: 0, ±inf, or else NaN."""
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        moving = np.flatnonzero(lengths)
        units = vectors[moving] / lengths[moving]
        _, first, kind = np.unique(units.round(10), axis=0, return_index=True, return_inverse=True)
        known = np.zeros(1, np.intp)
        walls = self.walls(known)

        def never_falls(unit: Floats) -> bool:
            # By Farkas's lemma, exactly when it is a non-negative combination of the walls.
            from scipy.optimize import nnls

            nonlocal known, walls
            while True:
                shares, distance = nnls(walls.T, unit, maxiter=100 * len(walls))
                if distance < STRICT:
                    return True
                violated = self.most_violated((shares @ walls - unit) / distance, known)
                if not len(violated):
                    return False
                known = np.concatenate([known, violated])
                walls = np.vstack([walls, self.walls(violated)])

        by_kind = [
            np.inf if never_falls(unit) else -np.inf if never_falls(-unit) else np.nan
            for unit in units[first]
        ]
        limits = np.zeros(len(vectors))
        limits[moving] = np.array(by_kind)[kind]
        return limits


@dataclass(frozen=True, eq=False)
class Separation:
    signs: Floats  # for each row: the sign of its infinite linear predictor, or 0
    cone: Cone  # in working columns
    null: Floats  # the cone's directions as design coefficients
    sizes: Floats  # of the design's columns
    example: Floats  # one separating direction, as design coefficients

    @property
    def is_complete(self) -> bool:
        return bool(self.signs.all())
