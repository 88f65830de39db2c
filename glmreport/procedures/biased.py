"""A generalised linear model whose coefficients were pulled towards zero."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmreport.data.columns import Floats
from glmreport.engine.basis import Basis
from glmreport.engine.rows import Rows
from glmreport.kinds.glm.estimator import Glm
from glmreport.kinds.glm.families import Family, NegativeBinomial
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.kinds.glm.predictor import GlmPredictor
from glmreport.kinds.glm.solving.estimate import Estimate
from glmreport.model import About, Covariance, Diagnostics, Fitted, Parameters
from glmreport.model.parameters import Aliasing
from glmreport.model.recipe import Change
from glmreport.procedures.steps import BuiltInSteps

NO_TESTS = (
    "The coefficients are biased towards zero on purpose, so they have no standard errors, "
    "p-values or intervals. Judge the model by its validated predictions."
)


@dataclass(frozen=True, eq=False)
class BiasedFit(BuiltInSteps):
    """It has predictions, a deviance and residuals, but no likelihood and no standard errors."""

    design_columns: Rows
    family: Family
    coef: Floats
    aliasing: Aliasing

    @property
    def rows(self) -> Rows:
        return self.design_columns

    @cached_property
    def predictor(self) -> GlmPredictor:
        ancillary = {}
        if isinstance(self.family, NegativeBinomial):
            ancillary["shape"] = self.family.shape, np.nan
        covariance = Covariance.absent(len(self.coef))
        parameters = Parameters(
            self.design.labels, self.coef, covariance, self.aliasing, ancillary=ancillary
        )
        parts = {"": self.design}, parameters, self.outcome, self.family.link, self.sample.examples
        return GlmPredictor(*parts, family=self.family)

    def linear(self) -> Floats:
        return self.rows.eta(self.coef)[None]

    @cached_property
    def deviance(self) -> float:
        return float(self.rows.weighted_sum(self.family.deviance(self.linear()[0], self.rows.y)))

    @property
    def null_deviance(self) -> float:
        return self._as_glm.null_deviance

    @property
    def df_resid(self) -> int:
        return max(self.nobs - round(self.df_effective), 0)

    @property
    def diagnostics(self) -> Diagnostics:
        return _Residuals(self, self._as_glm.diagnostics)

    def method_notes(self) -> Iterator[str]:
        yield NO_TESTS
        yield from self.cautions()

    def contains(self, small: Fitted) -> bool:
        return False

    def with_formula(self, change: Change) -> Fitted:
        raise self.lacks("crude ratios or tests. They belong to the plain fit")

    def described(self, title: str, fitted_by: str, method: str) -> About:
        """`title` is an adjective, such as "lasso"."""
        plain = self._as_glm.about
        return About(
            title=f"{plain.title}, {title}",
            name=f"{title} {plain.name}",
            fitted_by=fitted_by,
            family=plain.family,
            method=method,
            ratio=plain.ratio,
        )

    @cached_property
    def _as_glm(self) -> GlmFit:
        """For what follows from the coefficients alone, however they were found."""
        basis, root = Basis.unchanged(len(self.coef)), self.parameters.covariance.root
        found = Estimate(self.rows, basis, self.family, self.coef, root, self.deviance)
        glm = Glm(replace(self.recipe, cov="model"), self.family)
        return GlmFit(glm, self.sample, self.used, self.design, self.outcome, found)


@dataclass(frozen=True, eq=False)
class _Residuals(Diagnostics):
    plain: Diagnostics

    def residuals(self, type: str, seed: int) -> Floats:
        return self.plain.residuals(type, seed)
