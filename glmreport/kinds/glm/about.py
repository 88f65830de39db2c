"""What a generalised linear model is called, and what a reader must know of it."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from glmreport.display.numbers import counted
from glmreport.kinds.glm.families import NegativeBinomial
from glmreport.model import About, Outcome, OutcomeType, Ratio

if TYPE_CHECKING:
    from glmreport.kinds.glm.fitted import GlmFit

_REGRESSIONS = {
    ("binomial", "logit"): "logistic regression",
    ("binomial", "probit"): "probit regression",
    ("binomial", "cloglog"): "complementary log-log regression",
    ("binomial", "log"): "log-binomial regression",
    ("quasibinomial", "logit"): "quasi-binomial logistic regression",
    ("poisson", "log"): "Poisson regression",
    ("quasipoisson", "log"): "quasi-Poisson regression",
    ("negative_binomial", "log"): "negative binomial regression",
    ("gaussian", "identity"): "linear regression",
}


def about(model: "GlmFit") -> About:
    family, link = model.family, model.family.link.name
    words = _in_words(family.name)
    fitted_by = "maximum likelihood" if family.has_likelihood else "quasi-likelihood"
    footnote = firth = ""
    if isinstance(family, NegativeBinomial):
        footnote = "Each likelihood has its own shape; both deviances use the fitted one."
    if family.name == "binomial" and not model.recipe.has_sandwich:
        firth = 'method="firth"' if link == "logit" else 'method="firth" with the logit link'
    return About(
        title=f"{words[0].upper()}{words[1:]} model, {link} link",
        name=regression_name(family.name, link),
        fitted_by="weighted pseudo-likelihood" if model.recipe.is_sampled else fitted_by,
        family=family.name,
        method="ML",
        ratio=ratio_of(model.outcome, link, bool(model.recipe.formula.offsets)),
        fit_footnote=footnote,
        finite_alternative=firth,
        is_linear=(family.name, link) == ("gaussian", "identity"),
    )


def _in_words(family: str) -> str:
    return family.replace("_", " ").replace("gaussian", "Gaussian")


def regression_name(family: str, link: str) -> str:
    return _REGRESSIONS.get((family, link), f"{_in_words(family)} regression with the {link} link")


def ratio_of(outcome: Outcome, link: str, has_offset: bool) -> Ratio | None:
    if link != "log":
        return {"logit": Ratio.ODDS, "cloglog": Ratio.HAZARD}.get(link)
    # Counts of 0 and 1 give risks, unless an offset such as time makes them rates.
    if outcome.is_binary or (outcome.is_two_valued and not has_offset):
        return Ratio.RISK
    return Ratio.RATE if outcome.type is OutcomeType.COUNTS else Ratio.MEAN


def method_notes(model: "GlmFit") -> Iterator[str]:
    family = model.family
    if isinstance(family, NegativeBinomial) and math.isinf(family.shape):
        yield (
            "The counts vary no more than Poisson counts do, so the shape is infinite and the "
            "estimates are the Poisson model's."
        )
    yield from cautions(model)
    yield from model.diagnostics.overdispersion_notes()
    yield from trial_notes(model)


def cautions(model: "GlmFit") -> Iterator[str]:
    is_explained = model.estimate.separation or not model.df_resid  # by notes of their own
    if model.estimates_dispersion and not is_explained and model.fits_exactly:
        yield (
            "The model fits every row exactly, so its standard errors and tests measure only "
            "rounding. Check whether the outcome is constant, or was computed from the predictors."
        )


def trial_notes(model: "GlmFit") -> Iterator[str]:
    if model.outcome.has_trials and model.family.has_likelihood:
        (fractional,) = model.summable.total(
            lambda block: (np.count_nonzero((block.y * block.trial_counts() + 1e-3) % 1 > 2e-3),)
        )
        if fractional:
            yield (
                f"In {counted(int(fractional), 'row')} the proportion times its weight is not a "
                "whole number of successes. Check that weights= holds the numbers of trials."
            )
