"""Residuals, and the rootogram."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats, Ints
from glmreport.display.numbers import count, fixed
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.errors import check_choice
from glmreport.immutable import immutable
from glmreport.kinds.glm.quantile_residuals import of_counts
from glmreport.model import Diagnostics
from glmreport.plots import Axes
from glmreport.plots.diagnostics import plot_rootogram

if TYPE_CHECKING:
    from glmreport.kinds.zeros.model import ZerosFit

MOST_BARS, MOST_PRINTED = 30, 8
COVERED = 0.99  # of the rows, before the last bar


@dataclass(frozen=True, eq=False)
class ZerosDiagnostics(Diagnostics):
    model: "ZerosFit"

    def residuals(self, type: str, seed: int) -> Floats:
        check_choice("type", type, ("deviance", "pearson", "response", "quantile"))
        model, y = self.model, self.model.rows.y
        if type == "quantile":
            return of_counts(partial(model.predictor.tails, eta=model.linear()), y, seed)
        gap: Floats = y - model.means()[0]
        if type == "response":
            return gap
        if type == "deviance":
            predictor = model.predictor
            losses = predictor.log_losses(y, predictor.scores(model.linear()))
            return np.asarray(
                np.sign(gap) * np.sqrt(2 * np.maximum(losses - predictor.least_losses(y), 0))
            )
        variances = model.predictor.variances(model.linear())
        return np.asarray(gap / np.sqrt(np.where(variances > 0, variances, np.inf)))

    def rootogram(self) -> "Rootogram":
        return _rootogram(self.model)

    def variances(self) -> Floats:
        model = self.model
        weights = model.rows.weigh(1 / model.rows.copies())
        return model.predictor.variances(model.linear()) * weights


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Rootogram(Result):
    """How often each count occurs, and how often the model expects it."""

    outcome: str
    starts: Ints  # the least count of each bar. The last bar has no end.
    observed: Floats
    expected: Floats
    notes: tuple[str, ...] = ()

    @property
    def _names(self) -> list[str]:
        ends = zip(self.starts, self.starts[1:] - 1, strict=False)
        return [*(f"{a}" if a == b else f"{a}–{b}" for a, b in ends), f"{self.starts[-1]}+"]

    def table(self) -> pd.DataFrame:
        """`observed expected` for each count."""
        columns = {"observed": self.observed, "expected": self.expected}
        return pd.DataFrame(columns, pd.Index(self._names, name=self.outcome))

    def blocks(self) -> Sequence[Block]:
        kept = min(MOST_PRINTED, len(self.starts))
        names = [*self._names[: kept - 1], f"{self.starts[kept - 1]}+"]
        observed, expected = np.add.reduceat([self.observed, self.expected], range(kept), axis=1)
        rows = [
            Row(["Observed", *map(count, observed.round(1))]),
            Row(["Expected", *(fixed(each, 1) for each in expected)]),
        ]
        return [Table("Observed and expected frequencies", [self.outcome, *names], rows)]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The observed and expected frequencies, on a square-root scale."""
        return plot_rootogram(ax, self._names, self.observed, self.expected, self.outcome, label)


def _rootogram(model: "ZerosFit") -> Rootogram:
    y, eta = model.rows.y, model.linear()
    weights = model.rows.weigh(np.ones(len(y)))
    weights *= model.nobs / weights.sum()
    if not (known := ~np.isnan(model.means()[0])).all():
        y, eta, weights = y[known], eta[:, known], weights[known]
    top = max(int(np.quantile(y, COVERED, weights=weights, method="inverted_cdf")), 2)
    starts = np.r_[0, 1 : top + 2 : -(-top // MOST_BARS)]
    reaching = [model.predictor.tails(np.full(1, k - 1.0), eta)[1] @ weights for k in starts[1:]]
    observed = np.bincount(np.searchsorted(starts, y, "right") - 1, weights, len(starts))
    return Rootogram(
        model.outcome.name,
        starts,
        observed.astype(float),
        -np.diff([weights.sum(), *reaching, 0.0]),
    )
