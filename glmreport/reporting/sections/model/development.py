"""What the report of a prediction model has beyond the default one."""

from collections.abc import Iterator
from dataclasses import replace

from glmreport.display.numbers import count, counted, fixed
from glmreport.errors import GlmReportError
from glmreport.export.nomogram import Nomogram
from glmreport.model import Standalone
from glmreport.reporting import blocks
from glmreport.reporting.blocks import Block, Figure, Note, Panels, Writers
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.reporting.sections.model.predictions import equation_section
from glmreport.validation import Validation
from glmreport.validation.planning import SampleSize, sample_size

NOMOGRAM_WIDTH, RULER_HEIGHT, TALLEST_NOMOGRAM = 340, 36, 600  # points


def writers(analysis: Analysis) -> Writers[Analysis]:
    # Made first, so that a mistake in subgroups= is refused, not noted.
    options = analysis.options
    asked = options.subgroups if options.has("subgroups") and analysis.validation else ()
    subgroups = [analysis.cross_validate(name) for name in asked]
    return {
        "building": _building,
        **OF_A_MODEL,
        "subgroups": lambda _: _subgroups(analysis, subgroups),
    }


def _needed(analysis: Analysis) -> SampleSize | None:
    """Had the study been planned for the AUC that validation found."""
    model, grade = analysis.model, analysis.grade
    if not (grade and model.terms):
        return None
    parameters, auc = model.candidates.df_model, round(grade.auc, 2)
    try:
        return sample_size(parameters=parameters, prevalence=model.mean_outcome, auc=auc)
    except GlmReportError:  # no size suits an AUC of chance, or of 1
        return None


def size_finding(analysis: Analysis) -> str:
    model, subjects = analysis.model, analysis.options.subjects
    candidates = counted(model.candidates.df_model, "candidate parameter")
    text = f"The model was developed on {count(model.individuals)} {subjects}, for {candidates}."
    if needed := _needed(analysis):
        verdict = "which is met" if model.individuals >= needed.n else "so the sample falls short"
        text += f" Riley's criteria ask for {count(needed.n)} at this AUC, {verdict}."
    return text


def _size(analysis: Analysis) -> Iterator[Block]:
    model, needed = analysis.model, _needed(analysis)
    text = size_finding(analysis)
    if model.outcome.has_events and (parameters := model.candidates.df_model):
        each = fixed(min(model.outcome_counts) / parameters, 1)
        text += f" The rarer outcome has {each} cases for each parameter."
    yield text
    if needed:
        yield needed.blocks()[0]
        after = "This uses the validated AUC, so it is a check after the event, not a plan."
        yield from blocks.notes([after, *needed.notes])


def _building(analysis: Analysis) -> Iterator[Block]:
    """A procedure adds its own tables."""
    if not analysis.model.steps:
        yield (
            f"Every term of the formula was kept, and fitted by {analysis.model.about.fitted_by}. "
            "There was no selection or tuning, and no resampling to balance the outcomes."
        )


def _equation(analysis: Analysis) -> Iterator[Block]:
    yield from equation_section(analysis)
    yield from blocks.attempt("the nomogram", _nomogram, analysis)


def _nomogram(analysis: Analysis) -> Iterator[Block]:
    predictor = Standalone.of(analysis.model).predictor
    labels = {name: analysis.names.with_unit(name) for name in predictor.columns}
    found = replace(Nomogram.of(predictor, labels, {}), _values=analysis.names.values)
    caption = f"Nomogram. {' '.join(found.notes)}"
    size = NOMOGRAM_WIDTH, min(RULER_HEIGHT * found.rulers, TALLEST_NOMOGRAM)
    yield Panels([Figure(found.plot, caption, caption, size)])


def _subgroups(analysis: Analysis, validations: list[Validation]) -> Iterator[Block]:
    if analysis.options.subgroups and not validations:
        yield Note(analysis.why_unvalidated)
    for found in validations:
        table = found.subgroup_table(analysis.options.scale)
        yield replace(table, title=f"Validated performance by {analysis.names.phrase(found.by)}")
        yield from blocks.notes(found.by_subgroup().notes)


# Of several models, each has its own.
OF_A_MODEL: Writers[Analysis] = {"size": _size, "equation": _equation}
