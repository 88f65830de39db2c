"""Chained equations: each incomplete variable in turn is drawn given all the others.

The imputations are states of one chain, spaced so that each has forgotten the one before. That
spacing is found before the first is taken, so their number has no bearing on any of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from glmreport.data.columns import Columns, Floats, Ints
from glmreport.model import Fitted, Sample
from glmreport.model.predictor.filling import spans_of
from glmreport.model.refits import Tick
from glmreport.procedures.imputation.compatible import OutcomeDraw
from glmreport.procedures.imputation.draws import (
    choices,
    level_shares,
    linear_draw,
    matched,
    multinomial_draw,
    residual_density,
)
from glmreport.procedures.imputation.record import Trace, autocorrelations, fit_like
from glmreport.procedures.imputation.variables import DataVariable, PowerCoding, unbounded_columns

CANDIDATES = 12  # for a quantity in a compatible draw, among them its present value
CLOSER = 3
LEAST_SPACING, MOST_SPACING = 5, 80  # iterations between two imputations
BURN_IN = 10  # spacings
FORGOTTEN = 0.05  # the autocorrelation that may be left after one spacing


@dataclass(eq=False)
class ImputationChain:
    sample: Sample
    rows: Ints  # the sample's that are analysed
    variables: Sequence[DataVariable]
    others: Sequence[Floats]  # further regressors
    y: Floats
    # If the draws are to be compatible with it, a fit of the outcome's model to these rows.
    outcome_model: Fitted | None
    rng: Generator
    modes: dict[int, Floats] = field(default_factory=dict)  # from which a factor's next fit starts
    trace: list[list[float]] = field(default_factory=list)  # by iteration and series

    def __post_init__(self) -> None:
        self.incomplete = [each for each in self.variables if len(each.missing)]
        complete = [each for each in self.variables if not len(each.missing)]
        coded = [each.coding.regressors(each.values) for each in (*self.incomplete, *complete)]
        self.x = np.vstack([np.ones(len(self.rows)), *coded, *self.others])
        spans = spans_of([each.coding for each in self.incomplete])
        own = [slice(span.start + 1, span.stop + 1) for span in spans]
        # Of each incomplete variable: its own regressors, and the others.
        self.places = [(span, np.delete(np.arange(len(self.x)), span)) for span in own]
        self.draws: dict[int, Floats] = {}  # the values in each one's gaps
        for at, each in enumerate(self.incomplete):
            self._set(at, self.rng.choice(each.known, len(each.missing)))

    def run(self, m: int, iterations: int | None, tick: Tick) -> tuple[tuple[Sample, ...], Trace]:
        """The completed samples. Given `iterations` serve as both the burn-in and the spacing."""
        burn_in, spacing = (iterations, iterations) if iterations else self._burn_in(tick)
        samples = []
        for length in range(burn_in, burn_in + m * spacing, spacing):
            self._advance_to(length, tick)
            samples.append(self._completed(self.sample, self.rows))
        series = [f"{v.name}: {of}" for v in self.incomplete for of in ("mean", "SD", "covariance")]
        if self.outcome_model:
            series += [f"Coef. {label}" for label in self.outcome_model.parameters.labels]
        return tuple(samples), Trace(tuple(series), np.array(self.trace), burn_in, spacing)

    def _burn_in(self, tick: Tick) -> tuple[int, int]:
        """Its length, and the spacing. Any drift shows as autocorrelation, and so prolongs it."""
        length = BURN_IN * LEAST_SPACING
        while True:
            self._advance_to(length, tick)
            slowest = autocorrelations(np.array(self.trace[length // 2 :])).max(initial=FORGOTTEN)
            slowest = min(slowest + (1 + 4 * slowest) / (length // 2), 0.99)  # less its bias
            needed = np.ceil(np.log(FORGOTTEN) / np.log(slowest))
            spacing = int(np.clip(needed, LEAST_SPACING, MOST_SPACING))
            if length >= BURN_IN * spacing:
                return length, spacing
            length *= 2

    def _advance_to(self, length: int, tick: Tick) -> None:
        while len(self.trace) < length:
            outcome, watched = None, []
            if self.outcome_model:
                model = fit_like(self.outcome_model, self._completed(self.outcome_model.sample))
                outcome = OutcomeDraw.of(model, self.rng)
            for at, variable in enumerate(self.incomplete):
                if variable.coding.width:  # or else it has one value
                    self._set(at, self._compatible(at, outcome) if outcome else self._draw(at))
                watched += _moments(self.draws[at], self.y[variable.missing])
            # A few rows in a tail can hold back a coefficient, and yet hardly move those moments.
            self.trace.append([*watched, *model.parameters.finite] if outcome else watched)
            tick(1)

    def _completed(self, sample: Sample, rows: Ints | None = None) -> Sample:
        """`rows` are the analysed ones, if the sample has others."""
        columns: Columns = {
            v.name: v.coding.written(column, v.missing if rows is None else rows[v.missing], values)
            for v, values in zip(self.incomplete, self.draws.values(), strict=True)
            if (column := sample.columns.get(v.name)) is not None
        }
        return replace(sample, columns={**sample.columns, **columns})

    def _set(self, at: int, values: Floats) -> None:
        variable, (own, _) = self.incomplete[at], self.places[at]
        self.draws[at] = values
        self.x[own, variable.missing] = variable.coding.regressors(values)

    def _draw(self, at: int) -> Floats:
        """From the regression in the rows that have the variable."""
        x, variable = self.x, self.incomplete[at]
        if variable.coding.levels:
            return choices(self._level_shares(at, variable.observed), self.rng).astype(float)
        lacking = x.take(variable.missing, axis=1)
        fitted, drawn, _ = self._slopes(x @ x.T - lacking @ lacking.T, at)
        # Unlike BLAS, this rounds equal rows alike, so that they tie.
        predicted = np.einsum("j,ji->i", fitted, x)[variable.observed]
        return variable.known[matched(predicted, drawn @ lacking, self.rng)]

    def _slopes(self, gram: Floats, at: int) -> tuple[Floats, Floats, float]:
        """`linear_draw`, with a coefficient of 0 for the variable itself."""
        own, others = self.places[at]
        both, products = np.zeros((2, len(gram))), gram[own.start]
        both[0, others], both[1, others], sd = linear_draw(
            gram[others][:, others], products[others], products[own.start], self.rng
        )
        return both[0], both[1], sd

    def _level_shares(self, at: int, fitted: Ints) -> Floats:
        """In a factor's gaps, by a draw of its regression in the `fitted` rows."""
        (own, others), x = self.places[at], self.x.take(fitted, axis=1)
        start = self.modes.get(at, np.zeros((own.stop - own.start, len(others))))
        self.modes[at], drawn = multinomial_draw(x[others], x[own], start, self.rng)
        return level_shares(drawn, self.x.take(self.incomplete[at].missing, axis=1)[others])

    def _compatible(self, at: int, outcome: OutcomeDraw) -> Floats:
        """Candidates from the regression without the outcome, weighed by its likelihood."""
        coding, missing = self.incomplete[at].coding, self.incomplete[at].missing
        if coding.levels:
            weights = self._level_shares(at, np.arange(len(self.rows)))
            candidates = np.indices(weights.shape, float)[0]
        else:
            candidates, weights = self._candidates(at)
        if coding.name in outcome.predictor.columns:
            assert self.outcome_model is not None
            columns = self._completed(self.outcome_model.sample).columns
            weights *= outcome.likelihoods(columns, coding, missing, candidates)
        return np.asarray(candidates[choices(weights, self.rng), np.arange(len(missing))])

    @cached_property
    def _unbounded(self) -> set[str]:
        assert self.outcome_model is not None
        return unbounded_columns(self.outcome_model.recipe.formula, self.incomplete)

    def _candidates(self, at: int) -> tuple[Floats, Floats]:
        """One from each stretch of the residuals' range, so that tails are tried; and densities.

        The present value stands for its own stretch, which makes a choice among so few exact.
        """
        x, variable, (own, _) = self.x, self.incomplete[at], self.places[at]
        coding, missing, rng = variable.coding, variable.missing, self.rng
        fitted, drawn, sd = self._slopes(x @ x.T, at)
        sd, residuals, wanted = max(sd, 1e-9), x[own.start] - fitted @ x, drawn @ x[:, missing]
        grid, density = residual_density(residuals / max(residuals.std(), 1e-9))
        width = (grid[-1] - grid[0]) / (CANDIDATES - 1)
        starts = grid[0] - width * rng.random(len(missing))
        present = (x[own.start, missing] - wanted) / sd
        is_unbounded = coding.name in self._unbounded
        if len(self.trace) % 3 and is_unbounded and isinstance(coding, PowerCoding):
            # In a long tail an outcome pins the value down, so most turns look closely around it.
            width /= CLOSER ** (len(self.trace) % 3)
            starts = present - CANDIDATES * width * rng.random(len(missing))
        tried = starts + width * (
            np.arange(CANDIDATES)[:, None] + rng.random((CANDIDATES, len(missing)))
        )
        stretch = np.clip((present - starts) // width, 0, CANDIDATES - 1).astype(np.intp)
        tried[stretch, np.arange(len(missing))] = present
        values, ranked = coding.quantity(wanted + sd * tried), variable.ranked
        nearest = ranked[np.searchsorted((ranked[1:] + ranked[:-1]) / 2, values)]
        if is_unbounded:
            # The outcome can call for values beyond all those observed, though not for a new sign.
            is_beyond = ((values > coding.high) & (coding.high > 0)) | (
                (values < coding.low) & (coding.low < 0)
            )
            nearest = np.where(is_beyond, values, nearest)
        return nearest, np.interp(tried, grid, density)


def _moments(values: Floats, y: Floats) -> list[float]:
    """Their mean, their SD, and their covariance with the outcome."""
    centred = values - (mean := values.sum() / len(y))
    return [mean, np.sqrt(centred @ centred / len(y)), centred @ y / len(y)]
