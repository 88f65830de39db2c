"""A design matrix whose many-level factors stay integer codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csc_array, hstack

from glmreport.data.columns import Floats, Ints, Mask, Selection
from glmreport.engine.threads import has_small_kernels, scratch, slices

SMALL_CELLS = 2**16
FEW_GROUPS = 12
RUN_ROWS, NARROW_COLUMNS = 512, 32
GIL_CELLS = 500  # `@` keeps the GIL, however long it works, unless its result is larger


@dataclass(frozen=True, eq=False)
class Coded:
    """Adjacent design columns of which each row uses at most one, such as a factor's dummies."""

    start: int  # the first of its design columns
    width: int
    codes: Ints  # each row's column, counted from `start`; `width` where the row has none
    values: Floats | None = None  # each row's entry, where that is not 1
    # If not 0, the code `width + 1` has this in every column: -1, for a sum contrast's last level.
    shared: float = 0.0

    @property
    def slots(self) -> int:
        """The number of codes."""
        return self.width + (2 if self.shared else 1)

    def by_column(self, by_code: Any) -> Floats:
        """Totals for each code, on the first axis, as totals for each column."""
        own: Floats = by_code[: self.width]
        return own + self.shared * by_code[-1] if self.shared else own

    def by_code(self, coef: Floats) -> Floats:
        """What coefficients, on the last axis, add up to for each code."""
        padded = np.zeros((*coef.shape[:-1], self.slots))
        padded[..., : self.width] = coef
        if self.shared:
            padded[..., -1] = self.shared * coef.sum(axis=-1)
        return padded

    def squares(self, weights: Floats) -> Floats:
        """The weighted sum of each column's squares."""
        squared = replace(self, shared=self.shared**2) if self.shared else self
        return squared.sums(self.scaled(weights))

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.width)

    def take(self, rows: Selection) -> "Coded":
        values = None if self.values is None else self.values[rows]
        return Coded(self.start, self.width, self.codes[rows], values, self.shared)

    def scaled(self, per_row: Floats) -> Floats:
        """`per_row` (rows on the last axis) times each row's entry."""
        return per_row if self.values is None else per_row * self.values

    def sums(self, per_row: Floats) -> Floats:
        """`per_row @ these columns`, for a vector or a stack of them."""
        if per_row.ndim == 1 or len(per_row) == 1:
            totals = np.bincount(self.codes, self.scaled(per_row.ravel()), self.slots)
            return self.by_column(totals.astype(np.float64)).reshape(*per_row.shape[:-1], -1)
        return self.products(np.ones(len(self.codes)), per_row.T).T

    def products(self, weights: Floats, columns: Floats) -> Floats:
        """The weighted products of these columns with others, which are best in C order."""
        rows = len(self.codes)
        transposed = csc_array(
            (self.scaled(weights), self.codes, np.arange(rows + 1)), shape=(self.slots, rows)
        )
        return self.by_column(transposed @ columns)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Products take one vector, or a stack of them with one problem to a row of the stack."""

    dense: Floats  # rows by dense columns, fastest in Fortran order
    coded: tuple[Coded, ...] = ()  # in design order; the dense columns fill the places between

    @property
    def nrows(self) -> int:
        return len(self.dense)

    @property
    def ncols(self) -> int:
        dense: int = self.dense.shape[1]
        return dense + sum(part.width for part in self.coded) if self.coded else dense

    @property
    def is_dense(self) -> Mask:
        """Which design columns are held in `dense`."""
        mask = np.ones(self.ncols, dtype=bool)
        for part in self.coded:
            mask[part.span] = False
        return mask

    def take(self, rows: Selection) -> "Matrix":
        if isinstance(rows, slice):
            dense = self.dense[rows]
        else:
            positions = np.flatnonzero(rows) if rows.dtype == bool else rows
            if self.dense.flags.f_contiguous or not self.dense.flags.c_contiguous:
                dense = self.dense.T.take(positions, axis=1).T
            else:
                dense = self.dense.take(positions, axis=0)
        return Matrix(dense, tuple(part.take(rows) for part in self.coded))

    def keep(self, columns: Mask) -> "Matrix":
        """The matrix of the marked design columns."""
        if columns.all():
            return self
        parts = []
        for part in self.coded:
            kept = columns[part.span]
            if width := int(kept.sum()):
                recode = np.append(np.where(kept, np.cumsum(kept) - 1, width), [width, width + 1])
                start = int(columns[: part.start].sum())
                parts.append(replace(part, start=start, width=width, codes=recode[part.codes]))
        return Matrix(self.dense.T[columns[self.is_dense]].T, tuple(parts))

    def to_array(self) -> Floats:
        """Every column as numbers. For a block of rows: the whole may not fit in memory."""
        if not self.coded:
            return self.dense
        array = np.zeros((self.nrows, self.ncols), order="F")
        array[:, self.is_dense] = self.dense
        for part in self.coded:
            rows = np.flatnonzero(part.codes < part.width)
            entries = 1.0 if part.values is None else part.values[rows]
            array[rows, part.start + part.codes[rows]] = entries
            if part.shared:
                rows = np.flatnonzero(part.codes > part.width)
                array[rows, part.span] = part.take(rows).scaled(np.full(len(rows), part.shared))[
                    :, None
                ]
        return array

    def absolute(self, power: int = 1) -> "Matrix":
        parts = [
            replace(
                part,
                values=None if part.values is None else np.abs(part.values) ** power,
                shared=abs(part.shared),
            )
            for part in self.coded
        ]
        return Matrix(np.abs(self.dense) ** power, tuple(parts))

    def squared_lengths(self, root: Floats) -> Floats:
        """x'Vx for each row x, where V is `root @ root.T`."""
        lengths = np.zeros(self.nrows)
        if self.coded and (single := np.count_nonzero(root, axis=0) == 1).sum() > 1:
            # A large factor's columns of the root have one entry each, and need no product.
            lengths += self.absolute(2).times(np.einsum("ij,ij,j->i", root, root, single))
            root = root[:, ~single]
        size = max(SMALL_CELLS // max(root.shape[1], 1), 256)
        for span in slices(self.nrows, size):
            whitened = self.take(span).times(root.T)
            lengths[span] += np.einsum("kn,kn->n", whitened, whitened)
        return lengths

    def times(self, coef: Floats) -> Floats:
        """X b: shape (columns,) to (rows,), or (K, columns) to (K, rows)."""
        if not self.coded:
            return coef @ self.dense.T
        product = coef[..., self.is_dense] @ self.dense.T
        for part in self.coded:
            product += part.scaled(part.by_code(coef[..., part.span]).take(part.codes, axis=-1))
        return product

    def sums(self, per_row: Floats) -> Floats:
        """X'r: shape (rows,) to (columns,), or (K, rows) to (K, columns)."""
        if not self.coded:
            return _dense_sums(self.dense, per_row)
        totals = np.empty((*per_row.shape[:-1], self.ncols))
        totals[..., self.is_dense] = _dense_sums(self.dense, per_row)
        for part in self.coded:
            totals[..., part.span] = part.sums(per_row)
        return totals

    def sums_by(self, parts: Sequence[tuple[Ints, Floats]], count: int) -> Floats:
        """Groups by columns: the rows' weighted sums, where each part puts them in other groups."""
        if count <= FEW_GROUPS:
            table, each = np.zeros((count, self.nrows)), np.arange(self.nrows)
            for groups, weights in parts:
                table[groups, each] = weights
            return self.sums(table)
        totals, by_row = np.zeros((count, self.ncols)), np.ascontiguousarray(self.dense)
        for groups, weights in parts:
            totals[:, self.is_dense] += Coded(0, count, groups).products(weights, by_row)
            for part in self.coded:
                cells, size = groups * part.slots + part.codes, count * part.slots
                table = np.bincount(cells, part.scaled(weights), size).astype(float)
                totals[:, part.span] += part.by_column(table.reshape(count, -1).T).T
        return totals

    def gram(self, weights: Floats) -> Floats:
        """X'WX. It makes a weighted copy of the dense columns, so call it on a block of rows."""
        within = _dense_gram(self.dense, weights)
        if not self.coded:
            return within
        at = np.flatnonzero(self.is_dense)
        gram = np.zeros((self.ncols, self.ncols))
        gram[np.ix_(at, at)] = within
        by_row = np.ascontiguousarray(self.dense)
        for index, part in enumerate(self.coded):
            gram[part.span, at] = part.products(weights, by_row)
            gram[at, part.span] = gram[part.span, at].T
            scaled = part.scaled(weights)
            if part.shared:
                gram[part.span, part.span] = part.scaled(scaled) @ (part.codes > part.width)
            np.fill_diagonal(gram[part.span, part.span], part.squares(weights))
            for other in self.coded[:index]:
                shape = (other.slots, part.slots)
                cells = other.codes * shape[1] + part.codes
                table = np.bincount(cells, other.scaled(scaled), shape[0] * shape[1])
                gram[other.span, part.span] = other.by_column(
                    part.by_column(table.reshape(shape).T).T
                )
                gram[part.span, other.span] = gram[other.span, part.span].T
        return gram

    def gram_of_sums(self, groups: Ints, weights: Floats) -> Floats:
        """S'S, where S has the weighted sum of the rows in each group. Groups count from 0."""
        count = int(groups.max(initial=0)) + 1
        dense = np.empty((self.dense.shape[1], count))
        for sums, column in zip(dense, self.dense.T, strict=True):
            sums[:] = np.bincount(groups, weights * column, count)
        if not self.coded:
            return dense @ dense.T
        tables = [
            csc_array((part.scaled(weights), (groups, part.codes)), shape=(count, part.slots))
            for part in self.coded
        ]
        coded, ends = hstack(tables, format="csc"), np.cumsum([part.slots for part in self.coded])

        def by_column(by_code: Floats) -> Floats:
            return np.vstack(list(map(Coded.by_column, self.coded, np.split(by_code, ends))))

        across = by_column(np.asarray(coded.T @ dense.T))
        within = by_column(by_column((coded.T @ coded).toarray()).T)
        gram = np.block([[dense @ dense.T, across.T], [across, within]])
        order = np.argsort(np.argsort(~self.is_dense, kind="stable"))
        return gram[np.ix_(order, order)]


def _in_runs(left: Floats, dense: Floats) -> Floats:
    """`left @ dense`, as a sum over short runs of rows."""
    count = len(dense) // RUN_ROWS
    whole = count * RUN_ROWS
    runs = dense[:whole].reshape(count, RUN_ROWS, dense.shape[1])
    products = left[:, :whole].reshape(len(left), count, RUN_ROWS).swapaxes(0, 1) @ runs
    return np.asarray(products.sum(axis=0) + left[:, whole:] @ dense[whole:])


def _dense_sums(dense: Floats, per_row: Floats) -> Floats:
    if dense.size < SMALL_CELLS or per_row.size // len(dense) * dense.shape[1] > GIL_CELLS:
        return per_row @ dense
    sums = _in_runs(per_row.reshape(-1, len(dense)), dense)
    return sums.reshape(*per_row.shape[:-1], dense.shape[1])


def _dense_gram(dense: Floats, weights: Floats) -> Floats:
    nrows, width = dense.shape
    if nrows >= 4 * RUN_ROWS and width <= NARROW_COLUMNS and has_small_kernels():
        # Small products are worked on where they lie, in little over half the time.
        return _in_runs(np.multiply(dense.T, weights, out=scratch((width, nrows))), dense)
    if dense.size < SMALL_CELLS or not weights.min(initial=0.0) >= 0:
        return (dense.T * weights) @ dense
    # BLAS halves the work for a matrix times itself. Unlike `@`, `dot` always releases the GIL.
    scaled = np.multiply(dense.T, np.sqrt(weights), out=scratch(dense.T.shape))
    return np.asarray(np.dot(scaled, scaled.T))
