"""Residuals. A row that stands for several copies gets the residual of one of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmreport.accuracy.intervals import critical_value
from glmreport.data.columns import Floats
from glmreport.display.numbers import counted
from glmreport.display.result import Block, Result
from glmreport.engine.threads import serial_blas
from glmreport.errors import check_count
from glmreport.immutable import immutable
from glmreport.inference.checks.bins import bin_means, equal_bins
from glmreport.model import Fitted
from glmreport.plots import Axes
from glmreport.plots.diagnostics import plot_binned_residuals

MOST_BINS = 60  # by default


def by_row(model: Fitted, values: Floats, name: str) -> "pd.Series[float]":
    return pd.Series(values, model.frame.index[model.positions], name=name, copy=False)


@serial_blas
def residuals(model: Fitted, type: str = "deviance", *, seed: int = 0) -> "pd.Series[float]":
    """`type` is "deviance", "pearson", "response", "working" or (randomised) "quantile"."""
    model.require_rows("A residual for each row")
    check_count("seed", seed, least=0)
    return by_row(model, model.diagnostics.residuals(type, seed), type)


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class BinnedResiduals(Result):
    """Where the model is right, about 95% of the bins' mean residuals lie within `bound` of 0."""

    fitted: Floats
    residual: Floats
    bound: Floats
    size: Floats
    is_risk: bool
    notes: tuple[str, ...] = ()

    @property
    def outside(self) -> int:
        """How many bins pass their bound."""
        return int(np.count_nonzero(np.abs(self.residual) > self.bound))

    def table(self) -> pd.DataFrame:
        """A row per bin: `fitted residual bound size`."""
        names = ("fitted", "residual", "bound", "size")
        return pd.DataFrame({name: getattr(self, name) for name in names})

    def blocks(self) -> Sequence[Block]:
        return [
            f"The mean residual lies outside its 95% bounds in {self.outside} of "
            f"{counted(len(self.size), 'bin')} of fitted values. About 1 in 20 would by chance."
        ]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Each bin's mean residual, between the bounds that chance allows."""
        axis = "Fitted probability" if self.is_risk else "Fitted mean"
        return plot_binned_residuals(ax, self.fitted, self.residual, self.bound, axis, label)


@serial_blas
def binned_residuals(model: Fitted, bins: int | None = None) -> BinnedResiduals:
    """Mean residuals in bins of the fitted values, with the bounds that chance allows."""
    model.require_rows("A check of residuals")
    if bins is None:
        bins = min(max(math.isqrt(model.nobs), 1), MOST_BINS)
    check_count("bins", bins, most=10_000)
    rows, variance, mean = model.rows, model.diagnostics.variances(), model.means()[0]
    weights, shares = rows.weigh(np.ones(rows.nrows)), model.recipe.population_weights(rows)
    # Rounding keeps rows that differ only by rounding error in one bin.
    which = equal_bins(mean.astype(np.float32).astype(float), shares, bins)
    fitted, residual, variance = bin_means(which, weights, mean, rows.y - mean, variance)
    bound = critical_value(0.95, math.inf) * np.sqrt(variance / np.bincount(which, weights))
    size = np.bincount(which, rows.individuals()).astype(float)
    notes = ("The bounds treat the rows as independent.",) if rows.cluster is not None else ()
    return BinnedResiduals(fitted, residual, bound, size, model.outcome.has_events, notes)
