"""Predictions for observations that their model had not seen, and the measures of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from glmreport.data.columns import Floats, Ints
from glmreport.engine.rows import STACK_CELLS
from glmreport.engine.threads import map_in_order
from glmreport.model.observations import Observations
from glmreport.model.refits import Fallbacks, Refits, Tick
from glmreport.validation.measures.base import Predictions, Scoring, Values
from glmreport.validation.splitting.splits import Splits, one_run

THREADED_ENTRIES = 150_000


@dataclass(frozen=True, eq=False)
class HeldOut:
    scoring: Scoring
    observations: Observations
    splits: Splits
    scores: Floats  # by entry
    cutoffs: Floats  # by split
    fallbacks: Fallbacks

    @cached_property
    def amounts(self) -> Floats | None:
        return self.splits.amounts(self.observations)

    @cached_property
    def mass(self) -> Floats | None:
        if self.observations.weights is None:
            return self.amounts
        weights = self.observations.weights[self.splits.cells]
        return weights if self.amounts is None else weights * self.amounts

    def weights_of(self, entries: slice) -> tuple[Floats, Floats]:
        """`mass` and `amounts`, with ones for None."""
        ones = np.ones(len(self.splits.cells[entries]))
        mass, amounts = (ones if n is None else n[entries] for n in (self.mass, self.amounts))
        return mass, amounts

    @property
    def appearances(self) -> float:
        """How often an observation is tested, on average."""
        tested = len(self.splits.cells) if self.amounts is None else self.amounts.sum()
        return float(tested / self.observations.total)

    @cached_property
    def pair_weights(self) -> Floats:
        """Each split's share in the AUC: the weight of its pairs of an event and a non-event.

        In a plain mean, a site of two would count as much as one of 200, and sampling weights
        would cancel inside small folds. Folds that were dealt evenly have neither fault.
        """
        pairs = np.multiply(*self.class_totals(self.mass))
        if self.splits.is_balanced and not self.observations.has_uneven_weights:
            pairs = np.sign(pairs)
        return np.asarray(pairs / (pairs.sum() or 1.0))

    def class_totals(self, per_entry: Floats | None) -> Floats:
        return self.splits.class_totals(self.observations, per_entry)

    @cached_property
    def _by_entry(self) -> tuple[Floats, Floats]:
        """The outcome and the cutoff."""
        y = self.observations.y.take(self.splits.cells)
        return y, self.cutoffs.repeat(np.diff(self.splits.starts), axis=-1)

    def predictions(self, entries: Ints | slice = slice(None), *shape: int) -> Predictions:
        def taken(values: Floats) -> Floats:
            return values[..., entries].reshape(values.shape[:-1] + (shape or (-1,)))

        y, cutoffs = map(taken, self._by_entry)
        weights = None if self.mass is None else taken(self.mass)
        return self.scoring.kind(self.scoring, y, taken(self.scores), weights, cutoffs)

    def in_rows(self, rows: Ints) -> "HeldOut | None":
        """Of some rows, which ascend. None if none of them was tested."""
        cells, observations = self.observations.in_rows(rows)
        splits, entries, kept = self.splits.within(cells)
        arrays = self.scores[..., entries], self.cutoffs[..., kept], self.fallbacks[kept]
        return HeldOut(self.scoring, observations, splits, *arrays) if len(kept) else None

    def cut(self, number: int) -> "HeldOut":
        """See `Predictions.cut`."""
        cells = self.observations
        own = self.scoring.kind(self.scoring, cells.y, self.scores, None, self.cutoffs).cut(number)
        cells = replace(cells, y=own.y, is_binary=True, levels=0)
        return HeldOut(
            own.scoring, cells, self.splits, own.scores, self.cutoffs[number], self.fallbacks
        )

    def by_split(self, score: Callable[[Predictions], Values]) -> Values:
        return self._values(self.splits.starts, score)

    def by_run(self) -> Values:
        """The measures that pool the predictions of a run."""
        pooled = [each for each in self.scoring.measures if not each.is_within_splits]
        return self._values(self.splits.run_starts, lambda each: each.values(pooled))

    def _values(self, starts: Ints, of_stack: Callable[[Predictions], Values]) -> Values:
        def score(span: slice) -> Values:
            return of_stack(self._stack(starts[span.start : span.stop + 1]))

        threaded = starts[-1] > THREADED_ENTRIES and not self.scoring.custom
        return joined(
            list((map_in_order if threaded else map)(score, [*_batches(np.diff(starts))]))
        )

    def _stack(self, starts: Ints) -> Predictions:
        """Adjacent sets of entries as the rows of one array, padded with entries of no weight."""
        sizes = np.diff(starts)
        shape = len(sizes), int(sizes.max())
        if sizes.min() == shape[1]:
            return self.predictions(slice(starts[0], starts[-1]), *shape)
        is_real = np.arange(shape[1]) < sizes[:, None]
        at = starts[:-1, None] + np.arange(shape[1]) * is_real
        padded = self.predictions(at, *shape)
        return replace(
            padded, weights=np.where(is_real, 1.0 if self.mass is None else self.mass[at], 0)
        )


def joined(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


def _batches(sizes: Ints) -> Iterator[slice]:
    start = 0
    while start < len(sizes):
        ahead = sizes[start : start + STACK_CELLS]
        cells = np.maximum.accumulate(ahead) * np.arange(1, len(ahead) + 1)
        stop = start + max(int(np.searchsorted(cells, STACK_CELLS, "right")), 1)
        yield slice(start, stop)
        start = stop


def hold_out(refits: Refits, scoring: Scoring, splits: Splits, tick: Tick) -> HeldOut:
    observations, cutoffs, fallbacks = refits.observations, [], []
    tested = np.empty((*refits.apparent.shape[:-1], len(splits.cells)))
    for batch in refits.batches(len(splits)):
        shares = splits.shares(observations, batch)
        scores, needed = refits.predict(shares, tick)
        cutoffs.append(scoring.kind.cutoffs(scoring, observations, shares, scores))
        fallbacks.append(needed)
        scores = scores.reshape(*scores.shape[:-2], -1)
        tested[..., splits.entries(batch)] = scores.take(splits.places(observations, batch), -1)
        del scores  # so that the next batch reuses its memory
    return HeldOut(scoring, observations, splits, tested, np.hstack(cutoffs), np.hstack(fallbacks))


def all_at_once(observations: Observations, scores: Floats, like: Predictions) -> HeldOut:
    """One model's scores for all the observations, as a single split with the cutoff of `like`."""
    split, cutoffs = one_run([np.arange(len(observations))]), np.asarray(like.cutoff)[..., None]
    return HeldOut(like.scoring, observations, split, scores, cutoffs, np.zeros(1, np.uint8))
