"""The report of one model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from glmreport.display.words import sentence, upper_first
from glmreport.reporting import blocks
from glmreport.reporting.blocks import Block, Document, Heading, Panels, Summary, Writers
from glmreport.reporting.inputs import ReportInputs
from glmreport.reporting.options import Options
from glmreport.reporting.sections.checklists import with_tripod
from glmreport.reporting.sections.model import checks, development, predictions
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.reporting.sections.model.cautions import cautions
from glmreport.reporting.sections.model.coefficients import coefficients_section
from glmreport.reporting.sections.model.findings import Estimates, association_clause, findings
from glmreport.reporting.sections.model.methods import methods_section
from glmreport.reporting.sections.model.sample import correlations, data_section, introduction
from glmreport.reporting.sections.model.validation import performance_footnote, validation_section
from glmreport.reporting.sections.outcomes import analyse
from glmreport.validation import Validation

PERFORMANCE = "How well the model predicts"


def model_document(inputs: ReportInputs, options: Options) -> Document:
    (model,), given = inputs.models, inputs.validation
    analysis = analyse(model, options, given if isinstance(given, Validation) else None)
    writers = model_writers(analysis)
    if options.purpose == "predict":
        writers |= {**development.writers(analysis), "summary": _predicting_summary}
    title = options.title or f"{upper_first(model.about.name)} of {analysis.outcome}"
    subtitle = analysis.subtitle if options.title else analysis.formulas
    sections = blocks.write_sections(writers, analysis, options, [*model.exhibits()])
    return Document(title, subtitle, with_tripod(sections, options, analysis.validation))


def model_writers(analysis: Analysis) -> Writers[Analysis]:
    estimates = cache(lambda: Estimates.of(analysis))
    return {
        "summary": lambda analysis: _summary(analysis, estimates()),
        "data": _data,
        "coefficients": lambda analysis: coefficients_section(analysis, estimates()),
        "equation": predictions.equation_section,
        "curves": predictions.curves_section,
        "fit": checks.fit_section,
        "validation": validation_section,
        "diagnostics": _diagnostics,
        "methods": methods_section,
        "appendix": lambda analysis: [*correlations([analysis]), *checks.fit_details(analysis)],
        **analysis.sections(),
    }


def _data(analysis: Analysis) -> Iterator[Block]:
    if cohort := analysis.cohort:
        yield Heading("The validation data")
        yield from data_section([cohort], [cohort.model])
        yield Heading("The development data")
    yield from data_section([analysis], [analysis.model])


def _diagnostics(analysis: Analysis) -> Iterator[Block]:
    found = [*checks.diagnostics_section(analysis)]
    if found and analysis.cohort:
        yield "These checks are of the development data."
    yield from found


def _page_one(analysis: Analysis, headline: str, found: list[tuple[str, str]]) -> Summary:
    (name, size, remark), *others = (analysis.cohort or analysis).size_figures()
    remark = f"new data; {remark}" if analysis.cohort else remark
    figures = [(name, size, remark), *others, *analysis.key_figures()]
    return Summary(headline, introduction(analysis), figures, [*cautions(analysis)], found)


def _summary(analysis: Analysis, estimates: Estimates) -> Iterator[Block]:
    """What is associated with the outcome and how well the model predicts are two questions."""
    found, small_print = findings(analysis, estimates)
    page, title = (
        _page_one(analysis, _headline(analysis), found),
        "What is associated with the outcome",
    )
    yield replace(
        page, findings_title=title, footnote=small_print, figure=analysis.leading_figure()
    )
    if analysis.model.terms and (texts := [text for _, text in analysis.performance()]):
        yield from (Heading(PERFORMANCE), " ".join(texts))
    yield from blocks.notes([performance_footnote(analysis)])


def _predicting_summary(analysis: Analysis) -> Iterator[Block]:
    found = [*analysis.performance()]
    headline = found[0][1] if found else "The model was not validated."
    if clause := analysis.performance_clause():
        headline = sentence(clause)
    found.append(("Sample size", development.size_finding(analysis)))
    yield replace(_page_one(analysis, headline, found), findings_title=PERFORMANCE)
    if figures := analysis.performance_figures():
        yield Panels(figures)
    yield from blocks.notes([performance_footnote(analysis)])


def _headline(analysis: Analysis) -> str:
    model, performance = analysis.model, analysis.performance_clause()
    if not model.terms and not model.recipe.formula.offsets:
        return "The model has no predictors, so it makes the same prediction for everyone."
    if performance and not analysis.has_errors:
        return sentence(performance)
    association = association_clause(analysis)
    if not performance:
        return f"{association}."
    is_contrary = (analysis.overall_p < analysis.options.alpha) != analysis.predicts_well
    return f"{association}, {'but' if is_contrary else 'and'} {performance}."
