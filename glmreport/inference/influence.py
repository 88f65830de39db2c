"""How much each row sways the fit, by R's one-step approximations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats
from glmreport.display.numbers import fixed
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.engine.rows import Rows
from glmreport.engine.sweep import inverse_root, sweep
from glmreport.engine.threads import serial_blas
from glmreport.immutable import immutable
from glmreport.inference.moments import individuals
from glmreport.inference.residuals import by_row, residual_values
from glmreport.model import Model
from glmreport.plots.diagnostics import plot_influence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PRINTED = 5
FITS_ITSELF = 1 - 1e-10


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Influence(Result):
    """Each measure is for leaving out one copy of a row."""

    leverage: "pd.Series[float]"
    residual: "pd.Series[float]"  # Pearson's, standardised
    cooks_distance: "pd.Series[float]"
    notes: tuple[str, ...]
    _model: Model

    @property
    def dfbetas(self) -> pd.DataFrame:
        """How far each row moves each coefficient, in standard errors. Made when asked for."""
        values = _dfbetas(self._model, np.asarray(self.leverage))
        return pd.DataFrame(
            values, self.leverage.index, list(self._model.design.labels), copy=False
        )

    def table(self) -> pd.DataFrame:
        """A row per fitted row: `leverage residual cooks_distance`."""
        measures = self.leverage, self.residual, self.cooks_distance
        return pd.DataFrame({each.name: each.to_numpy() for each in measures}, self.leverage.index)

    def blocks(self) -> Sequence[Block]:
        largest = self.table().nlargest(MOST_PRINTED, "cooks_distance")
        rows = [
            Row([str(label), *(fixed(value, 3) for value in values)])
            for label, *values in largest.itertuples()
        ]
        header = ["Row", "Leverage", "Standardised residual", "Cook's distance"]
        return [Table("The most influential rows", header, rows)]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Residuals against leverage, with the most influential rows named."""
        leverage, residual, cooks_distance = self.table().to_numpy().T
        return plot_influence(ax, leverage, residual, cooks_distance, self.leverage.index)


@serial_blas
def influence(model: Model) -> Influence:
    model.require_rows("The influence of each row")
    fit, root = model.estimate, plain_root(model)

    def own_weight(block: Rows) -> Floats:
        information = fit.family.derivatives(block.eta(fit.theta), block.y)[1]
        return block.weigh(information) * block.x.squared_lengths(root) / block.copies()

    eta = fit.eta()
    leverage = np.where(np.isinf(eta), np.nan, np.minimum(model.rows.per_row(own_weight), 1))
    room = np.where(leverage < FITS_ITSELF, 1 - leverage, np.nan)
    dispersion = model.dispersion
    if model.recipe.is_sampled and fit.family.estimates_dispersion:
        dispersion *= individuals(model) / model.rows.weight()
    with np.errstate(all="ignore"):
        residual = residual_values(model, eta, "pearson") / np.sqrt(dispersion * room)
        cooks_distance = residual**2 * leverage / (room * fit.rank)
    notes = []
    if fit.separation:
        notes.append("Rows that separation fits perfectly have no measures of influence.")
    if (leverage >= FITS_ITSELF).any():
        notes.append("A row with a leverage of 1 alone decides an estimate, and has no distance.")
    return Influence(
        by_row(model, leverage, "leverage"),
        by_row(model, residual, "residual"),
        by_row(model, cooks_distance, "cooks_distance"),
        tuple(notes),
        model,
    )


def plain_root(model: Model) -> Floats:
    """An inverse root of the rows' own information, without Firth's pseudo-observations."""
    fit = model.estimate
    if model.recipe.method != "firth":
        return fit.root
    root = inverse_root(sweep(fit.rows, fit.family, fit.theta).information)
    return fit.root if root is None else root


@serial_blas
def _dfbetas(model: Model, leverage: Floats) -> Floats:
    """As in R, from deviance residuals, and scaled by their spread without the row."""
    fit, root, rows = model.estimate, plain_root(model), model.rows
    eta, copies = fit.eta(), rows.copies()
    residual = residual_values(model, eta, "deviance")
    design_root = fit.basis.to_design(root)
    with np.errstate(all="ignore"):
        room = np.where(leverage < FITS_ITSELF, 1 - leverage, np.nan)
        spread = np.sqrt((copies @ residual**2 - residual**2 / room) / (model.df_resid - 1))
        information = fit.family.derivatives(eta, rows.y)[1] * rows.weigh(1 / copies)
        pull = np.sqrt(information) * residual / (room * spread)
        errors = np.where(np.isfinite(fit.coef), np.linalg.norm(design_root, axis=1), np.nan)
        values = rows.x.times(design_root @ root.T / errors[:, None])
        # Under a falling link, a row above its mean pulls the linear predictor down.
        values *= pull * np.sign(fit.family.link.slope(eta))
    return values.T
