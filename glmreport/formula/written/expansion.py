"""A design's columns as mixtures of simple products."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from glmreport.data.columns import Columns, Floats
from glmreport.engine.expressions import Expr, apply, estimate, product_of, total
from glmreport.formula.design import Design
from glmreport.formula.matrix.layout import Coding
from glmreport.formula.written.bases import WrittenBasis
from glmreport.formula.written.walk import Walk

Product = tuple[Expr, ...]  # none for the constant
Mixture = list[tuple[Expr | None, float]]


@dataclass(frozen=True, eq=False)
class Expansion:
    products: list[Product]
    mixtures: Any  # sparse: products by the design's columns
    offsets: list[Expr]
    checks: list[Expr]  # all hold in a row that the design can encode

    def weights(self, coefficients: Floats) -> Floats:
        """Of the products."""
        return np.asarray(self.mixtures @ coefficients)

    def columns(self) -> list[Expr]:
        def weighted(parts: Product, weight: float) -> Expr:
            return product_of(parts if weight == 1 else [estimate(weight), *parts])

        by_column = self.mixtures.toarray().T.tolist()
        pairs = (zip(self.products, weights, strict=True) for weights in by_column)
        return [total(weighted(*pair) for pair in own if pair[1]) for own in pairs]


def expand(design: Design, examples: Columns, in_pieces: bool = True) -> Expansion:
    from scipy import sparse

    walk, checks = Walk(design, examples, in_pieces), []
    bases: dict[str, WrittenBasis] = {}
    for text, variable in design.variables.items():
        value = walk.value(design.formula.nodes[text])
        if variable.levels is not None:
            category = walk.category(value)
            tests = [apply("indicator", category.has([level])) for level in variable.levels]
            bases[text] = WrittenBasis([*tests], np.empty(0), category.is_known)
            checks.append(category.has(variable.levels))
        else:
            basis = (
                value
                if isinstance(value, WrittenBasis)
                else WrittenBasis([value], np.ones((1, 1)), value)
            )
            bases[text] = basis
            checks.append(apply("finite", basis.source))
    offsets = [walk.number(walk.value(node)) for node in design.formula.offsets]
    checks += [apply("finite", each) for each in offsets]
    listed = {each.args[0].value for each in checks if each.op == "in"}
    checks += [check for name, check in walk.checks.items() if name not in listed]

    @cache
    def columns(coding: Coding) -> list[Mixture]:
        basis = bases[coding.variable.text]
        if coding.variable.levels is None:
            return [[*zip(basis.parts, row, strict=True)] for row in basis.mixtures.T]
        return [[(basis.parts[i], row[i]) for i in np.flatnonzero(row)] for row in coding.matrix]

    places: dict[Product, int] = {(): 0}
    entries = [(1.0, 0, 0)] if design.has_intercept else []
    for block in design.layout.blocks:
        # The first variable varies fastest, and factors kept as codes faster than any other.
        slowest_first = map(columns, reversed(block.coded + block.dense))
        for column, mixtures in enumerate(product(*slowest_first), block.start):
            for chosen in product(*reversed(mixtures)):
                parts = [part for part, _ in chosen if part is not None]
                key = tuple(sorted(parts, key=lambda part: part.op != "indicator"))
                weight = math.prod(weight for _, weight in chosen)
                entries.append((weight, places.setdefault(key, len(places)), column))
    weights, rows, at = np.reshape(entries, (-1, 3)).T
    shape = len(places), len(design.labels) + design.hides_intercept
    matrix = sparse.csr_array((weights, (rows.astype(int), at.astype(int))), shape)
    return Expansion([*places], matrix[:, int(design.hides_intercept) :], offsets, checks)
