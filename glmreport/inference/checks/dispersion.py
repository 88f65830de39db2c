"""Whether counts vary more, or have more zeros, than their distribution allows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from scipy import special

from glmreport.display.numbers import count, counted, fixed, p_phrase, percent
from glmreport.display.result import Block, Result
from glmreport.display.typesetting import signs
from glmreport.engine.threads import serial_blas
from glmreport.model import Fitted

FEW_ZEROS = 5
SPARSE_SHARE = 0.2  # Cochran's limit, here on expected counts under 1


@dataclass(frozen=True, eq=False, repr=False)
class Overdispersion(Result):
    """Pearson's chi-square against its degrees of freedom. A `ratio` near 1 is as it should be."""

    ratio: float
    statistic: float
    df: int
    p: float
    is_ignored: bool  # whether it is significant, and the model's errors make no allowance for it
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """One row: `ratio statistic df p`."""
        names = ("ratio", "statistic", "df", "p")
        return pd.DataFrame({name: getattr(self, name) for name in names}, ["pearson"])

    def blocks(self) -> Sequence[Block]:
        return [
            f"The outcome's variance is {fixed(self.ratio)} times what its distribution allows "
            f"(Pearson chi-square = {fixed(self.statistic, 1)} on {count(self.df)} df, "
            f"{p_phrase(self.p)})."
        ]


@serial_blas
def overdispersion(model: Fitted) -> Overdispersion:
    """Whether counts vary more than their distribution allows."""
    statistic, sparse_share, remedy, own_df = model.diagnostics.pearson_test()
    df = own_df or model.df_resid
    p, notes = float(special.chdtrc(df, statistic)), []
    if sparse_share > SPARSE_SHARE:
        notes.append(
            f"{percent(sparse_share, 0)} of expected counts are under 1, so the p-value is rough."
        )
    if is_ignored := p < 0.05 and bool(remedy):
        notes.append(f"The standard errors are too small. Use {remedy}.")
    return Overdispersion(statistic / df, statistic, df, p, is_ignored, tuple(notes))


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
        test = f"z = {signs(fixed(self.statistic))}, {p_phrase(self.p)} for an excess"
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
    if statistic < special.ndtri(0.025):
        notes.append("There are too few zeros for this model, as when a count cannot be zero.")
    return ExcessZeros(observed, expected, statistic, p, tuple(notes))
