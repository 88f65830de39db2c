"""Page one's sentences about each predictor. They derive from the tables of effects and tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from glmreport import inference
from glmreport.display.numbers import p_phrase, percent, significant
from glmreport.display.words import listed, spaced, upper_first
from glmreport.errors import GlmReportError, GlmReportWarning, ignoring_warnings
from glmreport.inference.effects.covariates import covariate
from glmreport.inference.estimates.terms import terms_using
from glmreport.model import Ratio
from glmreport.reporting.blocks import Block, Effect, left_out
from glmreport.reporting.names import group, quoted_level
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.reporting.sections.model.effects import TermEffects, term_effects, term_name
from glmreport.reporting.sections.model.steps import column_step, indicator_levels

POINTS = "percentage points"
REVERSED = "Under this link, a negative coefficient means a higher mean."
MOST_FINDINGS = 5
MOST_CONTRASTS = 3
MOST_SIMPLE_EFFECTS = 4
_SEPARATING = (
    "It helps to predict the outcome perfectly in some cases, so its estimate is infinite and the "
    "size of the association is unknown."
)


class Finding(NamedTuple):
    subject: str
    text: str
    p: float  # of its variable through all its terms, or of an interaction


@dataclass(frozen=True)
class MeasuredEffects:
    """One measure of an effect, with an `Effect` for each level or value that is compared."""

    measure: str  # "odds ratio"
    effects: Sequence[Effect]
    unit: str = ""
    per: str = ""  # of a quantity: `per year`
    reference: str = ""  # of a factor
    is_average: bool = False  # a marginal effect, on the scale of the outcome

    @property
    def is_known(self) -> bool:
        return bool(self.effects) and all(math.isfinite(each.lower) for each in self.effects)

    def contrast(self, effect: Effect) -> str:
        if not self.reference:
            return self.per
        return f"for {group(effect.label)} against {quoted_level(self.reference)}"

    def clause(self, ci: str, contrast: str = "") -> str:
        """Of its one effect: `odds ratio 1.13 per year, 95% CI 1.01 to 1.25`."""
        estimate, bounds = self.effects[0].cells()
        return f"{spaced(self.measure, estimate, self.unit, contrast)}, {ci} {bounds}"


Averages = Mapping[str, MeasuredEffects]  # average marginal effects, by column


class Estimates(NamedTuple):
    terms: list[TermEffects]
    averages: Averages
    gaps: list[Block]  # why there are no averages

    @classmethod
    def of(cls, analysis: Analysis) -> "Estimates":
        terms = term_effects(analysis)
        try:
            return cls(terms, _average_effects(analysis, terms), [])
        except GlmReportError as refusal:
            return cls(terms, {}, left_out("average effects", refusal))


def _average_effects(analysis: Analysis, terms: Sequence[TermEffects]) -> Averages:
    """For the columns whose coefficients a reader cannot use: in interactions, or of no ratio."""
    model = analysis.model
    is_readable = model.about.ratio or model.predictor.link.is_identity
    columns = [
        column
        for each in terms
        if (_is_crossed(analysis, each) or not is_readable)
        and (column := _averaged_column(analysis, each))
    ]
    if not columns or len(model.predictor.names) > 1 or not analysis.has_errors:
        return {}
    with ignoring_warnings(GlmReportWarning):  # the table marks what is missing
        table = inference.marginal_effects(
            model, list(dict.fromkeys(columns)), analysis.options.level
        )
    return {name: _average(analysis, name, table[table["variable"] == name]) for name in columns}


def _average(analysis: Analysis, column: str, table: pd.DataFrame) -> MeasuredEffects:
    measure, unit, scale = "average difference in probability", POINTS, 100.0
    if analysis.scale != "probability":
        measure, unit, scale = "average difference", "", 1.0
    per, reference, levels = "", "", [""]
    if groups := covariate(analysis.model, column).groups:
        reference, *levels = (analysis.names.level(column, each) for each in groups.levels)
    else:
        step = column_step(analysis, column)
        per, scale = step.per, scale * step.size
    values = table[["estimate", "lower", "upper", "p"]].to_numpy().tolist()
    effects = [
        Effect(level, estimate, lower, upper, p, is_ratio=False).times(scale)
        for level, (estimate, lower, upper, p) in zip(levels, values, strict=True)
    ]
    return MeasuredEffects(measure, effects, unit, per, reference, is_average=True)


def _is_crossed(analysis: Analysis, each: TermEffects) -> bool:
    terms = terms_using(analysis.model, each.column)
    return any(len(term.columns) > 1 and len(term.variables) > 1 for term in terms)


def _averaged_column(analysis: Analysis, each: TermEffects) -> str | None:
    """The column whose marginal effect answers the same question as the term's coefficients."""
    variables = analysis.model.predictor.variables.values()
    readers = [variable for variable in variables if each.column in variable.columns]
    if each.kind not in ("simple", "curve") or len(readers) != 1:
        return None
    if (levels := readers[0].levels) is not None:
        return each.column if len(levels) <= MOST_CONTRASTS + 1 else None
    is_plain = readers[0].is_column and indicator_levels(analysis, readers[0]) in ([], [0, 1])
    return each.column if is_plain else None


def findings(analysis: Analysis, estimates: Estimates) -> tuple[list[tuple[str, str]], str]:
    """The sentences for page one, and their small print."""
    if not analysis.has_errors:
        return [], ""
    # Once for all equations, and once for all the terms of a curve.
    terms = {
        each.column if each.column and each.kind != "simple" else each.term.label: each
        for each in estimates.terms
    }
    found = [_finding(analysis, each, estimates) for each in terms.values()]
    small_print = [analysis.effects_note(), "These are associations, and need not be causes."]
    if len(inference.predictor_names(analysis.model)) > 1:
        small_print.insert(0, "Each finding is adjusted for the other predictors.")
    small_print.insert(0, analysis.scope_note)
    if len(found) > MOST_FINDINGS:
        small_print.append(
            f"Of {len(found):,} findings, the {MOST_FINDINGS} with the smallest p-values are shown."
        )
        found = sorted(found, key=lambda each: (math.isnan(each.p), each.p))[:MOST_FINDINGS]
    small_print.append(interval_meaning(analysis))
    text = spaced(*small_print) if found else ""
    return [(each.subject, each.text) for each in found], text


def interval_meaning(analysis: Analysis) -> str:
    level = analysis.options.percent
    return f"A {level} confidence interval (CI) spans the values compatible with the data."


def association_clause(analysis: Analysis) -> str:
    """The headline's answer to what is associated with the outcome."""
    model, alpha, tests = analysis.model, analysis.options.alpha, analysis.column_tests
    outcome, names = analysis.outcome, analysis.names
    if model.outcome.name not in {*names.labels, *model.frame.names} and model.outcome.has_trials:
        outcome = "the outcome"
    if not model.recipe.formula.has_intercept:
        return "The model has no intercept, so no one test says whether its predictors matter"
    if not analysis.has_errors:
        return "The model has no tests of association"
    if math.isnan(analysis.overall_p):
        return f"These data allow no overall test of the model of {outcome}"
    if analysis.overall_p >= alpha:
        subject = names.phrases(tests) if len(tests) == 1 else "the predictors, taken together,"
        return f"The data show no clear association of {subject} with {outcome}"
    clear = [name for name in sorted(tests, key=tests.__getitem__) if tests[name] < alpha]
    subject = names.phrases(clear, 4) or "Taken together, the predictors"
    if len(clear) == 1:
        subject = names.label(clear[0])
    if subject[0].islower():  # a capital would change a name such as pH
        subject = f"The {'predictor' if len(clear) == 1 else 'predictors'} {subject}"
    return f"{subject} {'is' if len(clear) == 1 else 'are'} associated with {outcome}"


def _finding(analysis: Analysis, each: TermEffects, estimates: Estimates) -> Finding:
    p = each.p
    if each.kind == "baseline":
        return Finding(each.name, "Each level has its own baseline, as there is no intercept.", 1.0)
    if each.is_open and each.why_open:
        return Finding(each.name, f"Its effect is not estimable: {each.why_open}.", p)
    if each.kind == "curve":
        return Finding(each.name, _curve_finding(analysis, each), p)
    if len(each.term.variables) > 1:
        return Finding(term_name(analysis, each.term), _interaction(analysis, each), p)
    if each.kind == "joint" or each.holds_at:
        p = analysis.column_tests.get(each.column, p)
        verdict = analysis.evidence(p, "it is associated with the outcome")
        name = analysis.names.label(each.column) if each.column else each.name
        return Finding(name, f"{verdict}. No single coefficient gives the association.", p)
    if len(analysis.model.predictor.designs) > 1 and not analysis.model.about.effects:
        # No one coefficient acts on the outcome itself
        verdict = analysis.evidence(p, "it is associated with the outcome")
        by_level = _by_level(analysis, [e for e in estimates.terms if e.term is each.term])
        return Finding(term_name(analysis, each.term), spaced(f"{verdict}.", by_level), p)
    if each.is_open:
        return Finding(
            each.name, "These data do not determine its estimate, given the other terms.", p
        )
    columns = analysis.model.predictor.variables[each.term.variables[0]].columns
    stated = _stated(analysis, each, estimates.averages.get(columns[0]) if columns else None)
    if len(each.effects) > 1:
        return Finding(each.name, _factor_finding(analysis, each, stated), p)
    (effect,) = each.effects
    if effect.is_infinite:
        return Finding(each.name, _SEPARATING, p)
    if math.isnan(effect.lower) or math.isnan(effect.upper):
        return Finding(each.name, "Its estimate has no interval, so it cannot be judged.", p)
    text = _single(analysis, each, stated)
    if not math.isnan(p) and (p < analysis.options.alpha) != stated.effects[0].is_clear:
        says = "does find an association" if p < analysis.options.alpha else "is less sure"
        text += f" The {analysis.test_name} test {says} ({p_phrase(p)})."
    return Finding(each.name, text, p)


def _by_level(analysis: Analysis, equations: Sequence[TermEffects]) -> str:
    """A term's one effect on each level of a nominal outcome, if they fit a sentence."""
    first, outcome, ci = equations[0], analysis.model.outcome, analysis.options.ci
    stated = [_stated(analysis, each) for each in equations]
    if not outcome.levels or len(first.effects) > 1 or len(stated) > MOST_CONTRASTS:
        return ""
    if not all(each.is_known for each in stated):
        return ""
    contrast = replace(stated[0], reference=first.reference).contrast(first.effects[0])
    reference, *levels = (
        quoted_level(analysis.names.level(outcome.name, x)) for x in outcome.levels
    )
    pairs = zip(stated, levels, strict=True)
    parts = listed(f"{each.effects[0].amount(ci)} for {level}" for each, level in pairs)
    return f"{upper_first(contrast)}, the {stated[0].measure} is {parts}, each against {reference}."


class Quantity(NamedTuple):
    """What a term's effects act on."""

    name: str  # odds, risk, hazard, rate or mean, perhaps with what it is of
    ratio: Ratio | None

    @property
    def is_plural(self) -> bool:
        return self.ratio is not None and self.ratio.is_plural

    def that_is(self, how: str, article: str = "a") -> str:
        """`a higher rate`, `higher odds`."""
        return spaced("" if self.is_plural else article, how, self.name)


def quantity_of(analysis: Analysis, each: TermEffects) -> Quantity:
    about, (equation, *_) = analysis.model.about, analysis.model.predictor.equations_of(each.term)
    usual = about.ratio, about.ratio.quantity if about.ratio else analysis.scale
    ratio, name = about.effects.get(equation, usual)
    return Quantity(name, ratio)


def _single(analysis: Analysis, each: TermEffects, stated: MeasuredEffects) -> str:
    quantity, (effect,), ci = quantity_of(analysis, each), stated.effects, analysis.options.ci
    level, reference = group(effect.label), group(stated.reference or each.reference)
    figures = stated.clause(ci)
    if not effect.is_clear:
        either, lead = quantity.that_is("lower or higher"), "The direction is uncertain"
        if each.reference:
            return f"{lead}: {level} may have {either} than {reference} ({figures})."
        return f"{lead}: the data are compatible with {either} ({stated.clause(ci, stated.per)})."
    is_reversed = analysis.model.predictor.link.is_falling and not stated.is_average
    way = "higher" if (effect.estimate > effect.null) != is_reversed else "lower"
    change, link = quantity.that_is(way), "than"
    if effect.is_ratio and effect.estimate >= 2:
        change = f"{significant(effect.estimate, 2)} times the {quantity.name}"
        link = "of" if quantity.ratio and quantity.name == quantity.ratio.quantity else "as"
    elif effect.is_ratio:
        share = abs(effect.estimate - 1)
        decimals = 0 if 0.1 <= share < 0.99 else 1
        article = "an" if int(round(100 * share, decimals)) in (8, 11, 18, *range(80, 90)) else "a"
        change = quantity.that_is(f"{percent(share, decimals)} {way}", article)
    if each.reference:
        return f"{upper_first(level)} has {change} {link} {reference} ({figures})."
    return f"{each.steps[0].subject} is associated with {change} ({figures})."


def _stated(
    analysis: Analysis, each: TermEffects, average: MeasuredEffects | None = None
) -> MeasuredEffects:
    """With the effects that have a finite estimate."""
    if average and average.is_known and len(average.effects) == len(each.effects):
        return average
    quantity = quantity_of(analysis, each)
    name = quantity.ratio or "coefficient"
    if analysis.model.predictor.link.is_identity:
        name = f"{quantity.name} difference"
    finite = [e for e in each.effects if not (math.isnan(e.estimate) or e.is_infinite)]
    return MeasuredEffects(name, finite, per=each.per)


def _factor_finding(analysis: Analysis, each: TermEffects, stated: MeasuredEffects) -> str:
    quantity, ci = quantity_of(analysis, each), analysis.options.ci
    differs = "differ" if quantity.is_plural else "differs"
    claim = f"the {quantity.name} {differs} between its {len(each.effects) + 1:,} levels"
    text = analysis.evidence(analysis.p(each.term), claim)
    if stated.effects and len(each.effects) <= MOST_CONTRASTS:
        parts = (f"{e.amount(ci, stated.unit)} for {quoted_level(e.label)}" for e in stated.effects)
        text += f". Compared with {group(each.reference)}, the {stated.measure} is {listed(parts)}"
    if infinite := [effect.label for effect in each.effects if effect.is_infinite]:
        text += f". The estimate is infinite for {listed(infinite, 4)}"
    return f"{text}."


def _curve_finding(analysis: Analysis, each: TermEffects) -> str:
    text = f"{analysis.evidence(each.p, 'it is associated with the outcome')}."
    stated = _stated(analysis, each)
    is_whole = stated.is_known and len(stated.effects) == len(each.effects) <= MOST_SIMPLE_EFFECTS
    if not is_whole or analysis.model.about.effects:
        return f"{text} No single figure gives the association; see the table of effects."
    link = "" if each.per else "for"
    parts = listed(spaced(e.amount(analysis.options.ci), link, e.label) for e in stated.effects)
    sign = REVERSED if analysis.model.predictor.link.is_falling else ""
    return spaced(text, f"The {spaced(stated.measure, each.per)} is {parts}.", sign)


def _interaction(analysis: Analysis, each: TermEffects) -> str:
    model, names = analysis.model, analysis.names
    first, *others = [*map(names.phrase, each.term.columns)]
    present = {frozenset(term.variables) for term in model.terms}
    whole = frozenset(each.term.variables)
    claim = f"the association with {first} varies with {listed(others)}"
    if not others or not all(whole - {text} in present for text in whole):
        claim = "this product is associated with the outcome"
    elif len(others) > 1:
        claim = f"the interaction of {first} with {others[0]} varies with {listed(others[1:])}"
    return f"{analysis.evidence(each.p, claim)}."
