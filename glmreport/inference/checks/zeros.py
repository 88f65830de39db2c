"""Whether counts have more zeros than their distribution allows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from scipy import special

from glmreport.display.numbers import counted, fixed, p_phrase
from glmreport.display.result import Block, Result
from glmreport.engine.threads import serial_blas
from glmreport.model import Fitted

FEW_ZEROS = 5


@dataclass(frozen=True, eq=False, repr=False)
class ExcessZeros(Result):
    """`statistic` is z, and `p` is one-sided."""

    observed: float
    expected: float
    statistic: float
    p: float
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """One row: `observed expected statistic p`."""
        names = ("observed", "expected", "statistic", "p")
        return pd.DataFrame({name: getattr(self, name) for name in names}, ["zeros"])

    def blocks(self) -> Sequence[Block]:
        test = f"z = {fixed(self.statistic)}, one-sided {p_phrase(self.p)}"
        if math.isnan(self.p):
            test = "which leaves nothing to test"
        return [
            f"The outcome is zero in {counted(self.observed, 'row')}, where the model expects "
            f"{fixed(self.expected, 1)} ({test})."
        ]


@serial_blas
def excess_zeros(model: Fitted) -> ExcessZeros:
    """Whether counts have more zeros than their distribution allows."""
    observed, expected, variance, remedy = model.diagnostics.zero_counts()
    statistic = (observed - expected) / math.sqrt(variance) if variance > 0 else math.nan
    p, notes = float(special.ndtr(-statistic)), []
    if observed > 0 and expected < FEW_ZEROS:
        notes.append(f"Fewer than {FEW_ZEROS} zeros are expected, so the p-value is rough.")
    if "cluster" in model.recipe.per_row:
        notes.append("The test of zeros treats the rows as independent.")
    if p < 0.05 and remedy:
        notes.append(f"Overdispersion alone makes more zeros, so first try {remedy}.")
    return ExcessZeros(observed, expected, statistic, p, tuple(notes))
