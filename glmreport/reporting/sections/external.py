"""The report of a model from elsewhere. Every figure in it is of the new cohort."""

from collections.abc import Iterator
from functools import partial

from glmreport import inference
from glmreport.accuracy import model_roc
from glmreport.display.numbers import fixed
from glmreport.display.words import sentence
from glmreport.model import Fitted
from glmreport.model.scoring import NO_VALIDATION
from glmreport.reporting import blocks
from glmreport.reporting.blocks import Block, Document, Figure, Summary, Writers
from glmreport.reporting.inputs import ReportInputs
from glmreport.reporting.options import Options
from glmreport.reporting.sections import calibration, cutoffs, grades
from glmreport.reporting.sections.checklists import with_tripod
from glmreport.reporting.sections.model.analysis import Analysis, lead_sentence, measure_figure
from glmreport.reporting.sections.model.methods import software, versions
from glmreport.reporting.sections.model.predictions import equation_section
from glmreport.reporting.sections.model.sample import data_section
from glmreport.reporting.sections.model.validation import validation_section
from glmreport.reporting.sections.outcomes import analyse
from glmreport.reporting.sections.outcomes.means import MeanAnalysis
from glmreport.validation import Validation, validate

FLATTERED = "These data flatter the model, so it has no grade. Validate it on other data."


def external_document(inputs: ReportInputs, options: Options) -> Document:
    (model,), validation = inputs.models, inputs.validation
    if not (isinstance(validation, Validation) and validation.is_on_new_data):
        validation = validate(model, None, False, cutoff=options.cutoff)
    analysis = analyse(model, options, validation)
    writers: Writers[Analysis] = {
        "summary": partial(_summary, validation),
        "data": lambda _: data_section([analysis], [model]),
        "equation": equation_section,
        "validation": validation_section,
        "methods": _methods_section,
    }
    if validation.is_yes_no:
        writers["roc"], writers["cutoffs"] = _roc_section, partial(_cutoffs, validation.cutoff)
        writers["calibration"] = partial(_calibration, validation)
    elif model.outcome.levels and validation.kind == "validated":
        writers |= {name: analysis.sections()[name] for name in ("roc", "calibration")}
    titles = {"equation": "Equation"}
    sections = blocks.write_sections(writers, analysis, options, [*model.exhibits()], titles)
    aim = "Validation" if validation.kind == "validated" else "Performance"
    title = options.title or f"{aim} of a model of {analysis.outcome}"
    return Document(title, analysis.subtitle, with_tripod(sections, options, validation))


def _summary(validation: Validation, analysis: Analysis) -> Iterator[Block]:
    model, grade, is_new = analysis.model, analysis.grade, validation.kind == "validated"
    measures = [measure_figure(validation, name) for name in validation.measures]
    figures, findings = measures[:1], [(label, f"{x} ({ci}).") for label, x, ci in measures]
    headline = lead_sentence(validation)
    cautions = blocks.for_page_one(model.own_rows.notes if model.own_rows else (), analysis.options)
    if grade:
        figures, findings = grades.grade_figures(grade, "AUC"), [*analysis.performance()]
        headline = sentence(analysis.performance_clause())
    elif isinstance(analysis, MeanAnalysis) and analysis.agreement:
        findings += [each for each in analysis.performance() if each[0] == "Calibration"]
    cautions += analysis.miscalibration()
    predictors = analysis.names.phrases(inference.predictor_names(model))
    basis = f" from {predictors}" if predictors else ""
    source = model.frame.path.name if model.frame.path else "data"
    rows = analysis.with_outcomes(f"It is tested here on {analysis.size} of {source}")
    yield Summary(
        headline=headline if is_new else NO_VALIDATION,
        paragraphs=[f"The model estimates {analysis.modelled}{basis}. {_origin(model)} {rows}"],
        key_figures=[*analysis.size_figures(), *figures],
        findings=findings,
        footnote=grades.RISK_MEANING if grade else "",
        cautions=cautions if is_new else [FLATTERED],
        figure=_leading_figure(validation, analysis),
    )


def _origin(model: Fitted) -> str:
    return model.about.methods if model.own_rows else "Nothing in it was estimated from these data."


def _leading_figure(validation: Validation, analysis: Analysis) -> Figure | None:
    if validation.is_yes_no:
        caption = "ROC curve on these data. The diagonal is chance."
        plot = partial(validation.plot_mean, name="Model", scale=analysis.options.scale)
        return Figure(plot, caption, f"{caption} The AUC is {fixed(validation.auc)}.")
    return analysis.leading_figure() if validation.kind == "validated" else None


def _roc_section(analysis: Analysis) -> Iterator[Block]:
    if grade := analysis.grade:
        pairs = grades.pairs_text(model_roc(analysis.model))
        yield f"On these data the AUC is {grade.auc_text()}. {pairs} {grades.grade_text(grade)}"
        yield grades.scale_table({"This model": grade})


def _cutoffs(cutoff: float, analysis: Analysis) -> Iterator[Block]:
    model, origin = analysis.model, "This cutoff was chosen for the report."
    if cutoff == model.mean_outcome:
        origin = "That is the event rate of these data."
    elif cutoff == model.development_mean:
        origin = "That is the event rate of the data that the model was fitted to."
    curve = analysis.names.relabelled(model_roc(model))
    return cutoffs.section(curve, analysis.options, cutoff, origin, "these data")


def _calibration(validation: Validation, analysis: Analysis) -> Iterator[Block]:
    yield from calibration.section(validation, analysis.options)
    yield from blocks.shown(validation.calibration())


def _methods_section(analysis: Analysis) -> Iterator[Block]:
    model = analysis.model
    sentences = [
        f"We applied the {model.about.name} of {analysis.modelled}, with the formula "
        f"{model.recipe.formula.expanded}, to {analysis.size}, and changed nothing in it.",
        _origin(model),
    ]
    if model.predictor.filling:
        sentences.append("Missing predictors were filled by the rule that came with the model.")
    if analysis.grade:
        sentences.append(
            f"{grades.method(analysis.grade)} Calibration was measured by the logistic regression "
            "of the outcome on the log odds of the risk."
        )
    elif isinstance(analysis, MeanAnalysis):
        sentences += analysis.methods(analysis.validation)
    yield " ".join([*sentences, software()])
    yield versions()
