"""Threads for loops that release the GIL.

A pool is made per call. Numba's own ``prange`` is avoided because, depending on its threading
layer, it either kills forked children or aborts when two Python threads use it at once.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from numbers import Integral
from typing import TypeVar

from spherelearn.runtime.progress import track

Task = TypeVar("Task")
Result = TypeVar("Result")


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


def map_in_threads(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    n_jobs: int | None,
    description: str = "Working",
) -> list[Result]:
    """Apply `function` to each task, in order. Keep tasks short: Ctrl-C waits for running ones."""
    if len(tasks) == 1:
        return [function(tasks[0])]
    threads = min(thread_count(n_jobs), len(tasks))
    if threads <= 1:
        return [function(task) for task in track(tasks, description, len(tasks))]
    pool = ThreadPoolExecutor(threads)
    try:
        futures = [pool.submit(function, task) for task in tasks]
        return [future.result() for future in track(futures, description, len(tasks))]
    finally:
        pool.shutdown(cancel_futures=True)
