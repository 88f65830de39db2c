"""A formula, checked against the data's column names."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TypeAlias

import formulaic
import numpy as np

from glmreport.data import Frame
from glmreport.data.columns import Column, Columns, Factor, Floats, Mask, Numbers
from glmreport.display.numbers import counted
from glmreport.engine.threads import map_in_order
from glmreport.errors import GlmReportError, quoted
from glmreport.formula.evaluation.missing import THREADED_ROWS, find_complete_rows
from glmreport.formula.evaluation.scope import Functions, Scope, naming_errors
from glmreport.formula.evaluation.training import InMemoryData
from glmreport.formula.evaluation.transforms import learn_transforms
from glmreport.formula.functions.values import BasisColumns, as_floats, is_logical
from glmreport.formula.names import Resolver, outcome_parts, variable_labels
from glmreport.formula.syntax.parser import check_unquoted, read_expression, read_formula
from glmreport.formula.syntax.random import grouping_columns, random_terms
from glmreport.formula.syntax.terms import RightSide, write_formulaic
from glmreport.formula.syntax.tree import (
    Call,
    Chain,
    Constant,
    Dot,
    Name,
    Node,
    Prefix,
    is_call,
    shortened,
    unbracketed,
)

FormulaLike: TypeAlias = str | formulaic.Formula

_MAKE_FACTORS = ("factor", "as.factor", "C", "interaction", "addNA")
_LIKE_A_CALCULATION = re.compile(r"(?=.*[^\W\d])[\w.][\w. ]*(?:[-+*/:^][\w. ]+)+")


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """Correlated effects of the columns that `formula` makes, for each group."""

    formula: "Formula"
    groups: tuple[str, ...]  # the data columns whose combinations are the groups


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    text: str  # as typed
    expanded: str  # canonical, with `.` written out
    left: Node
    nodes: Mapping[str, Node]  # each right-side variable, by its text
    terms: tuple[tuple[str, ...], ...]  # each term's variables, in R's order of terms
    offsets: tuple[Node, ...]
    has_intercept: bool
    notes: tuple[str, ...]
    need_backticks: tuple[str, ...]  # the data's columns that have names such as pre-post
    functions: Functions = field(default_factory=dict)
    strata: tuple[str, ...] = ()  # the columns whose combinations are matched sets
    beside: tuple[Node, ...] = ()  # the right side of a second equation, which is read with this
    random: tuple[RandomTerm, ...] = ()

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"

    @property
    def response(self) -> str:
        return self.left.name if isinstance(self.left, Name) else self.left.text

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.nodes)

    @cached_property
    def right_nodes(self) -> tuple[Node, ...]:
        """The variables, and then the offsets."""
        return (*self.nodes.values(), *self.offsets)

    @cached_property
    def outcome_nodes(self) -> tuple[Node, ...]:
        return outcome_parts(self.left)

    @property
    def response_columns(self) -> tuple[str, ...]:
        return self.left.columns

    @cached_property
    def predictor_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for node in self.right_nodes for name in node.columns))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        beside = tuple(name for node in self.beside for name in node.columns)
        own = self.response_columns + self.predictor_columns + beside + self.strata
        return tuple(dict.fromkeys(own + self.slope_columns + self.group_columns))

    @property
    def slope_columns(self) -> tuple[str, ...]:
        return tuple(name for term in self.random for name in term.formula.predictor_columns)

    @property
    def group_columns(self) -> tuple[str, ...]:
        return tuple(name for term in self.random for name in term.groups)

    @cached_property
    def _all_nodes(self) -> tuple[Node, ...]:
        slopes = (node for term in self.random for node in term.formula.right_nodes)
        return (self.left, *self.right_nodes, *self.beside, *slopes)

    @cached_property
    def only_in_factor(self) -> set[str]:
        nodes = [inner for node in self._all_nodes for inner in node.walk()]
        calls = [n for n in nodes if isinstance(n, Call) and n.function in _MAKE_FACTORS]
        wrapped = {argument for call in calls for argument in call.arguments}
        bare = {node.name for node in nodes if isinstance(node, Name) and node not in wrapped}
        return set(self.columns) - bare

    @cached_property
    def tested_numbers(self) -> dict[str, set[float]]:
        """By column, the numbers that it is tested for, unsigned: `x == -99` gives 99."""
        found: dict[str, set[float]] = {name: set() for name in self.columns}
        for test in (inner for node in self._all_nodes for inner in node.walk()):
            if isinstance(test, Chain) and test.operators in (("==",), ("!=",), ("%in%",)):
                values = [node.value for node in test.walk() if isinstance(node, Constant)]
                for name in test.columns:
                    found[name] |= {abs(each) for each in values if isinstance(each, int | float)}
        return found

    def read(self, frame: Frame) -> Columns:
        """The formula's columns. factor(stage) settles what 1, 2, 3a and 3b are."""

        def read(name: str) -> Column:
            if name in self.only_in_factor:
                return frame.column_for_factor(name)
            column = frame.column(name, self.tested_numbers[name])
            return frame.owned(column) if name in self.response_columns else column

        run = map if frame.nrows < THREADED_ROWS else map_in_order
        return dict(zip(self.columns, run(read, self.columns), strict=True))

    def outcome(self, columns: Columns, freq: Floats | None = None) -> tuple[Column, ...]:
        """The left side on all rows: one column, or the two of `cbind(successes, failures)`."""
        if isinstance(self.left, Name):
            return (columns[self.left.name],)
        return self.outcome_in(_trained_scope(self, self.outcome_nodes, columns, freq))

    def outcome_in(self, scope: Scope) -> tuple[Column, ...]:
        nodes = self.outcome_nodes
        values = _single_columns(nodes, scope, _has_trials(self.left, scope))
        if len(nodes) == 1:
            return values
        return naming_errors(
            self.left, lambda: tuple(Numbers(as_floats(value)) for value in values)
        )


def parse(
    text: str,
    names: Sequence[str],
    functions: Functions | None = None,
    *,
    not_in_dot: Collection[str] = (),
) -> Formula:
    """Read a formula for data with these column names, of which `.` leaves out `not_in_dot`."""
    text = as_text(text)
    functions = {} if functions is None else functions
    if not isinstance(functions, Mapping) or not all(
        isinstance(name, str) and callable(function) for name, function in functions.items()
    ):
        raise GlmReportError("functions= must map names to functions, as in {'logit': logit}.")
    formula = _parse(text, tuple(names), frozenset(functions), frozenset(not_in_dot))
    return _with_functions(formula, dict(functions)) if functions else formula


def _with_functions(formula: Formula, functions: Functions) -> Formula:
    random = (replace(t, formula=_with_functions(t.formula, functions)) for t in formula.random)
    return replace(formula, functions=functions, random=tuple(random))


def columns_named(text: str) -> list[str]:
    """The words of a formula that can be columns, for when no data say which are."""
    resolver, (left, right) = Resolver((), ()), read_formula(text)
    nodes = [*(outcome_parts(unbracketed(left)) if left else ()), right]
    return [name for node in nodes for name in resolver.resolve(node).columns]


def as_text(given: FormulaLike) -> str:
    if isinstance(given, str):
        return given
    if isinstance(given, formulaic.Formula):
        return write_formulaic(given)
    raise GlmReportError(
        f"The formula must be text such as 'y ~ x', not {type(given).__name__}. "
        "It comes before the data."
    )


@lru_cache(maxsize=128)
def _parse(
    text: str, names: tuple[str, ...], functions: frozenset[str], not_in_dot: frozenset[str]
) -> Formula:
    left, right = read_formula(text)
    need_backticks = tuple(filter(_LIKE_A_CALCULATION.fullmatch, names))
    check_unquoted(text, need_backticks)
    if left is None:
        raise GlmReportError(f"The formula {shortened(text)!r} has no outcome. Put it before ~.")
    resolver = Resolver(names, functions)
    left = resolver.left(unbracketed(left))
    left_out = not_in_dot.union(left.columns)
    right = resolver.resolve(right)
    left_out = left_out.union(*(node.columns for node in right.walk() if is_call(node, "strata")))
    not_terms = left_out.union(grouping_columns(right))
    expansion = RightSide(right, [name for name in names if name not in not_terms])
    used = {variable for term in expansion.terms for variable in term}
    nodes = {code: node for code, node in expansion.variables.items() if code in used}
    resolver.check_names(right)
    _check_sides(left, nodes.values(), [*expansion.offsets.values(), *expansion.strata.values()])
    labels = variable_labels(nodes)
    is_literal = len(nodes) == len(expansion.variables) and not any(
        isinstance(node, Dot) for node in right.walk()
    )
    return Formula(
        text=text,
        expanded=f"{left.text} ~ {right.text if is_literal else expansion.write()}",
        left=left,
        nodes={labels[code]: node for code, node in nodes.items()},
        terms=tuple(tuple(map(labels.__getitem__, t)) for t in sorted(expansion.terms, key=len)),
        offsets=tuple(expansion.offsets.values()),
        need_backticks=need_backticks,
        has_intercept=expansion.has_intercept or bool(expansion.strata),  # each set has its own
        strata=tuple(dict.fromkeys(n for node in expansion.strata.values() for n in node.columns)),
        notes=tuple(
            f"- {node.text} removes no term of the model. To subtract, use I()."
            for node in expansion.unmatched_removals
            if not not_terms.issuperset(node.columns)
        ),
        random=tuple(
            RandomTerm(_parse(f"{left.text} ~ {effects}", names, functions, not_in_dot), groups)
            for bar in expansion.random.values()
            for effects, groups in random_terms(bar, left)
        ),
    )


def _check_sides(left: Node, variables: Collection[Node], offsets: Collection[Node]) -> None:
    # Of an outcome such as cbind(s, n - s) or I(after - before), one column may be a predictor.
    outcomes = {node.text for node in outcome_parts(left)}
    for node in (*variables, *offsets):
        if node.text in outcomes or (len(left.columns) == 1 and left.columns[0] in node.columns):
            raise GlmReportError(
                f"The outcome is on both sides of the formula, in {shortened(node.text)}. "
                "Remove it from the right."
            )
    for node in (left, *variables):
        for name in ("offset", "strata"):
            if any(is_call(inner, name) for inner in node.walk()):
                raise GlmReportError(
                    f"In {shortened(node.text)}, {name}() must be a term of its own on the right."
                )


def update(formula: Formula, change: str) -> str:
    """The text of a changed formula. In `change`, a `.` is that side of the old one."""
    change = as_text(change)
    old_right = read_formula(formula.expanded)[1]
    left, right = read_formula(change)
    check_unquoted(change, formula.need_backticks)
    left = formula.left if left is None else _substitute(left, formula.left)
    expansion = RightSide(_substitute(right, Prefix("(", old_right)))
    idle = {node.text for node in expansion.unmatched_removals}
    if idle := idle - {node.text for node in RightSide(old_right).unmatched_removals}:
        terms = [":".join(term) for term in formula.terms]
        raise GlmReportError(
            f"{shortened(min(idle))} cannot be removed: it is not a term of the model. "
            f"The terms are {quoted(terms) or 'the intercept alone'}."
        )
    expansion.terms.sort(key=len)
    return f"{unbracketed(left).text} ~ {expansion.write()}"


def with_offset(formula: Formula, offset: str, names: Sequence[str]) -> Formula:
    """The formula with one more offset: a column's name, or an expression."""
    check_unquoted("" if offset in names else offset, formula.need_backticks)
    node = Name(offset) if offset in names else _expression(offset, names, formula.functions)
    term = node.text if is_call(node, "offset") else f"offset({node.text})"
    found = parse(update(formula, f". ~ . + {term}"), names, formula.functions or None)
    if len(found.offsets) == len(formula.offsets):
        raise GlmReportError(f"{shortened(term)} is both in the formula and in offset=. Keep one.")
    return replace(found, notes=formula.notes)


def second_equation(formula: Formula, given: object, names: Sequence[str], option: str) -> Formula:
    """A right side such as "~ age", for the same outcome. A `.` is the first equation's terms."""
    if not (isinstance(given, str) and given.lstrip().startswith("~")):
        raise GlmReportError(
            f"{option}= takes the predictors of the zeros: '~ age + sex'; or '~ .' for those of "
            "the formula, or '~ 1' for none."
        )
    removals = "".join(f" - {node.text}" for node in formula.offsets)
    terms = parse(update(formula, f"~ .{removals}"), names, formula.functions or None)
    found = parse(update(terms, given), names, formula.functions or None)
    if found.strata:
        raise GlmReportError(f"{option}= cannot have strata(). Use factor() for a few groups.")
    return found


def _substitute(node: Node, dot: Node) -> Node:
    if isinstance(node, Dot):
        return dot if isinstance(dot, Name | Call) else Prefix("(", unbracketed(dot))
    return node.map(lambda child: _substitute(child, dot))


def evaluate(formula: Formula, text: str, columns: Columns) -> Column:
    """One variable on all rows, with its missing values kept."""
    node = formula.nodes.get(text) or _expression(text, list(columns), formula.functions)
    return _single_columns([node], _trained_scope(formula, [node], columns))[0]


def row_mask(text: str, frame: Frame, functions: Functions | None = None) -> tuple[Mask, list[str]]:
    """The rows where a condition such as `age > 50 & sex == "f"` is true, and notes.

    As in R's `subset=`, a row where it is missing is left out.
    """
    if not isinstance(text, str):
        raise GlmReportError(
            f"The condition must be text such as 'x > 2', not {type(text).__name__}."
        )
    check_unquoted(text, filter(_LIKE_A_CALCULATION.fullmatch, frame.names))
    node = _expression(text, frame.names, functions or {})
    scope = Scope({name: frame.column(name) for name in node.columns}, frame.nrows, functions or {})
    notes, _ = learn_transforms([node], InMemoryData(scope))
    (truth,) = _single_columns([node], scope)
    if not (isinstance(truth, Factor) and is_logical(truth.levels)):
        raise GlmReportError(
            f"{shortened(node.text)} is not true or false. Write a comparison, such as x == 1."
        )
    if unknown := int(truth.missing().sum()):
        notes.append(f"{counted(unknown, 'row')} left out, where {node.text} is missing.")
    return truth.codes == 1, notes


def _expression(text: str, names: Sequence[str], functions: Functions) -> Node:
    resolver = Resolver(names, functions)
    node = resolver.resolve(read_expression(text))
    resolver.check_names(node)
    if any(isinstance(inner, Dot) for inner in node.walk()):
        raise GlmReportError(f"In {shortened(node.text)}, . stands for no column. Name one.")
    return node


def _trained_scope(
    formula: Formula, nodes: Sequence[Node], columns: Columns, freq: Floats | None = None
) -> Scope:
    read = [name for node in nodes for name in node.columns]
    scope = Scope(columns, len(columns[read[0]]) if read else 0, formula.functions)
    learn_transforms(nodes, InMemoryData(scope, freq=freq))
    return scope


def _has_trials(left: Node, scope: Scope) -> Mask | None:
    """In an outcome `successes / trials`, 0/0 is an empty group and no fault."""
    ratio = left.children[0] if is_call(left, "I") else left
    if not (isinstance(ratio, Chain) and ratio.operators == ("/",)):
        return None
    scope.value(ratio)  # refuses what cannot be divided
    top, bottom = (as_floats(scope.value(operand)) for operand in ratio.operands)
    return np.asarray((top != 0) | (bottom != 0))


def _single_columns(
    nodes: Sequence[Node], scope: Scope, checked: Mask | None = None
) -> tuple[Column, ...]:
    # log(-1) must not pass for a missing value.
    find_complete_rows(scope, [node for node in nodes if not isinstance(node, Name)], checked)
    values = []
    for node in nodes:
        if isinstance(value := scope.variable(node), BasisColumns):
            raise GlmReportError(f"{shortened(node.text)} makes several columns. Give one.")
        values.append(value)
    return tuple(values)
