"""The bootstrap: Harrell's correction for optimism, and Efron and Tibshirani's .632+."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from glmreport.data.columns import Floats, Ints
from glmreport.display.numbers import counted
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError, check_choice, check_count
from glmreport.model import Fitted
from glmreport.model.observations import Observations
from glmreport.validation.assessment import Assessment, fallback_notes, slopes_of
from glmreport.validation.evidence import Evidence, SamplingVariance
from glmreport.validation.held_out import HeldOut, all_at_once
from glmreport.validation.measures import choose_scoring
from glmreport.validation.measures.base import Measure, Predictions
from glmreport.validation.options import ResamplingOptions
from glmreport.validation.results.result import Validation
from glmreport.validation.schemes.samples import Resampled, drawer, resample
from glmreport.validation.splitting.plans import MOST_SPLITS, Scheme
from glmreport.validation.splitting.population import population_of
from glmreport.validation.subgroups import read_subgroups
from glmreport.validation.variance import deviations

# Of the optimism, about this much can be left in the estimate when the predictors are noise.
BIAS = 0.5
_NAMES = {"optimism": "Bootstrap correction for optimism", ".632+": "The .632+ bootstrap"}
_MOST_CROSSED = 1000


@serial_blas
def bootstrap(model: Fitted, samples: int, method: str = "optimism", **given: Any) -> Validation:
    if model.is_given:
        raise GlmReportError(
            "Nothing in this model was estimated, so there is no optimism to correct. Its own "
            "rows validate it: use validate()."
        )
    model.require_rows("The bootstrap", "Use cross_validate().")
    check_count("samples", samples, 2, MOST_SPLITS)
    check_choice("method", method, _NAMES)
    options = ResamplingOptions.of(given)
    scoring, population = choose_scoring(model, options), population_of([model], options.groups)
    subgroups = read_subgroups(options.by, model.frame, model.positions)
    observations, is_plus = population.observations, method == ".632+"
    refits = population.refits(model)
    start = own = scoring.of_all(observations, refits.apparent)

    def tallies(cells: Ints | slice, within: Observations) -> list[Resampled]:
        """Of the outcome itself, and then of each of its dichotomies."""
        held = all_at_once(within, own.scores[..., cells], own)
        cuts = {None: held} | {at: held.cut(at) for at in range(len(scoring.dichotomies))}
        return [Resampled(h.scoring, h.observations, cells, is_plus, at) for at, h in cuts.items()]

    whole = tallies(slice(None), observations)
    parts = {label: tallies(*observations.in_rows(rows)) for label, rows in subgroups.rows.items()}
    draw = drawer(population, np.random.default_rng(options.seed))
    resample(refits, draw, int(samples), list(chain(whole, *parts.values())))
    notes = [
        *population.notes,
        *fallback_notes(whole[0].by_sample["fallbacks"], refits.remedy, "sample"),
    ]
    kept = refits.shares_kept()
    if model.parameters.separation:
        refitted = refits.predict(np.ones((1, len(observations))), lambda _: None)[0]
        start = scoring.of_all(observations, refitted[..., 0, :])
        notes.append("The fit is separated, so the correction starts from its refit by that rule.")
    drawn = f"{counted(samples, 'sample')}{population.kept_whole} (seed {options.seed})"
    scheme = Scheme(method, f"{_NAMES[method]}, from {drawn}.", options.seed)

    index = model.frame.index[model.positions]

    def assess(tallied: list[Resampled], rows: Ints | slice) -> Assessment:
        found, *cuts = tallied
        fitted, base = (
            (each if found.cut is None else each.cut(found.cut)).take(found.cells)
            for each in (own, start)
        )
        evidence = Evidence(
            found.scoring.measures,
            fitted.apparent(),
            *_corrected(base, found),
            found.observations.independent_sizes(),
            found.observations.cluster_count,
            model.df_effective if found.cut is None else slopes_of(model),
            BIAS,
        )
        tables, cutoff = found.tables(index[rows], base), fitted.single_cutoff
        result = Assessment(scheme, found.scoring, cutoff, evidence, tables, tuple(_notes(found)))
        return replace(result, parts=tuple(assess([cut], rows) for cut in cuts))

    found = assess(whole, slice(None))
    found = replace(found, notes=(*notes, *found.notes), kept=kept)
    tested = {k: assess(part, subgroups.rows[k]) for k, part in parts.items() if part[0].is_tested}
    return subgroups.result(model, found, tested)


def _notes(found: Resampled) -> Iterator[str]:
    sides, measures = found.sides, found.scoring.measures
    for measure in measures:  # finite where all of a sample's values are, and infinite if any is
        values = np.hypot.reduce([side[measure.name] for side in sides if measure.name in side])
        yield from measure.notes(values, "sample")
    if not found.wants_out_of_bag:
        yield (
            "With many predictors and few observations, the bootstrap leaves some optimism in; "
            "cross-validation does not."
        )
    elif len(sides[2]) < len(measures):
        yield "Calibration is corrected for optimism, since .632+ does not suit it."


def _corrected(
    start: Predictions, found: Resampled
) -> tuple[dict[str, float], dict[str, SamplingVariance]]:
    base, estimate, spreads = start.apparent(), {}, _spreads(found.first, start)
    test, train, out_of_bag = found.sides
    for measure in start.scoring.measures:
        name = measure.name
        tested = measure.mean(test[name])
        corrected = base[name] - measure.mean(train[name]) + tested
        corrected = float(
            np.clip(corrected if math.isfinite(corrected) else tested, *measure.bounds)
        )
        estimate[name] = corrected
        if name in out_of_bag:
            estimate[name] = _plus_632(measure, base[name], found, start)
        if measure.has_heavy_tail:
            # Near separation, out-of-bag losses soar. The other estimate shows by how much.
            gap, (variance, df, _) = estimate[name] - corrected, spreads[name]
            spreads[name] = SamplingVariance(
                variance + gap * gap, df
            )  # a power would raise on overflow
    return estimate, spreads


def _plus_632(measure: Measure, base: float, found: Resampled, start: Predictions) -> float:
    """The more of the way to chance that overfitting goes, the more the out-of-bag value counts."""
    is_weighted = found.observations.has_uneven_weights  # a plain mean would cancel them
    weights = measure.size(*found.by_sample["missed_classes"]) if is_weighted else None
    gap = measure.mean(found.sides[2][measure.name], weights) - base
    reach = (measure.chance or _no_information(measure, start)) - base
    overfitting = min(max(gap / reach, 0.0), 1.0) if reach else 0.0
    extra = 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    return base + 0.632 * gap + extra * overfitting * reach


def _no_information(measure: Measure, fitted: Predictions) -> float:
    """The measure when every outcome is paired with every prediction."""
    means = np.atleast_2d(fitted.mean)[0]
    (ys, of_y), (rows, of_rows) = (_typical(v, fitted.weights) for v in (fitted.y, means))
    y, scores = np.repeat(fitted.y[ys], len(rows)), np.tile(fitted.scores[..., rows], len(ys))
    crossed = replace(fitted, y=y, scores=scores, weights=np.outer(of_y, of_rows).ravel())
    return float(crossed.values([measure])[measure.name])


def _typical(values: Floats, mass: Floats | None) -> tuple[Any, Floats]:
    """A row for each distinct value, and its weight; of very many, evenly spaced quantiles."""
    _, rows, slots = np.unique(values, return_index=True, return_inverse=True)
    weights = np.bincount(slots, mass).astype(float)
    if len(rows) <= _MOST_CROSSED:
        return rows, weights
    shares = (np.arange(_MOST_CROSSED) + 0.5) / _MOST_CROSSED
    return rows[np.searchsorted(weights.cumsum(), shares * weights.sum())], np.ones(len(shares))


def _spreads(first: HeldOut, start: Predictions) -> dict[str, SamplingVariance]:
    """The larger of what the fit's own predictions show and what the out-of-bag ones do."""
    apparent, missed = (
        deviations(held, held.by_run()).spreads(start.scoring.measures)
        for held in (all_at_once(first.observations, start.scores, start), first)
    )
    share = first.appearances / len(first.splits)
    return {
        name: SamplingVariance(
            float(np.fmax(apparent[name].variance, variance * share)), df / share
        )
        for name, (variance, df, _) in missed.items()
    }
