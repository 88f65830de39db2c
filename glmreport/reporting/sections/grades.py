"""An AUC and its grade in words, for every kind of report."""

from dataclasses import replace

from glmreport.accuracy import Grade, Roc, grade_table
from glmreport.accuracy.grades import format_aucs
from glmreport.display.numbers import confidence, fixed, interval, percent
from glmreport.display.table import Table
from glmreport.display.typesetting import signs
from glmreport.display.words import spaced, upper_first
from glmreport.reporting.blocks import KeyFigure

USEFUL_AUC = 0.7  # below which discrimination is weak on both of our scales
AUC_MEANING = (
    "The AUC, or area under the ROC curve, is the chance that a case with the event {ranks} than "
    "a case without it: 0.5 is a coin toss and 1 is perfect."
)
RISK_MEANING = AUC_MEANING.format(ranks="gets a higher prediction")


def pairs_text(curve: Roc) -> str:
    right, wrong, tied = (percent(n / sum(curve.pairs)) for n in curve.pairs)
    return (
        f"Of all pairs of one event and one non-event, {right} are ranked the right way round, "
        f"{wrong} the wrong way and {tied} tie (Somers' D {signs(fixed(curve.somers_d))})."
    )


def graded_text(grade: Grade) -> str:
    """An AUC with its grade, for a list of several."""
    verdict = "which may be chance" if grade.includes_chance else f"graded “{grade.label}”"
    return f"AUC {grade.auc_text()}, {verdict}"


def grade_text(grade: Grade) -> str:
    if grade.includes_chance and grade.span:
        return (
            f"Its interval runs from chance to “{grade.span[1]}” on the {grade.scale} scale, so "
            "the grade is uncertain."
        )
    text = f"That is “{grade.label}” on the {grade.scale} scale"
    if grade.span and grade.span[0] != grade.span[1]:
        text += ", and the interval runs from “{}” to “{}”".format(*grade.span)
    return f"{text}."


def scale_table(grades: dict[str, Grade]) -> Table:
    table = grade_table(grades)
    footnote = "The bands are a convention. What is good enough depends on the use."
    known = {each.band for each in grades.values() if not each.includes_chance}
    if any(each.includes_chance for each in grades.values()):
        footnote += " A result whose interval reaches chance is not set in bold."
    pairs = zip(next(iter(grades.values())).bands.bands, table.rows, strict=True)
    rows = [row if band in known else replace(row, style="plain") for band, row in pairs]
    return replace(table, header=("AUC", "Grade", "Result"), rows=rows, footnote=footnote)


def grade_clause(grade: Grade, subject: str, sample: str) -> str:
    """`sample` is what the grade rests on: `20 patients`."""
    assert grade.interval is not None
    if grade.includes_chance and grade.interval[1] >= USEFUL_AUC:
        return f"{sample} are too few to show how well {subject} predicts"
    if grade.includes_chance:
        return f"{subject} predicts little or no better than chance"
    if grade.auc < 0.5:
        return f"{subject} does worse than chance: it ranks non-events above events"
    if grade.auc < USEFUL_AUC:
        return f"{subject} tells events from non-events only a little better than chance"
    return f"{subject} tells events from non-events with a grade of “{grade.label}”"


def grade_figures(grade: Grade, name: str) -> list[KeyFigure]:
    assert grade.interval is not None and grade.span is not None
    area, *bounds = format_aucs((grade.auc, *grade.interval), grade.bands)
    verdict = upper_first(str(grade.band)), f"{grade.scale} scale"
    if grade.includes_chance:
        verdict = "Uncertain", f"from chance to “{grade.span[1]}”"
    return [(name, area, f"{confidence(grade.level)} CI {interval(*bounds)}"), ("Grade", *verdict)]


def method(grade: Grade, where: str = "") -> str:
    how = f"by the area under the ROC curve (AUC) and graded on the {grade.scale} scale."
    return spaced("Discrimination was measured", where, how)
