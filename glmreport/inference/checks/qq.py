"""Residuals against the normal quantiles that they have if the model is right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from glmreport.data.columns import Floats
from glmreport.display.numbers import count, fixed
from glmreport.display.result import Block, Result
from glmreport.display.typesetting import signs
from glmreport.engine.threads import serial_blas
from glmreport.errors import NotOffered, check_count
from glmreport.immutable import immutable
from glmreport.model import Fitted, OutcomeType
from glmreport.plots import Axes
from glmreport.plots.diagnostics import plot_qq
from glmreport.plots.style import thin


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class QQ(Result):
    """The residuals in ascending order. Copies of a row share their middle rank."""

    theoretical: Floats
    residual: Floats
    name: str  # of the residuals
    notes: tuple[str, ...]
    _ranks: Floats
    _size: float

    def table(self) -> pd.DataFrame:
        """A row per residual: `theoretical residual`."""
        return pd.DataFrame({"theoretical": self.theoretical, "residual": self.residual})

    def blocks(self) -> Sequence[Block]:
        found, normal = (
            signs(f"{fixed(each[0])} to {fixed(each[-1])}")
            for each in (self.residual, self.theoretical)
        )
        return [
            f"The {self.name} residuals run from {found}. If the model is right, "
            f"{count(self._size)} of them run from about {normal}."
        ]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The residuals against their expected values, with a pointwise 95% band."""
        drawn = thin(self.theoretical, self.residual)
        ranks = self._ranks[drawn]
        # The chance below a sample's kth value has a beta distribution.
        chances = special.betaincinv(ranks, self._size + 1 - ranks, [[0.025], [0.975]])
        bounds = np.asarray(special.ndtri(chances), dtype=float)
        axis = f"{self.name.capitalize()} residual"
        return plot_qq(ax, self.theoretical[drawn], self.residual[drawn], bounds, axis, label)


@serial_blas
def qq(model: Fitted, *, seed: int = 0) -> QQ:
    """The Q-Q plot: of a linear model's standardised residuals, or of quantile residuals."""
    model.require_rows("A Q-Q plot")
    check_count("seed", seed, least=0)
    if model.about.is_linear:
        name, values = "standardised", model.diagnostics.leverages().residual
    else:
        name, values = "quantile", model.diagnostics.residuals("quantile", seed)
    order = np.argsort(values)
    order = order[np.isfinite(values[order])]
    if not len(order) or model.fits_exactly:
        raise NotOffered("The model fits every row exactly, so it has no residuals. Drop a term.")
    copies, notes = model.rows.copies()[order], []
    size, ranks = float(copies.sum()), np.cumsum(copies) - (copies - 1) / 2
    shift = 3 / 8 if size <= 10 else 1 / 2  # R's ppoints
    theoretical = special.ndtri((ranks - shift) / (size + 1 - 2 * shift))
    if lost := len(values) - len(order):
        notes.append(f"Rows fitted exactly, or with an infinite residual, are left out: {lost:,}.")
    if model.rows.freq is not None and model.recipe.support.type is not OutcomeType.CONTINUOUS:
        notes.append("Copies of a row share one random residual, so the bounds are too narrow.")
    if "cluster" in model.recipe.per_row:
        notes.append("The bounds treat the rows as independent.")
    return QQ(theoretical, values[order], name, tuple(notes), ranks, size)
