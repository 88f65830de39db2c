"""The estimates along a falling sequence of strengths, with their cross-validated deviance."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from glmreport.data.columns import Floats, Ints, Mask
from glmreport.engine.newton import NotConverged
from glmreport.engine.rows import Rows
from glmreport.model.refits import Tick
from glmreport.procedures.options import Penalty
from glmreport.procedures.penalties.descent import Descent
from glmreport.procedures.penalties.problems import Problems

# glmnet's sequence: 100 strengths down to these shares of the first. Ours goes on for as long
# again if the deviance still falls, as it often does under ridge.
STRENGTHS, LAST_SHARE, LAST_SHARE_IF_WIDE = 100, 1e-4, 1e-2
BATCH = 6  # strengths whose deviances are found in one pass
# Squared steps in standard errors. What is left after such a step is far smaller again.
ON_THE_PATH, AT_THE_END = 1e-2, 1e-14
PAST_THE_BEST, CLEARLY_WORSE = 15, 2.0  # strengths; standard errors
SATURATED, LEAST_GAIN = 1e-3, 1e-4
LEAST_MIX = 1e-3  # with which ridge finds its first strength, as in glmnet


@dataclass(frozen=True, eq=False)
class Path:
    problem: Problems  # of all the rows
    strengths: Floats
    thetas: Floats  # of the standardised columns, by strength
    chosen: int = -1
    folds: int = 0
    deviance: Floats | None = None  # the mean over held-out rows
    se: Floats | None = None

    @property
    def strength(self) -> float:
        return float(self.strengths[self.chosen])

    @property
    def theta(self) -> Floats:
        return np.asarray(self.thetas[self.chosen])

    def settled(self, problem: Problems) -> "Path":
        """With the estimates at the chosen strength to full accuracy."""
        thetas, tolerance = (
            self.thetas.copy(),
            AT_THE_END * _squared_error(problem, self.theta[None]),
        )
        thetas[self.chosen] = Descent(problem, self.theta).move_to(self.strength, tolerance)[0]
        return replace(self, problem=problem, thetas=thetas)


def follow(
    problems: Problems,
    start: Floats,
    penalty: Penalty,
    is_penalised: Mask,
    folds: Ints | None,
    tick: Tick,
) -> Path:
    """To the penalty's strength, or past the one that is tuned in `folds`."""
    whole, rows = problems.whole(), problems.rows
    pull = np.abs(whole.scores(start[None])[0, is_penalised]).max(initial=0.0)
    first = pull * is_penalised.mean(where=np.arange(rows.ncols) > 0) if pull else 1.0
    # A hair above the strength at which the first column enters, so that rounding cannot let it.
    first *= (1 + 1e-7) / max(penalty.mix, LEAST_MIX)
    share = LAST_SHARE_IF_WIDE if rows.ncols > rows.nrows else LAST_SHARE
    strengths = first * share ** (np.arange(2 * STRENGTHS) / (STRENGTHS - 1))
    if penalty.strength:
        strengths = np.append(strengths[strengths > penalty.strength][::2], penalty.strength)
    descent = _descend(problems, start, strengths, tick)
    if folds is None:
        return Path(whole, strengths, np.array(list(descent))[:, 0]).settled(whole)
    thetas, deviance, se = _cross_validate(problems, descent, folds)
    chosen = int(deviance.argmin())
    if penalty.rule == "1se":
        chosen = int((deviance <= deviance[chosen] + se[chosen]).argmax())
    parts = strengths[: len(thetas)], thetas, chosen, len(problems.weights) - 1, deviance, se
    return Path(whole, *parts).settled(whole)


def _cross_validate(
    problems: Problems, descent: Iterator[Floats], folds: Ints
) -> tuple[Floats, Floats, Floats]:
    """Estimates, held-out deviances and their errors, while a better strength may lie ahead."""
    rows, family = problems.rows, problems.family
    held_out = [rows.take(folds == fold) for fold in range(len(problems.weights) - 1)]
    sizes = np.array([fold.weight() for fold in held_out])
    thetas, losses, fitted = [], [], []

    def loss(fold: Rows, stack: Floats) -> Floats:
        return np.asarray(fold.weighted_sum(family.deviance(fold.eta(stack), fold.y)))

    with suppress(NotConverged):  # as where a fold nears the edge of its link's range
        while batch := list(islice(descent, BATCH)):
            stack = np.array(batch)
            thetas += list(stack[:, 0])
            losses.append([loss(fold, stack[:, k + 1]) for k, fold in enumerate(held_out)])
            fitted.append(np.sum([loss(fold, stack[-2:, 0]) for fold in held_out], axis=0))
            means = np.nan_to_num(np.hstack(losses).T / sizes, nan=np.inf, posinf=np.inf)
            deviance = np.average(means, 1, sizes)
            variance = np.average((means - deviance[:, None]) ** 2, 1, sizes) / (len(sizes) - 1)
            if _is_far_enough(deviance, np.sqrt(variance), fitted):
                break
    if not (thetas and np.isfinite(deviance).any()):
        raise NotConverged
    return np.array(thetas), deviance, np.sqrt(variance)


def _is_far_enough(deviance: Floats, se: Floats, fitted: list[Floats]) -> bool:
    """`fitted` has the deviances of all the rows at the last two strengths of each batch."""
    best, first, (before, last) = int(deviance.argmin()), fitted[0][0], fitted[-1][[0, -1]]
    if last < SATURATED * first and best < len(deviance) - 1:
        return True
    if len(fitted) > 1 and 0 <= before - last < LEAST_GAIN * min(first - last, last):
        return True  # as good as unpenalised
    is_worse = not deviance[-1] <= deviance[best] + CLEARLY_WORSE * se[-1]
    return len(deviance) - best > PAST_THE_BEST and (is_worse or len(deviance) >= STRENGTHS)


def _descend(problems: Problems, start: Floats, strengths: Floats, tick: Tick) -> Iterator[Floats]:
    descent = Descent(problems, start)
    for index, strength in enumerate(strengths):
        if index % (2 * BATCH) == 0:
            tolerance = ON_THE_PATH * _squared_error(problems.whole(), descent.thetas[:1])
        yield descent.move_to(strength, tolerance)
        tick(1)


def _squared_error(problem: Problems, theta: Floats) -> float:
    """The mean deviance that one standard error is worth, and never less than rounding allows."""
    deviance = problem.deviances(theta)[0]
    if not problem.family.estimates_dispersion:
        deviance = min(deviance, 1.0)
    floor = 1e-9 * problem.deviances(theta * (np.arange(theta.shape[1]) == 0))[0]
    return float(np.fmax(deviance, floor) / problem.rows.nrows)
