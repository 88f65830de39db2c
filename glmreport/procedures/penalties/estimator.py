"""The penalty as a step of model building."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmreport.data.columns import Ints, Mask
from glmreport.display.numbers import count, counted, significant
from glmreport.display.progress import progress
from glmreport.display.result import Result
from glmreport.engine.newton import MOST_STEPS, NotConverged
from glmreport.engine.rows import Rows
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError
from glmreport.formula import Design
from glmreport.kinds.glm.estimator import Glm
from glmreport.kinds.glm.families import NegativeBinomial
from glmreport.kinds.glm.solving.estimate import estimate_all
from glmreport.kinds.glm.solving.shape import best_shape
from glmreport.model import About, Fitted, Sample
from glmreport.model.observations import Observations
from glmreport.model.parameters import Aliasing
from glmreport.model.preparation import prepare
from glmreport.model.refits import Tick
from glmreport.procedures.base import Procedure, independent_units
from glmreport.procedures.biased import BiasedFit
from glmreport.procedures.options import Penalty, named_terms
from glmreport.procedures.penalties.folds import check_training_outcomes, inner_folds
from glmreport.procedures.penalties.path import STRENGTHS, Path, follow
from glmreport.procedures.penalties.problems import Problems, Standardised
from glmreport.procedures.penalties.results import penalty_path, tuning

MOST_CELLS = 2**28  # of the design, which is held dense


@dataclass(frozen=True, eq=False)
class Penalising(Procedure):
    inner: Glm
    options: Penalty

    option = "penalty"

    def __post_init__(self) -> None:
        if type(self.inner) is not Glm:
            raise GlmReportError(
                "penalty= is for generalised linear models with one equation, and with no random "
                "effects, matched sets or Firth's penalty. Use select= with this kind of model."
            )
        family, formula = self.inner.family, self.recipe.formula
        if family.has_boundary:
            raise GlmReportError(
                f"penalty= is not offered with the {family.link.name} link, under which a "
                f"{family.name} fit can leave the outcome's range. Use the default link."
            )
        if not formula.has_intercept:
            raise GlmReportError(
                "penalty= centres the columns, so it needs the intercept. Keep it."
            )
        if self.recipe.has_sandwich and not (
            self.recipe.is_sampled or "cluster" in self.recipe.per_row
        ):
            option = "survey_strata" if "survey_strata" in self.recipe.per_row else "cov"
            raise GlmReportError(f"A penalised fit has no standard errors. Leave {option}= out.")
        if 0 < len(formula.terms) == len(named_terms(formula, self.options.always)):
            raise GlmReportError("always= names every term, so leave penalty= out.")

    @serial_blas
    @np.errstate(all="ignore")
    def fit(self, sample: Sample) -> "PenalisedFit":
        used, design, outcome, rows = prepare(self.recipe, sample)
        if rows.nrows * rows.ncols > MOST_CELLS:
            raise GlmReportError(
                f"{counted(rows.nrows, 'row')} by {counted(rows.ncols, 'column')} are past the "
                f"{count(MOST_CELLS)} cells that penalty= takes. Use fewer rows or columns."
            )
        penalty, columns, folds = self.options, Standardised.of(rows), None
        if penalty.strength is None:
            units = self._units(sample, used, columns.rows, outcome.is_binary)
            folds = inner_folds(
                columns.rows, units, penalty.folds, penalty.seed, outcome.has_events
            )
            check_training_outcomes(folds, self.inner.family.escapes(rows.y))
        with progress(STRENGTHS, "Penalising", is_open_ended=True) as tick:
            found = self._solve(columns.rows, self._penalised(design), folds, tick)
        size = rows.ncols
        aliasing = Aliasing(np.zeros(size, bool), np.empty((0, size)), np.ones(size))
        parts = rows, found.problem.family, columns.to_design(found.theta), aliasing
        return PenalisedFit(self, sample, used, design, outcome, *parts, found)

    def cost(self, model: Fitted) -> float:
        rows, columns = model.nrows, len(model.design.labels)
        path = 0.02 + 2.5e-7 * rows * columns + 1e-7 * min(rows, columns) ** 2 * columns
        return path * (self.options.folds / 10 if self.options.strength is None else 0.3)

    def _units(self, sample: Sample, used: Ints | None, rows: Rows, is_binary: bool) -> Ints:
        """Of standardised rows. There is no fit yet, so the path's first direction ranks them."""
        cells = Observations(
            rows.y, None, None, None, rows.cluster, is_binary and rows.trials is None
        )
        scores = rows.x.times(rows.x.sums(rows.y - rows.y.mean()))
        units = independent_units(self.recipe, sample, used, cells, scores)
        return np.arange(rows.nrows) if units is None else units

    def _penalised(self, design: Design) -> Mask:
        free = named_terms(design.formula, self.options.always)
        chosen = np.zeros(len(design.labels), bool)
        for term in design.terms:
            chosen[term.span] = frozenset(term.variables) not in free
        return chosen

    def _solve(self, rows: Rows, is_penalised: Mask, folds: Ints | None, tick: Tick) -> Path:
        """Of standardised rows."""
        free = estimate_all(replace(rows, x=rows.x.keep(~is_penalised)), self.inner.family)
        if free.separation or free.basis.aliased.any():
            raise GlmReportError(
                "The terms in always= are aliased, or separate the outcome, so without a penalty "
                "they have no estimates. Name fewer."
            )
        start, family = np.zeros(rows.ncols), free.family
        start[~is_penalised] = free.basis.to_design(free.theta)
        # The shape without the predictors is too small, so the strength is tuned again with theirs.
        for _ in range(2 if isinstance(family, NegativeBinomial) and folds is not None else 1):
            problems = Problems.of(rows, family, self.options.mix, is_penalised, folds)
            found = _with_shape(follow(problems, start, self.options, is_penalised, folds, tick))
            family = found.problem.family
        return found


def _with_shape(found: Path) -> Path:
    """Any shape's maximum likelihood and the coefficients in turn, at one strength."""
    for _ in range(MOST_STEPS):
        if not isinstance(family := found.problem.family, NegativeBinomial):
            return found
        shape, _ = best_shape(found.problem.rows, family, found.theta, family.shape)
        if math.isclose(1 / shape, 1 / family.shape, rel_tol=1e-7, abs_tol=1e-9):
            return found
        found = found.settled(replace(found.problem, family=replace(family, shape=shape)))
    raise NotConverged


@dataclass(frozen=True, eq=False)
class PenalisedFit(BiasedFit):
    estimator: Penalising
    path: Path

    @property
    def strength(self) -> float:
        return self.path.strength

    @property
    def selected(self) -> tuple[str, ...]:
        return tuple(term.label for term in self.design.terms if self.coef[term.span].any())

    @cached_property
    @serial_blas
    def df_effective(self) -> float:
        """The trace of the hat matrix. Under the lasso, that counts the coefficients kept."""
        problem, theta = self.path.problem, self.path.theta
        active = (theta != 0) | (np.arange(len(theta)) == 0)
        ridge = self.strength * problem.ridge[0, active]
        if not ridge.any():
            return float(active.sum())
        information = self.family.derivatives(problem.rows.eta(theta), problem.rows.y)[1]
        root = problem.rows.x.dense[:, active] * np.sqrt(information * problem.weights[0])[:, None]
        free = np.linalg.qr(root[:, ridge == 0])[0]
        root = root[:, ridge > 0] / np.sqrt(ridge[ridge > 0])
        squares = np.linalg.svd(root - free @ (free.T @ root), compute_uv=False) ** 2
        return float(free.shape[1] + (squares / (1 + squares)).sum())

    @cached_property
    def about(self) -> About:
        penalty = self.estimator.options
        about = self.described(penalty.name, "penalised likelihood", penalty.name.capitalize())
        building = f"The {penalty.name} penalty shrank the coefficients to limit overfitting"
        if penalty.mix:
            building += f", and kept {len(self.selected):,} of {counted(len(self.terms), 'term')}"
        methods = " ".join(self._methods())
        return replace(
            about, methods=methods, building=f"{building}.", chooses_terms=penalty.mix > 0
        )

    def _methods(self) -> Iterator[str]:
        penalty = self.estimator.options
        mix = "" if penalty.mix in (0, 1) else f" (mix {penalty.mix:g})"
        spared = f", except those of {', '.join(penalty.always)}" if penalty.always else ""
        yield f"The {penalty.name} penalty{mix} applied to the standardised columns{spared}."
        strength = f"Its strength, {significant(self.strength, 3)} on glmnet's scale,"
        if penalty.strength is not None:
            yield f"{strength} was given."
            return
        rule = "gave the least deviance"
        if penalty.rule == "1se":
            rule = "was the greatest within one standard error of the least deviance"
        whole = ", with clusters kept whole" if "cluster" in self.recipe.per_row else ""
        yield (
            f"{strength} {rule} in {self.path.folds}-fold cross-validation (seed "
            f"{penalty.seed}){whole}."
        )

    def cautions(self) -> Iterator[str]:
        if self.terms and not self.selected:
            yield "The penalty removed every term, so all rows have the same prediction."

    @cached_property
    def steps(self) -> Mapping[str, Result]:
        if not self.terms:
            return {}
        steps = {"penalty": penalty_path(self, self.estimator.options, self.path)}
        return steps | {"tuning": tuning(self.path)} if self.path.folds else steps
