"""Exact ranks and fine histograms without a sort: count in bins, then split those that matter."""

from dataclasses import dataclass

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask

# Steps of 0.6% of a value's size, or of 0.006 near zero, up to 80,000.
FIRST_EDGES = np.sinh(np.linspace(-12, 12, 4097))


@dataclass(frozen=True, eq=False)
class Bins:
    """Bin i holds values from `edges[i - 1]` up to, but not including, `edges[i]`."""

    amounts: Floats  # a row for each thing counted
    low: Floats  # the least value in each bin, and infinite if it has none
    high: Floats

    @classmethod
    def of(cls, values: Floats, places: Ints, amounts: Floats) -> "Bins":
        low, high = np.full(amounts.shape[-1], np.inf), np.full(amounts.shape[-1], -np.inf)
        np.minimum.at(low, places, values)
        np.maximum.at(high, places, values)
        return cls(amounts, low, high)

    def __add__(self, other: "Bins") -> "Bins":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Bins(self.amounts + other.amounts, low, high)

    @property
    def is_mixed(self) -> Mask:
        """Which bins hold more than one value."""
        return self.low < self.high

    def split(self, pieces: Ints) -> Floats:
        """Edges that cut each bin's values into so many even pieces, which may be none."""
        pieces = np.where(self.is_mixed, pieces, np.minimum(pieces, 1) * (self.low == self.high))
        bins = np.repeat(np.arange(len(pieces)), pieces)
        steps = np.arange(len(bins)) - (pieces.cumsum() - pieces)[bins]
        low, high, share = self.low[bins], self.high[bins], steps / pieces[bins]
        edges = np.clip(low * (1 - share) + high * share, low, high)
        # Rounding must not leave two neighbouring numbers together for ever.
        edges = np.where(steps > 0, np.maximum(edges, np.nextafter(low, np.inf)), low)
        return np.unique(edges)
