"""Yes/no outcomes, whose risks are judged by ROC curves, cutoffs and calibration."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Self

from glmreport.accuracy import Cutoff, Roc, format_auc, model_roc
from glmreport.display.numbers import percent, rate
from glmreport.display.words import spaced
from glmreport.plots.panel import SQUARE
from glmreport.plots.roc import RocLine, plot_roc
from glmreport.reporting.blocks import (
    Block,
    Figure,
    KeyFigure,
    Note,
    Panels,
    Plot,
    Writers,
    overlaid,
)
from glmreport.reporting.sections import calibration, cutoffs, grades
from glmreport.reporting.sections.cutoffs import measures_text
from glmreport.reporting.sections.outcomes.means import EventAnalysis
from glmreport.validation import Validation
from glmreport.validation.results.result import curve_on_new_data


class RiskAnalysis(EventAnalysis):
    @cached_property
    def curve(self) -> Roc:
        """The apparent ROC curve."""
        return self.names.relabelled(model_roc(self.model))

    @property
    def apparent_auc(self) -> str:
        return format_auc(self.curve.auc, self.options.scale)

    def sections(self) -> Writers[Self]:
        return {"roc": roc_section, "cutoffs": cutoffs_section, "calibration": calibration_section}

    def performance_clause(self) -> str:
        if self.grade is None:
            return "the model has no validated AUC, so it has no grade"
        assert self.validation is not None
        return grades.grade_clause(self.grade, "the model", self.validation_sample(self.validation))

    @property
    def predicts_well(self) -> bool:
        grade = self.grade
        return grade is not None and not grade.includes_chance and grade.auc >= grades.USEFUL_AUC

    def performance(self) -> Iterator[tuple[str, str]]:
        if self.validation and self.grade:
            area = f"The validated AUC is {self.grade.auc_text()}."
            yield "Discrimination", f"{area} {grades.grade_text(self.grade)}"
            if self.options.purpose or self.accepted:
                yield (
                    "Calibration",
                    calibration.agreement(self.validation, self.validation.calibration()),
                )
                benefit = calibration.decision(self.validation, self.options)
                is_doubtful = self.grade.includes_chance and benefit.useful_range
                doubt = "Like the AUC, that may be chance." if is_doubtful else ""
                yield "Net benefit", spaced(benefit.sentence(), doubt)

    def performance_figures(self) -> list[Figure]:
        figures = [self.leading_figure()]
        if self.validation and self.grade:
            figures.append(calibration.figure(self.validation.calibration(), SQUARE))
        return figures

    def key_figures(self) -> list[KeyFigure]:
        validated = grades.grade_figures(self.grade, "Validated AUC") if self.grade else []
        # The tiles beside it count the new data, if there are any.
        remark = "development data" if self.cohort else "before validation"
        return [("Apparent AUC", self.apparent_auc, remark), *validated]

    def leading_figure(self) -> Figure:
        line = RocLine(f"Apparent (AUC {self.apparent_auc})", *self.curve.counts.rates())
        plots: list[Plot] = [lambda ax: plot_roc([line], ax=ax)]
        rows = "curve on the development data"
        alt = f"ROC curve. The apparent AUC is {self.apparent_auc}."
        if (found := self.validation) and self.grade:
            plots.insert(0, partial(found.plot_mean, name="Validated", scale=self.options.scale))
            rows = "curves on held-out data (validated) and on the development data (apparent)"
            alt += f" The validated AUC is {self.grade.auc_text()}."
        return Figure(overlaid(plots), f"ROC {rows}. The diagonal is chance.", alt)

    def performance_note(self) -> str:
        return f"{grades.RISK_MEANING} {super().performance_note()}"

    def miscalibration(self) -> Iterator[str]:
        if self.validation and self.grade:
            yield from calibration.cautions(self.validation, self.grade)

    def prediction_notes(self) -> Iterator[str]:
        if self.model.is_given:  # its risks owe nothing to this sample's event rate
            return
        prevalence = self.options.prevalence
        other = "" if prevalence is None else f", not the population's {rate(prevalence)}"
        yield f"These probabilities assume {self.assumed_rate}{other}."

    def measures_footnote(self, validation: Validation) -> str:
        return (
            "Lower is better for the Brier score and log loss. The ideal is 1 for the calibration "
            "slope and for observed / expected, and 0 for the intercept and in-the-large. "
            f"Positive means {validation.cutoff_text}."
        )

    def methods(self, validation: Validation | None) -> Iterator[str]:
        if validation and math.isnan(validation.auc):
            yield "The validation gives no AUC."
        elif validation:
            yield grades.method(validation.grade(self.options.scale))
            yield (
                "Calibration was judged by a smoothed curve, its slope and the mean prediction, "
                "and usefulness by net benefit."
            )
        own = self.assumed_rate
        if self.options.prevalence is None and self.accepted and self.accepted.is_on_new_data:
            yield (
                f"Fitted probabilities assume {own}; predictive values and net benefit are at the "
                "event rate of the new data."
            )
        elif self.options.prevalence is None:
            yield f"Probabilities and predictive values assume {own}."
        else:
            yield (
                "Predictive values and net benefit assume an event rate of "
                f"{rate(self.options.prevalence)}; fitted probabilities and cutoffs assume {own}."
            )


def roc_section(analysis: RiskAnalysis) -> Iterator[Block]:
    curve, grade, scale = analysis.curve, analysis.grade, analysis.options.scale
    apparent = curve.grade(scale, analysis.options.level)
    yield (
        f"On the development data the model has an apparent AUC of {apparent.auc_text()}. "
        f"{grades.pairs_text(curve)}"
    )
    if grade is None:
        yield Note(
            "An apparent AUC flatters the model, so without a validated one it has no grade."
        )
    else:
        yield (
            "A model tends to do better on the data that it was fitted to than on new cases, so "
            f"the grade rests on the validated AUC of {grade.auc_text()}. "
            f"{grades.grade_text(grade)}"
        )
        yield grades.scale_table({"This model, validated": grade})
    if not analysis.options.has("summary"):
        yield Panels([analysis.leading_figure()])


def cutoffs_section(analysis: RiskAnalysis) -> Iterator[Block]:
    options, curve, cutoff = analysis.options, analysis.curve, analysis.options.cutoff
    if (found := analysis.accepted) and found.is_on_new_data:
        new = analysis.names.relabelled(curve_on_new_data(found))
        other = f"On the development data, {measures_text(curve.at(cutoff or found.cutoff))}."
        origin = "That cutoff comes from the development data."
        return cutoffs.section(new, options, found.cutoff, origin, "the new data", other)
    at = curve.at(cutoff)
    weighted = " with their sampling weights" if analysis.model.recipe.is_sampled else ""
    origin, other = (
        f"That is the default cutoff, {default_cutoff(at)}.",
        _held_out_text(analysis, at),
    )
    return cutoffs.section(curve, options, None, origin, f"the development data{weighted}", other)


def default_cutoff(at: Cutoff) -> str:
    return "the event rate" if at.cutoff == 0.5 else "the event rate rather than 0.5"


def _held_out_text(analysis: RiskAnalysis, at: Cutoff) -> str:
    validation = analysis.validation
    if validation is None or analysis.grade is None:
        return ""
    if not math.isclose(validation.cutoff, at.cutoff, rel_tol=1e-9):
        return f"On held-out data, {measures_text(validation.at(at.cutoff))}."
    measures = validation.table()["estimate"]
    return (
        f"After validation, sensitivity is {percent(measures['sensitivity'])} and specificity "
        f"{percent(measures['specificity'])}."
    )


def calibration_section(analysis: RiskAnalysis) -> Iterator[Block]:
    found = analysis.validation
    if not (found and analysis.grade):
        yield "Both plots use the development data, which flatter the model."
        yield from calibration.section(analysis.curve, analysis.options)
        return
    if found.is_bootstrap:
        yield "The calibration curve is corrected for optimism; net benefit is out of bag."
    else:
        yield "Both plots use predictions for cases that the model had not seen."
    yield from calibration.section(found, analysis.options)
