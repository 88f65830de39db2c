"""Predictions for people whom their model had not seen, and the scores that follow from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmreport.data.columns import Floats, Ints
from glmreport.engine.threads import map_in_order
from glmreport.validation.awkward import Rules
from glmreport.validation.measures import Judge, Predicted, Values
from glmreport.validation.people import People
from glmreport.validation.refits import Refitter, Tick
from glmreport.validation.splits import Splits, one_run

STACK_CELLS = 2**16
THREADED_ENTRIES = 150_000

Scorer = Callable[[Predicted, Floats | None], Values]


@dataclass(frozen=True, eq=False)
class HeldOut:
    judge: Judge
    people: People
    splits: Splits
    eta: Floats  # by entry
    cutoffs: Floats  # by split
    rules: Rules

    @cached_property
    def amounts(self) -> Floats | None:
        """How many people each entry stands for; None for one."""
        if self.splits.scored is not None or self.people.counts is None:
            return self.splits.scored
        return self.people.counts[self.splits.cells]

    @cached_property
    def mass(self) -> Floats | None:
        if self.people.weights is None:
            return self.amounts
        weights = self.people.weights[self.splits.cells]
        return weights if self.amounts is None else weights * self.amounts

    @cached_property
    def area_weights(self) -> Floats:
        """Each split's share in the AUC: the weight of its pairs of an event and a non-event.

        In a plain mean, a site of two would count as much as one of 200, and sampling weights
        would cancel inside small folds. Folds that were dealt evenly have neither fault.
        """
        pairs = np.multiply(*self.class_totals(self.mass))
        if self.splits.is_balanced and not self.people.has_uneven_weights:
            pairs = np.sign(pairs)
        return np.asarray(pairs / (pairs.sum() or 1.0))

    def area(self) -> float:
        areas, usable = self.by_split(Predicted.auc)["auc"], self.area_weights > 0
        return min(float(np.average(areas[usable], weights=self.area_weights[usable])), 1.0)

    def predicted(self, entries: Ints | slice, shape: tuple[int, ...] = (-1,)) -> Predicted:
        y, cutoff = self.people.y[self.splits.cells[entries]], self.splits.owners[entries]
        arrays = y, self.eta[entries], self.cutoffs[cutoff]
        return Predicted(self.judge, *(array.reshape(shape) for array in arrays))

    def by_split(self, scorer: Scorer) -> Values:
        return self._scores(self.splits.starts, scorer)

    def by_run(self, scorer: Scorer) -> Values:
        return self._scores(self.splits.run_starts, scorer)

    def class_totals(self, per_entry: Floats | None) -> tuple[Floats, Floats]:
        """Each split's total over its events, and over its non-events."""
        y, starts = self.people.y[self.splits.cells], self.splits.starts
        if per_entry is None:
            events = np.add.reduceat(y, starts[:-1])
            return events, np.diff(starts) - events
        events, others = (np.add.reduceat(per_entry * side, starts[:-1]) for side in (y, 1 - y))
        return events, others

    def _scores(self, starts: Ints, scorer: Scorer) -> Values:
        def score(span: slice) -> Values:
            return scorer(*self._stack(starts[span.start : span.stop + 1]))

        threaded = len(self.eta) > THREADED_ENTRIES and not self.judge.own
        parts = list((map_in_order if threaded else map)(score, list(_batches(np.diff(starts)))))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _stack(self, starts: Ints) -> tuple[Predicted, Floats | None]:
        """Adjacent sets of entries as the rows of one array, padded with entries of no weight."""
        sizes = np.diff(starts)
        shape = len(sizes), int(sizes.max())
        if sizes.min() == shape[1]:
            span = slice(starts[0], starts[-1])
            weights = None if self.mass is None else self.mass[span].reshape(shape)
            return self.predicted(span, shape), weights
        is_real = np.arange(shape[1]) < sizes[:, None]
        entries = starts[:-1, None] + np.arange(shape[1]) * is_real
        mass = 1.0 if self.mass is None else self.mass[entries]
        return self.predicted(entries, shape), is_real * mass


def _batches(sizes: Ints) -> Iterator[slice]:
    start = 0
    while start < len(sizes):
        ahead = sizes[start : start + STACK_CELLS]
        cells = np.maximum.accumulate(ahead) * np.arange(1, len(ahead) + 1)
        stop = start + max(int(np.searchsorted(cells, STACK_CELLS, "right")), 1)
        yield slice(start, stop)
        start = stop


def hold_out(refitter: Refitter, judge: Judge, splits: Splits, tick: Tick) -> HeldOut:
    people, parts = refitter.people, []
    for batch in refitter.batches(len(splits)):
        shares = splits.shares(people, batch)
        eta, rules = refitter.predict(shares, tick)
        cutoffs = judge.cutoffs(people, shares, eta)
        parts.append((eta.take(splits.places(people, batch)), cutoffs, rules))
    return HeldOut(judge, people, splits, *map(np.concatenate, zip(*parts, strict=True)))


def all_at_once(judge: Judge, people: People, eta: Floats, cutoff: float) -> HeldOut:
    """One model's predictions for everyone, as a single split."""
    everyone = one_run([np.arange(len(people))])
    return HeldOut(judge, people, everyone, eta, np.array([cutoff]), np.zeros(1, np.uint8))
