"""Who is left out of each refit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np

from glmreport.accuracy.counts import sum_by
from glmreport.data.columns import Floats, Ints
from glmreport.model.observations import Observations, Shares

# Up to here every pair of an event and a non-event has a refit of its own.
MOST_PAIRS = 10_000
PAIR_BLOCKS = 16


@dataclass(frozen=True, eq=False)
class Splits:
    """One entry for each cell that each split leaves out. A run of splits is one repeat."""

    cells: Ints
    starts: Ints  # where each split's entries begin, and a last one past the end
    runs: Ints  # the same for each run's splits
    removed: Floats | None = None  # how many of the cell's observations; None: all
    scored: Floats | None = None  # how many the prediction stands for; None: all
    is_balanced: bool = False  # whether each class's observations were spread evenly
    trained: Shares | None = None  # where the training rows are not all the others

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def owners(self) -> Ints:
        """Each entry's split."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @property
    def run_starts(self) -> Ints:
        return self.starts[self.runs]

    def entries(self, splits: slice) -> slice:
        return slice(self.starts[splits.start], self.starts[splits.stop])

    def amounts(self, observations: Observations) -> Floats | None:
        """How many observations each entry stands for; None for one."""
        if self.scored is not None or observations.counts is None:
            return self.scored
        return observations.counts[self.cells]

    def class_totals(self, observations: Observations, per_entry: Floats | None) -> Floats:
        """Each split's total over its events, and over its non-events."""
        y, starts = observations.y[self.cells], self.starts[:-1]
        if per_entry is None:
            return np.array([events := np.add.reduceat(y, starts), np.diff(self.starts) - events])
        return np.add.reduceat([per_entry * y, per_entry * (1 - y)], starts, axis=1)

    def shares(self, observations: Observations, splits: slice) -> Shares:
        """For each of these splits, the share of each cell that stays in the training rows."""
        if self.trained is not None:
            return self.trained[splits]
        entries, kind = self.entries(splits), np.uint8 if self.removed is None else float
        shares = np.ones((splits.stop - splits.start, len(observations)), kind)
        cells = self.cells[entries]
        left = 0 if self.removed is None else 1 - self.removed[entries] / observations.sizes[cells]
        shares.ravel()[self.places(observations, splits)] = left
        return shares

    def places(self, observations: Observations, splits: slice) -> Ints:
        """Where these splits' entries stand in a flattened array of splits by cells."""
        sizes = np.diff(self.starts[splits.start : splits.stop + 1])
        places = np.repeat(np.arange(len(sizes)) * len(observations), sizes)
        return np.asarray(np.add(places, self.cells[self.entries(splits)], out=places))

    def within(self, cells: Ints) -> tuple["Splits", Ints, Ints]:
        """What is left among these ascending cells; and the entries and splits that those were."""
        entries = np.flatnonzero(np.isin(self.cells, cells))
        kept, starts = np.unique(self.owners[entries], return_index=True)
        removed, scored = (n if n is None else n[entries] for n in (self.removed, self.scored))
        runs, own = (
            np.unique(np.searchsorted(kept, self.runs)),
            cells.searchsorted(self.cells[entries]),
        )
        return Splits(own, np.r_[starts, len(entries)], runs, removed, scored), entries, kept


def one_run(parts: Sequence[Ints], removed: Sequence[Floats] | None = None) -> Splits:
    starts = np.cumsum([0, *map(len, parts)])
    amounts = None if removed is None else np.concatenate(removed).astype(float)
    return Splits(np.concatenate(parts), starts, np.array([0, len(parts)]), amounts, amounts)


def repeated(runs: Sequence[Splits]) -> Splits:
    cells = np.concatenate([run.cells for run in runs])
    starts = np.cumsum(np.concatenate([[0], *(np.diff(run.starts) for run in runs)]))
    amounts = [run.removed for run in runs if run.removed is not None]
    removed = np.concatenate(amounts) if amounts else None
    return Splits(cells, starts, np.cumsum([0, *map(len, runs)]), removed, removed)


def by_label(labels: Ints) -> Splits:
    """A split for each label, from 0, that occurs."""
    sizes = np.bincount(labels)
    # Narrow integers are sorted by radix, several times faster.
    order = np.argsort(labels.astype(np.min_scalar_type(len(sizes))), kind="stable")
    starts = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
    return Splits(order, starts, np.array([0, len(starts) - 1]))


class RandomSplitter:
    """Assigns observations, or whole groups, at random, each class evenly if `stratify`."""

    def __init__(self, observations: Observations, groups: Ints | None, stratify: bool) -> None:
        self.groups = groups
        self.counts = observations.counts if groups is None else None
        kinds = observations.y
        if groups is not None:  # those with no events, some, and nothing else
            kinds = np.sign(sum_by(groups, kinds)) - np.sign(sum_by(groups, 1 - kinds))
        self.size = len(kinds)
        self.units = self.size if self.counts is None else round(observations.total)
        self.strata = [np.arange(self.size)]
        if stratify:
            self.strata = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)[::-1]]

    def folds(self, folds: int, rng: np.random.Generator) -> Splits:
        # Each stratum starts at the fold where the last one ended, so that totals are even too.
        ends = np.cumsum([0, *self._stratum_sizes()])
        reached = (ends[:, None] + np.arange(folds)[::-1]) // folds
        return self._assign(np.diff(reached, axis=0), rng)

    def holdout(self, share: float, rng: np.random.Generator) -> Splits:
        sizes = np.array(self._stratum_sizes())
        wanted = np.diff(np.rint(np.cumsum(sizes) * share), prepend=0).astype(int)
        # Each stratum has somebody on both sides, if it can.
        wanted = np.clip(wanted, np.minimum(sizes - 1, 1), np.maximum(sizes - 1, 1))
        both = self._assign(np.column_stack([wanted, sizes - wanted]), rng)
        first = slice(both.starts[1])
        return one_run([both.cells[first]], None if both.removed is None else [both.removed[first]])

    def _stratum_sizes(self) -> list[int]:
        counts = self.counts
        return [len(s) if counts is None else round(counts[s].sum()) for s in self.strata]

    def _assign(self, sizes: Ints, rng: np.random.Generator) -> Splits:
        """`sizes` says how many of each stratum go to each split."""
        if self.counts is not None:
            return self._assign_counts(self.counts, sizes, rng)
        labels = np.empty(self.size, np.intp)
        for stratum, wanted in zip(self.strata, sizes, strict=True):
            labels[stratum] = rng.permutation(np.repeat(np.arange(len(wanted)), wanted))
        return by_label(labels if self.groups is None else labels[self.groups])

    def _assign_counts(self, counts: Floats, sizes: Ints, rng: np.random.Generator) -> Splits:
        left, parts, amounts = counts.astype(np.int64), [], []
        for wanted in sizes.T:
            drawn = np.zeros_like(left)
            for stratum, size in zip(self.strata, wanted, strict=True):
                drawn[stratum] = rng.multivariate_hypergeometric(left[stratum], size)
            left -= drawn
            parts.append(np.flatnonzero(drawn))
            amounts.append(drawn[parts[-1]].astype(float))
        return one_run(parts, amounts)


def leaving_one(observations: Observations) -> Splits:
    """Leaving out any one of a cell's observations gives the same refit, so it is made once."""
    size = len(observations)
    removed = None if observations.counts is None else np.ones(size)
    return Splits(np.arange(size), np.arange(size + 1), np.array([0, size]), removed)


def leaving_all_sets(observations: Observations, groups: Ints | None, size: int) -> Splits:
    """Every set of `size` observations, or of `size` groups."""
    if groups is not None:
        each = by_label(groups)
        members = np.split(each.cells, each.starts[1:-1])
        return one_run([np.concatenate(chosen) for chosen in combinations(members, size)])
    everyone = np.repeat(np.arange(len(observations)), observations.sizes.astype(int))
    sets = np.array(list(combinations(everyone.tolist(), size)))
    if observations.counts is None:
        return Splits(sets.ravel(), np.arange(len(sets) + 1) * size, np.array([0, len(sets)]))
    return one_run(*zip(*(np.unique(chosen, return_counts=True) for chosen in sets), strict=True))


def leaving_pairs(
    observations: Observations, groups: Ints | None, rng: np.random.Generator
) -> Splits:
    """Splits that leave out, and score, every pair of an event and a non-event exactly once.

    With many pairs, a split takes a block of the events and a block of the non-events.
    """
    classes = [np.flatnonzero(observations.y == outcome) for outcome in (1, 0)]
    if groups is None and len(classes[0]) * len(classes[1]) <= MOST_PAIRS:
        cells = np.stack(np.meshgrid(*classes, indexing="ij"), axis=-1).ravel()
        starts = np.arange(0, len(cells) + 1, 2)
        removed = None if observations.counts is None else np.ones(len(cells))
        return Splits(cells, starts, np.array([0, len(starts) - 1]), removed)
    if groups is None:
        events, others = (_blocks_of_observations(observations, cells, rng) for cells in classes)
        parts = [np.concatenate([a, b]) for a, _ in events for b, _ in others]
        amounts = [np.concatenate([a, b]) for _, a in events for _, b in others]
        return one_run(parts, None if observations.counts is None else amounts)
    first, second = (_blocks_of_groups(groups, cells, rng) for cells in classes)
    parts, scored = [], []
    for in_first in range(first.max() + 1):
        for in_second in range(second.max() + 1):
            # The rest of these groups must leave the training rows too, but is not scored.
            sides = first == in_first, second == in_second
            parts.append(cells := np.flatnonzero(sides[0] | sides[1]))
            is_scored = np.where(observations.y[cells] == 1, sides[0][cells], sides[1][cells])
            scored.append(observations.sizes[cells] * is_scored)
    return replace(one_run(parts), scored=np.concatenate(scored))


def _blocks_of_observations(
    observations: Observations, cells: Ints, rng: np.random.Generator
) -> list[tuple[Ints, Floats]]:
    counts = None if observations.counts is None else observations.counts[cells]
    splitter = RandomSplitter(observations.take(cells, counts), None, False)
    blocks = splitter.folds(min(PAIR_BLOCKS, splitter.units), rng)
    amounts = np.ones(len(blocks.cells)) if blocks.removed is None else blocks.removed
    return [(cells[blocks.cells[a:b]], amounts[a:b]) for a, b in pairwise(blocks.starts)]


def _blocks_of_groups(groups: Ints, cells: Ints, rng: np.random.Generator) -> Ints:
    """For every cell, its group's block among the groups that hold `cells`, or else -1."""
    holders = np.unique(groups[cells])
    blocks = np.full(groups.max() + 1, -1)
    blocks[holders] = rng.permutation(len(holders)) % PAIR_BLOCKS
    return np.asarray(blocks[groups])
