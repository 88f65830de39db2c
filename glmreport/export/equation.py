"""A model as a few lines from which a reader can compute its predictions."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from glmreport.data.columns import Floats, Level
from glmreport.display.result import Block, Result
from glmreport.engine.expressions import COMPARISONS, Expr, evaluate
from glmreport.errors import quoted
from glmreport.export.program import Program
from glmreport.formula import Name
from glmreport.model import Predictor

ALL_DIGITS = 15
_ERROR = 1e-4  # in a prediction, or relative to a mean, on the rows tried: a margin for others
_SIGNS = {"==": "=", "!=": "≠", "<=": "≤", ">=": "≥"}
_RESERVED = ("η", "μ", "p", "u", "shape", "variance")  # names that a column must not be taken for
_EXPLAINED = {
    "indicator": "A condition in square brackets is 1 where it holds and 0 otherwise.",
    "positive": "(x)₊ is x where x is positive and 0 otherwise.",
    "normal": "Φ is the standard normal distribution function.",
    "log": "log is the natural logarithm.",
    "mean": "mean() averages over u, a normal random effect with mean 0 and that variance.",
}
# How tightly each form binds.
_CHOICE, _OR, _AND, _NOT, _TEST, _SUM, _PRODUCT, _POWER, _WHOLE = range(9)


@dataclass(frozen=True, eq=False, repr=False)
class Equation(Result):
    """A model written out, so that a reader can compute its predictions."""

    lines: tuple[str, ...]  # each defines one name from the data and the lines before it
    notes: tuple[str, ...]
    _terms: tuple[tuple[str, str, float], ...]

    @classmethod
    def of(cls, predictor: Predictor, scale: str = "response") -> Self:
        if predictor.is_relative and scale == "response":
            scale = "link"
        program = Program.of(predictor, scale, in_pieces=False)
        printer = _Printer(_digits(program))
        texts = [*map(printer.text, program.results.values())]
        defined = [*printer.lines.items(), *zip(_symbols(program, scale), texts, strict=True)]
        lines = tuple(f"{name} = {text}" for name, text in defined if name != text)
        explained = [text for op, text in _EXPLAINED.items() if op in printer.used]
        terms = tuple(
            (name, printer.product(parts), weight)
            for name, own in zip(predictor.designs, program.terms, strict=True)
            for parts, weight in own
        )
        return cls(lines, (*explained, *_notes(program)), terms)

    def table(self) -> pd.DataFrame:
        """The terms of the linear predictors, but for offsets, with unrounded coefficients."""
        return pd.DataFrame(self._terms, columns=["equation", "term", "coefficient"])

    def blocks(self) -> Sequence[Block]:
        return self.lines


def _symbols(program: Program, scale: str) -> list[str]:
    outcome = program.predictor.outcome
    if program.is_link:
        pairs = zip(program.eta, program.results.values(), strict=True)
        return [eta.value if eta is result else "link" for eta, result in pairs]
    if outcome.levels:
        return [f"P({'' if scale == 'response' else '≥ '}{name})" for name in program.results]
    if scale != "response":
        return [scale]
    return ["p" if outcome.is_binary else "μ"]


def _notes(program: Program) -> Iterator[str]:
    predictor = program.predictor
    if dates := [each.name for each in program.inputs if each.is_date]:
        yield f"The dates in {quoted(dates)} count days since 1 January 1970."
    if predictor.parameters.aliased.any() and not predictor.is_relative:
        yield "Some terms are aliased, so it holds only for combinations like those in the data."
    if predictor.filling:
        yield "It needs every predictor, whereas predict() fills those that are missing."


def _digits(program: Program) -> int:
    """The fewest that reproduce the predictions all over the predictors' ranges."""
    if not all(each.levels or each.span for each in program.inputs):
        return ALL_DIGITS

    def rounded_to(digits: int) -> Floats:
        def rounded(value: float) -> float:
            return float(f"{value:.{digits}g}")

        found = evaluate(program.results.values(), program.probes, rounded=rounded)
        return np.array(np.broadcast_arrays(*found))

    exact, outcome = rounded_to(17), program.predictor.outcome
    if not (known := np.isfinite(exact)).any():
        return ALL_DIGITS
    allowed = np.full(known.sum(), _ERROR)
    if not (program.is_link or outcome.is_binary or outcome.levels):
        # A mean has units, and may vary little beside its size.
        size = np.maximum(np.abs(exact[known]), np.median(np.abs(exact[known])))
        allowed *= np.minimum(size, np.ptp(exact[known]) or np.inf)
    for digits in range(4, ALL_DIGITS):
        if (np.abs(rounded_to(digits)[known] - exact[known]) <= allowed).all():
            return digits
    return ALL_DIGITS


@dataclass
class _Printer:
    digits: int
    lines: dict[str, str] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)

    def text(self, e: Expr, least: int = _CHOICE) -> str:
        """In brackets, if it binds less tightly than its place needs."""
        text, binding = self._write(e)
        return text if binding >= least else f"({text})"

    def product(self, parts: Sequence[Expr]) -> str:
        return " × ".join(self.text(each, _PRODUCT) for each in parts) or "Intercept"

    def _write(self, e: Expr) -> tuple[str, int]:
        self.used.add(e.op)
        text = self.text
        match e.op, e.args:
            case "number" | "estimate", _:
                shown = _number(e.value, self.digits if e.op == "estimate" else None)
                return shown, _PRODUCT if e.value < 0 else _WHOLE
            case "column" | "label", _:
                name = Name(e.value).text
                return f"`{name}`" if name in _RESERVED else name, _WHOLE
            case "named", (x,):
                if e.value not in self.lines:
                    self.lines[e.value] = text(x)
                return e.value, _WHOLE
            case ("given", (_, x)) | ("true" | "shown", (x, *_)):
                return self._write(x)
            case "sum", (first, *others):
                terms = (text(each, _PRODUCT) for each in others)
                signed = (
                    f"−\xa0{each[1:]}" if each[0] == "−" else f"+\xa0{each}" for each in terms
                )
                return " ".join([text(first, _SUM), *signed]), _SUM
            case "neg", (x,):
                return f"−{text(x, _POWER)}", _PRODUCT
            case "*" | "/", (a, b):
                # A line may break inside a long product, but not after its coefficient.
                sign = " / " if e.op == "/" else " ×\xa0" if a.op == "*" else "\xa0×\xa0"
                return f"{text(a, _PRODUCT)}{sign}{text(b, _POWER)}", _PRODUCT
            case "^", (a, b):
                power = text(b, _WHOLE)
                return text(a, _WHOLE) + {"2": "²", "3": "³"}.get(power, f"^{power}"), _POWER
            case "effect", _:
                return "u", _WHOLE
            case "positive", (x,):
                return f"({text(x)})₊".replace(" −\xa0", "\xa0−\xa0"), _WHOLE
            case "indicator", (x,):
                return f"[{text(x)}]", _WHOLE
            case "in" | "among", (x,):
                levels = ", ".join(map(_level, e.value))
                wanted = f" in {{{levels}}}" if len(e.value) > 1 else f"\xa0=\xa0{levels}"
                return text(x, _SUM) + wanted, _TEST
            case "absent", (x,):
                return f"{text(x, _SUM)} is missing", _TEST
            case "finite", (x,):
                return f"{text(x, _SUM)} is known", _TEST
            case "not", (x,):
                return f"not {text(x, _WHOLE)}", _NOT
            case "and" | "or", sides:
                joined = f" {e.op} ".join(text(each, _NOT) for each in sides)
                return joined, _AND if e.op == "and" else _OR
            case "case", (*choices, otherwise):
                pairs = zip(choices[::2], choices[1::2], strict=True)
                said = (f"{text(value, _OR)} if {text(test, _OR)} else " for test, value in pairs)
                return "".join(said) + text(otherwise), _CHOICE
            case sign, (a, b) if sign in COMPARISONS:
                return f"{text(a, _SUM)}\xa0{_SIGNS.get(sign, sign)}\xa0{text(b, _SUM)}", _TEST
        return f"{'Φ' if e.op == 'normal' else e.op}({', '.join(map(text, e.args))})", _WHOLE


def _number(value: float, digits: int | None = None) -> str:
    if math.isnan(value):
        return "missing"
    if value == math.pi:
        return "π"
    value = float(f"{value:.{digits or 17}g}")
    text = np.format_float_positional(value, trim="-") if 1e-7 < abs(value) < 1e15 else repr(value)
    return text.removesuffix(".0").replace("e-0", "e-").replace("-", "−")


def _level(level: Level) -> str:
    if isinstance(level, str):
        return json.dumps(level, ensure_ascii=False)
    return str(level) if isinstance(level, int) else _number(level)
