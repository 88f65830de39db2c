"""The arrays of a fit, and the one way in which sums are taken over them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any, Protocol, Self, TypeVar, cast

import numpy as np

from glmreport.data.columns import Floats, Ints, Selection
from glmreport.engine.matrix import Matrix
from glmreport.engine.threads import is_guest, map_in_order, slices
from glmreport.errors import NotOnPartitions

Sums = TypeVar("Sums", bound=tuple[Any, ...])

# A block is long enough that NumPy's work outweighs handing the GIL over, and short enough that
# its columns stay in cache between the products of one sweep.
BLOCK_ROWS = 32_768
BLOCK_CELLS = 2**19
STACK_CELLS = 2**16
CACHED_ROWS = 3072  # the fewest in a block, however wide, unless there is a stack
RUN = 8
FEWEST_SAMPLED = 8_000
# A step that moves no linear predictor further changes no standard error by more than half this.
NEGLIGIBLE_MOVE = 1e-6
# On Dask's workers, vectors under 64 kB are the ones that are reused. Wide designs gain more from
# long blocks, each of which makes a matrix of columns by columns.
GUEST_ROWS, NARROW = 8000, 100


class Summable(Protocol):
    """Rows that can be summed over, whether in memory or in partitions. `Rows` tells what each
    member does. Work is given a block at a time, and on partitions each total is a pass.
    """

    @property
    def nrows(self) -> int: ...

    @property
    def ncols(self) -> int: ...

    @property
    def example(self) -> "Rows": ...

    def weight(self) -> float: ...

    def map(self, change: Callable[["Rows"], "Rows"]) -> Self: ...

    def total(self, work: Callable[["Rows"], Sums], stack: int = 1) -> Sums: ...

    def total_beside(
        self, other: Self, work: Callable[["Rows", "Rows"], Sums], stack: int = 1
    ) -> Sums: ...

    def cluster_products(self, work: Callable[["Rows"], Floats]) -> tuple[Floats, int]: ...

    def hardly_moves(self, step: Floats) -> bool: ...

    def thinned(self) -> "Rows | None": ...


AnyRows = TypeVar("AnyRows", bound=Summable)


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows with positive weight. A binomial `y` is the share of events."""

    x: Matrix
    y: Floats
    weights: Floats | None = None  # prior or sampling weights, times `trials`, times `freq`
    offset: Floats | None = None
    freq: Floats | None = None  # how many identical rows each stands for
    trials: Floats | None = None  # of a grouped binomial outcome
    cluster: Ints | None = None  # codes from 0
    stratum: Ints | None = None  # of a survey
    matched: Ints | None = None  # each row's matched set, from 0

    @property
    def nrows(self) -> int:
        return len(self.y)

    @property
    def ncols(self) -> int:
        return self.x.ncols

    @property
    def example(self) -> "Rows":
        """Rows at hand that show which arrays these have, and how their columns are stored."""
        return self

    @cached_property
    def signs(self) -> Floats | None:
        """1 for an event and -1 for a non-event, unless some `y` is neither."""
        signs = 2.0 * self.y - 1.0
        return None if np.count_nonzero(self.y * self.y != self.y) else signs

    def take(self, rows: Selection) -> "Rows":
        amounts = (self.y, self.weights, self.offset, self.freq, self.trials)
        codes = (self.cluster, self.stratum, self.matched)
        taken: list[Any] = [None if array is None else array[rows] for array in amounts + codes]
        return Rows(self.x.take(rows), *taken)

    def eta(self, theta: Floats) -> Floats:
        """The linear predictor of one coefficient vector, or of a stack."""
        eta = self.x.times(theta)
        if self.offset is not None:
            eta += self.offset
        return eta

    def weigh(self, per_row: Floats) -> Floats:
        return per_row if self.weights is None else per_row * self.weights

    def weighted_sum(self, per_row: Floats) -> Any:
        return np.add.reduce(per_row, -1) if self.weights is None else per_row @ self.weights

    def weight(self) -> float:
        """The sum of the weights."""
        return float(self.nrows if self.weights is None else self.weights.sum())

    def copies(self) -> Floats:
        """How many identical rows each stands for."""
        return np.ones(self.nrows) if self.freq is None else self.freq

    def trial_counts(self) -> Floats:
        return np.ones(self.nrows) if self.trials is None else self.trials

    def individuals(self) -> Floats:
        """How many yes/no outcomes each row stands for. Any rest of its weight is per outcome."""
        return self.copies() * self.trial_counts()

    def is_like(self, other: "Rows") -> bool:
        """Whether the outcomes and weights are the same."""
        weights = [rows.weigh(np.ones(rows.nrows)) for rows in (self, other)]
        return np.array_equal(self.y, other.y) and np.array_equal(weights[0], weights[1])

    def map(self, change: Callable[["Rows"], "Rows"]) -> Self:
        """These rows after a change that works row by row, such as other columns or an offset."""
        return cast(Self, change(self))

    def spans(self, stack: int = 1) -> list[slice]:
        """The blocks, for work that makes `stack` numbers a row. Threads play no part in them."""
        in_cache = max(BLOCK_CELLS // max(self.x.dense.shape[1], 1), CACHED_ROWS)
        size = min(BLOCK_ROWS, in_cache, STACK_CELLS // stack)
        if is_guest() and self.ncols <= NARROW:
            size = min(size, GUEST_ROWS)
        size = max(size, 512)
        if stack == 1:  # each block of a sweep makes a matrix of columns by columns
            size = max(size, self.ncols**2 // (4 * self.x.dense.shape[1] + 16))
        return slices(max(self.nrows, 1), size)

    def total(self, work: Callable[["Rows"], Sums], stack: int = 1) -> Sums:
        """Add up, in a fixed order, the tuples that `work` gives for each block."""
        is_short = stack == 1 and len(self.y) <= CACHED_ROWS  # a small fit feels the cost of spans
        if is_short or len(spans := self.spans(stack)) == 1:
            return _quietly(work, self)
        return reduce(add_sums, map_in_order(lambda span: _quietly(work, self.take(span)), spans))

    def total_beside(
        self, other: "Rows", work: Callable[["Rows", "Rows"], Sums], stack: int = 1
    ) -> Sums:
        """`total`, for work that also needs the same rows of another design."""

        def of_span(span: slice) -> Sums:
            return work(self.take(span), other.take(span))

        return reduce(add_sums, map_in_order(of_span, self.spans(stack)))

    def cluster_products(self, work: Callable[["Rows"], Floats]) -> tuple[Floats, int]:
        """S'S, where S has each cluster's sum of `x` times `work`; and the number of clusters."""
        assert self.cluster is not None
        products = self.x.gram_of_sums(self.cluster, self.per_row(work))
        return products, int(self.cluster.max(initial=0)) + 1

    def hardly_moves(self, step: Floats) -> bool:
        """Whether a step leaves the information as it is, and so spares many rows a sweep."""
        if len(self.y) < 4 * FEWEST_SAMPLED:
            return False

        def moves(block: Rows) -> tuple[bool]:
            return (not np.abs(block.x.times(step)).max() <= NEGLIGIBLE_MOVE,)

        return not (moves(self.take(slice(CACHED_ROWS)))[0] or self.total(moves)[0])

    def per_row(self, work: Callable[["Rows"], Floats], stack: int = 1) -> Floats:
        """Join the values that `work` gives for each block's rows."""
        return np.concatenate(self.total(lambda block: ([work(block)],), stack)[0])

    def thinned(self) -> "Rows | None":
        """An even sample that gives a good start, or None where the rows are too few to gain."""
        wanted = max(FEWEST_SAMPLED, 150 * self.ncols, self.nrows // 24)
        if self.nrows < 4 * wanted:
            return None
        # Short runs, since memory is fetched eight numbers at a time, and at uneven steps, so that
        # no period in the rows' order can line up with them.
        runs = wanted // RUN
        step = self.nrows // runs
        starts = np.arange(runs) * step + np.random.default_rng(0).integers(step - RUN, size=runs)
        return self.take((starts[:, None] + np.arange(RUN)).ravel())


def in_memory(rows: Summable) -> Rows:
    if not isinstance(rows, Rows):
        raise NotOnPartitions("A result that needs every row at once")
    return rows


def add_sums(first: Sums, second: Sums) -> Sums:
    return cast(Sums, tuple(map(add, first, second)))


@np.errstate(all="ignore")
def _quietly(work: Callable[[Rows], Sums], block: Rows) -> Sums:
    # A trial step may leave a link's domain. The NaN that results is how the solver learns of it.
    return work(block)
