"""Predictions, and a measure of them. Rows lie along the last axis, and stacks along any others."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from glmreport.accuracy.grades import ScaleLike
from glmreport.accuracy.intervals import Interval, normal_quantile
from glmreport.data.columns import Floats, Ints, Mask
from glmreport.display import numbers
from glmreport.errors import GlmReportError
from glmreport.model.levels import Dichotomy
from glmreport.model.observations import Observations, Shares
from glmreport.model.predictor import UnitDeviance

if TYPE_CHECKING:
    from glmreport.validation.evidence import Evidence
    from glmreport.validation.held_out import HeldOut

# Errors in losses and in the calibration line are skewed, and their differences more so. Without
# these margins on the standard error, coverage in simulation fell to 90% or just under.
MARGIN, MARGIN_OF_DIFFERENCE = 1.1, 1.25
FEWEST_DF = 4.0

Values = dict[str, Floats]  # by the measure's name


@dataclass(frozen=True, eq=False)
class Scoring:
    """The measures of a model's outcome, and the user's choices."""

    kind: type["Predictions"]
    unit_deviance: UnitDeviance
    cutoff: Any  # as `kind` reads it
    custom: tuple["Measure", ...]
    level: float
    dichotomies: tuple[Dichotomy, ...] = ()  # that are validated too, as yes/no outcomes
    log_losses: UnitDeviance | None = None

    @property
    def measures(self) -> tuple["Measure", ...]:
        return (*self.kind.measures, *self.custom)

    def of_all(self, observations: Observations, scores: Floats) -> "Predictions":
        """One model's predictions for all its observations, at the cutoff that they give."""
        shares = np.ones((1, len(observations)))
        cutoff = self.kind.cutoffs(self, observations, shares, scores[..., None, :])[..., 0]
        predictions = self.kind(self, observations.y, scores, observations.mass, cutoff)
        for measure in self.custom:
            measure.check(predictions)
        return predictions


@dataclass(frozen=True, eq=False)
class Predictions:
    """Scores beside outcomes. The subclass of a type of outcome caches what its measures share."""

    scoring: Scoring
    y: Floats
    scores: Floats  # see Predictor.scores
    weights: Floats | None
    cutoff: Floats | float = math.nan

    measures: ClassVar[tuple["Measure", ...]]  # the first one leads

    @staticmethod
    def read_cutoff(cutoff: object) -> Any:
        if cutoff is not None:
            raise GlmReportError("cutoff= is for the risks of a yes/no outcome. Leave it out.")

    @staticmethod
    def cutoffs(
        scoring: Scoring, observations: Observations, shares: Shares, scores: Floats
    ) -> Floats:
        """Each refit's cutoff, from its training rows alone."""
        return np.full(len(shares), np.nan)

    @staticmethod
    def describe_cutoff(rule: Any, overall: float) -> str:
        return ""

    @staticmethod
    def shown(means: Floats) -> Floats:
        """One row of means as the user gets them."""
        return means

    @cached_property
    def mean(self) -> Floats:
        """Each row's expected outcome; or, on a further first axis, each level's probability."""
        return self.scores

    @cached_property
    def total(self) -> Any:
        return self.scores.shape[-1] if self.weights is None else self.weights.sum(axis=-1)

    @property
    def single_cutoff(self) -> float:
        return math.nan if np.ndim(self.cutoff) else float(self.cutoff)

    def take(self, cells: Ints | slice) -> "Predictions":
        weights = None if self.weights is None else self.weights[..., cells]
        return replace(self, y=self.y[cells], scores=self.scores[..., cells], weights=weights)

    def average(self, per_row: Floats | Mask) -> Floats:
        sums = per_row.sum(axis=-1) if self.weights is None else np.vecdot(per_row, self.weights)
        return np.asarray(sums / self.total)

    @np.errstate(all="ignore")
    def values(self, measures: Iterable["Measure"]) -> Values:
        return {measure.name: measure.of(self) for measure in measures}

    def cut(self, number: int) -> "Predictions":
        """As those of a yes/no outcome: one of the scoring's dichotomies."""
        raise NotImplementedError

    def apparent(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.values(self.scoring.measures).items()}


@dataclass(frozen=True, eq=False)
class Measure:
    name: str
    label: str
    _: KW_ONLY
    bounds: Interval = (-math.inf, math.inf)
    decimals: int | None = 3  # None for a measure in the outcome's units
    has_heavy_tail: bool = False  # whether a few predictions can make it soar
    link: str = ""  # the scale on which sites are pooled; without one, subgroups do not show it
    ideal: float | None = None
    gloss: str = ""  # a sentence for a table's footnote

    chance: ClassVar[float | None] = None  # None: as if each outcome met each prediction
    is_within_splits: ClassVar[bool] = False  # or else it is taken of a repeat's pooled predictions
    is_calibration: ClassVar[bool] = False  # single folds and .632+ do without these
    needs_variation: ClassVar[bool] = False  # in the model's predictions

    def of(self, predictions: Any) -> Floats:
        raise NotImplementedError

    def influence(self, predictions: Any, values: Values) -> Floats:
        """Each row's influence function, given the `values` of all the measures."""
        raise NotImplementedError

    def check(self, predictions: Predictions) -> None:
        """Raise if it cannot be taken."""

    # Over splits

    def exists(self, values: Floats) -> Mask:
        return np.isfinite(values)

    def mean(self, values: Floats, weights: Floats | None = None) -> float:
        """The mean of the values that exist. Where none does, what they all are, or NaN."""
        if not (kept := self.exists(values)).any():
            return float(values[0]) if (values == values[0]).all() else math.nan
        with np.errstate(over="ignore"):
            mean = np.average(values[kept], weights=None if weights is None else weights[kept])
        return float(np.clip(mean, *self.bounds))

    def over_splits(self, held: "HeldOut") -> float:
        """Of a measure that `is_within_splits`."""
        return self.mean(
            held.by_split(lambda each: each.values([self]))[self.name], self.split_weights(held)
        )

    def split_weights(self, held: "HeldOut") -> Floats | None:
        """What each split counts for in a measure that `is_within_splits`."""
        return None

    def inflation(self, held: "HeldOut") -> float:
        """The variance of the mean over those splits, over that of one value of all the rows."""
        return 1.0

    def size(self, events: Any, others: Any) -> Any:
        """How many observations, or pairs, it is an average over."""
        return events + others

    # Intervals

    def df(self, unevenness: float) -> float:
        """Satterthwaite's rule: a variance that rests on a few large errors is itself uncertain."""
        return max(2 / unevenness, FEWEST_DF) if unevenness > 0 else math.inf

    def optimism(self, apparent: float, estimate: float) -> float:
        if self.ideal is not None and not math.isfinite(apparent):
            apparent = self.ideal
        return gap if math.isfinite(gap := abs(apparent - estimate)) else 0.0

    def interval(self, estimate: float, evidence: "Evidence", level: float) -> Interval:
        is_wald = self.is_calibration and not evidence.coefficients  # as is usual on new data
        reach = normal_quantile(level) * (1 if is_wald else MARGIN) * evidence.se(self, level)
        if self.bounds[0] == 0 < estimate:  # on the log scale
            factor = math.inf if reach / estimate > 700 else math.exp(reach / estimate)
            return estimate / factor, min(estimate * factor, self.bounds[1])
        return estimate - reach, estimate + reach

    def paired_variance(self, variance: float, evidence: "Evidence", *held: "HeldOut") -> float:
        """The variance to use for a difference between two models, from the one observed."""
        return variance * MARGIN_OF_DIFFERENCE**2

    # Words

    def format(self, value: float) -> str:
        if self.decimals is None:
            return numbers.significant(value)
        return numbers.fixed(value, self.decimals)

    def format_line(self, line: Floats, scale: ScaleLike) -> tuple[str, str, str]:
        """The apparent value, the estimate and its interval."""
        apparent, estimate, lower, upper = map(self.format, line)
        return apparent, estimate, numbers.interval(lower, upper)

    @property
    def undefined(self) -> tuple[str, str] | None:
        """The subject of a note that there is no value, and the cause."""
        return f"The {self.label.lower()}", ""

    def notes(self, values: Floats, noun: str) -> Iterator[str]:
        if (self.exists(values) & np.isinf(values)).any():
            yield f"{self.label} is infinite, since some predictions are extremely far off."
        elif (lacking := int((~np.isfinite(values)).sum())) and self.undefined:
            subject, cause = self.undefined
            if lacking == len(values):
                yield f"{subject} has no finite value here{cause}."
            else:
                where = f"{numbers.count(lacking)} of {numbers.counted(len(values), noun)}"
                yield f"{subject} has no finite value in {where}{cause}. The mean is of the rest."


@dataclass(frozen=True, eq=False)
class Loss(Measure):
    """A mean of the rows' losses, or its root."""

    losses: Callable[[Any], Floats]
    _: KW_ONLY
    bounds: Interval = (0.0, math.inf)
    power: int = 1  # of the measure, that gives the mean

    def of(self, predictions: Predictions) -> Floats:
        return self.of_mean(predictions.average(self.losses(predictions)))

    def of_mean(self, mean: Floats) -> Floats:
        return mean ** (1 / self.power)

    def influence(self, predictions: Predictions, values: Values) -> Floats:
        value, power = values[self.name], self.power
        return (self.losses(predictions) - value**power) / (power * value ** (power - 1) or 1.0)

    def exists(self, values: Floats) -> Mask:
        """An infinite loss is a result, and the worst one: to leave it out would flatter."""
        return ~np.isnan(values)
