"""Points for each predictor, and the prediction that their total gives."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats, Level, Span
from glmreport.display.numbers import fixed
from glmreport.display.result import Block, Result
from glmreport.display.table import Row, Table
from glmreport.engine.expressions import Expr, all_of, evaluate, given, total
from glmreport.errors import GlmReportError, NotOffered, quoted
from glmreport.export.program import Input, Program, by_cases
from glmreport.model import Predictor
from glmreport.plots import Axes
from glmreport.plots.nomogram import CONTINUED, Ruler, plot_nomogram
from glmreport.plots.style import titled

MOST_AXES, MOST_LEVELS = 40, 30
_GRID = 401
_RISKS = np.array([0.001, 0.01, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99, 0.999])


@dataclass(frozen=True, eq=False)
class Axis:
    variable: str
    given: Mapping[str, Level]  # the values of the variables that it interacts with
    values: Any
    points: Floats
    is_marked: Any  # the values between marks only trace a quantity's curve
    input: Input | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Nomogram(Result):
    """Points for each predictor's value, whose total gives the prediction."""

    _axes: Sequence[Axis]
    _predictions: Sequence[Axis]  # whose points are totals
    _most: float
    _labels: Mapping[str, str]
    notes: tuple[str, ...]
    _values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # labels, by column

    @classmethod
    def of(
        cls, predictor: Predictor, labels: Mapping[str, str], ranges: Mapping[str, Span]
    ) -> Self:
        is_ordinal = bool(predictor.outcome.levels) and len(predictor.designs) == 1
        scale = "link" if predictor.is_relative else "response"
        if is_ordinal and len(predictor.names) > 2:
            scale = "exceedance"
        program = Program.of(predictor, scale)
        varying = [place for place, eta in enumerate(program.eta) if eta.columns]
        if len(varying) != 1:
            raise NotOffered(
                "A nomogram needs one linear predictor that varies from row to row, and this model "
                f"has {len(varying)}. Use equation(), or the report's calculator."
            )
        inputs, eta = _inputs(program, ranges), program.eta[varying[0]]
        groups = [
            list(_axes(given(all_of(c for c in program.checks if _within(c, own)), own), inputs))
            for own in _groups(program, varying[0])
        ]
        if sum(map(len, groups)) > MOST_AXES:
            raise _too_large()
        values = [np.concatenate([axis.points for axis in group]) for group in groups]
        lows, widths = np.array([(np.nanmin(x), np.nanmax(x) - np.nanmin(x)) for x in values]).T
        unit = (widths.max() or 1.0) / 100
        axes = [
            replace(axis, points=(axis.points - low) / unit)
            for group, low in zip(groups, lows, strict=True)
            for axis in group
        ]
        constant = sum(weight for parts, weight in program.terms[varying[0]] if not parts)
        totals = np.linspace(0, widths.sum() / unit, 20 * _GRID)
        found = evaluate(program.results.values(), {}, {eta: constant + lows.sum() + unit * totals})
        predictions = [
            _prediction(_title(program, name, scale), totals, each, program.is_risk)
            for name, each in zip(program.results, found, strict=True)
        ]
        notes = ["Add the points of each predictor, and read the prediction at their total."]
        if any(axis.given for axis in axes):
            notes.append("Of a predictor's several axes, use the one that describes the case.")
        return cls(axes, predictions, float(totals[-1]), labels, tuple(notes))

    @property
    def rulers(self) -> int:
        """The lines of its plot, the two of points included."""
        return len(self._axes) + len(self._predictions) + 2

    def table(self) -> pd.DataFrame:
        """Each mark's points, `given` the variables that its own interacts with."""
        rows = [(a.variable, dict(a.given), *mark) for a in self._axes for mark in _marks(a)]
        return pd.DataFrame(rows, columns=["variable", "given", "value", "points"])

    def totals(self) -> pd.DataFrame:
        """The total of points at which the prediction has each value."""
        rows = [(axis.variable, *mark) for axis in self._predictions for mark in _marks(axis)]
        return pd.DataFrame(rows, columns=["prediction", "value", "points"])

    def blocks(self) -> Sequence[Block]:
        def table(title: str, heading: str, axes: Sequence[Axis]) -> Table:
            rows = []
            for axis in axes:
                rows.append(Row((self._name(axis), ""), "group"))
                rows += [
                    Row((_shown(x, axis.input), fixed(y, 1)), "nested") for x, y in _marks(axis)
                ]
            return Table(title, ("Value", heading), rows)

        return [table("Nomogram", "Points", self._axes), table("", "Total", self._predictions)]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """A ruler for each predictor, and those of the total and the prediction."""
        own, predictions = ([*self._rulers(each)] for each in (self._axes, self._predictions))
        return titled(plot_nomogram(ax, own, predictions, self._most), label)

    def _rulers(self, axes: Sequence[Axis]) -> Iterator[Ruler]:
        for axis in axes:
            name, are_levels = self._name(axis), bool(axis.input and axis.input.levels)
            for part in _monotone_parts(axis) if axis.input and not are_levels else [axis]:
                marks = [
                    (points, self._value(axis.variable, _shown(value, axis.input)))
                    for value, points in _marks(part)
                ]
                if marks:
                    yield Ruler(name, (part.points.min(), part.points.max()), marks, are_levels)
                    name = CONTINUED

    def _value(self, column: str, text: str) -> str:
        return self._values.get(column, {}).get(text, text)

    def _name(self, axis: Axis) -> str:
        label = self._labels.get
        others = ", ".join(
            f"{label(k, k)} = {self._value(k, _shown(v))}" for k, v in axis.given.items()
        )
        return label(axis.variable, axis.variable) + (f" ({others})" if others else "")


def _title(program: Program, name: str, scale: str) -> str:
    outcome = program.predictor.outcome
    if program.is_link:
        return "Linear predictor"
    if outcome.levels:
        return f"P({outcome.name} {'≥' if scale == 'exceedance' else '='} {name})"
    if not outcome.is_binary:
        return f"Mean of {name}"
    return "Probability" if outcome.event is None else f"P({name} = {outcome.event})"


def _too_large() -> NotOffered:
    return NotOffered(
        f"A nomogram holds up to {MOST_AXES} axes of up to {MOST_LEVELS} levels, and this model "
        "needs more. Use fewer interactions or levels, or the report's calculator."
    )


def _inputs(program: Program, ranges: Mapping[str, Span]) -> dict[str, Input]:
    inputs = {each.name: each for each in program.inputs}
    quantities = [name for name, each in inputs.items() if not each.levels]
    if not isinstance(ranges, Mapping):
        raise GlmReportError("ranges= must be a dict, such as {'age': (20, 80)}.")
    for name, span in ranges.items():
        if name not in quantities:
            raise GlmReportError(f"ranges= names {name!r}. Choose from {quoted(quantities)}.")
        is_pair = np.shape(span) == (2,) and all(isinstance(end, Real) for end in span)
        if not (is_pair and -math.inf < span[0] < span[1] < math.inf):
            raise GlmReportError(f"The range of {name!r} must be two numbers, the lower first.")
        inputs[name] = replace(inputs[name], span=span)
    if unknown := [name for name in quantities if inputs[name].span is None]:
        raise GlmReportError(
            f"The model does not tell the range of {quoted(unknown)}. Give it, as in "
            f"ranges={{{unknown[0]!r}: (20, 80)}}."
        )
    return inputs


def _within(inner: Expr, outer: Expr) -> bool:
    return set(inner.columns) <= set(outer.columns)


def _groups(program: Program, equation: int) -> list[Expr]:
    """The linear predictor less its constant, in parts that share no column."""
    terms = [by_cases([term]) for term in program.terms[equation] if term[0]]
    groups: list[Expr] = []
    for term in [*terms, *program.expansions[equation].offsets]:
        linked = [each for each in groups if set(each.columns) & set(term.columns)]
        groups = [*(each for each in groups if each not in linked), total([*linked, term])]
    return sorted(groups, key=lambda e: min(map(program.predictor.columns.index, e.columns)))


@np.errstate(over="ignore")  # of the steps past the largest float, which go unused
def _round_values(low: float, high: float, count: int) -> Floats:
    from matplotlib.ticker import MaxNLocator

    if (low, high) == (0, 1) and count < 8:
        return np.array([0.0, 1.0])
    ticks = np.array(
        [float(f"{x:.12g}") for x in MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(low, high)]
    )
    inside = ticks[(low <= ticks) & (ticks <= high)]
    return inside if len(inside) > 1 else np.unique([low, high])


def _with_ends(marks: Floats, own: Input) -> Floats:
    """An end of the range gets a mark, rounded inwards, unless one is near."""
    assert own.span is not None
    low, high = own.span
    unit = 1.0 if own.is_date else 10.0 ** (math.floor(math.log10(high - low or 1)) - 2)
    ends = (float(f"{x * unit:.12g}") for x in (math.ceil(low / unit), math.floor(high / unit)))
    return np.union1d(marks, [x for x in ends if np.abs(marks - x).min() > (high - low) / 50])


def _refined(marks: Floats, heights: Floats) -> Floats:
    """With more marks where a curve is steep, as at the low end of a skewed predictor."""
    rises = np.nan_to_num(np.abs(np.diff(heights)))
    steep = np.flatnonzero(rises > 2.5 * rises.sum() / max(len(rises), 1))
    return np.unique(np.hstack([marks, *(_round_values(marks[i], marks[i + 1], 5) for i in steep)]))


def _axes(part: Expr, inputs: Mapping[str, Input]) -> Iterator[Axis]:
    """One variable runs along each axis, and those that interact with it are held."""

    def marks(each: Input, count: int) -> Any:
        return (
            each.array(each.levels)
            if each.span is None or each.levels
            else _round_values(*each.span, count)
        )

    def size(each: Input) -> float:
        return len(each.levels) or (2 if each.span == (0, 1) else math.inf)

    own = max((inputs[name] for name in part.columns), key=size)
    held = {
        name: inputs[name].levels or marks(inputs[name], 5).tolist()
        for name in part.columns
        if name != own.name
    }
    if math.prod(map(len, held.values())) > MOST_AXES or len(own.levels) > MOST_LEVELS:
        raise _too_large()
    for chosen in product(*held.values()):
        others = dict(zip(held, chosen, strict=True))
        data = {name: inputs[name].array([value]) for name, value in others.items()}
        values = marked = marks(own, 7 if own.span == (0, 1) else 10)
        if own.span and not own.levels:
            marked = _with_ends(marked, own)
            marked = _refined(marked, evaluate([part], {**data, own.name: marked})[0])
            values = np.union1d(marked, np.linspace(*own.span, _GRID))
        (points,) = evaluate([part], {**data, own.name: values})
        if (known := np.isfinite(points)).any():
            is_marked = np.isin(values, marked)[known]
            shown = np.array(own.levels, object) if own.levels else values
            yield Axis(own.name, others, shown[known], points[known], is_marked, own)


def _prediction(title: str, totals: Floats, values: Floats, are_risks: bool) -> Axis:
    known = np.isfinite(values)
    if np.ndim(values) == 0 or not known.any():
        raise NotOffered("The prediction does not follow from one total of points. Use equation().")
    order = np.argsort(values[known])
    totals, values = totals[known][order], values[known][order]
    low, high = values[[0, -1]]
    marks = _RISKS[(low <= _RISKS) & (high >= _RISKS)] if are_risks else np.empty(0)
    if not are_risks and low > 0 and high > 20 * low:
        marks = np.outer(10.0 ** np.arange(-12, 13), [1, 2, 5]).ravel()
        marks = marks[(low <= marks) & (marks <= high)]
    if len(marks) < 4:
        marks = _round_values(low, high, 8)
    return Axis(title, {}, marks, np.interp(marks, values, totals), np.ones(len(marks), bool))


def _marks(axis: Axis) -> Iterator[tuple[Any, float]]:
    marked = axis.is_marked
    return zip(axis.values[marked].tolist(), axis.points[marked].tolist(), strict=True)


def _shown(value: Level, of: Input | None = None) -> str:
    return (of or Input("", (), None, False)).shown(value, digits=10)


def _monotone_parts(axis: Axis) -> Iterator[Axis]:
    """A curve that turns back continues on a line of its own."""
    moving = np.flatnonzero(np.abs(np.diff(axis.points)) > 1e-9)
    turns = moving[1:][np.diff(np.sign(np.diff(axis.points)[moving])) != 0]
    for start, end in pairwise([0, *turns, len(axis.points) - 1]):
        own = slice(start, end + 1)
        yield replace(
            axis, values=axis.values[own], points=axis.points[own], is_marked=axis.is_marked[own]
        )
