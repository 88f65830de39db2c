"""Residuals. A row that stands for several copies gets the residual of one of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from glmreport.accuracy.intervals import critical_value
from glmreport.data.columns import Floats
from glmreport.display.numbers import counted
from glmreport.display.result import Block, Result
from glmreport.engine.families import Binomial, Poisson
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, check_choice, check_count
from glmreport.immutable import immutable
from glmreport.inference.bins import bin_means, equal_bins
from glmreport.inference.moments import individuals, people
from glmreport.model import Model
from glmreport.plots.diagnostics import plot_binned_residuals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TYPES = ("deviance", "pearson", "response", "working", "quantile")
MOST_BINS = 60  # by default

# The chances of an outcome at or below a value, and above it. Neither is taken from the other.
Tails = Callable[[Floats], tuple[Floats, Floats]]


def by_row(model: Model, values: Floats, name: str) -> "pd.Series[float]":
    return pd.Series(values, model.frame.index[model.positions], name=name, copy=False)


def precisions(model: Model) -> Floats:
    """The weight of one copy of each row. Sampling weights are scaled to average 1."""
    rows = model.rows
    weights = rows.weigh(1 / rows.copies())
    return weights * (individuals(model) / rows.weight()) if model.recipe.is_sampled else weights


@serial_blas
def residuals(model: Model, type: str = "deviance", seed: int = 0) -> "pd.Series[float]":
    model.require_rows("A residual for each row")
    check_choice("type", type, TYPES)
    check_count("seed", seed, least=0)
    return by_row(model, residual_values(model, model.estimate.eta(), type, seed), type)


def residual_values(model: Model, eta: Floats, type: str, seed: int = 0) -> Floats:
    family, y = model.family, model.rows.y
    with np.errstate(all="ignore"):
        if type == "quantile":
            return _quantile_residuals(model, eta, seed)
        gap = y - family.link.mean(eta)
        if type == "response":
            return gap
        if type == "working":
            return gap / family.link.slope(eta)
        if type == "pearson":
            found = gap * np.sqrt(precisions(model) / family.variance(eta))
        else:
            squares = np.maximum(family.deviance(eta, y), 0) * precisions(model)
            found = np.copysign(np.sqrt(squares), gap)
    return np.where(np.isinf(eta) | (gap == 0), 0.0, found)


def _quantile_residuals(model: Model, eta: Floats, seed: int) -> Floats:
    """Dunn and Smyth's: normal if the model is right. A count's step is filled at random."""
    family, rows = model.family, model.rows
    if not family.has_likelihood:
        raise GlmReportError(
            f"The {family.name} family has no distribution, so it has no quantile residuals. "
            "Use type='deviance' or 'pearson'."
        )
    mean = family.link.mean(eta)
    if isinstance(family, Binomial | Poisson):
        counts = np.rint(rows.y * rows.trial_counts())
        tails = _count_tails(model, eta, mean)
        share = np.random.default_rng(seed).random(rows.nrows)
        below, above = share * np.array(tails(counts)) + (1 - share) * np.array(tails(counts - 1))
    else:
        dispersion = model.dispersion / precisions(model)
        if model.recipe.is_sampled:
            dispersion = np.full(rows.nrows, model.dispersion * model.nobs / rows.weight())
        if family.name == "gaussian":
            return np.asarray((rows.y - mean) / np.sqrt(dispersion))
        below, above = _continuous_tails(family.name, rows.y / mean, mean, dispersion)
    return np.asarray(np.where(below < above, special.ndtri(below), -special.ndtri(above)))


def _count_tails(model: Model, eta: Floats, mean: Floats) -> Tails:
    family, trials, shape = model.family, model.rows.trial_counts(), model.shape

    def tails(counts: Floats) -> tuple[Floats, Floats]:
        below: Any
        above: Any
        if isinstance(family, Binomial):
            complement = np.where(np.isinf(eta), 1 - mean, np.exp(family.tails.logs(eta)[1]))
            if model.rows.trials is None:
                below, above = complement, mean
            else:
                below = special.betainc(trials - counts, counts + 1, complement)
                above = special.betainc(counts + 1, trials - counts, mean)
            below, above = np.where(counts < trials, below, 1), np.where(counts < trials, above, 0)
        elif shape is None or math.isinf(shape):
            below, above = special.gammaincc(counts + 1, mean), special.gammainc(counts + 1, mean)
        else:
            below = special.betainc(shape, counts + 1, shape / (shape + mean))
            above = special.betainc(counts + 1, shape, mean / (shape + mean))
        return np.where(counts < 0, 0.0, below), np.where(counts < 0, 1.0, above)

    return tails


def _continuous_tails(
    name: str, ratio: Floats, mean: Floats, dispersion: Floats
) -> tuple[Floats, Floats]:
    if name == "gamma":
        shape = 1 / dispersion
        return special.gammainc(shape, shape * ratio), special.gammaincc(shape, shape * ratio)
    scale = np.sqrt(dispersion * mean * ratio)
    mirror = np.exp(2 / (dispersion * mean) + special.log_ndtr(-(ratio + 1) / scale))
    return special.ndtr((ratio - 1) / scale) + mirror, special.ndtr((1 - ratio) / scale) - mirror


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

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        label = "Fitted probability" if self.is_risk else "Fitted mean"
        return plot_binned_residuals(ax, self.fitted, self.residual, self.bound, label)


@serial_blas
def binned_residuals(model: Model, bins: int | None = None) -> BinnedResiduals:
    """By default the square root of the number of rows, up to `MOST_BINS`."""
    model.require_rows("A check of residuals")
    if bins is None:
        bins = min(max(math.isqrt(model.nobs), 1), MOST_BINS)
    check_count("bins", bins, most=10_000)
    rows, eta = model.rows, model.estimate.eta()
    mean, weights = model.family.mean(eta), rows.weigh(np.ones(rows.nrows))
    # Rounding keeps rows that differ only by rounding error in one bin.
    which = equal_bins(mean.astype(np.float32).astype(float), people(model, rows), bins)
    variance = model.family.variance_of(mean) * model.dispersion
    if model.recipe.is_sampled:  # a weight then multiplies an outcome, and is no precision
        variance *= weights / rows.individuals()
        if model.family.estimates_dispersion:
            variance *= individuals(model) / rows.weight()
    fitted, residual, variance = bin_means(which, weights, mean, rows.y - mean, variance)
    bound = critical_value(0.95, math.inf) * np.sqrt(variance / np.bincount(which, weights))
    size = np.bincount(which, rows.individuals()).astype(float)
    notes = ("The bounds treat the rows as independent.",) if rows.cluster is not None else ()
    return BinnedResiduals(fitted, residual, bound, size, model.outcome.kind != "numeric", notes)
