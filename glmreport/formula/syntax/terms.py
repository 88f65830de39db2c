"""A right side to its terms. formulaic forms the products; each is bounded before it is formed."""

import re
from collections.abc import Iterable, Sequence, Set
from functools import cache
from math import comb
from typing import Any, NoReturn, cast

from formulaic import Formula, SimpleFormula
from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Factor, OrderedSet, Term

from glmreport.errors import GlmReportError
from glmreport.formula.limits import MAX_ORDER, MAX_STEPS, MAX_TERMS
from glmreport.formula.syntax.parser import COMPARISONS, read_expression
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

Terms = Set[Term]  # always an OrderedSet


def _ordered(terms: Iterable[Term] = ()) -> Terms:
    return cast(Terms, OrderedSet(terms))


@cache
def _operator(symbol: str) -> Any:
    return DefaultOperatorResolver().operator_table[symbol][0]


class RightSide:
    """The terms, intercept and offsets of a right side, in which `.` stands for `dot`."""

    def __init__(self, right: Node, dot: Sequence[str] = ()) -> None:
        self.has_intercept = True
        self.offsets: dict[str, Node] = {}
        self.strata: dict[str, Node] = {}
        self.random: dict[str, Chain] = {}  # each `effects | groups`, by its text in brackets
        self.variables: dict[str, Node] = {}  # in order of appearance, removed ones too
        self.unmatched_removals: list[Node] = []  # operands of `-` that removed nothing
        self._dot = dot
        self._steps = 0
        self._removing = False
        expanded = self._expand(right)
        place = {text: index for index, text in enumerate(self.variables)}
        self.terms = [
            tuple(sorted((factor.expr for factor in term.factors), key=place.__getitem__))
            for term in expanded
        ]

    def write(self) -> str:
        """The right side as a plain sum."""
        summands = list(map(self.write_term, self.terms))
        summands += [*self.offsets, *self.strata, *self.random]
        if self.has_intercept:
            return " + ".join(summands) or "1"
        return f"{' + '.join(summands)} - 1" if summands else "0"

    def write_term(self, term: Sequence[str]) -> str:
        return ":".join(map(self._code, term))

    def _code(self, text: str) -> str:
        return f"({text})" if isinstance(self.variables[text], Chain | Prefix) else text

    def _expand(self, node: Node) -> Terms:
        match node:
            case Dot():
                self._spend(len(self._dot))
                return _bounded(_ordered(self._variable(Name(name)) for name in self._dot))
            case Constant(float(value)) if value in (0, 1):
                self.has_intercept = bool(value) != self._removing
                return _ordered()
            case Prefix("(", Chain(("|" | "||",)) as bar):
                if self._removing:
                    self.random.pop(node.text, None)
                else:
                    self.random[node.text] = bar
                return _ordered()
            case Prefix("(" | "+", operand):
                return self._expand(operand)
            case Prefix("-", operand):
                self._remove({}, operand)
                return _ordered()
            case Chain(("+" | "-", *_)):
                return self._sum(node)
            case Chain(("^" | "**",)):
                return self._power(node)
            case Chain(operators) if set(operators) <= {"*", "/", ":", "%in%"}:
                return self._product(node)
        _check_variable(node)
        if not (is_call(node, "offset") or is_call(node, "strata")):
            return _ordered([self._variable(node)])
        apart = self.offsets if is_call(node, "offset") else self.strata
        if self._removing:
            apart.pop(node.text, None)
        else:
            apart[node.text] = node
        return _ordered()

    def _variable(self, node: Node) -> Term:
        self.variables.setdefault(node.text, node)
        return Term([Factor(node.text)])

    def _sum(self, node: Chain) -> Terms:
        # One dict for the whole sum: a union at each + would take quadratic time.
        terms = dict.fromkeys(self._expand(node.operands[0]))
        for operator, operand in node.steps:
            if operator == "+":
                terms.update(dict.fromkeys(self._expand(operand)))
            else:
                self._remove(terms, operand)
            _check_count(len(terms))
        return _ordered(terms)

    @property
    def _specials(self) -> int:
        return len(self.offsets) + len(self.strata) + len(self.random)

    def _remove(self, terms: dict[Term, None], operand: Node) -> None:
        before = len(terms) + self._specials
        self._removing = not self._removing
        for term in self._expand(operand):
            terms.pop(term, None)
        self._removing = not self._removing
        if operand.columns and len(terms) + self._specials == before:
            self.unmatched_removals.append(operand)

    def _product(self, node: Chain) -> Terms:
        terms = self._multiplicand(node.operands[0], node)
        for operator, operand in node.steps:
            right = self._multiplicand(operand, node)
            if operator == "%in%":  # formulaic's own would add the right side's main effects
                operator, right = ":", _ordered([Term(f for t in right for f in t.factors)])
            terms = self._apply(operator, terms, right)
        return terms

    def _multiplicand(self, operand: Node, whole: Node) -> Terms:
        if is_call(operand, "c") or not (isinstance(operand, Dot | Name) or operand.children):
            _refuse_arithmetic(whole)
        terms = self._expand(operand)
        if not terms:
            raise GlmReportError(
                f"In {shortened(whole.text)}, {shortened(operand.text)} has no terms to interact "
                "with. Add it on its own, with +."
            )
        return terms

    def _power(self, node: Chain) -> Terms:
        base, exponent = node.operands[0], unbracketed(node.operands[1])
        terms = crossed = self._multiplicand(base, node)
        power = exponent.value if isinstance(exponent, Constant) else None
        if not (isinstance(power, float) and power.is_integer() and power >= 1):
            _refuse_arithmetic(node)
        if len(terms) == 1 and not isinstance(base, Dot):
            _refuse_arithmetic(node)
        power = min(int(power), len(terms))
        mains = sum(len(term.factors) == 1 for term in terms)
        _check_count(sum(comb(mains, order) for order in range(1, min(power, MAX_ORDER) + 1)))
        for _ in range(power - 1):
            crossed = self._apply(":", terms, crossed)
        return crossed

    def _apply(self, symbol: str, left: Terms, right: Terms) -> Terms:
        self._spend(len(left) + len(right) if symbol == "/" else len(left) * len(right))
        return _bounded(_operator(symbol).to_terms(left, right))

    def _spend(self, steps: int) -> None:
        self._steps += steps
        _check_count(self._steps, MAX_STEPS)


def write_formulaic(formula: Formula) -> str:
    """A `formulaic.Formula` as text, so that its calls are checked and never run as Python."""
    left, right = getattr(formula, "lhs", None), getattr(formula, "rhs", None)
    if not (isinstance(left, SimpleFormula) and isinstance(right, SimpleFormula)) or (
        [len(term.factors) for term in left] != [1]
    ):
        raise GlmReportError(
            "A formulaic.Formula needs one outcome and one right side, as in 'y ~ x'. "
            "To calculate the outcome, put it in I()."
        )
    terms = [":".join(map(_write_factor, term.factors)) for term in right]
    terms = [term for term in terms if term != "1"] if "1" in terms else ["0", *terms]
    return f"{_write_factor(left[0].factors[0])} ~ {' + '.join(terms) or 1}"


def _write_factor(factor: Factor) -> str:
    if factor.eval_method is Factor.EvalMethod.LOOKUP:
        return Name(factor.expr).text
    # formulaic's argument names a level, as Patsy's does and R's does not.
    code = re.sub(r"\bcontr\.(treatment|SAS)\((?!\))(base=)?", "Treatment(", factor.expr)
    return code if isinstance(read_expression(code), Call | Constant) else f"I({code})"


def _bounded(terms: Terms) -> Terms:
    _check_count(len(terms))
    if any(len(term.factors) > MAX_ORDER for term in terms):
        raise GlmReportError(
            f"The formula has an interaction past the limit of {MAX_ORDER} variables. "
            "Keep to lower orders, as in (a + b + c)^2."
        )
    return terms


def _check_count(terms: int, limit: int = MAX_TERMS) -> None:
    if terms > limit:
        raise GlmReportError(
            f"The formula expands past the limit of {MAX_TERMS:,} terms. "
            "Use fewer variables, or a lower power."
        )


def _refuse_arithmetic(node: Node) -> NoReturn:
    text = shortened(node.text)
    raise GlmReportError(
        f"In {text} the operator combines terms and does not calculate. "
        f"To calculate, write I({text})."
    )


def _check_variable(node: Node) -> None:
    """Refuse what stands where a variable should and is none."""
    text = shortened(node.text)
    has_double_bar = any(isinstance(n, Chain) and "||" in n.operators for n in node.walk())
    if has_double_bar or (isinstance(node, Chain) and node.operators[0] == "|"):
        raise GlmReportError(
            f"{text} is not a term. A random effect is a term of its own in brackets, as in "
            "y ~ x + (1 | site). For 'or', put | in I()."
        )
    if isinstance(node, Chain) and {"%%", "%/%"} & set(node.operators):
        _refuse_arithmetic(node)
    if any(isinstance(inner, Dot) for inner in node.walk()):
        raise GlmReportError(f"In {text}, . stands for terms and cannot be calculated with.")
    if not node.columns:
        raise GlmReportError(
            f"{text} is not a term. Name a column, in `backticks` if the name is not a plain word."
        )
    if _swallows_terms(node):
        raise GlmReportError(
            f"In {text} the condition takes in the terms beside it. "
            "Put it in I(), as in a + I(x > 2)."
        )


def _swallows_terms(node: Node) -> bool:
    """Whether this is like `a + x > 2`, which R reads as the one variable `(a + x) > 2`."""
    match node:
        case Prefix(operator) | Chain((operator, *_)) if operator in ("!", "&", *COMPARISONS):
            return any(
                _swallows_terms(child)
                or (isinstance(child, Chain) and child.operators[0] in ("+", "-", "*", ":"))
                for child in node.children
            )
    return False
