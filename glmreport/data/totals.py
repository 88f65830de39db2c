"""Rows that sum up the other rows, such as totals and means, found by their arithmetic."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glmreport.data.columns import Floats, Mask
from glmreport.data.numerals import loose_numbers
from glmreport.data.strings import Texts, is_text, matching, one_chunk, trimmed
from glmreport.display.numbers import counted
from glmreport.errors import GlmReportError, quoted

_TOTAL = (
    r"(?:.*\W)?(?:(?:sub)?tota(?:l|ls|le|al|ux|lt)|sum|summe|suma|overall|(?:ins)?gesamt\w*|"
    r"ergebnis|all|combined|pooled)(?:\W.*)?"
)
_MEAN = r"(?:mean|average|avg|median|mittelwert|moyenne|promedio)(?:\W.*)?"
_SPREAD = r"s\.?[de]m?|st(?:d|andard)?\W*(?:dev|deviation|err|error)|std|var|variance"
_STATISTIC = rf"{_MEAN}|(?:{_SPREAD}|min|max|minimum|maximum|n|count)\W*"
_LONGEST_BLOCK = 20
_MOST_COLUMNS = 30
_LONG = 10_000
# Coincidences to allow for: a row that is the sum of so few numbers, or this likely to be a mean.
_FEW_PARTS = 4
_CHANCE = 1e-4
_CHANCE_IF_MARKED = 0.05


class _Found(NamedTuple):
    rows: Mask
    is_sure: bool


@dataclass(frozen=True)
class _Cells:
    numbers: Floats  # rows by columns of figures, with NaN for any other cell
    labels: list[Texts]  # the first columns of text

    @classmethod
    def of(cls, table: pa.Table) -> "_Cells":
        columns = table.columns[:_MOST_COLUMNS]
        numbers = np.array([loose_numbers(column) for column in columns]).T
        texts = [column for column in columns if is_text(column.type)][:3]
        labels = [one_chunk(trimmed(column.fill_null(""))) for column in texts]
        return cls(np.where(np.isfinite(numbers), numbers, np.nan), labels)

    def above(self, row: int) -> "_Cells":
        return _Cells(self.numbers[:row], [column[:row] for column in self.labels])

    def named_once(self, pattern: str) -> Mask:
        """A label that recurs, such as the rating Average, is a level."""
        rows = np.zeros(len(self.numbers), dtype=bool)
        for column in self.labels:
            places = np.flatnonzero(matching(column, pattern))
            rows[places[~column.take(places).to_pandas().duplicated(keep=False)]] = True
        return rows

    def named(self, pattern: str) -> Mask:
        rows = np.zeros(len(self.numbers), dtype=bool)
        for column in self.labels:
            rows |= matching(column, pattern)
        return rows


def without_summaries(table: pa.Table, choice: str | None, file: str) -> tuple[pa.Table, list[str]]:
    """`choice` is the user's: "drop" or "keep" the rows that look like summaries."""
    if choice == "keep" or len(table) < 3 or (len(table) > _LONG and _has_plain_ends(table)):
        return table, []
    cells = _Cells.of(table)
    with np.errstate(all="ignore"):
        block = _closing_block(cells)
        totals = _totals(cells.above(len(table) - block.rows.sum()))
    rows = block.rows.copy()
    rows[: len(totals.rows)] = totals.rows
    if not rows.any():
        return table, []
    last = np.flatnonzero(rows)[-1]
    if np.isnan(cells.numbers[last + 1 :]).all():  # footnotes
        rows[last:] = True
    shown = quoted((_caption(table, row) for row in np.flatnonzero(rows)[:6]), 6)
    if not (choice or (block.is_sure and totals.is_sure)):
        raise GlmReportError(
            f"In {file}, {counted(rows.sum(), 'row')} may be totals or averages of the others: "
            f"{shown}. Use gr.read(path, summary_rows='drop') if so, or 'keep' for observations."
        )
    note = f"Left out {counted(rows.sum(), 'row')} of totals, averages or their notes: {shown}."
    return table.filter(~rows), [note]


def _caption(table: pa.Table, row: int) -> str:
    cells = (column[row].as_py() for column in table.columns[:3])
    return " ".join(str(cell).strip() for cell in cells if cell not in (None, ""))[:40]


def _has_plain_ends(table: pa.Table) -> bool:
    """A long table is searched only if its ends have a telling label, a gap or a towering value."""
    ends = _Cells.of(pa.concat_tables([table[:100], table[-100:]]))
    sizes = np.nan_to_num(np.abs(ends.numbers))
    towers = (sizes.max(axis=0) > np.maximum(sizes.sum(axis=0) / 2, 100)).any()
    return not (towers or ends.named(f"{_TOTAL}|{_MEAN}").any() or _is_marked(ends, 199))


def _is_marked(cells: _Cells, row: int) -> bool:
    """Whether the row lacks the first cell, an identifier as a rule, that those above it have."""
    first = cells.numbers[: row + 1, 0]
    if not np.isnan(first[: row - 1]).all() or not cells.labels:
        return bool(np.isnan(first[row]) and not np.isnan(first[:row]).any())
    return bool(pc.index(cells.labels[0], "").as_py() == row)


def _totals(cells: _Cells) -> _Found:
    """Totals and subtotals, wherever they stand, add up to what the other rows add up to."""
    named = cells.named(_TOTAL)
    if named.any():
        sums, parts, _ = _sums(cells.numbers, named)
        alone = named.sum() == 1
        if sums:
            return _Found(named, bool(sums > 1 or (alone and (named[-1] or parts > _FEW_PARTS))))
        if alone and named[-1] and _among_figures(cells, len(named) - 1):
            return _Found(named, True)
    for rows in _candidates(cells):
        sums, parts, filled = _sums(cells.numbers, rows)
        at_an_end = rows.sum() == 1 and (rows[0] or rows[-1])
        if parts > _FEW_PARTS * rows.sum() ** 0.5 and sums >= max(filled / 3, 2 - at_an_end):
            return _Found(rows, bool(at_an_end and sums > 1 and parts > 5 * _FEW_PARTS))
    return _Found(np.zeros_like(named), True)


def _among_figures(cells: _Cells, row: int) -> bool:
    return _is_marked(cells, row) and not np.isnan(cells.numbers[0, 0])


def _candidates(cells: _Cells) -> Iterator[Mask]:
    """The first and last rows; and each column's largest, alone and with those of its label."""
    count = len(cells.numbers)
    largest = np.nan_to_num(cells.numbers).argmax(axis=0).tolist()
    for row in dict.fromkeys([count - 1, 0, *largest]):
        yield np.arange(count) == row
        for column in cells.labels:
            alike = np.asarray(pc.equal(column, column[row]))
            if 1 < alike.sum() <= count / 3:
                yield alike


def _sums(numbers: Floats, rows: Mask) -> tuple[int, int, int]:
    """In how many columns the rows sum the others, of how many numbers; and the columns filled."""
    own, others = np.nan_to_num(numbers[rows]), np.nan_to_num(numbers[~rows])
    parts = np.count_nonzero(others, axis=0)
    # Subtotals with a grand total count each row twice, and the margins of a table three times.
    times = np.arange(1, min(len(own), 3) + 1)[:, None]
    holds = np.isclose(own.sum(axis=0) / others.sum(axis=0), times, rtol=1e-4).any(axis=0)
    holds &= parts > 1
    if len(own) > 1:
        holds &= own.max(axis=0) > others.max(axis=0, initial=0)
    return int(holds.sum()), int(parts[holds].sum()), int(own.any(axis=0).sum())


def _closing_block(cells: _Cells) -> _Found:
    """The rows from a mean, or a named statistic, to the end."""
    count = len(cells.numbers)
    first = max(count - _LONGEST_BLOCK, 2)
    named_total = cells.named(_TOTAL)
    is_mean, is_statistic = (cells.named_once(names)[first:] for names in (_MEAN, _STATISTIC))
    is_total = named_total[first:]
    known = is_statistic | is_total | np.isnan(cells.numbers[first:]).all(axis=1)
    for place, row in enumerate(range(first, count)):
        body, rest = cells.numbers[:row][~named_total[:row]], cells.numbers[row:]
        if len(body) < 2:
            continue
        chance = _chance_of(np.mean, rest[0], body)
        # Max is also a name and SD a state, so such a row counts only in the company of others.
        in_company = is_statistic[place] and is_statistic[place:].sum() > 1
        if is_mean[place] or in_company:
            explained = _are_statistics(rest, body)
            is_plain = is_mean[place] and (chance < _CHANCE_IF_MARKED or _among_figures(cells, row))
            if explained[0] or is_plain:
                is_sure = (is_plain or in_company) and (explained | known[place:]).all()
                return _Found(np.arange(count) >= row, bool(is_sure))
        if chance < 1 and len(rest) > 1:
            chance *= _chance_of(partial(np.std, ddof=1), rest[1], body)
        limit = _CHANCE_IF_MARKED if is_total[place] or _is_marked(cells, row) else _CHANCE
        if chance < limit and (_are_statistics(rest, body) | known[place:]).all():
            return _Found(np.arange(count) >= row, False)
    return _Found(np.zeros(count, dtype=bool), True)


def _rounding(numbers: Floats) -> Floats:
    """Half a unit in the last decimal place of each."""
    places = sum(np.round(numbers, digits) != numbers for digits in range(8))
    return np.asarray(0.501 * 10.0**-places)


def _chance_of(statistic: Callable[[Floats], Any], row: Floats, body: Floats) -> float:
    """Roughly how often an observation would have it in every cell; 1 if this row has not."""
    shown = np.flatnonzero(~np.isnan(row))
    chance = 1.0
    for column, rounding in zip(shown, _rounding(row[shown]), strict=True):
        values = body[~np.isnan(body[:, column]), column]
        if len(values) < 2 or abs(statistic(values) - row[column]) > rounding:
            return 1.0
        chance *= 1 if row[column] in values else min(1, 2 * rounding / values.std())
    return chance


def _are_statistics(rows: Floats, body: Floats) -> Mask:
    """Which rows hold one statistic of the body in most of their cells."""
    count = np.sum(~np.isnan(body), axis=0)
    body = np.where(count > 1, body, 0)
    sd, ends = np.nanstd(body, axis=0, ddof=1), np.nanquantile(body, np.linspace(0, 1, 5), axis=0)
    moments = [np.nansum(body, axis=0), np.nanmean(body, axis=0), np.nanstd(body, axis=0)]
    statistics = np.array([count, *moments, sd, sd**2, sd / np.sqrt(count), *ends])
    agree = np.abs(rows - statistics[:, None]) <= _rounding(rows)
    return np.asarray(2 * agree.sum(axis=2).max(axis=0) > np.sum(~np.isnan(rows), axis=1))
