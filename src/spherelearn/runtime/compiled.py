"""The one way this package compiles a loop."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# The only fast-math flag is fused multiply-add, so infinities and rounding tricks still work.
# Compiled code never allocates, so it needs no reference counts, over which threads would contend.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_uncached: list[Callable[..., Any]] = []


@cache
def _digest_of_sources(folder: Path) -> bytes:
    """A hash of every file that can shape the code compiled in `folder`."""
    here = Path(__file__)
    files = {here, *folder.glob("*.py"), *here.parents[1].glob("summation/*.py")}
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).digest()


def compiled(function: Function) -> Function:
    """Compile an entry point on first call, and keep the result on disk where that is possible.

    It may call subroutines, and use constants, from its own folder and from ``summation/``.
    """
    try:
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the package nor the home folder is writable.
        _uncached.append(function)
        return cast(Function, numba.njit(**_OPTIONS)(function))
    # Numba's own stamp covers only the function's file, though it inlines those that it calls.
    folder = Path(function.__code__.co_filename).parent
    dispatcher._cache._cache_file._source_stamp = _digest_of_sources(folder)
    return cast(Function, dispatcher)


def subroutine(function: Function) -> Function:
    """Compile a function that only compiled code calls, without the wrappers Python would need."""
    return cast(
        Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    )


@cache
def _announce() -> None:
    later = "later runs skip this step"
    if _uncached:
        later = "to skip this step in later runs, set NUMBA_CACHE_DIR to a writable folder"
    logging.getLogger("spherelearn").info("Compiling for this machine; %s.", later)


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("spherelearn"):
            _announce()

    def on_end(self, ended: Any) -> None:
        """Numba requires this hook, but there is nothing to say."""


event.register("numba:compile", _Announcer())
