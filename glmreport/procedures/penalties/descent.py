"""A stack of penalised problems, moved together from one strength to the next."""

import numpy as np

from glmreport.data.columns import Floats, Ints
from glmreport.engine.newton import MOST_STEPS, NotConverged, Point, climb
from glmreport.procedures.penalties.problems import Problems
from glmreport.procedures.penalties.quadratic import penalised_step

RENEWAL = 8  # strengths between two curvatures
SHARED_FROM = 40  # rows for each column, from which a fold's curvature is near that of all the rows
QUICK_STEPS, LEAST_GAIN = 10, 0.3


class Descent:
    """Proximal Newton steps on an old curvature, so that most strengths cost one pass or two."""

    def __init__(self, problems: Problems, start: Floats) -> None:
        self.problems = problems
        self.thetas = np.where(problems.varies, start, 0.0)
        self._scores = problems.scores(self.thetas)  # later, the quadratic model's
        self._drift = np.zeros(self.thetas.shape)  # its error over the last move, likely to recur
        self._is_shared = problems.rows.nrows >= SHARED_FROM * problems.rows.ncols
        self._curvature = problems.curvature(self.thetas, self._is_shared)
        self._age = 0

    def move_to(self, strength: float, tolerance: float) -> Floats:
        """The estimates, once a step would lower no mean deviance by more than `tolerance`."""
        self._age += 1
        if self._age > RENEWAL:
            self._curvature, self._age = self.problems.curvature(self.thetas, self._is_shared), 0
        if not self._quickly(strength, tolerance):
            self._carefully(strength, tolerance)
        return self.thetas

    def _step(
        self, strength: float, thetas: Floats, scores: Floats
    ) -> tuple[Floats, Floats, float]:
        """The new estimates and scores, and the greatest squared length of a step."""
        problems = self.problems
        l1, l2 = strength * problems.lasso, strength * problems.ridge
        new, reached = penalised_step(self._curvature, thetas, scores, l1, l2, problems.varies)
        steps = new - thetas
        return new, reached, float(np.vecdot(steps, scores - reached + l2 * steps).max())

    def _quickly(self, strength: float, tolerance: float) -> bool:
        thetas, expected, _ = self._step(strength, self.thetas, self._scores + self._drift)
        last = np.inf
        for passes in range(QUICK_STEPS):
            scores = self.problems.scores(thetas)
            if not np.isfinite(scores).all():
                break
            if not passes:
                self._drift += scores - expected
            thetas, scores, length = self._step(strength, thetas, scores)
            if length <= tolerance:
                self.thetas, self._scores = thetas, scores
                self._age += passes**2  # slow steps show that the curvature has changed
                return True
            if not length < LEAST_GAIN * last:
                break
            last = length
        return False

    def _carefully(self, strength: float, tolerance: float) -> None:
        """Each problem's own curvature at every step, and no step that raises the objective."""

        def point_at(joined: Floats, _: Ints, last: Floats | None) -> Point:
            thetas = joined.reshape(self.thetas.shape)  # the problems' sum is one problem
            total = self.problems.objectives(thetas, strength).sum(keepdims=True)
            new, length, rounding = thetas, np.inf, 1e-12 * total
            if last is None or total <= last + rounding:  # or else the step is about to be halved
                self._curvature = self.problems.curvature(thetas)
                new, self._scores, length = self._step(
                    strength, thetas, self.problems.scores(thetas)
                )
            return Point(
                total, rounding, new.ravel() - joined, np.array([length <= tolerance]), total
            )

        found, converged, _ = climb(point_at, self.thetas.reshape(1, -1), MOST_STEPS)
        if not converged[0]:
            raise NotConverged
        self.thetas, self._drift[:], self._age = found.reshape(self.thetas.shape), 0.0, 0
