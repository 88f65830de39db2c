"""The exact chance that a set's cases are the members that they are, given how many there are."""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from scipy.special import expit

from glmreport.data.columns import Floats
from glmreport.engine.rows import Rows
from glmreport.errors import GlmReportError
from glmreport.kinds.base.loglik import LogLikelihood
from glmreport.kinds.conditional.sets import NEVER, Group, Sets

MOST_PAIRS = 50_000_000


class Choice(NamedTuple):
    """How a group's sets would choose their members."""

    loglik: Floats  # of each set
    chances: Floats  # that each member is chosen
    # Where several are chosen, members are taken or passed over in turn. These are by member, by
    # the number still to choose, and by set: the chance of taking it, and that turn's variance.
    takes: Floats | None = None
    variances: Floats | None = None


def choose(group: Group, theta: Floats) -> Choice:
    eta = group.eta(theta)
    if (most := int(group.chosen.max())) == 1:
        top = eta.max(axis=0)
        odds = np.exp(eta - top)
        total = odds.sum(axis=0)
        return Choice(-top - np.log(total), odds / total)

    # Gail's recursion, from the last member: the log of the sum over all ways to choose k.
    ways, sets = np.full((most + 1, len(group)), NEVER), np.arange(len(group))
    ways[0], log_odds = 0.0, np.empty((len(eta), most, len(group)))
    for own, turn in zip(eta[::-1], log_odds[::-1], strict=True):
        taken = own + ways[:-1]
        turn[:] = taken - ways[1:]
        ways[1:] = np.logaddexp(taken, ways[1:])
    loglik = np.where(group.first(group.chosen), eta, 0.0).sum(axis=0) - ways[group.chosen, sets]

    takes, passes, chances = expit(log_odds), expit(-log_odds), np.empty_like(eta)
    left = np.zeros((most, len(group)))  # the chance that each number is still to choose
    left[group.chosen - 1, sets] = 1.0
    for take, passed, chance in zip(takes, passes, chances, strict=True):
        taken = left * take
        chance[:] = taken.sum(axis=0)
        left *= passed
        passed *= taken
        left[:-1] += taken[1:]
    return Choice(loglik, chances, takes, passes)


def _scores(group: Group, choice: Choice) -> Floats:
    """By parameter and set."""
    residuals = group.first(group.chosen)[1:] - choice.chances[1:]
    return np.asarray(np.einsum("pmn,mn->pn", group.x[:, 1:], residuals))


def _products(x: Floats, weights: Floats) -> Floats:
    """The weights may be negative, as when the sandwich probes single clusters."""
    flat = weights.ravel()
    if flat.min() < 0:
        x = x.reshape(len(x), len(flat))
        return (x * flat) @ x.T
    scaled = (x * np.sqrt(weights)).reshape(len(x), len(flat))
    return np.asarray(np.dot(scaled, scaled.T))


def _information(group: Group, choice: Choice, scores: Floats, weights: Floats) -> Floats:
    """The variance of the chosen members' total."""
    x = group.x
    if choice.takes is None or choice.variances is None:  # the first member's columns are 0
        return _products(x[:, 1:], choice.chances[1:] * weights) - _products(scores, weights)
    # Each turn adds its own variance, times the square of what it changes in the expected total.
    information = np.zeros((len(x), len(x)))
    expected = np.zeros((len(x), choice.takes.shape[1] + 1, len(group)))
    for member in reversed(range(x.shape[1])):
        change = x[:, member, None] + expected[:, :-1] - expected[:, 1:]
        information += _products(change, choice.variances[member] * weights)
        expected[:, 1:] += choice.takes[member] * change
    return information


@dataclass(frozen=True, eq=False)
class ConditionalLikelihood(LogLikelihood):
    """Its blocks are `Sets`."""

    size: int
    pairs: int  # of a case and a control: the most that any set has

    def start(self) -> Floats:
        return np.zeros(self.size)

    def deviance(self, block: Rows, theta: Floats) -> float:
        logliks = [choose(group, theta).loglik for group in cast(Sets, block).groups]
        return -2 * float(block.weighted_sum(np.concatenate(logliks)))

    def row_scores(self, block: Rows, theta: Floats) -> Floats:
        groups = cast(Sets, block).groups
        return np.hstack([_scores(group, choose(group, theta)) for group in groups]).T

    def derivatives(self, block: Rows, theta: Floats) -> tuple[float, Floats, Floats]:
        deviance, score, information = 0.0, np.zeros(self.size), np.zeros((self.size, self.size))
        for group, span in cast(Sets, block).parts():
            choice, weights = choose(group, theta), block.weigh(np.ones(block.nrows))[span]
            scores = _scores(group, choice)
            deviance -= 2 * float(choice.loglik @ weights)
            score += scores @ weights
            information += _information(group, choice, scores, weights)
        return deviance, score, information

    def margins(self, block: Rows, thetas: Floats) -> Floats:
        """Of each chosen member over each other one."""
        sets = cast(Sets, block)
        if sets.nrows * self.pairs > MOST_PAIRS:
            raise GlmReportError(
                "The fit did not converge. Some predictor may tell cases from controls perfectly, "
                "and the sets are too large to find it. Merge rare levels, or use fewer terms."
            )
        margins = np.zeros((len(thetas), self.pairs, sets.nrows))
        for group, span in sets.parts():
            others = group.sizes - group.chosen
            winner, loser = np.divmod(np.arange((group.chosen * others).max())[:, None], others)
            is_pair, each = winner < group.chosen, np.arange(len(group))
            eta = group.times(thetas).swapaxes(0, 1)
            gaps = eta[:, winner * is_pair, each] - eta[:, group.chosen + loser, each]
            margins[:, : len(winner), span] = gaps * is_pair
        return margins

    def linear(self, block: Rows, thetas: Floats) -> Floats:
        """Each member's margin over the first, since those of all pairs can be very many."""
        stacks = (group.times(thetas).swapaxes(0, 1) for group in cast(Sets, block).groups)
        return np.hstack([each.reshape(len(thetas), -1) for each in stacks])
