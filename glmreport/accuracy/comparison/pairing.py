"""Find the subjects whom several curves share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from glmreport.accuracy.curves.roc import Roc
from glmreport.accuracy.sample import ScoredRows
from glmreport.data.columns import Ints
from glmreport.errors import GlmReportError

_REMEDY = "Make the curves from one table, or use paired=False if the subjects differ."


def shared_rows(curves: Sequence[Roc]) -> list[ScoredRows]:
    """Each curve's rows for the subjects in all of them, in one order."""
    rows = [curve.sample.rows for curve in curves if curve.sample.rows is not None]
    if len(rows) < len(curves):
        raise GlmReportError(
            "A paired test needs each subject's scores, but a curve has only counts."
        )
    places = [_places_in(curves[0], *pair) for pair in zip(curves, rows, strict=True)]
    if not all(np.array_equal(places[0], each) for each in places[1:]):
        size = max(each.max() for each in places) + 2  # the last slot takes the unmatched
        lookups = [np.full(size, -1) for _ in places]
        for lookup, each in zip(lookups, places, strict=True):
            lookup[each] = np.arange(len(each))
        common = np.flatnonzero(reduce(np.minimum, lookups)[:-1] >= 0)
        rows = [each.take(lookup[common]) for each, lookup in zip(rows, lookups, strict=True)]
    for other in rows[1:]:
        _check_same_subjects(rows[0], other)
    if not all(amounts.any() for amounts in rows[0].unweighted()):
        raise GlmReportError(f"The rows that the curves share lack events or non-events. {_REMEDY}")
    return [replace(rows[0], scores=each.scores) for each in rows]


def _places_in(first: Roc, curve: Roc, rows: ScoredRows) -> Ints:
    """Where a curve's rows stand in the first curve's data, or -1."""
    ours, theirs = first.source.index, curve.source.index
    if ours is None or theirs is None or ours.equals(theirs) or _is_plain(ours, theirs):
        if first.source.rows_read != curve.source.rows_read:
            raise GlmReportError(f"Rows of tables of different lengths cannot be paired. {_REMEDY}")
        return rows.places()
    if not (ours.is_unique and theirs.is_unique):
        raise GlmReportError(f"The tables' indexes differ and repeat their labels. {_REMEDY}")
    return ours.get_indexer(theirs)[rows.places()]


def _is_plain(*indexes: "pd.Index[int]") -> bool:
    """Whether the labels are mere row numbers, which say nothing about who is who."""
    return all(index.equals(pd.RangeIndex(len(index))) for index in indexes)


def _check_same_subjects(first: ScoredRows, second: ScoredRows) -> None:
    if not np.allclose(first.unweighted(), second.unweighted(), rtol=1e-9, atol=0):
        raise GlmReportError(
            f"Matched rows have different outcomes, or a different event=, in the curves. {_REMEDY}"
        )
    same_weights = np.allclose(first.weighted(), second.weighted(), rtol=1e-9, atol=0)
    if not (same_weights and np.array_equal(_partition(first), _partition(second))):
        raise GlmReportError(
            "The curves have different sampling weights or clusters. Give both the same ones."
        )


def _partition(rows: ScoredRows) -> Ints:
    """Cluster codes in order of appearance, which do not depend on how they were numbered."""
    return np.arange(len(rows)) if rows.clusters is None else pd.factorize(rows.clusters)[0]
