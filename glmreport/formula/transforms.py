"""Learn what each call in an expression needs from the data, from the inside out."""

from collections.abc import Iterable, Iterator
from functools import partial

from glmreport.errors import quoted
from glmreport.formula.functions import LEARNING, bind
from glmreport.formula.learnt import Remarks
from glmreport.formula.sample import Sample
from glmreport.formula.scope import within
from glmreport.formula.syntax import Call, Chain, Name, Node
from glmreport.formula.values import as_levels, is_logical, level_name


def learn_transforms(nodes: Iterable[Node], sample: Sample, lenient: bool = False) -> list[str]:
    """Put the transforms in the sample's scope, and return the notes on them."""
    inner = {n.text: n for node in nodes if not isinstance(node, Name) for n in node.walk()}
    notes = []
    for node in inner.values():
        remarks = Remarks(lenient)
        if isinstance(node, Call):
            within(node, partial(_learn_call, node, sample, remarks))
        elif isinstance(node, Chain):
            remarks.notes.extend(_absent_levels(node, sample))
        notes += [f"In {node.text}, {note}." for note in remarks.notes]
    return notes


def _learn_call(call: Call, sample: Sample, remarks: Remarks) -> None:
    scope = sample.scope
    if scope.is_own(call):
        sample.check_row_wise(call)
    elif call.function in LEARNING and call.text not in scope.transforms:
        named = bind(call).named
        options = {name: scope.value(node) for name, node in named.items() if name != "x"}
        summaries = sample.summaries(named["x"])
        scope.transforms[call.text] = LEARNING[call.function](summaries, remarks, **options)


def _absent_levels(test: Chain, sample: Sample) -> Iterator[str]:
    """A misspelt level in `g %in% c("a", "b")` would otherwise pass unnoticed."""
    if test.operators not in (("==",), ("!=",), ("%in%",)):
        return
    column, constant = sorted(test.operands, key=lambda operand: not operand.columns)
    if constant.columns or not isinstance(column, Name):
        return
    levels = sample.summaries(column).declared_levels()
    if levels is not None and not is_logical(levels):
        names = set(map(level_name, levels))
        wanted = as_levels(sample.scope.value(constant))
        if absent := [level for level in wanted if level_name(level) not in names]:
            yield f"{column.name} has no level {quoted(absent)}. Its levels are {quoted(levels)}"
