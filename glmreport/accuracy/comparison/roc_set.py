"""Several ROC curves and how they compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from glmreport.accuracy.comparison.delong import RocComparison, compare_all
from glmreport.accuracy.curves import figures
from glmreport.accuracy.curves.roc import Roc
from glmreport.accuracy.grades import Grade, ScaleLike, format_auc, format_auc_interval
from glmreport.accuracy.intervals import TestResult, holm
from glmreport.display import numbers
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.errors import GlmReportError, quoted
from glmreport.plots import Axes
from glmreport.plots.roc import plot_roc
from glmreport.plots.style import named


def merged_notes(named: Mapping[str, Sequence[str]]) -> list[str]:
    """The notes that all share, and then the others under their names."""
    first, *others = named.values()
    shared = [note for note in first if all(note in each for each in others)]
    own = ((name, note) for name, notes in named.items() for note in notes if note not in shared)
    return [*shared, *(f"{name}: {note}" for name, note in own)]


@dataclass(frozen=True, eq=False, repr=False)
class RocSet(Result):
    """`curves["age"]` or `curves[0]` is one curve."""

    curves: Mapping[str, Roc]
    comparisons: tuple[RocComparison, ...]
    overall: TestResult | None  # that all are equal; None for several scores in several groups

    @classmethod
    def of(cls, curves: Mapping[str, Roc], *, paired: bool, share_clusters: bool = False) -> Self:
        comparisons, overall = compare_all(curves, paired, share_clusters)
        return cls(dict(curves), tuple(comparisons), overall)

    def __len__(self) -> int:
        return len(self.curves)

    def __getitem__(self, key: str | int) -> Roc:
        if isinstance(key, int):
            return list(self.curves.values())[key]
        if key not in self.curves:
            raise KeyError(f"There is no curve {key!r}. The curves are {quoted(self.curves)}.")
        return self.curves[key]

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader must know."""
        own = merged_notes({name: curve.notes for name, curve in self.curves.items()})
        compared = [note for each in self.comparisons for note in each.notes]
        return tuple(dict.fromkeys([*own, *compared]))

    def grades(self, scale: ScaleLike = "academic") -> dict[str, Grade]:
        """Each curve's grade, by name."""
        return {name: curve.grade(scale) for name, curve in self.curves.items()}

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """A row per curve."""
        rows = [(*c.sample.sizes, c.auc, c.se, *c.ci(level)) for c in self.curves.values()]
        columns = ["events", "non_events", "auc", "se", "lower", "upper"]
        return pd.DataFrame(rows, index=list(self.curves), columns=columns)

    def differences(self, level: float = 0.95) -> pd.DataFrame:
        """A row per pair of curves."""
        if not self.comparisons:
            raise GlmReportError("Only one group has a curve, so there is nothing to compare.")
        table = pd.concat([each.table(level) for each in self.comparisons])
        return table.assign(p_holm=self._holm())

    def _holm(self) -> list[float]:
        return list(holm(np.array([each.p for each in self.comparisons]), len(self.comparisons)))

    def areas_table(self, scale: ScaleLike = "academic") -> Table:
        """The areas, as printed."""
        rows = []
        for name, curve in self.curves.items():
            graded, bounds = curve.grade(scale), format_auc_interval(curve.ci(), scale, 3)
            sizes = map(numbers.count, curve.sample.sizes)
            rows.append(
                Row((name, str(graded.band), format_auc(curve.auc, scale, 3), bounds, *sizes))
            )
        header = ("Curve", f"Grade ({graded.scale})", "AUC", "95% CI", *self[0].source.classes)
        return Table("Areas under the ROC curves", header, rows, text_columns=2)

    def differences_table(self) -> Table:
        """The tests between curves, as printed."""
        rows = [
            Row((" − ".join(c.names), *c.difference_cells(), numbers.p_value(c.p)))
            for c in self.comparisons
        ]
        kinds = dict.fromkeys("paired" if c.paired else "unpaired" for c in self.comparisons)
        header = ("Curves", "Difference", "95% CI", "p")
        table = Table(f"DeLong's test, {' and '.join(kinds)}", header, rows)
        if len(rows) > 1:
            table = table.with_column("p (Holm)", map(numbers.p_value, self._holm()))
        if self.overall and len(self) > 2:
            table = table.with_footnote(f"Test that all areas are equal: {self.overall.text()}.")
        return table

    def blocks(self) -> Sequence[Block]:
        differences = [self.differences_table()] if self.comparisons else []
        return [self.areas_table(), *differences]

    def plot(
        self,
        ax: Axes | None = None,
        *,
        band: bool = False,
        scale: ScaleLike = "academic",
        label: str | None = None,
    ) -> Axes:
        """All the curves on one Axes."""
        lines = [
            figures.line(curve, named(label, name), band, scale)
            for name, curve in self.curves.items()
        ]
        return plot_roc(lines, ax=ax)
