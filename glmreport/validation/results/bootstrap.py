"""What only the bootstrap shows: a corrected calibration curve, and how predictions vary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from glmreport.accuracy.counts import count_scores
from glmreport.accuracy.risk_checks.smoothing import lowess
from glmreport.accuracy.sample import ScoreSample
from glmreport.data.columns import Floats
from glmreport.display import numbers
from glmreport.display.result import Block, Result
from glmreport.model.observations import Shares
from glmreport.plots import Axes
from glmreport.plots.validation import plot_instability
from glmreport.validation.held_out import all_at_once
from glmreport.validation.measures.base import Predictions
from glmreport.validation.results.tables import HeldOutTables

CURVE_POINTS, CURVE_SAMPLES = 50, 100


@dataclass(frozen=True, eq=False, kw_only=True)
class BootstrapTables(HeldOutTables):
    """`held`, `refits` and `shares` are of the first samples only."""

    by_sample: pd.DataFrame
    means: Floats  # of each row's out-of-bag predictions
    start: Predictions  # those that the bootstrap corrects
    refits: Floats  # every cell's score under each refit
    shares: Shares

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self.by_sample

    @property
    def event_rate(self) -> float:
        return float(self.start.average(self.start.y))

    def predictions(self) -> pd.DataFrame:
        names = None if self.held.observations.levels else ["out_of_bag"]
        return pd.DataFrame(self.means.T, self.index, names, copy=True)

    def folds(self) -> None:
        return None

    def apparent(self) -> ScoreSample:
        held = all_at_once(self.held.observations, self.start.scores, self.start)
        return HeldOutTables(held, self.index).pooled()

    @cached_property
    def optimism(self) -> tuple[Floats, Floats]:
        """Risks, and how far the refits' curves on their samples lie above those on all rows."""
        observations, y = self.held.observations, self.start.y
        # As in rms::calibrate, the few most extreme risks are too lonely for a curve.
        ends = np.sort(self.start.mean)[
            [4, -5] if len(y) > 10 and observations.counts is None else [0, -1]
        ]
        grid = np.unique(np.linspace(ends[0], ends[1], CURVE_POINTS))

        def curve(risks: Floats, share: Shares | float) -> Floats:
            weights = share * observations.totals
            counts = count_scores(risks, weights * y, weights * (1 - y))
            anchors, rates, _ = lowess(counts, float(np.sum(share * observations.sizes)))
            return np.asarray(np.interp(grid, anchors, rates, np.nan, np.nan))

        means = replace(self.start, scores=self.refits[:CURVE_SAMPLES].round(9)).mean
        gaps = [
            curve(r, share) - curve(r, 1.0) for r, share in zip(means, self.shares, strict=False)
        ]
        return grid, pd.DataFrame(gaps).mean().ffill().bfill().fillna(0).to_numpy()

    def instability(self) -> "Instability":
        source = self.held.observations.source
        rows = slice(None) if source is None else np.unique(source, return_index=True)[1]
        own, refits = self.start.mean[rows], replace(self.start, scores=self.refits).mean[:, rows]
        level = self.held.scoring.level
        tails = [(1 - level) / 2, (1 + level) / 2]
        with np.errstate(invalid="ignore"):  # a refit's mean can overflow, and is not interpolated
            bounds = np.quantile(refits, tails, axis=0)
        if np.isnan(bounds).any():
            bounds = np.where(
                np.isnan(bounds), np.quantile(refits, tails, 0, method="higher"), bounds
            )
        lower, upper = bounds
        change = np.abs(refits - own).mean(axis=0)
        columns = {"prediction": own, "lower": lower, "upper": upper, "mean_change": change}
        is_risk = self.held.observations.is_binary
        return Instability(pd.DataFrame(columns, self.index), refits, level, is_risk)


@dataclass(frozen=True, eq=False, repr=False)
class Instability(Result):
    """How each row's prediction varies over the refits to the first bootstrap samples."""

    _table: pd.DataFrame
    _refits: Floats
    level: float
    _is_risk: bool
    notes: tuple[str, ...] = ()

    def table(self) -> pd.DataFrame:
        """`prediction lower upper mean_change`, the last without regard to sign."""
        return self._table.copy()

    def sentence(self) -> str:
        """How far predictions move between refits, in words."""
        changes = self._table["mean_change"]
        opening = f"Over {numbers.counted(len(self._refits), 'bootstrap refit')}"
        if unbounded := int(np.isinf(changes).sum()):
            return (
                f"{opening}, the prediction for {numbers.counted(unbounded, 'row')} is sometimes "
                "infinite. Look for extreme values of the predictors."
            )
        mean, most = (numbers.significant(each, 2) for each in (changes.mean(), changes.max()))
        return (
            f"{opening}, a prediction moves by {mean} on average, and the least stable one "
            f"by {most}."
        )

    def blocks(self) -> Sequence[Block]:
        return [self.sentence()]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Each row's predictions under the refits, against the model's."""
        lines, noun = self._table.to_numpy().T[:3], "probability" if self._is_risk else "mean"
        return plot_instability(
            lines, self._refits, noun, numbers.confidence(self.level), ax, label
        )
