"""How much each row sways the fit, by R's one-step approximations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmreport.display.numbers import fixed
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.engine.threads import serial_blas
from glmreport.immutable import immutable
from glmreport.inference.checks.residuals import by_row
from glmreport.model import Fitted
from glmreport.plots import Axes
from glmreport.plots.diagnostics import plot_influence

MOST_PRINTED = 5


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Influence(Result):
    """Each measure is for leaving out one copy of a row."""

    leverage: "pd.Series[float]"
    residual: "pd.Series[float]"  # Pearson's, standardised
    cooks_distance: "pd.Series[float]"
    notes: tuple[str, ...]
    _model: Fitted

    @property
    def dfbetas(self) -> pd.DataFrame:
        """How far each row moves each coefficient, in standard errors. Made when asked for."""
        values = serial_blas(self._model.diagnostics.dfbetas)(np.asarray(self.leverage))
        return pd.DataFrame(
            values, self.leverage.index, list(self._model.parameters.labels), copy=False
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

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Residuals against leverage, with the most influential rows named."""
        leverage, residual, cooks_distance = self.table().to_numpy().T
        return plot_influence(ax, leverage, residual, cooks_distance, self.leverage.index, label)


@serial_blas
def influence(model: Fitted) -> Influence:
    """Each row's leverage, Cook's distance and DFBETAS."""
    model.require_rows("The influence of each row")
    leverage, residual, cooks_distance = model.diagnostics.leverages()
    notes = []
    if model.parameters.separation:
        notes.append("Rows that separation fits perfectly have no measures of influence.")
    if (leverage == 1).any():
        notes.append("A row with a leverage of 1 alone decides an estimate, and has no distance.")
    return Influence(
        by_row(model, leverage, "leverage"),
        by_row(model, residual, "residual"),
        by_row(model, cooks_distance, "cooks_distance"),
        tuple(notes),
        model,
    )
