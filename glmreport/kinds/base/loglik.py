"""A kind's log likelihood, and the search for its maximum."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.batch import step_together
from glmreport.engine.newton import STILL, TOLERANCE, NotConverged, Objective, Sweep, maximise
from glmreport.engine.rows import CACHED_ROWS, NEGLIGIBLE_MOVE, Rows, Summable

STACK = 8  # shortens the blocks, so that their columns stay in cache between two products


class LogLikelihood(ABC):
    """Functions of a block of rows and of the working parameters. It holds no rows itself.

    Sums are under the block's weights. Impossible parameters give NaN.
    """

    is_concave: ClassVar[bool] = True

    @abstractmethod
    def start(self) -> Floats:
        """Possible parameters, such as the fit without predictors."""

    @abstractmethod
    def deviance(self, block: Rows, theta: Floats) -> float:
        """Minus twice the log likelihood."""

    def score(self, block: Rows, theta: Floats) -> Floats:
        return np.asarray(block.weighted_sum(self.row_scores(block, theta).T))

    @abstractmethod
    def derivatives(self, block: Rows, theta: Floats) -> tuple[float, Floats, Floats]:
        """The deviance, the score and the information."""

    @abstractmethod
    def row_scores(self, block: Rows, theta: Floats) -> Floats:
        """Rows by parameters, without the weights."""

    @abstractmethod
    def margins(self, block: Rows, thetas: Floats) -> Floats:
        """Linear functions of the parameters, each of which raises a row's likelihood as it grows.

        A stack of parameters by margins by rows, with 0 where a row has fewer margins, and no
        offset. A direction that raises some and lowers none separates the rows.
        """

    def linear(self, block: Rows, thetas: Floats) -> Floats:
        """Like `margins`, and still whenever they are, but perhaps fewer."""
        return self.margins(block, thetas)

    def surface(self, rows: Summable) -> "Surface":
        return Surface(rows, self)

    def near(self, theta: Floats) -> Self:
        """Without concavity, which margins raise the likelihood depends on where the fit is."""
        return self

    def scores(self, rows: Summable, thetas: Floats) -> Floats:
        def sums(block: Rows) -> tuple[Floats]:
            return (np.array([self.score(block, theta) for theta in thetas]),)

        return rows.total(sums, STACK)[0]

    def deviances(self, rows: Summable, thetas: Floats) -> Floats:
        return rows.total(lambda block: (np.array([self.deviance(block, t) for t in thetas]),))[0]


@dataclass(frozen=True, eq=False)
class Surface(Objective):
    """A log likelihood over all its parameters, or over the `z` of `origin + free @ z`."""

    loglik: LogLikelihood
    origin: Floats | float = 0.0
    free: Floats | None = None

    def moved(self, z: Floats) -> Floats:
        """The change in the parameters, for `z` on the first axis."""
        return z if self.free is None else self.free @ z

    def at(self, z: Floats) -> Floats:
        return self.origin + self.moved(z)

    def sweep(self, theta: Floats, observed: bool = False) -> Sweep:
        loglik, at = self.loglik, self.at(theta)
        deviance, score, information, weight = self.rows.total(
            lambda block: (*loglik.derivatives(block, at), block.weight())
        )
        if self.free is not None:
            score, information = score @ self.free, self.free.T @ information @ self.free
        return Sweep(deviance, score, information, weight, [])

    def reach(self, theta: Floats, step: Floats, allowance: float = 1.0) -> float:
        """The largest move of a linear predictor, relative to `allowance` plus its own size."""
        loglik, both = self.loglik, np.array([self.moved(step), self.at(theta)])

        def largest(block: Rows) -> tuple[list[float]]:
            moves, sizes = np.abs(loglik.linear(block, both))
            return ([float((moves / (allowance + sizes)).max(initial=0))],)

        return max(self.rows.total(largest, STACK)[0])

    def hardly_moves(self, step: Floats) -> bool:
        """Worth a pass only among many rows in memory, and if the first of them agree."""
        loglik, move = self.loglik, self.moved(step)[None]

        def moves(block: Rows) -> tuple[bool]:
            return (not np.abs(loglik.linear(block, move)).max(initial=0) <= NEGLIGIBLE_MOVE,)

        if self.slack == 1 or not isinstance(rows := self.rows, Rows):
            return False
        return not (moves(rows.take(slice(CACHED_ROWS)))[0] or rows.total(moves, STACK)[0])

    def is_escaping(self, here: Sweep, theta: Floats, step: Floats) -> bool:
        return self.reach(theta, step) > STILL


def cheap_start(surface: Surface, start: Floats) -> Floats:
    """Fit a sample of many rows, then use its information for steps that need only the score."""
    rows, loglik = surface.rows, surface.loglik
    if (sample := rows.thinned()) is None:
        return start
    with suppress(NotConverged):  # a sample can lack a level that the whole has
        # The sample's own error is about one standard error for each parameter.
        rough = maximise(replace(surface, rows=sample, slack=1.0), start, 12, tolerance=len(start))
        thetas, converged = step_together(
            lambda thetas, _: loglik.scores(rows, thetas),
            rough.theta[None],
            sample.nrows / rows.nrows * rough.root @ rough.root.T,
            tolerance=100 * TOLERANCE * surface.slack * min(sample.weight() / sample.nrows, 1.0),
            min_gain=8,
        )
        if converged[0] or np.isfinite(loglik.deviances(rows, thetas)):
            return np.asarray(thetas[0])
    return start
