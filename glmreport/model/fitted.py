"""The third interface: a model with the rows that it was fitted to."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.display.result import Result
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import Rows, Sums
from glmreport.errors import NotOffered
from glmreport.formula import Design
from glmreport.model.about import About, Exhibit
from glmreport.model.capabilities import Diagnostics, Likelihood, ParallelSlopes, RandomEffects
from glmreport.model.fitted_rows import FittedRows
from glmreport.model.parameters import Covariance, Hypothesis, Parameters
from glmreport.model.predictor import Predictor
from glmreport.model.predictor.encoding import Encoding, matrices
from glmreport.model.predictor.equations import ModelTerm
from glmreport.model.recipe import Change

if TYPE_CHECKING:
    from glmreport.model.scoring import Scored


@dataclass(frozen=True, eq=False)
class Fitted(FittedRows):
    """A kind supplies `rows`, `predictor` and `about`, and overrides what else it can do.

    Whatever needs another pass over the rows is computed when it is first asked for.
    """

    name: str | None = field(default=None, kw_only=True)  # among several, if the user gave one

    @property
    @abstractmethod
    def predictor(self) -> Predictor: ...

    @property
    @abstractmethod
    def about(self) -> About: ...

    @property
    def parameters(self) -> Parameters:
        return self.predictor.parameters

    @property
    def terms(self) -> tuple[ModelTerm, ...]:
        return self.predictor.terms

    def method_notes(self) -> Iterable[str]:
        """What a reader must know that is particular to this kind."""
        return ()

    def cautions(self) -> Iterable[str]:
        """What belongs on a report's first page. It may repeat some of the `method_notes`."""
        return ()

    def exhibits(self) -> Iterable[Exhibit]:
        """The tables and plots that only this kind has."""
        return ()

    # How it was built

    @property
    def steps(self) -> Mapping[str, Result]:
        """What each step of model building did, by its name."""
        return {}

    @property
    def candidates(self) -> "Fitted":
        """The model of the same rows with every term, before any selection."""
        return self

    @property
    def selected(self) -> tuple[str, ...]:
        """The labels of the `candidates`' terms that bear on a prediction."""
        return tuple(term.label for term in self.terms)

    @property
    def strength(self) -> float | None:
        return None

    @property
    def is_given(self) -> bool:
        """Whether nothing was estimated from these rows, so that none of them flatters it."""
        return not len(self.parameters) and not self.parameters.ancillary

    @property
    def own_rows(self) -> "Scored | None":
        """Of a model from elsewhere: its rows here, which were scored as new data."""
        return None

    @property
    def development_mean(self) -> float | None:
        """`mean_outcome` in the data that gave the estimates, if that is known."""
        return self.mean_outcome

    @property
    def column_labels(self) -> Mapping[str, str]:
        return self.frame.labels

    @property
    def column_units(self) -> Mapping[str, str]:
        return {}

    # The fitted values

    def matrices(self) -> list[Matrix]:
        """The fitted rows in each equation's design."""
        return matrices(self._encoding())

    def linear(self) -> Floats:
        """The fitted rows' linear predictors, by equation."""
        return self.predictor.linear(self._encoding())

    def _encoding(self) -> Encoding:
        return self.predictor.encode(self.used_columns(), self.nrows)

    def means(self) -> Floats:
        """The fitted values, by prediction."""
        return self.predictor.means(self.linear())

    def total(self, work: Callable[[Rows, Floats], Sums]) -> Sums:
        """`Rows.total`, for work that also takes the rows' linear predictors."""
        return work(self.rows, self.linear())

    # How well it fits. A statistic that the kind lacks is NaN.

    @property
    def df_resid(self) -> int:
        return self.nobs - self.rank

    @property
    def rank(self) -> int:
        return self.parameters.rank

    @property
    def df_effective(self) -> float:
        """How many parameters share in the overfitting: those kept, and less under a penalty."""
        return self.rank

    @property
    def df_model(self) -> int:
        """The parameters that the model without predictors lacks."""
        return self.rank - int((~self.predictor.parameters_of(self.terms)).sum())

    @property
    def deviance(self) -> float:
        return -2 * self.loglik

    @property
    def null_deviance(self) -> float:
        return -2 * self.null_loglik

    @property
    def has_loglik(self) -> bool:
        return not math.isnan(self.loglik)

    @property
    def maximises_loglik(self) -> bool:
        """Whether the estimates maximise `loglik` itself, with no penalty."""
        return self.has_loglik and not (self.likelihood and self.likelihood.is_penalised)

    @property
    def loglik(self) -> float:
        return math.nan

    @property
    def null_loglik(self) -> float:
        return math.nan

    @property
    def df_loglik(self) -> int:
        """The parameters that AIC counts."""
        return self.rank + len(self.parameters.ancillary)

    @property
    def aic(self) -> float:
        return 2 * self.df_loglik - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.nobs) * self.df_loglik - 2 * self.loglik

    @property
    def estimates_dispersion(self) -> bool:
        return False

    @property
    def pearson_dispersion(self) -> float:
        return math.nan

    @property
    def dispersion(self) -> float:
        return self.pearson_dispersion if self.estimates_dispersion else 1.0

    @property
    def residual_dispersion(self) -> float:
        """`dispersion`, even where the likelihood includes it and so no statistic needs it."""
        return self.dispersion

    @property
    def fits_exactly(self) -> bool:
        """Whether the residuals are no more than rounding error."""
        return self.deviance <= 1e-14 * self.null_deviance or not self.dispersion > 0

    # Separation

    @property
    def lone_separators(self) -> Mask:
        """The parameters whose columns separate some rows with no help from the others."""
        return np.zeros(len(self.parameters), bool)

    @property
    def separated(self) -> Mask:
        """The parameters to blame for separation. All those left open, if none stands out."""
        named = np.isinf(self.parameters.values) | self.lone_separators
        stands_out = (named & self.predictor.parameters_of(self.terms)).any()
        return named if stands_out else named | self.parameters.left_open

    # Other models

    def named(self, name: str | None) -> "Fitted":
        """A copy that keeps whatever was computed already."""
        named = copy(self)
        vars(named)["name"] = name
        return named

    def refit(self, rows: Ints) -> "Fitted":
        """A fit from scratch on some of the fitted rows."""
        return self.estimator.fit(self.sample.take(rows if self.used is None else self.used[rows]))

    def with_formula(self, change: Change) -> "Fitted":
        """Another formula of the same columns, on the same rows and so with the same knots."""
        return self.refit_with(change)

    def refit_with(self, change: Change) -> "Fitted":
        """`with_formula`, with any of the data's columns. Values are imputed afresh.

        After a selection, the change is to the terms that were kept, and none is selected again.
        """
        self.require_rows("A refit with another formula", "Use update().")
        estimator = self.estimator.with_formula(change, self.frame.names)
        sample = self.sample.reading(estimator.recipe.formula)
        if self.used is not None:
            sample = replace(sample, eligible=np.isin(np.arange(sample.nrows), self.used))
        return estimator.fit(sample)

    def shares_rows(self, other: "Fitted") -> bool:
        """Whether the same rows were fitted, with the same outcomes and weights."""
        if self.partitions:
            return self.partitions.shares_rows(other)
        if other.partitions:
            return False
        return np.array_equal(self.positions, other.positions) and self.rows.is_like(other.rows)

    def contains(self, small: "Fitted") -> bool:
        """Whether a model of the same rows is a special case of this one, as its formula shows."""
        ours, theirs = self.predictor, small.predictor
        return (
            (self.about.family, ours.link) == (small.about.family, theirs.link)
            and set(theirs.parameters.labels) <= set(ours.parameters.labels)
            and ours.designs.keys() == theirs.designs.keys()
            and all(_extends(ours.designs[name], each) for name, each in theirs.designs.items())
        )

    def contains_on_boundary(self, small: "Fitted") -> bool:
        """Whether `small` is a special case in which one variance is 0, the end of its range.

        The two log likelihoods must then be on one scale.
        """
        return False

    def variances_beyond(self, small: "Fitted") -> int:
        """How many variances are 0 in `small`, if that is a special case of this model."""
        return int(self.contains_on_boundary(small))

    def comparable_with(self, models: Sequence["Fitted"]) -> "Fitted":
        """This model, refitted if its likelihood is approximated otherwise than theirs."""
        return self

    def restriction(self, small: "Fitted") -> Hypothesis:
        """A model that this one contains, as a hypothesis about its parameters."""
        return self.parameters.pinning(~np.isin(self.parameters.labels, small.parameters.labels))

    # Capabilities

    def lacks(self, what: str) -> NotOffered:
        return NotOffered(f"A fit by {self.about.name} has no {what}.")

    @property
    def likelihood(self) -> Likelihood | None:
        """None where only Wald's tests and intervals hold."""
        return None

    @property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics(self)

    @property
    def parallel_slopes(self) -> ParallelSlopes:
        raise self.lacks("thresholds, and so no test of proportional odds")

    @property
    def random_effects(self) -> RandomEffects | None:
        return None

    def predictor_for(self, random: str | None) -> Predictor:
        """`predictor` is for new groups. By default this uses the effects of known ones."""
        if random is not None:
            raise self.lacks("random effects for random= to apply to. Leave it out")
        return self.predictor

    def with_design(self, design: Design) -> "Fitted":
        """The same rows fitted in another design."""
        raise self.lacks("refit with other columns, which this test needs. Use type=2")

    def crude_covariance(self, exposed: Mask) -> Covariance:
        """Of a logistic regression on one indicator, with this model's weights and sandwich."""
        raise self.lacks("robust interval for a crude odds ratio")

    def with_link(self, link: str) -> "Fitted":
        raise self.lacks("counterpart under another link. Fit each model, and use compare()")


def _extends(big: Design, small: Design) -> bool:
    """Whether columns that have the same labels in both are the same columns."""
    ours, theirs = big.formula, small.formula
    return (
        {node.text for node in ours.offsets} == {node.text for node in theirs.offsets}
        and ours.functions == theirs.functions
        and all(big.transforms.get(text) == each for text, each in small.transforms.items())
        and all(
            text in big.variables and big.variables[text].levels == each.levels
            for text, each in small.variables.items()
        )
    )
