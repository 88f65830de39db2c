"""An exposure's effect in each model, on the model's own scale and on the outcome's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from glmreport import inference
from glmreport.display.words import spaced
from glmreport.errors import GlmReportError, close_names, offered, quoted
from glmreport.inference.effects.covariates import Covariate, covariate
from glmreport.inference.effects.measures import EffectMeasure, choose_measure
from glmreport.inference.estimates.unadjusted import leaving
from glmreport.inference.hypotheses.labels import model_names
from glmreport.model import Fitted
from glmreport.reporting.blocks import Effect, or_reason
from glmreport.reporting.options import Options
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.reporting.sections.model.coefficients import effect_name
from glmreport.reporting.sections.model.contrasts import compared, contrasts
from glmreport.reporting.sections.model.effects import TermEffects, term_effects
from glmreport.reporting.sections.model.findings import POINTS, MeasuredEffects, quantity_of
from glmreport.reporting.sections.outcomes import analyse


@dataclass(frozen=True, eq=False)
class Adjustment:
    name: str
    analysis: Analysis

    @property
    def model(self) -> Fitted:
        return self.analysis.model

    @property
    def exposure(self) -> str:
        return self.analysis.options.exposure

    @cached_property
    def subject(self) -> Covariate:
        return covariate(self.model, self.exposure)

    @property
    def covariates(self) -> list[str]:
        return [name for name in inference.predictor_names(self.model) if name != self.exposure]

    @property
    def covariates_text(self) -> str:
        return self.analysis.names.phrases(self.covariates, 12)

    @property
    def p(self) -> float:
        return self.analysis.column_tests[self.exposure]

    @cached_property
    def terms(self) -> list[TermEffects]:
        found = term_effects(self.analysis)
        return [e for e in found if e.column == self.exposure and e.kind in ("simple", "curve")]

    @cached_property
    def conditional(self) -> MeasuredEffects:
        """Between observations that are alike in the covariates."""
        analysis, model, effects = self.analysis, self.model, []
        for each in self.terms:
            equation = each.equation and f"{each.equation}:"
            if equation and model.outcome.levels:
                equation = analysis.at_level(equation)
            effects += _labelled(each, equation)
        name = effect_name(model)
        if model.predictor.link.is_identity and self.terms:
            name = f"{quantity_of(analysis, self.terms[0]).name} difference"
        if ratios := model.about.effects:
            parts_using = [n for n, d in model.predictor.designs.items() if self.exposure in d.uses]
            name = " or ".join(dict.fromkeys(str(ratios[n][0]) for n in parts_using))
        first = self.terms[0] if self.terms else None
        is_per = first and first.steps and not first.equation
        return MeasuredEffects(name, effects, per=first.per if first and is_per else "")

    @property
    def by_part(self) -> list[MeasuredEffects]:
        """The same, apart for each equation where each has its own kind of ratio."""
        ratios = self.model.about.effects
        if not all(each.equation in ratios for each in self.terms) or not self.terms:
            return [self.conditional]
        return [
            MeasuredEffects(
                f"{each.equation} part's {ratios[each.equation][0]}", _labelled(each), per=each.per
            )
            for each in self.terms
        ]

    @property
    def leading(self) -> MeasuredEffects:
        """For the headline: on the outcome's scale, where no one coefficient can be read on it."""
        about, link = self.model.about, self.model.predictor.link
        is_readable = (about.ratio or link.is_identity) and not about.effects
        if is_readable or not self.marginal or self.model.outcome.levels or self.subject.partners:
            return self.conditional
        return self.marginal[0]

    @cached_property
    def marginal(self) -> list[MeasuredEffects]:
        """Between mean predictions over the sample, where those add to the coefficients."""
        model, analysis = self.model, self.analysis
        if model.is_partitioned or analysis.options.prevalence is not None:
            return []
        difference = offered(choose_measure, model, "difference")
        if difference is None or (model.predictor.link.is_identity and not self.subject.partners):
            return []
        has_shares = model.outcome.has_events or bool(model.outcome.levels)
        is_share = has_shares and not difference.is_rate
        found = [self._standardised(difference, is_share)]
        is_repeat = model.predictor.is_multiplicative and not model.predictor.compares_means
        if not model.outcome.levels and not is_repeat and (is_share or model.about.effects):
            found.append(self._standardised(choose_measure(model, "ratio"), is_share))
        return found

    def _standardised(self, measure: EffectMeasure, is_share: bool) -> MeasuredEffects:
        values = compared(self.analysis, self.subject)
        effects = contrasts(self.analysis, self.exposure, values, measure)
        if measure.is_ratio:
            return MeasuredEffects("ratio of probabilities" if is_share else measure.name, effects)
        if is_share:
            return MeasuredEffects(
                "difference in probability", [e.times(100) for e in effects], POINTS
            )
        return MeasuredEffects(
            measure.name, effects, "per unit of offset" if measure.is_rate else ""
        )


def _labelled(term: TermEffects, equation: str = "") -> list[Effect]:
    against = f"vs {term.reference}" if term.reference else ""
    held = f"at {term.holds_at}" if term.holds_at else ""
    return [
        replace(each, label=spaced(equation, term.contrast or term.per, each.label, against, held))
        for each in term.effects
    ]


def adjustments(models: Sequence[Fitted], options: Options) -> tuple[list[Adjustment], str]:
    """The crude model first, added if it was not given; or else why it cannot be."""
    for model in models:
        _check_exposure(model, options.exposure)
    found = [
        Adjustment(name, analyse(model, options))
        for name, model in zip(model_names(models), models, strict=True)
    ]
    if len(found) == 1 and not models[0].name:
        found = [replace(found[0], name="Adjusted" if found[0].covariates else "Crude")]
    if not all(each.covariates for each in found):
        return found, ""
    crude = or_reason(lambda: _alone(models[-1], options.exposure), "There is no crude estimate.")
    if isinstance(crude, str):
        return found, crude
    return [Adjustment("Crude", analyse(crude, options)), *found], ""


def _check_exposure(model: Fitted, exposure: str) -> None:
    if exposure in (known := inference.predictor_names(model)):
        return
    if exposure in inference.predictor_names(model.candidates):
        raise GlmReportError(
            f"The selection removed {exposure}. Keep it with select=gr.Select(always=...)."
        )
    close = close_names(exposure, known)
    remedy = f"Did you mean {quoted(close)}?" if close else "Add it to the formula."
    raise GlmReportError(
        f"exposure={exposure!r} is no predictor in {model.recipe.formula.text}. {remedy}"
    )


def _alone(model: Fitted, exposure: str) -> Fitted:
    if not any(term.columns == [exposure] for term in model.terms):
        raise GlmReportError(f"{exposure} has no term of its own in the formula. Add one.")
    return model.candidates.with_formula(partial(leaving, frozenset([exposure])))
