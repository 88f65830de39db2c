"""Refits with some coefficients held. Variances are estimated afresh, and never by REML."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from glmreport.errors import GlmReportError
from glmreport.model import Fitted, Likelihood
from glmreport.model.capabilities import Constrained, Pin

if TYPE_CHECKING:
    from glmreport.kinds.mixed.fitted import MixedFit


@dataclass(frozen=True, eq=False)
class MixedLikelihood(Likelihood):
    model: "MixedFit"

    tests = ("lr", "wald", "F")

    @property
    def deviance(self) -> float:
        return self.model.deviance

    def ratio_against(self, small: Fitted | None) -> float:
        return 2 * (self.model.loglik - (small.loglik if small else self.model.null_loglik))

    def constrained(self, pins: Sequence[Pin]) -> list[Constrained]:
        return [self.fit(pin) for pin in pins]

    def fit(self, pin: Pin) -> Constrained:
        estimate = self.model.estimate
        hypothesis = self.model.parameters.pinning(pin.columns, pin.value)
        if not hypothesis.df:
            return Constrained(self.deviance, np.empty(0))
        normals = estimate.fixed.basis.of_working(hypothesis.normals)
        near = pin.near if pin.near is not None and len(pin.near) else None
        try:
            loglik, start = estimate.constrained(normals, hypothesis.values, near)
        except GlmReportError:
            return Constrained(math.nan, np.empty(0))
        return Constrained(-2 * loglik, start)
