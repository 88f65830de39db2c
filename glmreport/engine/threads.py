"""Spread work over threads without letting their number change any result."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ContextDecorator, contextmanager, suppress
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


def map_in_order(work: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
    """Yield `work(item)` for each item, in order. An error or Ctrl-C drops those not yet started.

    The caller works too. With an executor it would wake for each answer, and take the GIL from a
    worker.
    """
    with serial_blas:
        threads = min(_allowed_threads(), len(items)) if len(items) > 1 else 1
        if threads == 1:
            yield from map(work, items)
            return
        answers = deque(Future[Answer]() for _ in items)
        waiting = deque(zip(items, answers, strict=True))
        job = serial_blas(_work_through)
        helpers = [threading.Thread(target=job, args=(work, waiting)) for _ in range(threads - 1)]
        try:
            for helper in helpers:
                helper.start()
            while answers:
                _work_through(work, waiting, until=answers[0])
                yield answers.popleft().result()
        finally:
            waiting.clear()
            for helper in filter(threading.Thread.is_alive, helpers):
                helper.join()


def _work_through(
    work: Callable[[Item], Answer],
    waiting: deque[tuple[Item, Future[Answer]]],
    until: Future[Answer] | None = None,
) -> None:
    _this_thread.pooled = True  # so that the work starts no threads of its own
    try:
        with suppress(IndexError):  # of the empty queue
            while not (until and until.done()):
                item, answer = waiting.popleft()
                try:
                    answer.set_result(work(item))
                except BaseException as error:  # raised in its turn, whichever thread met it
                    waiting.clear()
                    answer.set_exception(error)
    finally:
        _this_thread.pooled = False
