"""The report of one model."""

from collections.abc import Iterator
from functools import cache, partial

from glmreport.display.words import upper_first
from glmreport.model import Exhibit, Fitted
from glmreport.plots.panel import WIDE
from glmreport.reporting import blocks
from glmreport.reporting.blocks import Block, Document, Figure, Heading, Panels, Summary, Writers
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


def model_document(inputs: ReportInputs, options: Options) -> Document:
    (model,), given = inputs.models, inputs.validation
    analysis = analyse(model, options, given if isinstance(given, Validation) else None)
    writers = model_writers(analysis)
    if options.purpose == "predict":
        writers = {**writers, **development.writers(analysis)}
    kind = upper_first(model.about.name)
    title = options.title or f"{kind} of {analysis.names.phrase(model.outcome.name)}"
    formula = model.recipe.formula.expanded
    subtitle = f"{kind}: {formula}" if options.title else formula
    sections = blocks.write_sections(writers, analysis, options, partial(exhibits_of, model))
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
        yield Heading("The new data")
        yield from data_section([cohort], [cohort.model])
        yield Heading("The development data")
    yield from data_section([analysis], [analysis.model])


def _diagnostics(analysis: Analysis) -> Iterator[Block]:
    found = [*checks.diagnostics_section(analysis)]
    if found and analysis.cohort:
        yield "These checks are of the development data."
    yield from found


def exhibits_of(model: Fitted, section: str) -> Iterator[Block]:
    for each in model.exhibits():
        if each.section == section:
            yield from blocks.attempt(each.name, _exhibited, each)


def _exhibited(exhibit: Exhibit) -> Iterator[Block]:
    result = exhibit.result()
    yield from result.blocks()
    if exhibit.caption and hasattr(result, "plot"):
        yield Panels([Figure(result.plot, exhibit.caption, exhibit.caption, WIDE)])
    yield from blocks.notes(result.notes)


def _summary(analysis: Analysis, estimates: Estimates) -> Iterator[Block]:
    """What is associated with the outcome and how well the model predicts are two questions."""
    found, small_print = findings(analysis, estimates)
    yield Summary(
        headline=_headline(analysis),
        paragraphs=introduction(analysis),
        key_figures=[*(analysis.cohort or analysis).size_figures(), *analysis.key_figures()],
        findings_title="What is associated with the outcome",
        findings=found,
        footnote=small_print,
        cautions=cautions(analysis),
        figure=analysis.leading_figure(),
    )
    if analysis.model.terms and (texts := [text for _, text in analysis.performance()]):
        yield Heading("How well the model predicts")
        yield " ".join(texts)
    yield from blocks.notes([performance_footnote(analysis)])


def _headline(analysis: Analysis) -> str:
    model, performance = analysis.model, analysis.performance_clause()
    if not model.terms and not model.recipe.formula.offsets:
        return "The model has no predictors, so it makes the same prediction for everyone."
    association = association_clause(analysis)
    if not performance:
        return f"{association}."
    is_contrary = (analysis.overall_p < analysis.options.alpha) != analysis.predicts_well
    return f"{association}, {'but' if is_contrary else 'and'} {performance}."
