"""The fitted rows described: the variables by outcome, their correlations and cross-tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats, Numbers
from glmreport.display.numbers import count, fixed, percent, significant
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.engine.threads import map_in_order, serial_blas
from glmreport.errors import check_fraction
from glmreport.inference.crude import CrossTable, cross_table
from glmreport.inference.moments import people
from glmreport.inference.predictors import Groups, Predictor, predictor, predictor_names, two_values
from glmreport.model import Model

MOST_CORRELATED = 10  # variables, in print


@dataclass(frozen=True, eq=False, repr=False)
class Description(Result):
    """Frames have the column `all` and, for a yes/no outcome, `events` and `non_events`.

    `means`, `sds` and `correlations` cover the outcome (first), quantities, and variables of two
    levels as 0 and 1. `counts` and `shares` have a frame of levels for each grouped variable.
    Sampling weights reach everything but `sizes` and `counts`. Dates are days since 1970.
    """

    variables: tuple[str, ...]  # the predictors' data columns, in the formula's order
    sizes: "pd.Series[float]"
    means: pd.DataFrame
    sds: pd.DataFrame
    counts: Mapping[str, pd.DataFrame]
    shares: Mapping[str, pd.DataFrame]
    correlations: pd.DataFrame
    cross_tables: Mapping[str, CrossTable]
    dates: frozenset[str]
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """The `mean` and `sd` of each variable, overall and by outcome."""
        table = self.means.add_prefix("mean_").join(self.sds.add_prefix("sd_"))
        return table.rename(columns={"mean_all": "mean", "sd_all": "sd"})

    def blocks(self) -> Sequence[Block]:
        blocks: list[Block] = [self._variables()]
        if 1 < len(names := list(self.correlations.index)) <= MOST_CORRELATED:
            rows = [Row([name, *map(fixed, row)]) for name, *row in self.correlations.itertuples()]
            blocks.append(Table("Correlations", ["", *names], rows))
        return blocks + [block for each in self.cross_tables.values() for block in each.blocks()]

    def _variables(self) -> Table:
        rows = [Row(["Number", *map(count, self.sizes)])]
        outcome = [self.means.index[0]] if len(self.sizes) == 1 else []
        for name in (*outcome, *self.variables):
            if name not in self.counts:
                pairs = np.array([self.means.loc[name], self.sds.loc[name]]).T
                centre = _day if name in self.dates else significant
                rows.append(Row([name, *(f"{centre(m)} ({significant(sd)})" for m, sd in pairs)]))
                continue
            rows.append(Row([name, *[""] * len(self.sizes)], "group"))
            for (level, *counts), shares in zip(
                self.counts[name].itertuples(), self.shares[name].to_numpy(), strict=True
            ):
                cells = [f"{count(n)} ({percent(s)})" for n, s in zip(counts, shares, strict=True)]
                rows.append(Row([str(level), *cells], "nested"))
        header = ["", "All", "Events", "Non-events"][: 1 + len(self.sizes)]
        return Table("Variables", header, rows, footnote="Mean (SD), or number (share).")


def _day(days: float) -> str:
    return str(np.datetime64(round(days), "D")) if np.isfinite(days) else significant(days)


@serial_blas
def describe(model: Model, level: float = 0.95) -> Description:
    check_fraction("level", level)
    rows = model.rows
    parts = {"all": np.ones(rows.nrows)}
    if model.outcome.kind != "numeric":
        parts |= {"events": rows.y, "non_events": 1 - rows.y}
    names = list(parts)
    tally = np.array(list(parts.values())) * rows.individuals()
    weights = tally * (people(model, rows) / tally[0]) if model.recipe.is_sampled else tally

    quantities, counts, shares, tables, dates = {model.outcome.name: rows.y}, {}, {}, {}, set()
    for name in predictor_names(model):
        subject = predictor(model, name)
        groups = _groups(subject)
        if isinstance(subject.column, Numbers) and (groups is None or len(groups.levels) == 2):
            quantities[name] = subject.column.values
            dates |= {name} if subject.column.is_date else set()
        if groups is None:
            continue
        found = _by_level(groups, tally).round(6)
        weighted = _by_level(groups, weights) if model.recipe.is_sampled else found
        index = pd.Index(groups.levels, dtype=object, name=name)
        counts[name] = pd.DataFrame(found, index, names)
        shares[name] = pd.DataFrame(weighted, index, names).pipe(lambda frame: frame / frame.sum())
        if len(groups.levels) == 2 and groups.codes.min() == 0:
            quantities.setdefault(name, groups.codes.astype(float))
            if len(names) > 1:
                tables[name] = cross_table(
                    model, name, groups, found[:, 1:], weighted[:, 1:], level
                )

    sizes = tally.sum(axis=1).round(6)
    means, sds, correlations = _moments(model, list(quantities.values()), weights, sizes)
    notes = [note for table in tables.values() for note in table.notes]
    if model.recipe.is_sampled:
        notes.append("Numbers are of the sample. Means, shares and risks use the sampling weights.")
    return Description(
        tuple(predictor_names(model)),
        pd.Series(sizes, names, name="size"),
        pd.DataFrame(means.T, list(quantities), names),
        pd.DataFrame(sds.T, list(quantities), names),
        counts,
        shares,
        pd.DataFrame(correlations, list(quantities), list(quantities)),
        tables,
        frozenset(dates),
        tuple(notes),
    )


def _groups(subject: Predictor) -> Groups | None:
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


def _by_level(groups: Groups, weights: Floats) -> Floats:
    # A formula can give a missing value a meaning, as is.na() does, so code -1 may occur.
    places = groups.codes + 1
    totals = [np.bincount(places, each, len(groups.levels) + 1)[1:] for each in weights]
    return np.array(totals, dtype=float).T


def _moments(
    model: Model, columns: Sequence[Floats], weights: Floats, sizes: Floats
) -> tuple[Floats, Floats, Floats]:
    """Means and SDs under each row of `weights`, and correlations under the first."""
    totals = weights.sum(axis=1, keepdims=True)
    centres = np.array([column @ weights[0] for column in columns]) / totals[0]

    def sums(span: slice) -> Floats:
        centred = np.array([column[span] for column in columns]) - centres[:, None]
        scaled = centred * np.sqrt(weights[0, span])
        by_group = [weights[:, span] @ power.T for power in (centred, centred**2)]
        return np.vstack([*by_group, scaled @ scaled.T])

    with np.errstate(all="ignore"):
        found = np.asarray(sum(map_in_order(sums, model.rows.spans(len(columns) // 8 + 1))))
        first, second, products = np.split(found, [len(weights), 2 * len(weights)])
        means, variances = centres + first / totals, second / totals - (first / totals) ** 2
        if len(weights) > 1:  # the outcome of each trial is 0 or 1, whatever its row's share
            means[1:, 0] = 1, 0
            variances[:, 0] = means[:, 0] * (1 - means[:, 0])
            products[0, 0] = variances[0, 0] * totals[0, 0]
        sds = np.sqrt(np.maximum(variances, 0) * (sizes / (sizes - 1))[:, None])
        sds[sizes <= 1] = np.nan
        scales = np.sqrt(products.diagonal())
        scales[scales <= 1e-14 * np.abs(centres) * np.sqrt(totals[0])] = np.nan
        return means, sds, np.clip(products / np.outer(scales, scales), -1, 1)
