"""Threads for loops that release the GIL.

A pool is made per call. Numba's own ``prange`` is avoided because, depending on its threading
layer, it either kills forked children or aborts when two Python threads use it at once.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from spherelearn.runtime.progress import report, track

Task = TypeVar("Task")
Result = TypeVar("Result")

_helper = threading.local()


@cache
def _usable_cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """Threads meant by `n_jobs`: None and -1 are all usable cores, -2 all but one, and so on."""
    if n_jobs is None:
        return _usable_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, _usable_cores() + 1 + int(n_jobs))


def spans(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the calling thread. A task that may be long calls this now and then."""
    if hasattr(_helper, "abandoned") and _helper.abandoned.is_set():
        raise CancelledError


def map_in_threads(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    n_jobs: int | None,
    description: str = "Working",
) -> list[Result]:
    """Apply `function` to each task, in order. Ctrl-C waits for the running ones to stop."""
    if len(tasks) == 1:
        return [function(tasks[0])]
    threads = min(thread_count(n_jobs), len(tasks))
    if threads <= 1:
        return [function(task) for task in track(tasks, description, len(tasks))]
    waiting, results = deque(range(len(tasks))), dict[int, Result]()

    def take_tasks() -> Iterator[None]:
        try:
            while (index := _next_or_none(waiting)) is not None:
                results[index] = function(tasks[index])
                yield
        finally:  # After a failure, the other threads take no more.
            waiting.clear()

    abandoned = threading.Event()

    def help_out() -> None:
        _helper.abandoned = abandoned
        list(take_tasks())

    # The calling thread works too, which spares short jobs the wait for a sleeping core.
    with ThreadPoolExecutor(threads - 1) as pool:
        try:
            report(description, 0, len(tasks))
            helpers = [pool.submit(help_out) for _ in range(threads - 1)]
            for _ in take_tasks():
                report(description, min(len(results), len(tasks) - 1), len(tasks))
            for helper in helpers:
                helper.result()
        finally:
            waiting.clear()
            abandoned.set()
            report(description, len(tasks), len(tasks))
    return [results[index] for index in range(len(tasks))]


def _next_or_none(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


class _BlasLimit:
    """The limit is global to the process, so only the last of several users may lift it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limit: Any = None


_blas = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_blas, "lock", threading.Lock()))


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Stop matrix products from starting threads of their own inside ours."""
    with _blas.lock:
        if _blas.users == 0:
            _blas.limit = _thread_pools().limit(limits=1, user_api="blas")
        _blas.users += 1
    try:
        yield
    finally:
        with _blas.lock:
            _blas.users -= 1
            if _blas.users == 0:
                _blas.limit.restore_original_limits()
