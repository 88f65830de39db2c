"""An estimator and a fit for any kind whose log likelihood is a sum over rows."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from glmreport.engine.rows import Rows, Summable, in_memory
from glmreport.errors import GlmReportError
from glmreport.formula import Design
from glmreport.kinds.base.maximum import Maximum
from glmreport.kinds.base.refits import SummedLikelihood
from glmreport.kinds.base.sandwich import Scores, sandwich
from glmreport.model import Covariance, Estimator, Fitted, Likelihood, Outcome, Parameters
from glmreport.model.capabilities import Pin


@dataclass(frozen=True, eq=False)
class SummedEstimator(Estimator):
    def __post_init__(self) -> None:
        if self.recipe.cov in ("HC2", "HC3"):
            raise GlmReportError(
                f"cov={self.recipe.cov!r} needs leverages, which this kind of model lacks. Use "
                "'HC0' or 'HC1'."
            )

    @abstractmethod
    def estimate(self, rows: Summable, design: Design, outcome: Outcome) -> Maximum:
        """Fit ready rows, by `find_maximum`. Working columns may take the place of theirs."""


@dataclass(frozen=True, eq=False)
class SummedFit(Fitted):
    """A kind supplies `predictor` and `about`."""

    estimator: SummedEstimator
    estimate: Maximum

    @property
    def labels(self) -> tuple[str, ...]:
        """Of the reported parameters."""
        return self.design.labels

    @property
    def rows(self) -> Rows:
        """In working columns."""
        return in_memory(self.estimate.summable)

    @property
    def rank(self) -> int:
        return self.estimate.rank

    @cached_property
    def parameters(self) -> Parameters:
        fit, basis = self.estimate, self.estimate.basis
        estimates = basis.to_design(fit.theta), self.covariance_of(fit)
        return Parameters(self.labels, *estimates, basis.aliasing, fit.separation)

    def covariance_of(self, fit: Maximum) -> Covariance:
        if not self.recipe.has_sandwich:
            return Covariance(root := fit.basis.to_design(fit.root), root)
        loglik, theta = fit.loglik, fit.theta + fit.far
        scores = Scores.of_rows(
            fit.summable,
            lambda block: loglik.row_scores(block, theta),
            len(theta),
            lambda block: loglik.derivatives(block, theta)[2],
        )
        return sandwich(fit, scores, self)

    @property
    def fitted_by(self) -> str:
        return "weighted pseudo-likelihood" if self.recipe.is_sampled else "maximum likelihood"

    @property
    def deviance(self) -> float:
        return self.estimate.deviance

    @cached_property
    def null_deviance(self) -> float:
        """Of the parameters that belong to no term, and the offset."""
        pin = Pin(self.predictor.parameters_of(self.terms))
        return SummedLikelihood(self).constrained([pin])[0].deviance

    @property
    def loglik(self) -> float:
        return math.nan if self.recipe.is_sampled else -self.deviance / 2

    @property
    def null_loglik(self) -> float:
        return math.nan if self.recipe.is_sampled else -self.null_deviance / 2

    @property
    def likelihood(self) -> Likelihood | None:
        return None if self.recipe.has_sandwich else SummedLikelihood(self)

    def with_design(self, design: Design) -> Self:
        rows = self.summable_in(design.with_intercept(shown=True))
        estimate = self.estimator.estimate(rows, design, self.outcome)
        return replace(self, design=design, estimate=estimate)
