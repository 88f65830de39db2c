"""How much a model explains: pseudo R², and a linear model's R² and partial eta squared."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import entr

from glmreport.data.columns import Floats
from glmreport.engine.rows import Rows
from glmreport.engine.threads import serial_blas
from glmreport.inference.estimates.latent import has_latent_scale, mckelvey_zavoina
from glmreport.inference.hypotheses.anova import anova
from glmreport.model import Fitted, OutcomeType


@serial_blas
def pseudo_r2(model: Fitted) -> "pd.Series[float]":
    """Those that apply of `mcfadden cox_snell nagelkerke tjur mckelvey_zavoina deviance`.

    A grouped outcome gives those of its trials written one to a row.
    """
    if random := model.random_effects:
        return pd.Series(random.r_squared(), name="pseudo_r2", dtype=float)
    found = {}
    if model.has_loglik and model.outcome.type is not OutcomeType.CONTINUOUS:
        null, full = _logliks(model)
        # Whole prior weights act as further copies of a row in the likelihood.
        size = model.summable.weight()
        cox_snell = -math.expm1(2 * (null - full) / size)
        found["mcfadden"] = 1 - full / null
        found["cox_snell"] = cox_snell
        found["nagelkerke"] = cox_snell / -math.expm1(2 * null / size)
    if model.outcome.is_binary:
        found["tjur"] = _tjur(model)
    if has_latent_scale(model):
        found["mckelvey_zavoina"] = mckelvey_zavoina(model)
    # Without a saturated model, this share would only repeat McFadden's.
    if not math.isnan(model.deviance) and (
        model.outcome.is_binary or model.deviance != -2 * model.loglik
    ):
        found["deviance"] = 1 - model.deviance / (model.null_deviance or math.nan)
    return pd.Series(found, name="pseudo_r2", dtype=float)


def _tjur(model: Fitted) -> float:
    recipe, predictor = model.recipe, model.predictor

    def sums(block: Rows, eta: Floats) -> tuple[Floats, Floats]:
        classes = recipe.population_weights(block) * np.array([block.y, 1 - block.y])
        return classes @ predictor.means(eta)[0], classes.sum(axis=1)

    among_events, among_others = np.divide(*model.total(sums))
    return float(among_events - among_others)


def _logliks(model: Fitted) -> tuple[float, float]:
    """Without the predictors, and with them."""
    if model.outcome.is_binary:

        def of_exact_fit(block: Rows) -> tuple[float]:
            return (-block.weighted_sum(entr(block.y) + entr(1 - block.y)),)

        saturated = 0.0 if model.outcome.is_two_valued else model.summable.total(of_exact_fit)[0]
        return saturated - model.null_deviance / 2, saturated - model.deviance / 2
    return model.null_loglik, model.loglik


def r2(model: Fitted) -> float:
    if not model.about.is_linear:
        return math.nan
    # Without an intercept the variance is about 0, as in R.
    return 1 - model.deviance / (model.null_deviance or math.nan)


def adjusted_r2(model: Fitted) -> float:
    return 1 - (1 - r2(model)) * (model.df_resid + model.df_model) / (model.df_resid or math.nan)


def partial_eta_squared(model: Fitted, type: int | str = 2) -> "pd.Series[float]":
    """Each term's sum of squares, of type 1, 2 or 3, as a share of itself and the residual one."""
    if not model.about.is_linear:
        raise model.lacks("partial eta squared, which is for linear models. Use .pseudo_r2()")
    if model.recipe.has_sandwich:  # which changes the tests, but no sum of squares
        recipe = replace(model.recipe, cov="model")
        model = replace(model, estimator=replace(model.estimator, recipe=recipe))
    tests = anova(model, type, "F").table()
    explained = tests["df"] * tests["statistic"]
    return (explained / (explained + model.df_resid)).rename("partial_eta_squared")
