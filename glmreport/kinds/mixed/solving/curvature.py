"""H = I + F'Z'WZF, the curvature in the standardised effects, factored by elimination.

Nested factors are eliminated from the inside out, with no fill-in. Of crossed ones the largest is
eliminated, which leaves a dense matrix for the others. Both give the inverse only where a row has
entries: a K x K matrix for each cell, a cell being rows that share all their levels.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement, pairwise
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csc_array, csr_array

from glmreport.data.columns import Floats, Ints
from glmreport.engine.newton import NotConverged
from glmreport.engine.threads import slices
from glmreport.kinds.mixed.solving.effects import EffectBlocks, GroupCodes

DENSE_SHARE = 0.1  # of the table of crossed levels that is filled, from which BLAS is faster
BLOCK_CELLS = 2**18
MOST_PAIRS = 10**7  # of entries within the table's rows, whose products may be kept


class Pattern:
    """Where H has entries. It is the same at every step."""

    def __init__(self, effects: EffectBlocks, weights: Floats | None = None) -> None:
        """`weights` are given if every step's are a multiple of them."""
        self.effects, groupings = effects, effects.groupings
        self.kind: type[Curvature] = _Nested if effects.is_nested else _Crossed
        self.first = first = groupings[0]
        if effects.is_nested:
            # For each column, its levels within those of the next; None if they are the same.
            self.parents = [
                None if outer is inner else GroupCodes(inner.of_levels(outer.codes), outer.count)
                for inner, outer in pairwise(groupings)
            ]
            return
        self.split = groupings.count(first)  # the largest factor's columns
        start = effects.spans[self.split].start
        self.rest = effects.size - start
        others = zip(groupings[self.split :], effects.spans[self.split :], strict=True)
        places = np.array([each.codes + span.start - start for each, span in others])
        self.pairs = places[:, None] * self.rest + places  # each row's, in the dense matrix
        # The entries of the table of the largest factor's levels by the other effects.
        keys, size = first.codes * self.rest + places, first.count * self.rest
        self.is_dense = keys.size >= DENSE_SHARE * size
        if self.is_dense:
            self.keys, self.entries = np.arange(size), keys
        else:
            self.keys, entries = np.unique(keys, return_inverse=True)
            self.entries = entries.reshape(keys.shape)
        self.owners = GroupCodes(self.keys // self.rest, first.count)
        self.indices = (self.keys % self.rest).astype(np.int32)  # as SciPy's products then are
        self.starts = np.searchsorted(self.owners.codes, range(first.count + 1)).astype(np.int32)
        is_scalar = self.split == 1 and effects.is_diagonal.all()
        is_few = not self.is_dense and np.sum(np.diff(self.starts) ** 2.0) <= MOST_PAIRS
        if weights is not None and is_scalar and is_few:
            self.kind = _CrossedScalars
            self.sizes, self.counts, self.squares = self._squares(self.products(weights))

    def _squares(self, products: Floats) -> tuple[Floats, Ints, Any]:
        """The distinct sums of weights among the table's rows, and how many rows have each.

        Also a column for each, with the sum of those rows' outer products.
        """
        totals, rest = self.first.sums(products[0, 0]), self.rest
        sizes, kinds, counts = np.unique(totals, return_inverse=True, return_counts=True)
        table = self.table(np.bincount(self.entries.ravel(), products[0, 1:].ravel()))
        keys, apart = np.unique(
            self.owners.expand(kinds) * rest + self.indices, return_inverse=True
        )
        left = csc_array((table.data, apart.astype(np.int32), self.starts))
        sums = left.tocsr() @ table
        sums.indices += np.repeat((keys % rest * rest).astype(np.int32), np.diff(sums.indptr))
        ends = sums.indptr[np.searchsorted(keys, np.arange(len(sizes) + 1) * rest)]
        return sizes, counts, csc_array((sums.data, sums.indices, ends), (rest**2, len(sizes)))

    def products(self, weights: Floats) -> Floats:
        """Z'WZ in each cell."""
        effects = self.effects
        cells = self.first.count if effects.is_nested else len(weights)
        products = np.empty((effects.width, effects.width, cells))
        for a, b in combinations_with_replacement(range(effects.width), 2):
            terms = effects.weighted(a, effects.weighted(b, weights))
            products[a, b] = products[b, a] = self.first.sums(terms) if effects.is_nested else terms
        return products

    def curvature(self, factor: Floats, products: Floats) -> "Curvature":
        return self.kind(self, factor, products)

    def table(self, values: Any) -> Any:
        shape = (self.first.count, self.rest)
        if self.is_dense:
            return values.reshape(shape)
        return csr_array((values, self.indices, self.starts), shape=shape)

    def entries_of_product(self, table: Any, matrix: Floats) -> Floats:
        """`table @ matrix` where a table has entries, without holding all of it."""
        found = []
        for span in slices(self.first.count, max(BLOCK_CELLS // self.rest, 1)):
            starts = self.starts[span.start : span.stop + 1]
            keys = self.keys[starts[0] : starts[-1]] - span.start * self.rest
            found.append((table[span] @ matrix).take(keys))
        return np.concatenate(found)


class Curvature(ABC):
    log_determinant: float

    def __init__(self, pattern: Pattern, factor: Floats, products: Floats) -> None:
        self.pattern, self.effects = pattern, pattern.effects
        self.factor, self.products = factor, products
        self._factorise(_congruent(factor.T, products))

    @abstractmethod
    def _factorise(self, cells: Floats) -> None: ...

    @abstractmethod
    def solve(self, right: Floats) -> Floats: ...

    @property
    @abstractmethod
    def inverse(self) -> Floats:
        """In each cell."""

    def covariances(self, factor: Floats) -> Floats:
        """In each cell, the conditional covariance of the effects that this factor makes."""
        return _congruent(factor, self.inverse)

    def row_variances(self) -> Floats:
        """The conditional variance of each row's random part."""
        effects, cells = self.effects, self.covariances(self.factor)
        parts = []
        for a, b in combinations_with_replacement(range(effects.width), 2):
            entries = cells[a, b] if a == b else 2 * cells[a, b]
            entries = self.pattern.first.expand(entries) if effects.is_nested else entries
            parts.append(effects.weighted(a, effects.weighted(b, entries)))
        return sum(parts[1:], parts[0])

    def determinant_slopes(self, cell_weights: Floats | float = 1.0) -> Floats:
        """Half the derivatives of the log determinant by the parameters of F, at fixed W."""
        width, right = self.effects.width, self.inverse * cell_weights
        left = (self.factor.T @ self.products).reshape(width, -1)
        return np.asarray((left @ right.reshape(width, -1).T)[self.effects.free])

    def residuals(self, columns: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """What is left of some columns after the effects' penalised fit to each, and those fits."""
        effects = self.effects
        fits = self.solve(effects.mix(self.factor.T, effects.sums(columns * weights)))
        fitted = effects.times(effects.mix(self.factor, fits))
        return np.subtract(columns, fitted, out=fitted), fits

    def information(self, columns: Floats, weights: Floats) -> Floats:
        """C' V^-1 C, for the marginal covariance V, as a sum of squares that cancels nothing."""
        left, fits = self.residuals(columns, weights)
        left *= np.sqrt(weights)
        return np.asarray(left @ left.T + fits @ fits.T)


class _Elimination:
    """LDL' of nested blocks, a column at a time and all its levels at once."""

    def __init__(self, cells: Floats, parents: Sequence[GroupCodes | None]) -> None:
        self.steps: list[tuple[Floats, Floats, GroupCodes | None]] = []
        for parent in (*parents, None):
            pivots = 1 + cells[0, 0]
            multipliers = cells[0, 1:] / pivots
            cells = cells[1:, 1:] - multipliers[:, None] * cells[0, 1:]
            cells = parent.sums(cells) if parent else cells
            self.steps.append((pivots, multipliers, parent))
        self.log_determinant = float(sum(np.log(step[0]).sum() for step in self.steps))

    def solve(self, right: Sequence[Floats]) -> list[Floats]:
        """Both sides have an array for each column."""
        reduced: list[Floats] = []
        carried: list[Any] = [0.0] * len(right)
        for own, (_, multipliers, parent) in zip(right, self.steps, strict=True):
            reduced.append(own + carried[0])
            carried = [c - m * reduced[-1] for c, m in zip(carried[1:], multipliers, strict=True)]
            carried = [parent.sums(each) for each in carried] if parent else carried
        solution: list[Floats] = []
        later: list[Floats] = []
        for own, (pivots, multipliers, parent) in zip(reduced[::-1], self.steps[::-1], strict=True):
            later = [parent.expand(each) for each in later] if parent else later
            solution.append(own / pivots - sum(map(np.multiply, multipliers, later)))
            later.insert(0, solution[-1])
        return solution[::-1]

    def inverse(self) -> Floats:
        later = np.empty((0, 0, len(self.steps[-1][0])))
        for pivots, multipliers, parent in self.steps[::-1]:
            cells = np.empty((len(later) + 1, len(later) + 1, len(pivots)))
            cells[1:, 1:] = parent.expand(later) if parent else later
            cells[0, 1:] = cells[1:, 0] = -(multipliers * cells[1:, 1:]).sum(axis=1)
            cells[0, 0] = 1 / pivots - (multipliers * cells[0, 1:]).sum(axis=0)
            later = cells
        return later


class _Nested(Curvature):
    def _factorise(self, cells: Floats) -> None:
        self._elimination = _Elimination(cells, self.pattern.parents)
        self.log_determinant = self._elimination.log_determinant

    def solve(self, right: Floats) -> Floats:
        parts = [right[..., span] for span in self.effects.spans]
        return np.concatenate(self._elimination.solve(parts), axis=-1)

    @cached_property
    def inverse(self) -> Floats:
        return self._elimination.inverse()


class _Crossed(Curvature):
    def _factorise(self, cells: Floats) -> None:
        pattern, split = self.pattern, self.pattern.split
        self._first = _Elimination(pattern.first.sums(cells[:split, :split]), [None] * (split - 1))
        self._within = self._first.inverse()
        entries, size = pattern.entries.ravel(), len(pattern.keys)
        across: Floats = np.array(
            [np.bincount(entries, c.ravel(), size) for c in cells[:split, split:]]
        )
        self._slopes = (pattern.owners.expand(self._within) * across).sum(axis=1)
        self._tables = [pattern.table(each) for each in self._slopes]
        schur = self._complement(cells, across)
        schur.flat[:: pattern.rest + 1] += 1
        self._triangle, failed = lapack.dpotrf(schur.T, overwrite_a=True)
        if failed:
            raise NotConverged
        self.log_determinant = self._first.log_determinant
        self.log_determinant += 2 * np.log(self._triangle.diagonal()).sum()

    def _complement(self, cells: Floats, across: Floats) -> Floats:
        """What is left for the other factors, less the identity."""
        pattern, split, rest = self.pattern, self.pattern.split, self.pattern.rest
        sums = np.bincount(pattern.pairs.ravel(), cells[split:, split:].ravel(), rest**2)
        schur = sums.astype(float, copy=False).reshape(rest, rest)
        for values, table in zip(across, self._tables, strict=True):
            explained = pattern.table(values).T @ table
            schur -= explained if pattern.is_dense else explained.toarray()
        return schur

    def solve(self, right: Floats) -> Floats:
        parts = [right[..., span] for span in self.effects.spans[: self.pattern.split]]
        rest = right[..., -self.pattern.rest :].T
        for part, table in zip(parts, self._tables, strict=True):
            rest = rest - table.T @ part.T
        rest = lapack.dpotrs(self._triangle, rest)[0]
        own = zip(self._first.solve(parts), self._tables, strict=True)
        return np.concatenate([*(part - (table @ rest).T for part, table in own), rest.T], axis=-1)

    @cached_property
    def inverse(self) -> Floats:
        pattern, split = self.pattern, self.pattern.split
        upper = lapack.dpotri(self._triangle)[0]
        rest = np.ascontiguousarray(upper + upper.T)
        rest.flat[:: pattern.rest + 1] /= 2
        across = -np.array([pattern.entries_of_product(table, rest) for table in self._tables])
        within = self._within - pattern.owners.sums(across[:, None] * self._slopes)
        cells = np.empty_like(self.products)
        cells[:split, :split] = pattern.first.expand(within)
        cells[:split, split:] = across.take(pattern.entries, axis=1)
        cells[split:, :split] = cells[:split, split:].swapaxes(0, 1)
        cells[split:, split:] = rest.take(pattern.pairs)
        return cells


class _CrossedScalars(_Crossed):
    """Under fixed weights, no step needs a product of sparse matrices or the inverse by cells."""

    def _complement(self, cells: Floats, across: Floats) -> Floats:
        pattern, rest, sd = self.pattern, self.pattern.rest, self.factor[0, 0]
        self._scale = self.products[0, 0].sum() / (pattern.sizes @ pattern.counts)
        self._shares = self._scale / (1 + sd**2 * self._scale * pattern.sizes)
        self._sds = self.effects.mix(self.factor, np.ones(self.effects.size))[-rest:]
        unscaled = pattern.squares @ (-(sd**2) * self._scale * self._shares)
        np.add.at(unscaled, pattern.pairs.ravel(), self.products[1:, 1:].ravel())
        self._unscaled: Floats = unscaled.reshape(rest, rest)
        schur: Floats = self._unscaled * self._sds
        schur *= self._sds[:, None]
        return schur

    def determinant_slopes(self, cell_weights: Floats | float = 1.0) -> Floats:
        pattern, sds = self.pattern, self._sds
        # With its diagonal halved, a triangle gives half the sum over a symmetric matrix.
        half = lapack.dpotri(self._triangle)[0].T
        half.flat[:: pattern.rest + 1] /= 2
        terms = half * self._unscaled
        starts = [span.start - pattern.first.count for span in self.effects.spans[1:]]
        others = np.add.reduceat(terms @ sds + sds @ terms, starts)
        half *= sds
        half *= sds[:, None]
        explained = 2 * (half.ravel() @ pattern.squares)
        first = self._shares @ (pattern.counts * pattern.sizes - self._shares * explained)
        return np.append(self.factor[0, 0] * first, others)


def _congruent(matrix: Floats, cells: Floats) -> Floats:
    """M C M' for each cell's C."""
    if np.count_nonzero(matrix) == np.count_nonzero(scales := matrix.diagonal()):
        return np.asarray(cells * np.outer(scales, scales)[:, :, None])
    return np.asarray(matrix @ (matrix @ cells).reshape(len(matrix), -1)).reshape(cells.shape)
