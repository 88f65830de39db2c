"""The report of several models, side by side on the rows that they share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from glmreport import inference
from glmreport.accuracy import Roc
from glmreport.display import numbers
from glmreport.display.table import Row, Table
from glmreport.display.words import listed, spaced
from glmreport.inference.hypotheses.alignment import on_shared_rows
from glmreport.inference.hypotheses.labels import model_names
from glmreport.plots.panel import SMALL_SQUARE, WIDE
from glmreport.plots.risks import plot_decision_curve
from glmreport.reporting.blocks import (
    Block,
    Document,
    Figure,
    Heading,
    Note,
    Panels,
    Writers,
    attempt,
    for_page_one,
    notes,
    overlaid,
    shown,
    write_sections,
)
from glmreport.reporting.inputs import ReportInputs
from glmreport.reporting.names import attributed
from glmreport.reporting.options import Options
from glmreport.reporting.sections import calibration
from glmreport.reporting.sections.checklists import with_tripod
from glmreport.reporting.sections.comparison.coefficients import effects_tables
from glmreport.reporting.sections.comparison.summary import ModelComparison, summary_section
from glmreport.reporting.sections.grades import scale_table
from glmreport.reporting.sections.model import development, methods, sample
from glmreport.reporting.sections.model.analysis import Analysis, lead_measure
from glmreport.reporting.sections.outcomes import analyse
from glmreport.reporting.sections.outcomes.risks import default_cutoff
from glmreport.validation import Validation, ValidationComparison


def models_document(inputs: ReportInputs, options: Options) -> Document:
    comparison = inference.compare(inputs.models)
    # Not the comparison's own models, which have shed steps that a validation must repeat.
    models, _ = on_shared_rows(inputs.models)
    analyses = {
        name: analyse(model, options)
        for name, model in zip(model_names(models), models, strict=True)
    }
    compared = ModelComparison(inputs, options, comparison, analyses)
    writers: Writers[ModelComparison] = {
        "summary": summary_section,
        "data": lambda _: sample.data_section([*analyses.values()], inputs.models),
        "comparison": lambda _: shown(comparison),
        "coefficients": lambda _: effects_tables(analyses),
        "validation": _validation,
        "methods": _methods,
        "appendix": lambda _: sample.correlations([*analyses.values()]),
    }
    if compared.risks:
        writers |= {"roc": _discrimination, "cutoffs": _cutoffs, "calibration": _calibration}
    if options.purpose == "predict":
        writers |= {name: partial(_of_each, own) for name, own in development.OF_A_MODEL.items()}
    kinds = listed(dict.fromkeys(model.about.name for model in models))
    title = options.title or f"Models of {compared.first.outcome} compared"
    subtitle = f"{len(analyses)} models: {kinds}"
    sections = with_tripod(write_sections(writers, compared, options), options, None)
    return Document(title, subtitle, sections)


def _of_each(
    writer: Callable[[Analysis], Iterable[Block]], compared: ModelComparison
) -> Iterator[Block]:
    for name, analysis in compared.analyses.items():
        validated = replace(analysis, given=compared.validations.get(name))
        yield Heading(name)
        yield from attempt("this model", writer, validated)


def _discrimination(compared: ModelComparison) -> Iterator[Block]:
    if compared.grades:
        table = scale_table(compared.grades)
        basis = "Grades rest on the validated AUCs, since apparent ones favour larger models."
        yield replace(table, footnote=f"{basis} {table.footnote}")
    else:
        yield Note(
            "Apparent AUCs flatter the models, so without validated ones there are no grades."
        )
    # Nothing flatters a model in which nothing was estimated, so it has no apparent curve.
    if fitted := {name: each for name, each in compared.risks.items() if not each.model.is_given}:
        draw = partial(Roc.plot, band=False, scale=compared.options.scale)
        plot = overlaid([partial(draw, each.curve, label=name) for name, each in fitted.items()])
        areas = listed(each.apparent_auc for each in fitted.values())
        caption = "Apparent ROC curves, on the development data."
        if len(fitted) < len(compared.risks):
            caption += " A model with nothing estimated from those data has none."
        yield Panels([Figure(plot, caption, f"Apparent ROC curves, with AUCs {areas}.")])


def _calibration(compared: ModelComparison) -> Iterator[Block]:
    if not compared.grades:
        return
    found, options = compared.validations, compared.options
    curves = {name: each.calibration() for name, each in found.items()}
    slopes = listed(f"{numbers.fixed(each.slope)} for {name}" for name, each in curves.items())
    agreement = Figure(
        overlaid([partial(each.plot, label=name) for name, each in curves.items()]),
        "Calibration: smoothed event rates against each model's validated predictions.",
        f"Calibration curves, with slopes of {slopes}.",
        SMALL_SQUARE,
    )
    first = calibration.decision(found[compared.name(1)], options)
    decide = partial(Validation.decision_curve, prevalence=options.prevalence)
    decisions = {name: decide(each, first.thresholds) for name, each in found.items()}
    benefits = {name: each.net_benefit for name, each in decisions.items()}
    benefit = Figure(
        lambda ax: plot_decision_curve(first.thresholds, benefits, first.treat_all, ax),
        "Net benefit of acting on each model's validated predictions, at an event rate of "
        f"{numbers.rate(first.prevalence)}.",
        " ".join(f"{name}: {curve.sentence()}" for name, curve in decisions.items()),
        WIDE,
    )
    yield Panels([agreement, benefit])


def _cutoffs(compared: ModelComparison) -> Iterator[Block]:
    options, rows = compared.options, []
    for name, analysis in compared.risks.items():
        at = analysis.curve.at(options.cutoff, prevalence=options.prevalence)
        cells = map(numbers.count, (at.tp, at.fp, at.fn, at.tn))
        shares = map(numbers.percent, (at.sensitivity, at.specificity, at.ppv, at.npv))
        rows.append(Row([name, *cells, *shares]))
    origin = default_cutoff(at) if options.cutoff is None else "as chosen for the report"
    footnote = (
        f"Positive when {at.condition}, {origin}. TP, FP, FN and TN are true and false positives "
        "and negatives. The predictive values, PPV and NPV, assume an event rate of "
        f"{numbers.rate(at.prevalence)}."
    )
    header = ["Model", "TP", "FP", "FN", "TN", "Sensitivity", "Specificity", "PPV", "NPV"]
    yield Table("Confusion matrices on the development data", header, rows, footnote=footnote)


def _validation(compared: ModelComparison) -> Iterator[Block]:
    if isinstance(found := compared.attempted, str):
        yield Note(found)
        return
    yield f"{found.description} All the models were refitted and judged on the same splits."
    footnote = compared.first.measures_footnote(found.validations[0])
    yield replace(found.measures_table(compared.options.scale), footnote=footnote)
    if len(compared.analyses) > 2:
        yield _differences(compared, found)
    said = [*compared.comparison.notes, *for_page_one(found.notes, compared.options)]
    yield from notes(found.notes, said)


def _differences(compared: ModelComparison, found: ValidationComparison) -> Table:
    table, lead, rows = found.differences(), lead_measure(found.validations[0]), []
    for _, model, against, *values in table[table["measure"] == lead.name].itertuples(index=False):
        difference, *bounds = map(lead.format, values)
        pair = f"{compared.name(model)} − {compared.name(against, 'model')}"
        rows.append(Row([pair, difference, numbers.interval(*bounds)]))
    title = f"{lead.label}: validated differences"
    level = numbers.confidence(found.validations[0].level)
    return Table(title, ["Models", "Difference", f"{level} CI"], rows)


def _methods(compared: ModelComparison) -> Iterator[Block]:
    first = compared.first
    described = "; ".join(
        f"{compared.name(number, 'model')}, {each.model.about.name} with the formula "
        f"{each.model.recipe.formula.expanded}"
        for number, each in enumerate(compared.analyses.values(), 1)
    )
    tests = listed(dict.fromkeys(test.method.name for test in compared.comparison.tests if test))
    sentences = [
        f"We compared {len(compared.analyses)} models of {first.modelled} on "
        f"the same {first.size}: {described}.",
        *attributed({name: [each.model.about.methods] for name, each in compared.analyses.items()}),
        *methods.sample_sentences(first.model),
        f"Nested models were compared by the {tests} test." if tests else "",
    ]
    yield spaced(*sentences)
    validation = compared.validations.get(compared.name(1))
    yield " ".join(methods.validation_sentences(validation, compared.analyses))
    has_validation = compared.inputs.validation is not None
    yield from methods.reproduction(compared.inputs.models, compared.options, has_validation)
