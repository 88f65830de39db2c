"""The curves of a diagnostic test's report: their names, cutoffs and comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from glmreport.accuracy import Binormal, Cutoff, Grade, Roc, RocSet
from glmreport.accuracy.thresholds.rounding import round_cutoff
from glmreport.display.result import Caution
from glmreport.reporting.blocks import or_reason
from glmreport.reporting.inputs import ReportInputs
from glmreport.reporting.names import Names
from glmreport.reporting.options import Options
from glmreport.reporting.sections.model.analysis import MANY_ROWS

MOST_DETAILED = 6  # curves that are drawn together, and each given its own cutoffs


@dataclass(frozen=True, eq=False)
class CurveAnalysis:
    """One curve and what is asked of it."""

    name: str
    original: Roc
    names: Names
    options: Options

    @cached_property
    def curve(self) -> Roc:
        return self.names.relabelled(self.original)

    @cached_property
    def grade(self) -> Grade:
        return self.curve.grade(self.options.scale, self.options.level)

    @property
    def is_large(self) -> bool:
        return len(self.curve.counts) > MANY_ROWS

    @property
    def is_chosen_on_data(self) -> bool:
        return self.options.cutoff is None and self.curve.fitted_rate is None

    @cached_property
    def best(self) -> Cutoff:
        samples = 0 if self.is_large else 1000
        return self.curve.best_cutoff("youden", samples=samples, seed=self.options.seed)

    @cached_property
    def at(self) -> Cutoff:
        cutoff = self.options.cutoff
        if self.is_chosen_on_data:
            cutoff = round_cutoff(self.curve.counts, self.curve.sign, self.best.cutoff)
        return self.curve.at(cutoff, prevalence=self.options.prevalence, level=self.options.level)

    @property
    def condition(self) -> str:
        """What is called positive, in the test's own unit."""
        source, unit = self.curve.source, self.names.units.get(self.original.source.score, "")
        if not source.score_levels or self.at.cutoff not in range(len(source.score_levels) + 1):
            return f"{self.at.condition} {unit}".strip()
        rating = f"“{source.score_text(self.at.cutoff)}” {unit}".strip()
        return f"{source.score} of {rating} or {self.curve.direction}"

    @cached_property
    def binormal(self) -> Binormal | str:
        return or_reason(self.curve.binormal)

    @property
    def binormal_notes(self) -> list[str]:
        found = [self.binormal] if isinstance(self.binormal, str) else self.binormal.notes
        return [note for note in found if note not in self.curve.notes]

    @property
    def notes(self) -> list[str]:
        """Without those on the file, which can quote cells that are no part of the curve."""
        return [
            note
            for note in self.curve.notes
            if isinstance(note, Caution) or note not in self.curve.data_notes
        ]


def curve_names(curves: Sequence[Roc], names: Names) -> list[str]:
    sources, found = [curve.source for curve in curves], []
    scores = [each.formula or names.short(each.score) for each in sources]
    for score, each in zip(scores, sources, strict=True):
        if each.by:
            group = f"{names.short(each.by)} = {names.level(each.by, each.by_level)}"
            score = group if len(set(scores)) == 1 else f"{score}, {group}"
        found.append(each.given_name or score)
    return [f"{name} ({n})" if found.count(name) > 1 else name for n, name in enumerate(found, 1)]


def compare_curves(inputs: ReportInputs, tests: Sequence[CurveAnalysis]) -> RocSet | str:
    """The curves' comparison under the report's names, or why there is none."""
    curves, given = {each.name: each.original for each in tests}, inputs.compared
    if given is not None:
        renamed = dict(zip(given.curves, curves, strict=True))
        pairs = [
            replace(c, names=(renamed[c.names[0]], renamed[c.names[1]])) for c in given.comparisons
        ]
        return RocSet(curves, tuple(pairs), given.overall)
    sources = [curve.source for curve in curves.values()]
    first = sources[0]
    is_one_table = first.path is not None and all(
        each.path == first.path
        and not each.group
        and each.index is not None
        and each.index.equals(first.index)
        for each in sources
    )
    scores = {(each.formula, each.score) for each in sources}
    if not is_one_table or len(scores) < max(len(sources), 2):
        return (
            "The curves are not tested against each other, since nothing says whether they come "
            "from the same cases. For a test, report gr.compare_roc(a, b, paired=...), or make "
            "them in one call of gr.roc."
        )
    untested = "The curves are not tested against each other."
    return or_reason(lambda: RocSet.of(curves, paired=True), untested)


def best_curves(tests: Sequence[CurveAnalysis]) -> list[CurveAnalysis]:
    best = sorted(tests, key=lambda each: -each.curve.auc)[:MOST_DETAILED]
    return [each for each in tests if each in best]
