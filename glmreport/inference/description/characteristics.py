"""One variable of Table 1, summarised overall and in each group."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from glmreport.accuracy.counts import quantiles
from glmreport.data.columns import Column, Factor, Floats, Ints, Level, Mask
from glmreport.inference.description import balance

SUMMARIES = ("mean", "median", "levels")
QUARTILES = np.array([0.5, 0.25, 0.75])
FEW_VALUES = 10  # fewer values than this are taken for levels, if they repeat
SKEWED = 1.0  # past this skewness, a mean and SD describe a column badly


@dataclass(frozen=True, eq=False)
class Grouping:
    labels: tuple[Level, ...]
    codes: Ints  # -1 for a row that is in no group
    copies: Floats
    sampling: Floats | None = None

    @cached_property
    def weights(self) -> Floats:
        return self.copies if self.sampling is None else self.copies * self.sampling

    @cached_property
    def members(self) -> list[Mask]:
        """All the rows, and then each group's."""
        everyone = np.ones(len(self.codes), bool)
        return [everyone, *(self.codes == code for code in range(len(self.labels)))]

    def sizes(self, among: Mask | bool = True) -> Floats:
        return np.array([self.copies[rows & among].sum() for rows in self.members])


@dataclass(frozen=True, eq=False)
class Characteristic:
    """Arrays end with an axis that has all the rows, and then each group."""

    name: str
    summary: str  # one of SUMMARIES
    levels: tuple[Level | None, ...]  # None alone for a quantity
    statistics: dict[str, Floats]  # by level: `n`, and `share` or `mean sd median q1 q3`
    missing: Floats
    smd: float
    p: float
    is_date: bool = False

    def table(self, groups: tuple[Level, ...]) -> pd.DataFrame:
        keys = [(self.name, level, group) for level in self.levels for group in groups]
        columns = {name: values.ravel() for name, values in self.statistics.items()}
        table = pd.DataFrame(keys, columns=["variable", "level", "group"], dtype=object)
        missing = np.tile(self.missing, len(self.levels))
        return table.assign(
            summary=self.summary, missing=missing, smd=self.smd, p=self.p, **columns
        )


def suitable_summary(column: Column, copies: Floats) -> str:
    if isinstance(column, Factor):
        return "levels"
    known = ~column.missing()
    values, copies = column.values[known], copies[known]
    if column.is_date or not np.isfinite(values).all():
        return "median"
    distinct = len(pd.unique(values))
    if distinct <= 2 or (distinct < FEW_VALUES and 2 * distinct <= copies.sum()):
        return "levels"
    centred = values - np.average(values, weights=copies)
    centred /= np.abs(centred).max()
    second, third = np.average([centred**2, centred**2 * centred], axis=1, weights=copies)
    return "median" if abs(third) > SKEWED * second**1.5 else "mean"


@np.errstate(all="ignore")
def of_levels(name: str, factor: Factor, rows: Grouping, seed: int | None) -> Characteristic:
    """Shares are of the rows that have a value. Without a `seed` there is no test."""

    def totals(weights: Floats) -> Floats:
        size = len(factor.levels) + 1
        sums = [np.bincount(factor.codes[own] + 1, weights[own], size) for own in rows.members]
        return np.array(sums, dtype=float).T

    counts = totals(rows.copies)
    missing, counts, weighted = counts[0], counts[1:], totals(rows.weights)[1:]
    used = counts[:, 0] > 0
    counts, shares = counts[used], weighted[used] / weighted.sum(axis=0)
    compared, smd, p = 1 + np.flatnonzero(counts[:, 1:].any(axis=0)), math.nan, math.nan
    if len(compared) > 1:
        smd = balance.smd_of_shares(shares[:, compared])
        p = p if seed is None else balance.independence_test(counts[:, compared], seed)
    levels = tuple(level for level, is_used in zip(factor.levels, used, strict=True) if is_used)
    return Characteristic(name, "levels", levels, {"n": counts, "share": shares}, missing, smd, p)


def of_quantity(
    name: str, values: Floats, summary: str, rows: Grouping, test: bool, is_date: bool
) -> Characteristic:
    known, order = ~np.isnan(values), np.argsort(values)
    found = np.array([_spread(values, order[(m & known)[order]], rows) for m in rows.members]).T
    sizes = rows.sizes(known)
    compared, smd, p = 1 + np.flatnonzero(sizes[1:]), math.nan, math.nan
    if len(compared) > 1:
        means, sds = found[:2, compared]
        smd = balance.smd_of_means(means, sds)
        if test and summary == "mean":
            p = balance.welch_test(sizes[compared], means, sds)
        elif test:
            grouped = known & (rows.codes >= 0)
            p = balance.kruskal_test(values[grouped], rows.codes[grouped], rows.copies[grouped])
    statistics = {"n": sizes} | dict(zip(("mean", "sd", "median", "q1", "q3"), found, strict=True))
    return Characteristic(name, summary, (None,), statistics, rows.sizes(~known), smd, p, is_date)


@np.errstate(all="ignore")
def _spread(values: Floats, ascending: Ints, rows: Grouping) -> list[float]:
    """The mean, SD, median and quartiles."""
    if not len(ascending):
        return [math.nan] * 5
    values, weights = values[ascending], rows.weights[ascending]
    size, reached = rows.copies[ascending].sum(), np.cumsum(weights)
    middle = values[len(values) // 2]  # so that a constant has exactly its value, and no spread
    mean = middle + weights @ (values - middle) / reached[-1]
    variance = weights @ (values - mean) ** 2 / reached[-1] * size / (size - 1)
    if rows.sampling is None:
        quartiles = quantiles(values, weights, QUARTILES)
    else:
        quartiles = values[np.searchsorted(reached / reached[-1], QUARTILES - 1e-12)]
    return [mean, np.sqrt(variance), *quartiles]
