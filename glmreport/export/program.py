"""A predictor as expressions, from which every written form is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from glmreport.data.columns import Column, Columns, Factor, Floats, Level, Numbers, Span
from glmreport.engine.basis import RANK_TOLERANCE
from glmreport.engine.expressions import (
    Expr,
    all_of,
    apply,
    case,
    estimate,
    evaluate,
    given,
    named,
    product_of,
    total,
)
from glmreport.errors import NotOffered, offered
from glmreport.formula import Expansion, Product, expand
from glmreport.model import Predictor
from glmreport.model.predictor import Written
from glmreport.model.predictor.encoding import Encoding

MOST_PARAMETERS = 2_000
TOLERANCE = 1e-7  # against `predict`, relative to the larger of 1 and the prediction
_PROBES = 300
Term = tuple[Product, float]


@dataclass(frozen=True)
class Input:
    """A data column, with the values that the model takes."""

    name: str
    levels: tuple[Level, ...]  # none for a quantity
    span: Span | None
    is_date: bool

    def shown(self, value: Level, digits: int = 15) -> str:
        if self.is_date:
            return str(np.datetime64(round(float(value)), "D"))
        if isinstance(value, float):
            return f"{value:.0f}" if value.is_integer() else f"{value:.{digits}g}"
        return str(value)

    def array(self, values: Sequence[Any] | Floats) -> Any:
        return np.array(values, object if any(isinstance(x, str) for x in self.levels) else float)


@dataclass(frozen=True, eq=False)
class Program:
    predictor: Predictor
    is_link: bool
    in_pieces: bool  # for a machine; or else as short as it can be, for a reader

    @classmethod
    def of(cls, predictor: Predictor, scale: str, in_pieces: bool = True) -> Self:
        if predictor.parameters.separation:
            raise NotOffered(
                "Under separation some coefficients are not finite, so there is no equation. Merge "
                "the levels that cause it, or fit with method='firth' or penalty='ridge'."
            )
        if len(predictor.parameters) > MOST_PARAMETERS:
            raise NotOffered(
                f"Only models of up to {MOST_PARAMETERS:,} terms are written out. Use predict()."
            )
        program = cls(predictor.for_new_groups.on_scale(scale), scale == "link", in_pieces)
        if program._agrees():
            return program
        if not in_pieces:
            return cls.of(predictor, scale)
        raise NotOffered(
            "Written out, this model would not give what predict() gives, as happens with "
            "polynomials of a high degree. Lower the degree, or use predict()."
        )

    @cached_property
    def expansions(self) -> list[Expansion]:
        designs, examples = self.predictor.designs.values(), self.predictor.examples
        made = {each: expand(each, examples, self.in_pieces) for each in dict.fromkeys(designs)}
        return [made[each] for each in designs]

    @cached_property
    def terms(self) -> list[list[Term]]:
        """Of each linear predictor, but for its offsets."""
        found: list[list[Term]] = []
        for expansion, span in zip(self.expansions, self.predictor.spans, strict=True):
            weights = expansion.weights(self.predictor.parameters.finite[span])
            weights[0] += 0.0 if found else self.predictor.shift
            found.append(_terms(expansion, weights))
        return found

    @cached_property
    def eta(self) -> list[Expr]:
        add, names = by_cases if self.in_pieces else _flat, self.predictor.designs
        return [
            named(f"η({name})" if len(names) > 1 else "η", total([add(terms), *each.offsets]))
            for name, terms, each in zip(names, self.terms, self.expansions, strict=True)
        ]

    @cached_property
    def written(self) -> Written:
        return self.predictor.written(self.eta)

    @property
    def is_risk(self) -> bool:
        return not self.is_link and self.written.range == (0, 1)

    @cached_property
    def results(self) -> dict[str, Expr]:
        """By the name that `predict` gives each, for a row that passes the checks."""
        if not self.is_link:
            return dict(zip(self.predictor.names, self.written.means, strict=True))
        written = offered(lambda: self.written)
        linear = (written and written.linear) or self.eta
        return dict(zip(self.predictor.designs, linear, strict=True))

    @cached_property
    def checks(self) -> list[Expr]:
        """All hold in a row that has a prediction."""
        predictor, aliasing = self.predictor, self.predictor.parameters.aliasing
        checks = [check for each in self.expansions for check in each.checks]
        if predictor.filling:  # `predict` would fill what a formula such as is.na(x) tests for
            leaves = (Expr("label", value=name) for name in predictor.columns)
            checks += [apply("not", apply("absent", leaf)) for leaf in leaves]
        for null in () if predictor.is_relative else aliasing.null:
            for expansion, span in zip(self.expansions, predictor.spans, strict=True):
                weights = expansion.weights(null[span])
                if len(null) > predictor.spans[-1].stop:  # thresholds stand for an intercept
                    weights[0] -= null[-1]
                departure = apply("abs", by_cases(_terms(expansion, weights)))
                size = np.abs(null[span]) @ aliasing.sizes[span]
                if weights.any():
                    checks.append(apply("<=", departure, 20 * RANK_TOLERANCE * size))
        return [*dict.fromkeys(checks)]

    def checked(self, result: Expr) -> Expr:
        return given(all_of(self.checks), result)

    @cached_property
    def inputs(self) -> list[Input]:
        allowed: dict[str, set[Level]] = {}
        for check in self.checks:
            if check.op in ("in", "among") and check.args[0].op in ("column", "label"):
                name = check.args[0].value
                allowed[name] = allowed.get(name, set(check.value)) & set(check.value)
        found = []
        for name in self.predictor.columns:
            column = self.predictor.examples[name]
            if isinstance(column, Factor):
                levels = [each for each in column.levels if each in allowed.get(name, [each])]
                found.append(Input(name, tuple(levels), None, False))
            else:
                span = column.span if column.span and np.isfinite(column.span).all() else None
                found.append(
                    Input(name, tuple(sorted(allowed.get(name, ()))), span, column.is_date)
                )
        return found

    @cached_property
    def probes(self) -> dict[str, Any]:
        """Rows all over the predictors' ranges, with their ends."""
        rng, data = np.random.default_rng(0), {}
        for each in self.inputs:
            if each.levels:
                data[each.name] = each.array(each.levels)[
                    rng.integers(len(each.levels), size=_PROBES)
                ]
            else:
                # A skewed column has most of its rows, and of its knots, near the low end.
                shares = rng.uniform(-0.1, 1.1, _PROBES).clip(0, 1) ** rng.choice([1, 6], _PROBES)
                data[each.name] = np.interp(shares, (0, 1), each.span or (1, 100))
        return data

    def columns(self, data: Mapping[str, Any]) -> Columns:
        """Arrays for `evaluate`, as the predictor takes them."""

        def column(example: Column, values: Any) -> Column:
            if isinstance(example, Numbers):
                return Numbers(np.asarray(values, float), example.is_date, example.zone)
            places = {level: code for code, level in enumerate(example.levels)}
            return Factor(np.array([places.get(x, -1) for x in values], np.intp), example.levels)

        return {name: column(self.predictor.examples[name], x) for name, x in data.items()}

    def encode(self, data: Mapping[str, Any]) -> Encoding:
        """Those of the rows that have a prediction, with what their errors need."""
        (first,) = evaluate([self.checked(self.written.means[0])], data)
        return self.predictor.marginal.encode(self.columns(data), len(first), np.isfinite(first))

    def _agrees(self) -> bool:
        """A safeguard against lost digits, and against a kind that inherits another's form."""
        found = evaluate(map(self.checked, self.results.values()), self.probes)
        own = np.array([np.broadcast_to(each, _PROBES) for each in found]).T
        rows = np.flatnonzero(np.isfinite(own).all(axis=1))
        if not len(rows):
            return True
        columns = self.columns({name: x[rows] for name, x in self.probes.items()})
        with np.errstate(all="ignore"):
            wanted = self.predictor.predict(
                columns, len(rows), "link" if self.is_link else "response"
            )
        return not (np.abs(own[rows] - wanted) > TOLERANCE * np.maximum(np.abs(wanted), 1)).any()


def _terms(expansion: Expansion, weights: Floats) -> list[Term]:
    return [(each, w) for each, w in zip(expansion.products, weights.tolist(), strict=True) if w]


def _flat(terms: Sequence[Term]) -> Expr:
    return total(product_of([estimate(weight), *parts]) for parts, weight in terms)


def by_cases(terms: Sequence[Term]) -> Expr:
    """A sum in which the levels of a factor, which exclude each other, share one choice."""
    plain, levels = [], dict[Expr, dict[Expr, list[Term]]]()
    for parts, weight in terms:
        test = parts[0].args[0] if parts and parts[0].op == "indicator" else None
        if test is not None and test.op in ("in", "among") and len(test.value) == 1:
            levels.setdefault(test.args[0], {}).setdefault(test, []).append((parts[1:], weight))
        else:
            plain.append(product_of([estimate(weight), *parts]))
    choices = (((test, by_cases(own)) for test, own in each.items()) for each in levels.values())
    return total([*plain, *(case(each, 0) for each in choices)])
