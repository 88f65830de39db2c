"""A model's forest plot: its ratios where the link makes any, and else its coefficients."""

import math

from glmreport.display.numbers import confidence
from glmreport.errors import GlmReportError
from glmreport.inference.estimates.coefficients import method_to_show, readable_effects
from glmreport.inference.estimates.terms import Units
from glmreport.model import Fitted
from glmreport.plots import Axes
from glmreport.plots.forest import plot_forest


def forest_plot(
    model: Fitted,
    ax: Axes | None = None,
    *,
    per: Units | None = None,
    method: str | None = None,
    level: float = 0.95,
    label: str | None = None,
) -> Axes:
    """The forest plot, named `label` in a legend. The other options are those of `ratios`."""
    if model.predictor.baselines.all():
        raise GlmReportError("The model has no effects to plot. Give it a predictor.")
    name = model.about.ratio
    shown = readable_effects(model, per, method or method_to_show(model), level)
    labels = [
        str(term) if unit == 1 or math.isnan(unit) else f"{term} (per {unit:.4g})"
        for term, unit in shown["per"].items()
    ]
    estimate, lower, upper = shown[["estimate", "lower", "upper"]].to_numpy().T
    quantity = f"{(name or 'coefficient').capitalize()} ({confidence(level)} CI)"
    return plot_forest(ax, labels, estimate, lower, upper, quantity, name is not None, label)
