"""The tests of a generalised linear model, and its constrained fits from scratch."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.algebra import inverse_root
from glmreport.engine.newton import MOST_STEPS
from glmreport.engine.rows import Rows, Summable
from glmreport.errors import GlmReportError
from glmreport.kinds.base.refits import FOR_ESTIMATES, ConstrainedRefits
from glmreport.kinds.glm.families import Family
from glmreport.kinds.glm.nesting import embedding
from glmreport.kinds.glm.solving import solver
from glmreport.kinds.glm.solving.estimate import Estimate
from glmreport.kinds.glm.solving.least_deviance import fit_from_scratch
from glmreport.kinds.glm.solving.sweep import deviances, scores, sweep
from glmreport.model import Fitted, Hypothesis
from glmreport.model.capabilities import Constrained, Pin

if TYPE_CHECKING:
    from glmreport.kinds.glm.fitted import GlmFit

KEPT_CELLS = 2**25  # of the designs of fits that are kept to start from


@dataclass(frozen=True, eq=False)
class GlmLikelihood(ConstrainedRefits):
    model: "GlmFit"
    _latest: dict[int, Estimate] = field(default_factory=dict)  # of a separated model, by `held`

    tests: ClassVar[tuple[str, ...]] = ("lr", "wald", "score", "F")

    @property
    def held(self) -> tuple[str, ...]:
        return tuple(self.model.parameters.ancillary)

    def ratio_against(self, small: Fitted | None) -> float:
        model = self.model
        if self.held:  # deviances at different shapes are not on one scale
            return 2 * (model.loglik - (small.loglik if small else model.null_loglik))
        return super().ratio_against(small)

    def score_against(self, small: Fitted) -> float:
        inner = cast("GlmFit", small).estimate
        if inner.separation:
            return math.nan
        return _score(
            self.model.estimate.summable, inner.family, embedding(inner, self.model.estimate)[1]
        )

    def score_statistics(self, pins: Sequence[Pin], larger: Sequence[Hypothesis]) -> list[float]:
        fits = replace(self, tolerance=FOR_ESTIMATES).constrained(pins)
        return [
            _score(
                self.model.estimate.summable,
                self.model.family,
                fit.start,
                self._working(each).normals,
            )
            for fit, each in zip(fits, larger, strict=True)
        ]

    @property
    def _fit(self) -> Estimate:
        return self.model.estimate

    @property
    def _is_concave(self) -> bool:
        return self.model.family.is_concave

    def _scores(self, thetas: Floats) -> Floats:
        return scores(self._fit.regular_rows, self.model.family, thetas)

    def _deviances(self, thetas: Floats) -> Floats:
        return deviances(self._fit.regular_rows, self.model.family, thetas)

    @cached_property
    def _design_rows(self) -> Summable:
        return self.model.summable_in()

    def _from_scratch(self, pin: Pin, hypothesis: Hypothesis) -> Constrained:
        model, family, free = self.model, self.model.family, ~pin.columns
        coef, basis = np.zeros(len(free)), model.estimate.basis
        if pin.held is not None:
            coef[pin.held] = pin.value
        rows = self._design_rows.map(
            lambda part: replace(
                part,
                x=part.x.keep(free),
                offset=part.offset if pin.held is None else part.eta(coef),
            )
        )
        if isinstance(fit := self._fit_rows(rows, pin.held), Estimate):
            deviance = fit.deviance
            coef[free] = np.nan if fit.separation else fit.basis.to_design(fit.theta)
        else:
            deviance, coef[free] = fit, np.nan
        if math.isnan(deviance) or not family.is_concave:
            # A large offset can defeat a cold start, or lead it to a lesser peak.
            start = model.parameters.finite
            if not model.parameters.are_separated(hypothesis.normals).any():
                start = basis.to_design(self._nearest(hypothesis, pin.near)[0])
            with suppress(GlmReportError), np.errstate(all="ignore"):
                warm = solver.newton(rows, family, start[free], MOST_STEPS)
                if not warm.deviance >= deviance:
                    deviance, coef[free] = warm.deviance, warm.theta
        if np.isnan(coef).any():
            return Constrained(deviance, np.full(model.rank, np.nan))
        return Constrained(deviance, coef if basis.kept.all() else basis.to_working @ coef)

    def _fit_rows(self, rows: Summable, held: int | None) -> Estimate | float:
        """The same rows are separated all along a profile, so they are looked for only once."""
        fit: Estimate | float | None = None
        if held in self._latest and isinstance(rows, Rows) and rows.offset is not None:
            with suppress(GlmReportError):
                fit = self._latest[held].with_offset(rows.offset)
        if fit is None:
            fit = fit_from_scratch(rows, self.model.family)
        is_reusable = self.model.estimate.separation and self.model.family.is_concave
        if held is not None and is_reusable and isinstance(fit, Estimate):
            self._latest[held] = fit
            if len(self._latest) * rows.example.x.dense.size > KEPT_CELLS:
                del self._latest[held]
        return fit


def _score(rows: Summable, family: Family, theta: Floats, normals: Floats | None = None) -> float:
    """Rao's statistic at `theta`, against the whole model or the part that fixes `normals`."""
    if not np.isfinite(theta).all():
        return math.nan
    sums = sweep(rows, family, theta)
    root = inverse_root(sums.information)
    if root is None:
        return math.nan
    whitened = sums.score @ root
    if normals is not None and len(normals):
        blocked = np.linalg.qr((normals @ root).T)[0]
        whitened -= blocked @ (whitened @ blocked)
    return float(whitened @ whitened)
