"""The data columns as the imputation sees them, and the rule that fills them in new rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import boxcox, inv_boxcox

from glmreport.data.columns import Column, Factor, Floats, Ints
from glmreport.errors import GlmReportError
from glmreport.formula import Call, Chain, Constant, Formula, Name, Node, as_factor
from glmreport.model import Fitted, OutcomeType, Sample
from glmreport.model.predictor.extrapolation import round_range
from glmreport.model.predictor.filling import Filling, Regressors

FEW_VALUES = 20  # of a score, or of an outcome whose levels each have a regressor
_ANYWHERE = ("I", "ns", "rcs", "poly", "pol", "scale", "center", "standardize")
_OF_POSITIVES = ("log", "log2", "log10", "log1p", "sqrt")
_AS_LEVELS = ("factor", "as.factor", "as.character", "C", "relevel", "ordered", "interaction")
SKEWED = 0.5
MOST_LEVELS = 30  # of an incomplete factor
MOST_EM_STEPS, EM_TOLERANCE = 50, 1e-3


@dataclass(frozen=True)
class PowerCoding(Regressors):
    """A quantity on Box and Cox's scale, to which `centre` and `scale` then apply."""

    power: float = 1.0

    def regressors(self, values: Floats) -> Floats:
        return super().regressors(boxcox(values, self.power).astype(float))

    def quantity(self, regressor: Floats) -> Floats:
        return np.asarray(np.nan_to_num(inv_boxcox(super().quantity(regressor), self.power)))


@dataclass(frozen=True, eq=False)
class DataVariable:
    """A column, in the rows that are analysed."""

    coding: Regressors
    values: Floats  # NaN where missing

    @classmethod
    def of(cls, name: str, column: Column, as_levels: bool = False) -> "DataVariable":
        known = column.take(~column.missing())
        if not len(known):
            raise GlmReportError(
                f"{name} has no value in any row with an outcome, so it cannot be imputed. "
                "Leave it out."
            )
        if isinstance(known, Factor) or as_levels or _distinct(known.values) <= 2:
            factor = as_factor(known)
            levels = tuple(
                factor.levels[code] for code in np.flatnonzero(np.bincount(factor.codes))
            )
            coding = Regressors(name, levels)
        elif np.isinf(known.values).any():
            raise GlmReportError(f"{name} has an infinite value. Correct it, or make it missing.")
        else:
            centre, scale = float(known.values.mean()), float(known.values.std())
            coding = Regressors(name, (), centre, scale, *known.extremes())
        found = cls(coding, coding.values(column))
        if len(coding.levels) > MOST_LEVELS and len(found.missing):
            raise GlmReportError(
                f"{name} has {len(coding.levels):,} levels, past the limit of {MOST_LEVELS} for a "
                "factor that is imputed. Merge levels, or leave out the rows that lack it."
            )
        return found

    @property
    def name(self) -> str:
        return self.coding.name

    @cached_property
    def missing(self) -> Ints:
        return np.flatnonzero(np.isnan(self.values))

    @cached_property
    def observed(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.values))

    @cached_property
    def known(self) -> Floats:
        return self.values[self.observed]

    @cached_property
    def ranked(self) -> Floats:
        return np.sort(self.known)

    def unskewed(self) -> "DataVariable":
        """An incomplete quantity, on the least skewed of its own scale, its root and its log.

        The spread of a skewed one grows with its mean, which one law of residuals would miss.
        """
        coding = self.coding
        if coding.levels or coding.low < 0 or not len(self.missing):
            return self
        if _skewness(self.known) < SKEWED:
            return self
        scaled = {
            power: boxcox(self.known, power).astype(float)
            for power in (1, 0.5, 0)
            if power or coding.low
        }
        power = min(scaled, key=lambda each: abs(_skewness(scaled[each])))
        moments = float(scaled[power].mean()), float(scaled[power].std())
        coding = PowerCoding(coding.name, (), *moments, coding.low, coding.high, power)
        return DataVariable(coding, self.values)

    def evenly_filled(self, column: Column, gaps: Ints) -> Column:
        """With values in the gaps that leave the quantiles, and so any knots, where they are."""
        count = len(self.missing)
        ranks = (np.random.default_rng(0).permutation(count) + 0.5) / max(count, 1)
        return self.coding.written(
            column, gaps, self.ranked[(ranks * len(self.ranked)).astype(np.intp)]
        )


def _skewness(values: Floats) -> float:
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))


def _distinct(values: Floats) -> int:
    """Exact only up to FEW_VALUES."""
    first = len(np.unique(values[: 5 * FEW_VALUES]))
    return first if first > FEW_VALUES else len(np.unique(values))


def nonlinear_columns(model: Fitted) -> set[str]:
    """Those that are in an interaction, an offset or any function but one that makes levels."""
    found: set[str] = set()
    for design in model.predictor.designs.values():
        formula = design.formula
        found.update(name for node in formula.offsets for name in node.columns)
        for term in formula.terms:
            node = formula.nodes[term[0]]
            is_factor = len(node.columns) == 1 and node.columns[0] in formula.only_in_factor
            if len(term) > 1 or not (isinstance(node, Name) or is_factor):
                found.update(name for text in term for name in formula.nodes[text].columns)
    return found


def unbounded_columns(formula: Formula, variables: Sequence[DataVariable]) -> set[str]:
    """The quantities, scores apart, that the formula can take at any value of their sign."""
    names = {each.name for each in variables if _distinct(each.known) > FEW_VALUES}
    for node in right_parts(formula):
        if isinstance(node, Call) and node.function in _OF_POSITIVES:
            if not isinstance(node.arguments[0], Name):
                names -= set(node.columns)
        elif isinstance(node, Call) and node.function not in _ANYWHERE:
            names -= set(node.columns)
        elif isinstance(node, Chain) and not all(map(_is_whole, node.children)):
            names -= set(node.columns)  # as in (100 - x)^0.5
    return names


def _is_whole(node: Node) -> bool:
    return isinstance(node, Name) or (isinstance(node, Constant) and node.text.isdigit())


def outcome_regressors(model: Fitted) -> Iterator[Floats]:
    """What a linear predictor's variables are regressed on, beside each other."""
    rows, outcome = model.rows, model.outcome
    yield rows.y
    if len(outcome.levels) <= FEW_VALUES:
        yield from (rows.y == level for level in range(2, len(outcome.levels)))
    if outcome.type is OutcomeType.COUNTS:
        yield from (np.log(rows.y + 0.5), rows.y == 0)
    elif model.predictor.link.name != "identity" and rows.y.min() > 0:
        yield np.log(rows.y)
    if rows.weights is not None:
        yield from (rows.weights, rows.weights * rows.y)
    if rows.offset is not None:
        yield rows.offset
    # The formula's curves and interactions, which here are all of complete columns.
    curved = nonlinear_columns(model)
    for design, matrix in zip(model.predictor.designs.values(), model.matrices(), strict=True):
        chosen = np.zeros(matrix.ncols, bool)
        for term in design.terms:
            is_column = len(term.variables) == 1 and design.variables[term.variables[0]].is_column
            reads_curved = not curved.isdisjoint(design.variables[term.variables[0]].columns)
            chosen[term.span] = reads_curved and not is_column
        if chosen.any():
            yield from matrix.keep(chosen).to_array().T


def _with_round_range(coding: Regressors) -> Regressors:
    """The rule is saved with its model, so it must hold no observed value."""
    low, high = round_range((coding.low, coding.high))
    return replace(coding, low=low, high=high)


def learn_filling(variables: Sequence[DataVariable]) -> Filling:
    """The predictors' means and covariance, by the EM algorithm on their observed values."""
    codings = tuple(_with_round_range(each.coding) for each in variables)
    x = np.vstack([each.coding.regressors(each.values) for each in variables]).T
    count, size = x.shape
    # As if there were a few more rows, in which the regressors are unrelated.
    prior = np.diag(np.maximum(np.nanvar(x, axis=0), 1 / count)) * (1 + size**2 / count)
    is_incomplete = np.isnan(x).any(axis=1)
    complete, incomplete = x[~is_incomplete], x[is_incomplete]
    sums, squares = complete.sum(axis=0), complete.T @ complete + prior
    covariance = prior / (1 + size**2 / count)
    filling = Filling(codings, np.nanmean(x, axis=0), np.linalg.inv(covariance))
    for _ in range(MOST_EM_STEPS):
        filled, spread = filling.expected(incomplete)
        means, last = (sums + filled.sum(axis=0)) / count, covariance
        covariance = (squares + filled.T @ filled + spread) / count - np.outer(means, means)
        filling = Filling(codings, means, np.linalg.inv(covariance))
        if np.abs(covariance - last).max(initial=0.0) < EM_TOLERANCE:
            break
    return filling


def predictor_variables(formula: Formula, sample: Sample, rows: Ints) -> list[DataVariable]:
    def has_levels(name: str) -> bool:
        """Numbers that the formula reads as levels must stay among those that it has met."""
        return name in formula.only_in_factor or any(
            isinstance(node, Call) and node.function in _AS_LEVELS and Name(name) in node.arguments
            for node in right_parts(formula)
        )

    return [
        DataVariable.of(name, sample.columns[name].take(rows), has_levels(name))
        for name in right_columns(formula)
    ]


def right_parts(formula: Formula) -> list[Node]:
    """Every equation's predictors and offsets, and all the expressions within them."""
    return [node for each in (*formula.right_nodes, *formula.beside) for node in each.walk()]


def right_columns(formula: Formula) -> list[str]:
    return list(dict.fromkeys(name for node in right_parts(formula) for name in node.columns))
