"""What further predictors add to a model of a yes/no outcome."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmreport import inference
from glmreport.accuracy.fitted import require_risks
from glmreport.accuracy.options import share_list
from glmreport.data.columns import Floats
from glmreport.display import numbers
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.errors import GlmReportError
from glmreport.inference.hypotheses.methods import Test
from glmreport.model import Fitted
from glmreport.plots import Axes
from glmreport.validation.measures.base import Measure, Values
from glmreport.validation.measures.risks import AUC, BRIER, Risks
from glmreport.validation.schemes.comparison import ValidationComparison, cross_validate_together

if TYPE_CHECKING:
    from glmreport.validation.evidence import Evidence
    from glmreport.validation.held_out import HeldOut


@dataclass(frozen=True, eq=False)
class NetBenefit(Measure):
    threshold: float

    def _gains(self, risks: Risks) -> Floats:
        odds = self.threshold / (1 - self.threshold)
        return np.asarray((risks.mean >= self.threshold) * (risks.y - odds * (1 - risks.y)))

    def of(self, risks: Risks) -> Floats:
        return risks.average(self._gains(risks))

    def influence(self, risks: Risks, values: Values) -> Floats:
        return self._gains(risks) - values[self.name]

    def df(self, unevenness: float) -> float:
        return math.inf

    def paired_variance(self, variance: float, evidence: "Evidence", *held: "HeldOut") -> float:
        """Two models that treat everyone here alike may still differ on the next observation."""
        stake = max(self.threshold / (1 - self.threshold), 1) / sum(evidence.sizes)
        return super().paired_variance(variance, evidence) + stake**2


@dataclass(frozen=True, eq=False, repr=False)
class AddedValue(Result):
    """What the larger of two nested models adds: by a test, and in validation."""

    test: Test | None  # of the larger model against the base
    fraction_new: float  # of the larger model's likelihood-ratio chi-square, which the base lacks
    validation: ValidationComparison
    notes: tuple[str, ...]
    _measures: tuple[Measure, ...]

    def table(self) -> pd.DataFrame:
        """Each validated measure: `base larger difference lower upper`."""
        names = [each.name for each in self._measures]
        base, larger = (each.table()["estimate"] for each in self.validation.validations)
        gaps = self.validation.differences().set_index("measure")[["difference", "lower", "upper"]]
        return pd.DataFrame({"base": base, "larger": larger}).join(gaps).loc[names]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Both validated ROC curves."""
        return self.validation.plot(ax, label=label)

    def blocks(self) -> Sequence[Block]:
        rows = []
        for measure, line in zip(self._measures, self.table().to_numpy(), strict=True):
            *cells, lower, upper = map(measure.format, line)
            rows.append(Row((measure.label, *cells, numbers.interval(lower, upper))))
        level = numbers.confidence(self.validation.validations[0].level)
        header = ("Measure", "Base", "Larger", "Difference", f"{level} CI")
        text = ""
        if test := self.test:
            text = (
                f"By the {test.method.name} test, {test.method.symbol} is "
                f"{numbers.fixed(test.statistic)} on {test.df} df ({numbers.p_phrase(test.p)})."
            )
        if not math.isnan(self.fraction_new):
            text += (
                f" Of the larger model's information, {numbers.percent(self.fraction_new)} is new."
            )
        table = Table("Added value", header, rows, footnote=self.validation.description)
        return [table, text.strip()]


def added_value(base: Fitted, larger: Fitted, thresholds: object, **options: Any) -> AddedValue:
    require_risks(base)
    require_risks(larger)
    compared = inference.compare([base, larger])
    small, big = compared.models
    test = compared.tests[1]
    # Penalised models have no test, but their validated differences hold.
    has_more = {*small.parameters.labels} < {*big.parameters.labels}
    if not (big.rank > small.rank if test else has_more):
        raise GlmReportError(
            "added_value() takes a base model and then one that adds predictors to it. For models "
            "that are not nested, use gr.cross_validate(a, b)."
        )
    risks = [big.mean_outcome] if thresholds is None else share_list("thresholds", thresholds)
    if max(risks) >= 1 or min(risks) <= 0:
        raise GlmReportError("thresholds= are risks between 0 and 1, such as [0.1, 0.2].")
    benefits = tuple(
        NetBenefit(f"net_benefit_{risk:.4g}", f"Net benefit at {numbers.rate(risk)}", risk)
        for risk in {f"{each:.4g}": float(each) for each in sorted(risks)}.values()
    )
    validated = cross_validate_together([base, larger], benefits, **options)
    fraction = math.nan
    if test and big.has_loglik and not big.recipe.has_sandwich and big.loglik > big.null_loglik:
        fraction = (big.loglik - small.loglik) / (big.loglik - big.null_loglik)
    notes = tuple(dict.fromkeys((*compared.notes, *validated.notes)))
    return AddedValue(test, fraction, validated, notes, (AUC, BRIER, *benefits))
