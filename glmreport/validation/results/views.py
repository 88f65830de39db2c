"""A validation's plots and printed tables. `Validation` has them as its methods."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from glmreport.accuracy import format_auc
from glmreport.accuracy.grades import ScaleLike
from glmreport.display import numbers
from glmreport.display.result import Block
from glmreport.display.table import Row, Table
from glmreport.errors import NotOffered
from glmreport.plots import Axes
from glmreport.plots.roc import roc_axes
from glmreport.plots.validation import plot_fold_curves, plot_observed
from glmreport.validation.measures.matched import Rankings
from glmreport.validation.measures.risks import AUC, LINE

if TYPE_CHECKING:
    from glmreport.validation.results.result import Validation

MOST_TERMS = 30


def plot(
    result: "Validation",
    ax: Axes | None = None,
    *,
    scale: ScaleLike = "academic",
    label: str | None = None,
) -> Axes:
    """The folds' ROC curves with their mean; for other outcomes, observed against predicted.

    With a `label`, only the mean is drawn, to set beside others.
    """
    if label:
        return result.plot_mean(ax, label, scale)
    if result._model.levels:
        for part in result.by_level().values():
            if not math.isnan(part.auc):
                ax = part.plot_mean(ax, str(part.event), scale)
        return roc_axes(ax)
    if not result.is_yes_no:
        return result.plot_mean(ax, "Groups by prediction")
    if result._parts and not result.has_sites:
        for name, part in result.subgroups.items():
            if not math.isnan(part.auc):
                ax = part.plot_mean(ax, result._subgroup_name(name), scale)
        return result.plot_mean(ax, "All", scale)
    folds, mean = result._found.tables.curves()
    noun = "Folds" if not result.is_bootstrap else "Out-of-bag samples"
    name = "Mean" if folds else "Held out" if result.kind == "validated" else "Apparent"
    return plot_fold_curves(folds, noun, mean, _curve_label(result, name, scale), ax)


def plot_mean(
    result: "Validation", ax: Axes | None, name: str, scale: ScaleLike = "academic"
) -> Axes:
    """The picture without its single folds, to set beside others."""
    if result._model.levels:  # the level, or threshold, that parts the rows most evenly
        part = max(result.by_level().values(), key=lambda each: min(each.sizes))
        return part.plot_mean(ax, f"{name}: {part.event}", scale)
    if result._found.scoring.kind is Rankings:
        raise NotOffered("Matched sets have no risks to plot. Use .table() for the concordance.")
    if not result.is_yes_no:
        outcome = result._model.source.outcome
        return plot_observed(*result._found.tables.binned_means(), outcome, name, ax)
    return plot_fold_curves(
        [], "", result._found.tables.curves()[1], _curve_label(result, name, scale), ax
    )


def _curve_label(result: "Validation", name: str, scale: ScaleLike) -> str:
    auc = format_auc(result.auc, scale)
    if not result.is_bootstrap:
        return f"{name} (AUC {auc})"
    drawn = format_auc(AUC.over_splits(result._found.tables.held), scale)
    return f"{name}, out of bag (AUC {drawn}; corrected {auc})"


def measures_table(result: "Validation", scale: ScaleLike = "academic") -> Table:
    """The measures, as printed."""
    evidence = result._found.evidence
    lines = ((each, evidence.line(each, result.level)) for each in evidence.measures)
    rows = [Row((each.label, *each.format_line(line, scale))) for each, line in lines]
    column = "Validated" if result.kind == "validated" else "Same data"
    header = ("Measure", "Apparent", column, f"{numbers.confidence(result.level)} CI")
    return _shown(result, Table(f"Validation of {result._model.source.formula}", header, rows), 1)


def _shown(result: "Validation", table: Table, apparent: int) -> Table:
    """Without that column, if the model has no rows of its own."""
    if result._model.given is None:
        return table
    kept = [at for at in range(len(table.header)) if at != apparent]
    rows = [Row([row.cells[at] for at in kept], row.style) for row in table.rows]
    return replace(table, header=[table.header[at] for at in kept], rows=rows)


def subgroup_table(result: "Validation", scale: ScaleLike = "academic") -> Table:
    """The subgroups' measures, as printed."""
    return result.by_subgroup().measures_table(scale)


def level_table(result: "Validation", scale: ScaleLike = "academic") -> Table:
    """Each level's AUC and calibration, as printed."""
    rows = []
    for part in result.by_level().values():
        evidence = part._found.evidence
        band = numbers.fixed(math.nan) if math.isnan(part.auc) else str(part.grade(scale).band)
        areas = AUC.format_line(evidence.line(AUC, result.level), scale)
        line = (each.format(evidence.estimate[each.name]) for each in LINE)
        rows.append(Row((str(part.event), band, *areas, *line)))
    column = "Validated" if result.kind == "validated" else "Same data"
    interval = f"{numbers.confidence(result.level)} CI"
    column = "AUC" if result._model.given else column
    header = ("Event", "Grade", "Apparent AUC", column, interval, "Intercept", "Slope")
    footnote = "The intercept and slope are those of calibration, ideally 0 and 1."
    title = f"{result._model.source.outcome} as yes/no outcomes"
    return _shown(result, Table(title, header, rows, footnote=footnote, text_columns=2), 2)


def blocks(result: "Validation") -> Sequence[Block]:
    blocks: list[Block] = [result.measures_table(), result.description]
    if result.is_yes_no:
        blocks[1] = f"{result.description} Positive means {result.cutoff_text}."
        if not math.isnan(result.auc):
            graded = result.grade()
            blocks.append(" ".join([graded.sentence(), *graded.notes]))
    if result._model.levels:
        blocks.append(result.level_table())
    blocks += result.kept_tables()
    if result.has_sites:
        return [*blocks, *result.by_subgroup().blocks()]
    return [*blocks, result.subgroup_table()] if result._parts else blocks


def kept_tables(result: "Validation") -> list[Table]:
    """How often each term was kept, as printed."""
    kept = sorted(result._found.kept.items(), key=lambda pair: -pair[1])
    rows = [Row((term, numbers.percent(share, 0))) for term, share in kept[:MOST_TERMS]]
    rest = f"{numbers.counted(len(kept) - len(rows), 'term')} kept less often are not shown."
    footnote = rest if len(kept) > len(rows) else ""
    header = "Term", "Bootstrap samples" if result.is_bootstrap else "Splits"
    table = Table("How often each term was kept", header, rows, footnote=footnote)
    return [table] if rows else []
