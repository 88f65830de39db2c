"""The report of a diagnostic test, or of several tests or populations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import glmreport
from glmreport.accuracy import Binormal, Cutoff, Grade, Roc, RocSet
from glmreport.display.numbers import count, counted, percent
from glmreport.errors import GlmReportError
from glmreport.reporting import curve_tables, methods, performance, svg
from glmreport.reporting.analysis import MANY_ROWS, SIGNIFICANT
from glmreport.reporting.cautions import MANY_DROPPED
from glmreport.reporting.cutoffs import explorer, measures_text, predictive_text, readable
from glmreport.reporting.document import (
    Block,
    Document,
    Figure,
    Note,
    Panels,
    Summary,
    Writer,
    notes,
    write_sections,
)
from glmreport.reporting.names import Names, listed, upper_first
from glmreport.reporting.one_model import grade_figures, verdict
from glmreport.reporting.options import Options
from glmreport.reporting.subjects import Subjects

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEW_CASES = 20
MOST_DETAILED = 6  # curves that are drawn together, and each given its own cutoffs


@dataclass(frozen=True, eq=False)
class Judged:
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
        return self.curve.grade(self.options.scale)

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
        cutoff = (
            readable(self.curve, self.best.cutoff)
            if self.is_chosen_on_data
            else self.options.cutoff
        )
        return self.curve.at(cutoff, prevalence=self.options.prevalence)

    @cached_property
    def binormal(self) -> Binormal | str:
        try:
            return self.curve.binormal()
        except GlmReportError as refusal:
            return f"There is no binormal curve for {self.name}. {refusal}"

    @property
    def notes(self) -> list[str]:
        """Without those on the file, which can quote cells that are no part of the curve."""
        return [note for note in self.curve.notes if note not in self.curve.data_notes]


def curves_document(subjects: Subjects, options: Options) -> Document:
    labels = {k: v for curve in subjects.curves for k, v in curve.source.labels.items()}
    names = Names.of(labels, options)
    tests = [
        Judged(name, curve, names, options)
        for name, curve in zip(_curve_names(subjects.curves, names), subjects.curves, strict=True)
    ]
    if options.cutoff is not None:
        for each in tests:
            each.curve.at(options.cutoff)
    compared = _compared(subjects, tests)
    writers: dict[str, Writer] = {
        "summary": partial(_summary, tests, compared),
        "data": lambda: [curve_tables.samples_table({each.name: each.curve for each in tests})],
        "roc": partial(_discrimination, tests),
        "cutoffs": partial(_cutoffs, tests),
        "methods": partial(_methods, tests, compared),
    }
    if len(tests) > 1:
        writers["comparison"] = partial(_comparison, compared, tests)
    scores = listed(
        dict.fromkeys(each.curve.source.formula or each.curve.source.score for each in tests), 4
    )
    outcomes = listed(dict.fromkeys(each.curve.source.outcome for each in tests))
    about = f"Accuracy of {scores} for {outcomes}"
    subtitle = about if options.title else "Diagnostic accuracy"
    sections = write_sections(writers, options, "a report of ROC curves")
    return Document(options.title or about, subtitle, sections)


def _curve_names(curves: Sequence[Roc], names: Names) -> list[str]:
    scores = [curve.source.formula or names.label(curve.source.score) for curve in curves]
    found = []
    for score, curve in zip(scores, curves, strict=True):
        column, equals, level = curve.source.group.partition(" = ")
        group = f"{names.label(column)}{equals}{level}"
        found.append(
            group if group and len(set(scores)) == 1 else ", ".join(filter(None, [score, group]))
        )
    return [f"{name} ({n})" if found.count(name) > 1 else name for n, name in enumerate(found, 1)]


def _compared(subjects: Subjects, tests: Sequence[Judged]) -> RocSet | str:
    """The curves' comparison under the report's names, or why there is none."""
    curves, given = {each.name: each.original for each in tests}, subjects.compared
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
    if not is_one_table or len({(each.formula, each.score) for each in sources}) < max(
        len(sources), 2
    ):
        return (
            "The curves are not tested against each other, since nothing says whether they come "
            "from the same cases. For a test, report gr.compare_roc(a, b, paired=...), or make "
            "them in one call of gr.roc."
        )
    try:
        return RocSet.of(curves, paired=True)
    except GlmReportError as refusal:
        return f"The curves are not tested against each other. {refusal}"


def _summary(tests: Sequence[Judged], compared: RocSet | str) -> Iterator[Block]:
    first = tests[0]
    is_single = len(tests) == 1
    events, others = first.curve.sample.people
    figures = [("Cases", count(events + others), f"{count(events)} with the event")]
    if is_single:
        figures += grade_figures(first.grade, upper_first(f"{first.curve.kind or ''} AUC".strip()))
        findings = [
            (
                "Overall",
                f"The AUC is {first.grade.auc_text()}. {performance.grade_text(first.grade)}",
            ),
            ("At the cutoff", _cutoff_text(first)),
            ("Predictive values", predictive_text(first.at)),
        ]
    else:
        best = max(tests, key=lambda each: each.grade.auc)
        figures = [("Curves", count(len(tests)), "")]
        figures += grade_figures(best.grade, "Highest AUC")
        findings = [(each.name, _finding(each)) for each in _detailed(tests)]
    events_text = listed(dict.fromkeys(_event(each) for each in tests))
    direction = f", where {first.curve.direction} values point to the event" * is_single
    subject = (
        first.curve.source.name
        if is_single
        else f"each of {counted(len(tests), 'test or group', 'tests or groups')}"
    )
    yield Summary(
        headline=_headline(tests, compared),
        paragraphs=[
            f"This report judges how well {subject} picks out {events_text}{direction}.",
        ],
        key_figures=figures,
        findings_title="Main findings",
        findings=findings,
        footnote=(
            performance.AUC_MEANING.format(ranks="has a more suspicious result")
            + " Sensitivity is the share of events called positive, and specificity the "
            f"share of non-events called negative. Grades are on the {first.grade.scale} scale."
        ),
        cautions=list(
            dict.fromkeys(text for each in _detailed(tests) for text in _cautions(each, is_single))
        ),
        figure=_overlay(tests),
        grade=first.grade if is_single else None,
    )


def _event(test: Judged) -> str:
    source = test.original.source
    outcome = test.names.label(source.outcome)
    return f"the events of {outcome}" if source.event is None else f"{outcome} = {source.event}"


def _detailed(tests: Sequence[Judged]) -> list[Judged]:
    best = sorted(tests, key=lambda each: -each.curve.auc)[:MOST_DETAILED]
    return [each for each in tests if each in best]


def _headline(tests: Sequence[Judged], compared: RocSet | str) -> str:
    if any(each.curve.kind == "apparent" for each in tests):
        return (
            "This is a model's apparent performance, which flatters it. Report the fit for a grade."
        )
    if len(tests) == 1:
        return verdict(tests[0].grade, "the test")
    if all(each.grade.includes_chance for each in tests):
        return "These data cannot tell any of the curves from chance."
    best = max(tests, key=lambda each: each.curve.auc).name
    if isinstance(compared, str):
        return f"The highest AUC is that of {best}; the difference was not tested."
    own = [best in each.names for each in compared.comparisons]
    p = compared.differences()["p_holm"][own]
    if len(p) == len(tests) - 1 and (p < SIGNIFICANT).all():
        return f"{best} tells events from non-events best."
    rival = "the other" if len(tests) == 2 else "all the others"
    return f"The highest AUC is that of {best}, but these data do not show that it beats {rival}."


def _finding(test: Judged) -> str:
    chance = ", though it may be chance" * test.grade.includes_chance
    return (
        f"AUC {test.grade.auc_text()}, “{test.grade.label}”{chance}. When {test.at.condition} is "
        f"called positive, {measures_text(test.at)}."
    )


def _cutoff_text(test: Judged) -> str:
    text = f"When {test.at.condition} is called positive, {measures_text(test.at)}."
    if not test.is_chosen_on_data:
        origin = "the model's event rate" if test.options.cutoff is None else "the one asked for"
        return f"{text} The cutoff is {origin}."
    text += " The cutoff was chosen on these data, by Youden's index"
    sensitivity, specificity = test.best.corrected_sensitivity, test.best.corrected_specificity
    if sensitivity is None or specificity is None:
        return f"{text}; above {MANY_ROWS:,} distinct values no bootstrap corrects for that."
    return f"{text}; allowing for that, expect {percent(sensitivity)} and {percent(specificity)}."


def _cautions(test: Judged, is_single: bool) -> Iterator[str]:
    source, sizes = test.curve.source, test.curve.sample.people
    found = test.notes
    if min(sizes) < FEW_CASES:
        rarer = "event" if sizes[0] <= sizes[1] else "non-event"
        found.append(f"With only {counted(min(sizes), rarer)}, the estimates are imprecise.")
    if source.rows_read and source.rows_dropped / source.rows_read > MANY_DROPPED:
        found.append(
            f"{counted(source.rows_dropped, 'row')} with missing values had to be dropped. If "
            "they differ from those kept, the results are biased."
        )
    yield from (text if is_single else f"{test.name}: {text}" for text in found)
    if not is_single and test.is_chosen_on_data:
        yield "Each cutoff was chosen on these data, which flatters its sensitivity and specificity."


def _overlay(tests: Sequence[Judged]) -> Figure:
    shown, first = _detailed(tests), tests[0]
    has_band = len(tests) == 1 and not first.is_large
    is_smooth = len(tests) == 1 and isinstance(first.binormal, Binormal)

    def plot(ax: "Axes") -> None:
        scale = first.options.scale
        if len(tests) == 1:
            first.curve.plot(ax, band=has_band, smooth=is_smooth, label="Empirical", scale=scale)
            return
        for each in shown:
            each.curve.plot(ax, band=False, cutoffs=[], label=each.name, scale=scale)

    caption = "ROC curves" if len(tests) > 1 else "The empirical ROC curve"
    caption += ", with its 95% band" * has_band + ", and the smooth binormal curve" * is_smooth
    if len(shown) < len(tests):
        caption += f": the {len(shown)} highest of {len(tests)}"
    areas = "; ".join(f"{each.name}, {each.grade.auc_text()}" for each in shown)
    return svg.figure(plot, f"{caption}. The diagonal is chance.", f"ROC plot. AUC: {areas}.")


def _discrimination(tests: Sequence[Judged]) -> Iterator[Block]:
    if len(tests) == 1:
        yield performance.pairs_text(tests[0].curve)
    yield curve_tables.areas_table(
        {each.name: (each.curve, each.grade, each.binormal) for each in tests}
    )
    yield from notes(
        note
        for each in tests
        for note in ([each.binormal] if isinstance(each.binormal, str) else each.binormal.notes)
        if note not in each.curve.notes
    )
    if len(tests) == 1 and tests[0].is_large:
        yield Note(f"Above {MANY_ROWS:,} distinct values, the curve gets no bootstrap band.")
    yield performance.scale_table({each.name: each.grade for each in tests})
    if (sections := tests[0].options.sections) and "summary" not in sections:
        yield Panels([_overlay(tests)])


def _comparison(compared: RocSet | str, tests: Sequence[Judged]) -> Iterator[Block]:
    if isinstance(compared, str):
        yield Note(compared)
        return
    table = compared.differences_table()
    yield replace(table, title=f"Differences in AUC: {table.title}")
    yield from notes(note for each in compared.comparisons for note in each.notes)


def _cutoffs(tests: Sequence[Judged]) -> Iterator[Block]:
    shown = _detailed(tests)
    for each in shown:
        lead = f"{each.name}. " * (len(tests) > 1)
        suffix = f": {each.name}" * (len(tests) > 1)
        yield f"{lead}{_cutoff_text(each)} {predictive_text(each.at)}"
        if len(tests) == 1:
            yield explorer(each.curve, each.at, each.options)
        yield curve_tables.cutoffs_table(each.curve, each.at, each.options.prevalence, suffix)
        yield curve_tables.bands_table(each.curve, each.options.prevalence, suffix)
    if len(shown) < len(tests):
        yield Note(f"Cutoffs are given for the {len(shown)} curves with the highest AUCs.")


def _methods(tests: Sequence[Judged], compared: RocSet | str) -> Iterator[Block]:
    first, options = tests[0], tests[0].options
    directions = listed(
        dict.fromkeys(f"{e.curve.direction} values of {e.curve.source.score}" for e in tests)
    )
    design = first.curve.sample.design
    sentences = [
        f"We took {directions} to point to the event, and measured discrimination by the area "
        "under the empirical ROC curve (AUC), with DeLong's 95% interval on the logit scale, "
        f"graded on the {first.grade.scale} scale.",
        "Smooth curves are binormal, fitted to the ranks by maximum likelihood.",
    ]
    if design is not None:
        kinds = {"sampling weights": design.weights, "clusters": design.clusters}
        allowed = listed(name for name, given in kinds.items() if given is not None)
        sentences.append(f"Intervals allow for {allowed}.")
    if not isinstance(compared, str):
        holm = ", with Holm's adjustment for several pairs" * (len(compared.comparisons) > 1)
        sentences.append(f"AUCs were compared by DeLong's test{holm}.")
    if first.is_chosen_on_data:
        corrected = ", and its accuracy was corrected for that choice by 1,000 bootstrap samples"
        corrected = f"{corrected} (seed {options.seed})" * (not first.is_large)
        sentences.append(f"The cutoff maximises Youden's index{corrected}.")
    rate = "each sample's own event rate"
    if options.prevalence is not None:
        rate = f"an event rate of {percent(options.prevalence)}"
    sentences += [
        "Shares have Wilson intervals, and likelihood ratios have intervals on the log scale.",
        f"Predictive values assume {rate}. The analysis used glmreport {glmreport.__version__}.",
    ]
    yield " ".join(sentences)
    yield methods.versions()
