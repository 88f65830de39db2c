"""Rows that are copies of each other, as after oversampling, told from rows that agree by chance.

Real repeats, such as the animals at one dose, share their predictors and have outcomes of their
own. Copies share the outcome too.
"""

import numpy as np
import pandas as pd
from scipy.special import pdtr

from glmreport.accuracy.counts import sum_by
from glmreport.data.columns import Columns, Factor, Floats, Ints, Mask
from glmreport.model.observations import Observations

SIGNIFICANCE = 1e-4
EXCESS_OF_PAIRS = 100  # wide, since correlated columns agree more often than independent ones
FEWEST_MULTIPLES = 15  # so many counts are all even with a chance below SIGNIFICANCE
FEWEST_COPIES = 3  # one or two leak next to nothing, and real data often have them
FEWEST_JOINED = 10  # one for each of the usual folds
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def find_copies(
    observations: Observations, predictors: Columns, predictions: Floats
) -> Ints | None:
    """Each cell's set of copies, as a code from 0, or None if chance explains the repeats.

    `predictors` and `predictions` are by row. Repeats within one cluster are no evidence.
    """
    columns = [
        observations.of_cells(column.codes if isinstance(column, Factor) else column.values)
        for column in predictors.values()
    ]
    for compared in (columns[:3], columns):  # a few measurements often tell all the rows apart
        keys = _hashes(compared, len(observations))
        if observations.counts is None and np.diff(np.sort(keys)).all():
            return None
    patterns, sizes = pd.factorize(keys)[0], observations.sizes
    if observations.clusters is not None:
        seen = pd.Index(
            _hashes([patterns, observations.y, observations.clusters], len(keys))
        ).duplicated()
        sizes = np.where(seen, 0.0, 1.0)
    is_repeated = sum_by(patterns, sizes) > 1
    if not is_repeated.any():
        return None
    example = np.empty(len(is_repeated), np.intp)
    example[patterns] = np.arange(len(observations))
    outcomes = observations.y[example]
    is_mixed = np.bincount(patterns, observations.y != outcomes[patterns]) > 0
    if (
        observations.clusters is None
        and (sets := _multiples(observations, patterns, is_mixed)) is not None
    ):
        return sets
    mixed = np.count_nonzero(is_mixed)
    expected = _differs_from_neighbours(outcomes, observations.of_cells(predictions)[example])
    expected = expected[is_repeated].sum()
    if mixed < expected / 2 and pdtr(mixed, expected) < SIGNIFICANCE:
        return patterns
    # That test is blind to a few copies, and to any when the model separates the classes.
    if (
        not mixed
        and sizes.sum() - len(example) >= FEWEST_COPIES
        and _are_too_alike(columns, patterns, observations.y, sizes)
    ):
        return patterns
    return None


def join_copies(groups: Ints, copies: Ints) -> Ints | None:
    """The finest groups that keep both whole, or None if too few would be left."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    copies = copies + groups.max() + 1
    links = coo_array((np.ones(len(groups)), (groups, copies)), shape=(copies.max() + 1,) * 2)
    joined = np.asarray(csgraph.connected_components(links, directed=False)[1][groups], np.intp)
    return joined if joined.max() + 1 >= min(FEWEST_JOINED, groups.max() + 1) else None


def _hashes(columns: list[Floats | Ints], size: int) -> Ints:
    keys = np.zeros(size, np.uint64)
    for column in columns:
        keys ^= (column + 0.0).view(np.uint64)  # the sum also makes -0 into 0
        for _ in range(2):  # after one round, small whole numbers could still cancel
            keys ^= keys >> np.uint64(32)
            keys *= _MULTIPLIER
    return keys.view(np.intp)


def _multiples(observations: Observations, patterns: Ints, is_mixed: Mask) -> Ints | None:
    """Among real repeats, a stacked file or class shows in counts that are all multiples of one."""
    kinds = pd.factorize(_hashes([patterns, observations.y], len(observations)))[0]
    times, copied = np.bincount(kinds), np.ones(len(observations), np.intp)
    classes = (
        [observations.y == 0, observations.y == 1]
        if observations.is_binary
        else [np.ones(len(observations), bool)]
    )
    is_found = False
    for rows in classes:
        # Where all of a pattern have one outcome, the design may have fixed their number.
        telling = np.count_nonzero(np.bincount(kinds[rows & is_mixed[patterns]]))
        if telling >= FEWEST_MULTIPLES and np.ptp(sizes := observations.sizes[rows]) == 0:
            copied[rows] = factor = np.gcd.reduce(times[kinds[rows]])
            is_found |= factor * sizes[0] > 1
        elif (observations.sizes[rows] > 1).any():  # real counts, which must not be kept whole
            return None
    if not is_found:
        return None
    turns = pd.Series(kinds).groupby(kinds).cumcount().to_numpy() // copied
    return pd.factorize(_hashes([kinds, turns], len(kinds)))[0]


def _differs_from_neighbours(outcomes: Floats, predictions: Floats) -> Floats:
    """How often a real repeat would have another outcome: as often as rows of like prediction."""
    order = np.argsort(predictions, kind="stable")
    changes = np.r_[0, np.diff(outcomes[order]) != 0, 0]
    shares = np.empty(len(order))
    shares[order] = (changes[:-1] + changes[1:]) / 2
    return shares


def _are_too_alike(columns: list[Floats | Ints], patterns: Ints, y: Floats, sizes: Floats) -> bool:
    """Whether far more pairs of one outcome agree in all columns than each column's ties imply."""
    classes = pd.factorize(y)[0]

    def tied_pairs(values: Floats | Ints) -> Floats:
        """In each class."""
        codes = pd.factorize(_hashes([classes, values], len(y)))[0]
        return sum_by(classes, sizes * (sum_by(codes, sizes)[codes] - 1)) / 2

    pairs = tied_pairs(classes)
    shares = np.prod([tied_pairs(column) / np.maximum(pairs, 1) for column in columns], axis=0)
    return bool(tied_pairs(patterns).sum() > EXCESS_OF_PAIRS * (pairs * shares).sum())
