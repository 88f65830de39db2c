"""A fit's tables, tests, effects and checks, each of which is a function in `inference/`."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import pandas as pd

from glmreport import inference
from glmreport.display.hints import check_options
from glmreport.display.result import Result
from glmreport.errors import GlmReportError, warn
from glmreport.model import Fitted
from glmreport.model.capabilities import RandomEffects

P = ParamSpec("P")
T = TypeVar("T")


def _method(
    function: Callable[Concatenate[Fitted, P], T], name: str = "", is_bare: bool = False
) -> Callable[Concatenate[Any, P], T]:
    """A function of a model as a method of a fit, with its own signature and docstring.

    A bare table has no notes to carry the model's caveats, which therefore become warnings.
    """

    @wraps(function)
    def method(self: Any, /, *arguments: P.args, **given: P.kwargs) -> T:
        for caveat in self._model.about.caveats if is_bare else ():
            warn(caveat)
        return function(self._model, *arguments, **given)

    method.__module__, method.__name__ = __name__, name or function.__name__
    method.__qualname__ = f"InferenceMethods.{method.__name__}"  # by which it is pickled
    return method


class JediNames:
    # Jedi finds a docstring through an import, but not through an assignment. It alone reads this
    # branch, which Python and type checkers know to be dead, and then looks in no later base.
    if sys.platform == "jedi":
        from glmreport.inference import (
            adjusted_predictions,
            anova,
            binned_residuals,
            compare_links,
            confint,
            contrasts,
            dose,
            excess_zeros,
            influence,
            marginal_effects,
            odds_ratios,
            overdispersion,
            partial_eta_squared,
            proportional_odds,
            pseudo_r2,
            qq,
            ratio_curve,
            ratios,
            residuals,
            standardised,
            subgroups,
            vif,
            wald_test,
        )
        from glmreport.inference import coefficient_table as table
        from glmreport.inference import forest_plot as plot


class InferenceMethods(Result):
    """The part of `Fit` that describes and tests it."""

    _model: Fitted

    table = _method(inference.coefficient_table, "table", is_bare=True)
    confint = _method(inference.confint, is_bare=True)
    odds_ratios = _method(inference.odds_ratios, is_bare=True)
    ratios = _method(inference.ratios, is_bare=True)
    plot = _method(inference.forest_plot, "plot")
    standardised = _method(inference.standardised)
    compare_links = _method(inference.compare_links)
    pseudo_r2 = _method(inference.pseudo_r2)
    partial_eta_squared = _method(inference.partial_eta_squared)

    anova = _method(inference.anova)
    wald_test = _method(inference.wald_test)

    contrasts = _method(inference.contrasts)
    ratio_curve = _method(inference.ratio_curve)
    subgroups = _method(inference.subgroups)
    dose = _method(inference.dose)
    marginal_effects = _method(inference.marginal_effects, is_bare=True)
    adjusted_predictions = _method(inference.adjusted_predictions)

    residuals = _method(inference.residuals)
    binned_residuals = _method(inference.binned_residuals)
    qq = _method(inference.qq)
    influence = _method(inference.influence)
    vif = _method(inference.vif)
    overdispersion = _method(inference.overdispersion)
    excess_zeros = _method(inference.excess_zeros)
    proportional_odds = _method(inference.proportional_odds)

    @property
    def r2(self) -> float:
        """The share of the variance that a linear model explains; NaN for other models."""
        return inference.r2(self._model)

    @property
    def adjusted_r2(self) -> float:
        """`r2`, adjusted for the number of coefficients."""
        return inference.adjusted_r2(self._model)

    @property
    def events_per_parameter(self) -> float:
        """The rarer outcome's count per coefficient beside the intercept; NaN without events."""
        return inference.events_per_parameter(self._model)

    def describe(
        self, level: float = 0.95, *, by: object = None, **options: Any
    ) -> inference.Description | inference.TableOne:
        """The variables by outcome, their correlations, and the crude two-by-two tables.

        With `by`, Table 1 of the fitted rows, which takes `summary`, `tests` and `seed`.
        """
        check_options("describe()", options, ("level", "by", "summary", "tests", "seed"))
        if by is not None:
            return inference.describe_fitted(self._model, by, **options)
        if options:
            raise GlmReportError(f"{min(options)}= is for Table 1. Name its groups in by=.")
        return inference.describe(self._model, level)

    def dropped(self) -> inference.TableOne:
        """The rows dropped for missing values, beside those kept."""
        return inference.dropped_against_kept(self._model)

    def variances(self, level: float = 0.95) -> pd.DataFrame:
        """A mixed model's SDs and correlations, with profile intervals: `estimate lower upper`."""
        return self._random_effects.variances(level)

    def intraclass(self, level: float = 0.95) -> pd.DataFrame:
        """Each factor's intraclass correlation and, under the logit link, median odds ratio."""
        return self._random_effects.intraclass(level)

    def group_effects(self, level: float = 0.95) -> Any:
        """Each group's random effects with their intervals. `.plot()` is the caterpillar plot."""
        return self._random_effects.group_effects(level)

    def rootogram(self) -> Any:
        """Of a zero-inflated or hurdle model: each count's observed and expected frequency."""
        return self._model.diagnostics.rootogram()

    @property
    def _random_effects(self) -> RandomEffects:
        if random := self._model.random_effects:
            return random
        raise self._model.lacks("random effects. Add a term such as (1 | site)")
