"""The fitted rows described: the variables by outcome, their correlations and cross-tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from glmreport.data.columns import Column, Columns, Factor, Floats, Numbers
from glmreport.display.result import Block, Result
from glmreport.engine.rows import Rows, add_sums
from glmreport.engine.threads import map_in_order, serial_blas
from glmreport.errors import check_fraction, quoted
from glmreport.immutable import immutable
from glmreport.inference.description.crude import CrossTable, cross_table, crude_table
from glmreport.inference.description.tables import (
    MOST_CORRELATED,
    SAMPLING_NOTE,
    correlations_table,
    variables_table,
)
from glmreport.inference.effects.covariates import (
    Covariate,
    Groups,
    covariate,
    predictor_names,
    two_values,
)
from glmreport.model import Fitted, Outcome, Recipe
from glmreport.model.outcome import level_weights

MOST_LEVELS_LISTED = 20  # of an outcome

Totals = tuple[Floats, ...]


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class Description(Result):
    """Frames have the column `all` and, for a yes/no outcome, `events` and `non_events`.

    `means`, `sds` and `correlations` cover the outcome (first), quantities, and variables of two
    levels as 0 and 1. `counts` and `shares` have a frame of levels for each grouped variable.
    Sampling weights reach everything but `sizes` and `counts`. Dates are days since 1970.
    An ordinal or nominal outcome is among the grouped `variables`. Where a formula keeps rows that
    lack a quantity, as `is.na` does, `missing` counts them: its mean and SD are of the other rows,
    and it has no correlations.
    """

    variables: tuple[str, ...]  # the predictors' data columns, in the formula's order
    sizes: "pd.Series[float]"
    means: pd.DataFrame
    sds: pd.DataFrame
    missing: pd.DataFrame
    counts: Mapping[str, pd.DataFrame]
    shares: Mapping[str, pd.DataFrame]
    correlations: pd.DataFrame
    cross_tables: Mapping[str, CrossTable]
    dates: frozenset[str]
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """The `mean` and `sd` of each variable, overall and by outcome.

        A variable of more than two levels has a row for each, as 0 and 1: `race[black]`.
        """
        means, sds = [self.means], [self.sds]
        for name, shares in self.shares.items():
            if name not in self.means.index:
                sizes = self.counts[name].sum()
                means.append(shares.set_axis([f"{name}[{level}]" for level in shares.index]))
                sds.append((means[-1] * (1 - means[-1]) * sizes / (sizes - 1)) ** 0.5)
        table = pd.concat(means).add_prefix("mean_").join(pd.concat(sds).add_prefix("sd_"))
        return table.rename(columns={"mean_all": "mean", "sd_all": "sd"})

    def blocks(self) -> Sequence[Block]:
        blocks = [variables_table(self)]
        if 1 < len(self.correlations) <= MOST_CORRELATED:
            blocks.append(correlations_table(self))
        if self.cross_tables:
            blocks.append(crude_table(self.cross_tables.values()))
        return blocks


def combined(descriptions: Sequence[Description]) -> Description:
    """The variables of several models of the same rows, with the first one's correlations."""

    def stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(frames).groupby(level=0, sort=False).head(1)

    return replace(
        descriptions[0],
        variables=tuple(dict.fromkeys(name for each in descriptions for name in each.variables)),
        means=stacked([each.means for each in descriptions]),
        sds=stacked([each.sds for each in descriptions]),
        missing=stacked([each.missing for each in descriptions]),
        counts={k: v for each in descriptions for k, v in each.counts.items()},
        shares={k: v for each in descriptions for k, v in each.shares.items()},
        cross_tables={k: v for each in descriptions for k, v in each.cross_tables.items()},
        dates=frozenset(name for each in descriptions for name in each.dates),
        notes=tuple(note for each in descriptions for note in each.notes),
    )


@dataclass(frozen=True, eq=False)
class Described:
    """A predictor column in the fitted rows. It is a quantity, has groups, or both."""

    name: str
    column: Column
    groups: Groups | None
    is_number: bool
    is_binary: bool  # two groups that take in every row

    @property
    def quantity(self) -> Floats | None:
        if self.is_number and isinstance(self.column, Numbers):
            return self.column.values
        return self.groups.codes.astype(float) if self.groups and self.is_binary else None


@serial_blas
def describe(model: Fitted, level: float = 0.95) -> Description:
    check_fraction("level", level)
    # Of partitions, a few example rows settle the variables and their groups.
    examples = model.partitions.examples(predictor_names(model)) if model.partitions else None
    variables = [_described(covariate(model, name, examples)) for name in predictor_names(model)]
    # Any typical value keeps the sums of squares from cancelling.
    numbers = (values for each in variables if (values := each.quantity) is not None)
    centres = np.array([model.mean_outcome, *map(_typical, numbers)])
    sizes, weights, gaps, moments, *by_level = _totalled(model, variables, centres)
    sizes, names = sizes.round(6), ["all", "events", "non_events"][: len(sizes)]
    counts, shares, tables = {}, {}, {}
    imputed = [each.name for each in variables if model.is_imputed(each.name)]
    grouped = [(each, each.groups) for each in variables if each.groups]
    for (each, groups), (found, weighted) in zip(grouped, by_level, strict=True):
        name, found = each.name, found.round(6)
        weighted = weighted if model.recipe.is_sampled else found
        index = pd.Index(groups.levels, dtype=object, name=name)
        counts[name] = pd.DataFrame(found, index, names)
        shares[name] = pd.DataFrame(weighted, index, names).pipe(lambda frame: frame / frame.sum())
        # A crude odds ratio would ignore any matching, and the uncertainty of imputed values.
        is_plain = not (model.predictor.is_relative or name in imputed)
        if each.is_binary and len(names) > 1 and is_plain:
            tables[name] = cross_table(model, name, groups, found[:, 1:], weighted[:, 1:], level)

    quantities = [model.outcome.name, *(v.name for v in variables if v.is_number or v.is_binary)]
    means, sds, correlations = _moments(
        moments, centres, weights[:, None] - gaps[1], sizes[:, None] - gaps[0]
    )
    missing = pd.DataFrame(gaps[0].T.round(6), quantities, names).loc[gaps[0, 0] > 0]
    notes = [note for table in tables.values() for note in table.notes]
    if model.recipe.is_sampled:
        notes.append(SAMPLING_NOTE)
    if imputed:
        notes.append(f"These figures include one imputed value for each gap in {quoted(imputed)}.")
    listed = [each.name for each in variables]
    if levels := model.outcome.levels:  # their numbers are only codes, which have no mean
        name, index = quantities.pop(0), pd.Index(levels, dtype=object, name=model.outcome.name)
        counts[name] = pd.DataFrame(model.level_counts, index, names)
        weights = level_weights(model.summable, model.outcome)
        shares[name] = pd.DataFrame(weights / weights.sum(), index, names)
        means, sds, correlations = means[:, 1:], sds[:, 1:], correlations[1:, 1:]
        listed = [name, *listed] if len(levels) <= MOST_LEVELS_LISTED else listed
    whole = [at for at, name in enumerate(quantities) if name not in missing.index]
    return Description(
        tuple(listed),
        pd.Series(sizes, names, name="size"),
        pd.DataFrame(means.T, quantities, names),
        pd.DataFrame(sds.T, quantities, names),
        missing,
        counts,
        shares,
        pd.DataFrame(correlations, quantities, quantities).iloc[whole, whole],
        tables,
        frozenset(v.name for v in variables if v.is_number and getattr(v.column, "is_date", False)),
        tuple(notes),
    )


def _typical(values: Floats) -> float:
    some = values[:: len(values) // 1000 + 1]
    return float(np.median(known)) if len(known := some[~np.isnan(some)]) else 0.0


def _totalled(model: Fitted, variables: Sequence[Described], centres: Floats) -> Totals:
    sums = partial(_totals, model.recipe, model.outcome, centres)
    if model.partitions is None:
        return sums(model.rows, variables)

    def of_partition(rows: Rows, columns: Columns) -> Totals:
        return sums(rows, [_in_rows(each, columns[each.name]) for each in variables])

    return model.partitions.total(of_partition, add_sums)


def _in_rows(variable: Described, column: Column) -> Described:
    """The variable on other rows, each of which joins the group of its example."""
    if (groups := variable.groups) is not None:
        known, first = np.unique(_keys(variable.column), return_index=True)
        codes = groups.codes[first][pd.Index(known).get_indexer(pd.Index(_keys(column)))]
        groups = replace(groups, codes=codes)
    return replace(variable, column=column, groups=groups)


def _keys(column: Column) -> np.ndarray:
    return column.codes if isinstance(column, Factor) else column.values


def _described(subject: Covariate) -> Described:
    groups = _groups(subject)
    has_two = groups is not None and len(groups.levels) == 2
    is_number = isinstance(subject.column, Numbers) and (groups is None or has_two)
    is_binary = has_two and groups is not None and groups.codes.min() == 0
    return Described(subject.name, subject.column, groups, is_number, bool(is_binary))


def _totals(
    recipe: Recipe, outcome: Outcome, centres: Floats, rows: Rows, variables: Sequence[Described]
) -> Totals:
    """Sizes and weights, those of each quantity's gaps, moments, and those of each group.

    Each is for everyone, and then for any events and non-events. The moments are about the
    `centres`, and end with the cross-products.
    """
    classes = [] if not outcome.has_events else [rows.y, 1 - rows.y]
    tally = np.array([np.ones(rows.nrows), *classes]) * rows.individuals()
    weights = tally * (recipe.population_weights(rows) / tally[0]) if recipe.is_sampled else tally
    levels = []
    for groups in filter(None, (each.groups for each in variables)):
        found = groups.totals(tally)
        levels.append(np.array([found, groups.totals(weights) if recipe.is_sampled else found]))
    columns = [rows.y, *(values for each in variables if (values := each.quantity) is not None)]
    gaps = np.zeros((2, len(tally), len(columns)))
    for at, column in enumerate(columns):
        if (lacks := np.isnan(column)).any():
            gaps[..., at] = tally @ lacks, weights @ lacks
            columns[at] = np.where(lacks, centres[at], column)  # which adds nothing to the moments

    def sums(span: slice) -> Floats:
        centred = np.array([column[span] for column in columns]) - centres[:, None]
        scaled = centred * np.sqrt(weights[0, span])
        by_group = [weights[:, span] @ power.T for power in (centred, centred**2)]
        return np.vstack([*by_group, scaled @ scaled.T])

    with np.errstate(all="ignore"):
        moments = np.asarray(sum(map_in_order(sums, rows.spans(len(columns) // 8 + 1))))
    return tally.sum(axis=1), weights.sum(axis=1), gaps, moments, *levels


def _groups(subject: Covariate) -> Groups | None:
    """A quantity that the formula cuts into bands is still described as a quantity."""
    column, groups = subject.column, subject.groups
    if not isinstance(column, Numbers):
        return groups
    if groups is None:
        return two_values(subject.name, column)
    assert isinstance(groups.examples, Numbers)
    if not np.array_equal(groups.examples.values[groups.codes], column.values):
        return None
    return two_values(subject.name, column) if groups.levels == (False, True) else groups


def _moments(
    moments: Floats, centres: Floats, totals: Floats, sizes: Floats
) -> tuple[Floats, Floats, Floats]:
    """Means and SDs for everyone and in each class, and correlations for everyone."""
    classes = len(sizes)
    with np.errstate(all="ignore"):
        first, second, products = np.split(moments, [classes, 2 * classes])
        products = products - np.outer(first[0], first[0]) / totals[0]
        means, variances = centres + first / totals, second / totals - (first / totals) ** 2
        if classes > 1:  # the outcome of each trial is 0 or 1, whatever its row's share
            means[1:, 0] = 1, 0
            variances[:, 0] = means[:, 0] * (1 - means[:, 0])
            products[0, 0] = variances[0, 0] * totals[0, 0]
        sds = np.sqrt(np.maximum(variances, 0) * sizes / (sizes - 1))
        sds[sizes <= 1] = np.nan
        scales = np.sqrt(products.diagonal())
        scales[scales <= 1e-14 * np.abs(centres) * np.sqrt(totals[0])] = np.nan
        return means, sds, np.clip(products / np.outer(scales, scales), -1, 1)
