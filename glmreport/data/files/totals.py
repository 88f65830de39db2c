"""Rows that sum up the others. It takes both a label such as Total and the arithmetic."""

import numpy as np
import pandas as pd
import pyarrow as pa

from glmreport.data.cells.numerals import loose_numbers
from glmreport.data.cells.strings import is_text, matching, one_chunk, trimmed
from glmreport.data.columns import Floats, Mask
from glmreport.display.numbers import counted
from glmreport.errors import GlmReportError, quoted

_TOTAL = (
    r"(?:.*\W)?(?:(?:sub)?tota(?:l|ls|le|al|ux|lt)|sum|summe|suma|overall|(?:ins)?gesamt\w*|"
    r"ergebnis)(?:\W.*)?"
)
_TOTAL_OR_ARM = r"(?:.*\W)?(?:all|combined|pooled)(?:\W.*)?"
_MEAN = r"(?:mean|average|avg|median|mittelwert|moyenne|promedio)(?:\W.*)?"
_SPREAD = r"s\.?[de]m?|st(?:d|andard)?\W*(?:dev|deviation|err|error)|std|var|variance"
_STATISTIC = rf"{_MEAN}|(?:{_SPREAD}|min|max|minimum|maximum|n|count)\W*"
_MOST_COLUMNS = 30
_LONG = 10_000
# An observation may be the sum of this many numbers by chance: in all its cells, and in some.
_FEW_PARTS, _SEVERAL_PARTS = 4, 10


def without_summaries(table: pa.Table, choice: str | None, file: str) -> tuple[pa.Table, list[str]]:
    """`choice` is the user's: "drop" or "keep" the rows that may be summaries."""
    ends = table if len(table) <= _LONG else pa.concat_tables([table[:100], table[-100:]])
    labels = f"{_TOTAL}|{_TOTAL_OR_ARM}|{_STATISTIC}"
    if choice == "keep" or len(table) < 3 or not _labelled(ends, labels).any():
        return table, []
    numbers = np.array([loose_numbers(column) for column in table.columns[:_MOST_COLUMNS]]).T
    numbers[np.isinf(numbers)] = np.nan
    with np.errstate(all="ignore"):
        rows, are_statistics = _closing_statistics(table, numbers)
        above = len(table) - int(rows.sum())
        rows[:above], are_totals = _totals(table[:above], numbers[:above])
    if not rows.any():
        return table, []
    last = np.flatnonzero(rows)[-1]
    if np.isnan(numbers[last + 1 :]).all():  # footnotes
        rows[last:] = True
    shown = quoted((_caption(table, row) for row in np.flatnonzero(rows)[:6]), 6)
    if not (choice or (are_statistics and are_totals)):
        raise GlmReportError(
            f"In {file}, {counted(rows.sum(), 'row')} may be totals or averages of the others: "
            f"{shown}. Use gr.read(path, summary_rows='drop') if so, or 'keep' for observations."
        )
    note = f"Left out {counted(rows.sum(), 'row')} of totals, averages or their notes: {shown}."
    return table.filter(~rows), [note]


def _caption(table: pa.Table, row: int) -> str:
    cells = (column[row].as_py() for column in table.columns[:3])
    return " ".join(str(cell).strip() for cell in cells if cell not in (None, ""))[:40]


def _labelled(table: pa.Table, pattern: str, *, once: bool = False) -> Mask:
    """The rows with such a label in the first columns of text; with `once`, that no other has."""
    rows = np.zeros(len(table), dtype=bool)
    for column in [column for column in table.columns if is_text(column.type)][:3]:
        labels = one_chunk(trimmed(column.fill_null("")))
        places = np.flatnonzero(matching(labels, pattern))
        if once:
            places = places[~labels.take(places).to_pandas().duplicated(keep=False)]
        rows[places] = True
    return rows


def _ends_figures(table: pa.Table, numbers: Floats, row: int, pattern: str) -> bool:
    """Whether the label is the first word in a first column of numbers, where it is no level."""
    return not np.isnan(numbers[:row, 0]).any() and bool(_labelled(table.select([0]), pattern)[row])


def _totals(table: pa.Table, numbers: Floats) -> tuple[Mask, bool]:
    """Totals and subtotals, which add up to what the other rows do; and whether that is sure."""
    totals = _labelled(table, _TOTAL)
    if totals.sum() == 1 and _ends_figures(table, numbers, len(table) - 1, _TOTAL):
        return totals, True
    either = totals | _labelled(table, _TOTAL_OR_ARM)
    # An observation such as "Total hip" or "Combined" may share the table with its true total.
    for rows in (either, totals, either & (np.arange(len(table)) == len(table) - 1)):
        own, others = np.nan_to_num(numbers[rows]), np.nan_to_num(numbers[~rows])
        # Subtotals with a grand total count each row twice, and the margins of a table three times.
        times = np.arange(1, min(len(own), 3) + 1)[:, None]
        is_sum = np.isclose(own.sum(axis=0) / others.sum(axis=0), times, rtol=1e-4).any(axis=0)
        parts = np.count_nonzero(others, axis=0)
        is_sum &= (parts > 1) & (own.max(axis=0, initial=0) > others.max(axis=0, initial=0))
        # A total row may also hold rates and means, but seldom a count that is no sum.
        other_counts = own.any(axis=0) & ~is_sum & (own % 1 == 0).all(axis=0)
        is_named, summed = totals[rows].all(), parts[is_sum].sum()
        is_clear = summed > (_FEW_PARTS if is_named and not other_counts.any() else _SEVERAL_PARTS)
        if is_clear or is_sum.sum() > (0 if is_named else other_counts.sum()):
            return rows, bool(is_clear and (rows.sum() == 1 or is_sum.sum() > 1))
    return np.zeros_like(totals), True


def _closing_statistics(table: pa.Table, numbers: Floats) -> tuple[Mask, bool]:
    """The last rows, if they are named statistics with a true mean; and whether that is sure."""
    named, totals = _labelled(table, _STATISTIC, once=True), _labelled(table, _TOTAL)
    closing = named | totals | np.isnan(numbers).all(axis=1)
    block = np.logical_or.accumulate(named & np.logical_and.accumulate(closing[::-1])[::-1])
    body = pd.DataFrame(numbers[~block & ~totals])
    for row in np.flatnonzero(block & _labelled(table, _MEAN) & (len(body) > 1)).tolist():
        cells = numbers[row]
        decimals = sum(np.round(cells, digits) != cells for digits in range(8))
        agree = np.abs(np.array([body.mean(), body.median()]) - cells) <= 0.501 * 10.0**-decimals
        is_label = _ends_figures(table, numbers, int(block.argmax()), _STATISTIC)
        if is_label or 2 * agree.sum(axis=1).max() > np.sum(~np.isnan(cells)):
            is_precise = np.sum(agree.any(axis=0) & (decimals > 0)) > 1
            return block, bool(is_label or is_precise or (named & block).sum() > 1)
    # Max is also a name and SD a state, so without a mean it takes several to raise a doubt.
    is_doubtful = len(body) > 1 and np.isfinite(numbers[named & block]).any(axis=1).sum() > 1
    return block & is_doubtful, not is_doubtful
