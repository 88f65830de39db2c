"""A treatment's effect within subgroups, each from the model with that one interaction added."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmreport.data import as_frame
from glmreport.data.columns import Factor, Numbers
from glmreport.display.numbers import confidence, count, joined, p_value
from glmreport.display.progress import progress
from glmreport.display.result import Block
from glmreport.display.table import Row, Table
from glmreport.engine.threads import serial_blas
from glmreport.errors import GlmReportError
from glmreport.formula import Call, Formula, Name, Node, as_factor, evaluate, parse
from glmreport.inference.effects.contrasts import compare_values, values_to_compare
from glmreport.inference.effects.covariates import covariate, in_fitted_rows, two_values
from glmreport.inference.effects.measures import EffectMeasure, choose_measure
from glmreport.inference.effects.results import Effects
from glmreport.inference.effects.strata import (
    Grid,
    Names,
    Strata,
    Stratum,
    listed_names,
    value_text,
)
from glmreport.inference.hypotheses.anova import step_tests
from glmreport.inference.hypotheses.methods import choose_method
from glmreport.model import Fitted, OutcomeType
from glmreport.plots import Axes
from glmreport.plots.forest import plot_forest_table

MOST_SUBGROUPS = 30  # of one variable
MOST_NUMBERS = 10  # different values of a column of numbers that are taken for subgroups
OVERALL = "Overall"


@dataclass(frozen=True, eq=False, repr=False)
class Subgroups(Effects):
    """A variable's effect in each subgroup, with tests of interaction.

    The table has `events n events_reference n_reference estimate se lower upper p p_interaction`,
    by `variable` and `level`; with several arms or equations, by `contrast` too.
    """

    arms: tuple[str, str]  # the headings of the counts
    _measure: EffectMeasure

    def blocks(self) -> Sequence[Block]:
        return [self._printed()[0], self._footnote]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The forest plot, between the counts and the estimates; with a `label`, without them."""
        table, places = self._printed()
        name, values = self._measure.drawn(self._table)
        spaced = np.full((3, len(table.rows)), np.nan)
        spaced[:, places] = values
        return plot_forest_table(ax, table, 3, spaced, name, self._measure.is_ratio, label)

    def _printed(self) -> tuple[Table, list[int]]:
        """The table, and where each estimate stands in it."""
        rows: list[Row] = []
        places, last = [], None
        for (variable, *key), *values in self._table.itertuples():
            events, n, events_reference, n_reference, estimate, _, lower, upper, _, p = values
            label = ", ".join(filter(None, map(value_text, key)))
            if variable != last and label:
                test = "" if variable == OVERALL else p_value(p)
                rows.append(Row([variable, "", "", "", "", test], "group"))
            last = variable
            counts = counts_text(events, n), counts_text(events_reference, n_reference)
            cells = [label or variable, *counts, *self._measure.cells(estimate, lower, upper), ""]
            places.append(len(rows))
            rows.append(Row(cells, "nested" if label else "plain"))
        header = ["Subgroup", *self.arms, "Estimate", f"{confidence(self.level)} CI"]
        title = f"{self._measure.title} for {self.variable}"
        return Table(title, [*header, "p for interaction"], rows), places


def counts_text(events: float, n: float) -> str:
    return count(n) if math.isnan(events) else joined("{}/{}", count(events), count(n))


@serial_blas
def subgroups(
    model: Fitted,
    variable: str,
    by: Names,
    measure: str | None = None,
    level: float = 0.95,
) -> Subgroups:
    """The effect in the subgroups of each column or condition, with tests of interaction."""
    model.require_rows("A table of subgroups")
    choose_method(model, None)  # a penalised fit has no tests, and is refused before any refit
    subject, chosen = covariate(model, variable), choose_measure(model, measure)
    arm = _as_groups(model, variable)
    if arm is None:
        raise GlmReportError(
            f"subgroups() compares arms, so {variable} must have levels or two values, and a term "
            "of its own. For a quantity, add the interaction and use contrasts(by=)."
        )
    if not (names := listed_names(by)):
        raise GlmReportError("by= must name the columns that make subgroups, as in by=['sex'].")
    grid = values_to_compare(model, subject)
    whole = Factor(np.zeros(model.rows.nrows, np.intp), ("",))
    overall, notes = _effects(model, variable, grid, OVERALL, whole, chosen, level)
    tables = [overall.assign(p_interaction=np.nan)]
    with progress(len(set(names)), "Subgroups") as tick:
        for name in dict.fromkeys(names):
            wider, made, p = _crossed(model, arm, _subgroup_term(model, name, variable))
            table, said = _effects(wider, variable, grid, name, made, chosen, level)
            tables.append(table.assign(p_interaction=p))
            notes += [f"By {name}: {note[0].lower()}{note[1:]}" for note in said]
            if lost := model.nrows - wider.nrows:
                notes.append(
                    f"{name} is missing in {lost:,} of the rows, which its subgroups omit."
                )
            tick(1)
    table = pd.concat(tables)
    if len(overall) == 1:
        table = table.droplevel("contrast")
    reference, *others = map(value_text, grid.labels)
    arms = others[0] if len(others) == 1 else "Arm", reference
    footnote = " ".join(_footnote(model, chosen))
    return Subgroups(variable, level, table, footnote, tuple(notes), arms, chosen)


def _has_term(formula: Formula, node: Node) -> bool:
    return any([formula.nodes[text].text for text in term] == [node.text] for term in formula.terms)


def _crossed(model: Fitted, arm: Node, subgroup: Node) -> tuple[Fitted, Factor, float]:
    """The model with their interaction, its rows' subgroups, and the interaction's p-value.

    It is added to each equation that has the arm, and is tested in them all, as by type II.
    """
    change = f". ~ . + {arm.text} * {subgroup.text}"
    wider = model.refit_with(lambda formula: change if _has_term(formula, arm) else ". ~ .")
    predictor = wider.predictor
    formula = next(d.formula for d in predictor.designs.values() if _has_term(d.formula, arm))
    labels = {node.text: label for label, node in formula.nodes.items()}
    column = evaluate(formula, labels[subgroup.text], wider.completed.columns)
    crossed = {labels[arm.text], labels[subgroup.text]}
    terms = [term for term in wider.terms if set(term.variables) == crossed]
    higher = [other for term in terms for other in predictor.containing(term)]
    step = predictor.parameters_of(higher), predictor.parameters_of([*terms, *higher])
    (test,) = step_tests(wider, [step], choose_method(wider, None))
    return wider, as_factor(in_fitted_rows(wider, column)), test.p


def _footnote(model: Fitted, measure: EffectMeasure) -> Iterator[str]:
    yield "Counts are events/rows." if _counts_events(model) else "Counts are rows."
    yield measure.explanation
    scale = (
        "scale of each part's link" if model.about.effects else f"{model.predictor.link.name} scale"
    )
    yield (
        "Each variable's subgroups come from the model with that interaction added, whose "
        f"{choose_method(model, None).name} test is on the {scale}. "
        "Nothing is adjusted for the number of subgroups."
    )


def _as_groups(model: Fitted, name: str) -> Node | None:
    """The formula's variable that already divides the rows by this column."""
    subject = covariate(model, name)
    is_binary = isinstance(subject.column, Numbers) and two_values(name, subject.column)
    alone = {term.variables: term.design.formula for term in model.terms}
    for each in subject.readers:
        is_own = each.columns == (name,) and (each.text,) in alone
        if is_own and (is_binary or (subject.groups and each.levels)):
            return alone[each.text,].nodes[each.text]
    return None


def _subgroup_term(model: Fitted, name: str, variable: str) -> Node:
    """A column, or an expression such as `age > 65`, as a variable of the formula."""
    frame, formula = model.frame, model.recipe.formula
    text = Name(name).text if name in frame.names else f"I({name})"
    alone = parse(f"{formula.left.text} ~ {text}", frame.names, formula.functions)
    if variable in alone.predictor_columns:
        raise GlmReportError(
            f"by= names {variable!r}, which is the treatment. Name another column."
        )
    if name in model.predictor.columns and (existing := _as_groups(model, name)):
        return existing
    ((label, node),) = alone.nodes.items()
    column = evaluate(alone, label, alone.read(as_frame(frame)))
    is_number, size = isinstance(column, Numbers), len(as_factor(column).levels)
    if size > (MOST_NUMBERS if is_number else MOST_SUBGROUPS):
        raise GlmReportError(
            f"{name} has {size:,} values, too many for subgroups. Merge them, or give by= a "
            "condition or bands, as in 'age > 65' or 'cut(age, c(0, 40, 65, 120))'."
        )
    return Call("factor", (node,), (None,)) if is_number else node


def _effects(
    model: Fitted,
    variable: str,
    grid: Grid,
    name: str,
    made: Factor,
    measure: EffectMeasure,
    level: float,
) -> tuple[pd.DataFrame, list[str]]:
    """The counts and the effect in the rows of each level."""
    arms = covariate(model, variable).arms
    if arms is None or len(arms.levels) != len(grid.labels):
        raise GlmReportError(
            f"An arm of {variable} has no rows in which a column of by= is known. Leave that out."
        )
    individuals = model.rows.individuals()  # without sampling weights
    outcomes = model.rows.y if _counts_events(model) else np.full(model.nrows, np.nan)
    tables, notes = {}, list[str]()
    for code in np.unique(made.codes[made.codes >= 0]):
        within = Strata(each=(Stratum(rows=np.flatnonzero(made.codes == code)),))
        found = compare_values(model, variable, grid, within, measure, level)
        own = np.where(made.codes == code, individuals, 0.0)
        events, sizes = arms.totals([own * outcomes, own]).round(6).T
        table = found.table().set_axis(found.labels)
        later = np.resize(np.arange(1, len(sizes)), len(table))
        counts = {"events": events[later], "n": sizes[later]}
        counts |= {"events_reference": events[0], "n_reference": sizes[0]}
        tables[name, made.levels[code]] = table.assign(**counts)[[*counts, *table]]
        notes += found.notes
    return pd.concat(tables, names=["variable", "level", "contrast"]), list(dict.fromkeys(notes))


def _counts_events(model: Fitted) -> bool:
    return model.outcome.has_events or model.outcome.type is OutcomeType.COUNTS
