"""The scales on which two predictions are compared."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from glmreport.data.columns import Floats
from glmreport.display.numbers import MISSING, interval, significant, with_bounds
from glmreport.errors import GlmReportError, check_choice
from glmreport.inference.effects.averages import has_exposure, require_means
from glmreport.model import Fitted, OutcomeType

MEASURES = ("difference", "ratio", "odds_ratio", "nnt")


@dataclass(frozen=True)
class EffectMeasure:
    name: str
    form: str  # one of MEASURES
    is_marginal: bool  # of standardised means; otherwise of mean linear predictors
    is_rate: bool = False  # whether those means are per unit of exposure
    odds_of: str = ""  # for an outcome with levels, which odds are compared

    @property
    def is_ratio(self) -> bool:
        return self.form in ("ratio", "odds_ratio")

    @property
    def title(self) -> str:
        return f"{'Marginal' if self.is_marginal else 'Conditional'} {self.name}"

    @property
    def explanation(self) -> str:
        if not self.is_marginal:
            text = "Conditional: between rows that are alike in the other predictors."
            return f"{text} The odds are of {self.odds_of}." if self.odds_of else text
        text = "Marginal: between mean predictions, with every row given each value in turn."
        if self.form == "nnt":
            text += " A positive number is for one event fewer, and a negative one for one more."
        return f"{text} Rates are per unit of exposure." if self.is_rate else text

    def scaled(self, answers: Floats) -> Floats:
        """Means and their gradients, on the scale where the measure is a difference."""
        if not self.is_ratio:
            return answers
        means, gradients = answers[..., :1], answers[..., 1:]
        if self.form == "ratio":
            return np.concatenate([np.log(means), gradients / means], axis=-1)
        return np.concatenate([special.logit(means), gradients / (means * (1 - means))], axis=-1)

    def shown(self, differences: Floats, margins: Floats) -> Floats:
        """Estimates and bounds. An NNT's bounds are in reverse order if they span infinity."""
        values = np.array([differences, differences - margins, differences + margins])
        if self.form == "nnt":
            return np.asarray(1 / (0.0 - values))
        return np.exp(values) if self.is_ratio else values

    def cells(self, estimate: float, lower: float, upper: float) -> list[str]:
        """An estimate and its interval, as they are printed."""
        if math.isnan(estimate):
            return ["not estimable", MISSING]
        if self.form != "nnt":
            centre, low, high = with_bounds(estimate, lower, upper, float(self.is_ratio))
            return [centre, interval(low, high)]
        centre, low, high = (significant(value, 3) for value in (estimate, lower, upper))
        return [
            centre,
            f"{low} to Inf, and -Inf to {high}" if lower > upper else interval(low, high),
        ]

    def drawn(self, table: pd.DataFrame) -> tuple[str, Floats]:
        """An axis label, and `estimate lower upper` on a scale that has no gap."""
        values = table[["estimate", "lower", "upper"]].to_numpy(float).T
        if self.form == "nnt":
            return "Marginal risk difference", -1 / values
        return self.title, values


def conditional_measure(model: Fitted) -> EffectMeasure:
    if ratio := model.about.ratio:
        outcome, odds_of = model.outcome, ""
        if outcome.type is OutcomeType.NOMINAL:
            odds_of = f"each level against {outcome.name} = {outcome.levels[0]}"
        elif outcome.type is OutcomeType.ORDINAL:
            odds_of = f"a higher level of {outcome.name}"
        return EffectMeasure(str(ratio), "ratio", is_marginal=False, odds_of=odds_of)
    link = model.predictor.link
    name = "difference" if link.is_identity else f"difference on the {link.name} scale"
    return EffectMeasure(name, "difference", is_marginal=False)


def choose_measure(model: Fitted, measure: str | None) -> EffectMeasure:
    if measure is None and not model.predictor.compares_means:
        return conditional_measure(model)
    measure = "ratio" if measure is None else measure
    check_choice("measure", measure, MEASURES)
    require_means(model)
    is_rate, outcome = has_exposure(model), model.outcome
    is_risk = not is_rate and (outcome.has_events or outcome.is_binary)
    is_risk = is_risk or len(model.predictor.names) > 1
    if measure in ("difference", "ratio"):
        quantity = "rate" if is_rate else "risk" if is_risk else "mean"
        return EffectMeasure(f"{quantity} {measure}", measure, is_marginal=True, is_rate=is_rate)
    if not is_risk:
        raise GlmReportError(
            f"measure={measure!r} compares risks, which this model does not predict. Use "
            "'difference' or 'ratio'."
        )
    name = "number needed to treat" if measure == "nnt" else "odds ratio"
    return EffectMeasure(name, measure, is_marginal=True)
