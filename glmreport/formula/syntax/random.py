"""lme4's `(effects | groups)`, written out as terms that each have one covariance matrix."""

from collections.abc import Iterator

from glmreport.errors import GlmReportError
from glmreport.formula.syntax.terms import RightSide
from glmreport.formula.syntax.tree import Chain, Dot, Name, Node, Prefix, is_call, shortened


def grouping_columns(right: Node) -> set[str]:
    """Those that stand after a bar among the terms."""
    match right:
        case Prefix("(", Chain(("|" | "||",), (_, groups))):
            return set(groups.columns)
        case Prefix() | Chain():
            return {name for child in right.children for name in grouping_columns(child)}
    return set()


def random_terms(bar: Chain, left: Node) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The right side of a formula for each term's effects, and its grouping columns."""
    text = shortened(f"({bar.text})")
    if any(isinstance(node, Dot) for node in bar.walk()):
        raise GlmReportError(f"In {text}, . stands for no column. Name the columns.")
    effects, groups = map(RightSide, bar.operands)
    names = {code: _column(node) for code, node in groups.variables.items()}
    if any(each.offsets or each.strata or each.random for each in (effects, groups)):
        raise GlmReportError(f"{text} holds something that must be a term of its own.")
    if not groups.terms or not all(names.values()):
        raise GlmReportError(
            f"In {text}, columns that name the groups must follow the bar, as in the random "
            "effects (1 | site), (1 | site/ward) or (1 | site:year). For 'or', put | in I()."
        )
    if not (effects.terms or effects.has_intercept):
        raise GlmReportError(f"In {text}, 1 or some predictors must stand before the bar.")
    if len(left.columns) == 1 and left.columns[0] in names.values():
        raise GlmReportError(f"The outcome is on both sides of the formula, in {text}. Remove it.")
    sides = [effects.write()]
    if bar.operators == ("||",):
        sides = ["1"] if effects.has_intercept else []
        sides += [f"0 + {effects.write_term(term)}" for term in effects.terms]
    for term in groups.terms:
        for side in sides:
            yield side, tuple(names[code] for code in term)


def _column(node: Node) -> str:
    if (is_call(node, "factor") or is_call(node, "as.factor")) and len(node.children) == 1:
        node = node.children[0]
    return node.name if isinstance(node, Name) else ""
