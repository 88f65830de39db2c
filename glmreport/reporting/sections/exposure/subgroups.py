"""An exposure's effect in subgroups, as a table with its forest plot."""

from collections.abc import Iterator
from dataclasses import replace

from glmreport import inference
from glmreport.display.table import Table
from glmreport.display.words import listed, upper_first
from glmreport.inference.effects.measures import choose_measure
from glmreport.inference.effects.subgroups import OVERALL
from glmreport.reporting.blocks import Block, Forest, notes
from glmreport.reporting.sections.exposure.estimates import Adjustment


def find_subgroups(main: Adjustment) -> inference.Subgroups:
    options = main.analysis.options
    return inference.subgroups(main.model, main.exposure, options.subgroups, None, options.level)


def subgroups_finding(main: Adjustment, found: inference.Subgroups) -> str:
    tests = found.table()["p_interaction"].groupby(level=0, sort=False).first().drop(OVERALL)
    label, alpha = main.analysis.names.phrase, main.analysis.options.alpha
    if tests.isna().all():
        return "These data allow no test of whether the effect differs between subgroups."
    if clear := [label(str(name)) for name, p in tests.items() if p < alpha]:
        chance = f" With {len(tests)} such tests, that may be chance." if len(tests) > 1 else ""
        return f"There is evidence that the effect differs by {listed(clear)}.{chance}"
    tested = listed((label(str(name)) for name in tests.dropna().index), last="or")
    return f"There is no clear evidence that the effect differs by {tested}."


def subgroups_section(main: Adjustment, found: inference.Subgroups) -> Iterator[Block]:
    names, measure, table = main.analysis.names, choose_measure(main.model, None), found.table()
    keys = [(names.label(v), _level(main, v, level), *rest) for v, level, *rest in table.index]
    arms = names.level(main.exposure, found.arms[0]), names.level(main.exposure, found.arms[1])
    printed, _ = replace(found, arms=arms, _table=table.set_axis(keys)).blocks()
    assert isinstance(printed, Table)
    counted = "events/total" if table["events"].notna().any() else "totals"
    footnote = (
        f"Counts are {counted}. The model was refitted with each interaction "
        "in turn. Wald intervals, with no allowance for the number of subgroups."
    )
    yield (
        f"{subgroups_finding(main, found)} Judge that by the test of interaction, not by whether "
        "a subgroup's own interval excludes no effect."
    )
    title = f"{upper_first(measure.name)} for {names.phrase(main.exposure)} in subgroups"
    printed = replace(printed, title=title, footnote=footnote)
    yield Forest(printed, measure.title, measure.is_ratio, column=3)
    yield from notes(found.notes)


def _level(main: Adjustment, variable: str, level: object) -> str:
    shown = main.analysis.names.level(variable, level)
    is_condition = variable not in main.model.frame.names
    words = {"True": "yes", "False": "no"} | ({"1": "yes", "0": "no"} if is_condition else {})
    return words.get(shown, shown)
