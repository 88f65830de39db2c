"""Tables and curves of held-out predictions, made when they are first asked for."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.special import expit

from glmreport.accuracy.area import ratio
from glmreport.accuracy.fitted import bounded_risks
from glmreport.accuracy.sample import ScoredRows, ScoreSample
from glmreport.data.columns import Floats, Level
from glmreport.model.refits import Fallback, Fallbacks
from glmreport.validation.held_out import HeldOut
from glmreport.validation.measures.risks import Risks
from glmreport.validation.results.curves import Rates, curves

_BINS = 10


@dataclass(frozen=True, eq=False)
class HeldOutTables:
    held: HeldOut
    index: "pd.Index[Any]"  # of the rows
    labels: tuple[Level, ...] | None = None  # of the user's own folds
    pairs: HeldOut | None = None  # where the AUC comes from, if not from `held`

    def __post_init__(self) -> None:
        if self.held and self.held.scoring.custom:  # their functions may not outlive the call
            _ = self.scores

    def require_rows(self, what: str) -> None:
        """Refuse, if the rows stayed in partitions."""

    @cached_property
    def scores(self) -> pd.DataFrame:
        held, runs, is_binary = self.held, self.held.splits.runs, self.held.observations.is_binary
        repeat = np.repeat(np.arange(len(runs) - 1), np.diff(runs))
        events, others = held.class_totals(held.amounts)
        columns: dict[str, Any] = {
            "repeat": repeat + 1,
            "fold": self.labels or np.arange(len(repeat)) - runs[repeat] + 1,
            "n": events + others if is_binary else np.rint(events + others),
        }
        if is_binary:
            columns |= {"events": events, "cutoff": held.cutoffs}
        measures = [each for each in held.scoring.measures if not each.is_calibration]
        columns |= held.by_split(lambda each: each.values(measures))
        return pd.DataFrame(columns | {"rule": fallback_names(held.fallbacks)})

    @property
    def event_rate(self) -> float:
        tested = self.held.predictions()
        return float(tested.average(tested.y))

    def predictions(self) -> pd.DataFrame:
        everything = self.held.predictions()
        if not self.held.observations.levels:
            return self._by_run(everything.shown(everything.mean))
        return pd.concat([self._by_run(each).mean(axis=1) for each in everything.mean], axis=1)

    def confusion(self) -> Floats:
        """Observed levels by likeliest ones, with each observation counted once."""
        held, size = self.held, self.held.observations.levels
        everything, mass = held.predictions(), held.weights_of(slice(None))[0]
        cells = everything.y.astype(np.intp) * size + everything.scores.round(12).argmax(axis=0)
        counts = np.bincount(cells, mass, size * size).reshape(size, size)
        return np.asarray(counts / max(held.appearances, 1), float)

    def folds(self) -> pd.DataFrame | None:
        """None unless each row is held out whole, and once in a repeat."""
        splits, cells = self.held.splits, len(self.held.observations)
        if splits.removed is not None or np.diff(splits.run_starts).max() > cells:
            return None
        first = np.repeat(splits.runs[:-1], np.diff(splits.run_starts))
        return self._by_run(splits.owners - first + 1.0).round().fillna(0).astype(int)

    def _by_run(self, values: Floats) -> pd.DataFrame:
        held, amounts = self.held, self.held.weights_of(slice(None))[1]
        columns = [
            held.observations.row_means(held.splits.cells[a:b], values[a:b], amounts[a:b])
            for a, b in pairwise(held.splits.run_starts)
        ]
        repeats = pd.RangeIndex(1, len(columns) + 1, name="repeat")
        return pd.DataFrame(np.array(columns).T, self.index, repeats)

    def pooled(self, called: bool = False) -> ScoreSample:
        """Every repeat's risks, or with `called` its 0s and 1s, weighted to count each row once."""
        held, observations = self.held, self.held.observations
        risks, cells = cast(Risks, held.predictions()), held.splits.cells
        scores = bounded_risks(expit(risks.ranks), held.scores)[0]
        scores = risks.is_positive.astype(float) if called else scores
        weights = None if observations.weights is None else observations.weights[cells]
        clusters = None if observations.clusters is None else observations.clusters[cells]
        if held.amounts is None and held.appearances == 1:
            return ScoreSample.of(ScoredRows(scores, risks.y, None, weights, clusters))
        sides = np.array([risks.y, 1 - risks.y]) * held.weights_of(slice(None))[1]
        sides *= np.fmin(1, ratio(np.array(observations.class_sizes()), sides.sum(axis=1)))[:, None]
        return ScoreSample.of(ScoredRows(scores, sides[0], sides[1], weights, clusters))

    def curves(self) -> tuple[list[Rates], Rates]:
        return curves(self.pairs or self.held)

    def binned_means(self) -> tuple[Floats, Floats]:
        """Mean predicted and mean observed outcomes, in groups by prediction."""
        everything, mass = self.held.predictions(), self.held.weights_of(slice(None))[0]
        bins = int(np.clip(self.held.observations.total // 5, 2, min(_BINS, len(mass))))
        order = np.argsort(everything.mean, kind="stable")
        ranked, starts = everything.mean[order], np.arange(1, bins) * len(order) // bins
        # Equal predictions stay together, or the order of the rows would make a pattern.
        edges = [np.searchsorted(ranked, ranked[starts], side) for side in ("left", "right")]
        cuts, least = [0], max(len(order) / bins / 2, 1.5)
        for cut in np.unique(edges):
            if min(cut - cuts[-1], len(order) - cut) >= least:
                cuts.append(cut)
        parts = np.split(order, cuts[1:])
        predicted, observed = (
            np.array([np.average(values[part], weights=mass[part]) for part in parts])
            for values in (everything.mean, everything.y)
        )
        return predicted, observed


def fallback_names(fallbacks: Fallbacks) -> list[str]:
    names = {
        flags: ", ".join(str(each.name).lower() for each in Fallback(flags))
        for flags in np.unique(fallbacks).tolist()
    }
    return [names[flags] for flags in fallbacks.tolist()]
