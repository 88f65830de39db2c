"""How much each measure would vary with another sample.

Each measure gets a vector of deviations, one to an observation or cluster, whose squares add up to
its variance. The deviations of two models on the same splits can be subtracted.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from glmreport.accuracy.area import ratio
from glmreport.accuracy.counts import sum_by
from glmreport.accuracy.sample import small_sample_factor
from glmreport.data.columns import Floats
from glmreport.validation.evidence import SamplingVariance
from glmreport.validation.held_out import HeldOut
from glmreport.validation.measures.base import Measure, Values
from glmreport.validation.measures.custom import JACKKNIFE_GROUPS

# More repeats than this would change a standard error by nothing that shows.
MOST_RUNS, ENOUGH_ENTRIES = 10, 10_000


@dataclass(frozen=True)
class SumOfSquares:
    """All that a variance needs of one measure's deviations. Those of further rows can be added."""

    total: float
    concentration: float  # the sum of each unit's squared share in the total
    units: float  # independent observations or clusters

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, deviations: Floats, copies: Floats) -> "SumOfSquares":
        squares = deviations**2
        shares = squares / (squares.sum() or 1.0)
        return cls(float(squares.sum()), float(shares @ (shares / copies)), float(copies.sum()))

    def __add__(self, other: "SumOfSquares") -> "SumOfSquares":
        total = self.total + other.total
        parts = (each.concentration * (each.total / (total or 1.0)) ** 2 for each in (self, other))
        return SumOfSquares(total, sum(parts), self.units + other.units)

    def spread(self, measure: Measure) -> SamplingVariance:
        return SamplingVariance(self.total, measure.df(self.concentration - 1 / self.units))


@dataclass(frozen=True, eq=False)
class Deviations:
    by_measure: Values
    copies: Floats  # how many independent observations or clusters each deviation stands for

    def __sub__(self, other: "Deviations") -> "Deviations":
        gaps = {name: mine - other.by_measure[name] for name, mine in self.by_measure.items()}
        return Deviations(gaps, self.copies)

    def spreads(self, measures: Iterable[Measure]) -> dict[str, SamplingVariance]:
        return {each.name: self._squares(each).spread(each) for each in measures}

    def _squares(self, measure: Measure) -> SumOfSquares:
        own = self.by_measure[measure.name]
        is_jackknifed = len(own) != len(self.copies)  # and so has groups of its own
        return SumOfSquares.of(own, np.ones(len(own)) if is_jackknifed else self.copies)


@np.errstate(all="ignore")
def deviations(held: HeldOut, by_run: Values) -> Deviations:
    """`by_run` has each run's pooled measures. Variances are averaged over the first runs."""
    starts = held.splits.run_starts
    runs = min(MOST_RUNS, len(starts) - 1, int(np.searchsorted(starts, ENOUGH_ENTRIES)))
    parts, copies = [], []
    for run in range(runs):
        entries = slice(starts[run], starts[run + 1])
        found = _of_run(held, entries, {name: each[run] for name, each in by_run.items()})
        parts.append(found.by_measure | _jackknifed(held, entries))
        copies.append(found.copies / runs)
    joined = {name: _averaged([part[name] for part in parts]) for name in parts[0]}
    return Deviations(joined, np.concatenate(copies))


def _averaged(runs: list[Floats]) -> Floats:
    """Deviations whose squares add up to the mean variance of the runs that have one."""
    finite = [np.isfinite(run).all() for run in runs]
    kept = [run if ok else np.zeros_like(run) for run, ok in zip(runs, finite, strict=True)]
    return ratio(np.concatenate(kept), np.sqrt(sum(finite)))


def _of_run(held: HeldOut, entries: slice, values: Values) -> Deviations:
    observations, predictions = held.observations, held.predictions(entries)
    moves = {each.name: each.influence(predictions, values) for each in predictions.measures}
    mass, amounts = held.weights_of(entries)
    mass = mass / mass.sum()
    if observations.clusters is not None:
        clusters = observations.clusters[held.splits.cells[entries]]
        size = int(observations.clusters.max()) + 1
        mass *= np.sqrt(small_sample_factor(len(np.unique(clusters))))
        totals = {name: sum_by(clusters, move * mass, size) for name, move in moves.items()}
        return Deviations(totals, np.ones(size))
    # Leaving out every set shows each observation many times over, which adds nothing new.
    appearances = max(amounts.sum() / observations.total, 1)
    scale = mass * np.sqrt(appearances * small_sample_factor(amounts.sum()) / amounts)
    return Deviations({name: move * scale for name, move in moves.items()}, amounts / appearances)


def _jackknifed(held: HeldOut, entries: slice) -> Values:
    """Nothing is known of the user's measures, so leave out groups of predictions in turn."""
    if not (custom := held.scoring.custom):
        return {}
    clusters, cells = held.observations.clusters, held.splits.cells[entries]
    (mass, amounts), rng = held.weights_of(entries), np.random.default_rng(0)
    if clusters is None and held.amounts is not None:
        groups = min(JACKKNIFE_GROUPS, int(amounts.sum()))
        kept = 1 - rng.multinomial(amounts.astype(int), np.full(groups, 1 / groups)).T / amounts
    else:
        units, codes = np.unique(
            cells if clusters is None else clusters[cells], return_inverse=True
        )
        groups = min(JACKKNIFE_GROUPS, len(units))
        kept = (rng.permutation(len(units)) % groups)[codes] != np.arange(groups)[:, None]
    values = replace(held.predictions(entries), weights=mass * kept).values(custom)
    return {name: (v - v.mean()) * np.sqrt(1 - 1 / groups) for name, v in values.items()}
