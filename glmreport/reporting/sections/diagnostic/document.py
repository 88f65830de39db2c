"""The report of a diagnostic test, or of several tests or populations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from glmreport.accuracy import RocSet
from glmreport.display import numbers
from glmreport.display.words import listed
from glmreport.reporting.blocks import (
    Block,
    Document,
    Heading,
    Note,
    Panels,
    Writers,
    notes,
    write_sections,
)
from glmreport.reporting.inputs import ReportInputs
from glmreport.reporting.names import Names, attributed
from glmreport.reporting.options import Options
from glmreport.reporting.sections import grades
from glmreport.reporting.sections.checklists import with_checklist
from glmreport.reporting.sections.cutoffs import explorer, predictive_text
from glmreport.reporting.sections.diagnostic import tables
from glmreport.reporting.sections.diagnostic.analysis import (
    CurveAnalysis,
    best_curves,
    compare_curves,
    curve_names,
)
from glmreport.reporting.sections.diagnostic.summary import curves_summary, cutoff_text, overlay
from glmreport.reporting.sections.model import methods
from glmreport.reporting.sections.model.analysis import MANY_ROWS
from glmreport.reporting.sections.model.sample import file_notes


def curves_document(inputs: ReportInputs, options: Options) -> Document:
    labels = {k: v for curve in inputs.curves for k, v in curve.source.labels.items()}
    names = Names.of(labels, options)
    tests: Sequence[CurveAnalysis] = [
        CurveAnalysis(name, curve, names, options)
        for name, curve in zip(curve_names(inputs.curves, names), inputs.curves, strict=True)
    ]
    if options.cutoff is not None:
        for each in tests:
            each.curve.at(options.cutoff)
    compared = compare_curves(inputs, tests)
    writers: Writers[Sequence[CurveAnalysis]] = {
        "summary": partial(curves_summary, compared=compared),
        "data": _data,
        "comparison": partial(_comparison, compared),
        "roc": _discrimination,
        "cutoffs": _cutoffs,
        "methods": partial(_methods, compared=compared),
    }
    sources = [curve.source for curve in inputs.curves]
    scores = listed(dict.fromkeys(each.formula or names.phrase(each.score) for each in sources), 4)
    outcomes = listed(dict.fromkeys(names.phrase(each.outcome) for each in sources))
    about = f"Accuracy of {scores} for {outcomes}"
    subtitle = about if options.title else "Diagnostic accuracy"
    sections = with_checklist(write_sections(writers, tests, options), options, "STARD")
    return Document(options.title or about, subtitle, sections)


def _data(tests: Sequence[CurveAnalysis]) -> Iterator[Block]:
    yield tables.samples_table({each.name: each.curve for each in tests})
    yield from notes(file_notes(each.curve.source.tidying for each in tests))


def _discrimination(tests: Sequence[CurveAnalysis]) -> Iterator[Block]:
    if len(tests) == 1:
        yield grades.pairs_text(tests[0].curve)
    yield tables.areas_table({each.name: (each.curve, each.grade, each.binormal) for each in tests})
    yield from notes(attributed({each.name: each.binormal_notes for each in tests}))
    if len(tests) == 1 and tests[0].is_large:
        yield Note(f"Above {MANY_ROWS:,} distinct values, the curve gets no bootstrap band.")
    yield grades.scale_table({each.name: each.grade for each in tests})
    if not tests[0].options.has("summary"):
        yield Panels([overlay(tests)])


def _comparison(compared: RocSet | str, tests: Sequence[CurveAnalysis]) -> Iterator[Block]:
    if len(tests) == 1:
        return
    if isinstance(compared, str):
        yield Note(compared)
        return
    table = compared.differences_table()
    yield replace(table, title=f"Differences in AUC: {table.title}")
    yield from notes(note for each in compared.comparisons for note in each.notes)


def _cutoffs(tests: Sequence[CurveAnalysis]) -> Iterator[Block]:
    shown = best_curves(tests)
    for each in shown:
        if len(tests) > 1:
            yield Heading(each.name)
        yield f"{cutoff_text(each)} {predictive_text(each.at)}"
        if len(tests) == 1:
            yield explorer(each.curve, each.at, each.options)
        unit = each.names.units.get(each.original.source.score, "")
        yield tables.cutoffs_table(each.curve, each.at, each.options.prevalence, unit)
        yield tables.bands_table(each.curve, each.options.prevalence, each.options.level)
    if len(shown) < len(tests):
        yield Note(f"Cutoffs are given for the {len(shown)} curves with the highest AUCs.")


def _methods(tests: Sequence[CurveAnalysis], compared: RocSet | str) -> Iterator[Block]:
    first, options = tests[0], tests[0].options
    scores: dict[str, dict[str, None]] = {}
    for each in tests:
        scores.setdefault(each.curve.direction, {})[each.curve.source.score] = None
    directions = ", and ".join(
        f"{way} values of {first.names.phrases(own)}" for way, own in scores.items()
    )
    design = first.curve.sample.design
    sentences = [
        f"We took {directions} to point to the event, and measured discrimination by the area "
        f"under the empirical ROC curve (AUC), with DeLong's {options.ci} on the "
        f"logit scale, graded on the {first.grade.scale} scale.",
        "Smooth curves are binormal, fitted to the ranks by maximum likelihood.",
    ]
    if design is not None:
        kinds = {"sampling weights": design.weights, "clusters": design.clusters}
        allowed = listed(name for name, given in kinds.items() if given is not None)
        sentences.append(f"Intervals allow for {allowed}.")
    if not isinstance(compared, str):
        holm = ", with Holm's adjustment for several pairs" if len(compared.comparisons) > 1 else ""
        sentences.append(f"AUCs were compared by DeLong's test{holm}.")
    if first.is_chosen_on_data:
        corrected = ", and its accuracy was corrected for that choice by 1,000 bootstrap samples"
        corrected = "" if first.is_large else f"{corrected} (seed {options.seed})"
        sentences.append(f"The cutoff maximises Youden's index{corrected}.")
    rate = f"{'each' if len(tests) > 1 else 'the'} sample's own event rate"
    if options.prevalence is not None:
        rate = f"an event rate of {numbers.rate(options.prevalence)}"
    sentences += [
        "Shares have Wilson intervals, and likelihood ratios have intervals on the log scale.",
        f"Predictive values assume {rate}. {methods.software()}",
    ]
    yield " ".join(sentences)
    yield methods.versions()
