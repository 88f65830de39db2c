"""Residuals, influence and overdispersion of a generalised linear model, as R defines them."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc

from glmreport.data.columns import Floats
from glmreport.display.numbers import fixed
from glmreport.engine.rows import Rows
from glmreport.errors import NotOffered, check_choice
from glmreport.kinds.base.sandwich import Scores
from glmreport.kinds.glm.quantile_residuals import quantile_residuals
from glmreport.kinds.glm.solving.estimate import Estimate
from glmreport.kinds.glm.zero_counts import zero_counts
from glmreport.model import Diagnostics, OutcomeType
from glmreport.model.capabilities import Leverages, PearsonTest, ZeroCounts

if TYPE_CHECKING:
    from glmreport.kinds.glm.fitted import GlmFit

RESIDUALS = ("deviance", "pearson", "response", "working", "quantile")
FITS_ITSELF = 1 - 1e-10
OVERDISPERSED = 1.1  # which makes standard errors 5% too small
LARGE_DEVIANCE = 1.5  # for each df. Small counts give up to 1.4 under a model that is right.
_QUASI = {
    "binomial": "family='quasibinomial'",
    "poisson": "family='quasipoisson' or 'negative_binomial'",
}


def _weights(fit: Estimate, block: Rows) -> Floats:
    return block.weigh(fit.family.derivatives(block.eta(fit.theta), block.y)[1])


def _leverage(fit: Estimate, root: Floats, block: Rows) -> Floats:
    return _weights(fit, block) * block.x.squared_lengths(root) / block.copies()


def scores_of(fit: Estimate) -> Scores:
    """What a sandwich covariance is made of."""
    return Scores(
        fit.regular_rows,
        lambda block: block.weigh(fit.family.score(block.eta(fit.theta), block.y)),
        lambda block: block.x.gram(_weights(fit, block)),
        leverage=partial(_leverage, fit, fit.root),
        whole=fit.rows if fit.separation else None,
    )


class GlmDiagnostics(Diagnostics):
    model: "GlmFit"

    @property
    def _scale(self) -> float:
        """What makes sampling weights average 1."""
        model = self.model
        return model.individuals / model.summable.weight() if model.recipe.is_sampled else 1.0

    @property
    def _dispersion(self) -> float:
        """On the scale of `_precisions`."""
        return self.model.dispersion * self._scale if self.model.estimates_dispersion else 1.0

    def _precisions(self) -> Floats:
        """The weight of one copy of each row."""
        return self.model.rows.weigh(self._scale / self.model.rows.copies())

    @np.errstate(all="ignore")
    def residuals(self, type: str, seed: int = 0) -> Floats:
        check_choice("type", type, RESIDUALS)
        family, rows, eta = self.model.family, self.model.rows, self.model.estimate.eta()
        if type == "quantile":
            if self.model.estimates_dispersion and self.model.fits_exactly:
                raise NotOffered(
                    "The model fits every row exactly, which leaves no dispersion to scale "
                    "quantile residuals by. Use residuals('response')."
                )
            # A sampling weight multiplies an outcome, and is no precision.
            precisions = 1.0 if self.model.recipe.is_sampled else self._precisions()
            return quantile_residuals(family, rows, eta, self._dispersion / precisions, seed)
        gap = rows.y - family.link.mean(eta)
        if type == "response":
            return gap
        if type == "working":
            return gap / family.link.slope(eta)
        if type == "pearson":
            found = gap * np.sqrt(self._precisions() / family.variance(eta))
        else:
            squares = np.maximum(family.deviance(eta, rows.y), 0) * self._precisions()
            found = np.copysign(np.sqrt(squares), gap)
        return np.where(np.isinf(eta) | (gap == 0), 0.0, found)

    def variances(self) -> Floats:
        model = self.model
        variances = model.family.variance_of(model.means()[0]) * self._dispersion
        if model.recipe.is_sampled:
            return model.rows.weigh(variances / model.rows.individuals())
        return variances

    def working_root(self) -> Floats:
        return self.model.estimate.root

    def information_root(self) -> Floats:
        return self.model.estimate.basis.to_design(self.working_root())

    @np.errstate(all="ignore")
    def leverages(self) -> Leverages:
        fit = self.model.estimate
        leverage = fit.rows.per_row(partial(_leverage, fit, self.working_root()))
        leverage[np.isinf(fit.eta())] = np.nan
        leverage[leverage >= FITS_ITSELF] = 1
        rest = np.where(leverage < 1, 1 - leverage, np.nan)
        residual = self.residuals("pearson") / np.sqrt(self._dispersion * rest)
        return Leverages(leverage, residual, residual**2 * leverage / (rest * fit.rank))

    @np.errstate(all="ignore")
    def dfbetas(self, leverage: Floats) -> Floats:
        """From deviance residuals, and scaled by their spread without the row."""
        model, root = self.model, self.working_root()
        fit, rows = model.estimate, model.rows
        eta, copies, residual = fit.eta(), rows.copies(), self.residuals("deviance")
        design_root = fit.basis.to_design(root)
        rest = np.where(leverage < 1, 1 - leverage, np.nan)
        spread = np.sqrt((copies @ residual**2 - residual**2 / rest) / (model.df_resid - 1))
        information = fit.family.derivatives(eta, rows.y)[1] * rows.weigh(1 / copies)
        pull = np.sqrt(information) * residual / (rest * spread)
        errors = np.linalg.norm(design_root, axis=1)
        errors[~np.isfinite(model.parameters.values)] = np.nan
        values = rows.x.times(design_root @ root.T / errors[:, None])
        # Under a falling link, a row above its mean pulls the linear predictor down.
        values *= pull * np.sign(fit.family.link.slope(eta))
        return values.T

    def pearson_test(self) -> PearsonTest:
        model, fit = self.model, self.model.estimate
        if reason := self._why_no_pearson_test():
            raise NotOffered(reason)
        link, theta, is_binary = fit.family.link, fit.theta, model.outcome.is_binary

        def small_counts(block: Rows) -> tuple[float]:
            mean = link.mean(block.eta(theta))
            expected = np.minimum(mean, 1 - mean) if is_binary else mean
            return (float(block.copies() @ (block.weigh(expected) < block.copies())),)

        share = fit.regular_rows.total(small_counts)[0] / model.nobs
        remedy = "" if model.recipe.has_sandwich else _QUASI.get(fit.family.name, "")
        return PearsonTest(model.pearson_chi2, share, remedy)

    def zero_counts(self) -> ZeroCounts:
        return zero_counts(self.model)

    def overdispersion_notes(self) -> Iterator[str]:
        """Where the standard errors make no allowance for it."""
        model, remedy = self.model, _QUASI.get(self.model.family.name)
        if not remedy or model.recipe.has_sandwich or self._why_no_pearson_test():
            return
        # On partitions Pearson's statistic would cost a pass. The deviance is known, but rougher.
        statistic = model.deviance if model.is_partitioned else model.pearson_chi2
        ratio, is_clear = statistic / model.df_resid, chdtrc(model.df_resid, statistic) < 0.05
        if is_clear and model.is_partitioned and ratio > LARGE_DEVIANCE:
            yield (
                f"The deviance is {fixed(ratio, 1)} times its degrees of freedom, which suggests "
                f"overdispersion. If overdispersion() confirms it, use {remedy}."
            )
        elif is_clear and not model.is_partitioned and ratio > OVERDISPERSED:
            yield (
                f"Overdispersion: the outcome's variance is {fixed(ratio, 1)} times what its "
                f"distribution allows, so the standard errors are too small. Use {remedy}."
            )

    def _why_no_pearson_test(self) -> str | None:
        model, outcome = self.model, self.model.outcome
        if outcome.type is OutcomeType.CONTINUOUS:
            return "This outcome has no fixed variance to exceed. Its dispersion is .dispersion."
        if outcome.is_two_valued or (outcome.is_binary and model.individuals == model.nobs):
            return (
                "A yes/no outcome cannot show overdispersion row by row. If rows come in groups, "
                "use cluster=."
            )
        if model.recipe.is_sampled:
            return (
                "Sampling weights leave no test of overdispersion; the errors already allow for it."
            )
        if not model.df_resid:
            return (
                "The model fits every row exactly, so it cannot show overdispersion. Drop a term."
            )
        return None
