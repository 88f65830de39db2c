"""Several models on their shared rows, and page one of their report."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from glmreport import inference
from glmreport.accuracy import Grade
from glmreport.display import numbers
from glmreport.display.words import listed, sentence, upper_first
from glmreport.inference.hypotheses.labels import model_names
from glmreport.reporting.blocks import Block, Figure, Summary, for_page_one, or_reason
from glmreport.reporting.inputs import ReportInputs
from glmreport.reporting.names import attributed
from glmreport.reporting.options import Options
from glmreport.reporting.sections.grades import (
    RISK_MEANING,
    grade_clause,
    grade_figures,
    graded_text,
)
from glmreport.reporting.sections.model import sample
from glmreport.reporting.sections.model.analysis import (
    Analysis,
    lead_measure,
    resampling,
)
from glmreport.reporting.sections.model.cautions import (
    estimate_cautions,
    rate_cautions,
    sample_cautions,
)
from glmreport.reporting.sections.outcomes.risks import RiskAnalysis
from glmreport.validation import Validation, ValidationComparison, cross_validate_together


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """The models on their shared rows, with their comparison and joint validation."""

    inputs: ReportInputs
    options: Options
    comparison: inference.Comparison
    analyses: dict[str, Analysis]  # by name: Model 1, Model 2...

    def name(self, number: int, noun: str = "Model") -> str:
        return model_names(self.comparison.models, noun)[number - 1]

    @property
    def first(self) -> Analysis:
        return next(iter(self.analyses.values()))

    @property
    def risks(self) -> dict[str, RiskAnalysis]:
        """The analyses again, if all are of risks."""
        found = {n: each for n, each in self.analyses.items() if isinstance(each, RiskAnalysis)}
        return found if len(found) == len(self.analyses) else {}

    @cached_property
    def attempted(self) -> ValidationComparison | str:
        """The validation, or why there is none."""
        given, models = self.inputs.validation, [each.model for each in self.analyses.values()]
        if isinstance(given, ValidationComparison):
            return given.named_as(models)
        call = partial(cross_validate_together, models, **resampling(self.options))
        return or_reason(lambda: call().named_as(models), "The models could not be validated.")

    @property
    def validated(self) -> ValidationComparison | None:
        return None if isinstance(self.attempted, str) else self.attempted

    @property
    def validations(self) -> dict[str, Validation]:
        found = self.validated.validations if self.validated else ()
        return dict(zip(self.analyses, found, strict=False))

    @cached_property
    def grades(self) -> dict[str, Grade]:
        if not self.risks or any(math.isnan(each.auc) for each in self.validations.values()):
            return {}
        return {name: each.grade(self.options.scale) for name, each in self.validations.items()}


def summary_section(compared: ModelComparison) -> Iterator[Block]:
    first = compared.first
    paragraphs = [
        f"This report compares {len(compared.analyses)} models of {first.modelled}. "
        f"{sample.sample_summary(first)}"
    ]
    own = {name: estimate_cautions(each) for name, each in compared.analyses.items()}
    cautions = [*sample_cautions(first.model, compared.inputs.models[0]), *attributed(own)]
    cautions += rate_cautions(compared.first)
    found = compared.attempted
    cautions += [found] if isinstance(found, str) else for_page_one(found.notes, compared.options)
    footnote = "Picking the best of several models on the same data flatters it a little."
    figures = first.size_figures()
    if compared.grades:
        scale = next(iter(compared.grades.values())).scale
        footnote = f"{RISK_MEANING} Grades are on the {scale} scale. {footnote}"
        best = max(compared.grades, key=lambda name: compared.grades[name].auc)
        name = compared.name(list(compared.grades).index(best) + 1, "model")
        figures += grade_figures(compared.grades[best], f"Validated AUC of {name}")
    yield Summary(
        headline=_headline(compared),
        paragraphs=paragraphs,
        key_figures=figures,
        findings_title="The models",
        findings=[
            (name, _finding(compared, place)) for place, name in enumerate(compared.analyses)
        ],
        footnote=footnote,
        cautions=cautions,
        figure=_validated_curves(compared),
    )


def _headline(compared: ModelComparison) -> str:
    found, grades = compared.validated, compared.grades
    if found is None or (compared.risks and not grades):
        return "Without validation, the models can be compared only by their fit to these data."
    if grades and all(grade.includes_chance for grade in grades.values()):
        best_grade = max(grades.values(), key=lambda each: each.auc)
        grouped = next((a for a in compared.analyses.values() if a.grouping), compared.first)
        validation_sample = grouped.validation_sample(found.validations[0])
        return sentence(grade_clause(best_grade, "even the best model", validation_sample))
    lead = lead_measure(found.validations[0])
    # Only a measure of ranking has a value that chance gives. The others are losses.
    sign, verb = (-1, "predicts") if lead.chance is None else (1, "discriminates")
    estimates = found.table()["estimate"][lead.name]
    best = int((sign * estimates).fillna(-math.inf).idxmax())
    pairs = found.differences()
    pairs = pairs[pairs["measure"] == lead.name].query("model == @best or against == @best")
    clear = pairs[(pairs["lower"] > 0) | (pairs["upper"] < 0)]
    worse = sorted((clear["model"] + clear["against"] - best).tolist())
    tied = [number for number in estimates.index if number not in (best, *worse)]
    if not worse:
        return f"These data do not show which model {verb} best on new cases."
    if not tied:
        return f"{compared.name(best)} {verb} best on cases that it had not seen."
    return (
        f"{compared.name(best)} {verb} better than {_models(compared, worse)}, but is not clearly "
        f"ahead of {_models(compared, tied)}."
    )


def _models(compared: ModelComparison, places: list[int]) -> str:
    if compared.first.model.name:
        return listed(map(compared.name, places))
    return f"{'models' if len(places) > 1 else 'model'} {listed(map(str, places))}"


def _finding(compared: ModelComparison, place: int) -> str:
    name, analysis = list(compared.analyses.items())[place]
    model, found, names = analysis.model, compared.validations.get(name), analysis.names
    terms = dict.fromkeys(map(names.term, analysis.active_terms))
    predictors = listed(map(names.in_sentence, terms))
    none = "an offset alone" if model.recipe.formula.offsets else "no predictors"
    sentences = [f"{upper_first(model.about.name)} on {predictors or none}."]
    sentences += filter(None, [model.about.building])
    if grade := compared.grades.get(name):
        apparent = "" if model.is_given else f"; apparent AUC {compared.risks[name].apparent_auc}"
        sentences.append(f"Validated {graded_text(grade)}{apparent}.")
    elif found and not compared.risks:
        sentences.append(analysis.comparison_sentence(found))
    test = compared.comparison.tests[place]
    if test and not math.isnan(test.p):
        # A shape or a variance makes a model larger, with no more coefficients.
        previous, tested = compared.comparison.models[place - 1 : place + 1]
        is_larger = (tested.rank, tested.df_loglik) > (previous.rank, previous.df_loglik)
        fits = "better" if is_larger else "worse"
        is_clear = test.p < compared.options.alpha
        clearly = f"fits these data {fits}" if is_clear else f"is not shown to fit {fits}"
        before = compared.name(place, "model")
        sentences.append(f"It {clearly} than {before} ({numbers.p_phrase(test.p)}).")
    return " ".join(sentences)


def _validated_curves(compared: ModelComparison) -> Figure | None:
    found = compared.validated
    if found is None or not compared.grades:
        return None
    areas = "; ".join(f"{name}, {grade.auc_text()}" for name, grade in compared.grades.items())
    return Figure(
        lambda ax: found.plot(ax, scale=compared.options.scale),
        "ROC curves on held-out data. The diagonal is chance.",
        f"Validated ROC curves. Their AUCs: {areas}.",
    )
