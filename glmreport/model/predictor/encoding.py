"""Rows in each of a model's designs, and their values put back among the incomplete ones."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from glmreport.data.columns import Columns, Floats, Ints, Mask
from glmreport.engine.matrix import Matrix
from glmreport.formula import Design, Encoded

Encoding = Sequence[Encoded]  # the same complete rows in each design


def encode_together(
    designs: Sequence[Design],
    columns: Columns,
    nrows: int,
    keep: Mask | None,
    unseen: Literal["raise", "missing"],
) -> Encoding:
    """The rows that are complete in all the designs."""
    encoded = {
        design: design.encode(columns, nrows, keep=keep, unseen=unseen)
        for design in dict.fromkeys(designs)
    }
    first, *others = (each.rows for each in encoded.values())
    if all(np.array_equal(np.asarray(first), np.asarray(rows)) for rows in others):
        return [encoded[design] for design in designs]
    complete = [np.isin(np.arange(nrows), r) for r in (first, *others) if r is not None]
    return encode_together(designs, columns, nrows, np.logical_and.reduce(complete), unseen)


def matrices(encoding: Encoding) -> list[Matrix]:
    return [encoded.matrix for encoded in encoding]


def with_gaps(values: Floats, rows: Ints | None, nrows: int) -> Floats:
    """The values of the complete `rows`, with NaN for the others."""
    if rows is None:
        return values
    filled = np.full((*values.shape[:-1], nrows), np.nan)
    filled[..., rows] = values
    return filled
