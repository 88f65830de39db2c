"""Working columns that are independent and well conditioned, whatever the design's are.

X'WX squares the condition number. Most designs can afford that and are used as they stand. In the
others, each column that the earlier ones nearly explain is replaced by its residual, computed from
the rows and refined until it is clean: a Gram-Schmidt QR of those columns alone, which centres a
year and leaves a many-level factor as codes. A residual of nothing marks an aliased column.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmreport.data.columns import Floats, Mask
from glmreport.engine.algebra import gram, orthogonal_columns
from glmreport.engine.matrix import Matrix
from glmreport.engine.rows import AnyRows, Rows, Summable
from glmreport.engine.threads import map_in_order
from glmreport.errors import GlmReportError

# The factor by which a column may magnify rounding error in X'WX. Codes are allowed more, since
# replacing them costs memory.
DENSE_GROWTH, CODED_GROWTH = 1e5, 1e7
RANK_TOLERANCE = 1e-11  # R's, on a residual's norm relative to its column's
ROUNDING = 1e-14
MOST_REFINEMENTS = 100
TOO_EXTREME = (
    "The predictors or weights are too extreme in size to compute with. Correct any wild values, "
    "or rescale the columns."
)


@dataclass(frozen=True, eq=False)
class Basis:
    """Working columns: the design's `kept` ones, then the `residuals`' combinations."""

    kept: Mask
    residuals: Floats  # one row of design coefficients for each replaced column
    aliased: Mask
    null: Floats  # for each aliased column, a row of design coefficients that gives zero
    sizes: Floats  # each design column's root mean square
    origin: Floats  # the dense columns' means

    @classmethod
    def unchanged(cls, ncols: int) -> "Basis":
        none, aliased = np.empty((0, ncols)), np.zeros(ncols, bool)
        kept = ~aliased
        return cls(kept, none, aliased, none, kept.astype(float), np.empty(0))

    def to_design(self, theta: Floats) -> Floats:
        """Working coefficients (on the first axis) as design coefficients, 0 where aliased."""
        if np.count_nonzero(self.kept) == len(self.kept):  # a small fit feels the cost of all()
            return theta
        split = int(self.kept.sum())
        coef = np.zeros((len(self.kept), *theta.shape[1:]))
        coef[self.kept] = theta[:split]
        if len(self.residuals):
            coef += self.residuals.T @ theta[split:]
        return coef

    def of_working(self, combinations: Floats) -> Floats:
        """Linear combinations of design coefficients, as combinations of the working ones."""
        if self.kept.all():
            return combinations
        return np.hstack([combinations[:, self.kept], combinations @ self.residuals.T])

    @cached_property
    def to_working(self) -> Floats:
        """Takes design coefficients to the working ones that give the same linear predictor."""
        rank = len(self.kept) - len(self.null)
        return np.linalg.inv(np.hstack([self.to_design(np.eye(rank)), self.null.T]))[:rank]

    def rounding(self) -> Floats:
        """The size of the rounding error in each working column's entries."""
        cancelled = np.abs(self.residuals) @ self.sizes
        return np.concatenate([np.zeros(self.kept.sum()), ROUNDING / 10 * cancelled])

    def apply(self, rows: AnyRows, overwrite: bool = False) -> AnyRows:
        """`rows` in working columns, written over the design's own where that is allowed."""
        if self.kept.all():
            return rows
        return rows.map(lambda part: self._rewrite(part, overwrite))

    def _rewrite(self, rows: Rows, overwrite: bool) -> Rows:
        x, is_dense = rows.x, rows.x.is_dense
        sources = np.flatnonzero(self.kept[is_dense])
        width = len(sources) + len(self.residuals)
        in_place = overwrite and width <= x.dense.shape[1]
        dense = x.dense[:, :width] if in_place else np.empty((x.nrows, width), order="F")
        at_origin = (self.residuals[:, is_dense] @ self.origin)[:, None]

        def fill(span: slice) -> None:
            block = x.take(span)
            # Differences from a typical row are exact, and leave far less to cancel.
            residuals = replace(block, dense=block.dense - self.origin).times(self.residuals)
            for place, source in enumerate(sources):
                if place != source or not in_place:
                    dense[span, place] = block.dense[:, source]
            dense[span, len(sources) :] = (residuals + at_origin).T

        list(map_in_order(fill, rows.spans()))
        coded = replace(x, dense=x.dense[:0]).keep(self.kept).coded
        return replace(rows, x=Matrix(dense, coded))


def departures(x: Matrix, null: Floats, sizes: Floats) -> Floats:
    """`x` times each null vector, with zeros for a row where all of that is rounding error."""
    product = x.times(null)
    magnitude = x.absolute().times(np.abs(null)) + (np.abs(null) @ sizes)[:, None]
    return np.where((np.abs(product) > 10 * RANK_TOLERANCE * magnitude).any(axis=0), product, 0.0)


def is_well_conditioned(information: Floats, root: Floats | None, limits: Floats | float) -> bool:
    if root is None:
        return False
    return bool(np.count_nonzero(information.diagonal() @ root**2 < limits) == root.shape[1])


def growth_limits(rows: Summable) -> Floats | float:
    x = rows.example.x
    return np.where(x.is_dense, DENSE_GROWTH, CODED_GROWTH) if x.coded else DENSE_GROWTH


def find_basis(rows: Summable, rounding: Floats | float = 0.0, any_order: bool = False) -> Basis:
    """As in R, the last of dependent columns is the aliased one, unless `any_order` will do.

    `rounding` is the error that the columns already carry, which must not pass for variation.
    """
    if (sample := rows.thinned()) is not None:
        basis = find_basis(sample, rounding, any_order)
        if not basis.aliased.any():  # what is independent in a sample is independent in all
            return basis
    limits = np.broadcast_to(growth_limits(rows), rows.ncols)
    raw = gram(rows)
    norms = np.sqrt(raw.diagonal())
    if not np.isfinite(norms).all():
        raise GlmReportError(TOO_EXTREME)
    weight, totals = rows.total(lambda block: (block.weight(), block.weighted_sum(block.x.dense.T)))
    errors = ROUNDING * norms + rounding * np.sqrt(weight)
    recipes = np.eye(rows.ncols)  # row j makes working column j from the design's
    aliased, replaced = norms <= errors, np.zeros(rows.ncols, bool)
    current = raw
    for _ in range(MOST_REFINEMENTS):
        lone = orthogonal_columns(current) & ~aliased
        weak, combinations = _weak_columns(current, ~aliased, limits, lone)
        if weak.any() and lone.any() and not any_order:
            weak, combinations = _weak_columns(current, ~aliased, limits, np.zeros_like(lone))
        if not weak.any():
            break
        recipes[weak] = combinations @ recipes
        replaced |= weak
        current = _gram_with(rows, raw, replaced, recipes[replaced])
        noise = RANK_TOLERANCE * norms + np.abs(recipes) @ errors
        vanished = replaced & (current.diagonal() <= noise**2)
        aliased, replaced = aliased | vanished, replaced & ~vanished
        if recipes[np.ix_(replaced, vanished)].any():  # built on a column that has gone: redo
            recipes[replaced] = np.eye(rows.ncols)[replaced]
            replaced, current = np.zeros_like(replaced), raw
    else:
        raise GlmReportError(TOO_EXTREME)
    sizes = norms / np.sqrt(weight)
    null = without_rounding(recipes[aliased], sizes)
    null[:, aliased] = recipes[np.ix_(aliased, aliased)]  # however large the other shares are
    return Basis(~aliased & ~replaced, recipes[replaced], aliased, null, sizes, totals / weight)


def without_rounding(null: Floats, sizes: Floats) -> Floats:
    """Null vectors less the entries that contribute nothing but rounding error."""
    shares = np.abs(null) * sizes
    largest = shares.max(axis=1, keepdims=True, initial=0.0)
    return np.where((shares < 100 * RANK_TOLERANCE * largest) & (sizes > 0), 0.0, null)


def _weak_columns(products: Floats, alive: Mask, limits: Floats, lone: Mask) -> tuple[Mask, Floats]:
    """The columns that earlier sound ones nearly explain, and the combinations that are left.

    The `lone` columns are orthogonal to each other, and count as the earliest.
    """
    size, diagonal = len(products), products.diagonal()
    columns = np.flatnonzero(alive & ~lone)
    weak, combinations = np.zeros(size, bool), []
    orthonormal, rank = np.zeros((len(columns), size)), 0
    for column in columns:
        reach = size if lone.any() else column + 1
        earlier = orthonormal[:rank, :reach]
        overlap = earlier @ products[column, :reach]
        slopes = products[column, lone] / diagonal[lone]
        rest = np.zeros(size)
        rest[:reach] = -overlap @ earlier
        rest[lone] -= slopes
        rest[column] = 1
        remaining = diagonal[column] - overlap @ overlap - slopes**2 @ diagonal[lone]
        if remaining * limits[column] > rest**2 @ diagonal:
            orthonormal[rank] = rest / np.sqrt(remaining)
            rank += 1
        else:
            weak[column] = True
            combinations.append(rest)
    return weak, np.array(combinations)


def _gram_with(rows: Summable, raw: Floats, replaced: Mask, recipes: Floats) -> Floats:
    def sums(block: Rows) -> tuple[Floats, Floats]:
        columns = block.x.times(recipes)
        weighted = block.weigh(columns)
        return block.x.sums(weighted), weighted @ columns.T

    across, within = rows.total(sums, len(recipes))
    products = raw.copy()
    products[replaced] = across
    products[:, replaced] = across.T
    products[np.ix_(replaced, replaced)] = within
    return products
