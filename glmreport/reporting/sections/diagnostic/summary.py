"""Page one of a diagnostic test's report."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from glmreport.accuracy import Binormal, Roc, RocSet
from glmreport.display.numbers import count, counted, percent
from glmreport.display.words import listed, sentence, upper_first
from glmreport.plots import Axes, style
from glmreport.reporting.blocks import Block, Figure, Plot, Summary, overlaid
from glmreport.reporting.names import attributed
from glmreport.reporting.sections import grades
from glmreport.reporting.sections.cutoffs import measures_text, predictive_text
from glmreport.reporting.sections.diagnostic.analysis import CurveAnalysis, best_curves
from glmreport.reporting.sections.grades import grade_clause, grade_figures
from glmreport.reporting.sections.model.analysis import MANY_ROWS
from glmreport.reporting.sections.model.cautions import dropped_caution

FEW_CASES = 20


def curves_summary(tests: Sequence[CurveAnalysis], compared: RocSet | str) -> Iterator[Block]:
    first = tests[0]
    is_single = len(tests) == 1
    events, others = first.curve.sample.sizes
    if is_single:
        subjects = upper_first(first.options.subjects)
        figures = [(subjects, count(events + others), f"{count(events)} with the event")]
        figures += grade_figures(first.grade, upper_first(f"{first.curve.kind or ''} AUC".strip()))
        overall = f"The AUC is {first.grade.auc_text()}. {grades.grade_text(first.grade)}"
        findings = [
            ("Overall", overall),
            ("At the cutoff", cutoff_text(first)),
            ("Predictive values", predictive_text(first.at)),
        ]
    else:
        best = max(tests, key=lambda each: each.grade.auc)
        sizes = [sum(each.curve.sample.sizes) for each in tests]
        span = " to ".join(dict.fromkeys(map(count, (min(sizes), max(sizes)))))
        figures = [("Curves", count(len(tests)), f"each on {span} cases")]
        figures += grade_figures(best.grade, "Highest AUC")
        findings = [(each.name, _finding(each)) for each in best_curves(tests)]
    sources = [each.original.source for each in tests]
    events_text = listed(dict.fromkeys(first.names.event(s.outcome, s.event) for s in sources))
    scores = dict.fromkeys(each.curve.source.score for each in tests)
    subject = first.names.phrases([first.curve.source.name] if is_single else scores)
    groups = {each.curve.source.group for each in tests} - {""}
    about = f"This report judges how well {subject} {'detect' if len(scores) > 1 else 'detects'} "
    about += events_text
    if len(groups) > 1:
        about += f" in each of {len(groups):,} groups"
    if is_single:
        about += f". {upper_first(first.curve.direction)} values point to the event"
    yield Summary(
        headline=_headline(tests, compared),
        paragraphs=[f"{about}."],
        key_figures=figures,
        findings=findings,
        footnote=(
            grades.AUC_MEANING.format(ranks="has a more suspicious result")
            + " Sensitivity is the share of events called positive, and specificity the "
            f"share of non-events called negative. Grades are on the {first.grade.scale} scale."
        ),
        cautions=attributed({each.name: _cautions(each, is_single) for each in tests}),
        figure=overlay(tests),
    )


def _headline(tests: Sequence[CurveAnalysis], compared: RocSet | str) -> str:
    if any(each.curve.kind == "apparent" for each in tests):
        return (
            "This is a model's apparent performance, which flatters it. Report the fit for a grade."
        )
    if len(tests) == 1:
        (only,) = tests
        sample = f"{count(sum(only.curve.sample.sizes))} {only.options.subjects}"
        return sentence(grade_clause(only.grade, "the test", sample))
    if all(each.grade.includes_chance for each in tests):
        return "These data cannot tell any of the curves from chance."
    # Turned round, such a curve could be the best, so ranking them would mislead.
    if backward := [e.name for e in tests if e.grade.auc < 0.5 and not e.grade.includes_chance]:
        which = listed(map(tests[0].names.in_sentence, backward))
        return f"The AUC is worse than chance for {which}: check the direction first."
    best = max(tests, key=lambda each: each.curve.auc).name
    claim = f"The AUC is highest for {tests[0].names.in_sentence(best)}"
    if isinstance(compared, str):
        return f"{claim}; the difference was not tested."
    own = [best in each.names for each in compared.comparisons]
    p = compared.differences()["p_holm"][own]
    if len(p) == len(tests) - 1 and (p < tests[0].options.alpha).all():
        return f"{claim}, by more than chance would explain."
    return f"{claim}, but its lead may be due to chance."


def _finding(test: CurveAnalysis) -> str:
    return f"{grades.graded_text(test.grade)}. At {test.condition}, {measures_text(test.at)}."


def cutoff_text(test: CurveAnalysis) -> str:
    text = f"When positive means {test.condition}, {measures_text(test.at)}."
    if not test.is_chosen_on_data:
        origin = "the model's event rate" if test.options.cutoff is None else "the one asked for"
        return f"{text} The cutoff is {origin}."
    text += " The cutoff was chosen on these data, by Youden's index"
    sensitivity, specificity = test.best.corrected_sensitivity, test.best.corrected_specificity
    if sensitivity is None or specificity is None:
        return f"{text}; above {MANY_ROWS:,} distinct values no bootstrap corrects for that."
    return f"{text}; allowing for that, expect {percent(sensitivity)} and {percent(specificity)}."


def _cautions(test: CurveAnalysis, is_single: bool) -> list[str]:
    source, sizes = test.curve.source, test.curve.sample.sizes
    found = test.notes
    if min(sizes) < FEW_CASES:
        rarer = "event" if sizes[0] <= sizes[1] else "non-event"
        found.append(f"With only {counted(min(sizes), rarer)}, the estimates are imprecise.")
    found += dropped_caution(source.rows_dropped, source.rows_read or math.inf)
    if not is_single and test.is_chosen_on_data:
        found.append("The cutoffs were chosen on these data, which flatters them.")
    return found


def overlay(tests: Sequence[CurveAnalysis]) -> Figure:
    shown, first = best_curves(tests), tests[0]
    has_band = len(tests) == 1 and not first.is_large
    is_smooth = len(tests) == 1 and isinstance(first.binormal, Binormal)
    options = first.options
    draw = partial(Roc.plot, band=False, smooth=is_smooth, scale=options.scale)
    plots: list[Plot] = [partial(draw, each.curve, cutoffs=[], label=each.name) for each in shown]
    if len(tests) == 1:
        plots = [partial(draw, first.curve, label="Empirical")]
    caption = "ROC curves" if len(tests) > 1 else "The empirical ROC curve"
    if has_band:
        plots.append(partial(_band, first))
        caption += f", with its {options.percent} band"
    if is_smooth:
        caption += ", and the smooth binormal curve"
    if len(shown) < len(tests):
        caption += f": the {len(shown)} highest of {len(tests)}"
    areas = "; ".join(f"{each.name}, {each.grade.auc_text()}" for each in shown)
    return Figure(
        overlaid(plots), f"{caption}. The diagonal is chance.", f"ROC plot. AUC: {areas}."
    )


def _band(test: CurveAnalysis, ax: Axes) -> None:
    band = test.curve.band(level=test.options.level, seed=test.options.seed)
    specificity, _, lower, upper = band.to_numpy().T
    ax.fill_between(1 - specificity, lower, upper, **style.band())
