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
from threadpoolctl import OpenBLASController, ThreadpoolController, threadpool_info

Item = TypeVar("Item")
Answer = TypeVar("Answer")

SCRATCH_CELLS = 2**20

_this_thread = threading.local()
_LOOKUP = threading.Lock()


class _BlasLimit:
    """Holds some libraries to one thread until the last user leaves."""

    def __init__(self, libraries: Sequence[Any]) -> None:
        self._libraries = libraries
        self._lock = threading.Lock()
        self._users = 0
        self.found: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self.found = [library.get_num_threads() for library in self._libraries]
                self._set([1] * len(self.found))
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._set(self.found)

    def _set(self, counts: Sequence[int]) -> None:
        # threadpoolctl heeds only the first thread that sets a limit, until that claim is cleared.
        # Our last user need not be our first, and the caller's threads must be heeded after us.
        for library, count, found in zip(self._libraries, counts, self.found, strict=True):
            if found == 1:
                continue
            OpenBLASController.clear_controlling_thread(force=True)
            library.set_num_threads(count)
            OpenBLASController.clear_controlling_thread()


@cache
def _blas_libraries() -> tuple[_BlasLimit, list[Any]]:
    """The limit on those that the process shares, and those that each thread must limit itself."""
    # Looking the libraries up takes 2 ms, more than a whole small fit.
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    per_thread = [library for library in libraries if _is_per_thread(library)]
    return _BlasLimit([library for library in libraries if library not in per_thread]), per_thread


@cache
def has_small_kernels() -> bool:
    """Whether BLAS multiplies small matrices without copying them, as OpenBLAS does on AVX-512."""
    chips = {library.get("architecture") for library in threadpool_info()}
    return bool(chips & {"SkylakeX", "Cooperlake", "SapphireRapids"})


def _is_per_thread(library: Any) -> bool:
    """As MKL's limit is, and OpenMP's. The usual OpenBLAS needs no experiment to tell."""
    if library.info().get("threading_layer") == "pthreads":
        return False
    return bool(library.info(debugging_info=True)["thread_limit_scope"] == "current_thread")


def _blas_limits() -> list[_BlasLimit]:
    """The limits that between them cover this thread."""
    if not hasattr(_this_thread, "limits"):
        with _LOOKUP:
            shared, per_thread = _blas_libraries()
        _this_thread.limits = [shared, _BlasLimit(per_thread)] if per_thread else [shared]
    limits: list[_BlasLimit] = _this_thread.limits
    return limits


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread, whose sums have a fixed order."""

    def __enter__(self) -> None:
        for limit in _blas_limits():
            limit.__enter__()

    def __exit__(self, *error: object) -> None:
        for limit in _blas_limits():
            limit.__exit__()


serial_blas = _SerialBlas()


@contextmanager
def serially() -> Iterator[None]:
    """Start no further threads for a while, in a thread that belongs to someone else."""
    was_pooled = getattr(_this_thread, "pooled", False)
    _this_thread.pooled, _this_thread.scratch = True, np.empty(SCRATCH_CELLS)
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
    return min([cores or 1, *(count for limit in _blas_limits() for count in limit.found)])


def slices(count: int, size: int) -> list[slice]:
    """Cut `count` items into blocks of `size`. The last slice may reach past the end."""
    return [slice(start, start + size) for start in range(0, count, size)]


def _join_pool() -> None:
    """For the rest of this thread's life, neither our work nor BLAS starts further threads."""
    _this_thread.pooled = True
    for own_limit in _blas_limits()[1:]:
        own_limit.__enter__()


def map_in_order(work: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
    """Yield `work(item)` for each item, in order. Ctrl-C drops the items not yet started."""
    with serial_blas:
        threads = min(_allowed_threads(), len(items)) if len(items) > 1 else 1
        if threads == 1:
            yield from map(work, items)
            return
        pool = ThreadPoolExecutor(threads, initializer=_join_pool)
        try:
            yield from pool.map(work, items)
        finally:
            pool.shutdown(cancel_futures=True)
