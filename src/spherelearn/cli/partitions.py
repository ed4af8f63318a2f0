"""The options and the Dask client with which `fit` and `predict` work on many files."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from spherelearn.runtime.progress import report

Scheduler: TypeAlias = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler, file by file.")
]
Workers: TypeAlias = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Run on N local processes, file by file.")
]
Memory: TypeAlias = Annotated[
    float | None,
    typer.Option(metavar="MB", min=1, help="With Dask, the most to keep of the rows."),
]

_SECONDS_TO_CONNECT = 10


def is_partitioned(data: Path, scheduler: str | None, workers: int | None) -> bool:
    """Whether Dask was asked for, or is needed for a folder or a pattern."""
    is_pattern = not data.exists() and any(mark in str(data) for mark in "*?[")
    return scheduler is not None or workers is not None or data.is_dir() or is_pattern


def _report_progress(client: Any, finished: threading.Event) -> None:
    def counts(dask_scheduler: Any) -> tuple[int, int]:
        states = [task.state for task in dask_scheduler.tasks.values()]
        return sum(state in ("memory", "released") for state in states), len(states)

    while not finished.wait(1.0):
        try:
            report("Working through the files", *client.run_on_scheduler(counts))
        except OSError:  # The work itself reports a lost scheduler.
            return


def _is_not_an_abandoned_wait(record: logging.LogRecord) -> bool:
    """After Ctrl-C, Dask leaves waits whose tracebacks asyncio would print."""
    return not (record.exc_info and type(record.exc_info[1]).__name__ == "AllExit")


@contextmanager
def connected(scheduler: str | None, workers: int | None) -> Iterator[None]:
    """Make the scheduler, or a new cluster on this machine, the default inside the block."""
    if scheduler is not None and workers is not None:
        raise ValueError("Give --scheduler or --workers, not both.")
    import dask
    from distributed import Client, KilledWorker, LocalCluster

    from spherelearn.dask.cluster import check_cluster

    logging.getLogger("asyncio").addFilter(_is_not_an_abandoned_wait)
    # A model is meant to travel in the graph, from where a worker that restarts can fetch it again.
    settings = {"distributed.admin.large-graph-warning-threshold": "1TB"}
    with dask.config.set(settings), ExitStack() as stack:
        address = scheduler or stack.enter_context(
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
        )
        client = stack.enter_context(Client(address, timeout=_SECONDS_TO_CONNECT))
        check_cluster()
        finished = threading.Event()
        watcher = threading.Thread(
            target=copy_context().run, args=(_report_progress, client, finished)
        )
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(finished.set)
        try:
            yield
        except KilledWorker:
            raise ValueError(
                "Workers died repeatedly, probably for lack of memory. Give them more, "
                "or lower --memory."
            ) from None
