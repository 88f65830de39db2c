"""The estimator, its fit and its predictor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn, Self, cast

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.display.numbers import count, counted
from glmreport.engine.basis import ROUNDING, find_basis
from glmreport.engine.links import LINKS
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import Rows, Summable, in_memory
from glmreport.errors import GlmReportError, NotOffered, check_choice
from glmreport.formula import Design
from glmreport.kinds.base.coordinates import Coordinates
from glmreport.kinds.base.fitted import SummedEstimator, SummedFit
from glmreport.kinds.base.maximum import Maximum, find_maximum
from glmreport.kinds.base.predictor import FarPredictor
from glmreport.kinds.conditional.likelihood import ConditionalLikelihood, choose
from glmreport.kinds.conditional.sets import Sets, arrange, count_members, with_columns
from glmreport.model import (
    About,
    Diagnostics,
    Fitted,
    Outcome,
    OutcomeType,
    Predictor,
    Ratio,
    Sample,
)
from glmreport.model.preparation import prepare
from glmreport.model.recipe import Change
from glmreport.model.sample import with_sets

NO_RISKS = (
    "A conditional logistic regression has no absolute risks, since each matched set's own odds "
    "are never estimated. Use odds_ratios(), or predict(type='link') to compare rows of one set."
)


class Conditional(SummedEstimator):
    def __post_init__(self) -> None:
        super().__post_init__()
        options = self.recipe.per_row
        if "weights" in options or len(self.recipe.formula.outcome_nodes) == 2:
            raise GlmReportError(
                "strata() needs a yes/no outcome, without weights=. Give the cases and the "
                "controls separate rows, with any counts of them in freq=."
            )
        if "survey_strata" in options and "cluster" not in options:
            raise GlmReportError(
                "With strata(), survey_strata= needs cluster=. Give it the sampling units, or "
                "else the column of the matched sets."
            )

    @property
    def arguments(self) -> dict[str, Any]:
        return {"family": "binomial", "link": "logit"}

    def with_formula(self, change: Change, columns: Sequence[str] = ()) -> Self:
        changed = super().with_formula(change, columns)
        if changed.recipe.formula.strata != self.recipe.formula.strata:
            raise GlmReportError("A refit cannot change the matched sets. Use update().")
        return changed

    def fit(self, sample: Sample) -> "ConditionalFit":
        sample = with_sets(sample, self.recipe.formula)
        used, design, outcome, rows = prepare(self.recipe, sample)
        outcome = replace(outcome, type=OutcomeType.MATCHED)
        self._check_whole_sets(rows)
        estimate = self.estimate(rows, design, outcome)
        members = replace(rows, x=Matrix(np.empty((rows.nrows, 0))))
        design = design.with_intercept(shown=False)
        return ConditionalFit(self, sample, used, design, outcome, estimate, members)

    def _check_whole_sets(self, rows: Rows) -> None:
        assert rows.matched is not None
        given: dict[str, Floats | Ints | None] = {"cluster": rows.cluster}
        if self.recipe.is_sampled:
            given["sampling_weights"] = rows.weigh(1 / rows.copies())
        for option, values in given.items():
            if values is None or option not in self.recipe.per_row:
                continue
            of_set = np.empty(rows.matched.max() + 1)
            of_set[rows.matched] = values
            if not np.allclose(of_set[rows.matched], values, rtol=1e-12, atol=0):
                raise GlmReportError(
                    f"{option}= varies within a matched set, but sets are fitted whole. Give all "
                    "the rows of a set one value."
                )

    def cost(self, model: Fitted) -> float:
        """The recursion has a term for each member that a set might choose."""
        chosen = max(float(np.fmin(*count_members(model.rows)).mean()), 1.0)
        return 2e-3 + chosen * model.nrows * (2e-7 + 9e-10 * model.rank**2)

    def estimate(self, rows: Summable, design: Design, outcome: Outcome) -> Maximum:
        rows = in_memory(rows)
        x = rows.x.to_array()[:, 1:]  # the intercept cancels
        # A difference keeps the rounding error of the numbers that it was taken from.
        rounding = ROUNDING / 10 * np.abs(x[:: rows.nrows // 200 + 1]).mean(axis=0)
        if "cluster" not in self.recipe.per_row:
            rows = replace(rows, cluster=None)
        sets, differences = arrange(replace(rows, x=Matrix(x)))
        within = Rows(Matrix(differences), np.zeros(len(differences)))
        basis = find_basis(within, rounding)
        sets = with_columns(sets, basis.apply(within, overwrite=True).x.dense)
        pairs = max(int((g.chosen * (g.sizes - g.chosen)).max()) for g in sets.groups)
        loglik = ConditionalLikelihood(len(sets.groups[0].x), pairs)
        return find_maximum(loglik.surface(sets), Coordinates.of([basis]))


@dataclass(frozen=True, eq=False)
class ConditionalFit(SummedFit):
    members: Rows  # without their columns. The estimate's own rows are the sets.

    @property
    def rows(self) -> Rows:
        return self.members

    @cached_property
    def predictor(self) -> "ConditionalPredictor":
        rest = self.outcome, LINKS["logit"], self.sample.examples
        return ConditionalPredictor({"": self.design}, self.parameters, *rest)

    @cached_property
    def null_deviance(self) -> float:
        fit = self.estimate
        return float(fit.loglik.deviances(fit.summable, np.zeros((1, fit.rank)))[0])

    @cached_property
    def about(self) -> About:
        sets = len(count_members(self.rows)[0])
        by = " and ".join(self.recipe.formula.strata)
        return About(
            title="Conditional logistic model, within matched sets",
            name="conditional logistic regression",
            fitted_by=self.fitted_by,
            family="binomial",
            method="conditional",
            ratio=Ratio.ODDS,
            methods=f"The likelihood is the exact one, given the number of cases in each of "
            f"{counted(sets, 'matched set')} ({by}).",
            equation_note="Only differences between members of one matched set have a meaning: "
            "they are log odds ratios.",
            facts=(("Matched sets", f"{count(sets)}, by {by}"),),
            separation=self._separation(),
        )

    def _separation(self) -> tuple[str, str] | None:
        if not (found := self.estimate.separation):
            return None
        sets = counted(int(np.count_nonzero(found.signs)), "matched set")
        finding = f"Separation: the model tells cases from controls for certain in {sets}"
        return finding, "Merge rare levels, or use fewer predictors."

    def method_notes(self) -> Iterator[str]:
        cases, controls = count_members(self.rows)
        if (idle := cases * controls == 0).any():
            rows = counted(int((cases + controls)[idle].sum()), "row")
            yield (
                f"In {count(idle.sum())} of {counted(len(idle), 'matched set')} ({rows}) the "
                "outcome does not vary, so they carry no information."
            )

    def cautions(self) -> Iterator[str]:
        return self.method_notes()

    @cached_property
    def _chances(self) -> Floats:
        fit, chances = self.estimate, self.rows.y.copy()
        for group in cast(Sets, fit.summable).groups:
            found = choose(group, fit.theta + fit.far).chances
            is_real: Mask = group.first(group.sizes)
            chances[group.members[is_real]] = np.where(group.signs > 0, found, 1 - found)[is_real]
        return np.clip(chances, 0, 1)

    def means(self) -> Floats:
        """Each row's chance to be a case, given how many its set has."""
        return self._chances[None]

    @property
    def diagnostics(self) -> Diagnostics:
        return ConditionalDiagnostics(self)


class ConditionalDiagnostics(Diagnostics):
    def residuals(self, type: str, seed: int) -> Floats:
        check_choice("type", type, ("deviance", "pearson", "response"))
        y, (chances,) = self.model.rows.y, self.model.means()
        gap: Floats = y - chances
        if type == "deviance":
            return np.asarray(np.sign(gap) * np.sqrt(-2 * np.log1p(-np.abs(gap))))
        return gap if type == "response" else np.sign(gap) * np.sqrt(abs(gap) / (1 - abs(gap)))


class ConditionalPredictor(FarPredictor):
    """What is constant within sets adds nothing, and separation only orders the members."""

    is_relative = True

    def means(self, *given: Floats, **named: Floats) -> NoReturn:
        raise NotOffered(NO_RISKS)

    slopes = bounds = means

    def on_scale(self, scale: str) -> Predictor:
        if scale == "response":
            raise NotOffered(NO_RISKS)
        return super().on_scale(scale)

    def scores_in(self, eta: Floats, rows: Rows) -> Floats:
        """The linear predictor; and of a case, the controls of its set that it outranks, and all.

        A tie counts as half. Rows without a prediction tie with the rest of their set.
        """
        assert rows.matched is not None
        is_lost = np.bincount(rows.matched, np.isnan(eta[0]))[rows.matched] > 0
        own = np.where(is_lost, 0.0, eta[0])
        ranks = np.unique(own.round(9), return_inverse=True)[1]
        ties = np.unique(rows.matched * len(own) + ranks, return_inverse=True)[1]
        controls = rows.copies() * (1 - rows.y)
        tied, in_set = np.bincount(ties, controls), np.bincount(rows.matched, controls)
        below = (np.cumsum(tied) - tied / 2)[ties] - (np.cumsum(in_set) - in_set)[rows.matched]
        return np.array([own, rows.y * below, rows.y * in_set[rows.matched]])
