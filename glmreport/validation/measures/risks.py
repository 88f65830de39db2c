"""The measures of a yes/no outcome, whose scores are the log odds of the event."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, logit

from glmreport.accuracy.area import auc, placements, ratio
from glmreport.accuracy.counts import count_scores
from glmreport.accuracy.grades import ScaleLike, format_auc, format_auc_interval
from glmreport.accuracy.intervals import Interval, auc_interval, wilson
from glmreport.accuracy.risks import (
    line_of_log_odds,
    log_losses,
    restore_ties,
    shift_of_log_odds,
    squared_errors,
)
from glmreport.accuracy.thresholds.rules import CutoffRule, cutoff_rule
from glmreport.data.columns import Floats, Mask
from glmreport.display import numbers
from glmreport.errors import GlmReportError, check_fraction
from glmreport.model.observations import Observations, Shares
from glmreport.model.refits import training_sums
from glmreport.validation.measures.base import Loss, Measure, Predictions, Scoring, Values

if TYPE_CHECKING:
    from glmreport.validation.evidence import Evidence
    from glmreport.validation.held_out import HeldOut

# Predictions that should be equal, or equal to the cutoff, differ by rounding.
_DECIMALS, _SLACK = 9, 1e-8
_LOWEST, _HIGHEST = logit([np.finfo(float).tiny, np.nextafter(1, 0)])

Rule = float | CutoffRule | None  # None: the event rate of the training rows


@np.errstate(over="ignore")
def _risks(log_odds: Floats) -> Floats:
    """Several times faster than `expit`."""
    risks = np.negative(log_odds)
    np.exp(risks, out=risks)
    risks += 1
    return np.asarray(np.reciprocal(risks, out=risks))


@dataclass(frozen=True, eq=False)
class Proportion(Measure):
    """A share of observations, or of pairs."""

    bounds: Interval = (0.0, 1.0)

    def df(self, unevenness: float) -> float:
        return math.inf

    def paired_variance(self, variance: float, evidence: "Evidence", *held: "HeldOut") -> float:
        """Two models that class every observation here alike may still differ on the next."""
        inflation = evidence.spreads[self.name].inflation
        return float(variance * inflation + self.size(*evidence.sizes) ** -2.0)


class Auc(Proportion):
    chance = 0.5
    is_within_splits = True  # pooling would bias it downwards
    undefined = "The AUC", ", which hold one class only"

    def of(self, risks: "Risks") -> Floats:
        area = auc(risks.scores, risks.is_event, weights=risks.weights, decimals=_DECIMALS)
        return np.asarray(np.minimum(area, 1.0))

    def influence(self, risks: "Risks", values: Values) -> Floats:
        events, others = risks.classes
        of_events, of_others = placements(risks.scores, events, others, _DECIMALS)
        area, rate = of_events @ events / events.sum(), risks.average(risks.y)
        moves = (of_events - area) / rate, (of_others - area) / (1 - rate)
        return np.asarray(np.where(risks.y, *moves))

    def split_weights(self, held: "HeldOut") -> Floats:
        return held.pair_weights

    @np.errstate(all="ignore")
    def inflation(self, held: "HeldOut") -> float:
        """Small folds compare few of the pairs, and uneven ones weigh observations unequally.

        An AUC of m events and n non-events has a variance in proportion to (m + n + 1) / mn. With
        weights, m and n are Kish's effective sizes. Random repeats average the excess away.
        """
        weights, runs = held.observations.weights, len(held.splits.runs) - 1
        totals = squares = np.array(held.class_totals(held.mass))
        if weights is not None and held.mass is not None:
            squares = np.array(held.class_totals(held.mass * weights[held.splits.cells]))
        usable = held.pair_weights > 0
        m, n = totals[:, usable] ** 2 / squares[:, usable]
        one_run = runs * held.pair_weights[usable] ** 2 @ ((m + n + 1) / (m * n))
        m, n = totals.sum(axis=1) ** 2 / squares.sum(axis=1) / max(held.appearances, 1)
        return float(1 + max(one_run / ((m + n + 1) / (m * n)) - 1, 0) / runs)

    def size(self, events: Any, others: Any) -> Any:
        return events * others

    def interval(self, estimate: float, evidence: "Evidence", level: float) -> Interval:
        """Among few observations DeLong's SE can be near 0, so the class sizes set a floor."""
        se = evidence.se(self, level, least=0.0)
        events, others = (size / evidence.spreads[self.name].inflation for size in evidence.sizes)
        errors = (se, 0.0) if evidence.coefficients else (se,)  # new data get the ROC curve's own
        bounds = np.array([auc_interval(estimate, each, events, others, level) for each in errors])
        return float(bounds[:, 0].min()), float(bounds[:, 1].max())

    def format_line(self, line: Floats, scale: ScaleLike) -> tuple[str, str, str]:
        if math.isnan(line[1]):
            return super().format_line(line, scale)
        apparent, estimate = (format_auc(value, scale, 3) for value in line[:2])
        return apparent, estimate, format_auc_interval((line[2], line[3]), scale, 3)


@dataclass(frozen=True, eq=False, kw_only=True)
class Correct(Proportion):
    """The share that is classed rightly, among the classes that count."""

    events: int = 1
    others: int = 1

    def of(self, risks: "Risks") -> Floats:
        right, present = risks.class_shares
        return np.minimum(ratio(self.size(*right), self.size(*present)), 1.0)

    def influence(self, risks: "Risks", values: Values) -> Floats:
        counts, is_right = self.size(risks.y, 1 - risks.y), risks.is_positive == risks.is_event
        return np.asarray(counts * (is_right - values[self.name]) / risks.average(counts))

    def size(self, events: Any, others: Any) -> Any:
        if self.events and self.others:
            return events + others
        return events if self.events else others

    def interval(self, estimate: float, evidence: "Evidence", level: float) -> Interval:
        """Wilson's, allowing for refits that call more, or fewer, positive than the model does.

        Tied risks cross the cutoff together, so a factor's level can be on one side in the model
        and on the other in many refits. Overfitting lowers both rates; this raises one of them.
        """
        (events, others), size = evidence.sizes, self.size(*evidence.sizes)
        gained, lost = (evidence.apparent[m.name] - evidence.estimate[m.name] for m in SHARES[1:])
        drift = (gained - lost) / 2 * self.size(events, -others) / size if size else 0.0
        se = evidence.se(self, level, drift, least=0.0)
        if 0 < estimate < 1 and se > 0:
            size = min(size, estimate * (1 - estimate) / se**2)
        lower, upper = wilson(estimate, size, level)
        return float(lower), float(upper)


class LogLoss(Loss):
    def paired_variance(self, variance: float, evidence: "Evidence", *held: "HeldOut") -> float:
        """At least what it would be, were the outcomes drawn from the predicted risks.

        Links differ most on confident mistakes, of which a small sample may happen to hold none.
        """
        first, entries = held[0], slice(held[0].splits.run_starts[1])
        scores = np.clip([each.scores[entries] for each in held], _LOWEST, _HIGHEST)
        risk, gap = _risks(scores).mean(axis=0), scores[0] - scores[1]
        mass, amounts = first.weights_of(entries)
        squares = (mass**2 / amounts) @ (risk * (1 - risk) * gap**2)
        expected = squares / mass.sum() ** 2 * amounts.sum() / first.observations.total
        return super().paired_variance(max(variance, expected), evidence)


@dataclass(frozen=True, eq=False)
class LineCoefficient(Measure):
    """Of the logistic regression of the outcome on the log odds."""

    power: int  # of the log odds: 0 for the intercept and 1 for the slope

    is_calibration = needs_variation = True

    def of(self, risks: "Risks") -> Floats:
        return risks.line[self.power]

    def influence(self, risks: "Risks", values: Values) -> Floats:
        usable = np.isfinite(risks.scores)
        x = np.where(usable, risks.log_odds, 0)
        fitted = _risks(values[LINE[0].name] + values[LINE[1].name] * x)
        residuals, information = (risks.y - fitted) * usable, fitted * (1 - fitted) * usable
        centre = risks.average(information * x) / risks.average(information)
        of_slope = residuals * (x - centre) / risks.average(information * (x - centre) ** 2)
        return (
            of_slope if self.power else residuals / risks.average(information) - centre * of_slope
        )

    @property
    def undefined(self) -> tuple[str, str] | None:
        cause = ", where the predictions separate the classes or do not vary"
        return ("The calibration line", cause) if self.power else None


class InTheLarge(Measure):
    """The intercept of that regression when its slope is held at 1."""

    is_calibration = True

    def of(self, risks: "Risks") -> Floats:
        return shift_of_log_odds(risks.log_odds, risks.y, risks.weights)

    def influence(self, risks: "Risks", values: Values) -> Floats:
        fitted, usable = _risks(values[self.name] + risks.log_odds), np.isfinite(risks.scores)
        return np.asarray((risks.y - fitted) * usable / risks.average(fitted * (1 - fitted)))


class ObservedOverExpected(Measure):
    is_calibration = True

    def of(self, risks: "Risks") -> Floats:
        return risks.average(risks.y) / risks.average(risks.mean)

    def influence(self, risks: "Risks", values: Values) -> Floats:
        if np.ptp(risks.y) == 0:  # the outcomes then show nothing of their variance
            return np.full_like(risks.y, np.nan)
        return (risks.y - values[self.name] * risks.mean) / risks.average(risks.mean)


AUC = Auc("auc", "AUC", link="logit")
BRIER = Loss("brier", "Brier score", attrgetter("squared_errors"), bounds=(0.0, 1.0))
LOG_LOSS = LogLoss("log_loss", "Log loss", attrgetter("log_losses"), has_heavy_tail=True)
IN_THE_LARGE = InTheLarge("calibration_in_the_large", "Calibration-in-the-large", ideal=0)
LINE = (
    LineCoefficient("calibration_intercept", "Intercept fitted with the slope", 0, ideal=0),
    LineCoefficient("calibration_slope", "Calibration slope", 1, ideal=1, link="identity"),
)
RATIO = ObservedOverExpected(
    "observed_expected", "Observed / expected", bounds=(0, math.inf), ideal=1, link="log"
)
SHARES = (
    Correct("accuracy", "Accuracy"),
    Correct("sensitivity", "Sensitivity", others=0),
    Correct("specificity", "Specificity", events=0),
)


class Risks(Predictions):
    measures = (
        AUC,
        BRIER,
        LOG_LOSS,
        *LINE,
        IN_THE_LARGE,
        RATIO,
        *SHARES,
    )

    @staticmethod
    def shown(means: Floats) -> Floats:
        return restore_ties(means)

    @staticmethod
    def read_cutoff(cutoff: object) -> Rule:
        if cutoff is None or isinstance(cutoff, CutoffRule):
            return cutoff
        if isinstance(cutoff, Real):
            check_fraction("cutoff", cutoff)
            return float(cutoff)
        if isinstance(cutoff, str) and cutoff in ("youden", "crossing", "corner"):
            return cutoff_rule(cutoff)
        options = {"sensitivity", "specificity", "cost", "prevalence"}
        if isinstance(cutoff, Mapping) and cutoff and cutoff.keys() <= options:
            return cutoff_rule(**cutoff)
        raise GlmReportError(
            "This cutoff= is not known. Use a risk, 'youden', 'crossing', 'corner', or one of "
            "{'sensitivity': 0.9}, {'specificity': 0.9} and {'cost': 5}."
        )

    @staticmethod
    def cutoffs(
        scoring: Scoring, observations: Observations, shares: Shares, scores: Floats
    ) -> Floats:
        if isinstance(rule := scoring.cutoff, float):
            return np.full(len(shares), rule)
        mass = observations.totals
        events = mass * observations.y
        if rule is None:
            return ratio(*training_sums(shares, np.array([events, mass])).T)
        chosen = []
        for share, risks in zip(shares, expit(scores.round(_DECIMALS + 3)), strict=True):
            counts = count_scores(risks, share * events, share * (mass - events))
            has_both = counts.total_events and counts.total_non_events
            chosen.append(rule.cutoff(counts) if has_both else counts.event_rate)
        return np.array(chosen)

    @staticmethod
    def describe_cutoff(rule: Rule, overall: float) -> str:
        if isinstance(rule, float):
            return f"a predicted probability of {rule:g} or more"
        how = "the event rate" if rule is None else f"the one with {rule.describe()}"
        value = numbers.significant(overall, 3)
        return f"a predicted probability at or above {how} in the training data ({value} in all)"

    @cached_property
    def mean(self) -> Floats:
        return _risks(self.scores)

    @cached_property
    def ranks(self) -> Floats:
        """The scores, with the ties that rounding broke."""
        return self.scores.round(_DECIMALS)

    @cached_property
    def classes(self) -> tuple[Floats, Floats]:
        """Each row's weight as an event, and as a non-event."""
        if self.weights is None:
            return self.y, 1 - self.y
        events = self.weights * self.y
        return events, self.weights - events

    @cached_property
    def is_positive(self) -> Mask:
        return np.asarray(self.mean >= np.multiply(self.cutoff, 1 - _SLACK))

    @cached_property
    def is_event(self) -> Mask:
        return np.asarray(self.y == 1)

    @cached_property
    def class_shares(self) -> Floats:
        """Of all the weight: the events and non-events that are classed rightly, and all those."""
        right = self.is_positive & self.is_event, ~(self.is_positive | self.is_event)
        shares = np.broadcast_arrays(*map(self.average, (*right, self.is_event, ~self.is_event)))
        return np.reshape(shares, (2, 2, *shares[0].shape))

    @property
    def squared_errors(self) -> Floats:
        return squared_errors(self.y, self.mean)

    @property
    def log_losses(self) -> Floats:
        return log_losses(self.y, self.scores)

    @cached_property
    def log_odds(self) -> Floats:
        """Those of risks that a number can hold, as in the calibration of any risks."""
        if self.scores.max(initial=0) < _HIGHEST and self.scores.min(initial=0) > _LOWEST:
            return self.scores
        return np.where(np.isinf(self.scores), self.scores, self.scores.clip(_LOWEST, _HIGHEST))

    @cached_property
    def line(self) -> tuple[Floats, Floats]:
        return line_of_log_odds(self.log_odds, self.y, self.weights)


def net_benefit(evidence: "Evidence", event_rate: float, threshold: float) -> float:
    """From the validated shares. One that is missing is that of a class with no weight."""
    sensitivity, specificity = (np.nan_to_num(evidence.estimate[each.name]) for each in SHARES[1:])
    harm = (1 - event_rate) * (1 - specificity) * ratio(threshold, 1 - threshold)
    return float(event_rate * sensitivity - harm)
