"""A model fitted again under hypotheses: in batches from the full fit, or else from scratch."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import null_space

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.engine.algebra import inverse_root
from glmreport.engine.batch import constrain, step_together
from glmreport.engine.newton import MOST_HALVINGS, NotConverged
from glmreport.engine.threads import slices
from glmreport.kinds.base.coordinates import WorkingFit
from glmreport.kinds.base.loglik import Surface
from glmreport.kinds.base.maximum import Maximum, find_maximum, highest, maxima
from glmreport.model import Fitted, Hypothesis, Likelihood
from glmreport.model.capabilities import Constrained, Pin

if TYPE_CHECKING:
    from glmreport.kinds.base.fitted import SummedFit

MOST_IN_BATCH = 48
BATCH_CELLS = 2**22  # of the directions that the fits' hypotheses block
# On the last step's squared length in standard errors. A deviance's error is far below that.
FOR_DEVIANCE, FOR_ESTIMATES = 1e-8, 1e-15
NEAR = 5.0  # standard errors


@dataclass(frozen=True, eq=False)
class ConstrainedRefits(Likelihood):
    """Starts are working parameters, and NaN unless all of them are finite."""

    model: Fitted
    tolerance: float = FOR_DEVIANCE

    @property
    @abstractmethod
    def _fit(self) -> WorkingFit: ...

    @property
    @abstractmethod
    def _is_concave(self) -> bool: ...

    @abstractmethod
    def _scores(self, thetas: Floats) -> Floats:
        """Of the limiting fit, if the model is separated."""

    @abstractmethod
    def _deviances(self, thetas: Floats) -> Floats: ...

    @abstractmethod
    def _from_scratch(self, pin: Pin, hypothesis: Hypothesis) -> Constrained: ...

    @property
    def deviance(self) -> float:
        return self.model.deviance

    def ratio_against(self, small: Fitted | None) -> float:
        return (small.deviance if small else self.model.null_deviance) - self.model.deviance

    def constrained(self, pins: Sequence[Pin]) -> list[Constrained]:
        widest = max((int(pin.columns.sum()) for pin in pins), default=0)
        size = max(1, min(MOST_IN_BATCH, BATCH_CELLS // (self.model.rank * widest + 1)))
        return [found for span in slices(len(pins), size) for found in self._batch(pins[span])]

    def _batch(self, pins: Sequence[Pin]) -> list[Constrained]:
        parameters = self.model.parameters
        binding = {}
        for pin in pins:
            own = pin.columns & ~parameters.aliased
            is_free = own.sum() == 1 and parameters.left_open[own].all()
            if not is_free and (hypothesis := parameters.pinning(pin.columns, pin.value)).df:
                binding[pin] = hypothesis
        found = self._solve(binding) if binding else {}
        unchanged = Constrained(self.deviance, self._finite(self._fit.theta))
        return [found.get(pin, unchanged) for pin in pins]

    def _solve(self, pins: dict[Pin, Hypothesis]) -> dict[Pin, Constrained]:
        found = {}
        if warm := {pin: each for pin, each in pins.items() if self._can_step_to(each)}:
            thetas, converged = self._step(warm)
            reached = self._deviances(thetas)
            for pin, theta, deviance, done in zip(warm, thetas, reached, converged, strict=True):
                if done and math.isfinite(deviance):
                    found[pin] = Constrained(float(deviance), self._finite(theta))
        return found | {pin: self._from_scratch(pin, pins[pin]) for pin in pins if pin not in found}

    def _working(self, hypothesis: Hypothesis) -> Hypothesis:
        return replace(hypothesis, normals=self._fit.basis.of_working(hypothesis.normals))

    def _nearest(self, hypothesis: Hypothesis, near: Floats | None) -> tuple[Floats, Floats]:
        """A start that obeys the hypothesis, and the whitened directions that it blocks."""
        fit, working = self._fit, self._working(hypothesis)
        theta = fit.theta if near is None or np.isnan(near).any() else near
        return constrain(theta, fit.root, working.normals, working.values)

    def _can_step_to(self, hypothesis: Hypothesis) -> bool:
        parameters, normals = self.model.parameters, hypothesis.normals
        # A hypothesis that leaves every separating direction open is about the limiting fit alone.
        if parameters.are_separated(normals).any():
            return False
        if self._is_concave:
            return True
        # Otherwise a vanishing score, far from the estimate, need not mark a maximum.
        gap = normals @ parameters.finite - hypothesis.values
        distance = np.linalg.lstsq(normals @ parameters.covariance.model_root, gap)[0]
        return bool(distance @ distance <= NEAR**2 * self._unit)

    @property
    def _unit(self) -> float:
        """The deviance that one standard error is worth."""
        return self.model.dispersion if self.model.df_resid else 1.0

    def _step(self, pins: dict[Pin, Hypothesis], pull: Floats | float = 0.0) -> tuple[Floats, Mask]:
        """Drive each score to `pull`."""
        nearest = [self._nearest(hypothesis, pin.near) for pin, hypothesis in pins.items()]
        root, starts = self._fit.root, np.array([start for start, _ in nearest])
        size = root.shape[1]
        blocked = np.zeros((len(pins), size, max(each.shape[1] for _, each in nearest)))
        for padded, (_, each) in zip(blocked, nearest, strict=True):
            padded[:, : each.shape[1]] = each

        # In whitened coordinates the fits share one information, and differ only by a projection.
        def projected(vectors: Floats, which: Ints | slice) -> Floats:
            own = blocked[which]
            return np.asarray(vectors - (vectors[:, None] @ own @ own.mT)[:, 0])

        def thetas(moves: Floats, which: Ints | slice) -> Floats:
            return np.asarray(starts[which] + projected(moves, which) @ root.T)

        def free_scores(moves: Floats, which: Ints) -> Floats:
            whitened = (self._scores(thetas(moves, which)) - pull) @ root
            # At the edge of a link's domain, the rounding of a vast score drowns its free part.
            whitened[1e-30 * np.vecdot(whitened, whitened) > tolerance] = np.nan
            return projected(whitened, which)

        unmoved, tolerance = np.zeros((len(pins), size)), self.tolerance * self._unit
        with np.errstate(all="ignore"):
            moves, converged = step_together(free_scores, unmoved, np.eye(size), tolerance, 40)
        return thetas(moves, slice(None)), converged

    def _finite(self, theta: Floats) -> Floats:
        return theta * np.nan if self._fit.separation else theta


@dataclass(frozen=True, eq=False)
class SummedLikelihood(ConstrainedRefits):
    model: "SummedFit"

    @property
    def _fit(self) -> Maximum:
        return self.model.estimate

    @property
    def _is_concave(self) -> bool:
        return self._fit.loglik.is_concave

    @property
    def profiles_limits(self) -> bool:
        return self._is_concave

    def _can_step_to(self, hypothesis: Hypothesis) -> bool:
        # Without concavity, a constraint can bring a parameter back from its limit.
        is_open = self._fit.separation is not None and not self._is_concave
        return not is_open and super()._can_step_to(hypothesis)

    def _scores(self, thetas: Floats) -> Floats:
        return self._fit.loglik.scores(self._fit.summable, thetas + self._fit.far)

    def _deviances(self, thetas: Floats) -> Floats:
        return self._fit.loglik.deviances(self._fit.summable, thetas + self._fit.far)

    @np.errstate(all="ignore")
    def _from_scratch(self, pin: Pin, hypothesis: Hypothesis) -> Constrained:
        fit = self._fit
        theta = fit.theta if pin.near is None else pin.near
        if fit.separation or np.isnan(theta).any():
            theta = fit.loglik.start() if self._is_concave else fit.near_limit
        starts = [theta] if self._is_concave else [theta, fit.loglik.start()]
        under = partial(self._under, self._working(hypothesis))
        try:
            found = highest(maxima(lambda start: find_maximum(under(start), fit.basis), starts))
        except NotConverged:
            return Constrained(math.nan, fit.theta * np.nan)
        return Constrained(found.deviance, found.theta * (np.nan if found.separation else 1))

    def _under(self, hypothesis: Hypothesis, theta: Floats) -> Surface:
        """The likelihood under a hypothesis, with its origin at possible parameters near `theta`.

        The straight way there may not be possible, as when it takes a threshold past the next.
        Part of the way along, the information has grown and turns the path aside.
        """
        whole, normals = self._fit.loglik.surface(self._fit.summable), hypothesis.normals
        # Near a limit the information is all but singular, and rounding would break the hypothesis.
        floor = 0.0 if self._is_concave else 1e-4 * whole.sweep(whole.loglik.start()).information
        for _ in range(MOST_HALVINGS):
            if (root := inverse_root(whole.sweep(theta).information + floor)) is None:
                break
            way = constrain(theta, root, normals, hypothesis.values)[0] - theta
            if np.isfinite(whole.loglik.deviances(whole.rows, (theta + way)[None])):
                return replace(whole, origin=theta + way, free=free_directions(root, normals))
            trials = theta + np.outer(0.5 ** np.arange(1, 20), way)
            theta = trials[np.isfinite(whole.loglik.deviances(whole.rows, trials)).argmax()]
        raise NotConverged


def free_directions(root: Floats, normals: Floats) -> Floats:
    """The changes that keep `normals @ theta`, each one standard error long."""
    whitened = normals @ root
    return np.asarray(root @ null_space(whitened / np.linalg.norm(whitened, axis=1, keepdims=True)))
