"""The estimator and its fit."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np

from glmreport.data.columns import Floats, Mask
from glmreport.display.numbers import counted
from glmreport.engine.basis import Basis, find_basis
from glmreport.engine.links import LINKS
from glmreport.engine.matrix import Matrix
from glmreport.engine.newton import NotConverged
from glmreport.engine.rows import Rows, Summable, in_memory
from glmreport.errors import GlmReportError
from glmreport.formula import Design, Encoded, Formula, learn, parse, second_equation, update
from glmreport.kinds.base.coordinates import Coordinates
from glmreport.kinds.base.fitted import SummedEstimator, SummedFit
from glmreport.kinds.base.maximum import FAR, SAME, Maximum, find_maximum, highest, maxima
from glmreport.kinds.base.refits import SummedLikelihood
from glmreport.kinds.zeros.diagnostics import ZerosDiagnostics
from glmreport.kinds.zeros.likelihood import ENDLESS, TwoDesigns, TwoParts
from glmreport.kinds.zeros.predictor import ZerosPredictor
from glmreport.kinds.zeros.starts import (
    FEW_ROWS,
    SECOND_START_ROWS,
    constant,
    nearest,
    null_start,
    starts,
)
from glmreport.model import (
    About,
    Diagnostics,
    Exhibit,
    Fitted,
    Hypothesis,
    Likelihood,
    Outcome,
    Parameters,
    Ratio,
    Sample,
)
from glmreport.model.capabilities import Constrained, Pin
from glmreport.model.preparation import prepare, usable_rows
from glmreport.model.recipe import Change, Recipe

RESTARTED_ROWS = 2_000
# A limit that cuts off the outermost zeros exists whenever the outermost rows happen to be zeros.
# Chance alone seldom gains it this much deviance over a finite maximum.
CHANCE_GAIN = 10.0


@dataclass(frozen=True, eq=False)
class Zeros(SummedEstimator):
    option: str  # "zero_inflation" or "hurdle"
    zero: Formula

    @classmethod
    def of(cls, recipe: Recipe, option: str, given: object, columns: Sequence[str]) -> Self:
        zero = second_equation(recipe.written, given, columns, option)
        return cls(recipe, option, zero)._reading_both()

    def _reading_both(self) -> Self:
        formula = replace(self.recipe.formula, beside=self.zero.right_nodes)
        return replace(self, recipe=replace(self.recipe, formula=formula))

    def with_formula(self, change: Change, columns: Sequence[str] = ()) -> Self:
        zero = self.zero
        if not isinstance(change, str):
            names = (*self.recipe.formula.columns, *columns)
            zero = parse(update(zero, change(zero)), names, zero.functions or None)
        return replace(super().with_formula(change, columns), zero=zero)._reading_both()

    @property
    def is_hurdle(self) -> bool:
        return self.option == "hurdle"

    @property
    def has_shape(self) -> bool:
        return self.recipe.support.family == "negative_binomial"

    @property
    def arguments(self) -> dict[str, Any]:
        zero = self.zero.expanded.removeprefix(f"{self.zero.left.text} ")
        return {"family": self.recipe.support.family, "link": "log", self.option: zero}

    def fit(self, sample: Sample) -> "ZerosFit":
        freq, parent = sample.numbers("freq"), sample.parent
        keep = usable_rows(self.recipe.formula.outcome(sample.columns, freq), sample)
        learn_zero = partial(learn, self.zero, sample.columns, sample.nrows, freq=freq)
        if parent:  # a split may lack levels
            learn_zero = partial(learn_zero, part_of=parent.designs["zero"])
        if parent and not parent.relearns:
            learn_zero = partial(_as_learnt, parent.designs["zero"], sample)
        zero_design, zero = learn_zero(keep=keep)
        complete = sample
        if zero.rows is not None:
            complete = replace(sample, eligible=np.isin(np.arange(sample.nrows), zero.rows))
        used, design, outcome, rows = prepare(self.recipe, complete)
        if used is not None and len(used) < zero.matrix.nrows:
            zero_design, zero = learn_zero(keep=np.isin(np.arange(sample.nrows), used))
        self._check(outcome, rows.y)
        rows = replace(rows, y=np.rint(rows.y))
        both = TwoDesigns(**vars(rows), zero=Rows(zero.matrix, rows.y, rows.weights, zero.offset))
        estimate = self.estimate(both, design, outcome)
        return ZerosFit(self, sample, used, design, outcome, estimate, zero_design)

    def _check(self, outcome: Outcome, y: Floats) -> None:
        if outcome.is_two_valued or y.max() < 2:
            raise GlmReportError(
                f"The outcome {outcome.name!r} has no count above 1, so two parts cannot be told "
                f"apart. Use family='binomial', without {self.option}=."
            )
        if y.min() > 0.5:
            raise GlmReportError(
                f"The outcome {outcome.name!r} has no zeros in the rows used. Leave out "
                f"{self.option}=."
            )

    def cost(self, model: Fitted) -> float:
        one = 4e-3 + model.nrows * (5e-7 + 8e-10 * model.rank**2)
        if self.is_hurdle or model.nrows > SECOND_START_ROWS:
            return one
        return 2 * one + (0.012 if model.nrows <= FEW_ROWS else 0.0)

    def estimate(self, rows: Summable, design: Design, outcome: Outcome) -> Maximum:
        assert isinstance(rows, TwoDesigns)
        # Past a hurdle, only the counts above zero determine the count part.
        counted = replace(rows, weights=rows.weigh(np.sign(rows.y))) if self.is_hurdle else rows
        bases = find_basis(counted), find_basis(rows.zero)
        rows = replace(bases[0].apply(rows, True), zero=bases[1].apply(rows.zero, True))
        counted = replace(counted, x=rows.x)
        ones = constant(counted, design.has_intercept), constant(rows.zero, self.zero.has_intercept)
        origin = np.pad(null_start(rows, ones, self.is_hurdle), (0, int(self.has_shape)))
        loglik = TwoParts(self.is_hurdle, (rows.ncols, rows.zero.ncols), origin)
        surface, basis = loglik.surface(rows), _without_shape(bases, self.has_shape)
        best = _best(maxima(partial(find_maximum, surface, basis), starts(loglik, rows, bases)))
        if not (self.has_shape and np.ravel(best.far)[-1] < -1):
            return best
        # The shape and the means go to 0 together, so their ratio is reported for the means.
        if np.abs(rows.x.times(ones[0]) - 1)[rows.y > 0].max() > 1e-6:
            raise GlmReportError(
                "The counts above zero have so long a tail that the shape goes to 0, which needs "
                "an intercept in the count part. Leave 0 or -1 out of the formula."
            )
        matrix = basis.matrix.copy()
        matrix[:, -1] = -matrix[:, : rows.ncols] @ ones[0]
        return find_maximum(surface, replace(basis, matrix=matrix))


def _best(found: list[Maximum]) -> Maximum:
    """The highest; but a limit that cuts off zeros must beat a first that does not by some way."""
    if len(found) > 1 and not _cuts_off_zeros(found[0]):
        needed = found[0].deviance - CHANCE_GAIN
        found = [each for each in found if each.deviance < needed or not _cuts_off_zeros(each)]
    return highest(found)


def _cuts_off_zeros(fit: Maximum) -> bool:
    if not fit.separation:
        return False
    zeta = fit.loglik.linear(in_memory(fit.summable), np.atleast_2d(fit.far))[0, -1]
    return bool(zeta.max() > FAR / 2)


def _as_learnt(design: Design, sample: Sample, keep: Mask | None) -> tuple[Design, Encoded]:
    return design, design.encode(sample.columns, sample.nrows, keep=keep)


def _without_shape(bases: Sequence[Basis], has_shape: bool) -> Coordinates:
    """The log shape is the last working parameter, and no reported one."""
    both = Coordinates.of(bases)
    return replace(both, matrix=np.pad(both.matrix, ((0, 0), (0, int(has_shape)))))


@dataclass(frozen=True, eq=False)
class ZerosFit(SummedFit):
    estimator: Zeros
    zero_design: Design

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.design.labels, *(f"zero: {label}" for label in self.zero_design.labels))

    @property
    def rank(self) -> int:
        return self.estimate.rank - self.estimator.has_shape

    @property
    def _shape(self) -> float:
        if not self.estimator.has_shape:
            return math.inf
        if abs(far := np.ravel(self.estimate.far)[-1]) < 1:
            return math.exp(self.estimate.theta[-1])
        return math.inf if far > 0 else 0.0

    @cached_property
    def parameters(self) -> Parameters:
        fit, basis, shape = self.estimate, self.estimate.basis, self._shape
        # A shape at a limit alone leaves every coefficient finite.
        separation = fit.separation if fit.separation and fit.separation.null.any() else None
        ancillary = {"shape": (shape, math.nan)} if self.estimator.has_shape else {}
        if shape in (0, math.inf):
            covariance = self.covariance_of(fit)
        else:
            matrix = np.vstack([basis.matrix, np.eye(fit.rank)[-1]])
            whole = self.covariance_of(replace(fit, basis=replace(basis, matrix=matrix)))
            covariance = whole.with_ancillary(1)
            ancillary["shape"] = shape, shape * float(np.linalg.norm(whole.root[-1]))
        finite = basis.to_design(fit.theta)
        return Parameters(self.labels, finite, covariance, basis.aliasing, separation, ancillary)

    @cached_property
    def predictor(self) -> ZerosPredictor:
        designs = {"count": self.design, "zero": self.zero_design}
        rest = self.parameters, self.outcome, LINKS["log"], self.sample.examples
        return ZerosPredictor(designs, *rest, is_hurdle=self.estimator.is_hurdle)

    @cached_property
    def _linear(self) -> Floats:
        return super().linear()

    def linear(self) -> Floats:
        return self._linear.copy()

    @cached_property
    def about(self) -> About:
        counts = "negative binomial" if self.estimator.has_shape else "Poisson"
        if self.estimator.is_hurdle:
            name, zero, method = f"{counts} hurdle", "a count above zero", "hurdle"
            parts = f"Counts above zero follow a truncated {counts} distribution with a log link"
        else:
            name, zero, method = f"zero-inflated {counts}", "an excess zero", "zero-inflated"
            parts = f"Other counts follow a {counts} distribution with a log link"
        own = "its own mean" if self._shape else "its own mean divided by the shape"
        formula = self.estimator.arguments[self.estimator.option]
        return About(
            title=f"{name[0].upper()}{name[1:]} model",
            name=f"{name} regression",
            fitted_by=self.fitted_by,
            family=self.recipe.support.family,
            method=method,
            ratio=Ratio.RATE_OR_ODDS,
            methods=f"The zero part ({formula}) is a logistic regression for {zero}. {parts}.",
            equation_note=f"The count part gives the log of {own}. The zero part gives the log "
            f"odds of {zero}.",
            facts=(("Zero part", f"{formula}, for the odds of {zero}"),),
            effects={"count": (Ratio.RATE, "rate"), "zero": (Ratio.ODDS, f"odds of {zero}")},
            separation=self._limit(),
        )

    def _limit(self) -> tuple[str, str] | None:
        if not self.parameters.separation:
            return None
        eta, zeta = self.linear()
        vanished, certain = (int(np.sum(zeta == end)) for end in (-np.inf, np.inf))
        if self.estimator.is_hurdle or not vanished or not np.isfinite(eta).all():
            rows = counted(int((~np.isfinite([eta, zeta])).any(axis=0).sum()), "row")
            finding = f"Separation: one of the two parts is certain of its outcome in {rows}"
            return finding, "Merge rare levels, or use fewer predictors."
        if vanished == self.nrows:
            return (
                "The zero part vanishes: the count part alone accounts for all the zeros",
                "Leave out zero_inflation=, which gives the same count part.",
            )
        rows = counted(vanished, "row")
        finding = f"The zero part vanishes in {rows}, which have no chance of an excess zero"
        if certain:
            finding += f", and is certain of one in {counted(certain, 'row')}"
        return finding, "Give the zero part fewer predictors."

    def method_notes(self) -> Iterator[str]:
        zero, way = "an excess zero", "more zeros"
        if self.estimator.is_hurdle:
            zero, way = "a count above zero", "fewer zeros"
        yield (
            f"The zero part models the odds of {zero}, so there an odds ratio above 1 means {way}. "
            "The count part's ratios are rate ratios of its own mean, not of the overall mean."
        )
        if self.estimator.has_shape and math.isinf(self._shape):
            yield (
                "The count part varies no more than Poisson counts do, so the shape is infinite "
                "and the estimates are the Poisson model's."
            )
        if not self._shape:
            yield (
                "The counts above zero have so long a tail that the shape is 0, and they follow "
                "the logarithmic series. The count part's intercept is that of its mean divided by "
                "the shape; its ratios are unaffected."
            )

    def cautions(self) -> Iterator[str]:
        return self.method_notes()

    def exhibits(self) -> Iterator[Exhibit]:
        caption = (
            "Hanging rootogram. Each bar is the observed frequency of a count, hung from the "
            "expected one. Where the model fits, the bars end near zero."
        )
        yield Exhibit("the rootogram", "fit", self.diagnostics.rootogram, caption)

    @property
    def likelihood(self) -> Likelihood | None:
        plain = super().likelihood
        is_small_mixture = not self.estimator.is_hurdle and self.nrows <= RESTARTED_ROWS
        return _Restarted(self) if plain and is_small_mixture else plain

    @property
    def diagnostics(self) -> Diagnostics:
        return ZerosDiagnostics(self)

    def contains(self, small: Fitted) -> bool:
        return small.about.method == self.about.method and super().contains(small)

    def contains_on_boundary(self, small: Fitted) -> bool:
        """The same model, or a smaller one, with Poisson counts."""
        if not (
            isinstance(small, ZerosFit) and self.estimator.has_shape > small.estimator.has_shape
        ):
            return False
        return self.contains(replace(small, estimator=replace(small.estimator, recipe=self.recipe)))

    def comparable_with(self, models: Sequence[Fitted]) -> Self:
        """At any higher maximum that a nested mixture's estimates lead to.

        A larger model moves only if it fits worse than a smaller: a needless limit inflates a test.
        """
        best = self
        for other in models:
            if not isinstance(other, ZerosFit) or other is self or self.estimator.is_hurdle:
                continue
            if other._nests(self):
                best = best._started_from(other)
            elif self._nests(other):
                small = other._started_from(best)
                best = best._started_from(small) if small.deviance < best.deviance else best
        return best

    def _nests(self, small: Fitted) -> bool:
        return self.contains(small) or self.contains_on_boundary(small)

    def _started_from(self, other: "ZerosFit") -> Self:
        fit, rows, theirs = self.estimate, cast(TwoDesigns, self.rows), other.estimate.near_limit
        count, zero = cast(TwoParts, other.estimate.loglik).parts(other.rows, theirs)
        shape = theirs[-1:] if other.estimator.has_shape else [ENDLESS]
        start = np.r_[nearest(rows, count), nearest(rows.zero, zero), shape][: fit.rank]
        with suppress(NotConverged):
            found = find_maximum(fit.loglik.surface(rows), fit.basis, start)
            if found.deviance < fit.deviance * (1 - 100 * SAME):
                return replace(self, estimate=found)
        return self

    def with_design(self, design: Design) -> Self:
        raise self.lacks("refit with other columns, which this test needs. Use type=2")


@dataclass(frozen=True, eq=False)
class _Restarted(SummedLikelihood):
    """Steps from the whole fit can leave a smaller model at a poor maximum, and inflate a test."""

    model: ZerosFit

    def _solve(self, pins: dict[Pin, Hypothesis]) -> dict[Pin, Constrained]:
        model, found = self.model, super()._solve(pins)
        of_terms = model.predictor.parameters_of(model.terms)
        for pin in pins:
            kept = [(~pin.columns[span]).any() for span in model.predictor.spans]
            if pin.value == 0 and of_terms[pin.columns].all() and all(kept):
                with suppress(NotConverged):
                    least = np.fmin(found[pin].deviance, self._deviance_without(pin.columns))
                    found[pin] = found[pin]._replace(deviance=float(least))
        return found

    def _deviance_without(self, columns: Mask) -> float:
        """From the starts that the smaller model would have as a fit of its own."""
        model, rows = self.model, cast(TwoDesigns, self.model.rows)
        pairs = zip(model.matrices(), model.predictor.spans, strict=True)
        count, zero = (Matrix(x.keep(~columns[span]).to_array().copy("F")) for x, span in pairs)
        rows = replace(rows, x=count, zero=replace(rows.zero, x=zero))
        return model.estimator.estimate(rows, model.design, model.outcome).deviance
