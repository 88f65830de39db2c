"""A validation's subgroups, or sites, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmreport.accuracy.grades import ScaleLike
from glmreport.accuracy.intervals import TestResult
from glmreport.display import numbers
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.errors import check_choice
from glmreport.plots import Axes
from glmreport.plots.validation import plot_sites
from glmreport.validation.assessment import Assessment
from glmreport.validation.measures.base import Measure
from glmreport.validation.measures.risks import net_benefit
from glmreport.validation.results.random_effects import PooledMeasure, summarise


@dataclass(frozen=True, eq=False, repr=False)
class SubgroupPerformance(Result):
    """A validation's measures in each subgroup or site."""

    _parts: dict[str, Assessment]
    _whole: Assessment
    test: TestResult | None  # of equal AUCs
    notes: tuple[str, ...] = ()

    @property
    def _measures(self) -> dict[str, Measure]:
        return {each.name: each for each in self._whole.scoring.measures if each.link}

    @property
    def _is_binary(self) -> bool:
        return self._whole.tables.held.observations.is_binary

    def table(self) -> pd.DataFrame:
        """A row for each subgroup. Net benefit is at the validation's cutoff."""
        rows, level = [], self._whole.scoring.level
        for part in self._parts.values():
            evidence, row = part.evidence, {"n": sum(part.evidence.sizes)}
            if self._is_binary:
                row["events"] = evidence.sizes[0]
            for name, measure in self._measures.items():
                line = evidence.line(measure, level)[1:]
                row |= zip((name, f"{name}_lower", f"{name}_upper"), line, strict=True)
            if self._is_binary:
                row["net_benefit"] = net_benefit(evidence, part.tables.event_rate, part.cutoff)
            rows.append(row)
        return pd.DataFrame(rows, pd.Index(self._parts, name="subgroup"))

    def random_effects(self) -> pd.DataFrame:
        """Each measure's average over sites, and the interval that holds a new site's value."""
        index = pd.Index(self._measures, name="measure")
        return pd.DataFrame([self._summary(each) for each in self._measures.values()], index)

    def _summary(self, measure: Measure) -> PooledMeasure:
        sites = (part.evidence for part in self._parts.values())
        return summarise(measure, sites, self._whole.scoring.level)

    def plot(
        self, ax: Axes | None = None, *, measure: str | None = None, label: str | None = None
    ) -> Axes:
        """The forest plot of a measure; by default of the first."""
        name = next(iter(self._measures)) if measure is None else measure
        check_choice("measure", name, self._measures)
        chosen, lines = self._measures[name], self.table()[[name, f"{name}_lower", f"{name}_upper"]]
        summary, guide = np.array(self._summary(chosen)[1:6]), chosen.chance or chosen.ideal
        return plot_sites(
            list(self._parts), lines.to_numpy(), summary, chosen.label, guide, ax, label
        )

    def measures_table(self, scale: ScaleLike = "academic") -> Table:
        """The measures, as printed."""
        table, measures, rows = self.table(), self._measures.values(), []
        counts, benefits = table.filter(["n", "events"]), table.filter(["net_benefit"])
        for place, (name, part) in enumerate(self._parts.items()):
            cells = []
            for each in measures:
                line = part.evidence.line(each, part.scoring.level)
                _, value, bounds = each.format_line(line, scale)
                cells.append(
                    value if np.isnan(line[2]) else numbers.joined("{} ({})", value, bounds)
                )
            benefit = [numbers.fixed(value, 3) for value in benefits.iloc[place]]
            rows.append(Row((name, *map(numbers.count, counts.iloc[place]), *cells, *benefit)))
        header = ["Subgroup", "n", *(each.label for each in measures)]
        footnote = f"With {numbers.confidence(self._whole.scoring.level)} CIs."
        if self._is_binary:
            header = [*header[:2], "Events", *header[2:], "Net benefit"]
            footnote += (
                f" Net benefit is at a cutoff of {numbers.significant(self._whole.cutoff, 3)}."
            )
        if test := self.test:
            footnote += f" Test of equal AUCs: {test.text()}."
        return Table("By subgroup", header, rows, footnote=footnote)

    def summary_table(self) -> Table:
        """The random-effects summary of the sites, as printed."""
        rows = []
        for measure in self._measures.values():
            summary = self._summary(measure)
            value, *ends = map(measure.format, summary[1:6])
            bounds = numbers.interval(*ends[:2]), numbers.interval(*ends[2:])
            rows.append(Row((measure.label, numbers.count(summary.sites), value, *bounds)))
        level = numbers.confidence(self._whole.scoring.level)
        header = ("Measure", "Sites", "Average", f"{level} CI", f"{level} range at a new site")
        footnote = "A site counts where the measure has an estimate and a standard error."
        return Table("Random-effects summary", header, rows, footnote=footnote)

    def blocks(self) -> Sequence[Block]:
        return [self.measures_table(), self.summary_table()]
