"""Several models' estimates in one table."""

import math
from collections.abc import Iterator, Mapping

from glmreport.display.numbers import MISSING, joined, significant
from glmreport.display.table import Row, Table
from glmreport.display.words import listed, spaced, upper_first
from glmreport.reporting.blocks import Block, Note
from glmreport.reporting.names import attributed
from glmreport.reporting.sections.model.analysis import Analysis
from glmreport.reporting.sections.model.coefficients import (
    MOST_COEFFICIENTS,
    TOO_MANY_COEFFICIENTS,
    effect_footnotes,
    effect_name,
    is_listed,
    scale_footnotes,
    term_heading,
)
from glmreport.reporting.sections.model.effects import TermEffects, term_effects

MOST_COLUMNS = 3  # models whose intervals fit across a page


def effects_tables(analyses: Mapping[str, Analysis]) -> Iterator[Block]:
    links = {each.model.predictor.link for each in analyses.values()}
    if len(links) > 1:
        advice = "Compare signs and intervals, not sizes."
        if any(link.is_falling for link in links):
            advice = "Compare their predictions: an inverse link even reverses the signs."
        scales = "The models have different links, so their estimates are on different scales."
        yield f"{scales} {advice}"
    for group in _page_groups({n: each for n, each in analyses.items() if each.model.terms}):
        yield _effects(group)
    yield from map(_coefficients, _page_groups(analyses))


def _page_groups(analyses: Mapping[str, Analysis]) -> Iterator[dict[str, Analysis]]:
    pairs = list(analyses.items())
    size = 2 if len(pairs) == 4 else MOST_COLUMNS
    return (dict(pairs[start : start + size]) for start in range(0, len(pairs), size))


def _effects(analyses: Mapping[str, Analysis]) -> Table:
    terms = {name: term_effects(each) for name, each in analyses.items()}
    # Models share a variable's rows wherever it has the same unit and reference.
    found: dict[tuple[str, str], dict[str, TermEffects]] = {}
    for name, own in terms.items():
        for each in own:
            key = each.name, each.per
            if name in found.get(key, ()):  # another term that the report calls the same
                key = each.term.label, each.per
            found.setdefault(key, {})[name] = each
    rows: list[Row] = []
    order = [label for label, _ in found]
    for key in sorted(found, key=lambda key: order.index(key[0])):
        rows += _rows([found[key].get(name) for name in analyses])
    first, kinds = next(iter(analyses.values())), [effect_name(e.model) for e in analyses.values()]
    header = [
        f"{name}\n{upper_first(kind)}{f' ({each.options.ci})' if each.has_errors else ''}"
        for (name, each), kind in zip(analyses.items(), kinds, strict=True)
    ]
    methods = [each.interval_method for each in analyses.values() if each.has_errors]
    intervals = f"{upper_first(listed(dict.fromkeys(methods)))} intervals." if methods else ""
    footnotes = effect_footnotes(first, [each for own in terms.values() for each in own])
    scales = attributed({name: scale_footnotes(each.model) for name, each in analyses.items()})
    return Table(
        f"{upper_first(listed(f'{kind}s' for kind in dict.fromkeys(kinds)))}, side by side",
        ["Predictor", *header],
        rows,
        footnote=spaced(intervals, *footnotes, *scales),
    )


def _rows(terms: list[TermEffects | None]) -> Iterator[Row]:
    heading = max((term_heading(each) for each in terms if each), key=len)
    first, *others = _side_by_side([{"": ""} | (_cells(each) if each else {}) for each in terms])
    yield Row([heading, *first[1:]])
    yield from (Row(cells, "nested") for cells in others)


def _side_by_side(columns: list[dict[str, str]]) -> list[list[str]]:
    """Each label that any column has, with its cell in each."""
    labels = dict.fromkeys(label for column in columns for label in column)
    return [[label, *(column.get(label, "") for column in columns)] for label in labels]


def _cells(term: TermEffects) -> dict[str, str]:
    if not is_listed(term):
        return {"": "included"}
    against = f" vs {term.reference}" if term.reference else ""
    return {
        e.label + against: "not estimable" if math.isnan(e.estimate) else _with_spread(*e.cells())
        for e in term.effects
    }


def _with_spread(estimate: str, spread: str) -> str:
    return estimate if spread == MISSING else joined("{} ({})", estimate, spread)


def _coefficients(analyses: Mapping[str, Analysis]) -> Block:
    columns = [
        {
            label: _with_spread(significant(estimate), significant(se, 3))
            for label, estimate, se, *_ in each.coefficients.itertuples()
        }
        for each in analyses.values()
    ]
    if len(rows := [*map(Row, _side_by_side(columns))]) > MOST_COEFFICIENTS:
        return Note(TOO_MANY_COEFFICIENTS)
    footnote = "Estimate (SE) on each model's link scale, per single unit of each variable."
    table = Table("The coefficients", ["Coefficient", *analyses], rows, footnote=footnote)
    return table if rows else Note("These models have no coefficients.")
