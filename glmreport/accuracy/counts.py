"""The record behind every curve: distinct scores, with the events and non-events at each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glmreport.data.columns import Floats, Ints
from glmreport.engine.quantiles import holding, quantiles_by_rank
from glmreport.engine.threads import map_in_order

# How many subjects each row stands for: counts, weighted counts, or a mask for one or none.
Amounts = NDArray[Any]

MOST_BINS = 2000
_THREADED_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class ScoreCounts:
    """Higher scores point to the event. Somebody holds each score."""

    scores: Floats  # strictly ascending
    events: Floats
    non_events: Floats

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def total_events(self) -> float:
        return float(self.events.sum())

    @cached_property
    def total_non_events(self) -> float:
        return float(self.non_events.sum())

    @property
    def total(self) -> float:
        return self.total_events + self.total_non_events

    @property
    def event_rate(self) -> float:
        return self.total_events / self.total

    def risk_sums(self, starts: Ints) -> tuple[Floats, Floats, Floats]:
        """The size, the expected events and the events of the bins that begin at `starts`."""
        held, add = self.events + self.non_events, np.add.reduceat
        return add(held, starts), add(held * self.scores, starts), add(self.events, starts)

    def rates(self) -> tuple[Floats, Floats]:
        """False and true positive rates at each score as the cutoff, then with nobody positive."""
        return share_from_top(self.non_events), share_from_top(self.events)

    def first_positive(self, cutoff: float) -> int:
        """The place of the lowest score at or above the cutoff.

        Stored in single precision, as Stata does, 0.7 is a little under 0.7. It still counts.
        """
        place = int(np.searchsorted(self.scores, cutoff))
        if place and abs(cutoff) < 1e30:
            single = np.float32(cutoff)
            if self.scores[place - 1] == single and float(str(single)) == cutoff:
                return place - 1
        return place

    def bin_starts(self, most: int = MOST_BINS) -> Ints:
        """Where to cut the scores into at most `most` bins; each is its own bin if they fit.

        Cuts depend on ranks alone. They follow each class's quantiles, so that a rare class keeps
        its detail, and crowd towards the ends, where the corners of a ROC curve are decided.
        """
        if len(self) <= most:
            return np.arange(len(self))
        shares = np.sin(np.linspace(0, np.pi / 2, most // 2 - 1)) ** 2
        totals = np.cumsum(self.events), np.cumsum(self.non_events)
        cuts = [np.searchsorted(total, shares * total[-1]) for total in totals]
        return np.unique(np.concatenate([[0], *cuts]))

    def merged(self, starts: Ints) -> "ScoreCounts":
        """The bins that begin at `starts`, each under its lowest score."""
        events, non_events = (np.add.reduceat(n, starts) for n in (self.events, self.non_events))
        return ScoreCounts(self.scores[starts], events, non_events)


def count_scores(scores: Floats, events: Amounts, non_events: Amounts | None = None) -> ScoreCounts:
    """Tally rows by score. Without `non_events`, each row is one subject and `events` is 0 or 1."""
    if non_events is None:
        return _count_subjects(scores, events.astype(bool, copy=False))
    distinct, slots = np.unique(scores, return_inverse=True)
    at_events, at_others = (sum_by(slots, n, len(distinct)) for n in (events, non_events))
    held = at_events + at_others > 0
    return ScoreCounts(distinct[held], at_events[held], at_others[held])


def _count_subjects(scores: Floats, is_event: NDArray[np.bool_]) -> ScoreCounts:
    # Sorting values is several times quicker than argsort. So sort everyone, sort the rarer class
    # apart, and look its members up.
    events_are_rarer = 2 * np.count_nonzero(is_event) <= len(scores)
    is_rare = is_event if events_are_rarer else ~is_event

    def sort(rare_only: bool) -> Floats:
        return np.sort(scores.compress(is_rare) if rare_only else scores)

    run = map_in_order if len(scores) > _THREADED_ROWS else map
    distinct, rare = run(sort, [False, True])
    is_new = distinct[1:] != distinct[:-1]
    amounts: Floats | float = 1.0
    if not is_new.all():
        edges = np.flatnonzero(np.concatenate([[True], is_new, [True]]))
        distinct, amounts = distinct[edges[:-1]], np.diff(edges).astype(float)
    at_rare = sum_by(np.searchsorted(distinct, rare), np.ones(len(rare)), len(distinct))
    if events_are_rarer:
        return ScoreCounts(distinct, at_rare, amounts - at_rare)
    return ScoreCounts(distinct, amounts - at_rare, at_rare)


def both_classes(events: Amounts, non_events: Amounts | None) -> tuple[Floats, Floats]:
    """Without `non_events`, each row is one subject."""
    events = np.asarray(events, dtype=float)
    return events, 1 - events if non_events is None else np.asarray(non_events, dtype=float)


def whole_if_near(counts: Floats) -> Floats:
    """A share times its trials can miss the whole number by rounding."""
    return np.where(np.abs(counts - np.rint(counts)) < 1e-7, np.rint(counts), counts)


def sum_by(codes: Ints, values: Amounts, size: int = 0) -> Floats:
    return np.bincount(codes, values, size).astype(float, copy=False)


def bin_of_each(starts: Ints, size: int) -> Ints:
    """The bin of each of `size` scores, for the bins that begin at `starts`."""
    return np.repeat(np.arange(len(starts)), np.diff(starts, append=size))


def sum_from_top(amounts: Floats) -> Floats:
    """The amount at or above each score, then a final 0, along the last axis."""
    sums = np.zeros((*amounts.shape[:-1], amounts.shape[-1] + 1))
    np.cumsum(amounts[..., ::-1], axis=-1, out=sums[..., -2::-1])
    return sums


def share_from_top(amounts: Floats) -> Floats:
    sums = sum_from_top(amounts)
    return sums / sums[..., :1]


def quantiles(ascending: Floats, amounts: Floats, shares: Floats) -> Floats:
    """R's default quantiles of values that are each held by so many subjects."""
    reached = np.cumsum(amounts)
    return quantiles_by_rank(reached[-1], shares, lambda ranks: ascending[holding(ranks, reached)])
