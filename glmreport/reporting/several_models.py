"""The report of several models, side by side on the rows that they share."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from glmreport import inference
from glmreport.accuracy import Grade, format_auc
from glmreport.display import numbers
from glmreport.display.numbers import significant
from glmreport.display.table import Row, Table
from glmreport.errors import GlmReportError
from glmreport.model import model_notes
from glmreport.plots.risks import plot_decision_curve
from glmreport.reporting import methods, performance, sample, svg
from glmreport.reporting.analysis import SIGNIFICANT, Analysis
from glmreport.reporting.cautions import estimate_cautions, sample_cautions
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
from glmreport.reporting.names import listed, regression, upper_first
from glmreport.reporting.one_model import size_figures
from glmreport.reporting.options import Options
from glmreport.reporting.side_by_side import effects_tables
from glmreport.reporting.subjects import Subjects
from glmreport.validation import ValidationComparison, cross_validate_together
from glmreport.validation.result import format_measure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Contest:
    """The models on their shared rows, with their comparison and joint validation."""

    subjects: Subjects
    options: Options
    comparison: inference.Comparison
    analyses: dict[str, Analysis]  # by name: Model 1, Model 2...

    @property
    def first(self) -> Analysis:
        return self.analyses["Model 1"]

    @property
    def is_yes_no(self) -> bool:
        return all(each.model.is_yes_no for each in self.analyses.values())

    @cached_property
    def validated(self) -> ValidationComparison | str:
        """The validation, or why there is none."""
        if isinstance(self.subjects.validation, ValidationComparison):
            return self.subjects.validation
        try:
            return cross_validate_together(
                self.comparison.models, cutoff=self.options.cutoff, seed=self.options.seed
            )
        except GlmReportError as refusal:
            return f"The models could not be validated. {refusal}"

    @cached_property
    def grades(self) -> dict[str, Grade]:
        found = self.validated
        if isinstance(found, str) or not self.is_yes_no:
            return {}
        has_areas = not any(math.isnan(each.auc) for each in found.validations)
        return found.grades(self.options.scale) if has_areas else {}


def models_document(subjects: Subjects, options: Options) -> Document:
    comparison = inference.compare(subjects.models)
    analyses = {
        f"Model {number}": Analysis(model, options)
        for number, model in enumerate(comparison.models, 1)
    }
    contest = Contest(subjects, options, comparison, analyses)
    sections = {
        "summary": _summary,
        "data": _data,
        "comparison": _comparison,
        "validation": _validation,
        "methods": _methods,
    }
    if contest.is_yes_no:
        sections |= {"roc": _discrimination, "cutoffs": _cutoffs}
    writers: dict[str, Writer] = {name: partial(each, contest) for name, each in sections.items()}
    writers["coefficients"] = partial(effects_tables, analyses)
    outcome = contest.first.names.label(contest.first.model.outcome.name)
    kinds = listed(dict.fromkeys(regression(model) for model in comparison.models))
    title = options.title or f"Models of {outcome} compared"
    subtitle = f"{len(analyses)} models: {kinds}"
    return Document(title, subtitle, write_sections(writers, options, "several models"))


def _summary(contest: Contest) -> Iterator[Block]:
    first, names = contest.first.model, contest.first.names
    paragraphs = [
        f"This report compares {len(contest.analyses)} models of {names.modelled(first)}. {sample.in_whom(first, names)}"
    ]
    doubts = [*sample_cautions(first)]
    by_doubt: dict[str, list[str]] = {}
    for name, analysis in contest.analyses.items():
        for doubt in estimate_cautions(analysis):
            by_doubt.setdefault(doubt, []).append(name)
    doubts += [f"{listed(where)}. {doubt}" for doubt, where in by_doubt.items()]
    if isinstance(contest.validated, str):
        doubts.append(contest.validated)
    footnote = "Picking the best of several models on the same data flatters it a little."
    if contest.grades:
        scale = contest.grades["Model 1"].scale
        footnote = f"{performance.RISK_MEANING} Grades are on the {scale} scale. {footnote}"
    figures = size_figures(first)
    if contest.grades:
        best = max(contest.grades, key=lambda name: contest.grades[name].auc)
        grade = contest.grades[best]
        figures.append(("Highest validated AUC", format_auc(grade.auc, grade.bands), best))
    yield Summary(
        headline=_headline(contest),
        paragraphs=paragraphs,
        key_figures=figures,
        findings_title="The models",
        findings=[(name, _finding(contest, place)) for place, name in enumerate(contest.analyses)],
        footnote=footnote,
        cautions=doubts,
        figure=_validated_curves(contest),
    )


def _headline(contest: Contest) -> str:
    found, grades = contest.validated, contest.grades
    if isinstance(found, str) or (contest.is_yes_no and not grades):
        return "Without validation, the models can be compared only by their fit to these rows."
    if grades and all(grade.includes_chance for grade in grades.values()):
        return (
            f"These data cannot tell {'either' if len(grades) == 2 else 'any'} model from chance."
        )
    measure, sign, skill = ("auc", 1, "discriminates") if grades else ("deviance", -1, "predicts")
    estimates = found.table()["estimate"][measure]
    best = int((sign * estimates).fillna(-math.inf).idxmax())
    pairs = found.differences().query(
        "measure == @measure and (model == @best or against == @best)"
    )
    clear = pairs[(pairs["lower"] > 0) | (pairs["upper"] < 0)]
    beaten = [
        f"model {a + b - best}" for a, b in zip(clear["model"], clear["against"], strict=True)
    ]
    if not beaten:
        return f"These data do not show which model {skill} best on new cases."
    if len(beaten) == len(pairs):
        return f"Model {best} {skill} best on cases that it had not seen."
    rivals = [f"model {n}" for n in estimates.index if n != best and f"model {n}" not in beaten]
    return f"Model {best} {skill} better than {listed(beaten)}, but not clearly better than {listed(rivals).replace(' and ', ' or ')}."


def _finding(contest: Contest, place: int) -> str:
    name, analysis = list(contest.analyses.items())[place]
    model, found = analysis.model, contest.validated
    predictors = listed(analysis.names.term(model, term) for term in model.design.terms)
    sentences = [f"{upper_first(regression(model))} on {predictors or 'no predictors'}."]
    if grade := contest.grades.get(name):
        apparent = format_auc(analysis.curve.auc, grade.bands)
        chance = ", though it may be chance" * grade.includes_chance
        sentences.append(
            f"Validated AUC {grade.auc_text()}, “{grade.label}”{chance}; apparent AUC {apparent}."
        )
    elif not isinstance(found, str) and not contest.is_yes_no:
        error = found.validations[place].table()["estimate"]["rmse"]
        sentences.append(f"Validated root mean squared error {significant(error, 3)}.")
    test = contest.comparison.tests[place]
    if test and not math.isnan(test.p):
        is_larger = model.estimate.rank > contest.comparison.models[place - 1].estimate.rank
        fits = "better" if is_larger else "worse"
        clearly = (
            f"fits these rows {fits}" if test.p < SIGNIFICANT else f"is not shown to fit {fits}"
        )
        sentences.append(f"It {clearly} than model {place} ({numbers.p_phrase(test.p)}).")
    return " ".join(sentences)


def _validated_curves(contest: Contest) -> Figure | None:
    found = contest.validated
    if isinstance(found, str) or not contest.grades:
        return None
    areas = "; ".join(f"{name}, {grade.auc_text()}" for name, grade in contest.grades.items())
    return svg.figure(
        lambda ax: found.plot(ax, scale=contest.options.scale),
        "ROC curves on rows that the models had not seen. The diagonal is chance.",
        f"Validated ROC curves. Their AUCs: {areas}.",
    )


def _data(contest: Contest) -> Iterator[Block]:
    widest = max(contest.analyses.values(), key=lambda each: len(each.description.variables))
    model = widest.model
    yield f"{sample.rows_sentence(model)} {sample.outcome_sentence(model, widest.names)}"
    given = contest.subjects.models
    said = [note for each in given for note in each.frame.notes]
    by_model = [[note for note in model_notes(each) if note not in said] for each in given]
    shared = [note for note in by_model[0] if all(note in each for each in by_model)]
    own = [
        f"{name}: {note}"
        for name, found in zip(contest.analyses, by_model, strict=True)
        for note in found
        if note not in shared
    ]
    yield from notes([*shared, *own])
    described: set[str] = set()
    for analysis in (widest, *contest.analyses.values()):
        if not described.issuperset(analysis.description.variables):
            yield from sample.describe(analysis)
            described.update(analysis.description.variables)


def _comparison(contest: Contest) -> Iterator[Block]:
    for block in contest.comparison.blocks():
        if isinstance(block, Table):
            footnote = f"Lower AIC and BIC are better. {block.footnote}".strip()
            rows = [Row([". ".join(row.cells[:2]), *row.cells[2:]]) for row in block.rows]
            block = Table(block.title, block.header[1:], rows, footnote=footnote)
        yield block
    yield from notes(contest.comparison.notes)


def _discrimination(contest: Contest) -> Iterator[Block]:
    scale = contest.options.scale

    def plot(ax: "Axes") -> None:
        for name, analysis in contest.analyses.items():
            analysis.curve.plot(ax, band=False, label=name, scale=scale)

    if contest.grades:
        yield "Grades rest on the validated AUCs, since apparent ones favour larger models."
        yield performance.scale_table(contest.grades)
    else:
        yield Note(
            "Apparent AUCs flatter the models, so without validated ones there are no grades."
        )
    areas = listed(format_auc(each.curve.auc, scale) for each in contest.analyses.values())
    apparent = svg.figure(
        plot,
        "Apparent ROC curves, on the fitted rows.",
        f"Apparent ROC curves, with AUCs {areas}.",
        svg.SMALL_SQUARE,
    )
    yield Panels([apparent, *_decision_curves(contest)])


def _decision_curves(contest: Contest) -> Iterator[Figure]:
    found = contest.validated
    if isinstance(found, str) or not contest.grades:
        return
    prevalence = contest.options.prevalence
    first = found.validations[0].decision_curve(prevalence=prevalence)
    curves = {
        name: each.decision_curve(first.thresholds, prevalence=prevalence)
        for name, each in zip(contest.analyses, found.validations, strict=True)
    }
    benefits = {name: curve.net_benefit for name, curve in curves.items()}
    yield svg.figure(
        lambda ax: plot_decision_curve(first.thresholds, benefits, first.treat_all, ax),
        "Net benefit of acting on each model's validated risks, at an event rate of "
        f"{numbers.percent(first.prevalence)}.",
        " ".join(f"{name}: {curve.sentence()}" for name, curve in curves.items()),
        svg.WIDE,
    )


def _cutoffs(contest: Contest) -> Iterator[Block]:
    options, rows = contest.options, []
    for name, analysis in contest.analyses.items():
        at = analysis.curve.at(options.cutoff, prevalence=options.prevalence)
        cells = map(numbers.count, (at.tp, at.fp, at.fn, at.tn))
        shares = map(numbers.percent, (at.sensitivity, at.specificity, at.ppv, at.npv))
        rows.append(Row([name, *cells, *shares]))
    origin = (
        performance.default_cutoff(at) if options.cutoff is None else "as chosen for the report"
    )
    footnote = (
        f"Positive when {at.condition}, {origin}. TP, FP, FN and TN are true and false positives "
        "and negatives. The predictive values, PPV and NPV, assume an event rate of "
        f"{numbers.percent(at.prevalence)}."
    )
    header = ["Model", "TP", "FP", "FN", "TN", "Sensitivity", "Specificity", "PPV", "NPV"]
    yield Table("Confusion matrices on the fitted rows", header, rows, footnote=footnote)


def _validation(contest: Contest) -> Iterator[Block]:
    found = contest.validated
    if isinstance(found, str):
        yield Note(found)
        return
    yield f"{found.description} All the models were refitted and judged on the same splits."
    footnote = performance.measures_footnote(found.validations[0])
    yield replace(found.measures_table(contest.options.scale), footnote=footnote)
    if len(contest.analyses) > 2:
        yield _differences(found, "auc" if contest.is_yes_no else "deviance")
    yield from notes(found.notes, said=contest.comparison.notes)


def _differences(found: ValidationComparison, measure: str) -> Table:
    table, rows = found.differences(), []
    for _, model, against, *values in table[table["measure"] == measure].itertuples(index=False):
        difference, *bounds = (format_measure(measure, value) for value in values)
        rows.append(
            Row([f"Model {model} − model {against}", difference, numbers.interval(*bounds)])
        )
    title = f"Differences in validated {'AUC' if measure == 'auc' else 'mean deviance'}"
    level = numbers.confidence(found.validations[0].level)
    return Table(title, ["Models", "Difference", f"{level} CI"], rows)


def _methods(contest: Contest) -> Iterator[Block]:
    first, found = contest.first, contest.validated
    described = "; ".join(
        f"{name.lower()}, {regression(each.model)} with the formula "
        f"{each.model.recipe.formula.expanded}"
        for name, each in contest.analyses.items()
    )
    tests = listed(dict.fromkeys(test.method.name for test in contest.comparison.tests if test))
    sentences = [
        f"We compared {len(contest.analyses)} models of {first.names.modelled(first.model)} on the "
        f"same {numbers.counted(first.model.rows.nrows, 'row')}: {described}.",
        *methods.sample_sentences(first.model),
        f"Nested neighbours were compared by the {tests} test." if tests else "",
    ]
    yield " ".join(filter(None, sentences))
    validation = None if isinstance(found, str) else found.validations[0]
    yield " ".join(methods.validation_sentences(validation, first.model, contest.options))
    calls = {f"m{n}": methods.fitting_call(m) for n, m in enumerate(contest.subjects.models, 1)}
    given = ["validation=validation"] * (contest.subjects.validation is not None)
    lines = [f"{name} = {call}" for name, call in calls.items()]
    yield from methods.reproduction(
        [*lines, methods.report_call([*calls], contest.options, *given)]
    )
