"""Scores together with how they were sampled, which is what their uncertainty depends on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from glmreport.accuracy.counts import (
    Amounts,
    ScoreCounts,
    bin_of_each,
    both_classes,
    count_scores,
    sum_by,
)
from glmreport.data.columns import Floats, Ints, Mask
from glmreport.display.progress import progress
from glmreport.engine.threads import serial_blas
from glmreport.errors import check_count

_MOST_SAMPLES = 100_000
_MOST_UNITS = 1000
_BATCH_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Row-level data, with no missing values. Higher scores point to the event."""

    scores: Floats
    events: Amounts  # subjects with the event in each row, before sampling weights
    non_events: Amounts | None = None  # None: each row is one subject
    weights: Floats | None = None  # sampling weights
    clusters: Ints | None = None  # codes from 0
    positions: Ints | None = None  # of each row in the user's data, ascending; None: 0, 1, 2...

    def __len__(self) -> int:
        return len(self.scores)

    def unweighted(self) -> tuple[Floats, Floats]:
        """Events and non-events in each row."""
        return both_classes(self.events, self.non_events)

    def weighted(self, power: int = 1) -> tuple[Floats, Floats]:
        events, non_events = self.unweighted()
        if self.weights is None:
            return events, non_events
        return events * self.weights**power, non_events * self.weights**power

    @property
    def df(self) -> float:
        """Of the t distribution for intervals: few clusters give an uncertain variance."""
        return np.inf if self.clusters is None else max(_distinct(self.clusters) - 1, 1)

    def places(self) -> Ints:
        return np.arange(len(self)) if self.positions is None else self.positions

    def take(self, rows: Ints | Mask) -> Self:
        arrays = {**vars(self), "positions": self.places()}
        return replace(self, **{name: a[rows] for name, a in arrays.items() if a is not None})


@dataclass(frozen=True, eq=False)
class ScoreSample:
    """Counts alone stand for independent subjects. Rows add pairing, weights and clusters."""

    counts: ScoreCounts
    rows: ScoredRows | None = None

    @classmethod
    def of(cls, rows: ScoredRows) -> Self:
        if rows.non_events is None and rows.weights is None:
            return cls(count_scores(rows.scores, rows.events), rows)
        events, non_events = rows.weighted()
        counts = count_scores(rows.scores, events, non_events)
        held = events + non_events > 0
        return cls(counts, rows if held.all() else rows.take(held))

    @property
    def design(self) -> ScoredRows | None:
        """The rows, if they have sampling weights or clusters."""
        rows = self.rows
        return None if rows is None or (rows.weights is None and rows.clusters is None) else rows

    @cached_property
    def df(self) -> float:
        return np.inf if self.rows is None else self.rows.df

    @cached_property
    def slots(self) -> Ints:
        """Where each row's score stands in `counts`."""
        assert self.rows is not None
        return np.unique(self.rows.scores, return_inverse=True)[1]

    @cached_property
    def sizes(self) -> tuple[float, float]:
        """The events and non-events observed, before sampling weights."""
        if self.design is None:
            return self.counts.total_events, self.counts.total_non_events
        events, non_events = self.design.unweighted()
        return float(events.sum()), float(non_events.sum())

    @cached_property
    def effective_sizes(self) -> tuple[float, float]:
        """Kish's sizes of the two classes, counting a cluster as one: a cautious figure."""
        if self.design is None:
            return self.sizes
        in_class = np.repeat(np.eye(2)[:, :, None], len(self.counts), axis=2)
        squares = np.diag(self.covariance(*in_class))
        totals = np.array([self.counts.total_events, self.counts.total_non_events])
        events, non_events = np.fmax(totals**2 / squares, 1).tolist()
        return events, non_events

    @cached_property
    def _squared_weights(self) -> tuple[Floats, Floats]:
        if self.design is None:
            return self.counts.events, self.counts.non_events
        events, non_events = self.design.weighted(power=2)
        return sum_by(self.slots, events), sum_by(self.slots, non_events)

    @serial_blas
    def covariance(self, of_events: Floats, of_non_events: Floats) -> Floats:
        """The sandwich covariance of weighted totals.

        The arguments have a row per total and a column per score, and hold what one event, or one
        non-event, with that score adds to the total.
        """
        rows = self.design
        if rows is None or rows.clusters is None:
            events, non_events = self._squared_weights
            first = (of_events * events) @ of_events.T
            return np.asarray(first + (of_non_events * non_events) @ of_non_events.T)
        events, non_events = rows.weighted()
        totals = np.array(
            [
                sum_by(rows.clusters, event[self.slots] * events + other[self.slots] * non_events)
                for event, other in zip(of_events, of_non_events, strict=True)
            ]
        )
        return np.asarray(totals @ totals.T * small_sample_factor(_distinct(rows.clusters)))

    def resamples(self, starts: Ints, samples: int, seed: int) -> Iterator[tuple[Floats, Floats]]:
        """Batches of bootstrap samples: events and non-events by sample and bin of scores."""
        rng = np.random.default_rng(seed)
        batch = max(_BATCH_CELLS // max(len(starts), 200), 1)
        is_clustered = self.design is not None and self.design.clusters is not None
        draw = self._resample_clusters if is_clustered else self._resample_classes
        with progress(samples, "Bootstrapping") as tick:
            for drawn in draw(starts, samples, batch, rng):
                yield drawn
                tick(len(drawn[0]))

    def _resample_classes(
        self, starts: Ints, samples: int, batch: int, rng: np.random.Generator
    ) -> Iterator[tuple[Floats, Floats]]:
        binned = self.counts.merged(starts)
        squares = [np.add.reduceat(square, starts) for square in self._squared_weights]
        for done in range(0, samples, batch):
            size = min(batch, samples - done)
            yield (
                _resample_class(binned.events, squares[0], size, rng),
                _resample_class(binned.non_events, squares[1], size, rng),
            )

    def _resample_clusters(
        self, starts: Ints, samples: int, batch: int, rng: np.random.Generator
    ) -> Iterator[tuple[Floats, Floats]]:
        assert self.rows is not None and self.rows.clusters is not None
        present, clusters = np.unique(self.rows.clusters, return_inverse=True)
        # Random groups of clusters are independent units too, and bound the work.
        units = min(len(present), _MOST_UNITS)
        unit = rng.permutation(len(present))[clusters] % units
        cell = unit * len(starts) + bin_of_each(starts, len(self.counts))[self.slots]
        tables = [
            sum_by(cell, amounts, units * len(starts)).reshape(units, -1)
            for amounts in self.rows.weighted()
        ]
        while samples > 0:
            drawn = rng.multinomial(units, np.full(units, 1 / units), min(batch, samples))
            with serial_blas:
                events, non_events = (drawn @ table for table in tables)
            has_both = events.any(axis=1) & non_events.any(axis=1)
            samples -= int(has_both.sum())
            if has_both.any():
                yield events[has_both], non_events[has_both]


def check_resampling(samples: int, seed: int, least: int) -> None:
    check_count("samples", samples, least, _MOST_SAMPLES)
    check_count("seed", seed, 0)


def _resample_class(totals: Floats, squares: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Draw one class with replacement. A bin acts as so many subjects of one typical weight."""
    held = np.flatnonzero(totals)
    weight = squares[held] / totals[held]
    sizes = totals[held] / weight
    drawn = np.zeros((size, len(totals)))
    draws = max(round(sizes.sum()), 1)
    drawn[:, held] = rng.multinomial(draws, sizes / sizes.sum(), size) * weight
    return drawn


def small_sample_factor(units: float) -> float:
    """n / (n - 1); NaN where one unit gives no variance."""
    return units / (units - 1) if units > 1 else np.nan


def _distinct(codes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(codes)))
