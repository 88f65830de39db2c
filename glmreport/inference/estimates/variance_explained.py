"""What a linear model's sums of squares give: R² and partial eta squared."""

import math
from dataclasses import replace

import pandas as pd

from glmreport.inference.hypotheses.anova import anova
from glmreport.model import Fitted


def r2(model: Fitted) -> float:
    """The share of the variance that a linear model explains; NaN for other models."""
    if not model.about.is_linear:
        return math.nan
    # Without an intercept the variance is about 0, as in R.
    return 1 - model.deviance / (model.null_deviance or math.nan)


def adjusted_r2(model: Fitted) -> float:
    """`r2`, adjusted for the number of coefficients."""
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
