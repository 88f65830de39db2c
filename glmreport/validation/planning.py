"""The rows that a risk model needs, by Riley and others' three criteria (Stat Med 2019)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from glmreport.display.hints import with_hints
from glmreport.display.numbers import count, counted, fixed, rate, significant
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.errors import GlmReportError, check_count, check_fraction

OPTIMISM = 0.05  # in Nagelkerke's R²
NODES = 120


@dataclass(frozen=True, eq=False, repr=False)
class SampleSize(Result):
    """The observations that a risk model needs, by Riley's criteria."""

    parameters: int
    prevalence: float
    cox_snell: float
    shrinkage: float
    margin: float
    notes: tuple[str, ...]

    @property
    def n(self) -> int:
        """The fewest rows that meet all three criteria."""
        return max(self._sizes().values())

    @property
    def events(self) -> int:
        """The events expected among `n` observations."""
        return math.ceil(self.n * self.prevalence)

    def table(self) -> pd.DataFrame:
        """For the criteria `shrinkage`, `optimism` and `risk`: `n events_per_parameter`."""
        sizes = pd.Series(self._sizes()).rename_axis("criterion")
        per_parameter = sizes * self.prevalence / self.parameters
        return pd.DataFrame({"n": sizes, "events_per_parameter": per_parameter})

    def _sizes(self) -> dict[str, int]:
        def for_shrinkage(factor: float) -> int:
            return math.ceil(self.parameters / ((factor - 1) * math.log1p(-r2 / factor)))

        r2, share = self.cox_snell, self.prevalence
        return {
            "shrinkage": for_shrinkage(self.shrinkage),
            "optimism": for_shrinkage(r2 / (r2 + OPTIMISM * _greatest_cox_snell(share))),
            "risk": math.ceil((1.96 / self.margin) ** 2 * share * (1 - share)),
        }

    def blocks(self) -> Sequence[Block]:
        aims = (
            f"Slopes need shrinking by no more than a factor of {self.shrinkage:g}",
            f"Nagelkerke's R² is optimistic by no more than {OPTIMISM:g}",
            f"The overall risk is known to within {self.margin:g}",
        )
        rows = [
            Row([aim, count(n), fixed(each, 1)], "marked" if n == self.n else "plain")
            for aim, (_, n, each) in zip(aims, self.table().itertuples(), strict=True)
        ]
        return [
            Table("Sample size for a risk model", ["Criterion", "n", "Events per parameter"], rows),
            f"At least {counted(self.n, 'observation')} ({counted(self.events, 'event')}), for "
            f"{counted(self.parameters, 'candidate parameter')}, a prevalence of "
            f"{rate(self.prevalence)} and a Cox-Snell R² of {significant(self.cox_snell, 3)}.",
        ]


@with_hints
def sample_size(
    *,
    parameters: int,
    prevalence: float,
    auc: float | None = None,
    cox_snell: float | None = None,
    shrinkage: float = 0.9,
    margin: float = 0.05,
) -> SampleSize:
    """The observations needed to develop a model of a yes/no outcome, as in R's pmsampsize.

    parameters: every candidate coefficient but the intercept, even those that selection may drop.
    auc, cox_snell: one of them, as expected on new data.
    shrinkage: the least calibration slope to expect.
    margin: of the 95% interval for the overall risk.
    """
    check_count("parameters", parameters)
    fractions = {"prevalence": prevalence, "shrinkage": shrinkage, "margin": margin}
    for name, value in fractions.items():
        check_fraction(name, value)
    notes = []
    if auc is not None and cox_snell is None:
        check_fraction("auc", auc)
        if auc < 0.5 + 1e-4:
            raise GlmReportError(f"auc={auc} is no better than chance. Give one above 0.5.")
        cox_snell = _cox_snell_of(auc, prevalence)
        notes.append(
            f"The R² follows from an AUC of {auc:g} if the linear predictor is normal, with one "
            "variance, among events and among non-events."
        )
    elif cox_snell is None or auc is not None:
        raise GlmReportError(
            "Give the performance that you expect as auc= or cox_snell=, not both."
        )
    check_fraction("cox_snell", cox_snell)
    if cox_snell >= (greatest := _greatest_cox_snell(prevalence)):
        raise GlmReportError(
            f"At this prevalence a Cox-Snell R² is below {significant(greatest, 3)}. If "
            f"{cox_snell:g} is Nagelkerke's, multiply it by that."
        )
    if cox_snell >= shrinkage:
        raise GlmReportError(f"shrinkage={shrinkage} must be above the R², {cox_snell:.3g}.")
    return SampleSize(int(parameters), prevalence, cox_snell, shrinkage, margin, tuple(notes))


def _greatest_cox_snell(prevalence: float) -> float:
    loglik = prevalence * math.log(prevalence) + (1 - prevalence) * math.log1p(-prevalence)
    return -math.expm1(2 * loglik)


def _cox_snell_of(auc: float, prevalence: float) -> float:
    """By quadrature, where pmsampsize simulates a million rows."""
    gap = math.sqrt(2) * ndtri(auc)
    nodes, weights = np.polynomial.hermite_e.hermegauss(NODES)
    gain = 0.0
    for share in (prevalence, 1 - prevalence):
        log_odds = logit(share) + gap * nodes + gap**2 / 2  # of the class that the row is in
        loglik = -np.average(np.logaddexp(0, -log_odds), weights=weights)
        gain += share * (loglik - math.log(share))
    return -math.expm1(-2 * gain)
