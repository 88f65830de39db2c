"""The section on the estimates: effects by variable, the tests of terms, and raw coefficients."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from glmreport import inference
from glmreport.display.numbers import p_value
from glmreport.display.table import Row, Table
from glmreport.display.words import spaced, upper_first
from glmreport.inference.estimates.summary import without_many_thresholds
from glmreport.model import Fitted, OutcomeType
from glmreport.reporting.blocks import Block, Forest, Note, notes
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.reporting.sections.model.effects import MOST_LISTED, TermEffects, term_name
from glmreport.reporting.sections.model.findings import REVERSED, Averages, Estimates

MOST_EXPLAINED = 6  # terms that are not estimable
MOST_COEFFICIENTS = 500
TOO_MANY_COEFFICIENTS = f"Above {MOST_COEFFICIENTS} coefficients, only fit.table() lists them."
_CONTRASTS = (
    "¶ No single coefficient gives its effect, so these are contrasts at the values named, by "
    "Wald's method: a curve's 10th and 90th percentiles against its median, and the levels or "
    "quartiles of what it interacts with, averaged over any that is not named. Its test takes in "
    "all its terms."
)


def coefficients_section(analysis: Analysis, estimates: Estimates) -> Iterator[Block]:
    model, (terms, averages, gaps) = analysis.model, estimates
    if not model.parameters.labels:
        yield "The model has no coefficients."
        return
    if terms:
        yield _effects_table(analysis, terms)
    if averages:
        yield _averages_table(analysis, averages)
    if terms and analysis.term_tests:
        table = tests_table(analysis, analysis.term_tests, "A test of each term")
        advice = (
            "Quote these for a term of several coefficients. For a single effect, quote the "
            "p-value beside its interval, with which it agrees."
        )
        if any(each.kind == "curve" and is_listed(each) for each in terms):
            advice += (
                " For a variable marked ¶, quote the p-value beside its name in the table of "
                "effects, which tests all its terms at once."
            )
        yield table.with_footnote(advice)
        yield from notes(analysis.term_tests.notes)
    yield raw_table(analysis)
    yield from gaps


def effect_name(model: Fitted) -> str:
    if model.predictor.link.is_identity:
        return "difference"
    return model.about.ratio or "coefficient"


def is_listed(each: TermEffects) -> bool:
    return each.kind in ("simple", "interaction", "curve") and len(each.effects) <= MOST_LISTED


def term_heading(each: TermEffects) -> str:
    if not is_listed(each):
        return f"{each.name} §"
    heading = f"{each.name}, {each.per}" if each.per else each.name
    heading += {"interaction": " ‡", "curve": " ¶"}.get(each.kind, "")
    return f"{heading} †" if each.holds_at else heading


def effect_footnotes(analysis: Analysis, terms: Sequence[TermEffects]) -> Iterator[str]:
    model, names, shown = analysis.model, analysis.names, [*filter(is_listed, terms)]
    held = dict.fromkeys(f"{each.name} at {each.holds_at}" for each in shown if each.holds_at)
    change = "A ratio of ratios" if model.about.ratio else "A difference of differences"
    if held:
        yield f"† Part of an interaction, so it holds only at these values: {'; '.join(held)}."
    if any(each.kind == "interaction" for each in shown):
        yield f"‡ {change}: how far one variable's association changes with the other."
    if len(shown) < len(terms):
        yield "§ Its coefficients mean something only together, or are too many to list here."
    if any(each.kind == "curve" for each in shown):
        yield _CONTRASTS
    for each in list({e.name: e for e in terms if e.why_open}.values())[:MOST_EXPLAINED]:
        name, extent = names.in_sentence(each.name), "not" if each.is_open else "partly not"
        yield f"The effect of {name} is {extent} estimable: {each.why_open}."


def scale_footnotes(model: Fitted) -> Iterator[str]:
    if model.predictor.link.is_falling:
        yield REVERSED
    if scope := model.about.ratio_scope:
        yield f"These are {scope} {model.about.ratio}s."


def _effects_table(analysis: Analysis, terms: Sequence[TermEffects]) -> Block:
    model, name = analysis.model, effect_name(analysis.model)
    rows = [row for each in terms for row in _rows(each, analysis.has_errors)]
    remarks = spaced(*effect_footnotes(analysis, terms), *scale_footnotes(model))
    if not analysis.has_errors:
        return Table(f"{upper_first(name)}s", ["Predictor", upper_first(name)], rows, 1, remarks)
    footnote = f"{upper_first(analysis.interval_method)} intervals and their p-values."
    if model.outcome.type is OutcomeType.NOMINAL:
        reference = analysis.names.level(model.outcome.name, model.outcome.levels[0])
        footnote += f" Each level's odds are against the reference, {reference}."
    elif model.outcome.levels:
        footnote += f" {analysis.effects_note()}"
    if not all(map(_has_one_effect, terms)):
        where = ", in all its equations" if len(terms) > len(model.terms) else ""
        test = f"{analysis.test_name} test of the whole term{where}"
        if any(each.kind == "curve" and is_listed(each) for each in terms):
            test += ", or of the whole variable if marked ¶"
        footnote += f" A heading's p-value is the {test}."
    table = Table(
        f"{upper_first(name)}s, with a forest plot",
        ["Predictor", upper_first(name), analysis.options.ci, "p"],
        rows,
        footnote=spaced(footnote, remarks),
    )
    if not any(is_listed(each) and each.effects for each in terms):
        return replace(table, title=f"{upper_first(name)}s")
    return Forest(table, upper_first(name), model.about.ratio is not None)


def _has_one_effect(each: TermEffects) -> bool:
    return is_listed(each) and len(each.effects) == 1 and each.kind != "curve"


def _rows(each: TermEffects, has_errors: bool) -> Iterator[Row]:
    heading, effects = term_heading(each), each.effects if is_listed(each) else ()
    if effects and not effects[0].label:
        yield effects[0].row(heading, "plain", has_errors)
        return
    is_tested = has_errors and not _has_one_effect(each)
    yield Row([heading, "", "", p_value(each.p)] if is_tested else [heading], "group")
    if effects and each.reference:
        yield Row([each.reference, "reference"], "nested")
    yield from (effect.row(effect.label, "nested", has_errors) for effect in effects)


def _averages_table(analysis: Analysis, averages: Averages) -> Table:
    rows = [
        effect.row(f"{analysis.names.label(column)}, {found.contrast(effect)}")
        for column, found in averages.items()
        for effect in found.effects
    ]
    is_risk = analysis.scale == "probability"
    title = "Average differences in " + (
        "probability, in percentage points" if is_risk else "the mean"
    )
    footnote = (
        "Average marginal effects: the change in the prediction when one variable changes, "
        "averaged over the sample. For a quantity it is the slope, in the unit stated."
    )
    return Table(
        title, ["Predictor", "Difference", analysis.options.ci, "p"], rows, footnote=footnote
    )


def tests_table(analysis: Analysis, tests: inference.Anova, title: str) -> Table:
    """Terms that the report would call the same keep their labels in the formula."""
    names = [term_name(analysis, term) for term in analysis.model.terms]
    pairs = zip(names, tests.tests.items(), strict=True)
    times = Counter(names)
    named = {name if times[name] == 1 else label: test for name, (label, test) in pairs}
    (table,) = (replace(tests, tests=named) if len(named) == len(names) else tests).blocks()
    assert isinstance(table, Table)
    return replace(table, title=title, footnote=f"{table.title}. {table.footnote}")


def raw_table(analysis: Analysis, name: str = "") -> Block:
    if len(analysis.model.parameters.labels) > MOST_COEFFICIENTS:
        return Note(TOO_MANY_COEFFICIENTS)
    link = analysis.model.predictor.link
    is_plain = link.is_identity or len(analysis.model.predictor.designs) > 1
    title = "the coefficients" if is_plain else f"the coefficients on the {link.name} scale"
    footnote = "Named as in the formula, and per single unit of each variable."
    if not analysis.model.parameters.estimable.all():
        footnote += " Where an effect is not estimable, its coefficient is arbitrary."
    table = replace(
        inference.estimates_table(analysis.model, analysis.coefficients, analysis.intervals),
        title=f"{name}: {title}" if name else upper_first(title),
        footnote=footnote,
    )
    return without_many_thresholds(analysis.model, table)
