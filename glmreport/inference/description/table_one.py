"""Table 1: the variables of a data set or of a fit, overall and by group."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from glmreport.data import as_frame
from glmreport.data.columns import Column, Columns, Factor, Floats, Ints, Level, Numbers
from glmreport.display.hints import with_hints
from glmreport.display.numbers import MISSING, count, counted, fixed, joined, p_value
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.errors import GlmReportError, check_choice, check_count, quoted
from glmreport.formula import as_factor
from glmreport.immutable import immutable
from glmreport.inference.description.characteristics import (
    SUMMARIES,
    Characteristic,
    Grouping,
    of_levels,
    of_quantity,
    suitable_summary,
)
from glmreport.inference.description.tables import (
    SAMPLING_NOTE,
    count_and_share,
    date_text,
    mean_and_sd,
    on_scale,
)
from glmreport.inference.effects.covariates import predictor_names
from glmreport.model import Fitted
from glmreport.model.sample import Dataset, read_per_row

MOST_GROUPS = 20
MOST_LEVELS = 100
STATISTICS = ("n", "missing", "share", "mean", "sd", "median", "q1", "q3", "smd", "p")
COLUMNS = ("variable", "level", "group", "summary", *STATISTICS)

Summaries = Mapping[str, str]


@immutable
@dataclass(frozen=True, eq=False, repr=False)
class TableOne(Result):
    """Each variable's summary, overall and by group."""

    title: str
    groups: tuple[Level, ...]  # "Overall", and then each group
    sizes: Floats
    has_tests: bool
    notes: tuple[str, ...]
    _variables: tuple[Characteristic, ...]

    @property
    def smd(self) -> "pd.Series[float]":
        """Each variable's absolute standardised difference; of several groups, the pairs' mean."""
        return pd.Series({each.name: each.smd for each in self._variables}, name="smd", dtype=float)

    @property
    def p(self) -> "pd.Series[float]":
        """NaN unless tests were asked for."""
        return pd.Series({each.name: each.p for each in self._variables}, name="p", dtype=float)

    def table(self) -> pd.DataFrame:
        """A row for each `variable`, `level` and `group`.

        The other columns are `summary n missing share mean sd median q1 q3 smd p`.
        """
        tables = [each.table(self.groups) for each in self._variables] or [pd.DataFrame()]
        return pd.concat(tables, ignore_index=True).reindex(columns=COLUMNS)

    def blocks(self) -> Sequence[Block]:
        return [self.formatted()]

    def merged(self, others: Sequence["TableOne"], without: str = "") -> "TableOne":
        """With the further variables of tables of the same rows and groups."""
        found = {each.name: each for table in (self, *others) for each in table._variables}
        found.pop(without, None)
        return replace(self, _variables=tuple(found.values()))

    def formatted(
        self,
        label: Callable[[str], str] = str,
        with_unit: Callable[[str], str] = str,
        level: Callable[[str, object], str] = lambda _, level: str(level),
    ) -> Table:
        """`label` names a variable that has levels, `level` each, and `with_unit` a quantity."""
        sizes = zip(self.groups, self.sizes, strict=True)
        header = ["Variable", *(f"{group}\n(n = {count(size)})" for group, size in sizes)]
        footnote = ""
        if any(each.summary == "levels" for each in self._variables):
            footnote = "Percentages are of those with a value."
        compared = len(self.groups) > 2
        if compared:
            header += ["SMD", "p"] if self.has_tests else ["SMD"]
            footnote += " SMD is the standardised difference"
            footnote += ", averaged over pairs of groups." if len(self.groups) > 3 else "."
        if compared and self.has_tests:
            footnote += (
                " Tests: Welch's of means, Kruskal-Wallis beside medians, and chi-square of counts "
                "(Fisher's if an expected count is under 5)."
            )
        rows = []
        for each in self._variables:
            contrast = [fixed(each.smd), p_value(each.p)][: len(header) - len(self.groups) - 1]
            if each.summary == "levels":
                rows.append(Row([label(each.name), *[""] * len(self.groups), *contrast]))
                rows += _level_rows(each, level)
            else:
                shown = "mean (SD)" if each.summary == "mean" else "median (quartiles)"
                rows.append(Row([f"{with_unit(each.name)}, {shown}", *_cells(each), *contrast]))
            if each.missing.any():
                rows.append(Row(["Missing", *map(count, each.missing)], "nested"))
        rows = [Row([*r.cells, *[""] * (len(header) - len(r.cells))], r.style) for r in rows]
        return Table(self.title, header, rows, footnote=footnote.strip())


def _level_rows(variable: Characteristic, text: Callable[[str, object], str]) -> Iterator[Row]:
    for level, *own in zip(variable.levels, *variable.statistics.values(), strict=True):
        pairs = zip(*own, strict=True)
        cells = [MISSING if math.isnan(s) else count_and_share(n, s) for n, s in pairs]
        yield Row([text(variable.name, level), *cells], "nested")


def _cells(variable: Characteristic) -> Iterator[str]:
    found = variable.statistics
    scale = found["sd"][0]
    if variable.summary == "median":
        scale = found["q3"][0] - found["q1"][0] or scale
    for size, mean, sd, *quartiles in zip(*found.values(), strict=True):
        text = date_text if variable.is_date else lambda value: on_scale(value, scale, 0)
        if not size:
            yield MISSING
        elif variable.summary == "median":
            yield joined("{} ({} to {})", *map(text, quartiles))
        else:
            yield mean_and_sd(mean, sd, scale, variable.is_date, 0)


@with_hints
def describe(
    data: object,
    variables: str | Sequence[str] | None = None,
    *,
    by: object = None,
    summary: Summaries | None = None,
    tests: bool = False,
    freq: object = None,
    sampling_weights: object = None,
    weights: object = None,
    seed: int = 0,
) -> TableOne:
    """Table 1 of a frame or a file: each variable overall and in each group of `by`.

    variables: by default every column that no other option names.
    summary: overrides what suits a column, as in {"age": "median", "bmi": "mean", "id": "levels"}.
    tests: whether to add p-values. `seed` is for Fisher's test of a table larger than 2 by 2.
    freq, sampling_weights: as in `glm`. These and `by` take a column's name or an array.
    weights: refused, since it could mean either of those.
    """
    if weights is not None:
        raise GlmReportError(
            "In a table, weights= could mean two things. Use freq= for counts of identical rows, "
            "or sampling_weights= for survey or inverse-probability weights."
        )
    if not isinstance(variables, Iterable | None):
        raise GlmReportError("variables= takes the names of columns, as in ['age', 'sex'].")
    frame = as_frame(data)
    if variables is None:
        taken = [each for each in (by, freq, sampling_weights) if isinstance(each, str)]
        variables = [name for name in frame.names if name not in taken]
    names = [variables] if isinstance(variables, str) else list(variables)
    summary = _checked(summary, names)
    columns = {
        name: frame.column_for_factor(name) if summary.get(name) == "levels" else frame.column(name)
        for name in names
    }
    copies, sampling = (
        np.ones(frame.nrows) if given is None else _numbers(read_per_row(frame, option, given))
        for option, given in (("freq", freq), ("sampling_weights", sampling_weights))
    )
    used = np.flatnonzero(copies * sampling > 0)
    notes = [*frame.notes, *frame.column_notes(names)]
    if not len(used):
        raise GlmReportError("There are no rows to describe, or none with a positive weight.")
    if unweighted := frame.nrows - len(used):
        notes.append(f"{counted(unweighted, 'row')} with no weight left out.")
    rows = _grouping(frame, by, used, copies[used])
    if sampling_weights is not None:
        rows = replace(rows, sampling=sampling[used])
    columns = {name: column.take(used) for name, column in columns.items()}
    return _tabulate(_title(by), columns, rows, summary, tests, seed, notes)


def describe_fitted(
    model: Fitted, by: object, summary: Summaries | None = None, tests: bool = False, seed: int = 0
) -> TableOne:
    """The outcome and the predictors in the fitted rows. A trial counts as an observation."""
    model.require_rows("describe(by=)", "Use describe(), which is by outcome.")
    if tests and model.rows.cluster is not None:
        raise GlmReportError("These tests would ignore the clusters. Leave tests= out.")
    fitted = model.rows
    outcomes = () if model.outcome.has_trials else model.recipe.formula.response_columns
    names = [
        n for n in (*outcomes, *predictor_names(model)) if not (isinstance(by, str) and n == by)
    ]
    columns = dict(model.used_columns())
    if levels := model.outcome.levels:  # in the model's order
        columns[model.outcome.name] = Factor(fitted.y.astype(np.intp), levels)
    rows = _grouping(model.frame, by, model.positions, fitted.individuals())
    if model.recipe.is_sampled:
        rows = replace(rows, sampling=model.recipe.population_weights(fitted) / rows.copies)
    summary = _as_modelled(model) | _checked(summary, names)
    return _tabulate(_title(by), {n: columns[n] for n in names}, rows, summary, tests, seed)


def dropped_against_kept(model: Fitted, most_levels: int = MOST_LEVELS) -> TableOne:
    """The rows dropped for missing values, beside those kept. Rows of no weight are no loss."""
    model.require_rows("The table of dropped rows")
    sample = model.sample
    codes = np.ones(sample.nrows, np.intp)
    codes[slice(None) if model.used is None else model.used] = 0
    weightless = [
        np.zeros(sample.nrows, bool),
        *sample.weightless(model.design.outcome(sample.columns)),
    ]
    shown = np.flatnonzero(~np.logical_or.reduce(weightless))
    freq = sample.numbers("freq")
    copies = np.ones(sample.nrows) if freq is None else np.nan_to_num(freq, nan=1)
    names = (*model.recipe.formula.response_columns, *predictor_names(model))
    columns = {name: sample.columns[name].take(shown) for name in names}
    rows = Grouping(("Kept", "Dropped"), codes[shown], copies[shown])
    notes = [] if rows.codes.any() else ["No row was dropped for missing values."]
    if model.recipe.is_sampled:
        notes.append("The table of dropped rows does not use the sampling weights.")
    title = "The rows kept and the rows dropped"
    return _tabulate(
        title, columns, rows, _as_modelled(model), notes=notes, most_levels=most_levels
    )


def _as_modelled(model: Fitted) -> dict[str, str]:
    """Numbers that the formula makes a factor of are levels."""
    return dict.fromkeys(model.recipe.formula.only_in_factor, "levels")


def _title(by: object) -> str:
    return f"Characteristics by {by}" if isinstance(by, str) else "Characteristics"


def _numbers(column: Column) -> Floats:
    assert isinstance(column, Numbers)
    return column.values


def _checked(summary: Summaries | None, names: Sequence[str]) -> dict[str, str]:
    if not isinstance(summary, Mapping | None):
        raise GlmReportError("summary= names each column's, as in summary={'age': 'median'}.")
    for name, kind in (summary or {}).items():
        check_choice("summary", kind, SUMMARIES)
        if name not in names:
            raise GlmReportError(f"summary= names {name!r}, but the table has {quoted(names)}.")
    return dict(summary or {})


def _distinct(column: Column) -> int:
    values = column.codes if isinstance(column, Factor) else column.values
    return len(pd.unique(values[~column.missing()]))


def _grouping(frame: Dataset, by: object, used: Ints, copies: Floats) -> Grouping:
    if by is None:
        return Grouping((), np.full(len(used), -1), copies)
    column = frame.per_row("by", by).take(used)
    if not 0 < (size := _distinct(column)) <= MOST_GROUPS:
        raise GlmReportError(
            f"by= has {counted(size, 'value')}, and a table takes from 1 to {MOST_GROUPS} groups. "
            "Give a column of groups, such as the arms of a trial."
        )
    factor = as_factor(column)
    present = np.unique(factor.codes[factor.codes >= 0])
    codes = np.where(factor.codes < 0, -1, np.searchsorted(present, factor.codes))
    return Grouping(tuple(factor.levels[code] for code in present), codes, copies)


def _tabulate(
    title: str,
    columns: Columns,
    rows: Grouping,
    summary: Summaries,
    tests: bool = False,
    seed: int = 0,
    notes: Sequence[str] = (),
    most_levels: int = MOST_LEVELS,
) -> TableOne:
    check_choice("tests", tests, (True, False))
    check_count("seed", seed, least=0)
    if tests and len(rows.labels) < 2:
        raise GlmReportError("tests=True needs two or more groups. Name their column in by=.")
    if tests and rows.sampling is not None:
        raise GlmReportError("These tests would ignore the sampling weights. Leave tests= out.")
    variables, notes = [], list(notes)
    for name, column in columns.items():
        kind = summary.get(name) or suitable_summary(column, rows.copies)
        if kind == "levels" and (size := _distinct(column)) > most_levels:
            notes.append(f"{name} is left out: its {size:,} levels are more than {most_levels}.")
        elif kind == "levels":
            variables.append(of_levels(name, as_factor(column), rows, seed if tests else None))
        elif isinstance(column, Numbers):
            variables.append(of_quantity(name, column.values, kind, rows, tests, column.is_date))
        else:
            raise GlmReportError(f"{name} holds categories, which have no {kind}. Use 'levels'.")
    if rows.labels and (ungrouped := rows.copies[rows.codes < 0].sum()):
        notes.append(f"{counted(ungrouped, 'row')} of unknown group: in the overall column only.")
    if rows.sampling is not None:
        notes.append(SAMPLING_NOTE)
    groups = ("Overall", *rows.labels)
    return TableOne(title, groups, rows.sizes(), tests, tuple(notes), tuple(variables))
