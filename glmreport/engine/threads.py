"""Spread work over threads without letting their number change any result."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Answer = TypeVar("Answer")

SCRATCH_CELLS = 2**20

_this_thread = threading.local()


@cache
def _blas_libraries() -> list[Any]:
    # Looking the libraries up takes 2 ms, more than a whole small fit.
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread, whose sums have a fixed order, until the last user leaves."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self.found: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self.found = [library.get_num_threads() for library in _blas_libraries()]
                for library in _blas_libraries():
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                for library, threads in zip(_blas_libraries(), self.found, strict=True):
                    library.set_num_threads(threads)


serial_blas = _SerialBlas()


def stay_serial() -> None:
    """Mark this thread as one of a pool, so that work inside it starts no further threads."""
    _this_thread.pooled = True


@contextmanager
def serially() -> Iterator[None]:
    """`stay_serial` for a while, in a thread that belongs to someone else."""
    was_pooled = getattr(_this_thread, "pooled", False)
    stay_serial()
    _this_thread.scratch = np.empty(SCRATCH_CELLS)
    try:
        with serial_blas:
            yield
    finally:
        _this_thread.pooled, _this_thread.scratch = was_pooled, None


def is_guest() -> bool:
    """Whether this is inside `serially`."""
    return getattr(_this_thread, "scratch", None) is not None


def scratch(shape: tuple[int, ...]) -> NDArray[np.float64] | None:
    """Inside `serially`, the same memory at every call, for an `out=` that is used at once.

    Dask's workers hand each freed array back to the system, which makes a new one dear.
    """
    held, size = getattr(_this_thread, "scratch", None), math.prod(shape)
    return None if held is None or size > len(held) else np.reshape(held[:size], shape)


def _allowed_threads() -> int:
    """The process's cores, capped by the user's BLAS limit (OMP_NUM_THREADS, threadpoolctl)."""
    if getattr(_this_thread, "pooled", False):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *serial_blas.found])


def slices(count: int, size: int) -> list[slice]:
    """Cut `count` items into blocks of `size`. The last slice may reach past the end."""
    return [slice(start, start + size) for start in range(0, count, size)]


def map_in_order(work: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
    """Yield `work(item)` for each item, in order. Ctrl-C drops the items not yet started."""
    with serial_blas:
        threads = min(_allowed_threads(), len(items)) if len(items) > 1 else 1
        if threads == 1:
            yield from map(work, items)
            return
        pool = ThreadPoolExecutor(threads, initializer=stay_serial)
        try:
            yield from pool.map(work, items)
        finally:
            pool.shutdown(cancel_futures=True)
