"""Page one of the report of an exposure's effect."""

import math
from collections.abc import Iterator, Sequence

from glmreport import inference
from glmreport.display.numbers import count, p_phrase, percent, significant
from glmreport.display.words import listed, lower_first, spaced, upper_first
from glmreport.errors import GlmReportError
from glmreport.model import Fitted
from glmreport.reporting.blocks import Effect, Figure, KeyFigure, Summary
from glmreport.reporting.names import attributed, group
from glmreport.reporting.sections.exposure.estimates import Adjustment
from glmreport.reporting.sections.exposure.subgroups import subgroups_finding
from glmreport.reporting.sections.model import cautions, predictions
from glmreport.reporting.sections.model.findings import (
    POINTS,
    REVERSED,
    MeasuredEffects,
    Quantity,
    interval_meaning,
    quantity_of,
)
from glmreport.reporting.sections.model.sample import sample_summary

MOST_STATED = 4  # effects in one sentence
NO_INTERVALS = (
    "This fit is biased towards zero on purpose, so the effect has no interval. To estimate an "
    "effect, report the model without a penalty or shrinkage."
)


def summary(
    found: Sequence[Adjustment], given: Fitted, subgroups: inference.Subgroups | None
) -> Summary:
    """`given` is the last model before any refit to the rows that several share."""
    main = found[-1]
    analysis = main.analysis
    exposure = analysis.names.phrase(main.exposure)
    findings = [*_observed(main)]
    for each in found:
        adjusted = f" This allows for {each.covariates_text}." if each.covariates else ""
        findings.append((each.name, " ".join(_stated(each, e) for e in each.by_part) + adjusted))
    if main.marginal and not main.model.outcome.levels:
        findings.append(("In absolute terms", _absolute(main)))
    if subgroups:
        findings.append(("Subgroups", subgroups_finding(main, subgroups)))
    small_print = [
        analysis.effects_note(),
        REVERSED if main.model.predictor.link.is_falling else "",
        analysis.scope_note,
        "An association is a causal effect only if the exposure was randomised, or nothing left "
        "out of the model confounds it.",
        interval_meaning(analysis),
    ]
    return Summary(
        headline=_headline(main),
        paragraphs=[
            f"This report relates {exposure} to {analysis.modelled}. {sample_summary(analysis)}",
            *filter(None, [main.model.about.building]),
        ],
        key_figures=[*analysis.size_figures(), *_key_figures(main)],
        findings_title=f"The effect of {exposure}",
        findings=findings,
        footnote=spaced(*small_print),
        cautions=[*dict.fromkeys(_cautions(found, given))],
        figure=_figure(main),
    )


def _headline(main: Adjustment) -> str:
    analysis, estimate = main.analysis, main.leading
    exposure, outcome = analysis.names.phrase(main.exposure), analysis.outcome
    if not analysis.has_errors:
        return f"This fit gives no test of whether {exposure} is associated with {outcome}."
    adjusted = "after adjustment, " if main.covariates else ""
    effect = _whole(main, estimate)
    if effect is None or effect.is_infinite or math.isnan(effect.lower + effect.upper):
        text = analysis.evidence(main.p, f"{exposure} is associated with {outcome}")
        if partners := () if main.model.is_partitioned else main.subject.partners:
            text += f", in a model where that varies with {analysis.names.phrases(partners)}"
        return upper_first(f"{adjusted}{lower_first(text)}.")
    figures = estimate.clause(analysis.options.ci)
    subject = f"{adjusted}{exposure} ({effect.label})"
    if not effect.is_clear:
        return upper_first(f"{subject} shows no clear association with {outcome}: {figures}.")
    quantity, is_higher = Quantity(analysis.scale, None), effect.estimate > effect.null
    if estimate is main.conditional:
        quantity = quantity_of(analysis, main.terms[0])
        is_higher ^= main.model.predictor.link.is_falling
    change = quantity.that_is("higher" if is_higher else "lower")
    text = f"{subject} is associated with {change} of {analysis.target}: {figures}."
    return upper_first(text) if adjusted else text


def _whole(main: Adjustment, estimate: MeasuredEffects) -> Effect | None:
    """The one figure that gives the effect, unless it holds only for some."""
    is_partial = estimate not in main.marginal and any(term.holds_at for term in main.terms)
    return estimate.effects[0] if len(estimate.effects) == 1 and not is_partial else None


def _stated(main: Adjustment, estimate: MeasuredEffects) -> str:
    effects = estimate.effects
    if not 0 < len(effects) <= MOST_STATED:
        test = "" if math.isnan(main.p) else f" (overall {p_phrase(main.p)})"
        return f"No single {estimate.measure} gives the effect{test}; see the tables."
    ci = main.analysis.options.ci if main.analysis.has_errors else ""
    link = "" if estimate.per else "for"
    parts = listed(spaced(each.amount(ci, estimate.unit), link, each.label) for each in effects)
    p = effects[0].p if len(effects) == 1 else math.nan
    return f"The {estimate.measure} is {parts}{'' if math.isnan(p) else f'; {p_phrase(p)}'}."


def _absolute(main: Adjustment) -> str:
    difference = main.marginal[0]
    text = _stated(main, difference)
    if main.covariates:
        text += " This averages over the sample's covariates."
    effect, *others = difference.effects
    if main.model.outcome.is_binary and main.subject.groups and effect.is_clear and not others:
        needed, *ends = (100 / abs(x) for x in (effect.estimate, effect.lower, effect.upper))
        bounds = " to ".join(significant(end, 2) for end in sorted(ends))
        text += (
            f" That is one event {'more' if effect.estimate > 0 else 'fewer'} for every "
            f"{significant(needed, 2)} {main.analysis.options.subjects} ({bounds})."
        )
    return text


def _observed(main: Adjustment) -> Iterator[tuple[str, str]]:
    analysis = main.analysis
    counts = analysis.description.counts.get(main.exposure)
    if counts is None or "events" not in counts or len(counts) > MOST_STATED:
        return
    if main.model.recipe.is_sampled or main.model.is_imputed(main.exposure):
        return
    is_rate = analysis.options.prevalence is None and not main.model.predictor.is_relative
    parts = [
        f"{count(events)} of {count(n)}{f' ({percent(events / n)})' if is_rate else ''} in "
        f"{group(analysis.names.level(main.exposure, level))}"
        for level, n, events, _ in counts.itertuples()
    ]
    yield "Observed", f"The event occurred in {listed(reversed(parts))}."


def _key_figures(main: Adjustment) -> Iterator[KeyFigure]:
    for estimate in (*main.by_part[:2], *main.marginal[:1]):
        if (effect := _whole(main, estimate)) and not math.isnan(effect.estimate):
            value, bounds = effect.cells()
            name = f"adjusted {estimate.measure}" if main.covariates else estimate.measure
            if estimate.unit == POINTS:
                name = "difference, % points"
            remark = f"{main.analysis.options.ci} {bounds}" if main.analysis.has_errors else ""
            yield upper_first(name), value, remark


def _cautions(found: Sequence[Adjustment], given: Fitted) -> Iterator[str]:
    main = found[-1]
    own = [each for each in found if each.covariates] or found
    yield from attributed({e.name: cautions.estimate_cautions(e.analysis) for e in own})
    yield from cautions.sample_cautions(main.model, given)
    yield from main.analysis.cautions()
    yield from main.analysis.miscalibration()
    if not main.analysis.has_errors:
        yield NO_INTERVALS
    if main.analysis.options.prevalence is not None:
        yield "The sample's event rate is not the population's, so no absolute effect is given."


def _figure(main: Adjustment) -> Figure | None:
    analysis = main.analysis
    levels = analysis.description.counts.get(main.exposure, ())
    is_wide = len(main.model.predictor.names) > predictions.MOST_PREDICTIONS
    if is_wide or len(levels) > predictions.MOST_LEVELS or analysis.options.prevalence is not None:
        return None
    others = "typical" if analysis.is_large else "average"
    try:
        found = inference.adjusted_predictions(
            main.model, main.exposure, others=others, level=analysis.options.level
        )
    except GlmReportError:  # as for matched sets, which have no predictions
        return None
    return predictions.curve_figure(analysis, found)
