"""The measures of ordinal and nominal outcomes, whose scores are each level's probability."""

from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from glmreport.accuracy.area import placements, ratio
from glmreport.accuracy.intervals import Interval, auc_interval
from glmreport.data.columns import Floats
from glmreport.model.observations import Observations, Shares
from glmreport.model.refits import training_sums
from glmreport.validation.measures.base import MARGIN, Loss, Predictions, Scoring, Values
from glmreport.validation.measures.risks import Proportion, Risks

if TYPE_CHECKING:
    from glmreport.validation.evidence import Evidence
    from glmreport.validation.held_out import HeldOut

_DECIMALS = 11  # probabilities that should be equal differ by rounding


class Levels(Predictions):
    """The first axis of `scores` has the levels, and that of `cutoff` the dichotomies."""

    @staticmethod
    def cutoffs(
        scoring: Scoring, observations: Observations, shares: Shares, scores: Floats
    ) -> Floats:
        """Each dichotomy's event rate in the training rows."""
        events = [cut.events(observations.y) for cut in scoring.dichotomies]
        sums = training_sums(
            shares, np.array([*events, np.ones(len(observations))]) * observations.totals
        ).T
        return ratio(sums[:-1], sums[-1])

    def cut(self, number: int) -> Risks:
        cut, cutoff = self.scoring.dichotomies[number], np.asarray(self.cutoff)[number]
        scoring = replace(self.scoring, kind=Risks, custom=(), dichotomies=())
        return Risks(scoring, cut.events(self.y), cut.log_odds(self.scores), self.weights, cutoff)

    @cached_property
    def hits(self) -> Floats:
        """1 at each row's own level."""
        levels = np.arange(len(self.scores)).reshape(-1, *[1] * (self.scores.ndim - 1))
        return np.asarray(self.y == levels, float)

    @cached_property
    def masses(self) -> Floats:
        """Each row's weight, at its own level."""
        if self.weights is None:
            return self.hits
        return np.array([each * self.weights for each in self.hits])

    def below(self, score: Floats) -> Floats:
        """For each level and row, the share of that level with a lower score. Ties count half."""
        return np.nan_to_num(placements(score, self.masses, self.masses, _DECIMALS)[0])


class Ranking(Proportion):
    """The share of pairs, from different levels, that are ranked the right way round."""

    chance = 0.5
    is_within_splits = True  # pooling would bias it downwards

    def totals(self, predictions: Any) -> Floats:
        """The weight of the pairs ranked rightly, and of all. Any stack is on the last axes."""
        raise NotImplementedError

    def of_totals(self, totals: Floats) -> Floats:
        return ratio(*totals)

    def of(self, predictions: Any) -> Floats:
        return np.minimum(self.of_totals(self.totals(predictions)), 1.0)

    def over_splits(self, held: "HeldOut") -> float:
        totals = held.by_split(lambda each: {self.name: self.totals(each)})[self.name]
        return float(np.minimum(self.of_totals(totals.sum(axis=-1)), 1.0))

    def interval(self, estimate: float, evidence: "Evidence", level: float) -> Interval:
        """As an AUC's. Two equal classes of that size set a floor where the SE is near 0."""
        se, half = MARGIN * evidence.se(self, level, least=0.0), sum(evidence.sizes) / 2
        lower, upper = auc_interval(estimate, se, half, half, level)
        return float(lower), float(upper)

    @property
    def undefined(self) -> tuple[str, str]:
        return self.label, ", which hold one level only"


class Concordance(Ranking):
    def _by_row(self, ordinal: "Ordered") -> Floats:
        """The weight of the rows at other levels that are ranked rightly against it, and of all."""
        below, totals = ordinal.below(ordinal.expected), ordinal.masses.sum(axis=-1, keepdims=True)
        levels = np.arange(len(totals)).reshape(-1, *[1] * (totals.ndim - 1))
        lower, higher = totals * (levels < ordinal.y), totals * (levels > ordinal.y)
        return np.asarray(np.sum([lower * below + higher * (1 - below), lower + higher], axis=1))

    def totals(self, ordinal: "Ordered") -> Floats:
        return np.asarray(np.vecdot(self._by_row(ordinal), ordinal.masses.sum(axis=0)))

    def influence(self, ordinal: "Ordered", values: Values) -> Floats:
        right, pairs = self._by_row(ordinal)
        mean = ordinal.average(pairs)
        return np.asarray(2 * (right - ordinal.average(right) / mean * pairs) / mean)


class HandAndTill(Ranking):
    """The mean, over ordered pairs of levels, of the AUC of the first one's probability."""

    def totals(self, nominal: "Unordered") -> Floats:
        sizes = nominal.masses.sum(axis=-1)
        own = zip(nominal.scores, nominal.masses, strict=True)
        right = np.array([np.vecdot(nominal.below(score), mass) * sizes for score, mass in own])
        totals, same = np.array([right, sizes[:, None] * sizes]), np.arange(len(sizes))
        totals[:, same, same] = 0
        return totals

    def of_totals(self, totals: Floats) -> Floats:
        areas = np.nan_to_num(ratio(*totals))
        return ratio(areas.sum(axis=(0, 1)), (totals[1] > 0).sum(axis=(0, 1)))

    def influence(self, nominal: "Unordered", values: Values) -> Floats:
        totals, shares = self.totals(nominal), nominal.average(nominal.hits)
        areas, is_pair = np.nan_to_num(ratio(*totals)), totals[1] > 0
        inverse = nominal.hits / np.where(shares > 0, shares, 1)[:, None]
        moves = np.zeros(len(nominal.y))
        for level, (score, others) in enumerate(zip(nominal.scores, is_pair, strict=True)):
            below, own = nominal.below(score), areas[level, others, None]
            moves += inverse[level] * (below[others] - own).sum(axis=0)
            moves += (inverse[others] * (1 - below[level] - own)).sum(axis=0)
        return ratio(moves, is_pair.sum())


class Ordered(Levels):
    measures = (
        Concordance("concordance", "Concordance", link="logit"),
        Loss(
            "rps",
            "Ranked probability score",
            attrgetter("ranked_errors"),
            bounds=(0.0, 1.0),
            link="log",
        ),
    )

    @cached_property
    def expected(self) -> Floats:
        """The mean number of the level. Within one fit it rises with the linear predictor."""
        return np.tensordot(np.arange(len(self.scores)), self.scores, 1)

    @property
    def ranked_errors(self) -> Floats:
        """The mean of the Brier scores at the thresholds."""
        return np.asarray(((self.scores - self.hits)[:-1].cumsum(axis=0) ** 2).mean(axis=0))


class Unordered(Levels):
    measures = (
        HandAndTill("hand_till", "Hand and Till's AUC", link="logit"),
        Loss("brier", "Brier score", attrgetter("squared_errors"), bounds=(0.0, 2.0)),
        Loss("log_loss", "Log loss", attrgetter("log_losses"), has_heavy_tail=True, link="log"),
    )

    @property
    def squared_errors(self) -> Floats:
        return np.asarray(((self.scores - self.hits) ** 2).sum(axis=0))

    @property
    def log_losses(self) -> Floats:
        return np.asarray(-np.log((self.scores * self.hits).sum(axis=0)))
