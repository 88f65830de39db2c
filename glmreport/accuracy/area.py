"""The area under the ROC curve and DeLong's variance of it.

`auc` and `placements` take rows along the last axis, and stacks of them, such as folds or bootstrap
samples, along any others. `events` and `non_events` broadcast against `scores` and carry any
weights; a row with neither is left out. With `decimals`, scores that round alike are tied. Nothing
is checked.
"""

from collections.abc import Sequence

import numpy as np

from glmreport.accuracy.counts import Amounts, ScoreCounts, both_classes, sum_by
from glmreport.accuracy.sample import ScoredRows, ScoreSample, small_sample_factor
from glmreport.data.columns import Floats, Ints, Mask
from glmreport.engine.threads import serial_blas

_BLOCK = 32_768


def ratio(numerator: Floats | float, denominator: Floats | float) -> Floats:
    """Division in which x / 0 is quietly infinite and 0 / 0 quietly NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.divide(numerator, denominator))


def auc(
    scores: Floats,
    events: Amounts,
    non_events: Amounts | None = None,
    *,
    weights: Floats | None = None,
    decimals: int | None = None,
) -> Floats:
    """The chance that an event outscores a non-event, ties counting half; NaN for one class.

    A stack of `weights` for the same scores shares one sort.
    """
    order, is_tied = _order(scores, decimals)
    events = _in_order(events, order)
    others = 1.0 - events if non_events is None else _in_order(non_events, order)
    if weights is not None:
        weights = _in_order(weights, order).astype(float, copy=False)
        events, others = events * weights, np.multiply(others, weights, out=weights)
    wins = np.vecdot(events, _below(is_tied, others))
    return ratio(wins, events.sum(axis=-1) * others.sum(axis=-1))


def placements(
    scores: Floats, events: Amounts, non_events: Amounts | None = None, decimals: int | None = None
) -> tuple[Floats, Floats]:
    """For each row, the share of non-events below its score and the share of events above it."""
    (order, is_tied), shares = _order(scores, decimals), []
    for amounts in both_classes(events, non_events):
        below = _below(is_tied, _in_order(amounts, order))
        shares.append(np.empty(below.shape))
        np.put_along_axis(shares[-1], np.broadcast_to(order, below.shape), below, axis=-1)
        shares[-1] = ratio(shares[-1], amounts.sum(axis=-1, keepdims=True))
    return shares[1], 1 - shares[0]


def _order(scores: Floats, decimals: int | None) -> tuple[Ints, Mask]:
    """What sorts the scores, and which of them then tie with the one before."""
    size, bits = scores.shape[-1], scores.shape[-1].bit_length()
    if decimals is not None:
        scores = np.rint(scores * 10.0**decimals)
    if decimals is not None and max(scores.max(), -scores.min()) < 2 ** (62 - bits):
        # Sorting whole numbers that end in their own places is several times quicker than argsort.
        ascending = scores.astype(np.int64)
        ascending <<= bits
        ascending += np.arange(size)
        ascending.sort()
        order = ascending & (2**bits - 1)
        ascending >>= bits
    else:
        order = np.argsort(scores)
        ascending = _in_order(scores, order)
    is_tied = np.zeros(scores.shape, bool)
    np.equal(ascending[..., 1:], ascending[..., :-1], out=is_tied[..., 1:])
    return order, is_tied


def _in_order(values: Amounts, order: Ints) -> Amounts:
    # Taking from the flattened array is several times faster than `take_along_axis`.
    if order.shape[-1] in (values.size, order.size):
        shape = np.broadcast_shapes(values.shape, order.shape)
        return values.take(order.ravel(), axis=-1).reshape(shape)
    starts = np.arange(0, values.size, values.shape[-1]).reshape(*values.shape[:-1], 1)
    return values.take(order + starts)


def _below(is_tied: Mask, amounts: Floats) -> Floats:
    """The amount below each sorted score, plus half the amount that ties with it."""
    below = np.cumsum(amounts, axis=-1, dtype=float)
    below -= amounts * 0.5
    if is_tied.any():
        is_tied, flat, own = (
            np.broadcast_to(is_tied, below.shape).ravel(),
            below.ravel(),
            amounts.ravel(),
        )
        first, last = np.flatnonzero(np.diff(is_tied, append=False)).reshape(-1, 2).T
        middles = (flat[first] + flat[last]) / 2 + (own[last] - own[first]) / 4
        flat[first], flat[is_tied] = middles, np.repeat(middles, last - first)
    return below


@serial_blas
def area_of_counts(counts: ScoreCounts) -> tuple[float, float]:
    """The AUC and DeLong's SE of independent subjects."""
    sizes = counts.total_events, counts.total_non_events
    wins, event_squares = _moments(counts.events, counts.non_events)
    _, other_squares = _moments(counts.non_events, counts.events)
    pairs = sizes[0] * sizes[1]
    variance = event_squares * small_sample_factor(sizes[0])
    variance += other_squares * small_sample_factor(sizes[1])
    return min(wins / pairs, 1.0), float(np.sqrt(variance)) / pairs


def _moments(own: Floats, other: Floats) -> tuple[float, float]:
    """Over one class, the sum of the other class's amount below, and its squares about the mean.

    Blocks stay in the cache, and each is centred on its own mean so that no digits cancel.
    """
    passed, blocks = 0.0, []
    for start in range(0, len(own), _BLOCK):
        amounts, others = own[start : start + _BLOCK], other[start : start + _BLOCK]
        below = np.cumsum(others)
        below += passed
        passed = below[-1]
        if size := amounts.sum():
            below -= 0.5 * others
            total = amounts @ below
            below -= total / size
            blocks.append((size, total, (amounts * below) @ below))
    sizes, totals, squares = np.array(blocks).T
    between = sizes @ (totals / sizes - totals.sum() / sizes.sum()) ** 2
    return float(totals.sum()), float(squares.sum() + between)


def area_of_sample(sample: ScoreSample) -> tuple[float, float]:
    """The AUC and its SE, allowing for sampling weights and clusters."""
    area, se = area_of_counts(sample.counts)
    if sample.design is not None:
        se = float(np.sqrt(delong([sample.design])[1][0, 0]))
    return area, se


def influence(rows: ScoredRows) -> tuple[float, Floats, Floats]:
    """The AUC, and how far a unit weight of event, or of non-event, in each row moves it."""
    events, non_events = rows.weighted()
    of_events, of_non_events = placements(rows.scores, events, non_events)
    area = float((events * of_events).sum() / events.sum())
    return area, (of_events - area) / events.sum(), (of_non_events - area) / non_events.sum()


@serial_blas
def delong(scorings: Sequence[ScoredRows]) -> tuple[Floats, Floats]:
    """The AUCs of several scores of the same rows, and their covariance.

    Clusters follow Obuchowski (1997), which is DeLong's variance when each holds one subject.
    """
    rows = scorings[0]
    areas, *moves = (np.array(part) for part in zip(*map(influence, scorings), strict=True))
    if rows.clusters is None:
        parts = zip(moves, rows.weighted(power=2), rows.unweighted(), strict=True)
        first, second = (
            (move * squares) @ move.T * small_sample_factor(sizes.sum())
            for move, squares, sizes in parts
        )
        return areas, first + second
    totals, present = [], []
    for move, amounts in zip(moves, rows.weighted(), strict=True):
        totals.append(np.array([sum_by(rows.clusters, row * amounts) for row in move]))
        present.append(sum_by(rows.clusters, amounts) > 0)
    across = totals[0] @ totals[1].T * small_sample_factor((present[0] | present[1]).sum())
    first, second = (
        total @ total.T * small_sample_factor(held.sum())
        for total, held in zip(totals, present, strict=True)
    )
    return areas, first + second + across + across.T
