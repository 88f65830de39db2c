"""Page one's sentences about each predictor. They derive from the tables of effects and tests."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from glmreport import inference
from glmreport.display.numbers import p_phrase
from glmreport.errors import GlmReportError, GlmReportWarning
from glmreport.reporting.analysis import SIGNIFICANT, Analysis
from glmreport.reporting.effects import Effect, TermEffects, column_step, per_text
from glmreport.reporting.names import listed

MOST_FINDINGS = 5
MOST_CONTRASTS = 3
_SEPARATING = (
    "It helps to predict the outcome perfectly in some rows, so its estimate is infinite and the "
    "size of the association is unknown."
)


class Finding(NamedTuple):
    subject: str
    text: str
    p: float


class Average(NamedTuple):
    """An average marginal effect; for a risk, in percentage points."""

    contrast: str
    effect: Effect


Averages = Mapping[str, Sequence[Average]]  # by column


def average_effects(analysis: Analysis, terms: Sequence[TermEffects]) -> Averages:
    """For the columns whose coefficients a reader cannot use: in interactions, or of no ratio."""
    model = analysis.model
    is_readable = inference.ratio_name(model) or model.family.link.name == "identity"
    columns = [
        variable.columns[0]
        for each in terms
        if each.kind == "simple"
        and (each.is_conditional or not is_readable)
        and len(each.effects) <= MOST_CONTRASTS
        and (variable := model.design.variables[each.term.variables[0]])
        and len(variable.columns) == 1
    ]
    if not columns:
        return {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", GlmReportWarning)  # the table marks what is missing
        table = inference.marginal_effects(model, columns)
    found: dict[str, list[Average]] = {}
    for column, contrast, estimate, _, _, p, lower, upper in table.itertuples(index=False):
        step = 100.0 if model.outcome.kind != "numeric" else 1.0
        if contrast == "slope":
            unit = column_step(analysis, column)
            contrast, step = per_text(analysis, column, unit), step * unit
        else:
            contrast = "for " + " against ".join(contrast.rsplit(" vs ", 1))
        effect = Effect("", estimate * step, lower * step, upper * step, p, is_ratio=False)
        found.setdefault(column, []).append(Average(contrast, effect))
    return found


def findings(
    analysis: Analysis, terms: Sequence[TermEffects], averages: Averages
) -> tuple[list[tuple[str, str]], str]:
    """The sentences for page one, and their small print."""
    found = [_finding(analysis, each, averages) for each in terms if _stands_alone(each)]
    found += _joint_findings(analysis, terms)
    small_print = ["These are associations, and need not be causes."]
    if len(inference.predictor_names(analysis.model)) > 1:
        small_print.insert(0, "Each finding is adjusted for the other predictors.")
    if len(found) > MOST_FINDINGS:
        small_print.append(
            f"Of {len(found):,} findings, the {MOST_FINDINGS} with the smallest p-values are shown."
        )
        found = sorted(found, key=lambda each: (math.isnan(each.p), each.p))[:MOST_FINDINGS]
    small_print.append("A 95% confidence interval (CI) spans the values that the data support.")
    return [(each.subject, each.text) for each in found], " ".join(small_print) if found else ""


def _stands_alone(each: TermEffects) -> bool:
    is_joint_main_effect = each.kind == "joint" and len(each.term.variables) == 1
    return not each.is_conditional and not is_joint_main_effect


def _finding(analysis: Analysis, each: TermEffects, averages: Averages) -> Finding:
    p = analysis.term_tests.tests[each.term.label].p
    if each.kind == "baseline":
        return Finding(each.name, "Each level has its own baseline, as there is no intercept.", 1.0)
    if len(each.term.variables) > 1:
        return Finding(each.name, _interaction(analysis, each, averages), p)
    if all(math.isnan(effect.estimate) for effect in each.effects):
        return Finding(each.name, "It has no estimate: the other terms leave none to find.", p)
    columns = analysis.model.design.variables[each.term.variables[0]].columns
    stated = _statements(analysis, each, averages.get(columns[0], ()) if columns else ())
    if len(each.effects) > 1:
        return Finding(each.name, _several_levels(analysis, each, stated), p)
    (effect,) = each.effects
    if effect.is_infinite:
        return Finding(each.name, _SEPARATING, p)
    if math.isnan(effect.lower) or math.isnan(effect.upper):
        return Finding(each.name, "Its estimate has no interval, so it cannot be judged.", p)
    ((text, shown),) = stated or [("", effect)]
    if shown.is_clear:
        return Finding(each.name, f"{_direction(analysis, each, shown)}: {text}.", shown.p)
    doubt = "The data leave the direction of any association open"
    return Finding(each.name, f"{doubt}: {text}.", shown.p)


def _quantity(analysis: Analysis) -> str:
    """What the effects act on: odds, risk, hazard, rate or mean."""
    if name := inference.ratio_name(analysis.model):
        return name.removesuffix(" ratio")
    return "mean" if analysis.model.outcome.kind == "numeric" else "risk"


def _direction(analysis: Analysis, each: TermEffects, effect: Effect) -> str:
    quantity, way = _quantity(analysis), "higher" if effect.estimate > effect.null else "lower"
    outcome = f"{way} odds" if quantity == "odds" else f"a {way} {quantity}"
    if each.reference:
        return f"Associated with {outcome}"
    return f"Higher values are associated with {outcome}"


def _statements(
    analysis: Analysis, each: TermEffects, averages: Sequence[Average]
) -> list[tuple[str, Effect]]:
    """A clause for each effect that has a finite estimate."""
    if averages and all(math.isfinite(average.effect.lower) for average in averages):
        return [(_average(analysis, average), average.effect) for average in averages]
    model, clauses = analysis.model, []
    name = inference.ratio_name(model) or "coefficient"
    if model.family.link.name == "identity":
        name = f"difference in {_quantity(analysis)}"
    for effect in each.effects:
        if math.isnan(effect.estimate) or effect.is_infinite:
            continue
        estimate, bounds = effect.cells()
        which = f"for {effect.label} against {each.reference}" if each.reference else each.per
        clauses.append((f"{name} {estimate} {which} (95% CI {bounds})", effect))
    return clauses


def _average(analysis: Analysis, average: Average) -> str:
    estimate, bounds = average.effect.cells()
    is_risk = analysis.model.outcome.kind != "numeric"
    quantity, unit = ("risk", " percentage points") if is_risk else ("mean", "")
    return f"average difference in {quantity} {estimate}{unit} {average.contrast} (95% CI {bounds})"


def _verdict(p: float, claim: str) -> str:
    """`claim` reads after both "that" and "whether"."""
    if math.isnan(p):
        return f"These data allow no test of whether {claim}"
    if p < SIGNIFICANT:
        return f"There is evidence that {claim} ({p_phrase(p)})"
    return f"The data leave open whether {claim} ({p_phrase(p)})"


def _several_levels(
    analysis: Analysis, each: TermEffects, stated: Sequence[tuple[str, Effect]]
) -> str:
    quantity = _quantity(analysis)
    differs = "differ" if quantity == "odds" else "differs"
    claim = f"the {quantity} {differs} between its {len(each.effects) + 1:,} levels"
    text = _verdict(analysis.term_tests.tests[each.term.label].p, claim)
    if stated and len(each.effects) <= MOST_CONTRASTS:
        text += ": " + "; ".join(clause for clause, _ in stated)
    if infinite := [effect.label for effect in each.effects if effect.is_infinite]:
        text += f". The estimate is infinite for {listed(infinite, 4)}"
    return f"{text}."


def _interaction(analysis: Analysis, each: TermEffects, averages: Averages) -> str:
    model, names = analysis.model, analysis.names
    variables = [model.design.variables[text] for text in each.term.variables]
    first, *others = (names.variable(variable) for variable in variables)
    p = analysis.term_tests.tests[each.term.label].p
    present = {frozenset(term.variables) for term in model.design.terms}
    whole = frozenset(each.term.variables)
    if not all(whole - {text} in present for text in whole):
        claim = "this product is associated with the outcome"
        return f"{_verdict(p, claim)}. It has no single effect; read it from the fitted curves."
    claim = f"the association with {first} varies with {listed(others)}"
    if len(others) > 1:
        claim = f"the interaction of {first} with {others[0]} varies with {listed(others[1:])}"
    sentences = [f"{_verdict(p, claim)}. The model lets it vary, so no one coefficient gives it."]
    for variable in variables:
        found = averages.get(variable.columns[0], ()) if variable.columns else ()
        if found and all(math.isfinite(average.effect.lower) for average in found):
            clauses = "; ".join(_average(analysis, average) for average in found)
            sentences.append(f"{names.label(variable.columns[0])}, over all rows: {clauses}.")
    return " ".join(sentences)


def _joint_findings(analysis: Analysis, terms: Sequence[TermEffects]) -> list[Finding]:
    """One finding for each column that enters as a curve, as contrasts or in several terms."""
    variables = analysis.model.design.variables
    by_column: dict[str, list[TermEffects]] = {}
    for each in terms:
        if each.kind == "joint" and len(each.term.variables) == 1:
            for column in variables[each.term.variables[0]].columns:
                by_column.setdefault(column, []).append(each)
    found = []
    for column, own in by_column.items():
        if any(each.is_conditional for each in own):
            continue
        p = analysis.term_tests.tests[own[0].term.label].p
        if len(own) > 1:
            p = _joint_p(analysis, own)
        how = listed((each.term.label for each in own), 3)
        verdict = _verdict(p, "it is associated with the outcome")
        text = f"{verdict}. It enters as {how}, so no single figure gives the association."
        found.append(Finding(analysis.names.label(column), text, p))
    return found


def _joint_p(analysis: Analysis, terms: Sequence[TermEffects]) -> float:
    estimates = analysis.coefficients["estimate"]
    own = [item for each in terms for item in estimates.iloc[each.term.span].items()]
    if not all(math.isfinite(estimate) for _, estimate in own):
        return math.nan
    try:
        return inference.wald_test(analysis.model, [{label: 1} for label, _ in own]).p
    except GlmReportError:  # they are tied to an aliased column
        return math.nan
