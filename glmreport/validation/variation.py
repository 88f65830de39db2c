"""How much each measure would vary with another sample of people.

Each measure gets a vector of deviations, one to a person or cluster, whose squares add up to its
variance. The deviations of two models on the same splits can be subtracted.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from glmreport.accuracy.area import placements, ratio
from glmreport.accuracy.counts import sum_by
from glmreport.accuracy.sample import small_sample_factor
from glmreport.data.columns import Floats
from glmreport.validation.held_out import HeldOut
from glmreport.validation.intervals import Spread
from glmreport.validation.measures import CALIBRATION, LABELS, SHARES, Predicted, Values

# More repeats than this would change a standard error by nothing that shows.
MOST_RUNS, ENOUGH_ENTRIES = 10, 10_000
JACKKNIFE_GROUPS = 30
FEWEST_DF = 4.0


@dataclass(frozen=True, eq=False)
class Deviations:
    by_measure: Values
    copies: Floats  # how many independent people or clusters each deviation stands for

    def __sub__(self, other: "Deviations") -> "Deviations":
        gaps = {name: mine - other.by_measure[name] for name, mine in self.by_measure.items()}
        return Deviations(gaps, self.copies)

    def spreads(self) -> dict[str, Spread]:
        with np.errstate(all="ignore"):
            return {name: self._spread(name, each**2) for name, each in self.by_measure.items()}

    def _spread(self, name: str, squares: Floats) -> Spread:
        variance = float(squares.sum())
        if name not in LABELS:
            return Spread(variance, JACKKNIFE_GROUPS - 1)
        if name == "auc" or name in SHARES:
            return Spread(variance)
        # Satterthwaite's rule: a variance that rests on a few large errors is itself uncertain.
        shares = squares / variance
        unevenness = float(shares @ (shares / self.copies) - 1 / self.copies.sum())
        return Spread(variance, max(2 / unevenness, FEWEST_DF) if unevenness > 0 else math.inf)


def deviations(held: HeldOut, by_run: Values) -> Deviations:
    """`by_run` has each run's pooled measures. Variances are averaged over the first runs."""
    starts = held.splits.run_starts
    runs = min(MOST_RUNS, len(starts) - 1, int(np.searchsorted(starts, ENOUGH_ENTRIES)))
    parts, copies = [], []
    for run in range(runs):
        entries = slice(starts[run], starts[run + 1])
        found = _of_run(held, entries, {name: each[run] for name, each in by_run.items()})
        parts.append(found.by_measure | _of_own(held, entries))
        copies.append(found.copies / runs)
    joined = {name: _averaged([part[name] for part in parts]) for name in parts[0]}
    return Deviations(joined, np.concatenate(copies))


def expected_log_loss_variance(first: HeldOut, second: HeldOut) -> float:
    """The variance of a difference in log loss, were outcomes drawn from the predicted risks.

    Links differ most on confident mistakes, of which a small sample may happen to hold none.
    """
    entries = slice(first.splits.run_starts[1])
    risks = np.array([held.predicted(entries).open_risks for held in (first, second)])
    risk, gap = risks.mean(axis=0), np.subtract(*logit(np.maximum(risks, 1e-300)))
    mass = np.ones(len(gap)) if first.mass is None else first.mass[entries]
    amounts = np.ones(len(gap)) if first.amounts is None else first.amounts[entries]
    squares = (mass**2 / amounts) @ (risk * (1 - risk) * gap**2)
    return float(squares / mass.sum() ** 2 * amounts.sum() / first.people.total)


def _averaged(runs: list[Floats]) -> Floats:
    """Deviations whose squares add up to the mean variance of the runs that have one."""
    finite = [np.isfinite(run).all() for run in runs]
    kept = [run if ok else np.zeros_like(run) for run, ok in zip(runs, finite, strict=True)]
    return ratio(np.concatenate(kept), np.sqrt(sum(finite)))


def _of_run(held: HeldOut, entries: slice, values: Values) -> Deviations:
    people, cells = held.people, held.splits.cells[entries]
    mass = np.ones(len(cells)) if held.mass is None else held.mass[entries]
    with np.errstate(all="ignore"):
        moves = _influences(held.predicted(entries), mass, values)
    if people.clusters is not None:
        clusters, size = people.clusters[cells], int(people.clusters.max()) + 1
        mass = mass * np.sqrt(small_sample_factor(len(np.unique(clusters))))
        totals = {name: sum_by(clusters, move * mass, size) for name, move in moves.items()}
        return Deviations(totals, np.ones(size))
    amounts = np.ones(len(cells)) if held.amounts is None else held.amounts[entries]
    # Leaving out every set shows each person many times over, which adds nobody new.
    appearances = max(amounts.sum() / people.total, 1)
    scale = mass * np.sqrt(appearances * small_sample_factor(amounts.sum()) / amounts)
    return Deviations({name: move * scale for name, move in moves.items()}, amounts / appearances)


def _influences(predicted: Predicted, mass: Floats, values: Values) -> Values:
    """How far a unit of weight in each row moves each measure."""
    y, total = predicted.y, mass.sum()
    moves = {name: (loss - loss @ mass / total) / total for name, loss in predicted.losses.items()}
    if not predicted.judge.is_yes_no:
        return moves | {"rmse": moves["rmse"] / (2 * values["rmse"] or 1.0)}
    events, others = predicted.classes(mass)
    for name, side, amounts in zip(SHARES[1:], (y, 1 - y), (events, others), strict=True):
        moves[name] = side * (predicted.losses["accuracy"] - values[name]) / amounts.sum()
    of_events, of_others = placements(predicted.ranks, events, others)
    area = of_events @ events / events.sum()
    moves["auc"] = np.where(y, (of_events - area) / events.sum(), (of_others - area) / others.sum())
    return moves | _line_influences(predicted, mass, *(values[name] for name in CALIBRATION))


def _line_influences(
    predicted: Predicted, mass: Floats, intercept: Floats, slope: Floats
) -> Values:
    x = logit(predicted.open_risks)
    usable = np.isfinite(x)
    x = np.where(usable, x, 0)
    fitted = expit(intercept + slope * x)
    residuals, information = (predicted.y - fitted) * usable, mass * fitted * (1 - fitted) * usable
    centre = information @ x / information.sum()
    of_slope = residuals * (x - centre) / (information @ (x - centre) ** 2)
    of_intercept = residuals / information.sum() - centre * of_slope
    return dict(zip(CALIBRATION, (of_intercept, of_slope), strict=True))


def _of_own(held: HeldOut, entries: slice) -> Values:
    """Nothing is known of the user's measures, so leave out groups of predictions in turn."""
    if not held.judge.own:
        return {}
    people, cells = held.people, held.splits.cells[entries]
    predicted, rng = held.predicted(entries), np.random.default_rng(0)
    mass = np.ones(len(cells)) if held.mass is None else held.mass[entries]
    if people.clusters is None and held.amounts is not None:
        amounts = held.amounts[entries]
        groups = min(JACKKNIFE_GROUPS, int(amounts.sum()))
        dropped = rng.multinomial(amounts.astype(int), np.full(groups, 1 / groups)).T
        weightings = (mass / amounts * (amounts - drop) for drop in dropped)
    else:
        units = cells if people.clusters is None else people.clusters[cells]
        distinct, codes = np.unique(units, return_inverse=True)
        groups = min(JACKKNIFE_GROUPS, len(distinct))
        labels = (rng.permutation(len(distinct)) % groups)[codes]
        weightings = (mass * (labels != group) for group in range(groups))
    parts = [predicted.own(weights, lenient=True) for weights in weightings]
    values = {name: np.array([part[name] for part in parts]) for name in held.judge.own}
    with np.errstate(invalid="ignore"):
        return {name: (v - v.mean()) * np.sqrt(1 - 1 / groups) for name, v in values.items()}
