"""What the current Dask scheduler has to offer: this package, and memory."""

from typing import Any

import psutil
from dask.base import get_scheduler
from distributed import Client
from distributed.system import MEMORY_LIMIT

from spherelearn import __version__

# Choosing and fitting a model takes about 16 times the rows' own bytes. On a worker, merging and
# predicting take about 10 times, and Dask pauses one that reaches 80% of its limit.
_SHARE_OF_ALL, _SHARE_OF_AVAILABLE = 1 / 24, 1 / 20


def _current_client() -> Any:
    """None for Dask's schedulers that run in this process."""
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if isinstance(owner, Client) else None


def check_cluster() -> None:
    """Refuse a cluster on which any process lacks this version of spherelearn."""
    if (client := _current_client()) is None:
        return

    # A nested function is sent whole, and so runs where this module cannot be imported.
    def installed() -> str:
        try:
            import spherelearn
        except ImportError:
            return "lacks spherelearn"
        return f"has spherelearn {spherelearn.__version__}"

    found = {"The Dask scheduler": client.run_on_scheduler(installed)}
    found |= {f"The Dask worker {name}": state for name, state in client.run(installed).items()}
    wrong = [(who, state) for who, state in found.items() if state != installed()]
    if wrong:
        raise ValueError(
            f"{' '.join(wrong[0])}, but this program uses spherelearn {__version__}. Install that "
            "version, with its dask extra, for the scheduler and every worker, and restart them."
        )


def budget(memory: float | None) -> float:
    """`memory` in bytes or, if that is None, what this machine and every worker can spare."""
    if memory is not None:
        if not memory > 0:
            raise ValueError(f"memory must be a positive number of bytes, not {memory!r}.")
        return memory

    def limit_of_one_thread(dask_worker: Any) -> float:
        limit = dask_worker.memory_manager.memory_limit or MEMORY_LIMIT
        return float(limit / dask_worker.state.nthreads)

    client = _current_client()
    limits = [] if client is None else client.run(limit_of_one_thread).values()
    # The limits decide unless the machine is crowded, so that a fit can be repeated.
    spare = _SHARE_OF_AVAILABLE * psutil.virtual_memory().available
    return float(min(_SHARE_OF_ALL * min([MEMORY_LIMIT, *limits]), spare))
