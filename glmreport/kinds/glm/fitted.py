"""A fitted generalised linear model."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from glmreport.data.columns import Floats, Mask
from glmreport.engine.links import LINKS
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import Rows, Summable, Sums
from glmreport.engine.separation import lone_separators
from glmreport.errors import GlmReportError
from glmreport.formula import Design
from glmreport.kinds.base.sandwich import sandwich
from glmreport.kinds.glm import nesting
from glmreport.kinds.glm.about import about, cautions, method_notes
from glmreport.kinds.glm.diagnostics import GlmDiagnostics, scores_of
from glmreport.kinds.glm.families import Binomial, Family, NegativeBinomial
from glmreport.kinds.glm.likelihood import GlmLikelihood
from glmreport.kinds.glm.predictor import GlmPredictor
from glmreport.kinds.glm.solving.estimate import Estimate, estimate, estimate_all
from glmreport.model import About, Covariance, Fitted, Hypothesis, Parameters
from glmreport.model.parameters import Aliasing

if TYPE_CHECKING:
    from glmreport.kinds.glm.estimator import Glm


@dataclass(frozen=True, eq=False)
class GlmFit(Fitted):
    estimator: "Glm"
    estimate: Estimate

    @property
    def family(self) -> Family:
        return self.estimate.family

    @property
    def rows(self) -> Rows:
        """In working columns."""
        return self.estimate.rows

    @property
    def rank(self) -> int:
        return self.estimate.rank

    @cached_property
    def parameters(self) -> Parameters:
        fit, basis = self.estimate, self.estimate.basis
        ancillary = {}
        if isinstance(fit.family, NegativeBinomial):
            ancillary["shape"] = fit.family.shape, fit.shape_se
        return Parameters(
            self.design.labels,
            basis.to_design(fit.theta),
            self._covariance(),
            Aliasing(basis.aliased, basis.null, basis.sizes),
            fit.separation,
            ancillary,
        )

    def _covariance(self) -> Covariance:
        if self.recipe.has_sandwich:
            fit = self.estimate
            return sandwich(fit, scores_of(fit), self)
        root = self.estimate.basis.to_design(self.estimate.root)
        if not self.estimates_dispersion:
            return Covariance(root, root)
        return Covariance(root * math.sqrt(self.dispersion), root, self.df_resid)

    @cached_property
    def predictor(self) -> GlmPredictor:
        return GlmPredictor(
            {"": self.design},
            self.parameters,
            self.outcome,
            self.family.link,
            self.sample.examples,
            self.estimate.shift,
            family=self.family,
        )

    @cached_property
    def about(self) -> About:
        return about(self)

    def method_notes(self) -> Iterable[str]:
        return method_notes(self)

    def cautions(self) -> Iterable[str]:
        return cautions(self)

    def summable_in(self, design: Design | None = None) -> Summable:
        if design is None and self.estimate.basis.kept.all():
            return self.estimate.summable
        return super().summable_in(design)

    def matrices(self) -> list[Matrix]:
        return [self.design_rows().x]

    def linear(self) -> Floats:
        return self.estimate.eta()[None]

    def total(self, work: Callable[[Rows, Floats], Sums]) -> Sums:
        theta, shift = self.estimate.theta, self.estimate.shift
        if self.estimate.separation:
            return super().total(work)
        return self.estimate.summable.total(
            lambda block: work(block, block.eta(theta[None]) + shift)
        )

    @property
    def deviance(self) -> float:
        return self.estimate.deviance

    def _null_rows(self) -> Summable:
        width = int(self.design.has_intercept)
        return self.summable.map(lambda rows: replace(rows, x=Matrix(np.ones((rows.nrows, width)))))

    @cached_property
    def null_deviance(self) -> float:
        """Of the intercept, if the model has one, and the offset. As in R, at the fitted shape."""
        width, family = int(self.design.has_intercept), self.family
        if width and self.recipe.formula.offsets:
            try:
                return estimate(self._null_rows(), family).deviance
            except GlmReportError:
                return math.nan
        theta = self.family.link.eta(np.full((1, width), self.mean_outcome))
        with np.errstate(all="ignore"):
            if not np.isfinite(self.family.link.mean(theta.sum(axis=1))).all():
                return math.nan  # as under the inverse link without an intercept

        def sums(block: Rows) -> tuple[float]:
            null = replace(block, x=Matrix(np.ones((block.nrows, width))))
            return (block.weighted_sum(family.deviance(null.eta(theta[0]), block.y)),)

        return float(self.summable.total(sums)[0])

    @property
    def has_loglik(self) -> bool:
        return self.family.has_likelihood and not self.recipe.is_sampled

    def loglik_at(self, deviance: float) -> float:
        """The log likelihood of any model of these rows that has this deviance."""
        return self.family.loglik(self.summable, deviance) if self.has_loglik else math.nan

    @cached_property
    def loglik(self) -> float:
        return self.loglik_at(self.deviance)

    @cached_property
    def null_loglik(self) -> float:
        """Of the model without predictors, which has a shape of its own."""
        if not (isinstance(self.family, NegativeBinomial) and self.has_loglik):
            return self.loglik_at(self.null_deviance)
        try:
            return replace(self, estimate=estimate_all(self._null_rows(), self.family)).loglik
        except GlmReportError:
            return math.nan

    @property
    def df_loglik(self) -> int:
        return self.rank + self.family.extra_parameters

    @property
    def estimates_dispersion(self) -> bool:
        return self.family.estimates_dispersion

    @cached_property
    def pearson_chi2(self) -> float:
        family, theta = self.family, self.estimate.theta

        def sums(block: Rows) -> tuple[float]:
            score, information = family.derivatives(block.eta(theta), block.y)
            return (block.weighted_sum(np.where(score == 0, 0.0, score**2 / information)),)

        return float(self.estimate.regular_rows.total(sums)[0])

    @property
    def pearson_dispersion(self) -> float:
        return self.pearson_chi2 / self.df_resid if self.df_resid else math.nan

    @cached_property
    def fits_exactly(self) -> bool:
        if (is_exact := super().fits_exactly) or not self.estimates_dispersion:
            return is_exact
        # A constant outcome's null deviance is itself rounding error.
        mean = np.array(self.mean_outcome)
        residual = self.pearson_chi2 / self.summable.weight() * self.family.variance_of(mean)
        return bool(residual < (1e-14 * mean) ** 2)

    @cached_property
    def lone_separators(self) -> Mask:
        candidates = np.isinf(self.parameters.values) | self.parameters.left_open
        if not candidates.any():
            return candidates
        return lone_separators(self.design_rows().x, self.family.escapes(self.rows.y), candidates)

    def contains(self, small: Fitted) -> bool:
        """Also where the formulas do not show it, as of a line within a spline."""
        if not isinstance(small, GlmFit) or small.rank > self.rank:
            return False
        if (small.family.name, small.family.link) != (self.family.name, self.family.link):
            return False
        return super().contains(small) or nesting.spans(
            self.estimate.summable, small.estimate.summable
        )

    def contains_on_boundary(self, small: Fitted) -> bool:
        """The Poisson model is the negative binomial whose gamma has no variance."""
        if not (isinstance(small, GlmFit) and isinstance(self.family, NegativeBinomial)):
            return False
        if (small.family.name, small.family.link) != ("poisson", self.family.link):
            return False
        return small.rank <= self.rank and nesting.spans(self.summable, small.summable)

    def restriction(self, small: Fitted) -> Hypothesis:
        if super().contains(small):
            return super().restriction(small)
        assert isinstance(small, GlmFit)
        working, _ = nesting.embedding(small.estimate, self.estimate)
        return Hypothesis(working.normals @ self.estimate.basis.to_working, working.values)

    @property
    def likelihood(self) -> GlmLikelihood | None:
        return None if self.recipe.has_sandwich else GlmLikelihood(self)

    @property
    def diagnostics(self) -> GlmDiagnostics:
        return GlmDiagnostics(self)

    def with_design(self, design: Design) -> "GlmFit":
        estimate = self.estimator.estimate(self.summable_in(design), overwrite=True)
        return replace(self, design=design, estimate=estimate)

    def crude_covariance(self, exposed: Mask) -> Covariance:
        rows = replace(
            self.rows, x=Matrix(np.array([np.ones(len(exposed)), exposed]).T), offset=None
        )
        rows = replace(rows, weights=self.recipe.population_weights(rows))
        name = "quasibinomial" if self.family.name == "quasibinomial" else "binomial"
        return replace(self, estimate=estimate(rows, Binomial(name, LINKS["logit"])))._covariance()

    def with_link(self, link: str) -> Fitted:
        if link == self.family.link.name:
            return self
        estimator = replace(self.estimator, family=replace(self.family, link=LINKS[link]))
        return replace(self, estimator=estimator, estimate=estimator.estimate(self.summable_in()))
