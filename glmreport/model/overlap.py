"""Whether "new" rows are rows that a model was fitted to, in any order and however rounded."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import betainc, chdtr

from glmreport.data.columns import Column, Columns, Factor, Floats, Ints, Mask, Numbers

PROBED_ROWS = 2000
DIGITS = 7  # that single precision keeps
SIGNIFICANCE = 1e-6  # the most that fresh rows may risk of being taken for fitted ones
FEWEST_TURNS = 14  # of the outcome among labelled rows; chance repeats at most half of them
RULING_OUT = 3.0  # standard errors by which an estimated share of copies must fall short of half
FEW_PATTERNS = 6  # of predictors, among which two small studies can come out alike by chance


@dataclass(frozen=True, eq=False)
class Paired:
    """One variable in the fitted rows and in the new ones."""

    old: Floats
    new: Floats

    @classmethod
    def of(cls, old: Column, new: Column) -> "Paired":
        if isinstance(old, Numbers) and isinstance(new, Numbers):
            return cls(_finite(old.values), _finite(new.values))
        if isinstance(old, Factor) and isinstance(new, Factor):
            known = {level: code for code, level in enumerate(old.levels)}
            codes = np.array([*(known.get(level, -2) for level in new.levels), -1.0])
            return cls(old.codes.astype(float), codes[new.codes])
        return cls(np.zeros(len(old)), np.zeros(len(new)))  # of two types, it tells nothing

    @cached_property
    def _precision(self) -> tuple[float, int]:
        """The last decimal place and the significant digits of the more coarsely written side."""
        (old_place, old_digits), (new_place, new_digits) = map(_precision, (self.old, self.new))
        return max(old_place, new_place), min(old_digits, new_digits)

    def tolerance(self, sizes: Floats) -> Floats:
        """The most by which rounding moved values of these sizes."""
        place, digits = self._precision
        return np.asarray(0.501 * np.maximum(place, _leading_place(sizes) / 10 ** (digits - 1)))

    @cached_property
    def rounded(self) -> "Paired":
        """Both sides written alike, so that a copy is equal to its original."""
        if all((each == np.rint(each)).all() for each in (self.old, self.new)):
            return self

        def written(values: Floats) -> Floats:
            if self._precision[1] < DIGITS:
                steps = self.tolerance(np.abs(values)) / 0.501
                values = np.rint(values / steps) * steps
            with np.errstate(over="ignore"):
                return values.astype(np.float32)

        return Paired(written(self.old), written(self.new))

    def agree(self, old: Floats, new: Floats) -> Mask:
        return np.asarray(np.abs(old - new) <= self.tolerance(np.minimum(abs(old), abs(new))))


def pair_columns(old: Columns, new: Columns) -> dict[str, Paired]:
    return {name: Paired.of(old[name], column) for name, column in new.items()}


def are_same_rows(variables: list[Paired], outcome: Paired) -> bool:
    """Whether each variable has the same values; within each outcome, unless that was rounded."""
    if len(outcome.old) != len(outcome.new):
        return False
    if all(np.array_equal(each.old, each.new) for each in variables):
        return True
    is_exact = np.array_equal(np.sort(outcome.old), np.sort(outcome.new))

    def ordered(values: Floats, y: Floats) -> Floats:
        return values[np.lexsort([values, y])] if is_exact else np.sort(values)

    return all(
        each.agree(ordered(each.old, outcome.old), ordered(each.new, outcome.new)).all()
        for each in variables
    )


def can_agree_by_chance(predictors: list[Paired]) -> bool:
    return math.prod(len(pd.unique(each.new[:PROBED_ROWS])) for each in predictors) <= FEW_PATTERNS


def share_of_copies(predictors: list[Paired], outcomes: list[Paired], residuals: Floats) -> float:
    """The share of the new rows that are plainly copies of fitted ones; 0 where it cannot be told.

    Fresh rows can have the same predictors too. Only copies also repeat the surprising outcomes.
    """
    from scipy.spatial import KDTree  # slow to import

    if not predictors:
        return 0.0
    size = len(predictors[0].new)
    probed = np.arange(0, size, size // PROBED_ROWS + 1)
    reaches = [each.tolerance(np.abs(each.new[probed])).max() for each in predictors]
    points = np.column_stack([each.new[probed] for each in predictors]) / reaches
    points, first = np.unique(points, axis=0, return_index=True)
    # One search on the most varied column spares the tree nearly all the fitted rows.
    lead = int(np.argmax([len(np.unique(column)) for column in points.T]))
    keys, values = np.r_[np.sort(points[:, lead]), np.inf], predictors[lead].old / reaches[lead]
    near = np.flatnonzero(keys[np.searchsorted(keys, values - 1)] <= values + 1)
    candidates = np.column_stack([each.old[near] for each in predictors]) / reaches
    slots = np.asarray(KDTree(points).query(candidates, p=np.inf, distance_upper_bound=1)[1])
    is_alone = (slots < len(points)) & (np.bincount(slots)[slots] == 1)
    old, new = near[is_alone], probed[first[slots[is_alone]]]
    is_copy = np.all([each.agree(each.old[old], each.new[new]) for each in outcomes], axis=0)
    return share_repeated(is_copy, residuals[old], len(probed))


def share_repeated(is_copy: Mask, residuals: Floats, probed: int) -> float:
    """From the probed rows that match one fitted row each: whether the outcome does, too."""
    surprise = residuals**2
    # Fresh outcomes would repeat at most half of the surprise.
    is_repeated = surprise @ is_copy > 0.9 * surprise.sum()
    return float(is_copy.sum() / probed) if _is_telling(surprise, 20) and is_repeated else 0.0


def _is_telling(surprise: Floats, rows: int) -> bool:
    """Whether squared residuals are spread over so many rows' worth."""
    return bool(surprise.sum() ** 2 > rows * surprise @ surprise)


def may_share_rows(predictors: list[Paired]) -> bool:
    """A quick look, which spares all counting where a measurement tells the rows apart."""

    def share_found(each: Paired) -> float:
        probed = np.sort(each.new[:: len(each.new) // PROBED_ROWS + 1])
        known = np.sort(each.old)
        above = known.searchsorted(probed)
        sides = (known[at.clip(0, len(known) - 1)] for at in (above - 1, above))
        return float(np.any([each.agree(side, probed) for side in sides], axis=0).mean())

    return all(share_found(each) >= 0.05 for each in predictors)


def patterns_of(variables: Iterable[Paired], start: Ints) -> Ints:
    """Codes of the fitted rows and then the new ones, parted further by these variables."""
    for each in variables:
        codes, values = pd.factorize(np.r_[each.rounded.old, each.rounded.new])
        start = pd.factorize(start * len(values) + codes)[0]
    return start


def share_by_label(labels: Ints, patterns: Ints, contents: Ints, fitted: int) -> float:
    """The share of the new rows that have both the label and the `contents` of a fitted row.

    All three are codes of the `fitted` rows and then the new ones. Row numbers start again in
    fresh data, so every shared label must agree. Sorted data agree by chance, so the outcome must
    often turn from one such row to the next that has the same pattern of predictors.
    """
    rows = np.full(labels.max() + 1, -1)
    rows[labels[:fitted]] = np.arange(fitted)
    rows[np.bincount(labels[:fitted], minlength=len(rows)) > 1] = -1
    originals = rows[labels[fitted:]]
    is_copy = (originals >= 0) & (contents[originals] == contents[fitted:])
    copied = np.unique(originals[is_copy])
    if len(copied) < len(np.unique(originals[originals >= 0])):
        return 0.0
    copied = copied[np.argsort(patterns[copied], kind="stable")]
    turns = (np.diff(patterns[copied]) == 0) & (np.diff(contents[copied]) != 0)
    return float(is_copy.mean()) if turns.sum() >= FEWEST_TURNS else 0.0


@dataclass(frozen=True, eq=False)
class Tally:
    """How many fitted and new observations there are of each kind: a pattern with an outcome."""

    old: Floats
    new: Floats
    patterns: Ints
    surprise: Floats  # the mean squared residual
    misfit: Paired  # each pattern's sum of residuals
    new_share: float  # of all observations, including any that were not tallied

    @classmethod
    def of(cls, patterns: Ints, outcome: Paired, sizes: Paired, residuals: Paired) -> "Tally":
        kinds, fitted = patterns_of([outcome], patterns), [len(outcome.old)]
        count, (first, second) = kinds.max() + 1, np.split(kinds, fitted)
        own = np.empty(count, np.intp)
        own[kinds] = patterns
        amounts = (first, sizes.old), (second, sizes.new), (first, sizes.old * residuals.old**2)
        old, new, squares = (np.bincount(*each, count).astype(float) for each in amounts)
        sums = (first, sizes.old * residuals.old), (second, sizes.new * residuals.new)
        totals = (np.bincount(own[at], each, own.max() + 1).astype(float) for at, each in sums)
        misfit = Paired(*totals)
        return cls(old, new, own, squares / old.clip(1), misfit, new.sum() / (old + new).sum())

    @property
    def most_shared(self) -> float:
        """The largest share of the new observations that could be fitted ones."""
        return float(np.minimum(self.old, self.new).sum() / self.new.sum())

    @property
    def is_doubtful(self) -> bool:
        """Whether half could be fitted ones, or a tenth more than fitted ones repeat each other."""
        if self.most_shared >= 0.1 + self.old[self.old > 1].sum() / self.old.sum():
            return True
        if not self.patterns.any():  # nothing tells rows apart, so that a match means nothing
            return np.array_equal(self.old, self.new)
        is_nested = (self.new <= self.old).all() or (self.old <= self.new).all()
        return self.most_shared >= 0.5 and bool(is_nested or not self._rules_out_half())

    def _rules_out_half(self) -> bool:
        """Copies repeat each pattern's chance residuals, from whatever population the rest come."""
        old, new = self.misfit.old, self.misfit.new
        variances = np.maximum(new**2, np.bincount(self.patterns, self.new * self.surprise))
        most = (old @ new + RULING_OUT * math.sqrt(old**2 @ variances)) / self.new.sum()
        return bool(most < old @ old / self.old.sum() / 2)

    def is_subset(self) -> bool:
        """Whether no new count is above the fitted one, and chance cannot explain that."""
        if (self.new > self.old).any():
            return False
        return min(self._chance_of_no_excess(), self._chance_of_closeness()) < SIGNIFICANCE

    def _chance_of_no_excess(self) -> float:
        """At most, were all the observations dealt at random into samples of these sizes."""
        # A design can fix the predictors, so outcomes that they nearly determine show nothing.
        if not _is_telling(self.surprise.repeat(self.new.clip(0, 100).astype(np.intp)), 10):
            return 1.0
        both, size = self.old + self.new, self.new.sum()
        half = np.floor(both / 2)
        chances = betainc(both - half, half + 1, 1 - self.new_share)
        return float(np.prod(chances) * math.sqrt(2 * math.pi * size))

    def _chance_of_closeness(self) -> float:
        """The lower tail of Pearson's test that each pattern has the same outcomes in both."""
        old, new = (
            np.bincount(self.patterns, each)[self.patterns] for each in (self.old, self.new)
        )
        share, both = new / (old + new), self.old + self.new
        variances = both * share * (1 - share)
        usable = (variances >= 1) & (both < old + new)
        # A design can fix each pattern's size, and the number with each outcome.
        df = usable.sum() - len(np.unique(self.patterns[usable])) - 1
        gaps = np.abs(self.new - both * share)[usable] + 0.5
        return float(chdtr(df, (gaps**2 / variances[usable]).sum())) if df > 0 else 1.0


@dataclass(frozen=True, eq=False)
class PatternSums:
    """Sums over the rows of those patterns whose hashes are lowest: a random sample of patterns.

    Adding those of blocks gives those of the whole, so no more than a block is ever at hand.
    """

    hashes: Ints  # ascending
    sums: Floats  # by pattern on the last axis

    @classmethod
    def of(cls, hashes: Ints, amounts: Floats) -> "PatternSums":
        lowest = np.sort(pd.unique(hashes))[:PROBED_ROWS]
        return cls(hashes, amounts).of_patterns(lowest)

    def of_patterns(self, wanted: Ints) -> "PatternSums":
        places = pd.Index(wanted).get_indexer(pd.Index(self.hashes))
        found = places >= 0
        sums = [np.bincount(places[found], each[found], len(wanted)) for each in self.sums]
        return PatternSums(wanted, np.array(sums, float))

    def __add__(self, other: "PatternSums") -> "PatternSums":
        return self.of(np.r_[self.hashes, other.hashes], np.hstack([self.sums, other.sums]))


def _finite(values: Floats) -> Floats:
    return values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)


def _leading_place(sizes: Floats) -> Floats:
    return np.asarray(10 ** np.floor(np.log10(np.maximum(sizes, 1e-280))))


def _precision(values: Floats) -> tuple[float, int]:
    """The last decimal place that the values use, and how many significant digits."""
    values = np.abs(values[:: len(values) // PROBED_ROWS + 1])
    if not len(values := values[values > 0]):
        return 1e-280, DIGITS
    leading = _leading_place(values)
    shifted = values / leading * 10.0 ** np.arange(DIGITS - 1)[:, None]
    digits = DIGITS - (np.abs(shifted - np.rint(shifted)) < 1e-9).sum(axis=0)
    return min(float((leading / 10.0 ** (digits - 1)).min()), 1.0), int(digits.max())
