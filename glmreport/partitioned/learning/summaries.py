"""What a function that learns, such as `ns` or `scale`, asks about its argument."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from glmreport.accuracy.counts import sum_by
from glmreport.data.columns import Factor, Floats, Ints, Level
from glmreport.formula import (
    MAX_DISTINCT,
    ColumnSummaries,
    InMemoryData,
    Name,
    Node,
    Ranked,
    all_missing,
    as_factor,
    naming_errors,
    some_distinct,
)
from glmreport.model.sample import Sample
from glmreport.partitioned.bins import Bins
from glmreport.partitioned.learning.examples import gather, row_of_each_level
from glmreport.partitioned.passes.parts import Parts

SEARCH_BINS = 2**16


class Extent(NamedTuple):
    weight: float
    low: float
    high: float
    distinct: Floats

    def merged(self, other: "Extent") -> "Extent":
        distinct = np.union1d(self.distinct, other.distinct)[:MAX_DISTINCT]
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Extent(self.weight + other.weight, low, high, distinct)


@dataclass(eq=False)
class PartitionSummaries:
    """Each pass reads only the columns of the one expression."""

    node: Node
    samples: Parts[Sample]
    in_memory: Callable[[Sample], InMemoryData]
    no_rows: Sample

    def _of(self, sample: Sample) -> ColumnSummaries:
        return self.in_memory(sample).summaries(self.node)

    def declared_levels(self) -> tuple[Level, ...] | None:
        is_column = isinstance(self.node, Name)
        return self._of(self.no_rows if is_column else self._examples(False)).declared_levels()

    def levels(self) -> tuple[Level, ...]:
        return self._of(self._examples(True)).levels()

    def _examples(self, of_numbers: bool) -> Sample:
        def choose(sample: Sample) -> Sequence[Ints]:
            found = self._of(sample)
            if not (of_numbers or isinstance(found.value, Factor)):
                return []
            factor = naming_errors(self.node, lambda: as_factor(found.value))
            rows = np.arange(sample.nrows) if found.exists is None else np.flatnonzero(found.exists)
            return [rows[row_of_each_level(factor.take(rows))]]

        return gather(self.samples, choose)

    @property
    def _known(self) -> Parts[tuple[Floats, Floats]]:
        def known(sample: Sample) -> tuple[Floats, Floats] | None:
            numbers, freq = naming_errors(self.node, self._of(sample).known)
            return (
                (numbers, np.ones(len(numbers)) if freq is None else freq) if len(numbers) else None
            )

        return self.samples.map(known)

    @cached_property
    def _extent(self) -> Extent:
        def extent(known: tuple[Floats, Floats]) -> Extent:
            numbers, freq = known
            distinct = some_distinct(numbers, MAX_DISTINCT)
            return Extent(float(freq.sum()), float(numbers.min()), float(numbers.max()), distinct)

        if (found := self._known.map(extent).merged(Extent.merged)) is None:
            raise all_missing(self.node.text)
        return found

    def means(self, *functions: Callable[[Floats], Floats]) -> list[float]:
        count = self.count()
        sums = self._known.map(lambda known: tuple(f(known[0]) @ known[1] for f in functions))
        return [float(total) / count for total in sums.total()]

    def count(self) -> float:
        return self._extent.weight

    def distinct(self, enough: int) -> Floats:
        return self._extent.distinct[:enough]

    def range(self) -> tuple[float, float]:
        return self._extent.low, self._extent.high

    def ranked(self, low: float, high: float) -> Ranked:
        """Exact: the bins that hold the wanted ranks are split until each holds one value."""
        within = low, high
        low, high = max(low, self._extent.low), min(high, self._extent.high)
        first = self._count(np.linspace(low, max(low, high), SEARCH_BINS), within)

        def at_ranks(ranks: Ints) -> Floats:
            bins = first
            while True:
                wanted = np.searchsorted(bins.amounts[0].cumsum(), ranks, "right")
                if not bins.is_mixed[wanted].any():
                    return bins.low[wanted]
                pieces = np.zeros(len(bins.low), np.intp)
                pieces[wanted] = SEARCH_BINS // ranks.size
                ends = np.nextafter(bins.high[wanted], np.inf)
                bins = self._count(np.union1d(bins.split(pieces), ends), within)

        return Ranked(float(first.amounts.sum()), at_ranks)

    def _count(self, edges: Floats, within: tuple[float, float]) -> Bins:
        def count(known: tuple[Floats, Floats]) -> Bins:
            inside = (within[0] <= known[0]) & (known[0] <= within[1])
            numbers, freq = known[0][inside], known[1][inside]
            places = np.searchsorted(edges, numbers, "right")
            return Bins.of(numbers, places, sum_by(places, freq, len(edges) + 1)[None])

        return self._known.map(count).total(Bins.__add__)
