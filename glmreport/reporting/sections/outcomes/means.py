"""Outcomes whose predictions are means, and are judged by their errors."""

import math
from collections.abc import Iterator
from functools import cached_property

from glmreport.display.numbers import (
    confidence,
    count,
    counted,
    fixed,
    interval,
    percent,
    rate,
    significant,
)
from glmreport.display.typesetting import signs
from glmreport.inference.checks.agreement import MeanAgreement, mean_agreement
from glmreport.model.about import Ratio
from glmreport.plots.style import plain
from glmreport.reporting.blocks import Effect, Figure, KeyFigure
from glmreport.reporting.sections import calibration
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.validation import Validation


def _means(found: MeanAgreement) -> str:
    predicted, observed = (signs(significant(each)) for each in (found.predicted, found.observed))
    return f"The mean prediction is {predicted}, against an observed {observed}."


class MeanAnalysis(Analysis):
    @property
    def modelled(self) -> str:
        return f"the mean of {self.outcome}"

    def outcome_sentence(self) -> str:
        name = self.names.in_sentence(self.names.with_unit(self.model.outcome.name))
        return (
            f"The outcome is {name}, with a mean of {signs(significant(self.model.mean_outcome))}."
        )

    def with_outcomes(self, rows: str) -> str:
        name = self.names.in_sentence(self.names.with_unit(self.model.outcome.name))
        return f"{rows}, where {name} has a mean of {signs(significant(self.model.mean_outcome))}."

    def effects_note(self) -> str:
        model = self.model
        is_mean = not (model.recipe.formula.offsets or model.outcome.has_events)
        if model.about.ratio is Ratio.RATE and is_mean:
            return f"With no offset, a rate is the mean of {self.outcome}."
        return ""

    def key_figures(self) -> list[KeyFigure]:
        figures = []
        if self.model.design.has_intercept and self.model.terms and "deviance" in self.r_squared:
            explained = percent(round(self.r_squared["deviance"], 12), 0)
            remark = "development data" if self.cohort else "apparent"
            figures.append(("Deviance explained", explained, remark))
        if self.validation:
            apparent, error, *_ = self.validation.table().loc[["rmse"]].to_numpy()[0]
            remark = f"root mean square; apparent {significant(apparent, 3)}"
            figures.append(("Validated error", significant(error, 3), remark))
        return figures

    def performance(self) -> Iterator[tuple[str, str]]:
        if self.validation:
            found = self.validation.table().loc[["rmse"], ["estimate", "lower", "upper"]]
            estimate, lower, upper = found.to_numpy()[0].tolist()
            value, bounds = Effect("", estimate, lower, upper, math.nan, is_ratio=False).cells()
            error = f"{value} ({confidence(self.validation.level)} CI {bounds})"
            text = f"On new cases the root mean squared error is {error}"
            # An error in the outcome's units says nothing without a yardstick.
            if tested := self.cohort if self.validation.is_on_new_data else self:
                spread = significant(tested.description.sds["all"].iloc[0], 3)
                text += f", where the outcome's standard deviation is {spread}"
            yield "Error", f"{text}."
        if means := self.agreement:
            text = _means(means)
            if math.isfinite(means.slope[0]):
                slope, *ends = (signs(fixed(each)) for each in means.slope)
                text += (
                    f" The calibration slope is {slope} ({self.options.ci} {interval(*ends)}), "
                    "where 1 is ideal."
                )
            yield "Calibration", text

    @cached_property
    def agreement(self) -> MeanAgreement | None:
        """On new data. Within a model's own data, the means agree by construction."""
        found, tested = self.validation, self if self.model.is_given else self.cohort
        if not (found and tested and found.is_on_new_data and found.kind == "validated"):
            return None
        means, is_log = found.predictions.to_numpy()[:, 0], self.model.predictor.link.name == "log"
        return mean_agreement(tested.model.rows, means, is_log, self.options.level)

    def miscalibration(self) -> Iterator[str]:
        if (found := self.agreement) is None:
            return
        _, lower, upper = found.gap
        if lower > 0 or upper < 0:
            way = "low" if lower > 0 else "high"
            yield f"The predictions are too {way}. {_means(found)} {calibration.UPDATE}"
        slope, lower, upper = found.slope
        if upper < 1 and lower <= 0:
            yield (
                "Higher predictions did not clearly go with higher outcomes (calibration slope "
                f"{signs(fixed(slope))}, where 1 is ideal)."
            )
        elif lower > 0 and (fault := calibration.spread(slope, lower, upper)):
            yield calibration.spread_caution(fault, slope)

    def comparison_sentence(self, validation: Validation) -> str:
        error = significant(validation.table()["estimate"]["rmse"], 3)
        return f"{super().comparison_sentence(validation)} The root mean squared error is {error}."

    def leading_figure(self) -> Figure | None:
        if self.validation is None or not (self.model.terms or self.model.is_given):
            return None
        caption = "Observed against predicted means, in groups of held-out data."
        alt = f"{caption} Good predictions lie on the diagonal."
        plot, name = self.validation.plot, self.names.with_unit(self.model.outcome.name)
        return Figure(lambda ax: plot(ax).set_ylabel(plain(f"Mean observed {name}")), caption, alt)

    def measures_footnote(self, validation: Validation) -> str:
        text = "Lower is better. RMSE: root mean squared error. MAE: mean absolute error."
        glosses = (each.gloss for each in validation.measures.values() if each.gloss)
        return " ".join([text, *glosses])

    def methods(self, validation: Validation | None) -> Iterator[str]:
        yield "ROC curves and cutoffs need a binomial model's risks, and are left out."
        if self.agreement:
            slope = "linear regression of the outcome on the prediction"
            if self.model.predictor.link.name == "log":
                slope = "Poisson regression of the outcome on the log of the prediction"
            yield f"The calibration slope is from the {slope}, with a sandwich standard error."


class EventAnalysis(MeanAnalysis):
    """Of a yes/no outcome, whose means need not be risks: a Poisson model's can pass 1."""

    scale = "probability"

    @property
    def modelled(self) -> str:
        return f"the probability of {self.target}"

    @property
    def assumed_rate(self) -> str:
        weighted = "weighted " if self.model.recipe.is_sampled else ""
        return f"the development sample's {weighted}event rate of {rate(self.model.mean_outcome)}"

    def outcome_sentence(self) -> str:
        outcome, (events, others) = self.model.outcome, self.model.outcome_counts
        share, mean = f"{count(events)} of {count(events + others)}", rate(self.model.mean_outcome)
        if self.model.recipe.is_sampled:
            mean += " after weighting"
        if outcome.has_trials:
            return f"The event is {self.target}: {share} trials ({mean})."
        return f"The event, {self.target}, occurs in {share} ({mean})."

    def with_outcomes(self, rows: str) -> str:
        events, others = self.model.outcome_counts
        if self.model.outcome.has_trials:
            trials = count(events + others)
            return f"{rows}, with {count(events)} successes (“events”) in {trials} trials."
        return f"{rows}, with {counted(events, 'case')} of that outcome (“events”)."

    def size_figures(self) -> list[KeyFigure]:
        events, others = self.model.outcome_counts
        share = f"{rate(events / (events + others))} of {count(events + others)}"
        return [*super().size_figures(), ("Events", count(events), share)]

    def performance_note(self) -> str:
        return f"Probabilities assume {self.assumed_rate}."
