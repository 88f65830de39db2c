"""Bootstrap samples, refitted and scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats, Ints
from glmreport.display.progress import progress
from glmreport.engine.rows import STACK_CELLS
from glmreport.engine.threads import map_in_order
from glmreport.errors import GlmReportError
from glmreport.model.observations import Observations, Shares
from glmreport.model.refits import Fallbacks, Refits
from glmreport.validation.held_out import HeldOut, joined
from glmreport.validation.measures.base import Predictions, Scoring, Values
from glmreport.validation.results.bootstrap import BootstrapTables
from glmreport.validation.results.tables import fallback_names
from glmreport.validation.splitting.population import Population
from glmreport.validation.splitting.splits import one_run

# Out-of-bag predictions are kept, for curves and standard errors, from the first samples only.
KEPT_SAMPLES, KEPT_CELLS = 50, 2**16
WHOLE_SAMPLES, WHOLE_CELLS = 200, 2**21  # and all the predictions, for plots
MOST_EXPANDED = 10_000  # up to here the observations of a table are drawn one by one

# For so many samples: how often each drew a cell's observations on average, and how many it missed.
Draw = Callable[[int], tuple[Shares, Floats]]


def drawer(population: Population, rng: np.random.Generator) -> Draw:
    groups, units, counts = population.groups, population.units, population.observations.counts

    def each_unit(samples: int) -> Shares:
        drawn = np.empty((samples, units), np.uint8)  # nothing is ever drawn 256 times
        for row in drawn:
            row[:] = np.bincount(rng.integers(units, size=units), minlength=units)
        return drawn

    def draw(samples: int) -> tuple[Shares, Floats]:
        if groups is not None or counts is None:
            drawn = each_unit(samples) if groups is None else each_unit(samples)[:, groups]
            return drawn, drawn == 0 if counts is None else (drawn == 0) * counts
        if units > MOST_EXPANDED:  # the number missed is then close to what is expected
            totals = rng.multinomial(units, counts / units, samples)
            return totals / counts, counts * (1 - 1 / counts) ** totals
        drawn, starts = each_unit(samples), (counts.cumsum() - counts).astype(np.intp)
        sums = np.array([np.add.reduceat([row, row == 0], starts, 1, float) for row in drawn])
        return sums[:, 0] / counts, sums[:, 1]

    return draw


@dataclass(eq=False)
class Resampled:
    """Each sample's measures in some cells: on all, on those drawn, and on those missed."""

    scoring: Scoring
    observations: Observations
    cells: Ints | slice
    wants_out_of_bag: bool
    cut: int | None = None  # the dichotomy that makes the outcome a yes/no one
    _inside: list[Values] = field(default_factory=list)
    _outside: list[Values] = field(default_factory=list)
    _by_sample: list[dict[str, Any]] = field(default_factory=list)
    _kept: list[dict[str, Any]] = field(default_factory=list)
    _missed: Any = 0.0  # each cell's sum and count of out-of-bag means

    def add(
        self, shares: Shares, missed: Floats, refits: Predictions, fallbacks: Fallbacks
    ) -> None:
        refits = (refits if self.cut is None else refits.cut(self.cut)).take(self.cells)
        shares, missed = shares[:, self.cells], missed[:, self.cells]
        scores, cutoffs = refits.scores, np.asarray(refits.cutoff)
        observations, scoring, y = self.observations, self.scoring, self.observations.y
        totals, each = observations.totals, observations.totals / observations.sizes

        def score(at: slice) -> tuple[Values, Values, Floats]:
            weights, outside = np.stack(np.broadcast_arrays(totals, shares[at] * totals)), {}
            inside = scoring.kind(scoring, y, scores[..., at, :], weights, cutoffs[..., at, None])
            if self.wants_out_of_bag:
                left = replace(inside, weights=missed[at] * each)
                outside = left.values(m for m in scoring.measures if not m.is_calibration)
            sums = np.vstack([(inside.mean * missed[at]).sum(axis=-2), missed[at].sum(axis=0)])
            return inside.values(scoring.measures), outside, sums

        height = max(STACK_CELLS // 2 // len(y), 1)
        spans = [slice(start, start + height) for start in range(0, len(shares), height)]
        run = map if scoring.custom or len(spans) < 3 else map_in_order
        for inside, outside, sums in run(score, spans):
            self._inside.append(inside)
            self._outside.append(outside)
            self._missed += sums
        self._by_sample.append({"fallbacks": fallbacks})
        if self.wants_out_of_bag:
            self._by_sample[-1]["missed_classes"] = np.array([y, 1 - y]) * each @ missed.T
        wanted = np.clip(WHOLE_CELLS // len(y), 10, WHOLE_SAMPLES) - len(self._kept)
        for i in range(min(wanted, len(shares))):
            arrays = {"shares": shares[i], "missed": missed[i], "scores": scores[..., i, :]}
            self._kept.append(
                {k: v.copy() for k, v in arrays.items()} | {"cutoff": cutoffs[..., i]}
            )

    @property
    def is_tested(self) -> bool:
        return any(sample["missed"].any() for sample in self._kept)

    @cached_property
    def sides(self) -> tuple[Values, Values, Values]:
        """On all the rows, on the sample, and, if wanted, out of the bag."""
        test, train = ({name: v[i] for name, v in joined(self._inside).items()} for i in (0, 1))
        return test, train, joined(self._outside)

    @cached_property
    def by_sample(self) -> dict[str, Any]:
        return joined(self._by_sample)

    @cached_property
    def first(self) -> HeldOut:
        """The first samples' out-of-bag predictions."""
        wanted = int(np.clip(KEPT_CELLS // len(self.observations), 1, KEPT_SAMPLES))
        kept = [sample for sample in self._kept if sample["missed"].any()][:wanted]
        cells = [np.flatnonzero(sample["missed"]) for sample in kept]
        amounts, scores = (
            [sample[key][..., at] for sample, at in zip(kept, cells, strict=True)]
            for key in ("missed", "scores")
        )
        splits = one_run(cells, None if self.observations.counts is None else amounts)
        splits = replace(splits, runs=np.arange(len(kept) + 1))
        arrays = np.hstack(scores), np.array([sample["cutoff"] for sample in kept]).T
        return HeldOut(
            self.scoring, self.observations, splits, *arrays, np.zeros(len(kept), np.uint8)
        )

    def tables(self, index: "pd.Index[Any]", start: Predictions) -> BootstrapTables:
        sides = zip(("", "_train", "_out_of_bag"), self.sides, strict=True)
        columns = {name + side: v for side, values in sides for name, v in values.items()}
        rules = fallback_names(self.by_sample["fallbacks"])
        table = pd.DataFrame({"sample": np.arange(len(rules)) + 1, **columns, "rule": rules})
        cells = np.flatnonzero(self._missed[-1])
        *sums, times = self._missed[:, cells]
        refits, shares = (
            np.stack([s[key] for s in self._kept], -2) for key in ("scores", "shares")
        )
        means = np.array([self.observations.row_means(cells, each / times, times) for each in sums])
        return BootstrapTables(
            self.first,
            index,
            by_sample=table,
            means=means,
            start=start,
            refits=refits,
            shares=shares,
        )


def resample(refits: Refits, draw: Draw, samples: int, parts: Sequence[Resampled]) -> None:
    scoring, observations = parts[0].scoring, refits.observations
    with progress(2 * samples, "Bootstrapping") as tick:  # each is refitted, and then scored
        for span in refits.batches(samples):
            shares, missed = draw(span.stop - span.start)
            scores, fallbacks = refits.predict(shares, tick)
            cutoffs = scoring.kind.cutoffs(scoring, observations, shares, scores)
            predictions = scoring.kind(scoring, observations.y, scores, None, cutoffs)
            for part in parts:
                part.add(shares, missed, predictions, fallbacks)
            tick(len(shares))
    if not parts[0].is_tested:
        raise GlmReportError("Every sample drew every row, so none could be tested. Use more.")
