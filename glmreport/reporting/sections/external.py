"""The report of a model from elsewhere. Every figure in it is of the new cohort."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from glmreport import inference
from glmreport.accuracy import Grade, model_roc
from glmreport.display import numbers
from glmreport.display.numbers import fixed
from glmreport.display.typesetting import signs
from glmreport.display.words import listed, upper_first
from glmreport.model.scoring import NO_VALIDATION
from glmreport.reporting import blocks
from glmreport.reporting.blocks import Block, Document, Figure, KeyFigure, Summary, Writers
from glmreport.reporting.inputs import ReportInputs
from glmreport.reporting.options import Options
from glmreport.reporting.sections import calibration, grades
from glmreport.reporting.sections.checklists import with_tripod
from glmreport.reporting.sections.cutoffs import explorer, measures_text, predictive_text
from glmreport.reporting.sections.model.analysis import Analysis, with_bounds
from glmreport.reporting.sections.model.document import exhibits_of
from glmreport.reporting.sections.model.methods import software, versions
from glmreport.reporting.sections.model.predictions import equation_section
from glmreport.reporting.sections.model.sample import data_section
from glmreport.reporting.sections.outcomes import analyse
from glmreport.validation import Validation, validate


@dataclass(frozen=True)
class External:
    analysis: Analysis
    validation: Validation

    @property
    def is_new(self) -> bool:
        return bool(self.validation.kind == "validated")

    @property
    def grade(self) -> Grade | None:
        found = self.validation
        is_graded = found.is_yes_no and self.is_new and not math.isnan(found.auc)
        return found.grade(self.analysis.options.scale) if is_graded else None


def external_document(inputs: ReportInputs, options: Options) -> Document:
    (model,), validation = inputs.models, inputs.validation
    if not (isinstance(validation, Validation) and validation.is_on_new_data):
        validation = validate(model, None, False, cutoff=options.cutoff)
    analysis = analyse(model, options, validation)
    writers: Writers[External] = {
        "summary": lambda found: [_summary(found)],
        "data": lambda _: data_section([analysis], [model]),
        "equation": lambda _: equation_section(analysis),
        "validation": _validation_section,
        "methods": _methods_section,
    }
    if validation.is_yes_no:
        risks = {"roc": _roc_section, "cutoffs": _cutoffs_section}
        writers = {**writers, **risks, "calibration": _calibration_section}
    elif model.outcome.levels and analysis.accepted:
        own = analysis.sections()
        writers = {
            **writers,
            "roc": lambda _: own["roc"](analysis),
            "calibration": lambda _: own["calibration"](analysis),
        }
    found, outcome = External(analysis, validation), analysis.names.phrase(model.outcome.name)
    sections = blocks.write_sections(writers, found, options, partial(exhibits_of, model))
    sections = [replace(s, title="Equation") if s.name == "equation" else s for s in sections]
    title = f"{'Validation' if found.is_new else 'Performance'} of a model of {outcome}"
    subtitle = f"{upper_first(model.about.name)}: {model.recipe.formula.expanded}"
    return Document(options.title or title, subtitle, with_tripod(sections, options, validation))


def _summary(found: External) -> Summary:
    analysis, validation, grade = found.analysis, found.validation, found.grade
    model, lead = analysis.model, next(iter(validation.measures.values()))
    estimate, *ends = map(lead.format, validation.table().loc[[lead.name]].to_numpy()[0])
    bounds = f"{numbers.confidence(validation.level)} CI {numbers.interval(*ends)}"
    figures: list[KeyFigure] = [(lead.label, signs(estimate), signs(bounds))]
    headline = f"On these data the model's {lead.label.lower()} is {signs(estimate)}."
    if grade:
        figures = grades.grade_figures(grade, "AUC")
        headline = grades.grade_headline(grade, "the model", analysis.size)
    predictors = [*map(analysis.names.phrase, inference.predictor_names(model))]
    basis = f" from {listed(predictors)}" if predictors else ""
    rows = f"It is tested here on {analysis.size} of "
    rows += model.frame.path.name if model.frame.path else "data"
    opening = f"The model estimates {analysis.modelled}{basis}. {_origin(found)}"
    return Summary(
        headline=headline if found.is_new else NO_VALIDATION,
        paragraphs=[f"{opening} {analysis.with_outcomes(rows)}"],
        key_figures=[*analysis.size_figures(), *figures],
        findings_title="Main findings",
        findings=[*_risk_findings(found)] if grade else [*_findings(validation)],
        footnote=grades.RISK_MEANING if grade else "",
        cautions=[*_cautions(found)],
        figure=_leading_figure(found),
    )


def _origin(found: External) -> str:
    model = found.analysis.model
    return model.about.methods if model.own_rows else "Nothing in it was estimated from these data."


def _leading_figure(found: External) -> Figure | None:
    validation, scale = found.validation, found.analysis.options.scale
    if validation.is_yes_no:
        caption = "ROC curve on these data. The diagonal is chance."
        plot = partial(validation.plot_mean, name="Model", scale=scale)
        return Figure(plot, caption, f"{caption} The AUC is {fixed(validation.auc)}.")
    if "rmse" not in validation.measures:
        return found.analysis.leading_figure() if found.is_new else None
    caption = "Observed against predicted means, in groups of these data."
    return Figure(validation.plot, caption, f"{caption} Good predictions lie on the diagonal.")


def _findings(validation: Validation) -> Iterator[tuple[str, str]]:
    for name, measure in validation.measures.items():
        yield measure.label, f"{with_bounds(validation, name)}."


def _risk_findings(found: External) -> Iterator[tuple[str, str]]:
    validation, options = found.validation, found.analysis.options
    yield "Calibration", calibration.agreement(validation)
    yield "Net benefit", calibration.decision(validation, options).sentence()


def _cautions(found: External) -> Iterator[str]:
    validation, own = found.validation, found.analysis.model.own_rows
    if not found.is_new:
        yield "These data flatter the model, so it has no grade. Validate it on other data."
        return
    yield from blocks.for_page_one(own.notes if own else (), found.analysis.options)
    if found.grade:
        yield from calibration.cautions(validation, found.grade)


def _roc_section(found: External) -> Iterator[Block]:
    if grade := found.grade:
        pairs = grades.pairs_text(model_roc(found.analysis.model))
        yield f"On these data the AUC is {grade.auc_text()}. {pairs} {grades.grade_text(grade)}"
        yield grades.scale_table({"This model": grade})


def _cutoffs_section(found: External) -> Iterator[Block]:
    analysis, cutoff = found.analysis, found.validation.cutoff
    model, options = analysis.model, analysis.options
    origin = "This cutoff was chosen for the report."
    if options.cutoff is None and cutoff == model.mean_outcome:
        origin = "That is the event rate of these data."
    elif options.cutoff is None and cutoff == model.development_mean:
        origin = "That is the event rate of the data that the model was fitted to."
    curve = analysis.names.relabelled(model_roc(model))
    at = curve.at(options.cutoff or cutoff, prevalence=options.prevalence)
    yield (
        f"A case is called positive when {at.condition}. {origin} On these data, "
        f"{measures_text(at)}. {predictive_text(at)}"
    )
    yield explorer(curve, at, options)


def _calibration_section(found: External) -> Iterator[Block]:
    measures = found.validation.calibration()
    yield from calibration.section(found.validation, found.analysis.options)
    yield from measures.blocks()
    yield from blocks.notes(measures.notes)


def _validation_section(found: External) -> Iterator[Block]:
    validation, scale = found.validation, found.analysis.options.scale
    yield validation.description
    footnote = found.analysis.measures_footnote(validation)
    yield replace(validation.measures_table(scale), title="Performance", footnote=footnote)
    if validation.subgroups:
        yield validation.subgroup_table(scale)
    said = blocks.for_page_one(validation.notes, found.analysis.options)
    yield from blocks.notes(validation.notes, said=said)


def _methods_section(found: External) -> Iterator[Block]:
    analysis, grade = found.analysis, found.grade
    model = analysis.model
    sentences = [
        f"We applied the {model.about.name} of {analysis.modelled}, with the formula "
        f"{model.recipe.formula.expanded}, to {analysis.size}, and changed "
        "nothing in it.",
        _origin(found),
    ]
    if model.predictor.filling:
        sentences.append("Missing predictors were filled by the rule that came with the model.")
    if grade:
        sentences.append(
            "Discrimination was measured by the area under the ROC curve (AUC) and graded on the "
            f"{grade.scale} scale. Calibration was measured by the logistic regression of the "
            "outcome on the log odds of the risk."
        )
    yield " ".join([*sentences, software()])
    yield versions()
