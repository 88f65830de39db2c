"""What makes a model's result doubtful, in words for page one."""

from collections.abc import Iterator

import numpy as np

from glmreport import inference
from glmreport.display.numbers import count, counted, fixed, p_phrase, percent, rate
from glmreport.display.words import listed
from glmreport.inference.estimates.terms import is_joint
from glmreport.model import Fitted, OutcomeType
from glmreport.model.notes import separation_finding, separation_remedy
from glmreport.reporting.blocks import for_page_one
from glmreport.reporting.sections.model.analysis import NOT_A_VALIDATION, Analysis
from glmreport.reporting.sections.model.effects import term_name

FEW_PER_COEFFICIENT = 10
MANY_DROPPED = 0.05
FEW_CLUSTERS = 30
MANY_TERMS = 10
HIGH_INFLATION = 10**0.5  # of a standard error: the customary VIF of 10
MISFIT_SHARE = 0.25  # of the bins of residuals, where 0.05 is expected


def cautions(analysis: Analysis) -> Iterator[str]:
    yield from estimate_cautions(analysis)
    yield from sample_cautions(analysis.model)
    yield from rate_cautions(analysis)
    yield from _multiplicity(analysis)
    yield from _validation_cautions(analysis)


def rate_cautions(analysis: Analysis) -> Iterator[str]:
    prevalence, own = analysis.options.prevalence, analysis.model.mean_outcome
    if prevalence is not None and rate(prevalence) != rate(own):
        way = "high" if own > prevalence else "low"
        yield (
            f"The event rate is {rate(own)} in the sample but {rate(prevalence)} in the "
            f"population, where the fitted probabilities would be too {way}. Only predictive "
            "values and net benefit use the population's rate."
        )


def dropped_caution(dropped: float, read: float) -> Iterator[str]:
    if dropped / read > MANY_DROPPED:
        yield (
            f"Many records were incomplete and left out: {count(dropped)} of {count(read)} "
            f"({percent(dropped / read, 0)}). If they differ from those kept, the results "
            "may be biased."
        )


def sample_cautions(model: Fitted, original: Fitted | None = None) -> Iterator[str]:
    """`original` is the model before it was refitted to the rows that several share."""
    read, used = model.sample.rows_offered, model.nrows
    if read > used:
        # Rows of no weight, such as a table's empty cells, are no loss.
        sample = (original or model).sample
        read -= sample.count_weightless((original or model).design.outcome(sample.columns))
    yield from dropped_caution(read - used, read)
    if (clusters := model.parameters.covariance.clusters) and clusters < FEW_CLUSTERS:
        yield f"With only {counted(clusters, 'cluster')}, the intervals may be too narrow."


def estimate_cautions(analysis: Analysis) -> Iterator[str]:
    model = analysis.model
    labels = np.array(model.parameters.labels)
    if model.parameters.separation:
        yield f"{separation_finding(model)} {separation_remedy(model)}"
    if (aliased := model.parameters.aliased).any():
        others = "other terms, whose estimates absorb it"
        if model.predictor.is_relative:
            others = "the matched sets or the other terms"
        named = listed(labels[aliased], 4)
        yield f"There is no estimate for {named}: the data cannot tell it apart from {others}."
    yield from dict.fromkeys([*model.cautions(), *model.about.caveats])
    yield from _too_little_data(model)
    yield from _collinearity(analysis)
    found = analysis.overdispersion
    if found and found.is_ignored and found.ratio > 1.1:
        yield (
            f"The outcome varies {fixed(found.ratio, 1)} times as much as the model allows, so the "
            "intervals are too narrow and the p-values too small."
        )
    else:
        yield from _misfit(analysis)


def _misfit(analysis: Analysis) -> Iterator[str]:
    model = analysis.model
    # The bins' bounds hold only for independent rows that are as variable as the model says.
    if model.recipe.has_sandwich or not model.df_resid:
        return
    bins = analysis.binned_residuals
    if bins and bins.outside > max(3, MISFIT_SHARE * len(bins.size)):
        yield (
            f"The model misses a pattern: in {bins.outside} of {len(bins.size)} groups, "
            "its predictions are further off than chance allows."
        )


def _collinearity(analysis: Analysis) -> Iterator[str]:
    """Interactions and curves are collinear by construction, which harms nothing."""
    model = analysis.model
    if len(model.terms) < 2 or not model.recipe.formula.has_intercept or analysis.inflation is None:
        return
    factors = analysis.inflation["se_factor"]
    collinear = [
        analysis.names.in_sentence(term_name(analysis, term))
        for term in model.terms
        if factors.get(term.label, 1) > HIGH_INFLATION
        and len(term.variables) == 1
        and not model.predictor.containing(term)
        and not is_joint(model, model.predictor.variables[term.variables[0]])
    ]
    if collinear:
        yield (
            f"Some predictors carry nearly the same information ({listed(collinear, 4)}), so their "
            "separate estimates are imprecise and hard to interpret."
        )


def _too_little_data(model: Fitted) -> Iterator[str]:
    slopes = model.candidates.df_model
    coefficients = counted(slopes, "coefficient")
    usual = f"under the customary {FEW_PER_COEFFICIENT} for each. Estimates may be unstable"
    if inference.events_per_parameter(model) < FEW_PER_COEFFICIENT:
        events, others = model.outcome_counts
        rarer = "event" if events <= others else "non-event"
        yield f"Few {rarer}s: {count(min(events, others))} for {coefficients}, {usual}."
    elif not model.outcome.has_events and model.outcome.type is OutcomeType.COUNTS:
        # A few rows of large counts are plenty.
        if (total := round(model.mean_outcome * model.nobs)) < FEW_PER_COEFFICIENT * slopes:
            yield f"Few counts: {count(total)} in all for {coefficients}, {usual}."
    elif not model.outcome.has_events and model.nobs < FEW_PER_COEFFICIENT * slopes:
        yield f"Few observations: {count(model.nobs)} for {coefficients}, {usual}."


def _multiplicity(analysis: Analysis) -> Iterator[str]:
    tests, overall = [*map(analysis.p, analysis.model.terms)], analysis.overall_p
    has_finding = any(p < analysis.options.alpha for p in tests)
    if has_finding and len(tests) > 1 and overall >= analysis.options.alpha:
        yield (
            f"Taken together, the predictors show no clear association with the outcome "
            f"({p_phrase(overall)}), so a single finding may be due to chance."
        )
    elif has_finding and len(tests) >= MANY_TERMS:
        yield (
            f"{len(tests):,} terms were tested with no allowance for their number, so some may "
            "stand out by chance."
        )


def _validation_cautions(analysis: Analysis) -> Iterator[str]:
    if analysis.given is not None and analysis.accepted is None:
        yield NOT_A_VALIDATION
    elif analysis.accepted and analysis.accepted.is_on_new_data:
        # Such as that some of the new rows are fitted ones, on which the grade would then rest.
        yield from (f"Validation data: {note}" for note in analysis.accepted.notes)
    if analysis.validation is None:
        yield analysis.why_unvalidated
    else:
        yield from for_page_one(analysis.validation.notes, analysis.options)
    yield from analysis.cautions()
    yield from analysis.miscalibration()
