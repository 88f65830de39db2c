"""The calculator: a form in a browser, and a table of typical profiles anywhere else."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glmreport.accuracy.intervals import critical_values
from glmreport.data.columns import Column, Columns, Factor, Floats, Level, Numbers
from glmreport.display.numbers import confidence, interval, joined, percent, significant
from glmreport.display.table import Row, Table
from glmreport.display.typesetting import signs
from glmreport.engine.expressions import evaluate
from glmreport.errors import NotOffered
from glmreport.export.program import Input, Program
from glmreport.export.script import to_script
from glmreport.model import Predictor
from glmreport.model.predictor.encoding import matrices, with_gaps
from glmreport.reporting.names import Names

MOST_FIELDS, MOST_PREDICTIONS = 40, 7
MOST_PROFILES, MOST_LEVELS = 30, 4
Profile = Mapping[str, Level]


@dataclass(frozen=True)
class Calculator(Table):
    """A format that runs no script draws it as the table that it is."""

    form: Mapping[str, Any] = field(default_factory=dict)
    kind = "Table"


def calculator(
    predictor: Predictor, rows: Columns, names: Names, quantity: str, level: float
) -> Calculator:
    """`rows` tell what is typical. Without them, ranges and first levels do."""
    program = Program.of(predictor, "response")
    inputs = program.inputs
    headings = [*predictor.names] if predictor.outcome.levels else [quantity]
    is_small = 0 < len(inputs) <= MOST_FIELDS and len(headings) <= MOST_PREDICTIONS
    if not (is_small and all(each.levels or each.span for each in inputs)):
        raise NotOffered("A calculator needs a few predictors of known range, and few predictions.")
    values = {each.name: _usual_values(each, rows.get(each.name)) for each in inputs}
    typical = {name: own[0] for name, own in values.items()}
    profiles: dict[str, Profile] = {"Typical": typical}
    for each in inputs:
        if len(profiles) + len(values[each.name]) <= MOST_PROFILES:
            for value in values[each.name][1:]:
                profiles[_described(each, value, names)] = {**typical, each.name: value}
    show = percent if program.is_risk else significant
    cells = _predictions(program, [*profiles.values()], show, level)
    described = "; ".join(_described(each, typical[each.name], names) for each in inputs)
    footnote = f"Typical is {described}. Each other row changes one predictor."
    if predictor.parameters.covariance.exists:
        footnote += f" In brackets are {confidence(level)} CIs."
    form = {
        "fields": [_field(program, each, rows.get(each.name), typical, names) for each in inputs],
        "headings": headings,
        "script": {
            **to_script(program, level),
            "isRisk": program.is_risk,
            "level": confidence(level),
        },
    }
    lines = [Row([name, *own]) for name, own in zip(profiles, cells, strict=True)]
    header, title = ("Profile", *headings), "Predictions for typical profiles"
    return Calculator(title, header, lines, footnote=footnote, form=form)


def _usual_values(own: Input, column: Column | None) -> list[Level]:
    """The commonest levels; or the median and the quartiles."""
    known = (
        column.take(~gaps) if column is not None and (gaps := column.missing()).any() else column
    )
    if own.levels:
        counts: dict[Level, int] = {}
        if isinstance(known, Factor):
            counts = dict(zip(known.levels, np.bincount(known.codes).tolist(), strict=False))
        elif known is not None:
            counts = dict(zip(*np.unique(known.values, return_counts=True), strict=True))
        return sorted(own.levels, key=lambda level: -counts.get(level, 0))[:MOST_LEVELS]
    assert own.span is not None
    # Sorting is quicker than the selection that np.quantile makes.
    numbers = np.sort(known.values) if isinstance(known, Numbers) else np.linspace(*own.span, 5)
    found = numbers[np.ceil(len(numbers) * np.array([0.5, 0.25, 0.75])).astype(int) - 1]
    if len(set(found)) == 1:
        found = np.append(found, own.span)
    return [*dict.fromkeys(_rounded(each, own) for each in found.tolist())]


def _rounded(value: float, own: Input) -> float:
    """To about a thousandth of the range, but inside it."""
    assert own.span is not None
    low, high = own.span
    if value.is_integer() or low == high:
        return value
    near = round(value, 0 if own.is_date else 3 - int(np.ceil(np.log10(high - low))))
    return near if low <= near <= high else value


def _described(own: Input, value: Level, names: Names) -> str:
    return f"{names.label(own.name)} = {names.amount(own.name, own.shown(value))}"


def _data(program: Program, profiles: list[Profile]) -> dict[str, Any]:
    return {each.name: each.array([x[each.name] for x in profiles]) for each in program.inputs}


def _predictions(
    program: Program, profiles: list[Profile], show: Callable[[float], str], level: float
) -> Iterator[list[str]]:
    predictor, count = program.predictor.marginal, len(profiles)
    encoding = program.encode(_data(program, profiles))
    x, eta = matrices(encoding), predictor.linear(encoding)
    found: list[Floats] = [predictor.means(eta)]
    if predictor.parameters.covariance.exists and eta.size:
        found += predictor.intervals(x, eta, critical_values(level, predictor.df(x)))[1:]
    for profile in with_gaps(np.array(found), encoding[0].rows, count).T:
        texts = [[signs(show(value)) for value in each] for each in profile]
        yield [joined("{} ({})", mean, interval(*ends)) if ends else mean for mean, *ends in texts]


def _menu(own: Input, column: Column | None, names: Names) -> list[Level]:
    """Its levels; or its numbers, if they are codes that all have labels."""
    texts = names.values.get(own.name)
    if own.levels or not texts or column is None or isinstance(column, Factor):
        return [*own.levels]
    codes = np.unique(column.values[~column.missing()]).tolist()
    return codes if all(own.shown(code) in texts for code in codes) else []


def _field(
    program: Program, own: Input, column: Column | None, typical: Profile, names: Names
) -> dict[str, Any]:
    levels = _menu(own, column, names)
    without = _data(program, [{**typical, own.name: np.nan}])
    (mean,) = evaluate([program.checked(program.written.means[0])], without)
    low, high = own.span or (0.0, 0.0)
    value = own.shown(typical[own.name])
    return {
        "name": own.name,
        "label": names.with_unit(own.name),
        "options": [(level, names.level(own.name, own.shown(level))) for level in levels],
        "value": names.level(own.name, value) if levels else value,
        "is_date": own.is_date,
        "is_optional": bool(np.isfinite(mean).all()),
        "span": (low, high),
        "range": interval(*(own.shown(end, digits=5) for end in (low, high))),
    }
