"""A program as data, for the script of a report's calculator. Nothing in it is run as code."""

import math
from typing import Any

import numpy as np

from glmreport.accuracy.intervals import critical_values
from glmreport.data.columns import Floats
from glmreport.engine.expressions import Expr, as_expr, in_order, named, product_of
from glmreport.export.program import Program
from glmreport.model.pooling import PooledCovariance

_SHARES = np.linspace(0, 1, 1001)  # of a variance, that lie between imputations
Rows = list[tuple[Expr, list[Any]]]  # of a root, each with its multiplier


def to_script(program: Program, level: float = 0.95) -> dict[str, Any]:
    """Each step is an operation, its operands' places among the steps, and any value."""
    written, covariance = program.written, program.predictor.parameters.covariance
    means = [program.checked(each) for each in written.means]
    sources = _sources_of_error(program) if covariance.exists else {}
    between, df = [], np.full(2, covariance.df)
    if isinstance(covariance, PooledCovariance):
        between, df = _by_equation(program, covariance.between), covariance.barnard_rubin(_SHARES)
    rule, weighed = covariance.df_rule, []
    if "each" in rule:
        sizes = np.diag(np.linalg.norm(covariance.root, axis=1))
        weighed, df = _by_equation(program, sizes), rule["each"]
    elif rule:
        weighed, df = _by_equation(program, rule["axes"]), 0.5 / _SHARES.clip(1e-300)
    multipliers = [each for own in (*sources.values(), *between, *weighed) for each, _ in own]
    # An interval's ends go through the link's inverse, in place of this argument.
    argument = named("end", as_expr(0))
    inverse = written.link.written(argument)
    steps: list[object] = []
    places: dict[Expr, int] = {}
    for e, plain in in_order([*means, *written.linked, *sources, *multipliers, inverse]):
        places[e] = len(steps)
        steps.append([plain.op, [places[each] for each in plain.args], _portable(plain.value)])

    def placed(rows: Rows) -> list[Any]:
        return [[places[each], [*map(_portable, row)]] for each, row in rows]

    return {
        "steps": steps,
        "means": [places[each] for each in means],
        "linked": [places[each] for each in written.linked],
        "inverse": [places[argument], places[inverse]],
        "sources": [[places[source], placed(own)] for source, own in sources.items()],
        "between": [*map(placed, between)],
        "weighed": [*map(placed, weighed)],
        "slopes": rule["slopes"].tolist() if "slopes" in rule else None,
        "critical": [*map(_portable, critical_values(level, df).tolist())],
        "range": [*map(_portable, written.range)],
        "breaksAtZero": written.link.breaks_at_zero,
    }


def _by_equation(program: Program, root: Floats) -> list[Rows]:
    found = []
    for expansion, span in zip(program.expansions, program.predictor.spans, strict=True):
        rows = zip(expansion.products, expansion.weights(root[span]).tolist(), strict=True)
        found.append([(product_of(parts), row) for parts, row in rows])
    return found


def _sources_of_error(program: Program) -> dict[Expr, Rows]:
    """The linear predictors and other estimates. Each one's error is a sum of rows of a root."""
    root = program.predictor.marginal.root
    sources = dict(zip(program.eta, _by_equation(program, root), strict=True))
    for e, plain in in_order(program.written.linked):
        if plain.slopes:
            rows, slopes = zip(*plain.slopes, strict=True)
            sources[e] = [(as_expr(1), (np.array(slopes) @ root[list(rows)]).tolist())]
    return sources


def _portable(value: object) -> object:
    """JSON has no such numbers, and JavaScript reads these names."""
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else f"{'-' if value < 0 else ''}Infinity"
    return value
