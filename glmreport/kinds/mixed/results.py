"""How much groups vary, and how each one differs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from glmreport.data.columns import Columns, Floats, Ints
from glmreport.display import numbers
from glmreport.display.numbers import count, significant
from glmreport.display.progress import progress
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.engine.threads import serial_blas
from glmreport.errors import check_choice, check_fraction
from glmreport.immutable import immutable
from glmreport.kinds.glm.families import NegativeBinomial
from glmreport.kinds.mixed.groups import clusters_of
from glmreport.kinds.mixed.solving.profile import ProfiledQuantity, interval
from glmreport.model.capabilities import RandomEffects
from glmreport.plots import Axes
from glmreport.plots.groups import plot_caterpillar

if TYPE_CHECKING:
    from glmreport.kinds.mixed.fitted import MixedFit

MEDIAN_GAP = math.sqrt(2) * float(special.ndtri(0.75))  # between two normal effects, in SDs
MOST_LISTED = 12  # groups of a term, when they are printed
IN_WORDS = {"icc": "intraclass correlation", "median_odds_ratio": "median odds ratio"}


@dataclass(frozen=True, eq=False)
class VarianceComponents(RandomEffects):
    model: "MixedFit"

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(groups) for name, groups in self.model.groups.items()}

    @cached_property
    def spreads(self) -> dict[str, ProfiledQuantity]:
        """Each term's SDs and then its correlations, and last any residual SD."""
        found = {}
        for term in self.model.random:
            columns = list(enumerate(term.design.labels, term.span.start))
            for at, label in columns:
                found[f"{term.group}: sd({label})"] = ProfiledQuantity(partial(self._sd, at))
            for (a, first), (b, second) in combinations(columns, 2):
                sds = f"{term.group}: sd({first})", f"{term.group}: sd({second})"
                correlation = ProfiledQuantity(partial(self._correlation, a, b), -1, 1, sds)
                found[f"{term.group}: cor({first}, {second})"] = correlation
        if self.model.is_gaussian:
            found["Residual: sd"] = ProfiledQuantity(self._unit_residual_sd)
        return found

    def _sd(self, column: int, at: Floats) -> float:
        return math.hypot(*self.model.estimate.factor(at)[column])

    def _correlation(self, first: int, second: int, at: Floats) -> float:
        a, b = self.model.estimate.factor(at)[[first, second]]
        lengths = math.hypot(*a) * math.hypot(*b)
        return min(max(float(a @ b) / lengths, -1.0), 1.0) if lengths else math.nan

    def _unit_residual_sd(self, at: Floats) -> float:
        """Of a row whose weight is 1."""
        return self.model.estimate.residual_sd(at) * math.sqrt(
            self.model.rows.weight() / self.model.nobs
        )

    def estimates(self) -> dict[str, float]:
        return {name: each.of(self.model.estimate.point.at) for name, each in self.spreads.items()}

    def variances(self, level: float) -> pd.DataFrame:
        return self._with_intervals(self.spreads, level)

    def _with_intervals(
        self, quantities: dict[str, ProfiledQuantity], level: float
    ) -> pd.DataFrame:
        check_fraction("level", level)
        estimate, critical = self.model.estimate, -special.ndtri((1 - level) / 2)
        rows: dict[str, tuple[float, float, float]] = {}
        with progress(len(quantities), "Profiling") as tick:
            for name, each in quantities.items():
                # If an SD can be zero, its correlations can be anything.
                is_open = any(rows[sd][1] == 0 for sd in each.needs)
                bounds = (each.low, each.high) if is_open else interval(estimate, each, critical)
                rows[name] = each.of(estimate.point.at), *bounds
                tick(1)
        return pd.DataFrame(list(rows.values()), list(rows), ["estimate", "lower", "upper"])

    # Shares of the variance on the link's scale, after Nakagawa, Johnson and Schielzeth

    @cached_property
    def _moments(self) -> Floats:
        """The mean products of the working random columns."""
        found = self.model.estimate
        weights = self.model.rows.individuals()[found.effects.order]
        return np.asarray(found.objective.pattern.products(weights / weights.sum()).sum(axis=-1))

    def _between(self, at: Floats) -> dict[str, float]:
        """By factor, the variance of a row's random part, averaged over the rows."""
        found = self.model.estimate
        factor = found.unit * found.effects.factor(at[found.theta_span])
        by_column = np.sum(factor @ factor.T * self._moments, axis=1)
        variances = dict.fromkeys(self.model.groups, 0.0)
        for term in self.model.random:
            variances[term.group] += float(by_column[term.span].sum())
        return variances

    def _within(self, at: Floats) -> float:
        family = self.model.family
        if self.model.is_gaussian:
            return self.model.estimate.residual_sd(at) ** 2
        if family.link.error_sd:
            return family.link.error_sd**2
        excess = at[-1] ** 2 if isinstance(family, NegativeBinomial) else 0.0
        return math.log1p(1 / self.model.mean_outcome + excess)

    def _share(self, names: Sequence[str], at: Floats) -> float:
        between = self._between(at)
        return sum(between[name] for name in names) / (sum(between.values()) + self._within(at))

    def r_squared(self) -> dict[str, float]:
        found, rows = self.model.estimate, self.model.rows
        eta = rows.x.times(found.coef)
        explained = float(np.cov(eta - eta[0], aweights=rows.individuals(), ddof=0))
        between = sum(self._between(found.point.at).values())
        total = explained + between + self._within(found.point.at)
        return {"marginal": explained / total, "conditional": (explained + between) / total}

    def intraclass(self, level: float) -> pd.DataFrame:
        model, names = self.model, list(self.model.groups)
        shares = {
            f"{name}: icc": ProfiledQuantity(partial(self._share, [name]), 0, 1) for name in names
        }
        if len(names) > 1:
            shares["All factors: icc"] = ProfiledQuantity(partial(self._share, names), 0, 1)
        table = self._with_intervals(shares, level)
        if model.family.link.name != "logit":
            return table
        with_slopes = {term.group for term in model.random if not term.is_intercept}
        sds = {
            f"{term.group}: median_odds_ratio": ProfiledQuantity(partial(self._sd, term.span.start))
            for term in model.random
            if term.group not in with_slopes
        }
        if not sds:
            return table
        with np.errstate(over="ignore"):
            ratios = (self._with_intervals(sds, level) * MEDIAN_GAP).apply(np.exp)
        return pd.concat([table, ratios])

    @cached_property
    def outermost(self) -> str:
        """Of the factors that lie within no other, the one with most levels."""
        factors = self.model.groupings
        outer = [
            name
            for name, own in factors.items()
            if not any(
                each.count < own.count and own.is_constant(each.codes) for each in factors.values()
            )
        ]
        return max(outer, key=lambda name: factors[name].count)

    def clusters(self, columns: Columns) -> Ints | None:
        return clusters_of(self.model.groups[self.outermost].columns, columns)

    @serial_blas
    def group_effects(self, level: float) -> "GroupEffects":
        check_fraction("level", level)
        found, reach, tables = self.model.estimate, -special.ndtri((1 - level) / 2), {}
        for term in self.model.random:
            levels = pd.Index(self.model.groups[term.group].labels, name="group")
            for column, label in enumerate(term.design.labels, term.span.start):
                estimate = found.group_effects[found.effects.spans[column]]
                se = np.sqrt(found.effect_variances(column))
                bounds = {"lower": estimate - reach * se, "upper": estimate + reach * se}
                table = pd.DataFrame({"estimate": estimate, "se": se} | bounds, levels)
                tables[f"{term.group}: {label}"] = table
        link = self.model.family.link
        return GroupEffects(tables, level, "" if link.is_identity else link.name)


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class GroupEffects(Result):
    """Each group's departure from the fixed effects, shrunk towards zero."""

    terms: dict[str, pd.DataFrame]
    level: float
    link: str  # the scale, unless it is the outcome's own
    notes: tuple[str, ...] = ()

    def table(self) -> pd.DataFrame:
        """`estimate se lower upper`, by term and group."""
        return pd.concat(self.terms, names=["term"])

    def blocks(self) -> Sequence[Block]:
        tables = []
        for name, unsorted in self.terms.items():
            table = unsorted.sort_values("estimate")
            footnote = "Intervals take the model's estimates as known."
            if len(table) > MOST_LISTED:
                footnote = f"The lowest and highest of {count(len(table))} groups. {footnote}"
                table = pd.concat([table.head(MOST_LISTED // 2), table.tail(MOST_LISTED // 2)])
            rows = [
                Row([str(group), significant(estimate, 3), _bounds(lower, upper)])
                for group, estimate, _, lower, upper in table.itertuples()
            ]
            header = ["Group", "Effect", f"{numbers.confidence(self.level)} CI"]
            tables.append(Table(f"Group effects, {name}", header, rows, footnote=footnote))
        return tables

    def plot(
        self, ax: Axes | None = None, term: str | None = None, *, label: str | None = None
    ) -> Axes:
        """The caterpillar plot of one term, by default the first."""
        term = next(iter(self.terms)) if term is None else term
        check_choice("term", term, self.terms)
        table = self.terms[term].sort_values("estimate")
        estimate, lower, upper = table[["estimate", "lower", "upper"]].to_numpy().T
        name = f"Effect of {term} ({self.link} scale)" if self.link else f"Effect of {term}"
        return plot_caterpillar(ax, [*map(str, table.index)], estimate, lower, upper, name, label)


@dataclass(frozen=True, eq=False, repr=False)
class Shown(Result):
    """Tables for a summary or a report, or a plot that needs none."""

    tables: Sequence[Block]
    plot: Callable[..., Axes] | None = None
    notes: tuple[str, ...] = ()

    def blocks(self) -> Sequence[Block]:
        return self.tables


def estimates_table(title: str, table: pd.DataFrame, footnote: str) -> Table:
    """`table` has `estimate`, and perhaps 95% bounds."""
    rows = []
    for name, estimate, *ends in table.itertuples():
        factor, colon, code = str(name).rpartition(": ")
        label = factor + colon + IN_WORDS.get(code, code)
        rows.append(Row([label, significant(estimate), *([_bounds(*ends)] if ends else [])]))
    header = ["Quantity", "Estimate", "95% CI"][: min(1 + table.shape[1], 3)]
    return Table(title, header, rows, footnote=footnote)


def _bounds(lower: float, upper: float) -> str:
    return numbers.interval(significant(lower, 3), significant(upper, 3))
