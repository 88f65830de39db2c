"""The section on the data: which rows, and what they hold."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from glmreport.data.origin import Tidying
from glmreport.display.numbers import count, counted
from glmreport.display.table import Row, Table
from glmreport.display.words import listed, upper_first
from glmreport.inference.description.crude import crude_table
from glmreport.inference.description.describe import combined
from glmreport.inference.description.table_one import dropped_against_kept
from glmreport.inference.description.tables import (
    MOST_CORRELATED,
    correlations_table,
    variables_table,
)
from glmreport.inference.hypotheses.labels import model_names
from glmreport.model import Fitted, model_notes
from glmreport.model.notes import dropped_rows
from glmreport.reporting.blocks import Block, Note, attempt, notes
from glmreport.reporting.names import Names, attributed
from glmreport.reporting.sections.model.analysis import Analysis

MOST_LEVELS = 20
FEW_DROPPED = 5


def data_section(
    analyses: Sequence[Analysis], given: Sequence[Fitted], table_one: Iterable[Block] | None = None
) -> Iterator[Block]:
    """`given` has the models as they were before any refit to the rows that they share."""
    widest = _widest(analyses)
    has_flow = bool(widest.options.purpose) and not widest.model.is_partitioned
    said = {note for model in given for note in model.frame.notes}
    if has_flow:
        yield _flow(widest)
        said |= {note for model in given for note in dropped_rows(model)}
    else:
        yield f"{_rows_sentence(widest.model)} {widest.outcome_sentence()}"
    own = {
        name: [note for note in model_notes(model) if note not in said]
        for name, model in zip(model_names(given), given, strict=True)
    }
    yield from notes([*file_notes(model.frame.tidying for model in given), *attributed(own)])
    yield from _description([widest, *analyses]) if table_one is None else table_one
    if table_one is None and not widest.options.has("appendix"):
        yield from correlations(analyses)
    # Of several models, the one that lost the most rows.
    loser = min(given, key=lambda model: model.nrows)
    if loser.nrows < loser.sample.nrows:
        name = model_names(given, "model")[given.index(loser)] if len(given) > 1 else ""
        write = partial(_dropped, widest.names, name)
        yield from attempt("the table of incomplete records", write, loser)


def _widest(analyses: Sequence[Analysis]) -> Analysis:
    return max(analyses, key=lambda each: len(each.description.variables))


def _flow(analysis: Analysis) -> Table:
    model, sample = analysis.model, analysis.model.sample
    weightless = sample.count_weightless(model.design.outcome(sample.columns))
    losses = {
        f"Not meeting {model.recipe.subset}": model.frame.nrows - sample.rows_offered,
        "With missing values in any model": sample.rows_offered - sample.nrows,
        "With no weight or no trials": weightless,
        "With missing values": sample.nrows - model.nrows - weightless,
    }
    source = f" from {model.frame.path.name}" if model.frame.path else ""
    rows = [Row([f"Records read{source}", count(model.frame.nrows)])]
    if any(losses.values()):
        rows.append(Row(["Left out", count(model.frame.nrows - model.nrows)]))
        rows += [Row([cause, count(n)], "nested") for cause, n in losses.items() if n]
    rows.append(Row(["Analysed", count(model.nrows)]))
    if model.individuals != model.nrows:
        subjects = upper_first(analysis.options.subjects)
        rows.append(Row([f"{subjects} that they stand for", count(model.individuals)]))
    if model.outcome.has_events:
        sizes = zip(analysis.classes, model.outcome_counts, strict=True)
        rows += [Row([name, count(n)], "nested") for name, n in sizes]
    footnote = "" if model.outcome.has_events else analysis.outcome_sentence()
    missing = sample.count_missing()[0].items()
    if gaps := [f"{analysis.names.phrase(name)} ({count(n)})" for name, n in missing if n]:
        footnote += f" Values are missing for {listed(gaps, 12)}."
    return Table("Flow of the records", ["", "Number"], rows, footnote=footnote.strip())


def _dropped(names: Names, name: str, model: Fitted) -> Iterator[Block]:
    found = dropped_against_kept(model, MOST_LEVELS)
    if 0 < found.sizes[-1] < FEW_DROPPED:
        yield Note(
            f"Fewer than {FEW_DROPPED} incomplete records are not described, to keep them private."
        )
    elif found.sizes[-1]:
        title = f"The records kept and left out{f' by {name}' if name else ''}"
        table = replace(found.formatted(names.label, names.with_unit, names.level), title=title)
        yield table.with_footnote("Where the two differ, the records kept may not stand for all.")
        yield from notes(found.notes)


def file_notes(files: Iterable[Tidying]) -> Iterator[str]:
    """What the reader did to the files. Its own notes quote cells that a report must not hold."""
    for left_out, encoding in dict.fromkeys(files):
        if encoding:
            yield f"The file's text was taken to be {encoding}."
        if left_out:
            yield (
                f"The count leaves out {counted(left_out, 'row')} of the file that held totals, "
                "headings or notes rather than observations."
            )


def _rows_sentence(model: Fitted) -> str:
    read, used = model.sample.rows_offered, model.nrows
    file = f" from {model.frame.path.name}" if model.frame.path else ""
    meeting = " that meet the condition below" if model.recipe.subset else ""
    text = f"Of {counted(read, 'record')} read{file}{meeting}, "
    text += f"{'all' if read == used else count(used)} were analysed."
    if "freq" in model.recipe.per_row:
        text += f" They stand for {counted(model.nobs, 'observation')}."
    if clusters := model.parameters.covariance.clusters:
        text += f" They lie in {counted(clusters, 'cluster')}."
    return text


def introduction(analysis: Analysis) -> list[str]:
    """Page one's paragraphs."""
    model = analysis.model
    predictors = analysis.names.phrases(analysis.active_predictors)
    basis = f" from {predictors}" if predictors else ", with no predictors"
    if model.recipe.formula.offsets:
        basis += ", allowing for an offset"
    text = f"The model estimates {analysis.modelled}{basis}. {sample_summary(analysis)}"
    if cohort := analysis.cohort:
        tested = f"It is tested here on {cohort.size} given as new data"
        text += f" {cohort.with_outcomes(tested)} The validated figures are of those."
    return [text, *filter(None, [model.about.building])]


def sample_summary(analysis: Analysis) -> str:
    """For page one, where the sentence before has named the outcome."""
    model = analysis.model
    text = f"It rests on {analysis.size}"
    if model.frame.path:
        text += f" from {model.frame.path.name}"
    if "freq" in model.recipe.per_row:
        text += f" that stand for {counted(model.nobs, 'observation')}"
    text += analysis.grouping
    weighted = " The estimates use sampling weights." if model.recipe.is_sampled else ""
    return analysis.with_outcomes(text) + weighted


def _description(analyses: Sequence[Analysis]) -> Iterator[Block]:
    first, found = analyses[0], combined([each.description for each in analyses])
    if not found.variables:
        return
    names, classes = first.names, first.classes
    many = {name: len(levels) for name, levels in found.counts.items() if len(levels) > MOST_LEVELS}
    shown = replace(
        found,
        variables=tuple(name for name in found.variables if name not in many),
        counts={n: c.rename(index=partial(names.level, n)) for n, c in found.counts.items()},
    )
    table = variables_table(shown, names.label, names.with_unit, classes)
    table = table.with_footnote(first.counting_note)
    if many:
        which = listed(f"{names.phrase(name)} ({size:,} levels)" for name, size in many.items())
        table = table.with_footnote(f"Left out for having more than {MOST_LEVELS} levels: {which}.")
    yield table
    if found.cross_tables and not first.options.purpose:
        crude = [
            replace(each, levels=tuple(names.level(name, level) for level in each.levels))
            for name, each in found.cross_tables.items()
        ]
        table = crude_table(crude, names.label, classes, "Share")
        if first.options.prevalence is not None:
            table = table.with_footnote("Shares and odds are the sample's, not the population's.")
        yield table
    yield from notes(found.notes)


def correlations(analyses: Sequence[Analysis]) -> Iterator[Block]:
    widest = _widest(analyses)
    found = widest.description
    if len(found.correlations) > MOST_CORRELATED:
        yield Note(
            f"The correlations of more than {MOST_CORRELATED} variables do not fit a page, and "
            "are left out."
        )
    elif len(found.correlations) > 1 and found.variables:
        yield correlations_table(found, widest.names.label)
        if any(set(each.description.variables) - set(found.variables) for each in analyses):
            yield Note("The correlations are of the model that has the most variables.")
