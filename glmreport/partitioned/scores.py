"""Linear predictors counted in bins so fine that the AUC is within a known bound of the exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glmreport.accuracy.area import ratio
from glmreport.accuracy.counts import sum_by, whole_if_near
from glmreport.data.columns import Floats, Ints
from glmreport.engine.rows import Rows
from glmreport.kinds.glm.fitted import GlmFit
from glmreport.model.observations import Observations
from glmreport.partitioned.bins import FIRST_EDGES, Bins
from glmreport.partitioned.passes.parts import Parts
from glmreport.partitioned.passes.pickling import packed
from glmreport.partitioned.rows import placement, working_parts

MOST_ERROR = 1e-5
BINS = 2**16  # of equal shares, these leave at most 1 / (2 BINS) of the pairs in doubt
_DECIMALS = 9  # identical rows can differ by rounding, and must stay tied


class PartitionScores(NamedTuple):
    rows: Rows
    eta: Floats
    lots: Ints | None = None


@dataclass(frozen=True, eq=False)
class Histogram:
    """`events` and `non_events` have a row for each lot. No bin is empty."""

    eta: Floats  # each bin's mean
    events: Floats
    non_events: Floats
    error: float  # the most by which any fold's AUC can differ from that of the exact scores

    def cells(self, sizes: tuple[float, float] | None = None) -> tuple[Observations, Ints, Floats]:
        """A cell of identical observations for each lot, bin and outcome; its lot; and its score.

        Given the numbers of events and non-events, the amounts are taken as weighted ones, the
        observations of a class get its mean weight, and the lots stand for clusters.
        """
        amounts = np.stack([self.non_events, self.events], axis=-1)
        lots, bins, y = np.nonzero(amounts)
        observations = Observations(y.astype(float), amounts[lots, bins, y], None, None, None, True)
        if sizes is not None:
            weights = (amounts.sum(axis=(0, 1)) / sizes[::-1])[y]
            is_weighted = not np.allclose(weights, 1, rtol=1e-12, atol=0)
            counts = observations.sizes / weights if is_weighted else observations.sizes
            observations = Observations(
                observations.y, counts, weights if is_weighted else None, None, lots, True
            )
        return observations, lots, self.eta[bins]

    def note(self) -> str:
        if not self.error:
            return f"The risks are counted in {len(self.eta):,} bins, which give the exact AUC."
        return (
            f"The risks are counted in {len(self.eta):,} narrow bins, which change the AUC by less "
            f"than {MOST_ERROR:.5f}."
        )


def fitted_histogram(model: GlmFit, cutoff: float) -> Histogram:
    """The fitted rows' linear predictors, with an edge at this risk."""
    theta, known = model.estimate.theta, placement(model).histograms
    cuts = model.family.link.eta(np.array([cutoff]))
    if (key := packed((model.family, model.design.labels, theta, cuts))) not in known:
        scores = working_parts(model).map(lambda rows: PartitionScores(rows, rows.eta(theta)))
        known[key] = histogram(scores, cuts=cuts)
    found: Histogram = known[key]
    return found


def histogram(
    scores: Parts[PartitionScores],
    lots: int = 1,
    folds: int = 1,
    cuts: Floats | Sequence[float] = (),
) -> Histogram:
    """Two passes, as a rule: coarse bins, then bins of equal shares. No bin straddles a cut."""
    cuts = np.round(cuts, _DECIMALS).tolist()
    bins = count(scores, lots, np.union1d(FIRST_EDGES, cuts))
    shares = sum(ratio(side.sum(axis=0), max(side.sum(), 1)) for side in _classes(bins)) / 2
    pieces = np.ceil(BINS * shares).astype(np.intp)
    while bins.is_mixed.any():
        bins = count(scores, lots, np.union1d(bins.split(np.maximum(pieces, 1)), cuts))
        doubts = _doubts(bins, folds)
        if doubts.sum(axis=1).max() < MOST_ERROR:
            break
        # Each piece of a bin keeps about 1 / pieces² of its pairs.
        reach = np.sqrt(doubts.max(axis=0))
        pieces = np.ceil(2 * reach * reach.sum() / MOST_ERROR).astype(np.intp)
        pieces = np.where(reach > 0, np.clip(pieces, 2, BINS), 1)
    events, non_events = _classes(bins)
    weights = (events + non_events).sum(axis=0)
    held = weights > 0
    eta = np.clip(bins.amounts[-1][held] / weights[held], bins.low[held], bins.high[held])
    error = float(_doubts(bins, folds).sum(axis=1).max())
    return Histogram(eta, events[:, held], non_events[:, held], error)


def count(scores: Parts[PartitionScores], lots: int, edges: Floats) -> Bins:
    """The amounts are each lot's sum of y, each lot's sum of 1 - y, and the sum of `eta`."""
    size = len(edges) + 1

    def of_partition(found: PartitionScores) -> Bins:
        eta, weights = found.eta.round(_DECIMALS), found.rows.weigh(np.ones(found.rows.nrows))
        places = np.searchsorted(edges, eta, "right")
        cells = places if found.lots is None else found.lots * size + places
        events = weights * found.rows.y
        if found.rows.trials is not None:
            events = whole_if_near(events)
        sides = [sum_by(cells, side, lots * size) for side in (events, weights - events)]
        amounts = np.concatenate([*sides, sum_by(places, weights * eta, size)])
        return Bins.of(eta, places, amounts.reshape(-1, size))

    return scores.map(of_partition).total(Bins.__add__)


def _classes(bins: Bins) -> list[Floats]:
    return np.split(bins.amounts[:-1], 2)


def _doubts(bins: Bins, folds: int) -> Floats:
    """A pair within one bin counts as a tie, and so is wrong by a half at most."""
    by_fold = (side.reshape(-1, folds, side.shape[1]).sum(axis=0) for side in _classes(bins))
    events, non_events = (ratio(side, side.sum(axis=1, keepdims=True)) for side in by_fold)
    return np.nan_to_num(events * non_events * bins.is_mixed / 2)
